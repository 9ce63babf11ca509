"""Which scenarios a study has, and what each is compared with."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nichecraft.errors import InputError, listing, unknown
from nichecraft.files import file_stem
from nichecraft.periods import Period
from nichecraft.predictors import Predictors
from nichecraft.predictors.folders import rasters_under
from nichecraft.predictors.futures import Future, futures_of, in_period
from nichecraft.stages.read.future_series import same_season
from nichecraft.study.settings import Study

MOST_SCENARIOS = 2000


def scenario_sources(study: Study, today: Predictors) -> dict[str, tuple[Any, ...]]:
    """Those that the study names, then those in its folders."""
    named = {one.resolve() for one in _paths(study)}
    todays = {file.resolve() for file in today.files}
    found: dict[str, list[Path]] = defaultdict(list)
    futures, spellings, unplaced = dict[str, Future](), dict[str, str](), []
    for folder in study.scenario_folders:
        files = [
            file for file in rasters_under(folder) if named.isdisjoint(_and_parents(file.resolve()))
        ]
        for file, future in futures_of(files, _root(folder, study), today.names).items():
            is_own_baseline = future and future.is_baseline and future.climate_model
            if file.resolve() in todays and not is_own_baseline:
                continue
            may_have_axis = future and future.pathway and file.suffix.lower() in (".nc", ".nc4")
            if not future or not (future.is_placed or future.is_baseline or may_have_axis):
                unplaced.append(file.relative_to(folder.parent).as_posix())
                continue
            model = spellings.setdefault(future.climate_model.casefold(), future.climate_model)
            future = replace(future, climate_model=model)
            futures[future.name] = future
            found[future.name].append(file)
    if unplaced:
        raise _unplaced(unplaced)
    if study.scenario_folders and all(future.is_baseline for future in futures.values()):
        raise InputError(f"There is no future in {listing(study.scenario_folders)}.")
    if len(found) > MOST_SCENARIOS:
        raise InputError(
            f"The folders hold {len(found):,} futures; the limit is {MOST_SCENARIOS:,}."
        )
    taken = {file_stem(name).casefold() for name in study.scenarios}
    if twice := [name for name in found if file_stem(name).casefold() in taken]:
        raise InputError(f"{listing(twice)} is both a named scenario and one in a folder.")
    in_order = sorted(found, key=lambda name: futures[name].place_in_order)
    return study.scenarios | {name: tuple(dict.fromkeys(found[name])) for name in in_order}


def one_by_one(study: Study, series: Sequence[dict[str, Predictors]]) -> dict[str, Predictors]:
    """The futures of all the scenarios, some of which had a time axis."""
    names = [name for futures in series for name in futures]
    if len(names) > MOST_SCENARIOS:
        raise InputError(
            f"The scenarios hold {len(names):,} futures; the limit is {MOST_SCENARIOS:,}."
        )
    stems = Counter(file_stem(name).casefold() for name in names)
    if twice := dict.fromkeys(name for name in names if stems[file_stem(name).casefold()] > 1):
        raise InputError(
            f"Two scenarios give the future {listing(twice, 4)}. One with a time axis is named for "
            "each of its periods, so rename it, or leave the other out."
        )
    of_folders = [name for name in names if _source_of(name, study.scenarios) is None]
    futures = {name: Future.named(name) for name in of_folders}
    if undated := [name for name, one in futures.items() if not (one.period or one.is_baseline)]:
        raise _unplaced(undated)
    return {name: layers for futures in series for name, layers in futures.items()}


def _source_of(future: str, scenarios: Collection[str]) -> str | None:
    """The scenario that it is, or is a period of."""
    period = Future.named(future).period
    of_series = (name for name in scenarios if period and in_period(name, period) == future)
    return future if future in scenarios else next(of_series, None)


def _unplaced(unplaced: list[str]) -> InputError:
    return InputError.of(
        "unplaced_futures",
        "Which climate model, pathway and period is {files} of? The names do not say, or say "
        "two things. Call each file or its folder something like MIROC6_ssp245_2041-2060 or "
        "MIROC6_baseline, move it away, or give it a name with `scenarios.NAME=PATH`. "
        "Unpack an archive that holds several.",
        files=listing(unplaced, 4),
    )


def baselines_of(
    study: Study, scenarios: Collection[str], periods: Sequence[Period]
) -> dict[str, str]:
    """By scenario, the one that its change is measured from, if not from today."""
    given = study.maps.baselines
    named = {*given, *given.values(), *study.layers.scenario_times}
    sources = {name: _source_of(name, named) for name in scenarios}
    for name in sorted(named - {*sources.values(), *study.scenarios}):
        raise unknown("scenario", name, scenarios)
    stated = {name: given[source] for name, source in sources.items() if source in given}
    seasons = {name: found[0] for name in scenarios if (found := same_season(name, periods))}
    if not study.scenario_folders:
        return seasons | stated
    futures, own = {name: Future.named(name) for name in scenarios}, defaultdict(list)
    for name, future in futures.items():
        if future.is_baseline:
            own[future.climate_model.casefold()].append(name)
    paired = {}
    for name, future in futures.items():
        # A baseline that names no climate model serves all that have none of their own.
        offered = own.get(future.climate_model.casefold()) or own.get("")
        if not offered or not future.is_placed or name in stated:
            continue
        if len(offered) > 1:
            raise InputError.of(
                "two_baselines",
                "Which of {offered} is the baseline of {name}? Move the others away, or pair "
                "them in `maps.baselines`.",
                offered=listing(offered),
                name=name,
            )
        paired[name] = offered[0]
    return seasons | paired | stated


def _root(folder: Path, study: Study) -> Path:
    """A folder's own name counts if it can tell its futures from others."""
    own = Future.named(folder.name)
    if folder.is_file() or own.pathway or len(study.scenario_folders) > 1:
        return folder.parent
    return folder


def _paths(study: Study) -> list[Path]:
    return [one for sources in study.scenarios.values() for one in sources if isinstance(one, Path)]


def _and_parents(path: Path) -> tuple[Path, ...]:
    return path, *path.parents
