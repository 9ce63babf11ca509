"""How unlike the training conditions a place is. Both measures take continuous predictors only.

Each is made once from reference rows by predictors, and then called, from any thread, on
predictors by cells. A cell with a missing value gets NaN.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.errors import InputError

if TYPE_CHECKING:
    from nichecraft.metrics.nearest_row import RowIndex

NO_VARIABLE = -1
_BUCKETS, _BLOCK = 4096, 1024
_WHITENING_BLOCK = 256


class _Tables(NamedTuple):
    """By predictor. Equal-width buckets lead straight to the few reference values near a value."""

    low: Floats
    high: Floats
    span: Floats
    per_unit: Floats
    values: Floats
    """Distinct and sorted."""
    similarity: Floats
    """By how many of `values` are at or below a value."""
    starts: Ints
    """How many of `values` lie in earlier buckets."""
    floor: Floats
    """No value in the bucket is less similar than this."""


@dataclass(frozen=True, eq=False)
class Mess:
    """Multivariate environmental similarity (Elith et al. 2010), as dismo computes it.

    It is negative exactly where some predictor is outside its reference range, and says which.
    It cannot see a new combination of familiar values; `Shape` can.
    """

    reference: Floats

    @classmethod
    def of(cls, rows: ArrayLike) -> "Mess":
        return cls(_complete(rows))

    def __call__(self, layers: Floats) -> tuple[Floats, Ints]:
        """Similarity, and the most dissimilar predictor's number or `NO_VARIABLE`."""
        layers = _checked(layers, self.reference)
        tables = self._single if layers.dtype == np.float32 else self._double
        similarity = np.empty(layers.shape[1], layers.dtype)
        variable = np.empty(layers.shape[1], np.int16)
        buckets = np.empty((len(layers), _BLOCK), np.uint16)
        likely, missing = np.empty(_BLOCK, np.int32), np.empty(_BLOCK, np.bool_)
        scratch = buckets, np.empty((3, _BLOCK), np.float32), likely, missing
        _mess(layers, *tables, *scratch, similarity, variable)
        return similarity, variable

    @cached_property
    def _single(self) -> _Tables:
        # Rounded as the layers are, or a cell at the very limit could seem to be beyond it.
        return _tabulate(self.reference.astype(np.float32))

    @cached_property
    def _double(self) -> _Tables:
        return _tabulate(self.reference)


@dataclass(frozen=True, eq=False)
class Shape:
    """Mahalanobis distance to the nearest reference row (Velazco et al. 2024).

    It is a percentage of those rows' mean distance to their centroid, and also grows where only
    the combination of values is new.
    """

    reference: Floats
    whitening: Floats
    """Turns a difference between rows into one whose plain length is the Shape value."""

    @classmethod
    def of(cls, rows: ArrayLike) -> "Shape":
        reference = _complete(rows)
        varies = np.ptp(reference, axis=0) > 0
        if not varies.any():
            raise InputError("Shape needs reference rows that differ in some predictor.")
        centred = reference - reference.mean(axis=0, dtype=np.float64)
        scale = np.divide(1, centred.std(axis=0), out=np.zeros(len(varies)), where=varies)
        spread, axes = np.linalg.eigh(np.atleast_2d(np.cov((centred * scale).T)))
        # A predictor that is a sum of others, as bio7 is, adds an axis of pure rounding.
        real = spread > 1e-9 * spread[-1]
        whitening = (axes[:, real] / np.sqrt(spread[real])).T * scale
        typical = np.linalg.norm(centred @ whitening.T, axis=1).mean()
        return cls(reference, np.ascontiguousarray(whitening * 100 / typical))

    def __call__(self, layers: Floats) -> Floats:
        layers = _checked(layers, self.reference)
        index = self._single if layers.dtype == np.float32 else self._double
        shape = np.full(layers.shape[1], np.nan, layers.dtype)
        for start in range(0, len(shape), index.most_at_once):
            part = slice(start, start + index.most_at_once)
            valid = np.isfinite(layers[:, part]).all(axis=0)
            if valid.any():
                cells = layers[:, part] if valid.all() else layers[:, part].compress(valid, axis=1)
                shape[part][valid] = index.distances(self._whitened(cells))
        return shape

    def _whitened(self, layers: Floats) -> Floats:
        whitened = np.empty((len(self.whitening), layers.shape[1]))
        centred = np.empty((len(layers), _WHITENING_BLOCK))
        _whiten(np.ascontiguousarray(layers), self._middle, self.whitening, centred, whitened)
        return whitened

    @cached_property
    def _middle(self) -> Floats:
        return (self.reference.min(axis=0).astype(np.float64) + self.reference.max(axis=0)) / 2

    @cached_property
    def _single(self) -> "RowIndex":
        # Rounded as the layers are, so that a training cell is at no distance from itself.
        return self._index_of(self.reference.astype(np.float32))

    @cached_property
    def _double(self) -> "RowIndex":
        return self._index_of(self.reference)

    def _index_of(self, rows: Floats) -> "RowIndex":
        from nichecraft.metrics.nearest_row import RowIndex  # which imports numba

        return RowIndex(self._whitened(rows.T))


def _as_floats(values: ArrayLike) -> Floats:
    array = np.asarray(values)
    return np.ascontiguousarray(array, np.float32 if array.dtype == np.float32 else np.float64)


