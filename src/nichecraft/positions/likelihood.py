"""A small Maxent model, fitted to records that may each have come from several cells.

A record's likelihood is the model's density averaged over its disc. The model has few, fixed
features and a Gaussian prior, so Newton's method reaches in a few steps what EM would take dozens
of full fits to approach.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.predictors.components import principal_axes
from nichecraft.remembering import remembered

_KNOTS = (0.15, 0.38, 0.62, 0.85)
_MOST_CLASSES = 30
# Prior standard deviations of the coefficients, on standardised predictors.
_LINEAR, _QUADRATIC, _HINGE, _CLASS = 0.85, 0.5, 0.12, 0.7
_PRODUCT, _INTERACTING = 0.16, 6
_OWN_TREND = 0.5
_MOST_STEPS, _MOST_ROWS = 25, 32_000
_REMEMBERED_FOLDS = 12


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
        features = [_LINEAR * z, _QUADRATIC * z**2, _PRODUCT * scores[first] * scores[second]]
        features += [_HINGE * np.abs(z - knot[:, None]) for knot in self.knots.astype(dtype)]
        features += [_CLASS * (X[:, column] == codes[:, None]) for column, codes in self.classes]
        return np.vstack(features, dtype=dtype).T


class DensityFit(NamedTuple):
    coefficients: Floats
    support: float
    """The log marginal likelihood, by Laplace's approximation."""


# Effort plays no part, so a fold asks the same again for each correction that is tried in it.
@remembered(_REMEMBERED_FOLDS)
def cell_chances(
    area: Floats,
    area_weight: Floats,
    cells: Floats,
    cell_share: Floats,
    owner: Ints,
    precise: Floats,
    categorical: Mask,
) -> Floats:
    """For each of `cells`, the chance that its record was made there. Rows are of predictors.

    Imprecise records may come from other habitats than precise ones do. They get a trend of their
    own where the records support one, and otherwise borrow all they can from the precise records.
    """
    # With very many records, a part of them fixes the model as well as all would.
    stride = -(-(len(cells) + len(precise)) // _MOST_ROWS)
    some, precise = owner % stride == 0, precise[::stride]
    basis = Basis.of(area, categorical)
    background, rows = basis(area, np.float32), basis(np.vstack([cells[some], precise]), np.float32)
    share = np.append(cell_share[some], np.ones(len(precise)))
    counts = [int(owner[-1]) // stride + 1, len(precise)]
    fitted = np.append(owner[some] // stride, counts[0] + np.arange(len(precise)))
    pooled = fit_density([(background, sum(counts))], area_weight, rows, share, fitted)
    coefficients = pooled.coefficients
    if len(precise) and (width := len(basis.continuous)):

        def with_trend(features: Floats, side: Floats | int) -> Floats:
            trend = side * _OWN_TREND / _LINEAR * features[:, :width]
            return np.hstack([features, trend], dtype=features.dtype)

        kinds = [(with_trend(background, side), n) for side, n in zip((1, -1), counts, strict=True)]
        rows = with_trend(rows, np.where(fitted < counts[0], 1.0, -1.0)[:, None])
        start = np.append(coefficients, np.zeros(width))
        apart = fit_density(kinds, area_weight, rows, share, fitted, start)
        if apart.support > pooled.support:
            coefficients = apart.coefficients[:-width]
            coefficients[:width] += _OWN_TREND / _LINEAR * apart.coefficients[-width:]
    parts = np.array_split(cells, stride)
    scores = np.concatenate([basis(part) @ coefficients for part in parts])
    return _posterior(scores + np.log(cell_share), owner, _starts(owner))[1]


def _starts(owner: Ints) -> Ints:
    return np.flatnonzero(np.diff(owner, prepend=-1))


def _posterior(log_mass: Floats, owner: Ints, starts: Ints) -> tuple[float, Floats]:
    """The summed log of each record's mass, and each cell's share of its record's."""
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
    starts, log_area, log_share = _starts(owner), np.log(area, dtype=float), np.log(share)
    unsure = np.flatnonzero(np.bincount(owner)[owner] > 1)

    # Single precision is ample for the curvature, which only chooses the direction of a step.
    doubtful = cells[unsure].astype(np.float32)

    def evaluate(coefficients: Floats) -> tuple[float, list[Floats], Floats]:
        alike = coefficients.astype(cells.dtype)
        value, chance = _posterior(cells @ alike + log_share, owner, starts)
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
            means = _by_owner(chance[unsure], owner[unsure]) @ doubtful
            information -= _scatter(doubtful - means[owner[unsure]], chance[unsure])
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
    background: Floats, area: Floats, points: Floats, enough_gain: float = 0.1
) -> Floats:
    """The coefficients for records whose cells are known."""
    count = len(points)
    arguments = (area, points, np.ones(count), np.arange(count), None, enough_gain)
    return fit_density([(background, count)], *arguments).coefficients


def _by_owner(chance: Floats, owner: Ints) -> Any:
    from scipy.sparse import csr_array

    return csr_array((chance.astype(np.float32), (owner, np.arange(len(owner)))))


def _scatter(centred: Floats, weight: Floats) -> Floats:
    centred *= np.sqrt(weight.clip(min=1e-20)).astype(centred.dtype)[:, None]
    return centred.T @ centred
