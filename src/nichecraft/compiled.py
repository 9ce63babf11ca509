"""The one way that kernels are compiled. Numba is imported when the first of them runs."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

from nichecraft.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate. It counts no references, and compiles sooner.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_unregistered: list[Callable[..., Any]] = []
# A map's threads all meet their first kernel at once, and `cached_property` does not hold them.
_registering = threading.Lock()


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function, self._options = function, _OPTIONS | options
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @cached_property
    def _dispatcher(self) -> Any:
        with _registering:
            import numba
            from numba.extending import register_jitable

            from nichecraft.kernel_cache import KernelCache

            while _unregistered:
                register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
        dispatcher: Any = numba.njit(nogil=True, **self._options)(self._function)
        with suppress(RuntimeError):  # numba found no folder that it may write to
            dispatcher._cache = KernelCache(self._function)
        return vars(self).setdefault("_dispatcher", dispatcher)

    @property
    def _numba_type_(self) -> Any:
        """Lets another kernel call this one."""
        return self._dispatcher._numba_type_


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL and never start threads.

    They allocate nothing, so the caller passes any scratch.
    """
    return cast(Function, _Kernel(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. It must never meet a NaN."""
    reordering = {"reassoc", "contract", "nsz", "nnan", "arcp"}
    return cast(Function, _Kernel(function, fastmath=reordering))


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel. Calling it would double the time that a forest takes to grow."""
    _unregistered.append(function)
    return function


def aligned_empty(rows: int, columns: int) -> Floats:
    """Scratch that starts on a cache line. Vector loads that straddle two are far slower."""
    spare = np.empty(rows * columns + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + rows * columns].reshape(rows, columns)
