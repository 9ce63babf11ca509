"""A whole study, from its inputs to its maps, tables and report."""

from collections import Counter
from pathlib import Path
from typing import Any

from nichecraft.commands.audit import retire_audit_of_other_data
from nichecraft.commands.copies import retire_unused_copies
from nichecraft.commands.estimate import estimate, require_room
from nichecraft.commands.opening import OpenStudy
from nichecraft.errors import InputError, listing
from nichecraft.files import file_stems
from nichecraft.fitting.recipe import Recipe
from nichecraft.maps.settings import OF_REPLICATES
from nichecraft.messages import Message
from nichecraft.phrases import counted
from nichecraft.report import write_report
from nichecraft.report.future_caveats import understood
from nichecraft.report.wording import caveats
from nichecraft.results.finished import FinishedRun
from nichecraft.results.privacy import anonymous
from nichecraft.results.tables import write_findings, write_tables
from nichecraft.stages.analysis import Plan, SpeciesResult, analyse
from nichecraft.stages.audit import Auditor
from nichecraft.stages.change import FitSources
from nichecraft.stages.map import Mapper, planned_maps
from nichecraft.stages.recipes import recipe_of
from nichecraft.stages.species_files import SpeciesFiles
from nichecraft.stages.surveys import fit_across_species, with_shared_folds
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import (
    AUDIT_FILE,
    ODMAP_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    SUPERSEDED,
)
from nichecraft.workspace.withdrawing import withdraw
from nichecraft.workspace.workspace import Task, Workspace

_LESS = Message("less", "`maps.extent=area`, `maps.models=final` or `maps.compress=always`")


def run_study(study: Study, workspace: Workspace) -> FinishedRun:
    recipe, folder = recipe_of(study), workspace.folder
    opened = OpenStudy.read(study, workspace, (RESULTS_FILE, AUDIT_FILE, REPORT_FILE, ODMAP_FILE))
    study, inputs = opened.study, opened.inputs
    folder.require_no_result_is_input()
    maps = planned_maps(study, inputs)
    needed = estimate(study, inputs, workspace.workers.count)
    require_room(needed.disk_bytes - folder.bytes_written(), folder.root, _LESS)
    if needed.is_long:
        workspace.progress(Message("long_run", "From scratch, this run takes {it}.", it=needed), 1)
    if read_as := understood(maps):
        opened.notices.append(read_as)
        if needed.is_long:  # a misreading should not wait for the end
            workspace.progress(Message("understood", "{text}", text=read_as), 1)

    stems, hide_places = file_stems(inputs.species), study.report.hide_places
    is_dated = inputs.predictors and inputs.predictors.periods and study.maps.models != "none"
    replicates = bool(maps.futures or is_dated or OF_REPLICATES.intersection(study.maps.extras))
    files = {
        name: SpeciesFiles.of(folder, stems[name], hide_places, replicates)
        for name in inputs.chosen
    }
    species = _analyse(opened, recipe, files)
    modelled = {name: one.modelled for name, one in species.items() if one.modelled}
    saved = {name: folder.located(Path(files[name].model)) for name in modelled}
    fitted: dict[str, FitSources] = {}
    for name, path in saved.items():
        refits = folder.located(Path(files[name].replicates)) if replicates else None
        fitted[name] = (
            species[name].unsaved_model or path,
            species[name].unsaved_replicates or refits,
        )
    Mapper(study, inputs, modelled, workspace, maps).run(fitted)
    maps.notices = [*opened.notices, *_notices(recipe, species), *maps.notices]
    results = FinishedRun(
        folder=folder.root,
        study=study,
        inputs=inputs,
        species=species,
        model_files=saved,
        **vars(maps),
    )
    results.caveats = caveats(results)

    write_findings({name: one.findings for name, one in species.items()}, hide_places, workspace)
    write_tables(results, workspace)
    write_report(results, workspace)
    opened.record(_choices(anonymous(results) if hide_places else results))
    retire_unused_copies(workspace)
    workspace.publish(tidy=True)
    results.move(folder.published)
    results.remember_run()
    if hide_places:
        results.notices += withdraw(folder)
    if moved := len(folder.superseded):
        results.notices.append(
            f"Moved {counted(moved, 'file')} of an earlier run to {folder.root / SUPERSEDED}."
        )
    return results


def _analyse(
    opened: OpenStudy, recipe: Recipe, files: dict[str, SpeciesFiles]
) -> dict[str, SpeciesResult]:
    study, workspace = opened.study, opened.workspace
    common, cases = opened.cases()
    opened.record_unless_there()
    retire_audit_of_other_data(opened, common, cases)
    joints = opened.joint_models(recipe, common, cases)
    cases, reads = with_shared_folds(cases, common), (common, recipe, study.evaluation.corrections)
    parts = fit_across_species(cases, joints, reads, workspace)
    auditor = Auditor(study.audit, opened.inputs.cleaning)
    plan = Plan(common, recipe, study.final_model, study.evaluation, auditor)
    tasks = [
        Task(
            analyse,
            plan,
            (case, joints.get(case.kin), parts.get(case.species.name), own),
            own.paths,
        )
        for case, own in zip(cases, files.values(), strict=True)
    ]
    analysed = workspace.run("Fitting and validating", tasks)
    failures = {one.reason for one in analysed if one.is_failure}
    # One cause for every species is a fault of the study.
    if len(failures) == 1 and not any(one.modelled for one in analysed):
        raise InputError(failures.pop())
    return dict(zip(files, analysed, strict=True))


def _notices(recipe: Recipe, species: dict[str, SpeciesResult]) -> list[str]:
    notices = []
    if foreign := [learner.name for learner in recipe.learners if not learner.can_be_saved]:
        notices.append(
            f"{listing(foreign)} is not a nichecraft model, so the fitted models are not saved."
        )
    # What holds for every species is said once.
    modelled = [one.modelled for one in species.values() if one.modelled]
    counts = Counter(note for one in modelled for note in one.notes)
    return notices + [note for note, count in counts.items() if count == len(modelled)]


def _choices(results: FinishedRun) -> dict[str, Any]:
    choices = {}
    for name, modelled in results.modelled.items():
        choices[name] = chosen = {
            "bias": modelled.correction.method,
            "final_model": modelled.final_model,
            "partition": modelled.validation.folds.partition.description,
        }
        if area := modelled.setup.area:
            chosen["area"] = area.description
        if modelled.setup.group:
            chosen["target_group"] = modelled.setup.group
    return choices
