"""The ways of folding, and from settings and records to a partition that is valid for them."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

import numpy as np

from nichecraft.errors import InputError, TooFewRecords
from nichecraft.partitions import random, structured, territories
from nichecraft.partitions.base import Partition, distinct_sites, kilometres
from nichecraft.partitions.blocks import Blocks, balanced_blocks, largest_size
from nichecraft.partitions.forward import forward_in_time
from nichecraft.partitions.search import Aim, has_background_throughout
from nichecraft.partitions.settings import MOST_FOLDS, Noted, Partitioning, PartitionMethod
from nichecraft.references import Citations
from nichecraft.sample import Evidence, Sample

_LARGEST_FOLD_SHARE = 0.5


class BlocksIfPlaced(PartitionMethod, name="auto"):
    """Blocks, or random folds for a table without coordinates."""

    title = "Automatic"
    sentence = "spatial blocks of {distance}"
    citations = ("Roberts et al. 2017", "Valavi et al. 2019")
    reads = ("folds", "block_km", "shared")
    needs_places = False
    makes = Blocks

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return _valid(self._of(evidence.records, folds, seed), evidence), None

    def shared(self, group: Sample, seed: int) -> Partition | None:
        return self._of(group, self.settings.folds, seed) if self.settings.shared else None

    def _of(self, records: Sample, folds: int, seed: int) -> Partition:
        km = self.settings.block_km
        if not (records.has_places or self.needs_places or km):
            return random.random_folds(records, folds, seed)
        _require_places(records)
        return balanced_blocks(records, folds, km and km * 1000, seed)


class DealtBlocks(BlocksIfPlaced, name="blocks"):
    """Squares dealt evenly to the folds."""

    title = "Spatial blocks"
    needs_places = True


class Searching(PartitionMethod):
    """The best of many configurations."""

    sentence = "{description} {cite}"
    citations: ClassVar[tuple[str, ...]] = ("Roberts et al. 2017",)

    def aim(self, seed: int) -> Aim:
        return Aim(self.settings.least_sites, self.settings.prefer == "dissimilar", seed)

    def made(self, partition: Partition) -> bool:
        return partition.search is not None

    def described(self, cite: Citations, **blanks: str) -> str:
        likeness = "alike" if self.settings.prefer == "similar" else "unlike"
        return (
            f"{super().described(cite, **blanks)}. This configuration was chosen among several "
            f"{cite('Velazco et al. 2022')}, for folds that were independent, even in size and "
            f"{likeness} in environment"
        )


class BestBlocks(Searching, name="block_search"):
    """The best of many sizes of chequered blocks."""

    title = "Spatial blocks, best of many"
    sentence, citations = DealtBlocks.sentence, DealtBlocks.citations
    reads = ("folds", "least_sites", "prefer")
    makes = Blocks

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return structured.best_blocks(evidence, folds, self.aim(seed)), None


class VariogramBlocks(PartitionMethod, name="autocorrelation"):
    """Blocks as wide as the predictors' variogram range."""

    title = "Blocks from autocorrelation"
    sentence = (
        "spatial blocks of {distance} {cite}. Blocks were as wide as the predictors' median "
        "variogram range, unless that left too few of them"
    )
    citations = DealtBlocks.citations
    reads = ("folds",)
    makes = Blocks

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        reach = structured.autocorrelation_range(evidence, seed)
        size = largest_size(evidence.records.presences, folds, reach)
        blocks = _valid(balanced_blocks(evidence.records, folds, size, seed), evidence)
        return blocks, _shortened(reach, size, "blocks that wide are too few")


class BestBands(Searching, name="bands"):
    """The best of many numbers of bands."""

    title = "Bands"
    reads = ("folds", "axis", "least_sites", "prefer")
    makes = structured.Bands

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return structured.best_bands(evidence, folds, self.settings.axis, self.aim(seed)), None


