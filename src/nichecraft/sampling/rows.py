"""The rows that estimators are fitted to, and what a method is given to choose them from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.grid import Grid
from nichecraft.sample import Evidence, Sample, Variables
from nichecraft.sampling.drawing import condense
from nichecraft.sampling.thinning import Thinned
from nichecraft.sampling.timing import in_step

EffortMap = Callable[[], tuple[Grid, Floats]]
FoldOf = Callable[[Sample], Ints]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    sample: Sample
    variables: Variables
    """The evidence's predictors, then any that were added."""
    held: dict[str, float] = field(default_factory=dict)
    """Predictors that stand for effort or precision, and the value at which each is predicted."""
    details: dict[str, Any] = field(default_factory=dict)
    """What was learned on the way, for the report."""
    thinned: Thinned | None = None
    """Which of the evidence's records thinning kept, if they were thinned."""
    effort: EffortMap | None = None
    """Draws the effort that these rows follow: a grid, and its rows by columns, at most 1."""

    def at_held_values(self) -> Floats:
        X = self.sample.X.copy()
        for name, value in self.held.items():
            X[:, self.variables.names.index(name)] = value
        return X


@dataclass(frozen=True, eq=False)
class Draw:
    """One training fold, for which a correction or a sampler chooses the background."""

    evidence: Evidence
    presences: Sample
    """After any thinning, and without duplicates."""
    wanted: int | None
    """How many points; None for all the background that there is."""
    seed: int
    rng: np.random.Generator
    fold_of: FoldOf | None
    raster_crs: str | None
    details: dict[str, Any]
    """A method adds what it learns, for the report."""

    def against(self, background: Sample, effort: EffortMap | None = None) -> TrainingRows:
        """The presences, compared with exactly these rows."""
        sample = Sample.join(self.presences, background)
        return TrainingRows(sample, self.evidence.variables, details=self.details, effort=effort)

    def weighted(
        self,
        factor: Floats | float = 1.0,
        pool: Sample | None = None,
        effort: EffortMap | None = None,
    ) -> TrainingRows:
        """The presences, compared with the wanted number of candidates, each weighted by `factor`.

        The candidates are the evidence's background, unless a `pool` is given.
        """
        if pool is None:
            pool = self.evidence.background
            weight = self.in_step(pool.weight * factor)
        else:
            weight = pool.weight * factor
        rows, weight = condense(weight, self.wanted or len(pool), self.rng)
        if self.wanted and len(rows) < self.wanted - 1:
            self.warn_of_shortfall(len(rows), "background points")
        return self.against(pool[rows].as_background(weight), effort)

    def in_step(self, weight: Floats) -> Floats:
        """Weights for the evidence's background, scaled so that it follows effort through time."""
        return in_step(self.evidence.background, weight, self.presences, self.evidence.group)

    def warn_of_shortfall(self, placed: int, points: str) -> None:
        self.details["warning"] = f"Only {placed:,} of {self.wanted:,} {points} could be placed."
