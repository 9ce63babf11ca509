"""Which period of the dated layers each record takes."""

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.messages import Message, joined
from nichecraft.periods import extent_of, nearest_periods
from nichecraft.predictors.timeline import Timeline
from nichecraft.records import REASONS, Records, flagged
from nichecraft.records.table import OF_DATES
from nichecraft.sample import UNDATED

TAKE_NEAREST = Message(
    "take_nearest", "To give each the nearest period instead, add `layers.nearest_period=true`."
)


def has_dates(records: Records) -> bool:
    return records.kept["year"].is_not_null().any()


def in_periods(records: Records, timeline: Timeline) -> tuple[Records, Ints]:
    """Set aside the rows that no period holds. Also gives the period of each that is left.

    If the nearest is allowed, they are flagged instead, and the undated take the median date.
    """
    if not timeline.periods:
        return records, np.full(len(records.kept), UNDATED, np.int16)
    table = records.table
    is_kept = table["reason"].is_null().to_numpy()
    year, month = (table[name].fill_null(0).to_numpy().astype(int) for name in ("year", "month"))
    start = 12 * year + np.maximum(month - 1, 0)
    at, is_held = nearest_periods(timeline.periods, start, start + np.where(month, 1, 12))
    if timeline.takes_nearest:
        known = at[is_kept & (year > 0)]
        at[year == 0] = np.median(known) if len(known) else len(timeline.periods) - 1
        return records.flagging(is_kept & ~is_held, "nearest_period"), at[is_kept].astype(np.int16)
    years = [one for p in timeline.periods for one in range(p.start // 12, (p.stop + 11) // 12)]
    records = records.setting_aside(year == 0, "undated")
    records = records.setting_aside(~is_held & (month == 0) & np.isin(year, years), "only_year")
    records = records.setting_aside(~is_held, "beyond_series")
    return records, at[is_kept & is_held].astype(np.int16)


def period_notices(records: Records, timeline: Timeline) -> list[str]:
    if not timeline.periods:
        return []
    covered = f"The dated layers cover {extent_of(timeline.periods)}"
    counts = [f"{n:,} {REASONS[why]}" for why, n in records.counts().items() if why in OF_DATES]
    if counts:
        return [joined([f"{covered}. Records set aside: {'; '.join(counts)}.", TAKE_NEAREST], " ")]
    moved = records.kept.filter(flagged("nearest_period"))
    if moved.is_empty():
        return []
    notice = f"{covered}. Records that no period holds, and that took the nearest: {len(moved):,}."
    if undated := moved.select(pl.col("year").null_count()).item():
        taken = "the median period of the others" if has_dates(records) else "the latest period"
        notice += f" Those without a date ({undated:,}) took {taken}."
    return [notice]
