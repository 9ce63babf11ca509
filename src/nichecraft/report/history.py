"""A species' range through the periods of dated layers, in sentences, plots and maps."""

import calendar
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.figures import Map, Plot, Rasters, Series, Sheet
from nichecraft.figures.colours import GREEN
from nichecraft.maps.preview import grid_of
from nichecraft.maps.trends import seasons_of, years_of
from nichecraft.messages import Message
from nichecraft.periods import Period
from nichecraft.report.parts import Figures, Section, Table
from nichecraft.report.ranges import (
    DOUBTFUL_CHANGES,
    digits_shown,
    of_trend,
    rounded,
    where_measured,
)
from nichecraft.report.species_maps import Atlas
from nichecraft.results.finished import FinishedRun
from nichecraft.results.maps import (
    SMALL_SIDE,
    evenly_spaced,
    map_of,
    side_by_side,
    trend_style,
    zoom_on,
)
from nichecraft.stages.run_maps import History
from nichecraft.study.settings import CURRENT

_MEANING = (
    "One model and one threshold serve all periods, so the range changes only as the layers do. It "
    "is suitable ground, and no count of the species."
)
_SEASONS = (
    "Records are compared with the effort of their own time of year. So the range through the year "
    "is not a season of flight or flowering, and may be widest when few other species are recorded."
)
_MORE_MAPS = Message(
    "more_periods", "Only the latest period was mapped. `maps.periods=all` maps the others too."
)
_NO_TREND_MAP = Message(
    "no_trend_map",
    "A map of the trend reads every cell of every period, and so waits for `maps.trend=yes`.",
)
_GAPS = 0.9
_UNITS = ((1e6, "Range, million km²"), (1e3, "Range, thousand km²"), (1, "Range, km²"))


def section(results: FinishedRun, name: str, atlas: Atlas | None = None) -> Iterator[Section]:
    """Without an `atlas`, only what may be shared where places are hidden."""
    if not (history := results.histories.get(name)):
        return
    doubts = [DOUBTFUL_CHANGES] if results.modelled[name].fails_null_test else []
    text = [of_trend(results, name), *doubts, _MEANING, _gaps(history)]
    if len(list(seasons_of(history.periods))) > 1 and not results.species[name].absences:
        text.append(_SEASONS)
    figures: list[Plot | Map] = list(_plots(results, name))
    grids = []
    if atlas and history.trend_map:
        style = trend_style(atlas.modelled.scale, history.trend_map)
        figures.append(replace(atlas.drawn(history.trend_map, **style), outlines=atlas.outlines))
    elif atlas and history.trend and results.study.maps.trend is None:
        text.append(_NO_TREND_MAP)
    if atlas and history.maps:
        grids.append(_periods(history, atlas))
    elif atlas:
        text.append(_MORE_MAPS)
    yield Section(
        "Through time",
        list(filter(None, text)),
        figures=figures,
        grids=grids,
        more=[_table(results, history)],
    )


def _gaps(history: History) -> str:
    ground = history.areas[:, 0]
    if not (short := int((ground < _GAPS * ground.max()).sum())):
        return ""
    return (
        f"In {short:,} of {len(ground):,} periods the layers lack over a tenth of the ground, and "
        "the range there is not counted. The trend compares each cell with itself, so gaps do not "
        "make one."
    )


def _shown(results: FinishedRun, areas: Floats) -> Floats:
    """A plot's points can be read off, so they have no more digits than a table's."""
    return np.array([float(f"{area:.{digits_shown(results)}g}") for area in areas])


def _unbroken(periods: Sequence[Period]) -> list[Ints]:
    """No line crosses a winter that was not measured, unless that would leave only points."""
    starts, stops = np.array([(period.start, period.stop) for period in periods]).T
    whole = np.arange(len(periods))
    runs: list[Ints] = np.split(whole, np.flatnonzero(starts[1:] > stops[:-1]) + 1)
    return runs if periods[0].season and min(map(len, runs)) > 1 else [whole]


def _plots(results: FinishedRun, name: str) -> Iterator[Plot]:
    history, is_shared = results.histories[name], results.study.report.hide_places
    periods, years = history.periods, years_of(history.periods)
    unit, label = next(
        one for one in _UNITS if history.intervals.max() >= 10 * one[0] or one[0] == 1
    )
    ranges, low, high = (
        _shown(results, one / unit) for one in (history.ranges, *history.intervals.T)
    )
    seasons = list(seasons_of(periods))
    # The tick of a year stands under that year's point, or under its January.
    x = years if periods[0].season else years - 0.5
    series = []
    for run in _unbroken(periods):
        series.append(Series("band", x[run], low[run], "range", high[run], GREEN))
        series.append(Series("line", x[run], ranges[run], "range", colour=GREEN))
    caption = (
        f"The suitable ground inside {where_measured(results, name)} in each period. The band is "
        "the 95% interval from sampling."
    )
    if history.trend and not results.modelled[name].fails_null_test:
        slope = float(f"{history.trend['km2_per_year']:.2g}") / unit
        line = np.nanmean(ranges) + slope * (years - years.mean())
        series.append(Series("dashed", x[line >= 0], line[line >= 0], "trend", colour="#1c2127"))
        caption += (
            " It is much the same error in every period, so the trend is surer than it looks."
        )
    style: dict[str, Any] = {
        "y_range": (0.0, 1.05 * float(np.nanmax(high)) or 1.0),
        "shareable": is_shared,
    }
    yield Plot(caption, "Year", label, tuple(series), name="range_by_period", **style)
    if len(seasons) > 1 and len(seasons) < len(periods):
        by_month = [ranges[season][np.isfinite(ranges[season])] for season in seasons]
        mean, least, most = (
            np.array([of(one) if len(one) else np.nan for one in by_month])
            for of in (np.mean, np.min, np.max)
        )
        x = np.arange(len(seasons), dtype=float)
        yield Plot(
            "The range through the year: the mean, and the least and greatest of any year.",
            "",
            label,
            (
                Series("band", x, least, "range", most, GREEN),
                Series("line", x, mean, "range", colour=GREEN),
            ),
            categories=tuple(calendar.month_abbr[periods[own[0]].season] for own in seasons),
            name="range_by_month",
            **style,
        )


def _table(results: FinishedRun, history: History) -> Table:
    digits, rows = digits_shown(results), []
    for period, area, interval in zip(
        history.periods, history.ranges, history.intervals, strict=True
    ):
        ends = " to ".join(rounded(end, digits) for end in interval) if area == area else "–"
        rows.append([str(period), Figures(rounded(area, digits)), Figures(ends)])
    caption = "The range in each period"
    if not history.is_mapped.all():
        caption += ", from a few thousand cells where it was not mapped"
    return Table(["Period", "Range, km²", "95% interval"], rows, caption)


def _periods(history: History, atlas: Atlas) -> Sheet:
    today = atlas.maps[CURRENT].files
    files = {label: (own["suitability"], own["novel"]) for label, own in history.maps.items()}
    files[str(history.periods[-1])] = atlas.results.map(atlas.name), Path(str(today.novel))
    labels = evenly_spaced(list(files))
    window = zoom_on(atlas.focus, grid_of(files[labels[0]][0]))
    style = {"label": atlas.label, "palette": "suitability", "limits": atlas.limits}
    maps = [
        map_of(one, Rasters(str(files[one][0]), window, str(files[one][1])), SMALL_SIDE, **style)
        for one in labels
    ]
    which = "each period that was mapped"
    if len(labels) < len(files):
        which = f"{len(labels)} of the {len(files):,} periods that were mapped"
    return side_by_side("periods", f"{atlas.label} in {which}.", maps)
