"""Drawing rows by weight."""

import numpy as np

from nichecraft.arrays import Floats, Ints

_NEGLIGIBLE = 1e-6


def condense(weight: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most `count` rows, in order, with weights that stand for all of them without bias.

    Heavy rows keep their weight, and light ones are drawn in proportion to theirs. Drawing all
    of them without replacement would flatten the weights.
    """
    rows = np.flatnonzero(weight > _NEGLIGIBLE * weight.mean())
    weight = weight[rows]
    if len(rows) <= count:
        return rows, weight
    ordered = np.sort(weight)
    levels = ordered.cumsum()[-count:] / np.arange(1, count + 1)
    level = levels[np.flatnonzero(ordered[-count:] <= levels)[-1]]
    passed = np.floor(np.minimum(weight / level, 1).cumsum() + rng.random())
    drawn = passed.searchsorted(np.arange(1, passed[-1] + 1))
    return rows[drawn], np.maximum(weight[drawn], level)


def without_replacement(weight: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Up to `count` distinct rows, in the order drawn."""
    return np.argsort(rng.exponential(size=len(weight)) / weight)[:count]


def largest_remainder(total: int, shares: Floats | Ints) -> Ints:
    """Whole numbers in proportion to `shares` that add up to `total`.

    >>> largest_remainder(100, np.array([5, 3, 3])).tolist()
    [46, 27, 27]
    """
    exact = total * shares / shares.sum()
    whole = np.floor(exact).astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: total - whole.sum()]] += 1
    return whole
