"""What every model shares: input checks, class labels and the scikit-learn interface.

A study fits through `fit_training`, which never imports scikit-learn. The classes that users get
from `nichecraft.models` have its base classes too: see `classifier.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nichecraft.arrays import Array, Floats, Ints, Mask
from nichecraft.errors import InputError, unknown
from nichecraft.models.scorers.base import Scorer
from nichecraft.visits import Visits

if TYPE_CHECKING:
    from sklearn.utils import Tags

Categorical = Sequence[int | str] | None
RandomState = int | np.random.RandomState | None
UNSEEN_CLASS = -1.0


@dataclass(frozen=True)
class Training:
    """Checked training rows: finite, with positive weights, and with both classes present."""

    X: Floats
    """Rows by predictors, float64. Categorical columns hold numeric class codes."""
    present: Mask
    weight: Floats
    """Frequency weights as the caller gave them; classes are not yet balanced."""
    categorical: Mask
    names: tuple[str, ...]
    visits: Visits | None = None
    """If each row is a site that may have been visited several times."""

    def balanced_weight(self) -> Floats:
        """The weights, with the background scaled to weigh as much as the presences."""
        ratio = self.weight[self.present].sum() / self.weight[~self.present].sum()
        return np.where(self.present, self.weight, self.weight * ratio)

    def rows(self, which: Mask | Ints) -> "Training":
        which = np.flatnonzero(which) if which.dtype == bool else which
        return replace(
            self,
            X=self.X.take(which, axis=0),
            present=self.present[which],
            weight=self.weight[which],
            visits=self.visits[which] if self.visits else None,
        )


class SuitabilityModel:
    """A classifier of presences (the greater label) against background or absences.

    A model supplies `_fit`, which returns a `Scorer`. Everything after fitting, from
    `predict_proba` to saving and mapping, goes through that scorer.

    Examples
    --------
    >>> import numpy as np
    >>> from nichecraft.models import Maxent
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> model = Maxent().fit(X, X[:, 0] > 1)
    >>> isinstance(model, SuitabilityModel), model.predict_proba(X)[:, 1].shape
    (True, (400,))
    """

    categorical: Categorical

    def _check_parameters(self) -> None:
        """Refuse what no data could be fitted with. A study asks before it reads any."""

    def _fit(self, training: Training) -> Scorer:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows of predictors. The model balances the classes itself.

        Parameters
        ----------
        X
            Rows by predictors: an array or a data frame.
        y
            1 for a presence, and 0 for background or an absence.
        sample_weight
            Weights count as repeats, so keep their mean near 1.
        """
        self._check_parameters()
        self.scorer_ = self._fit(self._checked(X, y, sample_weight))
        return self

    def fit_training(self, training: Training, rng: np.random.Generator) -> Self:
        """Fit as part of something larger, which has checked the rows and owns the seed.

        Parameters
        ----------
        training
            The checked rows.
        rng
            Seeds the model, if it draws at random.
        """
        self._check_parameters()
        self.categorical = np.flatnonzero(training.categorical).tolist()
        if hasattr(self, "random_state"):
            self.random_state: RandomState = int(rng.integers(2**31 - 1))
        self.n_features_in_ = training.X.shape[1]
        self.classes_, self.class_labels_ = np.array([0, 1]), dict[int, list[str]]()
        self.scorer_ = self._fit(training)
        return self

    def training_scores(self, training: Training) -> Floats:
        """Suitability at the training rows: out of bag, for a model that memorises them.

        Parameters
        ----------
        training
            The rows that it was fitted to.
        """
        if hasattr(self, "out_of_bag_"):
            return self.out_of_bag_
        return self.scorer_(np.ascontiguousarray(training.X.T))

    def predict_proba(self, X: Any) -> Floats:
        """Two columns, of which the second is suitability from 0 to 1.

        Parameters
        ----------
        X
            Rows by predictors: an array or a data frame.
        """
        layers = self._layers(X)
        suitability = self.scorer_(layers)
        return np.column_stack([1 - suitability, suitability])

    def predict(self, X: Any) -> Array:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=False),
        )

    def _rng(self) -> np.random.Generator:
        """A generator seeded from the `random_state` parameter of a model that has one."""
        seed = getattr(self, "random_state", 0)
        if isinstance(seed, int):
            state = np.random.RandomState(seed)
        else:
            from sklearn.utils import check_random_state

            state = check_random_state(seed)
        return np.random.default_rng(state.randint(2**31 - 1))

    def _require_fitted(self) -> None:
        if not hasattr(self, "scorer_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _layers(self, X: Any) -> Floats:
        """Checked rows to predict, turned to the predictors-by-rows layout of scorers."""
        from sklearn.utils.validation import validate_data

        self._require_fitted()
        X = _without_geometry(X)
        numeric = self._numeric(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return np.ascontiguousarray(numeric.T)

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> Training:
        from sklearn.utils.validation import validate_data

        X = validate_data(self, _without_geometry(X), skip_check_array=True)
        columns = self._categorical_columns(X)
        self.class_labels_ = {
            index: labels for index in columns if (labels := _text_labels(X, index)) is not None
        }
        X = self._numeric(X).astype(np.float64, copy=False)
        y = self._checked_labels(y, len(X))
        weight = _checked_weights(sample_weight, len(X))
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        categorical = np.isin(np.arange(X.shape[1]), columns)
        training = Training(X, y == self.classes_[-1], weight, categorical, tuple(names))
        if not weight.all():
            training = training.rows(weight > 0)
        if training.present.all() or not training.present.any():
            raise InputError(
                "The rows hold only one class: a model needs presences (1) "
                "and background or absences (0), with weights above zero."
            )
        return training

    def _checked_labels(self, y: Any, rows: int) -> Array:
        from sklearn.utils.multiclass import check_classification_targets
        from sklearn.utils.validation import validate_data

        names = self.__dict__.get("feature_names_in_")
        y = validate_data(self, y=y)
        if names is not None:  # validating y alone forgets the names of X
            self.feature_names_in_ = names
        check_classification_targets(y)
        if len(y) != rows:
            raise InputError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}.")
        self.classes_ = np.unique(y)
        if len(self.classes_) > 2:
            raise InputError(
                "Only binary classification is supported: y must hold presences (1) "
                f"and background or absences (0), but has {len(self.classes_)} classes."
            )
        return y

    def _categorical_columns(self, X: Any) -> list[int]:
        if self.categorical is None:
            return []
        names = list(getattr(self, "feature_names_in_", []))
        declared = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        for column in declared:
            if isinstance(column, str) and column not in names:
                raise unknown("column", column, names)
            if not isinstance(column, str) and not 0 <= column < np.shape(X)[1]:
                raise InputError(f"Categorical column {column} is not among {np.shape(X)[1]}.")
        return [names.index(c) if isinstance(c, str) else int(c) for c in declared]

    def _numeric(self, X: Any) -> Floats:
        from sklearn.utils.validation import check_array

        if self.class_labels_ and np.shape(X)[1:] == (self.n_features_in_,):
            X = np.array(X, dtype=object)
            for index, labels in self.class_labels_.items():
                codes = {label: float(code) for code, label in enumerate(labels)}
                X[:, index] = [codes.get(str(label), UNSEEN_CLASS) for label in X[:, index]]
        return check_array(X, dtype=[np.float64, np.float32], estimator=self, input_name="X")


def _without_geometry(X: Any) -> Any:
    geometry = getattr(X, "active_geometry_name", None)
    return X if geometry is None else X.drop(columns=geometry)


def _text_labels(X: Any, index: int) -> list[str] | None:
    """The sorted labels of a categorical column of text; None for one of numeric codes."""
    column = np.asarray(X)[:, index]
    if column.dtype.kind in "OUS" and any(isinstance(label, str) for label in column):
        return sorted({str(label) for label in column})
    return None


def _checked_weights(sample_weight: Any, rows: int) -> Floats:
    from sklearn.utils.validation import check_array

    if sample_weight is None:
        return np.ones(rows)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="weight")
    if weight.shape != (rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, but there are {rows} rows.")
    if (weight < 0).any() or not weight.any():
        raise InputError("sample_weight must not be negative, nor all weights zero.")
    return weight
