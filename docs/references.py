"""Write the reference pages from the code: python docs/references.py"""

import inspect
import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

import nichecraft
from nichecraft import fitting, metrics, models, partitions, records, simulate
from nichecraft.study.settings import group_of


def one_line(text: str | None) -> str:
    return " ".join((text or "").split("\n\n")[0].split()).replace("|", "\\|")


def choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return [f"`{value}`" for value in get_args(kind)]
    return [choice for part in get_args(kind) for choice in choices(part)]


def settings_table(group: type[BaseModel]) -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in group.model_fields.items():
        if field.exclude or (group is nichecraft.Study and group_of(name)):
            continue
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        shown = "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
        allowed = choices(field.annotation)
        meaning = one_line(field.description) + f" Values: {', '.join(allowed)}." * bool(allowed)
        rows.append(f"| `{name}` | {shown} | {meaning} |")
    return "\n".join(rows)


def settings_page() -> str:
    parts = [
        "# Settings",
        "Each can stand in `study.toml`, after `--set` as `group.name=value`, or as an "
        "argument of\n"
        "`Study`. A setting that the chosen method would ignore is refused.",
        settings_table(nichecraft.Study),
    ]
    for name in nichecraft.Study.model_fields:
        if group := group_of(name):
            parts += [f"## [{name}]", one_line(group.__doc__), settings_table(group)]
    return "\n\n".join(parts) + "\n"


def api_page() -> str:
    parts = [
        "# Python API",
        "`help()` on any of these gives its arguments and its source in the literature.",
    ]
    for module in (nichecraft, models, fitting, metrics, partitions, records, simulate):
        members = ((name, getattr(module, name)) for name in sorted(module.__all__))
        rows = [
            f"| `{name}` | {one_line(member.__doc__)} |"
            for name, member in members
            if inspect.isclass(member) or inspect.isfunction(member)
            if member.__doc__ and not member.__doc__.startswith(f"{name}(")
        ]
        parts += [f"## {module.__name__}", "\n".join(["| Name | Use |", "|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


PAGES = {"settings.md": settings_page, "api.md": api_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parent / file).write_text(page(), encoding="utf-8")
