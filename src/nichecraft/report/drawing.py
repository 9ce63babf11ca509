"""Figures as inline SVG.

A report may hold thousands. A template fills one in a millisecond or two, where a plotting
library takes a tenth of a second, and the result stays sharp in print and in a paper.
"""

import base64
import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from nichecraft.arrays import Floats
from nichecraft.figures import Map, Plot, colours
from nichecraft.figures.scales import (
    MapScales,
    PlotScales,
    borders,
    colour_limits,
    degrees,
    is_sideways,
    labelled_ticks,
    ticks,
    wrapped,
)
from nichecraft.geo.grid import Grid
from nichecraft.geo.sphere import wrap_longitude

_MAP_SIDE, _SMALL_MAP_SIDE = 520, 260
_MOST_MARKS = 1500
_LEVELS = 255


def plot_layout(plot: Plot, small: bool = False) -> dict[str, Any]:
    """Everything that the template needs to draw a plot, in pixels."""
    sideways = is_sideways(plot) and not small
    foot = wrapped(plot.y_label if sideways else plot.x_label, 30 if small else 70)
    width, height = (230, 170) if small else (520, 300)
    slanted = 7 * max(map(len, plot.categories), default=0) * len(plot.categories) > width - 50
    left, right, top, bottom = 34 if small else 58, width - 22, 8, height - (92 if slanted else 40)
    if sideways:
        names = [wrapped(name, 38, 2) for name in plot.categories]
        left = 12 + round(6.8 * max(len(line) for lines in names for line in lines))
        bottom = top + (6 + 14 * max(map(len, names))) * len(names)
        height, slanted = bottom + 40, False
    height += 14 * max(len(foot) - 1, 0)
    x_ends, y_ends = ((top, bottom), (left, right)) if sideways else ((left, right), (bottom, top))
    scales = PlotScales(plot, 0.0 if small else 0.03)
    pixels_per_unit = np.ptp(x_ends) / np.ptp(scales.x_limits)

    def x_of(values: Any) -> Floats:
        return np.interp(scales.along(values), scales.x_limits, x_ends)

    def y_of(values: Any) -> Floats:
        return np.interp(values, scales.y_limits, y_ends)

    shapes = []
    for series in plot.series:
        known = np.isfinite(series.x) & np.isfinite(series.y)
        x, y, thickness = x_of(series.x[known]), y_of(series.y[known]), 2.0
        across, down = (y, x) if sideways else (x, y)
        if series.style == "bars":
            offset, thickness = (pixels_per_unit * measure for measure in scales.bar(series))
            bar = "M{zero:.1f} {0:.1f}H{1:.1f}" if sideways else "M{0:.1f} {zero:.1f}V{1:.1f}"
            zero = y_of(0)
            ends = zip(x + offset, y, strict=True)
            path = "".join(bar.format(at, end, zero=zero) for at, end in ends if end != zero)
        elif series.style == "points":
            path, thickness = _dots(across, down), 7 if len(x) < 100 else 4
        elif series.upper is not None:
            path = _line(np.append(x, x[::-1]), np.append(y, y_of(series.upper[known])[::-1])) + "Z"
        else:
            path = _line(across, down)
        colour = scales.colour(series)
        shapes.append(
            {"style": series.style, "path": path, "colour": colour, "width": round(thickness, 1)}
        )

    along = [(x_of(at), text) for at, text in scales.x_ticks(3 if small else 6, width // 16)]
    values = [(y_of(at), text) for at, text in labelled_ticks(*scales.y_limits, 2 if small else 5)]
    beside = [(at, [text]) for at, text in values]
    if sideways:
        along, beside = values, [(x_of(at), lines) for at, lines in enumerate(names)]
    return {
        "width": width,
        "height": height,
        "box": (left, right, top, bottom),
        "slanted": slanted,
        "shapes": shapes,
        "legend": scales.legend if len(scales.legend) > 1 else {},
        "x_ticks": [(round(float(at), 1), text) for at, text in along],
        "y_ticks": [(round(float(at), 1), lines) for at, lines in beside],
        "foot": foot,
        "side": "" if small or sideways else plot.y_label,
    }


class _Frame(NamedTuple):
    """A map's ground, and its size in pixels."""

    grid: Grid
    width: int
    height: int

    def pixels(self, places: Floats) -> tuple[Floats, Floats]:
        with np.errstate(invalid="ignore"):
            row, col = self.grid.position(*places.T)
            return col * self.width / self.grid.width, row * self.height / self.grid.height

    def lines(self, rings: Iterable[Floats]) -> str:
        return "".join(_visible_line(*self.pixels(ring), self.width, self.height) for ring in rings)


@lru_cache(maxsize=16)
def _borders(frame: _Frame, side: int) -> str:
    return frame.lines(borders(frame.grid, side))


def map_layout(figure: Map, small: bool = False) -> dict[str, Any]:
    """Everything that the template needs to draw a map, in pixels."""
    grid, scales = figure.grid, MapScales(figure)
    aspect, side = scales.aspect, _SMALL_MAP_SIDE if small else _MAP_SIDE
    width, height = (round(side * min(ratio, 1)) or 1 for ratio in (aspect, 1 / aspect))

    frame = _Frame(grid, width, height)
    dots = [
        {
            "path": _dots(*frame.pixels(marks.places[:: len(marks.places) // _MOST_MARKS + 1])),
            "colour": scales.colour(marks),
            "faint": marks.faint,
            "size": 2.5 if marks.faint or len(marks.places) > 400 else 5,
        }
        for marks in figure.marks
    ]
    bar = scales.scale_bar()
    layout = {
        "width": width,
        "height": height,
        "borders": _borders(frame, side),
        "area": frame.lines(figure.outlines),
        "dots": dots,
        "legend": scales.legend,
        "scale_bar": (round(bar[0] * width), bar[1]) if bar else None,
        "graticule": _graticule(grid, width, height)
        if grid.is_geographic and not small
        else ([], []),
    }
    if figure.values is not None:
        layout |= picture(figure)
    if figure.hatched is not None and (figure.hatched > 0).any():
        layout["hatching"] = _hatching(figure.hatched > 0, width, height)
    return layout


def picture(figure: Map) -> dict[str, Any]:
    values = np.asarray(figure.values, dtype=np.float32)
    known = np.isfinite(values)
    if figure.palette == "classes":
        palette = colours.rgb([colour for _, colour in figure.classes])
        return {"image": _png(np.where(known, values, _LEVELS), palette)}
    low, high = colour_limits(figure)
    # Sixty-four steps look continuous, and make a far smaller file than 255.
    level = np.where(known, np.rint(63 * ((values - low) / (high - low)).clip(0, 1)), _LEVELS)
    return {
        "image": _png(level, colours.ramp(figure.palette, np.linspace(0, 1, 64))),
        "limits": (low, high),
        "ramp": colours.RAMPS[figure.palette].split(),
        "ramp_ticks": [
            ((mark - low) / (high - low), text) for mark, text in labelled_ticks(low, high, 4)
        ],
    }


def _hatching(novel: Any, width: int, height: int) -> str:
    stretched = np.asarray(Image.fromarray(novel).resize((width, height), Image.Resampling.NEAREST))
    # A dark stripe beside a light one shows on any colour.
    stripe = np.add.outer(np.arange(height), np.arange(width)) % 6
    return _png(
        np.where(stretched & (stripe < 2), stripe, _LEVELS), colours.rgb(["#1c2127", "#ffffff"])
    )


def _png(levels: Any, palette: Any) -> str:
    image, file = Image.fromarray(levels.astype(np.uint8)), io.BytesIO()
    image.putpalette(palette.tobytes().ljust(768, b"\xff"))
    image.save(file, "PNG", transparency=_LEVELS)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _graticule(grid: Grid, width: int, height: int) -> tuple[list[Any], list[Any]]:
    left, bottom, right, top = grid.bounds
    return (
        [
            (round((x - left) / (right - left) * width), degrees(float(wrap_longitude(x)), "EW"))
            for x in ticks(left, right, max(width // 130, 1))
        ],
        [
            (round((top - y) / (top - bottom) * height), degrees(float(y), "NS"))
            for y in ticks(bottom, top, max(height // 130, 1))
        ],
    )


def _line(x: Floats, y: Floats) -> str:
    points = " ".join(f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
    return f"M{points}" if points else ""


def _dots(x: Floats, y: Floats) -> str:
    known = np.isfinite(x) & np.isfinite(y)
    points = zip(*(axis[known].round().astype(int).tolist() for axis in (x, y)), strict=True)
    return "".join(f"M{a} {b}h0" for a, b in sorted(set(points)))


def _visible_line(x: Floats, y: Floats, width: int, height: int) -> str:
    """A path in whole pixels, broken where it jumps round the globe or strays far off the map."""
    near = np.flatnonzero(
        (np.abs(x - width / 2) < 3 * width) & (np.abs(y - height / 2) < 3 * height)
    )
    points = np.column_stack([x[near], y[near]]).round().astype(int)
    breaks = np.flatnonzero((np.diff(near) > 1) | (np.abs(np.diff(points[:, 0])) > 0.9 * width)) + 1
    path = ""
    for part in np.split(points, breaks):
        steps = np.diff(part, axis=0)
        steps = steps[steps.any(axis=1)]
        if len(steps) > 2:
            moves = " ".join(map(str, steps.ravel().tolist())).replace(" -", "-")
            path += f"M{part[0, 0]} {part[0, 1]}l{moves}"
    return path