def _complete(rows: ArrayLike) -> Floats:
    table = _as_floats(rows)
    if table.ndim != 2 or not table.size or not (whole := np.isfinite(table).all(axis=1)).any():
        raise InputError("Novelty needs reference rows with a value for every predictor.")
    return table[whole]


def _checked(layers: ArrayLike, reference: Floats) -> Floats:
    array = _as_floats(layers)
    if array.ndim != 2 or len(array) != reference.shape[1]:
        raise InputError(
            f"Novelty needs {reference.shape[1]} predictors by cells, but got {array.shape}."
        )
    return array


def _tabulate(reference: Floats) -> _Tables:
    rows, predictors = reference.shape
    columns = reference.T.astype(np.float64)
    low, high = columns.min(axis=1), columns.max(axis=1)
    # A constant predictor has no range, so a departure is measured against its own size.
    span = np.where(high > low, high - low, np.maximum(np.abs(low), 1))
    per_unit = _BUCKETS / span
    values, similarity = np.full((predictors, rows), np.inf), np.zeros((predictors, rows + 1))
    starts = np.empty((predictors, _BUCKETS + 1), np.int32)
    floor = np.empty((predictors, _BUCKETS), np.float32)
    for j, column in enumerate(columns):
        distinct, times = np.unique(column, return_counts=True)
        percent = 100 * times.cumsum() / rows
        values[j, : len(distinct)] = distinct
        # In dismo's order of operations, so that ties between predictors fall the same way.
        similarity[j, 1 : len(distinct) + 1] = 2 * np.minimum(percent, 100 - percent)
        if len(distinct) == 1:
            similarity[j, 1] = 100
        bucket = ((distinct - low[j]) * per_unit[j]).clip(0, _BUCKETS - 1).astype(np.int64)
        starts[j] = bucket.searchsorted(np.arange(_BUCKETS + 1))
        floor[j] = np.minimum(similarity[j, starts[j, :-1]], similarity[j, starts[j, 1:]]) - 1e-4
        floor[j, (starts[j, :-1] == 0) | (starts[j, 1:] == len(distinct))] = -np.inf
    return _Tables(low, high, span, per_unit, values, similarity, starts, floor)


@kernel
def _whiten(layers: Floats, middle: Floats, matrix: Floats, centred: Floats, out: Floats) -> None:
    """A matrix product that, unlike BLAS, rounds a cell the same wherever it lies."""
    for start in range(0, layers.shape[1], _WHITENING_BLOCK):
        count = min(_WHITENING_BLOCK, layers.shape[1] - start)
        for j in range(len(layers)):
            values, row, origin = layers[j, start:], centred[j], middle[j]
            for i in range(count):
                row[i] = values[i] - origin
        for axis in range(len(matrix)):
            total = out[axis, start:]
            for i in range(count):
                total[i] = 0
            for j in range(len(layers)):
                row, weight = centred[j], matrix[axis, j]
                for i in range(count):
                    total[i] += weight * row[i]


@kernel
def _mess(
    layers: Floats,
    low: Floats,
    high: Floats,
    span: Floats,
    per_unit: Floats,
    values: Floats,
    similarity: Floats,
    starts: Ints,
    floor: Floats,
    buckets: Ints,
    bounds: Floats,
    likely: Ints,
    missing: Mask,
    out: Floats,
    variable: Ints,
) -> None:
    """Floors name the likely least similar predictor, so most cells need one exact look-up."""
    predictors, cells = layers.shape
    floors, least, runner_up = bounds[0], bounds[1], bounds[2]
    for start in range(0, cells, _BLOCK):
        count = min(_BLOCK, cells - start)
        for i in range(count):
            least[i], runner_up[i], likely[i], missing[i] = np.inf, np.inf, 0, False
        for j in range(predictors):
            row, bucket, table = layers[j, start : start + count], buckets[j], floor[j]
            origin, scale = low[j], per_unit[j]
            for i in range(count):
                position = (row[i] - origin) * scale
                missing[i] |= position != position
                position = position if position > 0 else 0.0
                bucket[i] = np.int32(position if position < _BUCKETS - 1 else _BUCKETS - 1.0)
            for i in range(count):
                floors[i] = table[bucket[i]]
            for i in range(count):
                new, old = floors[i], least[i]
                likely[i] = j if new < old else likely[i]
                runner_up[i] = min(runner_up[i], max(new, old))
                least[i] = min(new, old)
        for i in range(count):
            if missing[i]:
                out[start + i], variable[start + i] = np.nan, NO_VARIABLE
                continue
            best, which = np.inf, likely[i]
            for turn in range(-1, predictors):
                j = likely[i] if turn < 0 else turn
                if turn >= 0 and (j == likely[i] or floor[j, buckets[j, i]] > best):
                    continue
                x = layers[j, start + i]
                if x < low[j] or x > high[j]:
                    exact = 100 * min(x - low[j], high[j] - x) / span[j]
                else:
                    left, right = starts[j, buckets[j, i]], starts[j, buckets[j, i] + 1]
                    while left < right:
                        middle = (left + right) >> 1
                        if values[j, middle] <= x:
                            left = middle + 1
                        else:
                            right = middle
                    exact = similarity[j, left]
                if exact < best or (exact == best and j < which):
                    best, which = exact, j
                if best < runner_up[i]:
                    break
            out[start + i], variable[start + i] = best, which
