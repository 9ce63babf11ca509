"""The predictors of a table of places and dates, from layers that change with time."""

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.predictors import Predictors
from nichecraft.records import Reading, read_records
from nichecraft.stages.read.periods import has_dates, in_periods, period_notices
from nichecraft.stages.read.values import places_of


def looked_up(
    table: pl.DataFrame, reading: Reading, layers: Predictors
) -> tuple[Floats, list[str]]:
    """Rows by layers, with NaN for a row that has no place or period; and notices."""
    records = read_records(table, reading, predictors=layers.names, use="places")
    if layers.dated and not (has_dates(records) or layers.timeline.takes_nearest):
        raise InputError.of(
            "table_undated",
            "The table has neither the model's predictors as columns, nor the dates to look them "
            "up by. Add a column of dates, or name it with `reading.date=NAME`.",
        )
    records, periods = in_periods(records, layers.timeline)
    values = np.full((len(table), len(layers.names)), np.nan)
    kept = records.table["reason"].is_null().to_numpy()
    values[kept] = layers.at_cells(layers.grid.cells_at(*places_of(records.kept).T), periods)
    return values, [*records.notices, *period_notices(records, layers.timeline)]
