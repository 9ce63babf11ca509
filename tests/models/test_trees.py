import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit

from nichecraft.errors import InputError
from nichecraft.models import BoostedTrees, DownsampledForest, ExtraTrees, ShallowForest

FORESTS = [DownsampledForest, ExtraTrees, ShallowForest]
MODELS = [*FORESTS, BoostedTrees]


def suitability(model, X):
    return model.predict_proba(X)[:, 1]


def niche(rows=2000, seed=0):
    """A species that lives where the first two of four predictors are both positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    suitable = (X[:, 0] > 0) & (X[:, 1] > 0)
    return X, (rng.random(rows) < np.where(suitable, 0.4, 0.01)).astype(int), suitable


@pytest.mark.parametrize(
    ("kind", "column", "mean_gap", "correlation", "auc_gap"),
    [
        (BoostedTrees, "brt", 0.03, 0.99, 0.015),
        (DownsampledForest, "rf_down", 0.035, 0.985, 0.02),
        (ShallowForest, "rf_shallow", 0.005, 0.995, None),
    ],
)
def test_predictions_match_those_of_r(reference, kind, column, mean_gap, correlation, auc_gap):
    model = kind(categorical=reference.categorical)
    if kind is BoostedTrees:
        model.set_params(cv=PredefinedSplit(reference.train["fold5"]))
    ours = suitability(model.fit(reference.X, reference.y), reference.X_test)
    theirs = reference.predictions[column].to_numpy()
    assert np.abs(ours - theirs).mean() <= mean_gap
    assert np.corrcoef(ours, theirs)[0, 1] >= correlation
    if auc_gap:
        expected = roc_auc_score(reference.y_test, theirs)
        assert roc_auc_score(reference.y_test, ours) == pytest.approx(expected, abs=auc_gap)


def test_boosting_stops_about_where_gbm_step_does(reference):
    folds, expected = PredefinedSplit(reference.train["fold5"]), reference.fits["brt"]
    model = BoostedTrees(cv=folds, categorical=reference.categorical).fit(reference.X, reference.y)
    learnt = expected["trees"] * expected["learning_rate"]
    assert model.trees_ * model.learning_rate == pytest.approx(learnt, rel=0.32)
    assert model.scorer_.sizes.max() == expected["splits"]


@pytest.mark.parametrize("kind", MODELS)
def test_a_known_niche_is_recovered_among_constant_columns(kind):
    (X, y, _), (new, _, suitable) = niche(), niche(seed=1)
    model = kind().fit(np.pad(X, [(0, 0), (0, 20)]), y)
    assert roc_auc_score(suitable, suitability(model, np.pad(new, [(0, 0), (0, 20)]))) > 0.98


@pytest.mark.parametrize("kind", MODELS)
def test_the_seed_decides_the_model(kind):
    X, y, _ = niche(300)
    first, again, other = (suitability(kind(random_state=s).fit(X, y), X) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("classes", [6, 60, 400])
def test_classes_are_split_by_subset_whatever_their_codes(kind, classes):
    rng = np.random.default_rng(0)
    codes, index = np.sort(rng.normal(0, 1e6, classes)), rng.integers(classes, size=8000)
    X = np.column_stack([codes[index], rng.normal(size=8000)])
    y = rng.random(8000) < np.where(index % 2, 0.5, 0.01)
    model = kind(trees=100, categorical=[0]).fit(X, y)
    scores = suitability(model, np.column_stack([codes, np.zeros(classes)]))
    # Beyond 255 classes, the rarest are pooled.
    assert roc_auc_score(np.arange(classes) % 2, scores) > (0.99 if classes < 256 else 0.85)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("common", [3, 7])
def test_an_unseen_class_goes_with_the_majority(kind, common):
    X = np.repeat([common, 10 - common, common, 10 - common], [70, 30, 950, 50])[:, None]
    model = kind(trees=50, categorical=[0]).fit(X, np.repeat([1, 0], [100, 1000]))
    usual, rare, *unseen = suitability(model, [[common], [10 - common], [-1], [5], [99]])
    assert usual < rare
    assert unseen == [usual] * 3


@pytest.mark.parametrize("kind", MODELS)
def test_weighting_the_background_by_effort_removes_a_false_preference(kind):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.random(1000) < 0.9, rng.random(5000) < 0.5])
    y = np.repeat([1, 0], [1000, 5000])
    effort = np.where(y, 1, np.where(x, 9e-6, 1e-6))
    # Fully grown trees vote, so they need a second predictor to express a share.
    X = np.column_stack([x, rng.random(6000)])
    plain, weighted = (suitability(kind(trees=400).fit(X, y, w), X) for w in (None, effort))
    assert plain[x].mean() / plain[~x].mean() > 2.5
    assert weighted[x].mean() / weighted[~x].mean() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(("presences", "absences"), [(1, 200), (2, 200), (5, 5), (200, 3), (1, 1)])
def test_tiny_samples_still_rank_presences_first(kind, presences, absences):
    y = np.repeat([1, 0], [presences, absences])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 6 * y[:, None]
    high, low = suitability(kind().fit(X, y), [[6, 6], [0, 0]])
    assert high > low


@pytest.mark.parametrize("kind", MODELS)
def test_predictors_that_never_vary_give_a_flat_model(kind):
    model = kind(categorical=[1]).fit(np.ones((40, 2)), np.arange(40) % 2)
    scores = suitability(model, [[0, 0], [1, 1], [2, 2]])
    assert np.ptp(scores) == 0
    assert scores[0] == pytest.approx(0.5, abs=0.05)  # tied votes are cast at random


@pytest.mark.parametrize("kind", MODELS)
def test_fifty_thousand_presences_are_fitted_from_bounded_draws(kind):
    rng = np.random.default_rng(0)
    y = np.repeat([1, 0], [50_000, 30_000])
    X = rng.normal(size=(len(y), 2)) + np.outer(y, [1.5, 0])
    model = kind(trees=40).fit(X, y)
    assert model.scorer_.sizes.max() < 5000
    assert roc_auc_score(y, suitability(model, X)) > 0.8


@pytest.mark.parametrize("kind", MODELS)
@given(
    seed=st.integers(0, 2**31),
    rows=st.integers(2, 300),
    distinct=st.integers(1, 300),
    scale=st.sampled_from([1e-30, 1.0, 1e30]),
    unevenness=st.sampled_from([0, 1, 10]),
)
def test_any_table_gives_suitabilities(kind, seed, rows, distinct, scale, unevenness):
    rng = np.random.default_rng(seed)
    X = rng.integers(distinct, size=(rows, 3)) * scale
    y = np.append(rng.random(rows - 2) < rng.random(), [True, False])
    model = kind(trees=20, categorical=[1]).fit(X, y, rng.lognormal(0, unevenness, rows))
    scores = np.append(suitability(model, np.vstack([X, -X])), getattr(model, "out_of_bag_", []))
    assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize("kind", FORESTS)
def test_out_of_bag_scores_find_nothing_in_noise(kind):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(3000, 3)), rng.integers(150, size=3000)])
    y = rng.random(3000) < 0.2
    model = kind(categorical=[3]).fit(X, y)
    assert roc_auc_score(y, suitability(model, X)) > 0.65
    assert roc_auc_score(y, model.out_of_bag_) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("kind", FORESTS)
def test_out_of_bag_scores_are_like_those_of_new_rows(kind):
    (X, y, _), (new, new_y, _) = niche(5000), niche(5000, seed=1)
    model = kind().fit(X, y)
    for label in (0, 1):
        expected = suitability(model, new)[new_y == label].mean()
        assert model.out_of_bag_[y == label].mean() == pytest.approx(expected, abs=0.03)


def test_rows_of_no_weight_keep_their_place_in_the_out_of_bag_scores():
    X, y, _ = niche(300)
    kept = np.arange(300) % 3 > 0
    model, alone = ExtraTrees().fit(X, y, kept.astype(float)), ExtraTrees().fit(X[kept], y[kept])
    assert np.array_equal(model.out_of_bag_[kept], alone.out_of_bag_)
    assert np.array_equal(model.out_of_bag_[~kept], suitability(alone, X[~kept]))


def test_a_larger_least_leaf_gives_smaller_extra_trees():
    X, y, _ = niche()
    draws = 2 * y.sum()
    small, large = (ExtraTrees(min_leaf=size).fit(X, y).scorer_.sizes for size in (1, 40))
    assert large.max() + 1 <= draws // 40 < small.min()


def test_boosted_stumps_are_additive_and_a_fixed_count_skips_the_folds():
    X, y, _ = niche()
    corners = [[1, 1, 0, 0], [-1, -1, 0, 0], [1, -1, 0, 0], [-1, 1, 0, 0]]
    interactions = []
    for splits in (1, 5):
        model = BoostedTrees(trees=300, splits=splits, cv="never read").fit(X, y)
        assert len(model.scorer_.sizes) == model.trees_ == 300
        chance = suitability(model, corners)
        interactions.append(np.log(chance / (1 - chance)) @ [1, 1, -1, -1])
    assert interactions[0] == pytest.approx(0, abs=1e-9)
    assert interactions[1] > 1


def test_long_boosting_reaches_the_balanced_share_of_presences():
    X = np.repeat([0, 1, 0, 1], [100, 300, 1500, 500])[:, None]
    y = np.repeat([1, 0], [400, 2000])
    model = BoostedTrees(trees=500, learning_rate=0.05).fit(X, y)
    assert suitability(model, [[0], [1]]) == pytest.approx([0.25, 0.75], abs=0.01)


def test_boosting_survives_separable_classes_at_the_highest_rate():
    X = np.arange(100.0)[:, None]
    model = BoostedTrees(trees=2000, learning_rate=1).fit(X, X[:, 0] > 49)
    assert suitability(model, [[0], [99]]) == pytest.approx([0, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (DownsampledForest, "trees", 0),
        (DownsampledForest, "candidates", 0.5),
        (ExtraTrees, "min_leaf", -1),
        (ExtraTrees, "max_draws", None),
        (ShallowForest, "depth", 8),
        (BoostedTrees, "trees", 0),
        (BoostedTrees, "splits", 256),
        (BoostedTrees, "learning_rate", 1e-9),
        (BoostedTrees, "bag_fraction", 1.5),
        (BoostedTrees, "cv", 1),
    ],
)
def test_a_bad_parameter_is_refused_by_name(kind, name, value):
    X, y, _ = niche(200)
    with pytest.raises(InputError, match=name):
        kind(**{name: value}).fit(X, y)
