"""Saved models applied to the rows of a table."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing
from nichecraft.fitting.columns import column_values
from nichecraft.predictors import Predictors
from nichecraft.predictors.names import find_name, require_name
from nichecraft.predictors.units import check_units
from nichecraft.records import Reading, read_records, read_table
from nichecraft.records.contents.marks import with_plain_columns
from nichecraft.sample import Variables

if TYPE_CHECKING:
    from nichecraft.fitting.saved import SavedModel


class TableScorer:
    """Reads a table once, for any number of models."""

    def __init__(self, source: Any, reading: Reading | None, checks_units: bool) -> None:
        self.reading, self.checks_units = reading or Reading(), checks_units
        self.table = _as_table(source, self.reading)
        self.notices: dict[str, None] = {}
        self._values: dict[Variables, Floats] = {}

    def scores(self, model: "SavedModel") -> Floats:
        """One for each row, in order. A row that lacks a value gets NaN."""
        values = self._values_of(model.inputs)
        complete, numeric = np.isfinite(values).all(axis=1), ~model.inputs.is_categorical
        if self.checks_units and len(model.probe_values) and complete.sum() > 1:
            names = np.compress(numeric, model.inputs.names).tolist()
            check_units(names, model.probe_values[:, numeric], values[complete][:, numeric], False)
        if lacking := int((~complete).sum()):
            self.notices[f"Rows that lack a predictor value have no prediction: {lacking:,}."] = (
                None
            )

        def centres() -> Floats:
            names = model.inputs.names
            records = read_records(self.table, self.reading, predictors=names, use="places")
            return records.table.select("longitude", "latitude").to_numpy()[complete].T

        scores = np.full(len(values), np.nan)
        if complete.any():
            derived = model.derive(np.ascontiguousarray(values[complete].T))
            scores[complete] = model.fit.predict(derived, [model.final], centres)[model.final]
            for name, codes in model.unseen_classes(derived, model.is_novel(derived)).items():
                if codes:
                    self.notices[
                        f"Some rows have a class of {name} that a model never saw in training, so "
                        "their predictions take no account of it. Check its spelling and codes."
                    ] = None
        return scores

    def lacks(self, inputs: Variables) -> bool:
        return not all(find_name(name, self.table.columns) for name in inputs.names)

    def take(self, inputs: Variables, values: Floats) -> None:
        """Use these values in place of its columns."""
        self._values[inputs] = values

    def _values_of(self, inputs: Variables) -> Floats:
        if inputs not in self._values:
            used = [require_name(name, self.table.columns, "column") for name in inputs.names]
            plain = with_plain_columns(self.table, used, self.reading)
            self._values[inputs] = column_values(plain, inputs, self.reading)
        return self._values[inputs]


def _as_table(source: Any, reading: Reading) -> pl.DataFrame:
    if isinstance(source, np.ndarray | list | tuple):
        raise InputError(
            "A bare array does not say which column is which predictor. Give a data frame, or a "
            "dict of columns."
        )
    is_folder = isinstance(source, str | PathLike) and Path(source).is_dir()
    if is_folder or hasattr(source, "dims") or isinstance(source, Predictors):
        raise InputError("This takes a table. For a map of layers, call nichecraft.predict.")
    if isinstance(source, dict):
        columns = {name: np.atleast_1d(values) for name, values in source.items()}
        if len(lengths := {len(values) for values in columns.values()}) > 1:
            raise InputError(f"The columns differ in length: {listing(sorted(lengths))}.")
        source = pl.DataFrame(columns)
    return read_table(source, reading)