class BestClusters(Searching, name="environmental"):
    """The best of many numbers of environmental clusters."""

    title = "Environmental clusters"
    reads = ("coordinates", "least_sites", "prefer")
    needs_places = False
    makes = structured.Clusters

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return structured.best_clusters(evidence, self.settings.coordinates, self.aim(seed)), None


class DistanceMatching(PartitionMethod, name="knndm"):
    """Folds as far from the training sites as the map is."""

    title = "Distance matching (kNNDM)"
    citations = ("Linnenbrink et al. 2024",)
    reads = ("folds",)
    makes = territories.Territories

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        if not len(evidence.background):
            raise InputError("kNNDM needs the area to be mapped. Give rasters or background rows.")
        if matched := territories.matched_folds(evidence.records, evidence.background, folds, seed):
            return _valid(matched, evidence), None
        note = "The records are not clustered within the area, so kNNDM chose random folds."
        return random.random_folds(evidence.records, folds, seed), note


class LeaveSurroundingsOut(PartitionMethod, name="buffered"):
    """One site at a time, and its surroundings."""

    title = "Leave one out, with a buffer"
    sentence = "folds that each leave out one site and all within {distance}"
    citations = ("Valavi et al. 2019",)
    reads = ("buffer_km",)
    makes = territories.BufferedSites

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        records = evidence.records
        _refuse_many(len(distinct_sites(records)))
        if km := self.settings.buffer_km:
            asked = territories.buffered_sites(records, km * 1000)
            classes = set(records.present)
            if all(set(records.present[trains]) == classes for trains, _ in asked.sides(records)):
                return asked, None
            raise TooFewRecords(f"a buffer of {km:g} km leaves some site nothing to train on")
        reach = structured.autocorrelation_range(evidence, seed)
        radius = min(reach, territories.widest_buffer(records))
        note = _shortened(reach, radius, "a buffer that wide leaves too few sites to train on")
        return territories.buffered_sites(records, radius), note


class AtRandom(PartitionMethod, name="kfold"):
    """Random folds."""

    title = "Random folds"
    reads = ("folds",)
    needs_places = False

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return random.random_folds(evidence.records, folds, seed), None


class AtRandomRepeatedly(PartitionMethod, name="repeated"):
    """Random folds, dealt several times."""

    title = "Random folds, repeated"
    reads = ("folds", "replicates")
    needs_places = False

    def check_settings(self) -> None:
        if self.settings.folds * self.settings.replicates > MOST_FOLDS:
            raise InputError.of(
                "too_many_rounds",
                "`partition.folds` times `partition.replicates` is at most {most:,}. Lower either.",
                most=MOST_FOLDS,
            )

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return random.repeated_folds(evidence.records, folds, self.settings.replicates, seed), None


class LeaveOneOut(PartitionMethod, name="loo"):
    """Leave one site out at a time, for very small samples."""

    title = "Leave one out"
    citations = ("Pearson et al. 2007",)
    needs_places = False

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        _refuse_many(sites := _rarer_sites(evidence))
        dealt = random.random_folds(evidence.records, sites, seed)
        return replace(dealt, name="folds that each leave one site out"), None


class Resampling(PartitionMethod, name="bootstrap"):
    """Random samples of the sites, each tested on those that it missed."""

    title = "Bootstrap"
    reads = ("replicates", "proportion")
    needs_places = False

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        replicates, proportion = self.settings.replicates, self.settings.proportion
        return random.bootstrap(evidence.records, replicates, proportion, seed), None


class ForwardInTime(PartitionMethod, name="forward"):
    """Fit on the early periods of dated layers, and score on the late."""

    title = "Forward in time"
    sentence = "{description} {cite}"
    citations = ("Roberts et al. 2017",)
    reads = ("test_from",)

    def partition(self, evidence: Evidence, folds: int, seed: int) -> Noted:
        return forward_in_time(evidence, self.settings.test_from), None


