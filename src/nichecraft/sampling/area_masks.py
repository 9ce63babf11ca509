"""Areas that users bring: the polygons of a file, or one polygon drawn by hand."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from nichecraft.arrays import Array, Floats
from nichecraft.errors import InputError, listing, unknown
from nichecraft.fingerprints import cached_until_changed
from nichecraft.sampling.area_pieces import Polygons, coordinates_in

MASK_SUFFIXES = (".shp", ".kml", ".gpkg", ".geojson", ".json")


class _Layer(NamedTuple):
    crs: str
    polygons: Array
    fields: dict[str, Array]


def occupied_polygons(
    places: Floats, path: Path, field: str | None = None
) -> tuple[list[Polygons], list[str]]:
    """The file's polygons that hold a place, in any of its layers, and their values of `field`.

    With a field, so is every polygon that shares such a value, as the parts of an ecoregion do.
    """
    layers = _layers_with(field, path, "mask")
    touched, values = [], []
    for crs, polygons, fields in layers:
        west = shapely.total_bounds(polygons)[0]
        points = shapely.STRtree(shapely.points(*coordinates_in(crs, west, *places.T)))
        touched.append(np.isin(range(len(polygons)), points.query(polygons, "intersects")[0]))
        values.append(fields[field] if field else np.full(len(polygons), ""))
    held = {str(name) for own, hit in zip(values, touched, strict=True) for name in own[hit]}
    occupied = sorted(held - {""})
    pieces = [
        Polygons.of(shapely.union_all(layer.polygons[chosen]), layer.crs)
        for layer, own, hit in zip(layers, values, touched, strict=True)
        if (chosen := hit | np.isin(own, occupied)).any()
    ]
    return pieces, occupied


def named_polygons(
    path: Path, field: str | None, places: Floats, noun: str = "file of zones"
) -> dict[str, list[Polygons]]:
    """A file's polygons by their value of `field`, or all under the name of the file.

    Those that lie well outside the box round `places` are left out.
    """
    named: dict[str, list[Polygons]] = {}
    for crs, polygons, fields in _layers_with(field, path, noun):
        west = shapely.total_bounds(polygons)[0]
        around = np.column_stack(coordinates_in(crs, west, *places.T))
        box = shapely.envelope(shapely.multipoints(around[np.isfinite(around).all(axis=1)]))
        is_near = shapely.dwithin(polygons, box, box.length / 20)
        names = fields[field] if field else np.full(len(polygons), path.stem)
        for name in np.unique(names[is_near]).tolist():
            shape = shapely.union_all(polygons[is_near & (names == name)])
            named.setdefault(name or "unnamed", []).append(Polygons.of(shape, crs))
    return named


def require_polygons(path: Path, field: str | None) -> None:
    _layers_with(field, path, "file of zones")


def field_names(path: Path) -> list[str]:
    layers = _layers_with(None, path, "file of polygons")
    return list(dict.fromkeys(name for layer in layers for name in layer.fields))


def drawn_polygon(wkt: str, places: Floats) -> Polygons:
    """A polygon in longitude and latitude, which may run past 180 degrees.

    A side from 170 to -170 could go either way round. It goes the short way, over the
    antimeridian, if the polygon then holds more of the `places`.
    """
    literal = parse_polygon(wkt)
    short = shapely.union_all([_the_short_way(part) for part in shapely.get_parts(literal)])
    readings = [Polygons.of(shape) for shape in (_repaired(literal), short) if shape.area > 0]
    if not readings:
        raise InputError("The polygon encloses nothing. Draw it again.")
    return max(readings, key=lambda reading: reading.contains(*places.T).sum())


def parse_polygon(wkt: str) -> shapely.Geometry:
    with np.errstate(invalid="ignore"):
        geometry = shapely.from_wkt(wkt, on_invalid="ignore")
    if not isinstance(geometry, shapely.Polygon | shapely.MultiPolygon) or geometry.is_empty:
        raise InputError(
            "The polygon must be WKT with closed rings of longitude and latitude, "
            "such as POLYGON((10 50, 12 50, 11 52, 10 50))."
        )
    if not (np.abs(shapely.get_coordinates(geometry)) <= (720, 90)).all():
        raise InputError("The polygon must be in degrees, with longitude before latitude.")
    return shapely.force_2d(geometry)


def _the_short_way(polygon: shapely.Polygon) -> shapely.Geometry:
    filled = []
    west = None
    for ring in shapely.get_rings(polygon):
        x, y = shapely.get_coordinates(ring).T
        x = np.unwrap(x, period=360)
        if abs(x[-1] - x[0]) > 180:  # it goes round a pole
            pole = np.copysign(90, y.mean())
            x, y = np.append(x, [x[-1], x[0]]), np.append(y, [pole, pole])
        west = x.min() if west is None else west
        x = x - 360 * np.floor((x.min() - west) / 360)
        filled.append(_repaired(shapely.Polygon(np.column_stack([x, y]))))
    return filled[0].difference(shapely.union_all(filled[1:]))


def _repaired(geometry: Any) -> Any:
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def _layers_with(field: str | None, path: Path, noun: str) -> list[_Layer]:
    if path.suffix.lower() not in MASK_SUFFIXES or not path.is_file():
        raise InputError(f"The {noun} {path} must be a file ending in {listing(MASK_SUFFIXES)}.")
    layers = _read_layers(path, noun)
    if field is None:
        return layers
    if not any(field in layer.fields for layer in layers):
        names = dict.fromkeys(name for layer in layers for name in layer.fields)
        raise unknown(f"field in {path.name} called", field, names)
    return [layer for layer in layers if field in layer.fields]


@cached_until_changed(2)
def _read_layers(path: Path, noun: str) -> list[_Layer]:
    """Cached, because every species of a study asks for the same file."""
    from nichecraft.geo.vectors import geometry_types, read_features

    label, layers = f"the {noun} {path}", []
    for name in geometry_types(path, label):
        features = read_features(path, name, label)
        parts, feature = features.parts()
        parts = _repaired(parts)
        if not (real := shapely.area(parts) > 0).any():
            continue
        if features.crs is None:
            raise InputError(
                f"The {noun} {path} has no coordinate reference system. "
                "Save it with one; a shapefile needs its .prj file beside it."
            )
        texts = (_as_text(column)[feature[real]] for column in features.fields)
        fields = dict(zip(features.names, texts, strict=True))
        layers.append(_Layer(features.crs, parts[real], fields))
    if not layers:
        raise InputError(f"The {noun} {path} holds no polygons.")
    return layers


def _as_text(column: Array) -> Array:
    """Empty where a value is missing."""
    return np.array(["" if v is None or v != v else str(v) for v in column.tolist()])
