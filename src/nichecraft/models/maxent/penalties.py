"""Which feature classes Maxent uses and how hard it penalises them (Phillips and Dudík 2008)."""

import numpy as np

from nichecraft.arrays import Floats

FEATURE_CLASSES = "lqhpt"
_AUTOMATIC_FROM = {"l": 0, "q": 10, "h": 15, "p": 80}
# Numbers of presences, and the regularisation constant at each.
_CONSTANTS = {
    "p": ([0, 10, 17, 30, 100], [2.6, 1.6, 0.9, 0.55, 0.05]),
    "q": ([0, 10, 17, 30, 100], [1.3, 0.8, 0.5, 0.25, 0.05]),
    "l": ([10, 30, 100], [1.0, 0.2, 0.05]),
    "h": ([0], [0.5]),
    "t": ([0, 100], [2.0, 1.0]),
    "c": ([0, 10, 17], [0.65, 0.5, 0.25]),
}
LEAST_PENALTY = 0.001


def automatic_classes(presences: float) -> str:
    # Weights that were scaled to sum to a whole number may fall just short of it.
    return "".join(name for name, least in _AUTOMATIC_FROM.items() if presences + 1e-6 >= least)


def polynomial_class(classes: str) -> str:
    """Linear, quadratic and product features share the constant of the richest one in use."""
    return next((name for name in "pq" if name in classes), "l")


def penalty(feature_class: str, variance: Floats, presences: float) -> Floats:
    """The penalty, before the multiplier, for features scaled to 0..1.

    `variance` is each feature's population variance over the presences.
    """
    if presences > 1:
        spread = np.sqrt((variance * (presences / (presences - 1))).clip(0, 0.25))
    else:
        spread = np.full_like(variance, 0.5)
    if feature_class == "h":
        spread = np.maximum(spread, presences**-0.5)
    constant = np.interp(presences, *_CONSTANTS[feature_class])
    return np.maximum(spread * (constant * presences**-0.5), LEAST_PENALTY)
