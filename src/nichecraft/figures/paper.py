"""Figures drawn with matplotlib, on a notebook's axes or as files for a journal."""

import io
import itertools
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox, offset_copy
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from nichecraft.arrays import Floats, Mask
from nichecraft.figures import Figure, Map, Plot, Series, Sheet, colours
from nichecraft.figures.scales import (
    MapScales,
    PlotScales,
    Ticks,
    borders,
    colour_limits,
    degrees,
    is_sideways,
    labelled_ticks,
    limits_of,
    ticks,
    wrapped,
)
from nichecraft.geo.grid import Grid
from nichecraft.geo.sphere import wrap_longitude

_MM = 1 / 25.4
ONE_COLUMN, TWO_COLUMNS = 85 * _MM, 175 * _MM
_TALLEST = 220 * _MM
_JOURNAL_STYLE = {
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "hatch.linewidth": 0.4,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    # Text stays text, in fonts that publishers accept.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "nichecraft",
}
_UNDATED = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
_INK, _HATCH = "#1c2127", "//////"
_LATTICE_SIDE = 200
_WIDE = 1.7
"""A map that is this many times as wide as high gets twice the room."""
_LONGEST_NAME, _LONGEST_IN_PANELS = 30, 16
Keys = dict[str, Any]
"""A legend: its artists by their labels."""


