"""Files in and out: uploads, choosing among the computer's own, and downloads."""

import shutil
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from fastapi import APIRouter, Response, UploadFile
from fastapi.responses import FileResponse

from nichecraft import api
from nichecraft.app import views
from nichecraft.app.project import OpenProject, unused
from nichecraft.errors import InputError
from nichecraft.files import atomic, file_stem
from nichecraft.records.formats import is_paperwork
from nichecraft.study.file import STUDY_FILE
from nichecraft.workspace.folder import REPORT_FILE

router = APIRouter()
UPLOADS = Path("1_Inputs/uploads")
_SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".qpj", ".sbn", ".sbx", ".hdr", ".gri", ".xml", ".ovr")
_OF_LAYERS = ("predictors", "scenarios", "scenario_folders")
# The report has a script of its own. In a sandbox it cannot act as one of the app's pages.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; img-src data: blob:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)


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


@router.get("/projects/{key}/files/{name:path}")
def download(project: OpenProject, name: str) -> Response:
    path = project.own_file(name)
    if any(part.startswith(".") for part in path.relative_to(project.root).parts):
        raise InputError(f"The project has no file called {name}.")
    return FileResponse(path, filename=path.name, media_type="application/octet-stream")


@router.get("/projects/{key}/report.html")
def report(project: OpenProject) -> Response:
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return FileResponse(project.own_file(REPORT_FILE), headers=headers, media_type="text/html")


@router.get("/projects/{key}/shareable.html")
def shareable(project: OpenProject) -> Response:
    if not views.has_shareable(project.root):
        raise InputError("Run the study first: the page to share is made from its results.")
    return _attachment(project.root / views.SHAREABLE)


@router.get(f"/projects/{{key}}/{STUDY_FILE}")
def study_file(project: OpenProject) -> Response:
    """With whole paths, so that it runs from wherever the browser saves it."""
    with TemporaryDirectory() as scratch:
        study = project.study.model_copy(update={"loaded_from": None})
        study.save(path := Path(scratch, STUDY_FILE))
        return _attachment(path)


@router.get("/projects/{key}/extracted.csv")
def extracted(project: OpenProject) -> Response:
    with TemporaryDirectory() as scratch:
        api.extract(project.study, path := Path(scratch, "extracted.csv"))
        return _attachment(path)


def _attachment(path: Path) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
    return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)
