"""Dividing places into folds."""

from nichecraft.partitions.base import Partition
from nichecraft.partitions.blocks import Blocks, balanced_blocks
from nichecraft.partitions.choice import Partitioning, make_partition, shared_partition
from nichecraft.partitions.random import SiteFolds, random_folds

__all__ = [
    "Blocks",
    "Partition",
    "Partitioning",
    "SiteFolds",
    "balanced_blocks",
    "make_partition",
    "random_folds",
    "shared_partition",
]
