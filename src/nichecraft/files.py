"""Writing files safely: whole or not at all, under valid names, with text staying text."""

from __future__ import annotations

import errno
import hashlib
import itertools
import os
import re
import shutil
import unicodedata
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from nichecraft.errors import InputError, NichecraftError, OutputError, listing

if TYPE_CHECKING:
    import polars as pl

PARTIAL_SUFFIX = ".partial"
HIDDEN = ".nichecraft"
"""In a study's folder, where its working files are kept."""
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# A signed number, or an extent as ODMAP writes one, starts like a formula but cannot be one.
_NUMBERS = r"^[+-][\d.,]+([eE][+-]?\d+|( -?[\d.,]+){3} \(xmin, xmax, ymin, ymax\))?$"
_FORMULA_START = r"[=+\-@\t\r]"
_LONGEST_STEM = 80
_ROWS_AT_ONCE = 250_000
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOTES_SUFFIX = ".aux.xml"
"""GDAL keeps here a map's statistics, and a CRS that a GeoTIFF cannot hold."""
# A GIS believes these over the map itself, so they must not outlive it.
_SIDECAR_SUFFIXES = (NOTES_SUFFIX, ".ovr", ".msk", ".vat.dbf", ".vat.cpg")


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. A `~name` that is no user's stays, as it does in a shell."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def disk_full(path: Path) -> OutputError:
    return OutputError(
        f"Cannot write to {path.parent}: the disk is full, or will take no more. Free some space "
        "and run the same command again."
    )


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Put the system's refusal to write into plain words."""
    try:
        yield
    except NichecraftError:
        raise
    except OSError as error:
        if error.errno in NO_ROOM:
            raise disk_full(path) from error
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def scratch_name(path: Path) -> Path:
    """A new, hidden file name in the folder of `path`."""
    return path.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A `scratch_name`, whose file is deleted afterwards."""
    scratch = scratch_name(path)
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
    finally:
        with suppress(OSError):
            remove(scratch)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch file to write to, which becomes `path` only if the block ends without error."""
    with scratch_beside(path) as scratch:
        yield scratch
        move(scratch, path)


def sidecar(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def remove(path: Path) -> None:
    """Delete a file, and whatever GDAL keeps beside it."""
    path.unlink(missing_ok=True)
    for suffix in _sidecars_of(path):
        sidecar(path, suffix).unlink(missing_ok=True)


def _sidecars_of(path: Path) -> list[str]:
    """Their suffixes. Asking by text is several times as quick as by `Path`."""
    return [suffix for suffix in _SIDECAR_SUFFIXES if os.access(f"{path}{suffix}", os.F_OK)]


def move(source: Path, target: Path) -> Path:
    """Replace `target`, with its sidecars. It is never seen with those of another file."""
    own = _sidecars_of(source)
    if own or _sidecars_of(target):
        remove(target)
    for suffix in own:
        _rename(sidecar(source, suffix), sidecar(target, suffix))
    _rename(source, target)
    return target


def _rename(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # a folder of results may be a link to another disk
            raise
        shutil.move(source, target)


def require_not_inputs(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that is read, by whichever name or link it is reached."""
    if present := [path for path in paths if path.exists()]:
        read = {_identity(path) for path in inputs if path.exists()}
        if both := [path for path in present if _identity(path) in read]:
            raise OutputError.of(
                "overwrites_input",
                "This would overwrite its own input, {files}. Use a copy that is kept "
                "elsewhere, or choose another `out`.",
                files=listing(both, 3),
            )


def _identity(path: Path) -> object:
    status = path.stat()
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def require_absent(paths: Sequence[Path], overwrite: bool) -> None:
    if folders := [path for path in paths if path.is_dir()]:
        raise OutputError(f"{folders[0]} is a folder. Name a file to write.")
    if not overwrite and (present := [path for path in paths if path.exists()]):
        raise OutputError.of(
            "overwrites",
            "This would overwrite {files}. Choose another `out`, or add `overwrite=true`.",
            files=listing(present, 3),
        )


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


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
        is_formula = text.str.contains(f"^{_FORMULA_START}") & ~is_number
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
    # Python does the writing, because an error from polars does not say that the disk is full.
    with atomic(path) as scratch, scratch.open("wb") as file:
        for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
            rows, text = table.slice(start, _ROWS_AT_ONCE).select(columns), BytesIO()
            rows.write_csv(text, include_header=start == 0)
            file.write(text.getbuffer())


def read_csv(path: Path, text_columns: Collection[str]) -> pl.DataFrame:
    """A table that `write_csv` wrote. The `text_columns` stay text, even where like numbers."""
    import polars as pl

    try:
        header = pl.read_csv(path, n_rows=0, infer_schema=False, glob=False).columns
        text = {name: pl.String for name in header if name in text_columns}
        table = pl.read_csv(path, schema_overrides=text, infer_schema_length=None, glob=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    defused = f"^'({_FORMULA_START})"
    table = table.with_columns(pl.selectors.string().str.replace(defused, "$1"))
    return table.rename(lambda column: re.sub(defused, r"\1", column))


def numbered(path: Path) -> Iterator[Path]:
    """The path itself, and then the same with _2, _3 and so on after its stem."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}_{number}")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