def shown(panels: Sequence[Figure], axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw on these axes, one for each panel, or else on a new figure of pyplot's."""
    if axes is not None:
        _draw(panels, axes)
        return list(axes)
    from matplotlib import pyplot

    # Type on a screen is larger than in a journal.
    sheet = Sheet("", "", tuple(panels))
    width, height = inches_of(sheet)
    scale = 1.7 if width == ONE_COLUMN else 1.4
    figure = pyplot.figure(figsize=(scale * width, scale * height), layout="compressed")
    return _lay_out(sheet, figure)


def file_content(sheet: Sheet, format: str, dpi: int) -> bytes:
    """A figure of one or two columns' width, whatever style the user has given matplotlib."""
    with style.context(["default", _JOURNAL_STYLE]):
        width, height = inches_of(sheet)
        figure = matplotlib.figure.Figure((width, min(height, _TALLEST)), layout="compressed")
        _lay_out(sheet, figure)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for legend in figure.legends:  # the layout leaves it at the foot, however low the maps are
            foot = Bbox.union([ax.get_tightbbox() or ax.bbox for ax in figure.axes]).y0
            legend.set_loc("upper center")
            legend.set_bbox_to_anchor((0.5, foot / figure.bbox.height), figure.transFigure)
        used, content = figure.get_tightbbox(), io.BytesIO()
        page = Bbox.from_extents(0, used.y0 - _MM, width, used.y1 + _MM)
        figure.savefig(content, format=format, dpi=dpi, bbox_inches=page, metadata=_UNDATED[format])
    return content.getvalue()


def inches_of(sheet: Sheet) -> tuple[float, float]:
    """In inches. The height may be more than is used."""
    panels = sheet.panels
    first, (rows, columns) = panels[0], _shape_of(sheet)
    if isinstance(first, Map):
        aspect = MapScales(first).aspect
        width = TWO_COLUMNS if len(panels) > 1 or aspect > _WIDE else ONE_COLUMN
        return width, min(rows * (width / columns / aspect + 0.3) + 0.9, _TALLEST)
    names = [name for plot in panels if isinstance(plot, Plot) for name in plot.categories]
    longest = max(map(len, names), default=0)
    if len(panels) > 1:
        foot = max(len(plot.x_label) for plot in panels if isinstance(plot, Plot)) // 20
        return TWO_COLUMNS, rows * (
            1.45 + 0.05 * min(longest, _LONGEST_IN_PANELS) + 0.12 * foot
        ) + 0.4
    legend = len(PlotScales(first, 0).legend)
    if is_sideways(first):
        return TWO_COLUMNS, min(0.8 + 0.2 * len(names) + 0.12 * legend, _TALLEST)
    width = TWO_COLUMNS if len(names) > 16 else ONE_COLUMN
    return width, 2.5 + 0.035 * min(longest, _LONGEST_NAME) + 0.12 * legend


def _shape_of(sheet: Sheet) -> tuple[int, int]:
    if sheet.columns:
        return max(sheet.places) // sheet.columns + 1, sheet.columns
    return _shape(sheet.panels)


def _shape(panels: Sequence[Figure]) -> tuple[int, int]:
    first, count = panels[0], len(panels)
    aspect = MapScales(first).aspect if isinstance(first, Map) else 1
    columns = 4 if count in (7, 8) or count > 9 else 3
    if aspect < 0.5:
        columns = 6
    elif count == 4 or aspect > _WIDE:
        columns = 2
    return -(-count // columns), min(columns, count)


def _lay_out(sheet: Sheet, figure: matplotlib.figure.Figure) -> list[Axes]:
    panels, (rows, columns) = sheet.panels, _shape_of(sheet)
    places = sheet.places or range(len(panels))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in places]
    if len(panels) == 1:
        _draw(panels, axes)
        return axes
    keys: Keys = {}
    on_one_ramp = [panel for panel in panels if isinstance(panel, Map) and panel.limits]
    for at, (panel, ax) in enumerate(zip(panels, axes, strict=True)):
        title = f"({_letters(at)})"
        if isinstance(panel, Map):
            keys |= _draw_map(panel, ax, small=True)
            title = "\n".join(
                wrapped(f"{title} {panel.caption}", _letters_across(panel, rows, columns), 6)
            )
            if _has_ramp(panel) and not on_one_ramp:
                _ramp([panel], ax, 0.05)
        else:
            keys |= _draw_plot(panel, ax, columns)
        ax.set_title(_literal(title), loc="left", pad=3)
        if (
            places[at] % columns
            and places[at] - 1 in places
            and _same_y_axis(panel, panels[at - 1])
        ):
            ax.tick_params(labelleft=False)
            ax.set_ylabel("")
    if on_one_ramp:
        rightmost = max(range(len(axes)), key=lambda at: places[at] % columns)
        _ramp(on_one_ramp, axes[rightmost], 0.05)
    if keys:
        _legend(figure, keys, loc="outside lower center", ncols=_across(keys, TWO_COLUMNS))
    return axes


def _draw(panels: Sequence[Figure], axes: Sequence[Axes]) -> None:
    """Each panel by itself. Only the last has the legend."""
    keys: Keys = {}
    for panel, ax in zip(panels, axes, strict=True):
        if isinstance(panel, Plot):
            keys |= _draw_plot(panel, ax, _shape(panels)[1])
            continue
        keys |= _draw_map(panel, ax, small=False)
        if _has_ramp(panel):
            _ramp([panel], ax, 0.035)
    if not keys:
        return
    ax = axes[-1]
    figure: Any = ax.figure
    # The legend goes under whatever hangs below the axes.
    whole = ax.get_tightbbox() or ax.bbox
    below = offset_copy(ax.transAxes, figure, y=(whole.y0 - ax.bbox.y0) / figure.dpi)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    _legend(ax, keys, ncols=_across(keys, 1.1 * ax.bbox.width / figure.dpi), **place)


def _draw_plot(plot: Plot, ax: Axes, columns: int) -> Keys:
    """`columns` is how many plots stand side by side."""
    scales, keys, small = PlotScales(plot, 0.03), {}, columns > 1
    sideways = is_sideways(plot) and not small
    for series in plot.series:
        artist = _draw_series(series, scales, ax, sideways)
        if series.label and (series.label not in keys or series.style != "band"):
            keys[series.label] = artist
    ax.spines[["top", "right"]].set_visible(False)
    keys = keys if len(keys) > 1 else {}
    low, high = scales.x_limits
    if sideways:
        names = scales.x_ticks(0, len(plot.categories))
        _set_ticks(ax.yaxis, [(at, _shortened(name, 70)) for at, name in names])
        _set_ticks(ax.xaxis, labelled_ticks(*scales.y_limits, 4))
        ax.set(xlim=scales.y_limits, ylim=(high, low), xlabel=_literal(plot.y_label))
        return keys
    if plot.log_x:
        ax.set_xscale("log")
        low, high = 10**low, 10**high
    x_ticks = scales.x_ticks(3 if small else 5, 14 if small else 48)
    most = _LONGEST_IN_PANELS if small else _LONGEST_NAME
    x_ticks = [(at, _shortened(text, most)) for at, text in x_ticks]
    _set_ticks(ax.xaxis, x_ticks)
    _set_ticks(ax.yaxis, labelled_ticks(*scales.y_limits, 4))
    ax.set(xlim=(low, high), ylim=scales.y_limits)
    ax.set_xlabel(_literal("\n".join(wrapped(plot.x_label, 100 // max(columns, 2), 4))))
    ax.set_ylabel(_literal(textwrap.fill(plot.y_label, 20 if small else 32)))
    longest = max((len(text) for _, text in x_ticks), default=0)
    if (longest + 1) * len(x_ticks) > 104 / max(columns, 2):
        for label in ax.get_xticklabels():
            label.set(rotation=90 if small else 45, rotation_mode="anchor", ha="right", va="center")
    return keys


def _draw_series(series: Series, scales: PlotScales, ax: Axes, sideways: bool) -> Any:
    known, colour = np.isfinite(series.x) & np.isfinite(series.y), scales.colour(series)
    x, y = series.x[known], series.y[known]
    if series.style == "bars":
        offset, width = scales.bar(series)
        sides = scales.along(1.0 * x) + offset + np.array([[-width / 2], [width / 2]])
        left, right = 10**sides if scales.plot.log_x else sides
        bars = ax.barh if sideways else ax.bar
        bars(left, y, right - left, align="edge", color=colour, linewidth=0)
        return Patch(color=colour)
    if sideways:
        x, y = y, x
    if series.upper is not None:
        return ax.fill_between(x, y, series.upper[known], color=colour, alpha=0.22, linewidth=0)
    if series.style == "points":
        size = matplotlib.rcParams["lines.markersize"] * (1 if len(x) < 100 else 0.6)
        return ax.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.85)[0]
    return ax.plot(x, y, "--" if series.style == "dashed" else "-", color=colour)[0]


def _draw_map(figure: Map, ax: Axes, small: bool) -> Keys:
    """In the coordinates of its grid, so that a user can add to it."""
    grid, scales = figure.grid, MapScales(figure)
    left, bottom, right, top = grid.bounds
    keys: Keys = {
        name: Patch(facecolor=colour, edgecolor=colours.GREY, linewidth=0.4)
        for name, colour in figure.classes
    }
    ax.set_facecolor(colours.SEA)
    if figure.values is not None:
        _draw_values(figure, ax)
    if figure.hatched is not None and (figure.hatched > 0).any():
        _hatch(figure.hatched > 0, grid, ax)
        keys["novel conditions"] = Patch(
            facecolor="#dfe3e6", edgecolor=_INK, hatch=_HATCH, linewidth=0
        )
    coasts = _projected(borders(grid, 1000), grid)
    ax.add_collection(LineCollection(coasts, colors=colours.GREY, linewidths=0.35))
    if figure.outlines:
        dashes: Keys = {"color": colours.CALIBRATION_AREA, "linewidth": 0.9, "linestyle": "--"}
        rings = _projected(figure.outlines, grid)
        ax.add_collection(LineCollection(rings, **dashes))
        x, y = np.vstack(rings).T
        if ((left < x) & (x < right) & (bottom < y) & (y < top)).any():
            keys["calibration area"] = Line2D([], [], **dashes)
    for marks in figure.marks:
        size = 0.45 if marks.faint else 0.55 if len(marks.places) > 400 else 0.8
        (dots,) = ax.plot(
            *grid.project(*marks.places.T),
            "o",
            color=scales.colour(marks),
            markersize=size * matplotlib.rcParams["lines.markersize"],
            markeredgecolor=_INK,
            markeredgewidth=0 if marks.faint else 0.35,
            alpha=0.5 if marks.faint else 1,
        )
        if marks.label:
            keys[marks.label] = dots
    _graticule(grid, ax, scales.aspect, 2.5 if small else 4)
    ax.set(xlim=(left, right), ylim=(bottom, top))
    ax.set_aspect((right - left) / (top - bottom) / scales.aspect)
    if bar := scales.scale_bar():
        _scale_bar(*bar, ax)
    return keys


def _draw_values(figure: Map, ax: Axes) -> None:
    left, bottom, right, top = figure.grid.bounds
    ramp: Any
    if figure.palette == "classes":
        ramp = ListedColormap([colour for _, colour in figure.classes])
        low, high = -0.5, len(figure.classes) - 0.5
    else:
        stops = colours.RAMPS[figure.palette].split()
        ramp = LinearSegmentedColormap.from_list(figure.palette, stops)
        low, high = colour_limits(figure)
    values, extent = np.asarray(figure.values, dtype=np.float32), (left, right, bottom, top)
    ax.imshow(values, ramp, vmin=low, vmax=high, extent=extent, interpolation="nearest")


def _has_ramp(figure: Map) -> bool:
    return figure.values is not None and figure.palette != "classes"


def _ramp(maps: Sequence[Map], ax: Axes, width: float) -> None:
    """Beside `ax`. It ends in a point where the maps' values pass its limit."""
    low, high = colour_limits(maps[0])
    is_under = any(np.any(np.asarray(one.values) < low) for one in maps)
    is_over = any(np.any(np.asarray(one.values) > high) for one in maps)
    bar = ax.figure.colorbar(
        ax.images[-1],
        ax.inset_axes((1 + 0.8 * width, 0, width, 1)),
        label=_literal(maps[0].label),
        extend=("neither", "min", "max", "both")[is_under + 2 * is_over],
    )
    _set_ticks(bar.ax.yaxis, labelled_ticks(low, high, 4))


def _hatch(novel: Mask, grid: Grid, ax: Axes) -> None:
    """From a lattice that is finer than coarse cells, whose corners a contour would cut off."""
    left, bottom, right, top = grid.bounds
    shares = np.linspace(0, 1, 3 * _LATTICE_SIDE)
    rows, cols = ((shares * side).astype(int).clip(max=side - 1) for side in novel.shape)
    x, y = left + shares * (right - left), top - shares * (top - bottom)
    # One of the two shows on any colour.
    for colour, hatch in ((_INK, _HATCH), ("white", _HATCH.replace("/", "\\"))):
        hatched = ax.contourf(
            x, y, novel[np.ix_(rows, cols)], [0.5, 2], colors="none", hatches=[hatch]
        )
        hatched.set(edgecolor=colour, linewidth=0)


def _projected(rings: Sequence[Floats], grid: Grid) -> list[Floats]:
    """Lines in the grid's coordinates, broken where they jump round the globe."""
    left, _, right, _ = grid.bounds
    lines = []
    for ring in rings:
        with np.errstate(invalid="ignore"):
            points = np.column_stack(grid.project(*ring.T))
            jumps = np.flatnonzero(np.abs(np.diff(points[:, 0])) > 0.9 * (right - left))
        lines += np.split(points, jumps + 1)
    return lines


def _graticule(grid: Grid, ax: Axes, aspect: float, count: float) -> None:
    """Ticks where meridians and parallels meet the frame. On a projection, the lines as well."""
    left, bottom, right, top = grid.bounds
    x, y = np.linspace(left, right, _LATTICE_SIDE), np.linspace(top, bottom, _LATTICE_SIDE)
    longitude: Floats
    latitude: Floats
    longitude, latitude = np.meshgrid(x, y)
    if not grid.is_geographic:
        longitude, latitude = grid.place_at(
            (top - latitude) / grid.cell_height, (longitude - left) / grid.cell_width
        )
        middle = np.nan_to_num(longitude[_LATTICE_SIDE // 2, _LATTICE_SIDE // 2])
        with np.errstate(invalid="ignore"):
            longitude = wrap_longitude(longitude, middle - 180)
    west, east = limits_of(longitude, 0)
    meridians = ticks(west, east, max(count * min(aspect, 1.5), 1))
    if east - west > 200:  # much of the globe, or round a pole
        step = 60 if grid.is_geographic else 30
        meridians = np.arange(np.ceil(west / step) * step, east, step)
    parallels = ticks(*limits_of(latitude, 0), count)
    eastings = _crossings(meridians, longitude[-1], x)
    _set_ticks(ax.xaxis, [(at, degrees(float(wrap_longitude(one)), "EW")) for at, one in eastings])
    northings = _crossings(parallels, latitude[:, 0], y)
    _set_ticks(ax.yaxis, [(at, degrees(one, "NS")) for at, one in northings])
    if not grid.is_geographic:
        off_the_seam = np.where(np.abs(longitude - middle) < 170, longitude, np.nan)
        for angles, levels in ((off_the_seam, meridians), (latitude, parallels)):
            ax.contour(x, y, angles, levels, colors=colours.GREY, linewidths=0.3, linestyles=":")


def _crossings(levels: Floats, angles: Floats, edge: Floats) -> list[tuple[float, float]]:
    """Where along an edge of the frame its angles pass each level, and that level."""
    found = []
    for level, at in itertools.product(levels.tolist(), range(len(edge) - 1)):
        first, second = angles[at : at + 2]
        if min(first, second) <= level < max(first, second) and abs(second - first) < 180:
            share = (level - first) / (second - first)
            found.append((edge[at] + share * (edge[at + 1] - edge[at]), level))
    return found


def _scale_bar(share: float, label: str, ax: Axes) -> None:
    size = {"size": matplotlib.rcParams["xtick.labelsize"]}
    bar = AnchoredSizeBar(
        ax.transAxes, share, label, "lower left", 0.25, 0.3, label_top=True, fontproperties=size
    )
    bar.patch.set(alpha=0.8, linewidth=0)
    ax.add_artist(bar)


def _same_y_axis(one: Figure, other: Figure) -> bool:
    if isinstance(one, Map) and isinstance(other, Map):
        return one.grid == other.grid
    return (
        isinstance(one, Plot)
        and isinstance(other, Plot)
        and one.y_range is not None
        and one.y_range == other.y_range
    )


def _set_ticks(axis: Any, marks: Ticks) -> None:
    axis.set_ticks([at for at, _ in marks], [_literal(text) for _, text in marks])
    axis.set_ticks([], minor=True)


def _legend(owner: Any, keys: Keys, **place: Any) -> None:
    labels = list(map(_literal, keys))
    spacing = {"columnspacing": 1.2, "handlelength": 1.6, "handletextpad": 0.5}
    owner.legend(list(keys.values()), labels, frameon=False, **spacing, **place)


def _across(keys: Keys, inches: float) -> int:
    """The columns of a legend that fits a width in the fewest rows."""
    points = FontProperties(size=matplotlib.rcParams["legend.fontsize"])
    room = 72 * inches / points.get_size_in_points()
    widths = np.array([0.52 * len(label) + 3.1 for label in keys])
    for columns in range(len(keys), 1, -1):
        if sum(part.max() for part in np.array_split(widths, columns)) <= room:
            rows = -(-len(keys) // columns)
            return -(-len(keys) // rows)
    return 1


def _letters_across(panel: Map, rows: int, columns: int) -> int:
    """How many letters fit over a map among panels."""
    inches = min(0.85 * TWO_COLUMNS / columns, 0.8 * _TALLEST / rows * MapScales(panel).aspect)
    return max(int(15 * inches), 8)


def _shortened(text: str, most: int) -> str:
    """Its end is kept, as names often differ only there."""
    return text if len(text) <= most else f"{text[: most - 6]}…{text[-5:]}"


def _letters(at: int) -> str:
    """a to z, then aa and so on."""
    return chr(ord("a") + at % 26) * (at // 26 + 1)


def _literal(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")
