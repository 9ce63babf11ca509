"""Choosing among configurations of bands, blocks or clusters, as flexsdm does (Velazco 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeVar

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.partitions.base import Partition, Search, distinct_sites
from nichecraft.partitions.territories import untied_vectors
from nichecraft.sample import Evidence
from nichecraft.seeds import generator

Candidate = TypeVar("Candidate", bound=Partition)

MORAN, DISTANCE = "Moran's I", "environmental distance"
PRESENCE_SD, ABSENCE_SD = "SD of presences", "SD of absences"
SPATIAL_ORDER = (MORAN, DISTANCE, PRESENCE_SD, ABSENCE_SD)
BALANCE_ORDER = (PRESENCE_SD, ABSENCE_SD, MORAN, DISTANCE)
_MOST_SCORED_IN_FOLD = 250


@dataclass(frozen=True)
class Aim:
    """What a search looks for."""

    least_sites: int = 10
    """Of presences, and of any absences, in every fold."""
    dissimilar: bool = False
    """Prefer folds whose environments differ, to test extrapolation."""
    seed: int = 0


def continuous_columns(evidence: Evidence, X: Floats) -> Ints:
    """The continuous predictors that vary among the rows of `X`."""
    columns = np.flatnonzero(~evidence.variables.is_categorical & (np.ptp(X, axis=0) > 0))
    if not len(columns):
        raise InputError("These folds need a continuous predictor that varies. Use other folds.")
    return columns


def best_of(
    candidates: Sequence[Candidate],
    configuration: tuple[str, Sequence[float]],
    evidence: Evidence,
    aim: Aim,
    order: Sequence[str] = SPATIAL_ORDER,
) -> tuple[Candidate, Search]:
    """The candidate whose folds are most independent, alike and even, with the table of scores.

    A candidate with too few sites or no background in some fold has no scores.
    """
    sites = distinct_sites(evidence.records)
    values = sites.X[:, continuous_columns(evidence, sites.X)].astype(np.float64)
    values = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    vectors = untied_vectors(sites.centre, sites.centre[0, 0]) if sites.has_places else None
    shuffled = generator(aim.seed, "search").permutation(len(sites))
    scores, fewest = np.full((len(candidates), 4), np.nan), np.zeros(len(candidates))
    for index, candidate in enumerate(candidates):
        label, folds = candidate.label(sites), candidate.folds
        held = np.bincount(label * 2 + sites.present, minlength=2 * folds).reshape(folds, 2)
        fewest[index] = held.min() if evidence.has_absences else held[:, 1].min()
        if fewest[index] >= aim.least_sites and has_background_throughout(candidate, evidence):
            halves = _halves(shuffled, label * 2 + sites.present, folds)
            pairs = [_contrast(values, vectors, *pair) for pair in combinations(halves, 2)]
            scores[index] = *np.mean(pairs, axis=0), *held.std(axis=0, ddof=1)[::-1]
    if np.isnan(scores).all():
        raise TooFewRecords(
            f"no configuration gives every fold {aim.least_sites} sites and some background "
            f"(the best gives {fewest.max(initial=0):.0f} sites)"
        )
    columns = dict(zip(SPATIAL_ORDER, scores.round(3).T, strict=True))
    costs = [-columns[n] if n == DISTANCE and aim.dissimilar else columns[n] for n in order]
    chosen = by_lower_quartiles(np.column_stack(costs))
    heading, tried = configuration
    table = {heading: np.array(tried, np.float64), "fewest sites in a fold": fewest} | columns
    return candidates[chosen], Search(table, chosen)


def by_lower_quartiles(costs: Floats) -> int:
    """The row left after keeping the best quarter by each column in turn. Rows of NaN are out."""
    scored = np.flatnonzero(~np.isnan(costs).any(axis=1))
    left = scored[np.sort(np.unique(costs[scored], axis=0, return_index=True)[1])]
    while len(left) > 1:  # the rows differ, so every cycle removes some or the last one wins
        before = len(left)
        for cost in costs.T:
            left = left[cost[left] <= np.quantile(cost[left], 0.25)]
        if len(left) == before:
            break
    return int(left[-1])


def has_background_throughout(partition: Partition, evidence: Evidence) -> bool:
    if evidence.has_absences or not len(evidence.background):
        return True
    return len(np.unique(partition.label(evidence.background))) == partition.folds


def _halves(shuffled: Ints, stratum: Ints, folds: int) -> list[Ints]:
    """For each fold, half the rows of each class."""
    ordered = stratum[shuffled]
    strata = (shuffled[ordered == kind] for kind in range(2 * folds))
    halves = [rows[: min(-(-len(rows) // 2), _MOST_SCORED_IN_FOLD)] for rows in strata]
    return [np.concatenate(halves[2 * fold : 2 * fold + 2]) for fold in range(folds)]


def _contrast(
    values: Floats, vectors: Floats | None, one: Ints, other: Ints
) -> tuple[float, float]:
    """Mean |I| over links to the nearest site in the other fold, and environmental distance."""
    from scipy.spatial.distance import cdist

    distance = float(cdist(values[one], values[other]).mean())
    if vectors is None:
        return 0.0, distance
    apart = cdist(vectors[one], vectors[other], "sqeuclidean")
    both = values[np.concatenate([one, other])]
    centred = both - both.mean(axis=0)
    linked = centred[np.concatenate([len(one) + apart.argmin(axis=1), apart.argmin(axis=0)])]
    moran = (centred * linked).sum(axis=0) / np.maximum((centred**2).sum(axis=0), 1e-12)
    return float(np.abs(moran).mean()), distance
