"""Tables that come typed: Parquet, workbooks, spatial layers and frames in memory."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nichecraft.errors import InputError, listing, unknown
from nichecraft.messages import Message
from nichecraft.records.columns import distinct_names, known_names
from nichecraft.records.formats.sheet import GEOMETRY, DataSheet, data_rows, header_row

# How Google Earth draws a placemark, which GDAL gives as fields.
_KML_STYLE = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")


def parquet_sheet(paths: list[Path], label: str) -> DataSheet:
    try:
        rows = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
        names = rows.collect_schema().names()
        geo = json.loads(pl.read_parquet_metadata(paths[0]).get("geo", "{}"))
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"{label} is not a whole Parquet file. Export it again.") from error
    shape = geo.get("primary_column")
    if shape not in names or rows.collect_schema()[shape] != pl.Binary:
        return DataSheet(rows, label)
    crs = geo["columns"][shape].get("crs")
    return DataSheet(
        rows.rename({shape: GEOMETRY}), label, crs and json.dumps(crs), has_geometry=True
    )


def workbook_sheet(path: Path, label: str, wanted: str | None) -> DataSheet:
    """The sheet asked for, else the first whose header has the most known names."""
    import fastexcel

    def cells(name: str, rows: int | None = None) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(name, header_row=None, n_rows=rows, dtypes="string"))

    try:
        book = fastexcel.read_excel(path.read_bytes())
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown("sheet", wanted, book.sheet_names)
        names = [wanted] if wanted else book.sheet_names
        tops = {name: cells(name, 60).fill_null("").rows() for name in names}
        scores = {name: known_names(top[header_row(top)]) for name, top in tops.items() if top}
        if not scores:
            raise InputError(f"{label} is empty.")
        best = max(scores, key=lambda name: scores[name])
        table = cells(best)
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read the workbook {label}. Save it again as .xlsx.") from error
    at = header_row(tops[best])
    table.columns = distinct_names(header := tops[best][at])
    others = [name for name, score in scores.items() if name != best and score >= 2]
    rows = data_rows(table[at + 1 :].lazy(), header)
    return DataSheet(rows, label, notices=_left(best, others), offered=tuple(scores))


def layer_sheet(path: Path, label: str, wanted: str | None) -> DataSheet:
    """The layer asked for, else the first of points. A KML file's folders of points are one."""
    from nichecraft.geo.vectors import geometry_types, has_features, read_features

    def read(name: str) -> tuple[pl.DataFrame, str | None, bool]:
        crs, shapes, names, fields = read_features(path, name, label)
        return _frame(names, fields, shapes), crs, shapes is not None

    kinds = geometry_types(path, label)
    if wanted is not None and wanted not in kinds:
        raise unknown("layer", wanted, kinds)
    if not kinds:
        raise InputError(f"{label} is empty.")
    filled = [name for name in kinds if has_features(path, name, label)]
    best = wanted or max(
        filled or kinds, key=lambda name: ("Point" in str(kinds[name]), bool(kinds[name]))
    )
    table, crs, has_geometry = read(best)
    others = [name for name in filled if not wanted and name != best and kinds[name]]
    if path.suffix.lower() == ".kml":
        folders = {name: read(name)[0] for name in others}
        table, best, others = _placemarks({best: table, **folders})
    return DataSheet(
        table.lazy(), label, crs, has_geometry, _left(best, others), offered=tuple(filled)
    )


def _placemarks(folders: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, str, list[str]]:
    """The folders that hold points as one table, what to call it, and the folders left out."""
    import shapely

    def has_points(table: pl.DataFrame) -> bool:
        shapes = shapely.from_wkb(table[GEOMETRY].to_numpy(), on_invalid="ignore")
        return bool((shapely.get_dimensions(shapes) == 0).any())

    names = [name for name, table in folders.items() if has_points(table)] or list(folders)[:1]
    tables = [folders[name].drop(_KML_STYLE, strict=False) for name in names]
    if len(names) > 1:
        tables = [
            table.with_columns(folder=pl.lit(name))
            for name, table in zip(names, tables, strict=True)
        ]
    left = [name for name in folders if name not in names]
    return pl.concat(tables, how="diagonal_relaxed"), listing(names), left


def memory_sheet(source: Any) -> DataSheet:
    label = "the table"
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return DataSheet(source.lazy(), label)
    if isinstance(source, np.ndarray) and source.shape[1:] == (2,):
        return DataSheet(_frame(["longitude", "latitude"], source.T).lazy(), label)
    if isinstance(source, Mapping):
        source = {name: np.asarray(cells, dtype=object) for name, cells in source.items()}
        return DataSheet(_frame(list(source), source.values()).lazy(), label)
    if not hasattr(source, "iloc") or source.ndim != 2:
        raise InputError(
            "Records can be a path, a pandas, polars or GeoPandas frame, a dict of columns or an "
            f"array of longitudes and latitudes, but not this {type(source).__name__}."
        )
    source, shapes, crs = with_index_as_columns(source), None, None
    if name := getattr(source, "active_geometry_name", None):
        shapes, crs = source.geometry.to_wkb().to_numpy(), source.crs and source.crs.to_wkt()
        source = source.drop(columns=name)
    # Column by column, as polars needs pyarrow to take a whole pandas frame.
    cells = [
        part.to_numpy()
        if isinstance(part.dtype, np.dtype) and part.dtype.kind in "biuf"
        else part.astype(object).where(part.notna(), None).to_numpy()
        for _, part in source.items()
    ]
    return DataSheet(
        _frame(list(source.columns), cells, shapes).lazy(), label, crs, shapes is not None
    )


def with_index_as_columns(frame: Any) -> Any:
    """A pandas frame whose index only numbers the rows."""
    index, frame = frame.index, frame.reset_index(drop=True)
    for level, name in reversed(list(enumerate(index.names))):
        cells = index.get_level_values(level)
        # Text that repeats is no label of rows: `concat` puts the keys of a dict there.
        if (
            name is None
            and cells.inferred_type in ("string", "categorical")
            and not cells.is_unique
        ):
            name = f"level_{level}"
        if name is not None and name not in frame.columns:
            frame.insert(0, name, cells)
    return frame


def _frame(names: list[Any], arrays: Any, shapes: Any = None) -> pl.DataFrame:
    columns = [_series(array) for array in arrays]
    if shapes is not None:
        names, columns = [GEOMETRY, *names], [pl.Series(list(shapes), dtype=pl.Binary), *columns]
    if len({len(column) for column in columns}) > 1:
        raise InputError("The table's columns differ in length.")
    return pl.DataFrame(dict(zip(distinct_names(names), columns, strict=True)))


def _series(array: np.ndarray) -> pl.Series:
    if array.dtype != object:
        return pl.Series(array, nan_to_null=True)
    cells = array.tolist()
    if all(cell is None or isinstance(cell, int | float) for cell in cells):
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _left(chosen: str, others: list[str]) -> tuple[str, ...]:
    if not others:
        return ()
    return (
        Message(
            "sheets_left",
            "Only '{chosen}' was read, not {others}. Choose with `reading.sheet=NAME`.",
            chosen=chosen,
            others=listing(others),
        ),
    )
