"""A species' range in every period of dated layers, and its trend. One period is held at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nichecraft.arrays import Array, Floats, Ints
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import SavedModel
from nichecraft.geo.grid import OFF_GRID, Grid
from nichecraft.maps.jury import has_values
from nichecraft.maps.reach import Reach
from nichecraft.maps.tiles import Output, Tile, render
from nichecraft.maps.trends import Slopes, centred, seasons_of, years_of
from nichecraft.metrics.intervals import t_95
from nichecraft.predictors import Predictors
from nichecraft.seeds import generator
from nichecraft.storage import Stored

_PROBES, _MOST_DARTS, _ROWS = 3000, 200_000, 50_000
# Each map is summed up by its quantiles: this many for all the periods together.
_QUANTILES = 50_000
# A cell has a trend only if its periods spread this much, beside those of the whole series.
_LEAST_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class Measured(Stored, kind="measured_history"):
    areas: Floats
    """By period, the square kilometres within reach that have values, that are suitable too, and
    that are also novel."""
    slope: float
    """Of the suitable share of that ground, for each year. Each cell is compared with itself, so
    gaps in the layers make no trend."""


@dataclass(frozen=True, eq=False)
class Sampled(Stored, kind="sampled_history"):
    """What the final fit and its replicates make of a few thousand cells."""

    measured: Measured
    variances: Floats
    """By period, of the suitable share."""
    slope_margin: float
    """Half of a 95% interval on the slope, for other records."""
    slope_error: float
    """The standard error of the slope, for other cells."""


@dataclass(frozen=True, eq=False)
class Subject:
    model: SavedModel
    replicates: Replicates
    reach: Reach
    reach_km2: float
    """The part that has values in the latest period."""


def sampled_histories(
    layers: Predictors, subjects: Sequence[Subject], seed: int, advance: Callable[[float], None]
) -> list[Sampled | None]:
    """Each period is read once for all the species, and only where one of them has a probe.

    A species has None if none of its probes has values in the latest period.
    """
    needed = {name for one in subjects for name in one.model.inputs.names}
    layers = layers.select(name for name in layers.names if name in needed)
    periods, probes = layers.periods, [_probes(layers.grid, one, seed) for one in subjects]
    cells = np.unique(np.concatenate([own.cells for own in probes]))
    today, watches = layers.at_cells(cells), dict[int, _Watch]()
    for number, (subject, own) in enumerate(zip(subjects, probes, strict=True)):
        columns = [layers.names.index(name) for name in subject.model.inputs.names]
        part = np.ix_(cells.searchsorted(own.cells), np.array(columns))
        if has_values(today[part].T).any():
            watches[number] = _Watch(layers, subject, own, part)
    for season in seasons_of(periods) if watches else ():
        for at, values in _period_by_period(layers, cells, today, season):
            for watch in watches.values():
                watch.add(at, values)
            advance(1 / len(periods))
        for watch in watches.values():
            watch.slopes.end_season()
    return [watches[at].found() if at in watches else None for at in range(len(subjects))]


def _period_by_period(
    layers: Predictors, cells: Ints, today: Floats, periods: list[int]
) -> Iterator[tuple[int, Floats]]:
    """Cells by layers. Static layers keep `today`'s values, and a few periods share a reading."""
    dated, values = layers.select(layers.dated), today.copy()
    columns, step = [layers.names.index(name) for name in dated.names], _ROWS // len(cells) + 1
    for start in range(0, len(periods), step):
        some = periods[start : start + step]
        read = dated.at_cells(np.tile(cells, len(some)), np.repeat(some, len(cells)))
        for at, own in zip(some, np.split(read, len(some)), strict=True):
            values[:, columns] = own
            yield at, values


class _Darts(NamedTuple):
    cells: Ints
    hits: Ints
    km2_each: float


