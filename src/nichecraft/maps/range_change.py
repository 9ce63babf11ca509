"""How a range changes: what is lost, what is kept, and what is gained within reach of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Array, Floats, Ints, Mask
from nichecraft.geo.grid import Grid
from nichecraft.geo.sphere import chord_of, lonlat_of, unit_vectors
from nichecraft.maps.overlays import stack_of
from nichecraft.maps.tiles import Output, Tile, legend_tags, render
from nichecraft.predictors import Predictors
from nichecraft.storage import Stored

CHANGE_CLASSES = ("outside the range", "lost", "gained", "kept")
LOST, GAINED, KEPT = range(1, 4)
# Distances are measured between squares of cells, this many to the distance of dispersal.
_STEPS = 100


class Compared(NamedTuple):
    """Binary maps. The first two share a grid, on which the others are read."""

    range_before: Path
    suitable_before: Path
    suitable_after: Path
    novel_after: Path
    earlier_change: Path | None = None
    """The map of change of an earlier period, from whose range the species spreads on."""


@dataclass(frozen=True)
class RangeChange(Stored, kind="range_change"):
    """Square kilometres. The range and its fate are those of the cells that both maps cover."""

    lost: float
    gained: float
    kept: float
    novel: float
    """The part of the new range that lies in novel conditions."""
    elsewhere: float
    """Suitable afterwards but no part of the new range, even where the earlier map ends."""
    covered_share: float
    """The share of today's range that both maps have values for."""
    dispersal_km: float
    centre_before: tuple[float, float]
    centre_after: tuple[float, float]
    """Longitude and latitude; NaN if there is no range."""
    lost_to_novel: float = 0.0
    """The part of the lost range that will lie in novel conditions."""

    @property
    def before(self) -> float:
        return self.lost + self.kept

    @property
    def shares(self) -> Floats:
        """The new range over the old, with dispersal and without it."""
        if not self.before:
            return np.full(2, np.nan)
        return np.array([self.gained + self.kept, self.kept]) / self.before


def open_to(in_range: Mask, was_suitable: Mask, will_be: Mask) -> Mask:
    """Ground that was suitable and still not reached stays so. Its gain is not the climate's."""
    return will_be & (in_range | ~was_suitable)


def range_change(
    maps: Compared, dispersal_m: float, out: Path | None, range_today: Path | None = None
) -> RangeChange | None:
    """Map the `CHANGE_CLASSES`. None, and no map, if the scenario covers none of the range.

    Ground is gained if it has newly become suitable, within `dispersal_m` of the old range.
    Give `range_today` if the old range is that of a baseline, which may itself cover only part.
    """
    earlier = [maps.earlier_change] if maps.earlier_change else []
    range_and_after = stack_of([maps.range_before, maps.suitable_after, *earlier], classes=True)

    def source_in(tile: Tile) -> Mask:
        return tile.values[-1] >= GAINED if earlier else tile.values[0] > 0

    reached, (covered, uncovered) = _survey(range_and_after, source_in, dispersal_m)
    if uncovered and not covered:
        return None
    if range_today:
        layers = stack_of([range_today, maps.suitable_before, maps.suitable_after], classes=True)
        covered, uncovered = render(layers, {}, _cover)["areas"].tolist()

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        cells = tile.cells(all_maps.names[:4])
        in_range, was, will_be, is_novel = cells.values > 0
        index = np.arange(tile.grid.size)[cells.index]
        after = reached(tile, index, open_to(in_range, was, will_be))
        gained, kept = after & ~in_range, after & in_range
        yield "centres", np.array([_moment(tile, index[part]) for part in (in_range, after)])
        if out:
            yield "map", cells.image(in_range + 2 * after)
        lost = in_range & ~after
        parts = lost, gained, kept, after & is_novel, will_be & ~after, lost & is_novel
        yield "areas", np.array([cells.area_km2(part) for part in parts])
        yield "beyond", tile.areas_km2[(tile.values[2] > 0) & np.isnan(tile.values[1])].sum()

    outputs = {"map": Output(out, "range change", True, legend_tags(CHANGE_CLASSES))} if out else {}
    all_maps = stack_of([*maps[:4], *earlier], classes=True)
    totals = render(all_maps, outputs, compute)
    lost, gained, kept, novel, elsewhere, lost_to_novel = totals["areas"].tolist()
    if all_maps.layers[2].grid == all_maps.grid:
        elsewhere += float(totals["beyond"])
    else:  # the later map may reach beyond the grid of the earlier
        after_and_before = stack_of([maps.suitable_after, maps.suitable_before], classes=True)
        elsewhere += render(after_and_before, {}, _cover)["areas"].tolist()[1]
    share = covered / (covered + uncovered) if uncovered else 1.0
    start, end = map(centre_of, totals["centres"])
    km = dispersal_m / 1000
    return RangeChange(lost, gained, kept, novel, elsewhere, share, km, start, end, lost_to_novel)


def dispersal_from(ranged: Predictors, metres: float) -> Callable[[Tile], Mask]:
    """For a tile of a map of a range, the cells that are in the range or within a distance."""
    reached, _ = _survey(ranged, lambda tile: tile.values[0] > 0, metres)
    return lambda tile: reached(tile, np.arange(tile.grid.size), ~np.isnan(tile.values[0]))


