"""A study's layers: today's, and each scenario's."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from nichecraft.errors import InputError, listing
from nichecraft.fingerprints import skim_if_vast
from nichecraft.messages import Message
from nichecraft.periods import extent_of
from nichecraft.phrases import in_words
from nichecraft.predictors import Predictors, match_layers, read_predictors
from nichecraft.predictors.finding import Rasters
from nichecraft.predictors.futures import Future
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.matching import require_like_training
from nichecraft.predictors.names import find_name, require_name
from nichecraft.predictors.series import Timing
from nichecraft.predictors.timeline import Timeline, mean_of
from nichecraft.sample import Sample
from nichecraft.stages.read.future_series import as_futures, same_season
from nichecraft.stages.read.scenarios import one_by_one, scenario_sources
from nichecraft.study.settings import Study

_PROBES = 300


def study_predictors(study: Study) -> Predictors:
    settings = study.layers.model_dump(exclude={"scenario_times"})
    settings |= {"dated": study.dated, "check_units": study.maps.check_units}
    predictors = read_predictors(study.predictors, study.categorical, **settings)
    skim_if_vast(predictors.select(predictors.dated).files)
    return predictors


def without_time(predictors: Predictors, study: Study) -> Predictors:
    """For records that have no dates at all: the mean over the periods, or the latest classes."""
    settings = study.layers
    if settings.nearest_period or settings.timing != Timing():
        return predictors
    means = {}
    for series in predictors.timeline.series:
        steps = [step.layer for step in series.steps[series.spans[0][0] : series.spans[-1][1]]]
        layer = steps[-1] if steps[-1].categorical else mean_of(steps, predictors.grid)
        means[series.name] = replace(layer, meaning=replace(layer.meaning, months=0))
    notice = Message(
        "mean_over_time",
        "The records have no dates, so the mean of {extent} is used for {layers}{classes}. To "
        "match each record to its own time, give their dates, naming the column with "
        "`reading.date=NAME` if need be. To use one time, pick it with `layers.time=TIME`.",
        extent=extent_of(predictors.periods),
        layers=listing(means),
        classes=", or the latest of classes" if means.keys() & {*predictors.categorical} else "",
    )
    layers = tuple(means.get(layer.name, layer) for layer in predictors.layers)
    notices = *predictors.notices, notice
    return replace(predictors, layers=layers, notices=notices, timeline=Timeline())


def scenario_predictors(study: Study, name: str, sources: Rasters, today: Predictors) -> Predictors:
    static = today.select(require_name(one, today.names) for one in study.static).layers
    matched = partial(
        match_layers,
        names=today.names,
        categorical=today.categorical,
        static=static,
        if_lacking=_without_future(today),
        meanings=today.meanings,
        match_classes=study.layers.match_classes,
        # Today's meanings hold no_data, less that of layers which are not used.
        hints=replace(study.layers.hints(name), no_data={}),
        climate_model=Future.named(name).climate_model,
        nearest_period=study.layers.nearest_period,
    )
    with _naming(name):
        try:
            return matched(sources)
        except InputError as error:
            if not study.dated or getattr(error.message, "code", "") != "layers_missing":
                raise
        return matched((), dated=sources)  # their names may hold dates, as today's do


def checked_scenarios(study: Study, today: Predictors, records: Sample) -> dict[str, Predictors]:
    probe, scenarios = records[:: len(records) // _PROBES + 1], []
    for name, sources in scenario_sources(study, today).items():
        layers = scenario_predictors(study, name, sources, today)
        with _naming(name):
            notices = require_like_training(
                layers,
                today.meanings,
                probe.centre,
                probe.X,
                match_classes=study.layers.match_classes,
                check_units=study.maps.check_units,
                today=today,
            )
            layers = replace(layers, notices=(*layers.notices, *notices))
            scenarios.append(as_futures(study, name, layers, today))
    found = one_by_one(study, scenarios)
    seasons = dict(filter(None, (same_season(name, today.periods) for name in found)))
    return found | {name: replace(today.at(one), notices=()) for name, one in seasons.items()}


def stated_static(study: Study, scenarios: Iterable[Predictors]) -> list[str]:
    """The layers that stay as they are today because their files say so, and not the study."""
    names = (layer.name for layers in scenarios for layer in _without_future(layers))
    return [name for name in dict.fromkeys(names) if not find_name(name, list(study.static))]


def static_notices(study: Study, scenarios: Iterable[Predictors]) -> list[str]:
    if not (names := stated_static(study, scenarios)):
        return []
    notice = f"Scenarios keep today's {in_words(names)}, for which the source has no future."
    if "elevation" in names:
        notice += " Elevation stands in for temperature, so it may hide the effect of warming."
    return [notice]


def _without_future(layers: Predictors) -> list[Layer]:
    return [layer for layer in layers.layers if layer.provenance and layer.provenance.is_static]


def of_scenario(name: str, text: str) -> Message:
    return Message("of_scenario", "Scenario '{name}': {text}", name=name, text=text)


@contextmanager
def _naming(scenario: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(of_scenario(scenario, error.message)) from error
