"""One species, taken through the stages from preparing to the audit."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from nichecraft import storage
from nichecraft.arrays import distinct
from nichecraft.diagnostics import Finding, quick_findings
from nichecraft.errors import InputError, OutputError, TooFewRecords
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import SavedModel
from nichecraft.fitting.settings import Evaluation
from nichecraft.fitting.surveys import SurveyPart
from nichecraft.maps.reach import Reach
from nichecraft.models.occupancy.detection import Detection
from nichecraft.predictors.collinearity import Reduction
from nichecraft.sample import Variables
from nichecraft.sampling.area import Area
from nichecraft.scale import Scale
from nichecraft.stages.audit import Auditor
from nichecraft.stages.correct import Choice
from nichecraft.stages.explain import Checks, Extent, Responses, checks, extent_of, responses
from nichecraft.stages.fit import FinalFit, saved_model
from nichecraft.stages.joint import Joint
from nichecraft.stages.prepare.cases import Case
from nichecraft.stages.prepare.species import Common, Prepared
from nichecraft.stages.replicate import Replication
from nichecraft.stages.species_files import SpeciesFiles
from nichecraft.stages.surveys import fitted_survey_of
from nichecraft.stages.train import RecordModels
from nichecraft.stages.validate import Validation, score
from nichecraft.storage import Stored
from nichecraft.workspace.store import stage


@dataclass(frozen=True, eq=False)
class Plan:
    """The settings that are the same for every species."""

    common: Common
    recipe: Recipe
    final_model: str | None
    evaluation: Evaluation
    auditor: Auditor


@dataclass(frozen=True, eq=False)
class Setup(Stored, kind="setup"):
    """What a report says of a species' preparation."""

    variables: Variables
    reduction: Reduction
    area: Area | None
    group: str
    group_sites: int
    group_was_capped: bool
    """Whether a dominant species was thinned in the group."""
    group_share: float
    """The share of a very large group's records that was used."""
    why_no_group: str
    """A clause on a target group that was on offer, but was not used."""

    @classmethod
    def of(cls, prepared: Prepared, group_name: str) -> "Setup":
        stored, group = prepared.stored, prepared.evidence.group
        return cls(
            prepared.evidence.variables,
            stored.reduction,
            stored.area,
            group_name if len(group) else "",
            len(distinct(group.site)),
            stored.group.was_capped,
            stored.group.share,
            stored.group.why_unused,
        )


@dataclass(frozen=True, eq=False)
class Modelled(Stored, kind="modelled"):
    """What each stage found for a species that could be modelled."""

    final_model: str
    setup: Setup
    correction: Choice
    validation: Validation
    fit: FinalFit
    responses: Responses
    checks: Checks
    extent: Extent | None
    notes: tuple[str, ...]

    @property
    def reach(self) -> Reach | None:
        return self.extent.reach if self.extent else None

    @property
    def scale(self) -> Scale:
        return self.fit.scales[self.final_model]

    @property
    def detection(self) -> Detection | None:
        return self.fit.detections.get(self.final_model)

    @property
    def scores(self) -> dict[str, float]:
        return self.validation.metrics[self.final_model]

    @property
    def beats_chance(self) -> bool | None:
        """None if the study switched the null test off."""
        return self.checks.null_test.is_passed if self.checks.null_test else None

    @property
    def fails_null_test(self) -> bool:
        return self.beats_chance is False


@dataclass(frozen=True, eq=False, repr=False)
class SpeciesResult(Stored, kind="species_result"):
    name: str
    status: Literal["ok", "skipped", "failed"]
    reason: str | None
    presences: int
    """Occupied cells, or sites of a table."""
    records: int
    absences: int
    modelled: Modelled | None = None
    findings: tuple[Finding, ...] = ()
    unsaved_model: SavedModel | None = None
    """The fitted model, if it holds a classifier that cannot be saved."""
    unsaved_replicates: Replicates | None = None

    def __repr__(self) -> str:
        return f"<{self.name}: {self.reason or self.status}, {self.records:,} records>"

    @property
    def is_failure(self) -> bool:
        return self.status == "failed"


def analyse(
    plan: Plan, job: tuple[Case, Joint | None, SurveyPart | None, SpeciesFiles]
) -> SpeciesResult:
    """Model a species and write its files. Whatever goes wrong concerns this species alone."""
    case, auditor = job[0], plan.auditor
    name, records = case.species.name, case.species.records
    presences = int(records.present.sum())
    result = SpeciesResult(
        name, "ok", None, records.occupied_sites, presences, len(records) - presences
    )
    try:
        try:
            return _through_the_stages(plan, *job, result)
        except TooFewRecords as error:
            findings = quick_findings(auditor.unprepared(case, plan.common), auditor.settings)
            return replace(result, status="skipped", reason=error.message, findings=tuple(findings))
    except OutputError:
        raise
    except InputError as error:
        return replace(result, status="failed", reason=error.message)
    except Exception as error:
        logging.getLogger("nichecraft").debug("%s failed", name, exc_info=True)
        return replace(result, status="failed", reason=f"{type(error).__name__}: {error}")


def _through_the_stages(
    plan: Plan,
    case: Case,
    joint: Joint | None,
    part: SurveyPart | None,
    files: SpeciesFiles,
    result: SpeciesResult,
) -> SpeciesResult:
    evaluation = plan.evaluation
    models = RecordModels.of(plan.common, plan.recipe, evaluation.corrections, case, joint)
    prepared, choice, scorable = models.prepared, models.choice, models.scorable
    folding = replace(models.folding, survey=fitted_survey_of(case, models, part))
    recipe = folding.recipe
    survey = prepared.with_its_predictors(case.survey)

    metrics = score(folding, tuple(recipe.names))
    final = plan.final_model or next(iter(recipe.ensembling.rules), None)
    final = final or max(metrics, key=lambda name: metrics[name]["auc"])

    rows = models.rows
    fit = folding.final_fit(models.trained, rows.training)
    validation = Validation(
        metrics,
        folding.folds(final),
        len(folding.test) < len(scorable),
        folding.held_out.reliability(final),
        folding.survey_scores(final),
    )

    alone = folding if recipe.names == [final] else replace(folding, recipe=recipe.only(final))
    replication, extent = Replication(folding, scorable, evaluation.bootstrap), None
    if plan.common.predictors:
        extent = extent_of(prepared, replication, final, bool(files.replicates))
    modelled = Modelled(
        final,
        Setup.of(prepared, case.group_name),
        choice,
        validation,
        FinalFit.of(fit, rows, choice.left_to_score(survey)),
        responses(prepared, replication, fit, rows, final, evaluation.jackknife),
        checks(prepared, alone, scorable, metrics[final]["auc"], evaluation),
        extent,
        (*prepared.stored.notes, *filter(None, [models.test_note])),
    )

    lambdas = fit.models[final].lambdas
    subject = replace(
        plan.auditor.subject(case, prepared, recipe.sampling),
        importance=modelled.responses.importance[final],
        detection=modelled.detection.per_visit[0] if modelled.detection else None,
        coefficients=sum(feature.weight != 0 for feature in lambdas.features) if lambdas else None,
    )
    findings = stage(quick_findings)(subject, plan.auditor.settings)
    result = replace(result, modelled=modelled, findings=tuple(findings))

    model = saved_model(prepared, fit, final, rows)
    files.write(model, rows, folding.held_out, prepared.partition)
    if not recipe.can_be_saved:
        return replace(result, unsaved_model=model, unsaved_replicates=replication.replicates)
    model.save(files.model)
    if files.replicates:
        storage.save(replication.replicates, Path(files.replicates))
    return result
