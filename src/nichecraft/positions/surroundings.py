"""The cells that an imprecise record may have come from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.sphere import destination, distance_m
from nichecraft.positions.radii import is_imprecise
from nichecraft.positions.settings import Positioning
from nichecraft.predictors import Predictors, read_one_layer
from nichecraft.sample import Sample, units_of
from nichecraft.seeds import generator

# Methods that pick a single cell need a finer search than those that average over the disc.
_POINTS = {
    "auto": 64,
    "likelihood": 64,
    "calibration": 16,
    "nearest_geographic": 256,
    "nearest_environmental": 256,
    "relocation": 256,
}
_LEAST_POINTS, _MOST_IN_ALL = 8, 120_000
_GOLDEN_ANGLE = 180 * (3 - 5**0.5)


def surroundings_of(
    records: Sample, predictors: Predictors, settings: Positioning, seed: int = 0
) -> Sample | None:
    """What `Evidence.surroundings` must hold for the chosen method; None if it needs nothing."""
    if settings.method not in _POINTS:
        return None
    presences, rng = records.presences, generator(seed, "surroundings")
    vague = is_imprecise(presences, predictors.grid)
    if not vague.any():
        return None
    if settings.method == "calibration":  # it learns from precise records, displaced like the rest
        precise = presences[~vague]
        chosen = replace(precise, radius=rng.choice(presences.radius[vague], len(precise)))
    else:
        chosen = presences[vague]
    if not len(chosen):
        return None
    points = np.clip(_MOST_IN_ALL // len(chosen), _LEAST_POINTS, _POINTS[settings.method])
    cells = cells_within(chosen, predictors, int(points), rng)
    if settings.habitat is None:
        return cells
    return _nearest_habitat(cells, settings.habitat, predictors.assumed_crs)


def cells_within(
    records: Sample, predictors: Predictors, points: int, rng: np.random.Generator
) -> Sample:
    """Rows for the cells with values that `points` even places in each record's disc fall in.

    A record's rows are together, and their weights are shares of its disc that sum to 1. They keep
    its stated `place`, and have their own `site`, `centre` and `X`.
    """
    grid, steps = predictors.grid, np.arange(points)
    reach = np.sqrt((steps + 0.5) / points) * (steps > 0)  # the stated cell is always among them
    bearing = rng.uniform(0, 360, (len(records), 1)) + _GOLDEN_ANGLE * steps
    longitude, latitude = records.place.T[:, :, None]
    places = destination(longitude, latitude, bearing, records.radius[:, None] * reach)
    hit = np.sort(grid.cells_at(*places), axis=1)
    first = np.flatnonzero(np.diff(hit, axis=1, prepend=-2) != 0)
    owner, hits = first // points, np.diff(first, append=hit.size)
    cells = hit.ravel()[first]
    values = at_units(predictors, cells, records.period[owner])
    valid = np.isfinite(values).all(axis=1)
    owner, hits, cells = owner[valid], hits[valid], cells[valid]
    return replace(
        records[owner],
        X=values[valid],
        weight=hits / np.bincount(owner, hits)[owner],
        site=cells,
        centre=np.column_stack(grid.centres(cells)),
    )


def at_units(predictors: Predictors, cells: Ints, periods: Ints) -> Floats:
    """As `at_cells`, where many are asked for more than once."""
    _, first, row = np.unique(units_of(cells, periods), return_index=True, return_inverse=True)
    return predictors.at_cells(cells[first], periods[first])[row]


def numbered(record: Ints) -> Ints:
    """0, 1, 2 and so on for the records, whose rows are together."""
    return np.cumsum(np.diff(record, prepend=record[:1]) != 0)


def few_of_each(
    share: Floats, owner: Ints, each: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """At most `each` rows of every record, by systematic sampling, and their new shares."""
    records = int(owner[-1]) + 1
    within = (np.arange(each) + rng.uniform(0.001, 0.999, (records, 1))) / each
    drawn = np.cumsum(share).searchsorted(np.arange(records)[:, None] + within)
    kept, times = np.unique(drawn, return_counts=True)
    return kept, times / each


def least_of_each(record: Ints, cost: Floats) -> Ints:
    """For each record, its row with the least cost."""
    order = np.lexsort((cost, record))
    return order[np.unique(record[order], return_index=True)[1]]


def _nearest_habitat(cells: Sample, path: Path, crs: str | None) -> Sample:
    habitat = read_one_layer(path, "The habitat raster", crs)
    cells = cells[habitat.extract(*cells.centre.T)[:, 0] > 0]
    nearest = cells[least_of_each(cells.record, distance_m(*cells.place.T, *cells.centre.T))]
    return replace(nearest, weight=np.ones(len(nearest)))
