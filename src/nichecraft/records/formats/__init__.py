"""From a source of any format to one table."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from nichecraft.errors import InputError, listing, unknown
from nichecraft.files import expanded
from nichecraft.records.columns import distinct_names
from nichecraft.records.formats import frames
from nichecraft.records.formats.archives import (
    Bundle,
    archive_bundle,
    decompressed,
    decompressor,
    folder_bundle,
)
from nichecraft.records.formats.darwin_core import SIMPLE_XML, darwin_core_sheet, simple_xml_sheet
from nichecraft.records.formats.r_data import R_START, r_sheet
from nichecraft.records.formats.sheet import OVERFLOW, DataSheet, SeveralTablesError, several_tables
from nichecraft.records.formats.text import text_sheet
from nichecraft.records.reading import Reading

_LAYERS = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gpx", ".kml")
_TABLES = (".csv", ".tsv", ".txt", ".tab", ".parquet", ".xlsx", ".xls", ".ods", ".gz")
_RARER = (".rds", ".rda", ".rdata", ".kml", ".kmz", ".gpx", ".fgb", ".bz2", ".xz")
# What ALA, eBird and GBIF pack beside the records.
_PAPERWORK = re.compile(
    r"(?i)(citations?|headings|readme|rights|licen[sc]e|terms_of_use|recommended_citation|doi|"
    r"(bcr|iba|usfws)codes|protocols?)\b.*"
)
_CHECKLISTS = re.compile(r"(?i).*_sampling[._].*")
_DEEPEST_NESTING = 3


def read_table(source: Any, reading: Reading | None = None) -> pl.DataFrame:
    """Any table, with its text left as it is, without title rows or empty rows.

    It opens all that `read_records` does, but gives no meaning to any column. Use it to look into
    a file, or for a table that holds no records.

    Parameters
    ----------
    source
        A file, archive, folder or data frame.
    reading
        The separator, encoding or sheet, if the file leaves them in doubt.

    Examples
    --------
    >>> read_table({"site": ["north", "south"], "rain": ["1,5", "2"]})["rain"].to_list()
    ['1,5', '2']
    """
    with open_sheet(source, reading or Reading()) as sheet:
        table = sheet.collect(pl.all())
    if OVERFLOW in table.columns and (long := overflows(table[OVERFLOW])).any():
        raise too_many_fields(long, sheet.label)
    return table.drop(OVERFLOW, strict=False)


def tables_in(path: Path) -> tuple[str, ...]:
    """What `reading.sheet` can choose among, if there is a choice."""
    try:
        with open_sheet(path, Reading()) as sheet:
            return sheet.offered if len(sheet.offered) > 1 else ()
    except SeveralTablesError as error:
        return error.offered


def is_paperwork(name: str) -> bool:
    return bool(_PAPERWORK.fullmatch(name))


def overflows(surplus: Any) -> Any:
    return surplus.str.strip_chars().fill_null("") != ""


def too_many_fields(long: pl.Series, label: str) -> InputError:
    return InputError(
        f"Row {long.arg_true()[0] + 1} of {label} has more fields than the header. Put quotation "
        "marks round values that hold the separator, such as numbers with a decimal comma."
    )


@contextmanager
def open_sheet(source: Any, reading: Reading) -> Iterator[DataSheet]:
    """The table in `source`. It can be read until the block ends, when unpacked files go."""
    if not isinstance(source, str | os.PathLike):
        yield _with_plain_headers(frames.memory_sheet(source))
        return
    path = expanded(source)
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        try:
            sheet = _Opener(reading, Path(scratch), stack).open(path, path.name or str(path))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        yield _with_plain_headers(sheet)


def _with_plain_headers(sheet: DataSheet) -> DataSheet:
    """Brackets round a header such as `*` or `^a$`, which polars would take for a pattern."""
    names = sheet.columns
    patterns = [name for name in names if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL)]
    if not patterns:
        return sheet
    bracketed = distinct_names([*names, *(f"[{name}]" for name in patterns)])[len(names) :]
    return replace(sheet, rows=sheet.rows.rename(dict(zip(patterns, bracketed, strict=True))))


@dataclass(frozen=True)
class _Opener:
    reading: Reading
    scratch: Path
    stack: ExitStack
    depth: int = 0

    def open(self, path: Path, label: str) -> DataSheet:
        """Formats are told by their first bytes where they can be, as names often mislead."""
        if self.depth > _DEEPEST_NESTING:
            raise InputError(f"{label} is nested in too many archives. Unpack it first.")
        inner = replace(self, depth=self.depth + 1)
        limits = self.reading.max_unpacked_gb, self.scratch
        if path.is_dir():
            return inner.choose(folder_bundle(path), label)
        with path.open("rb") as file:
            start = file.read(512)
        if opener := decompressor(start):
            return inner.open(decompressed(path, opener, label, *limits), label)
        if R_START.match(start):
            return r_sheet(path, label, self.reading.sheet)
        if SIMPLE_XML.search(start):
            return simple_xml_sheet(path, label)
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")) or start[257:262] == b"ustar":
            bundle = archive_bundle(path, label, *limits, self.stack)
            if {"[Content_Types].xml", "content.xml"}.isdisjoint(bundle.sizes):
                return inner.choose(bundle, label)
        if start.startswith((b"PK", b"\xd0\xcf\x11\xe0")) and b"\0" in start:
            return frames.workbook_sheet(path, label, self.reading.sheet)
        if start.startswith(b"PAR1"):
            return frames.parquet_sheet([path], label)
        if path.suffix.lower() in _LAYERS:
            return frames.layer_sheet(path, label, self.reading.sheet)
        return text_sheet(path, label, self.reading, self.scratch)

    def choose(self, bundle: Bundle, label: str) -> DataSheet:
        """The records among the files of an archive or folder."""
        paths = {name: PurePosixPath(name) for name, size in bundle.sizes.items() if size}
        if wanted := [
            name for name, path in paths.items() if self.reading.sheet in (name, path.name)
        ]:
            whole = replace(self, reading=self.reading.model_copy(update={"sheet": None}))
            return whole.member(bundle, wanted[0], label)
        if metas := [name for name, path in paths.items() if path.name == "meta.xml"]:
            return darwin_core_sheet(bundle, metas[0], label, self.scratch)
        if parts := [
            name
            for name, path in paths.items()
            if path.parent.suffix == ".parquet"
            or (label.endswith(".parquet") and path.name[0] != "_")
        ]:
            return frames.parquet_sheet([bundle.unpack(name) for name in sorted(parts)], label)
        usable = [name for name, path in paths.items() if not is_paperwork(path.name)]
        layers = [name for name in usable if paths[name].suffix.lower() in _LAYERS[:3]]
        tables = layers or [name for name in usable if paths[name].suffix.lower() in _TABLES]
        tables = tables or [name for name in usable if paths[name].suffix.lower() in _RARER]
        checklists = [name for name in tables if _CHECKLISTS.fullmatch(name)]
        tables = [name for name in tables if name not in checklists] or checklists
        if len(tables) > 1 and self.reading.sheet:
            raise unknown(f"file in {label} called", self.reading.sheet, tables)
        if len(tables) > 1:
            raise several_tables(label, tables)
        if not tables:
            raise InputError(f"{label} holds no table of records. Its files: {listing(paths)}.")
        sheet = self.member(bundle, tables[0], label)
        if checklists and self.reading.non_detections:
            return replace(sheet, checklists=self.member(bundle, checklists[0], label))
        return sheet

    def member(self, bundle: Bundle, name: str, label: str) -> DataSheet:
        stem, _, suffix = name.rpartition(".")
        if suffix.lower() == "shp":
            for part in bundle.sizes:
                if part != name and part.rpartition(".")[0] == stem:
                    bundle.unpack(part)
        return self.open(bundle.unpack(name), f"{PurePosixPath(name).name} in {label}")
