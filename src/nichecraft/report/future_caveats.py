"""What the scenarios were taken to be, and what anyone who quotes their changes has to know."""

from collections.abc import Callable, Iterator

import numpy as np

from nichecraft.errors import listing
from nichecraft.maps.outlook import Change
from nichecraft.phrases import counted, in_words
from nichecraft.predictors.futures import Future, pathway_title
from nichecraft.report.futures import periods_in_words, periods_of
from nichecraft.results.finished import FinishedRun
from nichecraft.stages.change import legs_of
from nichecraft.stages.run_maps import RunMaps


def understood(maps: RunMaps) -> str:
    """What the scenarios' names were taken to mean; empty if they give no pathway and period."""
    if not (ensembles := maps.ensembles()):
        return ""
    models = {name: _climate_model(name) for members in ensembles.values() for name in members}
    pathways = dict.fromkeys(pathway_title(horizon.pathway) for horizon in ensembles)
    text = (
        f"The names give {counted(len(models), 'future')}. Climate models: "
        f"{in_words(sorted(set(models.values())))}. Pathways: {in_words(pathways)}. Periods: "
        f"{periods_in_words(periods_of(ensembles))}. Each is compared with {_starts(maps, models)}."
    )
    if unpaired := [name for name in maps.futures if Future.named(name).is_baseline]:
        text += f" No future is compared with {listing(unpaired, 4)}."
    return text


def caveats(results: FinishedRun) -> Iterator[str]:
    yield from _imbalance(results)
    if empty := _futures_where(results, lambda change: not change.mapped.before):
        yield (
            f"There is no range to start from, and so no change, under {empty}. Such a future "
            "adds nothing to the mean change, and leaves no refugia."
        )
    if novel := _futures_where(results, lambda change: change.figures["novel_pct"] > 50):
        yield (
            "Most of the new range lies in conditions beyond those of training, so the change is "
            f"a guess, under {novel}."
        )
    if lost := _futures_where(results, _is_lost_to_novelty):
        yield (
            "Much of today's range is lost where conditions go beyond those of training. The "
            "records cannot show whether the species would bear them, so the loss is a guess, "
            f"under {lost}."
        )
    if not _futures_where(results, lambda change: change.mapped.dispersal_km > 0):
        return
    if results.study.maps.extent == "area":
        yield "The maps are cropped to the calibration area, so no gain beyond them is counted."
    if _steps_within_a_cell(results):
        yield (
            "The distance of dispersal, or a rate's step from one period to the next, is less "
            "than a cell's side. It may reach no other cell, so the gains are understated."
        )


def _is_lost_to_novelty(change: Change) -> bool:
    """Most of the loss is, and that is over a quarter of the range."""
    mapped = change.mapped
    return mapped.lost_to_novel > max(mapped.lost / 2, mapped.before / 4)


def _climate_model(scenario: str) -> str:
    return Future.named(scenario).climate_model or "one unnamed"


def _starts(maps: RunMaps, models: dict[str, str]) -> str:
    """The climate models that are compared with each thing. `models` is by future."""
    own, groups = "its own baseline", dict[str, set[str]]()
    for name, model in models.items():
        start = maps.baselines.get(name)
        is_own = start and _climate_model(start).casefold() == model.casefold()
        title = own if is_own else f"the scenario '{start}'" if start else "today"
        groups.setdefault(title, set()).add(model)
    usual, *others = sorted(groups, key=lambda title: (title != own, -len(groups[title])))
    return ", or ".join([usual, *(f"for {in_words(sorted(groups[x]))} with {x}" for x in others)])


def _imbalance(results: FinishedRun) -> Iterator[str]:
    """A future of another place is in no consensus on change."""
    models = {
        horizon: {_climate_model(name) for name in members if not results.is_transfer(name)}
        for horizon, members in results.ensembles().items()
    }
    everyone = len(set().union(*models.values()))
    if short := [
        f"{pathway_title(horizon.pathway)} in {horizon.period} has {len(own)}"
        for horizon, own in models.items()
        if 0 < len(own) < everyone
    ]:
        yield (
            f"Not every pathway and period has all {everyone} climate models: {listing(short, 6)}. "
            "What sets those apart may be the climate model."
        )


def _futures_where(results: FinishedRun, holds: Callable[[Change], bool]) -> str:
    """And the species, if not all. Those whose changes are not to be quoted are left out."""
    found = [
        (name, scenario)
        for name, maps in results.maps.items()
        if not results.modelled[name].fails_null_test
        for scenario, one in maps.items()
        if one.change and holds(one.change)
    ]
    species, scenarios = (list(dict.fromkeys(pair[at] for pair in found)) for at in range(2))
    whose = f" (for {listing(species, 4)})" if len(species) < len(results.maps) else ""
    return listing(scenarios, 4) + whose if found else ""


def _steps_within_a_cell(results: FinishedRun) -> bool:
    """The usual distance is several cells."""
    inputs = results.inputs
    assert inputs.predictors
    side = np.median(inputs.predictors.grid.cell_sides(*inputs.sample.centre[:1000].T), axis=1)
    legs = legs_of(results.study, inputs, results.starts, np.inf)
    return any(0 < leg.metres < side.max() for leg in legs)
