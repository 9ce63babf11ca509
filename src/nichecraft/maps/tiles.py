"""One pass over the predictors that writes any number of cloud-optimised GeoTIFFs."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import rasterio
import rasterio.shutil

from nichecraft.arrays import Array, Floats, Ints, Mask
from nichecraft.files import atomic, disk_full, scratch_beside, sidecar
from nichecraft.geo.grid import Grid, Window
from nichecraft.maps.written import NO_CLASS, holds, is_whole_cog, tally_of
from nichecraft.predictors import Predictors
from nichecraft.predictors.address import gdal_settings, open_dataset
from nichecraft.predictors.saving import GDAL_FAILURES, new_geotiff
from nichecraft.predictors.stack import TILE_SIDE
from nichecraft.threads import in_threads, threads_allowed

Key = TypeVar("Key", bound=Hashable)
# Projected cells change size slowly, so one area is worked out for a square of them.
_AREA_SQUARE = 16


@dataclass(frozen=True)
class Output:
    """A map to write: float32, or classes in a byte."""

    path: Path
    description: str
    classes: bool = False
    tags: Mapping[str, object] = field(default_factory=dict)
    compress: bool = True


def legend_tags(classes: Sequence[str]) -> dict[str, object]:
    """The tags that name a map's classes, whose codes count from 0."""
    return {"classes": ", ".join(f"{code} {name}" for code, name in enumerate(classes))}


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of a tile that have a value in every one of some layers."""

    tile: "Tile"
    values: Floats
    """Layers by cells."""
    index: Ints | slice

    def __len__(self) -> int:
        return self.values.shape[1]

    def area_km2(self, chosen: Mask | None = None) -> float:
        return float(self._areas.sum() if chosen is None else np.einsum("i,i", self._areas, chosen))

    @cached_property
    def _areas(self) -> Floats:
        return self.tile.areas_km2[self.index]

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        return self.tile.grid.centres(np.arange(self.tile.grid.size)[self.index])

    def image(self, values: Array) -> Array:
        """Values at these cells, laid out on the tile. Whole numbers and booleans are classes."""
        is_float = values.dtype.kind == "f"
        kind, empty = (np.float32, np.nan) if is_float else (np.uint8, NO_CLASS)
        image = np.full(self.tile.grid.size, empty, dtype=kind)
        image[self.index] = values
        return image.reshape(self.tile.grid.height, -1)


class Tile:
    def __init__(self, window: Window, predictors: Predictors, values: Floats) -> None:
        self.window = window
        self.grid = predictors.grid.crop(window)
        self.values = values.reshape(len(values), -1)
        """Layers by cells, NaN where empty."""
        self._names = predictors.names
        self._cells: dict[tuple[str, ...], Cells] = {}

    def cells(self, names: Sequence[str] | None = None) -> Cells:
        names = tuple(names or self._names)
        if names not in self._cells:
            rows = [self._names.index(name) for name in names]
            values = self.values if names == self._names else self.values[rows]
            empty = np.isnan(values.min(axis=0))
            if empty.any():
                index = np.flatnonzero(~empty)
                self._cells[names] = Cells(self, values.take(index, axis=1), index)
            else:
                self._cells[names] = Cells(self, values, slice(None))
        return self._cells[names]

    def at(self, names: Sequence[str], rows: Ints, cols: Ints) -> Floats:
        """Some layers at some of its own rows and columns."""
        layers = [self._names.index(name) for name in names]
        return self.values[:, rows * self.window.width + cols][layers]

    @cached_property
    def areas_km2(self) -> Floats:
        grid = self.grid
        down, across = (1, grid.width) if grid.is_geographic else (_AREA_SQUARE, _AREA_SQUARE)
        rows, cols = (
            (np.arange(0, side, step) + step // 2).clip(max=side - 1)
            for side, step in ((grid.height, down), (grid.width, across))
        )
        areas = grid.cell_areas(rows[:, None] * grid.width + cols) / 1e6
        return areas.repeat(down, 0).repeat(across, 1)[: grid.height, : grid.width].ravel()


Images = Iterable[tuple[Key, Array]]


def render(
    predictors: Predictors,
    outputs: Mapping[Key, Output],
    compute: Callable[[Tile], Images[Key]],
    advance: Callable[[float], None] = lambda share: None,
) -> dict[Key, Array]:
    """Write the images that `compute` makes of each tile; it may leave a map's tile out if empty.

    Whatever it yields under a key that is not an output is summed over the tiles, in their
    order, and returned. `advance` is told each further share of the work that is done.
    """
    grid, block, totals = predictors.grid, predictors.tile_shape, dict[Key, Array]()
    local, readers = threading.local(), []
    tallies = dict.fromkeys(outputs, 0)

    def work(window: Window) -> tuple[Window, list[tuple[Key, Array]]]:
        if not hasattr(local, "reader"):
            local.reader = predictors.reader()
            readers.append(local.reader)
        return window, list(compute(Tile(window, predictors, local.reader.read(window))))

    with gdal_settings(), ExitStack() as scratches:
        drafts = {
            key: scratches.enter_context(scratch_beside(o.path)) for key, o in outputs.items()
        }
        with _writing(outputs), ExitStack() as stack:
            stack.callback(lambda: [reader.close() for reader in readers])
            files = {
                key: stack.enter_context(_open_draft(drafts[key], output, grid, block))
                for key, output in outputs.items()
            }
            tiles = in_threads(work, grid.window.tiles(*block))
            stack.callback(tiles.close)
            for window, images in tiles:
                for key, image in images:
                    if key in files:
                        tallies[key] += _write(files[key], image, window)
                    else:
                        totals[key] = totals.get(key, 0) + image
                advance(0.6 * window.height * window.width / grid.size)
        threads = threads_allowed()

        def finish(key: Key) -> None:
            _finish(drafts[key], outputs[key], tallies[key], threads)

        for _ in in_threads(finish, outputs):
            advance(0.4 / len(outputs))
    return totals


def scale_of(path: Path) -> str:
    """What a model's continuous map holds, as it was written in its band's description."""
    with open_dataset(str(path)) as dataset:
        return dataset.descriptions[0]


def write_map(output: Output, grid: Grid, values: Array) -> None:
    """Write a map that is already in memory."""
    with gdal_settings(), scratch_beside(output.path) as draft:
        with (
            _writing({0: output}),
            _open_draft(draft, output, grid, (TILE_SIDE, TILE_SIDE)) as file,
        ):
            tally = _write(file, values, grid.window)
        _finish(draft, output, tally, 1)


@contextmanager
def _writing(outputs: Mapping[Any, Output]) -> Iterator[None]:
    try:
        with rasterio.Env(GDAL_PAM_ENABLED=True):  # or a CRS that needs a sidecar would be lost
            yield
    except GDAL_FAILURES as error:
        raise disk_full(next(iter(outputs.values())).path) from error


def _write(draft: Any, image: Array, window: Window) -> int:
    image = image.astype(draft.dtypes[0], copy=False)
    draft.write(image[None], window=window.slices)
    return tally_of(image)


def _open_draft(path: Path, output: Output, grid: Grid, block: tuple[int, int]) -> Any:
    """An uncompressed file in the tiles' own blocks. GDAL can make a COG only by copying one."""
    tiled = block == (TILE_SIDE, TILE_SIDE)
    layout = {"tiled": True, "blockxsize": TILE_SIDE} if tiled else {}
    kind, empty = ("uint8", NO_CLASS) if output.classes else ("float32", np.nan)
    rows = block[0] if tiled else min(block[0], grid.height)
    draft = new_geotiff(
        path, grid, dtype=kind, nodata=empty, blockysize=rows, sparse_ok=True, **layout
    )
    draft.set_band_description(1, output.description)
    draft.update_tags(**output.tags)
    return draft


def _finish(draft: Path, output: Output, tally: int, threads: int) -> None:
    # Zstandard would be quicker, but many desktop programs cannot read it.
    deflate = {"compress": "DEFLATE", "level": 1, "predictor": "NO" if output.classes else "YES"}
    with (
        atomic(output.path) as scratch,
        _writing({0: output}),
        rasterio.Env(COG_TMP_COMPRESSION="NONE", GDAL_DISABLE_READDIR_ON_OPEN=True),
        gdal_settings(),
    ):
        if not holds(draft, tally):
            raise disk_full(output.path)
        try:
            rasterio.shutil.copy(
                draft,
                scratch,
                driver="COG",
                resampling="NEAREST" if output.classes else "AVERAGE",
                bigtiff="IF_SAFER",
                num_threads=threads,
                **(deflate if output.compress else {"compress": "NONE"}),
            )
        finally:
            sidecar(scratch, ".ovr.tmp").unlink(missing_ok=True)
        draft.unlink()
        if not is_whole_cog(scratch):
            raise disk_full(output.path)
