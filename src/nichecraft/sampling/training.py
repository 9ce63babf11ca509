"""From a training fold's evidence to the rows that estimators are fitted to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.sample import Evidence, Sample, Variables
from nichecraft.sampling.bias import Bias
from nichecraft.sampling.comparison import MOST_GROUP_SITES, at_most


@dataclass(frozen=True)
class Sampling:
    """The settings that decide the training rows."""

    bias: Bias = field(default_factory=lambda: Bias(method="none"))


@dataclass(frozen=True, eq=False)
class TrainingRows:
    sample: Sample
    variables: Variables
    """The evidence's predictors, then any that were added."""
    held: dict[str, float] = field(default_factory=dict)
    """Predictors that stand for effort or precision, and the value at which each is predicted."""
    details: dict[str, Any] = field(default_factory=dict)
    """What was learned on the way, for the report."""

    def at_held_values(self) -> Floats:
        X = self.sample.X.copy()
        for name, value in self.held.items():
            X[:, self.variables.names.index(name)] = value
        return X


def training_rows(evidence: Evidence, sampling: Sampling, seed: int) -> TrainingRows:
    if evidence.has_absences:
        return TrainingRows(evidence.records, evidence.variables)
    background = evidence.background.as_background()
    if sampling.bias.method == "tgob":
        sites = evidence.group.one_per_site()
        background = at_most(sites.as_background(np.ones(len(sites))), MOST_GROUP_SITES)
    sample = Sample.join(evidence.records.one_per_site(), background)
    return TrainingRows(sample, evidence.variables)
