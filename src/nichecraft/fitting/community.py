"""Fitting the joint model of many species inside folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.joint import MANY_SPECIES, JointModel, fit_joint
from nichecraft.partitions import Partition
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.bias import Bias
from nichecraft.sampling.training import Sampling, training_rows
from nichecraft.seeds import derive_seed, generator

LEAST_SPECIES = 3
# Folds that are one species' own are only scored, and it scores no better among more than these.
_FEW_SPECIES = 16
LeftOut = tuple[tuple[Partition, int], ...]
"""Rounds of partitions, outermost first, whose test rows and buffers a fit must not see."""


def fit_community(
    community: Evidence, bias: Bias, left_out: LeftOut = (), seed: int = 0
) -> JointModel | None:
    """Fit all the species of `community.records` at once, against the effort that they share.

    Weights on the records count. None if the rounds that are left out leave too little.
    """
    for partition, number in left_out:
        sides = (
            next(islice(partition.sides(sample), number, None)) for sample in community.samples
        )
        community = community.with_samples(
            *(sample[trains] for sample, (trains, _) in zip(community.samples, sides, strict=True))
        )
    seed = derive_seed(seed, "joint", *(number for _, number in left_out))
    records, background = community.records, None
    if len(np.unique(records.species)) < LEAST_SPECIES:
        return None
    if (shared := bias.chosen.for_community()) and not community.background_is_group:
        rows = _effort_background(community, shared, seed)
        background = rows.X, rows.weight
    categorical, rng = community.variables.is_categorical, generator(seed)
    return fit_joint(
        records.X, records.unit, records.species, records.weight, categorical, rng, background
    )


def _around(community: Evidence, species: int, most: int) -> Evidence:
    records = community.records
    codes, counts = np.unique(records.species, return_counts=True)
    if len(codes) <= most:
        return community
    kept = np.append(codes[np.argsort(-counts, kind="stable")[: most - 1]], species)
    return replace(community, records=records[np.isin(records.species, kept)])


def _effort_background(community: Evidence, bias: Bias, seed: int) -> Sample:
    records = community.records
    codes, counts = np.unique(records.species, return_counts=True)
    typical = records[records.species == codes[counts.argsort()[len(codes) // 2]]]
    rows = training_rows(replace(community, records=typical), Sampling(bias), seed).sample
    return rows[~rows.present]


@dataclass(frozen=True, eq=False)
class JointSource:
    """Gives a recipe the joint model that has seen nothing of the rounds that it is inside.

    Those for the community's own partition are fitted once, for all of its species. Any other,
    such as one inside a fold for tuning, or on fewer predictors, is fitted when it is asked for,
    and then only to the species that asks and the best recorded of the others.

    Parameters
    ----------
    community
        Gives the evidence of all the species together.
    bias
        The correction that they share.
    seed
        It decides the fits.
    names, shared, ready
        Models that are fitted already: their predictors, their partition, and themselves.
    derive, derived
        From the community's predictors to a species' own, if they differ, and the names of those.
    left_out
        The rounds that it is inside.

    Examples
    --------
    >>> from nichecraft.simulate import virtual_world
    >>> world = virtual_world(size=30, species=4, records=400)
    >>> everyone = replace(world.evidence(0), records=world.sample())
    >>> source = JointSource(lambda: everyone, Bias(method="tgob"), 0, ())
    >>> len(source.model(everyone.variables.names, species=0).species)
    4
    """

    community: Callable[[], Evidence]
    bias: Bias
    seed: int
    names: tuple[str, ...]
    shared: Partition | None = None
    ready: Sequence[JointModel | None] = ()
    """For each round of `shared`, and last for all the records."""
    derive: Callable[[Floats], Floats] | None = None
    derived: tuple[str, ...] = ()
    left_out: LeftOut = ()

    def without(self, partition: Partition, number: int) -> "JointSource":
        return replace(self, left_out=(*self.left_out, (partition, number)))

    def model(self, names: tuple[str, ...], species: int) -> JointModel | None:
        if self.ready and names == self.names and self.derive is None:
            match self.left_out:
                case ():
                    return self.ready[-1]
                case ((partition, number),) if partition is self.shared:
                    return self.ready[number]
        is_extra = bool(self.ready and self.left_out)
        community = _around(self.community(), species, _FEW_SPECIES if is_extra else MANY_SPECIES)
        if self.derive:
            community = community.with_predictors(self.derived, self.derive)
        return fit_community(community.select(names), self.bias, self.left_out, self.seed)
