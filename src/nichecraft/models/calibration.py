"""Fitting the rising curve that turns one model's scores into probabilities."""

from itertools import product

import numpy as np
from scipy.special import expit, logit

from nichecraft.arrays import Floats, Mask
from nichecraft.models.regression.logistic import Logistic, LogisticFit
from nichecraft.models.scorers.link import Link, Margins, log_odds_of, margins_for

_MARGINS = tuple(product((0.001, 0.01, 0.1), (0.01, 0.1, 1.0)))
_PRECISIONS = np.array([0.01, 1.0])  # of the priors on the intercept and the slope
# A model without skill gets a map that is nearly level, but that still ranks places as it did.
LEAST_SLOPE = 0.05


def fit_calibration(suitability: Floats, present: Mask, weight: Floats) -> Link:
    """The likeliest curve, from scores at sites that the model was not fitted to.

    It is Platt's (1999) logistic regression on the scores' log odds. Margins at the two ends are
    chosen with it, since votes, envelopes and Maxent's cloglog each crowd their ends differently.
    """

    def fitted(margins: Margins) -> tuple[LogisticFit, Margins]:
        design = np.vstack([np.ones(len(present)), log_odds_of(suitability, margins)])
        return _AroundUnitSlope(design, present, weight).solve(_PRECISIONS, None, 1e-8), margins

    tried = (fitted(margins_for(suitability, *ends)) for ends in _MARGINS)
    fit, margins = min(tried, key=lambda pair: pair[0].objective)
    intercept, slope = fit.coefficients + _AroundUnitSlope.PRIOR_MEANS
    if slope < LEAST_SLOPE:
        from scipy.optimize import brentq

        slope, log_odds = LEAST_SLOPE, log_odds_of(suitability, margins)
        intercept = brentq(lambda a: weight @ (present - expit(a + slope * log_odds)), -30, 30)
    return Link(float(intercept), float(slope), margins)


def calibration_slope(present: Mask, probability: Floats, weight: Floats) -> float:
    """The slope of the outcomes on the predicted log odds (Cox 1958).

    It is 1 for a calibrated model, less for one that is too sure, and more for a timid one.
    """
    design = np.vstack([np.ones(len(present)), logit(probability.clip(1e-12, 1 - 1e-12))])
    problem = Logistic(design, present, weight)
    fit = problem.solve(start=np.array([0.0, 1.0]))
    is_defined = np.ptp(probability) > 0 and not problem.separation_ridge(fit).any()
    return float(fit.coefficients[1]) if is_defined else np.nan


class _AroundUnitSlope(Logistic):
    """Its coefficients are departures from taking the log odds as they are."""

    PRIOR_MEANS = np.array([0.0, 1.0])

    def at(self, coefficients: Floats, ridge: Floats) -> LogisticFit:
        fit = super().at(coefficients + self.PRIOR_MEANS, 0 * ridge)
        objective = fit.objective + float(ridge @ coefficients**2) / 2
        return fit._replace(coefficients=coefficients, objective=objective)
