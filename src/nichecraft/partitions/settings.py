"""The choices that a study makes about its folds, and what every way of folding has."""

from abc import abstractmethod
from typing import ClassVar, Literal

from pydantic import Field, field_validator

from nichecraft.method_settings import Method, MethodSettings
from nichecraft.partitions.base import Partition
from nichecraft.periods import Period
from nichecraft.sample import Evidence, Sample

MOST_FOLDS = 1000
Noted = tuple[Partition, str | None]


class Partitioning(MethodSettings):
    """How records are held out to score the models.

    Examples
    --------
    >>> Partitioning(method="blocks", folds=4, block_km=50).block_km
    50.0
    """

    section: ClassVar[str] = "partition"

    method: str = "auto"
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
    test_from: str | None = None
    """The first period that is scored, such as 2015. By default, so that about 30% of the
    presences are."""

    @field_validator("test_from", mode="before")
    @classmethod
    def _as_period(cls, given: object) -> str | None:
        return None if given is None else str(Period.parse(str(given)))

    @property
    def chosen(self) -> "PartitionMethod":
        return PartitionMethod.called(self.method)(self)


class PartitionMethod(Method, family="partition method", group=Partitioning):
    """A way to make folds. Its sentence ends "validation had 5 rounds, on ..."."""

    settings: Partitioning
    sentence = "{description}"
    blanks = ("description", "distance")
    needs_places = True
    makes: ClassVar[type[Partition] | None] = None
    """The class of its partition. If it is stated, other folds stand in for too few records."""

    @abstractmethod
    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        """The partition, and a sentence if it is not quite what was asked for."""

    def shared(self, group: Sample, seed: int) -> Partition | None:
        """One partition for the records of many species, if it can make one."""
        return None

    def made(self, partition: Partition) -> bool:
        """Whether a partition is its own work, and not a stand-in."""
        return isinstance(partition, self.makes or Partition)
