"""When the records were made: by season, and beside the predictors and the target group."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints
from nichecraft.diagnostics.finding import NOTHING, Check, Finding, graded, length, percent
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.figures import Plot, Series
from nichecraft.geo.sphere import LocalPlane
from nichecraft.messages import Message
from nichecraft.periods import Period, extent_of
from nichecraft.phrases import counted
from nichecraft.predictors.provenance import usual_years
from nichecraft.records.table import OF_DATES, flagged

SEASON = Check("time", "season")
PERIOD = Check("time", "period")
GROUP_YEARS = Check("time", "group_years", "Phillips et al. 2009")
DATES = Check("time", "dates")

_SEASONS = ("December–February", "March–May", "June–August", "September–November")
_LEAST_IN_SEASON, _LEAST_DATED, _SHOWN, _MOST_PLACES = 15, 0.25, 300, 10_000
# Years. A climate normal is a mean over decades, and stays in use for decades after them.
_FAR, _NORMAL_YEARS, _FAR_AFTER_NORMAL = 20, 25, 40
# The shift between seasons, in units of the range's own radius, at which a finding is raised.
_SHIFT = {"mobile": (0.6, 1.5), "unknown": (1.0, 2.0), "sessile": (np.inf, np.inf)}


def time_findings(case: AuditCase) -> Iterator[Finding]:
    found = case.subject.kept.filter(pl.col("response").fill_null(1) == 1)
    years = found["year"].drop_nulls().to_numpy()
    if len(years) < max(_LEAST_DATED * len(found), 1):
        have = f"only {percent(len(years) / len(found))} of the" if len(years) else "none of the"
        yield DATES.not_run(
            f"{have} records have dates, so old records or a seasonal range would go unnoticed",
            Message(
                "name_dates",
                "Check the period and season at the records' source. If the file has another "
                "column of dates, name it: `reading.date=COLUMN`.",
            ),
        )
        return
    first, last = case.settings.first_year, case.settings.last_year
    if first is None and (predictors := case.subject.predictors):
        first, last = usual_years(layer.provenance for layer in predictors.layers) or (None, None)
    if case.evidence.variables.periods:
        yield _matched(case.subject.rows, case.evidence.variables.periods)
    else:
        yield _period(years, first, last)
    if len(case.evidence.group) and case.subject.counted_years is not None:
        yield _counted_years(years, case.subject.counted_years)
    elif len(case.evidence.group):
        yield _group_years(years, case.subject.group_years)
    some = found if len(found) <= _MOST_PLACES else found.sample(_MOST_PLACES, seed=0)
    yield _season(some, case.settings.mobility)


def _matched(rows: pl.DataFrame, periods: Sequence[Period]) -> Finding:
    """With dated layers, only the records that found no period of their own are at issue."""
    is_kept = pl.col("reason").is_null()
    rows = rows.filter(is_kept | pl.col("reason").is_in(OF_DATES))
    aside, nearest = rows.select((~is_kept).mean(), flagged("nearest_period").mean()).row(0)
    level = graded(aside + nearest, 0.25, 0.5)
    if nearest:
        fate = f"Given the nearest period, as none holds them: {percent(nearest)}."
        advice = Message(
            "nearest_is_far",
            "Where the layers have changed, these records get the wrong conditions. Extend the "
            "series, or set them aside with `layers.nearest_period=false`.",
        )
    else:
        fate = f"Set aside, as no period holds them: {percent(aside)}."
        advice = Message(
            "many_unmatched",
            "Extend the series, or complete the dates. If the layers change slowly, give those "
            "records the nearest period: `layers.nearest_period=true`.",
        )
    years = rows["year"].drop_nulls().to_numpy()
    ends = np.array([periods[0].start // 12, (periods[-1].stop - 1) // 12], float)
    covered = Series("band", ends, np.zeros(2), "predictors", np.ones(2))
    return PERIOD.found(
        level,
        f"Each record takes the layers of its own period, from {extent_of(periods)}. {fate}",
        NOTHING if level == "ok" else advice,
        _years_plot(covered, _cumulative(years, "records")),
        outside=aside + nearest,
        first_year=years.min(),
        last_year=years.max(),
    )


def _period(years: Ints, first: int | None, last: int | None) -> Finding:
    span = f"the records date from {years.min()} to {years.max()} (median {np.median(years):.0f})"
    if first is None or last is None:
        return PERIOD.not_run(
            f"{span}, but the predictors' period was not given",
            Message(
                "state_period",
                "State it, as for WorldClim 2: `audit.first_year=1970` and `audit.last_year=2000`.",
            ),
        )
    before, after = float(np.mean(years < first)), float(np.mean(years > last))
    outside, is_normal = before + after, last - first >= _NORMAL_YEARS
    latest = last + (_FAR_AFTER_NORMAL if is_normal else _FAR)
    far = float(np.mean((years < first - _FAR) | (years > latest)))
    level = "problem" if far >= 0.5 else graded(outside, 0.25)
    period = Series("band", np.array([first, last], float), np.zeros(2), "predictors", np.ones(2))
    if not is_normal:
        advice = Message(
            "other_period",
            "Where climate or land use has changed, these records get the wrong conditions. Give "
            "layers of each year or period with `dated`, so that every record takes its own, or "
            "keep only the predictors' years: {years}.",
            years=_only(first, last),
        )
    elif before > after:
        advice = Message(
            "earlier_records",
            "Old records may mark places that the species has since left. Give layers of each "
            "period with `dated`, or leave the early ones out: `filters.first_year={first}`.",
            first=first,
        )
    else:
        advice = Message(
            "later_records",
            "Keep the later records: they are usually paired with long-term means of climate. "
            "But it has warmed since, so the species may seem to need cooler places than it does, "
            "and losses in a warmer future may be overstated. Where that matters, use predictors "
            "of a later period, or give those of each year with `dated`.",
        )
    return PERIOD.found(
        level,
        f"The predictors describe {first} to {last}, and {span}. "
        f"Outside that period: {percent(outside)}.",
        NOTHING if level == "ok" else advice,
        _years_plot(period, _cumulative(years, "records")),
        outside=outside,
        first_year=years.min(),
        last_year=years.max(),
    )


def _group_years(years: Ints, group: Ints | None) -> Finding:
    if group is None or not len(group):
        return GROUP_YEARS.not_run(
            "the target group has no dates", "Use a target group with a column of dates or years."
        )
    first, last = np.quantile(group, [0.025, 0.975], method="nearest")
    plot = _years_plot(_cumulative(years, "records"), _cumulative(group, "target group"))
    return _beside_effort(years, first, last, plot)


def _counted_years(years: Ints, span: tuple[int, ...]) -> Finding:
    """Counts keep no dates, so only the years that were asked for are known."""
    if not span:
        return GROUP_YEARS.found(
            "ok",
            "The target group's counts show the effort of all years, and the records date from "
            f"{years.min()} to {years.max()}.",
            NOTHING,
            outside=0.0,
        )
    return _beside_effort(years, span[0], span[1], None)


def _beside_effort(years: Ints, first: float, last: float, plot: Plot | None) -> Finding:
    outside = float(np.mean((years < first) | (years > last)))
    level = graded(outside, 0.25, 0.6)
    advice = Message("same_years", "Give both the same years: {years}.", years=_only(first, last))
    return GROUP_YEARS.found(
        level,
        f"The target group shows the effort of {first:.0f} to {last:.0f}, and "
        f"{percent(outside)} of the species' records are from other years.",
        NOTHING if level == "ok" else advice,
        plot,
        outside=outside,
    )


def _only(first: float, last: float) -> Message:
    return Message(
        "years",
        "`filters.first_year={first:.0f}` and `filters.last_year={last:.0f}`",
        first=first,
        last=last,
    )


def _cumulative(years: Ints, label: str) -> Series:
    distinct, counts = np.unique(years, return_counts=True)
    return Series("line", distinct.astype(float), counts.cumsum() / len(years), label)


def _years_plot(*series: Series) -> Plot:
    return Plot("Records made by each year", "Year", "Share", series, y_range=(0, 1))


def _season(found: pl.DataFrame, mobility: str) -> Finding:
    visits = found.select("longitude", "latitude", season=pl.col("month") % 12 // 3).drop_nulls()
    if len(visits) < _LEAST_IN_SEASON:
        return SEASON.not_run(
            f"only {counted(len(visits), 'record')} can be given a month and a place",
            "If the species migrates, make sure that the records are of one season.",
        )
    usual = int(np.bincount(visits["season"].to_numpy()).argmax())
    share = float((visits["season"] == usual).sum() / len(visits))
    longitude, latitude, season = visits.unique(maintain_order=True).to_numpy().T
    places = np.column_stack(LocalPlane.around(longitude, latitude).project(longitude, latitude))
    ranges = {s: part for s in range(4) if len(part := places[season == s]) >= _LEAST_IN_SEASON}
    if len(ranges) < 2:
        if share < 0.7 and mobility != "sessile":
            return SEASON.not_run(
                f"no two seasons each have records from {_LEAST_IN_SEASON} places",
                Message(
                    "keep_season",
                    "If the species migrates, keep one season (`filters.months=5,6,7`). If it "
                    "does not move, say so: `audit.mobility=sessile`.",
                ),
            )
        return SEASON.found(
            "ok",
            f"The main season is {_SEASONS[usual]}, with {percent(share)} of the records.",
            "If the species migrates, the map is of that season's range.",
            main_season_share=share,
        )
    pairs = [(a, b) for a in ranges for b in ranges if a < b]
    first, second = max(pairs, key=lambda pair: _shift(ranges[pair[0]], ranges[pair[1]])[0])
    ratio, metres = _shift(ranges[first], ranges[second])
    level = graded(ratio, *_SHIFT[mobility])
    months = ",".join(str((3 * usual + step - 1) % 12 + 1) for step in range(3))
    step = max(float(np.ptp(places)) / 40, 1.0)  # coarse, so that it gives no record's place away
    shown = {
        s: (part[:: len(part) // _SHOWN + 1] / step).round() * step / 1000
        for s, part in ranges.items()
    }
    series = tuple(Series("points", km[:, 0], km[:, 1], _SEASONS[s]) for s, km in shown.items())
    advice = Message(
        "split_seasons",
        "One model would mix the seasons' niches. Model each: `filters.months={months}`. "
        "If only the recorders move, say so: `audit.mobility=sessile`.",
        months=months,
    )
    return SEASON.found(
        level,
        f"The records' centre moves {length(metres)} between {_SEASONS[first]} and "
        f"{_SEASONS[second]}, which is {ratio:.1f} times the radius of a season's range.",
        NOTHING if level == "ok" else advice,
        Plot("Records by season, from their common centre", "East (km)", "North (km)", series),
        shift_m=metres,
        shift_over_radius=ratio,
    )


def _shift(first: Floats, second: Floats) -> tuple[float, float]:
    metres = float(np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)))
    radius = np.sqrt((first.var(axis=0).sum() + second.var(axis=0).sum()) / 2)
    return metres / max(float(radius), 1.0), metres
