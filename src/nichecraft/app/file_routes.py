"""Files that are uploaded into a project."""

import shutil
from pathlib import Path, PureWindowsPath

from fastapi import APIRouter, UploadFile

from nichecraft.app.project import OpenProject, unused
from nichecraft.files import atomic, file_stem
from nichecraft.records.formats import is_paperwork

router = APIRouter()
UPLOADS = Path("1_Inputs/uploads")
_SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".qpj", ".sbn", ".sbx", ".hdr", ".gri", ".xml", ".ovr")
_OF_LAYERS = ("predictors", "dated", "scenarios", "scenario_folders")


@router.post("/projects/{key}/uploads/{setting}")
def upload(project: OpenProject, setting: str, files: list[UploadFile]) -> list[str]:
    """Each upload gets a new folder, so it replaces nothing. Gives what the setting should name."""
    with project.lock:
        folder = unused(project.root / UPLOADS / file_stem(setting))
        folder.mkdir(parents=True)
    saved = []
    for file in files:
        saved.append(path := folder / _safe_name(file.filename or ""))
        with atomic(path) as scratch, scratch.open("wb") as out:
            shutil.copyfileobj(file.file, out)
    main = [path for path in saved if path.suffix.lower() not in _SIDECARS] or saved
    # A folder's reader knows which of its files are layers, and passes over the rest.
    if setting in _OF_LAYERS and len(main) > 1:
        main = [folder]
    chosen = [path for path in main if not is_paperwork(path.name)] or main
    return [path.relative_to(project.root).as_posix() for path in chosen]


def _safe_name(given: str) -> str:
    """A layer is named after its file, so any name that every system allows is kept."""
    name = PureWindowsPath(given).name.strip(". ")
    is_plain = all(letter.isalnum() or letter in " ._-()+," for letter in name)
    stem, _, suffixes = name.partition(".")
    is_device = stem.isascii() and stem.isalnum() and file_stem(stem) != stem
    if name and is_plain and len(name.encode()) < 200 and not is_device:
        return name
    return f"{file_stem(stem)}.{file_stem(suffixes)}"
