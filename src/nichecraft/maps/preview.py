"""A small picture of a large raster."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.fingerprints import cached_until_changed
from nichecraft.geo.grid import Grid, Window
from nichecraft.predictors import Predictors
from nichecraft.predictors.address import open_dataset

PREVIEW_SIDE = 480


@cached_until_changed(256)
def grid_of(path: Path) -> Grid:
    """The grid of a map that nichecraft wrote."""
    with open_dataset(str(path)) as dataset:
        width, _, left, _, step, top = dataset.transform[:6]
        return Grid(dataset.crs.to_wkt(), left, top, width, -step, *dataset.shape)


def shrunk(grid: Grid, side: int = PREVIEW_SIDE) -> Grid:
    """The same ground in at most `side` rows and columns."""
    factor = max(max(grid.height, grid.width) / side, 1)
    height, width = (max(round(cells / factor), 1) for cells in (grid.height, grid.width))
    return replace(
        grid,
        cell_width=grid.cell_width * grid.width / width,
        cell_height=grid.cell_height * grid.height / height,
        height=height,
        width=width,
    )


def lattice_of(predictors: Predictors, side: int) -> tuple[Grid, Ints, Floats]:
    """Every so many cells: the grid that they stand for, their numbers, and layers by cells."""
    full = predictors.grid
    step = -(-max(full.height, full.width) // side)
    rows, cols = np.ogrid[0 : full.height : step, 0 : full.width : step]
    cells = (rows * full.width + cols).ravel()
    return full.coarsen(step), cells, predictors.at_cells(cells).T


def preview(
    path: Path, window: Window | None = None, side: int = PREVIEW_SIDE
) -> tuple[Grid, Floats]:
    """Part of a written map, read from its overviews; NaN where empty."""
    whole = grid_of(path)
    window = window or whole.window
    grid = shrunk(whole.crop(window), side)
    values = np.empty((grid.height, grid.width), np.float32)
    with open_dataset(str(path)) as dataset:
        dataset.read(1, window=window.slices, out=values)
        values[values == dataset.nodata] = np.nan
    return grid, values
