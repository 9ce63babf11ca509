"""Gaussian process classification."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import log_ndtr

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.parameters import require_count, require_positive
from nichecraft.models.regression.logistic import Logistic, LogisticFit
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.radial import Radial, radial_matrix
from nichecraft.models.standardising import mean_and_spread, standardised

_JITTER = 1e-4
_CLASS_SPREAD = 0.5


class GaussianProcess(SuitabilityModel):
    """A probit Gaussian process, at its posterior mode.

    Choose it for smooth responses with interactions from few records (Golding and Purse 2016,
    doi 10.1111/2041-210X.12523). Far from all training rows, suitability returns to 0.5.

    Parameters
    ----------
    smoothness
        A standardised predictor's squared length scale, over its standard deviation among the
        presences.
    inducing_points
        With more rows than this, the process is spanned by this many, drawn at random with the
        classes balanced. Every row still counts in the fit, whose time grows in line with them.
    categorical
        Names or indices of the columns that hold classes. Classes share most of their response.
    random_state
        Seeds the choice of inducing points.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> GaussianProcess().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        smoothness: float = 8.0,
        inducing_points: int = 300,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.smoothness = smoothness
        self.inducing_points = inducing_points
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_positive("smoothness", self.smoothness)
        require_count("inducing_points", self.inducing_points)

    def _fit(self, training: Training) -> Scorer:
        encoding, presences = standardised(training), training.rows(training.present)
        _, spread = mean_and_spread(encoding(presences.X.T).T, presences.weight)
        lengths = self.smoothness * np.where(encoding.is_class, _CLASS_SPREAD, spread)
        lengths = np.where(lengths > 1e-9 * self.smoothness, lengths, 1.0)
        encoding = replace(encoding, scale=encoding.scale / np.sqrt(2 * lengths))
        features, weight = encoding(training.X.T), training.balanced_weight()

        centres = features
        if len(weight) > self.inducing_points:
            chances = weight / weight.sum()
            centres = features[
                :, self._rng().choice(len(weight), self.inducing_points, False, chances)
            ]
        centres = np.unique(centres, axis=1)
        covariance = radial_matrix(centres, centres) + _JITTER * np.eye(centres.shape[1])
        whitening = dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
        # On these features, the process is a regression with a unit ridge.
        design = whitening @ radial_matrix(centres, features)
        fit = _Probit(design, training.present, weight).solve(1.0, tolerance=1e-9)
        return Radial(encoding, centres, fit.coefficients @ whitening, 0.0, "probit")


class _Probit(Logistic):
    """Here a fit's `log_odds` are probits."""

    def losses(self, log_odds: Floats, odds: Floats) -> Floats:
        return -log_ndtr(np.where(self.present, log_odds, -log_odds))

    def residuals(self, fit: LogisticFit) -> Floats:
        hazard = np.exp(fit.losses - fit.log_odds**2 / 2) / np.sqrt(2 * np.pi)
        return np.where(self.present, hazard, -hazard)

    def curvatures(self, fit: LogisticFit) -> Floats:
        residuals = self.residuals(fit)
        return (residuals * (residuals + fit.log_odds)).clip(0, 1)
