"""Maximise Maxent's regularised gain exactly, by proximal Newton steps on a working set."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import aligned_empty, kernel, vector_kernel
from nichecraft.models.active_set import solve_l1_quadratic
from nichecraft.models.maxent.candidates import CandidateFeatures
from nichecraft.models.scorers.additive import CLASS, PRODUCT, VALUE, Additive

_MOST_STEPS = 200
_NEWCOMERS = 12
_HESSIAN_ROWS = 504


@dataclass(frozen=True)
class Solution:
    features: Ints
    coefficients: Floats
    mass: Floats
    """The fitted distribution over the background."""
    gain: float
    unregularised_gain: float
    converged: bool


def solve(candidates: CandidateFeatures, tolerance: float) -> Solution:
    """The optimality conditions hold to within `tolerance` of each feature's penalty."""
    weight = candidates.background_weight
    mass: Floats = weight / weight.sum()
    features: Ints = np.zeros(0, dtype=np.int64)
    coefficients: Floats = np.zeros(0)
    expected, converged = candidates.expected(mass), False
    for _ in range(_MOST_STEPS):
        penalty = candidates.penalty[features]
        pull = candidates.target[features] - expected[features]
        newcomers = _worst_violators(candidates, expected, features, tolerance)
        imbalance = np.abs(pull / penalty - np.sign(coefficients))
        if converged := not len(newcomers) and bool((imbalance < tolerance).all()):
            break
        working = np.concatenate([features, newcomers])
        start = np.concatenate([coefficients, np.zeros(len(newcomers))])
        moved = _newton_step(candidates, working, start, expected[working], mass)
        if converged := moved is None:  # nothing is left to gain in floating point
            break
        coefficients, mass = moved
        features, coefficients = working[coefficients != 0], coefficients[coefficients != 0]
        expected = candidates.expected(mass)

    pull = candidates.target[features] - expected[features]
    held = mass > 0
    divergence = mass[held] @ np.log(mass[held] / weight[held] * weight.sum())
    fit = float(divergence + pull @ coefficients)
    gain = fit - float(candidates.penalty[features] @ np.abs(coefficients))
    return Solution(features, coefficients, mass, gain, fit, converged)


def _worst_violators(
    candidates: CandidateFeatures, expected: Floats, active: Ints, tolerance: float
) -> Ints:
    expected[active], kept = candidates.target[active], expected[active]
    ratio = np.empty(len(expected) // 2 + candidates.polynomials + 1)
    found = np.empty(len(ratio), dtype=np.int64)
    count = _peaks(
        candidates.target,
        expected,
        candidates.penalty,
        tolerance,
        candidates.polynomials,
        found,
        ratio,
    )
    expected[active] = kept
    return found[np.argsort(-ratio[:count], kind="stable")[: _NEWCOMERS + len(active) // 4]]


def _newton_step(
    candidates: CandidateFeatures, working: Ints, start: Floats, expected: Floats, mass: Floats
) -> tuple[Floats, Floats] | None:
    """Better coefficients and their distribution, or None if no step improves the gain."""
    structure, bounds, offset = candidates.terms(working)
    hessian = _covariance(candidates.background, structure, bounds, expected + offset, mass)
    pull, penalty = candidates.target[working] - expected, candidates.penalty[working]
    goal = start.copy()
    solve_l1_quadratic(hessian, hessian @ start + pull, penalty, goal)
    direction = goal - start
    promised = pull @ direction - penalty @ (np.abs(goal) - np.abs(start))
    if promised < 1e-13:
        return None

    model = Additive(
        structure,
        np.column_stack([direction, bounds]),
        np.zeros((0, 2)),
        candidates.limits,
        float(-direction @ (expected + offset)),
        "identity",
    )
    change = model.linear_predictor(candidates.background)
    top = change.max()
    for length in 0.5 ** np.arange(40):
        trial = start + length * direction
        tilted = mass * np.exp(length * (change - top))
        total = tilted.sum()
        if total > 1e-200:
            gained = length * (pull @ direction - top) - np.log(total)
            if gained - penalty @ (np.abs(trial) - np.abs(start)) >= 0.1 * length * promised:
                # The floor keeps rows from vanishing for good, and denormals out of the Hessian.
                return trial, np.maximum(tilted / total, 1e-250)
    return None


def _covariance(
    layers: Floats, structure: Ints, bounds: Floats, means: Floats, mass: Floats
) -> Floats:
    root = np.sqrt(mass)
    size = len(means) + -len(means) % 4
    hessian, block = np.zeros((size, size)), aligned_empty(size, _HESSIAN_ROWS)
    block[len(means) :] = 0
    for start in range(0, len(mass), _HESSIAN_ROWS):
        weights = root[start : start + _HESSIAN_ROWS]
        _fill_centred(layers, start, structure, bounds, means, weights, block)
        _add_products(block, len(weights), hessian)
    lower = np.tril(hessian[: len(means), : len(means)])
    return lower + np.tril(lower, -1).T


@vector_kernel
def _add_products(block: Floats, length: int, products: Floats) -> None:
    """The lower triangle of `block @ block.T`. For so few rows, BLAS takes twice as long."""
    for j in range(0, len(block), 4):
        a, b, c, d = block[j], block[j + 1], block[j + 2], block[j + 3]
        for k in range(0, j + 4, 2):
            x, y = block[k], block[k + 1]
            ax = bx = cx = dx = ay = by = cy = dy = 0.0
            for i in range(length):
                ax, bx, cx, dx = (
                    ax + a[i] * x[i],
                    bx + b[i] * x[i],
                    cx + c[i] * x[i],
                    dx + d[i] * x[i],
                )
                ay, by, cy, dy = (
                    ay + a[i] * y[i],
                    by + b[i] * y[i],
                    cy + c[i] * y[i],
                    dy + d[i] * y[i],
                )
            for row, (with_x, with_y) in enumerate(((ax, ay), (bx, by), (cx, cy), (dx, dy))):
                products[j + row, k] += with_x
                products[j + row, k + 1] += with_y


@vector_kernel
def _fill_centred(
    layers: Floats,
    start: int,
    structure: Ints,
    bounds: Floats,
    means: Floats,
    weights: Floats,
    block: Floats,
) -> None:
    for term in range(len(means)):
        kind, out, mean = structure[term, 0], block[term], means[term]
        x, other = layers[structure[term, 1], start:], layers[structure[term, 2], start:]
        low, high = bounds[term, 0], bounds[term, 1]
        if kind == VALUE:
            for i in range(len(weights)):
                out[i] = (min(max(x[i], low), high) - mean) * weights[i]
        elif kind == PRODUCT:
            for i in range(len(weights)):
                out[i] = (x[i] * other[i] - mean) * weights[i]
        else:
            high = low if kind == CLASS else high
            for i in range(len(weights)):
                out[i] = ((1.0 if (x[i] >= low) & (x[i] <= high) else 0.0) - mean) * weights[i]


@kernel
def _peaks(
    target: Floats,
    expected: Floats,
    penalty: Floats,
    tolerance: float,
    unordered: int,
    found: Ints,
    ratio: Floats,
) -> int:
    """The worst feature of each unbroken run of violators: its neighbours are near copies."""
    count, in_run = 0, False
    for feature in range(len(target)):
        pull = abs(target[feature] - expected[feature])
        if pull > penalty[feature] * (1 + tolerance):
            if not in_run:
                ratio[count] = 0.0
                count += 1
            if pull > ratio[count - 1] * penalty[feature]:
                found[count - 1], ratio[count - 1] = feature, pull / penalty[feature]
            in_run = feature >= unordered
        else:
            in_run = False
    return count
