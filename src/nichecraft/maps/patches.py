"""Patches of cells, held as runs along rows, so that memory follows their outlines, not the map."""

from collections.abc import Callable, Iterator

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.geo.grid import Grid, Window
from nichecraft.geo.sphere import metres_of, unit_vectors

_CELLS_AT_ONCE = 2**20
_TILE = 16
Cover = Callable[[Window], Mask]
"""Gives some set of cells a window at a time, as rows by columns."""


class Patches:
    """The 4-connected patches of `cover`, numbered from 0. They join round a global grid."""

    def __init__(self, cover: Cover, grid: Grid) -> None:
        self.grid = grid
        # Positions count one spare column, so that no run touches the next row's.
        self._stride = grid.width + 1
        changes = [
            np.flatnonzero(np.diff(cover(strip), axis=1, prepend=False, append=False))
            + strip.row * self._stride
            for strip in self._strips()
        ]
        self._start, self._stop = (np.concatenate([c[end::2] for c in changes]) for end in (0, 1))
        del changes
        self._patch = np.arange(len(self._start))
        self.count = _number(self._start, self._stop, self._stride, grid.wraps, self._patch)

    def holding(self, cells: Ints) -> Mask:
        """For each patch, whether one of the cells is in it."""
        row, col = np.divmod(cells, self.grid.width)
        position = row * self._stride + col
        run = self._stop.searchsorted(position, "right")
        inside = run < self._start.searchsorted(position, "right")
        return np.bincount(self._patch[run[inside]], minlength=self.count) > 0

    def cells_of(self, chosen: Mask, window: Window) -> Mask:
        """Rows by columns of a window: the cells of the chosen patches."""
        left = np.arange(window.row, window.row + window.height) * self._stride + window.col
        first = self._stop.searchsorted(left, "right")
        counts = self._start.searchsorted(left + window.width) - first
        row = np.arange(window.height).repeat(counts)
        run = np.arange(len(row)) + (first + counts - counts.cumsum())[row]
        is_chosen = chosen[self._patch[run]]
        row, run = row[is_chosen], run[is_chosen]
        ends = np.column_stack([self._start[run], self._stop[run]]) - left[row, None]
        ends = ends.clip(0, window.width) + window.width * row[:, None]
        lengths = np.diff(ends.ravel(), prepend=0, append=window.height * window.width)
        return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(-1, window.width)

    def distances_to(self, chosen: Mask) -> Floats:
        """The metres from each patch to the nearest chosen one, edge to edge."""
        from scipy.spatial import KDTree

        targets = np.concatenate([self._vectors(corner) for _, corner in self._corners(chosen)])
        tree = KDTree(targets, leafsize=32, balanced_tree=False)
        chord = np.where(chosen, 0, np.inf)
        for patch, corner in self._corners(~chosen):
            # One corner speaks for its patch's others in a tile, unless they could be nearer.
            row, col = np.divmod(corner, self._stride)
            tile = (row - row[0]) // _TILE * self._stride + col // _TILE
            keys = patch * (tile.max() + 1) + tile
            _, first, group = np.unique(keys, return_index=True, return_inverse=True)
            vectors = self._vectors(corner)
            sampled = tree.query(vectors[first])[0]
            np.minimum.at(chord, patch[first], sampled)
            offset = np.linalg.norm(vectors - vectors[first[group]], axis=1)
            open_ = (sampled[group] - offset < chord[patch]) & (offset > 0)
            np.minimum.at(chord, patch[open_], tree.query(vectors[open_])[0])
        return metres_of(chord)

    def _strips(self) -> Iterator[Window]:
        return self.grid.window.tiles(max(1, _CELLS_AT_ONCE // self.grid.width), self.grid.width)

    def _patch_at(self, row: Ints, col: Ints) -> Ints:
        return self._patch[self._start.searchsorted(row * self._stride + col, "right") - 1]

    def _corners(self, chosen: Mask) -> Iterator[tuple[Ints, Ints]]:
        """Strip by strip, the patch and position of the cell corners on chosen patches' edges."""
        width = self.grid.width
        for strip in self._strips():
            padded = self.cells_of(chosen, Window(strip.row - 1, 0, strip.height + 2, width))
            padded = np.pad(padded, ((0, 0), (1, 1)))
            inner, patches, corners = padded[1:-1, 1:-1], [], []
            # Going clockwise, each open side of a cell starts at one corner of the outline.
            for beyond, down, across in (
                (padded[:-2, 1:-1], 0, 0),
                (padded[1:-1, 2:], 0, 1),
                (padded[2:, 1:-1], 1, 1),
                (padded[1:-1, :-2], 1, 0),
            ):
                row, col = np.divmod(np.flatnonzero(inner > beyond), width)
                patches.append(self._patch_at(row + strip.row, col))
                corners.append((row + strip.row + down) * self._stride + col + across)
            if len(patch := np.concatenate(patches)):
                corner = np.concatenate(corners)
                order = corner.argsort(kind="stable")
                yield patch[order], corner[order]

    def _vectors(self, corners: Ints) -> Floats:
        with np.errstate(invalid="ignore"):
            vectors = unit_vectors(*self.grid.place_at(*np.divmod(corners, self._stride)))
        # A corner off the edge of a world projection is put out of everything's reach.
        return np.nan_to_num(vectors, nan=9.0)


@kernel
def _root(parent: Ints, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


@kernel
def _join(parent: Ints, one: int, other: int) -> None:
    one, other = _root(parent, one), _root(parent, other)
    parent[max(one, other)] = min(one, other)


@kernel
def _number(start: Ints, stop: Ints, stride: int, wraps: bool, parent: Ints) -> int:
    """Union-find over runs. It leaves each run's patch in `parent`, and returns their number."""
    above, westmost = 0, -1
    for run in range(len(start)):
        while stop[above] <= start[run] - stride:
            above += 1
        other = above
        while start[other] < stop[run] - stride:
            _join(parent, run, other)
            other += 1
        if start[run] % stride == 0:
            westmost = run
        if wraps and westmost >= 0 and stop[run] - start[westmost] == stride - 1:
            _join(parent, run, westmost)
    count = 0
    for run in range(len(start)):  # a parent always comes earlier, so it is already numbered
        if parent[run] == run:
            parent[run] = count
            count += 1
        else:
            parent[run] = parent[parent[run]]
    return count
