"""The compiled grower of every forest."""

from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.models.base import Training
from nichecraft.models.scorers.bins import MOST_BINS, Bins
from nichecraft.models.scorers.bitmasks import CELLS, WORDS, empty_masks, lowest_bit
from nichecraft.models.scorers.trees import CUT, FAILED, PASSED, SOURCE, Trees
from nichecraft.models.trees.growing import (
    draw,
    in_subset,
    insert_class,
    split_buffers,
    write_subset,
)

GINI, HELLINGER, RANDOM_CUT = range(3)
# A tally counts presences in its high half and background in its low half: one sum adds both.
_PRESENCE, _LOW = 1 << 32, (1 << 32) - 1
_TICKETS_PER_ROW = 32
_STACK = 40


class Plan(NamedTuple):
    """How each tree of a forest is grown."""

    rule: int
    presence_draws: int
    background_draws: int
    candidates: int
    min_leaf: int = 1
    min_split: int = 2
    depth: int = 0
    """With a limit, each leaf keeps its own share of presences. 0 is no limit."""
    levels: int = 2
    """Without a limit on depth, shares are rounded at random to so many even levels."""


def grow_forest(
    training: Training, trees: int, plan: Plan, rng: np.random.Generator
) -> tuple[Trees, Floats]:
    """A forest, and its suitability for each row from the trees that did not draw it."""
    layers = np.ascontiguousarray(training.X.T)
    bins = Bins.of(layers, training.categorical)
    binned, rows = bins(layers), layers.shape[1]
    pools = [_tickets(training.weight, of, rng) for of in (training.present, ~training.present)]
    distinct = min(plan.presence_draws + plan.background_draws, rows)
    leaves = 2**plan.depth if plan.depth else plan.levels
    buffers = split_buffers(bins, trees, leaves if plan.depth else distinct)
    shares = np.tile(np.linspace(0, 1, leaves) * (not plan.depth), (trees, 1))
    drawn, times_drawn = empty_masks(-(-rows // CELLS) * trees), np.zeros(rows, dtype=np.int64)
    varying = np.flatnonzero(binned.min(axis=1) < binned.max(axis=1)).astype(np.uint32)
    _grow(
        *(binned, _centres(layers, binned), bins.categorical, varying, np.concatenate(pools)),
        *(
            len(pools[0]),
            Plan(*map(int, plan)),
            int(rng.integers(2**62)),
            np.zeros(rows, dtype=np.int64),
        ),
        *(np.empty(distinct + 1, dtype=np.uint32), np.zeros((3, MOST_BINS), dtype=np.int64)),
        *(np.empty((2, MOST_BINS), dtype=np.uint8), np.empty(MOST_BINS)),
        *(np.empty((_STACK, 4), dtype=np.int64), *buffers, shares, drawn, times_drawn),
    )
    levels = 2**16 if plan.depth else plan.levels
    forest = Trees.of(bins, *buffers, shares / trees, "identity", levels)
    voters = trees - times_drawn
    mean_value = forest.totals(binned, drawn) / np.maximum(voters, 1)
    out_of_bag = (forest.intercept + forest.scale * trees * mean_value).clip(0, 1)
    # Nothing is known of a row that every tree drew, so it is taken for an average one.
    out_of_bag[voters == 0] = out_of_bag[voters > 0].mean() if voters.any() else 0.5
    return forest, out_of_bag


def _tickets(weight: Floats, among: Mask, rng: np.random.Generator) -> Ints:
    """Row numbers repeated in proportion to weight, so that an even draw follows the weights."""
    rows, weight = np.flatnonzero(among).astype(np.uint32), weight[among]
    if weight.min() == weight.max():
        return rows
    reached = np.cumsum(weight / weight.sum()) * _TICKETS_PER_ROW * len(rows) + rng.random()
    return np.repeat(rows, np.diff(reached.astype(np.int64), prepend=0))


def _centres(layers: Floats, binned: Ints) -> Floats:
    """The mean training value in each bin of each predictor."""
    return np.array(
        [
            np.bincount(bins, x, MOST_BINS) / np.bincount(bins, None, MOST_BINS).clip(1)
            for x, bins in zip(layers, binned, strict=True)
        ]
    )


@kernel
def _size(tally: int) -> int:
    return (tally >> 32) + (tally & _LOW)


@kernel
def _merit(rule: int, left: int, total: int) -> float:
    """How good a split is among those of one node. It is never negative."""
    present, absent = float(left >> 32), float(left & _LOW)
    other_present, other_absent = (total >> 32) - present, (total & _LOW) - absent
    if rule == HELLINGER:
        return _PRESENCE - np.sqrt(present * absent) - np.sqrt(other_present * other_absent)
    contrast = present * other_absent - absent * other_present
    return contrast * contrast / ((present + absent) * (other_present + other_absent))


@kernel
def _cut_between(centres: Floats, predictor: int, low: int, high: int, share: float) -> int:
    """The last bin below the value that lies `share` of the way from one bin to another."""
    value = (1 - share) * centres[predictor, low] + share * centres[predictor, high]
    span = high - low
    while span > 1:
        half = span >> 1
        low += half * (centres[predictor, np.uint32(low + half)] <= value)
        span -= half
    return low


@kernel
def _grow(
    binned: Ints,
    centres: Floats,
    categorical: Mask,
    varying: Ints,
    tickets: Ints,
    presence_tickets: int,
    plan: Plan,
    counter: int,
    tallies: Ints,
    rows: Ints,
    scratch: Ints,
    orders: Ints,
    keys: Floats,
    stack: Ints,
    sizes: Ints,
    split_predictors: Ints,
    splits: Ints,
    subsets: Ints,
    shares: Floats,
    drawn: Ints,
    times_drawn: Ints,
) -> None:
    histogram, occupied, order = scratch[0], scratch[1], orders[0]
    leaves, rule, min_leaf = shares.shape[1], plan.rule, plan.min_leaf
    min_split = max(plan.min_split, 2 * min_leaf)
    split = subset = 0
    for tree in range(len(sizes)):
        count = 0
        for i in range(plan.presence_draws + plan.background_draws):
            counter += 1
            if i < plan.presence_draws:
                row, unit = tickets[draw(counter, presence_tickets)], _PRESENCE
            else:
                ticket = presence_tickets + draw(counter, len(tickets) - presence_tickets)
                row, unit = tickets[np.uint32(ticket)], 1
            rows[np.uint32(count)] = row
            count += tallies[row] == 0
            tallies[row] += unit

        # A waiting node is its span of `rows`, its tally and its depth.
        stack[0, 0], stack[0, 1], stack[0, 3] = 0, count, 0
        stack[0, 2] = plan.presence_draws * _PRESENCE + plan.background_draws
        scratch[2, 0] = -1
        waiting, first_split, leaf = 1, split, 0
        while waiting:
            waiting -= 1
            start, stop = np.uint32(stack[waiting, 0]), np.uint32(stack[waiting, 1])
            total, depth, link = stack[waiting, 2], stack[waiting, 3], scratch[2, waiting]
            size = _size(total)
            best, best_left, chosen, low, high, classes = -1.0, 0, 0, 0, 0, 0
            mixed = (total >= _PRESENCE) & (total & _LOW != 0)
            ripe = mixed & (size >= min_split) & ((depth < plan.depth) | (plan.depth == 0))
            any_varied = False
            for tried in range(len(varying) * ripe):
                if any_varied and tried >= plan.candidates:
                    break
                counter += 2
                pick = np.uint32(tried + draw(counter, len(varying) - tried))
                predictor = varying[pick]
                varying[pick], varying[tried] = varying[tried], predictor

                if rule == RANDOM_CUT and not categorical[predictor]:
                    least, most = MOST_BINS, 0
                    for i in range(start, stop):
                        x = binned[predictor, rows[i]]
                        least, most = min(least, x), max(most, x)
                    if least == most:
                        continue
                    any_varied = True
                    share = draw(counter - 1, _PRESENCE) / _PRESENCE
                    cut, left = _cut_between(centres, predictor, least, most, share), 0
                    for i in range(start, stop):
                        left += tallies[rows[i]] * (binned[predictor, rows[i]] <= cut)
                    merit = _merit(rule, left, total)
                    if (merit > best) & (min(_size(left), size - _size(left)) >= min_leaf):
                        best, best_left, chosen = merit, left, np.int64(predictor)
                        low, high = cut, cut + 1
                    continue

                # Small nodes mark their bins as they go, and never look at the empty ones.
                if stop - start < MOST_BINS // 2:
                    for i in range(start, stop):
                        x = binned[predictor, rows[i]]
                        histogram[x] += tallies[rows[i]]
                        occupied[x >> 6] |= 1 << (x & 63)
                    filled = 0
                    for word in range(MOST_BINS // 64):
                        marks, occupied[word] = occupied[word], 0
                        while marks:
                            order[np.uint32(filled)] = 64 * word + lowest_bit(marks)
                            filled, marks = filled + 1, marks & (marks - 1)
                else:
                    for i in range(start, stop):
                        histogram[binned[predictor, rows[i]]] += tallies[rows[i]]
                    filled = 0
                    for code in range(MOST_BINS):
                        order[np.uint32(filled)] = code
                        filled += histogram[code] != 0
                any_varied |= filled > 1
                only = -1
                if categorical[predictor]:
                    for i in range(filled):
                        counter += 1
                        tally, noise = histogram[order[i]], draw(counter, _PRESENCE) / _PRESENCE
                        key = (tally >> 32) / _size(tally) + 1e-12 * noise
                        insert_class(order, keys, i, order[i], noise if rule == RANDOM_CUT else key)
                    if rule == RANDOM_CUT:
                        counter += 1
                        only = draw(counter, filled - 1)
                left, position = 0, -1
                for i in range(filled - 1):
                    left += histogram[order[i]]
                    histogram[order[i]] = 0
                    merit = _merit(rule, left, total)
                    if merit > best and (only < 0 or i == only):  # noqa: SIM102
                        if min(_size(left), size - _size(left)) >= min_leaf:
                            best, best_left, position = merit, left, i
                histogram[order[filled - 1]] = 0
                if position >= 0:
                    chosen = np.int64(predictor)
                    low, high = np.int64(order[position]), np.int64(order[position + 1])
                    if categorical[predictor]:
                        # Classes that the node has not seen fail, so they join the larger side.
                        begin, end = 0, position + 1
                        if 2 * _size(best_left) > size:
                            begin, end, best_left = end, filled, total - best_left
                        write_subset(subsets, subset, order, begin, end)

            if best < 0:
                share = (total >> 32) / size
                counter += 1
                if plan.depth or link < 0:
                    pile, leaf = leaf, leaf + 1
                    shares[tree, pile] = share
                else:
                    pile = int(share * (leaves - 1) + draw(counter, _PRESENCE) / _PRESENCE)
                if link >= 0:
                    splits[link >> 1, PASSED + (link & 1)] = pile
                continue

            pile = 0 if link < 0 else leaves + waiting
            if link >= 0:
                splits[link >> 1, PASSED + (link & 1)] = pile
            by_class = categorical[chosen]
            cut = 0 if by_class else _cut_between(centres, chosen, low, high, 0.5)
            split_predictors[split], splits[split, CUT], splits[split, SOURCE] = chosen, cut, pile
            middle = np.int64(start)
            if depth + 1 != plan.depth:
                for i in range(start, stop):
                    row = rows[i]
                    x = binned[np.uint32(chosen), row]
                    rows[i], rows[np.uint32(middle)] = rows[np.uint32(middle)], row
                    middle += in_subset(subsets, subset, x) if by_class else x <= cut
            # The smaller child goes first, which keeps the stack within log2 of the draws.
            flip = 2 * _size(best_left) < size
            for side in range(2):
                at = waiting + (side ^ flip)
                stack[at, 0], stack[at, 1] = (
                    (middle, np.int64(stop)) if side else (np.int64(start), middle)
                )
                stack[at, 2] = total - best_left if side else best_left
                stack[at, 3], scratch[2, at] = depth + 1, 2 * split + side
            waiting, split, subset = waiting + 2, split + 1, subset + by_class

        sizes[tree] = split - first_split
        for i in range(count):
            row = rows[i]
            tallies[row] = 0
            times_drawn[row] += 1
            drawn[np.uint32(row // CELLS * len(sizes) + tree), (row >> 6) & (WORDS - 1)] |= 1 << (
                row & 63
            )
