"""A fitted species: all that a map needs, in one file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from nichecraft import storage
from nichecraft.arrays import Floats, Mask
from nichecraft.fitting.fit import Fit, Fitted
from nichecraft.models.maxent.lambdas import Lambdas
from nichecraft.sample import Variables
from nichecraft.storage import Stored

MODEL_SUFFIX = ".safetensors"


@dataclass(frozen=True, eq=False)
class SavedModel(Stored, kind="saved_model"):
    species: str
    variables: Variables
    fit: Fit
    final: str
    reference: Floats
    """The training rows' predictors, against which conditions are novel."""
    probe_places: Floats
    probe_values: Floats
    """Predictors at some background places, to notice when other layers use other units."""

    def __post_init__(self) -> None:
        self.require(self.final in self.fit.models, "its final model is missing")
        widths = {self.reference.shape[1], self.probe_values.shape[1], len(self.variables.names)}
        self.require(len(widths) == 1, "its predictors do not agree")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "SavedModel":
        """Open a saved model, or a `.lambdas` file of maxent.jar."""
        path = Path(path)
        if path.suffix.lower() != ".lambdas":
            return storage.load(path, cls)
        lambdas = Lambdas.read(path)
        names = lambdas.predictors
        scorer = lambdas.scorer(names, "cloglog", lambdas.entropy, clamp=True)
        fit = Fit({"maxent": Fitted(scorer, {}, lambdas=lambdas)}, "")
        variables = Variables(tuple(names), tuple(lambdas.categorical))
        unknown = np.zeros((0, len(names)))
        return cls(path.stem, variables, fit, "maxent", unknown, np.zeros((0, 2)), unknown)

    def save(self, path: str | PathLike[str]) -> None:
        storage.save(self, Path(path))

    def predict(self, layers: Floats, models: Sequence[str] | None = None) -> dict[str, Floats]:
        """Suitability by model, the final one by default, from predictors by cells."""
        return self.fit.predict(layers, models or [self.final])

    def is_novel(self, layers: Floats) -> Mask:
        """Where any predictor is beyond its training range, or in a class that training lacked."""
        novel = np.zeros(layers.shape[1], dtype=bool)
        for layer, known, is_class in zip(
            layers, self._known, self.variables.is_categorical, strict=True
        ):
            if not len(known):
                continue
            if is_class:
                novel |= ~np.isin(layer, known)
            else:
                low, high = known.astype(layer.dtype)
                novel |= layer < low
                novel |= layer > high
        return novel

    def unseen_classes(self, layers: Floats) -> dict[str, set[float]]:
        return {
            self.variables.names[column]: set(
                np.setdiff1d(layers[column], self._known[column]).tolist()
            )
            for column in self.variables.categorical_columns
            if len(self.reference)
        }

    @cached_property
    def _known(self) -> list[Floats]:
        """For each predictor its classes, or its least and greatest value."""
        return [
            np.unique(column)
            if is_class or not len(column)
            else np.array([column.min(), column.max()])
            for column, is_class in zip(
                self.reference.T, self.variables.is_categorical, strict=True
            )
        ]
