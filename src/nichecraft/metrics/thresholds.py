"""Choosing a threshold, and the metrics at one. A site is present when its score is at least it."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.errors import unknown
from nichecraft.metrics.counts import checked, count

ThresholdRule = Literal[
    "max_sens_spec",
    "equal_sens_spec",
    "lpt",
    "sensitivity",
    "max_sorensen",
    "max_jaccard",
    "max_fpb",
]
# Sums of weights carry rounding error, which must not decide between equal candidates.
_TIE = 1e-12


def threshold(
    labels: ArrayLike,
    scores: ArrayLike,
    weights: ArrayLike | None = None,
    rule: ThresholdRule = "max_sens_spec",
    sensitivity: float = 0.9,
) -> float:
    """The score that `rule` picks; the highest on a tie.

    `lpt` is the lowest presence, and `sensitivity` keeps that share of the presences.
    """
    if rule not in get_args(ThresholdRule):
        raise unknown("threshold rule", rule, get_args(ThresholdRule))
    counts = count(labels, scores, weights)
    found = counts.true_positive / counts.presences
    rejected = 1 - counts.false_positive / counts.absences
    if rule == "max_sens_spec":
        merit = found + rejected
    elif rule == "equal_sens_spec":
        merit = -np.abs(found - rejected)
    elif rule in ("lpt", "sensitivity"):
        merit = (found >= (1 if rule == "lpt" else sensitivity) - _TIE).astype(np.float64)
    else:  # Sørensen, Jaccard and FPB rise and fall together
        merit = counts.true_positive / (counts.presences + counts.false_positive)
    return float(counts.score[np.argmax(merit >= merit.max() - _TIE)])


def max_tss(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The TSS at the best threshold for these very sites, which flatters a model."""
    return at_threshold(labels, scores, threshold(labels, scores, weights), weights)["tss"]


def at_threshold(
    labels: ArrayLike, scores: ArrayLike, cut: ArrayLike, weights: ArrayLike | None = None
) -> dict[str, float]:
    """Every metric of the confusion table. `cut` is one threshold, or one for each site."""
    present, margin, weight = checked(labels, np.subtract(scores, cut, dtype=np.float64), weights)
    tn, fp, fn, tp = np.bincount(2 * present + (margin >= 0), weight, minlength=4).tolist()
    presences, absences = tp + fn, tn + fp
    total = presences + absences
    chance = ((tp + fp) * presences + (tn + fn) * absences) / total**2
    root = ((tp + fp) * presences * absences * (tn + fn)) ** 0.5
    jaccard = tp / (tp + fp + fn)
    return {
        "tss": tp / presences + tn / absences - 1,
        "sensitivity": tp / presences,
        "specificity": tn / absences,
        "omission": fn / presences,
        "sorensen": 2 * tp / (2 * tp + fp + fn),
        "jaccard": jaccard,
        "fpb": 2 * jaccard,
        "kappa": ((tp + tn) / total - chance) / (1 - chance),
        "mcc": (tp * tn - fp * fn) / root if root else 0.0,
    }
