"""Nearest neighbours among a dozen or so predictors, where a k-d tree's descent prunes little.

Rows are packed in boxes. A query measures every box at once, and opens those that could beat
the answer to the query before it, which on a map is the cell next door.
"""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import vector_kernel

_BOX = 64
_FARTHEST = 1e15  # whose square still fits in single precision


class RowIndex:
    def __init__(self, rows: Floats) -> None:
        self._members = np.array([np.resize(box, _BOX) for box in _boxes(rows)])
        self._points = np.ascontiguousarray(_padded(rows)[self._members].transpose(0, 2, 1))
        low, high = self._points.min(axis=2).T, self._points.max(axis=2).T
        self._middle = np.ascontiguousarray((low + high) / 2)
        self._reach = np.ascontiguousarray((high - low) / 2)

    def nearest(self, queries: Floats) -> Ints:
        """The row nearest to each finite query, to single precision."""
        found = np.empty(len(queries), np.int64)
        _search(_padded(queries), self._points, self._middle, self._reach, found)
        return self._members.ravel()[found]


def _padded(rows: Floats) -> Floats:
    """The kernel takes four axes at a time."""
    padded = np.zeros((len(rows), -(-rows.shape[1] // 4) * 4), np.float32)
    padded[:, : rows.shape[1]] = rows.clip(-_FARTHEST, _FARTHEST)
    return padded


def _boxes(rows: Floats) -> list[Ints]:
    boxes: list[Ints] = []
    pending = [np.arange(len(rows))]
    while pending:
        members = pending.pop()
        if len(members) <= _BOX:
            boxes.append(members)
            continue
        half = -(-len(members) // (2 * _BOX)) * _BOX
        order = rows[members, rows[members].var(axis=0).argmax()].argpartition(half)
        pending += [members[order[:half]], members[order[half:]]]
    return boxes


@vector_kernel
def _search(queries: Floats, points: Floats, middle: Floats, reach: Floats, found: Ints) -> None:
    boxes, axes, _ = points.shape
    gaps, squares = np.empty(boxes, np.float32), np.empty(_BOX, np.float32)
    opened = np.empty(boxes + 1, np.int64)
    zero, box, slot = np.float32(0), 0, 0
    for q in range(len(queries)):
        best = zero
        for k in range(axes):
            best += (points[box, k, slot] - queries[q, k]) ** 2
        for b in range(boxes):
            gaps[b] = zero
        for k in range(0, axes, 2):
            u, v = queries[q, k], queries[q, k + 1]
            for b in range(boxes):
                first = max(abs(middle[k, b] - u) - reach[k, b], zero)
                second = max(abs(middle[k + 1, b] - v) - reach[k + 1, b], zero)
                gaps[b] += first * first + second * second
        count = 0
        for b in range(boxes):
            opened[count] = b
            count += gaps[b] < best
        for turn in range(count):
            b = opened[turn]
            if gaps[b] >= best:
                continue
            for i in range(_BOX):
                squares[i] = zero
            for k in range(0, axes, 4):
                u, v, w, z = queries[q, k], queries[q, k + 1], queries[q, k + 2], queries[q, k + 3]
                one, two = points[b, k], points[b, k + 1]
                three, four = points[b, k + 2], points[b, k + 3]
                for i in range(_BOX):
                    du, dv, dw, dz = one[i] - u, two[i] - v, three[i] - w, four[i] - z
                    squares[i] += du * du + dv * dv + dw * dw + dz * dz
            closer = False
            for i in range(_BOX):
                closer |= squares[i] < best
            if closer:
                for i in range(_BOX):
                    if squares[i] < best:
                        best, box, slot = squares[i], b, i
        found[q] = box * _BOX + slot
