"""From a training fold to fitted models, with everything that is learned on the way."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import TooFewRecords
from nichecraft.fitting.catalogue import USUAL_MEMBERS, catalogue_name
from nichecraft.fitting.combining import Trained, combined, shares_of
from nichecraft.fitting.community import JointSource
from nichecraft.fitting.fit import Fit, Fitted
from nichecraft.fitting.learners import INNER_FOLDS, Learner, fit_estimator, learner_for
from nichecraft.fitting.scores import RANK_METRICS
from nichecraft.fitting.settings import Ensembling, Thresholding, Tuning
from nichecraft.fitting.validation import HeldOut, validate
from nichecraft.models.base import Training
from nichecraft.models.default import JointPart
from nichecraft.models.occupancy.misses import Misses
from nichecraft.models.parameters import parameters_of
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend, Combined
from nichecraft.partitions import Partition, random_folds
from nichecraft.positions import Positioning, mitigate
from nichecraft.sample import Evidence
from nichecraft.sampling.constraints import Constraint, ConstraintMethod, fit_constraint
from nichecraft.sampling.training import Sampling, TrainingRows, training_rows
from nichecraft.scale import Scale
from nichecraft.seeds import derive_seed, generator

_MOST_REUSED_FOLDS = 10
_ENSEMBLE = "ensemble"
_FREE_OF_THE_RULE = {*RANK_METRICS, "omission", "aicc"}
_Learned = tuple[Any, Scorer, Floats, dict[str, Any]]
"""The fitted estimator if it is a single one, its scorer, its training scores, and details."""
_Estimated = tuple[Any, Scorer, Floats]
_Inner = Callable[[Sequence[Learner], int], HeldOut | None]
"""Validates learners inside the training fold: on so many random folds, or with 0 on its own."""
# Parameters that a fit can settle for itself, and the attribute that then holds each.
_SETTLED = {
    "features": "feature_classes_",
    "trees": "trees_",
    "penalty": "penalty_",
    "max_terms": "max_terms_",
}


@dataclass(frozen=True)
class Recipe:
    """Corrections, learners and the ways to combine them.

    Whatever is learned from presences is learned in `fit`, which is why validating a recipe
    cannot leak. To tune, or to weigh members, it validates a simpler recipe on its own evidence.

    Parameters
    ----------
    learners
        The models. `Recipe.of` makes them from their names.
    sampling
        The correction for bias, the thinning and the background.
    position
        How imprecise records are handled.
    constraint
        A predictor that holds the map near the records.
    ensembling
        How the models are blended.
    thresholding
        How suitability becomes presence.
    joint
        Where the default model gets what other species have taught.

    Examples
    --------
    >>> from nichecraft.fitting import Recipe
    >>> from nichecraft.partitions import random_folds
    >>> from nichecraft.simulate import virtual_world
    >>> evidence = virtual_world(size=30, species=1, records=300).evidence(0)
    >>> folds, recipe = random_folds(evidence.records, 3), Recipe.of("maxent_lq")
    >>> list(recipe.fit(evidence, folds).models)
    ['maxent_lq']
    """

    learners: tuple[Learner, ...]
    sampling: Sampling = field(default_factory=Sampling)
    position: Positioning = field(default_factory=lambda: Positioning(method="none"))
    constraint: ConstraintMethod | None = None
    ensembling: Ensembling = field(default_factory=Ensembling)
    thresholding: Thresholding = field(default_factory=Thresholding)
    joint: JointSource | None = None

    @classmethod
    def of(cls, *models: str, **steps: Any) -> "Recipe":
        """A recipe for models of the catalogue, with their usual settings."""
        return cls(tuple(_usual(catalogue_name(name)) for name in models), **steps)

    @property
    def names(self) -> list[str]:
        return [learner.name for learner in self.learners] + list(self.ensembling.rules)

    @property
    def can_be_saved(self) -> bool:
        return all(learner.can_be_saved for learner in self.learners)

    @property
    def uses_joint(self) -> bool:
        return any(hasattr(learner.estimator, "joint") for learner in self.learners)

    def without(self, partition: Partition, number: int) -> "Recipe":
        return replace(self, joint=self.joint.without(partition, number)) if self.joint else self

    def only(self, *names: str) -> "Recipe":
        """The part of the recipe that some of its models need."""
        if rules := tuple(name for name in names if name in self.ensembling.rules):
            return replace(self, ensembling=self.ensembling.model_copy(update={"rules": rules}))
        return self._with(*(learner for learner in self.learners if learner.name in names))

    def to_train(self, *names: str) -> "Recipe":
        """All that `train` reads for some of the learners, and nothing else."""
        ensembling = Ensembling()
        if self.ensembling.is_weighed:
            ensembling = Ensembling(rules=("meanw",), metric=self.ensembling.metric)
        return replace(self.only(*names), ensembling=ensembling).to_rank()

    def to_rank(self) -> "Recipe":
        """The recipe without its threshold rule, unless that would change a suitability."""
        metrics: set[str] = {learner.criterion for learner in self.learners if learner.grid}
        if self.ensembling.is_weighed:
            metrics.add(self.ensembling.metric)
        if metrics - _FREE_OF_THE_RULE or "meanthr" in self.ensembling.rules:
            return self
        return replace(self, thresholding=Thresholding())

    def rows(self, evidence: Evidence, partition: Partition, seed: int = 0) -> TrainingRows:
        rows = training_rows(evidence, self.sampling, seed, partition.label)
        return mitigate(rows, evidence, self.position, seed)

    def fit(self, evidence: Evidence, partition: Partition, seed: int = 0) -> Fit:
        return self.fit_with_rows(evidence, partition, seed)[0]

    def fit_with_rows(
        self, evidence: Evidence, partition: Partition, seed: int = 0
    ) -> tuple[Fit, TrainingRows]:
        """The fit, and the rows that it was fitted to."""
        rows, own = self.rows(evidence, partition, seed), self.thresholding.is_for_maxent
        trained = self.train(evidence, partition, seed, rows, own_thresholds=own)
        return combined(trained, self.thresholding, self.ensembling), rows

    def train(
        self,
        evidence: Evidence,
        partition: Partition,
        seed: int,
        rows: TrainingRows | None = None,
        own_thresholds: bool = True,
    ) -> dict[str, Trained]:
        """The costly part of `fit`: each learner by itself, before thresholds and blends."""
        rows = rows or self.rows(evidence, partition, seed)
        constraint = None
        if self.constraint:
            others = rows.sample[~rows.sample.present]
            constraint = fit_constraint(self.constraint, rows.sample.presences, others)
            rows = constrained(rows, constraint)
        sample, variables = rows.sample, rows.variables
        X = sample.X.astype(np.float64)
        sites = Training(
            X,
            sample.present,
            sample.weight,
            variables.is_categorical,
            variables.names,
            sample.visits,
        )
        misses = Misses.of(sites, sample.visits) if sample.visits else None
        inner = partial(self._inner, evidence, partition, seed)
        weighed = inner(self.learners, 0) if self.ensembling.is_weighed else None
        trained, usual = {}, dict[str, _Estimated]()
        for learner in self.learners:
            scale: Scale = getattr(learner.estimator, "scale_", "suitability")
            training = misses.for_classifiers if misses and scale != "occupancy" else sites
            if learner.small_models:
                estimator, scorer, scores, details = _small_models(learner, training, inner, seed)
            else:
                learned = self._single(learner, training, evidence, inner, seed, usual)
                estimator, scorer, scores, details = learned
            detection = misses.detection if misses else None
            if scale == "occupancy":
                detection = estimator.detection_
            if rows.held:  # thresholds must be on the scale of the maps, where effort is held level
                estimator, scores = None, scorer(np.ascontiguousarray(rows.at_held_values().T))
            has_own = own_thresholds and hasattr(estimator, "own_thresholds")
            own = estimator.own_thresholds() if has_own else {}
            lambdas = getattr(estimator, "lambdas_", None)
            trained[learner.name] = Trained(
                Fitted(scorer, own, details, lambdas, scale, detection=detection),
                scores,
                weighed.metric(learner.name, self.ensembling.metric) if weighed else 1.0,
                sample.present,
                misses.as_if_known if misses else sample.weight,
                variables,
                rows.held,
                constraint,
            )
        return trained

    def _with(self, *learners: Learner) -> "Recipe":
        alone = replace(self, learners=learners, ensembling=Ensembling())
        return alone if alone.uses_joint else replace(alone, joint=None)

    def _inner(
        self,
        evidence: Evidence,
        partition: Partition,
        seed: int,
        learners: Sequence[Learner],
        random: int,
    ) -> HeldOut | None:
        """Scores from folds inside the training fold; None if it is too small to divide."""
        seed = derive_seed(seed, "inner")
        shuffled = random_folds(evidence.records, random or INNER_FOLDS, seed)
        tried: list[Partition] = [shuffled]
        if not random and 2 < partition.folds <= _MOST_REUSED_FOLDS and partition.nests:
            tried = [partition, shuffled]
        for inner in tried:
            try:
                return validate(self._with(*learners), evidence, inner, seed)
            except TooFewRecords:
                continue
        return None

    def _single(
        self,
        learner: Learner,
        training: Training,
        evidence: Evidence,
        inner: _Inner,
        seed: int,
        usual: dict[str, _Estimated],
    ) -> _Learned:
        if learner.name in (*USUAL_MEMBERS, _ENSEMBLE) and _is_usual(learner):
            estimator, scorer, scores = _fit_once(learner.name, training, seed, usual)
            return estimator, scorer, scores, _details_of(estimator)
        rng, details = generator(seed, learner.name), dict[str, Any]()
        if learner.grid:
            learner, details = _best_of_grid(learner, training, inner, seed)
        part, species = None, int(evidence.records.species[0])
        if self.joint and hasattr(learner.estimator, "joint"):
            joint = self.joint.model(evidence.variables.names, species)
            if joint and (network := joint.of(species)):
                part = JointPart(network, not self.sampling.bias.chosen.follows_species)
                details["joint_species"] = len(joint.species)
        estimator, scorer, scores = fit_estimator(learner, training, rng, part)
        return estimator, scorer, scores, details | _details_of(estimator)


def _usual(name: str) -> Learner:
    return learner_for(name, None, {}, Tuning())


def _is_usual(learner: Learner) -> bool:
    """Whether it is the catalogue's model of its name, with no setting changed."""
    given, usual = learner.estimator, _usual(learner.name).estimator
    is_alike = type(given) is type(usual) and str(parameters_of(given)) == str(parameters_of(usual))
    return is_alike and not learner.grid and not learner.columns


