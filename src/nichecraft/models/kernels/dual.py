"""The dual problem of a support vector machine with a Gaussian kernel.

It solves a block of the worst violators at a time, and updates all rows by the map-scoring kernel
(after Wen et al. 2018, JMLR 19(21)). No kernel matrix is kept, so memory grows only with the rows.
`benchmarks/svm_solver.py` measures it beside scikit-learn's `SVC`.
"""

from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import kernel
from nichecraft.models.scorers.radial import pack_cells, pack_centres, radial_matrix, radial_sums

_BLOCK = 128


class Dual(NamedTuple):
    weights: Floats
    """Each row's, in the decision function."""
    sums: Floats
    """That function at each row, without its intercept."""
    intercept: float


def solve_dual(
    features: Floats, bounds: Floats, tolerance: float, start: Dual | None = None
) -> Dual:
    """A weight lies between 0 and the row's bound: its cost for a presence, else minus its cost.

    A row whose bound is 0 is only scored. `start` solves the same rows under other bounds.
    """
    start = start or Dual(np.zeros(len(bounds)), np.zeros(len(bounds)), 0.0)
    weights = _summing_to_zero(start.weights.clip(np.minimum(bounds, 0), np.maximum(bounds, 0)))
    moved = weights != start.weights
    change = (weights - start.weights)[moved]
    added = radial_sums(pack_cells(features), pack_centres(features[:, moved]), change)
    slope = np.sign(bounds) - start.sums - added[: len(bounds)]
    intercept = _improve(features, bounds, weights, slope, tolerance)
    return Dual(weights, np.sign(bounds) - slope, intercept)


def _summing_to_zero(weights: Floats) -> Floats:
    """The heavier class's first rows give up their weights, so the rest stay at their bounds."""
    excess = weights.sum()
    heavier = np.abs(weights) * (weights * excess > 0)
    return weights - np.sign(excess) * (abs(excess) - heavier.cumsum() + heavier).clip(0, heavier)


def _improve(
    features: Floats, bounds: Floats, weights: Floats, slope: Floats, tolerance: float
) -> float:
    """Move `weights` to the optimum, with their `slope`, and give the intercept."""
    rows = len(bounds)
    low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
    cells, centres = pack_cells(features), pack_centres(features)
    recent: Ints = np.zeros(0, dtype=np.intp)
    for _ in range(1000 + 10 * rows):
        rising = np.where(weights < high, slope, -np.inf)
        falling = np.where(weights > low, slope, np.inf)
        gap = rising.max() - falling.min()
        if gap < tolerance:
            break
        enough = max(gap / 10, tolerance / 2)
        # Near the end most rows are settled at a bound, and need not follow every step.
        block = np.flatnonzero((rising > falling.min()) | (falling < rising.max()))
        if _BLOCK < len(block) < rows / 2:
            moved = weights[block]
            _improve(features[:, block], bounds[block], moved, slope[block], max(enough, tolerance))
        else:
            worst = np.union1d(_least(-rising, _BLOCK // 4), _least(falling, _BLOCK // 4))
            # Keeping the last block's newcomers stops two blocks from undoing each other.
            block, recent = np.union1d(worst, recent), worst
            points, moved = features[:, block], weights[block]
            gram = radial_matrix(points, points)
            _solve_block(gram, slope[block], low[block], high[block], moved, enough)
        change = moved - weights[block]
        weights[block] = moved
        slope -= radial_sums(cells, centres[block[change != 0]], change[change != 0])[:rows]
    free = (weights > low) & (weights < high)
    return float(slope[free].mean() if free.any() else (rising.max() + falling.min()) / 2)


def _least(values: Floats, count: int) -> Ints:
    """The places of the least values; ties go to the first, so that all machines agree."""
    last = min(count, len(values)) - 1
    near = np.flatnonzero(values <= np.partition(values, last)[last])
    return near[np.argsort(values[near], kind="stable")[:count]]


@kernel
def _solve_block(
    gram: Floats, slope: Floats, low: Floats, high: Floats, weights: Floats, tolerance: float
) -> None:
    """Move the best pair of weights at a time (Fan, Chen and Lin 2005, JMLR 6)."""
    size = len(slope)
    for _ in range(100 * size):
        up, top = 0, -np.inf
        for i in range(size):
            if slope[i] > top and weights[i] < high[i]:
                up, top = i, slope[i]
        down, gap, gain, step = 0, 0.0, 0.0, 0.0
        for i in range(size):
            rise = top - slope[i] if weights[i] > low[i] else 0.0
            curvature = max(2 - 2 * gram[up, i], 1e-12)
            gap = max(gap, rise)
            if rise * abs(rise) > gain * curvature:
                down, gain, step = i, rise * rise / curvature, rise / curvature
        if gap < tolerance:
            return
        room_up, room_down = high[up] - weights[up], weights[down] - low[down]
        step = min(step, min(room_up, room_down))
        weights[up] = high[up] if step == room_up else weights[up] + step
        weights[down] = low[down] if step == room_down else weights[down] - step
        for i in range(size):
            slope[i] -= step * (gram[up, i] - gram[down, i])
