"""A species' futures, in sentences, tables and plots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from nichecraft.figures import Plot, Series
from nichecraft.figures.colours import DISTINCT, distinct, mild_to_harsh
from nichecraft.maps.outlook import SOURCES, WITH_DISPERSAL, WITHOUT_DISPERSAL
from nichecraft.maps.zones import AFTER, BEFORE, shares_of
from nichecraft.phrases import in_words
from nichecraft.predictors.futures import Future, pathway_title
from nichecraft.report.parts import Figures, Table
from nichecraft.report.ranges import NEARLY_ALL, digits_shown, rounded, where_measured
from nichecraft.results.finished import FinishedRun
from nichecraft.results.maps import evenly_spaced
from nichecraft.stages.run_maps import ALL_PATHWAYS, Horizon, Pooled
from nichecraft.study.settings import CURRENT

_POINTS = "north north-east east south-east south south-west west north-west"
MOST_PERIODS_LISTED = 6
_MOST_ZONES, _MOST_ZONE_COLUMNS = 30, 16
_AREAS = {
    "Before": "before_km2",
    "After": "after_km2",
    "Kept": "kept_km2",
    "Lost": "lost_km2",
    "Gained": "gained_km2",
    "Potential elsewhere": "potential_elsewhere_km2",
}
Row = Mapping[str, float]


def signed(percent: float) -> str:
    if not np.isfinite(percent):
        return "–"
    return f"{round(percent):+,}".replace("-", "−") if round(percent) else "0"


def with_range(row: Row, key: str, ends: tuple[str, str] = ("_low", "_high")) -> Figures:
    """Such as −40 (−62 to −15). An interval of no width would pass for certainty."""
    low, high = (signed(row[key + end]) for end in ends)
    return Figures(signed(row[key]) + ("" if low == high else f" ({low} to {high})"))


def consensus_of(results: FinishedRun, name: str) -> dict[Horizon, Pooled]:
    """Without those of another place."""
    outlook = results.outlooks.get(name)
    return {key: one for key, one in outlook.consensus.items() if one.figures} if outlook else {}


def lines_of(results: FinishedRun, name: str) -> dict[str, dict[str, Pooled]]:
    """What can be followed through time: by pathway or by series of futures, then by period."""
    lines, maps = defaultdict[str, dict[str, Pooled]](dict), results.maps[name]
    for horizon, pool in consensus_of(results, name).items():
        lines[pathway_title(horizon.pathway)][horizon.period] = pool
    for title, members in results.series().items():
        for period, scenario in members.items():
            if change := maps[scenario].change:
                lines[f"'{title or 'the scenario'}'"][period] = Pooled(
                    [scenario], {}, change.figures
                )
    return dict(lines)


def dispersal(results: FinishedRun, name: str) -> str:
    """How the species is taken to spread, to follow "if it"."""
    if (rate := results.study.maps.dispersal_km_per_year) is not None:
        return f"spreads by {rate:,g} km a year"
    changes = (one.change for one in results.maps[name].values() if one.change)
    km = next(changes).mapped.dispersal_km
    if np.isinf(km):
        return "can spread any distance"
    return f"can spread up to {rounded(km)} km" if km else "cannot spread"


def sentence(results: FinishedRun, name: str) -> str:
    """The last period's mildest and harshest pathway; or the only future. Else nothing."""
    if name not in results.maps or results.modelled[name].fails_null_test:
        return ""
    lines, when = lines_of(results, name), "If"
    rows = {f"'{key}'": one.change.figures for key, one in results.maps[name].items() if one.change}
    if lines:
        period = in_order(chain(*lines.values()))[-1]
        pools = {title: line[period] for title, line in lines.items() if period in line}
        # One that few of the climate models have would not be set beside its like.
        most = max(len(pool.scenarios) for pool in pools.values())
        last = [title for title, pool in pools.items() if 2 * len(pool.scenarios) > most]
        rows = {title: pools[title].figures for title in (last[0], last[-1])}
        when = f"By {period}, if"
    elif len(rows) != 1:
        return ""
    parts = [
        f"{_changes(row[WITH_DISPERSAL])} under {title}{_interval(row)}"
        for title, row in rows.items()
        if np.isfinite(row[WITH_DISPERSAL])
    ]
    return f"{when} it {dispersal(results, name)}, its range {in_words(parts)}." if parts else ""


