"""Predictors that change from period to period, and a species that follows them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.periods import Period
from nichecraft.seeds import generator
from nichecraft.simulate.landscape import Landscape, random_field, virtual_landscape


@dataclass(frozen=True, eq=False)
class History:
    """Simulated predictors through time, as `virtual_history` makes them.

    Parameters
    ----------
    periods
        In order.
    landscapes
        One for each period.

    Examples
    --------
    >>> from nichecraft.simulate import virtual_history
    >>> history = virtual_history(size=20, periods=range(2001, 2004))
    >>> history.suitability().shape
    (3, 400)
    >>> history.records(history.suitability(), 5).columns
    ['species', 'longitude', 'latitude', 'date']
    """

    periods: tuple[Period, ...]
    landscapes: tuple[Landscape, ...]

    def suitability(self, optimum: tuple[float, ...] = (0.5, -0.3), breadth: float = 0.7) -> Floats:
        """True suitability, periods by cells: a Gaussian niche on the first predictors.

        Parameters
        ----------
        optimum
            For each of those, in standard deviations from its mean over all periods.
        breadth
            The niche's standard deviation, likewise.
        """
        values = np.array([one.values[: len(optimum)] for one in self.landscapes], np.float64)
        values = values.reshape(len(values), len(optimum), -1).transpose(0, 2, 1)
        standard = (values - values.mean(axis=(0, 1))) / values.std(axis=(0, 1))
        return np.exp(-0.5 * (((standard - optimum) / breadth) ** 2).sum(axis=2))

    def records(
        self, intensity: Floats, count: int, species: str = "Virtual species", seed: int = 0
    ) -> pl.DataFrame:
        """Dated records at the centres of cells.

        Parameters
        ----------
        intensity
            Periods by cells, such as suitability times effort. Records are drawn in proportion.
        count
            How many records.
        species
            Their name.
        seed
            Every random draw follows from this.
        """
        rng, grid = generator(seed, "history", species), self.landscapes[0].grid
        drawn = rng.choice(intensity.size, count, p=intensity.ravel() / intensity.sum())
        period, cells = np.divmod(drawn, grid.size)
        months = [rng.integers(self.periods[at].start, self.periods[at].stop) for at in period]
        longitude, latitude = grid.centres(cells)
        dates = [f"{month // 12}-{month % 12 + 1:02}-15" for month in months]
        return pl.DataFrame(
            {"species": species, "longitude": longitude, "latitude": latitude, "date": dates}
        )

    def write(self, folder: str | PathLike[str]) -> None:
        """A GeoTIFF for each layer and period, such as `temperature_2004.tif`.

        Parameters
        ----------
        folder
            Where to write them.
        """
        for period, one in zip(self.periods, self.landscapes, strict=True):
            replace(one, names=tuple(f"{name}_{period}" for name in one.names)).write(folder)


def virtual_history(
    size: int = 60,
    layers: int = 3,
    periods: Iterable[str | int] = range(2001, 2021),
    *,
    trend: float = 1.5,
    variation: float = 0.7,
    seed: int = 0,
) -> History:
    """Smooth random predictors that differ from period to period. The first also rises.

    Parameters
    ----------
    size
        The side of a square grid, in cells of 0.025 degrees.
    layers
        The number of predictors.
    periods
        Years, or text such as "2004-06".
    trend
        How far the first predictor rises in all, in its standard deviations over the grid.
    variation
        The standard deviation of each period's own smooth anomaly, in the same unit.
    seed
        Every random draw follows from this.

    Examples
    --------
    >>> [str(one) for one in virtual_history(size=20, periods=["2004-06", "2004-07"]).periods]
    ['2004-06', '2004-07']
    """
    base = virtual_landscape(size, layers, smoothness=(size / 20, size / 10), seed=seed)
    rng, spread = generator(seed, "history"), base.values.std(axis=(1, 2), keepdims=True)
    times, landscapes = tuple(map(Period.parse, periods)), []
    for risen in np.linspace(0, trend, len(times)):
        change = variation * np.array([random_field(size, size, size / 10, rng) for _ in spread])
        change[0] += risen
        landscapes.append(replace(base, values=(base.values + spread * change).astype(np.float32)))
    return History(times, tuple(landscapes))
