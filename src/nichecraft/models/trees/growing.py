"""What the forest grower and the booster share."""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import kernel
from nichecraft.errors import InputError
from nichecraft.models.scorers.bins import Bins


def require_at_most(name: str, value: float, most: int) -> None:
    if value > most:
        raise InputError(f"{name} must be at most {most}, not {value!r}.")


def split_buffers(bins: Bins, trees: int, splits_each: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Room for the `sizes`, `split_predictors`, `splits` and `subsets` of `Trees`."""
    room = trees * splits_each + 1
    return (
        np.zeros(trees, dtype=np.int64),
        np.empty(room, dtype=np.uint32),
        np.empty((room, 4), dtype=np.uint8),
        np.empty((room, bins.subset_bytes), dtype=np.uint8),
    )


@kernel
def draw(counter: int, limit: int) -> int:
    """A whole number below `limit`, at most 2**32: output number `counter` of SplitMix64."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def insert_class(order: Ints, keys: Floats, count: int, code: int, key: float) -> None:
    """Add a class to the first `count` of `order`, which are sorted by their `keys`."""
    while count and keys[count - 1] > key:
        order[count], keys[count] = order[count - 1], keys[count - 1]
        count -= 1
    order[count], keys[count] = code, key


@kernel
def write_subset(subsets: Ints, row: int, order: Ints, start: int, stop: int) -> None:
    for byte in range(subsets.shape[1]):
        subsets[row, byte] = 0
    for i in range(start, stop):
        subsets[row, order[i] >> 3] |= 1 << (order[i] & 7)


@kernel
def in_subset(subsets: Ints, row: int, code: int) -> bool:
    return (subsets[row, code >> 3] >> (code & 7)) & 1 != 0
