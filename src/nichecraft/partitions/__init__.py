"""Dividing places into folds."""

from nichecraft.partitions.base import Partition, Search
from nichecraft.partitions.blocks import Blocks, balanced_blocks
from nichecraft.partitions.choice import make_partition, shared_partition
from nichecraft.partitions.random import SiteFolds, random_folds
from nichecraft.partitions.settings import Partitioning
from nichecraft.partitions.splitter import Splitter

__all__ = [
    "Blocks",
    "Partition",
    "Partitioning",
    "Search",
    "SiteFolds",
    "Splitter",
    "balanced_blocks",
    "make_partition",
    "random_folds",
    "shared_partition",
]
