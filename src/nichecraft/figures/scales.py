"""Limits, ticks and legends, which a figure has however it is drawn."""

import re
import textwrap
from functools import lru_cache
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.figures import Map, Marks, Plot, Series, colours
from nichecraft.geo.grid import Grid
from nichecraft.geo.outlines import outlines_within
from nichecraft.geo.sphere import wrap_longitude

Ticks = list[tuple[float, str]]
# No one scale holds across a map of half the world.
_LONGEST_BAR_KM = 2500
_LONGEST_SLANTED_NAME = 16


def number(value: float) -> str:
    """Three significant digits, without an exponent where people expect none."""
    if not np.isfinite(value):
        return "–"
    rounded = float(f"{value:.3g}") + 0.0
    text = f"{value:,.0f}" if 1000 <= abs(rounded) < 1e9 else f"{rounded:g}"
    return text.replace("-", "−")


def ticks(low: float, high: float, count: float) -> Floats:
    """About `count` round values between two others."""
    rough = (high - low) / count
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[np.abs(np.log(steps / rough)).argmin()]
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step + 0.0


def labelled_ticks(low: float, high: float, count: int) -> Ticks:
    return [(mark, _tick(mark)) for mark in ticks(low, high, count)]


def degrees(value: float, sides: str) -> str:
    """`sides` is "EW" or "NS"."""
    return f"{abs(value):.6g}°{sides[int(value < 0)] if 0 < abs(value) < 180 else ''}"


def wrapped(label: str, width: int, most_lines: int = 3) -> list[str]:
    """In lines, with a short bracket such as "(bio12, mm)" kept on one."""
    glued = re.sub(r"\([^()]{,22}\)", lambda found: found[0].replace(" ", "\0"), label)
    lines = textwrap.wrap(glued, width, max_lines=most_lines, placeholder="…")
    return [line.replace("\0", " ") for line in lines]


def is_sideways(plot: Plot) -> bool:
    """Whether its categories run down the side, because their names are too long for the foot."""
    longest = max(map(len, plot.categories), default=0)
    return longest > _LONGEST_SLANTED_NAME and all(one.upper is None for one in plot.series)


class PlotScales:
    """On a logarithmic axis, `x_limits` and the measures of bars are powers of ten."""

    def __init__(self, plot: Plot, x_margin: float) -> None:
        self.plot = plot
        self.legend = colours.by_label([(series.label, series.colour) for series in plot.series])
        self._bars = [series for series in plot.series if series.style == "bars"]
        xs = np.concatenate([series.x for series in plot.series]).astype(float)
        xs = self.along(xs[xs > 0] if plot.log_x else xs)
        ys = np.concatenate([y for s in plot.series for y in (s.y, s.upper) if y is not None])
        self._gap = self._gap_between_bars()
        self.x_limits = limits_of(np.append(xs - self._gap / 2, xs + self._gap / 2), x_margin)
        self.y_limits = plot.y_range or limits_of(np.append(ys, 0) if self._bars else ys, 0.05)

    def along(self, x: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log10(x) if self.plot.log_x else np.asarray(x)

    def colour(self, series: Series) -> str:
        return series.colour or self.legend.get(series.label, colours.GREY)

    def bar(self, series: Series) -> tuple[float, float]:
        """How far its bars are moved aside for those of other series, and how wide they are."""
        side_by_side = [one for one in self._bars if one.label] if series.label else [series]
        width = 0.85 * self._gap / len(side_by_side)
        return (side_by_side.index(series) - (len(side_by_side) - 1) / 2) * width, width

    def x_ticks(self, count: int, most_categories: int) -> Ticks:
        plot = self.plot
        if plot.categories:
            every = -(-len(plot.categories) // most_categories)
            return [(float(at), name) for at, name in enumerate(plot.categories)][::every]
        marks = _log_ticks(*self.x_limits) if plot.log_x else ticks(*self.x_limits, count)
        is_year = "year" in plot.x_label.casefold()
        return [(mark, f"{mark:g}" if is_year else _tick(mark)) for mark in marks]

    def _gap_between_bars(self) -> float:
        if self.plot.categories:
            return 1.0
        if not self._bars:
            return 0.0
        places = np.unique(np.concatenate([self.along(1.0 * bars.x) for bars in self._bars]))
        gap = np.diff(places).min(initial=np.inf)
        return 1.0 if gap == np.inf else gap


class MapScales:
    def __init__(self, figure: Map) -> None:
        self.figure = figure
        grid = figure.grid
        middle = grid.place_at([grid.height / 2], [grid.width / 2])
        cell_width, cell_height = (float(side[0]) for side in grid.cell_sides(*middle))
        self.width_km = grid.width * cell_width / 1000
        ratio = grid.width * cell_width / (grid.height * cell_height)
        self.aspect = float(np.nan_to_num(ratio, nan=1.0))
        """Its width over its height, on the ground in its middle."""
        self._marks = colours.by_label(
            [(marks.label, marks.colour) for marks in figure.marks], dict(figure.classes).values()
        )
        self.legend = dict(figure.classes) | self._marks

    def colour(self, marks: Marks) -> str:
        return marks.colour or self._marks.get(marks.label, colours.GREY)

    def scale_bar(self) -> tuple[float, str] | None:
        """Its share of the map's width, and its label."""
        if not np.isfinite(self.width_km):
            return None
        km = ticks(0, self.width_km, 6)[1]
        return (km / self.width_km, f"{number(km)} km") if km < _LONGEST_BAR_KM else None


def colour_limits(figure: Map) -> tuple[float, float]:
    """The values at the two ends of a map's ramp."""
    if figure.limits:
        return figure.limits
    low, high = limits_of(np.asarray(figure.values, dtype=np.float32), 0.0)
    if figure.palette == "diverging":
        return -max(-low, high), max(-low, high)
    return low, high


@lru_cache(maxsize=8)
def borders(grid: Grid, pixels: int) -> list[Floats]:
    """Coasts and borders, as fine as a picture of so many pixels across can show."""
    lattice = np.meshgrid(np.linspace(0, grid.height, 9), np.linspace(0, grid.width, 9))
    longitude, latitude = grid.place_at(*lattice)
    known = np.isfinite(longitude) & np.isfinite(latitude)
    longitude = wrap_longitude(longitude[known], np.nan_to_num(longitude[4, 4]) - 180)
    west, east = longitude.min(), longitude.max()
    if grid.is_geographic:
        west, _, east, _ = grid.bounds
    south, north = latitude[known].min(), latitude[known].max()
    pixel = max(east - west, north - south) / pixels
    return list(outlines_within(float(west), float(south), float(east), float(north), pixel))


def limits_of(values: Floats, margin: float) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    pad = (high - low) * margin if high - low > 1e-9 * abs(high) else max(abs(high) / 10, 0.5)
    return low - pad if low else 0.0, high + pad


def _tick(value: float) -> str:
    text = f"{value / 1e6:g}M" if abs(value) >= 1e6 else f"{value:,.6g}"
    return text.replace("-", "−")


def _log_ticks(low: float, high: float) -> list[float]:
    factors = (1, 2, 5) if high - low < 3 else (1,)
    marks = [
        factor * 10.0**power for power in range(int(low) - 1, int(high) + 1) for factor in factors
    ]
    return [mark for mark in marks if low <= np.log10(mark) <= high]
