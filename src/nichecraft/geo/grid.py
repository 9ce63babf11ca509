"""A raster's geometry, apart from its values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Array, Floats, Ints
from nichecraft.geo.crs import LONLAT, has_rotated_pole, parse_crs, same_crs, transform
from nichecraft.geo.sphere import (
    EARTH_RADIUS_M,
    METRES_PER_DEGREE,
    distance_m,
    unit_vectors,
    wrap_longitude,
)
from nichecraft.storage import Stored

OFF_GRID = -1
# A place typed as a cell's edge must not fall into the cell before it through rounding.
_EDGE_TOLERANCE = 1e-9
_MOST_CELLS_TABULATED = 2**17


class Window(NamedTuple):
    """A rectangle of cells."""

    row: int
    col: int
    height: int
    width: int

    @classmethod
    def around(cls, rows: Array, cols: Array) -> "Window":
        """The smallest that holds these rows and columns, which may be fractional."""
        top, left = int(rows.min()), int(cols.min())
        return cls(top, left, int(rows.max()) - top + 1, int(cols.max()) - left + 1)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.col, self.col + self.width)

    def tiles(self, height: int, width: int) -> Iterator["Window"]:
        """This window cut along the multiples of `height` and `width`, row by row."""
        bottom, right = self.row + self.height, self.col + self.width
        for row in range(self.row - self.row % height, bottom, height):
            for col in range(self.col - self.col % width, right, width):
                top, left = max(row, self.row), max(col, self.col)
                yield Window(
                    top, left, min(row + height, bottom) - top, min(col + width, right) - left
                )


@dataclass(frozen=True)
class Grid(Stored, kind="grid"):
    """North-up cells. A cell's number is `row * width + col`, from the top left."""

    crs: str
    left: float
    top: float
    cell_width: float
    cell_height: float
    height: int
    width: int

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top, in the grid's own coordinates."""
        bottom = self.top - self.height * self.cell_height
        return self.left, bottom, self.left + self.width * self.cell_width, self.top

    @property
    def in_degrees(self) -> bool:
        """Whether its coordinates are degrees on a sphere, whose pole may have been rotated."""
        return parse_crs(self.crs).is_geographic

    @property
    def is_geographic(self) -> bool:
        """Whether its coordinates are longitude and latitude."""
        return self.in_degrees and not has_rotated_pole(self.crs)

    @property
    def wraps(self) -> bool:
        """Whether the last column touches the first, round the globe."""
        return self.in_degrees and abs(self.width * self.cell_width - 360) < self.cell_width / 2

    def crop(self, window: Window) -> "Grid":
        return replace(
            self,
            left=self.left + window.col * self.cell_width,
            top=self.top - window.row * self.cell_height,
            height=window.height,
            width=window.width,
        )

    def coarsen(self, factor: int) -> "Grid":
        """Cells `factor` times as wide and high, covering at least the same ground."""
        return replace(
            self,
            cell_width=self.cell_width * factor,
            cell_height=self.cell_height * factor,
            height=-(-self.height // factor),
            width=-(-self.width // factor),
        )

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """The row and column of `other` where this grid starts, if their cells coincide."""
        col = (self.left - other.left) / other.cell_width
        row = (other.top - self.top) / other.cell_height
        drift = (
            col - round(col),
            row - round(row),
            self.width * (self.cell_width / other.cell_width - 1),
            self.height * (self.cell_height / other.cell_height - 1),
        )
        # ASCII grids print their cell size with few digits, which adds up along a row.
        aligned = max(map(abs, drift)) < 1e-3 and same_crs(self.crs, other.crs)
        return (round(row), round(col)) if aligned else None

    def project(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        """Places in the grid's own coordinates, on its side of the antimeridian."""
        x, y = transform(longitude, latitude, LONLAT, self.crs)
        if self.in_degrees:
            x = wrap_longitude(x, self.left + self.width * self.cell_width / 2 - 180)
        return x, y

    def position(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        """Fractional row and column; the first cell's centre is at (0.5, 0.5)."""
        x, y = self.project(longitude, latitude)
        return (self.top - y) / self.cell_height, (x - self.left) / self.cell_width

    def place_at(self, row: ArrayLike, col: ArrayLike) -> tuple[Floats, Floats]:
        """Longitude and latitude at a fractional row and column; NaN off the globe."""
        x, y = np.broadcast_arrays(
            self.left + np.asarray(col) * self.cell_width,
            self.top - np.asarray(row) * self.cell_height,
        )
        longitude, latitude = transform(x, y, self.crs, LONLAT)
        with np.errstate(invalid="ignore"):
            return wrap_longitude(longitude), np.where(np.isinf(latitude), np.nan, latitude)

    def cells_at(self, longitude: ArrayLike, latitude: ArrayLike) -> Ints:
        """The cell that holds each place, or `OFF_GRID`. The far borders are inside."""
        with np.errstate(invalid="ignore"):
            row, col = (axis + _EDGE_TOLERANCE for axis in self.position(longitude, latitude))
            inside = (row >= 0) & (row <= self.height + 2 * _EDGE_TOLERANCE)
            inside &= (col >= 0) & (col <= self.width + 2 * _EDGE_TOLERANCE)
            cells = np.minimum(row, self.height - 1).astype(np.int64) * self.width
            cells += np.minimum(col, self.width - 1).astype(np.int64)
        return np.where(inside, cells, OFF_GRID)

    def centres(self, cells: Ints) -> tuple[Floats, Floats]:
        """Longitude and latitude of the cells' centres."""
        longitude, latitude = _by_cell(self, Grid._centres, cells)
        return longitude, latitude

    def _centres(self, cells: Ints) -> tuple[Floats, ...]:
        row, col = np.divmod(cells, self.width)
        return self.place_at(row + 0.5, col + 0.5)

    def cells_around(self, cells: Ints, wrap: bool) -> Ints:
        """For each cell, a row of it and its eight neighbours. `wrap` joins east to west."""
        down, across = np.mgrid[-1:2, -1:2].reshape(2, 9)
        row, col = cells[:, None] // self.width + down, cells[:, None] % self.width + across
        col = col % self.width if wrap else col.clip(0, self.width - 1)
        return row.clip(0, self.height - 1) * self.width + col

    def cell_areas(self, cells: Ints) -> Floats:
        """Square metres on the sphere."""
        return _by_cell(self, Grid._areas, cells)[0]

    def _areas(self, cells: Ints) -> tuple[Floats, ...]:
        row, col = np.divmod(cells, self.width)
        if self.in_degrees:
            edges = (self.top - np.arange(self.height + 1) * self.cell_height).clip(-90, 90)
            bands = -np.diff(np.sin(np.radians(edges)))
            return ((EARTH_RADIUS_M**2 * np.radians(self.cell_width) * bands)[row],)
        with np.errstate(invalid="ignore"):
            west, east, north, south = (
                unit_vectors(*self.place_at(row + down, col + across))
                for down, across in ((0.5, 0), (0.5, 1), (0, 0.5), (1, 0.5))
            )
            spanned = np.linalg.norm(np.cross(east - west, north - south), axis=-1)
        return (EARTH_RADIUS_M**2 * np.nan_to_num(spanned),)

    def cell_sides(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        """The width and height in metres of a cell at each place."""
        if self.is_geographic:
            width = self.cell_width * METRES_PER_DEGREE * np.cos(np.radians(latitude))
            return width, np.full_like(width, self.cell_height * METRES_PER_DEGREE)
        row, col = self.position(longitude, latitude)
        return (
            distance_m(*self.place_at(row, col - 0.5), *self.place_at(row, col + 0.5)),
            distance_m(*self.place_at(row - 0.5, col), *self.place_at(row + 0.5, col)),
        )


_OfCells = Callable[[Grid, Ints], tuple[Floats, ...]]


def _by_cell(grid: Grid, function: _OfCells, cells: Ints) -> tuple[Floats, ...]:
    """Each species asks about much of a small grid. Unprojecting is slow, so it is done once."""
    is_much = grid.size <= min(_MOST_CELLS_TABULATED, 16 * np.size(cells))
    if is_much and not grid.is_geographic and 0 <= np.min(cells) <= np.max(cells) < grid.size:
        return tuple(column[cells] for column in _table(grid, function))
    return function(grid, cells)


@lru_cache(maxsize=8)
def _table(grid: Grid, function: _OfCells) -> tuple[Floats, ...]:
    return function(grid, np.arange(grid.size))
