"""Observers with their own haunts and tastes, and the records that they make."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.geo.sphere import destination
from nichecraft.seeds import generator
from nichecraft.simulate.landscape import Landscape

_NEGLECT = 1 / 20
_GPS_RADIUS_M = 10.0


@dataclass(frozen=True, eq=False)
class Observers:
    effort: Floats
    """Observers by cells; a row sums to that observer's share of all effort."""
    interest: Floats
    """Observers by species: how readily each reports each."""


def virtual_observers(
    landscape: Landscape,
    species: int,
    count: int = 60,
    *,
    bias: float = 1.5,
    home_range: tuple[float, float] = (5.0, 14.0),
    selective: bool = False,
    dominant_share: float | None = None,
    seed: int = 0,
) -> Observers:
    """Observers with Gaussian home ranges, in cells, who live towards high values of layer one.

    `bias` is the strength of that pull; at 0, effort is even everywhere. `selective` observers
    each favour a habitat, and report two thirds of the species 20 times less often. One
    observer may make a `dominant_share` of all effort.
    """
    rng, layers, grid = generator(seed, "observers"), landscape.standardised, landscape.grid
    rows, cols = np.divmod(np.arange(grid.size), grid.width)
    pull = np.exp(bias * layers[0])
    effort = np.ones((count, grid.size), dtype=np.float32)
    for haunt, home in zip(effort, rng.choice(grid.size, count, p=pull / pull.sum()), strict=True):
        if bias:
            away = (rows - rows[home]) ** 2 + (cols - cols[home]) ** 2
            haunt[:] = np.exp(-away / (2 * rng.uniform(*home_range) ** 2))
        if selective:
            haunt *= np.exp(rng.choice([-1, 1]) * layers[rng.integers(len(layers))])
    activity = rng.lognormal(0, 0.5, count)
    if dominant_share:
        activity[0] = activity[1:].sum() * dominant_share / (1 - dominant_share)
    effort *= (activity / activity.sum() / effort.sum(axis=1))[:, None]
    neglected = selective & (rng.random((count, species)) < 2 / 3)
    return Observers(effort, np.where(neglected, _NEGLECT, 1.0))


def record(
    landscape: Landscape,
    truth: Floats,
    observers: Observers,
    count: int,
    *,
    imprecise_share: float = 0.0,
    error_cells: tuple[float, float] = (5.0, 30.0),
    seed: int = 0,
) -> pl.DataFrame:
    """`count` records, in proportion to effort, suitability and interest.

    A share of them is displaced within a radius of `error_cells`, which `uncertainty_m` states.
    `true_longitude` and `true_latitude` say where each was really made.
    """
    rng, grid = generator(seed, "records"), landscape.grid
    rate = (observers.effort @ truth.T) * observers.interest
    made = rng.multinomial(count, rate.ravel() / rate.sum()).reshape(rate.shape)
    cells = []
    for observer, species in zip(*np.nonzero(made), strict=True):
        chance = np.cumsum(observers.effort[observer] * truth[species], dtype=np.float64)
        cells.append(chance.searchsorted(rng.random(made[observer, species]) * chance[-1]))
    order = rng.permutation(count)
    who, what = (index.ravel().repeat(made.ravel())[order] for index in np.indices(made.shape))
    row, col = np.divmod(np.concatenate(cells)[order], grid.width)
    true = grid.place_at(row + rng.uniform(0.02, 0.98, count), col + rng.uniform(0.02, 0.98, count))

    imprecise = rng.random(count) < imprecise_share
    radius = rng.uniform(*error_cells, count) * grid.cell_sides(*true)[1]
    shift = imprecise * radius * np.sqrt(rng.random(count))
    longitude, latitude = destination(*true, rng.uniform(0, 360, count), shift)
    return pl.DataFrame(
        {
            "species": pl.Series(species_names(len(truth))).gather(what),
            "longitude": longitude.round(6),
            "latitude": latitude.round(6),
            "date": np.datetime64("2010-01-01") + rng.integers(0, 3652, count),
            "observer": [f"observer {number + 1:02d}" for number in who],
            "uncertainty_m": np.where(imprecise, radius.round(), _GPS_RADIUS_M),
            "true_longitude": true[0].round(6),
            "true_latitude": true[1].round(6),
        }
    )


def species_names(count: int) -> list[str]:
    return [f"Virtual species {number + 1:0{len(str(count))}d}" for number in range(count)]
