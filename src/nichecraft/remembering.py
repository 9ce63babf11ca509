"""Sparing a costly function of arrays from being worked out twice."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, wraps

from nichecraft.arrays import Array

_OfArrays = Callable[..., Array]


@dataclass(frozen=True)
class _Contents:
    digest: bytes
    arrays: list[Array] = field(compare=False)


def remembered(most: int) -> Callable[[_OfArrays], _OfArrays]:
    """An `lru_cache` that goes by the contents of arrays. Its results are read-only."""

    def decorate(function: _OfArrays) -> _OfArrays:
        @lru_cache(most)
        def cached(contents: _Contents) -> Array:
            result = function(*contents.arrays)
            contents.arrays.clear()  # the cache keeps its keys
            result.flags.writeable = False
            return result

        @wraps(function)
        def by_contents(*arrays: Array) -> Array:
            digest = hashlib.sha256()
            for array in arrays:
                digest.update(f"{array.dtype}{array.shape}".encode())
                digest.update(array.tobytes())
            return cached(_Contents(digest.digest(), list(arrays)))

        return by_contents

    return decorate
