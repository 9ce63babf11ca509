from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, ndtr
from sklearn.svm import SVC

from nichecraft.errors import InputError
from nichecraft.models import SVM, GaussianProcess
from nichecraft.models.scorers.radial import pack_cells, pack_centres, radial_sums


def disc(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, rng.random(rows) < np.exp(-(X[:, 0] ** 2) - (X[:, 0] - X[:, 1]) ** 2)


def test_svm_matches_e1071(reference):
    model = SVM(categorical=reference.categorical).fit(reference.X, reference.y)
    decisions, expected = (reference.predictions[c].to_numpy() for c in ("svm_decision", "svm"))
    assert model.decision_values(reference.X_test) == pytest.approx(decisions, abs=0.01)
    assert np.abs(model.predict_proba(reference.X_test)[:, 1] - expected).mean() < 0.04


@given(st.integers(0, 1000), st.sampled_from([0.5, 4, 16]), st.sampled_from([0.01, 0.2, 2]))
def test_svm_solves_the_problem_of_libsvm_for_any_weights_cost_and_width(seed, cost, gamma):
    X, y = disc(200, seed)
    weight = np.random.default_rng(seed).integers(1, 4, 200)
    repeated = X.repeat(weight, axis=0)
    Z = (X - repeated.mean(axis=0)) / repeated.std(axis=0, ddof=1)
    share = np.average(y, weights=weight)
    peer = SVC(C=cost, gamma=gamma, tol=1e-6).fit(Z, y, weight / np.where(y, share, 1 - share))
    model = SVM(cost=cost, gamma=gamma, cv=2).fit(X, y, weight)
    assert model.decision_values(X) == pytest.approx(peer.decision_function(Z), abs=0.02)


def test_svm_suitability_averages_the_prevalence_unless_balanced():
    X, y = disc(1500)
    assert SVM().fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)
    scores = SVM(balanced=True).fit(X, y).predict_proba(X)[:, 1]
    assert scores[y].mean() + scores[~y].mean() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_svm_suitability_rises_with_the_decision_value_even_on_noise(seed):
    X, y = np.random.default_rng(seed).normal(size=(100, 3)), np.arange(100) < 5
    model = SVM().fit(X, y)
    assert np.corrcoef(model.predict_proba(X)[:, 1], model.decision_values(X))[0, 1] > 0.9


def test_gaussian_process_is_the_exact_posterior_mode_on_few_rows():
    X, y = disc(80)
    Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    Z /= np.sqrt(8 * Z[y].std(axis=0, ddof=1))
    variances, axes = np.linalg.eigh(np.exp(-cdist(Z, Z, "sqeuclidean") / 2))
    root, sign = axes * np.sqrt(variances.clip(0)), np.where(y, 1, -1)
    weight = np.where(y, 1, y.sum() / (~y).sum())
    mode = minimize(lambda u: u @ u / 2 - weight @ log_ndtr(sign * (root @ u)), np.zeros(80)).x
    predicted = GaussianProcess().fit(X, y).predict_proba(X)[:, 1]
    assert predicted == pytest.approx(ndtr(root @ mode), abs=1e-3)


def test_inducing_points_barely_change_the_gaussian_process():
    X, y = disc(900)
    exact, sparse = (GaussianProcess(inducing_points=n).fit(X, y) for n in (900, 150))
    assert len(sparse.scorer_.weights) == 150
    assert np.abs(sparse.predict_proba(X) - exact.predict_proba(X)).mean() < 0.002


@given(st.integers(0, 9), st.integers(0, 30), st.integers(1, 600), st.sampled_from([0.1, 1, 30]))
def test_radial_sums_agree_with_the_formula(features, centres, cells, spread):
    rng = np.random.default_rng(0)
    at, x = rng.normal(0, spread, (features, centres)), rng.normal(0, spread, (features, cells))
    weights = rng.normal(size=centres)
    expected = np.exp(-((x[:, :, None] - at[:, None]) ** 2).sum(axis=0)) @ weights
    sums = radial_sums(pack_cells(x), pack_centres(at), weights)[:cells]
    assert sums == pytest.approx(expected, abs=1e-5)


def test_a_damaged_radial_scorer_is_refused():
    scorer = GaussianProcess().fit(*disc(50)).scorer_
    with pytest.raises(InputError, match="bad shapes"):
        replace(scorer, weights=scorer.weights[1:])
    with pytest.raises(InputError, match="bad index"):
        replace(scorer.encoding, source=scorer.encoding.source + 1)
