import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nichecraft.errors import InputError
from nichecraft.models import Maxent


@pytest.fixture(scope="module")
def fitted(reference):
    return Maxent(categorical=reference.categorical).fit(reference.X, reference.y)


def test_the_fit_is_the_converged_jars(reference, fitted):
    cloglog = fitted.predict_proba(reference.X_test)[:, 1]
    assert np.abs(cloglog - reference.predictions["maxent_tight_cloglog"].to_numpy()).max() < 0.002
    optimum = reference.fits["maxent_optimum"]
    assert fitted.gain_ == pytest.approx(optimum["regularized_gain"], abs=1e-5)
    assert fitted.entropy_ == pytest.approx(optimum["entropy"], abs=1e-3)
    assert fitted.lambdas_.background_points == reference.fits["maxent"]["background_points"]


def test_linear_and_quadratic_features_gain_at_least_what_the_jar_does(reference):
    model = Maxent(features="lq", categorical=reference.categorical).fit(reference.X, reference.y)
    assert -1e-4 < model.gain_ - reference.fits["maxent_lq"]["regularized_gain"] < 0.004


@pytest.mark.parametrize(
    ("file", "column", "parameters"),
    [
        ("maxent", "maxent_cloglog", {}),
        ("maxent", "maxent_raw", {"output": "raw"}),
        ("maxent", "maxent_logistic", {"output": "logistic"}),
        ("maxent", "maxent_noclamp_cloglog", {"clamp": False}),
        ("maxent_tight", "maxent_tight_cloglog", {}),
        ("maxent_lq", "maxent_lq_cloglog", {}),
    ],
)
def test_the_jars_lambdas_files_replay(reference, file, column, parameters):
    model = Maxent.read_lambdas(reference.folder / f"{file}.lambdas", **parameters)
    scores = model.predict_proba(reference.test)[:, 1]
    if column not in reference.predictions:
        odds = reference.predictions["maxent_raw"] * np.exp(reference.fits["maxent"]["entropy"])
        expected = odds / (1 + odds)
    else:
        expected = reference.predictions[column]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("reference", ["nz02"], indirect=True)
def test_threshold_features_replay_and_fit(reference):
    expected = reference.predictions["maxent_threshold_cloglog"].to_numpy()
    replayed = Maxent.read_lambdas(reference.folder / "maxent_threshold.lambdas")
    np.testing.assert_allclose(replayed.predict_as(reference.test, "cloglog"), expected, atol=1e-4)
    model = Maxent(features="lqhpt", categorical=reference.categorical)
    scores = model.fit(reference.X, reference.y).predict_as(reference.X_test, "cloglog")
    assert np.abs(scores - expected).mean() < 0.025


@pytest.mark.parametrize("reference", ["awt01", "nsw01"], indirect=True)
def test_cumulative_output_follows_the_jar(reference, fitted):
    cumulative = fitted.predict_as(reference.X_test, "cumulative")
    assert np.abs(cumulative - reference.predictions["maxent_cumulative"].to_numpy()).mean() < 1


def test_written_lambdas_read_back_to_the_same_model(reference, fitted, tmp_path):
    fitted.write_lambdas(tmp_path / "model.lambdas")
    again = Maxent.read_lambdas(tmp_path / "model.lambdas")
    np.testing.assert_allclose(
        again.predict_proba(reference.test), fitted.predict_proba(reference.X_test), atol=1e-9
    )


def test_a_broken_lambdas_file_names_the_line(tmp_path):
    (tmp_path / "bad.lambdas").write_text("bio1, 0.5, 0.0, 1.0\nbio2, half\n")
    with pytest.raises(InputError, match="Line 2"):
        Maxent.read_lambdas(tmp_path / "bad.lambdas")


def simulated(seed, presences=60, background=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(background, 3)).round(2)
    chance = np.exp(X[:, 0] - X[:, 1] ** 2)
    found = rng.choice(background, presences, p=chance / chance.sum())
    return np.vstack([X[found], X]), np.repeat([1, 0], [presences, background])


@given(st.integers(0, 10**6), st.integers(1, 120))
def test_weights_count_as_repeats(seed, presences):
    X, y = simulated(seed, presences, 150)
    repeats = np.random.default_rng(seed).integers(1, 4, len(y))
    weighted = Maxent().fit(X, y, sample_weight=repeats)
    repeated = Maxent().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-3)


@given(st.integers(0, 10**6), st.sampled_from(["l", "lq", "h", "t", "lqhpt"]))
def test_raw_output_sums_to_one_and_a_change_of_unit_changes_nothing(seed, features):
    X, y = simulated(seed)
    model = Maxent(features=features).fit(X, y)
    assert model.predict_as(X[y == 0], "raw").sum() == pytest.approx(1)
    rescaled = Maxent(features=features).fit(X * [1e4, 1e-4, 10], y)
    np.testing.assert_allclose(
        rescaled.predict_proba(X * [1e4, 1e-4, 10]), model.predict_proba(X), atol=1e-3
    )


def test_effort_weights_on_the_background_undo_biased_sampling():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (5000, 1))
    effort = np.exp(2 * X[:, 0])
    found = rng.choice(5000, 2000, p=effort / effort.sum())
    rows, y = np.vstack([X[found], X]), np.repeat([1, 0], [2000, 5000])
    weight = np.append(np.ones(2000), effort / effort.mean())

    def slope(model):
        return np.diff(np.log(model.predict_as([[-0.5], [0.5]], "raw")))[0]

    assert slope(Maxent(features="l").fit(rows, y)) == pytest.approx(2, abs=0.15)
    assert slope(Maxent(features="l").fit(rows, y, weight)) == pytest.approx(0, abs=0.15)


def test_clamping_holds_the_response_flat_beyond_the_training_range():
    X, y = simulated(1)
    edge, beyond = [X[:, 0].min(), 0, 0], [X[:, 0].min() - 5, 0, 0]
    clamped = Maxent(features="l").fit(X, y).predict_as([edge, beyond], "raw")
    free = Maxent(features="l", clamp=False).fit(X, y).predict_as([edge, beyond], "raw")
    assert clamped[0] == clamped[1]
    assert free[1] < free[0] / 10


@pytest.mark.parametrize("reference", ["nsw01"], indirect=True)
@pytest.mark.parametrize(
    ("rule", "column"),
    [
        ("cumulative_1", "Fixed cumulative value 1"),
        ("cumulative_10", "Fixed cumulative value 10"),
        ("balance", "Balance training omission, predicted area and threshold value"),
        ("entropy", "Equate entropy of thresholded and original distributions"),
    ],
)
def test_the_jars_own_thresholds(reference, fitted, rule, column):
    results = pl.read_csv(reference.folder / "maxentResults.csv", truncate_ragged_lines=True)
    (expected,) = (
        results[name][0]
        for name in results.columns
        if name.replace(",", "") == f"{column} Cloglog threshold".replace(",", "")
    )
    # The jar also counts test sites among its candidates, so neighbours may be picked.
    assert fitted.own_thresholds()[rule] == pytest.approx(expected, abs=0.02)
