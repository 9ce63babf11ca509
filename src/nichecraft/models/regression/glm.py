"""Logistic regression on linear and quadratic terms, chosen stepwise."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.parameters import require_choice
from nichecraft.models.regression.design import (
    Feature,
    additive,
    contrasts,
    design_matrix,
    polynomial,
)
from nichecraft.models.regression.logistic import Logistic, LogisticFit, solve_positive
from nichecraft.models.scorers.base import Scorer

Degrees = tuple[int, ...]
_SEARCH_TOLERANCE = 1e-7

DEGREES = (1, 2)


class GLM(SuitabilityModel):
    """Logistic regression with a line or a parabola for each predictor.

    Choose it for a model that can be written down and that extrapolates smoothly. The search
    starts with every predictor linear, and moves one predictor by one degree for as long as AIC
    falls (GLM-step of Valavi et al. 2023, doi 10.1111/geb.13639).

    Parameters
    ----------
    degree
        The highest power of a predictor, 1 or 2.
    stepwise
        If false, every predictor enters at `degree`.
    aic
        `"weighted"` uses the likelihood that is fitted. `"rounded"` is R's, which rounds weights
        to whole numbers, and so usually sees the presences alone.
    categorical
        Names or indices of the columns that hold classes. An unseen class scores as the commonest.

    Attributes
    ----------
    degrees_
        The degree of each predictor that was kept, by name; 1 for a categorical one.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> model = GLM().fit(X, y)
    >>> model.degrees_["x0"]  # a parabola
    2
    """

    def __init__(
        self,
        *,
        degree: int = 2,
        stepwise: bool = True,
        aic: Literal["weighted", "rounded"] = "weighted",
        categorical: Categorical = None,
    ) -> None:
        self.degree = degree
        self.stepwise = stepwise
        self.aic = aic
        self.categorical = categorical

    def _check_parameters(self) -> None:
        require_choice("aic", self.aic, ("weighted", "rounded"))
        require_choice("degree", self.degree, DEGREES)

    def _fit(self, training: Training) -> Scorer:
        ladders = Ladders(training, self.degree)
        degrees, start = ladders.highest, None
        if self.stepwise:
            weight = ladders.problem.weight
            degrees, fit = ladders.search(weight.round() if self.aic == "rounded" else weight)
            start = fit.coefficients
        self.degrees_ = {name: d for name, d in zip(training.names, degrees, strict=True) if d}
        used = ladders.used(degrees)
        features = [f for f, kept in zip(ladders.features, used[1:], strict=True) if kept]
        fit = ladders.restricted(used).solve_finite(start)
        return additive(features, fit.coefficients, len(degrees))


class Ladders:
    """Each predictor's features, in the order in which a rising degree adds them."""

    def __init__(self, training: Training, degree: int) -> None:
        self.features: list[Feature] = []
        owners, rungs, highest = [0], [0], []
        for predictor, categorical in enumerate(training.categorical):
            if categorical:
                features = contrasts(training, predictor)
                steps = [1] * len(features)
            else:
                features = polynomial(training, predictor, degree)
                steps = [1, 2][: len(features)]
            self.features += features
            owners += [predictor] * len(features)
            rungs += steps
            highest.append(max(steps, default=0))
        self.owners, self.rungs, self.highest = np.array(owners), np.array(rungs), tuple(highest)
        design = design_matrix(self.features, len(training.X))
        self.problem = Logistic(design, training.present, training.balanced_weight())

    def used(self, degrees: Degrees) -> Mask:
        return self.rungs <= np.array(degrees)[self.owners]

    def restricted(self, used: Mask) -> Logistic:
        return Logistic(self.problem.design[used], self.problem.present, self.problem.weight)

    def search(self, aic_weight: Floats) -> tuple[Degrees, LogisticFit]:
        def aic(fit: LogisticFit) -> float:
            # Rounded, so that of two equal models the same one wins on every machine.
            return round(2 * float(aic_weight @ fit.losses) + 2 * len(fit.coefficients), 5)

        degrees = tuple(min(1, highest) for highest in self.highest)
        fit = self.restricted(self.used(degrees)).solve()
        tried = {degrees}
        while True:
            best = min(self._neighbours(degrees, fit, tried), key=lambda n: aic(n[1]), default=None)
            if best is None or aic(best[1]) >= aic(fit):
                return degrees, fit
            degrees, fit = best

    def _neighbours(
        self, degrees: Degrees, fit: LogisticFit, tried: set[Degrees]
    ) -> Iterator[tuple[Degrees, LogisticFit]]:
        """Every untried model one rung away, each started from one shared Newton step."""
        whole = self.problem
        coefficients = np.zeros(len(whole.design))
        coefficients[self.used(degrees)] = fit.coefficients
        hessian = whole.hessian(fit, np.full(len(coefficients), whole.least_ridge))
        target = hessian @ coefficients
        target += whole.design @ (whole.weight * whole.residuals(fit))
        for predictor, degree in enumerate(degrees):
            for moved in (degree - 1, degree + 1):
                other = (*degrees[:predictor], moved, *degrees[predictor + 1 :])
                if 0 <= moved <= self.highest[predictor] and other not in tried:
                    tried.add(other)
                    used = self.used(other)
                    start = solve_positive(hessian[used][:, used], target[used])
                    yield other, self.restricted(used).solve(0.0, start, _SEARCH_TOLERANCE)
