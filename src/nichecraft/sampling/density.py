"""A small Maxent model, fitted to records that may each have come from several cells.

A record's likelihood is the model's density averaged over its disc. The model has few, fixed
features and a Gaussian prior, so Newton's method reaches in a few steps what EM would take dozens
of full fits to approach.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.predictors.components import principal_axes

_KNOTS = (0.15, 0.38, 0.62, 0.85)
_MOST_CLASSES = 30
# Prior standard deviations of the coefficients, on standardised predictors.
LINEAR, _QUADRATIC, _HINGE, _CLASS = 0.85, 0.5, 0.12, 0.7
_PRODUCT, _INTERACTING = 0.16, 6
_MOST_STEPS = 25


@dataclass(frozen=True, eq=False)
class Basis:
    """Maxent's kinds of feature, each scaled to a standard normal prior."""

    continuous: Ints
    mean: Floats
    spread: Floats
    limits: Floats
    knots: Floats
    axes: Floats
    """The leading principal components, which interact in pairs."""
    classes: tuple[tuple[int, Floats], ...]

    @classmethod
    def of(cls, X: Floats, categorical: Mask, flexible: bool = True) -> "Basis":
        continuous = np.flatnonzero(~categorical & (np.ptp(X, axis=0) > 0))
        values = X.T[continuous].astype(np.float64, order="C")
        mean, spread = values.mean(axis=1), values.std(axis=1)
        z = (values - mean[:, None]) / spread[:, None]
        levels = np.sort(z)[:, np.rint(np.array([0, 1, *_KNOTS]) * (len(X) - 1)).astype(int)].T
        classes = []
        for column in np.flatnonzero(categorical).tolist():
            codes, counts = np.unique(X[:, column], return_counts=True)
            classes.append((column, codes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]))
        axes = principal_axes(z @ z.T)[1][:, : _INTERACTING if flexible else 0]
        knots = levels[2:] if flexible else levels[:0]
        return cls(continuous, mean, spread, levels[:2], knots, axes, tuple(classes))

    def __call__(self, X: Floats, dtype: type = np.float64) -> Floats:
        """Rows by features, with each feature together in memory."""
        z = (X.T[self.continuous] - self.mean[:, None]) / self.spread[:, None]
        z = z.clip(*self.limits[:, :, None]).astype(dtype, order="C")
        scores = self.axes.T.astype(dtype) @ z
        first, second = np.triu_indices(len(scores), 1)
        features = [LINEAR * z, _QUADRATIC * z**2, _PRODUCT * scores[first] * scores[second]]
        features += [_HINGE * np.abs(z - knot[:, None]) for knot in self.knots.astype(dtype)]
        features += [_CLASS * (X[:, column] == codes[:, None]) for column, codes in self.classes]
        return np.vstack(features, dtype=dtype).T


class DensityFit(NamedTuple):
    coefficients: Floats
    support: float
    """The log marginal likelihood, by Laplace's approximation."""


def posterior(log_mass: Floats, owner: Ints) -> tuple[float, Floats]:
    """The summed log of each record's mass, and each cell's share of its record's."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    tops = np.maximum.reduceat(log_mass, starts)
    mass = np.exp(log_mass - tops[owner])
    totals = np.add.reduceat(mass, starts)
    return float((tops + np.log(totals)).sum()), mass / totals[owner]


def fit_density(
    kinds: Sequence[tuple[Floats, int]],
    area: Floats,
    cells: Floats,
    share: Floats,
    owner: Ints,
    start: Floats | None = None,
    enough_gain: float = 0.01,
) -> DensityFit:
    """Maximise the likelihood of records, each of which lies in one of its `cells`.

    Each kind of record has the background's features, which `area` weighs, and its count.
    `owner` numbers the records from 0 in order; `share` is a cell's part of its record's disc.
    Products with the features are taken in their own precision.
    """
    log_area, log_share = np.log(area, dtype=float), np.log(share)
    unsure = np.flatnonzero(np.bincount(owner)[owner] > 1)
    _, firsts, sizes = np.unique(owner[unsure], return_index=True, return_counts=True)

    # Single precision is ample for the curvature, which only chooses the direction of a step.
    doubtful = cells[unsure].astype(np.float32)

    def evaluate(coefficients: Floats) -> tuple[float, list[Floats], Floats]:
        alike = coefficients.astype(cells.dtype)
        value, chance = posterior(cells @ alike + log_share, owner)
        value, masses = value - float(coefficients @ coefficients) / 2, []
        for background, count in kinds:
            everywhere = background @ alike + log_area
            mass = np.exp(everywhere - everywhere.max())
            value -= count * (everywhere.max() + np.log(mass.sum()))
            masses.append((mass / mass.sum()).astype(cells.dtype))
        return value, masses, chance.astype(cells.dtype)

    coefficients = np.zeros(cells.shape[1]) if start is None else start
    value, masses, chance = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        gradient, information = chance @ cells - coefficients, np.zeros((len(coefficients),) * 2)
        for (background, count), mass in zip(kinds, masses, strict=True):
            expected = mass @ background
            gradient -= count * expected
            information += count * _scatter(background - expected, mass)
        if len(unsure):  # what is lost by not knowing the cells (Louis 1982)
            means = np.add.reduceat(doubtful * chance[unsure, None].astype(np.float32), firsts)
            information -= _scatter(doubtful - means.repeat(sizes, axis=0), chance[unsure])
        step, log_determinant = _newton_step(information, gradient)
        if gradient @ step < enough_gain:
            break
        for length in 0.5 ** np.arange(20):
            trial = evaluate(coefficients + length * step)
            if trial[0] >= value + 0.1 * length * (gradient @ step):
                break
        else:
            break
        coefficients, (value, masses, chance) = coefficients + length * step, trial
    return DensityFit(coefficients, value - log_determinant / 2)


def _newton_step(information: Floats, gradient: Floats) -> tuple[Floats, float]:
    """The step uphill, and the log determinant of the curvature with the prior's."""
    with_prior = information + np.eye(len(gradient))
    try:
        root = np.linalg.cholesky(with_prior)
        return np.linalg.solve(with_prior, gradient), 2 * float(np.log(root.diagonal()).sum())
    except np.linalg.LinAlgError:  # far from the optimum, doubt about the cells can bend it upward
        curvature, axes = np.linalg.eigh(information)
        step = axes @ (gradient @ axes / (np.abs(curvature) + 1))
        return step, float(np.log1p(curvature.clip(min=0)).sum())


def fit_points(
    background: Floats,
    area: Floats,
    points: Floats,
    enough_gain: float = 0.1,
    start: Floats | None = None,
) -> Floats:
    """The coefficients for records whose cells are known."""
    count = len(points)
    arguments = (area, points, np.ones(count), np.arange(count), start, enough_gain)
    return fit_density([(background, count)], *arguments).coefficients


def _scatter(centred: Floats, weight: Floats) -> Floats:
    centred *= np.sqrt(weight.clip(min=1e-20)).astype(centred.dtype)[:, None]
    return centred.T @ centred
