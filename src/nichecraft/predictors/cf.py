"""Where a variable lies, by the CF conventions that netCDF files and xarray share."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyproj

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.geo.crs import LONLAT, has_rotated_pole, parse_crs
from nichecraft.predictors.bands import Axis
from nichecraft.predictors.names import numbers_in
from nichecraft.predictors.placing import Span

_NAMES = {
    "X": {"x", "lon", "lons", "long", "longitude", "rlon", "grid_longitude", "easting"}
    | {"projection_x_coordinate"},
    "Y": {"y", "lat", "lats", "latitude", "rlat", "grid_latitude", "northing"}
    | {"projection_y_coordinate"},
}
_DEGREES = {
    "X": {"degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee"},
    "Y": {"degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn", "degreen"},
}
_KILOMETRES = {"km", "kilometer", "kilometers", "kilometre", "kilometres"}
# In cells. Coordinates are often rounded, and a climate model's Gaussian grid is not quite even.
_MOST_UNEVENNESS = 0.25
# In cells: how far the arithmetic that made some coordinates can have moved them.
_ROUNDING = 1e-7
_REGRID = "Put it on a regular grid first, such as with `cdo remapbil` or gdalwarp."


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    dimensions: tuple[str, ...]
    attributes: Mapping[str, Any]
    array: Any
    """As its library holds it, with a shape and a type. Slicing reads it."""

    def text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute, "")).strip()

    def read(self) -> Any:
        return np.asarray(self.array[...])

    @property
    def holds_numbers(self) -> bool:
        return getattr(self.array.dtype, "kind", "") in ("b", "i", "u", "f")


Group = Mapping[str, Variable]


class Placement(NamedTuple):
    y_axis: int
    x_axis: int
    across: Span
    down: Span
    crs: str | None
    axes: list[Axis]
    """The other dimensions."""
    bands: int
    attributes: Mapping[str, Any]


def may_be_maps(group: Group) -> list[Variable]:
    """The variables of numbers with two axes or more, other than coordinates and cell bounds."""
    auxiliary = {
        name
        for variable in group.values()
        for role in ("coordinates", "bounds", "climatology")
        for name in variable.text(role).split()
    }
    return [
        variable
        for name, variable in group.items()
        if len(variable.dimensions) > 1
        and variable.holds_numbers
        and name not in auxiliary
        and not name.endswith(("_bnds", "_bounds", "_vertices"))
    ]


def map_axes(variable: Variable, group: Group, where: str) -> tuple[int, int] | None:
    """Which of its axes are y and x, if it has both."""
    directions = [_direction(_coordinate(name, group)) for name in variable.dimensions]
    if "X" not in directions or "Y" not in directions:
        _require_straight_rows(variable, group, where)
        return None
    axes = directions.index("Y"), directions.index("X")
    return axes if min(variable.array.shape[axis] for axis in axes) > 1 else None


def placement_of(
    variable: Variable,
    group: Group,
    axes: tuple[int, int],
    where: str,
    crs: str | None,
    assumed_crs: str | None,
) -> Placement | None:
    """None if its `axes` only number the rows and columns. `crs` overrules its grid mapping."""
    coordinates: list[Any] = [_coordinate(name, group) for name in variable.dimensions]
    y, x = (coordinates[axis] for axis in axes)
    across, down = (one.read().astype(np.float64) for one in (x, y))
    mapping = _grid_mapping(variable, group)
    stated = numbers_in(str(mapping.get("GeoTransform", "")))
    if len(stated) != 6:
        stated = [np.nan] * 6

    crs = crs or _crs_of(mapping)
    if x.text("standard_name") == "grid_longitude" or x.name.lower() == "rlon":
        crs = _rotated_crs([crs, assumed_crs], where)
    elif x.text("units").lower() in _DEGREES["X"] and np.abs(down).max() <= 90.5:
        # A file that was regridded to true degrees may still carry its former system.
        is_true = x.text("standard_name") == "longitude" or not variable.text("grid_mapping")
        known = [one for one in (crs, assumed_crs, LONLAT) if one and parse_crs(one).is_geographic]
        crs = next(one for one in known if not (is_true and has_rotated_pole(one)))
    elif crs is None and assumed_crs is None:
        _require_straight_rows(variable, group, where)
        counts = all(one[0] in (0, 0.5, 1) and one[1] - one[0] == 1 for one in (across, down))
        is_image = stated == [0, 1, 0, 0, 0, 1]
        if counts and (is_image or not (x.attributes or across[0] == 0.5)):
            return None
    system = parse_crs(crs or assumed_crs or LONLAT)
    if x.text("units").lower() in _KILOMETRES:
        unit = 1000 / system.axis_info[0].unit_conversion_factor if system.is_projected else 1000
        across, down = across * unit, down * unit
    if system.is_geographic and np.abs(across).max() <= 360:
        across = np.unwrap(across, period=360)
        if across.min() > 180 and not stated[0] >= 180:
            across -= 360

    others = [axis for axis in range(len(coordinates)) if axis not in axes]
    sizes = [variable.array.shape[axis] for axis in others]
    bands = int(np.prod(sizes))
    indices = np.indices(sizes).reshape(len(others), bands)
    return Placement(
        *axes,
        _span(across, stated[0], abs(stated[1]), where),
        _span(-down, -stated[3], abs(stated[5]), where).mirrored(),
        crs,
        [
            axis_of(variable.dimensions[axis], coordinates[axis], index, group)
            for axis, index in zip(others, indices, strict=True)
        ],
        bands,
        variable.attributes,
    )


def valid_range(attributes: Mapping[str, Any], data_type: str) -> tuple[float, float] | None:
    """Of the stored numbers. Fractions beside whole numbers are a range of the unpacked values."""
    apart = [attributes[key] for key in ("valid_min", "valid_max") if key in attributes]
    ends = np.ravel(attributes.get("valid_range", apart))
    kinds = "iuf" if np.dtype(data_type).kind == "f" else "iu"
    if len(ends) != 2 or ends.dtype.kind not in kinds:
        return None
    low, high = (ends.astype(data_type) if "_Unsigned" in attributes else ends).tolist()
    return (low, high) if low <= high else None


def axis_of(name: str, coordinate: Variable | None, index: Any, group: Group) -> Axis:
    """With the place of each band, which lies at its `index` along the coordinate."""
    if coordinate is None:
        return Axis(name, (index + 1).tolist())
    places = np.atleast_1d(coordinate.read())
    if places.dtype.kind == "S":  # classic netCDF keeps text letter by letter
        words = places.reshape(len(places), -1)
        places = np.array([b"".join(letters).decode(errors="replace") for letters in words])
    elif places.dtype == np.float32:  # so that a depth of 0.1 is written so
        places = places.astype(str).astype(np.float64)
    elif places.dtype.kind == "M":
        places = places.astype("datetime64[us]")
    bounds, ends = group.get(coordinate.text("bounds")), []
    if bounds and bounds.array.shape == (len(places), 2):
        pairs = bounds.read()[index]
        ends = (pairs.astype("datetime64[us]") if pairs.dtype.kind == "M" else pairs).tolist()
    return Axis(name, places[index].tolist(), coordinate.attributes, ends)


def _coordinate(dimension: str, group: Group) -> Variable | None:
    """The variable that gives the places along a dimension."""
    along = [one for one in group.values() if one.dimensions == (dimension,)]
    own = group.get(dimension)
    return next((one for one in (own, *along) if _direction(one)), own)


def _direction(coordinate: Variable | None) -> str:
    """X, Y or neither, by the strongest sign that the coordinate gives."""
    if coordinate is None or len(coordinate.dimensions) != 1 or not coordinate.holds_numbers:
        return ""
    signs = [
        (coordinate.text("units"), _DEGREES),
        (coordinate.text("standard_name"), _NAMES),
        (coordinate.text("axis"), _NAMES),
        (coordinate.name, _NAMES),
        (coordinate.text("long_name"), _NAMES),
    ]
    for sign, words in signs:
        for direction in "XY":
            if sign.lower() in words[direction]:
                return direction
    return ""


def _span(centres: Floats, stated_edge: float, stated_step: float, where: str) -> Span:
    """The cells with these centres, without the rounding that centres have picked up.

    The edge and step are those of a transform, which a cropped or coarsened array has outlived.
    """
    backwards, count = bool(centres[0] > centres[-1]), len(centres)
    if backwards:
        centres = centres[::-1]
    step = float(centres[-1] - centres[0]) / (count - 1)

    def fits(edge: float, size: float, slack: float) -> bool:
        return bool(np.abs(edge + size * (np.arange(count) + 0.5) - centres).max() < slack * step)

    edge = float(centres[0]) - step / 2
    if not fits(edge, step, _MOST_UNEVENNESS):
        raise InputError(f"The cells of {where} are not evenly spaced. {_REGRID}")
    tidy = [(_simple(edge), _simple(step))]
    if stated_step > 0:
        cells_away = round((edge - stated_edge) / stated_step)
        tidy.insert(0, (stated_edge + cells_away * stated_step, stated_step))
    edge, step = next((pair for pair in tidy if fits(*pair, _ROUNDING)), (edge, step))
    return Span(edge, step, count, backwards)


def _simple(number: float) -> float:
    """The nearest such number as 0.1 or 1/120."""
    return float(Fraction(number).limit_denominator(10**5))


def _require_straight_rows(variable: Variable, group: Group, where: str) -> None:
    """Refuse a variable that is placed only by a longitude and latitude for every cell."""
    for other in group.values():
        is_longitude = other.text("units").lower() in _DEGREES["X"] or other.name in _NAMES["X"]
        dimensions = set(other.dimensions)
        if is_longitude and len(dimensions) == 2 and dimensions <= set(variable.dimensions):
            raise InputError(
                f"The grid of {where} is curvilinear: each cell has its own longitude and "
                f"latitude, and no coordinate reference system is stated. {_REGRID}"
            )


def _grid_mapping(variable: Variable, group: Group) -> Mapping[str, Any]:
    if named := group.get(variable.text("grid_mapping")):
        return named.attributes
    signs = {"grid_mapping_name", "crs_wkt", "spatial_ref", "GeoTransform"}
    mappings = [one.attributes for one in group.values() if signs & one.attributes.keys()]
    return mappings[0] if len(mappings) == 1 else {}


def _crs_of(mapping: Mapping[str, Any]) -> str | None:
    if text := mapping.get("spatial_ref") or mapping.get("crs_wkt"):
        return str(text)
    try:
        # The R package raster writes only a PROJ string.
        if "proj4" in mapping and "grid_mapping_name" not in mapping:
            return pyproj.CRS(mapping["proj4"]).to_wkt()
        return pyproj.CRS.from_cf(dict(mapping)).to_wkt()
    except (pyproj.exceptions.CRSError, KeyError, ValueError):
        return None


def _rotated_crs(known: list[str | None], where: str) -> str:
    for crs in known:
        if crs and has_rotated_pole(crs):
            return crs
    raise InputError.of(
        "unknown_pole",
        "The coordinates of {where} have a rotated pole, but nothing says where that is. "
        "Name the rotated system with `layers.crs=CRS`.",
        where=where,
    )
