"""R's saved objects (.rds, .rda, .RData): data frames, matrices, and sf and sp points."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nichecraft.errors import InputError, unknown
from nichecraft.records.columns import assign_roles, distinct_names
from nichecraft.records.formats.sheet import GEOMETRY, DataSheet, several_tables
from nichecraft.records.reading import Reading

R_START = re.compile(rb"RD[XAB][23]\r?\n|X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6}")
_DEEPEST_LISTS = 3


@dataclass(frozen=True)
class _Shapes:
    wkb: list[bytes | None]
    crs: str | None


def r_sheet(path: Path, label: str, wanted: str | None) -> DataSheet:
    """The table asked for, else the only one, else the only one with coordinates."""
    import rdata

    class WithoutFunctions(rdata.conversion.SimpleConverter):
        """A workspace often holds some, and rdata fails on those saved without their source."""

        def _convert_next(self, data: Any) -> Any:
            if hasattr(data, "info") and data.info.type == rdata.parser.RObjectType.CLO:
                return None
            return super()._convert_next(data)

    classes: dict[str | bytes, Any] = {"data.frame": _frame, "factor": _labels, "Date": _dates}
    classes |= {"POSIXct": _moments, "integer64": _long_integers, "sfc": _shapes, "sfg": _shape}
    classes |= {"SpatialPoints": _sp_points, "SpatialPointsDataFrame": _sp_points}
    classes["lm"] = lambda *_: None  # A fitted model holds a copy of its table.
    try:
        # It warns of every class that it has no special use for.
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(path.read_bytes())
            encoding = parsed.extra.encoding or "utf-8"
            saved = WithoutFunctions(classes, default_encoding=encoding).convert(parsed)
            tables = dict(_tables_in(saved, "", 0))
    except InputError:
        raise
    except Exception as error:  # The parser has no error class of its own.
        raise InputError(
            f"Cannot read the R data file {label}: it is damaged, or holds objects that only R "
            "can open. In R, save just the table with saveRDS() or write.csv()."
        ) from error
    if not tables:
        raise InputError(f"The R data file {label} holds no data frame.")
    if wanted is not None and wanted not in tables:
        raise unknown(f"table in {label} called", wanted, tables)
    placed = [name for name, table in tables.items() if _has_places(table)]
    names = [wanted] if wanted is not None else placed or list(tables)
    if len(names) > 1:
        raise several_tables(label, names)
    return replace(tables[names[0]], label=label, offered=tuple(tables))


def _has_places(table: DataSheet) -> bool:
    roles = assign_roles(table.columns, Reading())
    return table.has_geometry or {"longitude", "latitude"} <= roles.keys()


def _tables_in(value: Any, name: str, depth: int) -> Iterator[tuple[str, DataSheet]]:
    """Tables by their names in R, such as `result$data`."""
    if isinstance(value, DataSheet):
        yield name, value
    elif isinstance(value, _Shapes):
        yield name, _frame({GEOMETRY: value}, {})
    elif hasattr(value, "dims") and len(value.dims) == 2 and value.dims[1] in value.coords:
        headers = distinct_names(value.coords[value.dims[1]].values)
        yield name, _frame(dict(zip(headers, value.values.T, strict=True)), {})
    elif isinstance(value, dict | list) and depth < _DEEPEST_LISTS:
        items = value if isinstance(value, dict) else dict(enumerate(value, 1))
        for key, item in items.items():
            yield from _tables_in(item, f"{name}${key}" if name else str(key), depth + 1)


def _frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> DataSheet:
    """Columns that are lists or matrices have no place in a table of records, and are left out."""
    plain, crs = {}, None
    active = str(attributes.get("sf_column", [GEOMETRY])[0])
    for name, cells in dict(columns).items():
        if isinstance(cells, pl.Series) or getattr(cells, "ndim", 0) == 1:
            plain[str(name)] = _series(cells)
    names, series = list(plain), list(plain.values())
    if isinstance(shapes := dict(columns).get(active), _Shapes):
        names, series = [GEOMETRY, *names], [pl.Series(shapes.wkb, dtype=pl.Binary), *series]
        crs = shapes.crs
    rows = pl.DataFrame(dict(zip(distinct_names(names), series, strict=True)))
    return DataSheet(rows.lazy(), "", crs, isinstance(shapes, _Shapes))


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    cells = getattr(cells, "values", cells)  # a vector with names
    if cells.dtype.kind not in "biuf":
        texts = [_text(cell) for cell in cells.tolist()]
        return pl.Series(texts, dtype=pl.String)
    series = pl.Series(np.ma.getdata(cells), nan_to_null=True)
    return series.set(pl.Series(np.ma.getmaskarray(cells)), None)


def _text(cell: Any) -> str | None:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return None if cell is None else str(cell)


def _labels(codes: Any, attributes: Mapping[str, Any]) -> pl.Series:
    levels = _series(attributes["levels"]).cast(pl.String)
    return levels.gather(_series(codes).cast(pl.Int64) - 1)


def _dates(days: Any, _: Mapping[str, Any]) -> pl.Series:
    return _series(days).cast(pl.Int32, strict=False).cast(pl.Date)


def _moments(seconds: Any, attributes: Mapping[str, Any]) -> pl.Series:
    """The clock time in the column's own zone, where midnight is not the day before."""
    moments = (_series(seconds) * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms", "UTC"))
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)


def _long_integers(bits: Any, _: Mapping[str, Any]) -> pl.Series:
    """bit64 keeps them in the bytes of a double, with the lowest standing for NA."""
    values = np.ascontiguousarray(bits, dtype=np.float64).view(np.int64)
    return pl.Series(values).replace(np.iinfo(np.int64).min, None)


def _shape(coordinates: Any, attributes: Mapping[str, Any]) -> Any:
    import shapely

    def polygon(rings: Any) -> Any:
        return shapely.Polygon(rings[0][:, :2], [ring[:, :2] for ring in rings[1:]])

    kind = attributes["class"][1]
    if not len(coordinates) or (kind == "POINT" and np.isnan(coordinates[:2]).any()):
        return None
    if kind == "GEOMETRYCOLLECTION":
        return shapely.GeometryCollection([part for part in coordinates if part])
    if kind == "POINT":
        return shapely.Point(np.asarray(coordinates)[:2])
    if kind == "POLYGON":
        return polygon(coordinates)
    if kind == "MULTIPOLYGON":
        return shapely.MultiPolygon([polygon(rings) for rings in coordinates])
    # Of lines and sets of points, only the corners matter to a record's centre and reach.
    parts = coordinates if isinstance(coordinates, list) else [coordinates]
    return shapely.MultiPoint(np.vstack([np.asarray(part)[:, :2] for part in parts]))


def _shapes(shapes: Any, attributes: Mapping[str, Any]) -> _Shapes:
    stated = attributes.get("crs") or {}
    texts = (stated[key][0] for key in ("wkt", "proj4string") if key in stated)
    parts = shapes.values() if isinstance(shapes, dict) else shapes
    return _Shapes([shape and shape.wkb for shape in parts], _first_text(texts))


def _sp_points(points: Any, _: Mapping[str, Any]) -> DataSheet:
    import shapely

    wkb = list(shapely.to_wkb(shapely.points(np.asarray(points.coords)[:, :2])))
    columns = points.data.rows.collect().to_dict() if hasattr(points, "data") else {}
    return _frame(columns | {GEOMETRY: _Shapes(wkb, _first_text(points.proj4string.projargs))}, {})


def _first_text(texts: Any) -> str | None:
    return next((str(text) for text in texts if text), None)
