"""Messages in the words of the app's forms, and errors beside the field that can mend them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nichecraft.app.labels import label_of, names_models, option_label, with_titles
from nichecraft.app.pairs import PAIRS
from nichecraft.app.steps import Step, control_for, step_holding
from nichecraft.errors import message_of
from nichecraft.messages import Mention, Message, in_python, worded
from nichecraft.phrases import in_words
from nichecraft.study.settings import Study

# These have no field. A project's folder serves as `out`.
_NOT_IN_FORMS = {
    "out": "folder",
    "gbif": "“Records from GBIF”",
    "gazetteers": "“Download the gazetteers” on the Records step",
}
# Advice on other pages asks for these, and their labels do not say where they are.
_HARD_TO_FIND = ("target_group", "audit.access")


def as_label(mention: Mention) -> str:
    """As the forms show a setting, and the value to give it."""
    group, _, key = mention.setting.partition(".")
    value = "" if mention.is_blank else mention.value
    if mention.setting in _NOT_IN_FORMS:
        return _NOT_IN_FORMS[mention.setting]
    if group == "gazetteers":
        return in_python(mention)
    if group == "gbif":
        return f"{_set_to(label_of(mention.setting), value)} under {_NOT_IN_FORMS[group]}"
    if not (field := _field_of(mention.setting)):
        return _set_to(label_of(mention.setting), value)
    if field in _HARD_TO_FIND:
        return f"{_set_to(label_of(field), value)} on the {step_holding(field).title} step"
    if entry := mention.setting.removeprefix(field).lstrip("."):
        return _in_row(field, entry, value)
    options = control_for(field).options
    items = [value] if value in options else value.split(",")
    if value and (names_models(field) or set(items) <= set(options)):
        value = in_words(f"“{option_label(field, one)}”" for one in items)
    return _set_to(f"{label_of(group)} method" if key == "method" else label_of(field), value)


def in_app_terms(text: Any) -> Any:
    """A message in the forms' words. Anything else that a template shows stays as it is."""
    return with_titles(worded(text, as_label)) if isinstance(text, Message) else text


def place_of(text: str) -> str:
    """The page and field of the first setting that a message names, if it names one."""
    fields = map(_field_of, text.settings if isinstance(text, Message) else ())
    return next((f"{step_holding(field).name}#{field}" for field in fields if field), "")


def _in_row(field: str, entry: str, value: str) -> str:
    """One row of a table. A part in capitals is for the user to fill in."""
    parts = [part for part in entry.split(".") if not part.isupper()]
    if parts and field in PAIRS and PAIRS[field].is_by_model:
        parts[0] = option_label("models", parts[0])
    row = f"{_set_to(': '.join(parts), value)} under " if parts else ""
    return f"{row}“{label_of(field)}”"


def _set_to(label: str, value: str) -> str:
    if value == "false":
        return f"“{label}” switched off"
    return f"“{label}”" if value in ("", "true") else f"“{label}” set to {value}"


def _field_of(setting: str) -> str:
    """The field that holds a setting, such as parameters for parameters.maxent.multiplier."""
    return next((one for one in Study.setting_names() if f"{setting}.".startswith(f"{one}.")), "")


@dataclass(frozen=True)
class Problem:
    message: str
    setting: str = ""

    @classmethod
    def of(cls, error: Exception, suspects: Sequence[str] = ()) -> "Problem":
        """It is laid at the setting that the error blames, else one it names, else a suspect."""
        message, blamed = message_of(error), getattr(error, "setting", "")
        if not isinstance(message, Message):
            message = with_titles(message)
        if blamed and not Study.group_of(blamed):
            return cls(message, _field_of(blamed) or blamed)
        named = [_field_of(one) for one in message.settings] if isinstance(message, Message) else []
        fields = [*(one for one in suspects if one in named), *named, *suspects]
        if blamed:
            # An error in a group names its method, but is mended at the field that this needs.
            needed = [one for one in named if one != f"{blamed}.method"]
            fields = [*needed, *fields, *Study.setting_names()]
            fields = [one for one in fields if one.startswith(f"{blamed}.")]
        return cls(message, next(filter(None, fields), ""))

    @property
    def step(self) -> Step | None:
        return step_holding(self.setting) if self.setting else None

    @property
    def file(self) -> str:
        """The input that this setting is about, for a form that has only that."""
        group = self.setting.partition(".")[0]
        return {"reading": "records", "layers": "predictors"}.get(group, "")

    @property
    def label(self) -> str:
        return label_of(self.setting)
