"""The models that a study can name.

Those of nichecraft are entries here, so that reading settings imports no model code.
"""

from typing import Any, ClassVar, NamedTuple, get_args

from nichecraft import models
from nichecraft.errors import unknown
from nichecraft.fitting.settings import EnsembleRule
from nichecraft.method_settings import Named

TuningGrid = dict[str, list[Any]]
SMALL_MODELS_PREFIX = "esm_"
OCCUPANCY = "occupancy"
USUAL_MEMBERS = ("lasso", "gam", "maxent", "brt", "rf")
"""Those of the five-model ensemble."""
FLAT = "held flat beyond the training range"


class ModelEntry(NamedTuple):
    title: str
    estimator: str
    """The name of its class."""
    sentence: str
    citations: tuple[str, ...] = ()
    parameters: dict[str, Any] = {}  # noqa: RUF012
    grid: TuningGrid = {}  # noqa: RUF012
    """What is tried if the model is tuned and the study gives no grid."""
    small: dict[str, Any] | None = None
    """Its parameters in an ensemble of small models, if it is offered for one."""
    tuned_on: str | None = None
    """The inner folds of a variant that is always tuned."""
    uses_background: bool = True
    beyond_range: str = "predictors are not clamped"
    """How it extrapolates, unless its parameter `clamp` is set."""
    references: dict[str, str] = {}  # noqa: RUF012
    own_class: type | None = None
    """The class of a model that is not in `nichecraft.models`."""

    def new(self) -> Any:
        """The estimator, unfitted."""
        return (self.own_class or models.bare(self.estimator))(**self.parameters)

    def variant(self, title: str, **parameters: Any) -> "ModelEntry":
        return self._replace(title=title, parameters=parameters, grid={}, small=None)


class Catalogued(Named, family="model"):
    """Mix this into a `SuitabilityModel`, and a study can name it.

    Its sentence ends "we fitted ...".
    """

    grid: ClassVar[TuningGrid] = {}
    """What is tried if the model is tuned and the study gives no grid."""
    beyond_range: ClassVar[str] = "its extrapolation is not described"

    @classmethod
    def entry(cls) -> ModelEntry:
        return ModelEntry(
            cls.title,
            cls.__name__,
            cls.sentence,
            cls.citations,
            grid=cls.grid,
            beyond_range=cls.beyond_range,
            references=cls.references,
            own_class=cls,
        )

    @classmethod
    def _faults(cls) -> list[str]:
        faults, base = super()._faults(), models.bare("SuitabilityModel")
        if not issubclass(cls, base) or cls._fit is base._fit:  # type: ignore[attr-defined]
            faults.append("must be a SuitabilityModel that has _fit()")
        is_taken = _built_in(cls.name) or cls.name in get_args(EnsembleRule)
        if is_taken or cls.name.startswith(SMALL_MODELS_PREFIX) or "-" in cls.name:
            faults.append("needs a name without hyphens, that is none of nichecraft's own")
        return faults


