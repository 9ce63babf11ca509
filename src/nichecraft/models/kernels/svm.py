"""Support vector machine."""

from dataclasses import replace
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.inner_folds import inner_folds
from nichecraft.models.kernels.dual import solve_dual
from nichecraft.models.parameters import require_positive
from nichecraft.models.regression.design import dummy_codes
from nichecraft.models.regression.logistic import Logistic
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.radial import Radial
from nichecraft.models.standardising import standardised

_TOLERANCE = 1e-3
_FOLD_TOLERANCE = 0.1  # the folds only place a sigmoid, which averages their errors away
_LEAST_SLOPE = 0.05
_ENOUGH_HELD_OUT = 300


class SVM(SuitabilityModel):
    """A support vector machine with a Gaussian kernel, and classes weighted to balance.

    It ranked last of the ten methods of Valavi et al. (2023, doi 10.1111/geb.13639), so choose it
    for comparison or to vary an ensemble. Suitability is Platt's sigmoid of the decision value,
    fitted to held-out values, and it always rises with that value. Fitting time grows with the
    square of the rows.

    Parameters
    ----------
    cost
        The price of a row inside the margin, before it is divided by its class's share.
    gamma
        The kernel is `exp(-gamma * squared distance)` of the standardised predictors. By default,
        1 over the number of features.
    cv
        A number of stratified folds, or a scikit-learn splitter, for the sigmoid. It uses no more
        of them than hold out 300 rows of each class.
    balanced
        Whether the sigmoid, too, weighs the background as much as the presences. If not, as in
        libsvm, suitability averages the presences' share of the rows.
    categorical
        Names or indices of the columns that hold classes. They enter as indicators.
    random_state
        Seeds the folds.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> SVM().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        cost: float = 1.0,
        gamma: float | None = None,
        cv: Any = 5,
        balanced: bool = False,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.cost = cost
        self.gamma = gamma
        self.cv = cv
        self.balanced = balanced
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_positive("cost", self.cost)
        if self.gamma is not None:
            require_positive("gamma", self.gamma)

    def _fit(self, training: Training) -> Scorer:
        encoding = standardised(training, dummy_codes(training))
        gamma = 1 / max(len(encoding), 1) if self.gamma is None else self.gamma
        encoding = replace(encoding, scale=encoding.scale * np.sqrt(gamma))
        features, present, weight = encoding(training.X.T), training.present, training.weight
        share = np.average(present, weights=weight)
        bounds = self.cost * weight / np.where(present, share, share - 1)
        whole = solve_dual(features, bounds, _TOLERANCE)
        support = whole.weights != 0
        weights, intercept = whole.weights[support], whole.intercept
        self.machine_ = Radial(encoding, features[:, support], weights, intercept, "logistic")

        decisions, held_out = whole.sums + intercept, np.zeros(len(present), dtype=bool)
        judged = ~held_out
        for train, test in inner_folds(self.cv, training, self._rng()):
            in_fold = bounds * np.bincount(train, minlength=len(bounds))
            fold = solve_dual(features, in_fold, _FOLD_TOLERANCE, whole)
            decisions[test], held_out[test] = fold.sums[test] + fold.intercept, True
            if np.bincount(present[held_out], minlength=2).min() >= _ENOUGH_HELD_OUT:
                judged = held_out
                break
        offset, slope = self._sigmoid(decisions[judged], training.rows(judged))
        return replace(self.machine_, weights=slope * weights, intercept=offset + slope * intercept)

    def decision_values(self, X: Any) -> Floats:
        """The machine's own output: 1 on the presences' margin and -1 on the background's.

        Parameters
        ----------
        X
            Rows by predictors.
        """
        layers = self._layers(X)
        return self.machine_.linear_predictor(layers)

    def _sigmoid(self, decisions: Floats, training: Training) -> tuple[float, float]:
        """Platt's fit, whose targets stop short of 0 and 1 by the rule of succession."""
        present = training.present
        weight = training.balanced_weight() if self.balanced else training.weight
        doubt = 1 / (2 + np.where(present, weight[present].sum(), weight[~present].sum()))
        design = np.tile([np.ones(len(decisions)), decisions], 2)
        both = np.append(weight * (1 - doubt), weight * doubt)
        offset, slope = Logistic(design, np.append(present, ~present), both).solve().coefficients
        if slope < _LEAST_SLOPE:  # noise in a few held-out presences must not turn the map over
            offset += (slope - _LEAST_SLOPE) * np.average(decisions, weights=weight)
        return float(offset), max(float(slope), _LEAST_SLOPE)
