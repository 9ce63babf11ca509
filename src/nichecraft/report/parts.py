"""What a report is made of, and the templates that turn it into HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral, Real
from typing import Any

import jinja2

from nichecraft.figures import Figure, Sheet, colours
from nichecraft.figures.scales import number
from nichecraft.messages import worded
from nichecraft.phrases import counted
from nichecraft.report.concerns import concerns
from nichecraft.report.drawing import map_layout, picture, plot_layout


class Figures(str):
    """Text that lines up as numbers do."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    marked: int | None = None
    """The row to emphasise."""

    @classmethod
    def of(cls, rows: Sequence[dict[str, Any]], caption: str = "") -> "Table":
        """From rows whose keys are the headings."""
        return cls(list(rows[0]) if rows else [], [list(row.values()) for row in rows], caption)

    def is_number(self, column: int) -> bool:
        return any(isinstance(row[column], Real | Figures) for row in self.rows[:20])

    def without_caption(self) -> "Table":
        return replace(self, caption="")


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    panels: Sheet | None = None
    """Small plots that share a legend."""
    thumbnails: Sheet | None = None
    grids: Sequence[Sheet] = ()
    """Small maps that share a legend."""
    more_grids: Sequence[Sheet] = ()
    more: Sequence[Table] = ()
    """Tables that stay folded until they are wanted."""
    references: Sequence[str] = ()
    anchor: str = ""


def as_score(value: float, form: str = "z.2f") -> Figures:
    return Figures(f"{value:{form}}".replace("-", "−") if value == value else "–")


def cell(value: Any) -> Any:
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return number(float(value))
    return "" if value is None else value


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nichecraft.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=worded,
    )
    environment.globals.update(
        colours=colours,
        plot_layout=plot_layout,
        map_layout=map_layout,
        picture=picture,
        concerns=concerns,
        counted=counted,
    )
    environment.filters["cell"] = cell
    return environment
