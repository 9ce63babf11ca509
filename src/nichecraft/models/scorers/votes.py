"""The scorer of a forest whose trees each say yes or no."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.bitmasks import CELLS, empty_masks, every_cell_if, mask_at, store
from nichecraft.models.scorers.lanes import LANES, at_most, equal_to, lanes_at, padded

TEST, PASSED, FAILED = range(3)
# What a split leads to: 0 for no, 1 for yes, and from here up the splits of its tree.
ROOT = 2
_WORDS = CELLS // LANES


@dataclass(frozen=True, eq=False)
class Votes(Scorer, kind="votes"):
    """The share of trees that say yes.

    Such a tree is a Boolean formula of its tests. With a bit for each cell, it is worked out from
    the leaves to the root, and a split is one choice between two masks of 1,024 cells.
    """

    categorical: Mask
    cuts: Floats
    """Per test: the highest value that passes, or the one class that does; float32."""
    starts: Ints
    """Where each predictor's tests begin, and where the last one's end."""
    sizes: Ints
    """Per tree: how many splits it has."""
    splits: Ints
    """Per split, parents first: its test, and what a pass and a fail lead to."""

    def __post_init__(self) -> None:
        starts, sizes, splits = self.starts, self.sizes, self.splits
        types = [a.dtype for a in (self.categorical, self.cuts, starts, sizes, splits)]
        self.require(types == [bool, np.float32, np.int64, np.int64, np.uint16], "bad types")
        self.require(self.categorical.ndim == self.cuts.ndim == sizes.ndim == 1, "bad shapes")
        self.require(starts.shape == (self.predictors + 1,) and splits.ndim == 2, "bad shapes")
        self.require(((starts >= 0) & (starts <= len(self.cuts))).all(), "bad number of tests")
        in_range = len(sizes) and ((sizes > 0) & (sizes <= len(splits))).all()
        self.require(in_range and splits.shape == (sizes.sum(), 3), "bad number of splits")
        self.require(splits[:, TEST].max() < len(self.cuts), "bad test")
        # One that led anywhere else would read an answer that was left by other cells.
        number = np.arange(len(splits)) - (sizes.cumsum() - sizes).repeat(sizes)
        after, end = ROOT + number, ROOT + sizes.repeat(sizes)
        for to in splits[:, PASSED], splits[:, FAILED]:
            self.require(((to < ROOT) | ((to > after) & (to < end))).all(), "bad split")

    @property
    def predictors(self) -> int:
        return len(self.categorical)

    def count(self, layers: Floats) -> Ints:
        """How many trees say yes to each cell."""
        values = padded(layers, LANES)
        total = np.zeros(values.shape[1] + -values.shape[1] % CELLS, dtype=np.uint32)
        _count_votes(
            values,
            self.categorical,
            self.cuts,
            self.starts,
            self.sizes,
            self.splits,
            empty_masks(len(self.cuts)).view(np.uint32),
            empty_masks(ROOT + int(self.sizes.max())),
            empty_masks(len(self.sizes).bit_length()).view(np.uint32),
            total,
        )
        return total[: layers.shape[1]]

    def _score(self, layers: Floats) -> Floats:
        return self.count(layers) / len(self.sizes)


@kernel
def _count_votes(
    layers: Floats,
    categorical: Mask,
    cuts: Floats,
    starts: Ints,
    sizes: Ints,
    splits: Ints,
    tests: Ints,
    answers: Ints,
    counter: Ints,
    total: Ints,
) -> None:
    store(answers, 1, every_cell_if(True))
    for start in range(0, len(total), CELLS):
        words = min(_WORDS, (layers.shape[1] - start) // LANES)
        for predictor in range(len(layers)):
            by_class = categorical[predictor]
            for word in range(np.uint64(words)):
                x = lanes_at(layers, predictor, start + np.int64(word) * LANES)
                for test in range(np.uint64(starts[predictor]), np.uint64(starts[predictor + 1])):
                    cut = cuts[test]
                    tests[test, word] = equal_to(x, cut) if by_class else at_most(x, cut)

        first = 0
        for size in sizes:
            for number in range(size - 1, -1, -1):
                split = np.uint64(first + number)
                failed = mask_at(answers, splits[split, FAILED])
                differs = failed ^ mask_at(answers, splits[split, PASSED])
                answer = failed ^ (differs & mask_at(tests, splits[split, TEST]))
                store(answers, ROOT + number, answer)
            first += size
            # Row b of the counter holds binary digit b of every cell's count.
            carry = mask_at(answers, ROOT)
            for digit in range(len(counter)):
                held = mask_at(counter, digit)
                store(counter, digit, held ^ carry)
                carry = held & carry

        for digit in range(len(counter)):
            for word in range(_WORDS):
                bits = counter[digit, word]
                for lane in range(LANES):
                    total[np.uint64(start + word * LANES + lane)] |= ((bits >> lane) & 1) << digit
            store(counter, digit, every_cell_if(False))
