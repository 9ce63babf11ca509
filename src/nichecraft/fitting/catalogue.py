"""The models that a study can name. Adding one is adding a line here."""

from typing import Any, NamedTuple

from nichecraft.errors import unknown

Grid = dict[str, list[Any]]
SMALL_MODELS_PREFIX = "esm_"


class Entry(NamedTuple):
    title: str
    estimator: str
    """A class in `nichecraft.models`, named so that reading settings imports none of them."""
    parameters: dict[str, Any] = {}  # noqa: RUF012
    grid: Grid = {}  # noqa: RUF012
    """What is tried if the model is tuned and the study gives no grid."""
    small: dict[str, Any] | None = None
    """Its parameters in an ensemble of small models, if it is offered for one."""
    tuned_on: str | None = None
    """The inner folds of a variant that is always tuned."""


_MAXENT_GRID: Grid = {"features": ["lqhp", "lqh", "lq", "h", "l"], "multiplier": [0.5, 1, 2, 3, 4]}
CATALOGUE = {
    "default": Entry("Default ensemble", "DefaultEnsemble"),
    "maxent": Entry("Maxent", "Maxent", grid=_MAXENT_GRID, small={"multiplier": 2.5}),
    "maxent_lq": Entry("Maxent, linear and quadratic", "Maxent", {"features": "lq"}),
    "maxent_lqp": Entry("Maxent, with products but no hinges", "Maxent", {"features": "lqp"}),
    "maxent_noclamp": Entry("Maxent, unclamped", "Maxent", {"clamp": False}),
    "maxent_tuned": Entry("Maxent, tuned", "Maxent", grid=_MAXENT_GRID, tuned_on="random"),
    "maxent_spatial": Entry(
        "Maxent, tuned on blocks", "Maxent", grid=_MAXENT_GRID, tuned_on="same"
    ),
    "glm": Entry(
        "Stepwise GLM", "GLM", grid={"degree": [1, 2]}, small={"degree": 1, "stepwise": False}
    ),
    "lasso": Entry("Lasso GLM", "Lasso"),
    "gam": Entry("GAM", "GAM", grid={"basis_size": [4, 6, 10]}, small={"basis_size": 3}),
    "mars": Entry("MARS", "MARS"),
    "zi_glm": Entry("Zero-inflated GLM", "ZeroInflatedGLM", grid={"degree": [1, 2]}),
    "brt": Entry(
        "Boosted trees",
        "BoostedTrees",
        grid={"splits": [1, 3, 5]},
        small={"splits": 1, "trees": 100, "learning_rate": 0.05, "min_leaf": 2},
    ),
    "stumps": Entry("Boosted stumps", "BoostedTrees", {"splits": 1}),
    "rf": Entry("Down-sampled forest", "DownsampledForest", grid={"candidates": [1, 2, 3, 5]}),
    "rf_shallow": Entry("Shallow Hellinger forest", "ShallowForest", grid={"depth": [1, 2, 3, 4]}),
    "extra_trees": Entry("Extra-trees", "ExtraTrees", grid={"min_leaf": [1, 3, 5, 10]}),
    "svm": Entry(
        "Support vector machine",
        "SVM",
        grid={"cost": [1, 4, 16], "gamma": [0.001, 0.01, 0.1, 0.2]},
        small={},
    ),
    "gp": Entry(
        "Gaussian process",
        "GaussianProcess",
        grid={"smoothness": [2, 4, 8, 16]},
        small={"inducing_points": 40},
    ),
    "nnet": Entry(
        "Neural network",
        "NeuralNetwork",
        grid={"units": [2, 4, 8], "decay": [0.01, 0.1, 1, 4]},
        small={"units": 2},
    ),
    "bioclim": Entry("Bioclim", "Bioclim"),
    "domain": Entry("Domain", "Domain"),
    "mahalanobis": Entry("Mahalanobis", "Mahalanobis"),
    "ensemble": Entry("Five-model ensemble", "Ensemble"),
}


def catalogue_name(name: str) -> str:
    """The name under which a model is listed, given that or its class, in any letter case."""
    known = model_names()
    by_class = {entry.estimator.casefold(): key for key, entry in reversed(CATALOGUE.items())}
    folded = name.strip().casefold().replace("-", "_")
    found = folded if folded in known else by_class.get(folded.replace("_", ""))
    if found is None:
        raise unknown("model", name, known)
    return found


def model_names() -> list[str]:
    small = [SMALL_MODELS_PREFIX + name for name, e in CATALOGUE.items() if e.small is not None]
    return [*CATALOGUE, *small]


def entry_for(name: str) -> Entry:
    entry = CATALOGUE[name.removeprefix(SMALL_MODELS_PREFIX)]
    if name in CATALOGUE:
        return entry
    return Entry(
        f"Small models: {entry.title}", entry.estimator, entry.parameters | (entry.small or {})
    )
