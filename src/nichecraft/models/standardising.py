"""The encoding of predictors that distance-based models and the neural network fit on."""

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.base import Training
from nichecraft.models.regression.design import class_codes
from nichecraft.models.scorers.encoding import Encoding


def standardised(training: Training, classes: list[tuple[int, float]] | None = None) -> Encoding:
    """Continuous predictors at mean 0 and variance 1, then 0/1 indicators; no constant ones.

    `classes` lists the predictor and code of each indicator; by default, every class has one.
    """
    varied = np.ptp(training.X, axis=0) > 0
    continuous = np.flatnonzero(varied & ~training.categorical)
    if classes is None:
        categorical = np.flatnonzero(varied & training.categorical).tolist()
        classes = [(j, code) for j in categorical for code in class_codes(training, j)]
    mean, spread = mean_and_spread(training.X[:, continuous], training.weight)
    source = np.array([*continuous, *(j for j, _ in classes)], dtype=np.int64)
    return Encoding(
        training.X.shape[1],
        source,
        training.categorical[source],
        np.append(mean, [code for _, code in classes]),
        np.append(1 / spread, np.ones(len(classes))),
    )


def mean_and_spread(X: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and sample standard deviation."""
    mean = weight @ X / weight.sum()
    return mean, np.sqrt(weight @ (X - mean) ** 2 / sample_divisor(weight))


def sample_divisor(weight: Floats) -> float:
    """The n − 1 of a sample variance, kept positive for weights that sum to little."""
    return float(max(weight.sum() - 1, weight.sum() / 2))
