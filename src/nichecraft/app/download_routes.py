"""Downloads. Each is made from what its page shows, applied or not."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from nichecraft.app import downloads, views, work
from nichecraft.app.forms import Form
from nichecraft.app.job_routes import start_run
from nichecraft.app.jobs import Job
from nichecraft.app.project import Entered, OpenProject, Project
from nichecraft.app.rendering import refresh
from nichecraft.app.steps import step_called
from nichecraft.errors import InputError, unknown
from nichecraft.files import file_stem, write_csv
from nichecraft.maps.labelled import write_labelled
from nichecraft.study.file import STUDY_FILE
from nichecraft.workspace.folder import OUTPUTS, REPORT_FILE

router = APIRouter(prefix="/projects/{key}")
_BYTES = "application/octet-stream"
# The report has a script of its own. In a sandbox it cannot act as one of the app's pages.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; img-src data: blob:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)


@router.post("/report/update")
def update_report(project: OpenProject) -> None:
    """Before a download: apply what the last step shows, and write the report again if it must."""
    with project.turn:
        if (form := Form(project, step_called("report"))).draft:
            project.require_idle()
            form.apply()
        if downloads.report_is_behind(project.study) and not project.is_busy:
            start_run(project)


@router.get("/files/{name:path}")
def download(
    project: OpenProject, name: str, threshold: Annotated[float | None, Query(ge=0, le=1)] = None
) -> Response:
    if not name.endswith(".tif"):
        _await_report(project)
    path = project.own_file(name)
    within = path.relative_to(project.root)
    if any(part.startswith(".") for part in within.parts):
        raise InputError(f"The project has no file called {name}.")
    if path.suffix != ".tif" or not within.is_relative_to(OUTPUTS):
        return FileResponse(path, filename=downloads.name_for(project, within), media_type=_BYTES)
    if threshold is not None:  # called as a run would call it
        within = Path(*(part for part in within.parent.parts if part != "1_con"))
        within = within / "2_bin" / str(threshold) / path.name
    return _made(
        downloads.name_for(project, within),
        lambda out: write_labelled(path, out, downloads.tags_for(within), threshold),
    )


@router.get("/report.html")
def report(project: OpenProject) -> Response:
    _await_report(project)
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return FileResponse(project.own_file(REPORT_FILE), headers=headers, media_type="text/html")


@router.get("/shareable.html")
def shareable(project: OpenProject) -> Response:
    _await_report(project)
    if not views.has_shareable(project.root):
        raise InputError("Run the study first: the page to share is made from its results.")
    name = downloads.name_for(project, Path(views.SHAREABLE.name))
    return FileResponse(project.root / views.SHAREABLE, filename=name, media_type=_BYTES)


@router.post("/figures")
def draw_figures(project: OpenProject, posted: Entered) -> Response:
    """They obey the last step as the report does, so a run may have to come first."""
    format = next(iter(posted.get("format", ())), "")
    if format not in downloads.FIGURE_FORMATS:
        raise unknown("format of figures", format, downloads.FIGURE_FORMATS)
    with project.turn, project.lock:
        project.require_idle()
        Form(project, step_called("report")).apply()
        study = project.study
        must_run = downloads.report_is_behind(study) or not views.has_shareable(project.root)
        project.job = Job("The drawing", "report", work.figures_job, study, format, must_run)
    return refresh()


@router.get("/figures_{format}.zip")
def figures(project: OpenProject, format: str) -> Response:
    if format not in downloads.figures_drawn(Form(project, step_called("report")).study()):
        raise InputError("Draw the figures first: there are none of the study as it is now.")
    path = views.figures_in(format)
    name = downloads.name_for(project, Path(path.name))
    return FileResponse(project.root / path, filename=name, media_type=_BYTES)


@router.get(f"/{STUDY_FILE}")
def study_file(project: OpenProject) -> Response:
    """With whole paths, so that it runs from wherever the browser saves it."""
    study = Form(project, step_called("report")).study()
    return _made(STUDY_FILE, study.model_copy(update={"loaded_from": None}).save)


@router.get("/extracted.csv")
def extracted(project: OpenProject, species: str | None = None) -> Response:
    study = Form(project, step_called("background")).study()
    if study.report.hide_places:
        raise InputError("This table would give away the places that the study hides.")
    shown = project.previewer.prepared(study, species)
    table = shown.table_of(shown.final_rows())
    return _made(f"{file_stem(shown.name)}_extracted.csv", lambda out: write_csv(out, table))


def _await_report(project: Project) -> None:
    """An earlier report may show places that are now to be hidden, so it never stands in."""
    if (job := project.job) and project.is_busy and downloads.report_is_behind(project.study):
        job.wait()
    if downloads.report_is_behind(project.study):
        raise InputError("The report's settings have changed since it was written. Run again.")


def _made(name: str, write: Callable[[Path], None]) -> Response:
    scratch = Path(mkdtemp())
    try:
        write(scratch / name)
    except BaseException:
        shutil.rmtree(scratch)
        raise
    tidy = BackgroundTask(shutil.rmtree, scratch)
    return FileResponse(scratch / name, filename=name, media_type=_BYTES, background=tidy)
