"""A map while it is being drawn: in any order, by any number of threads and machines.

All that waits is on disk, so memory does not grow with the map.
"""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Array
from nichecraft.files import NOTES_SUFFIX, atomic, scratch_name, sidecar, writing_to
from nichecraft.geo.grid import Window
from nichecraft.maps.cog import Block, Cog


class _Stretch(NamedTuple):
    """Bytes in a scratch file."""

    file: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.file.open("rb") as file:
            file.seek(self.start)
            data = file.read(self.size)
        if len(data) < self.size:
            raise OSError(f"{self.file} has been cut short")
        return data


_Piece = tuple[Window, _Stretch | None]
"""Part of a block, and its cells unless all are empty."""


@dataclass
class Drawn:
    """Where the parts of a draft lie."""

    packed: dict[Block, _Stretch] = field(default_factory=dict)
    incomplete: dict[Block, list[_Piece]] = field(default_factory=dict)


@contextmanager
def scratch_stem(path: Path) -> Iterator[str]:
    """How the names of a map's scratch files begin. All are deleted afterwards."""
    stem = scratch_name(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield str(stem)
    finally:
        with suppress(OSError):
            for file in list(stem.parent.glob(f"{stem.name}*")):
                file.unlink()


class Draft:
    """A block is packed as soon as it is complete, and then becomes part of a coarser one."""

    def __init__(self, cog: Cog, stem: str) -> None:
        self.drawn = Drawn()
        self._cog, self._lock = cog, threading.Lock()
        self._stem = f"{stem}.{uuid.uuid4().hex[:8]}"  # no two machines append to one file

    def add(self, window: Window, image: Array | None) -> None:
        """Every cell must be given once, with None for an image that is empty."""
        output = self._cog.output
        with writing_to(output.path):
            self._add(0, window, None if image is None else image.astype(output.dtype, copy=False))

    def finish(self, others: Sequence[Drawn] = ()) -> None:
        """Write the map, with the parts of it that `others` drew."""
        cog, packed = self._cog, self.drawn.packed
        with atomic(cog.output.path) as scratch, scratch.open("wb") as file:
            for other in others:
                packed |= other.packed
                for block, pieces in other.incomplete.items():
                    self._gather(block, pieces)
            assert not self.drawn.incomplete
            blocks = [packed.get(block) for block in cog.blocks()]
            empty = b"" if all(blocks) else cog.packed(None)
            file.write(cog.header([block.size if block else len(empty) for block in blocks]))
            file.writelines(block.read() if block else empty for block in blocks)
            if notes := cog.notes():
                sidecar(scratch, NOTES_SUFFIX).write_text(notes, encoding="utf-8")
            for done in {block.file for block in packed.values()}:
                done.unlink()

    def _add(self, level: int, window: Window, image: Array | None) -> None:
        for part in window.tiles(self._cog.side, self._cog.side):
            block = self._cog.block_at(level, part.row, part.col)
            cells = None if image is None else image[_within(part, window)]
            if part == block.window:
                self._pack(block, cells)
            elif cells is None:
                self._gather(block, [(part, None)])
            else:
                name = f"{level}.{block.window.row}.{block.window.col}"
                self._gather(block, [(part, self._append(name, cells.tobytes()))])

    def _gather(self, block: Block, more: list[_Piece]) -> None:
        whole, output = block.window, self._cog.output
        with self._lock:
            pieces = self.drawn.incomplete.setdefault(block, [])
            pieces += more
            if sum(part.height * part.width for part, _ in pieces) < whole.height * whole.width:
                return
            del self.drawn.incomplete[block]
        filled = [(part, cells) for part, cells in pieces if cells]
        image = np.full((whole.height, whole.width), output.empty, output.dtype)
        for part, cells in filled:
            values = np.frombuffer(cells.read(), output.dtype)
            image[_within(part, whole)] = values.reshape(part.height, part.width)
        for done in {cells.file for _, cells in filled}:
            done.unlink()
        self._pack(block, image if filled else None)

    def _pack(self, block: Block, image: Array | None) -> None:
        if image is not None:
            self.drawn.packed[block] = self._append("packed", self._cog.packed(image))
        if block.level + 1 < len(self._cog.levels):
            coarser = Window(*(-(-cells // 2) for cells in block.window))
            self._add(block.level + 1, coarser, None if image is None else _halved(image))

    def _append(self, name: str, data: bytes) -> _Stretch:
        path = Path(f"{self._stem}.{name}")
        with self._lock, path.open("ab") as file:
            start = file.tell()
            file.write(data)
        return _Stretch(path, start, len(data))


def _within(part: Window, whole: Window) -> tuple[slice, slice]:
    return part._replace(row=part.row - whole.row, col=part.col - whole.col).slices


def _halved(image: Array) -> Array:
    """For each square of four cells, its first class, or the mean of the values that it has."""
    if image.dtype == np.uint8:
        return image[::2, ::2]
    if image.shape[0] % 2 or image.shape[1] % 2:
        image = np.pad(image, [(0, side % 2) for side in image.shape], "edge")

    def sums(cells: Array) -> Array:
        rows = cells[::2] + cells[1::2]
        return rows[:, ::2] + rows[:, 1::2]

    known = image == image
    with np.errstate(all="ignore"):
        if known.all():
            return sums(image) / 4
        counts = sums(known.view(np.uint8))
        return np.where(counts > 0, sums(np.where(known, image, 0)) / counts, np.nan)
