from dataclasses import replace

import numpy as np
import pytest

from nichecraft.errors import InputError
from nichecraft.models.joint import fit_ranks
from nichecraft.models.scorers.additive import Additive
from nichecraft.models.scorers.composite import Blend, Combined
from nichecraft.models.scorers.network import AdjustedNetwork, Network, sharing_units

LAYERS = np.random.default_rng(0).normal(size=(3, 5000)).astype(np.float32)
RANKS = fit_ranks(LAYERS.T, np.zeros(3, bool))


def network(units, hidden_seed=0, output_seed=0):
    hidden = np.random.default_rng(hidden_seed).standard_normal((units, 4), np.float32)
    return Network(RANKS, hidden, np.random.default_rng(output_seed).random(units, np.float32))


@pytest.mark.parametrize("units", [1, 5, 6, 7])
def test_it_is_the_matrix_formula_wherever_a_cell_lies(units):
    one = network(units)
    before = one.hidden[:, :1] + one.hidden[:, 1:].astype(float) @ RANKS(LAYERS)
    np.testing.assert_allclose(one(LAYERS), one.output @ before.clip(min=0), atol=1e-5)
    parts = [one(part) for part in np.split(LAYERS, [0, 1, 34, 4500], axis=1)]
    np.testing.assert_array_equal(np.concatenate(parts), one(LAYERS))


def test_shared_units_are_worked_out_once_and_change_no_score(monkeypatch):
    level = Additive.of([], 0.0, 3, "identity")
    networks = network(7), network(7, output_seed=1), network(7, output_seed=2), network(7, 1)
    scorers = [Combined((AdjustedNetwork(one, level),), Blend(np.ones(1))) for one in networks]
    alone, calls, totals = [scorer(LAYERS) for scorer in scorers], [], Network.totals
    monkeypatch.setattr(Network, "totals", lambda *given: calls.append(1) or totals(*given))
    shared = sharing_units(scorers)
    np.testing.assert_array_equal([shared.run(scorer, LAYERS.copy()) for scorer in scorers], alone)
    assert len(calls) == 2
    np.testing.assert_array_equal(shared.run(scorers[1], LAYERS[:, ::-1]), alone[1][::-1])


@pytest.mark.parametrize(
    "damage", [{"bases": RANKS.bases.astype(np.int8)}, {"ramps": RANKS.ramps[:, :1]}]
)
def test_stored_ranks_that_a_kernel_would_read_beyond_are_refused(damage):
    with pytest.raises(InputError):
        replace(RANKS, **damage)
