"""Starting a project, in the folders that nimo uses."""

from pathlib import Path
from typing import Any

from nichecraft.errors import OutputError
from nichecraft.files import writing_to
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace import folder


def start_project(root: Path, settings: dict[str, Any]) -> Path:
    """Doing it again adds missing folders, and changes no file."""
    file = root / STUDY_FILE
    if file.exists() and settings:
        raise OutputError(f"{file} is already there. Edit it to change its settings.")
    usual = {"records": root / folder.USUAL_RECORDS}
    if not settings.keys() & {"columns", "dated"}:
        usual["predictors"] = root / folder.CURRENT_LAYERS
    study = Study(**usual | settings)
    inputs = [folder.OCCURRENCES, folder.CURRENT_LAYERS, folder.SCENARIO_LAYERS, folder.AREAS]
    outputs = [folder.PERFORMANCE, folder.scenario_folder(CURRENT), folder.OUTPUTS / "2_Projection"]
    for path in (*inputs, *outputs):
        with writing_to(root / path):
            (root / path).mkdir(parents=True, exist_ok=True)
    if not file.exists():
        study.save(file)
    return file
