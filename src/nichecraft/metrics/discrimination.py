"""Metrics that need no threshold. Weights count as repeats; an undefined value is NaN."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats
from nichecraft.errors import unknown
from nichecraft.metrics.counts import Counts, checked, count

_Z_95 = 1.959964


def auc(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The chance that a presence outscores an absence, a tie counting a half.

    0.5 is chance and 1 is perfect. Against background, even a perfect model stays below 1.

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
    >>> auc([1, 0, 1, 0], [0.9, 0.7, 0.7, 0.1])
    0.875
    """
    return count(labels, scores, weights).auc()


def auc_interval(observed: float, presences: float, absences: float) -> tuple[float, float]:
    """A 95% interval for the AUC, from the variance of Hanley and McNeil (1982).

    It holds the values that the observed AUC lies within 1.96 of their own standard errors of,
    so it keeps a width when a handful of records are all ranked first.

    Parameters
    ----------
    observed
        The AUC that was measured.
    presences, absences
        The numbers of independent sites behind it.

    Examples
    --------
    >>> [round(end, 2) for end in auc_interval(0.8, 30, 1000)]
    [0.69, 0.88]
    """
    m, n = presences, absences
    true = np.linspace(0, 1, 2001)
    far = np.maximum(true, 1 - true)
    spread = 1 + (m - 1) * (1 - far) / (2 - far) + (n - 1) * far / (1 + far)
    close = (true - observed) ** 2 <= _Z_95**2 * true * (1 - true) * spread / (m * n)
    plausible = np.append(true[close], observed)
    return float(plausible.min()), float(plausible.max())


def auc_prg(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Area under the precision-recall-gain curve (Flach and Kull 2015): 1 is perfect, 0 chance.

    Choose it when the best-scoring sites matter most, as in planning a survey.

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
    >>> round(auc_prg([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.1]), 2)
    0.25
    """
    return count(labels, scores, weights).auc_prg()


def cor(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Pearson correlation of scores and labels. Unlike the AUC, it heeds the scores' scale.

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
    >>> round(cor([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.1]), 2)
    0.59
    """
    present, score, weight = checked(labels, scores, weights)
    return _correlation(present.astype(np.float64), score, weight)


def boyce(
    labels: ArrayLike,
    scores: ArrayLike,
    weights: ArrayLike | None = None,
    version: Literal["ecospat", "flexsdm"] = "ecospat",
) -> float:
    """The continuous Boyce index (Hirzel et al. 2006): whether presences thicken as scores rise.

    It needs no true absences, and runs from -1 to 1, with 0 for chance.

    Parameters
    ----------
    labels
        1 for a presence, and 0 for an absence or background.
    scores
        The suitability of each site.
    weights
        How many sites each stands for; by default one.
    version
        Whose definition to follow. `"flexsdm"` leaves out the windows without presences, and so
        discards evidence.

    Examples
    --------
    >>> import numpy as np
    >>> scores = np.linspace(0, 1, 2000)
    >>> found = np.random.default_rng(0).random(2000) < scores
    >>> boyce(found, scores) > 0.9
    True
    """
    if version not in ("ecospat", "flexsdm"):
        raise unknown("version of the Boyce index", version, ("ecospat", "flexsdm"))
    return boyce_of(count(labels, scores, weights), version)


def boyce_of(counts: Counts, version: Literal["ecospat", "flexsdm"] = "ecospat") -> float:
    low, high = counts.score[-1], counts.score[0]
    width = (high - low) / 10
    if version == "ecospat":
        starts = low + np.arange(100) * (high - low - width) / 100
        found, others = counts.in_windows(starts, width, "right")
        expected, share = found + others, counts.presences / (counts.presences + counts.absences)
        every = (found[expected > 0] / expected[expected > 0] / share).round(10)
        ratio: Floats = every[every != np.append(every[1:], 1)]
    else:
        starts = np.linspace(low, high + np.finfo(float).eps - width, 101)
        found, others = counts.in_windows(starts, width, "left")
        ratio = (found / np.where(others > 0, others, 0.5))[found > 0]
    return spearman(np.arange(len(ratio)), ratio) if len(ratio) > 1 else np.nan


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    """Rank correlation."""
    return _correlation(mean_ranks(first).ravel(), mean_ranks(second).ravel(), None)


def mean_ranks(values: ArrayLike) -> Floats:
    """Ranks from 1 upward, ties sharing their mean. Spares a run the import of scipy.stats."""
    _, position, ties = np.unique(np.ravel(values), return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[position].reshape(np.shape(values))


def _correlation(first: Floats, second: Floats, weight: Floats | None) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    share = np.full(len(first), 1 / len(first)) if weight is None else weight / weight.sum()
    first, second = first - share @ first, second - share @ second
    return float(share @ (first * second) / np.sqrt((share @ first**2) * (share @ second**2)))
