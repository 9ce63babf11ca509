"""The library's errors in the app's own terms, each beside the field that can mend it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from nichecraft.app.labels import label_of
from nichecraft.app.steps import Step, step_holding
from nichecraft.study.settings import group_of, setting_names

_OPTIONS = {
    "crs": "reading.crs",
    "response": "reading.response",
    "bias": "bias.method",
    "scenario": "scenarios",
}
_MENTION = re.compile(
    r"--set (?P<set>[a-z_.]*[a-z])(?:=(?P<value>\S*[^\s.,]))?"
    r"|--(?P<option>[a-z-]+)(?:(?<=--bias) (?P<choice>[a-z+-]+)| (?:FILE|COLUMN|NAME))?"
    r"|(?<![\w/.])(?P<dotted>[a-z]+\.[a-z_]+)\b"
)


@dataclass(frozen=True)
class Problem:
    message: str
    setting: str = ""

    @property
    def step(self) -> Step | None:
        return step_holding(self.setting) if self.setting else None

    @property
    def file(self) -> str:
        """The input that this setting is about, for a form that has only that."""
        return {"reading": "records", "layers": "predictors"}.get(
            self.setting.partition(".")[0], ""
        )

    @property
    def label(self) -> str:
        return label_of(self.setting)


def problem_of(message: str, setting: str = "", suspects: Iterable[str] = ()) -> Problem:
    """The setting at fault is the one that the error names, or else the first of `suspects`."""
    known, suspects = list(setting_names()), list(suspects)
    if group_of(setting):
        own = [name for name in known if name.startswith(f"{setting}.")]
        named = [
            name
            for name in own
            if not name.endswith(".method") and re.search(rf"\b{name.partition('.')[2]}\b", message)
        ]
        setting = next(iter((*named, *(name for name in suspects if name in own), *own)))
        if "_" in (key := setting.partition(".")[2]):
            message = re.sub(rf"(?<!\.)\b{key}\b", f"“{label_of(setting)}”", message)
    mentioned = [name for match in _MENTION.finditer(message) if (name := _setting(match)) in known]
    entered = [name for name in suspects if name in mentioned]
    return Problem(
        in_app_terms(message), setting or next(iter((*entered, *mentioned, *suspects)), "")
    )


def in_app_terms(message: str) -> str:
    """Command-line options and dotted names become the labels of the forms."""
    known = set(setting_names())

    def label(match: re.Match[str]) -> str:
        if (name := _setting(match)) not in known:
            return match[0]
        if (key := (match["set"] or "").removeprefix(f"{name}.")) not in (name, ""):
            return f"{key} under “{label_of(name)}” set to {match['value']}"
        given = match["value"] or match["choice"] or "true"
        value = "" if given == "true" or given.isupper() else f" set to {given}"
        whole = f"{label_of(name.partition('.')[0])} method" if name.endswith(".method") else ""
        return f"“{whole or label_of(name)}”{value}"

    return _MENTION.sub(label, message).replace("” “", "” and “")


def _setting(match: re.Match[str]) -> str:
    option = (match["option"] or "").replace("-", "_")
    name = match["set"] or match["dotted"] or _OPTIONS.get(option, option)
    return "parameters" if name.startswith("parameters.") else name
