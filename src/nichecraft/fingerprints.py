"""Which files make up a data set, and whether they have changed."""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from nichecraft.files import HIDDEN, NOTES_SUFFIX, checksum, expanded, write_json


class FileStamp(NamedTuple):
    name: str
    size: int
    number: int
    modified_ns: int
    changed_ns: int
    """The system sets this at every change, and a program cannot set it back."""


Stamp = tuple[FileStamp, ...]
_Reading = TypeVar("_Reading", bound=Callable[..., Any])

# By the suffix of a data set's main file, the suffixes that its other files have in its place.
_PARTS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
    ".csv": (".csvt", ".prj"),
    ".tif": (".tfw", ".tifw", ".wld", ".aux"),
    ".tiff": (".tfw", ".tiffw", ".wld", ".aux"),
    ".asc": (".prj",),
    ".bil": (".hdr", ".prj", ".stx", ".blw", ".clr"),
    ".grd": (".gri",),
    ".img": (".hdr", ".ige", ".rrd"),
}
_CLASS_TABLE = (".vat.dbf", ".vat.cpg")
# These follow its whole name. While a GIS has a GeoPackage open, its edits are in the last.
# Overviews are left out: a GIS adds them unasked, and they change no value.
_APPENDED = (NOTES_SUFFIX, ".aux.json", ".msk", ".hdr", *_CLASS_TABLE, "-wal")
# File times are as coarse as this on some disks, so a younger file could change unnoticed.
_SETTLED_NS = 2 * 10**9
_LEAST_BYTES_REMEMBERED = 2**20
_VAST_BYTES = 2**31
_REMEMBERED_FILE = Path(HIDDEN, "fingerprints.json")
_READERS = 4
_known: dict[str, tuple[FileStamp, str]] = {}


def files_of(path: Path, nested: bool = True) -> list[Path]:
    """The files of the data set or folder at `path`; none if there is nothing there.

    With `nested`, a folder's include those in the folders under it.
    """
    path = expanded(path)
    if path.is_dir():
        return list(dict.fromkeys(_in_folder(path, nested)))
    if not path.is_file():
        return []
    whole, stem = str(path), str(path).removesuffix(path.suffix)  # text is far quicker than a Path
    names = [whole + suffix for suffix in _APPENDED]
    names += [stem + suffix for suffix in _CLASS_TABLE]
    for suffix in _PARTS.get(path.suffix.lower(), ()):
        names.append(stem + (suffix if _has_content(stem + suffix) else suffix.upper()))
    parts = [Path(name) for name in names if _has_content(name)]
    if path.suffix.lower() == ".vrt":
        parts += _sources_of(path)
    return [path, *parts]


def file_stamp(file: Path) -> FileStamp:
    status = file.stat()
    name = str(file.absolute())
    return FileStamp(name, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def stamp(path: Path) -> Stamp:
    """Changes when any file of a data set does. It reads none, so it suits a cache in memory."""
    return tuple(map(file_stamp, files_of(path)))


def cached_until_changed(maxsize: int) -> Callable[[_Reading], _Reading]:
    """An `lru_cache` for a function that reads the data set whose path is its first argument."""

    def decorate(read: _Reading) -> _Reading:
        @lru_cache(maxsize)
        def cached(_stamp: Stamp, /, *arguments: Any, **options: Any) -> Any:
            return read(*arguments, **options)

        @wraps(read)
        def current(path: Path, /, *arguments: Any, **options: Any) -> Any:
            return cached(stamp(path), path.absolute(), *arguments, **options)

        return cast(_Reading, current)

    return decorate


def fingerprint(file: Path) -> str:
    """A checksum of the whole file, remembered while that is unchanged."""
    now, current = time.time_ns(), file_stamp(file)
    before, mark = _known.get(current.name, (None, ""))
    if before != current:
        mark = f"sha256:{checksum(file)}"
        if abs(now - current.changed_ns) > _SETTLED_NS:
            _known[current.name] = current, mark
    return mark


def fingerprints(files: Sequence[Path]) -> list[str]:
    with ThreadPoolExecutor(_READERS) as pool:
        return list(pool.map(fingerprint, files))


def skim_if_vast(files: Iterable[Path]) -> None:
    """Of a long series, a run reads only a few blocks, and checksums would take far longer.

    From now on, its large files are known by their size, their time and how they begin.
    """
    stamps = {file: file_stamp(file) for file in files}
    if sum(one.size for one in stamps.values()) < _VAST_BYTES:
        return
    for file, current in stamps.items():
        if current.size >= _LEAST_BYTES_REMEMBERED:
            with file.open("rb") as stream:
                start = zlib.crc32(stream.read(2**16))
            _known[current.name] = (
                current,
                f"skimmed:{current.size}:{current.modified_ns}:{start:x}",
            )


def remember(files: Iterable[Path], root: Path) -> None:
    """Save in a study's folder the fingerprints of large files, to spare reading them again."""
    if os.name == "nt":  # Windows gives the time of creation in place of that of the last change
        _known.clear()
    entries = filter(None, (_known.get(str(file.absolute())) for file in files))
    large = [(saved, mark) for saved, mark in entries if saved.size >= _LEAST_BYTES_REMEMBERED]
    write_json(root / _REMEMBERED_FILE, large)


def recall(root: Path) -> None:
    with suppress(OSError, ValueError, TypeError, LookupError):
        for saved, mark in json.loads((root / _REMEMBERED_FILE).read_bytes()):
            _known.setdefault(saved[0], (FileStamp(*saved), mark))


def _has_content(file: str) -> bool:
    try:
        return os.stat(file).st_size > 0  # noqa: PTH116
    except OSError:
        return False


def _in_folder(folder: Path, nested: bool) -> Iterator[Path]:
    if nested and (folder / HIDDEN).is_dir():
        return  # a study's results, written among its inputs
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() == ".vrt":
            yield from files_of(path)
        elif path.is_file():
            yield path
        elif nested and path.is_dir() and not path.is_symlink():
            yield from _in_folder(path, nested)


def _sources_of(mosaic: Path) -> list[Path]:
    """The files that a virtual raster points to, through any others of its kind."""
    import rasterio

    files, unopened = {mosaic.resolve(): mosaic}, [mosaic]
    while unopened:
        with suppress(rasterio.errors.RasterioError), rasterio.open(unopened.pop()) as dataset:
            for source in map(Path, dataset.files):
                if source.resolve() not in files and source.is_file():
                    files[source.resolve()] = source
                    if source.suffix.lower() == ".vrt":
                        unopened.append(source)
    plain = [file for file in files.values() if file.suffix.lower() != ".vrt"]
    found = [*files.values(), *(part for file in plain for part in files_of(file))]
    return list(dict.fromkeys(found))[1:]