def _fit_once(name: str, training: Training, seed: int, done: dict[str, _Estimated]) -> _Estimated:
    """The five-model ensemble is made of the very fits that its members would have alone."""
    if name not in done:
        learner, rng = _usual(name), generator(seed, name)
        if name == _ENSEMBLE:
            members = [_fit_once(member, training, seed, done)[0] for member in USUAL_MEMBERS]
            learner.estimator.ready_members = members
            ensemble = learner.estimator.fit_training(training, rng)
            return ensemble, ensemble.scorer_, ensemble.training_scores(training)
        done[name] = fit_estimator(learner, training, rng)
    return done[name]


def _best_of_grid(
    learner: Learner, training: Training, inner: _Inner, seed: int
) -> tuple[Learner, dict[str, Any]]:
    """The best variant and its details; the learner as it is, if nothing can tell them apart."""
    trials = [
        dict(zip(learner.grid, values, strict=True))
        for values in itertools.product(*learner.grid.values())
    ]
    variants = [learner.variant(str(index), **trial) for index, trial in enumerate(trials)]
    merits = _merits(learner, variants, training, inner, seed)
    if merits is None:
        return learner, {}
    best = max(range(len(trials)), key=merits.__getitem__)
    sign = -1 if learner.criterion in ("aicc", "omission") else 1
    table = [
        trial | {learner.criterion: sign * merit[0]}
        for trial, merit in zip(trials, merits, strict=True)
    ]
    return variants[best], {"tuned": trials[best], "trials": table}


