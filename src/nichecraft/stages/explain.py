"""The sixth stage: what the models respond to, and their scores in context."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.figures import Map
from nichecraft.fitting.combining import combined
from nichecraft.fitting.explanation import Curve, banded_curves, held_out_importance, jackknife
from nichecraft.fitting.fit import Fit
from nichecraft.fitting.null_model import REFITS, SHIFTS, NullTest, null_test, shift_test
from nichecraft.fitting.recipe import Recipe, constrained
from nichecraft.fitting.replicates import RangeSpread
from nichecraft.fitting.scores import Scored
from nichecraft.fitting.settings import Evaluation
from nichecraft.fitting.stand_in import DEFAULT, member_of, with_member_only
from nichecraft.fitting.transfer import RangeScore, across_ranges, truncated_responses
from nichecraft.fitting.validation import HeldOut, validate
from nichecraft.maps.preview import lattice_of
from nichecraft.maps.probes import Probes
from nichecraft.maps.reach import Reach
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.bias_raster import raster_effort
from nichecraft.sampling.candidates import draw_candidates, window_around
from nichecraft.sampling.comparison import at_most
from nichecraft.sampling.training import Sampling
from nichecraft.scale import SCALE_WORDS
from nichecraft.stages.fit import FinalRows, final_seed
from nichecraft.stages.prepare.species import Prepared
from nichecraft.stages.recipes import for_each_learner, for_each_model
from nichecraft.stages.replicate import Replication
from nichecraft.stages.validate import Folding, score
from nichecraft.storage import Stored
from nichecraft.workspace.store import stage

_SKETCH_SIDE = 140
_GROUND_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Responses(Stored, kind="responses"):
    """What the models make of each predictor."""

    curves: dict[str, Curve]
    """By predictor."""
    importance: dict[str, dict[str, float]]
    jackknife: dict[str, dict[str, tuple[float, float]]]
    """By model and predictor."""
    truncated: tuple[str, ...]
    ranges_of_values: Floats
    """By unreduced predictor: the 0, 5, 50, 95 and 100% points at presences, then elsewhere."""


@dataclass(frozen=True, eq=False)
class Checks(Stored, kind="checks"):
    """The final model against chance, without each step, and across ranges."""

    null_test: NullTest | None
    without: dict[str, dict[str, float]]
    """Its held-out scores without the "correction" or the "constraint". Both go without any
    fitted "survey" too, and are then to be compared with that entry. The default goes without the
    correction as its Maxent member alone, to be compared with "other_members"."""
    uncorrected: Map | None
    ranges: tuple[RangeScore, ...]

    def beside_uncorrected(self, scores: dict[str, float]) -> dict[str, float]:
        """The scores that differ from the uncorrected ones by the correction, given the final."""
        return self.without.get("other_members") or self.without.get("survey") or scores


@dataclass(frozen=True, eq=False)
class Extent(Stored, kind="extent"):
    """Where a species' range is measured, and how sure the size of that is."""

    reach: Reach
    spread: RangeSpread
    probes: Probes | None
    """Only where the maps need the replicates."""


def responses(
    prepared: Prepared,
    replication: Replication,
    fit: Fit,
    rows: FinalRows,
    final: str,
    leave_out: bool,
) -> Responses:
    """With `leave_out`, the models are validated anew without each predictor."""
    folding = replication.folding
    curves, shares = curves_of(fit, replication, rows), importance_in_folds(folding)
    variables = folding.evidence.variables
    continuous = set(variables.names) - set(variables.categorical)
    numeric = {name: curve for name, curve in curves.items() if name in continuous}
    reads = folding.evidence, folding.partition, folding.seed
    return Responses(
        curves,
        shares,
        for_each_model(jackknife, folding.recipe, *reads) if leave_out else {},
        tuple(truncated_responses(numeric, shares[final], final)),
        _ranges_of_values(prepared.unreduced),
    )


@stage
def curves_of(fit: Fit, replication: Replication, rows: FinalRows) -> dict[str, Curve]:
    training = constrained(rows.training, fit.constraint) if fit.constraint else rows.training
    level = replace(training.sample, X=training.at_held_values())
    curves = banded_curves(fit, replication.replicates, level)
    return {name: curve for name, curve in curves.items() if name not in fit.held}


@stage
def importance_in_folds(folding: Folding) -> dict[str, dict[str, float]]:
    return held_out_importance(folding.rounds, folding.test, folding.seed)


def checks(
    prepared: Prepared, alone: Folding, scorable: Sample, auc: float, settings: Evaluation
) -> Checks:
    """`alone` tests just the final model, whose held-out AUC is `auc`."""
    of_records = replace(alone, survey=None) if alone.survey else alone
    final, simpler = alone.recipe.names[-1], dict(_simpler(of_records))
    if alone.survey and (simpler or settings.jackknife):  # those are of the records alone too
        simpler["survey"] = of_records
    without: dict[str, dict[str, float]] = {}
    plain, uncorrected = simpler.get("correction"), None
    if plain and final == DEFAULT:
        del simpler["correction"]
        recipe = with_member_only(plain.recipe, of_records.plain_rounds[0][0]).to_rank()
        plain = replace(plain, recipe=recipe)
        without = {"other_members": rank_member(of_records), "correction": rank_anew(plain)}
    if plain and prepared.stored.area:
        uncorrected = sketch(plain.recipe.to_rank(), prepared)
    chance = _against_chance(alone, scorable, settings)
    return Checks(
        replace(chance, ranks_backwards=auc <= 0.5) if chance else None,
        without | {step: score(folding, (final,))[final] for step, folding in simpler.items()},
        uncorrected,
        across_ranges(
            lambda partition: HeldOut.of(
                scorable, alone.refolded(partition, scorable).plain_rounds
            ),
            final,
            alone.evidence,
            np.array(prepared.species.ranges),
        ),
    )


