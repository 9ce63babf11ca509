"""A small Maxent model, fitted to records that may each have come from several cells.

A record's likelihood is the model's density averaged over its disc. The model has few, fixed
features and a Gaussian prior, so Newton's method reaches in a few steps what EM would take dozens
of full fits to approach.
"""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask

_KNOTS = (0.15, 0.38, 0.62, 0.85)
_MOST_CLASSES = 30
# Prior standard deviations of the coefficients, on standardised predictors.
_LINEAR, _QUADRATIC, _HINGE, _CLASS = 0.7, 0.35, 0.25, 0.7
_MOST_STEPS, _ENOUGH_GAIN = 25, 0.01


@dataclass(frozen=True, eq=False)
class Basis:
    """Linear, quadratic, hinge and class features, each scaled to a standard normal prior."""

    continuous: Ints
    mean: Floats
    spread: Floats
    limits: Floats
    knots: Floats
    classes: tuple[tuple[int, Floats], ...]

    @classmethod
    def of(cls, X: Floats, categorical: Mask, hinges: bool = True) -> "Basis":
        continuous = np.flatnonzero(~categorical & (np.ptp(X, axis=0) > 0))
        values = X[:, continuous].astype(np.float64)
        mean, spread = values.mean(axis=0), values.std(axis=0)
        levels = np.quantile((values - mean) / spread, (0, 1, *_KNOTS), axis=0)
        classes = []
        for column in np.flatnonzero(categorical).tolist():
            codes, counts = np.unique(X[:, column], return_counts=True)
            classes.append((column, codes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]))
        knots = levels[2:] if hinges else levels[:0]
        return cls(continuous, mean, spread, levels[:2], knots, tuple(classes))

    def __call__(self, X: Floats) -> Floats:
        z = ((X[:, self.continuous] - self.mean) / self.spread).clip(*self.limits)
        features = [_LINEAR * z, _QUADRATIC * z**2]
        features += [_HINGE * np.abs(z - knot) for knot in self.knots]
        features += [_CLASS * (X[:, [column]] == codes) for column, codes in self.classes]
        return np.hstack(features)


def fit_density(
    background: Floats, area: Floats, cells: Floats, share: Floats, owner: Ints
) -> tuple[Floats, Floats]:
    """Coefficients, and for each of `cells` the chance that its record came from there.

    `background` and `cells` are rows of features. `area` weighs the former. `owner` numbers the
    records from 0 in order, and `share` is each cell's part of its record's disc.
    """
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    count, log_area, log_share = len(starts), np.log(area), np.log(share)
    unsure = np.flatnonzero(np.bincount(owner)[owner] > 1)

    def evaluate(coefficients: Floats) -> tuple[float, Floats, Floats]:
        everywhere = background @ coefficients + log_area
        mass = np.exp(everywhere - everywhere.max())
        within = cells @ coefficients + log_share
        tops = np.maximum.reduceat(within, starts)
        chance = np.exp(within - tops[owner])
        totals = np.add.reduceat(chance, starts)
        fit = (tops + np.log(totals)).sum() - count * (everywhere.max() + np.log(mass.sum()))
        return fit - coefficients @ coefficients / 2, mass / mass.sum(), chance / totals[owner]

    coefficients = np.zeros(background.shape[1])
    value, mass, chance = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        expected = mass @ background
        gradient = chance @ cells - count * expected - coefficients
        information = count * _scatter(background - expected, mass)
        if len(unsure):  # what is lost by not knowing the cells (Louis 1982)
            means = np.add.reduceat(cells * chance[:, None], starts)
            information -= _scatter(cells[unsure] - means[owner[unsure]], chance[unsure])
        curvature, axes = np.linalg.eigh(information)
        step = axes @ (gradient @ axes / (np.abs(curvature) + 1))
        if gradient @ step < _ENOUGH_GAIN:
            break
        for length in 0.5 ** np.arange(20):
            trial = evaluate(coefficients + length * step)
            if trial[0] >= value + 0.1 * length * (gradient @ step):
                break
        else:
            break
        coefficients, (value, mass, chance) = coefficients + length * step, trial
    return coefficients, chance


def _scatter(centred: Floats, weight: Floats) -> Floats:
    centred *= np.sqrt(weight)[:, None]
    return centred.T @ centred
