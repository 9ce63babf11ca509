"""Maxent, refitted to changed evidence with everything else held fixed."""

from dataclasses import dataclass, replace

import numpy as np

from nichecraft.diagnostics.subject import MOST_ROWS, AuditCase
from nichecraft.fitting.fit import Fit
from nichecraft.fitting.learners import Learner
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.validation import Fits, HeldOut, validate
from nichecraft.models.maxent.estimator import Maxent
from nichecraft.partitions import Partition, Partitioning, make_partition
from nichecraft.positions import Positioning
from nichecraft.positions.space import at_random
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.comparison import at_most, scoring_rows

MODEL = "maxent"
_MOST_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Bench:
    """The species cut down to a few thousand rows, so that a hundred refits take seconds."""

    evidence: Evidence
    partition: Partition
    test: Sample
    seed: int

    @classmethod
    def of(cls, case: AuditCase) -> "Bench":
        evidence, seed = case.evidence, case.subject.seed
        if evidence.has_absences:
            records = test = at_random(evidence.records, 2 * MOST_ROWS, case.rng("bench"))
            background = records[:0]
        else:
            # Scores are against the effort, as in a run, and so is a corrected fit.
            rows = scoring_rows(evidence)
            records, compared = case.some_sites, at_most(rows[~rows.present], MOST_ROWS)
            test = Sample.join(records, compared)
            corrected = case.subject.correction != "none" and len(evidence.group)
            background = compared if corrected else case.available
        evidence = evidence.with_samples(records, background, records[:0])
        partition = case.subject.partition
        if partition is None or partition.rounds > _MOST_ROUNDS:
            partition = make_partition(evidence, Partitioning(), seed)[0]
        return cls(evidence, partition, test, seed)

    def with_records(self, records: Sample) -> "Bench":
        return replace(self, evidence=replace(self.evidence, records=records))

    def fit(self) -> Fit:
        return maxent().fit(self.evidence, self.partition, self.seed)

    def held_out(self, recipe: Fits | None = None) -> HeldOut:
        return validate(recipe or maxent(), self.evidence, self.partition, self.seed, self.test)


def fold_gain(scored: HeldOut, others: list[HeldOut]) -> tuple[float, float]:
    """The mean lead in AUC, fold by fold, and its standard error; NaN if too few folds can tell."""
    own = np.array(scored.fold_aucs(MODEL))
    leads = [own - aucs for other in others if len(aucs := other.fold_aucs(MODEL)) == len(own)]
    gains = np.ravel(leads)[np.isfinite(np.ravel(leads))]
    if len(gains) < 2:
        return np.nan, np.nan
    return float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))


def maxent(position: str = "none") -> Recipe:
    return Recipe(
        (Learner(MODEL, Maxent()),), position=Positioning.model_validate({"method": position})
    )
