"""Dropping presences that lie close together, on the map or in environmental space."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from nichecraft.arrays import Floats, Mask
from nichecraft.errors import InputError
from nichecraft.geo.autocorrelation import morans_i
from nichecraft.geo.neighbours import nearest_other
from nichecraft.geo.sphere import distance_m
from nichecraft.method_settings import MethodSettings
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling import environment
from nichecraft.seeds import generator

FEW_LEFT = 30
_WEAK_AUTOCORRELATION = 0.1
_MORAN_DISTANCES = 30
_MORAN_PLACES = 500
_LEAST_FOR_MORAN = 10
_UNKNOWN_RADIUS_M = 1e9
Positive = Annotated[float, Field(gt=0)]


class Thinning(MethodSettings):
    """Dropping clustered presences. Of several values, the best is chosen in each training fold."""

    method: Literal["none", "distance", "cell", "moran", "environment"] = "none"
    """distance: no two presences closer than a distance. cell: nor than a number of cells. moran:
    the least distance that brings Moran's I within 0.1 of zero. environment: one in each bin of
    the predictors."""
    distances_km: tuple[Positive, ...] = Field((), max_length=50)
    """The distances to compare."""
    cells: tuple[Positive, ...] = Field((2.0,), min_length=1, max_length=50)
    """The distances to compare, in widths of a cell."""
    bins: tuple[Annotated[int, Field(ge=2, le=10_000)], ...] = Field(
        (4, 6, 8), min_length=1, max_length=50
    )
    """The numbers of bins along each predictor to compare."""
    components: int | None = Field(None, ge=1)
    """Bin this many principal components. With many predictors, few records share a bin."""

    read_by: ClassVar[dict[str, tuple[str, ...]]] = {
        "distances_km": ("distance",),
        "cells": ("cell",),
        "bins": ("environment",),
        "components": ("environment",),
    }

    @field_validator("distances_km", "cells", "bins", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return (value,) if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.method == "distance" and not self.distances_km:
            raise InputError("Thinning by distance needs one. Give it as thinning.distances_km.")
        return self


@dataclass(frozen=True, eq=False)
class Thinned:
    kept: Mask
    """For each row of the records. True absences are always kept."""
    details: dict[str, Any]
    """`unit`, the chosen `value`, the `trials` (value, kept, morans_i) and any `warning`."""


def thin(evidence: Evidence, settings: Thinning, seed: int = 0) -> Thinned:
    """Thin the presences, preferring precise ones (Aiello-Lammens et al. 2015; Varela et al. 2014).

    Choose it when there is no target group and presences are many: it throws information away.
    """
    records = evidence.records
    if settings.method == "none":
        return Thinned(np.ones(len(records), dtype=bool), {})
    presences, rng = records.presences, generator(seed, "thinning")
    if not presences.has_places and (settings.method != "environment" or len(settings.bins) > 1):
        raise InputError(
            "Thinning needs coordinates, unless it is by environment with one number of bins."
        )
    by_moran = settings.method == "moran"
    values = presences.X[:, ~evidence.variables.is_categorical]
    if by_moran:
        values = _in_environment(evidence, presences, 1)
    trials: list[dict[str, float]] = []
    sets = []
    for value, kept in _trials(evidence, presences, settings, rng):
        if by_moran and trials and kept.sum() < _LEAST_FOR_MORAN:
            break
        some = rng.permutation(np.flatnonzero(kept))[:_MORAN_PLACES]
        measurable = len(some) > 2 and values.size and presences.has_places
        moran = np.abs(morans_i(presences.place[some], values[some])).mean() if measurable else 1
        trials.append({"value": value, "kept": int(kept.sum()), "morans_i": float(moran)})
        sets.append(kept)
        if by_moran and moran <= _WEAK_AUTOCORRELATION:
            break

    scores, sizes = (np.array([trial[key] for trial in trials]) for key in ("morans_i", "kept"))
    best = int(scores.argmin()) if by_moran else best_thinning(scores, sizes)
    unit = "bins" if settings.method == "environment" else "km"
    details = {"unit": unit, "value": trials[best]["value"], "trials": trials}
    if sizes[best] < FEW_LEFT:
        details["warning"] = f"Thinning left {sizes[best]} presences; under 30 give a poor model."
    kept = ~records.present
    kept[records.present] = sets[best]
    return Thinned(kept, details)


def best_thinning(autocorrelation: Floats, kept: Floats) -> int:
    """The largest of the sets that are no more autocorrelated than the average, as in nimo."""
    return int(np.where(autocorrelation <= autocorrelation.mean() + 1e-12, kept, -1).argmax())


def _trials(
    evidence: Evidence, presences: Sample, settings: Thinning, rng: np.random.Generator
) -> Iterator[tuple[float, Mask]]:
    rank = np.nan_to_num(presences.radius, nan=_UNKNOWN_RADIUS_M)
    if settings.method == "environment":
        X = _in_environment(evidence, presences, settings.components)
        order = np.lexsort((rng.random(len(X)), rank))
        for count in settings.bins:
            kept = np.zeros(len(X), dtype=bool)
            kept[order] = environment.turns(environment.bins_of(X, count)[order]) == 0
            yield count, kept
        return
    from nichecraft.sampling.spacing import spaced

    for km in _distances_km(evidence, presences, settings):
        yield km, spaced(presences.place, 1000 * km, rank, rng)


def _distances_km(evidence: Evidence, presences: Sample, settings: Thinning) -> list[float]:
    if settings.method == "distance":
        return list(settings.distances_km)
    if settings.method == "cell":
        if evidence.grid is None:
            raise InputError("A table has no cells to thin by. Use thinning.method=distance.")
        some = presences.place[:: len(presences) // 1000 + 1]
        width = float(np.median(evidence.grid.cell_sides(*some.T)[0]))
        return [factor * width / 1000 for factor in settings.cells]
    sites = presences.one_per_site().place
    least = max(float(np.quantile(nearest_other(sites), 0.1)), 1.0) if len(sites) > 1 else 1.0
    most = max(float(distance_m(*sites.T, *sites[0]).max()) / 2, least)
    return (np.geomspace(least, most, _MORAN_DISTANCES) / 1000).tolist()


def _in_environment(evidence: Evidence, presences: Sample, components: int | None) -> Floats:
    """The continuous predictors, or their first components over the calibration area."""
    area = evidence.background if len(evidence.background) else evidence.records
    X, reference = (
        environment.continuous(sample, evidence.variables, "This way of thinning")
        for sample in (presences, area)
    )
    return environment.components(reference, components)(X) if components else X
