"""What a partition is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.sample import Sample
from nichecraft.storage import Stored


@dataclass(frozen=True, eq=False)
class Search(Stored, kind="partition_search"):
    """The configurations that were compared, as a table for the report.

    Parameters
    ----------
    columns
        By heading. The first column is the configuration itself.
    chosen
        The row that won.

    Examples
    --------
    >>> search = Search({"bands": np.array([4, 5]), "Moran's I": np.array([0.3, 0.1])}, chosen=1)
    >>> int(search.columns["bands"][search.chosen])
    5
    """

    columns: dict[str, Floats]
    chosen: int


class Partition(Stored):
    """A map from places to folds, so it can label any row: record, background or survey site.

    `make_partition` makes one. A new kind supplies `folds`, `description` and `label`.

    Examples
    --------
    >>> from nichecraft.partitions import random_folds
    >>> records = Sample.of(np.zeros((6, 1)), present=True)
    >>> [int(tests.sum()) for trains, tests in random_folds(records, 3).sides(records)]
    [2, 2, 2]
    """

    folds: int
    search: Search | None = None

    @property
    def rounds(self) -> int:
        """How many times `sides` yields."""
        return self.folds

    @property
    def description(self) -> str:
        """A phrase for the report, such as "spatial blocks of 120 km"."""
        raise NotImplementedError

    @property
    def metres(self) -> float:
        """The size of its blocks or buffers; 0 if it has none."""
        return 0.0

    @property
    def is_spatial(self) -> bool:
        """False if sites are dealt at random, so that near neighbours test each other."""
        return True

    @property
    def nests(self) -> bool:
        """Whether the folds that are left in a training fold can serve to tune inside it."""
        return True

    def label(self, sample: Sample) -> Ints:
        """Each row's fold, from 0."""
        raise NotImplementedError

    def labels(self, sample: Sample) -> Ints:
        """Replicates by rows. Most partitions have one replicate, which is `label`."""
        return self.label(sample)[None]

    def sides(self, sample: Sample) -> Iterator[tuple[Mask, Mask]]:
        """For each round of validation, the rows that may train and the rows that test."""
        for label in self.labels(sample):
            for fold in range(self.folds):
                yield label != fold, label == fold


def distinct_sites(records: Sample) -> Sample:
    """A row for each site, a presence if it has any.

    They keep the order of the records, which unlike the sites' numbers is the same wherever the
    grid begins.
    """
    _, first, site = np.unique(records.site, return_index=True, return_inverse=True)
    order = first.argsort()
    return replace(records[first[order]], present=np.bincount(site, records.present)[order] > 0)


def kilometres(metres: float) -> str:
    return f"{float(f'{metres / 1000:.3g}'):,g} km"


def listed_or(keys: Ints, known: Ints, folds: Ints, otherwise: Ints) -> Ints:
    """The fold of each key that is among the sorted `known`, and `otherwise` for the rest."""
    if not len(known):
        return otherwise
    position = known.searchsorted(keys).clip(max=len(known) - 1)
    return np.where(known[position] == keys, folds[position], otherwise)
