"""Drawing rows in proportion to their weights."""

import numpy as np

from nichecraft.arrays import Floats, Ints


def even_counts(weight: Floats, total: float, rng: np.random.Generator) -> Ints:
    """How often to take each row, so that each is within 1 of its share of `total`."""
    reached = np.cumsum(weight)
    return np.diff((reached / reached[-1] * total + rng.random()).astype(np.int64), prepend=0)


def weighted_draws(weight: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
    """Row numbers, with replacement. It is several times as quick as `rng.choice`."""
    if weight.min() == weight.max():
        return rng.integers(len(weight), size=shape)
    tickets = np.repeat(np.arange(len(weight)), even_counts(weight, 8 * len(weight) + 1000, rng))
    return tickets[rng.integers(len(tickets), size=shape)]
