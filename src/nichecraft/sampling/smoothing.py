"""Gaussian kernel sums on a grid, with a bandwidth in metres at every latitude."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.grid import Grid, Window

_REACH = 4.0
_CELLS_PER_BANDWIDTH = 3
_LEAST_SIDE, _MOST_CELLS = 32, 2**22
_SIDE_PROBES = 33


@dataclass(frozen=True, eq=False)
class Lattice:
    """The part of a grid that holds some cells, perhaps in coarser squares."""

    source: Grid
    window: Window
    """On a global grid it may run past the last column, across the antimeridian."""
    factor: int = 1

    @classmethod
    def around(cls, source: Grid, cells: Ints) -> "Lattice":
        row, col = _row_and_column(cells, source)
        left, width = int(col.min()), int(np.ptp(col)) + 1
        if source.wraps and width > source.width / 2:
            used = np.unique(col)
            gaps = np.diff(used, prepend=used[-1] - source.width)
            left, width = int(used[gaps.argmax()]), source.width - int(gaps.max()) + 1
            if width > 0.75 * source.width:
                left, width = 0, source.width
        return cls(source, Window(int(row.min()), left, int(np.ptp(row)) + 1, width))

    def for_bandwidth(self, metres: float) -> "Lattice":
        """As coarse as a kernel of that width allows, and never of more than 4 million cells."""
        resolved = metres / (_CELLS_PER_BANDWIDTH * np.max(self.cell_sides()))
        drawable = max(self.window.height, self.window.width) / _LEAST_SIDE
        affordable = np.ceil(np.sqrt(self.window.height * self.window.width / _MOST_CELLS))
        return Lattice(self.source, self.window, int(max(min(resolved, drawable), affordable)))

    @property
    def grid(self) -> Grid:
        return self.source.crop(self.window).coarsen(self.factor)

    def cells_of(self, source_cells: Ints) -> Ints:
        row, col = _row_and_column(source_cells, self.source)
        col -= self.window.col
        if self.window.col + self.window.width > self.source.width:
            col %= self.source.width
        return (row - self.window.row) // self.factor * self.grid.width + col // self.factor

    def cell_areas(self, source_cells: Ints) -> Floats:
        return np.multiply(*self.cell_sides(source_cells // self.source.width))

    def cell_sides(self, rows: Floats | Ints | None = None) -> tuple[Floats, Floats]:
        """The width and height in metres of the source's cells, in some of its rows."""
        window = self.window
        probes = window.row + np.linspace(0, window.height - 1, _SIDE_PROBES)
        middle = self.source.place_at(probes + 0.5, window.col + window.width / 2)
        with np.errstate(invalid="ignore"):
            width, height = self.source.cell_sides(*middle)
        on_earth = np.isfinite(width + height) & (width > 0)
        probes, width, height = probes[on_earth], width[on_earth], height[on_earth]
        if rows is None:
            return width, height
        return np.interp(rows, probes, width), np.interp(rows, probes, height)


class Smoother:
    """Turns weights in a lattice's cells into Σ weight · exp(−d² / 2σ²) in each, cut at 4σ."""

    def __init__(self, lattice: Lattice, bandwidth_m: float) -> None:
        self.grid, factor = lattice.grid, lattice.factor
        rows = lattice.window.row + (np.arange(self.grid.height) + 0.5) * factor - 0.5
        width, height = (factor * side for side in lattice.cell_sides(rows))
        self.cell_areas = width * height
        self._wraps = lattice.source.wraps and lattice.window.width == lattice.source.width
        farthest = (self.grid.width - 1) // (2 if self._wraps else 1)
        self._across = _taps(bandwidth_m / width, farthest)
        self._down = _taps(bandwidth_m / height, self.grid.height - 1)

    def __call__(self, cells: Ints, weights: Floats) -> Floats:
        """The kernel sum in every cell, by cell number."""
        from nichecraft.sampling.convolution import convolved

        return convolved(cells, weights, self._down, self._across, self.grid.width, self._wraps)


def totals(groups: Ints, weights: Floats | None, count: int) -> Floats:
    """The sum of the weights in each of `count` groups."""
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)


def _row_and_column(cells: Ints, grid: Grid) -> tuple[Ints, Ints]:
    row = cells // grid.width  # vectorised, as `divmod` is not
    return row, cells - row * grid.width


def _taps(bandwidths: Floats, farthest: int) -> Floats:
    """For each row, the kernel at 0, 1, 2 and more cells away."""
    away = np.arange(int(min(_REACH * bandwidths.max() + 0.5, farthest)) + 1)
    within = away <= _REACH * bandwidths[:, None] + 0.5
    return np.where(within, np.exp(-0.5 * (away / bandwidths[:, None]) ** 2), 0).astype(np.float32)
