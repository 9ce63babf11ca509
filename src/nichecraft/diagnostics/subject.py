"""What the checks know of one species."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints
from nichecraft.diagnostics.settings import Auditing
from nichecraft.figures import Plot, Series
from nichecraft.metrics.discrimination import mean_ranks, spearman
from nichecraft.partitions import Partition
from nichecraft.positions import Positioning
from nichecraft.positions.space import Space, at_random, available
from nichecraft.predictors import Predictors
from nichecraft.records import Outcome
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.area import Area
from nichecraft.sampling.density import Basis, fit_points
from nichecraft.seeds import generator
from nichecraft.visits import Visits

MOST_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    rows: pl.DataFrame
    """Its rows of `Records.table`, kept or set aside, with their index there as `record`."""
    evidence: Evidence | None = None
    """None for a species with too few sites to be prepared."""
    partition: Partition | None = None
    area: Area | None = None
    predictors: Predictors | None = None
    """None for a table. It has at least the layers of `evidence`."""
    group_years: Ints | None = None
    """The year of each dated record of the target group; a sample of them will do."""
    counted_years: tuple[int, ...] | None = None
    """For a group of counts from GBIF, their first and last year; empty if they are of all."""
    correction: str = "none"
    positioning: Positioning = field(default_factory=Positioning)
    seed: int = 0
    importance: dict[str, float] = field(default_factory=dict)
    """By predictor, in the final model."""
    coefficients: int | None = None
    """How many the final model has, if it is of a kind that has them."""
    cleaning: tuple[Outcome, ...] = ()
    """The study's coordinate tests, so that those that could not run are named."""
    substitute: str = ""
    """What is used in place of a correction, such as thinning."""
    why_no_group: str = ""
    """A clause on a target group that was on offer, but was not used."""
    visits: Visits | None = None
    """A survey's repeat visits, whether or not the models use them."""
    detection: float | None = None
    """The chance on one visit, as the final model has it."""

    @cached_property
    def kept(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("reason").is_null())


@dataclass(frozen=True, eq=False)
class AuditCase:
    """A prepared species under audit, and whatever several checks derive from it."""

    subject: Subject
    evidence: Evidence
    settings: Auditing

    def rng(self, purpose: str) -> np.random.Generator:
        return generator(self.subject.seed, "audit", purpose)

    @cached_property
    def predictors(self) -> Predictors | None:
        layers = self.subject.predictors
        return layers and layers.select(self.evidence.variables.names)

    @cached_property
    def sites(self) -> Sample:
        """The most precise presence of each occupied site."""
        records = self.evidence.records
        return (records.presences if self.evidence.has_absences else records).one_per_site()

    @cached_property
    def some_sites(self) -> Sample:
        return at_random(self.sites, MOST_ROWS, self.rng("sites"))

    @cached_property
    def available(self) -> Sample:
        return at_random(available(self.evidence), MOST_ROWS, self.rng("area"))

    @cached_property
    def space(self) -> Space:
        return Space.of(self.available, self.evidence.variables)

    @cached_property
    def breadth(self) -> float:
        """The records' spread over the area's, on the first two components; NaN without any."""
        if not len(self.space.variances):
            return np.nan
        ratios = self.space.scores(self.some_sites.X).var(axis=0) / self.space.variances
        return float(ratios[:2].prod() ** (0.5 / len(ratios[:2])))

    @property
    def is_specialist(self) -> bool:
        stated = self.settings.niche
        return self.breadth < 0.5 if stated == "auto" else stated == "specialist"

    @cached_property
    def relevance(self) -> Floats:
        """Shares for the columns of `space`: the final model's importance, or else equal."""
        names, known = self.evidence.variables.names, self.subject.importance
        shares = np.array([known.get(names[column], 0.0) for column in self.space.columns]) + 1e-9
        return shares / shares.sum()

    @cached_property
    def basis(self) -> Basis:
        """Linear and quadratic features: enough to tell, in milliseconds, what moves the map."""
        return Basis.of(self.available.X, self.evidence.variables.is_categorical, flexible=False)

    @cached_property
    def features(self) -> Floats:
        return self.basis(self.available.X)

    def sketch(self, records: Sample, against: Sample | None = None) -> Floats:
        """The coefficients of a simple model, by default against the whole area."""
        if against is None:
            return fit_points(self.features, self.available.weight, self.basis(records.X))
        return fit_points(self.basis(against.X), against.weight, self.basis(records.X))

    def agreement(self, first: Floats, second: Floats) -> float:
        """The rank correlation of two simple models' maps; 1 if there is nothing to rank."""
        return float(np.nan_to_num(spearman(self.features @ first, self.features @ second), nan=1))

    def ranks_plot(self, first: Floats, second: Floats, x_label: str, y_label: str) -> Plot:
        some = self.features[:: len(self.features) // 400 + 1]
        x, y = (
            (mean_ranks(some @ model) / len(some)).astype(np.float32) for model in (first, second)
        )
        caption = "Cells ranked by two simple models; on the diagonal, they agree"
        return Plot(
            caption, f"Rank, {x_label}", f"Rank, {y_label}", (Series("points", x, y, "cells"),)
        )