@stage
def rank_member(folding: Folding) -> dict[str, float]:
    """The scores of the default's Maxent member, as it was fitted in each fold."""
    rounds = [(member_of(fit), rows) for fit, rows in folding.plain_rounds]
    return HeldOut.of(folding.test, rounds).summary(DEFAULT, Scored.rank_metrics)


@stage
def rank_anew(folding: Folding) -> dict[str, float]:
    """Scores that need no threshold, so that the folds' models need not be stored."""
    reads = folding.recipe, folding.evidence, folding.partition, folding.seed, folding.test
    return validate(*reads).summary(DEFAULT, Scored.rank_metrics)


@stage
def sketch(recipe: Recipe, prepared: Prepared) -> Map:
    """A map of the calibration area, from every so many cells."""
    predictors, area = prepared.common.predictors, prepared.stored.area
    assert predictors and area
    reduction, near = (
        prepared.stored.reduction,
        predictors.crop(window_around(area, predictors.grid)),
    )
    grid, cells, values = lattice_of(near.select(reduction.inputs), _SKETCH_SIDE)
    known = np.flatnonzero(~np.isnan(values.sum(axis=0)))
    derived = reduction.apply(values.take(known, axis=1))
    reads = prepared.evidence, prepared.partition, final_seed(prepared)
    trained, name = for_each_learner(Recipe.train, recipe, *reads), recipe.names[-1]
    fit = combined(trained, recipe.thresholding, recipe.ensembling)
    image = np.full(grid.size, np.nan, dtype=np.float16)
    image[known] = fit.predict(derived, [name], lambda: near.grid.centres(cells[known]))[name]
    words = SCALE_WORDS[fit.models[name].scale]
    source = ", from the default's Maxent member alone" if name == DEFAULT else ""
    caption = f"{words.label} without the correction{source}."
    return Map(
        caption, grid, image.reshape(grid.height, -1), words.label, "suitability", (0.0, 1.0)
    )


@stage
def extent_of(prepared: Prepared, replication: Replication, final: str, probes: bool) -> Extent:
    predictors, area = prepared.common.predictors, prepared.stored.area
    assert predictors
    sites = prepared.evidence.records.presences.one_per_site()
    reach = Reach.of(sites.centre, predictors.grid, area)
    if area and not predictors.periods:  # dated background is of all the periods
        ground = at_most(prepared.evidence.background, _GROUND_ROWS)
    else:
        ground = draw_candidates(predictors, reach.area, sites.site, _GROUND_ROWS, prepared.seed)
        ground = replace(ground, X=prepared.reduce(ground.X))
    spread = RangeSpread.of(replication.replicates, final, ground)
    return Extent(reach, spread, Probes.of(ground, reach, predictors.grid) if probes else None)


def _against_chance(alone: Folding, scorable: Sample, settings: Evaluation) -> NullTest | None:
    recipe, evidence, bias = alone.recipe, alone.evidence, alone.recipe.sampling.bias
    if settings.null_test == "never":
        return None
    if settings.null_test == "always":
        refits, final = settings.null_replicates or REFITS, recipe.names[-1]
        return stage(null_test)(
            recipe.to_rank(), final, evidence, alone.partition, refits, alone.seed
        )
    if bias.raster and not len(evidence.group):  # the only account of effort that there is
        others = scorable[~scorable.present]
        effort = others.weight * raster_effort(bias.raster, others, recipe.sampling.raster_crs)
        scorable = Sample.join(scorable.presences, others.as_background(effort))
    shifts = settings.null_replicates or SHIFTS
    return stage(shift_test)(evidence, scorable, shifts, alone.seed, tuple(bias.covariates))


def _simpler(folding: Folding) -> Iterator[tuple[str, Folding]]:
    """The same test without each step that the report shows the effect of."""
    recipe, evidence = folding.recipe, folding.evidence
    corrects = recipe.sampling.bias.chosen.corrects or recipe.sampling.replaces_bias
    if corrects and not evidence.background_is_group:
        plain = replace(recipe, sampling=Sampling(), joint=None)
        alone = replace(evidence, group=evidence.group[:0])
        yield "correction", replace(folding, recipe=plain, evidence=alone)
    if recipe.constraint:
        yield "constraint", replace(folding, recipe=replace(recipe, constraint=None))


def _ranges_of_values(evidence: Evidence) -> Floats:
    """Over the rows that a model counts: a cell once, unless it was surveyed for absences too."""
    presences = evidence.records.presences
    if not evidence.has_absences:
        presences = presences.without_duplicates()
    sides = presences, evidence.elsewhere
    return np.hstack([np.percentile(side.X, [0, 5, 50, 95, 100], axis=0).T for side in sides])
