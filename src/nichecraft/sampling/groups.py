"""Target groups: species that are recorded alike, so that their records show the effort."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints, Mask, distinct
from nichecraft.errors import listing
from nichecraft.geo.sphere import unit_vectors
from nichecraft.messages import Message
from nichecraft.records.taxa import INTEREST_OF_CLASS, SPLIT_CLASSES
from nichecraft.sample import Sample
from nichecraft.sampling.environment import turns
from nichecraft.seeds import scramble

LEAST_SPECIES = 4
LEAST_SITES, _LEAST_SITES_IF_NAMED = 200, 100
# Fewer species will do if the others were recorded this widely.
_AMPLE_SITES = 1000
_LEAST_SITES_NEARBY = 50
_AMPLE_BACKGROUND = 5000
_LEAST_OF_A_DOMINANT = 100
_RECORDED_TOGETHER = ["plantae", "fungi"]


@dataclass(frozen=True)
class TargetGroup:
    name: str
    species: tuple[int, ...]


def target_groups(records: Sample, taxa: pl.DataFrame) -> dict[int, TargetGroup]:
    """The target group of each species that has one.

    `taxa` has a row for each species code, with `group`, `kingdom`, `class` and `order`. A group
    that is too thin alone takes in its nearest related groups until it is not.
    """
    kingdom, rank = (pl.col(name).str.to_lowercase() for name in ("kingdom", "class"))
    interest = rank.replace_strict(INTEREST_OF_CLASS, default=None, return_dtype=pl.String)
    taxon = pl.when(rank.is_in(SPLIT_CLASSES)).then("order").otherwise(interest)
    named = taxa.with_row_index("code").select(
        "code",
        name=pl.coalesce("group", taxon, "class", "kingdom", pl.lit("")),
        kin=pl.when(kingdom.is_in(_RECORDED_TOGETHER) | pl.col("group").is_not_null())
        .then(kingdom)
        .otherwise(pl.coalesce(interest, rank, kingdom))
        .fill_null(""),
    )
    groups = named.group_by("name", maintain_order=True).agg("code", pl.col("kin").first())
    rows = {name: records[np.isin(records.species, codes)] for name, codes, _ in groups.rows()}
    found: dict[int, TargetGroup] = {}
    drawn_by_user = set(taxa["group"].drop_nulls())
    for name, codes, kin in groups.rows():
        others = [other for other, _, its in groups.rows() if other != name and its == kin]
        others = [other for other in others if len(rows[other])]
        pooled, names = rows[name], [name]
        if name in drawn_by_user and _stands_alone(pooled):
            found |= dict.fromkeys(
                codes, TargetGroup(name, tuple(np.unique(pooled.species).tolist()))
            )
            continue
        if len(pooled) and not _is_enough(pooled):
            for other in sorted(others, key=lambda other: _remoteness(rows[name], rows[other])):
                pooled, names = Sample.join(pooled, rows[other]), [*names, other]
                if _is_enough(pooled):
                    break
        if len(pooled) and _is_enough(pooled):
            title = listing(filter(None, names)) if any(names) else "all species"
            found |= dict.fromkeys(
                codes, TargetGroup(title, tuple(np.unique(pooled.species).tolist()))
            )
    return found


def repeats_of(own: Floats, unnamed: Floats) -> Mask:
    """Which places of a file that names no species may be a species' `own` records again.

    At each place they are at most as many as its own. Any more there are of other species.
    """
    _, place = np.unique(np.vstack([own, unnamed]) @ [1, 1j], return_inverse=True, equal_nan=False)
    counts = np.bincount(place[: len(own)], minlength=place.max() + 1)
    place = place[len(own) :]
    return turns(place) < counts[place]


def without_dominance(group: Sample) -> Sample:
    """The group, with the sites of any species that makes up over a third of it thinned to that.

    Otherwise that species' habitat would pass for effort, for itself and for all the others.
    """
    while True:
        counts = np.bincount(group.species + 1, group.weight, minlength=2)
        top = int(counts[1:].argmax())
        rest = counts.sum() - counts[top + 1]
        allowed = max(rest / 2, _LEAST_OF_A_DOMINANT)
        # A group of two species is the user's own choice, and unnamed rows stand for many.
        is_varied = counts[0] or np.count_nonzero(counts) > 2
        if counts[top + 1] <= 1.1 * allowed or not is_varied:
            return group
        rows = np.flatnonzero(group.species == top)
        by_site = rows[np.argsort(scramble(group.site[rows]), kind="stable")]
        group = group[np.delete(np.arange(len(group)), by_site[int(allowed) :])]


def shows_effort(group: Sample, own_sites: Ints) -> bool:
    """Whether a group has enough sites, beyond a species' own, to say where people looked."""
    sites = distinct(group.site)
    return int(np.count_nonzero(~np.isin(sites, own_sites))) >= max(
        _LEAST_SITES_NEARBY, len(sites) // 10
    )


def advice_on_use(sites: int, presences: int) -> str:
    """Whether that many target-group sites serve better as background or as pseudo-absences."""
    if sites >= min(_AMPLE_BACKGROUND, 10 * presences):
        return Message(
            "group_is_ample",
            "The target group's {sites:,} sites are enough to serve as background "
            "(`bias.method=tgob`).",
            sites=sites,
        )
    return Message(
        "group_is_small",
        "The target group's {sites:,} sites are few beside {presences:,} presences. They suit "
        "pseudo-absences (`sampling.method=target_group`), or smoothing (`bias.method=tgob+`).",
        sites=sites,
        presences=presences,
    )


def _is_enough(group: Sample) -> bool:
    species, sites = len(np.unique(group.species)), len(np.unique(group.site))
    return sites >= LEAST_SITES and species >= (LEAST_SPECIES if sites < _AMPLE_SITES else 3)


def _stands_alone(group: Sample) -> bool:
    """Whether a thin group that the user drew does better without the effort of other surveys."""
    codes, sites = np.unique(group.species), len(np.unique(group.site))
    if len(codes) < LEAST_SPECIES or not _LEAST_SITES_IF_NAMED <= sites < LEAST_SITES:
        return False
    return all(shows_effort(group, group.site[group.species == code]) for code in codes)


def _remoteness(group: Sample, other: Sample) -> float:
    """The energy distance between where two groups were recorded: 0 for the same pattern."""
    from scipy.spatial.distance import cdist

    def points(sample: Sample) -> Floats:
        thinned = sample[:: len(sample) // 500 + 1]
        if group.has_places:
            return unit_vectors(*thinned.place.T)
        return thinned.X / (other.X.std(axis=0) + group.X.std(axis=0) + 1e-12)

    first, second = points(group), points(other)
    within = cdist(first, first).mean() + cdist(second, second).mean()
    return float(2 * cdist(first, second).mean() - within)
