"""Candidate background: cells of the calibration area, drawn once and in proportion to area."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter

import numpy as np

from nichecraft.arrays import Ints, distinct
from nichecraft.errors import TooFewRecords
from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.predictors import Predictors
from nichecraft.sample import Sample
from nichecraft.sampling.area import Area
from nichecraft.sampling.smoothing import totals
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.seeds import generator

# Up to this many cells for each one wanted, listing them all is quicker than throwing darts.
_LISTABLE = 8
_SPARE = 2
_MOST_DARTS = 4_000_000
# With this many hits to a cell, the darts have found nearly all of a small, scattered area.
_SATURATED = 1.6


def draw_candidates(
    predictors: Predictors,
    area: Area,
    occupied: Ints,
    count: int,
    seed: int = 0,
    times: TimesOfEffort | None = None,
) -> Sample:
    """About `count` cells with values, or all that there are, weighted by the area they stand for.

    A cell belongs to the area if its centre is inside, or if it is `occupied`. Dated layers are
    read at the `times` of effort, and a small area gives each cell several; or else at the latest.
    """
    grid, rng = predictors.grid, generator(seed, "background")
    window = window_around(area, grid)
    if window.height * window.width <= _LISTABLE * count:
        rows, cols = np.mgrid[window.slices]
        cells = (rows * grid.width + cols).ravel()
    else:
        hit = _darts(predictors, area, count, times, rng)
        cells = distinct(hit.site)
        if len(hit) < _SATURATED * len(cells):
            return _background(hit[area.contains(*hit.centre.T) | np.isin(hit.site, occupied)])
        cells = np.unique(grid.cells_around(cells, wrap=True))
    cells = distinct(
        np.append(cells[area.contains(*grid.centres(cells))], occupied[occupied != OFF_GRID])
    )
    if times:  # a few times too many, as some are at sea
        cells = cells.repeat(np.clip(_SPARE * count // max(len(cells), 1), 1, times.count))
    rows = _with_values(predictors, cells, times, rng, lambda valid: rng.permutation(valid)[:count])
    return _background(replace(rows, weight=grid.cell_areas(rows.site)))


def window_around(area: Area, grid: Grid) -> Window:
    """The rectangle of cells that holds all of the area that is on the grid."""
    # The outline bounds the area unless it holds a pole or the whole grid; a lattice sees those.
    lattice = np.meshgrid(np.linspace(0, grid.height, 17), np.linspace(0, grid.width, 17))
    inside = area.contains(*grid.place_at(*lattice))
    with np.errstate(invalid="ignore"):
        row, col = grid.position(*np.concatenate([piece.edge() for piece in area.pieces]).T)
    bounds = []
    for on_outline, on_lattice, size in zip(
        (row, col), lattice, (grid.height, grid.width), strict=True
    ):
        along = np.append(on_outline[np.isfinite(on_outline)], on_lattice[inside])
        if not len(along):
            return grid.window
        margin = 1 + 0.01 * np.ptp(along)
        start = int(np.clip(along.min() - margin, 0, size - 1))
        bounds.append((start, int(np.clip(along.max() + margin + 1, start + 1, size)) - start))
    (top, height), (left, width) = bounds
    return Window(top, left, height, width)


def _darts(
    predictors: Predictors,
    area: Area,
    count: int,
    times: TimesOfEffort | None,
    rng: np.random.Generator,
) -> Sample:
    """A row for each of `count` uniform places that hit a cell with values."""
    hits: list[Sample] = []
    attempts, thrown = 3 * count, 0
    while (short := count - sum(map(len, hits))) > 0 and thrown < _MOST_DARTS:
        darts = predictors.grid.cells_at(*area.random_places(attempts, rng))
        darts = darts[darts != OFF_GRID]
        hits.append(_with_values(predictors, darts, times, rng, itemgetter(slice(short))))
        thrown, found = thrown + attempts, len(hits[-1])
        yield_so_far = max(count - short + found, 1) / thrown
        attempts = min(int(1.5 * (short - found) / yield_so_far) + 100, _MOST_DARTS // 4)
    return Sample.join(*hits)


def _with_values(
    predictors: Predictors,
    cells: Ints,
    times: TimesOfEffort | None,
    rng: np.random.Generator,
    choose: Callable[[Ints], Ints],
) -> Sample:
    """Rows for those that are chosen among the cells with values."""
    grid = predictors.grid
    periods = times.draw(np.column_stack(grid.centres(cells)), rng) if times else None
    values = predictors.at_cells(cells, periods)
    chosen = choose(np.flatnonzero(np.isfinite(values).all(axis=1)))
    rows = Sample.of_cells(grid, cells[chosen], values[chosen])
    return rows if periods is None else replace(rows, period=periods[chosen])


def _background(rows: Sample) -> Sample:
    """In order, and with those that repeat a cell in one period merged."""
    _, first, unit = np.unique(rows.unit, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise TooFewRecords("the calibration area holds almost no cell with predictor values")
    return rows[first].as_background(totals(unit, rows.weight, len(first)))
