"""The workers of a dask scheduler, behind the same interface as local ones."""

import operator
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from nichecraft.errors import InputError, ServiceError
from nichecraft.workspace.keys import code_version

_CONNECT_SECONDS, _WAIT_FOR_WORKERS_SECONDS = 10, 600


class Cluster:
    def __init__(self, client: Any) -> None:
        self.executor: Executor = client.get_executor(pure=False)
        self._client = client

    @property
    def threads(self) -> int:
        """How many tasks its workers can take at once."""
        return sum(self._client.nthreads().values())

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
        """The results in order. `work` may be large: it travels to each worker only once."""
        shared = self._client.submit(partial, work, pure=False)  # the result is a copy of it
        futures = [self._client.submit(operator.call, shared, item, pure=False) for item in items]
        try:
            yield from (future.result() for future in futures)
        finally:
            self._client.cancel(futures)


@contextmanager
def cluster(address: str, root: Path) -> Iterator[Cluster]:
    """A task that a lost worker held is given to another. Its files are whole or absent."""
    try:
        import distributed
    except ImportError:
        raise InputError.of(
            "no_dask", '`scheduler` needs dask. Install it with: pip install ".[cluster]"'
        ) from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ServiceError(f"No dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, _WAIT_FOR_WORKERS_SECONDS)
            fit = client.run(_can_serve, str(root), code_version())
        except (TimeoutError, ImportError) as error:
            raise ServiceError(
                f"The scheduler at {address} has no worker with nichecraft: {error}"
            ) from error
        if not all(fit.values()):
            raise ServiceError(
                f"Every worker must see {root}, and run this same version of nichecraft."
            )
        try:
            yield Cluster(client)
        except distributed.KilledWorker as error:
            raise ServiceError(
                "A task stopped several workers in turn, most likely for lack of memory. "
                "Finished work is kept."
            ) from error


def _can_serve(root: str, version: bytes) -> bool:
    return Path(root).is_dir() and code_version() == version
