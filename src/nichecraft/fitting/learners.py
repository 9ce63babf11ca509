"""An estimator under a name, and fitting it to training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing, unknown
from nichecraft.fitting.catalogue import SMALL_MODELS_PREFIX, TuningGrid, entry_for
from nichecraft.fitting.settings import Criterion, Tuning
from nichecraft.models.base import SuitabilityModel, Training
from nichecraft.models.default import JointPart
from nichecraft.models.parameters import parameters_of, require_count, unfitted_copy
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Subset

INNER_FOLDS = 4


@dataclass(frozen=True)
class Learner:
    """An estimator as it is, the best of a grid, or one for each pair of predictors."""

    name: str
    estimator: Any
    grid: TuningGrid = field(default_factory=dict)
    criterion: Criterion = "auc"
    random_inner_folds: int = 0
    """How many; by default it tunes on the folds that are left in the training fold."""
    small_models: bool = False
    columns: tuple[int, ...] | None = None

    @property
    def can_be_saved(self) -> bool:
        return isinstance(self.estimator, SuitabilityModel)

    @property
    def has_members(self) -> bool:
        return self.small_models or self.name in ("default", "ensemble")

    def variant(
        self, name: str, columns: tuple[int, ...] | None = None, **parameters: Any
    ) -> "Learner":
        return Learner(name, unfitted_copy(self.estimator, **parameters), columns=columns)


def learner_for(
    name: str, estimator: Any, parameters: Mapping[str, Any], tuning: Tuning
) -> Learner:
    """The learner that a study means by `name`; from the catalogue unless an estimator is given."""
    grid, tuned_on = tuning.grid.get(name, {}), None
    if estimator is None:
        entry = entry_for(name)
        estimator, tuned_on = entry.new(), entry.tuned_on
        if not grid and (tuned_on or name in tuning.models):
            grid = {key: values for key, values in entry.grid.items() if key not in parameters}
    if name in tuning.models and not grid:
        raise InputError.of(
            "no_grid",
            "{name} has no usual grid. Give one as `tuning.grid.{name}.PARAMETER`.",
            name=name,
        )
    settable = settable_in(estimator)
    for key in (*parameters, *grid):
        if key not in settable:
            raise unknown(f"parameter of {name} called", key, settable)
    for key, value in parameters.items():
        _require_usable(estimator, key, value, f"parameters.{name}.{key}")
    for key, values in grid.items():
        for value in values:
            _require_usable(estimator, key, value, f"tuning.grid.{name}.{key}")
    if empty := [key for key, values in grid.items() if not values]:
        raise InputError(f"The tuning grid of {name} has no values for {listing(empty)}.")
    if grid and tuning.criterion == "aicc" and not hasattr(estimator, "aicc"):
        raise InputError.of(
            "no_aicc",
            "AICc can tune only Maxent, not {name}. Choose another `tuning.criterion`.",
            name=name,
        )
    small = name.startswith(SMALL_MODELS_PREFIX)
    if small and grid:
        raise InputError.of(
            "not_tunable",
            "{name} cannot be tuned. Set its parameters as `parameters.{name}.NAME`.",
            name=name,
        )
    random = INNER_FOLDS if (tuned_on or tuning.folds) == "random" else 0
    return Learner(
        name, unfitted_copy(estimator, **parameters), grid, tuning.criterion, random, small
    )


def _require_usable(estimator: Any, key: str, value: Any, setting: str) -> None:
    if isinstance(value, str) and isinstance(parameters_of(estimator)[key], int | float):
        raise InputError.of(
            "invalid", "`{setting}` cannot be the text '{value}'.", setting=setting, value=value
        )
    if not isinstance(estimator, SuitabilityModel):
        return
    try:
        unfitted_copy(estimator, **{key: value})._check_parameters()
        if key == "cv" and isinstance(value, int | float):
            require_count(key, value, 2)
    except InputError as error:
        raise InputError.of(
            "invalid", "`{setting}` cannot be used: {why}", setting=setting, why=error.message
        ) from error


def settable_in(estimator: Any) -> dict[str, Any]:
    """The parameters that a study may set, with their values."""
    given = parameters_of(estimator).items()
    return {key: value for key, value in given if key not in ("categorical", "random_state")}


def fit_estimator(
    learner: Learner, training: Training, rng: np.random.Generator, joint: JointPart | None = None
) -> tuple[Any, Scorer, Floats]:
    """The fitted estimator, its scorer, and its scores at the training rows."""
    width = training.X.shape[1]
    if learner.columns:
        columns = np.array(learner.columns)
        names = tuple(training.names[column] for column in columns)
        training = replace(
            training,
            X=training.X[:, columns],
            categorical=training.categorical[columns],
            names=names,
        )
    if learner.can_be_saved:
        estimator = unfitted_copy(learner.estimator)
        if joint:
            estimator.joint = joint
        estimator.fit_training(training, rng)
        scorer, scores = estimator.scorer_, estimator.training_scores(training)
    else:
        estimator = scorer = Foreign(learner.estimator, training, rng)
        scores = scorer(training.X.T)
    return estimator, Subset(scorer, columns, width) if learner.columns else scorer, scores


class Foreign(Scorer):
    """Any other scikit-learn classifier, given balanced classes and a column for each category."""

    def __init__(self, estimator: Any, training: Training, rng: np.random.Generator) -> None:
        from sklearn.utils.validation import has_fit_parameter

        self.classes = [
            np.unique(column) if is_class else None
            for column, is_class in zip(training.X.T, training.categorical, strict=True)
        ]
        self.estimator = unfitted_copy(estimator)
        seeds = [
            key
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        self.estimator.set_params(**dict.fromkeys(seeds, int(rng.integers(2**31 - 1))))
        X, y = self._coded(training.X.T), training.present.astype(int)
        weight = training.balanced_weight()
        if has_fit_parameter(estimator, "sample_weight"):
            self.estimator.fit(X, y, sample_weight=weight / weight.mean())
        else:
            drawn = rng.choice(len(y), len(y), p=weight / weight.sum())
            self.estimator.fit(X[drawn], y[drawn])

    @property
    def predictors(self) -> int:
        return len(self.classes)

    def _score(self, layers: Floats) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(self._coded(layers))[:, 1].astype(np.float64)
        return (1 + np.tanh(self.estimator.decision_function(self._coded(layers)) / 2)) / 2

    def _coded(self, layers: Floats) -> Floats:
        columns = [
            layer if classes is None else layer[:, None] == classes
            for layer, classes in zip(layers, self.classes, strict=True)
        ]
        return np.column_stack(columns).astype(np.float64)
