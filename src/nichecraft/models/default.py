"""The model that a study uses unless it names another."""

from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.joint import fit_joint
from nichecraft.models.maxent.estimator import Maxent
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend, Combined, Subset
from nichecraft.models.scorers.network import Network
from nichecraft.models.trees.boosted import BoostedTrees
from nichecraft.models.trees.forests import ExtraTrees

_LEAST_SPREAD = 0.01


class DefaultEnsemble(SuitabilityModel):
    """Maxent, extra-trees and a small network, whose errors differ enough to cancel.

    Each member estimates r / (1 + r), where r is how many times likelier the species is in some
    conditions than in the background at large. So 0.5 is an average place and 0.75 three times
    as good, in every fold and scenario. Members are weighted by the inverse of their spread over
    the background, so that the boldest does not drown the others.

    In a study of several species the network is their joint model, and counts double. A species
    on its own gets boosted trees as a fourth member instead.
    """

    joint: Network | None = None
    """Declares that it can use one. A recipe sets it to this species' part of the joint model."""

    def __init__(self, *, categorical: Categorical = None, random_state: RandomState = 0) -> None:
        self.categorical = categorical
        self.random_state = random_state

    def _fit(self, training: Training) -> Scorer:
        rng, layers = self._rng(), np.ascontiguousarray(training.X.T)
        background, weight = ~training.present, training.weight[~training.present]
        lambdas = Maxent(multiplier=1.5).fit_training(training, rng).lambdas_
        maxent = lambdas.scorer(training.names, "logistic", np.log(lambdas.background_points), True)
        trees = ExtraTrees(trees=300, min_leaf=1).fit_training(training, rng)
        members = {"maxent": maxent, "extra_trees": trees.scorer_}
        members["joint" if self.joint else "network"] = self._network(training, layers, rng)
        if not self.joint:
            boosted = BoostedTrees(trees=100, splits=2, learning_rate=0.05)
            members["brt"] = boosted.fit_training(training, rng).scorer_

        scores = np.array(
            [trees.out_of_bag_ if one is trees.scorer_ else one(layers) for one in members.values()]
        )
        spreads = np.sqrt(np.diag(np.cov(scores[:, background], aweights=weight, ddof=0)))
        votes = np.array([2 if name == "joint" else 1 for name in members])
        blend = Blend(votes / (spreads + _LEAST_SPREAD))
        self.out_of_bag_ = blend(scores)
        self.weights_ = dict(
            zip(members, (blend.weights / blend.weights.sum()).tolist(), strict=True)
        )
        return Combined(tuple(members.values()), blend)

    def _network(self, training: Training, layers: Floats, rng: np.random.Generator) -> Scorer:
        presences, background = (
            training.rows(side) for side in (training.present, ~training.present)
        )
        network = self.joint
        if network is None:
            rows = np.arange(len(presences.X))
            compared = background.X, background.weight
            network = fit_joint(
                presences.X, rows, rows * 0, presences.weight, training.categorical, rng, compared
            ).of(0)
        assert network is not None
        # The recipe may have added predictors since the joint model was fitted.
        known = np.arange(network.predictors)
        log_density = network.log_odds(layers[known][:, ~training.present])
        top = log_density.max()
        average = top + np.log(np.average(np.exp(log_density - top), weights=background.weight))
        centred = replace(network, offset=-float(average))
        return centred if len(known) == len(layers) else Subset(centred, known, len(layers))
