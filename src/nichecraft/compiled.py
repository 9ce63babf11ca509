"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL and never start threads."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. It must never meet a NaN."""
    flags = {"reassoc", "contract", "nsz", "nnan", "arcp"}
    return cast(Function, numba.njit(fastmath=flags, **_OPTIONS)(function))
