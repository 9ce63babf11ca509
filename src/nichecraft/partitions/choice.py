"""From settings and records to a partition that is valid for them."""

from contextlib import suppress

import numpy as np

from nichecraft.errors import InputError, TooFewRecords
from nichecraft.partitions import random, structured, territories
from nichecraft.partitions.base import Partition, distinct_sites, kilometres
from nichecraft.partitions.blocks import balanced_blocks, largest_size
from nichecraft.partitions.search import Aim, has_background_throughout
from nichecraft.partitions.settings import MOST_FOLDS, Partitioning
from nichecraft.sample import Evidence, Sample

_LARGEST_FOLD_SHARE = 0.5
_RANDOM = ("kfold", "repeated", "loo", "bootstrap")

Noted = tuple[Partition, str | None]


def shared_partition(group: Sample, settings: Partitioning, seed: int) -> Partition | None:
    """One partition for the records of many species, if the settings allow for one."""
    if not settings.shared or settings.method not in ("auto", "blocks") or not len(group):
        return None
    return _blocks(group, settings, settings.folds, seed)


def make_partition(
    evidence: Evidence, settings: Partitioning, seed: int, shared: Partition | None = None
) -> Noted:
    """A partition that leaves no fold empty, and a sentence if it is not the one asked for."""
    records = evidence.records
    if (rarer := random.rarer_sites(records)) < 2:
        raise TooFewRecords("validation needs presences, and any absences, at 2 sites or more")
    if shared is not None and _suits(shared, evidence, _LARGEST_FOLD_SHARE):
        return shared, None
    folds = min(settings.folds, rarer)
    fewer = folds < settings.folds and settings.method in settings.read_by["folds"]
    notes = [f"There are only enough sites for {folds} folds." if fewer else None]
    try:
        partition, note = _as_asked(evidence, settings, folds, seed)
    except TooFewRecords as error:
        partition = _fallback(evidence, folds, seed)
        reason = str(error)
        note = f"{reason[0].upper()}{reason[1:]}, so {partition.description} were used."
    return partition, " ".join(filter(None, [*notes, note])) or None


def _as_asked(evidence: Evidence, settings: Partitioning, folds: int, seed: int) -> Noted:
    records, method = evidence.records, settings.method
    if method not in (*_RANDOM, "auto", "environmental"):
        _require_places(records)
    aim = Aim(settings.least_sites, settings.prefer == "dissimilar", seed)
    match method:
        case "kfold":
            return random.random_folds(records, folds, seed), None
        case "repeated":
            return random.repeated_folds(records, folds, settings.replicates, seed), None
        case "loo":
            _refuse_many(random.rarer_sites(records))
            return random.leave_one_out(records, seed), None
        case "bootstrap":
            return random.bootstrap(records, settings.replicates, settings.proportion, seed), None
        case "bands":
            return structured.best_bands(evidence, folds, settings.axis, aim), None
        case "block_search":
            return structured.best_blocks(evidence, folds, aim), None
        case "environmental":
            return structured.best_clusters(evidence, settings.coordinates, aim), None
        case "buffered":
            return _buffered(evidence, settings.buffer_km, seed)
        case "knndm":
            return _matched(evidence, folds, seed)
        case "autocorrelation":
            reach = structured.autocorrelation_range(evidence, seed)
            size = largest_size(records.presences, folds, reach)
            blocks = _valid(balanced_blocks(records, folds, size, seed), evidence)
            return blocks, _shortened(reach, size, "blocks that wide are too few")
    return _valid(_blocks(records, settings, folds, seed), evidence), None


def _blocks(records: Sample, settings: Partitioning, folds: int, seed: int) -> Partition:
    if settings.method == "auto" and not settings.block_km and not records.has_places:
        return random.random_folds(records, folds, seed)
    _require_places(records)
    return balanced_blocks(records, folds, settings.block_km and settings.block_km * 1000, seed)


def _buffered(evidence: Evidence, buffer_km: float | None, seed: int) -> Noted:
    records = evidence.records
    _refuse_many(len(distinct_sites(records)))
    if buffer_km:
        asked = territories.buffered_sites(records, buffer_km * 1000)
        classes = set(records.present)
        if all(set(records.present[trains]) == classes for trains, _ in asked.sides(records)):
            return asked, None
        raise TooFewRecords(f"a buffer of {buffer_km:g} km leaves some site nothing to train on")
    reach = structured.autocorrelation_range(evidence, seed)
    radius = min(reach, territories.widest_buffer(records))
    note = _shortened(reach, radius, "a buffer that wide leaves too few sites to train on")
    return territories.buffered_sites(records, radius), note


def _matched(evidence: Evidence, folds: int, seed: int) -> Noted:
    if not len(evidence.background):
        raise InputError("kNNDM needs the area to be mapped. Give rasters or background rows.")
    if matched := territories.matched_folds(evidence.records, evidence.background, folds, seed):
        return _valid(matched, evidence), None
    note = "The records are not clustered within the area, so kNNDM chose random folds."
    return random.random_folds(evidence.records, folds, seed), note


def _fallback(evidence: Evidence, folds: int, seed: int) -> Partition:
    if evidence.records.has_places:
        with suppress(TooFewRecords):
            return _valid(balanced_blocks(evidence.records, folds, seed=seed), evidence)
    return random.random_folds(evidence.records, folds, seed)


def _shortened(reach: float, used: float, why: str) -> str | None:
    if used >= reach:
        return None
    return (
        f"The predictors are autocorrelated over {kilometres(reach)}, but {why}, "
        f"so {kilometres(used)} was used."
    )


def _require_places(records: Sample) -> None:
    if not records.has_places:
        raise InputError("Spatial folds need coordinates. Add them, or set partition.method=kfold.")


def _refuse_many(sites: int) -> None:
    if sites > MOST_FOLDS:
        raise InputError(
            f"Leaving out one site at a time would take {sites:,} fits, and the limit is "
            f"{MOST_FOLDS:,}. Set partition.method to blocks or knndm."
        )


def _valid(partition: Partition, evidence: Evidence) -> Partition:
    if partition.is_spatial and not _suits(partition, evidence, 1.0):
        raise TooFewRecords(f"with {partition.description} a fold was empty")
    return partition


def _suits(partition: Partition, evidence: Evidence, largest_share: float) -> bool:
    records = evidence.records
    for side in np.unique(records.present):
        sites = records[records.present == side].one_per_site()
        held = np.bincount(partition.label(sites), minlength=partition.folds)
        if not held.all() or held.max() > max(largest_share, 1.5 / partition.folds) * len(sites):
            return False
    return has_background_throughout(partition, evidence)
