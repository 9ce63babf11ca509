"""What a partition is."""

from collections.abc import Iterator

import numpy as np

from nichecraft.arrays import Ints, Mask
from nichecraft.sample import Sample
from nichecraft.storage import Stored


class Partition(Stored):
    """A map from places to folds, so it can label any row: record, background or survey site."""

    folds: int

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

    def sides(self, sample: Sample) -> Iterator[tuple[Mask, Mask]]:
        """For each round of validation, the rows that may train and the rows that test."""
        label = self.label(sample)
        for fold in range(self.folds):
            yield label != fold, label == fold


def listed_or(keys: Ints, known: Ints, folds: Ints, otherwise: Ints) -> Ints:
    """The fold of each key that is among the sorted `known`, and `otherwise` for the rest."""
    position = known.searchsorted(keys).clip(max=len(known) - 1)
    return np.where(known[position] == keys, folds[position], otherwise)
