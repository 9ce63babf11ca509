"""Dropping presences that lie close together, on the map or in environmental space."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from nichecraft.arrays import Floats, Mask
from nichecraft.errors import InputError
from nichecraft.geo.autocorrelation import morans_i
from nichecraft.geo.neighbours import nearest_other
from nichecraft.geo.sphere import distance_m
from nichecraft.method_settings import Method, MethodSettings
from nichecraft.phrases import counted, in_words
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling import environment
from nichecraft.seeds import generator

FEW_LEFT = 30
_MORAN_DISTANCES = 30
_MORAN_PLACES = 500
_LEAST_FOR_MORAN = 10
_UNKNOWN_RADIUS_M = 1e9
Positive = Annotated[float, Field(gt=0)]
Trials = Iterator[tuple[float, Mask]]


class Thinning(MethodSettings):
    """Dropping clustered presences. Of several values, the best is chosen in each training fold."""

    section: ClassVar[str] = "thinning"

    method: str = "none"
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

    @field_validator("distances_km", "cells", "bins", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return (value,) if isinstance(value, int | float) else value

    @property
    def chosen(self) -> "ThinningMethod":
        return ThinningMethod.called(self.method)(self)

    def or_usual(self, has_cells: bool) -> "Thinning":
        """What a comparison of corrections tries: these settings, unless they do not thin."""
        if self.chosen.thins:
            return self
        return Thinning(method=ByCells.name if has_cells else ByAutocorrelation.name)


@dataclass(frozen=True, eq=False)
class Thinned:
    kept: Mask
    """For each row of the records. True absences are always kept."""
    details: dict[str, Any]
    """`unit`, the chosen `value`, the `trials` (value, kept, morans_i) and any `warning`."""


class ThinningMethod(Method, family="thinning rule", group=Thinning):
    """A rule. Its sentence ends "presences were thinned ...", and `{value}` is the chosen one."""

    settings: Thinning
    blanks = ("value",)
    thins = True
    needs_places = True
    unit = "km"
    weak_enough = -1.0
    """The trials end once Moran's I is this low."""

    @abstractmethod
    def trials(self, evidence: Evidence, presences: Sample, rng: np.random.Generator) -> Trials:
        """Each value to compare, and the presences that it keeps."""

    def measured(self, evidence: Evidence, presences: Sample) -> Floats:
        """The columns whose autocorrelation tells the trials apart."""
        return presences.X[:, ~evidence.variables.is_categorical]

    def best(self, autocorrelation: Floats, kept: Floats) -> int:
        """The largest set that is no more autocorrelated than the average, as in nimo."""
        return int(np.where(autocorrelation <= autocorrelation.mean() + 1e-12, kept, -1).argmax())

    def how_chosen(self, tried: str, unit: str = "") -> str:
        """A sentence on `best`, given the values that were tried."""
        return (
            f"Of {tried} {unit or self.unit}, the value was chosen that kept most presences among "
            "those whose mean absolute Moran's I was no higher than average"
        )


class NoThinning(ThinningMethod, name="none"):
    """Every presence is kept."""

    title = "None"
    sentence = "not at all"
    thins = False

    def trials(self, evidence: Evidence, presences: Sample, rng: np.random.Generator) -> Trials:
        return iter(())


class ByDistance(ThinningMethod, name="distance"):
    """No two presences closer than a distance."""

    title = "By distance"
    sentence = "to at least {value} km apart"
    citations = ("Aiello-Lammens et al. 2015",)
    reads: ClassVar[tuple[str, ...]] = ("distances_km",)
    needs: ClassVar[tuple[str, ...]] = reads

    def distances_km(self, evidence: Evidence, presences: Sample) -> list[float]:
        return list(self.settings.distances_km)

    def trials(self, evidence: Evidence, presences: Sample, rng: np.random.Generator) -> Trials:
        from nichecraft.sampling.spacing import spaced

        rank = _rank(presences)
        for km in self.distances_km(evidence, presences):
            kept = np.zeros(len(presences), dtype=bool)
            for period in np.unique(presences.period):  # those of other periods are no repeats
                own = np.flatnonzero(presences.period == period)
                kept[own] = spaced(presences.place[own], 1000 * km, rank[own], rng)
            yield km, kept


