"""Compiled kernels on disk."""

from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """Numba ignores options, so it would load older kernels that do need its runtime."""
        return *super()._index_key(signature, codegen), "without runtime"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load all that its compiler knows, which a stored kernel never needs."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A kernel that cannot be kept, as on a full disk, still runs."""
        try:
            super().save_overload(signature, compiled)
        except OSError:
            with suppress(OSError):
                self.flush()  # the index is written first, and may now name older code
