"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from nichecraft.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# A part of a kernel that allocates nothing. Calling it, and counting references to its arrays,
# would double the time that a forest takes to grow.
inlined: Any = register_jitable(forceinline=True, _nrt=False, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL and never start threads."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. It must never meet a NaN."""
    flags = {"reassoc", "contract", "nsz", "nnan", "arcp"}
    return cast(Function, numba.njit(fastmath=flags, **_OPTIONS)(function))


def aligned_empty(rows: int, columns: int) -> Floats:
    """Scratch that starts on a cache line. Vector loads that straddle two are far slower."""
    spare = np.empty(rows * columns + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + rows * columns].reshape(rows, columns)
