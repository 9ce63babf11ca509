"""The compiled grower of boosted trees."""

import math

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel, vector_kernel
from nichecraft.models.base import Training
from nichecraft.models.scorers.bins import MOST_BINS, Bins
from nichecraft.models.scorers.trees import CUT, FAILED, PASSED, SOURCE
from nichecraft.models.trees.growing import (
    draw,
    in_subset,
    insert_class,
    split_buffers,
    write_subset,
)

_BINS = 128
_MOST_DRAWS = 8000
_COMMON_PER_RARE, _LEAST_COMMON = 3, 750
# A tally packs a sum of residuals, a sum of weights and a count of rows: one addition does all
# three, and a sibling's histogram is an exact difference.
_WEIGHT_SHIFT, _RESIDUAL_SHIFT, _CLASS_WEIGHT = 14, 39, 2.0**23
_ROWS, _WEIGHT = (1 << 14) - 1, (1 << 25) - 1
_LARGEST_STEP, _LARGEST_ODDS = 10.0, 1e30
_NO_ROWS, _NO_ODDS = np.empty(0, dtype=np.intp), np.empty((1, 0), dtype=np.float32)
_START, _STOP, _TOTAL, _BEST, _LEFT = range(5)


class Booster:
    """Grows runs of boosted trees on subsets of one training set."""

    def __init__(
        self, training: Training, splits: int, rate: float, bag_fraction: float, min_leaf: int
    ) -> None:
        layers = np.ascontiguousarray(training.X.T)
        self.bins = Bins.of(layers, training.categorical, _BINS)
        self.binned = self.bins(layers)
        self.offsets = np.concatenate([[0], np.cumsum(self.bins.sizes)])
        self.cells = np.ascontiguousarray(self.binned.T + self.offsets[:-1], dtype=np.uint32)
        self.present, self.weight = training.present.copy(), training.balanced_weight()
        self.splits, self.rate = splits, rate
        self.bag_fraction, self.min_leaf = bag_fraction, min_leaf

    def draws(self, classes: list[Ints]) -> list[int]:
        """How many rows of each class a tree sees.

        Once the common class far outnumbers the rare one, more of it hardly moves a split.
        """
        enough = max(_COMMON_PER_RARE * min(map(len, classes)), _LEAST_COMMON)
        counts = []
        for rows in classes:
            weight = self.weight[rows] / self.weight[rows].mean()
            wanted = min(self.bag_fraction * len(rows), enough * np.mean(weight**2), _MOST_DRAWS)
            counts.append(math.ceil(wanted))
        return counts


