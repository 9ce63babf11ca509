"""What a recipe makes: fitted models by name, with their thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any


from nichecraft.arrays import Floats
from nichecraft.models.maxent.lambdas import Lambdas
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend
from nichecraft.storage import Stored


@dataclass(frozen=True, eq=False)
class Fitted(Stored, kind="fitted"):
    """One model. A `Blend` combines the plain models of the same `Fit`, which are stored once."""

    scorer: Scorer | Blend
    thresholds: dict[str, float]
    """By rule."""
    details: dict[str, Any] = field(default_factory=dict)
    """What was learned that a report should state, such as tuned parameters."""
    lambdas: Lambdas | None = None


@dataclass(frozen=True, eq=False)
class Fit(Stored, kind="fit"):
    models: dict[str, Fitted]
    rule: str
    """The threshold rule of binary maps and threshold metrics."""

    def threshold(self, name: str) -> float:
        return self.models[name].thresholds[self.rule]

    def predict(self, layers: Floats, names: Sequence[str] | None = None) -> dict[str, Floats]:
        """Suitability by model, from predictors by cells."""

        @cache
        def score(name: str) -> Floats:
            scorer = self.models[name].scorer
            return scorer(map(score, self._plain)) if isinstance(scorer, Blend) else scorer(layers)

        return {name: score(name) for name in names or self.models}

    @property
    def _plain(self) -> list[str]:
        return [name for name, model in self.models.items() if isinstance(model.scorer, Scorer)]
