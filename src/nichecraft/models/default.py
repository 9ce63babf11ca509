"""The model that a study uses unless it names another."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.joint import fit_joint
from nichecraft.models.maxent.rough import RoughMaxent
from nichecraft.models.scorers.additive import Additive
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend, Combined
from nichecraft.models.scorers.network import AdjustedNetwork, Network
from nichecraft.models.scorers.perceptron import logistic_in_place
from nichecraft.models.trees.boosted import BoostedTrees
from nichecraft.models.trees.voting import grow_votes

_LEAST_SPREAD = 0.01
_VOTES_WITH_JOINT = {"maxent": 1.0, "extra_trees": 1.5, "joint": 2.0}
_VOTES_ALONE = {"maxent": 1.5, "extra_trees": 1.5, "network": 1.0}
# Boosted trees pick out the few predictors or classes that matter. The others are misled by many.
_MANY_COLUMNS, _VOTES_OF_BOOSTED = 30, 1.5
_BOOSTED_TREES: dict[str, Any] = {"trees": 100, "splits": 2, "learning_rate": 0.05}
_MULTIPLIER, _MULTIPLIER_WITH_JOINT = 1.5, 2.5
_MOST_CANDIDATES = 12
# Most species occupy a small part of their area, so suitability starts well above the average.
_RATIO_AT_A_HALF = 3.0


class JointPart(NamedTuple):
    """One species' part of a joint model."""

    network: Network
    shares_effort: bool
    """False if the species has an effort of its own, which the joint model does not allow for."""


class DefaultEnsemble(SuitabilityModel):
    """Maxent, extra-trees and a small network, whose errors differ enough to cancel.

    Each member estimates r / (1 + r), where r is how many times likelier the species is in some
    conditions than in the background at large. They are weighted by the inverse of their spread
    over the background, so that the boldest does not drown the others. Suitability is r / (3 + r):
    0.25 is an average place and 0.5 is three times as good, in every fold and scenario.

    In a study of several species the network is their joint model, and counts most. For a
    species on its own, Maxent also has thresholds, and the trees try more predictors. If it has
    over 30 predictors, counting each class as one, boosted trees are a fourth member.

    Parameters
    ----------
    categorical
        Names or indices of the columns that hold classes.
    random_state
        Seeds the trees and the network.

    Attributes
    ----------
    weights_
        Each member's share of the vote.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> model = DefaultEnsemble().fit(X, y)
    >>> list(model.weights_)
    ['maxent', 'extra_trees', 'network']
    """

    joint: JointPart | None = None
    """Declares that it can use one. A recipe sets it before fitting."""

    def __init__(self, *, categorical: Categorical = None, random_state: RandomState = 0) -> None:
        self.categorical = categorical
        self.random_state = random_state

    def _fit(self, training: Training) -> Scorer:
        rng, layers = self._rng(), np.ascontiguousarray(training.X.T, np.float32)
        background, weight = ~training.present, training.weight
        network, shares_effort = self.joint or (_network_alone(training, rng), True)
        log_ratio = network(layers)
        ratio = np.exp(np.minimum(log_ratio - _log_average(log_ratio, training), 100))
        rough = RoughMaxent(training, ratio, rng)

        adjustment = Additive.of([], 0.0, len(layers), "identity")
        if not shares_effort:
            # Maxent on background that is tilted by the network fits only what that leaves out.
            tilt = weight * ratio / weight[background].mean() + 1e-12
            lambdas = rough.lambdas(_MULTIPLIER, weight=np.where(background, tilt, weight))
            adjustment = lambdas.scorer(training.names, "identity", 0.0, True)
            log_ratio += adjustment(layers)
        average = _log_average(log_ratio, training)
        adjustment = replace(adjustment, intercept=adjustment.intercept - average)

        votes, multiplier = _VOTES_WITH_JOINT, _MULTIPLIER_WITH_JOINT
        candidates = math.isqrt(len(layers))
        if not self.joint:
            votes, multiplier = _VOTES_ALONE, _MULTIPLIER
            candidates = max(candidates, min(len(layers) // 2, _MOST_CANDIDATES))
        maxent = _maxent_member(rough, bool(self.joint))
        trees, out_of_bag = grow_votes(training, candidates, rng)
        members = [maxent, trees, AdjustedNetwork(network, adjustment)]
        of_members = [maxent(layers), out_of_bag, logistic_in_place(log_ratio - average)]
        if not self.joint and _columns(training) > _MANY_COLUMNS:
            votes = votes | {"brt": _VOTES_OF_BOOSTED}
            members.append(BoostedTrees(**_BOOSTED_TREES).fit_training(training, rng).scorer_)
            of_members.append(members[-1](layers))

        scores = np.array(of_members)
        area = weight * background / weight[background].sum()
        spreads = np.sqrt((scores - (scores @ area)[:, None]) ** 2 @ area)
        shares = np.array(list(votes.values())) / (spreads + _LEAST_SPREAD)
        blend = Blend(shares, odds_divisor=_RATIO_AT_A_HALF)
        self.out_of_bag_ = blend(scores)
        self.weights_ = dict(zip(votes, (shares / shares.sum()).tolist(), strict=True))
        settings: dict[str, dict[str, Any]] = {
            "maxent": {"multiplier": multiplier},
            "extra_trees": {"trees": len(trees.sizes), "candidates": candidates},
            "joint": {"adjusted": not shares_effort},
            "brt": _BOOSTED_TREES,
        }
        self.member_settings_ = {
            name: {"votes": vote} | settings.get(name, {}) for name, vote in votes.items()
        }
        return Combined(tuple(members), blend)


class MaxentMember(SuitabilityModel):
    """The default's Maxent by itself, on the default's scale."""

    def __init__(self, *, beside_joint: bool, categorical: Categorical = None) -> None:
        self.beside_joint = beside_joint
        self.categorical = categorical

    def _fit(self, training: Training) -> Scorer:
        rough = RoughMaxent(training, np.ones(len(training.X)), self._rng())
        return as_whole(_maxent_member(rough, self.beside_joint))


def as_whole(member: Scorer) -> Combined:
    """One of the default's members, as if it had all the votes."""
    return Combined((member,), Blend(np.ones(1), odds_divisor=_RATIO_AT_A_HALF))


def _maxent_member(maxent: RoughMaxent, beside_joint: bool) -> Scorer:
    multiplier = _MULTIPLIER_WITH_JOINT if beside_joint else _MULTIPLIER
    lambdas = maxent.lambdas(multiplier, thresholds=not beside_joint)
    return lambdas.scorer(maxent.names, "logistic", np.log(lambdas.background_points), True)


def _columns(training: Training) -> int:
    """The continuous predictors, and the classes of the others."""
    classes = sum(len(np.unique(codes)) for codes in training.X.T[training.categorical])
    return classes + int(np.count_nonzero(~training.categorical))


def _log_average(log_density: Floats, training: Training) -> float:
    """The logarithm of a density's mean over the background."""
    values, weight = log_density[~training.present], training.weight[~training.present]
    top = values.max()
    return float(top + np.log(np.average(np.exp(values - top), weights=weight)))


def _network_alone(training: Training, rng: np.random.Generator) -> Network:
    found, background = (training.rows(side) for side in (training.present, ~training.present))
    sites, compared = np.arange(len(found.X)), (background.X, background.weight)
    model = fit_joint(found.X, sites, sites * 0, found.weight, training.categorical, rng, compared)
    return Network(model.ranks, model.hidden, model.outputs[0])
