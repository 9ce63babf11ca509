"""Seeds that depend on what a step is, never on when or where it runs."""

import hashlib

import numpy as np


def derive_seed(seed: int, *labels: str | int) -> int:
    digest = hashlib.sha256(repr((int(seed), *map(str, labels))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def generator(seed: int, *labels: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *labels))
