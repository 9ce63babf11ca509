"""The maps of a species that differ only in their period, which a slider moves through."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nichecraft.app.previews.previewer import Overlay
from nichecraft.predictors.futures import Future, without_period
from nichecraft.report.futures import in_order
from nichecraft.results.finished import FinishedRun
from nichecraft.results.maps import trend_style
from nichecraft.study.settings import CURRENT


def through_time(results: FinishedRun, name: str, overlays: Sequence[Overlay]) -> list[Overlay]:
    """The overlays, each with its place in a timeline if it has one; then the dated layers' own."""
    moments = dict(_moments_of_futures(results, name))
    by_source = {
        str(one.source): replace(one, moment=moments.get(str(one.source))) for one in overlays
    }
    if not (history := results.histories.get(name)):
        return list(by_source.values())
    if history.trend_map:
        source = str(history.trend_map)
        style = trend_style(results.modelled[name].scale, history.trend_map)
        by_source[source] = Overlay(
            "Trend", source, style["palette"], style["limits"], note=style["caption"]
        )
    files, final = results.maps[name][CURRENT].files, results.modelled[name].final_model
    for kind, source in ("suitability", files.suitability[final]), ("range", files.ranges[final]):
        today = by_source[source] = replace(
            by_source[source], moment=(kind, str(history.periods[-1]))
        )
        for period, paths in history.maps.items():
            by_source[str(paths[kind])] = replace(
                today,
                title=today.title.replace("today", period),
                source=str(paths[kind]),
                note=today.note if kind == "suitability" else "",
                moment=(kind, period),
            )
    return list(by_source.values())


def _moments_of_futures(results: FinishedRun, name: str) -> Iterator[tuple[str, tuple[str, str]]]:
    for scenario in results.futures if name in results.maps else ():
        if period := Future.named(scenario).period:
            line, projected = without_period(scenario), results.maps[name][scenario]
            yield str(results.suitability_file(name, scenario)), (f"suitability {line}", period)
            if projected.change_map:
                yield str(projected.change_map), (f"change {line}", period)
    if outlook := results.outlooks.get(name):
        for horizon, pool in outlook.consensus.items():
            for kind, path in pool.maps.items():
                yield str(path), (f"consensus {kind} {horizon.pathway}", horizon.period)


def timelines_of(overlays: Sequence[Overlay]) -> list[list[tuple[int, str]]]:
    """For each timeline of several maps, their numbers and periods, from the earliest."""
    lines = defaultdict[str, dict[str, int]](dict)
    for number, overlay in enumerate(overlays):
        if overlay.moment:
            lines[overlay.moment[0]][overlay.moment[1]] = number
    several = (line for line in lines.values() if len(line) > 1)
    return [[(line[period], period) for period in in_order(line)] for line in several]


def by_time(titles: Sequence[str]) -> dict[str, list[int]]:
    """The numbers of the maps of results, by the time or scenario that their titles give.

    >>> by_time(["Range, today", "Range, 2050", "Range, today (GLM)", "Trend"])
    {'today': [0, 2], '2050': [1], '': [3]}
    """
    numbers = defaultdict[str, list[int]](list)
    for number, title in enumerate(titles):
        numbers[title.partition(" (")[0].partition(", ")[2]].append(number)
    return dict(numbers)
