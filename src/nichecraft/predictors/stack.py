"""A set of layers on one grid, read a window at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, listing
from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.predictors.alignment import overlaps, read_onto, resampling_for
from nichecraft.predictors.layers import RASTER_SUFFIXES, Layer, layers_in, open_dataset
from nichecraft.predictors.names import natural_order, plain_name, require_name

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
TILE_SIDE = 512
MOST_LAYERS = 500


@contextmanager
def gdal_settings() -> Iterator[None]:
    """Each block is needed once, so GDAL's cache, by default a twentieth of memory, is waste."""
    with rasterio.Env(GDAL_CACHEMAX=96 * 2**20, GTIFF_DIRECT_IO=True):
        yield


@dataclass(frozen=True)
class Predictors:
    """Layers and the grid that they are read on. It holds no values and no open files."""

    layers: tuple[Layer, ...]
    grid: Grid
    notices: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.layers)

    @property
    def categorical(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.layers if layer.categorical)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(
            dict.fromkeys(file for layer in self.layers for file in (layer.file, *layer.sidecars))
        )

    @property
    def tile_shape(self) -> tuple[int, int]:
        """Windows that follow the files' own blocks, so that no block is unpacked twice."""
        striped = sum(layer.block_shape[1] == layer.grid.width for layer in self.layers)
        if 2 * striped > len(self.layers):
            return max(TILE_SIDE**2 // self.grid.width, 1), self.grid.width
        return TILE_SIDE, TILE_SIDE

    def select(self, names: Iterable[str]) -> "Predictors":
        by_name = dict(zip(self.names, self.layers, strict=True))
        return replace(self, layers=tuple(by_name[require_name(n, self.names)] for n in names))

    def crop(self, window: Window) -> "Predictors":
        return replace(self, grid=self.grid.crop(window))

    def reader(self) -> "Reader":
        return Reader(self)

    def read(self, window: Window | None = None) -> Floats:
        """Layers by rows by columns, NaN where empty; the whole grid unless a window is given."""
        with closing(self.reader()) as reader:
            return reader.read(window or self.grid.window)

    def at_cells(self, cells: Ints) -> Floats:
        """A row of values for each cell. Only the windows that hold one are read."""
        values = np.full((len(cells), len(self.layers)), np.nan, dtype=np.float32)
        wanted = np.flatnonzero(cells != OFF_GRID)
        if not len(wanted):
            return values
        rows, cols = np.divmod(cells[wanted], self.grid.width)
        height, width = self.tile_shape
        tiles = rows // height * (self.grid.width // width + 1) + cols // width
        order = np.argsort(tiles)
        with closing(self.reader()) as reader:
            for part in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
                row, col = rows[part], cols[part]
                top, left = int(row.min()), int(col.min())
                window = Window(top, left, int(row.max()) - top + 1, int(col.max()) - left + 1)
                flat = reader.read(window).reshape(len(self.layers), -1)
                values[wanted[part]] = flat.take((row - top) * window.width + col - left, axis=1).T
        return values

    def extract(self, longitude: ArrayLike, latitude: ArrayLike) -> Floats:
        """A row of values for each place, from the cell that holds it; NaN where there is none."""
        return self.at_cells(self.grid.cells_at(np.ravel(longitude), np.ravel(latitude)))


class Reader:
    """The open files of some predictors. It serves one thread at a time."""

    def __init__(self, predictors: Predictors) -> None:
        self._predictors, self._buffer = predictors, np.empty(0, np.float32)
        self._methods = [resampling_for(layer, predictors.grid) for layer in predictors.layers]
        sources = {layer.source for layer in predictors.layers}
        with gdal_settings():
            self._datasets = {source: open_dataset(source) for source in sources}

    def read(self, window: Window) -> Floats:
        """Float32 layers by rows by columns, valid until the next read."""
        layers, target = self._predictors.layers, self._predictors.grid.crop(window)
        size = len(layers) * target.size
        if size > len(self._buffer):  # fresh memory for every tile would cost as much as reading
            self._buffer = np.empty(size, np.float32)
        values = self._buffer[:size].reshape(len(layers), window.height, window.width)
        with gdal_settings():
            for layer, how, out in zip(layers, self._methods, values, strict=True):
                read_onto(layer, self._datasets[layer.source], target, how, out)
        return values

    def close(self) -> None:
        for dataset in self._datasets.values():
            dataset.close()


def read_predictors(
    paths: Paths,
    categorical: Iterable[str] = (),
    *,
    use: Iterable[str] = (),
    crs: str | None = None,
    align_to: str | None = None,
) -> Predictors:
    """Find the layers in folders or files, under their plain names.

    `use` picks some of them, and `crs` serves files that state none. Layers are read on the grid
    of `align_to`, by default the grid that most of them have. A layer with a category or colour
    table is categorical.
    """
    layers, notices = find_layers(paths, crs)
    names = [layer.name for layer in layers]
    declared = [categorical] if isinstance(categorical, str) else categorical
    classed = {require_name(name, names) for name in declared}
    layers = [
        replace(layer, categorical=True) if layer.name in classed else layer for layer in layers
    ]
    grid = layers[names.index(require_name(align_to, names))].grid if align_to else None
    used = {require_name(name, names) for name in use} or names
    return on_one_grid([layer for layer in layers if layer.name in used], notices, grid)


def find_layers(paths: Paths, crs: str | None) -> tuple[list[Layer], dict[str, list[str]]]:
    """The layers in natural order, and for each notice the layers that it is about."""
    found = [pair for file in _raster_files(paths) for pair in layers_in(file, crs)]
    if not 0 < len(found) <= MOST_LAYERS:
        raise InputError(
            f"The predictors hold {len(found):,} layers; a study takes 1 to {MOST_LAYERS}."
        )
    plain = Counter(plain_name(layer.name) for layer, _ in found)
    by_name: dict[str, Layer] = {}
    notices = defaultdict(list)
    for layer, assumed in found:
        name = plain_name(layer.name) if plain[plain_name(layer.name)] == 1 else layer.name
        if twin := by_name.get(name.casefold()):
            raise InputError(
                f"Two layers are called '{name}': in {twin.file.name} and {layer.file.name}. "
                "Give only the files of one period and model."
            )
        by_name[name.casefold()] = replace(layer, name=name)
        for notice in assumed.values():
            notices[notice].append(name)
    return sorted(by_name.values(), key=lambda layer: natural_order(layer.name)), notices


def on_one_grid(
    layers: Sequence[Layer], assumed: dict[str, list[str]], grid: Grid | None = None
) -> Predictors:
    def same(first: Grid, second: Grid) -> bool:
        return first.window == second.window and first.offset_in(second) == (0, 0)

    grids = Counter(layer.grid for layer in layers)
    grid = grid or max(grids, key=lambda one: sum(n for g, n in grids.items() if same(g, one)))
    about = defaultdict(list, assumed)
    for layer in layers:
        if same(layer.grid, grid):
            continue
        if not overlaps(layer, grid):
            raise InputError(f"The layer {layer.name} does not overlap the other layers.")
        if (how := resampling_for(layer, grid)) is not None:
            notice = f"The grid of {{layers}} differs from the others; resampled ({how.name})."
        else:
            notice = "The extent of {layers} differs from the others; only common cells are used."
        about[notice].append(layer.name)
    names = {layer.name for layer in layers}
    used = {notice: [name for name in named if name in names] for notice, named in about.items()}
    notices = tuple(notice.format(layers=listing(named)) for notice, named in used.items() if named)
    return Predictors(tuple(layers), grid, notices)


def _raster_files(paths: Paths) -> list[Path]:
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if not path.exists():
            raise InputError(f"The predictors were not found: there is no {path}.")
        inside = (
            [path]
            if path.is_file()
            else [
                file
                for file in sorted(path.iterdir())
                if file.suffix.lower() in RASTER_SUFFIXES and not file.name.startswith(".")
            ]
        )
        if not inside:
            raise InputError(f"The folder {path} holds no raster ({', '.join(RASTER_SUFFIXES)}).")
        files += [file.absolute() for file in inside]
    return files
