"""Whether a score beats chance (Raes and ter Steege 2007; Bohl et al. 2019)."""

from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import TooFewRecords
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.validation import validate
from nichecraft.partitions import Partition
from nichecraft.sample import Evidence
from nichecraft.sampling.comparison import at_most
from nichecraft.seeds import derive_seed, generator
from nichecraft.storage import Stored

# The test's precision is set by the few presences, so more background would only cost time.
_BACKGROUND_ROWS = 1000


@dataclass(frozen=True, eq=False)
class NullTest(Stored, kind="null_test"):
    model: str
    observed: float
    null: Floats
    """The held-out AUC of each species with no preferences."""

    @property
    def p_value(self) -> float:
        return float((1 + (self.null >= self.observed).sum()) / (1 + len(self.null)))


def null_test(
    recipe: Recipe,
    model: str,
    evidence: Evidence,
    partition: Partition,
    replicates: int = 19,
    seed: int = 0,
) -> NullTest:
    """Validate the same recipe on as many records of species that have no preferences."""
    # The joint model knows the real species, which a random one must not borrow from.
    recipe = replace(recipe.only(model), joint=None)
    evidence = replace(evidence, background=at_most(evidence.background, _BACKGROUND_ROWS))
    observed = validate(recipe, evidence, partition, seed).metric(model, "auc")
    null = np.full(replicates, 0.5)
    for index in range(replicates):
        random = _without_preferences(evidence, generator(seed, "null", index))
        try:
            null[index] = validate(recipe, random, partition, derive_seed(seed, index)).metric(
                model, "auc"
            )
        except TooFewRecords:  # all in one fold, so nothing could be learned
            continue
    return NullTest(model, observed, null)


def _without_preferences(evidence: Evidence, rng: np.random.Generator) -> Evidence:
    records = evidence.records
    if evidence.has_absences:
        return replace(evidence, records=replace(records, present=rng.permutation(records.present)))
    # Records fall where effort does: on the target group's records, or else anywhere.
    pool = evidence.group if len(evidence.group) else evidence.background
    shuffled = pool[np.argsort(rng.exponential(size=len(pool)) / pool.weight)]
    first_visits = np.sort(np.unique(shuffled.site, return_index=True)[1])
    drawn = shuffled[first_visits[: records.occupied_sites]]
    ones = np.ones(len(drawn))
    random = replace(drawn, present=ones > 0, weight=ones, record=np.arange(len(drawn)))
    return replace(evidence, records=random)
