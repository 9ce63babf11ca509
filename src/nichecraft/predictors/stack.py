"""A set of layers on one grid, read a window at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, listing
from nichecraft.geo.crs import crs_label
from nichecraft.geo.globe import cells_off_globe, leaves_globe
from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.meaning import Meaning
from nichecraft.periods import Period, extent_of, months_of, nearest_periods
from nichecraft.predictors.address import gdal_settings
from nichecraft.predictors.alignment import read_onto, resampling_for
from nichecraft.predictors.found import Found
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.memory import MOST_VALUES, Memory
from nichecraft.predictors.names import require_name
from nichecraft.predictors.points import values_at
from nichecraft.predictors.sources import OpenSource
from nichecraft.predictors.timeline import Timeline

TILE_SIDE = 512
# To fetch one cell from an uncompressed file takes as long as to read this many in a row.
_CELLS_FOR_A_SEEK = 400


class Origin(NamedTuple):
    """The arguments of `read_predictors`, where all that it read was files."""

    paths: tuple[Path, ...]
    settings: dict[str, Any]
    """Those that were not left at their defaults."""
    dated: tuple[Path, ...] = ()


@dataclass(frozen=True, repr=False)
class Predictors:
    """Environmental layers on one grid, as `read_predictors` returns them.

    Values stay in their files or arrays until you ask for some: at places with `extract`, or as
    images with `read`. `select` keeps some of the layers, and `crop` part of the grid.

    Layers that change with time are those of the latest of their `periods`, unless you give
    `extract` some dates, or pick another with `at`.

    Parameters
    ----------
    layers : tuple of Layer
        Each layer's name, source and meaning.
    grid : Grid
        The cells that all of them are read on.
    notices : tuple of str
        What was assumed in reading them.
    assumed_crs : str, optional
        What the user gave for rasters that state no coordinate reference system.
    timeline : Timeline
        The periods of the layers that change with time, and their layers in each.

    Examples
    --------
    >>> import xarray as xr
    >>> from nichecraft import read_predictors
    >>> cells = {"lat": [49.5, 48.5], "lon": [10.5, 11.5]}
    >>> layers = read_predictors(xr.DataArray([[610, 640], [700, 820]], cells, name="rain"))
    >>> layers.names
    ('rain',)
    >>> layers.extract(longitude=[11.2], latitude=[48.1]).tolist()
    [[820.0]]
    """

    layers: tuple[Layer, ...]
    grid: Grid
    notices: tuple[str, ...] = ()
    assumed_crs: str | None = None
    timeline: Timeline = field(default_factory=Timeline)
    _memory: Memory | None = field(default=None, compare=False, kw_only=True)
    origin: ClassVar[Origin | None] = None
    """How to read just these again. It is no field, so that no changed copy inherits it."""

    def __repr__(self) -> str:
        grid = self.grid
        when = f", {extent_of(self.periods)}" if self.dated else ""
        return (
            f"<Predictors: {listing(self.names)}{when}; {grid.height:,} rows by "
            f"{grid.width:,} columns of {grid.cell_width:.6g} in {crs_label(grid.crs)}>"
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.layers)

    @property
    def categorical(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.layers if layer.categorical)

    @property
    def dated(self) -> tuple[str, ...]:
        """The names of the layers that change with time."""
        return tuple(series.name for series in self.timeline.series)

    @property
    def periods(self) -> tuple[Period, ...]:
        return self.timeline.periods

    @property
    def meanings(self) -> dict[str, Meaning]:
        return {layer.name: layer.meaning for layer in self.layers}

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the layers are read from, with their headers and tables."""
        steps = (step.layer for series in self.timeline.series for step in series.steps)
        return tuple(dict.fromkeys(file for one in (*self.layers, *steps) for file in one.files))

    @property
    def tile_shape(self) -> tuple[int, int]:
        """Windows that follow the files' own blocks, so that no block is unpacked twice."""
        if 2 * sum(layer.is_striped for layer in self.layers) > len(self.layers):
            return max(TILE_SIDE**2 // self.grid.width, 1), self.grid.width
        return TILE_SIDE, TILE_SIDE

    def select(self, names: Iterable[str]) -> "Predictors":
        """Only these layers, in this order."""
        by_name = dict(zip(self.names, self.layers, strict=True))
        names = [require_name(name, self.names) for name in names]
        layers = tuple(by_name[name] for name in names)
        return replace(self, layers=layers, timeline=self.timeline.select(names))

    def at(self, period: Period | str | int) -> "Predictors":
        """The layers of the period that holds a time such as 2004 or "2004-06", as static ones."""
        period = period if isinstance(period, Period) else Period.parse(period)
        number = next((n for n, own in enumerate(self.periods) if own.holds(period)), None)
        if number is None:
            held = f"They are {listing(self.periods, 12)}." if self.periods else "None is dated."
            raise InputError(f"No single period of the layers holds {period}. {held}")
        own = {series.name: series.layer(number, self.grid) for series in self.timeline.series}
        layers = tuple(own.get(layer.name, layer) for layer in self.layers)
        return replace(self, layers=layers, timeline=Timeline())

    def over(self, timeline: Timeline) -> "Predictors":
        """With the series of a timeline in place of the layers of those names."""
        if not timeline.periods:
            return self
        return replace(replace(self, timeline=timeline).at(timeline.periods[-1]), timeline=timeline)

    def crop(self, window: Window) -> "Predictors":
        """Only the cells in a window, given by its first row and column, height and width."""
        return replace(self, grid=self.grid.crop(window))

    def reader(self) -> "Reader":
        return Reader(self)

    def read(self, window: Window | None = None) -> Floats:
        """Layers by rows by columns, NaN where empty; the whole grid unless a window is given."""
        with closing(self.reader()) as reader:
            return reader.read(window or self.grid.window)

    def at_cells(self, cells: Ints, periods: Ints | None = None) -> Floats:
        """A row of values for each cell. Only the windows that hold one are read.

        `periods` has a place among the layers' own for each cell; by default the latest.
        """
        values = np.full((len(cells), len(self.layers)), np.nan, dtype=np.float32)
        if periods is not None and self.dated:
            columns = [self.names.index(name) for name in self.dated]
            values[:, columns] = self.timeline.values_at(self.grid, cells, periods)
            if static := [name for name in self.names if name not in self.dated]:
                values[:, np.isin(self.names, static)] = self.select(static).at_cells(cells)
            return values
        wanted = np.flatnonzero(cells != OFF_GRID)
        if not len(wanted):
            return values
        rows, cols = np.divmod(cells[wanted], self.grid.width)
        if self._memory and (start := self.grid.offset_in(self._memory.grid)):
            places = (rows + start[0]) * self._memory.grid.width + cols + start[1]
            values[wanted] = np.array([image[places] for image in self._recalled(self._memory)]).T
            return values
        around = Window.around(rows, cols)
        are_sparse = _CELLS_FOR_A_SEEK * len(wanted) < around.height * around.width
        is_plain = not any(layer.compressed for layer in self.layers)
        if are_sparse and is_plain and not leaves_globe(self.grid):
            wanted = wanted[np.argsort(cells[wanted])]
            with gdal_settings():
                for column, layer in enumerate(self.layers):
                    with closing(layer.source.open()) as opened:
                        (values[wanted, column],) = values_at(
                            [layer], opened, self.grid, cells[wanted]
                        )
            return values
        height, width = self.tile_shape
        tiles = rows // height * (self.grid.width // width + 1) + cols // width
        order = np.argsort(tiles)
        with closing(self.reader()) as reader:
            for part in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
                row, col = rows[part], cols[part]
                window = Window.around(row, col)
                flat = reader.read(window).reshape(len(self.layers), -1)
                inside = (row - window.row) * window.width + col - window.col
                values[wanted[part]] = flat.take(inside, axis=1).T
        return values

    def extract(
        self, longitude: ArrayLike, latitude: ArrayLike, dates: ArrayLike | None = None
    ) -> Floats:
        """A row of values for each place, from the cell that holds it; NaN where there is none.

        `dates` are years, dates, or text such as "2004-06". Dated layers are read for each.
        """
        cells = self.grid.cells_at(np.ravel(longitude), np.ravel(latitude))
        if dates is None or not self.dated:
            return self.at_cells(cells)
        start, stop = np.broadcast_to(months_of(dates), (2, len(cells)))
        periods, is_held = nearest_periods(self.periods, start, stop)
        is_held |= self.timeline.takes_nearest & (start > 0)
        return self.at_cells(np.where(is_held, cells, OFF_GRID), periods)

    def _recalled(self, memory: Memory) -> list[Floats]:
        if unread := tuple(layer for layer in self.layers if id(layer) not in memory.images):
            images = replace(self, layers=unread, grid=memory.grid).read()
            for layer, image in zip(unread, images, strict=True):
                memory.images[id(layer)] = layer, image.ravel()
        return [memory.images[id(layer)][1] for layer in self.layers]


def read_once(predictors: Predictors) -> Predictors:
    """If the layers are small, `at_cells` then answers from memory, for any selection or crop."""
    is_small = predictors.grid.size * len(predictors.layers) <= MOST_VALUES
    return replace(predictors, _memory=Memory(predictors.grid)) if is_small else predictors


class Reader:
    """The open files of some predictors. It serves one thread at a time."""

    def __init__(self, predictors: Predictors) -> None:
        self._predictors, self._buffer = predictors, np.empty(0, np.float32)
        self._methods = [resampling_for(layer, predictors.grid) for layer in predictors.layers]
        sources = {layer.source for layer in predictors.layers}
        with gdal_settings():
            self._opened = {source: source.open() for source in sources}
        self._leaves_globe = leaves_globe(predictors.grid)

    def read(self, window: Window) -> Floats:
        """Float32 layers by rows by columns, valid until the next read."""
        layers, target = self._predictors.layers, self._predictors.grid.crop(window)
        size = len(layers) * target.size
        if size > len(self._buffer):  # fresh memory for every tile would cost as much as reading
            self._buffer = np.empty(size, np.float32)
        values = self._buffer[:size].reshape(len(layers), window.height, window.width)
        with gdal_settings():
            for layer, how, out in zip(layers, self._methods, values, strict=True):
                read_onto(layer, self._opened[layer.source], target, how, out)
        if self._leaves_globe:
            values[:, *cells_off_globe(self._predictors.grid, window, values)] = np.nan
        return values

    def close(self) -> None:
        for opened in self._opened.values():
            opened.close()


@dataclass(frozen=True, eq=False)
class _AlignedSource:
    """The values of layers that share a source, on the grid that they were read on."""

    layers: tuple[Layer, ...]
    grid: Grid

    @property
    def address(self) -> str:
        return str(self.layers[0].source.address)

    def open(self) -> "_OpenAligned":
        return _OpenAligned(self, self.layers[0].source.open())


@dataclass(frozen=True)
class _OpenAligned:
    source: _AlignedSource
    opened: OpenSource

    def read(self, band: int, window: Window, out: Floats) -> None:
        layer, grid = self.source.layers[band - 1], self.source.grid
        read_onto(layer, self.opened, grid.crop(window), resampling_for(layer, grid), out)

    def close(self) -> None:
        self.opened.close()


def settled_layers(predictors: Predictors) -> Iterator[Found]:
    """Its layers, to be read among others. They keep their crop, and are not judged again."""
    steps = {series.name: series.steps for series in predictors.timeline.series}
    for name, own in steps.items():
        place, found = predictors.names.index(name), []
        for period, layer in own:
            (one,) = settled_layers(replace(predictors, layers=(layer,), timeline=Timeline()))
            found.append((period, replace(one, settled_at=place)))
        yield replace(found[-1][1], steps=found)
    sharing = defaultdict(list)
    for layer in (one for one in predictors.layers if one.name not in steps):
        sharing[layer.source].append(layer)
    for layers in sharing.values():
        source = _AlignedSource(tuple(layers), predictors.grid)
        for band, layer in enumerate(layers, start=1):
            aligned = Layer(
                layer.name,
                source,
                predictors.grid,
                predictors.tile_shape,
                sidecars=layer.files,
                band=band,
                compressed=layer.compressed,
                time=layer.time,
                categorical=layer.categorical,
                meaning=layer.meaning,
                provenance=layer.provenance,
            )
            place = predictors.names.index(layer.name)
            yield Found(aligned, notices=list(predictors.notices), settled_at=place)
