from dataclasses import replace

import numpy as np
import pytest

from nichecraft import metrics
from nichecraft.errors import InputError
from nichecraft.models.base import Training
from nichecraft.models.drawing import weighted_draws
from nichecraft.models.scorers.votes import ROOT
from nichecraft.models.trees.voting import grow_votes


def grown(X, present, weight=None, categorical=()):
    weight = np.ones(len(X)) if weight is None else weight
    is_class, names = np.isin(range(X.shape[1]), categorical), tuple("abcdef"[: X.shape[1]])
    return grow_votes(Training(X, present, weight, is_class, names), 2, np.random.default_rng(0))


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(1500, 2)), rng.integers(5, size=1500), np.ones(1500)])
    return X, (X[:, 0] > 0.5) & np.isin(X[:, 2], (1, 3))


@pytest.fixture(scope="module")
def forest(rows):
    return grown(*rows, categorical=[2])[0]


def walked(forest, cell):
    votes = []
    for tree in np.split(forest.splits, forest.sizes.cumsum()[:-1]):
        at = ROOT
        while at >= ROOT:
            test, passed, failed = tree[at - ROOT]
            predictor = forest.starts.searchsorted(test, "right") - 1
            x, cut = cell[predictor], forest.cuts[test]
            at = passed if (x == cut if forest.categorical[predictor] else x <= cut) else failed
        votes.append(at)
    return np.mean(votes)


def test_scores_are_those_of_walking_each_tree(rows, forest):
    cells = rows[0].astype(np.float32)
    cells[1020, 0], cells[1021, 2] = forest.cuts[0], 99
    some = slice(1015, 1035)  # across two blocks
    assert forest(cells.T)[some].tolist() == [walked(forest, cell) for cell in cells[some]]


def test_a_score_does_not_depend_on_the_other_cells(rows, forest):
    layers = rows[0].T
    parts = [forest(part) for part in np.split(layers, [0, 1, 34, 1100], axis=1)]
    np.testing.assert_array_equal(np.concatenate(parts), forest(layers))


def test_it_finds_a_threshold_and_its_classes(forest):
    cells = np.array([[1.2, 0, 1, 1], [1.2, 0, 3, 1], [1.2, 0, 2, 1], [-1, 0, 1, 1]])
    assert forest(cells.T) == pytest.approx([1, 1, 0, 0], abs=0.15)


def test_out_of_bag_scores_do_not_remember_noise():
    X, present = np.random.default_rng(1).normal(size=(600, 4)), np.arange(600) < 200
    forest, out_of_bag = grown(X, present)
    assert metrics.auc(present, forest(X.T)) > 0.95
    assert metrics.auc(present, out_of_bag) == pytest.approx(0.5, abs=0.07)


def test_rows_that_cannot_be_told_apart_score_their_weighted_share():
    X, present = np.tile([[0.0], [1.0]], (200, 1)), np.arange(400) < 200
    forest, _ = grown(X, present, np.where(present & (X[:, 0] == 1), 9.0, 1.0))
    assert forest(np.array([[0.0, 1.0]])) == pytest.approx([0.1 / 0.6, 0.9 / 1.4], abs=0.1)


def test_draws_follow_the_weights():
    drawn = weighted_draws(np.array([0.0, 1, 0, 3, 6]), (20_000,), np.random.default_rng(0))
    assert np.bincount(drawn) / 20_000 == pytest.approx([0, 0.1, 0, 0.3, 0.6], abs=0.01)


@pytest.mark.parametrize("column", range(3))
def test_a_stored_forest_that_points_outside_itself_is_refused(forest, column):
    splits = forest.splits.copy()
    splits[5, column] = 60_000
    with pytest.raises(InputError):
        replace(forest, splits=splits)


def test_a_stored_tree_that_loops_is_refused(forest):
    splits = forest.splits.copy()
    splits[1, 1] = ROOT
    with pytest.raises(InputError, match="bad split"):
        replace(forest, splits=splits)
