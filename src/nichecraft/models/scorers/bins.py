"""Predictors reduced to one byte a cell, which is all that trees are grown on and scored from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.storage import Stored

MOST_BINS = 256
_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Bins(Stored, kind="bins"):
    """A value's bin is the number of its predictor's edges below it.

    The edges of a categorical predictor are its class codes. These take the bins from 1 up,
    and any other code takes bin 0.
    """

    edges: Floats
    """The ascending edges of one predictor after another."""
    sizes: Ints
    """Per predictor: how many bins it has, which is one more than its edges."""
    categorical: Mask

    @classmethod
    def of(cls, layers: Floats, categorical: Mask) -> "Bins":
        """Bins for training values. They ignore the response, so held-out scores stay honest."""
        edges = [
            _commonest_classes(values) if is_categorical else _edges(values)
            for values, is_categorical in zip(layers, categorical, strict=True)
        ]
        return cls(np.concatenate(edges), np.array([len(e) + 1 for e in edges]), categorical)

    def __post_init__(self) -> None:
        sizes, categorical = self.sizes, self.categorical
        self.require(sizes.dtype == np.int64 and categorical.dtype == bool, "bad types")
        self.require(sizes.ndim == 1 and sizes.shape == categorical.shape, "bad shapes")
        self.require(((sizes >= 1) & (sizes <= MOST_BINS)).all(), "bad number of bins")
        self.require(self.edges.shape == ((sizes - 1).sum(),), "bad number of edges")
        self.require((self.table[:, 1:] >= self.table[:, :-1]).all(), "edges out of order")

    @cached_property
    def table(self) -> Floats:
        """The edges with a row for each predictor, padded with infinity."""
        table = np.full((len(self.sizes), MOST_BINS), np.inf)
        table[np.arange(MOST_BINS) < self.sizes[:, None] - 1] = self.edges
        return table

    @property
    def subset_bytes(self) -> int:
        """The bytes in a set of classes that has a bit for each bin."""
        return (int(self.sizes[self.categorical].max(initial=0)) + 7) // 8

    def __call__(self, layers: Floats) -> Ints:
        binned = np.empty(layers.shape, dtype=np.uint8)
        _search(layers, self.table, self.categorical, np.empty(_BLOCK, dtype=np.uint32), binned)
        return binned


def _commonest_classes(values: Floats) -> Floats:
    codes, counts = np.unique(values, return_counts=True)
    return np.sort(codes[np.argsort(-counts, kind="stable")[: MOST_BINS - 1]])


def _edges(values: Floats) -> Floats:
    halves = np.unique(values) / 2
    midpoints = halves[:-1] + halves[1:]
    if len(halves) <= MOST_BINS:
        return midpoints
    # Quantiles alone would lump the long tails, where rare species often live.
    rank, reach = np.linspace(0, 1, len(halves)), (halves - halves[0]) / (halves[-1] - halves[0])
    return midpoints[np.diff(np.rint((0.75 * rank + 0.25 * reach) * (MOST_BINS - 1))) > 0]


@kernel
def _search(layers: Floats, table: Floats, categorical: Mask, below: Ints, binned: Ints) -> None:
    # Bisecting a block of cells in step leaves no branch to mispredict and no load to wait for.
    for predictor in range(len(layers)):
        edges = table[predictor]
        for start in range(0, layers.shape[1], _BLOCK):
            x, out = layers[predictor, start : start + _BLOCK], binned[predictor, start:]
            for i in range(len(x)):
                at = 128 * (edges[127] < x[i])
                at += 64 * (edges[np.uint32(at + 63)] < x[i])
                at += 32 * (edges[np.uint32(at + 31)] < x[i])
                below[i] = at + 16 * (edges[np.uint32(at + 15)] < x[i])
            for i in range(len(x)):
                at = np.int64(below[i])
                at += 8 * (edges[np.uint32(at + 7)] < x[i])
                at += 4 * (edges[np.uint32(at + 3)] < x[i])
                at += 2 * (edges[np.uint32(at + 1)] < x[i])
                out[i] = at + (edges[np.uint32(at)] < x[i])
            if categorical[predictor]:
                for i in range(len(x)):
                    out[i] = (out[i] + 1) * (edges[out[i]] == x[i])
