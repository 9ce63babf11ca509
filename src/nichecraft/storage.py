"""Dataclasses on disk as arrays and JSON in one safetensors file. Loading never runs code."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from isal import isal_zlib

from nichecraft.arrays import Array
from nichecraft.errors import InputError
from nichecraft.files import write_bytes
from nichecraft.messages import Message

FORMAT_VERSION = 1
_LEAST_TO_PACK = 1000
_PLAIN = {str, float, int, bool, type(None)}


class Stored:
    """A dataclass that can be saved. `kind` is its name on disk, and outlives any renaming.

    Fields hold arrays, numbers, text, None, tuples, dicts with text keys, and other `Stored`
    values. Lists come back as tuples. `__post_init__` should call `require` on whatever a
    kernel relies on, because kernels do not check their indices.
    """

    kinds: ClassVar[dict[str, type["Stored"]]] = {}
    kind_on_disk: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind_on_disk = kind
            Stored.kinds[kind] = cls

    def require(self, condition: object, what: str) -> None:
        if not condition:
            raise InputError(f"Invalid {self.kind_on_disk}: {what}.")


StoredType = TypeVar("StoredType", bound=Stored)


def save(value: Stored, path: Path) -> None:
    arrays: dict[str, Array] = {}
    _write(json.dumps(_encode(value, arrays)), arrays, path)


def saved_and_loaded(value: StoredType, path: Path) -> StoredType:
    """Save it compressed, and give what loading would: tuples for lists, and plain numbers."""
    arrays: dict[str, Array] = {}
    content = json.dumps(_encode(value, arrays))
    large = {name: array for name, array in arrays.items() if array.size >= _LEAST_TO_PACK}
    packed = {
        name: np.frombuffer(isal_zlib.compress(array.data, 1), np.uint8)
        for name, array in large.items()
    }
    forms = json.dumps({name: (array.dtype.str, array.shape) for name, array in large.items()})
    _write(f'{{"packed": {forms}, "value": {content}}}', arrays | packed, path)
    return _decode(json.loads(content), arrays)


def _unpacked(content: Any, arrays: dict[str, Array]) -> tuple[Any, dict[str, Array]]:
    if "packed" not in content:
        return content, arrays
    return content["value"], arrays | {
        name: np.ndarray(shape, dtype, bytearray(isal_zlib.decompress(arrays[name].data)))
        for name, (dtype, shape) in content["packed"].items()
    }


def _write(content: str, arrays: dict[str, Array], path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "sha256": _digest(content, arrays)}
    # One metadata key, because several are written in an order that varies between runs.
    metadata = {"nichecraft": json.dumps(header | {"content": content})}
    write_bytes(path, safetensors.numpy.save(arrays, metadata))


def load(path: Path, expected: type[StoredType]) -> StoredType:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["nichecraft"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError("it was written by a newer nichecraft; upgrade to open it")
        if header["sha256"] != _digest(header["content"], arrays):
            raise ValueError("it is damaged, as its checksum does not match")
        value = _decode(*_unpacked(json.loads(header["content"]), arrays))
    except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot open {path}: {str(error).rstrip('.')}.") from error
    if not isinstance(value, expected):
        raise InputError(f"Cannot open {path}: it does not hold a {expected.__name__}.")
    return value


def _digest(content: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(content.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if isinstance(value, Stored) and dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if field.init)
        return {
            "kind": value.kind_on_disk,
            "fields": {name: _encode(getattr(value, name), arrays) for name in fields},
        }
    if isinstance(value, Message):
        return {"message": _encode((value.code, value.template, value.values), arrays)}
    if isinstance(value, dict):
        return {"mapping": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "message" in value:
        code, template, values = _decode(value["message"], arrays)
        return Message(code, template, **values)
    if "mapping" in value:
        return {key: _decode(item, arrays) for key, item in value["mapping"].items()}
    fields = {name: _decode(item, arrays) for name, item in value["fields"].items()}
    return Stored.kinds[value["kind"]](**fields)
