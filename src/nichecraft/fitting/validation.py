"""The one validation loop. Tuning, ensemble weights, null tests and comparisons all call it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from nichecraft import metrics
from nichecraft.arrays import Floats, Ints, Mask, distinct
from nichecraft.errors import TooFewRecords
from nichecraft.fitting.fit import Fit
from nichecraft.fitting.reliability import Reliability
from nichecraft.fitting.scores import (
    RANK_METRICS,
    SHARED_TRAINING,
    Scored,
    at_least_as_wide_as_hanley,
)
from nichecraft.partitions import Partition
from nichecraft.partitions.blocks import independent_groups
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.comparison import scoring_rows
from nichecraft.seeds import derive_seed
from nichecraft.threads import in_threads

Learned = TypeVar("Learned")


class Fits(Protocol):
    def fit(self, evidence: Evidence, partition: Partition, seed: int) -> Fit: ...


@runtime_checkable
class BringsEvidence(Protocol):
    """A recipe that can see more than it is handed, and so must be told what is held out."""

    def without(self, partition: Partition, number: int) -> Fits: ...


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every test row's score from the models that never saw its fold."""

    test: Sample
    row: Ints
    fold: Ints
    present: Mask
    weight: Floats
    scores: dict[str, Floats]
    thresholds: dict[str, dict[str, Floats]]
    """By model and rule, the threshold that each round set on its own training rows."""
    rule: str
    probabilities: tuple[str, ...] = ()
    """The models that give the chance of what these rows show."""
    chances: dict[str, Floats] = field(default_factory=dict)
    """By model, the chance that a row's visits find the species if it is there. Occupancy cannot
    be observed, so the scores are multiplied by this, and so is each row's threshold."""

    @classmethod
    def of(cls, test: Sample, rounds: list[tuple[Fit, Ints]]) -> "HeldOut":
        rows = [rows for _, rows in rounds]
        row, first = np.concatenate(rows), rounds[0][0]
        scores = [fit.at(test[rows]) for fit, rows in rounds]
        chances = {
            name: np.concatenate([fit.models[name].chance_if_there(test[at]) for fit, at in rounds])
            for name, model in first.models.items()
            if model.detection and test.visits
        }
        return cls(
            test,
            row,
            np.repeat(np.arange(len(rows)), [len(part) for part in rows]),
            test.present[row],
            test.weight[row],
            {
                name: chances.get(name, 1) * np.concatenate([part[name] for part in scores])
                for name in first.models
            },
            {
                name: {
                    rule: np.array([fit.models[name].thresholds[rule] for fit, _ in rounds])
                    for rule in {first.rule, "lpt", "p10"}
                }
                for name in first.models
            },
            first.rule,
            tuple(
                name
                for name, model in first.models.items()
                if model.scale == ("occupancy" if name in chances else "probability")
                and test.is_surveyed.all()
            ),
            chances,
        )

    def metric(self, model: str, name: str) -> float:
        """One metric, over the pooled folds."""
        if name in RANK_METRICS:
            return self.scored(model).rank_metric(name)
        return self.scored(model).at_threshold(self.rule)[name]

    def summary(
        self, model: str, of: Callable[[Scored], dict[str, float]] = Scored.all_metrics
    ) -> dict[str, float]:
        """The metrics, and the `_low` and `_high` ends of each one's 95% interval."""
        inflation = SHARED_TRAINING if self.fold.any() else 1.0
        scored = self.scored(model)
        found = scored.with_intervals(
            self._groups, inflation, lambda at, weight: of(replace(scored[at], weight=weight))
        )
        # A row that is tested in several rounds counts once.
        return found | at_least_as_wide_as_hanley(found, self.test[distinct(self.row)])

    def reliability(self, model: str) -> Reliability | None:
        if model not in self.probabilities:
            return None
        return Reliability.of(self.scored(model), self._groups)

    def omission(self, model: str, rule: str) -> float:
        return self.scored(model).at_threshold(rule)["omission"]

    def fold_aucs(self, model: str) -> list[float]:
        """NaN for a fold that holds only one class."""
        folds = (self.fold == fold for fold in np.unique(self.fold))
        return [
            metrics.auc(self.present[rows], self.scores[model][rows], self.weight[rows])
            if len(np.unique(self.present[rows])) == 2
            else np.nan
            for rows in folds
        ]

    @cached_property
    def _groups(self) -> Ints:
        return independent_groups(self.test)[self.row]

    def scored(self, model: str) -> Scored:
        chance = self.chances.get(model, 1)
        cuts = {
            rule: chance * by_fold[self.fold] for rule, by_fold in self.thresholds[model].items()
        }
        rows = self.present, self.scores[model], self.weight
        return Scored(*rows, cuts, self.rule, model in self.probabilities)