def _interval(row: Row) -> str:
    """In words, as a minus sign beside "shrinks by" would read as growth."""
    low, high = np.round([row[WITH_DISPERSAL + end] for end in ("_low", "_high")])
    if not low < high:
        return ""
    if high <= 0:
        span = f"a loss of {abs(high):,.0f}% to {-low:,.0f}%"
    elif low >= 0:
        span = f"a gain of {abs(low):,.0f}% to {high:,.0f}%"
    else:
        span = f"a loss of {-low:,.0f}% to a gain of {high:,.0f}%"
    return f" (95% interval: {span})"


def _changes(percent: float) -> str:
    if percent == -100:
        return "disappears"
    if not round(percent):
        return "keeps its size"
    if percent < -99.5:
        return "all but disappears"
    return f"{'grows' if percent > 0 else 'shrinks'} by {abs(percent):,.0f}%"


def periods_of(horizons: Mapping[Horizon, Any]) -> list[str]:
    return in_order(horizon.period for horizon in horizons)


def in_order(periods: Iterable[str]) -> list[str]:
    return sorted(set(periods), key=lambda period: (Future(period=period).year, period))


def periods_in_words(periods: list[str]) -> str:
    if len(periods) > MOST_PERIODS_LISTED:
        return f"{len(periods):,} periods from {periods[0]} to {periods[-1]}"
    return in_words(periods)


def _shift(row: Row) -> Figures:
    if not np.isfinite(row["shift_bearing"]):
        return Figures("–")
    point = _POINTS.split()[round(row["shift_bearing"] / 45) % 8]
    return Figures(f"{rounded(row['shift_km'], 2)} km {point}")


def _area(results: FinishedRun, km2: float) -> float:
    return float(f"{km2:.{digits_shown(results)}g}")


def _whole(percent: float) -> Figures:
    return Figures(f"{percent:.0f}" if np.isfinite(percent) else "–")


def _reaching(results: FinishedRun, name: str) -> str:
    return (
        f"if the species {dispersal(results, name)}. In brackets is the 95% interval from "
        "sampling, which shows what other records would do. Novel is the share of the new range "
        "that lies beyond the conditions of training."
    )


def consensus_table(results: FinishedRun, name: str) -> Table:
    rows = []
    for horizon, pool in consensus_of(results, name).items():
        row = pool.figures
        extremes = (signed(row[WITH_DISPERSAL + end]) for end in ("_min", "_max"))
        rows.append(
            {
                "Pathway": pathway_title(horizon.pathway),
                "Period": Figures(horizon.period),
                "Climate models": len(pool.scenarios),
                "Change, %": with_range(row, WITH_DISPERSAL),
                "Lowest to highest": Figures(
                    " to ".join(extremes) if len(pool.scenarios) > 1 else "–"
                ),
                "Without dispersal, %": with_range(row, WITHOUT_DISPERSAL),
                "Centre moves": _shift(row),
                "Novel, %": _whole(row["novel_pct"]),
            }
        )
    caption = (
        f"The mean over the climate models, {_reaching(results, name)} Lowest to highest is the "
        "change in the single climate models."
    )
    return Table.of(rows, caption)


