"""Keys for what a step reads. Resuming and staleness follow from them, and from nothing else."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator
from datetime import date
from enum import Enum
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from nichecraft.fingerprints import files_of, fingerprint
from nichecraft.method_settings import MethodSettings
from nichecraft.models.parameters import parameters_of

_PLAIN = (float, int, bytes, np.generic, Enum, date)


class Keys:
    """Digests of contents, which do not depend on where the inputs lie, nor the folder `root`.

    A `Path` stands for the contents of its data set's files. Each object is read once, so
    none may change while these keys are in use.
    """

    def __init__(self, root: Path | None = None) -> None:
        self._root = f"{root}{os.sep}" if root else ""
        self._known: dict[int, tuple[Any, bytes]] = {}

    def of(self, *values: Any) -> str | None:
        """None if they hold a user's own code or objects, whose changes nothing would show."""
        try:
            return self.of_data(*values)
        except _NotOurs:
            return None

    def of_data(self, *values: Any) -> str:
        return self._digest(values).hex()[:32]

    def _digest(self, value: Any) -> bytes:
        digest = hashlib.sha256()
        for part in self._parts(value):
            digest.update(part)
            digest.update(b"\0")
        return digest.digest()

    def _parts(self, value: Any) -> Iterator[bytes | memoryview]:
        yield type(value).__name__.encode()
        if isinstance(value, str):
            yield repr(value.removeprefix(self._root)).encode()
        elif value is None or isinstance(value, _PLAIN):
            yield repr(value).encode()
        elif isinstance(value, memoryview):
            yield value
        elif isinstance(value, tuple | list | dict):
            yield str(len(value)).encode()
            for item in value.items() if isinstance(value, dict) else value:
                yield from self._parts(item)
        else:
            if id(value) not in self._known:
                # The value is kept, so that no other can take its id.
                self._known[id(value)] = value, self._digest(_described(value))
            yield self._known[id(value)][1]


def _described(value: Any) -> Any:
    """An object as simpler values."""
    if isinstance(value, np.ndarray):
        return (
            value.dtype.str,
            value.shape,
            np.ascontiguousarray(value).reshape(-1).view(np.uint8).data,
        )
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value) if field.compare]
        return _name_of(type(value)), [getattr(value, name) for name in fields]
    if isinstance(value, MethodSettings) and value.methods:
        return _name_of(value.methods.called(vars(value)["method"])), dict(value)
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, Path):
        return [(file.name, fingerprint(file)) for file in files_of(value)]
    if isinstance(value, pl.DataFrame):
        return np.frombuffer(value.write_csv().encode(), np.uint8)
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, FunctionType) and not value.__closure__:
        return _name_of(value)
    if hasattr(value, "fit"):
        return _name_of(type(value)), parameters_of(value, deep=False)
    raise _NotOurs


class _NotOurs(Exception):
    pass


def _name_of(code: Any) -> bytes:
    """`code_version` vouches for the rest of our own classes and functions."""
    if not code.__module__.startswith("nichecraft."):
        raise _NotOurs
    return f"{code.__module__}.{code.__qualname__}".encode()


@cache
def code_version() -> bytes:
    """Changes with any change to the package, which a version number need not."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.digest()
