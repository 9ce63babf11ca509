"""Thin-plate regression splines of one predictor (Wood 2003, doi 10.1111/1467-9868.00374)."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats

_KNOTS_PER_FUNCTION = 4
_TABLE_STEPS = 1024


@dataclass(frozen=True)
class Spline:
    """The bent part of a smooth, as functions whose roughness is their sum of squared weights.

    A line added to them completes the smooth. They are straight beyond the training range.
    """

    low: float
    high: float
    knots: Floats
    """From 0 at `low` to 1 at `high`."""
    mixing: Floats
    """Per function: the weight of each knot's |x - knot|³, then of 1 and of x."""

    @classmethod
    def over(cls, distinct: Floats, size: int) -> "Spline":
        """The `size - 2` smoothest functions over sorted distinct values."""
        low, high = distinct[0], distinct[-1]
        knots, counts = _knots((distinct - low) / (high - low), _KNOTS_PER_FUNCTION * size)
        root = np.sqrt(counts)
        values, vectors = np.linalg.eigh(_cubes(knots, knots) * root * root[:, None])
        kept = np.argsort(-np.abs(values))[:size]
        weights = vectors[:, kept] * root[:, None]
        # Weights orthogonal to every line leave the curve straight outside the knots.
        lines = np.stack([np.ones(len(knots)), knots]) @ weights
        free = np.linalg.svd(lines)[2][2:]
        roughness, axes = np.linalg.eigh((free * values[kept]) @ free.T)
        real = roughness > 1e-13 * np.abs(values).max()  # knots may all but coincide
        mixing = (axes[:, real] / np.sqrt(roughness[real])).T @ free @ weights.T
        # Taking out each function's trend changes no fit, and makes it far better conditioned.
        bends = mixing @ _cubes(knots, knots)
        slopes, offsets = np.polyfit(knots, bends.T, 1, w=root)
        return cls(low, high, knots, np.column_stack([mixing, -offsets, -slopes]))

    def __call__(self, x: Floats) -> Floats:
        """Functions by values."""
        x = (x - self.low) / (self.high - self.low)
        trend = self.mixing[:, -2:-1] + self.mixing[:, -1:] * x
        return self.mixing[:, :-2] @ _cubes(self.knots, x) + trend

    def grid(self) -> Floats:
        """Where to tabulate a curve. One step beyond each end fixes the slope that extends it."""
        steps = np.arange(-1, _TABLE_STEPS + 2) / _TABLE_STEPS
        return self.low + (self.high - self.low) * steps


def _cubes(knots: Floats, x: Floats) -> Floats:
    distance = np.abs(x - knots[:, None])
    return distance * distance * distance


def _knots(distinct: Floats, bins: int) -> tuple[Floats, Floats]:
    """Knots, and how many distinct values each stands for.

    Pooling neighbours shrinks an eigenproblem of thousands of values to one of dozens, and barely
    moves its leading eigenvectors. Bins are narrow both in rank and in value, to serve long tails.
    """
    if len(distinct) <= bins:
        return distinct, np.ones(len(distinct))
    position = (np.linspace(0, 1, len(distinct)) + distinct) / 2
    labels = np.floor(position * bins).astype(np.intp) + 1
    labels[0] = 0
    counts = np.bincount(labels)
    filled = counts > 0
    return np.bincount(labels, distinct)[filled] / counts[filled], counts[filled].astype(np.float64)
