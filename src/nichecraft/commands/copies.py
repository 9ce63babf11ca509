"""Inputs that were given in memory, saved in the study's folder so that its file replays."""

from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nichecraft.files import HIDDEN, checksum, file_stem, move, numbered, write_bytes
from nichecraft.predictors.names import require_name
from nichecraft.predictors.saving import save_layers
from nichecraft.predictors.stack import Origin, Predictors
from nichecraft.records import Records, read_table
from nichecraft.records.formats.frames import with_index_as_columns
from nichecraft.records.saved import save_records
from nichecraft.stages.read.layers import scenario_predictors, study_predictors
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import INPUTS, OCCURRENCES
from nichecraft.workspace.workspace import Workspace

_SUFFIXES = (".gpkg", ".parquet")
_LAYERS = INPUTS / "2_Predictors/From_memory"
_TABLES = ("records", "target_group", "background", "survey", "visits")
_FITTED = "fit_survey"


def with_files(study: Study, workspace: Workspace) -> Study:
    saved: dict[str, Any] = {}
    for role in _TABLES:
        table = getattr(study, role)
        if table is not None:
            saved[role] = _as_file(table, role, workspace)
    if study.fit_survey:
        saved[_FITTED] = tuple(
            _as_file(table, f"{_FITTED}_{number}", workspace)
            for number, table in enumerate(study.fit_survey, start=1)
        )
    study = study.model_copy(update=saved)
    if not _are_files((*study.predictors, *study.dated)):
        study = _with_layer_files(study, workspace)
    if in_memory := [name for name, sources in study.scenarios.items() if not _are_files(sources)]:
        today = study_predictors(study)
        for name in in_memory:
            study = _with_scenario_files(study, name, today, workspace)
    return study


def retire_unused_copies(workspace: Workspace) -> None:
    folder = workspace.folder
    roles = (*_TABLES, _FITTED)
    patterns = [f"{OCCURRENCES / role}*{suffix}" for role in roles for suffix in _SUFFIXES]
    copies = {path for one in (*patterns, f"{_LAYERS}/*/*") for path in folder.written(one)}
    folder.retire(copies)


def _as_file(table: Any, role: str, workspace: Workspace) -> Path:
    if isinstance(table, Path):
        return table
    suffix = ".gpkg" if hasattr(table, "active_geometry_name") else ".parquet"
    return _keep(workspace, OCCURRENCES / f"{role}{suffix}", partial(_save_table, table, role))


def _are_files(sources: Sequence[Any]) -> bool:
    return all(isinstance(source, Path) for source in sources)


def _with_layer_files(study: Study, workspace: Workspace) -> Study:
    origin = getattr(study.predictors[0], "origin", None) if len(study.predictors) == 1 else None
    is_as_read = not (study.is_changed("layers") or study.dated)
    if isinstance(origin, Origin) and is_as_read:  # large files are not copied
        settings = dict(origin.settings)
        categorical = dict.fromkeys((*settings.pop("categorical", ()), *study.categorical))
        paths = {"predictors": origin.paths, "dated": origin.dated}
        return study.changed(**paths, categorical=[*categorical], layers=settings)
    layers = study_predictors(study)
    path = _keep(workspace, _LAYERS / CURRENT, partial(save_layers, layers))
    # The copy is what these settings made of the layers.
    applied: dict[str, Any] = {
        "use": (),
        "align_to": None,
        "time": None,
        "continuous": (),
        "no_data": {},
        "nearest_period": layers.timeline.takes_nearest,
    }
    return study.changed(predictors=path, dated=(), categorical=layers.categorical, layers=applied)


def _with_scenario_files(study: Study, name: str, today: Predictors, workspace: Workspace) -> Study:
    static = {require_name(one, today.names) for one in study.static}
    layers = scenario_predictors(study, name, study.scenarios[name], today)
    layers = layers.select(one for one in today.names if one not in static)
    path = _keep(workspace, _LAYERS / file_stem(name), partial(save_layers, layers))
    times = {key: time for key, time in study.layers.scenario_times.items() if key != name}
    settings = study.layers.model_copy(update={"scenario_times": times})
    return study.model_copy(
        update={"scenarios": study.scenarios | {name: (path,)}, "layers": settings}
    )


def _save_table(table: Any, role: str, path: Path) -> None:
    if isinstance(table, Records):
        save_records(table, path)
        return
    content = BytesIO()
    if path.suffix == ".gpkg":
        with_index_as_columns(table).to_file(content, driver="GPKG", layer=role)
    else:
        read_table(table).write_parquet(content)
    write_bytes(path, content.getvalue())


def _keep(workspace: Workspace, name: Path, write: Callable[[Path], object]) -> Path:
    """Publish a file or folder. The last run's copy stays as it is, so a new one gets a number."""
    folder = workspace.folder
    with TemporaryDirectory(dir=folder.root / HIDDEN, prefix=".") as scratch:
        write(draft := Path(scratch, name.name))
        marks = _checksums_under(draft)
        place = next(
            one for one in numbered(folder.root / name) if _checksums_under(one) in ({}, marks)
        )
        if not _checksums_under(place):
            for part in marks:
                with workspace.writing(place / part) as staged:
                    staged.parent.mkdir(parents=True, exist_ok=True)
                    move(draft / part, staged)
            workspace.publish()
    return place


def _checksums_under(path: Path) -> dict[Path, str]:
    files = [file for file in (path, *path.glob("*")) if file.is_file()]
    return {file.relative_to(path): checksum(file) for file in files}
