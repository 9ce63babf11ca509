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
    "p10",
    "sensitivity",
    "max_sorensen",
    "max_jaccard",
    "max_fpb",
]
# Sums of weights carry rounding error, which must not decide between equal candidates.
_TIE = 1e-12


def thresholds(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None, sensitivity: float = 0.9
) -> dict[str, float]:
    """The score that each rule picks; the highest on a tie.

    `max_sens_spec` maximises sensitivity plus specificity, and `equal_sens_spec` levels them.
    `lpt` is the lowest presence, and `p10` leaves out the lowest tenth of the presences.
    `max_sorensen`, `max_jaccard` and `max_fpb` maximise those metrics, and always agree.

    Parameters
    ----------
    labels
        1 for a presence, and 0 for an absence or background.
    scores
        The suitability of each site.
    weights
        How many sites each stands for; by default one.
    sensitivity
        The share of presences that the rule of that name keeps.

    Examples
    --------
    >>> thresholds([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.1])["lpt"]
    0.6
    """
    counts = count(labels, scores, weights)
    found = counts.true_positive / counts.presences
    rejected = 1 - counts.false_positive / counts.absences
    # Sørensen, Jaccard and FPB rise and fall together.
    jaccard = counts.true_positive / (counts.presences + counts.false_positive)
    # ENMeval rounds down under ten presences, so that a tenth of them is never none.
    tenth = 0.9 if counts.presences >= 10 else np.floor(0.9 * counts.presences) / counts.presences
    merits = {
        "max_sens_spec": found + rejected,
        "equal_sens_spec": -np.abs(found - rejected),
        "lpt": 1.0 * (found >= 1 - _TIE),
        "p10": 1.0 * (found >= max(tenth, 2 * _TIE) - _TIE),
        "sensitivity": 1.0 * (found >= sensitivity - _TIE),
        "max_sorensen": jaccard,
        "max_jaccard": jaccard,
        "max_fpb": jaccard,
    }
    return {
        rule: float(counts.score[np.argmax(merit >= merit.max() - _TIE)])
        for rule, merit in merits.items()
    }


def threshold(
    labels: ArrayLike,
    scores: ArrayLike,
    weights: ArrayLike | None = None,
    rule: ThresholdRule = "max_sens_spec",
    sensitivity: float = 0.9,
) -> float:
    """The score that one rule picks.

    Parameters
    ----------
    labels
        1 for a presence, and 0 for an absence or background.
    scores
        The suitability of each site.
    weights
        How many sites each stands for; by default one.
    rule
        One of the rules of `thresholds`.
    sensitivity
        The share of presences that the rule of that name keeps.

    Examples
    --------
    >>> threshold([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.1], rule="lpt")
    0.6
    """
    if rule not in get_args(ThresholdRule):
        raise unknown("threshold rule", rule, get_args(ThresholdRule))
    return thresholds(labels, scores, weights, sensitivity)[rule]


def max_tss(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The TSS at the best threshold for these very sites, which flatters a model.

    Parameters
    ----------
    labels
        1 for a presence, and 0 for an absence or background.
    scores
        The suitability of each site.
    weights
        How many sites each stands for; by default one.

    Examples
    --------
    >>> max_tss([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.1])
    0.5
    """
    return count(labels, scores, weights).max_tss()


def at_threshold(
    labels: ArrayLike, scores: ArrayLike, cut: ArrayLike, weights: ArrayLike | None = None
) -> dict[str, float]:
    """Every metric of the confusion table, such as `tss`, `sensitivity` and `kappa`.

    Parameters
    ----------
    labels
        1 for a presence, and 0 for an absence or background.
    scores
        The suitability of each site.
    cut
        One threshold, or one for each site. A site is present if it scores at least that.
    weights
        How many sites each stands for; by default one.

    Examples
    --------
    >>> found = at_threshold([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.1], 0.5)
    >>> found["sensitivity"], found["specificity"]
    (1.0, 0.5)
    """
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
