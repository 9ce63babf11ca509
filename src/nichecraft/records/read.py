"""Reading records from any source into the standard table."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nichecraft.errors import InputError, takes_keywords_of
from nichecraft.messages import Message, joined
from nichecraft.phrases import agreeing
from nichecraft.records import (
    absences,
    checklists,
    placing,
    responses,
    standard,
    verdicts,
    visit_columns,
)
from nichecraft.records.columns import fold
from nichecraft.records.contents import angles
from nichecraft.records.contents.codings import unfit_for_response
from nichecraft.records.contents.glance import has_gaps
from nichecraft.records.contents.marks import with_plain_numbers
from nichecraft.records.contents.presence import require_understood
from nichecraft.records.coordinates import NoCRS, Places, places_from_geometry
from nichecraft.records.dates import without_clock
from nichecraft.records.formats import open_sheet, overflows, too_many_fields
from nichecraft.records.formats.sheet import OVERFLOW, DataSheet, column
from nichecraft.records.layout import Layout, Use
from nichecraft.records.names import as_species, with_genus
from nichecraft.records.providers import HIGHER_RANKS, SCIENTIFIC_NAMES
from nichecraft.records.reading import Reading
from nichecraft.records.saved import already_read
from nichecraft.records.table import AXES, SCHEMA, Records
from nichecraft.records.values import per_value, tidy

_ENDINGS = re.compile(r"\.\w+(\.gz|\.zip)?$")
_MOSTLY_DISTINCT = ("record_id", "footprint", "checklist", "party")


@takes_keywords_of("reading")
def read_records(
    source: Any,
    reading: Reading | Mapping[str, Any] | None = None,
    *,
    keep: Sequence[str] | str = (),
    need_coordinates: bool = True,
    predictors: Collection[str] = (),
    use: Use = "records",
    **settings: Any,
) -> Records:
    """Read occurrence records from a file, archive, folder or data frame.

    Columns are found by their names or their contents, and one that leaves doubt is an error.
    Rows that cannot be a wild presence at their place stay in the table, with a reason.

    Parameters
    ----------
    source
        A path; a pandas, polars or GeoPandas frame; a dict of columns; or an array of longitudes
        and latitudes.
    reading
        How to read it, where the source leaves doubt: a `Reading`, or a dict of its fields.
    keep
        Further columns to carry along in `Records.extra`, or "all".
    need_coordinates
        False for a table that may lack usable coordinates, as one with its own predictors may.
    predictors
        Names of predictors. Such a column is never taken for presence or species.
    use
        What the table is for. The rows of a "target group" or a "background" may be marked 0, and
        of "places" only the coordinates matter. "detections" and "visits" are records and places
        whose site and event ids are read too, as those of any survey are.
    **settings
        Fields of `Reading`, such as `crs="EPSG:32633"`.

    Examples
    --------
    >>> table = {"name": ["Bufo bufo"] * 2, "lon": [14.5, 15.1], "lat": [49.5, 49.8], "pb": [1, 0]}
    >>> records = read_records(table)
    >>> records.kept.select("species", "longitude", "latitude").rows()
    [('Bufo bufo', 14.5, 49.5)]
    >>> records.counts()
    {'absent': 1}
    """
    reading = _settled(reading, settings)
    if isinstance(keep, str) and keep != "all":
        keep = [keep]
    if (records := already_read(source, () if keep == "all" else keep)) is not None:
        return records
    stem = _ENDINGS.sub("", Path(source).name) if isinstance(source, str | os.PathLike) else ""
    with open_sheet(source, reading) as sheet:
        if history := visit_columns.history_columns(sheet, reading):
            own = [*keep, *predictors]
            sheet, reading = visit_columns.one_row_per_visit(sheet, reading, history, own)
        reader = _Reader(Layout(sheet, reading, keep, predictors, use, need_coordinates))
        records = reader.records(stem or "species")
        if history:
            records = visit_columns.numbered_as_written(records, len(history))
        if not reading.non_detections:
            return records
        if reader.visits is None or "complete" not in reader.roles or reading.response:
            raise InputError.of(
                "not_checklists",
                "Non-detections need an eBird file with the columns SAMPLING EVENT IDENTIFIER "
                "and ALL SPECIES REPORTED, and no `reading.response`. For another survey, give a "
                "table of every visit as `visits=FILE`.",
            )
        kept = records.extra.columns
        lists = _checklists(sheet.checklists, reading, kept) if sheet.checklists else None
    if reading.checklists:
        with open_sheet(reading.checklists, Reading()) as sampling:
            lists = _checklists(sampling, reading, kept)
    return checklists.with_non_detections(records, reader.visits, reading.non_detections, lists)


def _checklists(
    sheet: DataSheet, reading: Reading, kept: Sequence[str]
) -> tuple[Records, pl.DataFrame]:
    """With those of the records' `kept` columns that describe a checklist."""
    shared = Reading(date_order=reading.date_order, site=reading.site, event=reading.event)
    keep = [name for name in kept if name in sheet.columns]
    reader = _Reader(Layout(sheet, shared, keep, (), "visits", True))
    if reader.visits is None or "complete" not in reader.roles:
        raise InputError(f"{sheet.label} is not an eBird sampling event file.")
    return reader.records(""), reader.visits


