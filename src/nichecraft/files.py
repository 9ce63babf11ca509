"""Writing files safely: whole or not at all, under valid names, with text staying text."""

from __future__ import annotations

import hashlib
import re
import unicodedata
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from nichecraft.errors import NichecraftError, OutputError, listing

if TYPE_CHECKING:
    import polars as pl

PARTIAL_SUFFIX = ".partial"
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# A signed number, or an extent as ODMAP writes one, starts like a formula but cannot be one.
_NUMBERS = r"^[+-][\d.,]+([eE][+-]?\d+|( -?[\d.,]+){3} \(xmin, xmax, ymin, ymax\))?$"
_LONGEST_STEM = 80
LARGEST_WHOLLY_CHECKED = 64 * 2**20
_SAMPLES, _SAMPLE_BYTES = 63, 2**16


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


def require_absent(paths: Sequence[Path], overwrite: bool) -> None:
    if folders := [path for path in paths if path.is_dir()]:
        raise OutputError(f"{folders[0]} is a folder. Name a file to write.")
    if not overwrite and (present := [path for path in paths if path.exists()]):
        raise OutputError(
            f"This would overwrite {listing(present, 3)}. Choose another --out, or add --overwrite."
        )


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: object) -> None:
    """Write strict JSON, in which an undefined number is null."""
    from pydantic_core import to_json

    write_text(path, to_json(content, indent=2, inf_nan_mode="null").decode() + "\n")


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import polars as pl

    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".tsv", ".gpkg", ".tif"):
        raise OutputError(f"Tables are written as CSV: name the file {path.stem}.csv.")

    def defused(text: pl.Expr) -> pl.Expr:
        is_number = text.str.contains(_NUMBERS)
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


def fingerprint(path: Path) -> str:
    """A checksum, remembered while the file is unchanged. That of a large file is of a sample."""
    status = path.stat()
    return _fingerprint(path, status.st_size, status.st_mtime_ns, status.st_ino)


@cache
def _fingerprint(path: Path, size: int, *_changes: int) -> str:
    if size <= LARGEST_WHOLLY_CHECKED:
        return f"sha256:{checksum(path)}"
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for part in range(_SAMPLES + 1):
            file.seek((size - _SAMPLE_BYTES) * part // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return f"sha256-sampled:{digest.hexdigest()}"


def file_stem(name: str) -> str:
    """A file name for `name` that is valid on every system.

    `Bombus terrestris` gives `Bombus_terrestris`. A name that loses anything more on the way gets
    a short hash, to keep it distinct.
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", plain)[:_LONGEST_STEM].strip("_.-")
    if stem and stem == name.replace(" ", "_") and not _WINDOWS_DEVICE.match(stem):
        return stem
    return _with_hash(stem.replace(".", "_"), name)


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """A stem for each name, distinct even on a file system that ignores letter case."""
    stems = {name: file_stem(name) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        name: stem if uses[stem.casefold()] == 1 else _with_hash(stem, name)
        for name, stem in stems.items()
    }


def _with_hash(stem: str, name: str) -> str:
    return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")
