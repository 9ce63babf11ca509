"""From settings and records to a partition that is valid for them."""

from typing import Literal

import numpy as np
from pydantic import Field

from nichecraft.errors import InputError, TooFewRecords
from nichecraft.partitions.base import Partition
from nichecraft.partitions.blocks import balanced_blocks
from nichecraft.partitions.random import random_folds
from nichecraft.sample import Evidence, Sample
from nichecraft.settings import Settings

_LARGEST_FOLD_SHARE = 0.5


class Partitioning(Settings):
    """How records are held out to score the models."""

    method: Literal["auto", "blocks", "kfold"] = "auto"
    """auto: spatial blocks, or random folds for a table without coordinates."""
    folds: int = Field(5, ge=2, le=1000)
    """The number of folds."""
    block_km: float | None = Field(None, gt=0)
    """The side of a block. By default it follows from the spread of the records."""
    shared: bool = True
    """The species of a target group share one map of blocks, where it suits them."""


def shared_partition(group: Sample, settings: Partitioning, seed: int) -> Partition | None:
    """One partition for the records of many species, if the settings allow for one."""
    if not settings.shared or settings.method == "kfold":
        return None
    return _build(group, settings, settings.folds, seed)


def make_partition(
    evidence: Evidence, settings: Partitioning, seed: int, shared: Partition | None = None
) -> tuple[Partition, str | None]:
    """A partition that leaves no fold empty, and a sentence if it is not the one asked for."""
    records = evidence.records
    if shared is not None and _suits(shared, records, _LARGEST_FOLD_SHARE):
        return shared, None
    rarer = min(
        len(np.unique(records.site[records.present == side])) for side in set(records.present)
    )
    if rarer < 2:
        raise TooFewRecords("validation needs presences, and any absences, at 2 sites or more")
    folds = min(settings.folds, rarer)
    note = None if folds == settings.folds else f"There are only enough sites for {folds} folds."
    if _suits(partition := _build(records, settings, folds, seed), records, 1.0):
        return partition, note
    smaller = settings.model_copy(update={"block_km": None})
    if not _suits(partition := _build(records, smaller, folds, seed), records, 1.0):
        partition = random_folds(records, folds, seed)
    return partition, f"The blocks left a fold empty, so {partition.description} were used."


def _build(records: Sample, settings: Partitioning, folds: int, seed: int) -> Partition:
    if settings.method == "kfold" or (settings.method == "auto" and not records.has_places):
        return random_folds(records, folds, seed)
    if not records.has_places:
        raise InputError("Spatial folds need coordinates. Add them, or set partition.method=kfold.")
    return balanced_blocks(records, folds, settings.block_km and settings.block_km * 1000, seed)


def _suits(partition: Partition, records: Sample, largest_share: float) -> bool:
    for side in set(records.present):
        sites = records[records.present == side].one_per_site()
        held = np.bincount(partition.label(sites), minlength=partition.folds)
        if not held.all() or held.max() > max(largest_share, 1.5 / partition.folds) * len(sites):
            return False
    return True
