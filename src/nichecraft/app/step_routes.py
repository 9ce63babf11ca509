"""A step's page, what is entered on it, its preview, and what its buttons do.

A page sends only the controls that were edited, and says which revision of its form it shows. So
one that has grown old, in another tab, cannot take back what it has not seen.
"""

from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel

from nichecraft.app import checks, panels
from nichecraft.app.forms import Form
from nichecraft.app.history import Entries
from nichecraft.app.job_routes import start_audit, start_run
from nichecraft.app.labels import label_of
from nichecraft.app.problems import Problem
from nichecraft.app.project import Entered, OpenProject
from nichecraft.app.rendering import go_to, refresh, respond
from nichecraft.app.steps import FIRST, STEPS, step_called
from nichecraft.errors import NichecraftError
from nichecraft.phrases import in_words

router = APIRouter(prefix="/projects/{key}")
Action = Literal["apply", "next", "run", "audit", "reset", "discard"]
Revision = Annotated[str, Header()]
_BEHIND = "The project had changed since this page was shown. This is how it stands now."


class Edit(BaseModel):
    before: Entries
    after: Entries
    goes_on: bool = False
    """More of the same typing, which is undone with the rest of it."""


@router.get("/revision")
def present_revision(project: OpenProject) -> str:
    return project.revision


@router.post("/history/{move}")
def undo_or_redo(
    project: OpenProject, move: Literal["undo", "redo"], project_revision: Revision
) -> Response:
    with project.turn:
        if project_revision != project.revision:
            return refresh(_BEHIND)
        project.travel(move)
    return refresh()


@router.get("/{name}")
def step_page(project: OpenProject, name: str) -> Response:
    with project.turn:
        form = Form(project, step := step_called(name))
    project.dismiss_job_of(name)
    return respond(
        "step.html",
        project=project,
        step=step,
        here=name,
        fields=form.fields(),
        revision=form.revision,
    )


@router.post("/{name}/edit")
def enter(project: OpenProject, name: str, edit: Edit, revision: Revision) -> dict[str, Any]:
    """The answer has a `notice`, perhaps empty, if the page must be loaded again."""
    with project.turn:
        form = Form(project, step_called(name))
        is_behind, files = revision != form.revision, form.files
        entries = form.still_fitting(edit.before, edit.after) if is_behind else edit.after
        form.enter(entries, edit.goes_on)
        has_other_files, forgotten = form.files != files, form.forgotten
        if form.step is FIRST and not project.is_busy:
            _apply(form)
        answer: dict[str, Any] = {"revisions": _revisions(form)}
    if has_other_files and forgotten:
        names = in_words(f"“{label_of(name)}”" for name in forgotten)
        return answer | {
            "notice": f"These choices were made for the earlier file, and are reset: {names}."
        }
    if is_behind or has_other_files:
        return answer | {"notice": _BEHIND if is_behind else ""}
    return answer


@router.post("/{name}/preview")
def step_preview(project: OpenProject, name: str, posted: Entered) -> Response:
    with project.turn:
        revisions = _revisions(form := Form(project, step_called(name)))
    species = next(iter(posted.get("shown", ())), None)
    content, problem = {}, None
    try:
        study = form.study()
        if form.draft:
            checks.require_runnable(form, study)
        content = panels.content(project, form.step, study, species)
    except (NichecraftError, OSError) as error:
        problem = checks.problem_of(form, error)
    if problem and form.draft:  # the map must stay, to draw the polygon that a method still lacks
        with suppress(NichecraftError, OSError):
            content = panels.content(project, form.step, form.applied, species) | {"as_applied": 1}
    response = respond(
        "preview.html",
        project=project,
        step=form.step,
        problem=problem,
        drafted=bool(form.draft),
        stale=panels.changes_since(project, "results"),
        **content,
    )
    response.headers.update(revisions)
    return response


@router.post("/{name}/{action}")
def act(project: OpenProject, name: str, action: Action, revision: Revision) -> Response:
    with project.turn:
        form = Form(project, step := step_called(name))
        following = go_to(f"{project.url}/{STEPS[(STEPS.index(step) + 1) % len(STEPS)].name}")
        if revision != form.revision:
            return following if action == "next" else refresh(_BEHIND)
        problem = None
        if action == "reset":
            form.reset()
        elif action == "discard":
            form.discard()
        else:
            problem = _apply(form)
        if not problem and action in ("run", "audit"):
            try:
                (start_run if action == "run" else start_audit)(project)
                return go_to(f"{project.url}/{'results' if action == 'run' else 'audit'}")
            except NichecraftError as error:
                problem = checks.problem_of(form, error)
    if problem:
        return respond("state.html", problem=problem, drafted=bool(form.draft))
    return following if action == "next" else refresh()


def _revisions(form: Form) -> dict[str, str]:
    return {"revision": form.revision, "project-revision": form.project.revision}


def _apply(form: Form) -> Problem | None:
    if not form.draft:
        return None
    try:
        form.project.require_idle()
    except NichecraftError as error:
        return Problem(error.message)
    if not (problem := checks.refusal(form)):
        form.apply()
    return problem
