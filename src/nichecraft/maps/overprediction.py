"""Trimming suitable ground that is far from every record (Mendes et al. 2020).

Use it to map where a species is, not where it could live or will spread.
"""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from nichecraft.arrays import Floats, Mask
from nichecraft.errors import TooFewRecords
from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.geo.neighbours import clumps, nearest_other
from nichecraft.maps.patches import Cover, Patches
from nichecraft.method_settings import MethodSettings
from nichecraft.sampling.area import Area
from nichecraft.sampling.area_cells import AreaCells
from nichecraft.sampling.area_pieces import Hull

_ROUNDING_M = 1e-3


class Overprediction(MethodSettings):
    """Removing suitable areas that the species is unlikely to occupy."""

    section: ClassVar[str] = "overprediction"

    method: Literal["none", "pres", "obr", "lq", "mcp", "bmcp"] = "none"
    """pres: keep patches with a record. obr: also those within the widest gap between a record and
    its nearest neighbour. lq: also the nearest quarter of the others. mcp: keep the records' convex
    hull. bmcp: the hull, widened."""
    buffer_km: float | None = Field(None, gt=0, le=20_000)
    """How much bmcp widens the hull. By default, the same gap as for obr."""
    records_are_suitable: bool = False
    """Count a cell with a record as suitable, whatever its score."""

    read_by: ClassVar[dict[str, tuple[str, ...]]] = {
        "buffer_km": ("bmcp",),
        "records_are_suitable": ("pres", "obr", "lq"),
    }


def cells_to_keep(suitable: Cover, grid: Grid, places: Floats, settings: Overprediction) -> Cover:
    """The cells whose suitability stands. The others become 0.

    `suitable` gives the cells at or above the threshold, and `places` are the presences. The
    patch methods keep only suitable cells; a hull keeps all that is inside it.
    """
    if settings.method == "none":
        return _all_cells(True)
    if not len(places):
        raise TooFewRecords("correcting overprediction needs at least one record")
    cells = grid.cells_at(*places.T)
    cells = cells[cells != OFF_GRID]

    def with_records(cover: Cover, window: Window) -> Mask:
        row, col = cells // grid.width - window.row, cells % grid.width - window.col
        within = (row >= 0) & (row < window.height) & (col >= 0) & (col < window.width)
        marked = cover(window).copy()
        marked[row[within], col[within]] = True
        return marked

    if settings.method in ("mcp", "bmcp"):
        hull = Hull.of(places)
        if settings.method == "bmcp":
            hull = hull.widened(1000 * (settings.buffer_km or 0) or widest_gap(places))
        if hull.has_area:
            return AreaCells(Area((hull,), "the records' hull"), grid, places).of
        return partial(with_records, _all_cells(False))
    if settings.records_are_suitable:
        suitable = partial(with_records, suitable)
    patches = Patches(suitable, grid)
    occupied = patches.holding(cells)
    if settings.method == "pres" or occupied.all() or not occupied.any():
        return partial(patches.cells_of, occupied)
    metres = patches.distances_to(occupied)
    limit = widest_gap(places) if settings.method == "obr" else np.quantile(metres[~occupied], 0.25)
    return partial(patches.cells_of, metres <= limit + _ROUNDING_M)


def _all_cells(value: bool) -> Cover:
    return lambda window: np.full((window.height, window.width), value)


def widest_gap(places: Floats) -> float:
    """The most metres from any distinct place to its nearest neighbour; 0 for a lone place."""
    distinct = places[clumps(places, 0)[0]]
    return float(nearest_other(distinct).max()) if len(distinct) > 1 else 0.0