def shared_partition(group: Sample, settings: Partitioning, seed: int) -> Partition | None:
    """One partition for the records of many species, if the settings allow for one.

    Species that share their folds can share one joint model in each round of validation.

    Parameters
    ----------
    group
        The records of all the species.
    settings
        Only the methods auto and blocks can be shared. Any other gives None.
    seed
        It decides how the blocks are dealt.

    Examples
    --------
    >>> from nichecraft.simulate import virtual_world
    >>> records = virtual_world(size=40, species=3, records=400).sample()
    >>> shared_partition(records, Partitioning(folds=4), seed=0).folds
    4
    """
    return settings.chosen.shared(group, seed) if len(group) else None


def make_partition(
    evidence: Evidence, settings: Partitioning, seed: int, shared: Partition | None = None
) -> Noted:
    """A partition that leaves no fold empty, and a sentence if it is not the one asked for.

    Where the records are too few for the method, plain blocks or else random folds stand in.

    Parameters
    ----------
    evidence
        One species' records and background.
    settings
        The method, and its settings.
    seed
        Every random draw follows from this.
    shared
        A partition from `shared_partition`, which is used if it suits this species.

    Examples
    --------
    >>> from nichecraft.simulate import virtual_world
    >>> evidence = virtual_world(size=40, species=3, records=400).evidence(0)
    >>> partition, note = make_partition(evidence, Partitioning(method="kfold", folds=3), seed=0)
    >>> partition.description, partition.folds, note
    ('random folds', 3, None)
    """
    method = settings.chosen
    if (rarer := _rarer_sites(evidence)) < 2:
        raise TooFewRecords("validation needs presences, and any absences, at 2 sites or more")
    if shared is not None and _suits(shared, evidence, _LARGEST_FOLD_SHARE):
        return shared, None
    if method.needs_places:
        _require_places(evidence.records)
    folds, fewer = min(settings.folds, rarer), None
    if folds < settings.folds and "folds" in method.reads:
        fewer = f"There are only enough sites for {folds} folds."
    try:
        partition, note = method.partition(evidence, folds, seed)
    except TooFewRecords as error:
        if method.makes is None:  # the report could not tell a stand-in from its own work
            raise
        partition, reason = _stand_in(evidence, folds, seed), str(error)
        note = f"{reason[0].upper()}{reason[1:]}, so {partition.description} were used."
    return partition, " ".join(filter(None, [fewer, note])) or None


def maker_of(partition: Partition, settings: Partitioning) -> PartitionMethod:
    """The method that was asked for, or the one that stood in for it."""
    if settings.chosen.made(partition):
        return settings.chosen
    return DealtBlocks(settings) if partition.is_spatial else AtRandom(settings)


def _stand_in(evidence: Evidence, folds: int, seed: int) -> Partition:
    if evidence.records.has_places:
        with suppress(TooFewRecords):
            return _valid(balanced_blocks(evidence.records, folds, seed=seed), evidence)
    return random.random_folds(evidence.records, folds, seed)


def _rarer_sites(evidence: Evidence) -> int:
    """The number of occupied sites, or of sites with only absences if there are fewer of those."""
    held = np.bincount(distinct_sites(evidence.records).present, minlength=2)
    return int(held.min() if evidence.has_absences else held[1])


def _shortened(reach: float, used: float, why: str) -> str | None:
    if used >= reach:
        return None
    return (
        f"The predictors are autocorrelated over {kilometres(reach)}, but {why}, "
        f"so {kilometres(used)} was used."
    )


def _require_places(records: Sample) -> None:
    if not records.has_places:
        raise InputError.of(
            "no_coordinates",
            "Spatial folds need coordinates. Add them, or use `partition.method=kfold`.",
        )


def _refuse_many(sites: int) -> None:
    if sites > MOST_FOLDS:
        raise InputError.of(
            "too_many_rounds",
            "Leaving out one site at a time would take {sites:,} fits, and the limit is "
            "{most:,}. Use `partition.method=blocks` or `partition.method=knndm`.",
            sites=sites,
            most=MOST_FOLDS,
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
