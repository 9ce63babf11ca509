"""Logistic regression on linear and quadratic terms, with a cross-validated L1 penalty."""

from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.models.active_set import solve_l1_quadratic
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.inner_folds import inner_folds, rows_to_tune_on
from nichecraft.models.parameters import require_positive
from nichecraft.models.regression.design import (
    additive,
    design_matrix,
    dummy_codes,
    indicator,
    polynomial,
)
from nichecraft.models.regression.logistic import log_loss, odds_of, weighted_gram
from nichecraft.models.scorers.base import Scorer

_PATH = np.geomspace(1, 1e-4, 100)
_UNVALIDATED_STEP = 10  # where on the path to stop when there are too few rows for folds
_PATIENCE = 20  # steps past the best loss, a sixfold fall in the penalty
_LOSS_LIMITS = -np.log1p(-1e-5), -np.log(1e-5)
_DAMPING = 1e-9  # keeps the Hessian of duplicated features definite, and leaves the optimum alone


class Lasso(SuitabilityModel):
    """Logistic regression on a line and a parabola per predictor, shrunk by the lasso.

    Choose it over `GLM` when predictors are many or correlated, or records are few. The penalty
    is the one of least cross-validated deviance (GLM-lasso of Valavi et al. 2023,
    doi 10.1111/geb.13639; Friedman et al. 2010, doi 10.18637/jss.v033.i01).

    Parameters
    ----------
    penalty
        A fixed penalty, on the scale of glmnet's lambda, in place of cross-validation.
    cv
        A number of stratified folds, or a scikit-learn splitter. A number of folds thins a class
        that far outnumbers the other, to 2,500 rows or more.
    categorical
        Names or indices of the columns that hold classes. An unseen class has no effect.
    random_state
        Seeds the folds.

    Attributes
    ----------
    penalty_
        The penalty that was used.
    cv_deviance_
        Mean held-out deviance at each penalty that was tried, from the largest down.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> Lasso().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        penalty: float | None = None,
        cv: Any = 10,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.penalty = penalty
        self.cv = cv
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        if self.penalty is not None:
            require_positive("penalty", self.penalty)

    def _fit(self, training: Training) -> Scorer:
        features = [indicator(training, *dummy) for dummy in dummy_codes(training)]
        for predictor in np.flatnonzero(~training.categorical):
            features += polynomial(training, int(predictor), 2)
        design, weight = design_matrix(features, len(training.X)), training.balanced_weight()
        whole = _Fits(design, training.present, weight[None])
        self.cv_deviance_: Floats = np.zeros(0)
        if self.penalty is not None:
            self.penalty_ = float(self.penalty)
        else:
            penalties, step = whole.largest_penalty() * _PATH, _UNVALIDATED_STEP
            rng = self._rng()
            rows, tuning = rows_to_tune_on(self.cv, training, rng)
            if folds := inner_folds(self.cv, tuning, rng):
                weight = tuning.balanced_weight()
                fitted, held_out = np.zeros((2, len(folds), len(weight)))
                for fold, (train, test) in enumerate(folds):
                    fitted[fold, train], held_out[fold, test] = weight[train], weight[test]
                fits = _Fits(design.take(rows, axis=1), tuning.present, fitted)
                self.cv_deviance_ = fits.held_out_deviance(penalties, held_out / held_out.sum())
                step = int(self.cv_deviance_.argmin())
            self.penalty_ = float(penalties[step])
        whole.solve(self.penalty_, tolerance=1e-15)
        return additive(features, whole.coefficients[0], training.X.shape[1])


class _Fits:
    """One lasso per row of `weights`. They advance together, sharing each pass over the design."""

    coefficients: Floats
    hessians: Floats

    def __init__(self, design: Floats, present: Mask, weights: Floats) -> None:
        self.design, self.response = design, present.astype(np.float64)
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        variance = self.weights @ (design**2).T - (self.weights @ design.T) ** 2
        # A feature that is constant in a fold must stay out of it, so it gets a full penalty.
        self.spread = np.sqrt(np.where(variance > 1e-12, variance, 1.0))
        self.spread[:, 0] = 0
        share = self.weights @ self.response
        start = np.zeros(self.spread.shape)
        start[:, 0] = np.log(share / (1 - share))
        self._move(start)
        self._refresh_hessians()

    def largest_penalty(self) -> float:
        """The least penalty that keeps every feature out."""
        return float(np.max(np.abs(self._slopes()[:, 1:]) / self.spread[:, 1:], initial=1e-12))

    def held_out_deviance(self, penalties: Floats, held_out: Floats) -> Floats:
        """The loss along the path, for as long as it may still fall."""
        cells = np.flatnonzero(held_out)
        share, response = held_out.take(cells), self.response[cells % len(self.response)]
        deviance: list[float] = []
        before = self.coefficients
        for step, penalty in enumerate(penalties):
            # Carrying on along the path leaves so little to correct that one step usually does.
            ahead, before = 2 * self.coefficients - before, self.coefficients
            self._move(np.where(ahead * before > 0, ahead, 0.0))
            self.solve(penalty, tolerance=1e-6)
            log_odds = self.log_odds.take(cells)
            losses = log_loss(log_odds, odds_of(log_odds), response).clip(*_LOSS_LIMITS)
            deviance.append(2 * share @ losses)
            if step - np.argmin(deviance) >= _PATIENCE:
                break
        return np.array(deviance)

    def solve(self, penalty: float, tolerance: float) -> None:
        """Proximal Newton steps, on Hessians that are renewed only when progress slows."""
        charges, last_gain = penalty * self.spread, np.inf
        for _ in range(100):
            current = self.coefficients
            proposed = current.copy()
            linear = self._slopes() + np.einsum("kij,kj->ki", self.hessians, current)
            for problem in zip(self.hessians, linear, charges, proposed, strict=True):
                solve_l1_quadratic(*problem)
            steps = proposed - current
            gain = np.einsum("ki,kij,kj->k", steps, self.hessians, steps).max()
            if gain < tolerance:
                self.coefficients, self.log_odds = proposed, proposed @ self.design
                return
            self._descend(steps, charges)
            if gain > last_gain / 10:
                self._refresh_hessians()
            last_gain = gain

    def _descend(self, steps: Floats, charges: Floats) -> None:
        start, highest = self.coefficients, self._objectives(charges) + 1e-13
        for _ in range(40):
            self._move(start + steps)
            overshot = self._objectives(charges) > highest
            if not overshot.any():
                return
            steps[overshot] /= 2

    def _move(self, coefficients: Floats) -> None:
        self.coefficients, self.log_odds = coefficients, coefficients @ self.design
        self.odds = odds_of(self.log_odds)

    def _slopes(self) -> Floats:
        return (self.weights * (self.response - self.odds / (1 + self.odds))) @ self.design.T

    def _objectives(self, charges: Floats) -> Floats:
        losses = log_loss(self.log_odds, self.odds, self.response)
        return np.vecdot(self.weights, losses) + np.vecdot(charges, np.abs(self.coefficients))

    def _refresh_hessians(self) -> None:
        curvatures = self.weights * self.odds / (1 + self.odds) ** 2
        self.hessians = np.array([weighted_gram(self.design, row) for row in curvatures])
        self.hessians += _DAMPING * np.eye(len(self.design))
