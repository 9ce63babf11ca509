"""The compiled grower of boosted trees."""

import math
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import inlined, kernel
from nichecraft.models.base import Training
from nichecraft.models.scorers.bins import Bins
from nichecraft.models.scorers.trees import CUT, FAILED, PASSED, SOURCE
from nichecraft.models.trees.boost_splits import (
    BIN,
    CLASS_WEIGHT,
    GAIN,
    MOST_DRAWS,
    PASSING,
    PREDICTOR,
    RESIDUAL_SHIFT,
    START,
    STOP,
    TALLY,
    WEIGHT_SHIFT,
    BoostScratch,
    fill_histograms,
    find_split,
)
from nichecraft.models.trees.growing import (
    Grown,
    partition,
    random_stream,
    uniform,
    unsigned,
)

_COMMON_PER_RARE, _LEAST_COMMON, _AMPLE = 3, 750, 1500
_LARGEST_STEP, _LARGEST_ODDS = 10.0, 1e30
_NO_ROWS, _NO_ODDS = np.empty(0, dtype=np.intp), np.empty((1, 0), dtype=np.float32)


class BoostRun(NamedTuple):
    """The state of one sequence of trees, fitted to some of the training rows."""

    presences: Ints
    background: Ints
    presence_draws: int
    background_draws: int
    min_leaf: int
    rate: float
    held_out: Ints
    odds: Floats
    """Per training row, fitted to or not: the odds of presence from the trees so far."""


