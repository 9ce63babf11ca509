"""The default model's extra-trees: grown until each leaf says yes or no, and quick to map."""

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.models.base import Training
from nichecraft.models.drawing import weighted_draws
from nichecraft.models.scorers.votes import FAILED, PASSED, ROOT, TEST, Votes
from nichecraft.models.trees.growing import random_stream, uniform, unsigned

# Small trees are cheap, so there are more of them. Splits are numbered in 16 bits.
_ALL_DRAWS, _MOST_DRAWS, _MOST_TREES, _LEAST_SPLIT = 25_600, 256, 255, 6
# Every cut is tested at every cell of a map, so the predictors share a budget.
_ALL_CUTS, _LEAST_CUTS, _MOST_CUTS = 512, 24, 128
_START, _STOP, _FOUND, _PARENT = range(4)


def grow_votes(
    training: Training, candidates: int, rng: np.random.Generator
) -> tuple[Votes, Floats]:
    """A forest, and its suitability for each row from the trees that did not draw it.

    Each tree draws from each class as many rows as the rarer one has, up to a limit. Each of so
    many `candidates` among the predictors offers one random split. A leaf that still holds both
    classes says yes with the chance of its share of presences.
    """
    layers, present = np.ascontiguousarray(training.X.T, np.float32), training.present
    draws = min(int(np.bincount(present).min()), _MOST_DRAWS)
    trees = min(_ALL_DRAWS // draws, _MOST_TREES)
    drawn = np.hstack(
        [
            rows[weighted_draws(training.weight[rows], (trees, draws), rng)]
            for rows in (np.flatnonzero(present), np.flatnonzero(~present))
        ]
    ).astype(np.uint32)
    sample = layers.take(drawn[: 1 + 1024 // draws].ravel(), axis=1)
    by_predictor = _cuts(sample, training.categorical)
    starts, cuts = np.cumsum([0, *map(len, by_predictor)]), np.concatenate(by_predictor)
    sizes, splits = np.zeros(trees, dtype=np.int64), np.empty((drawn.size, 3), dtype=np.uint32)
    in_bag = np.zeros((3, len(present)), dtype=np.int32)
    _grow(
        layers,
        present,
        training.categorical,
        cuts,
        starts,
        candidates,
        min(_LEAST_SPLIT, draws // 16),
        drawn,
        random_stream(rng),
        np.empty((4 * draws, 4), dtype=np.int64),
        sizes,
        splits,
        in_bag,
    )
    splits = splits[: sizes.sum()]
    is_used = np.bincount(splits[:, TEST], minlength=len(cuts)) > 0
    used_before = np.append(0, is_used.cumsum())
    splits[:, TEST] = used_before[splits[:, TEST]]
    forest = Votes(
        training.categorical, cuts[is_used], used_before[starts], sizes, splits.astype(np.uint16)
    )
    _, bags, votes_in_bag = in_bag
    voters = trees - bags
    out_of_bag = (forest.count(layers) - votes_in_bag) / np.maximum(voters, 1)
    # Nothing is known of a row that every tree drew, so it is taken for an average one.
    out_of_bag[voters == 0] = out_of_bag[voters > 0].mean() if voters.any() else 0.5
    return forest, out_of_bag


def _cuts(layers: Floats, categorical: Mask) -> list[Floats]:
    """Each predictor's commonest classes, or some of the gaps between its values."""
    count = int(np.clip(_ALL_CUTS // len(layers), _LEAST_CUTS, _MOST_CUTS))
    cuts, steps = [], (np.arange(count) + 0.5) / count
    for layer, by_class in zip(layers, categorical, strict=True):
        values, counts = np.unique(layer, return_counts=True)
        if by_class or len(values) == 1:
            cuts.append(np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_CUTS]]))
            continue
        gaps = values[:-1] / 2 + values[1:] / 2
        if len(gaps) > count:
            # Quantiles alone would lump the long tails, where rare species often live.
            reach = (gaps / 2 - gaps[0] / 2) / (gaps[-1] / 2 - gaps[0] / 2)
            position = 0.75 * np.linspace(0, 1, len(gaps)) + 0.25 * reach
            gaps = np.unique(gaps[position.searchsorted(steps)])
        cuts.append(gaps)
    return cuts


@kernel
def _grow(
    layers: Floats,
    present: Mask,
    categorical: Mask,
    cuts: Floats,
    starts: Ints,
    candidates: int,
    min_split: int,
    drawn: Ints,
    stream: Ints,
    queue: Ints,
    sizes: Ints,
    splits: Ints,
    in_bag: Ints,
) -> None:
    """`in_bag` gets, for each row, the last tree to draw it, how many did, and their votes."""
    split = 0
    for tree in range(len(drawn)):
        rows, first, node, nodes = drawn[tree], split, 0, 1
        queue[0, _START], queue[0, _STOP], queue[0, _FOUND] = 0, len(rows), len(rows) // 2
        while node < nodes:
            start, stop, found = queue[node, _START], queue[node, _STOP], queue[node, _FOUND]
            size, span = stop - start, range(unsigned(start), unsigned(stop))
            best, offers, chosen, test, best_found = -1.0, 0, 0, 0, 0
            floor = ceiling = cuts[0]
            for tried in range(
                3 * len(layers) + 3 if 0 < found < size and size >= min_split else 0
            ):
                if offers and tried >= candidates:
                    break
                predictor, share = unsigned(uniform(stream) * len(layers)), uniform(stream)
                value = least = most = layers[predictor, rows[start + int(share * size)]]
                if not categorical[predictor]:
                    for i in span:
                        x = layers[predictor, rows[i]]
                        least, most = min(least, x), max(most, x)
                    value = np.float32((1 - share) * least + share * most)
                nearest, choices = starts[predictor], starts[predictor + 1] - starts[predictor]
                while choices > 1:
                    half = choices >> 1
                    above = unsigned(nearest + half)
                    nearest += half * (value - cuts[above - unsigned(1)] > cuts[above] - value)
                    choices -= half
                high = cuts[unsigned(nearest)]
                low, passing, passing_found = high if categorical[predictor] else least, 0, 0
                for i in span:
                    x = layers[predictor, rows[i]]
                    passes = (low <= x) & (x <= high)
                    passing += passes
                    passing_found += passes & present[rows[i]]
                if 0 < passing < size:
                    offers += 1
                    gini = (passing_found * size - found * passing) ** 2 / (
                        passing * (size - passing)
                    )
                    if gini > best:
                        best, chosen, test, best_found = gini, predictor, nearest, passing_found
                        floor, ceiling = low, high

            if offers:
                middle, outcome = start, ROOT + split - first
                for i in span:
                    row = rows[i]
                    rows[i] = rows[unsigned(middle)]
                    rows[unsigned(middle)] = row
                    x = layers[unsigned(chosen), row]
                    middle += (floor <= x) & (x <= ceiling)
                for side in range(2):
                    queue[nodes, _START] = middle if side else start
                    queue[nodes, _STOP] = stop if side else middle
                    queue[nodes, _FOUND] = found - best_found if side else best_found
                    queue[nodes, _PARENT] = 2 * split + side
                    nodes += 1
            else:
                outcome = int(uniform(stream) * size < found)
                for i in span:
                    is_new = in_bag[0, rows[i]] <= tree
                    in_bag[0, rows[i]] = tree + 1
                    in_bag[1, rows[i]] += is_new
                    in_bag[2, rows[i]] += is_new * outcome
            if node:
                splits[queue[node, _PARENT] >> 1, PASSED + (queue[node, _PARENT] & 1)] = outcome
            if offers or not node:  # a root that cannot be split gives one answer either way
                splits[split, TEST] = test
                splits[split, PASSED] = splits[split, FAILED] = outcome
                split += 1
            node += 1
        sizes[tree] = split - first
