"""The bytes of a cloud-optimised GeoTIFF of one band.

GDAL makes one only by copying a finished file, in one process, and on a full disk it may lose part
of it and go on. Here blocks are packed wherever they are worked out, and GDAL only words the CRS.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from html import escape
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from isal import isal_zlib

from nichecraft.arrays import Array
from nichecraft.geo.grid import Grid, Window
from nichecraft.predictors.alignment import affine_of
from nichecraft.predictors.stack import TILE_SIDE

NO_CLASS = 255
_ASCII, _SHORT, _LONG, _DOUBLE, _LONG8 = 2, 3, 4, 12, 16
_TYPES = {_ASCII: "u1", _SHORT: "<u2", _LONG: "<u4", _DOUBLE: "<f8", _LONG8: "<u8"}
_GEO_TAGS = 33550, 33922, 34264, 34735, 34736, 34737
_PROMISES = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_MARK = 4
_MOST_CLASSIC_BYTES = 4_000_000_000
# At levels 1 and 2, the same block does not always give the same bytes.
_DEFLATE_LEVEL = 3

Tags = dict[int, tuple[int, bytes]]
"""By its number, each TIFF tag's type and value."""


@dataclass(frozen=True)
class Output:
    """A map to write: float32, or classes in a byte."""

    path: Path
    description: str
    classes: bool = False
    tags: Mapping[str, object] = field(default_factory=dict)
    compress: bool = True

    @property
    def dtype(self) -> str:
        return "u1" if self.classes else "<f4"

    @property
    def empty(self) -> float:
        return NO_CLASS if self.classes else np.nan


class Block(NamedTuple):
    """A square of cells. Level 0 is the map, and each further one is half as fine."""

    level: int
    window: Window


