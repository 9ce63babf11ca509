"""Partitions that ignore where a site lies."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Ints
from nichecraft.partitions.base import Partition, listed_or
from nichecraft.sample import Sample
from nichecraft.seeds import generator, scramble


@dataclass(frozen=True, eq=False)
class SiteFolds(Partition, kind="site_folds"):
    """Listed sites have their own folds; any other site falls in one by a hash."""

    folds: int
    sites: Ints
    """Sorted."""
    site_folds: Ints
    seed: int = 0

    @property
    def description(self) -> str:
        return "random folds"

    @property
    def is_spatial(self) -> bool:
        return False

    def label(self, sample: Sample) -> Ints:
        hashed = scramble(sample.site + self.seed) % self.folds
        return listed_or(sample.site, self.sites, self.site_folds, hashed)


def random_folds(records: Sample, folds: int, seed: int = 0) -> SiteFolds:
    """Deal the occupied sites round the folds, and then the other sites."""
    sites, position = np.unique(records.site, return_inverse=True)
    occupied = np.bincount(position, records.present) > 0
    order = np.lexsort((generator(seed, "folds").random(len(sites)), ~occupied))
    return SiteFolds(folds, sites, order.argsort() % folds, seed)
