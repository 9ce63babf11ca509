"""Giving records their predictor values, from rasters or from their own columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError
from nichecraft.fitting.columns import column_values
from nichecraft.geo.grid import OFF_GRID, Grid
from nichecraft.positions import radii_of
from nichecraft.positions.shore import nearest_with_values
from nichecraft.positions.surroundings import at_units
from nichecraft.predictors import Predictors
from nichecraft.records import Reading, Records
from nichecraft.records.cleaning.moving import moved_to
from nichecraft.sample import Sample, Variables
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.seeds import generator, scramble
from nichecraft.stages.read.periods import in_periods


@dataclass(frozen=True, eq=False)
class Located:
    """Records, and a sample with a row for each kept one, whose `record` is its place."""

    records: Records
    sample: Sample


def on_rasters(
    records: Records, predictors: Predictors, move: bool = False, times: TimesOfEffort | None = None
) -> Located:
    """Look up the kept records, and set aside those that have no values.

    With `move`, one on an empty cell first goes to the nearest cell with values, if one is close.
    With `times`, the rows draw their periods from those, whatever their own dates.
    """
    grid = predictors.grid
    if times:
        period = times.draw(places_of(records.kept), generator(0, "periods"))
    else:
        records, period = in_periods(records, predictors.timeline)
    index = np.flatnonzero(records.table["reason"].is_null().to_numpy())
    place, radius = places_of(records.kept).copy(), _radii(records, grid)
    cells = grid.cells_at(*place.T)
    values = at_units(predictors, cells, period)
    distinct, position = np.unique(cells, return_inverse=True)
    centre = np.column_stack(grid.centres(distinct.clip(min=0)))[position]
    empty = np.flatnonzero(np.isnan(values).any(axis=1) & (cells != OFF_GRID))
    if move and len(empty):
        nearest = nearest_with_values(place[empty], radius[empty], predictors, period[empty])
        moved = empty[nearest != OFF_GRID]
        cells[moved] = nearest[nearest != OFF_GRID]
        values[moved] = predictors.at_cells(cells[moved], period[moved])
        place[moved] = centre[moved] = np.column_stack(grid.centres(cells[moved]))
        records = moved_to(records, index[moved], place[moved], "moved_to_cell")
    usable = ~np.isnan(values).any(axis=1)
    records = marking(records, index[cells == OFF_GRID], "off_rasters")
    records = marking(records, index[~usable], "no_predictor_values")
    known = {"place": place, "site": cells, "centre": centre, "radius": radius, "period": period}
    known = {name: column[usable] for name, column in known.items()}
    return Located(records, _sample(records, values[usable], index[usable], **known))


def in_columns(
    records: Records, variables: Variables, reading: Reading, first_site: int = 0
) -> Located:
    """Take the values from the records' own columns. Without places, each row is its own site."""
    values = column_values(records.extra, variables, reading)
    records = records.setting_aside(~np.isfinite(values).all(axis=1), "no_predictor_values")
    index = np.flatnonzero(records.table["reason"].is_null().to_numpy())
    values, place = values[index], places_of(records.kept)
    site = np.zeros(len(index), dtype=np.int64)
    for column in (*place.T, *values.T):
        site = scramble(site ^ (column + 0.0).view(np.int64))
    # The species of a wide table share its rows. Those are numbered as they come, not as written.
    _, first, row = np.unique(records.kept["row"], return_index=True, return_inverse=True)
    rows = first_site + first[row]
    site = np.where(np.isfinite(place).all(axis=1), site, rows)
    known = {"place": place, "site": site, "radius": _radii(records, None)}
    return Located(records, _sample(records, values, index, **known))


def require_some_on_rasters(located: Located, predictors: Predictors) -> None:
    """Refuse records that miss the rasters altogether, or that clearly fit them better swapped."""
    table = located.records.table
    missed = places_of(table.filter(pl.col("reason").is_in(["off_rasters", "no_predictor_values"])))
    if len(wrong := located.records.out_of_range):
        missed = np.vstack([missed, wrong.select("x", "y").to_numpy()])
    if len(located.sample) >= 0.1 * len(missed) and len(located.sample):
        return
    some = missed[:: len(missed) // 500 + 1]
    if len(some) and np.isfinite(predictors.extract(*some.T[::-1])).all(axis=1).mean() > 0.8:
        raise InputError.of(
            "swapped_axes",
            "The records miss the rasters, but would fit with their axes swapped: longitude "
            "and latitude seem to hold each other's values. If so, add "
            "`reading.swap_axes=true`.",
        )
    if len(missed) and not len(located.sample):
        grid = predictors.grid
        corners = np.column_stack(grid.place_at([grid.height, 0], [0, grid.width]))
        raise InputError.of(
            "off_rasters",
            "None of the {count:,} records falls on a raster cell with values. The records "
            "span {records}, and the rasters {rasters}. Check that they cover the same "
            "region, and the records' `reading.crs`.",
            count=len(missed),
            records=_span(missed.min(axis=0), missed.max(axis=0)),
            rasters=_span(*corners),
        )


def places_of(table: pl.DataFrame) -> Floats:
    return table.select("longitude", "latitude").to_numpy(order="c")


def _span(low: Floats, high: Floats) -> str:
    return f"longitude {low[0]:.4g} to {high[0]:.4g}, latitude {low[1]:.4g} to {high[1]:.4g}"


def marking(records: Records, index: Ints, reason: str, flag: bool = False) -> Records:
    """Set aside, or only flag, the rows at these places in the table."""
    mask = np.zeros(len(records), dtype=bool)
    mask[index] = True
    return (records.flagging if flag else records.setting_aside)(mask, reason)


def _radii(records: Records, grid: Grid | None) -> Floats:
    return radii_of(records.kept, grid)["radius_m"].to_numpy()


def _sample(records: Records, values: Floats, index: Ints, **known: Any) -> Sample:
    present = records.kept["response"].fill_null(1).to_numpy() == 1
    return Sample.of(values, present, record=index, **known)
