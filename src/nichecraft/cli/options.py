"""The options that describe a study, declared once for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nichecraft.cli.loading import load
from nichecraft.errors import InputError

Source = Annotated[Path, Argument(metavar="RECORDS", help="A file of records, or a study.toml.")]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any other setting, such as partition.folds=4. Repeatable.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that are already there.")]


def _many(metavar: str, text: str) -> Any:
    return Annotated[list[str] | None, Option(metavar=metavar, help=f"{text} Repeatable.")]


def _one(kind: type, metavar: str, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text)]


STUDY_OPTIONS = {
    "predictors": _many("PATH", "A raster file, or a folder of them."),
    "dated": _many(
        "PATH", "Layers with a year or month in their names, matched to records by date."
    ),
    "columns": _one(str, "A,B,C", "In place of rasters: the records' columns of predictor values."),
    "categorical": _many("NAME", "A predictor that holds classes."),
    "species": _many("NAME", "Only this species."),
    "crs": _one(str, "CRS", "The records' coordinate system, such as EPSG:32633."),
    "response": _many("COLUMN", "A 0/1 column of presences and true absences."),
    "target_group": _one(Path, "FILE", "Records of similar species, which show the effort."),
    "background": _one(Path, "FILE", "Background rows, used whole."),
    "survey": _one(Path, "FILE", "Independent presences and absences to score on."),
    "fit_survey": _many("FILE", "Presences and absences to fit with the records."),
    "visits": _one(Path, "FILE", "Every visit of a survey, if the records list only detections."),
    "scenario": _many("NAME=PATH", "Layers of another time or place."),
    "scenarios": _many("DIR", "A folder of futures, named by climate model, pathway and period."),
    "static": _many("NAME", "A layer that scenarios keep as it is today."),
    "models": _one(str, "A,B", "The models, such as maxent,gam,brt,rf."),
    "bias": _one(str, "METHOD", "The correction for uneven effort, such as auto, none or tgob."),
    "next_sites": _one(int, "N", "Suggest this many sites to survey next."),
    "seed": _one(int, "N", "The seed of every random draw."),
    "workers": _one(int, "N", "Cores to use; all of them by default."),
    "scheduler": _one(str, "ADDRESS", "Run on the workers of this dask scheduler."),
    "assignments": Set,
}


def with_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command some study options, or all; it receives them as one dict, `settings`."""
    names = names or tuple(STUDY_OPTIONS)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_settings(**given: Any) -> None:
            settings = _settings({name: given.pop(name) for name in names})
            command(**given, settings=settings)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        shared = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=STUDY_OPTIONS[name]
            )
            for name in names
        ]
        with_settings.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        with_settings.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
        return with_settings

    return decorate


def _settings(options: dict[str, Any]) -> dict[str, Any]:
    load("nichecraft.study.file")
    from nichecraft.study.file import parse_assignments
    from nichecraft.study.settings import merged

    given = {name: value for name, value in options.items() if value not in (None, [])}
    assigned = parse_assignments(given.pop("assignments", ()))
    for name in given.keys() & {"columns", "categorical", "static", "response"}:
        text = given[name] if name == "columns" else ",".join(given[name])
        given[name] = [part.strip() for part in text.split(",") if part.strip()]
    if "bias" in given:
        given["bias"] = {"method": given["bias"].lower()}
    if "next_sites" in given:
        given["next_sites"] = {"count": given["next_sites"]}
    if "scenarios" in given:
        given["scenario_folders"] = given.pop("scenarios")
    for scenario in given.pop("scenario", ()):
        name, _, path = scenario.partition("=")
        if not name or not path:
            raise InputError(f"--scenario takes NAME=PATH, such as 2070=future, not '{scenario}'.")
        given.setdefault("scenarios", {}).setdefault(name, []).append(path)
    return merged(given, assigned)
