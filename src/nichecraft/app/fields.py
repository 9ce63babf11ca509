"""Controls as they are shown: what each one offers, and what its files hold."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from nichecraft.app import typed
from nichecraft.app.controls import Control
from nichecraft.app.labels import names_models, option_label
from nichecraft.app.previews.previewer import Previewer
from nichecraft.errors import NichecraftError, listing
from nichecraft.fitting.catalogue import entry_for, model_names
from nichecraft.fitting.learners import settable_in
from nichecraft.fitting.settings import EnsembleRule
from nichecraft.phrases import counted
from nichecraft.predictors.names import natural_order
from nichecraft.records.columns import NAMEABLE
from nichecraft.study.settings import Study

OF_LAYERS = (
    *("categorical", "layers.use", "layers.align_to", "layers.continuous"),
    *("collinearity.protected", "static"),
)
OF_COLUMNS = (*(f"reading.{role}" for role in NAMEABLE), "range_column", "columns")
_NAMES_FROM: dict[str, Callable[[Previewer, Study], Iterable[str]]] = {
    **dict.fromkeys((*OF_LAYERS, "bias.covariates", "layers.no_data"), Previewer.layers),
    **dict.fromkeys((*OF_COLUMNS, "filters.where", "filters.exclude"), Previewer.columns),
    **dict.fromkeys(("maps.baselines", "layers.scenario_times"), Previewer.scenarios),
    "species": Previewer.species,
    "reading.sheet": Previewer.sheets,
    "maps.zone_field": Previewer.zone_fields,
}


@dataclass
class FormField:
    """A control as it is shown."""

    control: Control
    texts: list[str]
    options: dict[str, str] = field(default_factory=dict)
    """The label of each value that can be chosen."""
    notes: dict[str, str] = field(default_factory=dict)
    """What each folder holds, or an example of each parameter's values."""

    @classmethod
    def of(cls, control: Control, texts: list[str]) -> "FormField":
        return cls(control, texts, {one: control.option_label(one) for one in control.options})


def picked_from_list(control: Control) -> Control:
    """Names that a study file has as text are chosen here, from those that there are."""
    if control.kind != "table" and (control.name in _NAMES_FROM or names_models(control.name)):
        return replace(control, kind="choice" if control.kind == "text" else "choices")
    return control


def fields_of(
    controls: Iterable[Control],
    entries: Mapping[str, list[str]],
    study: Study,
    previewer: Previewer,
) -> dict[str, FormField]:
    """Names of layers, columns and species are offered as far as the files can be read."""

    @cache
    def read(source: Callable[[Previewer, Study], Any]) -> Any:
        with suppress(NichecraftError, OSError):
            return source(previewer, study)
        return ()

    fields = {}
    for control in controls:
        name = control.name
        fields[name] = shown = FormField.of(control, entries[name])
        if names_models(name) and not control.options:
            rules = get_args(EnsembleRule) if name == "final_model" else ()
            shown.options = {one: control.option_label(one) for one in (*model_names(), *rules)}
        elif name in _NAMES_FROM:
            chosen = () if control.kind == "table" else shown.texts
            shown.options = {one: one for one in (*read(_NAMES_FROM[name]), *chosen)}
        elif control.kind == "table":
            shown.options, shown.notes = _parameters(are_tried=name == "tuning.grid")
        elif control.kind in ("file", "files"):
            shown.notes = {text: _held_in((study.out or Path()) / text) for text in shown.texts}
        if control.group == "reading" and name in OF_COLUMNS and not shown.texts:
            column = dict(read(Previewer.roles)).get(name.partition(".")[2])
            shown.options = {"": f"Found: {column}" if column else "None found"} | shown.options
    return fields


@cache
def _parameters(are_tried: bool) -> tuple[dict[str, str], dict[str, str]]:
    """The label of each parameter of each model, and its default or its usual grid."""
    labels, examples = {}, {}
    for model in model_names():
        entry = entry_for(model)
        for key, default in settable_in(entry.new()).items():
            name = f"{model}.{key}"
            labels[name] = f"{option_label('models', model)}: {key.replace('_', ' ')}"
            usual = entry.grid.get(key) if are_tried else None
            if usual or isinstance(default, str | int | float):
                examples[name] = typed.as_values(usual or [default])
    return labels, examples


def _held_in(folder: Path) -> str:
    """Uploads are all called alike, so their contents tell them apart."""
    with suppress(OSError):
        names = [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
        return f"{counted(len(names), 'item')}: {listing(sorted(names, key=natural_order), 4)}"
    return ""
