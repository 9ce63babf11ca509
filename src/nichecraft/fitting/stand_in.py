"""The default model's Maxent member, which stands in for it where many more fits are needed."""

from dataclasses import replace

import numpy as np

from nichecraft.fitting.fit import Fit
from nichecraft.fitting.learners import Learner
from nichecraft.fitting.recipe import Recipe
from nichecraft.models.default import MaxentMember, as_whole
from nichecraft.models.scorers.composite import Combined

DEFAULT = "default"


def with_member_only(recipe: Recipe, fit: Fit) -> Recipe:
    """The default's `recipe`, made to fit just the Maxent member that `fit` has."""
    member = MaxentMember(beside_joint="joint" in fit.models[DEFAULT].details["members"])
    return replace(recipe, learners=(Learner(DEFAULT, member),), joint=None)


def member_of(fit: Fit) -> Fit:
    """Just the Maxent member of a fitted default. Its thresholds are not known."""
    model = fit.models[DEFAULT]
    assert isinstance(model.scorer, Combined)
    member = model.scorer.members[list(model.details["members"]).index("maxent")]
    unknown = dict.fromkeys(model.thresholds, np.nan)
    alone = replace(model, scorer=as_whole(member), thresholds=unknown)
    return replace(fit, models={DEFAULT: alone})
