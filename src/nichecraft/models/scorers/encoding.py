"""Predictors turned to standardised values and class indicators, for models that mix them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import vector_kernel
from nichecraft.storage import Stored

_CHUNK = 2048
_FARTHEST = 1e15  # standardised values stop here, so that their squares fit in 32 bits


@dataclass(frozen=True, eq=False)
class Encoding(Stored, kind="encoding"):
    """Per feature: `scale * (x - origin)`, or `scale * (x == origin)`, of predictor `source`."""

    predictors: int
    source: Ints
    is_class: Mask
    origin: Floats
    scale: Floats

    def __post_init__(self) -> None:
        shapes = {a.shape for a in (self.source, self.is_class, self.origin, self.scale)}
        self.require(shapes == {(self.source.size,)}, "features of unequal length")
        self.require(self.source.dtype.kind == "i" and self.is_class.dtype == bool, "bad types")
        self.require(((self.source >= 0) & (self.source < self.predictors)).all(), "bad index")
        self.require(np.isfinite([self.origin, self.scale]).all(), "a number is not finite")

    def __len__(self) -> int:
        return len(self.source)

    def __call__(self, layers: Floats) -> Floats:
        """Features by cells, as float64."""
        features = np.subtract(layers[self.source], self.origin[:, None], order="C")
        features[self.is_class] = features[self.is_class] == 0
        features *= self.scale[:, None]
        return features.clip(-_FARTHEST, _FARTHEST, out=features)


def in_chunks(score: Callable[[Floats], Floats], layers: Floats) -> Floats:
    """Score a few cells at a time, so that scratch arrays stay small and in cache."""
    scores = np.empty(layers.shape[1])
    for start in range(0, len(scores), _CHUNK):
        scores[start : start + _CHUNK] = score(layers[:, start : start + _CHUNK])
    return scores


def affine(matrix: Floats, features: Floats) -> Floats:
    """`matrix @ features`, with a first column of constants. BLAS would round by position."""
    mixed = np.repeat(matrix[:, :1], features.shape[1], axis=1)
    _add_products(matrix, features, mixed)
    return mixed


@vector_kernel
def _add_products(matrix: Floats, features: Floats, mixed: Floats) -> None:
    for row in range(len(mixed)):
        out = mixed[row]
        for feature in range(len(features)):
            weight, x = matrix[row, feature + 1], features[feature]
            for i in range(len(out)):
                out[i] += weight * x[i]
