"""Writing files safely: whole or not at all, under valid names, with text staying text."""

from __future__ import annotations

import hashlib
import re
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nichecraft.errors import NichecraftError, OutputError

if TYPE_CHECKING:
    import polars as pl

PARTIAL_SUFFIX = ".partial"
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)
_LONGEST_STEM = 80


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden file name in the folder of `path`. The file is deleted afterwards."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
    except NichecraftError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch file to write to, which becomes `path` only if the block ends without error."""
    with scratch_beside(path) as scratch:
        yield scratch
        scratch.replace(path)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import polars as pl

    def defused(text: pl.Expr) -> pl.Expr:
        is_number = text.str.contains(r"^[+-][\d.,]+([eE][+-]?\d+)?$")
        is_formula = text.str.contains(r"^[=+\-@\t\r]") & ~is_number
        return pl.when(is_formula).then("'" + text).otherwise(text)

    header = pl.DataFrame({"name": table.columns}).select(name=defused(pl.col("name")))["name"]
    columns = [
        (
            defused(pl.nth(index).cast(pl.String))
            if kind in (pl.String, pl.Categorical, pl.Enum)
            else pl.nth(index)
        ).alias(name)
        for index, (name, kind) in enumerate(zip(header, table.dtypes, strict=True))
    ]
    with atomic(path) as scratch:
        table.select(columns).write_csv(scratch)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stem(name: str) -> str:
    """A file name for `name` that is valid on every system.

    `Bombus terrestris` gives `Bombus_terrestris`. A name that loses anything on the way gets a
    short hash, to keep it distinct.
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^A-Za-z0-9-]+", "_", plain).strip("_-")[:_LONGEST_STEM]
    if stem and stem.replace("_", " ") == name and not _WINDOWS_DEVICE.fullmatch(stem):
        return stem
    return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")
