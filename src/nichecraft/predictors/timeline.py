"""Layers that change with time: which of each series' layers stand for each period of a study."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, listing
from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.periods import Period, extent_of, nearest_periods
from nichecraft.predictors.address import gdal_settings
from nichecraft.predictors.alignment import read_onto, resampling_for
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.points import values_at
from nichecraft.predictors.sources import LayerSource, OpenSource


class Step(NamedTuple):
    period: Period
    layer: Layer


@dataclass(frozen=True)
class Series:
    """One predictor through time."""

    steps: tuple[Step, ...]
    """In order. Several share a period only if they are days of one month."""
    spans: tuple[tuple[int, int], ...]
    """For each period of the timeline, where the steps whose mean it takes start and stop."""

    @property
    def name(self) -> str:
        return self.steps[-1].layer.name

    def layer(self, period: int, grid: Grid) -> Layer:
        return mean_of([step.layer for step in self.steps[slice(*self.spans[period])]], grid)


@dataclass(frozen=True)
class Timeline:
    periods: tuple[Period, ...] = ()
    """In order, and not overlapping. There may be gaps."""
    series: tuple[Series, ...] = ()
    takes_nearest: bool = False
    """Whether a date that no period holds takes the nearest."""

    @classmethod
    def of(cls, steps: Iterable[Sequence[Step]], takes_nearest: bool = False) -> "Timeline":
        """Its periods are the shortest that the series tell apart, where all have a layer.

        With `takes_nearest` it is enough that one has. Each layer's meaning gives its lag and mean.
        """
        if not (steps := list(steps)):
            return cls()
        served = [_served(own) for own in steps]
        ends = sorted({end for own in served for one in own for end in (one.start, one.stop)})
        for first in (one for own in served if (one := next(iter(own))).season):
            # Where a yearly series outlasts a monthly one, the periods are still months.
            every = range(ends[0] + (first.start - ends[0]) % first.months, ends[-1], first.months)
            ends = sorted({*ends, *every}) if takes_nearest and 12 % first.months == 0 else ends
        starts, stops = np.array(ends[:-1]), np.array(ends[1:])
        nearest, holds = zip(
            *(nearest_periods(list(own), starts, stops) for own in served), strict=True
        )
        kept = np.any(holds, axis=0) if takes_nearest else np.all(holds, axis=0)
        if not kept.any():
            raise InputError.of(
                "no_common_period",
                "The dated layers share no period: {extents}. If some of these are one layer, "
                "give its files the same name apart from their dates. If not, let each take its "
                "nearest period: `layers.nearest_period=true`.",
                extents=listing(
                    f"{own[-1].layer.name} covers {extent_of(list(periods))}"
                    for own, periods in zip(steps, served, strict=True)
                ),
            )
        series = []
        for own, spans, at in zip(steps, served, nearest, strict=True):
            in_order = list(spans.values())
            series.append(Series(tuple(own), tuple(in_order[place] for place in at[kept])))
        periods = map(Period, starts[kept].tolist(), stops[kept].tolist())
        return cls(tuple(periods), tuple(series), takes_nearest)

    def select(self, names: Sequence[str]) -> "Timeline":
        """The periods stay, so that their numbers keep their meaning."""
        return replace(self, series=tuple(one for one in self.series if one.name in names))

    def in_seasons(self, seasons: Collection[int]) -> "Timeline":
        """Only the periods of some times of year, which are then numbered anew."""
        kept = [at for at, period in enumerate(self.periods) if period.season in seasons]
        series = (replace(one, spans=tuple(one.spans[at] for at in kept)) for one in self.series)
        return replace(self, periods=tuple(self.periods[at] for at in kept), series=tuple(series))

    def values_at(self, grid: Grid, cells: Ints, periods: Ints) -> Floats:
        """Cells by series. Each layer is read once, at the cells of the periods that take it."""
        order = np.flatnonzero(cells != OFF_GRID)
        order = order[np.lexsort((cells[order], periods[order]))]
        totals = np.zeros((len(self.series), len(order)))
        present, starts = np.unique(periods[order], return_index=True)
        rows_of = np.split(np.arange(len(order)), starts[1:])
        wanted: dict[LayerSource, dict[tuple[int, ...], list[tuple[int, Layer]]]] = {}
        counts = []
        for column, series in enumerate(self.series):
            spans = np.array(series.spans)
            counts.append(np.diff(spans)[periods[order], 0])
            first, stop = spans[present].T
            for at, (_, layer) in enumerate(series.steps):
                if some := tuple(np.flatnonzero((first <= at) & (at < stop)).tolist()):
                    wanted.setdefault(layer.source, defaultdict(list))[some].append((column, layer))
        with gdal_settings():
            for source, by_periods in wanted.items():
                with closing(source.open()) as opened:
                    for some, takers in by_periods.items():
                        columns, layers = zip(*takers, strict=True)
                        rows = np.concatenate([rows_of[at] for at in some])
                        found = values_at(layers, opened, grid, cells[order[rows]])
                        for column, own in zip(columns, found, strict=True):
                            totals[column, rows] += own
        values = np.full((len(cells), len(self.series)), np.nan, np.float32)
        values[order] = (totals / counts).T
        return values


def _served(steps: Sequence[Step]) -> dict[Period, tuple[int, int]]:
    """The periods that a series has values for after its lag and mean, and the steps of each."""
    layer, spans, start = steps[-1].layer, {}, 0
    for period, sharing in groupby(step.period for step in steps):
        stop = start + len(list(sharing))
        spans[period] = (stop - 1 if layer.categorical else start), stop
        start = stop
    lag, count = layer.meaning.lag, layer.meaning.mean_over
    slots = _without_gaps(list(spans), lag)
    served = {}
    for at in range(lag + count - 1, len(slots)):
        taken = slots[at - lag - count + 1 : at - lag + 1]
        if all(period in spans for period in taken):
            served[slots[at]] = spans[taken[0]][0], spans[taken[-1]][1]
    if not served:
        raise InputError.of(
            "series_too_short",
            "A mean over {count} periods needs that many in a row, which {name} lacks. Lower "
            "`layers.mean_over`.",
            count=count,
            name=layer.name,
        )
    return served


def _without_gaps(periods: list[Period], more: int) -> list[Period]:
    """Each gap is cut into periods as long as the one before it, and `more` follow the last."""
    end = periods[-1].stop + more * periods[-1].months
    return [
        Period(start, min(start + period.months, following.start))
        for period, following in pairwise([*periods, Period(end, end)])
        for start in range(period.start, following.start, period.months)
    ]


def mean_of(layers: Sequence[Layer], grid: Grid) -> Layer:
    """Empty wherever any of them is: a mean of the rest would be one of other seasons or years."""
    last = layers[-1]
    if len(layers) == 1:
        return last
    return Layer(
        last.name,
        _MeanSource(tuple(layers), grid),
        grid,
        (last.block_shape[0], grid.width) if last.is_striped else last.block_shape,
        sidecars=tuple(dict.fromkeys(file for layer in layers for file in layer.files)),
        meaning=last.meaning,
        provenance=last.provenance,
    )


@dataclass(frozen=True, eq=False)
class _MeanSource:
    layers: tuple[Layer, ...]
    grid: Grid

    @property
    def address(self) -> str:
        return str(self.layers[-1].source.address)

    def open(self) -> "_OpenMean":
        sources = {layer.source for layer in self.layers}
        return _OpenMean(self, {source: source.open() for source in sources})


@dataclass(frozen=True)
class _OpenMean:
    source: _MeanSource
    opened: Mapping[LayerSource, OpenSource] = field(repr=False)

    def read(self, band: int, window: Window, out: Floats) -> None:
        grid, layers, total = self.source.grid, self.source.layers, np.zeros(out.shape)
        for layer in layers:
            how = resampling_for(layer, grid)
            read_onto(layer, self.opened[layer.source], grid.crop(window), how, out)
            total += out
        out[:] = total / len(layers)

    def close(self) -> None:
        for opened in self.opened.values():
            opened.close()
