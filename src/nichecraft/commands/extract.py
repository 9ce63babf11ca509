"""The kept records as one table, with the predictors' values."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nichecraft.errors import InputError, listing
from nichecraft.records import Records
from nichecraft.stages.read.inputs import input_files, read_inputs
from nichecraft.stages.read.requirements import require_inputs_suit
from nichecraft.study.settings import Study

COLUMNS = ("species", "longitude", "latitude", "date", "observer", "uncertainty_m")


@dataclass(frozen=True, eq=False)
class Extraction:
    table: pl.DataFrame
    records: Records
    """Every row that was read, with the reason for each that is not in the table."""
    notices: tuple[str, ...]
    files: list[Path]
    """All that was read."""


def extraction_of(study: Study) -> Extraction:
    # Only a model can use a hidden place, as a wide disc.
    if study.has_rasters and study.position.obscured == "auto":
        study = study.changed(position={"obscured": "never"})
    inputs = read_inputs(study)
    require_inputs_suit(study, inputs)
    sample, variables = inputs.sample[np.argsort(inputs.sample.record)], inputs.variables
    if clashing := set(COLUMNS) & set(variables.names):
        raise InputError(f"A predictor cannot be called {listing(clashing)} in this table.")
    columns = []
    for name, values in zip(variables.names, sample.X.T, strict=True):
        column = pl.Series(name, values)
        if labels := dict(variables.labels).get(name):
            column = pl.Series(name, labels).gather(values.astype(np.int64))
        elif name in variables.categorical and (values == values.round()).all():
            column = column.cast(pl.Int64)
        columns.append(column)
    answers = ["response"] if sample.is_surveyed.any() else []
    table = inputs.records.kept.select(*COLUMNS, *columns, *answers)
    table = table.filter(pl.col("species").is_in(inputs.chosen))
    files = [*input_files(study, inputs), *filter(None, [study.loaded_from])]
    return Extraction(table, inputs.records, inputs.notices, files)
