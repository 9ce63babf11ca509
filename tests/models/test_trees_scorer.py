import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nichecraft import storage
from nichecraft.errors import InputError
from nichecraft.models import BoostedTrees, DownsampledForest, ExtraTrees, ShallowForest
from nichecraft.models.scorers.bins import Bins
from nichecraft.models.scorers.trees import Trees


def random_layers(cells, seed):
    rng = np.random.default_rng(seed)
    return np.vstack([rng.normal(size=(2, cells)), rng.integers(20 + seed, size=cells)])


@pytest.fixture(scope="module", params=[BoostedTrees, DownsampledForest, ExtraTrees, ShallowForest])
def scorer(request):
    layers = random_layers(1500, 0)
    y = layers[0] * layers[1] + layers[2] % 3 > 2
    return request.param(trees=30, categorical=[2]).fit(layers.T, y).scorer_


def dealt_cell_by_cell(scorer, layers):
    """What the scorer's arrays mean, in plain NumPy on the unbinned values."""
    edges = np.split(scorer.bins.edges, np.cumsum(scorer.bins.sizes - 1))
    splits = zip(scorer.split_predictors, scorer.splits, strict=True)
    subsets, total = iter(scorer.subsets), np.zeros(layers.shape[1])
    for size, values in zip(scorer.sizes, scorer.values, strict=True):
        piles = np.zeros(layers.shape[1], dtype=int)
        for _ in range(size):
            predictor, (cut, source, passed, failed) = next(splits)
            if scorer.bins.categorical[predictor]:
                members = np.flatnonzero(np.unpackbits(next(subsets), bitorder="little"))
                passes = np.isin(layers[predictor], edges[predictor][members - 1])
            else:
                passes = layers[predictor] <= edges[predictor][cut]
            piles = np.where(piles == source, np.where(passes, passed, failed), piles)
        total += values[piles]
    value = scorer.intercept + scorer.scale * total
    return value if scorer.link == "identity" else 1 / (1 + np.exp(-value))


@pytest.mark.parametrize("cells", [0, 1, 63, 1024, 2500])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bit_masks_give_what_plain_comparisons_give(scorer, cells, dtype):
    layers = random_layers(cells, 5).astype(dtype)
    assert scorer(layers) == pytest.approx(dealt_cell_by_cell(scorer, layers), abs=1e-12)


def test_tiles_scored_on_threads_equal_the_whole(scorer):
    layers = random_layers(20_000, 1)
    tiles = [np.ascontiguousarray(tile) for tile in np.array_split(layers, 13, axis=1)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(np.concatenate(list(pool.map(scorer, tiles))), scorer(layers))


def test_a_saved_model_scores_the_same(scorer, tmp_path):
    layers = random_layers(500, 2)
    storage.save(scorer, tmp_path / "model")
    assert np.array_equal(storage.load(tmp_path / "model", Trees)(layers), scorer(layers))


def test_the_scorer_does_not_import_scikit_learn():
    code = "import sys, nichecraft.models.scorers.trees; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("sizes", lambda a: a + 1),
        ("sizes", lambda a: np.append([-1, a[0] + a[1] + 1], a[2:])),
        ("split_predictors", lambda a: a + 3),
        ("split_predictors", lambda a: a.astype(np.int8)),
        ("splits", lambda a: a | 255),
        ("splits", lambda a: a.astype(np.int64)),
        ("splits", lambda a: a[:, :3]),
        ("subsets", lambda a: a[1:]),
        ("subsets", lambda a: a[:, 1:]),
        ("values", lambda a: a[1:]),
        ("values", lambda a: np.tile(a, 200)),
        ("scale", lambda _: np.nan),
        ("link", lambda _: "probit"),
    ],
)
def test_damaged_trees_are_refused(scorer, field, damage):
    with pytest.raises(InputError, match="Invalid trees"):
        replace(scorer, **{field: damage(getattr(scorer, field))})


@pytest.mark.parametrize(
    ("edges", "sizes"), [([2, 1], [3]), ([1, np.nan], [3]), ([1, 2], [4]), (range(300), [301])]
)
def test_damaged_bins_are_refused(edges, sizes):
    with pytest.raises(InputError, match="Invalid bins"):
        Bins(np.array(edges, dtype=float), np.array(sizes), np.array([False]))


@given(st.integers(0, 2**31), st.integers(1, 2000), st.floats(0.1, 5))
def test_a_bin_counts_the_edges_below_a_value(seed, rows, skew):
    values = np.random.default_rng(seed).lognormal(0, skew, (1, rows))
    bins = Bins.of(values, np.array([False]))
    probes = np.concatenate([values[0], bins.edges, [-1e300, 1e300]])
    assert np.array_equal(bins(probes[None])[0], np.searchsorted(bins.edges, probes))
    assert len(np.unique(bins(values))) == bins.sizes[0] >= min(rows, 190)
