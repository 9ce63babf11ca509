from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from nichecraft.errors import InputError
from nichecraft.models import NeuralNetwork


@pytest.fixture(scope="module")
def saddle():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (3000, 2))
    truth = expit(2 * X[:, 0] * X[:, 1])
    return X, rng.random(3000) < truth, truth


def test_a_network_recovers_an_interaction_in_any_units(saddle):
    X, y, truth = saddle
    X = X * [1e4, 1e-3] + [5e4, 0]
    assert np.abs(NeuralNetwork().fit(X, y).predict_proba(X)[:, 1] - truth).mean() < 0.04


@pytest.mark.parametrize("limit", [{"units": 1}, {"decay": 100}])
def test_one_unit_or_heavy_decay_cannot_hold_an_interaction(saddle, limit):
    X, y, truth = saddle
    assert np.abs(NeuralNetwork(**limit).fit(X, y).predict_proba(X)[:, 1] - truth).mean() > 0.2


def test_a_damaged_network_is_refused(saddle):
    scorer = NeuralNetwork(units=2).fit(*saddle[:2]).scorer_
    with pytest.raises(InputError, match="hidden layer"):
        replace(scorer, hidden=scorer.hidden[:, :2])