def change_tables(results: FinishedRun, name: str) -> list[Table]:
    """In per cent, and in square kilometres."""
    changes = {key: one.change.figures for key, one in results.maps[name].items() if one.change}
    if not changes:
        return []
    is_partial = any(row["range_covered_pct"] < 100 * NEARLY_ALL for row in changes.values())
    shares, areas = list[dict[str, Any]](), []
    for scenario, row in changes.items():
        shares.append(
            {
                "Scenario": scenario,
                "Change, %": with_range(row, WITH_DISPERSAL),
                "Without dispersal, %": with_range(row, WITHOUT_DISPERSAL),
                "Centre moves": _shift(row),
                "Novel, %": _whole(row["novel_pct"]),
            }
        )
        if is_partial:
            shares[-1]["Range covered, %"] = _whole(row["range_covered_pct"])
        areas.append(
            {"Scenario": scenario, "From": results.baselines.get(scenario, "today")}
            | {title: _area(results, row[key]) for title, key in _AREAS.items()}
        )
    caption = (
        "The range in km². Before, it is the suitable ground inside "
        f"{where_measured(results, name)}. "
        "Gained is the newly suitable ground that it reaches. Potential range is the other "
        "suitable ground: too far away, or suitable before and still not reached."
    )
    if results.study.maps.extent == "area":
        caption += " The maps are cropped, and nothing beyond them is counted."
    return [
        Table.of(shares, f"The range's change, {_reaching(results, name)}"),
        Table.of(areas, caption),
    ]


def models_table(results: FinishedRun, name: str, title_of: Callable[[str], str]) -> list[Table]:
    """None if there is only one model."""
    changes = {key: one.changes for key, one in results.maps[name].items() if one.changes}
    models = list(dict.fromkeys(model for by_model in changes.values() for model in by_model))
    if len(models) < 2:
        return []
    rows = [
        [
            scenario,
            *(with_range(own[m].figures, WITH_DISPERSAL) if m in own else None for m in models),
        ]
        for scenario, own in changes.items()
    ]
    caption = "Range change in each model, %, with 95% intervals."
    if results.study.maps.models == "final":
        caption += " Those that were not mapped are measured on a few thousand cells."
    return [Table(["Scenario", *map(title_of, models)], rows, caption)]


def refugia_table(results: FinishedRun, name: str) -> Table:
    rows, refugia, today = [], results.outlooks[name].refugia, results.range_size(name)
    for pathway, pool in refugia.items():
        row = pool.figures
        if not row["range_km2"]:
            continue
        share, low, high = (row[f"refugia_pct{end}"] for end in ("", "_low", "_high"))
        rows.append(
            {
                "Pathway": "All" if pathway == ALL_PATHWAYS else pathway_title(pathway),
                "Futures": len(pool.scenarios),
                "Refugia, km²": _area(results, row["refugia_km2"]),
                "Share of today's range, %": Figures(f"{share:.0f} ({low:.0f} to {high:.0f})"),
                "In most climate models, km²": _area(results, row["in_most_models_km2"]),
            }
        )
    caption = (
        "Refugia are the part of today's range that is kept in every period and by every climate "
        "model. In brackets is the 95% interval."
    )
    if results.baselines:
        caption += " Ground that a climate model's baseline leaves out of the range is not kept."
    if today and any(
        one.figures["range_km2"] < NEARLY_ALL * today.today for one in refugia.values()
    ):
        caption += " Only the part of the range that all of a row's futures cover is counted."
    return Table.of(rows, caption)


def zones_table(results: FinishedRun, name: str) -> Table | None:
    maps = results.maps[name]
    if (today := maps[CURRENT].zones) is None:
        return None
    futures = {
        f"{pathway_title(horizon.pathway)}, {horizon.period}": pool.scenarios
        for horizon, pool in consensus_of(results, name).items()
    }
    pooled = {scenario for scenarios in futures.values() for scenario in scenarios}
    futures |= {key: [key] for key in results.futures if maps[key].zones and key not in pooled}
    columns = {"Today": shares_of([today], BEFORE)}
    for title, scenarios in list(futures.items())[:_MOST_ZONE_COLUMNS]:
        columns[title] = shares_of(
            list(filter(None, (maps[one].zones for one in scenarios))), AFTER
        )
    names = dict.fromkeys(zone for shares in columns.values() for zone in shares)
    largest = {zone: max(shares.get(zone, 0) for shares in columns.values()) for zone in names}
    held = sorted((zone for zone in names if largest[zone]), key=lambda zone: -largest[zone])
    rows = [
        [
            zone,
            *(Figures(f"{100 * one.get(zone, 0):.1f}" if one else "–") for one in columns.values()),
        ]
        for zone in held[:_MOST_ZONES]
    ]
    caption = (
        "The share of the range inside each zone that holds any of it, %. A cell counts by the "
        "part that a zone covers, so on a coast the shares of countries add up to less than 100."
    )
    if futures:
        caption += (
            f" The futures are if the species {dispersal(results, name)}, and pool climate models "
            "by area. A share can rise as the range shrinks: zones.csv has the areas."
        )
    if futures and results.baselines:
        caption += " It also has each baseline's share, which differs from today's."
    if len(held) > _MOST_ZONES or len(futures) > _MOST_ZONE_COLUMNS:
        caption += " This is only part of zones.csv, which has every such zone and scenario."
    return Table(["Zone", *columns], rows, caption)


