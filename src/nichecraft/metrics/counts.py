"""Scores sorted once into the counts from which the rank metrics and thresholds follow."""

from typing import Literal, NamedTuple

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

    def auc(self) -> float:
        area = np.trapezoid(np.append(0, self.true_positive), np.append(0, self.false_positive))
        return min(float(area / (self.presences * self.absences)), 1.0)

    def auc_prg(self) -> float:
        hits, misses = np.append(0, self.true_positive), np.append(0, self.false_positive)
        start = self.presences**2 / (self.presences + self.absences)
        first = int(np.searchsorted(hits, start))
        crossing = np.interp(start, hits[first - 1 : first + 1], misses[first - 1 : first + 1])
        hits, misses = np.append(start, hits[first:]), np.append(crossing, misses[first:])
        odds = self.presences / self.absences
        recall_gain = 1 - odds * (self.presences - hits) / hits
        return float(np.trapezoid(1 - odds * misses / hits, recall_gain))

    def max_tss(self) -> float:
        gaps = self.true_positive / self.presences - self.false_positive / self.absences
        return float(gaps.max())

    def in_windows(
        self, starts: Floats, width: float, side: Literal["left", "right"]
    ) -> tuple[Floats, Floats]:
        """The weight of each class in some spans of scores. `"right"` includes their upper ends."""
        rising = self.score[::-1]
        low, high = (
            len(rising) - below
            for below in (rising.searchsorted(starts), rising.searchsorted(starts + width, side))
        )
        hits, misses = np.append(0, self.true_positive), np.append(0, self.false_positive)
        return hits[low] - hits[high], misses[low] - misses[high]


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
