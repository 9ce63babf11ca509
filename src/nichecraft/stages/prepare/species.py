"""One species' evidence, and all that is fixed before folding: area, predictors and folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import TooFewRecords, listing
from nichecraft.geo.grid import OFF_GRID, Grid
from nichecraft.messages import Message
from nichecraft.partitions import Partition, Partitioning, make_partition
from nichecraft.positions import Positioning, surroundings_of
from nichecraft.predictors import Predictors
from nichecraft.predictors.collinearity import Collinearity, Reduction, reduce_predictors
from nichecraft.predictors.names import require_name
from nichecraft.predictors.stack import read_once
from nichecraft.sample import Contrast, Evidence, Sample, Variables
from nichecraft.sampling.area import Area
from nichecraft.sampling.area_choice import Calibration, calibration_area
from nichecraft.sampling.background import Background
from nichecraft.sampling.candidates import draw_candidates
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.seeds import derive_seed
from nichecraft.stages.prepare.groups import GroupUse, use_of_group
from nichecraft.stages.read.inputs import Inputs
from nichecraft.storage import Stored
from nichecraft.study.settings import Study
from nichecraft.workspace.store import Shared, stage

LEAST_SITES = 5
_SLIGHT_SHARE = 0.1
Share = Callable[[Any], Shared[Any]]


@dataclass(frozen=True, eq=False)
class Common:
    """What the preparation of every species reads."""

    variables: Variables
    predictors: Predictors | None
    background: Shared[Sample] | None
    area: Calibration
    collinearity: Collinearity
    position: Positioning
    sampler: Background
    partition: Partitioning
    seed: int
    background_is_final: bool = False
    """Whether `auto` leaves it as it is. Beside a table's counts, it only describes the land."""

    @classmethod
    def of(cls, study: Study, inputs: Inputs, share: Share = Shared.of) -> "Common":
        names = inputs.variables.names
        protected = [require_name(name, names) for name in study.collinearity.protected]
        protected += [name for name in study.bias.covariates if name in names]
        return cls(
            inputs.variables,
            inputs.predictors and read_once(inputs.predictors),
            None if inputs.background is None else share(inputs.background),
            study.area,
            study.collinearity.model_copy(update={"protected": tuple(protected)}),
            study.position,
            study.sampling,
            study.partition,
            study.seed,
            inputs.background is not None and not (inputs.counted and study.columns),
        )


@dataclass(frozen=True, eq=False)
class Species:
    """What the preparation of one species reads."""

    name: str
    records: Sample
    ranges: tuple[str, ...]
    """For each record, the range that it is of; empty if none is known."""
    has_records_outside_area: bool
    group: Shared[Sample] | None = None
    shared_partition: Partition | None = None
    why_no_group: str = ""
    """Why the other species in the records are not its target group, if there are any."""
    counted_on: Grid | None = None
    """The pixels of a target group that is given as counts."""

    def use_of_group(self, area: Area | None) -> GroupUse:
        if self.group is None:
            return GroupUse(why_unused=self.why_no_group)
        return use_of_group(self.records, self.group.load(), area)


@dataclass(frozen=True, eq=False)
class Preparation(Stored, kind="preparation"):
    """What was decided and drawn for a species. It repeats none of the inputs."""

    area: Area | None
    candidates: Sample | None
    surroundings: Sample | None
    group: GroupUse
    reduction: Reduction
    own_partition: Partition | None
    """None if it is the one that the species shares with its kin."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A species' inputs together with their preparation, as the later stages take them."""

    common: Common
    species: Species
    stored: Preparation

    @classmethod
    def of(cls, common: Common, species: Species) -> "Prepared":
        return cls(common, species, prepare(common, species))

    @cached_property
    def unreduced(self) -> Evidence:
        stored = self.stored
        return _evidence(
            self.common, self.species, stored.group, stored.candidates, stored.surroundings
        )

    @cached_property
    def evidence(self) -> Evidence:
        """Its predictors are those left after the reduction."""
        return self.unreduced.with_predictors(self.stored.reduction.outputs, self.reduce)

    @cached_property
    def inputs(self) -> Evidence:
        """Its predictors are the layers that the reduction takes."""
        return self.unreduced.select(self.stored.reduction.inputs)

    @property
    def reduce(self) -> Callable[[Floats], Floats]:
        """From rows by all the study's predictors to rows by those of `evidence`."""
        return partial(_reduced, self.common.variables, self.stored.reduction)

    @property
    def partition(self) -> Partition:
        partition = self.stored.own_partition or self.species.shared_partition
        assert partition
        return partition

    @property
    def seed(self) -> int:
        return derive_seed(self.common.seed, self.species.name)

    def with_its_predictors(self, rows: Sample | None) -> Sample | None:
        return None if rows is None else replace(rows, X=self.reduce(rows.X))