_MAXENT = ModelEntry(
    "Maxent",
    "Maxent",
    "Maxent",
    ("Phillips et al. 2006", "Phillips et al. 2017"),
    grid={"features": ["lqhp", "lqh", "lq", "h", "l"], "multiplier": [0.5, 1, 2, 3, 4]},
    small={"multiplier": 2.5},
)
_BOOSTED = ModelEntry(
    "Boosted trees",
    "BoostedTrees",
    "boosted regression trees",
    ("Elith et al. 2008",),
    grid={"splits": [1, 3, 5]},
    small={"splits": 1, "trees": 100, "learning_rate": 0.05, "min_leaf": 2},
    beyond_range=FLAT,
)
CATALOGUE = {
    "default": ModelEntry(
        "Default ensemble",
        "DefaultEnsemble",
        "nichecraft's own, unpublished default ensemble",
        beyond_range=FLAT,
    ),
    "maxent": _MAXENT,
    "maxent_lq": _MAXENT.variant("Maxent, linear and quadratic", features="lq"),
    "maxent_lqp": _MAXENT.variant("Maxent, with products but no hinges", features="lqp"),
    "maxent_noclamp": _MAXENT.variant("Maxent, unclamped", clamp=False),
    "maxent_tuned": _MAXENT._replace(title="Maxent, tuned", small=None, tuned_on="random"),
    "maxent_spatial": _MAXENT._replace(
        title="Maxent, tuned on blocks", small=None, tuned_on="same"
    ),
    "glm": ModelEntry(
        "Stepwise GLM",
        "GLM",
        "a logistic GLM",
        ("Valavi et al. 2023",),
        grid={"degree": [1, 2]},
        small={"degree": 1, "stepwise": False},
    ),
    "lasso": ModelEntry(
        "Lasso GLM",
        "Lasso",
        "a lasso logistic regression on linear and quadratic terms",
        ("Friedman et al. 2010",),
    ),
    "gam": ModelEntry(
        "GAM",
        "GAM",
        "a logistic GAM of thin-plate splines, smoothed by REML",
        ("Wood 2011",),
        grid={"basis_size": [4, 6, 10]},
        small={"basis_size": 3},
    ),
    "mars": ModelEntry(
        "MARS", "MARS", "multivariate adaptive regression splines", ("Friedman 1991",)
    ),
    "zi_glm": ModelEntry(
        "Zero-inflated GLM",
        "ZeroInflatedGLM",
        "a zero-inflated logistic GLM of constant detection probability",
        ("Lele et al. 2012",),
        grid={"degree": [1, 2]},
    ),
    OCCUPANCY: ModelEntry(
        "Occupancy model",
        "Occupancy",
        "a single-season occupancy model",
        ("MacKenzie et al. 2002",),
        grid={"penalty": [0.25, 1, 4, 16]},
        beyond_range="curved responses are held flat beyond the training range, and lines are not",
    ),
    "brt": _BOOSTED,
    "stumps": _BOOSTED.variant("Boosted stumps", splits=1),
    "rf": ModelEntry(
        "Down-sampled forest",
        "DownsampledForest",
        "a down-sampled random forest",
        ("Valavi et al. 2021",),
        grid={"candidates": [1, 2, 3, 5]},
        beyond_range=FLAT,
    ),
    "rf_shallow": ModelEntry(
        "Shallow Hellinger forest",
        "ShallowForest",
        "a random forest of shallow trees split by Hellinger distance",
        ("Valavi et al. 2021",),
        grid={"depth": [1, 2, 3, 4]},
        beyond_range=FLAT,
    ),
    "extra_trees": ModelEntry(
        "Extra-trees",
        "ExtraTrees",
        "down-sampled extremely randomised trees",
        ("Geurts et al. 2006",),
        grid={"min_leaf": [1, 3, 5, 10]},
        beyond_range=FLAT,
    ),
    "svm": ModelEntry(
        "Support vector machine",
        "SVM",
        "a Gaussian-kernel support vector machine",
        ("Cortes and Vapnik 1995",),
        grid={"cost": [1, 4, 16], "gamma": [0.001, 0.01, 0.1, 0.2]},
        small={},
    ),
    "gp": ModelEntry(
        "Gaussian process",
        "GaussianProcess",
        "a probit Gaussian process",
        ("Golding and Purse 2016",),
        grid={"smoothness": [2, 4, 8, 16]},
        small={"inducing_points": 40},
    ),
    "nnet": ModelEntry(
        "Neural network",
        "NeuralNetwork",
        "a neural network of one hidden layer",
        ("Venables and Ripley 2002",),
        grid={"units": [2, 4, 8], "decay": [0.01, 0.1, 1, 4]},
        small={"units": 2},
    ),
    "bioclim": ModelEntry(
        "Bioclim", "Bioclim", "the Bioclim envelope", ("Booth et al. 2014",), uses_background=False
    ),
    "domain": ModelEntry(
        "Domain", "Domain", "the Domain model", ("Carpenter et al. 1993",), uses_background=False
    ),
    "mahalanobis": ModelEntry(
        "Mahalanobis",
        "Mahalanobis",
        "a Mahalanobis distance model",
        ("Etherington 2019",),
        uses_background=False,
    ),
    "ensemble": ModelEntry(
        "Five-model ensemble",
        "Ensemble",
        "an equally weighted ensemble, with each member rescaled from 0 to 1 over the training "
        "data",
        ("Valavi et al. 2023",),
        beyond_range="its Maxent is clamped unless that was turned off, and its regressions are "
        "not",
    ),
}
_BY_CLASS = {entry.estimator.casefold(): name for name, entry in reversed(CATALOGUE.items())}
_SMALL_MODELS = {
    SMALL_MODELS_PREFIX + name: entry.variant(f"Small models: {entry.title}", **entry.small)
    for name, entry in CATALOGUE.items()
    if entry.small is not None
}
_ENTRIES = CATALOGUE | _SMALL_MODELS


def catalogue_name(name: str) -> str:
    """The name under which a model is listed, given that or its class, in any letter case."""
    folded = name.strip().casefold().replace("-", "_")
    if found := _built_in(folded):
        return found
    if folded not in Catalogued.every():
        raise unknown("model", name, model_names())
    return folded


def _built_in(folded: str) -> str | None:
    return folded if folded in _ENTRIES else _BY_CLASS.get(folded.replace("_", ""))


def model_names() -> list[str]:
    return [*_ENTRIES, *Catalogued.every()]


def is_listed(name: str) -> bool:
    """Whether a name in a study is a model of the catalogue."""
    return name in _ENTRIES or name in Catalogued.members


def entry_for(name: str) -> ModelEntry:
    return _ENTRIES.get(name) or Catalogued.called(name).entry()


def entry_of(estimator: Any) -> ModelEntry | None:
    """The entry that describes an estimator's class, if one does."""
    kind = type(estimator)
    if issubclass(kind, Catalogued) and "name" in vars(kind):
        return kind.entry()
    name = _BY_CLASS.get(kind.__name__.casefold())
    return CATALOGUE[name] if name and kind.__module__.startswith("nichecraft.") else None
