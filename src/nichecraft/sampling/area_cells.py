"""Which cells of a grid belong to an area, a window at a time."""

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.sampling.area import Area
from nichecraft.sampling.candidates import window_around

_BLOCK = 16
_INSIDE, _ON_THE_EDGE = 1, 2  # a block that is outside is 0


class AreaCells:
    """The cells whose centre is inside, and those that hold one of the `occupied` places.

    Only blocks on the outline are tested cell by cell; the others follow their corners.
    """

    def __init__(self, area: Area, grid: Grid, occupied: Floats) -> None:
        from scipy.ndimage import binary_dilation

        self._area, self._window = area, window_around(area, grid)
        self._grid = near = grid.crop(self._window)
        blocks = near.coarsen(_BLOCK)
        rows, cols = np.ogrid[: blocks.height + 1, : blocks.width + 1]
        corners = near.place_at(
            (rows * _BLOCK).clip(0.5, near.height - 0.5),
            (cols * _BLOCK).clip(0.5, near.width - 0.5),
        )
        corner = area.contains(*corners).astype(np.int8)
        corners_inside = corner[:-1, :-1] + corner[:-1, 1:] + corner[1:, :-1] + corner[1:, 1:]
        on_the_edge = corners_inside % 4 > 0
        for ring in area.outlines():
            on_the_edge.flat[_crossed(ring, blocks)] = True
        on_the_edge = binary_dilation(on_the_edge, np.ones((3, 3)))
        self._blocks = np.where(on_the_edge, _ON_THE_EDGE, corners_inside // 4).astype(np.int8)
        cells = grid.cells_at(*occupied.T)
        self._occupied = np.divmod(cells[cells != OFF_GRID], grid.width)

    def of(self, window: Window) -> Mask:
        """Rows by columns of a window of the grid."""
        rows = np.arange(window.height) + window.row - self._window.row
        cols = np.arange(window.width) + window.col - self._window.col
        near_rows = np.flatnonzero((rows >= 0) & (rows < self._grid.height))
        near_cols = np.flatnonzero((cols >= 0) & (cols < self._grid.width))
        inside = np.zeros((window.height, window.width), dtype=bool)
        if len(near_rows) and len(near_cols):
            part = inside[near_rows[0] : near_rows[-1] + 1, near_cols[0] : near_cols[-1] + 1]
            rows, cols = rows[near_rows], cols[near_cols]
            state = self._blocks[rows // _BLOCK][:, cols // _BLOCK]
            part[:] = state == _INSIDE
            row, col = np.divmod(np.flatnonzero(state == _ON_THE_EDGE), len(cols))
            centres = self._grid.place_at(rows[row] + 0.5, cols[col] + 0.5)
            part[row, col] = self._area.contains(*centres)
        row, col = self._occupied[0] - window.row, self._occupied[1] - window.col
        within = (row >= 0) & (row < window.height) & (col >= 0) & (col < window.width)
        inside[row[within], col[within]] = True
        return inside


def _crossed(ring: Floats, grid: Grid) -> Ints:
    """The cells that a ring of places runs through."""
    with np.errstate(invalid="ignore"):
        row, col = grid.position(*ring.T)
        points = (row + 1j * col)[np.isfinite(row + col)]
    if not len(points):
        return np.empty(0, dtype=np.int64)
    # A jump across the grid's seam only marks cells that need not have been marked.
    steps = np.ceil(2 * np.abs(np.diff(points))).clip(1, 4 * (grid.height + grid.width))
    along = np.append(0, steps.cumsum())
    dense = np.interp(np.arange(along[-1] + 1), along, points)
    row, col = np.floor(dense.real), np.floor(dense.imag)
    on_grid = (row >= 0) & (row < grid.height) & (col >= 0) & (col < grid.width)
    return (row * grid.width + col)[on_grid].astype(np.int64)
