from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import chi2

from nichecraft.errors import InputError
from nichecraft.models import Bioclim, Domain, Mahalanobis


def scores(model, presences, cells, weight=None):
    """Fit to the presences, with the cells as background, and score the cells."""
    y = np.repeat([1, 0], [len(presences), len(cells)])
    weight = None if weight is None else np.append(weight, np.ones(len(cells)))
    return model.fit(np.vstack([presences, cells]), y, weight).predict_proba(cells)[:, 1]


def test_bioclim_peaks_at_the_median_and_is_zero_outside_the_presences():
    cells = [[0.9], [1], [1.5], [3], [4], [5], [5.1]]
    predicted = scores(Bioclim(), [[1], [2], [3], [4], [5]], cells)
    assert predicted == pytest.approx([0, 0.2, 0.4, 1, 0.6, 0.2, 0])


def test_bioclim_scores_a_class_by_its_share_of_presences():
    predicted = scores(Bioclim(categorical=[0]), [[2], [2], [8]], [[2], [8], [5], [9], [0]])
    assert predicted == pytest.approx([1, 0.5, 0, 0, 0])


@given(st.integers(1, 40), st.integers(0, 1000))
def test_bioclim_follows_its_definition_with_ties_and_weights(count, seed):
    rng = np.random.default_rng(seed)
    presences, cells = rng.normal(size=(count, 2)).round(1), rng.normal(size=(200, 2)).round(1)
    weight = rng.integers(1, 4, count)
    repeated = presences.repeat(weight, axis=0)[:, None]
    rank = (repeated < cells).mean(axis=0) + (repeated == cells).mean(axis=0) / 2
    expected = 2 * np.minimum(rank, 1 - rank).min(axis=1)
    assert scores(Bioclim(), presences, cells, weight) == pytest.approx(expected)


@given(st.integers(2, 20), st.integers(0, 1000))
def test_domain_is_one_less_the_least_gower_distance(count, seed):
    rng = np.random.default_rng(seed)
    presences = np.column_stack([rng.normal(size=(count, 2)), rng.choice([0.1, 7], count)])
    cells = np.column_stack([rng.normal(size=(300, 2)), rng.choice([0.1, 0.2, 7], 300)])
    parts = np.abs(cells[:, None] - presences)
    parts[..., :2] /= np.ptp(presences[:, :2], axis=0)
    parts[..., 2] = parts[..., 2] > 0
    expected = (1 - parts.mean(axis=2).min(axis=1)).clip(0)
    assert scores(Domain(categorical=[2]), presences, cells) == pytest.approx(expected)


@pytest.mark.parametrize("to", ["centre", "nearest"])
def test_mahalanobis_is_the_chi_squared_tail_whatever_columns_are_repeated(to):
    rng = np.random.default_rng(0)
    presences = rng.normal(size=(60, 3)) @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0.2, 0.5]]
    cells = rng.normal(size=(300, 3))
    points = presences if to == "nearest" else presences.mean(axis=0, keepdims=True)
    distance = cdist(cells, points, "mahalanobis", VI=np.linalg.inv(np.cov(presences.T)))
    expected = chi2.sf(distance.min(axis=1) ** 2, 3)
    for columns in ([0, 1, 2], [0, 1, 2, 0]):
        predicted = scores(Mahalanobis(to=to), presences[:, columns], cells[:, columns])
        assert predicted == pytest.approx(expected, abs=1e-9)


def test_a_damaged_envelope_is_refused():
    X, y = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) < 8
    bioclim, domain, ellipsoid = (m().fit(X, y).scorer_ for m in (Bioclim, Domain, Mahalanobis))
    with pytest.raises(InputError, match="bad scores"):
        replace(bioclim, scores=bioclim.scores[:, :4])
    with pytest.raises(InputError, match="bad shapes"):
        replace(domain, points=domain.points[:, :2])
    with pytest.raises(InputError, match="bad points"):
        replace(ellipsoid, points=ellipsoid.points[:, :2])
