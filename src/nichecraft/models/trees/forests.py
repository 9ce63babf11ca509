"""Forests for a few presences among many background rows."""

import math
from typing import Any, Self

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.parameters import parameters_of, require_at_most, require_count
from nichecraft.models.scorers.trees import Trees
from nichecraft.models.trees.bagging import grow_forest
from nichecraft.models.trees.forest_splits import GINI, HELLINGER, RANDOM_CUT, TreePlan


class Forest(SuitabilityModel):
    """A mean of trees, each grown on rows drawn in proportion to their weight within their class.

    After fitting, `out_of_bag_` is each training row's suitability from the trees that did not
    draw it. A row that all of them drew, such as a lone presence, gets the mean of the others.
    """

    trees: int
    candidates: int | None

    def _plan(self, presences: int, background: int, candidates: int) -> TreePlan:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows of predictors.

        Parameters
        ----------
        X
            Rows by predictors.
        y
            1 for a presence, and 0 for background or an absence.
        sample_weight
            Sets each row's chance of being drawn.
        """
        super().fit(X, y, sample_weight)
        if sample_weight is not None and not (weighed := np.asarray(sample_weight) > 0).all():
            # Rows of no weight were set aside, so the whole forest is out of bag for them.
            suitability = self.predict_proba(X)[:, 1].copy()
            suitability[weighed] = self.out_of_bag_
            self.out_of_bag_: Floats = suitability
        return self

    def _check_parameters(self) -> None:
        for name, value in parameters_of(self).items():
            if name in ("categorical", "random_state") or (name == "candidates" and value is None):
                continue
            require_count(name, value)

    def _fit(self, training: Training) -> Trees:
        usual = math.isqrt(training.X.shape[1])
        candidates = usual if self.candidates is None else self.candidates
        presences = int(training.present.sum())
        plan = self._plan(presences, len(training.X) - presences, candidates)
        forest, self.out_of_bag_ = grow_forest(training, self.trees, plan, self._rng())
        return forest


class DownsampledForest(Forest):
    """A random forest whose trees each see as many background rows as presences.

    Choose it for strong interactions among predictors: an ordinary forest overfits when
    presences are rare, and this one does not (Valavi et al. 2021, Ecography 44: 1731–1742).
    Suitability is the share of fully grown trees that vote for presence.

    Parameters
    ----------
    trees
        The number of trees.
    candidates
        The random predictors that compete for each split; by default the square root of their
        number.
    max_draws
        A tree draws from each class as many rows as the rarer one has, up to this many. It bounds
        the size of the model.
    categorical
        Names or indices of the columns that hold classes.
    random_state
        Seeds the rows and predictors that are drawn.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> DownsampledForest(trees=100).fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        trees: int = 1000,
        candidates: int | None = None,
        max_draws: int = 1000,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.trees = trees
        self.candidates = candidates
        self.max_draws = max_draws
        self.categorical = categorical
        self.random_state = random_state

    def _plan(self, presences: int, background: int, candidates: int) -> TreePlan:
        draws = min(presences, background, self.max_draws)
        return TreePlan(GINI, draws, draws, candidates)


class ExtraTrees(Forest):
    """Extremely randomised trees (Geurts et al. 2006, Machine Learning 63: 3–42), down-sampled.

    Choose it over `DownsampledForest` for smoother responses, and a smaller and faster model.
    Each candidate predictor offers one random split. Suitability is the mean share of presences
    in a cell's leaves.

    Parameters
    ----------
    trees
        The number of trees.
    candidates
        The random predictors that compete for each split; by default the square root of their
        number.
    min_leaf
        The fewest draws that a split leaves on each side.
    max_draws
        A tree draws from each class as many rows as the rarer one has, up to this many. It bounds
        the size of the model.
    categorical
        Names or indices of the columns that hold classes.
    random_state
        Seeds the rows and predictors that are drawn.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> ExtraTrees().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        trees: int = 200,
        candidates: int | None = None,
        min_leaf: int = 3,
        max_draws: int = 5000,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.trees = trees
        self.candidates = candidates
        self.min_leaf = min_leaf
        self.max_draws = max_draws
        self.categorical = categorical
        self.random_state = random_state

    def _plan(self, presences: int, background: int, candidates: int) -> TreePlan:
        draws = min(presences, background, self.max_draws)
        # The smallest samples would otherwise allow no split, and give a flat map.
        min_leaf = min(self.min_leaf, max(1, draws // 2))
        return TreePlan(RANDOM_CUT, draws, draws, candidates, min_leaf, levels=16)


class ShallowForest(Forest):
    """Shallow trees split by Hellinger distance, which the rarity of presences does not sway.

    Choose it for simple responses that carry over to new areas (Valavi et al. 2021, Ecography
    44: 1731–1742). Each tree sees a bootstrap of each class. Suitability is the mean share of
    presences in a cell's leaves, so it stays near their share of the training rows.

    Parameters
    ----------
    trees
        The number of trees.
    depth
        The most splits from the root to a leaf, up to 7.
    candidates
        The random predictors that compete for each split; by default the square root of their
        number.
    categorical
        Names or indices of the columns that hold classes.
    random_state
        Seeds the rows and predictors that are drawn.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> ShallowForest(trees=100).fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        trees: int = 2000,
        depth: int = 2,
        candidates: int | None = None,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.trees = trees
        self.depth = depth
        self.candidates = candidates
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_at_most("depth", self.depth, 7)

    def _plan(self, presences: int, background: int, candidates: int) -> TreePlan:
        min_split = min(11, presences + background)
        return TreePlan(
            HELLINGER, presences, background, candidates, min_split=min_split, depth=self.depth
        )
