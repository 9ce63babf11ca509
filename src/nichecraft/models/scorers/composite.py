"""Scorers made of other scorers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.models.scorers.base import Scorer
from nichecraft.storage import Stored


@dataclass(frozen=True, eq=False)
class Rescaled(Scorer, kind="rescaled"):
    """A score passed through a rising curve, which is flat beyond its ends."""

    inner: Scorer
    before: Floats
    after: Floats

    def __post_init__(self) -> None:
        self.require(self.before.shape == self.after.shape and self.before.size, "a broken curve")

    @property
    def predictors(self) -> int:
        return self.inner.predictors

    def _score(self, layers: Floats) -> Floats:
        return np.interp(self.inner(layers), self.before, self.after)


@dataclass(frozen=True, eq=False)
class Subset(Scorer, kind="subset"):
    """A model of some of the predictors."""

    inner: Scorer
    columns: Ints
    out_of: int

    def __post_init__(self) -> None:
        self.require(((self.columns >= 0) & (self.columns < self.out_of)).all(), "bad column")

    @property
    def predictors(self) -> int:
        return self.out_of

    def _score(self, layers: Floats) -> Floats:
        return self.inner(layers[self.columns])


@dataclass(frozen=True, eq=False)
class Blend(Stored, kind="blend"):
    """How members' scores become one: each is zeroed under its floor, and they are averaged."""

    weights: Floats
    floors: Floats | None = None
    median: bool = False
    odds_divisor: float = 1.0
    """Divides the odds of the mean, which changes its scale but no ranking."""

    def __post_init__(self) -> None:
        self.require(
            (self.weights >= 0).all() and self.weights.sum() > 0 and self.odds_divisor >= 1,
            "no weight",
        )

    def __call__(self, scores: Iterable[Floats]) -> Floats:
        if self.median:
            return np.median(list(scores), axis=0)
        if self.floors is not None:
            scores = (v * (v >= floor) for v, floor in zip(scores, self.floors, strict=True))
        # Summed one member at a time: there may be hundreds of them.
        total = sum(weight * v for weight, v in zip(self.weights, scores, strict=True))
        mean = np.minimum(total / self.weights.sum(), 1.0)
        return mean / (1 + (self.odds_divisor - 1) * (1 - mean))


@dataclass(frozen=True, eq=False)
class Combined(Scorer, kind="combined"):
    members: tuple[Scorer, ...]
    blend: Blend

    def __post_init__(self) -> None:
        self.require(len(self.members) == len(self.blend.weights), "a weight is missing")

    @property
    def predictors(self) -> int:
        return self.members[0].predictors

    def _score(self, layers: Floats) -> Floats:
        return self.blend(member(layers) for member in self.members)