def _settled(reading: Reading | Mapping[str, Any] | None, settings: dict[str, Any]) -> Reading:
    reading = Reading.checked("reading", **{**dict(reading or ()), **settings})
    if reading.checklists and not reading.non_detections:
        raise InputError.of(
            "unused_checklists",
            "`reading.checklists` needs the species, in `reading.non_detections`.",
        )
    return reading


class _Reader:
    """One sheet on its way to being records."""

    def __init__(self, layout: Layout) -> None:
        sheet = layout.sheet
        self.layout, self.sheet, self.reading = layout, sheet, layout.reading
        self.provider, self.roles = layout.provider, layout.roles
        self.crs = self.reading.crs or self.provider.crs
        self.notices = list(sheet.notices)
        schema = sheet.rows.collect_schema()
        whole = list(dict.fromkeys([*layout.kept, *layout.answers]))
        undecided = [name for name in layout.undecided if name not in whole]
        if not self.roles and not whole and not undecided:
            whole = sheet.columns[:1]  # to count the rows by
        table = sheet.collect(
            *(
                _compact(role, name, schema[name]).alias(f"\0{role}")
                for role, name in self.roles.items()
            ),
            *map(column, whole),
            *(_compact("", name, schema[name]) for name in undecided),
            overflows(pl.selectors.by_name(OVERFLOW, require_all=False).as_expr()),
        )
        self.rows = table.height
        if not self.rows:
            raise InputError(f"{sheet.label} has a header but no rows.")
        self.too_long = table.get_column(OVERFLOW, default=None)
        if self.too_long is not None and self.too_long.sum() > self.rows / 2:
            raise too_many_fields(self.too_long, sheet.label)
        self.cells = {role: table[f"\0{role}"].alias(name) for role, name in self.roles.items()}
        if "uncertainty" in self.cells and not layout.is_standard:
            self.cells["uncertainty"] = self._plain(self.cells["uncertainty"])
        self.undecided = {name: table[name] for name in layout.undecided}
        self.extra = pl.DataFrame(
            [
                self._plain(table[name]) if name in layout.asked_for else table[name]
                for name in layout.kept
            ]
        )
        self.answers = [
            responses.response_of(table[name], len(layout.answers) == 1, self.notices).alias(name)
            for name in layout.answers
        ]
        self.visits = None
        if "checklist" in self.cells:
            parts = self.cells.get("party"), self.cells.get("complete")
            self.visits = checklists.visits_of(self.cells["checklist"], *parts)

    def _plain(self, cells: pl.Series) -> pl.Series:
        if self.layout.use == "places" and not self.layout.is_of_visits:
            return cells
        return with_plain_numbers(cells, self.reading.decimal, lambda: self.layout.decimal_marks)

    def records(self, stem: str) -> Records:
        cells, notices = self.cells, self.notices
        # A file writes its radii with the same decimal mark as its coordinates.
        sample = cells.get("longitude", pl.Series()).drop_nulls().head(1000).cast(pl.String)
        mark = self.reading.decimal or ("," if sample.str.contains(r",\d+$").any() else ".")
        places, hemispheres = self._places()
        is_settled = any(not has_gaps(cells[role]) for role in ("status", "count") if role in cells)
        if self.reading.absence and "absence" in cells:
            require_understood(cells["absence"], is_named_by_user=True)
        presence = self.layout.presence_columns(self.undecided, hemispheres, is_settled)
        possible = (np.abs(places.x) <= 180) & (np.abs(places.y) <= 90)
        impossible = ~possible & ~np.isnan(places.x) & ~np.isnan(places.y)
        wrong = np.flatnonzero(impossible & np.isfinite(places.x) & np.isfinite(places.y))
        out_of_range = pl.DataFrame({"index": wrong, "x": places.x[wrong], "y": places.y[wrong]})
        species, named = self._species(stem)
        located = pl.when(pl.Series(possible))
        response = self.answers[0] if self.answers else absences.stated_presence(cells, presence)
        columns: dict[str, Any] = {
            "row": pl.int_range(1, self.rows + 1, dtype=pl.UInt32),
            "species": species,
            "longitude": located.then(pl.Series(places.x)),
            "latitude": located.then(pl.Series(places.y)),
            "decimals": located.then(places.decimals),
            **standard.precision(cells, places, mark, self.crs, self.provider, notices),
            "response": response,
            **standard.times(cells, self.reading, self.rows, notices),
            **standard.descriptions(cells),
        }
        table = pl.select(**columns).select(
            (pl.col(name) if name in columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in SCHEMA.items()
        )
        if self.visits is not None and self.layout.is_of_visits:
            cells.setdefault("event", self.visits["visit"])
        table = table.with_columns(visit_columns.visit_ids(cells))
        records = Records(table, self.extra, (), named, self.provider.name, out_of_range)
        if self.too_long is not None:
            records = records.setting_aside(self.too_long, "too_many_fields")
        if not self.answers:
            records = self._without_absences(records, presence)
        unusable = pl.Series(impossible) | (False if places.unread is None else places.unread)
        records = self._judged(records, places, unusable, bool(possible.any()))
        if len(self.answers) > 1:
            records = responses.one_row_per_species(records, self.answers)
        records = records.setting_aside(pl.col("response").is_null(), "no_response")
        return records.noting(*notices)

    def _places(self) -> tuple[Places, list[str]]:
        """Longitudes and latitudes, and the columns that gave their hemispheres."""
        reading, sheet, cells, layout = self.reading, self.sheet, self.cells, self.layout
        crs, hemispheres = self.crs, list[str]()
        nowhere = Places(*np.full((2, self.rows), np.nan))
        if "geometry" in cells:
            if sheet.crs and reading.crs:
                self.notices.append(
                    Message(
                        "own_crs",
                        "{label} states its own CRS, which outranks `reading.crs`.",
                        label=sheet.label,
                    )
                )
            crs, shapes = sheet.crs or crs, cells.pop("geometry")
            places = places_from_geometry(shapes, crs)
            if layout.need_coordinates and np.isnan(places.x).all():
                placing.require_shapes(shapes)
            if "system" in cells:
                stated = {"footprint": shapes, "system": cells["system"]}
                places = replace(places, radius_m=placing.footprint_radii(stated, crs, []))
        elif "longitude" in cells:
            x, y = (cells.pop(axis) for axis in AXES)
            if parts := layout.angle_parts:
                x = angles.in_one_text(x, [self.undecided[name] for name in parts["longitude"]])
                y = angles.in_one_text(y, [self.undecided[name] for name in parts["latitude"]])
            places = placing.written_places(x, y, reading.decimal, crs, cells.get("system"))
            if places.unread is not None and places.unread.any():
                x, y = (angles.without_o(axis, reading.letter_o) for axis in (x, y))
                places = placing.written_places(x, y, reading.decimal, crs, cells.get("system"))
        else:
            return nowhere, []
        if reading.swap_axes:
            places = replace(places, x=places.y, y=places.x)
        if "longitude" in self.roles:
            signs = [self.undecided[name] for name in layout.hemispheres]
            if reading.letter_o:
                signs = [angles.without_o(one, reading.letter_o) for one in signs]
            places, hemispheres = angles.with_hemispheres(
                places, signs, layout.named_hemispheres, self.roles, sheet.columns
            )
        try:
            return placing.in_wgs84(places, cells, crs, sheet.label, self.notices), hemispheres
        except NoCRS as error:
            if layout.need_coordinates:
                raise
            self.notices.append(joined([error.message, "Until then they are not used."]))
            return nowhere, hemispheres

    def _species(self, stem: str) -> tuple[pl.Series | pl.Expr, bool]:
        if "species" in self.cells:
            names = self.cells["species"]
            if "genus" in self.cells:
                names = with_genus(names, self.cells["genus"])
            if self.reading.names == "as_written":
                return per_value(names, tidy), True
            scientific = bool(re.fullmatch(SCIENTIFIC_NAMES, fold(names.name).removesuffix("2")))
            return as_species(names, scientific, self.notices), True
        if self.answers:
            name = self.answers[0].name
            named = len(self.answers) > 1 or responses.names_a_species(name)
            return pl.lit(name if named else stem), named
        return pl.lit(stem), False

    def _without_absences(self, records: Records, presence: list[pl.Series]) -> Records:
        use, labels = self.layout.use, []
        if "species" in self.cells and not self.layout.is_standard:
            labels = absences.absence_labels(self.cells["species"])
        is_own = bool(presence or self.reading.absence)
        records = absences.without_absences(records, labels, is_own, use)
        stating = presence[0] if presence else self.cells.get("status")
        # Several columns, given as the response, would be taken for as many species.
        if use != "records" or stating is None or len(presence) > 1:
            return records
        if (absent := records.counts().get("absent")) and unfit_for_response(stating).is_empty():
            self.notices.append(
                Message(
                    "absences_set_aside",
                    "{absences} set aside. To model true absences, use `reading.response={name}`.",
                    absences=agreeing(absent, "absence", "were"),
                    name=stating.name,
                )
            )
        return records

    def _judged(
        self, records: Records, places: Places, unusable: pl.Series, any_place: bool
    ) -> Records:
        """Rows set aside for the first reason that applies, and flagged for every doubt."""
        cells = self.cells

        def mark(records: Records, reason: str, mask: pl.Series | pl.Expr) -> Records:
            lenient = reason in self.reading.flag_only
            return (records.flagging if lenient else records.setting_aside)(mask, reason)

        marks: list[tuple[str, pl.Series | pl.Expr]] = []
        marks += verdicts.unfit_organisms(cells, self.provider)
        marks.append(("not_species", pl.col("species").is_null()))
        if "rank" in cells and self.reading.names == "species":
            marks.append(("not_species", verdicts.says(cells["rank"], HIGHER_RANKS)))
        if self.layout.need_coordinates:
            if places.lost_point is not None:
                marks.append(("lost_decimal_point", pl.Series(places.lost_point)))
            marks.append(("invalid_coordinates", unusable))
            marks.append(("no_coordinates", pl.col("longitude").is_null()))
        if any_place:
            marks.append(("zero_coordinates", (pl.col(AXES[0]) == 0) & (pl.col(AXES[1]) == 0)))
        marks.append(("obscured", verdicts.obscured(cells)))
        for reason, mask in marks:
            records = mark(records, reason, mask)
        if self.visits is not None:
            records = mark(records, "duplicate", checklists.shared_copies(records, self.visits))
        if places.unknown_datum is not None:
            records = records.flagging(places.unknown_datum, "unknown_datum")
        for flag, mask in verdicts.doubts(cells):
            records = records.flagging(mask, flag)
        return records


def _compact(role: str, name: str, kind: pl.DataType) -> pl.Expr:
    """A column in the form that takes least memory while the file streams by."""
    cell = column(name)
    if role == "geometry" or (role in AXES and kind.is_numeric()):
        return cell
    if isinstance(kind, pl.List):
        # GBIF's Parquet has lists for observers and issues, in some releases of structs.
        item = pl.element().struct[0] if isinstance(kind.inner, pl.Struct) else pl.element()
        cell = cell.list.eval(item.cast(pl.String)).list.join(";")
    cell = cell.cast(pl.String)
    if role in AXES or role in _MOSTLY_DISTINCT:
        return cell
    return (without_clock(cell) if role == "date" else cell).cast(pl.Categorical)
