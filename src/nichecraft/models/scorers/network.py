"""The scorer of a rectified network on the ranks of the predictors."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import kernel
from nichecraft.models.scorers.additive import Additive
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.perceptron import logistic_in_place
from nichecraft.storage import Stored

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Ranks(Stored, kind="ranks"):
    """Features that are each a sum of ramps in one predictor: its rank, or a class indicator.

    A ramp adds `slope * (x - low)` between `low` and `high`. One with no width adds `slope` where
    x equals `low`.
    """

    predictors: int
    ramps: Ints
    """Per ramp: its feature and its predictor."""
    shapes: Floats
    """Per ramp: low, high, slope; float32."""
    bases: Floats
    """Per feature, its value below all of its ramps; float32."""

    def __post_init__(self) -> None:
        self.require(self.shapes.shape == (len(self.ramps), 3), "ramps of unequal length")
        in_range = (self.ramps >= 0) & (self.ramps < [len(self.bases), self.predictors])
        self.require(in_range.all(), "bad index")

    def __call__(self, layers: Floats) -> Floats:
        """Features by cells, as float32."""
        features = np.repeat(self.bases[:, None], layers.shape[1], axis=1)
        _add_ramps(np.ascontiguousarray(layers, np.float32), self.ramps, self.shapes, features)
        return features


@dataclass(frozen=True, eq=False)
class Network(Stored, kind="network"):
    """A weighted sum of rectified units."""

    ranks: Ranks
    hidden: Floats
    """A row for each unit: its bias, then its weights; float32."""
    output: Floats

    def __post_init__(self) -> None:
        shape = len(self.output), len(self.ranks.bases) + 1
        self.require(self.hidden.shape == shape and self.output.ndim == 1, "layers do not fit")

    def __call__(self, layers: Floats) -> Floats:
        """Any layers after those that it was fitted on are passed over."""
        layers = layers[: self.ranks.predictors]
        total = np.zeros(layers.shape[1], dtype=np.float32)
        unit = np.empty(_BLOCK, dtype=np.float32)
        for start in range(0, len(total), 16 * _BLOCK):
            part = slice(start, start + 16 * _BLOCK)
            _add_units(self.ranks(layers[:, part]), self.hidden, self.output, unit, total[part])
        return total.astype(np.float64)


@dataclass(frozen=True, eq=False)
class AdjustedNetwork(Scorer, kind="adjusted_network"):
    """The logistic of a network plus an additive model."""

    network: Network
    adjustment: Additive

    def __post_init__(self) -> None:
        self.require(self.network.ranks.predictors <= self.predictors, "too few predictors")

    @property
    def predictors(self) -> int:
        return self.adjustment.predictors

    def _score(self, layers: Floats) -> Floats:
        return logistic_in_place(self.network(layers) + self.adjustment.linear_predictor(layers))


@kernel
def _add_ramps(layers: Floats, ramps: Ints, shapes: Floats, features: Floats) -> None:
    for ramp in range(len(ramps)):
        out, x = features[ramps[ramp, 0]], layers[ramps[ramp, 1]]
        low, high, slope = shapes[ramp, 0], shapes[ramp, 1], shapes[ramp, 2]
        if high > low:
            for i in range(len(out)):
                out[i] += slope * (min(max(x[i], low), high) - low)
        else:
            for i in range(len(out)):
                out[i] += slope * np.float32(x[i] == low)


@kernel
def _add_units(
    features: Floats, hidden: Floats, output: Floats, unit: Floats, total: Floats
) -> None:
    # BLAS would be as quick, but rounds a cell differently according to its place in the tile.
    count = len(features)
    for start in range(0, len(total), _BLOCK):
        out = total[start : start + _BLOCK]
        for number in range(len(output)):
            weights = hidden[number]
            for i in range(len(out)):
                unit[i] = weights[0]
            for first in range(0, count - count % 4, 4):
                a, b = features[first, start:], features[first + 1, start:]
                c, d = features[first + 2, start:], features[first + 3, start:]
                u, v, w, z = (
                    weights[first + 1],
                    weights[first + 2],
                    weights[first + 3],
                    weights[first + 4],
                )
                for i in range(len(out)):
                    unit[i] += (u * a[i] + v * b[i]) + (w * c[i] + z * d[i])
            for rest in range(count - count % 4, count):
                a, u = features[rest, start:], weights[rest + 1]
                for i in range(len(out)):
                    unit[i] += u * a[i]
            weight = output[number]
            for i in range(len(out)):
                out[i] += weight * max(unit[i], np.float32(0))
