"""Additive logistic model with a smooth curve for each predictor."""

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.parameters import require_count
from nichecraft.models.regression.design import (
    Feature,
    additive,
    class_codes,
    design_matrix,
    indicator,
    polynomial,
)
from nichecraft.models.regression.logistic import Logistic
from nichecraft.models.regression.reml import Reml
from nichecraft.models.regression.splines import Spline
from nichecraft.models.scorers.additive import CURVE, Term
from nichecraft.models.scorers.base import Scorer

_FEWEST_VALUES = 6


class GAM(SuitabilityModel):
    """Logistic additive model of thin-plate splines, with their smoothness chosen by REML.

    Choose it for smooth responses of any shape, without interactions (Wood 2011,
    doi 10.1111/j.1467-9868.2010.00749.x). Curves continue as straight lines beyond the training
    range. A predictor with fewer than 6 distinct values enters as a line.

    Parameters
    ----------
    basis_size
        The most functions in one smooth, its constant and line included: mgcv's k. At least 3.
    categorical
        Names or indices of the columns that hold classes. Each is a random effect, so a class
        with few rows is drawn toward the average, and an unseen class scores as the average.

    Attributes
    ----------
    degrees_of_freedom_
        Effective degrees of freedom of each predictor, by name: 1 for a line.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> GAM(basis_size=6).fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(self, *, basis_size: int = 10, categorical: Categorical = None) -> None:
        self.basis_size = basis_size
        self.categorical = categorical

    def _check_parameters(self) -> None:
        require_count("basis_size", self.basis_size, 3)

    def _fit(self, training: Training) -> Scorer:
        rows, predictors = training.X.shape
        parts = [_Smooth(training, predictor, self.basis_size) for predictor in range(predictors)]
        lines = [feature for part in parts for feature in part.line]
        design = np.vstack([design_matrix(lines, rows), *(part.penalised for part in parts)])
        owners = [-1, *(part.predictor for part in parts for _ in part.line)]
        smoothed_by = [-1] * len(owners) + [p.predictor for p in parts for _ in p.penalised]
        owners += smoothed_by[len(owners) :]
        members = np.equal.outer(np.arange(predictors), smoothed_by)

        weight, unpenalised = training.balanced_weight(), 1 + len(lines)
        fixed = np.zeros(len(design))
        straight = Logistic(design[:unpenalised], training.present, weight)
        fixed[:unpenalised] = straight.separation_ridge(straight.solve())
        groups = members[members.any(axis=1)].astype(np.float64)
        best = Reml(Logistic(design, training.present, weight), groups, fixed).optimise()

        freedom = np.equal.outer(np.arange(predictors), owners) @ best.degrees_of_freedom()
        self.degrees_of_freedom_ = dict(zip(training.names, freedom.tolist(), strict=True))
        features, coefficients = lines, list(best.fit.coefficients[:unpenalised])
        curves: list[Floats] = []
        for part, member in zip(parts, members, strict=True):
            fitted = best.fit.coefficients[member]
            if part.spline is None:
                features += part.classes
                coefficients += list(fitted)
            else:
                grid = part.spline.grid()
                term = Term(CURVE, part.predictor, 1.0, grid[0], grid[-1], len(curves))
                curves.append(fitted @ part.spline(grid))
                features.append(Feature(fitted @ part.penalised, (term,)))
                coefficients.append(1.0)
        table = np.array(curves) if curves else None
        return additive(features, np.array(coefficients), predictors, table)


class _Smooth:
    """One predictor's share of the design: a free line, and features that share one penalty."""

    def __init__(self, training: Training, predictor: int, basis_size: int) -> None:
        self.predictor = predictor
        self.line: list[Feature] = []
        self.classes: list[Feature] = []
        self.spline: Spline | None = None
        self.penalised: Floats = np.zeros((0, len(training.X)))
        distinct, position = np.unique(training.X[:, predictor], return_inverse=True)
        if training.categorical[predictor] and len(distinct) > 1:
            codes = class_codes(training, predictor)
            self.classes = [indicator(training, predictor, code) for code in codes]
            self.penalised = np.array([feature.values for feature in self.classes])
            return
        self.line = polynomial(training, predictor, 1)
        if len(distinct) >= _FEWEST_VALUES:
            self.spline = Spline.over(distinct, basis_size)
            self.penalised = self.spline(distinct).take(position, axis=1)
