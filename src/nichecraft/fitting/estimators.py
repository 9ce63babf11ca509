"""Tuning and ensembles of small models for plain tables, as scikit-learn estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from nichecraft.fitting.catalogue import TuningGrid
from nichecraft.fitting.learners import Learner, learner_for
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.settings import Criterion, Tuning
from nichecraft.models.base import Categorical, RandomState, Training
from nichecraft.models.classifier import SuitabilityModel
from nichecraft.models.parameters import require_count
from nichecraft.models.scorers.base import Scorer
from nichecraft.partitions import random_folds
from nichecraft.sample import Contrast, Evidence, Sample, Variables


class Tuned(SuitabilityModel):
    """The best of a grid of parameters, chosen by cross-validation and fitted to all the rows.

    It takes any classifier. Its folds are random; a study tunes on its spatial blocks. To tune a
    table on blocks, give `GridSearchCV` a `nichecraft.partitions.Splitter`.

    Parameters
    ----------
    estimator
        An unfitted model or scikit-learn classifier.
    grid
        The values to try, by parameter.
    criterion
        The held-out metric to maximise, such as `"auc"`, `"tss"` or `"boyce"`; or `"omission"`; or
        for Maxent `"aicc"`.
    cv
        The number of folds.
    categorical
        Names or indices of the columns that hold classes.
    random_state
        Seeds the folds and the estimator.

    Attributes
    ----------
    best_
        The chosen parameters.
    trials_
        The score of each setting.

    Examples
    --------
    >>> from nichecraft.models import GLM
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> model = Tuned(GLM(), {"degree": [1, 2]}).fit(X, y)
    >>> model.best_
    {'degree': 2}
    """

    def __init__(
        self,
        estimator: Any,
        grid: TuningGrid,
        *,
        criterion: Criterion = "auc",
        cv: int = 4,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.estimator = estimator
        self.grid = grid
        self.criterion = criterion
        self.cv = cv
        self.categorical = categorical
        self.random_state = random_state

    def _fit(self, training: Training) -> Scorer:
        tuning = Tuning(grid={"model": self.grid}, criterion=self.criterion)
        scorer, details = _fit_table(
            learner_for("model", self.estimator, {}, tuning), training, self.cv, self._rng()
        )
        self.best_, self.trials_ = details.get("tuned", {}), details.get("trials", [])
        return scorer


class SmallModels(SuitabilityModel):
    """A model for each pair of continuous predictors, weighted by its cross-validated Somers' D.

    Choose it for species with too few records for one model of all the predictors (Breiner et al.
    2015).

    Parameters
    ----------
    estimator
        The unfitted model that is fitted to each pair.
    cv
        The number of random folds that measure each pair.
    categorical
        Names or indices of the columns that hold classes.
    random_state
        Seeds the folds and the estimator.

    Attributes
    ----------
    weights_
        Each pair's share.

    Examples
    --------
    >>> from nichecraft.models import GLM
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> SmallModels(GLM()).fit(X, y).predict([[1, 0, 0], [-2, 0, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: int = 4,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.categorical = categorical
        self.random_state = random_state

    def _fit(self, training: Training) -> Scorer:
        scorer, details = _fit_table(
            Learner("model", self.estimator, small_models=True), training, self.cv, self._rng()
        )
        self.weights_ = details["weights"]
        return scorer


def _fit_table(
    learner: Learner, training: Training, folds: int, rng: np.random.Generator
) -> tuple[Scorer, dict[str, Any]]:
    require_count("cv", folds, 2)
    rows = Sample.of(training.X, training.present, weight=training.weight)
    classed = tuple(np.compress(training.categorical, training.names).tolist())
    # As records with absences, the rows are used exactly as they are.
    variables = Variables(training.names, classed)
    evidence = Evidence(rows, rows[:0], rows[:0], variables, contrast=Contrast.ABSENCES)
    seed = int(rng.integers(2**31 - 1))
    recipe = Recipe((replace(learner, random_inner_folds=folds),))
    fitted = recipe.fit(evidence, random_folds(rows, folds, seed), seed).models[learner.name]
    assert isinstance(fitted.scorer, Scorer)
    return fitted.scorer, fitted.details
