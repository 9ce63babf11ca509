"""The least-squares search of MARS: hinges added in pairs, then pruned (Friedman 1991)."""

from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import kernel

_LEAST_GAIN = 1e-5  # of R²
_REDUNDANT = 1e-9  # the share of a feature's sum of squares that others leave unexplained


class Hinge(NamedTuple):
    """Of one column x: `max(0, x - knot)` for side 1, `max(0, knot - x)` for -1, and x for 0."""

    column: int
    knot: float
    side: int

    def __call__(self, columns: Floats) -> Floats:
        x = columns[self.column]
        return np.maximum(self.side * (x - self.knot), 0) if self.side else x


def forward_pass(columns: Floats, response: Floats, weight: Floats, pairs: int) -> list[Hinge]:
    """Add the pair of hinges that lowers the squared error most, up to `pairs` times."""
    if not len(columns):
        return []
    search = _Search(columns, response, weight, pairs)
    total = weight @ search.residual**2
    chosen: list[Hinge] = []
    for _ in range(pairs):
        gain, pair = search.best_pair()
        if gain < _LEAST_GAIN * total:
            break
        chosen += [hinge for hinge in pair if search.add(hinge(columns))]
        if weight @ search.residual**2 < _LEAST_GAIN * total:
            break
    return chosen


def backward_pass(design: Floats, response: Floats, weight: Floats) -> list[list[int]]:
    """For each limit on the number of terms, from 1 up, the rows of `design` with the best GCV."""
    weighted = design * weight
    inverse = np.linalg.inv(weighted @ design.T)
    coefficients = inverse @ (weighted @ response)
    error = float(weight @ (response - coefficients @ design) ** 2)
    kept, scored = list(range(len(design))), []
    while True:
        freedom = 1 - (2 * len(kept) - 1) / len(response)
        scored.append((error / freedom**2 if freedom > 0 else np.inf, kept.copy()))
        if len(kept) == 1:
            break
        rises = coefficients[kept[1:]] ** 2 / inverse.diagonal()[kept[1:]]
        dropped = kept.pop(1 + int(rises.argmin()))
        error += rises.min()
        sweep = inverse[dropped] / inverse[dropped, dropped]
        coefficients = coefficients - coefficients[dropped] * sweep
        inverse = inverse - np.outer(inverse[dropped], sweep)
    scored.reverse()
    return [min(scored[:most], key=lambda s: s[0])[1] for most in range(1, len(scored) + 1)]


class _Search:
    """For every column x and candidate hinge h: x·x, x·h and h·h, less what chosen terms explain.

    No hinge is ever built to be tried. Running sums along each sorted column give its product
    with any vector, so a new term updates every candidate in one pass over the rows.
    """

    def __init__(self, columns: Floats, response: Floats, weight: Floats, pairs: int) -> None:
        count, rows = columns.shape
        self.weight = weight
        self.lines = columns - (columns @ weight / weight.sum())[:, None]
        inside = (columns > columns.min(axis=1)[:, None]) & (columns < columns.max(axis=1)[:, None])
        self.bendable = np.flatnonzero(inside.any(axis=1))
        self.order = np.argsort(-columns[self.bendable], axis=1).astype(np.uint32)
        ranked = np.take_along_axis(columns[self.bendable], self.order, axis=1)
        self.gaps = ranked[:, :-1] - ranked[:, 1:]
        # Friedman's spacing, so that no knot chases a run of noise or a few extreme rows.
        apart = max(1, int(-np.log2(-np.log(0.95) / (count * rows)) / 2.5))
        margin = int(3 - np.log2(0.05 / count))
        places = np.arange(margin, rows - margin, apart)
        self.above, self.knots = places - 1, ranked[:, places]

        mass = weight[self.order[:, :-1]].cumsum(axis=1)
        first = (self.gaps * mass).cumsum(axis=1)
        self.hh = (self.gaps * (2 * first - self.gaps * mass)).cumsum(axis=1)[:, self.above]
        self.xh = self._with_hinges(self.lines[self.bendable] * weight)
        self.xx = (self.lines**2 @ weight)[:, None]
        self.least_xx, self.least_hh = _REDUNDANT * self.xx, _REDUNDANT * self.hh
        self.least_hh[(self.knots == ranked[:, :1]) | (self.knots == ranked[:, -1:])] = np.inf
        self.residual = response.copy()
        self.xr, self.hr = self._products(response)
        self._room = np.empty((2 * pairs + 1, rows))
        self.basis = self._room[:0]
        self.add(np.ones(rows))

    def best_pair(self) -> tuple[float, list[Hinge]]:
        """A pair of hinges spans the same as the line and one hinge, so those are scored."""
        inverse_xx = 1 / np.where(self.xx > self.least_xx, self.xx, np.inf)
        lines = self.xr**2 * inverse_xx
        hh = self.hh - self.xh**2 * inverse_xx[self.bendable]
        hr = self.hr - self.xh * (self.xr * inverse_xx)[self.bendable]
        pairs = lines[self.bendable] + hr**2 / np.where(hh > self.least_hh, hh, np.inf)
        if pairs.max(initial=0) <= lines.max():
            return lines.max(), [Hinge(int(lines.argmax()), 0.0, 0)]
        best = np.unravel_index(pairs.argmax(), pairs.shape)
        column, knot = int(self.bendable[best[0]]), float(self.knots[best])
        return pairs[best], [Hinge(column, knot, 1), Hinge(column, knot, -1)]

    def add(self, values: Floats) -> bool:
        """Take a term into the model, unless it is redundant."""
        new = values - values @ self.weight / self.weight.sum() if len(self.basis) else values
        least = _REDUNDANT * (self.weight @ new**2)
        for _ in range(2):  # the second pass removes the rounding of the first
            new = new - (self.basis @ (self.weight * new)) @ self.basis
        size = self.weight @ new**2
        if size <= least:
            return False
        new = new / np.sqrt(size)
        self._room[len(self.basis)] = new
        self.basis = self._room[: len(self.basis) + 1]
        x, h = self._products(new)
        r = self.weight @ (new * self.residual)
        self.xx, self.hh = self.xx - x * x, self.hh - h * h
        self.xh = self.xh - x[self.bendable] * h
        self.xr, self.hr, self.residual = self.xr - x * r, self.hr - h * r, self.residual - r * new
        return True

    def _products(self, vector: Floats) -> tuple[Floats, Floats]:
        weighted = self.weight * vector
        return (self.lines @ weighted)[:, None], self._with_hinges(weighted[None])

    def _with_hinges(self, vectors: Floats) -> Floats:
        """The products of each column's hinges with a vector of its own, or with one for all."""
        products = np.empty(self.knots.shape)
        _along_hinges(vectors, self.order, self.gaps, self.above, products)
        return products


@kernel
def _along_hinges(
    vectors: Floats, order: Ints, gaps: Floats, above: Ints, products: Floats
) -> None:
    for column in range(len(order)):
        vector, rank = vectors[min(column, len(vectors) - 1)], np.uint64(0)
        mass = product = 0.0
        for knot in range(len(above)):
            while rank <= np.uint64(above[knot]):
                mass += vector[order[column, rank]]
                product += gaps[column, rank] * mass
                rank += np.uint64(1)
            products[column, knot] = product
