"""Maximum-likelihood factor analysis of a correlation matrix, with varimax rotation."""

import numpy as np

from nichecraft.arrays import Floats

_LEAST_UNIQUENESS = 0.005


def broken_stick_factors(correlation: Floats) -> int:
    """How many leading eigenvalues have a greater share than chance would give; at least 1."""
    size = len(correlation)
    stick = (1 / np.arange(size, 0, -1)).cumsum()[::-1]
    beats = np.linalg.eigvalsh(correlation)[::-1] > stick
    return max(1, int(beats.cumprod().sum()))


def factor_loadings(correlation: Floats, factors: int) -> Floats:
    """Variables by factors. It has fewer factors if that many cannot be identified or fitted."""
    from scipy.optimize import minimize

    size = len(correlation)

    def loadings(log_unique: Floats) -> tuple[Floats, Floats]:
        root = np.exp(log_unique / 2)
        values, vectors = np.linalg.eigh(correlation / np.outer(root, root))
        values = values[::-1][:factors].clip(min=1)
        return root[:, None] * vectors[:, ::-1][:, :factors] * np.sqrt(values - 1), values

    def deviance(log_unique: Floats) -> tuple[float, Floats]:
        # Written in the leading eigenvalues alone, so that a singular matrix is no obstacle.
        (found, values), unique = loadings(log_unique), np.exp(log_unique)
        value = (log_unique + 1 / unique).sum() + (np.log(values) - values + 1).sum()
        return value, ((found**2).sum(axis=1) + unique - 1) / unique

    start = (1 - factors / (2 * size)) / np.diag(np.linalg.inv(correlation + 1e-9 * np.eye(size)))
    fit = minimize(
        deviance,
        np.log(start.clip(_LEAST_UNIQUENESS, 1)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(np.log(_LEAST_UNIQUENESS), 0)] * size,
    )
    if factors > 1 and (not fit.success or (size - factors) ** 2 < size + factors):
        return factor_loadings(correlation, factors - 1)
    return _varimax(loadings(fit.x)[0])


def _varimax(loadings: Floats) -> Floats:
    """Kaiser's (1958) rotation, on rows of unit length."""
    unit = loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(min=1e-12)
    rotation, before = np.eye(loadings.shape[1]), 0.0
    for _ in range(1000):
        turned = unit @ rotation
        left, gains, right = np.linalg.svd(unit.T @ (turned**3 - turned * (turned**2).mean(axis=0)))
        rotation = left @ right
        if gains.sum() <= before * (1 + 1e-9):
            break
        before = gains.sum()
    return loadings @ rotation
