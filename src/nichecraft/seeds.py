"""Seeds that depend on what a step is, never on when or where it runs."""

import hashlib

import numpy as np
from numpy.typing import NDArray


def derive_seed(seed: int, *labels: str | int) -> int:
    digest = hashlib.sha256(repr((int(seed), *map(str, labels))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def generator(seed: int, *labels: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *labels))


def scramble(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """A non-negative hash of each integer (SplitMix64), the same on every machine."""
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(2)).astype(np.int64)
