"""Scores sorted once into the counts from which the rank metrics and thresholds follow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats, Mask
from nichecraft.errors import InputError


class Counts(NamedTuple):
    """For each distinct score, highest first: the weight of each class at or above it."""

    score: Floats
    true_positive: Floats
    false_positive: Floats

    @property
    def presences(self) -> float:
        return float(self.true_positive[-1])

    @property
    def absences(self) -> float:
        return float(self.false_positive[-1])


def checked(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None
) -> tuple[Mask, Floats, Floats]:
    label, score = np.asarray(labels), np.asarray(scores, dtype=np.float64)
    weight = np.ones(score.shape) if weights is None else np.asarray(weights, dtype=np.float64)
    if not label.shape == score.shape == weight.shape or score.ndim != 1:
        raise InputError("Labels, scores and weights must be flat and of one length.")
    present = label == 1
    if not (present | (label == 0)).all() or not np.isfinite(score).all():
        raise InputError("Labels must be 0 or 1, and scores must be finite.")
    if not weight[present].any() or not weight[~present].any():
        raise InputError("A score needs both presences (1) and absences or background (0).")
    if not weight.all():
        return present[weight > 0], score[weight > 0], weight[weight > 0]
    return present, score, weight


def count(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> Counts:
    present, score, weight = checked(labels, scores, weights)
    order = np.argsort(score)[::-1]
    present, score, weight = present[order], score[order], weight[order]
    ends = np.flatnonzero(np.append(score[1:] != score[:-1], True))
    return Counts(
        score[ends], np.cumsum(weight * present)[ends], np.cumsum(weight * ~present)[ends]
    )
