import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit

from nichecraft.errors import InputError
from nichecraft.metrics import auc
from nichecraft.models import GAM, GLM, MARS, Lasso, ZeroInflatedGLM
from nichecraft.models.regression.design import Feature, additive, design_matrix
from nichecraft.models.regression.hinges import Hinge, backward_pass, forward_pass
from nichecraft.models.regression.logistic import Logistic
from nichecraft.models.regression.mars import hinge_feature
from nichecraft.models.regression.reml import Reml
from nichecraft.models.scorers.additive import VALUE, Term


def suitability(model, X):
    return model.predict_proba(X)[:, 1]


def survey(log_odds, rows=4000, predictors=3, detection=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, predictors))
    return X, rng.random(rows) < detection * expit(log_odds(X))


def test_stepwise_glm_with_rounded_aic_finds_the_terms_of_step_gam(reference):
    model = GLM(aic="rounded", categorical=reference.categorical).fit(reference.X, reference.y)
    terms = [name if degree == 1 else f"quad({name})" for name, degree in model.degrees_.items()]
    assert sorted(terms) == sorted(reference.fits["glm_step"]["terms"])
    expected = reference.predictions["glm_step"].to_numpy()
    assert suitability(model, reference.X_test) == pytest.approx(expected, abs=1e-5)


def test_stepwise_glm_keeps_a_parabola_and_a_line_and_drops_noise():
    X, y = survey(lambda X: 1 - X[:, 0] ** 2 + X[:, 1])
    assert GLM().fit(X, y).degrees_ == {"x0": 2, "x1": 1}


@pytest.mark.parametrize("degree", [1, 2])
def test_glm_without_the_search_is_balanced_logistic_regression(degree):
    X, y = survey(lambda X: X[:, 1] - X[:, 0] ** 2, rows=500)
    powers = np.hstack([X, X**2][:degree])
    peer = LogisticRegression(C=1e12, class_weight="balanced", tol=1e-10).fit(powers, y)
    model = GLM(degree=degree, stepwise=False).fit(X, y)
    assert suitability(model, X) == pytest.approx(suitability(peer, powers), abs=1e-5)


def test_glm_scores_an_unseen_class_as_the_commonest():
    X = np.repeat([[5.0], [7.0], [9.0]], [40, 100, 40], axis=0)
    y = np.concatenate([np.arange(40) < 30, np.arange(100) < 40, np.arange(40) < 5])
    rich, common, poor, unseen = suitability(GLM(categorical=[0]).fit(X, y), [[5], [7], [9], [1]])
    assert rich > common == unseen > poor


def test_lasso_matches_glmnet_at_its_penalty(reference):
    penalty = reference.fits["glm_lasso"]["lambda_min"]
    model = Lasso(penalty=penalty, categorical=reference.categorical).fit(reference.X, reference.y)
    expected = reference.predictions["glm_lasso_tight"].to_numpy()
    assert suitability(model, reference.X_test) == pytest.approx(expected, abs=1e-5)


def test_lasso_follows_the_held_out_deviance_of_glmnet_on_its_folds(reference):
    folds = PredefinedSplit(reference.train["fold10"])
    model = Lasso(cv=folds, categorical=reference.categorical).fit(reference.X, reference.y)
    expected = reference.fits["glm_lasso"]["cv_deviance"]
    steps = min(len(expected), len(model.cv_deviance_))
    # glmnet interpolates each fold's own path, where these folds are solved at the same penalties.
    assert model.cv_deviance_[:steps] == pytest.approx(expected[:steps], abs=1e-3)
    assert model.cv_deviance_.min() == pytest.approx(min(expected), abs=1e-3)


def test_folds_made_before_weightless_rows_were_dropped_are_refused():
    X, y = survey(lambda X: X[:, 0], rows=50)
    with pytest.raises(InputError, match="weight zero"):
        Lasso(cv=PredefinedSplit(np.arange(50) % 5)).fit(X, y, np.arange(50) > 0)


def test_gam_matches_mgcv(reference):
    model = GAM().fit(reference.X.drop(reference.categorical), reference.y)
    predicted = suitability(model, reference.X_test.drop(reference.categorical))
    assert predicted == pytest.approx(reference.predictions["gam"].to_numpy(), abs=0.005)
    freedom = [model.degrees_of_freedom_[name] for name in reference.fits["gam"]["smooth"]]
    assert freedom == pytest.approx(reference.fits["gam"]["edf"], abs=0.05)


def test_gam_recovers_two_peaks_if_its_basis_allows_and_extends_them_straight():
    X, y = survey(lambda X: 2 * np.sin(3 * X[:, 0]), predictors=1)
    truth, model = expit(2 * np.sin(3 * X[:, 0])), GAM().fit(X, y)
    assert np.abs(suitability(model, X) - truth).mean() < 0.02
    assert np.abs(suitability(GAM(basis_size=3).fit(X, y), X) - truth).mean() > 0.1
    rises = np.diff(logit(suitability(model, [[1.999], [2.0], [2.5], [3.0]]))) / [0.001, 0.5, 0.5]
    assert rises == pytest.approx(rises[0], rel=1e-3)


def test_gam_draws_a_thin_class_toward_the_average():
    X = np.repeat([[1.0], [2.0], [3.0]], [200, 200, 2], axis=0)
    y = np.concatenate([np.arange(200) < 160, np.arange(200) < 40, [False, False]])
    rich, poor, thin, unseen = suitability(GAM(categorical=[0]).fit(X, y), [[1], [2], [3], [4]])
    assert (rich, poor) == pytest.approx((0.8, 0.2), abs=0.01)
    assert 0.05 < thin < unseen < rich


