"""Layers of another time or place, matched to those that a model was trained on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing
from nichecraft.meaning import Meaning
from nichecraft.periods import length_in_words
from nichecraft.predictors.finding import Rasters, find_layers
from nichecraft.predictors.found import Found
from nichecraft.predictors.futures import Future, variable_in
from nichecraft.predictors.interpreting import Hints, interpreted, require_one_time
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.names import find_name, folded, require_name
from nichecraft.predictors.probe import cells_all_over
from nichecraft.predictors.reading import on_one_grid
from nichecraft.predictors.recoding import (
    ClassMatching,
    require_same_codes,
    with_codes_of_training,
)
from nichecraft.predictors.series import interpreted_steps, timed
from nichecraft.predictors.stack import Predictors
from nichecraft.predictors.timeline import Step, Timeline
from nichecraft.predictors.units import compare_units

_AS_THEY_ARE = "Training took a lag or a mean over periods of {layers}; these are used as they are."


def match_layers(
    paths: Rasters,
    names: Sequence[str],
    categorical: Sequence[str] = (),
    *,
    static: Sequence[Layer] = (),
    if_lacking: Sequence[Layer] = (),
    meanings: Mapping[str, Meaning] | None = None,
    match_classes: ClassMatching = "auto",
    hints: Hints | None = None,
    climate_model: str = "",
    dated: Rasters = (),
    nearest_period: bool = False,
) -> Predictors:
    """The layers called `names`, in that order and in any provider's spelling.

    The `static` layers stand in for their names, whether or not `paths` has them, and those in
    `if_lacking` only if it does not. With the `meanings` of training, classes are matched by label,
    and netCDF files also by their variable. A name may also hold a pathway, a period and the
    `climate_model`. Layers with a time axis, and those in `dated`, make series.
    """
    hints, meanings = hints or Hints(), meanings or {}
    offer = find_layers(paths, hints, dated)
    wanted = {name: meanings.get(name, Meaning()) for name in names}
    lacking = [
        layer for layer in if_lacking if not _match(layer.name, wanted, offer.found, climate_model)
    ]
    kept = {layer.name: layer for layer in (*lacking, *static)}
    matched = _matched(wanted, offer.found, kept, climate_model)
    require_one_time(list(matched.values()), hints)
    no_data = {require_name(name, names): numbers for name, numbers in hints.no_data.items()}

    own, notices, series = {}, {}, []
    for name, found in matched.items():
        trained, its_name = wanted[name], found.layer.name
        layer, notices[name] = interpreted(
            replace(found, layer=replace(found.layer, name=name)),
            offer.probes[found],
            name in categorical,
            no_data.get(name, trained.no_data),
        )
        own[name], about_classes = with_codes_of_training(layer, trained, match_classes)
        notices[name] += about_classes
        if found.steps:
            markers = no_data.get(name, trained.no_data)
            steps, said = interpreted_steps(found, own[name], markers, match_classes, False)
            steps, of_timing = _timed_as_in_training(steps, trained)
            series.append(steps)
            notices[name] = list(dict.fromkeys(notices[name] + said + of_timing))
        elif trained.lag or trained.mean_over > 1:
            notices[name].append(_AS_THEY_ARE)
        variable = layer.meaning.variable
        if not (
            find_name(name, [its_name]) or _in_another_climate(name, [its_name], climate_model)
        ):
            notices[name].append(f"{its_name} was taken for {name}, as it holds the same variable.")
        elif variable and trained.variable and folded(variable) != folded(trained.variable):
            notices[name].append(f"{name} holds {variable}, but in training {trained.variable}.")
    grid = on_one_grid(list(own.values()), {}).grid if own else None
    predictors = on_one_grid([(own | kept)[name] for name in names], notices, grid)
    predictors = predictors.over(Timeline.of(series, nearest_period))
    return replace(predictors, notices=(*offer.notices, *predictors.notices))


def _timed_as_in_training(steps: list[Step], trained: Meaning) -> tuple[list[Step], list[str]]:
    """A lag and a mean count periods, so they carry over only to periods that are as long."""
    layer = steps[-1].layer
    if layer.meaning.months == trained.months:
        return timed(steps, trained.lag, trained.mean_over), []
    if layer.meaning.months < min(trained.months, 12):
        raise InputError(
            f"The model learned from periods of {length_in_words(trained.months)}, but those of "
            f"{layer.name} last {length_in_words(layer.meaning.months)} here, and so vary with "
            "the seasons. Give periods that are as long as in training, or longer."
        )
    return steps, [_AS_THEY_ARE] if trained.lag or trained.mean_over > 1 else []


def require_like_training(
    layers: Predictors,
    meanings: Mapping[str, Meaning],
    places: Floats,
    values: Floats,
    *,
    match_classes: ClassMatching = "auto",
    check_units: bool = True,
    text_classes: Collection[str] = (),
    today: Predictors | None = None,
) -> list[str]:
    """Refuse matched layers whose classes or units are not those of training. Returns notices.

    `values` has a column for each of the `layers`, with what training had at `places`; it may
    have no rows. The `text_classes` were words in a table of training. If the layers of training
    are at hand as `today`, classes are compared all over them too.
    """
    for layer in layers.select(text_classes).layers:
        if not layer.meaning.classes or match_classes == "code":
            raise InputError(
                f"The model has classes of {layer.name} written as text, which only the labels "
                "in a raster's class table can match."
            )

    def in_training(names: list[str]) -> Floats:
        return values[:, [layers.names.index(name) for name in names]]

    notices = []
    unsure = [name for name in labelled_on_one_side(layers, meanings) if name not in text_classes]
    if unsure and match_classes != "code":
        compared, before = places, in_training(unsure)
        if today:
            all_over = np.column_stack(today.grid.centres(cells_all_over(today.grid)))
            compared = np.vstack([places, all_over])
            before = today.select(unsure).extract(*compared.T)
        after = layers.select(unsure).extract(*compared.T)
        for name, old, new in zip(unsure, before.T, after.T, strict=True):
            require_same_codes(name, old, new, bool(layers.meanings[name].classes))
        notices.append(
            f"The classes of {listing(unsure)} have labels either here or in training, but not in "
            "both. They were matched by code, as those that could be compared lie where they did."
        )
    continuous = [name for name in layers.names if name not in layers.categorical]
    if check_units and continuous and len(values):
        compare_units(layers.select(continuous), places, in_training(continuous), meanings)
    return notices


def labelled_on_one_side(predictors: Predictors, meanings: Mapping[str, Meaning]) -> list[str]:
    """The layers of classes that have labels either here or in training, but not both.

    A model of release 0.1.0 holds no meanings, and so no labels.
    """
    return [
        layer.name
        for layer in predictors.layers
        if bool(layer.meaning.classes) != bool(meanings.get(layer.name, Meaning()).classes)
    ]


def _matched(
    wanted: dict[str, Meaning],
    on_offer: dict[str, Found],
    kept: Mapping[str, Layer],
    climate_model: str,
) -> dict[str, Found]:
    matches = {
        name: _match(name, wanted, on_offer, climate_model) for name in wanted if name not in kept
    }
    taken = [match for match in matches.values() if match]
    missing = [name for name, match in matches.items() if not match or taken.count(match) > 1]
    if missing:
        lacking = (_described(name, wanted[name]) for name in missing)
        held = (_described(name, found.layer.meaning) for name, found in on_offer.items())
        raise InputError.of(
            "layers_missing",
            "The layers lack {lacking}, which the model needs. They hold {held}. To keep a "
            "layer as it is today, name it with `static=NAME`.",
            lacking=listing(lacking, 30),
            held=listing(held, 30),
        )
    return {name: on_offer[str(match)] for name, match in matches.items()}


def _match(
    name: str, wanted: dict[str, Meaning], on_offer: dict[str, Found], climate_model: str
) -> str | None:
    """By name, unless the files show it to be another layer; or else by variable and level."""
    trained = wanted[name]
    offered = {own: found.layer.meaning for own, found in on_offer.items()}
    by_name = find_name(name, list(offered)) or _in_another_climate(name, offered, climate_model)
    if by_name and trained.level and offered[by_name].level not in ("", trained.level):
        by_name = None

    identity = _identity(name, trained)
    alike = [own for own, meaning in offered.items() if _identity(own, meaning) == identity]
    rivals = [other for other in wanted if _identity(other, wanted[other]) == identity]
    by_variable = alike[0] if len(alike) == len(rivals) == 1 else None
    if by_name and not (trained.variable and offered[by_name].variable):
        return by_name
    return by_variable or by_name


def _in_another_climate(name: str, offered: Collection[str], climate_model: str) -> str | None:
    """The one layer of a future whose name differs only in saying which future that is."""
    futures = (own for own in offered if Future.named(own).pathway)
    alike = [own for own in futures if variable_in(own, climate_model) == variable_in(name) != ""]
    return alike[0] if len(alike) == 1 else None


def _identity(name: str, meaning: Meaning) -> tuple[str, str]:
    stem = name.rpartition("_")[0] if meaning.level else name
    return folded(meaning.variable or stem), meaning.level


def _described(name: str, meaning: Meaning) -> str:
    parts = [part for part in (meaning.variable, meaning.level) if part and part != name]
    return f"{name} ({', '.join(parts)})" if parts else name