def _survey(
    maps: Predictors, source_in: Callable[[Tile], Mask], metres: float
) -> tuple[Callable[[Tile, Ints, Mask], Mask], list[float]]:
    """One pass, for the edges of the range that a species spreads from, and for the maps' `_cover`.

    The test that it returns takes some cells of a tile, and which of those are open to the species.
    """
    squares, edges = _Squares(maps.grid, metres), list[Ints]()

    def note_edges(tile: Tile) -> Iterator[tuple[str, Array]]:
        edges.append(squares.on_edge(tile, source_in(tile)))
        yield from _cover(tile)

    cover = render(maps, {}, note_edges)["areas"].tolist()
    is_near = squares.near(np.unique(np.concatenate(edges)))

    def reached(tile: Tile, cells: Ints, is_open: Mask) -> Mask:
        found = is_open & source_in(tile)[cells]
        beyond = np.flatnonzero(is_open & ~found)
        found[beyond] = is_near(squares.of(tile, cells[beyond]))
        return found

    return reached, cover


def centre_of(moment: Floats) -> tuple[float, float]:
    """The place that a sum of unit vectors points at."""
    longitude, latitude = lonlat_of(moment) if moment.any() else (np.nan, np.nan)
    return float(longitude), float(latitude)


def _moment(tile: Tile, cells: Ints) -> Floats:
    """The sum of some cells' unit vectors, each times its area."""
    if not len(cells):
        return np.zeros(3)
    grid, areas = tile.grid, tile.areas_km2[cells]
    row, col = np.divmod(cells, grid.width)
    if not grid.is_geographic:  # to project every cell would take longer than the map
        middle = (np.average(axis, weights=areas) + 0.5 for axis in (row, col))
        return areas.sum() * np.nan_to_num(unit_vectors(*grid.place_at(*middle)))
    longitude = np.radians(grid.place_at(0.5, np.arange(grid.width) + 0.5)[0])
    latitude = np.radians(grid.place_at(np.arange(grid.height) + 0.5, 0.5)[1])
    outwards = np.bincount(col, areas * np.cos(latitude)[row], grid.width)
    upwards = np.bincount(row, areas, grid.height) @ np.sin(latitude)
    return np.array([outwards @ np.cos(longitude), outwards @ np.sin(longitude), upwards])


def _cover(tile: Tile) -> Iterator[tuple[str, Array]]:
    """The first map's area of 1s where all the other maps have values, and where they do not."""
    is_set, has_values = tile.values[0] > 0, ~np.isnan(tile.values[1:]).any(axis=0)
    parts = is_set & has_values, is_set & ~has_values
    yield "areas", np.array([tile.areas_km2[part].sum() for part in parts])


class _Squares:
    """Squares of cells that are small beside a distance, so that few need to be measured."""

    def __init__(self, grid: Grid, metres: float) -> None:
        middle = grid.place_at([grid.height / 2], [grid.width / 2])
        cell_m = float(np.maximum(*grid.cell_sides(*middle))[0])
        most = max(grid.height, grid.width)
        self._side = int(np.clip(np.nan_to_num(metres / _STEPS / cell_m, nan=1), 1, most))
        self._grid, self._metres = grid.coarsen(self._side), metres

    def of(self, tile: Tile, cells: Ints) -> Ints:
        row, col = np.divmod(cells, tile.window.width)
        row, col = (row + tile.window.row) // self._side, (col + tile.window.col) // self._side
        return row * self._grid.width + col

    def on_edge(self, tile: Tile, cells: Mask) -> Ints:
        return np.unique(self.of(tile, np.flatnonzero(_edge(cells, tile.grid))))

    def near(self, sources: Ints) -> Callable[[Ints], Mask]:
        """A test of whether squares lie within the distance of one of these."""
        is_within = within(self._metres, self._vectors(sources))

        def is_near(squares: Ints) -> Mask:
            distinct, position = np.unique(squares, return_inverse=True)
            return is_within(self._vectors(distinct))[position]

        return is_near

    def _vectors(self, squares: Ints) -> Array:
        with np.errstate(invalid="ignore"):  # a square's centre may lie off a projected globe
            return np.nan_to_num(unit_vectors(*self._grid.centres(squares)), nan=9.0)


def within(metres: float, sources: Floats) -> Callable[[Floats], Mask]:
    """A test of whether unit vectors lie within a distance of one of the `sources`."""
    from scipy.spatial import KDTree

    if not len(sources) or np.isinf(metres):
        return lambda vectors: np.full(len(vectors), len(sources) > 0)
    tree, reach = KDTree(sources), chord_of(metres) * (1 + 1e-9)
    return lambda vectors: np.isfinite(tree.query(vectors, distance_upper_bound=reach)[0])


def _edge(cells: Mask, grid: Grid) -> Mask:
    """Those that have a neighbour outside, or in another tile. The nearest is always one."""
    image = cells.reshape(grid.height, grid.width)
    padded = np.pad(image, 1)
    is_enclosed = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return image & ~is_enclosed
