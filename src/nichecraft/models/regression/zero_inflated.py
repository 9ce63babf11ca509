"""Logistic regression in which some of the absences are false."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.parameters import require_choice
from nichecraft.models.regression.design import additive
from nichecraft.models.regression.glm import DEGREES, Ladders
from nichecraft.models.regression.logistic import WEAK_RIDGE, Logistic, LogisticFit
from nichecraft.models.scorers.base import Scorer


class ZeroInflatedGLM(SuitabilityModel):
    """A GLM for target-group sites used as absences, where the species may have gone unrecorded.

    A site yields a record if it is occupied, with a probability that is logistic in lines and
    parabolas, and if the species is then detected, with one probability everywhere. Suitability
    is the first of the two. Only the shape of the response tells them apart (Lele et al. 2012,
    doi 10.1093/jpe/rtr042), so both carry weak priors, and detection is rough unless records
    number in the hundreds.

    Parameters
    ----------
    degree
        The highest power of a predictor, 1 or 2.
    balanced
        Whether the absences weigh as much as the presences. If false, and the rows are all the
        visited sites, suitability is the probability of occupancy.
    categorical
        Names or indices of the columns that hold classes. An unseen class scores as the commonest.

    Attributes
    ----------
    detection_
        The probability of a record at an occupied site, under the weights that were fitted.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> ZeroInflatedGLM().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self, *, degree: int = 2, balanced: bool = True, categorical: Categorical = None
    ) -> None:
        self.degree = degree
        self.balanced = balanced
        self.categorical = categorical

    def _check_parameters(self) -> None:
        require_choice("degree", self.degree, DEGREES)

    def _fit(self, training: Training) -> Scorer:
        ladders = Ladders(training, self.degree)
        design = ladders.problem.design
        weight = ladders.problem.weight if self.balanced else training.weight
        ridge = np.full(len(design), WEAK_RIDGE)
        start = Logistic(design, training.present, weight).solve(ridge).coefficients

        def fitted(detection: float) -> LogisticFit:
            return _FalseZeros(design, training.present, weight, detection).solve(ridge, start)

        def profile(detection: float) -> float:  # under a beta(2, 2) prior
            return fitted(detection).objective - np.log(detection * (1 - detection))

        recorded = np.average(training.present, weights=weight)
        best = minimize_scalar(profile, bounds=(recorded, 1), options={"xatol": 1e-3})
        self.detection_ = float(best.x)
        return additive(ladders.features, fitted(best.x).coefficients, training.X.shape[1])


@dataclass(frozen=True)
class _FalseZeros(Logistic):
    detection: float

    def losses(self, log_odds: Floats, odds: Floats) -> Floats:
        recorded = np.log(self.detection) + np.minimum(log_odds, np.log(odds))
        missed = np.log1p((1 - self.detection) * odds)
        return np.log1p(odds) - np.where(self.present, recorded, missed)

    def residuals(self, fit: LogisticFit) -> Floats:
        unseen = (1 - self.detection) * fit.odds
        return np.where(self.present, 1, unseen / (1 + unseen)) - fit.probability

    def curvatures(self, fit: LogisticFit) -> Floats:
        """Their expectation, which unlike the second derivative is never negative."""
        return self.detection * super().curvatures(fit) / (1 + (1 - self.detection) * fit.odds)
