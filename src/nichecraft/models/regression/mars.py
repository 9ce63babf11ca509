"""Multivariate adaptive regression splines, without interactions."""

from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.metrics import auc
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.inner_folds import inner_folds, rows_to_tune_on
from nichecraft.models.parameters import require_count
from nichecraft.models.regression.design import Feature, additive, contrasts, design_matrix
from nichecraft.models.regression.hinges import Hinge, backward_pass, forward_pass
from nichecraft.models.regression.logistic import Logistic
from nichecraft.models.scorers.additive import VALUE, Additive, Term
from nichecraft.models.scorers.base import Scorer


class MARS(SuitabilityModel):
    """Logistic regression on hinges, whose knots are placed by least squares.

    Choose it for responses with thresholds and plateaus that can be read off as a few straight
    pieces (Friedman 1991, doi 10.1214/aos/1176347963). The number of terms is limited to that
    of the highest cross-validated AUC, as in Valavi et al. (2023, doi 10.1111/geb.13639).

    Parameters
    ----------
    max_terms
        The most terms to keep, the intercept included.
    cv
        A number of stratified folds, or a scikit-learn splitter. With None, generalised
        cross-validation alone prunes the model, which is several times faster. A
        number of folds thins a class that far outnumbers the other, to 2,500 rows or more.
    balanced
        Whether the background weighs as much as the presences. The paper's MARS is unbalanced.
    categorical
        Names or indices of the columns that hold classes. An unseen class scores as the commonest.
    random_state
        Seeds the folds.

    Attributes
    ----------
    max_terms_
        The limit that was chosen.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> MARS().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        max_terms: int = 20,
        cv: Any = 5,
        balanced: bool = True,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.max_terms = max_terms
        self.cv = cv
        self.balanced = balanced
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_count("max_terms", self.max_terms, 2)

    def _fit(self, training: Training) -> Scorer:
        whole = _Pruned(training, self.balanced, self.max_terms)
        rng = self._rng()
        _, tuning = rows_to_tune_on(self.cv, training, rng)
        folds = [] if self.cv is None else inner_folds(self.cv, tuning, rng)
        scores = [
            _Pruned(tuning.rows(train), self.balanced, self.max_terms).aucs(tuning.rows(test))
            for train, test in folds
            if 0 < tuning.present[test].sum() < len(test)
        ]
        self.max_terms_ = self.max_terms
        if scores:
            self.max_terms_ = 2 + int(np.mean(scores, axis=0).round(12).argmax())
        return whole.scorer(self.max_terms_)


def hinge_feature(hinge: Hinge, column: Feature, values: Floats, weight: Floats) -> Feature:
    """A hinge of `column` that takes `values`, standardised."""
    mean = float(np.average(values, weights=weight))
    spread = float(np.sqrt(np.average((values - mean) ** 2, weights=weight)))
    term, offset = column.terms[0], -hinge.side * hinge.knot
    if hinge.side:
        term = term._replace(low=hinge.knot) if hinge.side > 0 else term._replace(high=hinge.knot)
    term = term._replace(weight=(hinge.side or 1) / spread)
    return Feature((values - mean) / spread, (term,), (offset - mean) / spread)


class _Pruned:
    """One forward and backward pass, from which a model of any size can be refitted."""

    def __init__(self, training: Training, balanced: bool, max_terms: int) -> None:
        self.max_terms = max_terms
        self.present, self.predictors = training.present, training.X.shape[1]
        self.weight = training.balanced_weight() if balanced else training.weight
        columns: list[Feature] = []
        for predictor, x in enumerate(training.X.T):
            if training.categorical[predictor]:
                columns += contrasts(training, predictor)
            elif np.ptp(x) > 0:
                columns.append(Feature(x, (Term(VALUE, predictor, 1.0),)))
        matrix = design_matrix(columns, len(self.present))[1:]
        response = self.present.astype(np.float64)
        pairs = max(10, max_terms // 2, min(len(columns), max_terms))
        self.features = [
            hinge_feature(hinge, columns[hinge.column], hinge(matrix), self.weight)
            for hinge in forward_pass(matrix, response, self.weight, pairs)
        ]
        self.design = design_matrix(self.features, len(response))
        self.subsets = backward_pass(self.design, response, self.weight)

    def scorer(self, most: int) -> Additive:
        kept = self.subsets[:most][-1]
        fit = Logistic(self.design[kept], self.present, self.weight).solve_finite()
        features = [self.features[row - 1] for row in kept[1:]]
        return additive(features, fit.coefficients, self.predictors)

    def aucs(self, test: Training) -> list[float]:
        """Held-out AUC at each limit on the number of terms, from 2 up."""
        layers = np.ascontiguousarray(test.X.T)
        scores: list[float] = []
        coefficients = np.zeros(len(self.design))
        for limit in range(2, self.max_terms + 1):
            kept = self.subsets[:limit][-1]
            if not scores or kept != self.subsets[: limit - 1][-1]:
                problem = Logistic(self.design[kept], self.present, self.weight)
                coefficients[kept] = problem.solve(0.0, coefficients[kept], 1e-6).coefficients
                log_odds = additive(self.features, coefficients, self.predictors).linear_predictor
                score = auc(test.present, log_odds(layers), test.weight)
            scores.append(score)
        return scores
