"""Doing pieces of work in this process, on this machine's cores, or on a cluster."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack, suppress
from contextvars import ContextVar, copy_context
from functools import cached_property, lru_cache, partial
from pathlib import Path
from queue import Empty
from typing import Any

from threadpoolctl import ThreadpoolController

from nichecraft.errors import NichecraftError
from nichecraft.progress import Progress
from nichecraft.threads import Spread, cores, thread_budget
from nichecraft.workspace.cluster import Cluster, cluster

advance: ContextVar[Callable[[float], None]] = ContextVar("advance", default=lambda share: None)
"""A piece of work may call this with each further share of it that is done."""
spread: ContextVar[Spread | None] = ContextVar("spread", default=None)
"""Where it can send its parts, while a cluster has workers to spare."""
# Starting a process takes a second or two, which fewer tasks than this do not earn back.
_LEAST_TASKS_FOR_PROCESSES = 8
_SHARE_BEFORE_STORING = 0.99
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "POLARS_MAX_THREADS",
    ),
    "1",
)
# Left to itself, glibc hands a new process's arrays back at once, and must then fetch them anew.
_KEEPING_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}


class Workers(ExitStack):
    """Processes start when they are first needed, and end with the `with` block."""

    def __init__(
        self, root: Path, count: int | None, progress: Progress, scheduler: str | None = None
    ) -> None:
        super().__init__()
        self.count = count or cores()
        self.items_ahead = 0
        """If the work to come will need processes, a short stage can use them too."""
        self._root, self._progress, self._scheduler = root, progress, scheduler

    def batches(self, items: list[Any], most: int) -> list[list[Any]]:
        """Up to `most` in each, or fewer if that keeps every worker busy."""
        size = min(most, -(-len(items) // self.count)) if len(items) > most else most
        return [items[start : start + size] for start in range(0, len(items), size)]

    def map(
        self,
        title: str,
        work: Callable[[list[Any]], list[Any]],
        batches: Sequence[list[Any]],
        parts: int = 1,
        is_here: bool = False,
    ) -> list[Any]:
        """The results for the items of all the batches, in order.

        `parts` is how many the work on one batch can `spread` over a cluster. Work that `is_here`
        stays in this process.
        """
        total, done = sum(map(len, batches)), 0.0
        results: dict[int, list[Any]] = {}

        def step(items: float, share: float = 1.0) -> None:
            nonlocal done
            done += items * share
            self._progress(title, min(done / total, 1.0))

        if not batches:
            return []
        step(0)
        is_short = max(total, self.items_ahead) < _LEAST_TASKS_FOR_PROCESSES
        if self._scheduler and not is_here:
            is_led_here = len(batches) < parts and len(batches) < self._cluster.threads
        else:
            is_led_here = self.count == 1 or len(batches) == 1 or is_short
        if is_here or is_led_here:
            for number, batch in enumerate(batches):
                before, context = done, copy_context()
                context.run(advance.set, partial(step, _SHARE_BEFORE_STORING * len(batch)))
                context.run(spread.set, self._spread if self._scheduler else None)
                results[number] = context.run(_with_threads, self.count, work, batch)
                step(before + len(batch) - done)
        else:
            threads = 1 if self._scheduler else max(1, self.count // len(batches))
            numbers = {
                self._pool.submit(_with_threads, threads, work, batch): number
                for number, batch in enumerate(batches)
            }
            try:
                for future in as_completed(numbers):
                    results[numbers[future]] = future.result()
                    step(len(batches[numbers[future]]))
            except BrokenExecutor as error:
                raise NichecraftError.of(
                    "worker_stopped",
                    "A worker was stopped, most likely for lack of memory. Finished work is "
                    "kept: run again with fewer `workers`.",
                ) from error
        return [result for number in sorted(results) for result in results[number]]

    def share_out(
        self, title: str, work: Callable[[list[Any]], list[Any]], items: list[Any], is_light: bool
    ) -> list[Any]:
        """`map` for work that is too quick to start processes for, or to send to a cluster.

        If it `is_light` to send, each process that is already running here gets one share.
        """
        can_share = is_light and "_pool" in vars(self) and not self._scheduler
        size = -(-len(items) // (self.count if can_share else 1)) or 1
        shares = [items[start : start + size] for start in range(0, len(items), size)]
        return self.map(title, work, shares, is_here=not can_share)

    def _spread(
        self, work: Callable[[Any], Any], parts: Iterable[Any]
    ) -> Generator[Any, None, None]:
        return self._cluster.map(partial(_with_threads, 1, work), parts)

    @cached_property
    def _cluster(self) -> Cluster:
        assert self._scheduler
        return self.enter_context(cluster(self._scheduler, self._root))

    @cached_property
    def _pool(self) -> Any:
        if self._scheduler:
            return self._cluster.executor
        from joblib.externals.loky import ProcessPoolExecutor

        lifeline, own_end = multiprocessing.Pipe(duplex=False)
        self.enter_context(lifeline)
        self.enter_context(own_end)
        pool = ProcessPoolExecutor(
            self.count, env=_ONE_THREAD | _KEEPING_MEMORY, initializer=_follow, initargs=(lifeline,)
        )
        self.callback(_stop, pool)
        return pool


def _stop(pool: Any) -> None:
    # loky drops the waiting tasks but not their numbers, and would print a KeyError for those.
    with suppress(Empty):
        while True:
            pool._work_ids.get_nowait()
    pool.shutdown(kill_workers=True)


def _with_threads(threads: int, work: Callable[[Any], Any], batch: Any) -> Any:
    import scipy.linalg  # noqa: F401  # its BLAS is limited only if it is already loaded

    # One BLAS thread, so that sums are taken in the same order on any number of workers.
    with _thread_pools(len(sys.modules)).limit(limits=1), thread_budget(threads):
        return work(batch)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small task, and only an import brings a new one."""
    return ThreadpoolController()


def _follow(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end with it: an orphan would write to an unlocked folder.

    The parent holds the other end of the pipe `lifeline`, which every system closes when it dies.
    """
    import signal
    import threading

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
