"""The ensemble of Valavi et al. (2023)."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nichecraft import models
from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.parameters import unfitted_copy
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend, Combined, Rescaled

_USUAL_MEMBERS = ("Lasso", "GAM", "Maxent", "BoostedTrees", "DownsampledForest")


class Ensemble(SuitabilityModel):
    """The mean of several models, each rescaled to run from 0 to 1.

    The default members are the lasso, GAM, Maxent, boosted trees and the down-sampled forest,
    the best of the methods in Valavi et al. (2023, doi 10.1111/geb.13639). That study rescaled
    over the sites being predicted. Here each member's range is taken from the training rows and
    stored, so that a cell's score does not depend on the cells that are mapped with it.

    Parameters
    ----------
    members
        Unfitted models from `nichecraft.models`, in place of those five.
    categorical
        Names or indices of the columns that hold classes. It applies to every member.
    random_state
        Seeds the members.

    Examples
    --------
    >>> from nichecraft.models import GLM, Maxent
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> Ensemble(members=[GLM(), Maxent()]).fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    ready_members: list[SuitabilityModel] | None = None
    """Already fitted to the same rows. A recipe sets them, so that it fits each only once."""

    def __init__(
        self,
        *,
        members: Sequence[SuitabilityModel] | None = None,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.members = members
        self.categorical = categorical
        self.random_state = random_state

    def rescale_over(self, X: Any) -> Self:
        """Store each member's range over other rows, such as those of a study area.

        Parameters
        ----------
        X
            Rows by predictors.
        """
        layers = self._layers(X)
        self.scorer_ = self._combined([member.scorer_(layers) for member in self.members_])
        return self

    def _fit(self, training: Training) -> Scorer:
        self.members_ = self.ready_members or self._fitted_members(training)
        scores = [member.training_scores(training) for member in self.members_]
        combined = self._combined(scores)
        rescaled = (np.interp(values, *_curve(values)) for values in scores)
        self.out_of_bag_ = combined.blend(rescaled)
        return combined

    def _fitted_members(self, training: Training) -> list[SuitabilityModel]:
        members = self.members or [models.bare(name)() for name in _USUAL_MEMBERS]
        if not all(isinstance(member, SuitabilityModel) for member in members):
            raise InputError("The members of an Ensemble must come from nichecraft.models.")
        rng = self._rng()
        return [unfitted_copy(member).fit_training(training, rng) for member in members]

    def _combined(self, scores: list[Floats]) -> Combined:
        rescaled = (
            Rescaled(member.scorer_, *_curve(values))
            for member, values in zip(self.members_, scores, strict=True)
        )
        return Combined(tuple(rescaled), Blend(np.ones(len(scores))))


def _curve(scores: Floats) -> tuple[Floats, Floats]:
    if np.ptp(scores) < 1e-12:
        return scores[:1], np.array([0.5])
    return np.array([scores.min(), scores.max()]), np.array([0.0, 1.0])
