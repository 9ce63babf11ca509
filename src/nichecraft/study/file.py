"""`study.toml`, and settings typed as `key=value`."""

import os
import textwrap
import tomllib
from collections.abc import Iterable, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any, get_origin

import tomlkit
from pydantic import BaseModel

from nichecraft.errors import InputError, listing
from nichecraft.files import expanded, write_text
from nichecraft.study.settings import Study, group_of
from nichecraft.study.shorthands import READING_SHORTHANDS, merged
from nichecraft.study.upgrading import from_version_1

STUDY_FILE = "study.toml"
FORMAT_VERSION = 2
_HEADER = "A nichecraft study. Edit it, then run it: nichecraft run study.toml"
# Lines added at the end of a file fall into its last table. This one catches them.
_END = "\n[resolved.end] # A setting belongs above [resolved], in its own section.\n"


def read_study(path: Path, copy: Path | None = None) -> Study:
    """With a `copy`, its text is read as if it stood at `path`."""
    settings = _parsed(copy or path).unwrap()
    version = settings.pop("format_version", FORMAT_VERSION)
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer nichecraft; upgrade to open it.")
    if misplaced := settings.pop("resolved", {}).get("end"):
        raise InputError(
            f"In {path}, {listing(misplaced)} would not be read at the end of the file. Move it "
            "up to its own section, or above the first section."
        )
    if version == 1:
        settings = from_version_1(settings)
    folder = path.parent.absolute()
    return Study(**{"out": "."} | settings | {"loaded_from": path.name}).with_paths(
        lambda inner: folder / expanded(inner)
    )


def recorded_checksums(path: Path) -> dict[str, str]:
    """Those of whole files. One of a sample of a file cannot be compared with them."""
    marks = _parsed(path).unwrap().get("resolved", {}).get("checksums", {})
    return {name: mark for name, mark in marks.items() if str(mark).startswith("sha256:")}


def write_study(study: Study, path: Path, resolved: dict[str, Any] | None = None) -> None:
    write_text(path, study_text(study, path, resolved))


def study_text(
    study: Study, path: Path, resolved: dict[str, Any] | None = None, fresh: bool = False
) -> str:
    """Every setting with its meaning. Unless `fresh`, the text of a file at `path` is kept."""
    folder = path.parent.absolute()
    study = study.with_paths(partial(as_saved, study, folder))
    if path.exists() and not fresh:
        document = _parsed(path)
        for name in ("resolved", *READING_SHORTHANDS):
            document.pop(name, None)
    else:
        document = tomlkit.document()
        document.add(tomlkit.comment(_HEADER))
    document["format_version"] = FORMAT_VERSION
    _fill(document, study, describe=len(document) == 1)
    text = tomlkit.dumps(document).rstrip() + "\n"
    if resolved:
        table = tomlkit.table().add(
            tomlkit.comment("What the last run found and chose. It is never read as settings.")
        )
        table.update(resolved)
        text += "\n" + tomlkit.dumps({"resolved": table}).lstrip() + _END
    return text


def settings_text(study: Study) -> str:
    """The settings for others to read: with the files' names, but not their folders."""
    shown = study.with_paths(lambda path: Path(path.name)).model_dump(
        mode="json", exclude_none=True
    )
    return tomlkit.dumps(shown)


def portable(path: Path, folder: Path) -> Path:
    """Relative if it is inside the study's folder, so that the folder can be moved or shared."""
    path = path.absolute()
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def as_saved(study: Study, folder: Path, path: Path) -> Path:
    """One of a study's paths, as a study file in `folder` holds it.

    It is relative if it was given so, or lies in that folder. Then a project that is copied or
    moved reads its own inputs.
    """
    path = expanded(path)
    source = study.loaded_from
    was_relative = not path.is_absolute() or bool(source and path.is_relative_to(source.parent))
    real, real_folder = path.parent.resolve() / path.name, folder.resolve()
    if not was_relative and not path.is_relative_to(folder):
        return real.relative_to(real_folder) if real.is_relative_to(real_folder) else path
    # Links are left in the path, unless a `..` would then lead somewhere else.
    for end, start in ((Path(os.path.normpath(path.absolute())), folder), (real, real_folder)):
        if end.parts[:2] == start.parts[:2]:  # else they share only a disk, if even that
            way = Path(os.path.relpath(end, start))
            if (folder / way).resolve() == path.resolve():
                return way
    return real


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`partition.folds=4` and the like, as nested settings. Lists are separated by commas."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(
                f"A setting is given as key=value, such as partition.folds=4, not '{assignment}'."
            )
        # A layer's name may have dots of its own, as those of MODIS and CHELSA do.
        keys = name.strip().split(".", 2 if name.strip().startswith("layers.") else -1)
        value = parse_value(keys, text.strip())
        if len(keys) == 1 and isinstance(value, str) and group_of(keys[0]):
            value = {"method": value}
        for key in reversed(keys):
            value = {key: value}
        settings = merged(settings, value)
    return settings


def parse_value(keys: list[str], text: str) -> Any:
    """Text as the setting at `keys` takes it. Pydantic turns text into numbers by itself."""
    group = group_of(keys[0])
    fields, inner = (group.model_fields, keys[1:]) if group else (Study.model_fields, keys)
    kind = get_origin(fields[inner[0]].annotation) if inner and inner[0] in fields else None
    if text.startswith(("[", "{")):
        return _literal(text)
    if kind is tuple:
        return [part.strip() for part in text.split(",") if part.strip()]
    if keys[:2] == ["tuning", "grid"]:
        return [_literal(part.strip()) for part in text.split(",")]
    return _literal(text) if keys[0] == "parameters" else text or None


def _literal(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")[
            "value"
        ]
    except tomllib.TOMLDecodeError:
        return text


def _parsed(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomlkit.exceptions.TOMLKitError) as error:
        raise InputError(
            f"{path} is not valid TOML in UTF-8: {error}. Text needs quotes, and a path with "
            "backslashes needs single quotes."
        ) from error


def _fill(table: Any, settings: BaseModel, describe: bool) -> None:
    values = settings.model_dump(mode="json")
    for name, field in type(settings).model_fields.items():
        if field.exclude:
            continue
        value, inner = values[name], getattr(settings, name)
        if isinstance(inner, BaseModel):
            if is_new := not isinstance(table.get(name), MutableMapping):
                table.pop(name, None)
                group = tomlkit.table()
                _comment(group, inner.__doc__)
            _fill(group if is_new else table[name], inner, describe=is_new)
            if is_new:
                table[name] = group
            continue
        if describe:
            _comment(table, field.description)
        if value is None:
            table.pop(name, None)
            if describe:
                table.add(tomlkit.comment(f"{name} ="))
        elif name not in table or table[name] != value:
            table[name] = _inline(value) if isinstance(value, dict) else value


def _inline(value: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _comment(table: Any, text: str | None) -> None:
    for line in textwrap.wrap(" ".join((text or "").split("\n\n")[0].split()), 96):
        table.add(tomlkit.comment(line))
