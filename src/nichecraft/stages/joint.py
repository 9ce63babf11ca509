"""The joint models that a community of species shares, one for each fold and one for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nichecraft.errors import InputError
from nichecraft.fitting.community import LEAST_SPECIES, JointSource, fit_community
from nichecraft.geo.grid import Grid
from nichecraft.models.joint import JointModel
from nichecraft.partitions import Partition
from nichecraft.positions.mitigation import precision_weights
from nichecraft.positions.radii import radius_in_cells
from nichecraft.sample import NOBODY, Contrast, Evidence, Sample, Variables
from nichecraft.sampling.area_choice import calibration_area
from nichecraft.sampling.background import USUAL_COUNT
from nichecraft.sampling.bias import Bias, choose_correction
from nichecraft.sampling.candidates import draw_candidates
from nichecraft.sampling.groups import without_dominance
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.stages.prepare.cases import Case
from nichecraft.stages.prepare.species import Common, Prepared
from nichecraft.stages.read.inputs import Inputs
from nichecraft.storage import Stored
from nichecraft.workspace.store import Shared
from nichecraft.workspace.workspace import Task, Workspace


@dataclass(frozen=True, eq=False)
class Community(Stored, kind="community"):
    """The evidence of many species at once, in a form that can wait on disk."""

    records: Sample
    background: Sample
    group: Sample
    variables: Variables
    grid: Grid | None
    background_is_group: bool

    @property
    def evidence(self) -> Evidence:
        contrast = Contrast.GROUP_SITES if self.background_is_group else Contrast.BACKGROUND
        samples = self.records, self.background, self.group
        return Evidence(*samples, self.variables, self.grid, contrast=contrast)


@dataclass(frozen=True, eq=False)
class JointModels(Stored, kind="joint_models"):
    by_round: tuple[JointModel | None, ...]


@dataclass(frozen=True, eq=False)
class Joint:
    community: Shared[Community]
    bias: Bias
    models: Shared[JointModels]

    def source_for(self, prepared: Prepared) -> JointSource | None:
        """None for a species that cannot use its target group."""
        if not len(prepared.evidence.group):
            return None
        names, outputs = prepared.common.variables.names, prepared.stored.reduction.outputs
        source = JointSource(
            partial(_evidence_of, self.community),
            self.bias,
            prepared.common.seed,
            names,
            prepared.species.shared_partition,
            self.models.load().by_round,
        )
        if outputs == names:
            return source
        return replace(source, derive=prepared.reduce, derived=outputs)


def fit_joint_models(
    cases: Sequence[Case], common: Common, bias: Bias, inputs: Inputs, workspace: Workspace
) -> dict[tuple[int, ...], Joint]:
    """By the species of each community that has enough of them."""
    joints = {}
    for kin, species in {case.kin: case.species for case in cases if case.kin}.items():
        partition = species.shared_partition
        members = inputs.sample[np.isin(inputs.sample.species, kin)]
        if inputs.target_group is not None and species.group:
            others = species.group.load()
            members = Sample.join(members, others[~np.isin(others.species, kin)])
        if len(np.unique(members.species[members.species != NOBODY])) < LEAST_SPECIES:
            continue
        try:
            community = _community(common, members)
            chosen = choose_correction(community.evidence, bias, common.background_is_final).bias
        except InputError:  # each species will say what it lacks
            continue
        shared = workspace.share(community)
        reads = shared, chosen, partition, common.seed
        rounds = (*range(partition.rounds if partition else 0), None)
        tasks = [Task(_fit_round, reads, number) for number in rounds]
        models = JointModels(tuple(workspace.run("Fitting the joint model", tasks)))
        joints[kin] = Joint(shared, chosen, workspace.share(models))
    return joints


def _evidence_of(community: Shared[Community]) -> Evidence:
    return community.load().evidence


def _fit_round(
    reads: tuple[Shared[Community], Bias, Partition | None, int], number: int | None
) -> JointModel | None:
    community, bias, partition, seed = reads
    left_out = ((partition, number),) if partition and number is not None else ()
    return fit_community(_evidence_of(community), bias, left_out, seed)


def _community(common: Common, members: Sample) -> Community:
    """A row for each species at each of its sites, and the background that they all share."""
    predictors, named = common.predictors, members[members.species != NOBODY]
    order = np.lexsort((named.radius, named.species, named.unit))
    is_first = np.append(
        True, (np.diff(named.unit[order]) != 0) | (np.diff(named.species[order]) != 0)
    )
    records = named[order[is_first]]
    if predictors and common.position.method != "none":
        weight = precision_weights(np.nan_to_num(radius_in_cells(records, predictors.grid)))
        records = replace(records, weight=weight / weight.mean())
    sites = members.one_per_site()
    if common.background:
        background = common.background.load()
    elif predictors:
        area = calibration_area(sites.place, predictors.grid, common.area)
        times = TimesOfEffort.of(members, members)
        background = draw_candidates(predictors, area, sites.site, USUAL_COUNT, common.seed, times)
    else:
        background = sites.as_background()
    return Community(
        records,
        background,
        without_dominance(members),
        common.variables,
        predictors.grid if predictors else None,
        background_is_group=not (predictors or common.background),
    )
