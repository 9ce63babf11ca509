"""Steps as pure functions, keyed by what they read. Resuming and staleness follow from the key."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel

from nichecraft import storage
from nichecraft.errors import InputError
from nichecraft.files import LARGEST_WHOLLY_CHECKED, fingerprint
from nichecraft.storage import Stored

Value = TypeVar("Value", bound=Stored)
advance: ContextVar[Callable[[float], None]] = ContextVar("advance", default=lambda share: None)
"""A task may call this with each further share of its work that is done."""


@dataclass(frozen=True, eq=False)
class Task:
    """`function(shared, item)`, or for a batched step `function(shared, items)`.

    A `Path` in the arguments is an input and stands for the file's content. The task `writes`
    no other files than those listed.
    """

    function: Callable[[Any, Any], Any]
    shared: Any
    item: Any
    writes: tuple[Path, ...] = ()


@dataclass(frozen=True, eq=False)
class Finished(Stored, kind="finished_task"):
    value: Any
    files: dict[str, str]
    """The fingerprint of each file that was written, by its place in `Task.writes`."""


@dataclass(frozen=True)
class Spilled(Generic[Value]):
    """A large argument that many tasks share. It waits on disk, and each worker loads it once."""

    file: str

    @classmethod
    def of(cls, value: Value, folder: Path) -> "Spilled[Value]":
        path = folder / key_of(value)
        try:
            _load(str(path))
        except InputError:
            storage.save(value, path)
        return cls(str(path))

    def load(self) -> Value:
        return _load(self.file)


@lru_cache(maxsize=4)
def _load(file: str) -> Any:
    return storage.load(Path(file), Stored)


def key_of(*values: Any) -> str:
    digest = hashlib.sha256(code_version())
    for part in _parts(values):
        digest.update(part)
        digest.update(b"\0")
    return digest.hexdigest()[:32]


@cache
def code_version() -> bytes:
    """Changes with any change to the package, which a version number need not."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.digest()


def _parts(value: Any) -> Iterator[bytes]:
    yield type(value).__name__.encode()
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, pl.DataFrame):
        yield value.write_csv().encode()
    elif isinstance(value, Path):
        status = value.stat()
        # A sampled checksum could miss an edit, so a large file's date counts too.
        edited = status.st_mtime_ns if status.st_size > LARGEST_WHOLLY_CHECKED else 0
        yield f"{fingerprint(value)}{edited}".encode()
    elif isinstance(value, Spilled):
        yield Path(value.file).name.encode()
    elif isinstance(value, tuple | list):
        yield str(len(value)).encode()
        for item in value:
            yield from _parts(item)
    elif isinstance(value, dict | BaseModel):
        yield from _parts(list(dict(value).items()))
    elif dataclasses.is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif hasattr(value, "get_params"):
        yield from _parts(value.get_params(deep=False))
    else:
        yield repr(value).encode()