class _Watch:
    """One species' probes, and what they have shown so far."""

    def __init__(self, layers: Predictors, subject: Subject, darts: _Darts, part: Any) -> None:
        """`part` picks its own rows and columns from the values of all the species."""
        self._model, self._darts, self._part = subject.model, darts, part
        self._resampling = subject.replicates.resampling
        self._fits = subject.model.fit, *subject.replicates.fits
        self._places = np.array(layers.grid.centres(darts.cells))
        self._periods, count = layers.periods, len(layers.periods)
        self._years = centred(years_of(self._periods), self._periods)
        self._areas, self._shares = np.zeros((count, 3)), np.zeros((count, len(self._fits)))
        quantiles = max(min(_QUANTILES // count, 1000), 100)
        self._quantiles = np.zeros((2 * len(self._fits) - 1, count, quantiles), np.float32)
        self.slopes = Slopes((len(darts.cells),))

    def add(self, at: int, rows: Floats) -> None:
        model, final = self._model, self._model.final
        if not (known := has_values(rows[self._part].T)).any():
            return
        values, places = model.derive(rows[self._part][known].T.copy()), self._places[:, known]
        scores = np.array(
            [fit.predict(values, [final], lambda: places)[final] for fit in self._fits]
        )
        suitable = scores >= np.array([[fit.threshold(final)] for fit in self._fits])
        hits, in_range = self._darts.hits[known], np.zeros(len(known))
        parts = np.ones(len(hits)), suitable[0], suitable[0] & model.is_novel(values)
        self._areas[at] = np.array(parts) @ hits * self._darts.km2_each
        self._shares[at], in_range[known] = suitable @ hits / hits.sum(), suitable[0]
        self.slopes.add(self._years[at], in_range, known)
        errors = self._resampling.stretch * (scores[1:] - scores[1:].mean(axis=0))
        maps = np.sort(
            np.vstack([scores[0], scores[0] + errors, scores[0] - errors]).repeat(hits, 1)
        )
        count = self._quantiles.shape[-1]
        self._quantiles[:, at] = maps[
            :, ((np.arange(count) + 0.5) * hits.sum() / count).astype(int)
        ]

    def found(self) -> Sampled:
        cross, spread, hits = self.slopes.cross, self.slopes.spread, self._darts.hits
        variances = self._resampling.variance(self._shares[:, 1:].T)
        if not (total := float(spread @ hits)):
            return Sampled(Measured(self._areas, np.nan), variances, np.nan, np.nan)
        slope = float(cross @ hits) / total
        error = float(np.sqrt((cross - slope * spread) ** 2 @ hits)) / total
        return Sampled(Measured(self._areas, slope), variances, self._slope_margin(), error)

    def _slope_margin(self) -> float:
        """A threshold makes a bold range of the faintest preference, and refits that share most of
        their records share that preference. So it is their maps that are moved a whole sampling
        error each way, and not their slopes. What their thresholds add is counted as it is.
        """
        seen = np.flatnonzero(self._areas[:, 0])
        periods = [self._periods[at] for at in seen]
        years, (own, *moved) = centred(years_of(periods), periods), self._quantiles[:, seen]
        share, *shares = self._shares[seen].mean(axis=0)

        def slope(scores: Floats, share: float) -> float:
            """Of the range that covers this share of the ground, in the mean over the periods."""
            return (scores >= np.quantile(scores, 1 - share)).mean(axis=1) @ years / (years @ years)

        of_maps = np.array([slope(one, share) for one in moved]) - slope(own, share)
        of_thresholds = np.var([slope(own, one) for one in shares], ddof=1)
        variance = of_maps @ of_maps / (len(moved) - 2) + of_thresholds
        return t_95(self._resampling.groups) * float(np.sqrt(variance))


def _probes(grid: Grid, subject: Subject, seed: int) -> _Darts:
    """Cells that are empty in the latest period are kept, for they may have values in another."""
    area = subject.reach.area
    wanted = int(_PROBES * max(area.area_km2 / subject.reach_km2, 1))
    places = area.random_places(min(3 * wanted, _MOST_DARTS), generator(seed, "history"))
    darts = grid.cells_at(*places)[:wanted]
    cells, hits = np.unique(darts[darts != OFF_GRID], return_counts=True)
    is_inside = area.contains(*grid.centres(cells))
    return _Darts(cells[is_inside], hits[is_inside], area.area_km2 / len(darts))


def map_trend(
    layers: Predictors,
    model: SavedModel,
    reach: Reach,
    out: Path,
    compress: bool,
    advance: Callable[[float], None],
) -> Measured:
    """Map the final model's change in a year. It reads every cell of every period."""
    layers, final, periods = layers.select(model.inputs.names), model.final, layers.periods
    years, in_reach = centred(years_of(periods), periods), reach.cells(layers.grid)

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        km2 = tile.areas_km2 * in_reach.of(tile.window).ravel()
        slopes, areas = Slopes((2, len(km2))), np.zeros((len(periods), 3))
        for season in seasons_of(periods):
            for at in season:
                then = layers.at(periods[at])
                cells = Tile(tile.window, then, then.read(tile.window)).cells()
                known, scores, novel = np.zeros((3, len(km2)), np.float32)
                if len(cells):
                    values, known[cells.index] = model.derive(cells.values), 1
                    found = model.fit.predict(values, [final], partial(getattr, cells, "centres"))
                    scores[cells.index], novel[cells.index] = found[final], model.is_novel(values)
                suitable = known * (scores >= model.fit.threshold(final))
                areas[at] = np.array([known, suitable, suitable * novel]) @ km2
                slopes.add(years[at], np.array([scores, suitable]), known)
            slopes.end_season()
        spread = np.where(slopes.spread > _LEAST_SPREAD * (years @ years), slopes.spread, np.nan)
        yield "map", (slopes.cross[0] / spread).reshape(tile.grid.height, -1)
        yield "areas", areas
        yield "slope", np.array([slopes.cross[1] @ km2, slopes.spread @ km2])

    tags = {"species": model.species, "model": final, "from": periods[0], "to": periods[-1]}
    output = Output(out, f"change of {model.scale} in a year", False, tags, compress)
    totals = render(layers, {"map": output}, compute, advance)
    cross, spread = totals["slope"].tolist()
    return Measured(totals["areas"], cross / spread if spread else np.nan)
