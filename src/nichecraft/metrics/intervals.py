"""95% intervals from leaving out one group of rows at a time (Künsch 1989)."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.storage import Stored

_LIMITS = {
    **dict.fromkeys(("cor", "boyce", "tss", "kappa", "mcc"), (-1.0, 1.0)),
    "fpb": (0.0, 2.0),
}
# For the metrics that have no lower limit to speak of, the upper one.
_GREATEST = {
    "auc_prg": 1.0,
    "auc_gain": 1.0,
    "deviance_explained": 1.0,
    "calibration_slope": np.inf,
}


@dataclass(frozen=True)
class Resampling(Stored, kind="resampling"):
    """How some refits were made, which says how their differences become an interval.

    The methods take a statistic of each refit along the first axis, with NaN where it has none.
    """

    refits: int
    groups: float
    """The folds that were left out in turn, or the blocks that were redrawn."""
    is_bootstrap: bool = False

    @property
    def stretch(self) -> float:
        """What makes a refit's departure from their mean as large as another sample's would be."""
        return 1.0 if self.is_bootstrap else (self.refits - 1) / self.refits**0.5

    def variance(self, refitted: Floats, matched: Floats | None = None) -> Floats:
        """`matched` is the statistic again, with each refit's range made as large as the map's.

        A threshold jumps between any two samples, however many records they share. So what the
        thresholds add is counted as it is, and only the rest is scaled up as a jackknife's.
        """
        if self.is_bootstrap:
            return _variance(refitted)
        count = np.isfinite(refitted).sum(axis=0).clip(min=1)
        inflation = (count - 1) ** 2 / count
        if matched is None:
            return inflation * _variance(refitted)
        return inflation * _variance(matched) + _variance(refitted - matched)

    def margin(self, refitted: Floats, matched: Floats | None = None) -> Floats:
        """Half the width of a 95% interval."""
        has_two_parts = matched is not None and not self.is_bootstrap
        groups = 2 * self.groups - 1 if has_two_parts else self.groups
        return t_95(groups) * np.sqrt(self.variance(refitted, matched))

    def of_share(self, share: Floats | float, *refitted: Floats) -> tuple[Floats, Floats]:
        """An interval from 0 to 1. As an angle, a share varies evenly up to its limits."""
        angle, *angles = (np.arcsin(np.sqrt(np.clip(one, 0, 1))) for one in (share, *refitted))
        half = self.margin(*angles)
        low, high = np.sin(np.clip([angle - half, angle + half], 0, np.pi / 2)) ** 2
        return np.minimum(low, share), np.maximum(high, share)

    def of_ratio(self, ratio: float, *refitted: Floats) -> tuple[Floats, Floats]:
        """An interval from 0 upwards, for one area over another."""
        root, half = np.sqrt(ratio), self.margin(*map(np.sqrt, refitted))
        low, high = np.maximum(root - half, 0) ** 2, (root + half) ** 2
        return np.minimum(low, ratio), np.maximum(high, ratio)


def _variance(values: Floats) -> Floats:
    """Of a sample, along the first axis; NaN unless two are known."""
    is_known = np.isfinite(values)
    count, known = is_known.sum(axis=0), np.where(is_known, values, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (is_known * (known - known.sum(axis=0) / count) ** 2).sum(axis=0) / np.maximum(
            count - 1, 0
        )


def jackknife_variance(without_each: Floats) -> float:
    """From a statistic without each group in turn; NaN unless two of those are defined.

    >>> round(jackknife_variance(np.array([2.5, 2.0, 1.5])), 4)  # the mean of 1, 2 and 3
    0.3333
    """
    return float(Resampling(len(without_each), len(without_each)).variance(without_each))


def t_95(groups: float) -> float:
    """The standard errors on each side of a 95% interval that rests on this many groups."""
    from scipy.special import stdtrit

    return float(stdtrit(max(groups - 1, 1), 0.975))


def share_interval(share: float, variance: float, groups: float) -> tuple[float, float]:
    """Wilson's interval, for as many independent trials as would give this variance.

    It stays within 0 and 1. Where no group differs from another, the groups are the trials.
    """
    spread = share * (1 - share)
    trials = spread / variance if spread > 1e-12 and variance > 1e-12 else groups
    pull = t_95(groups) ** 2 / trials
    middle, half = share + pull / 2, np.sqrt(pull * max(spread, 0) + pull**2 / 4)
    low, high = np.array([middle - half, middle + half]) / (1 + pull)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def score_interval(name: str, score: float, variance: float, groups: float) -> tuple[float, float]:
    """An interval for the metric of this name, within the values that it can take."""
    if np.isnan(score) or np.isnan(variance):
        return np.nan, np.nan
    if name in _GREATEST:
        half = t_95(groups) * variance**0.5
        return score - half, max(min(score + half, _GREATEST[name]), score)
    least, most = _LIMITS.get(name, (0.0, 1.0))
    span = most - least
    share = float(np.clip((score - least) / span, 0, 1))
    low, high = share_interval(share, variance / span**2, groups)
    return min(least + span * low, score), max(least + span * high, score)
