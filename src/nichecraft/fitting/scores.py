"""All the scores of one model, each with an interval that allows for the blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nichecraft import metrics
from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.metrics.counts import count
from nichecraft.metrics.discrimination import boyce_of
from nichecraft.metrics.intervals import jackknife_variance, score_interval
from nichecraft.models.calibration import calibration_slope
from nichecraft.sample import Sample
from nichecraft.sampling.drawing import condense
from nichecraft.seeds import generator

RANK_METRICS = ("auc", "auc_prg", "cor", "boyce", "max_tss")
# Each block also trains the models that score the others. Leaving its scores out misses that
# share of the variance, which can be as large again (Bates et al. 2024).
SHARED_TRAINING = 2.0
_ROWS_OF_A_CLASS = 750
Measure = Callable[[Ints, Floats], dict[str, float]]
"""Metrics of some rows, under some weights. A key may have a prefix that ends in a full stop."""


def with_interval_keys(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_low", "_high")]


def at_least_as_wide_as_hanley(found: dict[str, float], rows: Sample) -> dict[str, float]:
    """The ends of the AUC's interval. Blocks that happen to agree do not make few `rows` many."""
    sides = (rows.weight[rows.present == side] for side in (True, False))
    low, high = metrics.auc_interval(found["auc"], *(w.sum() ** 2 / (w @ w) for w in sides))
    return {
        "auc_low": float(np.fmin(found["auc_low"], low)),
        "auc_high": float(np.fmax(found["auc_high"], high)),
    }


@dataclass(frozen=True, eq=False)
class Scored:
    """Test rows, with one model's scores."""

    present: Mask
    score: Floats
    weight: Floats
    cuts: dict[str, Floats]
    """By rule, the threshold that each row is judged at."""
    rule: str
    are_probabilities: bool = False
    """Whether the scores are the chances of these very rows, which must hold true absences."""

    def __getitem__(self, rows: Mask | Ints) -> "Scored":
        cuts = {rule: cut[rows] for rule, cut in self.cuts.items()}
        present, score, weight = self.present[rows], self.score[rows], self.weight[rows]
        return replace(self, present=present, score=score, weight=weight, cuts=cuts)

    def rank_metric(self, name: str) -> float:
        return getattr(metrics, name)(self.present, self.score, self.weight)

    def at_threshold(self, rule: str) -> dict[str, float]:
        return metrics.at_threshold(self.present, self.score, self.cuts[rule], self.weight)

    def rank_metrics(self) -> dict[str, float]:
        counts = count(self.present, self.score, self.weight)
        return {
            "auc": counts.auc(),
            "auc_prg": counts.auc_prg(),
            "cor": self.rank_metric("cor"),
            "boyce": boyce_of(counts),
            "max_tss": counts.max_tss(),
        }

    def _omission(self, rule: str) -> float:
        weight = self.weight * self.present
        return float(weight[self.score < self.cuts[rule]].sum() / weight.sum())

    def all_metrics(self) -> dict[str, float]:
        return (
            self.rank_metrics()
            | self.at_threshold(self.rule)
            | {f"omission_{rule}": self._omission(rule) for rule in ("lpt", "p10")}
            | (self._of_probabilities() if self.are_probabilities else {})
        )

    def _of_probabilities(self) -> dict[str, float]:
        rows = self.present, self.score, self.weight
        return {
            "brier": metrics.brier(*rows),
            "deviance_explained": metrics.deviance_explained(*rows),
            "calibration_slope": calibration_slope(*rows),
            "mean_prediction": float(np.average(self.score, weights=self.weight)),
            "prevalence": float(np.average(self.present, weights=self.weight)),
        }

    def with_intervals(
        self, group: Ints, inflation: float = 1.0, measure: Measure | None = None
    ) -> dict[str, float]:
        """Every metric, then the `_low` and `_high` ends of each one's 95% interval.

        Rows of different groups count as independent. `inflation` multiplies the variances.
        """
        measure = measure or (lambda at, weight: replace(self[at], weight=weight).all_metrics())
        found, ends = measure(np.arange(len(group)), self.weight), {}
        rows, weight = self._representatives(group)
        rests = (group[rows] != left_out for left_out in np.unique(group[rows]))
        without_each = [
            measure(rows[rest], weight[rest])
            for rest in rests
            if 0 < self.present[rows[rest]].sum() < rest.sum()
        ]
        rarer = self.present if 2 * self.present.sum() <= len(group) else ~self.present
        sizes = np.bincount(group[rarer])
        groups = sizes.sum() ** 2 / (sizes @ sizes)
        for name, score in found.items():
            variance = inflation * jackknife_variance(np.array([one[name] for one in without_each]))
            interval = score_interval(name.rpartition(".")[2], score, variance, groups)
            ends[f"{name}_low"], ends[f"{name}_high"] = interval
        return found | ends

    def _representatives(self, group: Ints) -> tuple[Ints, Floats]:
        """Few rows, spread over the scores of every group, and weights that stand for all."""
        rising = _roughly_rising(self.score)
        narrow = group[rising].astype(np.min_scalar_type(group.max()))  # which sorts by radix
        order, parts = rising[narrow.argsort(kind="stable")], []
        for side in (True, False):
            rows = order[self.present[order] == side]
            kept, weight = condense(self.weight[rows], _ROWS_OF_A_CLASS, generator(0))
            parts.append((rows[kept], weight))
        rows, weight = map(np.concatenate, zip(*parts, strict=True))
        return rows, weight


def _roughly_rising(scores: Floats) -> Ints:
    """Their order, to nine digits of their range. A stable sort takes five times as long."""
    steps = ((scores - scores.min()) * (2**30 / (np.ptp(scores) or 1))).astype(np.int64)
    return np.sort(steps << 32 | np.arange(len(scores))) & 2**32 - 1
