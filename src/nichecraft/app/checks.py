"""What a run would refuse, found while a change can still be mended beside its field."""

from contextlib import suppress

from nichecraft.app.forms import Form, lacking
from nichecraft.app.previews.previewer import Previewer
from nichecraft.app.problems import Problem
from nichecraft.app.steps import FIRST, STEPS
from nichecraft.errors import NichecraftError, message_of
from nichecraft.stages.map import planned_maps
from nichecraft.stages.recipes import recipe_of
from nichecraft.study.settings import Study


def require_runnable(form: Form, study: Study) -> None:
    if form.step is STEPS[-1]:  # nothing there can stop a run
        return
    recipe_of(study)
    previewer = form.project.previewer
    if not lacking(study):
        planned_maps(study, previewer.inputs(study))
    elif faults := _unreadable(previewer, study):
        raise next(iter(faults.values()))


def refusal(form: Form) -> Problem | None:
    """Why the draft cannot be applied.

    A fault may stand only if it can be mended on another step once this is applied, as a new file's
    columns can; or if the study has it already.
    """
    try:
        study = form.study()
    except NichecraftError as error:
        return problem_of(form, error)
    if (fault := _fault(form, study)) is None:
        return None
    problem = problem_of(form, fault)
    is_elsewhere = problem.setting not in form.entries
    if form.has_new_files and (is_elsewhere or form.step is FIRST):
        return None
    before = _fault(form, form.applied)
    if before and (is_elsewhere or message_of(before) == message_of(fault)):
        return None
    return problem


def problem_of(form: Form, error: Exception) -> Problem:
    """An error that names no setting is laid at a file that cannot be read, else at the draft."""
    suspects = list(form.draft)
    with suppress(NichecraftError):
        suspects[:0] = _unreadable(form.project.previewer, form.study())
    return Problem.of(error, suspects)


def _fault(form: Form, study: Study) -> Exception | None:
    try:
        require_runnable(form, study)
        if form.step.preview and not lacking(study):
            form.step.preview(form.project.previewer, study, None)
    except (NichecraftError, OSError) as error:
        return error
    return None


def _unreadable(previewer: Previewer, study: Study) -> dict[str, Exception]:
    """By input. Reading the records takes the layers' names, so the layers come first."""
    for name, read in (("predictors", previewer.layers), ("records", previewer.species)):
        try:
            if name not in lacking(study):
                read(study)
        except (NichecraftError, OSError) as error:
            return {name: error}
    return {}
