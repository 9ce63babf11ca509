import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from nichecraft.errors import InputError
from nichecraft.metrics.novelty import NO_VARIABLE, Mess, Shape


def test_mess_and_shape_match_the_reference(reference):
    train, test = (X.drop(reference.categorical) for X in (reference.X, reference.X_test))
    expected = pl.read_csv(reference.folder / "novelty.csv", infer_schema_length=None)
    rows, layers = train.to_numpy(), test.to_numpy().T
    similarity, variable = Mess.of(rows)(layers)
    assert similarity == pytest.approx(expected["mess"].to_numpy(), rel=1e-6)
    assert [train.columns[j] for j in variable] == expected["mod"].to_list()
    assert Shape.of(rows)(layers) == pytest.approx(expected["shape"].to_numpy(), rel=1e-6)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(0, 4), st.sampled_from("fd"))
def test_mess_follows_its_definition_on_tied_and_skewed_values(seed, predictors, digits, dtype):
    rng = np.random.default_rng(seed)
    rows, cells = (
        rng.lognormal(0, 2, (n, predictors)).round(digits).astype(dtype) for n in (300, 1200)
    )
    cells[:300], cells[300:400] = rows, cells[300:400] - 1
    below = 100 * (rows[:, None] <= cells).sum(axis=0) / 300
    x, low, high = cells.astype(float), rows.min(axis=0), rows.max(axis=0).astype(float)
    outside = 100 * np.minimum(x - low, high - x) / (high - low)
    expected = np.where(below % 100 == 0, outside, 2 * np.minimum(below, 100 - below))
    similarity, variable = Mess.of(rows)(cells.T)
    assert similarity.dtype == dtype and similarity == pytest.approx(expected.min(axis=1))
    assert np.array_equal(variable, expected.argmin(axis=1))


@given(st.integers(0, 999), st.integers(1, 9))
def test_shape_follows_its_definition(seed, predictors):
    rng = np.random.default_rng(seed)
    mixing = np.eye(predictors) + 0.5
    rows, cells = (rng.normal(100, 1, (n, predictors)) @ mixing for n in (300, 200))
    inverse = np.linalg.inv(np.atleast_2d(np.cov(rows.T)))
    typical = cdist(rows, [rows.mean(axis=0)], "mahalanobis", VI=inverse).mean()
    expected = 100 * cdist(cells, rows, "mahalanobis", VI=inverse).min(axis=1) / typical
    assert Shape.of(rows)(cells.T) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["smooth", "rough", "tied", "far"])
@pytest.mark.parametrize("dtype", "fd")
def test_shape_is_exact_on_a_map_however_it_is_cut(kind, dtype):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(70_001, 6)).cumsum(axis=0)
    if kind == "rough":
        cells += rng.normal(0, 60, cells.shape)
    if kind == "tied":
        cells = (cells / 80).round()
    rows = cells[rng.choice(len(cells), 400)].astype(dtype)
    if kind == "far":
        cells[::7] *= 1e4
    cells = cells.astype(dtype)
    shape = Shape.of(rows)
    expected = KDTree(rows @ shape.whitening.T).query(cells @ shape.whitening.T)[0]
    np.testing.assert_allclose(shape(cells.T), expected, rtol=1e-6, atol=1e-4)
    np.testing.assert_array_equal(shape(cells[999:3000].T), shape(cells.T)[999:3000])


def test_training_rows_are_not_novel_in_single_precision_or_with_redundant_predictors():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    rows = np.column_stack([rows, rows.sum(axis=1), np.full(200, 0.1)])
    layers = rows.T.astype(np.float32)
    assert Mess.of(rows)(layers)[0].min() == 0 and not Shape.of(rows)(layers).any()
    layers[3] = 0.2
    similarity, variable = Mess.of(rows)(layers)
    assert (similarity < 0).all() and (variable == 3).all()


def test_shape_sees_a_new_combination_that_mess_misses():
    rows = np.linspace(0, 1, 100)[:, None] + np.random.default_rng(0).normal(0, 0.02, (100, 2))
    shape = Shape.of(rows)
    layers = np.array([[0.2, 2.0, np.nan], [0.8, 2.0, 0.5]])
    similarity, variable = Mess.of(rows)(layers)
    assert similarity[0] > 0 > similarity[1] and shape(layers)[0] > 500
    assert np.isnan([similarity[2], shape(layers)[2]]).all() and variable[2] == NO_VARIABLE


@pytest.mark.parametrize("measure", [Mess, Shape])
def test_the_wrong_number_of_layers_is_refused(measure):
    with pytest.raises(InputError, match="3 predictors"):
        measure.of(np.eye(3))(np.zeros((2, 5)))
