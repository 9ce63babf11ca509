"""The samplers of background points and pseudo-absences, which choose among the candidates."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.geo.neighbours import nearest
from nichecraft.geo.sphere import chord_of, metres_of, unit_vectors
from nichecraft.messages import Message
from nichecraft.method_settings import Method, MethodSettings
from nichecraft.sample import Sample
from nichecraft.sampling import environment
from nichecraft.sampling.drawing import largest_remainder, without_replacement
from nichecraft.sampling.groups import advice_on_use
from nichecraft.sampling.rows import Draw, TrainingRows

USUAL_COUNT = 10_000
MOST_POINTS = 1_000_000
_MOST_THICKENERS, _MOST_PAIRED = 10_000, 1000
_UNSUITABLE = 0.1


class Background(MethodSettings):
    """What the presences are compared with in training."""

    section: ClassVar[str] = "sampling"
    read_by_all: ClassVar[tuple[str, ...]] = ("count", "ratio")

    method: str = "random"
    count: int | None = Field(None, ge=2, le=MOST_POINTS)
    """How many points. By default 10,000 of background, or one pseudo-absence to a presence."""
    ratio: float | None = Field(None, gt=0)
    """Points for each presence, in place of a count."""
    radius_km: float | None = Field(None, gt=0)
    """The radius of thickening; by default the mean distance between presences."""
    min_km: float | None = Field(None, ge=0)
    """The least distance from a presence. By default 0 for a disk, and otherwise the distance
    that leaves half of the area."""
    max_km: float | None = Field(None, gt=0)
    """The greatest distance from the nearest presence, for a disk."""

    @model_validator(mode="after")
    def _refuse_two_counts(self) -> Self:
        if self.count and self.ratio:
            raise InputError.of(
                "two_counts", "Give `sampling.count` or `sampling.ratio`, not both."
            )
        return self

    @property
    def chosen(self) -> "SamplingMethod":
        return SamplingMethod.called(self.method)(self)

    @property
    def is_pseudo_absence(self) -> bool:
        return isinstance(self.chosen, PseudoAbsences)

    def wanted(self, presences: int) -> int | None:
        """How many points to draw; None for all the background that there is."""
        ratio = self.ratio or self.chosen.usual_ratio
        return self.count or (max(round(ratio * presences), 2) if ratio else None)

    def candidates(self, presences: int) -> int:
        """How many candidates to draw from the calibration area, for that many occupied sites."""
        sampler, wanted = self.chosen, self.wanted(presences) or 0
        return min(max(sampler.candidates_each * wanted, sampler.least_candidates), MOST_POINTS)


class SamplingMethod(Method, family="sampler", group=Background):
    """A sampler. Its sentence ends "presences were contrasted with 10,000 ..."."""

    settings: Background
    blanks = ("source",)
    points = "background points"
    step = "the drawing of background"
    """What each round of validation repeats."""
    replaces_correction = True
    needs_group = False
    usual_ratio: float | None = None
    candidates_each, least_candidates = 1, USUAL_COUNT

    @abstractmethod
    def rows(self, draw: Draw) -> TrainingRows:
        """The presences, with what they are compared with."""

    def require_places(self, candidates: Sample) -> None:
        if not candidates.has_places:
            raise InputError(
                f"The {self.name} sampler needs coordinates for the records and the background. "
                "Add them, or choose sre, env or use."
            )


class RandomBackground(SamplingMethod, name="random"):
    """Background from the whole area."""

    title = "Background: random"
    sentence = "background points from {source}"
    replaces_correction = False

    def rows(self, draw: Draw) -> TrainingRows:
        return draw.weighted()


class Thickening(SamplingMethod, name="thickening"):
    """Background round the presences."""

    title = "Background: thickened"
    sentence = (
        "background points from {source}, weighted by the number of presences within {radius_km} km"
    )
    citations = ("Vollering et al. 2019",)
    reads = ("radius_km",)
    step = "the thickening of background"

    def rows(self, draw: Draw) -> TrainingRows:
        from scipy.spatial.distance import pdist

        candidates, radius_km = draw.evidence.background, self.settings.radius_km
        self.require_places(candidates)
        some = unit_vectors(*draw.rng.permutation(draw.presences.centre)[:_MOST_THICKENERS].T)
        mean_distance = metres_of(pdist(some[:_MOST_PAIRED])).mean() if len(some) > 1 else np.inf
        radius = 1000 * radius_km if radius_km else float(mean_distance)
        least_cosine = 1 - chord_of(radius) ** 2 / 2
        parts = np.array_split(unit_vectors(*candidates.centre.T), len(candidates) // 100 + 1)
        near = np.concatenate([(part @ some.T >= least_cosine).sum(axis=1) for part in parts])
        if not near.any():
            raise InputError.of(
                "no_background_near",
                "No background lies within {km:g} km of a presence. Raise `sampling.radius_km`.",
                km=radius / 1000,
            )
        draw.details["radius_km"] = min(radius / 1000, 20_015.0)
        return draw.weighted(near.astype(np.float64))


class PseudoAbsences(SamplingMethod):
    """Unoccupied cells, each fold's territory giving its share of the presences.

    A subclass says which are `eligible`, and its sentence ends "drawn from the area, ...".
    """

    points = "pseudo-absences"
    step = "the drawing of pseudo-absences"
    usual_ratio = 1.0
    candidates_each = 5  # most are not eligible
    remedy = "Try another method, or widen the calibration area."

    @abstractmethod
    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        """Which of the candidates may be drawn."""

    def pool(self, draw: Draw) -> Sample:
        pool = draw.evidence.background
        return pool.as_background(draw.in_step(pool.weight)) if pool.is_dated else pool

    def ordered(self, rows: Ints, pool: Sample, draw: Draw) -> Ints:
        """The shuffled rows, in an order of which any beginning is a good sample."""
        return rows

    def rows(self, draw: Draw) -> TrainingRows:
        pool, wanted = self.pool(draw), draw.wanted or 0
        is_free = ~np.isin(pool.unit, draw.evidence.records.unit)
        rows: Ints = np.flatnonzero(self.eligible(pool, draw) & is_free)
        if not len(rows):
            raise InputError.of(
                "no_pseudo_absence",
                "The {method} sampler found no cell for a pseudo-absence. {remedy}",
                method=self.name,
                remedy=self.remedy,
            )
        rows = rows[without_replacement(pool.weight[rows], len(rows), draw.rng)]
        rows = self.ordered(rows, pool, draw)
        if draw.fold_of and len(rows) > wanted:
            rows = rows[_by_fold(draw.fold_of(pool[rows]), draw.fold_of(draw.presences), wanted)]
        if len(rows) < wanted:
            draw.warn_of_shortfall(len(rows), self.points)
        chosen = pool[np.sort(rows[:wanted])]
        return draw.against(chosen.as_background(np.ones(len(chosen))))

    def wording(self) -> str:
        return "pseudo-absences, drawn from {source}, " + self.sentence


class Far(PseudoAbsences, name="geo"):
    """Pseudo-absences far from the presences."""

    title = "Pseudo-absences: far away (geo)"
    sentence = "more than {min_km} km from any presence"
    citations = ("Barbet-Massin et al. 2012",)
    reads: ClassVar[tuple[str, ...]] = ("min_km",)
    remedy = Message("remedy", "Lower `sampling.min_km`, or widen the calibration area.")

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        km, least = self.distances_km(pool, draw), self.settings.min_km
        draw.details["min_km"] = least = float(np.median(km)) if least is None else least
        return km > least

    def distances_km(self, pool: Sample, draw: Draw) -> Floats:
        self.require_places(pool)
        return nearest(pool.centre, draw.presences.centre)[0] / 1000


class Unlike(PseudoAbsences, name="env"):
    """Pseudo-absences unlike the presences."""

    title = "Pseudo-absences: unlike (env)"
    sentence = "where the presences' Bioclim score was in the lowest tenth of its range"
    citations = ("Velazco et al. 2022",)

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        score = environment.bioclim(_continuous(pool, draw), _continuous(draw.presences, draw))
        return score - score.min() <= _UNSUITABLE * np.ptp(score)


class FarAndUnlike(Far, name="env_geo"):
    """Pseudo-absences that are both far and unlike."""

    title = "Pseudo-absences: far and unlike"
    sentence = f"{Far.sentence}, {Unlike.sentence}"
    citations = ("Velazco et al. 2022",)

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        return super().eligible(pool, draw) & Unlike(self.settings).eligible(pool, draw)


class FarAndVaried(Far, name="kmeans"):
    """Pseudo-absences that are far and varied."""

    title = "Pseudo-absences: varied (kmeans)"
    sentence = f"{Far.sentence}, and spread over k-means clusters of the predictors"
    citations = ("Velazco et al. 2022",)

    def ordered(self, rows: Ints, pool: Sample, draw: Draw) -> Ints:
        values = _continuous(pool, draw)[rows]
        return rows[environment.by_cluster(values, draw.wanted or 0, draw.rng)]


class Ring(Far, name="disk"):
    """Pseudo-absences in a ring round the presences."""

    title = "Pseudo-absences: in a ring (disk)"
    sentence = "between {min_km} and {max_km} km from the nearest presence, as in biomod2"
    citations = ("Thuiller et al. 2009",)
    reads = ("min_km", "max_km")
    candidates_each, least_candidates = 50, 20 * USUAL_COUNT  # a narrow ring holds few
    remedy = Message(
        "remedy",
        "Widen it with `sampling.min_km` and `sampling.max_km`: it must take in whole cells.",
    )

    def check_settings(self) -> None:
        if (self.settings.max_km or 0) <= (self.settings.min_km or 0):
            raise InputError.of(
                "needed_by_method",
                "A disk needs `sampling.max_km`, greater than any `sampling.min_km`.",
            )

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        km = self.distances_km(pool, draw)
        draw.details["min_km"] = least = self.settings.min_km or 0.0
        return (km >= least) & (km <= (self.settings.max_km or 0))


class OutsideEnvelope(PseudoAbsences, name="sre"):
    """Pseudo-absences outside the presences' envelope."""

    title = "Pseudo-absences: outside the envelope"
    sentence = "outside the central 95% of the presences' values on at least one predictor"
    citations = ("Barbet-Massin et al. 2012",)

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        cells = _continuous(pool, draw)
        low, high = np.quantile(_continuous(draw.presences, draw), [0.025, 0.975], axis=0)
        return ((cells < low) | (cells > high)).any(axis=1)


