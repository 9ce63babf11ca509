"""The Maxent estimator."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, unknown
from nichecraft.files import write_text
from nichecraft.models.base import Categorical, SuitabilityModel, Training
from nichecraft.models.maxent.candidates import CandidateFeatures, Levels
from nichecraft.models.maxent.lambdas import Kind, Lambdas, LambdasLine
from nichecraft.models.maxent.penalties import FEATURE_CLASSES, automatic_classes
from nichecraft.models.maxent.solver import Solution, solve
from nichecraft.models.parameters import require_positive
from nichecraft.models.scorers.additive import CLASS, PRODUCT, STEP
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Rescaled

Output = Literal["cloglog", "logistic", "raw", "cumulative"]
_TOLERANCE = 1e-4


class RawOutput(NamedTuple):
    """What cumulative output and the thresholds need of the training rows."""

    layers: Floats
    weight: Floats
    raw: Floats
    raw_at_presences: Floats


class Maxent(SuitabilityModel):
    """The model of maxent.jar 3.4 (Phillips et al. 2017), solved to its exact optimum.

    A strong first choice for presence-only records. Presences that the background lacks are
    added to it. Weights on background rows express sampling effort; keep their mean near 1.

    Parameters
    ----------
    features
        Letters for linear, quadratic, hinge, product and threshold features, such as `"lqh"`.
        `"auto"` adds quadratics from 10 presences, hinges from 15 and products from 80.
    multiplier
        Scales every penalty; larger is smoother.
    clamp
        Hold the response flat beyond the range of the training rows.
    output
        The scale of `predict_proba`: `"cloglog"`, `"logistic"`, `"raw"`, or `"cumulative"`, which
        here runs from 0 to 1.
    prevalence
        The logistic output at a typical presence.
    categorical
        Names or indices of the columns that hold classes. An unseen class has no effect.

    Attributes
    ----------
    gain_, unregularised_gain_, entropy_
        The training figures that maxent.jar reports.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> Maxent(features="lq").fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        features: str = "auto",
        multiplier: float = 1.0,
        clamp: bool = True,
        output: Output = "cloglog",
        prevalence: float = 0.5,
        categorical: Categorical = None,
    ) -> None:
        self.features = features
        self.multiplier = multiplier
        self.clamp = clamp
        self.output = output
        self.prevalence = prevalence
        self.categorical = categorical

    def predict_as(self, X: Any, output: Output) -> Floats:
        """Any of the four outputs as maxent.jar gives it, so "cumulative" is in per cent.

        Parameters
        ----------
        X
            Rows by predictors.
        output
            `"cloglog"`, `"logistic"`, `"raw"` or `"cumulative"`.
        """
        layers = self._layers(X)
        scores = self._scorer(output)(layers)
        return 100 * scores if output == "cumulative" else scores

    def own_thresholds(self) -> dict[str, float]:
        """The thresholds of maxent.jar that rest on raw output, on the scale of `output`."""
        self._require_fitted()
        raw, cumulative = self._cumulative()
        background = self._background
        assert background is not None
        rows = np.bincount(raw.searchsorted(background.raw), background.weight)
        area = rows[::-1].cumsum()[::-1] / rows.sum()
        at_presences = np.sort(background.raw_at_presences)
        omission = at_presences.searchsorted(raw * (1 - 1e-9)) / len(at_presences)
        picks = {f"cumulative_{cut}": np.argmax(cumulative >= cut / 100) for cut in (1, 5, 10)}
        picks["balance"] = np.argmin(6 * omission + 4 * cumulative + 1.6 * area)
        picks["entropy"] = np.sum(area[:-1] >= np.exp(self.entropy_) / rows.sum())
        scores = self.scorer_(background.layers)
        return {rule: float(scores[background.raw >= raw[at]].min()) for rule, at in picks.items()}

    def aicc(self, X: Any, area: Any = None, area_weight: Floats | None = None) -> float:
        """AICc (Warren and Seifert 2011); infinite if it is undefined.

        Parameters
        ----------
        X
            The presences' rows.
        area
            The rows over which raw output is rescaled to sum to 1; by default the background.
        area_weight
            How many cells each of those rows stands for.
        """
        raw, count = self.predict_as(X, "raw"), self.coefficient_count_
        if area is not None:
            over_area = self.predict_as(area, "raw")
            raw = raw / (over_area.sum() if area_weight is None else over_area @ area_weight)
        spare = len(raw) - count - 1
        if spare <= 0:
            return np.inf
        return float(2 * count - 2 * np.log(raw).sum() + 2 * count * (count + 1) / spare)

    def write_lambdas(self, path: str | PathLike[str]) -> None:
        """Write the model in the format of maxent.jar.

        Parameters
        ----------
        path
            The `.lambdas` file to write.
        """
        self._require_fitted()
        write_text(Path(path), self.lambdas_.text())

    @classmethod
    def read_lambdas(cls, path: str | PathLike[str], **parameters: Any) -> Self:
        """A fitted model from a `.lambdas` file. It picks its columns from a table by name.

        Parameters
        ----------
        path
            A file from maxent.jar or `write_lambdas`.
        parameters
            `output`, `clamp` and `prevalence`, which the file does not hold.
        """
        model = cls(**parameters)
        model.lambdas_ = Lambdas.read(Path(path))
        model._names = tuple(model.lambdas_.predictors)
        model.feature_names_in_ = np.array(model._names, dtype=object)
        model.n_features_in_ = len(model._names)
        model.classes_, model.class_labels_ = np.array([0, 1]), {}
        model._background = None
        model.scorer_ = model._scorer(model.output)
        return model

    def _layers(self, X: Any) -> Floats:
        was_read = hasattr(self, "lambdas_") and self._background is None
        if was_read and set(self._names) <= set(getattr(X, "columns", ())):
            X = X[list(self._names)]
        return super()._layers(X)

    def _check_parameters(self) -> None:
        require_positive("multiplier", self.multiplier)
        classes = str(self.features).lower()
        if self.features != "auto" and (not classes or set(classes) - set(FEATURE_CLASSES)):
            raise InputError(
                f"Maxent's features must be 'auto' or letters from '{FEATURE_CLASSES}', "
                f"not {self.features!r}."
            )
        self._check_output(self.output)

    def _check_output(self, output: Output) -> None:
        if output not in get_args(Output):
            raise unknown("Maxent output", output, get_args(Output))
        if not 0 < self.prevalence < 1:
            raise InputError(f"Maxent's prevalence must lie inside 0..1, not {self.prevalence}.")

    def _fit(self, training: Training) -> Scorer:
        self.feature_classes_ = self._classes(training.weight[training.present].sum())
        levels = Levels.of(np.ascontiguousarray(training.X.T))
        candidates = CandidateFeatures(training, levels, self.feature_classes_, self.multiplier)
        solution = solve(candidates, _TOLERANCE)
        if not solution.converged:
            from sklearn.exceptions import ConvergenceWarning

            warnings.warn("Maxent stopped short of its optimum.", ConvergenceWarning, stacklevel=3)
        self._names = training.names
        self.gain_, self.unregularised_gain_ = solution.gain, solution.unregularised_gain
        self.coefficient_count_ = len(solution.features)
        lambdas, log_raw = lambdas_of(candidates, solution, training.names)
        self.lambdas_: Lambdas = lambdas
        self.entropy_, weight = lambdas.entropy, candidates.background_weight
        presences = np.ascontiguousarray(training.X[training.present].T)
        self._background: RawOutput | None = RawOutput(
            candidates.background, weight, np.exp(log_raw), self._scorer("raw")(presences)
        )
        return self._scorer(self.output)

    def _classes(self, presences: float) -> str:
        if self.features == "auto":
            return automatic_classes(presences)
        return str(self.features).lower()

    def _scorer(self, output: Output) -> Scorer:
        self._check_output(output)
        lambdas, names = self.lambdas_, self._names
        if output == "cloglog":
            return lambdas.scorer(names, "cloglog", lambdas.entropy, self.clamp)
        if output == "logistic":
            odds = np.log(self.prevalence / (1 - self.prevalence))
            return lambdas.scorer(names, "logistic", lambdas.entropy + odds, self.clamp)
        raw = lambdas.scorer(names, "exp", 0.0, self.clamp)
        if output == "raw":
            return Rescaled(raw, np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        values, below = self._cumulative()
        return Rescaled(raw, np.append(0, values), np.append(0, below))

    def _cumulative(self) -> tuple[Floats, Floats]:
        """The distinct raw values of the background, and the summed raw output up to each."""
        if self._background is None:
            raise InputError("Cumulative output needs the background, which .lambdas files lack.")
        values, position = np.unique(self._background.raw, return_inverse=True)
        mass = np.bincount(position, self._background.weight) * values
        return values, mass.cumsum().clip(max=1)


def lambdas_of(
    candidates: CandidateFeatures, solution: Solution, names: tuple[str, ...]
) -> tuple[Lambdas, Floats]:
    """The model as maxent.jar writes it, and the log of its raw output over the background."""
    weight, features = candidates.background_weight, tuple(_features(candidates, solution, names))
    unscaled = Lambdas(features, 0.0, 1.0, float(weight.sum()), 0.0)
    linear = unscaled.scorer(names, "identity", 0.0, True)(candidates.background)
    top = float(linear.max())
    density = float(weight @ np.exp(linear - top))
    log_raw = linear - top - np.log(density)
    entropy = float(-solution.mass @ log_raw)
    return replace(unscaled, top=top, density=density, entropy=entropy), log_raw


def _features(
    candidates: CandidateFeatures, solution: Solution, names: tuple[str, ...]
) -> Iterator[LambdasLine]:
    """The solution with each feature scaled to 0..1, and a line for every predictor."""
    limits = candidates.limits.tolist()
    linear = [0.0] * len(names)
    structure, bounds, _ = candidates.terms(solution.features)
    for (form, first, second), (low, high), weight in zip(
        structure.tolist(), bounds.tolist(), solution.coefficients.tolist(), strict=True
    ):
        name, (least, most) = names[first], limits[first]
        kind: Kind
        if form in (CLASS, STEP):
            yield LambdasLine("class" if form == CLASS else "threshold", name, weight, at=low)
        elif form == PRODUCT:
            kind, other = ("quadratic", "") if first == second else ("product", names[second])
            yield LambdasLine(kind, name, weight * (high - low), low, high, other)
        elif high == np.inf:
            yield LambdasLine("forward", name, weight * (most - low), low, most)
        elif low == -np.inf:
            yield LambdasLine("reverse", name, -weight * (high - least), least, high)
        else:
            linear[first] = weight * (high - low)
    for index, (name, (least, most)) in enumerate(zip(names, limits, strict=True)):
        if not candidates.categorical[index]:
            yield LambdasLine("linear", name, linear[index], least, most)
        elif index not in structure[:, 1]:
            yield LambdasLine("class", name, 0.0, at=least)
