"""Threads inside one task, within the share of the machine that the task was given."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Generator[Any, None, None]]
"""Like `in_threads`, but on other machines."""

# A new thread starts from the default, so nested work never multiplies threads.
_budget: ContextVar[int] = ContextVar("threads", default=1)


@contextmanager
def thread_budget(count: int) -> Iterator[None]:
    token = _budget.set(count)
    try:
        yield
    finally:
        _budget.reset(token)


def cores() -> int:
    """The cores that this process may use, within a container's or a job's limits."""
    import joblib

    return joblib.cpu_count()


def threads_allowed() -> int:
    return _budget.get()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """`map` on the allowed threads. It runs only a little ahead, so memory stays bounded."""
    count = threads_allowed()
    if count == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
