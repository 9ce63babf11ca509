"""The single-season occupancy model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.occupancy.solution import Solution
from nichecraft.models.occupancy.terms import Terms
from nichecraft.models.parameters import require_choice, require_positive
from nichecraft.models.scorers.base import Scorer
from nichecraft.visits import Visits

INTERCEPT = "intercept"


class Occupancy(SuitabilityModel):
    """Occupancy and detection, told apart by repeat visits (MacKenzie et al. 2002).

    Choose it where sites were visited more than once in a season, and a visit can miss the
    species. Occupancy is logistic in the predictors, and detection in the visits' covariates.
    `predict_proba` gives the probability of occupancy. `Occupancy(curved=False, penalty=0)` is
    the model of `occu` in R's unmarked.

    Parameters
    ----------
    curved
        Whether responses may bend. Curves are flat beyond the training range. Otherwise every
        term is a straight line.
    penalty
        Multiplies the priors that draw each effect toward none, and whose strength is estimated
        from the data. With 0 the fit is maximum likelihood, which in a small survey may put
        occupancy at 1.
    categorical
        Names or indices of the columns that hold classes. An unseen class scores as the average,
        or without a penalty as the first.

    Attributes
    ----------
    detection_
        `per_visit` and `occupancy`, each a mean with the ends of its 95% interval;
        `naive_occupancy`; and `effects`, with a curve and a standard error for each covariate.
    occupancy_coefficients_, detection_coefficients_
        If not `curved`: by term, the estimate and its standard error, in the variables' own units.
    log_likelihood_
        Without the penalty.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X, minutes = rng.normal(size=(800, 2)), rng.uniform(5, 60, size=(800, 4))
    >>> occupied = rng.random(800) < 1 / (1 + np.exp(-2 * X[:, 0]))  # half of the sites
    >>> y = occupied[:, None] & (rng.random((800, 4)) < minutes / 100)
    >>> found = Occupancy().fit(X, y, effort={"minutes": minutes}).detection_
    >>> round(found.naive_occupancy, 1), round(found.occupancy[0], 1), round(found.per_visit[0], 1)
    (0.4, 0.5, 0.3)
    """

    scale_ = "occupancy"

    def __init__(
        self, *, curved: bool = True, penalty: float = 1.0, categorical: Categorical = None
    ) -> None:
        self.curved = curved
        self.penalty = penalty
        self.categorical = categorical

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, effort: Mapping[str, Any] | None = None
    ) -> Self:
        """Fit to sites and their detection histories.

        Parameters
        ----------
        X
            Sites by predictors: an array or a data frame.
        y
            Sites by visits: 1 or a count where the species was found, 0 where it was not, and NaN
            where there was no visit. Sites without any visit are left out.
        sample_weight
            One for each site. Weights count as repeats, so keep their mean near 1.
        effort
            By name, what detection may depend on: sites by visits like `y`, or one value for each
            site. Text is read as classes.
        """
        visits = _visits_of(y, effort or {})
        found, weight = visits.detections > 0, 1.0 * (visits.count > 0)
        if sample_weight is not None:
            weight = weight * np.asarray(sample_weight)
        if found[weight > 0].all() or not found[weight > 0].any():
            raise InputError(
                "An occupancy model needs sites where the species was found, and sites where it "
                "never was."
            )
        if not visits[weight > 0].is_telling.any():
            raise InputError(
                "An occupancy model needs repeat visits to sites where the species was found."
            )
        training = self._checked(X, found.astype(int), weight)
        self._check_parameters()
        self.scorer_ = self._fit(replace(training, visits=visits[weight > 0]))
        return self

    def _check_parameters(self) -> None:
        require_choice("curved", self.curved, (True, False))
        require_positive("penalty", self.penalty, or_zero=True)

    def _fit(self, training: Training) -> Scorer:
        visits = training.visits
        if visits is None:
            raise TooFewRecords("an occupancy model needs repeat visits, with their non-detections")
        of_sites = Terms.of(training, self.curved, self.penalty > 0)
        solution = Solution.of(of_sites, visits, self.curved, self.penalty)
        self.detection_, self.log_likelihood_ = solution.detection(), -solution.estimate.loss
        if not self.curved:
            labels = {training.names[at]: own for at, own in self.class_labels_.items()}
            self.occupancy_coefficients_ = dict(_coefficients(solution, of_sites, 0, labels))
            self.detection_coefficients_ = dict(
                _coefficients(solution, solution.of_visits, len(of_sites), dict(visits.labels))
            )
        return solution.scorer


def _coefficients(
    solution: Solution, terms: Terms, first: int, labels: Mapping[str, Any]
) -> Iterator[tuple[str, tuple[float, float]]]:
    """Of lines and classes, with the centring and scaling undone."""
    names = [INTERCEPT]
    for piece in terms.pieces:
        name = terms.rows.names[piece.variable]
        if piece.code is not None:
            name += f"={labels[name][int(piece.code)]}" if name in labels else f"={piece.code:g}"
        names.append(name)
    undoing = np.diag([1.0, *(feature.terms[0].weight for feature in terms.features)])
    undoing[0, 1:] = [feature.offset for feature in terms.features]
    own = slice(first, first + len(terms))
    errors = np.sqrt((undoing @ solution.covariance[own, own] @ undoing.T).diagonal())
    estimates = undoing @ solution.estimate.coefficients[own]
    return zip(names, zip(estimates.tolist(), errors.tolist(), strict=True), strict=True)


def _visits_of(y: Any, effort: Mapping[str, Any]) -> Visits:
    try:
        counts = np.asarray(y, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("y must hold numbers, with NaN where there was no visit.") from None
    if counts.ndim != 2 or (counts < 0).any():
        raise InputError(
            "y must have a row for each site and a column for each visit, holding 1 or a count "
            "for a detection, 0 for none and NaN for no visit."
        )
    made = ~np.isnan(counts)
    values, labels = np.zeros((made.sum(), len(effort))), []
    for column, (name, given) in enumerate(effort.items()):
        values[:, column], classes = _covariate(name, np.asarray(given), made)
        if classes:
            labels.append((name, classes))
    return Visits(made.sum(axis=1), counts[made] > 0, values, tuple(effort), tuple(labels))


def _covariate(name: str, given: Any, made: Mask) -> tuple[Floats, tuple[str, ...]]:
    """Its value on each visit that was made, and the labels of its classes if it is text."""
    if given.shape not in (made.shape, made.shape[:1]):
        raise InputError(f"The effort '{name}' has shape {given.shape}, but y has {made.shape}.")
    cells = np.broadcast_to(given.reshape(len(made), -1), made.shape)[made]
    labels: tuple[str, ...] = ()
    if cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells):
        labels = tuple(sorted({str(cell) for cell in cells if isinstance(cell, str)}))
        codes = {label: code for code, label in enumerate(labels)}
        cells = np.array([codes.get(cell, np.nan) for cell in cells])
    values = np.asarray(cells, dtype=np.float64)
    if lacking := int((~np.isfinite(values)).sum()):
        raise InputError(
            f"The effort '{name}' has no value for {lacking:,} of the visits. Fill those in, or "
            "leave the visits out with NaN in y."
        )
    if len(values) and values.min() == values.max():
        raise InputError(f"The effort '{name}' is the same on every visit, so it has no effect.")
    return values, labels