class Run:
    """A sequence of trees fitted to some of a booster's rows, which can be extended."""

    def __init__(
        self, booster: Booster, rows: Ints, rng: np.random.Generator, held_out: Ints = _NO_ROWS
    ) -> None:
        present = booster.present[rows]
        classes = [rows[present], rows[~present]]
        self.booster, self.rng, self.held_out = booster, rng, held_out.astype(np.uint32)
        self.pool, self.presences = np.concatenate(classes).astype(np.uint32), len(classes[0])
        self.draws = booster.draws(classes)
        self.odds = np.ones(len(booster.present), dtype=np.float32)

    def deviances(self, steps: int, trees: int) -> Floats:
        """Grow `trees` more trees `steps` times, and sum the held-out deviance each time."""
        odds = np.empty((steps, len(self.held_out)), dtype=np.float32)
        self.grow(steps * trees, odds)
        against = np.where(self.booster.present[self.held_out], 1 / odds, odds)
        return 2 * (np.log(1 + against) * self.booster.weight[self.held_out]).sum(axis=1)

    def grow(
        self, trees: int, held_out_odds: Floats = _NO_ODDS
    ) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """More trees, as `Trees.of` takes them. `held_out_odds` is filled at even intervals."""
        booster, bag, rows = self.booster, sum(self.draws), len(self.odds)
        leaves = booster.splits + 1
        buffers = split_buffers(booster.bins, trees, booster.splits)
        values = np.zeros((trees, leaves))
        _boost(
            *(booster.binned, booster.cells, booster.offsets, booster.bins.categorical),
            *(booster.weight, self.pool, self.presences, self.draws[0], booster.rate),
            *(min(booster.min_leaf, max(1, bag // 4)), int(self.rng.integers(2**62))),
            *(np.empty(bag, dtype=np.uint32), np.empty(rows, dtype=np.int64)),
            np.empty(rows, dtype=np.float32),
            np.empty((leaves, booster.offsets[-1]), dtype=np.int64),
            *(np.empty((leaves, 5), dtype=np.int64), np.empty(leaves)),
            np.empty((leaves, booster.bins.subset_bytes), dtype=np.uint8),
            *(np.empty(MOST_BINS, dtype=np.uint8), np.empty(MOST_BINS)),
            *(np.empty(rows, dtype=np.uint8), self.odds, self.held_out, held_out_odds),
            *(*buffers, values),
        )
        return *buffers, values


@vector_kernel
def _gain(left: int, total: int, min_leaf: int) -> np.float32:
    """The fall in weighted squared error from a split; 0 if a side is too small."""
    right = total - left
    left_weight = np.float32(np.int32((left >> _WEIGHT_SHIFT) & _WEIGHT))
    right_weight = np.float32(np.int32((right >> _WEIGHT_SHIFT) & _WEIGHT))
    contrast = np.float32(np.int32(left >> _RESIDUAL_SHIFT)) * right_weight
    contrast -= np.float32(np.int32(right >> _RESIDUAL_SHIFT)) * left_weight
    spread = left_weight * right_weight * (left_weight + right_weight) + np.float32(1)
    allowed = min(left & _ROWS, right & _ROWS) >= min_leaf
    return contrast * contrast / spread * np.float32(allowed)


@vector_kernel
def _best_cut(running: Ints, leaf: int, start: int, stop: int, total: int, min_leaf: int) -> int:
    """The best gain's bits above its position: positive floats sort as their bits do."""
    best = 0
    for at in range(np.uint32(start), np.uint32(stop)):
        gain = np.float32(_gain(running[leaf, at], total, min_leaf))
        best = max(best, np.int64(gain.view(np.int32)) << 32 | at)
    return best


@kernel
def _boost(
    binned: Ints,
    cells: Ints,
    offsets: Ints,
    categorical: Mask,
    weight: Floats,
    pool: Ints,
    presences: int,
    presence_draws: int,
    rate: float,
    min_leaf: int,
    counter: int,
    rows: Ints,
    tallies: Ints,
    curvature: Floats,
    running: Ints,
    nodes: Ints,
    gains: Floats,
    leaf_subsets: Ints,
    order: Ints,
    keys: Floats,
    piles: Ints,
    odds: Floats,
    held_out: Ints,
    held_out_odds: Floats,
    sizes: Ints,
    split_predictors: Ints,
    splits: Ints,
    subsets: Ints,
    values: Floats,
) -> None:
    split = subset = 0
    for tree in range(len(sizes)):
        total = 0
        for present in range(2):
            first, last = (0, presences) if present else (presences, len(pool))
            start, stop = (0, presence_draws) if present else (presence_draws, len(rows))
            drawn_weight = 0.0
            for i in range(stop - start):
                counter += 1
                here = np.uint32(first + i)
                there = np.uint32(here + draw(counter, last - here))
                row = pool[there]
                pool[there], pool[here], rows[np.uint32(start + i)] = pool[here], row, row
                drawn_weight += weight[row]
            scale = _CLASS_WEIGHT / drawn_weight
            for i in range(np.uint32(start), np.uint32(stop)):
                row = rows[i]
                units, chance = int(weight[row] * scale + 0.5), 1 - 1 / (1 + odds[row])
                residual = int(units * (present - chance))
                tallies[row] = (residual << _RESIDUAL_SHIFT) + (units << _WEIGHT_SHIFT) + 1
                curvature[row] = units * chance * (1 - chance)
                total += tallies[row]
        for i in range(len(piles)):
            piles[i] = 0

        nodes[0, _START], nodes[0, _STOP], nodes[0, _TOTAL] = 0, len(rows), total
        leaves, parent, newest = 1, 0, 0
        while leaves < len(nodes):
            # The newest leaf is the smaller child, and its sibling has the parent's place.
            histogram = running[newest]
            for at in range(len(histogram)):
                histogram[at] = 0
            for i in range(np.uint32(nodes[newest, _START]), np.uint32(nodes[newest, _STOP])):
                row = rows[i]
                tally = tallies[row]
                for predictor in range(cells.shape[1]):
                    histogram[cells[row, predictor]] += tally
            for predictor in range(len(binned)):
                so_far = 0
                for at in range(np.uint32(offsets[predictor]), np.uint32(offsets[predictor + 1])):
                    so_far += histogram[at]
                    histogram[at] = so_far
            if newest:
                for at in range(len(histogram)):
                    running[parent, at] -= histogram[at]

            for child in range(min(leaves, 2)):
                leaf = parent if child else newest
                total, best = nodes[leaf, _TOTAL], 0
                for predictor in range(len(binned)):
                    start, stop = offsets[predictor], offsets[predictor + 1]
                    if not categorical[predictor]:
                        found = _best_cut(running, leaf, start, stop, total, min_leaf)
                        if found > best:
                            best, nodes[leaf, _BEST] = found, predictor
                            nodes[leaf, _LEFT] = running[leaf, found & 0xFFFFFFFF]
                        continue
                    filled = so_far = 0
                    for at in range(start, stop):
                        tally, so_far = running[leaf, at] - so_far, running[leaf, at]
                        if tally:
                            units = ((tally >> _WEIGHT_SHIFT) & _WEIGHT) + 1
                            mean = (tally >> _RESIDUAL_SHIFT) / units
                            insert_class(order, keys, filled, np.uint8(at - start), mean)
                            filled += 1
                    left = 0
                    for i in range(filled - 1):
                        at = start + order[i]
                        left += running[leaf, at] - (running[leaf, at - 1] if order[i] else 0)
                        gain = np.float32(_gain(left, total, min_leaf))
                        found = np.int64(gain.view(np.int32)) << 32 | start
                        if found > best:
                            # Classes that the leaf has not seen fail, so they join the heavier side.
                            begin, end, passed = 0, i + 1, left
                            if (
                                2 * ((left >> _WEIGHT_SHIFT) & _WEIGHT)
                                > (total >> _WEIGHT_SHIFT) & _WEIGHT
                            ):
                                begin, end, passed = end, filled, total - left
                            best, nodes[leaf, _BEST], nodes[leaf, _LEFT] = found, predictor, passed
                            write_subset(leaf_subsets, leaf, order, begin, end)
                gains[leaf] = best >> 32
                nodes[leaf, _BEST] = nodes[leaf, _BEST] << 32 | (best & 0xFFFFFFFF)

            parent = 0
            for leaf in range(leaves):
                if gains[leaf] > gains[parent]:
                    parent = leaf
            if gains[parent] == 0:
                break
            chosen, at = nodes[parent, _BEST] >> 32, nodes[parent, _BEST] & 0xFFFFFFFF
            by_class, left, total = categorical[chosen], nodes[parent, _LEFT], nodes[parent, _TOTAL]
            lowest = at
            while not by_class and lowest > offsets[chosen] and running[parent, lowest - 1] == left:
                lowest -= 1
            cut, x = np.uint8((lowest + at) // 2 - offsets[chosen]), binned[chosen]
            start, stop = nodes[parent, _START], nodes[parent, _STOP]
            middle = start
            for i in range(np.uint32(start), np.uint32(stop)):
                row = rows[i]
                rows[i], rows[np.uint32(middle)] = rows[np.uint32(middle)], row
                middle += in_subset(leaf_subsets, parent, x[row]) if by_class else x[row] <= cut
            newest = leaves
            yes, no = (newest, parent) if 2 * middle < start + stop else (parent, newest)
            nodes[yes, _START], nodes[yes, _STOP], nodes[yes, _TOTAL] = start, middle, left
            nodes[no, _START], nodes[no, _STOP], nodes[no, _TOTAL] = middle, stop, total - left
            split_predictors[split], splits[split, CUT], splits[split, SOURCE] = chosen, cut, parent
            splits[split, PASSED], splits[split, FAILED] = yes, no
            source, passed_to, failed_to = np.uint8(parent), np.uint8(yes), np.uint8(no)
            if by_class:
                for byte in range(subsets.shape[1]):
                    subsets[subset, byte] = leaf_subsets[parent, byte]
                for code in range(offsets[chosen + 1] - offsets[chosen]):
                    order[code] = (
                        passed_to if in_subset(subsets, subset, np.uint8(code)) else failed_to
                    )
                for i in range(len(piles)):
                    target, pile = order[x[i]], piles[i]
                    piles[i] = target if pile == source else pile
            else:
                for i in range(len(piles)):
                    target, pile = passed_to if x[i] <= cut else failed_to, piles[i]
                    piles[i] = target if pile == source else pile
            leaves, split, subset = leaves + 1, split + 1, subset + by_class

        sizes[tree] = leaves - 1
        for leaf in range(leaves):
            bend = 1.0
            for i in range(np.uint32(nodes[leaf, _START]), np.uint32(nodes[leaf, _STOP])):
                bend += curvature[rows[i]]
            step = (nodes[leaf, _TOTAL] >> _RESIDUAL_SHIFT) / bend
            values[tree, leaf] = rate * min(max(step, -_LARGEST_STEP), _LARGEST_STEP)
            factor, source = np.float32(np.exp(values[tree, leaf])), np.uint8(leaf)
            for i in range(len(odds)):
                odds[i] *= factor if piles[i] == source else np.float32(1)
        for i in range(len(odds)):
            odds[i] = min(max(odds[i], np.float32(1 / _LARGEST_ODDS)), np.float32(_LARGEST_ODDS))
        interval = len(sizes) // len(held_out_odds)
        if (tree + 1) % interval == 0:
            for i in range(len(held_out)):
                held_out_odds[tree // interval, i] = odds[held_out[i]]