@stage
def prepare(common: Common, species: Species) -> Preparation:
    records, predictors, variables = species.records, common.predictors, common.variables
    if (count := records.occupied_sites) < LEAST_SITES:
        where = ("cell" if predictors else "site") + ("" if count == 1 else "s")
        if species.has_records_outside_area:
            where += " inside the calibration area"
        raise TooFewRecords(f"it occupies {count} {where}, and a model needs {LEAST_SITES}")
    if records.visits:
        records.visits.require_enough()
    seed, area = derive_seed(common.seed, species.name), area_of(common, species)
    candidates = surroundings = None
    group = species.use_of_group(area)
    if predictors and area:
        wanted, times = common.sampler.candidates(count), None
        if records.is_dated:
            others = group.rows(records, species.group.load()) if species.group else None
            wanted = common.sampler.candidates(len(records.without_duplicates()))
            times = TimesOfEffort.of(records, others)
        candidates = draw_candidates(predictors, area, records.site, wanted, seed, times)
    if group.why_unused and common.sampler.chosen.needs_group:
        raise TooFewRecords(f"its pseudo-absences need a target group, but {group.why_unused}")
    if predictors:
        surroundings = surroundings_of(records, predictors, common.position, seed)
    whole = _evidence(common, species, group, candidates, surroundings)

    described = Sample.join(whole.background, records)
    reduction = reduce_predictors(
        described.X, variables.names, variables.categorical, common.collinearity, described.weight
    )
    evidence = whole.with_predictors(reduction.outputs, partial(_reduced, variables, reduction))
    partition, fallback = make_partition(evidence, common.partition, seed, species.shared_partition)
    notes = [fallback] if fallback else []
    if constant := reduction.constant:
        notes.append(
            f"Left out for being constant where the model is calibrated: {listing(constant)}."
        )
    if species.counted_on and not group.why_unused:
        notes += _beyond_counts(species.counted_on, whole.background)
    own_partition = None if partition is species.shared_partition else partition
    return Preparation(
        area, candidates, surroundings, group, reduction, own_partition, tuple(notes)
    )


def _beyond_counts(pixels: Grid, background: Sample) -> list[str]:
    is_beyond = pixels.cells_at(*background.centre.T) == OFF_GRID
    if (share := float(np.average(is_beyond, weights=background.weight))) < _SLIGHT_SHARE:
        return []
    return [
        Message(
            "beyond_counts",
            "Of the background, {share:.0%} lies beyond the target group's counts, and is taken "
            "to have had no effort. Fetch them for all of it: `gbif.area=WEST,SOUTH,EAST,NORTH`.",
            share=share,
        )
    ]


def area_of(common: Common, species: Species) -> Area | None:
    """None where no background is drawn."""
    if not common.predictors or common.background or species.records.is_surveyed.any():
        return None
    grid, settings = common.predictors.grid, common.area
    first = np.unique(species.records.site, return_index=True)[1]
    ranges = np.array(species.ranges)
    by_range = settings.chosen.takes_groups and len(ranges) and all(species.ranges)
    return calibration_area(
        species.records.place[first], grid, settings, ranges[first] if by_range else None
    )


def _evidence(
    common: Common,
    species: Species,
    use: GroupUse,
    candidates: Sample | None,
    surroundings: Sample | None,
) -> Evidence:
    records, grid = species.records, common.predictors.grid if common.predictors else None
    group = use.rows(records, species.group.load()) if species.group else records[:0]
    background = common.background.load() if common.background else candidates or records[:0]
    if records.is_surveyed.any():
        contrast = Contrast.ABSENCES
    elif len(background):
        contrast = Contrast.BACKGROUND
    elif len(group):
        contrast, background = Contrast.GROUP_SITES, group.one_per_site().as_background()
    else:
        raise TooFewRecords(_nothing_to_compare_with(use.why_unused))
    return Evidence(records, background, group, common.variables, grid, surroundings, contrast)


def _nothing_to_compare_with(why_no_group: str) -> Message:
    if why_no_group:
        return Message(
            "no_contrast",
            "a table of presences needs something to compare them with, but {why}; give "
            "`background=FILE` or `reading.response=COLUMN`",
            why=why_no_group,
        )
    return Message(
        "no_contrast",
        "a table of presences needs something to compare them with: `background=FILE`, "
        "`target_group=FILE`, `reading.response=COLUMN`, or records of more species",
    )


def _reduced(variables: Variables, reduction: Reduction, X: Floats) -> Floats:
    if reduction.outputs == variables.names:
        return X
    columns = [variables.names.index(name) for name in reduction.inputs]
    return np.ascontiguousarray(reduction.apply(X.T[columns]).T)
