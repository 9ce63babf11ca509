"""The default model's Maxent member, which stands in for it where many more fits are needed."""

from dataclasses import replace

import numpy as np

from nichecraft.fitting.fit import Fit
from nichecraft.fitting.learners import Learner
from nichecraft.fitting.recipe import Recipe
from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.maxent.estimator import Maxent
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend, Combined

DEFAULT = "default"


class MaxentMember(SuitabilityModel):
    """Fitted as it is inside the default, and on the same scale."""

    def __init__(
        self, *, multiplier: float, odds_divisor: float, categorical: Categorical = None
    ) -> None:
        self.multiplier = multiplier
        self.odds_divisor = odds_divisor
        self.categorical = categorical

    def _fit(self, training: Training) -> Scorer:
        lambdas = Maxent(multiplier=self.multiplier).fit_training(training, self._rng()).lambdas_
        ratio = lambdas.scorer(training.names, "logistic", np.log(lambdas.background_points), True)
        return _alone(ratio, self.odds_divisor)


def with_member_only(recipe: Recipe, fit: Fit) -> Recipe:
    """The default's `recipe`, made to fit just the Maxent member that `fit` has."""
    multiplier = fit.models[DEFAULT].details["members"]["maxent"]["multiplier"]
    member = MaxentMember(multiplier=multiplier, odds_divisor=_ensemble(fit).blend.odds_divisor)
    return replace(recipe, learners=(Learner(DEFAULT, member),), joint=None)


def member_of(fit: Fit) -> Fit:
    """Just the Maxent member of a fitted default. Its thresholds are not known."""
    model, ensemble = fit.models[DEFAULT], _ensemble(fit)
    member = ensemble.members[list(model.details["members"]).index("maxent")]
    unknown = dict.fromkeys(model.thresholds, np.nan)
    alone = replace(model, scorer=_alone(member, ensemble.blend.odds_divisor), thresholds=unknown)
    return replace(fit, models={DEFAULT: alone})


def _ensemble(fit: Fit) -> Combined:
    scorer = fit.models[DEFAULT].scorer
    assert isinstance(scorer, Combined)
    return scorer


def _alone(member: Scorer, odds_divisor: float) -> Combined:
    return Combined((member,), Blend(np.ones(1), odds_divisor=odds_divisor))
