"""A form control for any setting, from its type, limits and docstring."""

import re
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from nichecraft.app import typed
from nichecraft.app.labels import HELP, capital, family_of, label_of, option_label
from nichecraft.app.pairs import PAIRS, Pairs, pair_in
from nichecraft.errors import InputError
from nichecraft.method_settings import import_extensions
from nichecraft.study.file import portable

Kind = Literal[
    "switch", "choice", "choices", "number", "text", "list", "table", "file", "files", "named_files"
]


@dataclass(frozen=True)
class Control:
    name: str
    """As in a study file, such as partition.folds."""
    field: FieldInfo
    kind: Kind
    options: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    """If only some methods of its group read it, those."""

    @classmethod
    def of(cls, owner: type[BaseModel], name: str) -> "Control":
        key = name.rpartition(".")[2]
        field = owner.model_fields[key]
        import_extensions()
        if family := family_of(name):
            return cls(name, field, "choice", tuple(family.members))
        methods = getattr(owner, "read_by", {}).get(key, ())
        return cls(name, field, *_kind_of(field.annotation), methods)

    @property
    def label(self) -> str:
        return label_of(self.name)

    @property
    def pairs(self) -> Pairs:
        return PAIRS.get(self.name, Pairs("Name", "Value"))

    @staticmethod
    def pair(row: str) -> tuple[str, str]:
        return pair_in(row)

    @property
    def group(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def holds_files(self) -> bool:
        return self.kind in ("file", "files", "named_files")

    @property
    def default(self) -> Any:
        return (
            None if self.field.is_required() else self.field.get_default(call_default_factory=True)
        )

    @property
    def help(self) -> dict[str, str]:
        """Under "", what the setting means. A docstring of "a: ... b: ..." explains each option."""
        if family := family_of(self.name):
            return {"": ""} | {name: family.called(name).help() for name in self.options}
        text = HELP.get(self.name, self.field.description or "")
        text = " ".join(text.split("\n\n")[0].split()).replace("`", "")
        if self.kind != "choice" or not self.options:
            return {"": text}
        option = "|".join(map(re.escape, self.options))
        lead, *parts = re.split(rf"(?:^|(?<=\. ))((?:{option})(?:, (?:{option}))*): ", text)
        explained = {"": lead}
        for names, meaning in zip(parts[::2], parts[1::2], strict=True):
            explained |= dict.fromkeys(names.split(", "), capital(meaning))
        return explained

    def option_label(self, option: str) -> str:
        return option_label(self.name, option)

    def written(self, value: Any, root: Path) -> list[str]:
        """A value as the form holds it."""
        if value is None:
            return []
        match self.kind:
            case "switch":
                return ["on"] if value else []
            case "choice" if isinstance(value, bool):
                return ["yes" if value else "no"]
            case "choices":
                return list(value)
            case "file" | "files":
                paths = [value] if isinstance(value, Path) else value
                return [portable(path, root).as_posix() for path in paths]
            case "named_files":
                pairs = ((name, path) for name, paths in value.items() for path in paths)
                return [f"{name} = {portable(path, root).as_posix()}" for name, path in pairs]
            case "list":
                text = typed.as_names(map(typed.as_number, value))
            case "table":
                return self.pairs.written(value)
            case _:
                text = typed.as_number(value)
        return [text] if text else []

    def read(self, texts: list[str], root: Path) -> Any:
        """What the form holds, as a study takes it. Pydantic turns text into numbers by itself."""
        try:
            return self._read(texts, root)
        except InputError as error:
            error.setting = self.name
            raise

    def _read(self, texts: list[str], root: Path) -> Any:
        if self.kind == "switch":
            return bool(texts)
        if not texts:
            return () if self.kind == "choices" else self.default
        match self.kind:
            case "choices":
                return texts
            case "file":
                return root / texts[0]
            case "files":
                return [root / text for text in texts]
            case "named_files":
                named: dict[str, list[Path]] = {}
                for name, _, path in (text.partition(" = ") for text in texts):
                    named.setdefault(name, []).append(root / path)
                return named
            case "table":
                return self.pairs.read(texts)
        numbers = _types_in(self.field.annotation) & {int, float}
        if not numbers:
            return typed.names_in(texts[0]) if self.kind == "list" else texts[0]
        read = typed.numbers_in if self.kind == "list" else typed.number_in
        return read(texts[0], float not in numbers)


def _kind_of(annotation: Any) -> tuple[Kind, tuple[str, ...]]:
    if annotation == bool | None:  # a box could not be left to decide by itself
        return "choice", ("yes", "no")
    annotation = _bare(annotation)
    if options := _options(annotation):
        return "choice", options
    if get_origin(annotation) is tuple:
        item = _bare(get_args(annotation)[0])
        return "files" if item is Path else "choices" if _options(item) else "list", _options(item)
    if get_origin(annotation) is dict:
        return "named_files" if _kind_of(get_args(annotation)[1])[0] == "files" else "table", ()
    kinds: dict[Any, Kind] = {bool: "switch", int: "number", float: "number", Path: "file"}
    return kinds.get(annotation, "text"), ()


def _bare(annotation: Any) -> Any:
    """Without validators, and without None as an alternative."""
    given = [part for part in get_args(annotation) if part is not NoneType]
    is_optional = get_origin(annotation) in (Union, UnionType) and len(given) == 1
    return _bare(given[0]) if is_optional or get_origin(annotation) is Annotated else annotation


def _options(annotation: Any) -> tuple[str, ...]:
    """Every value that a type allows, if they can be listed."""
    if get_origin(annotation) is Literal:
        parts = [(one,) if isinstance(one, str) else _options(one) for one in get_args(annotation)]
        return sum(parts, ())
    if get_origin(annotation) in (Union, UnionType):
        parts = [_options(part) for part in get_args(annotation) if part is not NoneType]
        return sum(parts, ()) if all(parts) else ()
    return ()


def _types_in(annotation: Any) -> set[Any]:
    if isinstance(annotation, type):
        return {annotation}
    return set().union(*map(_types_in, get_args(annotation)))