class ByCells(ByDistance, name="cell"):
    """No two presences closer than a number of cells."""

    title = "By cells"
    reads, needs = ("cells",), ()

    def distances_km(self, evidence: Evidence, presences: Sample) -> list[float]:
        if evidence.grid is None:
            raise InputError.of(
                "no_cells", "A table has no cells to thin by. Use `thinning.method=distance`."
            )
        some = presences.place[:: len(presences) // 1000 + 1]
        width = float(np.median(evidence.grid.cell_sides(*some.T)[0]))
        return [factor * width / 1000 for factor in self.settings.cells]

    def how_chosen(self, tried: str, unit: str = "") -> str:
        widths = in_words(f"{cells:g}" for cells in self.settings.cells)
        return super().how_chosen(widths, "cell widths")


class ByAutocorrelation(ByDistance, name="moran"):
    """The least distance that brings Moran's I within 0.1 of zero."""

    title = "By Moran's I"
    reads = needs = ()
    weak_enough = 0.1

    def distances_km(self, evidence: Evidence, presences: Sample) -> list[float]:
        sites = presences.one_per_site().place
        least = max(float(np.quantile(nearest_other(sites), 0.1)), 1.0) if len(sites) > 1 else 1.0
        most = max(float(distance_m(*sites.T, *sites[0]).max()) / 2, least)
        return (np.geomspace(least, most, _MORAN_DISTANCES) / 1000).tolist()

    def trials(self, evidence: Evidence, presences: Sample, rng: np.random.Generator) -> Trials:
        for number, (km, kept) in enumerate(super().trials(evidence, presences, rng)):
            if number and kept.sum() < _LEAST_FOR_MORAN:
                return
            yield km, kept

    def measured(self, evidence: Evidence, presences: Sample) -> Floats:
        return _in_environment(evidence, presences, 1)

    def best(self, autocorrelation: Floats, kept: Floats) -> int:
        return int(autocorrelation.argmin())

    def how_chosen(self, tried: str, unit: str = "") -> str:
        return (
            "The distance was the least that brought Moran's I of the first principal component "
            "within 0.1 of zero, or else the one that came closest"
        )


class ByEnvironment(ThinningMethod, name="environment"):
    """One presence in each bin of the predictors."""

    title = "By environment"
    sentence = (
        "in environmental space {cite}, to one in each combination of {value} bins along each "
        "continuous predictor"
    )
    citations = ("Varela et al. 2014",)
    reads = ("bins", "components")
    unit = "bins"

    def __init__(self, settings: Thinning) -> None:
        super().__init__(settings)
        self.needs_places = len(settings.bins) > 1  # Moran's I chooses among them

    def trials(self, evidence: Evidence, presences: Sample, rng: np.random.Generator) -> Trials:
        X = _in_environment(evidence, presences, self.settings.components)
        order = np.lexsort((rng.random(len(X)), _rank(presences)))
        for count in self.settings.bins:
            kept = np.zeros(len(X), dtype=bool)
            kept[order] = environment.turns(environment.bins_of(X, count)[order]) == 0
            yield count, kept

    def wording(self) -> str:
        if not self.settings.components:
            return self.sentence
        axes = counted(self.settings.components, "principal component")
        return self.sentence.replace("continuous predictor", f"of up to {axes}")


def thin(evidence: Evidence, settings: Thinning, seed: int = 0) -> Thinned:
    """Thin the presences, preferring precise ones.

    Choose it when there is no target group and presences are many: it throws information away.
    """
    records, rule = evidence.records, settings.chosen
    if not rule.thins:
        return Thinned(np.ones(len(records), dtype=bool), {})
    presences, rng = records.presences, generator(seed, "thinning")
    if rule.needs_places and not presences.has_places:
        raise InputError(
            "Thinning needs coordinates, unless it is by environment with one number of bins."
        )
    values = rule.measured(evidence, presences)
    trials: list[dict[str, float]] = []
    sets = []
    for value, kept in rule.trials(evidence, presences, rng):
        some = rng.permutation(np.flatnonzero(kept))[:_MORAN_PLACES]
        measurable = len(some) > 2 and values.size and presences.has_places
        moran = np.abs(morans_i(presences.place[some], values[some])).mean() if measurable else 1
        trials.append({"value": value, "kept": int(kept.sum()), "morans_i": float(moran)})
        sets.append(kept)
        if moran <= rule.weak_enough:
            break

    scores, sizes = (np.array([trial[key] for trial in trials]) for key in ("morans_i", "kept"))
    best = rule.best(scores, sizes)
    details = {"unit": rule.unit, "value": trials[best]["value"], "trials": trials}
    if sizes[best] < FEW_LEFT:
        details["warning"] = f"Thinning left {sizes[best]} presences; under 30 give a poor model."
    kept = ~records.present
    kept[records.present] = sets[best]
    return Thinned(kept, details)


def _rank(presences: Sample) -> Floats:
    return np.nan_to_num(presences.radius, nan=_UNKNOWN_RADIUS_M)


def _in_environment(evidence: Evidence, presences: Sample, components: int | None) -> Floats:
    """The continuous predictors, or their first components over the calibration area."""
    area = evidence.background if len(evidence.background) else evidence.records
    X, reference = (
        environment.continuous(sample, evidence.variables, "This way of thinning")
        for sample in (presences, area)
    )
    return environment.components(reference, components)(X) if components else X
