"""Boosted regression trees with a cross-validated number of trees."""

import math
from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.inner_folds import inner_folds
from nichecraft.models.parameters import require_at_most, require_count, require_positive
from nichecraft.models.scorers.trees import MOST_PILES, Trees
from nichecraft.models.trees.boosting import Booster

# The search goes in steps of equal learning: 50 trees at a rate of 0.001, or 10 at 0.005.
_STEP = 0.05
_LEAST_STEPS, _MOST_STEPS, _STEPS_AT_ONCE = 20, 200, 4
_TOLERANCE = 0.001 * 2 * math.log(2)  # of the deviance of a flat model
# With enough rows, deviance follows the trees times their rate, however a step is divided.
_TREES_IN_HURRIED_STEP, _LEAST_ROWS_TO_HURRY = 2, 300
_FEW_PRESENCES = 50
_LEAST_RATE = 0.0001


class BoostedTrees(SuitabilityModel):
    """Boosted regression trees (Elith et al. 2008, doi 10.1111/j.1365-2656.2008.01390.x).

    Choose it for thresholds and interactions when there are some fifty records or more. Trees
    are added until held-out deviance stops falling, by the rule of dismo's gbm.step, and the
    model is refitted with the best number. With 300 rows of each class, the folds learn at a rate
    of at least 0.025, with fewer trees to match. Samples too small for folds get
    `1 / learning_rate`.

    Parameters
    ----------
    trees
        A fixed number of trees, in place of cross-validation.
    splits
        Splits in each tree; 1 gives additive boosted stumps. By default 5, or 1 with fewer
        than 50 rows in the rarer class.
    learning_rate
        The share of each tree's fit that is kept.
    bag_fraction
        The share of each class that a tree sees. A class that far outnumbers the other is
        thinned further, and no tree sees more than 1,500 rows of a class, unless their
        weights are uneven.
    min_leaf
        The fewest rows in a leaf. It is lowered for samples that it would keep from splitting.
    cv
        A number of stratified folds, or a scikit-learn splitter.
    categorical
        Names or indices of the columns that hold classes. At each split, an unseen class goes
        with the majority.
    random_state
        Seeds the folds and the rows that each tree sees.

    Attributes
    ----------
    trees_
        The number of trees that was used.
    cv_trees_, cv_deviance_
        The numbers of trees that were tried, and the mean held-out deviance of each.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> BoostedTrees(splits=2).fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        trees: int | None = None,
        splits: int | None = None,
        learning_rate: float = 0.005,
        bag_fraction: float = 0.75,
        min_leaf: int = 10,
        cv: Any = 5,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.trees = trees
        self.splits = splits
        self.learning_rate = learning_rate
        self.bag_fraction = bag_fraction
        self.min_leaf = min_leaf
        self.cv = cv
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        if self.trees is not None:
            require_count("trees", self.trees)
        if self.splits is not None:
            require_count("splits", self.splits)
            require_at_most("splits", self.splits, MOST_PILES - 1)
        require_count("min_leaf", self.min_leaf)
        for name in ("learning_rate", "bag_fraction"):
            require_positive(name, getattr(self, name))
            require_at_most(name, getattr(self, name), 1)
        if (rate := self.learning_rate) < _LEAST_RATE:
            raise InputError(f"learning_rate must be at least {_LEAST_RATE}, not {rate}.")

    def _fit(self, training: Training) -> Trees:
        rng = self._rng()
        booster = self._booster(training, rng)
        step = max(1, round(_STEP / self.learning_rate))
        self.cv_deviance_: Floats = np.empty(0)
        if self.trees is not None:
            self.trees_ = self.trees
        elif folds := inner_folds(self.cv, training, rng):
            self.cv_deviance_ = _search(booster, folds, step)
            self.trees_ = step * (int(self.cv_deviance_.argmin()) + 1)
        else:
            self.trees_ = step * _LEAST_STEPS
        self.cv_trees_ = step * np.arange(1, len(self.cv_deviance_) + 1)
        run = booster.start(np.arange(len(training.X)))
        return booster.grow(run, self.trees_).scorer(booster.bins, "logistic")

    def _booster(self, training: Training, rng: np.random.Generator) -> Booster:
        rarer = np.bincount(training.present).min()
        splits = (1 if rarer < _FEW_PRESENCES else 5) if self.splits is None else self.splits
        rate = float(self.learning_rate)
        return Booster(training, int(splits), rate, self.bag_fraction, int(self.min_leaf), rng)


def _search(booster: Booster, folds: list[tuple[Ints, Ints]], step: int) -> Floats:
    """Mean held-out deviance after each `step` trees, until it levels off."""
    is_ample = np.bincount(booster.present).min() >= _LEAST_ROWS_TO_HURRY
    trees = min(step, _TREES_IN_HURRIED_STEP) if is_ample else step
    runs = [booster.start(train, test, haste=step / trees) for train, test in folds]
    held_out_weight = sum(booster.weight[test].sum() for _, test in folds)
    losses: list[float] = []
    while len(losses) < _MOST_STEPS:
        steps = _STEPS_AT_ONCE if losses else _LEAST_STEPS
        for loss in np.sum([booster.deviances(run, steps, trees) for run in runs], axis=0):
            losses.append(loss / held_out_weight)
            if len(losses) >= _LEAST_STEPS:
                fall = sum(losses[-20:-9]) / 11 - sum(losses[-10:]) / 10
                if fall <= _TOLERANCE:
                    return np.array(losses)
    return np.array(losses)
