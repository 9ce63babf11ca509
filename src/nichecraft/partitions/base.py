"""What a partition is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.sample import Sample
from nichecraft.storage import Stored


@dataclass(frozen=True, eq=False)
class Search(Stored, kind="partition_search"):
    """The configurations that were compared, as a table for the report."""

    columns: dict[str, Floats]
    """By heading. The first column is the configuration itself."""
    chosen: int
    """The row that won."""


class Partition(Stored):
    """A map from places to folds, so it can label any row: record, background or survey site."""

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
    def is_spatial(self) -> bool:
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
