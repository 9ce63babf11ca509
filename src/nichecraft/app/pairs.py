"""Settings that are tables, as a form's rows. Each row is a JSON pair of a name and typed text."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nichecraft.app import typed
from nichecraft.errors import InputError


@dataclass(frozen=True)
class Pairs:
    name_label: str
    value_label: str
    read_value: Callable[[str], Any] = str.strip
    write_value: Callable[[Any], str] = typed.as_number
    is_by_model: bool = False
    """A name is a model and its parameter, with a dot between them."""

    def written(self, table: dict[str, Any]) -> list[str]:
        if self.is_by_model:
            table = {f"{model}.{key}": own[key] for model, own in table.items() for key in own}
        return [_row(str(name), self.write_value(value)) for name, value in table.items()]

    def read(self, rows: list[str]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, text in map(pair_in, rows):
            if not name or not text.strip():
                raise InputError("Fill in both parts of each row, or remove it.")
            model, _, key = name.partition(".") if self.is_by_model else ("", "", name)
            own = table.setdefault(model, {}) if model else table
            if key in own:
                raise InputError(f"Two rows are for {key}. Remove one.")
            own[key] = self.read_value(text)
        return table


def pair_in(row: str) -> tuple[str, str]:
    match typed.value_in(row):
        case [str(name), str(text)]:
            return name, text
    return "", row


def _row(name: str, text: str) -> str:
    """Letter for letter as a browser writes it, so that an untouched row is no change."""
    return json.dumps([name, text], ensure_ascii=False, separators=(",", ":"))


_FILTER = Pairs("Column", "Values", typed.names_in, typed.as_names)
PAIRS = {
    "parameters": Pairs("Parameter", "Value", typed.value_in, typed.as_value, True),
    "tuning.grid": Pairs("Parameter", "Values", typed.values_in, typed.as_values, True),
    "review.marks": Pairs("Row", "Mark", write_value=str),
    "filters.where": _FILTER,
    "filters.exclude": _FILTER,
    "bias.covariates": Pairs("Layer", "Value", typed.number_in),
    "maps.baselines": Pairs("Scenario", "Baseline"),
    "layers.scenario_times": Pairs("Scenario", "Time"),
    "layers.no_data": Pairs(
        "Layer",
        "Numbers",
        lambda text: ",".join(typed.numbers_in(text)),
        lambda numbers: ", ".join(map(typed.as_number, numbers)) or "none",
    ),
}
