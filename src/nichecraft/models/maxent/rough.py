"""Maxent for a blend, in which its last digits would not show."""

from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Training
from nichecraft.models.drawing import even_counts
from nichecraft.models.maxent.candidates import CandidateFeatures, Levels
from nichecraft.models.maxent.estimator import lambdas_of
from nichecraft.models.maxent.lambdas import Lambdas
from nichecraft.models.maxent.penalties import automatic_classes
from nichecraft.models.maxent.solver import solve

_BACKGROUND, _LEVELS, _TOLERANCE = 2500, 256, 0.1


class RoughMaxent:
    """It takes a sample of the background, rounds the predictors, and stops near the optimum.

    Half of the sample follows `ratio`, a guess at the answer, so a narrow niche keeps its detail.
    """

    def __init__(self, training: Training, ratio: Floats, rng: np.random.Generator) -> None:
        chance = _chance_of_use(training, ratio, rng)
        self.names, self._rows = training.names, np.flatnonzero(chance)
        self._used, self._chance = training.rows(self._rows), chance[self._rows]
        levels = Levels.of(np.ascontiguousarray(self._used.X.T))
        self._levels = levels.merged(~training.categorical, _LEVELS)

    def lambdas(
        self, multiplier: float, thresholds: bool = False, weight: Floats | None = None
    ) -> Lambdas:
        """A `weight` for each training row takes the place of its own."""
        weight = self._used.weight if weight is None else weight[self._rows]
        used = replace(self._used, weight=weight / self._chance)
        classes = automatic_classes(used.weight[used.present].sum()) + ("t" if thresholds else "")
        candidates = CandidateFeatures(used, self._levels, classes, multiplier)
        return lambdas_of(candidates, solve(candidates, _TOLERANCE), self.names)[0]


def _chance_of_use(training: Training, ratio: Floats, rng: np.random.Generator) -> Floats:
    """The chance that each row of the sample had of being in it, and 0 for the rest."""
    X, present = training.X, training.present
    if np.count_nonzero(~present) <= 1.5 * _BACKGROUND:
        return np.ones(len(X))
    need = training.weight * (1 + ratio)
    chance = np.minimum(need * (_BACKGROUND / need[~present].sum()), 1)
    # Maxent adds the presences that its background lacks, and clamps at the extremes.
    keys = np.einsum("ij,j", X, rng.random(X.shape[1]))
    is_sure = present | np.isin(keys, keys[present]) | (chance == 1)
    is_sure[X.argmin(axis=0)] = is_sure[X.argmax(axis=0)] = True
    is_drawn = even_counts(chance, chance.sum(), rng) > 0
    return np.where(is_sure, 1.0, chance * is_drawn)
