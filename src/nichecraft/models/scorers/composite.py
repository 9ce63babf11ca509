"""Scorers made of other scorers."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.scorers.base import Scorer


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