def time_plot(results: FinishedRun, name: str) -> Plot:
    lines, maps, series = lines_of(results, name), results.maps[name], list[Series]()
    periods = ["today", *in_order(chain(*lines.values()))]
    for number, (title, colour) in enumerate(zip(lines, mild_to_harsh(len(lines)), strict=True)):
        own = {periods.index(period): one for period, one in lines[title].items()}
        x = np.array([0, *sorted(own)])
        mean, low, high = (
            np.array([100, *(100 + own[at].figures[WITH_DISPERSAL + end] for at in x[1:])])
            for end in ("", "_low", "_high")
        )
        aside = 0.05 * (number - (len(lines) - 1) / 2)
        dots = np.array(
            [
                (at + aside, 100 * change.mapped.shares[0])
                for at, pool in own.items()
                for scenario in pool.scenarios
                if (change := maps[scenario].change)
            ]
        )
        series += [
            Series("band", x, low, title, high, colour),
            Series("points", dots[:, 0], dots[:, 1], title, colour=colour),
            Series("line", x, mean, title, colour=colour),
        ]
    top = np.nanmax(np.hstack([y for one in series for y in (one.y, one.upper) if y is not None]))
    meaning = "The band is the 95% interval from sampling."
    if consensus_of(results, name):
        meaning = (
            "A line is the mean of the climate models, and its band the 95% interval from "
            "sampling. Dots are the single climate models."
        )
    return Plot(
        f"The range through time, if the species {dispersal(results, name)}. {meaning}",
        "",
        "Range, % of today's",
        tuple(series),
        categories=tuple(periods),
        y_range=(0.0, 1.05 * float(top)),
        name="range_through_time",
    )


def variance_plot(results: FinishedRun, name: str) -> Plot | None:
    """None unless there is something to set beside sampling."""
    variance = results.outlooks[name].variance
    by_period = {one: variance[one] for one in evenly_spaced(list(variance), MOST_PERIODS_LISTED)}
    table = np.array(
        [[variances[source] for source in SOURCES] for variances in by_period.values()]
    )
    is_known = np.isfinite(table).any(axis=0)
    if is_known.sum() < 2 or not np.nansum(table):
        return None
    sources, totals = np.array(SOURCES), np.nansum(table, axis=1, keepdims=True)
    shares = 100 * table[:, is_known] / np.where(totals > 0, totals, np.nan)
    colours = distinct(len(by_period), taken=DISTINCT[:6])  # those stand for pathways
    series = tuple(
        Series("bars", np.arange(len(row)), row, period, colour=colour)
        for period, row, colour in zip(by_period, shares, colours, strict=True)
    )
    caption = "Where the uncertainty of the range's change comes from."
    if is_known[1] and len(results.study.models) == 1:
        caption += " The algorithms are the members of the ensemble."
    if single := sources[np.isnan(table).any(axis=0)].tolist():
        caption += f" There is no bar where there was only one {' or '.join(single)}."
    categories = tuple(sources[is_known].tolist())
    return Plot(
        caption, "", "Share of the variance, %", series, categories=categories, name="variance"
    )
