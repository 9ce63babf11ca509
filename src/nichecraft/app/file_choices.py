"""Choices that are about one file, and would break another or mean something else in it."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from nichecraft.errors import NichecraftError
from nichecraft.predictors.finding import find_layers
from nichecraft.predictors.interpreting import Hints
from nichecraft.records import Reading
from nichecraft.records.citation import gbif_origin
from nichecraft.records.counts import holds_counts
from nichecraft.study.settings import Study
from nichecraft.study.upgrading import without_unused
from nichecraft.workspace.folder import CURRENT_LAYERS

SHEET = "reading.sheet"
_OF_ANY_FILE = ("names", "flag_only", "max_unpacked_gb")
OF_RECORDS = (
    *(f"reading.{name}" for name in Reading.model_fields if name not in _OF_ANY_FILE),
    *("review.keep", "review.remove", "review.marks", "species", "range_column", "visits"),
    *("filters.where", "filters.exclude", "cleaning.duplicates_by", "cleaning.accept_fixes"),
    "detection.covariates",
)
OF_SHEET = tuple(name for name in OF_RECORDS if name != SHEET)
_NAMING_LAYERS = ("categorical", "layers.continuous", "collinearity.protected", "static")
_OF_ONE_SET = ("layers.crs", "layers.time", "layers.align_to", "layers.no_data")
_OF_SERIES = (
    *("layers.lag", "layers.mean_over", "layers.lag_by_layer", "layers.mean_by_layer"),
    *("layers.nearest_period", "maps.periods", "maps.trend"),
)
OF_LAYERS = (*_NAMING_LAYERS, *_OF_ONE_SET, *_OF_SERIES, "layers.use")


def value_of(study: Study, name: str) -> Any:
    group, _, key = name.rpartition(".")
    return getattr(getattr(study, group) if group else study, key)


def for_other_records(
    study: Study, headers: Collection[str] = (), choices: Collection[str] = OF_RECORDS
) -> Study:
    """The study as it should meet a table with these headers."""
    changes: dict[str, Any] = {}
    group = study.target_group
    if group and (holds_counts(group) or gbif_origin(group)):  # fetched round the old records
        changes["target_group"] = None
    if study.columns:
        columns = [name for name in study.columns if name in headers]
        changes |= _naming_only(study, columns) | {"columns": columns}
        if not columns:
            changes["predictors"] = (study.out or Path()) / CURRENT_LAYERS
    return _changed(study, changes, choices)


def for_other_layers(study: Study, sources: Sequence[Path], dated: Sequence[Path]) -> Study:
    """The same for the layers of these sources. Adding one, or removing one, keeps the rest."""
    is_new_set = {*sources, *dated}.isdisjoint((*study.predictors, *study.dated))
    found = {}
    try:
        if sources or dated:
            hints = Hints() if is_new_set else study.layers.hints()
            found = find_layers(sources, hints, dated).found
    except (NichecraftError, OSError):
        if not is_new_set:
            return study
    names, series = list(found), [name for name, one in found.items() if one.steps]
    changes = _naming_only(study, names)
    if is_new_set:
        return _changed(study, changes, (*_OF_ONE_SET, *_OF_SERIES, "layers.use"))
    layers = study.layers
    changes |= {
        "layers.use": [name for name in layers.use if name in names],
        "layers.align_to": layers.align_to if layers.align_to in names else None,
        "layers.no_data": {name: one for name, one in layers.no_data.items() if name in names},
    }
    for setting in ("layers.lag_by_layer", "layers.mean_by_layer"):
        changes[setting] = {
            name: n for name, n in value_of(study, setting).items() if name in series
        }
    return _changed(study, changes, () if series else _OF_SERIES)


def without_scenarios(study: Study, **changes: Any) -> Study:
    """For layers that bring their own futures, or none."""
    return _changed(study, changes, ("scenarios", "maps.baselines", "layers.scenario_times"))


def _naming_only(study: Study, names: Collection[str]) -> dict[str, Any]:
    folded = set(map(str.casefold, names))
    return {
        setting: [name for name in value_of(study, setting) if name.casefold() in folded]
        for setting in _NAMING_LAYERS
    }


def _changed(study: Study, changes: dict[str, Any], forgotten: Collection[str]) -> Study:
    settings = study.model_dump()
    for name in (*forgotten, *changes):
        group, _, key = name.rpartition(".")
        owner = settings[group] if group else settings
        if name in changes:
            owner[key] = changes[name]
        else:
            del owner[key]
    return Study(**without_unused(settings), out=study.out, loaded_from=study.loaded_from)