class UniformInEnvironment(PseudoAbsences, name="use"):
    """Pseudo-absences that are uniform in environmental space."""

    title = "Pseudo-absences: uniform (use)"
    sentence = "evenly over the first two principal components, outside the presences' densest part"
    citations = ("Da Re et al. 2023",)

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        cells = _continuous(pool, draw)
        plane = environment.components(cells, 2)
        return ~environment.in_core(plane(cells), plane(_continuous(draw.presences, draw)))

    def ordered(self, rows: Ints, pool: Sample, draw: Draw) -> Ints:
        cells = _continuous(pool, draw)
        plane = environment.components(cells, 2)
        order, draw.details["squares"] = environment.by_square(plane(cells[rows]))
        return rows[order]


class AtGroupSites(PseudoAbsences, name="target_group"):
    """Pseudo-absences at other species' sites."""

    title = "Pseudo-absences: target group"
    sentence = "pseudo-absences, drawn at the target group's sites without the species"
    citations = ("Phillips et al. 2009",)
    needs_group = True
    remedy = Message("remedy", "Give records of more species with `target_group=FILE`.")

    def pool(self, draw: Draw) -> Sample:
        group = draw.evidence.group
        if not len(group):
            raise TooFewRecords.of(
                "no_group", "it has no target group; give one with `target_group=FILE`"
            )
        count = len(np.unique(group.site))
        draw.details.update(group_sites=count, advice=advice_on_use(count, len(draw.presences)))
        sites = group.without_duplicates()
        return sites.as_background(np.ones(len(sites)))

    def eligible(self, pool: Sample, draw: Draw) -> Mask:
        return np.ones(len(pool), dtype=bool)

    def wording(self) -> str:
        return self.sentence


def _by_fold(fold: Ints, presence_fold: Ints, wanted: int) -> Ints:
    """Each fold's first rows, up to its quota; then the others, to make up any shortfall."""
    quotas = largest_remainder(wanted, np.bincount(presence_fold, minlength=fold.max() + 1))
    return np.argsort(environment.turns(fold) >= quotas[fold], kind="stable")


def _continuous(sample: Sample, draw: Draw) -> Floats:
    return environment.continuous(sample, draw.evidence.variables, "This sampler")
