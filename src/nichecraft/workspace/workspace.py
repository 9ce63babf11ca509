"""Running a study's tasks: only those not yet done, into a folder that is published whole."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from nichecraft.files import NOTES_SUFFIX, remove, sidecar
from nichecraft.fingerprints import fingerprint
from nichecraft.progress import Progress
from nichecraft.storage import Stored
from nichecraft.workspace.folder import Folder
from nichecraft.workspace.store import Entry, Shared, Store, Value, storing_in
from nichecraft.workspace.workers import Workers


@dataclass(frozen=True, eq=False)
class Task:
    """What a worker is sent: `function(shared, item)`, or in batches `function(shared, items)`.

    It is a stage that may call other stages, and may write files. A `Path` in its arguments is
    an input. It `writes` only those listed, which `Folder.staged` gives, and their sidecars.
    """

    function: Callable[[Any, Any], Any]
    shared: Any
    item: Any
    writes: tuple[Path, ...] = ()


@dataclass(frozen=True, eq=False)
class Written(Stored, kind="written_file"):
    fingerprint: str
    has_notes: bool
    """Whether its CRS is in a sidecar. A GIS may add to that, but not lose it."""

    @classmethod
    def of(cls, path: Path) -> "Written | None":
        if not path.exists():
            return None
        return cls(fingerprint(path), sidecar(path, NOTES_SUFFIX).exists())

    def is_at(self, path: Path) -> bool:
        found = Written.of(path)
        return bool(
            found and found.fingerprint == self.fingerprint and found.has_notes >= self.has_notes
        )


@dataclass(frozen=True, eq=False)
class Finished(Stored, kind="finished_task"):
    value: Any
    files: tuple[Written | None, ...]
    """For each of `Task.writes`."""


class Workspace(ExitStack):
    """A study's folder, the results that are stored in it, and the workers that fill it."""

    def __init__(
        self,
        root: Path,
        workers: int | None = None,
        progress: Progress | None = None,
        scheduler: str | None = None,
    ) -> None:
        super().__init__()
        self.folder = Folder(root)
        self.root = self.folder.root
        self.progress: Progress = progress or (lambda stage, share: None)
        self.workers = Workers(self.root, workers, self.progress, scheduler)
        self._store = Store(self.folder.stored, self.root)

    def __enter__(self) -> Self:
        self.enter_context(self.folder)
        self.enter_context(self.workers)
        return self

    def share(self, value: Value) -> Shared[Value]:
        return Shared.of(value, self._store)

    @contextmanager
    def writing(self, name: str | Path) -> Iterator[Path]:
        """Where the block is to write a result, which is published with the others."""
        path = self.folder.staged(name)
        self.folder.require_free([path])
        yield path
        self.folder.keep(path, fingerprint(path))

    def run(self, title: str, tasks: Sequence[Task], batch: int = 0, parts: int = 1) -> list[Any]:
        """The tasks' results, in order. With `batch`, up to that many go to one call.

        `parts` is how many a call can spread over a cluster.
        """
        keyed = [(self._key(task), task) for task in tasks]
        recalled = [self._recall(key, task) for key, task in keyed]
        pending = [pair for pair, found in zip(keyed, recalled, strict=True) if found is None]
        to_write = [path for _, task in pending for path in task.writes]
        self.folder.require_free(to_write)
        # Not left to the workers: a cluster may repeat a task while the next stage reads its files.
        for path in to_write:
            remove(path)
        batches = [
            part
            for _, alike in itertools.groupby(pending, lambda pair: id(pair[1].shared))
            for part in self.workers.batches(list(alike), batch or 1)
        ]
        perform = partial(_perform, self.folder.stored, self.root, bool(batch))
        performed = self.workers.map(title, perform, batches, parts)
        for (_, task), entry in zip(pending, performed, strict=True):
            self._store.used += entry.called
            for path, written in zip(task.writes, entry.value.files, strict=True):
                if written:
                    self.folder.keep(path, written.fingerprint)
        fresh = (entry.value for entry in performed)
        return [(finished or next(fresh)).value for finished in recalled]

    def remember(self, *fact: Any) -> None:
        self._store.keep(self._store.key(self.remember, fact), Entry(None))

    def remembers(self, *fact: Any) -> bool:
        return self._store.recall(self._store.key(self.remember, fact)) is not None

    def publish(self, tidy: bool = False) -> None:
        """With `tidy`, whatever an earlier run made, and this one did not, is put away."""
        self.folder.publish(tidy)
        if tidy:
            self._store.tidy()

    def _key(self, task: Task) -> str | None:
        return self._store.key(task.function, task.shared, task.item)

    def _recall(self, key: str | None, task: Task) -> Finished | None:
        """A finished task counts if each of its files is published, or still waits to be."""
        if (entry := self._store.recall(key)) is None:
            return None
        found = {}
        for path, written in zip(task.writes, entry.value.files, strict=True):
            if written:
                place = next(filter(written.is_at, (self.folder.published(path), path)), None)
                if place is None:
                    return None
                found[place] = written.fingerprint
        self.folder.require_free(path for path in found if path in task.writes)
        for place, mark in found.items():
            self.folder.keep(place, mark)
        return entry.value


def _perform(
    stored: Path, root: Path, batched: bool, call: list[tuple[str | None, Task]]
) -> list[Entry]:
    store, tasks = Store(stored, root), [task for _, task in call]
    function, shared = tasks[0].function, tasks[0].shared
    with storing_in(store):
        if batched:
            values = function(shared, [task.item for task in tasks])
        else:
            values = [function(shared, tasks[0].item)]
    called, entries = tuple(dict.fromkeys(store.used)), []
    for (key, task), value in zip(call, values, strict=True):
        entry = Entry(Finished(value, tuple(map(Written.of, task.writes))), called)
        entries.append(entry if getattr(value, "is_failure", False) else store.keep(key, entry))
    return entries
