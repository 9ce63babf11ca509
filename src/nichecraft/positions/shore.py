"""Finding a cell with values for a record that fell just off them, as on a coast."""

from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.grid import OFF_GRID
from nichecraft.geo.sphere import distance_m
from nichecraft.positions.surroundings import at_units, cells_within, least_of_each
from nichecraft.predictors import Predictors
from nichecraft.sample import Sample
from nichecraft.seeds import generator

_LEAST_POINTS, _MOST_POINTS, _MOST_IN_ALL = 16, 512, 1_000_000
_NARROWINGS = 3


def nearest_with_values(
    places: Floats, radius: Floats, predictors: Predictors, periods: Ints | None = None
) -> Ints:
    """For places on the grid, the nearest cell with values; `OFF_GRID` if there is none in reach.

    In reach are the eight cells round a place's own, and those within its `radius` in metres.
    """
    grid = predictors.grid
    when = np.full(len(places), len(predictors.periods) - 1) if periods is None else periods
    best, metres = np.full(len(places), OFF_GRID), np.full(len(places), np.inf)

    def consider(owner: Ints, cells: Ints) -> None:
        longitude, latitude = places[owner].T
        apart = distance_m(longitude, latitude, *grid.centres(cells))
        nearest = least_of_each(owner, apart)
        closer = nearest[apart[nearest] < metres[owner[nearest]]]
        best[owner[closer]], metres[owner[closer]] = cells[closer], apart[closer]

    def consider_around(rows: Ints, cells: Ints) -> None:
        around = grid.cells_around(cells, grid.wraps)
        values = at_units(predictors, around.ravel(), when[rows].repeat(around.shape[1]))
        has_values = np.isfinite(values.sum(axis=1)).reshape(around.shape)
        consider(rows[np.nonzero(has_values)[0]], around[has_values])

    consider_around(np.arange(len(places)), grid.cells_at(*places.T))
    is_wide = radius > np.minimum(*grid.cell_sides(*places.T))
    rows = np.flatnonzero((best == OFF_GRID) & is_wide)
    # A disc is searched at so many points, so a wide one is searched again inside its best find.
    for _ in range(_NARROWINGS):
        if not len(rows):
            break
        discs = Sample.of(np.empty((len(rows), 0)), place=places[rows], record=rows)
        discs = replace(discs, radius=np.minimum(radius, metres)[rows], period=when[rows])
        points = int(np.clip(_MOST_IN_ALL // len(rows), _LEAST_POINTS, _MOST_POINTS))
        found = cells_within(discs, predictors, points, generator(0, "shore"))
        consider(found.record, found.site)
        rows = rows[best[rows] != OFF_GRID]
        consider_around(rows, best[rows])
    return best
