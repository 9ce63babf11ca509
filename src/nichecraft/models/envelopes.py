"""Models that describe the presences alone. They are baselines, and need few records."""

from typing import Any, Literal

import numpy as np

from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.parameters import require_choice
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.envelopes import Ellipsoids, Gower, Limiting
from nichecraft.models.standardising import sample_divisor, standardised

_ANY_DIFFERENCE = 1e100  # a scale at which any two class codes are a whole mismatch apart


class _Envelope(SuitabilityModel):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # 0.5 is no boundary between the classes
        return tags


class Bioclim(_Envelope):
    """The climate envelope: how central a cell is among the presences, on its worst predictor.

    Choose it as a baseline that anyone can check by hand (Booth et al. 2014,
    doi 10.1111/ddi.12144). A predictor scores 1 at the presences' median and 0 outside their
    range. The background is not used, so sampling bias goes uncorrected.

    Parameters
    ----------
    categorical
        Names or indices of the columns that hold classes. A class scores its presences over
        those of the commonest class, and so 0 if it has none.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> Bioclim().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(self, *, categorical: Categorical = None) -> None:
        self.categorical = categorical

    def _fit(self, training: Training) -> Scorer:
        presences = training.rows(training.present)
        columns = [np.unique(x, return_inverse=True) for x in presences.X.T]
        width = 1 << (max(len(distinct) for distinct, _ in columns) - 1).bit_length()
        values, scores = np.empty((len(columns), width)), np.zeros((len(columns), width, 2))
        for j, (distinct, position) in enumerate(columns):
            padded = np.arange(width).clip(max=len(distinct) - 1)
            values[j], weight = distinct[padded], np.bincount(position, presences.weight)
            if training.categorical[j]:
                scores[j, :, 0] = weight[padded] / weight.max()
            else:
                up_to = weight.cumsum()
                rank = np.column_stack([up_to - weight / 2, up_to])[padded] / up_to[-1]
                scores[j] = 2 * np.minimum(rank, 1 - rank)
        return Limiting(values, scores)


class Domain(_Envelope):
    """1 less the Gower distance to the most similar presence, and at least 0.

    Choose it to find places like those of a few records (Carpenter et al. 1993,
    doi 10.1007/BF00051966). The distance is the mean over predictors of the difference as a share
    of the presences' range, or of all rows' range where the presences have none. Every presence
    scores 1, whatever its weight, and sampling bias goes uncorrected.

    Parameters
    ----------
    categorical
        Names or indices of the columns that hold classes. Different classes are 1 apart.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> Domain().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(self, *, categorical: Categorical = None) -> None:
        self.categorical = categorical

    def _fit(self, training: Training) -> Scorer:
        points = np.unique(training.X[training.present], axis=0)
        span, whole_span = np.ptp(points, axis=0), np.ptp(training.X, axis=0)
        varied = whole_span > 0
        share = varied / max(varied.sum(), 1)
        span = np.where(span > 0, span, np.where(varied, whole_span, 1))
        scale = np.where(training.categorical, _ANY_DIFFERENCE, 1 / span) * share
        return Gower(points, scale, np.where(training.categorical, share, 1.0))


class Mahalanobis(_Envelope):
    """An ellipsoid round the presences: the share of a normal niche that lies further out.

    Choose it for a one-peaked niche on correlated predictors. The score is the chi-squared tail
    of the squared Mahalanobis distance (Etherington 2019, doi 10.7717/peerj.6678). So that a few
    records can be fitted, n presences are taken to spread at least 1/n as far as all rows do, in
    every direction. Sampling bias goes uncorrected.

    Parameters
    ----------
    to
        Measure to the presences' `"centre"`, or to the `"nearest"` presence, which ranks cells as
        dismo does.
    categorical
        Names or indices of the columns that hold classes. They enter as indicators.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> Mahalanobis().fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self, *, to: Literal["centre", "nearest"] = "centre", categorical: Categorical = None
    ) -> None:
        self.to = to
        self.categorical = categorical

    def _check_parameters(self) -> None:
        require_choice("to", self.to, ("centre", "nearest"))

    def _fit(self, training: Training) -> Scorer:
        encoding = standardised(training)
        features, weight = encoding(training.X.T), training.weight
        # Whitening all rows first drops the directions that duplicated columns leave empty.
        spread = features - (features @ weight / weight.sum())[:, None]
        variance, directions = np.linalg.eigh((spread * weight) @ spread.T / weight.sum())
        real = variance > 1e-10
        whitening = (directions[:, real] / np.sqrt(variance[real])).T

        features, weight = features[:, training.present], weight[training.present]
        centre = features @ weight / weight.sum()
        spread = whitening @ (features - centre[:, None])
        variance, directions = np.linalg.eigh((spread * weight) @ spread.T / sample_divisor(weight))
        distinct = np.unique(features, axis=1) - centre[:, None]
        variance = variance.clip(min=1 / distinct.shape[1] ** 2)
        axes = (directions / np.sqrt(variance)).T @ whitening
        points = distinct.T @ axes.T if self.to == "nearest" else np.zeros((1, len(axes)))
        return Ellipsoids(encoding, np.column_stack([-axes @ centre, axes]), points)
