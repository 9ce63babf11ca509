"""A table that can be searched, and read a page at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from nichecraft.report.parts import Figures, Table

PAGE_ROWS = 100
_PLACES = ("longitude", "latitude")


class Page(NamedTuple):
    table: Table
    number: int
    """From 0."""
    first: int
    last: int
    found: int
    """The rows on all pages."""


@dataclass(frozen=True, eq=False)
class Listing:
    caption: str
    rows: pl.DataFrame
    groups: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Parts of the rows that can be shown alone, by their title. The first is shown at first."""

    @property
    def is_judged(self) -> bool:
        """Its last column offers to keep or remove the record that the first one numbers."""
        return self.rows.columns[-1] == "Decide"

    @property
    def can_be_searched(self) -> bool:
        return bool(self.groups) or len(self.rows) > PAGE_ROWS

    @cached_property
    def counts(self) -> dict[str, int]:
        return {title: self.rows.select(rows.sum()).item() for title, rows in self.groups.items()}

    def page(self, group: str = "", find: str = "", number: int = 0) -> Page:
        rows = self.rows
        if self.groups:
            rows = rows.filter(self.groups.get(group, next(iter(self.groups.values()))))
        if wanted := find.strip().lower():
            rows = rows.filter(_holds(wanted))
        number = min(number, max(len(rows) - 1, 0) // PAGE_ROWS)
        shown = rows.slice(start := number * PAGE_ROWS, PAGE_ROWS)
        return Page(table_of(shown), number, start + 1, start + len(shown), len(rows))


def _holds(wanted: str) -> pl.Expr:
    """A whole number is sought whole, or row 12 would be lost among the coordinates."""
    if wanted.isdecimal():
        words = pl.exclude(pl.Float32, pl.Float64).cast(pl.String)
        return pl.any_horizontal(pl.lit(False), words.str.contains(rf"\b{wanted}\b"))
    texts = pl.exclude("Decide").cast(pl.String).str.to_lowercase()
    return pl.any_horizontal(texts.str.contains(wanted, literal=True))


def table_of(rows: pl.DataFrame, caption: str = "") -> Table:
    is_place = [name.lower() in _PLACES for name in rows.columns]
    cells = [
        [
            Figures(f"{value:.4f}") if precise and value is not None else value
            for value, precise in zip(row, is_place, strict=True)
        ]
        for row in rows.rows()
    ]
    return Table(rows.columns, cells, caption)
