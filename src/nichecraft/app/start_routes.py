"""The first screen: the demo, a new project, or one that exists."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from nichecraft.app.job_routes import start_run
from nichecraft.app.problems import Problem
from nichecraft.app.project import AllProjects, OpenProject, Project, unused
from nichecraft.app.rendering import go_to, html, respond
from nichecraft.commands.demo import write_demo
from nichecraft.errors import InputError, NichecraftError
from nichecraft.study.file import STUDY_FILE
from nichecraft.workspace.folder import RESULTS_FILE

router = APIRouter()
Typed = Annotated[str, Form()]


@router.get("/")
def first_screen(projects: AllProjects) -> Response:
    if (projects.home / STUDY_FILE).is_file():
        return RedirectResponse(_landing(projects.at(projects.home)))
    return start(projects)


@router.get("/start")
def start(projects: AllProjects) -> Response:
    home = projects.home
    is_empty = not any(home.glob("[!.]*"))
    return respond(
        "start.html",
        projects=[one for one in projects.by_key.values() if (one.root / STUDY_FILE).is_file()],
        suggested=home if is_empty else unused(shelf(home) / "my-study"),
    )


@router.get("/report.css")
def report_style() -> Response:
    return Response(html("report.css"), media_type="text/css")


@router.get("/projects/{key}")
def project_home(project: OpenProject) -> Response:
    return RedirectResponse(_landing(project))


@router.post("/demo")
def open_demo(projects: AllProjects) -> Response:
    def make(root: Path) -> Project:
        write_demo(root).save(root / STUDY_FILE)
        start_run(project := projects.at(root))
        return project

    return _entered("demo", make, unused(shelf(projects.home) / "nichecraft-demo"))


@router.post("/create")
def create(projects: AllProjects, folder: Typed = "") -> Response:
    return _entered("new", projects.create, projects.path(folder) if folder.strip() else None)


@router.post("/open")
def open_project(projects: AllProjects, folder: Typed = "") -> Response:
    return _entered("existing", projects.open, projects.path(folder) if folder.strip() else None)


def _entered(field: str, enter: Callable[[Path], Project], root: Path | None) -> Response:
    try:
        if root is None:
            raise InputError("Name a folder.")
        return go_to(_landing(enter(root)))
    except NichecraftError as error:
        return respond("state.html", problem=Problem(error.message, field))


def shelf(home: Path) -> Path:
    """Where new projects go: never inside another."""
    return home.parent if (home / STUDY_FILE).exists() else home


def _landing(project: Project) -> str:
    has_results = project.is_busy or (project.root / RESULTS_FILE).exists()
    return f"{project.url}/{'results' if has_results else 'project'}"
