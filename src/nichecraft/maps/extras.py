"""Maps that say how far to trust a map."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from nichecraft.arrays import Array, Floats
from nichecraft.errors import InputError, listing
from nichecraft.fitting.fit import Centres
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import SavedModel
from nichecraft.maps.settings import OF_REPLICATES
from nichecraft.maps.tiles import legend_tags
from nichecraft.metrics.novelty import Mess, Shape

CLASSED = ("mod", "confidence")
CONFIDENCE_CLASSES = ("surely unsuitable", "unsure", "surely suitable")


class Extras:
    """How far conditions are from those of training, and how far models and samples disagree."""

    def __init__(
        self, model: SavedModel, kinds: Sequence[str], replicates: Path | Replicates | None = None
    ) -> None:
        self.model, self.kinds = model, kinds
        if (sampled := OF_REPLICATES.intersection(kinds)) and not replicates:
            raise InputError.of(
                "no_replicates",
                "A saved model has no replicates for a map of {kinds}. Add the layers to the run "
                "as `scenarios` instead.",
                kinds=listing(sorted(sampled)),
            )
        self.replicates = Replicates.loaded(replicates) if replicates else None
        variables = model.variables
        is_held = np.isin(variables.names, list(model.fit.held))
        self.columns = np.flatnonzero(~variables.is_categorical & ~is_held)
        reference = model.reference[:, self.columns]
        if set(kinds) - {"spread", *OF_REPLICATES} and not reference.size:
            raise InputError(
                "Maps of extrapolation need the training rows of continuous predictors."
            )
        if "spread" in kinds and not model.fit.has_members(model.final):
            raise InputError(
                f"A map of spread needs an ensemble or several models, not {model.final} alone."
            )
        self.mess = Mess.of(reference) if {"mess", "mod"} & set(kinds) else None
        self.shape = Shape.of(reference) if "shape" in kinds else None

    def tags(self, kind: str) -> dict[str, object]:
        if kind not in CLASSED:
            return {}
        names: Sequence[str] = CONFIDENCE_CLASSES
        if kind == "mod":
            names = [self.model.variables.names[column] for column in self.columns]
        return legend_tags(names)

    def compute(
        self, values: Floats, centres: Centres, score: Floats, spread: Floats | None
    ) -> Iterator[tuple[str, Array]]:
        if not self.kinds:
            return
        continuous = values if len(self.columns) == len(values) else values[self.columns]
        if self.mess:
            both = zip(("mess", "mod"), self.mess(continuous), strict=True)
            yield from ((kind, image) for kind, image in both if kind in self.kinds)
        if self.shape:
            yield "shape", self.shape(continuous)
        if "clamping" in self.kinds:
            yield "clamping", self._clamping(values, centres)
        if spread is not None:
            yield "spread", spread
        if self.replicates:
            yield from self._of_sampling(self.replicates, values, centres, score)

    def _of_sampling(
        self, replicates: Replicates, values: Floats, centres: Centres, score: Floats
    ) -> Iterator[tuple[str, Array]]:
        final, resampling = self.model.final, replicates.resampling
        thresholds = np.array([[fit.threshold(final)] for fit in replicates.fits], np.float32)
        refitted = np.empty((len(thresholds), len(score)), np.float32)
        for row, fit in zip(refitted, replicates.fits, strict=True):
            row[:] = fit.predict(values, [final], centres)[final]
        if "standard_error" in self.kinds:
            yield "standard_error", np.sqrt(resampling.variance(refitted))
        if "confidence" in self.kinds:
            above = score - self.model.fit.threshold(final)
            margin = resampling.margin(refitted - thresholds)
            yield "confidence", 1 + (above >= margin).astype(np.int8) - (above < -margin)

    def _clamping(self, values: Floats, centres: Centres) -> Floats:
        """How much suitability differs between holding predictors at their limits, and not."""
        fit, final = self.model.fit, self.model.final
        free, lambdas = fit.extend(values, centres), fit.models[final].lambdas
        held, reference = free.copy(), self.model.reference
        for column in self.columns:
            held[column] = held[column].clip(reference[:, column].min(), reference[:, column].max())
        if lambdas is None:
            return np.abs(fit.score(held, [final])[final] - fit.score(free, [final])[final])
        clamped, unclamped = (
            fit.models[final].on_its_scale(
                lambdas.scorer(fit.variables.names, "cloglog", lambdas.entropy, clamp)(free), free
            )
            for clamp in (True, False)
        )
        return np.abs(clamped - unclamped)