@dataclass(frozen=True)
class Cog:
    output: Output
    grid: Grid

    @cached_property
    def levels(self) -> list[Window]:
        levels = [self.grid.window]
        while max(levels[-1]) > TILE_SIDE:
            levels.append(Window(*(-(-cells // 2) for cells in levels[-1])))
        return levels

    @property
    def side(self) -> int:
        """Of a block, which is a multiple of 16."""
        return min(TILE_SIDE, -(-max(self.grid.window) // 16) * 16)

    def block_at(self, level: int, row: int, col: int) -> Block:
        whole, top, left = self.levels[level], row - row % self.side, col - col % self.side
        height, width = min(self.side, whole.height - top), min(self.side, whole.width - left)
        return Block(level, Window(top, left, height, width))

    def blocks(self) -> Iterator[Block]:
        """In the order of the file, which starts with the coarsest."""
        for level, whole in reversed(list(enumerate(self.levels))):
            yield from (Block(level, window) for window in whole.tiles(self.side, self.side))

    def packed(self, image: Array | None) -> bytes:
        """A block as it is stored: after its size, and before its last bytes once more."""
        output = self.output
        if image is None or image.shape != (self.side, self.side):
            part, image = image, np.full((self.side, self.side), output.empty, output.dtype)
            if part is not None:
                image[: part.shape[0], : part.shape[1]] = part
        stored = np.ascontiguousarray(image, output.dtype)
        if output.compress and not output.classes:
            stored = _differenced(stored)
        data: bytes | memoryview = stored.data.cast("B")
        if output.compress:  # Zstandard would be quicker, but many desktop programs cannot read it
            data = isal_zlib.compress(data, _DEFLATE_LEVEL)
        return b"".join((len(data).to_bytes(_MARK, "little"), data, data[-_MARK:]))

    def header(self, sizes: Sequence[int]) -> bytes:
        """All that comes before the packed `blocks`, which have these sizes."""
        big = sum(sizes) > _MOST_CLASSIC_BYTES
        return self._header(sizes, len(self._header(sizes, 0, big)), big)

    def notes(self) -> str | None:
        """The text of a sidecar, if the CRS is one that a GeoTIFF cannot hold."""
        if _georeferencing(self.grid)[1]:
            return None
        crs = rasterio.CRS.from_user_input(self.grid.crs).to_wkt(version="WKT2_2019")
        return f"<PAMDataset>\n  <SRS>{escape(crs, quote=False)}</SRS>\n</PAMDataset>\n"

    def _header(self, sizes: Sequence[int], length: int, big: bool) -> bytes:
        places = zip(accumulate(sizes, initial=length), sizes, strict=False)
        directories: list[Tags] = []
        for level, whole in reversed(list(enumerate(self.levels))):
            count = -(-whole.height // self.side) * -(-whole.width // self.side)
            starts, lengths = np.array(list(islice(places, count))).T
            tags = self._tags(level)
            tags[324] = _tag(_LONG8 if big else _LONG, starts + _MARK)
            tags[325] = _tag(_LONG, lengths - 2 * _MARK)
            directories.insert(0, tags)
        return _tiff_header(directories, big)

    def _tags(self, level: int) -> Tags:
        output, whole = self.output, self.levels[level]
        tags = {
            256: _tag(_LONG, whole.width),
            257: _tag(_LONG, whole.height),
            258: _tag(_SHORT, 8 if output.classes else 32),  # bits in a cell
            259: _tag(_SHORT, 8 if output.compress else 1),  # deflate, or no compression
            262: _tag(_SHORT, 1),  # zero is black
            277: _tag(_SHORT, 1),  # one band
            284: _tag(_SHORT, 1),  # bands are not stored apart
            322: _tag(_SHORT, self.side),
            323: _tag(_SHORT, self.side),
            339: _tag(_SHORT, 1 if output.classes else 3),  # unsigned, or floating point
            42113: (_ASCII, f"{output.empty}\0".encode()),
        }
        if output.compress and not output.classes:
            tags[317] = _tag(_SHORT, 3)  # `_differenced`
        if level:
            return tags | {254: _tag(_LONG, 1)}  # an overview
        return tags | _georeferencing(self.grid)[0] | {42112: (_ASCII, _metadata(output))}


def _differenced(image: Array) -> Array:
    """TIFF's predictor for floats: a row's high bytes, then the next, each less the one before."""
    bits = image.view("<u4")
    planes = np.empty((len(image), 4, image.shape[1]), np.uint8)
    for plane, shift in enumerate((24, 16, 8, 0)):
        planes[:, plane] = bits >> shift
    rows = planes.reshape(len(image), -1)
    differences = np.empty_like(rows)
    np.subtract(rows.ravel()[1:], rows.ravel()[:-1], out=differences.ravel()[1:])
    differences[:, 0] = rows[:, 0]
    return differences


def _tag(kind: int, values: int | Array) -> tuple[int, bytes]:
    return kind, np.asarray(values, _TYPES[kind]).tobytes()


def _metadata(output: Output) -> bytes:
    def item(attributes: str, value: object) -> str:
        text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", str(value))
        twice = escape(escape(text, quote=False), quote=False)  # as GDAL reads it
        return f"  <Item {attributes}>{twice}</Item>\n"

    items = [item(f'name="{escape(name)}"', value) for name, value in output.tags.items()]
    items.append(item('name="DESCRIPTION" sample="0" role="description"', output.description))
    return f"<GDALMetadata>\n{''.join(items)}</GDALMetadata>\0".encode()


def _tiff_header(directories: Sequence[Tags], big: bool) -> bytes:
    """The directories in a chain, and then the values that are too long to lie within them."""
    magic, count, word = (b"II+\0\x08\0\0\0", "Q", "Q") if big else (b"II*\0", "H", "I")
    room, entry = struct.calcsize(word), struct.Struct(f"<HH{word}{struct.calcsize(word)}s")
    promises = _even(b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%b" % (len(_PROMISES), _PROMISES))
    lengths = (struct.calcsize(count) + len(tags) * entry.size + room for tags in directories)
    *starts, end = accumulate(lengths, initial=len(magic) + room + len(promises))
    chain, long_values = [magic, starts[0].to_bytes(room, "little"), promises], bytearray()
    for tags, following in zip(directories, [*starts[1:], 0], strict=True):
        chain.append(struct.pack(f"<{count}", len(tags)))
        for number, (kind, value) in sorted(tags.items()):
            within = value
            if len(value) > room:
                within = (end + len(long_values)).to_bytes(room, "little")
                long_values += _even(value)
            chain.append(entry.pack(number, kind, len(value) // _size_of(kind), within))
        chain.append(following.to_bytes(room, "little"))
    return b"".join((*chain, long_values))


def _even(data: bytes) -> bytes:
    return data + bytes(len(data) % 2)


def _size_of(kind: int) -> int:
    return np.dtype(_TYPES[kind]).itemsize


@lru_cache(maxsize=16)
def _georeferencing(grid: Grid) -> tuple[Tags, bool]:
    """The tags that GDAL gives a GeoTIFF on this grid, and whether they hold its CRS."""
    place = {"crs": grid.crs, "transform": affine_of(grid)}
    with rasterio.Env(GDAL_PAM_ENABLED=True), rasterio.MemoryFile() as memory:
        memory.open("GTiff", 1, 1, 1, dtype="uint8", endianness="LITTLE", **place).close()
        with memory.open() as dataset:
            holds_crs = len(dataset.files) == 1
        tiff = memory.read()
    (start,) = struct.unpack_from("<I", tiff, 4)
    (count,) = struct.unpack_from("<H", tiff, start)
    tags = {}
    for at in range(start + 2, start + 2 + 12 * count, 12):
        number, kind, values, offset = struct.unpack_from("<HHII", tiff, at)
        if number in _GEO_TAGS:
            size = values * _size_of(kind)
            tags[number] = kind, tiff[offset if size > 4 else at + 8 :][:size]
    return tags, holds_crs
