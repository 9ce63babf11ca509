"""Records that were kept or removed by hand. A decision follows its record, not its row."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from nichecraft.errors import InputError, listing
from nichecraft.messages import Message
from nichecraft.phrases import counted
from nichecraft.records import Records
from nichecraft.records.table import AXES
from nichecraft.stages.read.screening import BEYOND_REVIEW
from nichecraft.study.groups import Review

_STEPS_TO_A_DEGREE = 100_000
_MARK_LENGTH = 12


def followed(review: Review, records: Records, columns: Sequence[str]) -> tuple[Review, list[str]]:
    """The review by the rows that its records have now, each with its mark; and any notice.

    `records` are as they were read, and `columns` hold their predictors, if any do.
    """
    if not review.rows:
        return Review(), []
    rows_of = _rows_by_mark(records, columns, review.rows)
    mark_at = {row: mark for mark, rows in sorted(rows_of.items()) for row in rows}
    if strays := [row for row in review.unmarked if row not in mark_at]:
        raise _refusal(f"The review names rows that the records do not have: {listing(strays)}.")
    marks = {row: review.marks.get(row) or mark_at[row] for row in review.rows}
    now_at = {row: row for row, mark in marks.items() if row in rows_of.get(mark, ())}
    if moved := [row for row in marks if row not in now_at]:
        rows_of, taken = _rows_by_mark(records, columns), set(now_at)
        for row in moved:
            # Records with one mark are alike, so any of them can stand for the one that was meant.
            if free := [one for one in rows_of.get(marks[row], ()) if one not in taken]:
                now_at[row] = free[0]
                taken.add(free[0])
    keep, remove = (
        tuple(now_at[row] for row in rows if row in now_at) for rows in (review.keep, review.remove)
    )
    if both := set(keep) & set(remove):
        raise _refusal(f"The review both keeps and removes rows {listing(sorted(both))}.")
    found = Review(keep=keep, remove=remove, marks={now_at[row]: marks[row] for row in now_at})
    return found, _lapsed([row for row in marks if row not in now_at])


def with_marks(review: Review, found: Review) -> Review:
    """As the user wrote it, with the marks that it lacks. `found` is what `followed` gave."""
    marks = {row: review.marks.get(row) or found.marks[row] for row in review.rows}
    return review.model_copy(update={"marks": marks})


def reviewed(records: Records, review: Review) -> Records:
    if not review.rows:
        return records
    row, reason = pl.col("row"), pl.col("reason")
    usable = pl.col("species").is_not_null() & ~reason.is_in(BEYOND_REVIEW)
    table = records.table.with_columns(pl.when(~(row.is_in(review.keep) & usable)).then(reason))
    return replace(records, table=table).setting_aside(row.is_in(review.remove), "by_hand")


def _rows_by_mark(
    records: Records, columns: Sequence[str], only: Sequence[int] | None = None
) -> dict[str, list[int]]:
    """A mark is a checksum of what a record says. A row of several species has one for each."""
    said = [
        *((pl.col(axis) * _STEPS_TO_A_DEGREE).round().cast(pl.Int64) for axis in AXES),
        pl.col("uncertainty_m").round().cast(pl.Int64, strict=False),
        *map(pl.col, ("date", "observer", "response")),
    ]
    if records.named_species:
        said.append(pl.col("species"))
    if records.table["longitude"].is_null().all():
        said += [
            pl.lit(records.extra[name]) for name in sorted({*columns} & {*records.extra.columns})
        ]
    text = pl.concat_str((part.cast(pl.String).fill_null("") for part in said), separator="\t")
    table = records.table.select("row", text=text).drop_nulls()
    if only is not None:
        table = table.filter(pl.col("row").is_in(only))
    rows_of: dict[str, list[int]] = {}
    for row, contents in table.iter_rows():
        mark = hashlib.sha256(contents.encode()).hexdigest()[:_MARK_LENGTH]
        rows_of.setdefault(mark, []).append(row)
    return rows_of


def _lapsed(rows: list[int]) -> list[str]:
    if not rows:
        return []
    return [
        Message(
            "review_lapsed",
            "Not among these records, or no longer the same: {count} that had been kept or removed "
            "by hand (formerly in rows {rows}). No other record takes that decision.",
            count=counted(len(rows), "record"),
            rows=listing(rows),
        )
    ]


def _refusal(text: str) -> InputError:
    error = InputError(text)
    error.setting = "review"
    return error