def validate(
    recipe: Fits,
    evidence: Evidence,
    partition: Partition,
    seed: int = 0,
    test: Sample | None = None,
) -> HeldOut:
    """Fit a recipe once for each fold, and score it on the `test` rows in that fold.

    The recipe is handed nothing from the held-out fold: no record of any species, and no
    background. By default the test rows are the species' own.

    Parameters
    ----------
    recipe
        What to fit.
    evidence
        One species' records, background and target group.
    partition
        The folds.
    seed
        It decides every random draw.
    test
        Other rows to score, such as a survey.

    Examples
    --------
    >>> from nichecraft.fitting import Recipe
    >>> from nichecraft.partitions import random_folds
    >>> from nichecraft.simulate import virtual_world
    >>> evidence = virtual_world(size=30, species=1, records=300).evidence(0)
    >>> folds, recipe = random_folds(evidence.records, 3), Recipe.of("maxent_lq")
    >>> validate(recipe, evidence, folds).fold_aucs("maxent_lq")
    [0..., 0..., 0...]
    """
    test = scoring_rows(evidence) if test is None else test
    return HeldOut.of(test, fold_fits(recipe, evidence, partition, seed, test))


def fold_fits(
    recipe: Fits, evidence: Evidence, partition: Partition, seed: int, test: Sample
) -> list[tuple[Fit, Ints]]:
    return in_rounds(type(recipe).fit, recipe, evidence, partition, seed, test)


class Round(NamedTuple):
    number: int
    training: Evidence
    tested: Ints
    seed: int


def rounds_of(evidence: Evidence, partition: Partition, seed: int, test: Sample) -> Iterator[Round]:
    """One with nothing to test or to learn is left out."""
    rounds = zip(*(partition.sides(sample) for sample in (*evidence.samples, test)), strict=True)
    for number, (*sides, (_, tested)) in enumerate(rounds):
        parts = (
            sample[trains] for sample, (trains, _) in zip(evidence.samples, sides, strict=True)
        )
        training = evidence.with_samples(*parts)
        if tested.any() and _can_learn(training, evidence):
            yield Round(number, training, np.flatnonzero(tested), derive_seed(seed, "fold", number))


def in_rounds(
    learn: Callable[[Any, Evidence, Partition, int], Learned],
    recipe: Fits,
    evidence: Evidence,
    partition: Partition,
    seed: int,
    test: Sample,
) -> list[tuple[Learned, Ints]]:
    """What each round learns, and its test rows."""

    def fit(one: Round) -> tuple[Learned, Ints]:
        blind = recipe
        if isinstance(recipe, BringsEvidence):
            blind = recipe.without(partition, one.number)
        return learn(blind, one.training, partition, one.seed), one.tested

    fitted = list(in_threads(fit, rounds_of(evidence, partition, seed, test)))
    if len({side for _, rows in fitted for side in np.unique(test.present[rows])}) < 2:
        raise TooFewRecords("the folds leave too few sites to train and to test on")
    return fitted


def _can_learn(training: Evidence, whole: Evidence) -> bool:
    if not training.records.present.any():
        return False
    if whole.has_absences:
        return not training.records.present.all()
    return all(
        len(part) or not len(full)
        for part, full in zip(training.samples, whole.samples, strict=True)
    )
