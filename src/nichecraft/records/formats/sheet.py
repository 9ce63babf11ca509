"""A table that has been found in a source, but not yet read."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import polars as pl

from nichecraft.errors import InputError, listing
from nichecraft.records.columns import known_names

# Holds whatever a line of text has beyond the header's last field.
OVERFLOW = "\0overflow"
GEOMETRY = "geometry"
_PADDING = ' \t\r\xa0\ufeff"'


@dataclass(frozen=True)
class DataSheet:
    rows: pl.LazyFrame
    label: str
    """What to call the source in a message."""
    crs: str | None = None
    has_geometry: bool = False
    """The `GEOMETRY` column comes from a spatial format, and outranks any other coordinates."""
    notices: tuple[str, ...] = ()
    checklists: "DataSheet | None" = None
    is_standard: bool = False
    """Its columns are a standard's terms, so none has a meaning to be guessed."""
    offered: tuple[str, ...] = ()
    """The names of all the tables in its source, if they have names."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.collect_schema() if name != OVERFLOW]

    def collect(self, *columns: pl.Expr) -> pl.DataFrame:
        try:
            return self.rows.select(columns).collect(engine="streaming")
        except pl.exceptions.PolarsError as error:
            raise InputError.of(
                "unreadable_table",
                "Cannot read {label}: {cause}. Look for an unpaired quotation mark, or if it "
                "is not UTF-8, name its encoding, as in `reading.encoding=cp1252`.",
                label=self.label,
                cause=str(error).partition("\n")[0][:200],
            ) from error


class SeveralTablesError(InputError):
    """Only the user can say which of a source's tables holds the records."""

    offered: tuple[str, ...] = ()


def several_tables(label: str, names: Sequence[str]) -> SeveralTablesError:
    error = SeveralTablesError.of(
        "several_tables",
        "{label} holds several tables: {names}. Choose one with `reading.sheet=NAME`.",
        label=label,
        names=listing(names),
    )
    error.offered = tuple(names)
    return error


def column(name: str) -> pl.Expr:
    """The column of exactly this name, which `pl.col` might take for a pattern."""
    return pl.selectors.by_name(name).as_expr()


def header_row(rows: Sequence[Sequence[str]]) -> int:
    """Which row names the columns, below any titles and notes."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = median_low([count for count in filled if count] or [0])
    # R and pandas leave the first name blank, above their row labels.
    blank_first = [len(row) > 2 and not row[0].strip() for row in rows]
    full = next((at for at, n in enumerate(filled) if n + blank_first[at] >= max(usual, 1)), 0)
    named = (at for at, row in enumerate(rows[: full + 10]) if known_names(row) >= 2)
    return next(named, full)


def data_rows(
    rows: pl.LazyFrame, header: Sequence[str], look_at: int | None = None
) -> pl.LazyFrame:
    """Text rows without empty ones or repeats of the header, judged on `look_at` columns."""
    names = [name.strip(_PADDING) for name in header][:look_at]
    cells = [pl.nth(at).str.strip_chars(_PADDING).fill_null("") for at in range(len(names))]
    empty = pl.all_horizontal(cell == "" for cell in cells)
    repeat = pl.all_horizontal(cell == name for cell, name in zip(cells[:8], names, strict=False))
    # The first cell clears nearly every row. Trimming the others takes longer than parsing them.
    is_suspect = cells[0].is_in(["", names[0]])
    return rows.filter(pl.when(is_suspect).then(~empty & ~repeat).otherwise(True))