class Booster:
    """Grows runs of boosted trees on one training set, with the classes weighing the same."""

    def __init__(
        self,
        training: Training,
        splits: int,
        rate: float,
        bag_fraction: float,
        min_leaf: int,
        rng: np.random.Generator,
    ) -> None:
        layers = np.ascontiguousarray(training.X.T)
        self.bins = Bins.of(layers, training.categorical)
        self.work = BoostScratch.of(layers, self.bins, splits + 1, random_stream(rng))
        self.present, self.weight = training.present, training.balanced_weight()
        self.splits, self.rate = splits, rate
        self.bag_fraction, self.min_leaf = bag_fraction, min_leaf

    def start(self, rows: Ints, held_out: Ints = _NO_ROWS, haste: float = 1.0) -> BoostRun:
        """`haste` multiplies the learning rate."""
        present = self.present[rows]
        classes = rows[present].astype(np.uint32), rows[~present].astype(np.uint32)
        # Once one class far outnumbers the other, more of it hardly moves a split.
        enough = np.clip(_COMMON_PER_RARE * min(map(len, classes)), _LEAST_COMMON, _AMPLE)
        draws = []
        for members in classes:
            unevenness = np.mean((self.weight[members] / self.weight[members].mean()) ** 2)
            wanted = min(self.bag_fraction * len(members), enough * unevenness, MOST_DRAWS)
            draws.append(math.ceil(wanted))
        min_leaf = min(self.min_leaf, max(1, sum(draws) // 4))
        odds = np.ones(len(self.present), dtype=np.float32)
        rate, held_out = self.rate * haste, held_out.astype(np.uint32)
        return BoostRun(*classes, draws[0], draws[1], min_leaf, rate, held_out, odds)

    def grow(self, run: BoostRun, trees: int, held_out_odds: Floats = _NO_ODDS) -> Grown:
        """Add trees to a run. The rows of `held_out_odds` are filled at even intervals."""
        grown = Grown.empty(self.bins, trees, self.splits, self.splits + 1)
        _boost_trees(self.work, run, self.weight, grown, held_out_odds)
        return grown

    def deviances(self, run: BoostRun, steps: int, trees: int) -> Floats:
        """Add `trees` trees `steps` times, and sum the weighted held-out deviance each time."""
        odds = np.empty((steps, len(run.held_out)), dtype=np.float32)
        self.grow(run, steps * trees, odds)
        against = np.where(self.present[run.held_out], 1 / odds, odds)
        return 2 * (np.log(1 + against) * self.weight[run.held_out]).sum(axis=1)


@inlined
def _draw_root(work: BoostScratch, run: BoostRun, weight: Floats) -> None:
    """Draw each class without replacement, and make the rows drawn the first leaf."""
    count = total = 0
    for present in range(2):
        pool = run.presences if present else run.background
        draws = run.presence_draws if present else run.background_draws
        drawn_weight = 0.0
        for i in range(draws):
            pick = unsigned(i + int(uniform(work.stream) * (len(pool) - i)))
            pool[i], pool[pick] = pool[pick], pool[i]
            drawn_weight += weight[pool[i]]
        scale = CLASS_WEIGHT / drawn_weight
        for i in range(draws):
            row = work.rows[unsigned(count + i)] = pool[i]
            units, chance = int(weight[row] * scale + 0.5), 1 - 1 / (1 + run.odds[row])
            residual = int(units * (present - chance))
            tally = (residual << RESIDUAL_SHIFT) + (units << WEIGHT_SHIFT) + 1
            work.tallies[row], work.curvature[row] = tally, units * chance * (1 - chance)
            total += tally
        count += draws
    work.leaves[0, START], work.leaves[0, STOP], work.leaves[0, TALLY] = 0, count, total
    piles = work.piles
    for i in range(len(piles)):
        piles[i] = 0


@inlined
def _divide(work: BoostScratch, parent: int, newest: int) -> tuple[int, int]:
    """Make a leaf's best split, and return the leaves that pass and fail.

    The smaller one is `newest`, as it must be tallied; the other takes the parent's place.
    """
    leaves, piles, subsets = work.leaves, work.piles, work.subsets
    start, stop, total = leaves[parent, START], leaves[parent, STOP], leaves[parent, TALLY]
    predictor, cut, left = leaves[parent, PREDICTOR], leaves[parent, BIN], leaves[parent, PASSING]
    x, by_class = work.binned[predictor], work.categorical[predictor]
    middle = partition(work.rows, start, stop, x, cut, subsets, parent if by_class else -1)
    yes, no = (newest, parent) if 2 * middle < start + stop else (parent, newest)
    leaves[yes, START], leaves[yes, STOP], leaves[yes, TALLY] = start, middle, left
    leaves[no, START], leaves[no, STOP], leaves[no, TALLY] = middle, stop, total - left
    source, passed, failed = np.uint8(parent), np.uint8(yes), np.uint8(no)
    if by_class:
        for i in range(len(piles)):
            target = passed if (subsets[parent, x[i] >> 3] >> (x[i] & 7)) & 1 else failed
            piles[i] = target if piles[i] == source else piles[i]
    else:
        for i in range(len(piles)):
            target, pile = passed if x[i] <= np.uint8(cut) else failed, piles[i]
            piles[i] = target if pile == source else pile
    return yes, no


@kernel
def _boost_trees(
    work: BoostScratch,
    run: BoostRun,
    weight: Floats,
    grown: Grown,
    held_out_odds: Floats,
) -> None:
    leaves, piles, odds, splits = work.leaves, work.piles, run.odds, grown.splits
    interval = len(grown.sizes) // len(held_out_odds)
    split = subset = 0
    for tree in range(len(grown.sizes)):
        _draw_root(work, run, weight)
        newest = parent = 0
        while newest + 1 < len(leaves):
            fill_histograms(work, newest, parent)
            for child in range(2 if newest else 1):
                find_split(work, parent if child else newest, run.min_leaf)
            for leaf in range(newest + 1):
                if leaves[leaf, GAIN] > leaves[parent, GAIN]:
                    parent = leaf
            if not leaves[parent, GAIN]:
                break
            newest += 1
            grown.split_predictors[split] = leaves[parent, PREDICTOR]
            splits[split, CUT], splits[split, SOURCE] = leaves[parent, BIN], parent
            splits[split, PASSED], splits[split, FAILED] = _divide(work, parent, newest)
            split += 1
            if work.categorical[leaves[parent, PREDICTOR]]:
                for byte in range(work.subsets.shape[1]):
                    grown.subsets[subset, byte] = work.subsets[parent, byte]
                subset += 1

        grown.sizes[tree] = newest
        for leaf in range(newest + 1):
            curvature = 1.0
            for i in range(unsigned(leaves[leaf, START]), unsigned(leaves[leaf, STOP])):
                curvature += work.curvature[work.rows[i]]
            newton_step = (leaves[leaf, TALLY] >> RESIDUAL_SHIFT) / curvature
            grown.values[tree, leaf] = run.rate * min(
                max(newton_step, -_LARGEST_STEP), _LARGEST_STEP
            )
            factor = np.float32(np.exp(grown.values[tree, leaf]))
            for i in range(len(odds)):
                moved = odds[i] * (factor if piles[i] == np.uint8(leaf) else np.float32(1))
                odds[i] = min(max(moved, np.float32(1 / _LARGEST_ODDS)), np.float32(_LARGEST_ODDS))
        if (tree + 1) % interval == 0:
            for i in range(len(run.held_out)):
                held_out_odds[tree // interval, i] = odds[run.held_out[i]]