def _merits(
    learner: Learner, variants: list[Learner], training: Training, inner: _Inner, seed: int
) -> list[tuple[float, ...]] | None:
    """For each variant, numbers that are greater for a better one; None if nothing can tell."""
    if learner.criterion == "aicc":
        fits = (fit_estimator(variant, training, generator(seed))[0] for variant in variants)
        merits = [(-fit.aicc(training.X[training.present]),) for fit in fits]
        return list(merits) if np.isfinite(merits).any() else None
    held_out = inner(variants, learner.random_inner_folds)
    if held_out is None:
        return None
    if learner.criterion == "omission":
        return [
            (-held_out.omission(v.name, "p10"), held_out.metric(v.name, "auc")) for v in variants
        ]
    scores = [held_out.metric(variant.name, learner.criterion) for variant in variants]
    return [(score,) for score in np.nan_to_num(scores, nan=-1.0).tolist()]


def _small_models(learner: Learner, training: Training, inner: _Inner, seed: int) -> _Learned:
    """A model for each pair of continuous predictors, weighted by Somers' D (Breiner 2015)."""
    columns = np.flatnonzero(~training.categorical).tolist()
    if len(columns) < 3:
        columns = list(range(len(training.names)))
    pairs = itertools.combinations(columns, min(2, len(columns)))
    variants = [
        learner.variant(" + ".join(training.names[j] for j in pair), pair) for pair in pairs
    ]
    weights = np.zeros(len(variants))
    if held_out := inner(variants, learner.random_inner_folds):
        weights = np.array([2 * held_out.metric(variant.name, "auc") - 1 for variant in variants])
    weights = weights if (weights > 0).any() else np.ones(len(variants))
    kept = list(itertools.compress(variants, weights > 0))
    rng, blend = generator(seed, learner.name), Blend(weights[weights > 0])
    _, scorers, member_scores = zip(
        *(fit_estimator(pair, training, rng) for pair in kept), strict=True
    )
    shares = dict(zip((pair.name for pair in kept), shares_of(blend), strict=True))
    return None, Combined(scorers, blend), blend(member_scores), {"weights": shares}


def _details_of(estimator: Any) -> dict[str, Any]:
    """What a fitted estimator chose for itself, for the report."""
    settled = {
        key: getattr(estimator, name) for key, name in _SETTLED.items() if hasattr(estimator, name)
    }
    details = {
        "weights": getattr(estimator, "weights_", None),
        "members": getattr(estimator, "member_settings_", None),
        "settled": settled,
        "occupancy_coefficients": getattr(estimator, "occupancy_coefficients_", None),
        "detection_coefficients": getattr(estimator, "detection_coefficients_", None),
    }
    return {key: value for key, value in details.items() if value}


def constrained(rows: TrainingRows, constraint: Constraint) -> TrainingRows:
    """The rows with the predictors that a spatial constraint adds."""
    sample = rows.sample
    X = np.hstack([sample.X, constraint.for_training(sample).T], dtype=sample.X.dtype)
    variables = replace(rows.variables, names=rows.variables.names + constraint.names)
    return replace(rows, sample=replace(sample, X=X), variables=variables)
