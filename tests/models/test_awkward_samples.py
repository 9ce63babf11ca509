"""The regression, kernel, network and envelope models on samples that break naive solvers."""

import numpy as np
import pytest

from nichecraft import models, storage
from nichecraft.errors import InputError
from nichecraft.metrics import auc
from nichecraft.models.scorers.base import Scorer

NAMES = [
    *("GLM", "Lasso", "GAM", "MARS", "ZeroInflatedGLM"),
    *("SVM", "GaussianProcess", "NeuralNetwork", "Bioclim", "Domain", "Mahalanobis"),
]


@pytest.fixture(params=NAMES)
def model(request):
    return getattr(models, request.param)()


def sample(presences, background, predictors=3, shift=2.0, seed=0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(presences + background, predictors)), np.arange(presences + background)
    X[:presences, 0] = X[:presences, 0] / 2 + shift
    return X, y < presences


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 100), (2, 2), (5, 200), (5, 5, 15), (200, 3), (30, 100, 3, 20.0)], ids=str
)
def test_tiny_lopsided_and_separated_samples_give_suitability_in_range(model, shape):
    X, y = sample(*shape)
    scores = model.fit(X, y).predict_proba(np.vstack([X, X * 1e9]))[:, 1]
    assert ((scores >= 0) & (scores <= 1)).all()
    assert auc(y, scores[: len(y)]) >= 0.5


def test_constant_duplicated_and_coarse_columns_leave_the_signal_to_be_found(model):
    def awkward(X):
        return np.column_stack(
            [X[:, 0], X[:, 0], np.full(len(X), 0.1), X[:, 1].round(), X[:, 2] > 0]
        )

    (X, y), (X_test, y_test) = sample(80, 300), sample(200, 200, seed=1)
    assert auc(y_test, model.fit(awkward(X), y).predict_proba(awkward(X_test))[:, 1]) > 0.85


def test_nothing_but_constant_columns_gives_one_score(model):
    scores = model.fit(np.full((30, 2), 0.1), np.arange(30) < 9).predict_proba(np.full((2, 2), 0.1))
    assert scores[0, 1] == scores[1, 1] > 0


def test_units_do_not_matter(model):
    X, y = sample(60, 200)
    expected, other = model.fit(X, y).predict_proba(X), X * [1e-6, 1e6, 1] + [0, 0, 1e4]
    assert model.fit(other, y).predict_proba(other) == pytest.approx(expected, abs=0.01)


def test_classes_are_not_ordered_by_their_codes(model):
    X = np.repeat([[-3.0], [0.5], [1e9]] * 2, [0, 68, 0, 100, 20, 100], axis=0)
    model.set_params(categorical=[0]).fit(X, np.arange(len(X)) < 68)
    low, middle, high, unseen = model.predict_proba([[-3], [0.5], [1e9], [0.6]])[:, 1]
    assert middle > max(low, high, unseen)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("Bioclim", "Domain")])
def test_a_measurement_mistaken_for_classes_is_refused(name):
    with pytest.raises(InputError, match="'x1' has 400 classes"):
        getattr(models, name)(categorical=[1]).fit(*sample(100, 300))


@pytest.mark.parametrize("name", NAMES[:8])
def test_effort_weights_on_the_background_divide_out_a_bias(name):
    rng = np.random.default_rng(0)
    X, y = (
        np.vstack([rng.normal(0.7, 1, (400, 1)), rng.normal(0, 1, (1500, 1))]),
        np.arange(1900) < 400,
    )
    effort = np.where(y, 1, np.exp(0.7 * X[:, 0] - 0.245))
    fits = (getattr(models, name)().fit(X, y, weight) for weight in (None, effort))
    biased, corrected = (np.diff(fit.predict_proba([[-0.5], [1.5]])[:, 1])[0] for fit in fits)
    assert abs(corrected) < biased / 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_saved_scorer_gives_each_cell_the_same_score_in_any_company(model, dtype, tmp_path):
    X, y = sample(60, 200, predictors=6)
    X[:, 5] = X[:, 5].round()
    scorer = model.set_params(categorical=[5]).fit(X, y).scorer_
    storage.save(scorer, tmp_path / "model")
    loaded = storage.load(tmp_path / "model", Scorer)
    layers = np.tile(X.T, 9).astype(dtype, order="C")
    for cells in (slice(1, None), slice(5, 12), slice(2100, 2101), slice(0, 0)):
        assert np.array_equal(loaded(layers[:, cells].copy()), scorer(layers)[cells])


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("GLM", "degree", 3),
        ("GLM", "aic", "bic"),
        ("Lasso", "penalty", -1),
        ("Lasso", "cv", 1),
        ("GAM", "basis_size", 2),
        ("MARS", "max_terms", 1.5),
        ("SVM", "gamma", "scale"),
        ("GaussianProcess", "inducing_points", 0),
        ("NeuralNetwork", "decay", np.nan),
        ("Mahalanobis", "to", "edge"),
    ],
)
def test_a_bad_parameter_is_named(name, parameter, value):
    with pytest.raises(InputError, match=f"^{parameter} must"):
        getattr(models, name)(**{parameter: value}).fit(*sample(10, 10))
