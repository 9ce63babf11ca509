"""Which period of the dated layers each record takes."""

import calendar
from collections.abc import Iterable

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.messages import Message, joined
from nichecraft.periods import cover_of, nearest_periods
from nichecraft.phrases import in_words
from nichecraft.predictors import Predictors
from nichecraft.predictors.timeline import Timeline
from nichecraft.records import REASONS, Records, flagged
from nichecraft.records.table import OF_DATES
from nichecraft.sample import UNDATED, Sample

TAKE_NEAREST = Message(
    "take_nearest", "To give each the nearest period instead, add `layers.nearest_period=true`."
)
# A time of year is known from this part of an even share of a table's rows, or from this many.
_LEAST_SHARE, _ENOUGH_ROWS = 0.25, 100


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


def in_season(layers: Predictors, tables: Iterable[Sample]) -> tuple[Predictors, list[str]]:
    """The layers to map, without the times of year in which hardly anyone looked; and notices.

    A model learns nothing of those, and would give a bumblebee any range at all in December.
    """
    if not layers.periods:
        return layers, []
    seasons, of_period = np.unique([one.season for one in layers.periods], return_inverse=True)
    even, is_known = np.bincount(of_period) / len(of_period), np.zeros(len(seasons), bool)
    for rows in tables:
        counts = np.bincount(of_period[rows.period], minlength=len(seasons))
        is_known |= counts >= np.minimum(_LEAST_SHARE * even * len(rows), _ENOUGH_ROWS)
    if is_known.all():
        return layers, []
    layers = layers.over(layers.timeline.in_seasons(seasons[is_known].tolist()))
    months = in_words([calendar.month_name[one] for one in seasons[~is_known]])
    notice = (
        f"Hardly any records are from {'' if layers.periods[0].month else 'periods starting in '}"
        f"{months}, so those times of year are not mapped or measured. The current map is of "
        f"{layers.periods[-1]}."
    )
    return layers, [notice]


def period_notices(records: Records, timeline: Timeline) -> list[str]:
    if not timeline.periods:
        return []
    covered = f"The dated layers cover {cover_of(timeline.periods)}"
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
