"""One scorer for every model that is a sum of curves and products: Maxent, GLMs, GAM, MARS."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import aligned_empty, kernel, vector_kernel
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.perceptron import logistic_in_place

VALUE, PRODUCT, STEP, CLASS, CURVE = range(5)
Link = Literal["logistic", "cloglog", "exp", "identity"]
_BLOCK, _CHUNK = 512, 6144


class Term(NamedTuple):
    """`weight` times a feature of predictor x, whose index is `first`.

    VALUE    x clipped to `[low, high]`; with one bound, a hinge plus a constant
    PRODUCT  x times predictor `second`, clipped to `[low, high]`
    STEP     1 if x >= `low`
    CLASS    1 if x == `low`
    CURVE    row `second` of `curves`, tabulated evenly from `low` to `high`, joined by straight
             lines, and extended along the first and the last of them
    """

    kind: int
    first: int
    weight: float
    low: float = -np.inf
    high: float = np.inf
    second: int = 0


@dataclass(frozen=True, eq=False)
class Additive(Scorer, kind="additive"):
    """`link(intercept + sum of terms)`, after clipping each predictor to its `limits`."""

    structure: Ints
    """Per term: kind, first, second."""
    numbers: Floats
    """Per term: weight, low, high."""
    curves: Floats
    limits: Floats
    """Per predictor: the lowest and the highest value let through."""
    intercept: float
    link: Link

    @classmethod
    def of(
        cls,
        terms: Iterable[Term],
        intercept: float,
        predictors: int,
        link: Link = "logistic",
        curves: Floats | None = None,
        limits: Floats | None = None,
    ) -> "Additive":
        used = [term for term in terms if term.weight != 0]
        return cls(
            np.array([(t.kind, t.first, t.second) for t in used], dtype=np.int64).reshape(-1, 3),
            np.array([(t.weight, t.low, t.high) for t in used], dtype=np.float64).reshape(-1, 3),
            np.zeros((0, 2)) if curves is None else np.ascontiguousarray(curves, dtype=np.float64),
            np.tile([-np.inf, np.inf], (predictors, 1)) if limits is None else limits.copy(),
            float(intercept),
            link,
        )

    def __post_init__(self) -> None:
        self.require(self.link in get_args(Link), "unknown link")
        self.require(self.structure.shape == self.numbers.shape, "terms of unequal length")
        self.require(self.limits.shape[1:] == (2,) and self.curves.shape[1] > 1, "bad shapes")
        kind, first, second = self.structure.T
        weight, low, high = self.numbers.T
        self.require((self.structure >= 0).all() and (kind <= CURVE).all(), "unknown term")
        choices = np.where(kind == CURVE, len(self.curves), self.predictors)
        self.require((first < self.predictors).all() and (second < choices).all(), "bad index")
        self.require(np.isfinite([*weight, self.intercept]).all(), "a weight is not finite")
        span = high[kind == CURVE] - low[kind == CURVE]
        self.require((np.isfinite(span) & (span > 0)).all(), "a curve has no range")

    @property
    def predictors(self) -> int:
        return len(self.limits)

    def linear_predictor(self, layers: Floats) -> Floats:
        total = np.full(layers.shape[1], self.intercept)
        block = aligned_empty(self.predictors + 1, _BLOCK)
        terms = self.limits, self.structure, self.numbers
        for start in range(0, len(total) if len(self.structure) else 0, _CHUNK):
            # One type of array halves the time that the kernels take to compile.
            part = np.require(layers[:, start : start + _CHUNK], np.float64, ["C", "W"])
            _add_terms(part, *terms, block, total[start : start + _CHUNK])
            if len(self.curves):
                _add_curves(part, *terms, self.curves, total[start : start + _CHUNK])
        return total

    def _score(self, layers: Floats) -> Floats:
        value = self.linear_predictor(layers)
        if self.link == "identity":
            return value
        if self.link == "logistic":
            return logistic_in_place(value)
        np.exp(value.clip(-700, 700, out=value), out=value)
        if self.link == "cloglog":
            return np.negative(np.expm1(np.negative(value, out=value), out=value), out=value)
        return value


@vector_kernel
def _add_terms(
    layers: Floats,
    limits: Floats,
    structure: Ints,
    numbers: Floats,
    block: Floats,
    total: Floats,
) -> None:
    # A block of cells stays in the first-level cache while every term passes over it.
    for start in range(0, len(total), _BLOCK):
        part = total[start : start + _BLOCK]
        out = block[-1, : len(part)]
        for i in range(len(out)):
            out[i] = part[i]
        for predictor in range(len(layers)):
            source, x = layers[predictor, start:], block[predictor]
            low, high = limits[predictor, 0], limits[predictor, 1]
            for i in range(len(out)):
                x[i] = min(max(source[i], low), high)
        for term in range(len(structure)):
            kind, x, second = structure[term, 0], block[structure[term, 1]], structure[term, 2]
            weight, low, high = numbers[term, 0], numbers[term, 1], numbers[term, 2]
            if kind == VALUE:
                for i in range(len(out)):
                    out[i] += weight * min(max(x[i], low), high)
            elif kind == PRODUCT:
                other = block[second]
                for i in range(len(out)):
                    out[i] += weight * min(max(x[i] * other[i], low), high)
            elif kind != CURVE:
                high = low if kind == CLASS else np.inf
                for i in range(len(out)):
                    out[i] += weight if (x[i] >= low) & (x[i] <= high) else 0.0
        for i in range(len(out)):
            part[i] = out[i]


@kernel
def _add_curves(
    layers: Floats, limits: Floats, structure: Ints, numbers: Floats, curves: Floats, total: Floats
) -> None:
    # Kept out of the vector kernel, where a cell's rounding would depend on its place in a block.
    last = curves.shape[1] - 1
    for term in range(len(structure)):
        if structure[term, 0] != CURVE:
            continue
        predictor, curve = structure[term, 1], curves[structure[term, 2]]
        x, least, most = layers[predictor], limits[predictor, 0], limits[predictor, 1]
        weight, low = numbers[term, 0], numbers[term, 1]
        scale = last / (numbers[term, 2] - low)
        for i in range(len(total)):
            position = (min(max(x[i], least), most) - low) * scale
            below = np.uint32(min(position, last - 1.0) if position > 0 else 0.0)
            rise = curve[below + np.uint32(1)] - curve[below]
            total[i] += weight * (curve[below] + (position - below) * rise)
