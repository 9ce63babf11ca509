"""Natural Earth's countries at 1:10 million (public domain), available offline.

The data file is made by scripts/natural_earth.py.
"""

import itertools
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import shapely
from shapely.affinity import translate

from nichecraft.arrays import Array, Floats, Ints, Mask

AT_SEA = -1
DATA_FILE = Path(__file__).with_name("natural_earth.npz")
STEPS_PER_DEGREE = 10_000
_CELLS_PER_DEGREE = 16
_FEW_PLACES = 100_000


@dataclass(frozen=True, eq=False)
class _Country:
    bounds: Floats
    points: Floats
    ring_offsets: Ints
    """Where each ring starts among the points, and where the last one ends."""
    polygon_offsets: Ints
    """The same for polygons among the rings. A polygon's holes follow its outer ring."""

    def rings(self) -> list[Floats]:
        return np.split(self.points, self.ring_offsets[1:-1])


def capitals() -> Floats:
    """Rows of longitude and latitude."""
    return _stored("capitals") / STEPS_PER_DEGREE


def centroids() -> Floats:
    """Each country's centroid, that of its mainland, and its label point. Tiny ones have none."""
    return _stored("centroids") / STEPS_PER_DEGREE


def outlines_within(
    west: float, south: float, east: float, north: float, tolerance: float = 0.0
) -> list[Floats]:
    """Coasts and borders in a box, as rows of longitude and latitude, true to `tolerance` degrees.

    A box may cross the antimeridian, as 170 to 190 or 170 to -170; lines then run past 180.
    """
    if east < west:
        east += 360
    lines = []
    for shift in (-360, 0, 360):
        box = (
            max(west - shift, -179.9999),
            max(south, -89.999),
            min(east - shift, 179.9999),
            north,
        )
        if box[0] >= box[2] or box[1] >= box[3]:
            continue
        rings = [
            shapely.linestrings(ring)
            for country in _countries()
            if (country.bounds[:2] <= box[2:]).all() and (country.bounds[2:] >= box[:2]).all()
            for ring in country.rings()
        ]
        parts = shapely.get_parts(shapely.clip_by_rect(np.array(rings, dtype=object), *box))
        parts = shapely.simplify(parts, tolerance, preserve_topology=False)
        visible = parts[shapely.length(parts) > 2 * tolerance]
        lines += [shapely.get_coordinates(part) + np.array([shift, 0]) for part in visible]
    return lines


def land_within(west: float, south: float, east: float, north: float) -> list[shapely.Polygon]:
    """The land in a box, with its lakes. Across the antimeridian, `east` is beyond 180."""
    pieces = []
    for shift in (-360, 0, 360):
        box = (west - shift, south, east - shift, north)
        for number, country in enumerate(_countries()):
            if (country.bounds[:2] <= box[2:]).all() and (country.bounds[2:] >= box[:2]).all():
                parts = shapely.get_parts(shapely.clip_by_rect(_shape(number), *box))
                pieces += [translate(part, shift) for part in parts if part.area]
    return pieces


def country_at(longitude: Floats, latitude: Floats) -> Ints:
    """The number of the country at each place, or `AT_SEA`."""
    if len(longitude) <= _FEW_PLACES:
        return _search(longitude, latitude)
    # Along a row of cells, every place between two borders has the same answer.
    cells = _cell(longitude, latitude)
    border = _border_cells()
    runs = np.cumsum(border, dtype=np.int32)[cells]
    exact = border[cells]
    examples = np.zeros(np.count_nonzero(border) + 1, dtype=np.int64)
    examples[runs[~exact]] = np.flatnonzero(~exact)
    used = examples > 0
    used[runs[0]] = True
    answers = np.full(len(examples), AT_SEA, dtype=np.int16)
    answers[used] = _search(longitude[examples[used]], latitude[examples[used]])
    found = answers[runs]
    found[exact] = _search(longitude[exact], latitude[exact])
    return found


def country_number(name: str) -> int | None:
    """The country with this ISO code or English name."""
    return _numbers().get(name.casefold())


def country_code(name: str) -> str | None:
    """The two-letter ISO code of the country with this English name, or with a longer code."""
    number = country_number(name)
    codes = (code for code, own in _numbers().items() if own == number and len(code) == 2)
    return next(map(str.upper, codes), None)


def near_country(numbers: Ints, longitude: Floats, latitude: Floats, degrees: float) -> Mask:
    shapes = np.array([_shape(number) for number in numbers.tolist()], dtype=object)
    return shapely.dwithin(shapes, shapely.points(longitude, latitude), degrees)


def _search(longitude: Floats, latitude: Floats) -> Ints:
    order = np.argsort(latitude)
    x, y = longitude[order], latitude[order]
    found = np.full(len(x), AT_SEA, dtype=np.int16)
    for number, country in enumerate(_countries()):
        west, south, east, north = country.bounds
        start, stop = np.searchsorted(y, [south, north])
        band = x[start:stop]
        rows = start + np.flatnonzero((band >= west) & (band <= east) & (found[start:stop] < 0))
        if len(rows):
            found[rows[shapely.intersects_xy(_shape(number), x[rows], y[rows])]] = number
    result = np.empty_like(found)
    result[order] = found
    return result


def _cell(longitude: Floats, latitude: Floats) -> Ints:
    row = ((latitude + 90) * _CELLS_PER_DEGREE).astype(np.int32)
    col = ((longitude + 180) * _CELLS_PER_DEGREE).astype(np.int32)
    return row * (361 * _CELLS_PER_DEGREE) + col


@cache
def _border_cells() -> Mask:
    border = np.zeros(181 * 361 * _CELLS_PER_DEGREE**2, dtype=bool)
    border[:: 361 * _CELLS_PER_DEGREE] = True
    rings = [shapely.linestrings(ring) for country in _countries() for ring in country.rings()]
    x, y = shapely.get_coordinates(shapely.segmentize(rings, 0.9 / _CELLS_PER_DEGREE)).T
    # A step shorter than a cell stays within the cells of its box's four corners.
    for corner in ((x, y), (x[1:], y[:-1]), (x[:-1], y[1:])):
        border[_cell(*corner)] = True
    return border


@cache
def _shape(number: int) -> shapely.MultiPolygon:
    country = _countries()[number]
    polygons = len(country.polygon_offsets) - 1
    offsets = country.ring_offsets, country.polygon_offsets, np.array([0, polygons])
    shape = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, country.points, offsets)[0]
    shapely.prepare(shape)
    return shape


@cache
def _countries() -> list[_Country]:
    axes = np.cumsum(_stored("moves"), axis=1, dtype=np.int32) / STEPS_PER_DEGREE
    rings, polygons = _stored("rings"), _stored("polygons")
    countries = []
    for first, end in itertools.pairwise(_stored("countries")):
        own_polygons = polygons[first : end + 1]
        own_rings = rings[own_polygons[0] : own_polygons[-1] + 1]
        xy = axes[:, own_rings[0] : own_rings[-1]]
        bounds = np.concatenate([xy.min(axis=1), xy.max(axis=1)])
        countries.append(
            _Country(bounds, xy.T.copy(), own_rings - own_rings[0], own_polygons - own_polygons[0])
        )
    return countries


@cache
def _numbers() -> dict[str, int]:
    return json.loads(_stored("names").item())


def _stored(name: str) -> Array:
    with np.load(DATA_FILE) as arrays:
        return arrays[name]