def test_reml_ends_where_its_criterion_is_least():
    X, y = survey(lambda X: X[:, :4].sum(axis=1) / 4 + X[:, 4:].sum(axis=1), 300, 8)
    problem = Logistic(np.vstack([np.ones(300), X.T]), y, np.ones(300))
    groups = np.array([[0] + [1] * 4 + [0] * 4, [0] * 5 + [1] * 4], dtype=float)
    reml = Reml(problem, groups, np.zeros(9))
    best = reml.optimise()
    for nudge in ([0.03, 0], [-0.03, 0], [0, 0.03], [0, -0.03]):
        assert reml._at(best.log_smoothing + nudge, None).criterion > best.criterion


def recorded_hinge(text, names):
    if match := re.fullmatch(r"h\(([a-z]\w*)-(.+)\)", text):
        return Hinge(names.index(match[1]), float(match[2]), 1)
    knot, name = re.fullmatch(r"h\((.+)-([a-z]\w*)\)", text).groups()
    return Hinge(names.index(name), float(knot), -1)


def test_the_terms_of_earth_refit_to_its_predictions(reference):
    columns, weight = reference.X.to_numpy().T.astype(float), np.ones(len(reference.y))
    features = []
    for text in list(reference.fits["mars"]["coef"])[1:]:
        hinge = recorded_hinge(text, reference.X.columns)
        column = Feature(columns[hinge.column], (Term(VALUE, hinge.column, 1.0),))
        features.append(hinge_feature(hinge, column, hinge(columns), weight))
    fit = Logistic(design_matrix(features, len(weight)), reference.y == 1, weight).solve_finite()
    scorer = additive(features, fit.coefficients, len(columns))
    predicted = scorer(np.ascontiguousarray(reference.X_test.to_numpy().T, dtype=float))
    assert predicted == pytest.approx(reference.predictions["mars"].to_numpy(), abs=1e-4)


def test_the_forward_pass_starts_at_the_knot_of_earth(reference):
    first = recorded_hinge(reference.fits["mars"]["forward_terms"][1], reference.X.columns)
    columns, y = reference.X.to_numpy().T.astype(float), reference.y.astype(float)
    ours = forward_pass(columns, y, np.ones(len(y)), 1)[0]
    assert ours.column == first.column
    between = np.ptp([np.mean(columns[first.column] < hinge.knot) for hinge in (ours, first)])
    assert between < 0.02


def test_mars_finds_a_threshold_and_the_plateau_beyond_it():
    X, y = survey(lambda X: 1.5 + 2.5 * np.minimum(X[:, 0], 0))
    truth = expit(1.5 + 2.5 * np.minimum(X[:, 0], 0))
    for cv in (5, None):
        assert np.abs(suitability(MARS(balanced=False, cv=cv).fit(X, y), X) - truth).mean() < 0.04
    assert len(MARS(max_terms=2).fit(X, y).scorer_.structure) == 1


def squared_error(features, y, weight):
    design = np.array([np.ones(len(y)), *features]).T * np.sqrt(weight)[:, None]
    target = y * np.sqrt(weight)
    return ((target - design @ np.linalg.lstsq(design, target)[0]) ** 2).sum()


@given(st.integers(0, 10**6))
def test_each_forward_step_takes_the_pair_that_brute_force_would(seed):
    rng = np.random.default_rng(seed)
    columns, y, weight = rng.normal(size=(2, 60)).round(1), rng.normal(size=60), rng.random(60)
    before, after = ([h(columns) for h in forward_pass(columns, y, weight, n)] for n in (2, 3))
    knots = np.sort(columns)[:, ::-1][:, 8:-8:4]
    errors = [
        squared_error([*before, x, np.maximum(x - knot, 0)], y, weight)
        for x, candidates in zip(columns, knots, strict=True)
        for knot in candidates
    ]
    assert squared_error(after, y, weight) == pytest.approx(min(errors))


def test_pruning_keeps_the_terms_that_matter():
    rng = np.random.default_rng(0)
    design = np.vstack([np.ones(500), rng.normal(size=(5, 500))])
    subsets = backward_pass(design, 2 * design[4] + design[2] + rng.normal(size=500), np.ones(500))
    assert subsets[:3] == [[0], [0, 4], [0, 2, 4]]


def test_zero_inflated_glm_recovers_occupancy_that_a_glm_understates():
    X, y = survey(lambda X: 1 + 3 * X[:, 0], rows=8000, predictors=2, detection=0.4)
    model = ZeroInflatedGLM(balanced=False, degree=1).fit(X, y)
    assert model.detection_ == pytest.approx(0.4, abs=0.03)
    truth = expit(1 + 3 * X[:, 0])
    assert np.abs(suitability(model, X) - truth).mean() < 0.03
    assert np.abs(suitability(GLM(degree=1).fit(X, y), X) - truth).mean() > 0.1
    assert np.corrcoef(suitability(ZeroInflatedGLM().fit(X, y), X), truth)[0, 1] > 0.97


def test_zero_inflated_glm_finds_no_false_zeros_where_there_are_none():
    X, y = survey(lambda X: 3 * X[:, 0])
    assert ZeroInflatedGLM(balanced=False).fit(X, y).detection_ > 0.97


@pytest.mark.parametrize("model", [GLM(), GAM(), ZeroInflatedGLM()], ids=repr)
def test_separated_classes_still_give_a_graded_map(model):
    X = np.linspace(-1, 1, 40)[:, None]
    scores = suitability(model.fit(X, X[:, 0] > 0), X)
    assert auc(X[:, 0] > 0, scores) == 1
    assert 1e-9 < scores.min() < scores.max() < 1 - 1e-9
