"""Exact nearest neighbours of very many queries, among a dozen or so predictors.

With so many axes, a tree of the rows prunes little. But a map's cells are much alike, so it is the
queries that are sorted into nested boxes. Each box drops the rows that cannot be nearest to
anything in it (Kanungo et al. 2002), and the smallest boxes measure the few that are left.
"""

import numpy as np

from nichecraft.arrays import Array, Floats, Ints
from nichecraft.compiled import inlined, vector_kernel
from nichecraft.metrics.nearest_lanes import LEAF, nearest_of

_BRANCHES, _LEVELS = 4, 6
_MOST_QUERIES = LEAF * _BRANCHES ** (_LEVELS - 1)
_SAMPLE = 8
_WORTH_COPYING = 0.6
_FARTHEST = 1e15  # whose square still fits in single precision
_SLACK = 1e-5  # for rounding, so that no row is dropped that could win


class RowIndex:
    """Rows and queries are both given as axes by points, and must be finite."""

    most_at_once = _MOST_QUERIES

    def __init__(self, rows: Floats) -> None:
        self._rows, self._points = np.ascontiguousarray(rows.T), _single(rows, rows.shape[1])

    def distances(self, queries: Floats) -> Floats:
        """From each of up to `most_at_once` to its nearest row, chosen in single precision."""
        (axes, rows), count = self._points.shape, queries.shape[1]
        leaves = -(-count // LEAF)
        single, order = _single(queries, leaves * LEAF), np.arange(leaves * LEAF, dtype=np.uint32)
        _sort_into_boxes(single, order, np.empty(len(order), np.float32))
        boxed = np.empty((leaves, axes, LEAF), np.float32)
        low, high = np.empty((2, axes, leaves), np.float32)
        _fill_boxes(single, order, boxed, low, high)
        # What is left of the rows at each level, and room to work in.
        points = np.empty((_LEVELS + 1, axes, rows), np.float32)
        numbers = np.empty((_LEVELS + 1, rows), np.int32)
        points[0], numbers[0], left = self._points, np.arange(rows), np.full(_LEVELS + 1, rows)
        holder = np.zeros_like(left)  # for each level, the one at which its rows are stored
        work, kept = np.empty((2, rows), np.float32), np.empty(rows, np.uint32)
        found, distances = np.empty(len(order), np.int32), np.empty(len(order))
        _search(boxed, low, high, points, numbers, left, holder, work, kept, found)
        nearest = np.empty_like(found)
        nearest[order] = found
        _measure(queries, self._rows, nearest, distances)
        return distances[:count]


def _single(points: Floats, count: int) -> Floats:
    """In single precision, with the last point repeated to make `count`."""
    axes, given = points.shape
    single = np.empty((axes, count), np.float32)
    np.clip(points, -_FARTHEST, _FARTHEST, out=single[:, :given], casting="same_kind")
    single[:, given:] = single[:, given - 1 : given]
    return single


@vector_kernel
def _sort_into_boxes(queries: Floats, order: Ints, keys: Floats) -> None:
    """Halve the queries along their widest axis, again and again. Only speed depends on it."""
    half = _MOST_QUERIES // 2
    while half >= LEAF:
        for start in range(0, len(order) - half, 2 * half):
            part = order[start : start + 2 * half]
            along = queries[_widest_axis(queries, part)]
            for i in range(len(part)):
                keys[i] = along[part[i]]
            _least_first(keys, part, half)
        half //= 2


@inlined
def _widest_axis(queries: Floats, part: Ints) -> int:
    widest, most, step = 0, np.float32(0), len(part) // (2 * _SAMPLE) | 1
    for axis in range(len(queries)):
        low = high = queries[axis, part[0]]
        for i in range(step, len(part), step):
            low, high = min(low, queries[axis, part[i]]), max(high, queries[axis, part[i]])
        if high - low > most:
            widest, most = axis, high - low
    return widest


@inlined
def _least_first(keys: Floats, part: Ints, count: int) -> None:
    """Quickselect, without branches. It gives up among equal keys."""
    start, stop = 0, len(part)
    while start < count < stop:
        pivot = np.float32(0)
        for turn in range(_SAMPLE):
            pivot += keys[start + (2 * turn + 1) * (stop - start) // (2 * _SAMPLE)] / _SAMPLE
        less = np.uint64(start)
        for i in range(np.uint64(start), np.uint64(stop)):
            key, query = keys[i], part[i]
            keys[i], part[i] = keys[less], part[less]
            keys[less], part[less] = key, query
            less += np.uint64(key < pivot)
        cut = int(np.int64(less))
        if not start < cut < stop:
            break
        start, stop = (cut, stop) if cut <= count else (start, cut)


@vector_kernel
def _fill_boxes(queries: Floats, order: Ints, boxed: Floats, low: Floats, high: Floats) -> None:
    for axis in range(len(queries)):
        along = queries[axis]
        for leaf in range(len(boxed)):
            part, values = order[leaf * LEAF :], boxed[leaf, axis]
            least = most = along[part[0]]
            for i in range(LEAF):
                values[i] = value = along[part[i]]
                least, most = min(least, value), max(most, value)
            low[axis, leaf], high[axis, leaf] = least, most


@vector_kernel
def _search(
    boxed: Floats,
    low: Floats,
    high: Floats,
    points: Floats,
    numbers: Ints,
    left: Ints,
    holder: Ints,
    work: Floats,
    kept: Ints,
    found: Ints,
) -> None:
    for leaf in range(len(boxed)):
        leaves = _MOST_QUERIES // LEAF
        for level in range(1, _LEVELS + 1):
            if leaf % leaves == 0:
                box, last = slice(leaf, leaf + leaves), holder[level - 1]
                count = _could_win(low[:, box], high[:, box], points[last], left[last], work, kept)
                # Copying takes longer than testing, so a few rows are not worth dropping.
                holder[level] = level if count < _WORTH_COPYING * left[last] else last
                if holder[level] == level:
                    for axis in range(len(low)):
                        _take(points[last, axis], kept[:count], points[level, axis])
                    _take(numbers[last], kept[:count], numbers[level])
                    left[level] = count
            leaves //= _BRANCHES
        own, last = found[leaf * LEAF : (leaf + 1) * LEAF], holder[-1]
        nearest_of(boxed[leaf], points[last], left[last], own)
        for i in range(LEAF):
            own[i] = numbers[last, own[i]]


@inlined
def _take(values: Array, places: Ints, out: Array) -> None:
    for i in range(len(places)):
        out[i] = values[places[i]]


@inlined
def _could_win(
    low: Floats, high: Floats, points: Floats, count: int, work: Floats, kept: Ints
) -> int:
    """Keep the rows that, in some corner of a box, are as near as the one nearest its middle."""
    squares, leeway = work[0], work[1]
    for i in range(count):
        squares[i] = leeway[i] = 0
    for axis in range(len(points)):
        least, most = _ends(low[axis], high[axis])
        middle, along = (least + most) * np.float32(0.5), points[axis]
        for i in range(count):
            squares[i] += (along[i] - middle) * (along[i] - middle)
    bits, lowest = squares.view(np.int32), np.int32(2**31 - 1)  # as integers, the search vectorises
    for i in range(count):
        lowest = min(lowest, bits[i])
    central = 0
    while bits[central] != lowest:
        central += 1
    nearest = squares[central]
    for axis in range(len(points)):
        least, most = _ends(low[axis], high[axis])
        along, own = points[axis], points[axis, central]
        for i in range(count):
            leeway[i] += (most - least) * abs(along[i] - own)
    left = np.uint64(0)
    for i in range(count):
        kept[left] = i
        left += np.uint64(squares[i] * np.float32(1 - _SLACK) - leeway[i] <= nearest)
    return int(np.int64(left))


@inlined
def _ends(low: Floats, high: Floats) -> tuple[float, float]:
    least, most = low[0], high[0]
    for leaf in range(1, len(low)):
        least, most = min(least, low[leaf]), max(most, high[leaf])
    return least, most


@vector_kernel
def _measure(queries: Floats, rows: Floats, nearest: Ints, distances: Floats) -> None:
    for i in range(queries.shape[1]):
        row, total = rows[np.uint32(nearest[i])], 0.0
        for axis in range(len(row)):
            total += (queries[axis, i] - row[axis]) ** 2
        distances[i] = np.sqrt(total)
