"""How far each record may lie from its stated place."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats, Mask
from nichecraft.geo.grid import Grid
from nichecraft.geo.sphere import METRES_PER_DEGREE
from nichecraft.positions.settings import ENOUGH_SITES, Positioning
from nichecraft.records.table import Records
from nichecraft.sample import Sample

SOURCES = ("metadata", "decimals", "grid", "era")
_BEFORE_GPS, _BEFORE_GPS_M = 1990, 5000.0


def radii_of(table: pl.DataFrame, grid: Grid | None = None) -> pl.DataFrame:
    """`radius_m` and `radius_source` for each row of `Records.table`; null where unknown.

    The largest estimate wins. Rounded coordinates give only a lower bound, which can show that a
    record is imprecise on `grid`, but never that it is precise.
    """
    longitude, latitude, stated, decimals, step, year = (
        table[name].cast(pl.Float64).to_numpy()
        for name in ("longitude", "latitude", "uncertainty_m", "decimals", "step_degrees", "year")
    )
    step = np.fmax(step, np.where(_whole_minutes(longitude, latitude, decimals), 1 / 60, np.nan))
    era = np.where(np.isnan(stated) & (year < _BEFORE_GPS), _BEFORE_GPS_M, np.nan)
    bounds = [_telling(side, longitude, latitude, grid) for side in (10.0**-decimals, step)]
    estimates = np.nan_to_num(np.stack([stated, *bounds, era]))
    radius = estimates.max(axis=0)
    source = pl.Series(SOURCES, dtype=pl.Enum(SOURCES)).gather(estimates.argmax(axis=0))
    found = pl.DataFrame({"radius_m": radius, "radius_source": source})
    return found.select(pl.when(pl.col("radius_m") > 0).then(pl.all()))


def rounding_radius(step_degrees: ArrayLike, latitude: ArrayLike) -> Floats:
    """Half the diagonal, in metres, of the square that rounds to one coordinate pair."""
    return np.multiply(step_degrees, METRES_PER_DEGREE / 2) * np.hypot(
        1, np.cos(np.radians(latitude))
    )


def radius_in_cells(rows: Sample, grid: Grid) -> Floats:
    """Each row's radius over the shorter side of its cell; NaN if unknown."""
    cells, known = rows.radius.astype(np.float64), np.isfinite(rows.radius)
    if known.any():
        cells[known] /= np.minimum(*grid.cell_sides(*rows.place[known].T))
    return cells


def is_imprecise(rows: Sample, grid: Grid) -> Mask:
    """Whether the radius is known to exceed half a cell, the rule of Moudrý et al. (2024)."""
    return radius_in_cells(rows, grid) > 0.5


def with_obscured(records: Records, grid: Grid | None, settings: Positioning) -> Records:
    """Bring back, flagged, the obscured rows of species that would have too few sites.

    Call it before filtering and cleaning, which pass over rows that are set aside.
    """
    hidden = (pl.col("reason") == "obscured") & pl.col("uncertainty_m").is_not_null()
    table = records.table
    if grid is None or settings.obscured == "never" or not table.select(hidden.any()).item():
        return records
    if settings.obscured == "auto":
        kept = records.kept
        cells = grid.cells_at(kept["longitude"].to_numpy(), kept["latitude"].to_numpy())
        sites = kept.select("species", cell=cells).filter(pl.col("cell") >= 0).unique()
        ample = sites.filter(pl.len().over("species") >= ENOUGH_SITES)["species"].unique()
        hidden &= ~pl.col("species").is_in(ample.implode())
    back = table.select(hidden.fill_null(False)).to_series()
    if not back.any():
        return records
    table = table.with_columns(reason=pl.when(~back).then("reason"))
    return (
        replace(records, table=table)
        .flagging(back, "obscured")
        .noting(
            f"Obscured records that are used, each with its radius: {back.sum():,}. "
            "To leave them out, add --set position.obscured=never."
        )
    )


def _whole_minutes(longitude: Floats, latitude: Floats, decimals: Floats) -> Mask:
    """Such as 12.3333, 7.0167. With fewer decimals, chance would too often look the same."""
    minutes = np.stack([longitude, latitude]) * 60
    off = np.abs(minutes - minutes.round()).max(axis=0) / 60
    return (decimals >= 4) & (off <= 0.7 * 10.0 ** -np.minimum(decimals, 5))


def _telling(step: Floats, longitude: Floats, latitude: Floats, grid: Grid | None) -> Floats:
    """The radius of a rounding step where it leaves the cell in doubt, and NaN elsewhere."""
    radius = np.full(len(step), np.nan)
    if grid is None:
        return radius
    # One cell size per row would cost a projection of every record; most steps are far smaller.
    usual = np.minimum(*grid.cell_sides(*grid.place_at([grid.height / 2], [grid.width / 2])))[0]
    rows = np.flatnonzero((step * METRES_PER_DEGREE > usual / 50) & np.isfinite(latitude))
    if len(rows):
        x, y, half = longitude[rows], latitude[rows], 0.499 * step[rows]
        bound = rounding_radius(step[rows], y)
        straddles = grid.cells_at(x - half, y - half) != grid.cells_at(x + half, y + half)
        wide = 2 * bound > np.minimum(*grid.cell_sides(x, y))
        radius[rows] = np.where(straddles & wide, bound, np.nan)
    return radius
