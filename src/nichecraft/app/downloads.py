"""What a project offers for download, what each file is called, and whether it is up to date."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from nichecraft.app import views
from nichecraft.app.project import Project
from nichecraft.files import file_stem
from nichecraft.report.wording import title_of
from nichecraft.results.published import FigureFormat
from nichecraft.stages.change import CONSENSUS
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import Study
from nichecraft.workspace import folder

FIGURE_FORMATS = get_args(FigureFormat)
_MOST_FILES = 400
_OF_THE_REPORT = {"report", "odmap"}
_FOLDER_WORDS = {
    "1_Current": "Today",
    "1_con": "continuous",
    "2_bin": "suitable or not",
    "Held_out": "Held-out predictions",
}
_FOLDED = {
    CONSENSUS: "The consensus of the climate models",
    folder.PROJECTION: "Each scenario",
}
_GROUPINGS = ("2_Projection", "Algorithm", "Ensemble", folder.PERFORMANCE.name)


def offered(project: Project, study: Study) -> dict[str, Any]:
    root = project.root
    has_run = (root / folder.RESULTS_FILE).exists() and not project.is_busy
    summaries = [path for suffix in ("json", "csv") for path in root.glob(f"*.{suffix}")]
    outputs = (path for path in (root / folder.OUTPUTS).rglob("[!.]*") if path.is_file())
    files = sorted((*outputs, *summaries)) if has_run else []
    # The maps of single species and scenarios may fill the list, so they come last.
    paths = sorted(
        (file.relative_to(root) for file in files),
        key=lambda path: (not _is_of_all_species(path), path.is_relative_to(folder.PROJECTION)),
    )
    by_folder: dict[str, dict[str, list[Path]]] = {"": {}}
    for path in paths[:_MOST_FILES]:
        heading = _FOLDED.get(Path(*path.parts[:2]), "") if path.suffix == ".tif" else ""
        by_folder.setdefault(heading, {}).setdefault(_contents(path.parent), []).append(path)
    return {
        "downloads": by_folder if paths else {},
        "has_run": has_run,
        "has_shareable": has_run and views.has_shareable(root),
        "unlisted": max(len(files) - _MOST_FILES, 0),
        "report_is_behind": report_is_behind(study),
        "figure_formats": FIGURE_FORMATS,
        "figures_drawn": figures_drawn(study),
    }


def figures_drawn(study: Study) -> list[str]:
    """The formats in which there are figures of these results, with this privacy."""
    assert study.out
    if report_is_behind(study) or not views.has_shareable(study.out):
        return []
    return [one for one in FIGURE_FORMATS if (study.out / views.figures_in(one)).is_file()]


def report_is_behind(study: Study) -> bool:
    """Whether a run wrote the report and the tables with other answers, or other privacy."""
    assert study.out
    if not (study.out / folder.RESULTS_FILE).exists():
        return False
    as_run: dict[str, Any] = {}
    with suppress(FileNotFoundError):
        as_run = tomllib.loads((study.out / folder.PRIVATE / STUDY_FILE).read_text("utf-8"))
    return any(
        type(group := getattr(study, name)).checked(name, **as_run.get(name, {})).model_dump()
        != group.model_dump()
        for name in _OF_THE_REPORT
    )


def name_for(project: Project, path: Path) -> str:
    """Files differ by their folders, which a download loses. `path` is from the project's folder.

    The report and its like take the project's name, so that they are not in the way of a run of the
    study file that is saved beside them.
    """
    if len(path.parts) == 1:
        return f"{file_stem(project.root.name)}_{path.name}"
    words = _words_for(path.parent) if _is_told_by_folder(path.parent) else []
    return "_".join([path.stem, *(word.replace(" ", "_") for word in words)]) + path.suffix


def tags_for(path: Path) -> dict[str, str]:
    """What only its folders say of a map."""
    words = _words_for(path.parent) if _is_told_by_folder(path.parent) else []
    tags = {"title": ", ".join([path.stem.replace("_", " "), *words])}
    if path.parts[1] in ("1_Current", folder.PROJECTION.name) and words:
        tags["scenario"] = words[0]
    return tags


def _is_of_all_species(path: Path) -> bool:
    return path in folder.NEXT_SITES.values() or path.stem.startswith(("richness", "turnover"))


def _is_told_by_folder(path: Path) -> bool:
    return path.is_relative_to(folder.OUTPUTS) and (
        len(path.parts) > 2 or path.name in _FOLDER_WORDS
    )


def _words_for(path: Path, title: Callable[[str], str] = str) -> list[str]:
    """Only the first folder's number is ours. A scenario's may be all that tells it apart."""
    first, *others = path.parts[1:]
    parts = first if first in (*_FOLDER_WORDS, *_GROUPINGS) else re.sub(r"^\d_", "", first), *others
    return [
        _FOLDER_WORDS.get(part) or title(part).replace("_", " ")
        for part in parts
        if part not in _GROUPINGS
    ]


def _contents(path: Path) -> str:
    """What a folder of results holds, in words."""
    if path == folder.MODELS:
        return "Fitted models"
    if path == folder.SAMPLING:
        return "Sampling"
    if path == folder.NEXT_SITES["table"].parent:
        return "Where to survey next"
    if not _is_told_by_folder(path):
        return "Tables"
    is_of_model = not {"Algorithm", "Ensemble"}.isdisjoint(path.parts)
    return " · ".join(_words_for(path, title_of if is_of_model else str))
