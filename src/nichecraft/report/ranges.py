"""Ranges and their change, in sentences."""

from collections.abc import Iterator

import numpy as np

from nichecraft.errors import listing
from nichecraft.figures.scales import number
from nichecraft.maps.trends import seasons_of
from nichecraft.results.finished import FinishedRun
from nichecraft.results.privacy import AREA_DIGITS
from nichecraft.study.settings import CURRENT

MOST_SCENARIOS_DRAWN = 8
DOUBTFUL_CHANGES = "The model does not beat chance, so do not quote these changes."
# Layers of two sources seldom agree on every cell of a coast.
NEARLY_ALL = 0.99
_WORTH_SAYING = 0.005


def rounded(area: float, digits: int = 3) -> str:
    return number(float(f"{area:.{digits}g}"))


def km2(area: float, digits: int = 3) -> str:
    return f"{rounded(area, digits)} km²"


def digits_shown(results: FinishedRun) -> int:
    return AREA_DIGITS if results.study.report.hide_places else 3


def where_measured(results: FinishedRun, name: str) -> str:
    modelled = results.modelled[name]
    if modelled.setup.area or modelled.reach is None:
        return "the calibration area"
    return modelled.reach.area.description


def of_range(results: FinishedRun, name: str) -> str:
    """Today's range, as a clause of the summary; empty if there is none to quote."""
    if (size := results.range_size(name)) is None or results.modelled[name].fails_null_test:
        return ""
    digits = digits_shown(results)
    today, low, high = (rounded(area, digits) for area in (size.today, size.low, size.high))
    return f"its range {now(results)} is {today} km² (95% interval {low} to {high})"


def now(results: FinishedRun) -> str:
    periods = results.inputs.mapped_periods
    return f"in {periods[-1]}" if periods else "today"


def beside_range(results: FinishedRun, name: str) -> Iterator[str]:
    """What that figure counts, and what it leaves out."""
    if (size := results.range_size(name)) is None:
        return
    if results.modelled[name].fails_null_test:
        yield "No area is given, because a threshold on such a model draws it by chance."
        return
    yield f"The range is the suitable ground inside {where_measured(results, name)}."
    coverage = results.maps[name][CURRENT].coverage
    novel = coverage.novel_range
    if novel > _WORTH_SAYING * size.today:
        yield (
            f"Of that, {novel / size.today:.0%} lies in conditions that the model was not trained "
            "on."
        )
    if size.potential_elsewhere > _WORTH_SAYING * size.today:
        where = " of the cropped map" if results.study.maps.extent == "area" else ""
        yield (
            f"A further {km2(size.potential_elsewhere, digits_shown(results))}{where} is suitable "
            "but beyond the species' reach, and so only potential range."
        )
        share = (coverage.novel_and_suitable - novel) / size.potential_elsewhere
        if share > _WORTH_SAYING:
            yield f"Conditions are novel in {share:.0%} of that, so the map is a guess there."


def of_trend(results: FinishedRun, name: str) -> str:
    """Empty without dated layers, and for a model that does not beat chance."""
    history, digits = results.histories.get(name), digits_shown(results)
    if not history or results.modelled[name].fails_null_test:
        return ""
    periods, trend = history.periods, history.trend
    if not trend:
        least, most = int(np.nanargmin(history.ranges)), int(np.nanargmax(history.ranges))
        return (
            f"The layers span too few years for a trend. Its range runs from "
            f"{km2(history.ranges[least], digits)} in {periods[least]} to "
            f"{km2(history.ranges[most], digits)} in {periods[most]}."
        )
    slope, low, high = (trend[f"km2_per_year{end}"] for end in ("", "_low", "_high"))
    start = f"From {periods[0]} to {periods[-1]}"
    if len(list(seasons_of(periods))) > 1:
        start += ", with each month compared with itself,"
    if low <= 0 <= high:
        return (
            f"{start} its range shows no clear trend (95% interval {_signed(low)} to "
            f"{_signed(high)} km² a year)."
        )
    slow, fast = (rounded(end, 2) for end in sorted(map(abs, (low, high))))
    return (
        f"{start} its range {'grew' if slope > 0 else 'shrank'} by {km2(abs(slope), 2)} a year "
        f"(95% interval {slow} to {fast}), or {rounded(abs(trend['pct_per_year']), 2)}% of its "
        "mean."
    )


def _signed(area: float) -> str:
    return ("+" if area > 0 else "") + rounded(area, 2)


def range_cell(results: FinishedRun, name: str) -> str:
    """Today's range and its interval, for a table."""
    size = results.range_size(name)
    if size is None or results.modelled[name].fails_null_test:
        return "–"
    digits = digits_shown(results)
    today, low, high = (rounded(area, digits) for area in (size.today, size.low, size.high))
    return f"{today} ({low}–{high})"


def trend_cell(results: FinishedRun, name: str) -> str:
    """The range's change in a year, as a share of its mean, for a terminal."""
    history = results.histories.get(name)
    if not (history and history.trend) or results.modelled[name].fails_null_test:
        return "-"
    slope, low, high = (history.trend[f"pct_per_year{end}"] for end in ("", "_low", "_high"))
    return f"{slope:+.1f} ({low:+.1f} to {high:+.1f})"


def _with_baseline(results: FinishedRun, scenario: str) -> str:
    """For a statement that holds if it is true of either."""
    baseline = results.baselines.get(scenario)
    return f"'{scenario}' or its baseline '{baseline}'" if baseline else f"'{scenario}'"


def omissions(results: FinishedRun) -> Iterator[str]:
    """What the scenarios leave out."""
    if not results.maps:
        return
    for scenario in results.futures:
        changes = {name: maps[scenario].change for name, maps in results.maps.items()}
        layers = _with_baseline(results, scenario)
        if elsewhere := [name for name, change in changes.items() if change is None]:
            whose = "the range"
            if len(elsewhere) < len(changes):
                whose = f"the range of {listing(elsewhere, 4)}"
            yield (
                f"The scenario {layers} covers none of {whose}, so it is a transfer to another "
                "place: it has continuous and binary maps, but no range change."
            )
        shares = {
            name: f"{share:.0%}" if share >= 0.01 else "under 1%"
            for name, change in changes.items()
            if change and (share := change.mapped.covered_share) < NEARLY_ALL
        }
        if shares:
            parts = listing((f"{share} for {name}" for name, share in shares.items()), 4)
            yield (
                f"The scenario {layers} covers only part of the range ({parts}). Range change "
                "is measured on that part alone."
            )


def left_out_of_richness(results: FinishedRun) -> str:
    """Empty if every mapped species counts."""
    if not results.communities:
        return "There is no map of richness, because no model beats chance."
    if failed := [name for name in results.maps if name not in results.communities[0].scales]:
        names = listing(failed, 12)
        return f"Richness leaves out the species whose models do not beat chance: {names}."
    return ""


def of_transfer(results: FinishedRun, name: str, scenario: str) -> str:
    text = f"{_with_baseline(results, scenario)} is another place, so it has no range change."
    coverage = results.maps[name][scenario].coverage
    if results.modelled[name].fails_null_test:
        return text
    text += f" Of its {km2(coverage.mapped)}, {km2(coverage.suitable)} are suitable"
    if coverage.novel_and_suitable > _WORTH_SAYING * coverage.suitable:
        share = coverage.novel_and_suitable / coverage.suitable
        text += f", {share:.0%} of them in conditions that the model was not trained on"
    return text + "."
