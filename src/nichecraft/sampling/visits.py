"""The target group as distinct reports, and the scales at which its effort varies."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Array, Floats, Ints, Mask
from nichecraft.geo.grid import Grid
from nichecraft.geo.sphere import EARTH_RADIUS_M, distance_m, unit_vectors
from nichecraft.sample import Evidence, Sample, Source
from nichecraft.sampling.smoothing import totals

_PAIRS = 4000
# A bandwidth is this share of an observer's range, and at most this many times Scott's.
_RANGE_SHARE = 0.6
_WIDEST = 1.5
_HOTSPOTS_FROM = 0.95


@dataclass(frozen=True, eq=False)
class Reports:
    """One row for each observer, species and site, however often that was recorded.

    With dated layers, a site counts anew in each period.
    """

    sites: Ints
    """The sites, in order: each once for every period in which it has a report."""
    rows: Ints
    """For each of them, a row of the sample that was made there."""
    site: Ints
    """For each report, a place among `sites`."""
    observer: Ints
    """For each report, the observer's id plus one, so that 0 is nobody."""
    counted: Floats | None = None
    """For a group that is known only as counts, the reports that each site is taken to have."""

    @classmethod
    def of(cls, records: Sample) -> "Reports":
        # Sorting numbers packed into one is several times quicker than sorting by them.
        observer, species = records.observer + 1, records.species + 1
        row_bits, observer_bits, species_bits = (
            int(most).bit_length() for most in (len(records), observer.max(), species.max())
        )
        unit = records.unit
        site = unit.astype(np.int64) - unit.min()
        if int(site.max()).bit_length() + max(row_bits, observer_bits + species_bits) > 63:
            site = np.unique(site, return_inverse=True)[1]
        by_row = np.sort(site << row_bits | np.arange(len(site)))
        rows = by_row[_starts(by_row >> row_bits)] & (1 << row_bits) - 1
        keys = np.sort((site << observer_bits | observer) << species_bits | species)
        keys = keys[_starts(keys)] >> species_bits
        place = _starts(keys >> observer_bits).cumsum() - 1
        counted = None
        if is_counted(records):
            at = unit[rows].searchsorted(unit)
            counted = capped(totals(at, records.weight, len(rows)))
        return cls(records.site[rows], rows, place, keys & (1 << observer_bits) - 1, counted)

    def counts(self, weights: Floats | None = None) -> Floats:
        """The reports, or their weights, summed by site."""
        if weights is None and self.counted is not None:
            return self.counted
        return totals(self.site, weights, len(self.sites))


def is_counted(group: Sample) -> bool:
    """Whether its rows stand for counts of records, which are their weights."""
    return bool((group.source == Source.COUNTED).any())


def capped(counts: Array, quantile: float = _HOTSPOTS_FROM) -> Array:
    """A ringing station or a centroid can hold a million records, but is still one place."""
    return np.minimum(counts, np.quantile(counts, quantile, method="lower"))


def bandwidth_for(reports: Reports, group: Sample, rng: np.random.Generator) -> float:
    """A bandwidth in metres, from how far observers range.

    Records pile up where species are many as well as where people look. A narrower kernel would
    follow that richness, and divide real habitat out of the map. Without observers it is
    Scott's rule.
    """
    rows = reports.rows
    some = unit_vectors(*group.centre[rng.choice(rows, _PAIRS)].T)
    scott = EARTH_RADIUS_M * np.sqrt(some.var(axis=0).sum() / 2) * len(rows) ** (-1 / 6)
    keys = np.sort(reports.observer * len(rows) + reports.site)
    observer, site = np.divmod(keys[_starts(keys)], len(rows))
    visited = np.bincount(observer)
    roaming = np.flatnonzero((observer > 0) & (visited[observer] > 1))
    if len(roaming) < max(len(site) / 10, 20):
        return float(scott)
    first = rng.choice(roaming, _PAIRS)
    start, count = (visited.cumsum() - visited)[observer[first]], visited[observer[first]]
    second = start + (first - start + rng.integers(1, count)) % count
    apart = distance_m(*group.centre[rows[site[first]]].T, *group.centre[rows[site[second]]].T)
    # In a Gaussian home range, a quarter of all pairs are within about one standard deviation.
    return float(min(_RANGE_SHARE * np.quantile(apart, 0.25), _WIDEST * scott))


def site_share(reports: Reports, grid: Grid | None) -> float:
    """The share of effort that belongs to the very sites, rather than to their surroundings.

    People return to known spots and list all that they find there, so a report has more
    companions in its own cell than in the next. Habitat changes more gradually. With an excess
    of c companions, c / (1 + c) is the best linear weight for a site's own count.
    """
    counts, sites = reports.counts(), reports.sites
    excess = counts @ (counts - 1)
    if grid:
        for step in (1, grid.width):
            beside = sites.searchsorted(sites + step).clip(max=len(sites) - 1)
            excess -= counts @ (counts[beside] * (sites[beside] == sites + step)) / 2
    companions = max(float(excess / counts.sum()), 0.0)
    return companions / (1 + companions)


def site_share_of_counts(evidence: Evidence, grid: Grid) -> float:
    """The same for a group of counts, whose companions may be one record many times over.

    It is the part of the counts at the species' own sites that the cells nearby lack.
    """
    counted = evidence.group[evidence.group.source == Source.COUNTED].one_per_site()
    counts, own = np.sqrt(capped(counted.weight)), np.unique(evidence.records.site)
    # The cells of one pixel share its count, and one outing takes in the next cell too.
    pixel_m = 2 * np.nan_to_num(counted.radius[0])
    step = 1 + max(int(np.ceil(pixel_m / grid.cell_sides(*counted.centre[0])[1])), 1)

    def found(offset: int) -> float:
        at = counted.site.searchsorted(own + offset).clip(max=len(counted) - 1)
        return float(counts[at] @ (counted.site[at] == own + offset))

    here, nearby = found(0), np.mean([found(step * on) for on in (1, -1, grid.width, -grid.width)])
    return float(1 - nearby / here) if here > nearby else 0.0


def _starts(ordered: Ints) -> Mask:
    return np.append(True, ordered[1:] != ordered[:-1])
