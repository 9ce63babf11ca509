"""A model's parameters, and checks whose errors say what is allowed and what arrived."""

from collections.abc import Sequence
from functools import cache
from inspect import signature
from math import inf
from numbers import Integral, Real
from typing import Any

from nichecraft.errors import InputError, listing


def parameters_of(estimator: Any, deep: bool = True) -> dict[str, Any]:
    """Those of a scikit-learn estimator, or of a bare model."""
    if hasattr(estimator, "get_params"):
        return estimator.get_params(deep=deep)
    kind: type = type(estimator)
    return {name: getattr(estimator, name) for name in _parameter_names(kind)}


def unfitted_copy(estimator: Any, /, **changes: Any) -> Any:
    if hasattr(estimator, "get_params"):
        from sklearn.base import clone

        return clone(estimator).set_params(**changes)
    return type(estimator)(**parameters_of(estimator) | changes)


@cache
def _parameter_names(kind: type) -> list[str]:
    return sorted(signature(kind).parameters)


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(map(repr, choices))}, not {value!r}.")


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_positive(name: str, value: object, or_zero: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < inf or (or_zero and value == 0)):
        bound = "of at least" if or_zero else "above"
        raise InputError(f"{name} must be a number {bound} zero, not {value!r}.")


def require_at_most(name: str, value: float, most: int) -> None:
    if value > most:
        raise InputError(f"{name} must be at most {most}, not {value!r}.")
