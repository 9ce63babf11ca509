"""What a row says about itself that keeps it from being a wild presence, or casts doubt on it."""

from collections.abc import Iterator, Mapping

import polars as pl

from nichecraft.records import providers
from nichecraft.records.providers import Provider
from nichecraft.records.values import folded, per_value, tidy

Marks = Iterator[tuple[str, pl.Series | pl.Expr]]


def says(cells: pl.Series, words: str) -> pl.Series:
    """Whether each cell, folded, is one of the alternatives in `words`."""
    matches = per_value(cells, lambda distinct: folded(distinct).str.contains(f"^({words})$"))
    return matches.fill_null(False)


def obscured(cells: Mapping[str, pl.Series]) -> pl.Expr:
    marks = [
        _mentions(cells[role], providers.OBSCURING_WORDS)
        for role in ("generalised", "withheld")
        if role in cells
    ]
    if "obscured" in cells:
        marks.append(says(cells["obscured"], "true|1"))
    return pl.any_horizontal(False, *marks)


def unfit_organisms(cells: Mapping[str, pl.Series], provider: Provider) -> Marks:
    for reason, role, words in (
        ("fossil", "basis", providers.FOSSIL_BASES),
        ("captive", "basis", providers.CAPTIVE_BASES),
        ("captive", "establishment", providers.CAPTIVE_ESTABLISHMENTS),
        ("captive", "degree", providers.CAPTIVE_ESTABLISHMENTS),
        ("captive", "captive", provider.captive),
        ("captive", "rank", "domestic"),
    ):
        if role in cells:
            yield reason, says(cells[role], words)


def doubts(cells: Mapping[str, pl.Series]) -> Marks:
    radius = pl.col("uncertainty_m")
    yield "fill_uncertainty", radius.is_in(providers.FILL_RADII_M)
    hidden = (pl.col("dataset") == providers.INATURALIST_DATASET) & radius.is_between(
        *providers.INATURALIST_HIDDEN_M
    )
    remarks = [_mentions(cells[role], ".") for role in ("generalised", "withheld") if role in cells]
    yield "possibly_obscured", pl.any_horizontal(hidden, *remarks) & ~obscured(cells)
    if "issues" in cells:
        for flag, issues in providers.DOUBTFUL_ISSUES.items():
            yield flag, _mentions(cells["issues"], issues)


def _mentions(cells: pl.Series, pattern: str) -> pl.Series:
    return per_value(cells, lambda distinct: tidy(distinct).str.contains(pattern)).fill_null(False)
