"""The choices that a study makes about its folds."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from nichecraft.errors import InputError
from nichecraft.method_settings import MethodSettings

MOST_FOLDS = 1000
_SEARCHES = ("block_search", "bands", "environmental")


class Partitioning(MethodSettings):
    """How records are held out to score the models."""

    method: Literal[
        "auto",
        "blocks",
        "block_search",
        "autocorrelation",
        "bands",
        "environmental",
        "knndm",
        "buffered",
        "kfold",
        "repeated",
        "loo",
        "bootstrap",
    ] = "auto"
    """auto: blocks, or random folds for a table without coordinates. blocks: squares dealt evenly
    to the folds. block_search, bands, environmental: the best of many configurations.
    autocorrelation: blocks as wide as the predictors' variogram range. knndm: as far from the
    training sites as the map is. buffered: one site at a time, and its surroundings. kfold,
    repeated, loo (leave one out) and bootstrap are random."""
    folds: int = Field(5, ge=2, le=MOST_FOLDS)
    """The number of folds."""
    block_km: float | None = Field(None, ge=0.001)
    """The side of a block. By default it follows from the spread of the records."""
    shared: bool = True
    """With auto or blocks, the species of a target group share one map, where it suits them."""
    replicates: int = Field(10, ge=2, le=MOST_FOLDS)
    """How many times repeated folds are dealt, or bootstrap samples drawn."""
    proportion: float = Field(0.7, gt=0, le=1)
    """The draws of a bootstrap sample, as a share of the sites."""
    axis: Literal["longitude", "latitude"] = "longitude"
    """The coordinate that is cut into bands."""
    coordinates: bool = True
    """Whether environmental clusters are also compact on the map."""
    least_sites: int = Field(10, ge=1)
    """A search discards configurations with fewer presences, or absences, than this in a fold."""
    prefer: Literal["similar", "dissimilar"] = "similar"
    """Whether a search wants folds with like environments, or unlike ones to test extrapolation."""
    buffer_km: float | None = Field(None, gt=0)
    """The radius left out round a tested site. By default, the predictors' variogram range."""

    read_by: ClassVar[dict[str, tuple[str, ...]]] = {
        "folds": (
            *("auto", "blocks", "block_search", "autocorrelation"),
            *("bands", "knndm", "kfold", "repeated"),
        ),
        "block_km": ("auto", "blocks"),
        "shared": ("auto", "blocks"),
        "replicates": ("repeated", "bootstrap"),
        "proportion": ("bootstrap",),
        "axis": ("bands",),
        "coordinates": ("environmental",),
        "least_sites": _SEARCHES,
        "prefer": _SEARCHES,
        "buffer_km": ("buffered",),
    }

    @model_validator(mode="after")
    def _refuse_endless_rounds(self) -> Self:
        if self.method == "repeated" and self.folds * self.replicates > MOST_FOLDS:
            raise InputError(f"folds times replicates is at most {MOST_FOLDS:,}. Lower either.")
        return self
