"""Scorers that compare a cell with the presences alone: Bioclim, Domain and Mahalanobis."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import vector_kernel
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.encoding import Encoding, affine, in_chunks

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Limiting(Scorer, kind="limiting"):
    """The lowest of one step function per predictor, each 0 below its first value."""

    values: Floats
    """Per predictor, sorted, and padded to a power of two by repeating the last."""
    scores: Floats
    """Per predictor and value: the score at that value, then between it and the next."""

    def __post_init__(self) -> None:
        self.require(self.values.ndim == 2 and self.values.shape[1].bit_count() == 1, "bad values")
        self.require(self.scores.shape == (*self.values.shape, 2), "bad scores")
        self.require((np.diff(self.values) >= 0).all(), "values are not sorted")
        self.require(((self.scores >= 0) & (self.scores <= 1)).all(), "a score is out of range")

    @property
    def predictors(self) -> int:
        return len(self.values)

    def _score(self, layers: Floats) -> Floats:
        return in_chunks(self._lowest, layers)

    def _lowest(self, layers: Floats) -> Floats:
        lowest, places = np.ones(layers.shape[1]), np.empty(layers.shape[1], dtype=np.uint64)
        _lower_to_steps(_doubles(layers), self.values, self.scores, places, lowest)
        return lowest


@dataclass(frozen=True, eq=False)
class Gower(Scorer, kind="gower"):
    """1 less the least sum of `min(scale · |x − point|, cap)` to any point, and at least 0."""

    points: Floats
    """Points by predictors."""
    scale: Floats
    cap: Floats

    def __post_init__(self) -> None:
        self.require(self.points.ndim == 2 and np.isfinite(self.points).all(), "bad points")
        self.require(self.points.shape[1:] == self.scale.shape == self.cap.shape, "bad shapes")
        limits = np.array([self.scale, self.cap])
        self.require((np.isfinite(limits) & (limits >= 0)).all(), "bad scale or cap")

    @property
    def predictors(self) -> int:
        return len(self.scale)

    def _score(self, layers: Floats) -> Floats:
        return in_chunks(self._similarity, layers)

    def _similarity(self, layers: Floats) -> Floats:
        return (1 - _nearest(_doubles(layers), self.points, self.scale, self.cap, False)).clip(0)


@dataclass(frozen=True, eq=False)
class Ellipsoids(Scorer, kind="ellipsoids"):
    """The chi-squared tail of the least squared distance to any point, along whitened axes."""

    encoding: Encoding
    axes: Floats
    """Per axis: a constant, then a weight for each feature."""
    points: Floats
    """Points by axes."""

    def __post_init__(self) -> None:
        self.require(self.axes.shape[1:] == (len(self.encoding) + 1,), "bad axes")
        self.require(self.points.shape[1:] == self.axes.shape[:1], "bad points")
        finite = np.isfinite(self.axes).all() and np.isfinite(self.points).all()
        self.require(finite, "a number is not finite")

    @property
    def predictors(self) -> int:
        return self.encoding.predictors

    def _score(self, layers: Floats) -> Floats:
        return in_chunks(self._tail, layers)

    def _tail(self, layers: Floats) -> Floats:
        from scipy.special import chdtrc

        whitened, unused = affine(self.axes, self.encoding(layers)), np.ones(len(self.axes))
        squares = _nearest(whitened, self.points, unused, unused, True)
        return chdtrc(max(len(self.axes), 1), squares)


def _doubles(layers: Floats) -> Floats:
    return np.array(layers, dtype=np.float64, order="C")


def _nearest(cells: Floats, points: Floats, scale: Floats, cap: Floats, squared: bool) -> Floats:
    least = np.full(cells.shape[1], np.inf)
    _lower_to_distances(cells, points, scale, cap, squared, np.zeros(_BLOCK), least)
    return least


@vector_kernel
def _lower_to_distances(
    cells: Floats,
    points: Floats,
    scale: Floats,
    cap: Floats,
    squared: bool,
    distance: Floats,
    least: Floats,
) -> None:
    for start in range(0, len(least), _BLOCK):
        out = least[start : start + _BLOCK]
        for point in range(len(points)):
            for j in range(len(cells)):
                x, at, rate, most = cells[j, start:], points[point, j], scale[j], cap[j]
                if squared:
                    for i in range(len(out)):
                        distance[i] += (x[i] - at) * (x[i] - at)
                else:
                    for i in range(len(out)):
                        distance[i] += min(rate * abs(x[i] - at), most)
            for i in range(len(out)):
                out[i] = min(out[i], distance[i])
                distance[i] = 0.0


@vector_kernel
def _lower_to_steps(
    cells: Floats, values: Floats, scores: Floats, places: Ints, lowest: Floats
) -> None:
    for j in range(len(cells)):
        x, steps, stride = cells[j], values[j], values.shape[1] // 2
        for i in range(len(x)):
            places[i] = 0
        while stride:  # one level of every cell's binary search at a time: nothing to mispredict
            jump = np.uint64(stride)
            for i in range(len(x)):
                places[i] += jump * np.uint64(steps[places[i] + jump] <= x[i])
            stride //= 2
        for i in range(len(x)):
            score = scores[j, places[i], np.uint64(x[i] > steps[places[i]])]
            lowest[i] = min(lowest[i], score * (x[i] >= steps[0]))
