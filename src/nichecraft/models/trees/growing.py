"""What the forest grower and the booster share."""

from typing import Any, NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import inlined
from nichecraft.models.scorers.bins import Bins
from nichecraft.models.scorers.trees import Link, Trees

# Kernels skip the check for a negative index on an unsigned one.
unsigned: Any = np.uint32
signed: Any = np.int64


class Grown(NamedTuple):
    """Room for a kernel to write trees in. The fields are those of `Trees`."""

    sizes: Ints
    split_predictors: Ints
    splits: Ints
    subsets: Ints
    values: Floats

    @classmethod
    def empty(cls, bins: Bins, trees: int, most_splits: int, leaves: int) -> "Grown":
        room = trees * most_splits + 1
        return cls(
            np.zeros(trees, dtype=np.int64),
            np.empty(room, dtype=np.uint32),
            np.empty((room, 4), dtype=np.uint8),
            np.empty((room, bins.subset_bytes), dtype=np.uint8),
            np.zeros((trees, leaves)),
        )

    def scorer(self, bins: Bins, link: Link, weight: float = 1.0, levels: int = 2**16) -> Trees:
        """`weight` times the sum of the trees, with values rounded to so many even `levels`."""
        splits = self.sizes.sum()
        predictors = self.split_predictors[:splits].astype(np.min_scalar_type(len(bins.sizes)))
        lowest = self.values.min(initial=0)
        step = (self.values.max() - lowest) / (levels - 1) or 1.0
        return Trees(
            bins,
            self.sizes,
            predictors,
            self.splits[:splits].copy(),
            self.subsets[: np.count_nonzero(bins.categorical.take(predictors))].copy(),
            np.rint((self.values - lowest) / step).astype(np.uint16),
            float(weight * lowest * len(self.sizes)),
            float(weight * step),
            link,
        )


def random_stream(rng: np.random.Generator) -> Ints:
    """The state of SplitMix64, which kernels draw from several times faster than from `rng`."""
    return rng.integers(2**64, size=1, dtype=np.uint64)


@inlined
def uniform(stream: Ints) -> float:
    z = stream[0] + np.uint64(0x9E3779B97F4A7C15)
    stream[0] = z
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return signed(z >> np.uint64(32)) * 2.0**-32


@inlined
def insert_class(order: Ints, keys: Floats, count: int, code: int, key: float) -> None:
    """Add a class to the first `count` of `order`, which are sorted by their `keys`."""
    while count and keys[count - 1] > key:
        order[count], keys[count] = order[count - 1], keys[count - 1]
        count -= 1
    order[count], keys[count] = code, key


@inlined
def write_subset(subsets: Ints, subset: int, order: Ints, start: int, stop: int) -> None:
    for byte in range(subsets.shape[1]):
        subsets[subset, byte] = 0
    for i in range(start, stop):
        subsets[subset, order[i] >> 3] |= 1 << (order[i] & 7)


@inlined
def partition(
    rows: Ints, start: int, stop: int, x: Ints, cut: int, subsets: Ints, subset: int
) -> int:
    """Move the rows that pass a split to the front of their span, and return where they end.

    Bins of `x` pass up to `cut`; or, unless `subset` is negative, if they are in that subset.
    """
    middle = start
    for i in range(unsigned(start), unsigned(stop)):
        row = rows[i]
        rows[i], rows[unsigned(middle)] = rows[unsigned(middle)], row
        code = x[row]
        middle += code <= cut if subset < 0 else (subsets[subset, code >> 3] >> (code & 7)) & 1
    return middle
