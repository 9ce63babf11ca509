"""Starting, watching and cancelling long work."""

import hashlib
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from nichecraft.app import views, work
from nichecraft.app.controls import Control
from nichecraft.app.fields import FormField
from nichecraft.app.file_choices import for_other_records
from nichecraft.app.forms import lacking, tidied
from nichecraft.app.jobs import Job
from nichecraft.app.problems import Problem
from nichecraft.app.project import Entered, OpenProject, Project
from nichecraft.app.rendering import go_to, refresh, respond
from nichecraft.errors import InputError, NichecraftError
from nichecraft.fingerprints import stamp
from nichecraft.records import GbifQuery
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import OCCURRENCES, RESULTS_FILE, USUAL_RECORDS, finish_publishing

router = APIRouter(prefix="/projects/{key}")
TO_FETCH = "from_a_name"
_GBIF = [Control.of(GbifQuery, f"gbif.{name}") for name in GbifQuery.model_fields]


def start_run(project: Project, goes_on: bool = False) -> None:
    with project.lock:
        if not (project.is_busy or goes_on):
            project.results_before = stamp(project.root / RESULTS_FILE)
        if (entries := project.drafts.get(TO_FETCH)) and _awaits_inputs(project):
            project.require_idle()
            project.job = Job("The run", "results", work.start_job, project.root, entries)
        else:
            project.job = Job("The run", "results", work.run_job, _ready(project))


def _awaits_inputs(project: Project) -> bool:
    """Neither fetching nor the user has given them yet."""
    study = project.study
    has_no_layers = "predictors" in lacking(study)
    return not project.has_applied or (
        has_no_layers and study.records == project.root / USUAL_RECORDS
    )


def start_audit(project: Project) -> None:
    with project.lock:
        project.job = Job("The audit", "audit", work.audit_job, _ready(project))


def _ready(project: Project) -> Study:
    project.require_idle()
    if missing := lacking(study := project.study):
        error = InputError(f"Give the {missing[0].replace('predictors', 'layers')} first.")
        error.setting = missing[0]
        raise error
    return study


@router.get("/job")
def job_status(project: OpenProject, step: str = "", watched: bool = False) -> Response:
    """A page that saw the job running is told when it ends, and keeps whatever is being typed."""
    has_ended = watched and not project.is_busy
    if has_ended:
        project.dismiss_job_of(step)
    response = respond("job.html", project=project, job=project.job, here=step)
    if has_ended:
        response.headers["HX-Trigger"] = "jobEnded"
    return response


@router.post("/job/cancel")
def cancel(project: OpenProject) -> Response:
    """A run that has replaced the last results must go on, or there would be none to see."""
    if not (job := project.job):
        return refresh()
    job.cancel()
    finish_publishing(project.root)
    if job.step == "results" and views.await_drawing(project.root, project.results_before):
        start_run(project, goes_on=True)
        return refresh("It is too late to cancel: the run has written its results.")
    return refresh()


@router.post("/job/dismiss")
def dismiss(project: OpenProject) -> Response:
    if not project.is_busy:
        project.job = None
    return job_status(project)


@router.post("/gazetteers")
def fetch_gazetteers(project: OpenProject) -> Response:
    with project.lock:
        project.require_idle()
        project.job = Job("The download", "records", work.gazetteers_job, project.study)
    return refresh()


@router.get("/gbif")
def gbif_page(project: OpenProject) -> Response:
    defaults = {control.name: control.written(control.default, project.root) for control in _GBIF}
    entries = defaults | project.drafts.get("gbif", {})
    fields = [FormField.of(control, entries[control.name]) for control in _GBIF]
    has_records = "records" not in lacking(project.study)
    return respond(
        "gbif.html", project=project, here="records", fields=fields, has_records=has_records
    )


@router.post("/gbif")
def fetch(project: OpenProject, posted: Entered) -> Response:
    entries = tidied(_GBIF, posted)
    project.set_draft("gbif", entries)

    def use(outcome: tuple[dict[str, Path], str]) -> str:
        files, notice = outcome
        changes: dict[str, Any] = dict(files)
        if "target_group" in files:
            changes["use_target_group"] = True
        study = for_other_records(project.study) if "records" in files else project.study
        project.apply(study.changed(**changes), "Fetched from GBIF")
        return notice

    try:
        asked = {
            one.name.partition(".")[2]: one.read(entries[one.name], project.root)
            for one in _GBIF
            if entries[one.name]
        }
        if "own" in posted:
            task: tuple[Any, ...] = (
                work.effort_job,
                project.study,
                asked,
                project.root / OCCURRENCES,
            )
        else:
            query = GbifQuery.checked("gbif", **asked)
            # The same request gets the same folder, and so goes on where it was cut off.
            name = hashlib.sha256(query.model_dump_json().encode()).hexdigest()[:6]
            task = work.gbif_job, query, project.root / OCCURRENCES / f"gbif-{name}"
        with project.lock:
            project.require_idle()
            project.job = Job("The download", "records", *task, finish=use)
    except NichecraftError as error:
        return respond("state.html", problem=Problem.of(error))
    return go_to(f"{project.url}/records")
