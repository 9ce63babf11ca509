"""One pass over the predictors that writes any number of cloud-optimised GeoTIFFs."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from nichecraft.arrays import Array, Floats, Ints, Mask
from nichecraft.geo.grid import Grid, Window
from nichecraft.maps.cog import NO_CLASS, Cog, Output
from nichecraft.maps.drafts import Draft, Drawn, scratch_stem
from nichecraft.predictors import Predictors
from nichecraft.predictors.address import gdal_settings, open_dataset
from nichecraft.predictors.stack import TILE_SIDE
from nichecraft.threads import Spread, in_threads

Key = TypeVar("Key", bound=Hashable)
# Projected cells change size slowly, so one area is worked out for a square of them.
_AREA_SQUARE = 16
_SHARE_OF_DRAWING = 0.9
_LEAST_CELLS_SPREAD = 1_000_000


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
        if chosen is None or chosen.all():
            return self._whole_km2
        return float(np.einsum("i,i", self._areas, chosen)) if chosen.any() else 0.0

    @cached_property
    def _whole_km2(self) -> float:
        return float(self._areas.sum())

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
        if len(values) == self.tile.grid.size:
            return values.astype(kind, copy=False).reshape(self.tile.grid.height, -1)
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


Images = Iterable[tuple[Key, Any]]
Totals = dict[Key, Any]


def parts_of(grid: Grid) -> int:
    """How many bands `render` can spread a map in, if that is worth while."""
    return -(-grid.height // TILE_SIDE) if grid.size >= _LEAST_CELLS_SPREAD else 1


def render(
    predictors: Predictors,
    outputs: Mapping[Key, Output],
    compute: Callable[[Tile], Images[Key]],
    advance: Callable[[float], None] = lambda share: None,
    spread: Spread | None = None,
) -> Totals[Key]:
    """Write the images that `compute` makes of each tile; it may leave a map's tile out if empty.

    Whatever it yields under a key that is not an output is summed over the tiles, in a fixed
    order, and returned. `advance` is told each further share of the work that is done. With
    `spread`, bands of rows are drawn by other processes, so `compute` must change nothing.
    """
    grid, totals = predictors.grid, Totals[Key]()
    bands = list(grid.window.tiles(TILE_SIDE, grid.width))

    def drew(window: Window) -> None:
        advance(_SHARE_OF_DRAWING * window.height * window.width / grid.size)

    with ExitStack() as scratches:
        stems = {key: scratches.enter_context(scratch_stem(o.path)) for key, o in outputs.items()}
        drawing = _Pass(predictors, outputs, compute, stems)
        drafts, parts = drawing.drafts(), list[dict[Key, Drawn]]()
        if spread:
            drawn = scratches.enter_context(closing(spread(drawing.band, bands)))
            for band, (part, sums) in zip(bands, drawn, strict=True):
                parts.append(part)
                _add_to(totals, sums.items())
                drew(band)
        else:
            for sums in drawing.draw(bands, drafts, drew):
                _add_to(totals, sums.items())
        for _ in in_threads(lambda key: drafts[key].finish([one[key] for one in parts]), outputs):
            advance((1 - _SHARE_OF_DRAWING) / len(outputs))
    return totals


@dataclass(frozen=True)
class _Pass(Generic[Key]):
    predictors: Predictors
    outputs: Mapping[Key, Output]
    compute: Callable[[Tile], Images[Key]]
    stems: Mapping[Key, str]

    def drafts(self) -> dict[Key, Draft]:
        grid = self.predictors.grid
        return {key: Draft(Cog(one, grid), self.stems[key]) for key, one in self.outputs.items()}

    def band(self, band: Window) -> tuple[dict[Key, Drawn], Totals[Key]]:
        drafts = self.drafts()
        (sums,) = self.draw([band], drafts, lambda _: None)
        return {key: draft.drawn for key, draft in drafts.items()}, sums

    def draw(
        self, bands: Sequence[Window], drafts: Mapping[Key, Draft], drew: Callable[[Window], None]
    ) -> list[Totals[Key]]:
        """Each band is summed by itself, so that it does not matter who draws which."""
        predictors, local = self.predictors, threading.local()
        sums = {band.row: Totals[Key]() for band in bands}

        def work(window: Window) -> tuple[Window, Images[Key]]:
            if not hasattr(local, "reader"):
                local.reader = readers.enter_context(closing(predictors.reader()))
            figures, left_out = [], dict(drafts)
            for key, image in self.compute(Tile(window, predictors, local.reader.read(window))):
                if key in drafts:
                    left_out.pop(key).add(window, image)
                else:
                    figures.append((key, image))
            for draft in left_out.values():
                draft.add(window, None)
            return window, figures

        windows = (window for band in bands for window in band.tiles(*predictors.tile_shape))
        with gdal_settings(), ExitStack() as readers, closing(in_threads(work, windows)) as tiles:
            for window, figures in tiles:
                _add_to(sums[window.row - window.row % TILE_SIDE], figures)
                drew(window)
        return list(sums.values())


def _add_to(totals: Totals[Key], figures: Images[Key]) -> None:
    for key, figure in figures:
        totals[key] = totals[key] + figure if key in totals else figure


def scale_of(path: Path) -> str:
    """What a model's continuous map holds, as it was written in its band's description."""
    with open_dataset(str(path)) as dataset:
        return dataset.descriptions[0]


def write_map(output: Output, grid: Grid, values: Array) -> None:
    """Write a map that is already in memory."""
    with scratch_stem(output.path) as stem:
        draft = Draft(Cog(output, grid), stem)
        draft.add(grid.window, values)
        draft.finish()
