"""Features of predictors: as a matrix to fit on, and as the terms that score them afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.models.base import Training
from nichecraft.models.scorers.additive import CLASS, PRODUCT, VALUE, Additive, Term

MOST_CLASSES = 300


class Feature(NamedTuple):
    """`offset` plus the sum of `terms`, with its `values` on the training rows."""

    values: Floats
    terms: tuple[Term, ...]
    offset: float = 0.0


def polynomial(training: Training, predictor: int, degree: int) -> list[Feature]:
    """Orthonormal features up to `degree`, 1 or 2, as far as the distinct values allow."""
    x, weight = training.X[:, predictor], training.weight / training.weight.sum()
    low, high = x.min(), x.max()
    if low == high:
        return []
    mean = weight @ x
    spread = np.sqrt(weight @ (x - mean) ** 2)
    z = (x - mean) / spread
    line = Feature(z, (Term(VALUE, predictor, 1 / spread),), -mean / spread)
    if degree == 1 or not ((x > low) & (x < high)).any():
        return [line]
    skew = weight @ (z * z * z)
    bend = z * z - skew * z - 1
    size, centre = np.sqrt(weight @ bend**2), mean / spread
    terms = (
        Term(PRODUCT, predictor, 1 / spread**2 / size, second=predictor),
        Term(VALUE, predictor, -(2 * centre + skew) / spread / size),
    )
    return [line, Feature(bend / size, terms, (centre**2 + skew * centre - 1) / size)]


def class_codes(training: Training, predictor: int) -> list[float]:
    """The sorted classes of a predictor that is to become one indicator for each."""
    codes = np.unique(training.X[:, predictor])
    if len(codes) > MOST_CLASSES:
        raise InputError(
            f"'{training.names[predictor]}' has {len(codes):,} classes, and this model takes "
            f"{MOST_CLASSES} at most. Merge its classes, or treat it as continuous."
        )
    return codes.tolist()


def indicator(training: Training, predictor: int, code: float) -> Feature:
    inside = (training.X[:, predictor] == code).astype(np.float64)
    return Feature(inside, (Term(CLASS, predictor, 1.0, code),))


def contrasts(training: Training, predictor: int) -> list[Feature]:
    """Indicators of all classes but the commonest, which unseen classes then score as."""
    features = [indicator(training, predictor, code) for code in class_codes(training, predictor)]
    del features[np.argmax([training.weight @ feature.values for feature in features])]
    return features


def dummy_codes(training: Training) -> list[tuple[int, float]]:
    """Predictor and class of each indicator in R's design matrix without an intercept.

    The first categorical predictor has one for every class; later ones leave out their lowest.
    """
    classes = {j: class_codes(training, j) for j in np.flatnonzero(training.categorical).tolist()}
    varied = [predictor for predictor, codes in classes.items() if len(codes) > 1]
    return [(j, code) for j in varied for code in classes[j][int(j != varied[0]) :]]


def design_matrix(features: Sequence[Feature], rows: int) -> Floats:
    """Features by rows, under a first row of ones for the intercept."""
    return np.array([np.ones(rows), *(feature.values for feature in features)])


def additive(
    features: Sequence[Feature],
    coefficients: Floats,
    predictors: int,
    curves: Floats | None = None,
) -> Additive:
    """The scorer of coefficients fitted to `design_matrix(features)`."""
    intercept = coefficients[0]
    weights: dict[Term, float] = {}
    for feature, coefficient in zip(features, coefficients[1:], strict=True):
        intercept += coefficient * feature.offset
        for term in feature.terms:
            unit = term._replace(weight=1.0)
            weights[unit] = weights.get(unit, 0.0) + coefficient * term.weight
    terms = (unit._replace(weight=weight) for unit, weight in weights.items())
    return Additive.of(terms, intercept, predictors, curves=curves)
