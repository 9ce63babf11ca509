"""The task that validates, fits and explains one species."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, OutputError, TooFewRecords
from nichecraft.files import write_text
from nichecraft.fitting import explanation
from nichecraft.fitting.fit import Fit
from nichecraft.fitting.learners import learner_for
from nichecraft.fitting.null_model import null_test
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.saved import SavedModel
from nichecraft.fitting.settings import Evaluation
from nichecraft.fitting.transfer import across_ranges, truncated_responses
from nichecraft.fitting.validation import HeldOut, validate
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.comparison import at_most, scoring_rows
from nichecraft.sampling.training import Sampling
from nichecraft.seeds import derive_seed
from nichecraft.study.results import FEW_SITES, Folds, Modelled, SpeciesResult
from nichecraft.study.settings import Study
from nichecraft.study.species import Prepared, Setting, Species, prepare, reduced

_PROBES = 300
_SHOWN_POINTS = 1500


@dataclass(frozen=True, eq=False)
class Plan:
    """The settings that the analysis reads. No other setting can make it stale."""

    setting: Setting
    recipe: Recipe
    final_model: str | None
    evaluation: Evaluation

    @property
    def can_be_saved(self) -> bool:
        return all(learner.can_be_saved for learner in self.recipe.learners)


def recipe_of(study: Study) -> Recipe:
    learners = (
        learner_for(name, study.estimators.get(name), study.parameters.get(name, {}), study.tuning)
        for name in study.models
    )
    constraint = None if study.constraint == "none" else study.constraint
    return Recipe(tuple(learners), Sampling(), constraint, study.ensemble, study.threshold)


def analyse(plan: Plan, job: tuple[Species, str]) -> SpeciesResult:
    """Model a species and save it to a file. Whatever goes wrong concerns this species alone."""
    species, model_file = job
    counted = SpeciesResult(
        species.name,
        "ok",
        None,
        species.records.occupied_sites,
        int(species.records.present.sum()),
        int((~species.records.present).sum()),
    )
    try:
        modelled, model = _model(plan, species)
        if plan.can_be_saved:
            model.save(model_file)
        _write_lambdas(model, Path(model_file))
    except TooFewRecords as error:
        return replace(counted, status="skipped", reason=str(error))
    except OutputError:
        raise
    except Exception as error:
        logging.getLogger("nichecraft").debug("%s failed", species.name, exc_info=True)
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return replace(counted, status="failed", reason=reason)
    return replace(counted, modelled=modelled, unsaved_model=None if plan.can_be_saved else model)


def _model(plan: Plan, species: Species) -> tuple[Modelled, SavedModel]:
    prepared = prepare(plan.setting, species)
    evidence, partition, seed = prepared.evidence, prepared.partition, prepared.seed
    recipe = replace(
        plan.recipe, sampling=replace(plan.recipe.sampling, bias=prepared.correction.bias)
    )
    test = scoring_rows(evidence)
    held_out = validate(recipe, evidence, partition, seed, test)
    metrics = {name: held_out.summary(name) for name in recipe.names}
    final = plan.final_model or next(iter(recipe.ensembling.rules), None)
    final = final or max(metrics, key=lambda name: metrics[name]["auc"])

    fit, training = recipe.fit_with_rows(evidence, partition, derive_seed(seed, "final"))
    rows = replace(training.sample, X=training.at_held_values())
    curves = explanation.response_curves(fit.score, rows, fit.variables)
    curves = {name: curve for name, curve in curves.items() if name not in fit.held}
    importance = explanation.permutation_importance(fit.score, rows, fit.variables, seed)
    numeric = {
        name: curve
        for name, curve in curves.items()
        if name in evidence.variables.names and name not in evidence.variables.categorical
    }
    simpler = {}
    if recipe.sampling.bias.method != "none":
        simpler["correction"] = replace(recipe, sampling=Sampling())
    if recipe.constraint:
        simpler["constraint"] = replace(recipe, constraint=None)
    evaluation = plan.evaluation
    few = evidence.records.occupied_sites < FEW_SITES
    wants_null = evaluation.null_test == "always" or (evaluation.null_test == "auto" and few)
    modelled = Modelled(
        final_model=final,
        bias=prepared.correction.bias.method,
        bias_reason=prepared.correction.reason,
        group=species.group_name if len(evidence.group) else "",
        group_sites=len(np.unique(evidence.group.site)),
        background_rows=int((~rows.present).sum()),
        variables=evidence.variables,
        reduction=prepared.reduction,
        area=prepared.area,
        folds=_folds(prepared, test, held_out, final),
        metrics=metrics,
        survey_metrics=_survey_metrics(fit, prepared, species.survey),
        thresholds={name: model.thresholds for name, model in fit.models.items()},
        details={name: model.details for name, model in fit.models.items()},
        curves=curves,
        importance=importance,
        without={
            step: validate(other.only(final), evidence, partition, seed, test).summary(final)
            for step, other in simpler.items()
        },
        ranges=across_ranges(recipe, final, evidence, np.array(species.ranges), seed),
        truncated=tuple(truncated_responses(numeric, importance[final], final)),
        ranges_of_values=_ranges_of_values(prepared.unreduced),
        jackknife=explanation.jackknife(recipe, evidence, partition, seed)
        if evaluation.jackknife
        else {},
        null_test=null_test(recipe, final, evidence, partition, evaluation.null_replicates, seed)
        if wants_null
        else None,
        notes=prepared.notes,
    )
    return modelled, _saved(species.name, prepared, fit, final, training.sample)


def _folds(prepared: Prepared, test: Sample, held_out: HeldOut, model: str) -> Folds:
    shown = Sample.join(*(_some_of(test[test.present == side]) for side in (True, False)))
    presences, others = [
        np.bincount(held_out.fold, held_out.present == side).astype(int) for side in (True, False)
    ]
    label = prepared.partition.label(shown)
    return Folds(
        prepared.partition,
        presences,
        others,
        np.array(held_out.fold_aucs(model)),
        shown.centre,
        shown.present,
        label,
    )


def _some_of(sample: Sample) -> Sample:
    return sample[np.random.default_rng(0).permutation(len(sample))[:_SHOWN_POINTS]]


def _survey_metrics(
    fit: Fit, prepared: Prepared, survey: Sample | None
) -> dict[str, dict[str, float]]:
    if survey is None or len(np.unique(survey.present)) < 2:
        return {}
    survey = replace(survey, X=reduced(survey.X, prepared.unreduced.variables, prepared.reduction))
    scored = HeldOut.of(survey, [(fit, np.arange(len(survey)))])
    return {name: scored.summary(name) for name in fit.models}


def _saved(name: str, prepared: Prepared, fit: Fit, final: str, rows: Sample) -> SavedModel:
    whole = prepared.unreduced.select(prepared.reduction.inputs)
    probe, reference = (
        at_most(_elsewhere(whole), _PROBES),
        rows.X[:, : len(prepared.reduction.outputs)],
    )
    return SavedModel(
        name, whole.variables, prepared.reduction, fit, final, reference, probe.centre, probe.X
    )


def _elsewhere(evidence: Evidence) -> Sample:
    return (
        evidence.records[~evidence.records.present]
        if evidence.has_absences
        else evidence.background
    )


def _ranges_of_values(evidence: Evidence) -> Floats:
    sides = evidence.records.presences, _elsewhere(evidence)
    return np.hstack([np.percentile(side.X, [0, 5, 50, 95, 100], axis=0).T for side in sides])


def _write_lambdas(model: SavedModel, beside: Path) -> None:
    """For maxent.jar and its kin, if the final model is one that they can replay."""
    lambdas = model.fit.models[model.final].lambdas
    if (
        lambdas
        and lambdas.is_writable
        and set(lambdas.predictors) <= set(model.inputs.names)
        and not model.inputs.labels
    ):
        write_text(beside.with_suffix(".lambdas"), lambdas.text())
