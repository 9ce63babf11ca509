"""Reading records from any source into the standard table."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from nichecraft.errors import InputError, listing, unknown
from nichecraft.records import checklists, responses, standard, verdicts
from nichecraft.records.columns import assign_roles, find_column, fold, provider_of
from nichecraft.records.coordinates import (
    NoCRS,
    Places,
    in_degrees,
    places_from_columns,
    places_from_geometry,
)
from nichecraft.records.dates import without_clock
from nichecraft.records.formats import open_sheet, overflows, too_many_fields
from nichecraft.records.formats.sheet import GEOMETRY, OVERFLOW, Sheet, column
from nichecraft.records.names import species_names, with_genus
from nichecraft.records.providers import HIGHER_RANKS, SCIENTIFIC_NAMES
from nichecraft.records.reading import Reading
from nichecraft.records.table import SCHEMA, Records
from nichecraft.records.values import per_value, tidy

_ENDINGS = re.compile(r"\.\w+(\.gz|\.zip)?$")
_AXES = ("longitude", "latitude")
_MOSTLY_DISTINCT = ("record_id", "footprint", "checklist", "party")


def read_records(
    source: Any,
    reading: Reading | None = None,
    *,
    keep: Sequence[str] | str = (),
    need_coordinates: bool = True,
    **settings: Any,
) -> Records:
    """Read occurrence records from a file, archive, folder or data frame.

    Columns are found by name. Rows that cannot be a wild presence at their place stay in the
    table, with a reason. `keep` names further columns to carry along, or is "all". Without
    `need_coordinates`, a table may lack usable coordinates. `settings` are fields of `Reading`.

    >>> read_records({"species": ["Bufo bufo"] * 2, "lon": [14.5, 0], "lat": [49.5, 0]}).counts()
    {'zero_coordinates': 1}
    """
    reading = _settled(reading, settings)
    stem = _ENDINGS.sub("", Path(source).name) if isinstance(source, str | os.PathLike) else ""
    with open_sheet(source, reading) as sheet:
        reader = _Reader(sheet, reading, keep, need_coordinates)
        records = reader.records(stem or "species")
        if not reading.non_detections:
            return records
        if reader.visits is None or "complete" not in reader.roles or reading.response:
            raise InputError(
                "Non-detections need an eBird file with the columns SAMPLING EVENT IDENTIFIER "
                "and ALL SPECIES REPORTED, and no --response."
            )
        lists = _checklists(sheet.checklists, reading) if sheet.checklists else None
    if reading.checklists:
        with open_sheet(reading.checklists, Reading()) as sampling:
            lists = _checklists(sampling, reading)
    return checklists.with_non_detections(records, reader.visits, reading.non_detections, lists)


def _checklists(sheet: Sheet, reading: Reading) -> tuple[Records, pl.DataFrame]:
    reader = _Reader(sheet, Reading(date_order=reading.date_order), (), True)
    if reader.visits is None or "complete" not in reader.roles:
        raise InputError(f"{sheet.label} is not an eBird sampling event file.")
    return reader.records(""), reader.visits


def _settled(reading: Reading | None, settings: dict[str, Any]) -> Reading:
    for name in settings.keys() - Reading.model_fields.keys():
        raise unknown("reading setting", name, Reading.model_fields)
    try:
        reading = Reading(**{**dict(reading or ()), **settings})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"Setting reading.{first['loc'][0]}: {first['msg']}.") from error
    if reading.checklists and not reading.non_detections:
        raise InputError("reading.checklists needs the species, in reading.non_detections.")
    return reading


class _Reader:
    """One sheet on its way to being records."""

    def __init__(
        self, sheet: Sheet, reading: Reading, keep: Sequence[str] | str, need_coordinates: bool
    ) -> None:
        self.sheet, self.reading, self.need_coordinates = sheet, reading, need_coordinates
        self.notices = list(sheet.notices)
        self.provider = provider_of(sheet.columns)
        answers = responses.response_columns(sheet, reading.response)
        self.roles = self._roles(answers)
        if keep == "all":
            keep = sheet.columns
        wanted = [keep] if isinstance(keep, str) else keep
        kept = list(dict.fromkeys(find_column(sheet.columns, name) for name in wanted))
        schema = sheet.rows.collect_schema()
        table = sheet.collect(
            *(
                _compact(role, name, schema[name]).alias(f"\0{role}")
                for role, name in self.roles.items()
            ),
            *map(column, dict.fromkeys([*kept, *answers] or sheet.columns[: not self.roles])),
            *([overflows(column(OVERFLOW))] if OVERFLOW in schema else []),
        )
        self.rows = table.height
        if not self.rows:
            raise InputError(f"{sheet.label} has a header but no rows.")
        self.cells = {role: table[f"\0{role}"].alias(name) for role, name in self.roles.items()}
        self.extra = pl.DataFrame([table[name] for name in kept])
        self.answers = [
            responses.response_of(table[name], self.notices).alias(name) for name in answers
        ]
        self.too_long = table.get_column(OVERFLOW, default=None)
        if self.too_long is not None and self.too_long.sum() > self.rows / 2:
            raise too_many_fields(self.too_long, sheet.label)
        self.visits = None
        if "checklist" in self.cells:
            parts = self.cells.get("party"), self.cells.get("complete")
            self.visits = checklists.visits_of(self.cells["checklist"], *parts)

    def _roles(self, answers: list[str]) -> dict[str, str]:
        sheet = self.sheet
        roles = assign_roles([name for name in sheet.columns if name not in answers], self.reading)
        if sheet.has_geometry and not (self.reading.longitude and self.reading.latitude):
            roles["geometry"] = GEOMETRY
        elif all(axis in roles for axis in _AXES):
            roles.pop("geometry", None)
        elif self.need_coordinates and "geometry" not in roles:
            lacking = " and ".join(axis for axis in _AXES if axis not in roles)
            raise InputError(
                f"Found no column for {lacking} in {sheet.label}. Its columns are: "
                f"{listing(sheet.columns, 40)}. Name them with --set reading.longitude=NAME "
                "--set reading.latitude=NAME."
            )
        unused = {"status", "count", "absence"} if answers else set()
        if "geometry" in roles or not all(axis in roles for axis in _AXES):
            unused.update(_AXES)
        if len(answers) > 1:
            unused.add("species")
        if self.provider.name == "GBIF":
            unused.add("genus")
        return {role: name for role, name in roles.items() if role not in unused}

    def records(self, stem: str) -> Records:
        cells, notices = self.cells, self.notices
        # A file writes its radii with the same decimal mark as its coordinates.
        sample = cells.get("longitude", pl.Series()).head(1000).cast(pl.String)
        mark = self.reading.decimal or ("," if sample.str.contains(r",\d+$").any() else ".")
        places = self._places()
        possible = (np.abs(places.x) <= 180) & (np.abs(places.y) <= 90)
        impossible = ~possible & ~np.isnan(places.x) & ~np.isnan(places.y)
        wrong = np.flatnonzero(impossible & np.isfinite(places.x) & np.isfinite(places.y))
        out_of_range = pl.DataFrame({"index": wrong, "x": places.x[wrong], "y": places.y[wrong]})
        species, named = self._species(stem)
        located = pl.when(pl.Series(possible))
        columns: dict[str, Any] = {
            "row": pl.int_range(1, self.rows + 1, dtype=pl.UInt32),
            "species": species,
            "longitude": located.then(pl.Series(places.x)),
            "latitude": located.then(pl.Series(places.y)),
            "decimals": located.then(places.decimals),
            **standard.precision(cells, places, mark, self.provider, notices),
            "response": self.answers[0] if self.answers else standard.stated_presence(cells),
            **standard.times(cells, self.reading, self.rows, notices),
            **standard.descriptions(cells),
        }
        table = pl.select(**columns).select(
            (pl.col(name) if name in columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in SCHEMA.items()
        )
        records = Records(table, self.extra, (), named, self.provider.name, out_of_range)
        unusable = pl.Series(impossible) | (False if places.unread is None else places.unread)
        records = self._judged(records, unusable, bool(possible.any()))
        if len(self.answers) > 1:
            records = responses.one_row_per_species(records, self.answers)
        if self.answers:
            records = records.setting_aside(pl.col("response").is_null(), "no_response")
        elif "status" in self.roles and (absent := records.counts().get("absent")):
            notices.append(
                f"{absent:,} absences were set aside. To model them as true absences, use "
                f"--response {self.roles['status']}."
            )
        return records.noting(*notices)

    def _places(self) -> Places:
        reading, sheet, cells = self.reading, self.sheet, self.cells
        crs = reading.crs or self.provider.crs
        nowhere = Places(*np.full((2, self.rows), np.nan))
        if "geometry" in cells:
            if sheet.crs and reading.crs:
                self.notices.append(f"{sheet.label} states its own CRS, which outranks --crs.")
            crs = sheet.crs or crs
            places = places_from_geometry(cells.pop("geometry"), crs)
        elif "longitude" in cells:
            x, y = cells.pop("longitude"), cells.pop("latitude")
            # Degrees never need a thousands mark, whatever the other columns use.
            places = places_from_columns(x, y, "either")
            if crs and reading.decimal and np.nanmax(np.abs(places.x), initial=0) > 360:
                places = places_from_columns(x, y, reading.decimal)
        else:
            return nowhere
        if reading.swap_axes:
            places = replace(places, x=places.y, y=places.x)
        try:
            return in_degrees(places, crs, sheet.label, self.notices)
        except NoCRS as error:
            if self.need_coordinates:
                raise
            self.notices.append(f"{error} Until then they are not used.")
            return nowhere

    def _species(self, stem: str) -> tuple[pl.Series | pl.Expr, bool]:
        if "species" in self.cells:
            names = self.cells["species"]
            if "genus" in self.cells:
                names = with_genus(names, self.cells["genus"])
            if self.reading.names == "as_written":
                return per_value(names, tidy), True
            scientific = bool(re.fullmatch(SCIENTIFIC_NAMES, fold(names.name).removesuffix("2")))
            return species_names(names, scientific, self.notices), True
        if self.answers:
            name = self.answers[0].name
            named = len(self.answers) > 1 or responses.names_a_species(name)
            return pl.lit(name if named else stem), named
        top = replace(self.sheet, rows=self.sheet.rows.head(1000))
        others = [name for name in top.columns if name not in self.roles.values()]
        if len(binary := responses.binary_columns(top.collect(*map(column, others)))) > 1:
            self.notices.append(
                f"{top.label} names no species, so every row counts as a presence of one. If the "
                f"columns {listing(binary, 3)} are species, name them with --response, or use "
                "--response '*'."
            )
        return pl.lit(stem), False

    def _judged(self, records: Records, unusable: pl.Series, any_place: bool) -> Records:
        """Rows set aside for the first reason that applies, and flagged for every doubt."""
        cells = self.cells

        def mark(records: Records, reason: str, mask: pl.Series | pl.Expr) -> Records:
            lenient = reason in self.reading.flag_only
            return (records.flagging if lenient else records.setting_aside)(mask, reason)

        marks: list[tuple[str, pl.Series | pl.Expr]] = []
        if self.too_long is not None:
            marks.append(("too_many_fields", self.too_long))
        if not self.answers:
            marks.append(("absent", pl.col("response") == 0))
        marks += verdicts.unfit_organisms(cells, self.provider)
        marks.append(("not_species", pl.col("species").is_null()))
        if "rank" in cells and self.reading.names == "species":
            marks.append(("not_species", verdicts.says(cells["rank"], HIGHER_RANKS)))
        if self.need_coordinates:
            marks.append(("invalid_coordinates", unusable))
            marks.append(("no_coordinates", pl.col("longitude").is_null()))
        if any_place:
            marks.append(("zero_coordinates", (pl.col(_AXES[0]) == 0) & (pl.col(_AXES[1]) == 0)))
        marks.append(("obscured", verdicts.obscured(cells)))
        for reason, mask in marks:
            records = mark(records, reason, mask)
        if self.visits is not None:
            records = mark(records, "duplicate", checklists.shared_copies(records, self.visits))
        for flag, mask in verdicts.doubts(cells):
            records = records.flagging(mask, flag)
        return records


def _compact(role: str, name: str, kind: pl.DataType) -> pl.Expr:
    """A column in the form that takes least memory while the file streams by."""
    cell = column(name)
    if role == "geometry" or (role in _AXES and kind.is_numeric()):
        return cell
    if isinstance(kind, pl.List):
        # GBIF's Parquet has lists for observers and issues, in some releases of structs.
        item = pl.element().struct[0] if isinstance(kind.inner, pl.Struct) else pl.element()
        cell = cell.list.eval(item.cast(pl.String)).list.join(";")
    cell = cell.cast(pl.String)
    if role in _AXES or role in _MOSTLY_DISTINCT:
        return cell
    return (without_clock(cell) if role == "date" else cell).cast(pl.Categorical)
