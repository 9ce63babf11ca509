"""Suitability models, each a scikit-learn classifier."""

from importlib import import_module
from typing import Any

_MODULES = {
    "SuitabilityModel": "base",
    "DefaultEnsemble": "default",
    "Ensemble": "ensemble",
    **dict.fromkeys(("Bioclim", "Domain", "Mahalanobis"), "envelopes"),
    "GaussianProcess": "kernels.gaussian_process",
    "SVM": "kernels.svm",
    "Maxent": "maxent.estimator",
    "NeuralNetwork": "neural_network",
    "Occupancy": "occupancy.estimator",
    "GAM": "regression.gam",
    "GLM": "regression.glm",
    "Lasso": "regression.lasso",
    "MARS": "regression.mars",
    "ZeroInflatedGLM": "regression.zero_inflated",
    "BoostedTrees": "trees.boosted",
    **dict.fromkeys(("DownsampledForest", "ExtraTrees", "ShallowForest"), "trees.forests"),
}
__all__ = sorted(_MODULES)


def bare(name: str) -> Any:
    """A model's class without scikit-learn's bases, whose import outlasts a small run."""
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nichecraft.models.classifier import as_classifier

    return globals().setdefault(name, as_classifier(bare(name)))


def __dir__() -> list[str]:
    return __all__
