"""The rows that a model is scored on."""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.sample import Evidence, Sample
from nichecraft.seeds import scramble

MOST_GROUP_SITES = 20_000


def scoring_rows(evidence: Evidence) -> Sample:
    """Occupied sites, and what they are compared with. No correction ever changes these.

    With a target group the comparison follows its effort. Against uniform background, a model
    that had only learned where people go would score well.
    """
    if evidence.has_absences:
        return evidence.records
    presences = evidence.records.one_per_site()
    if not len(evidence.group):
        return Sample.join(presences, evidence.background)
    visits = np.unique(evidence.group.site, return_counts=True)[1]
    sites = evidence.group.one_per_site().as_background(chance_of_a_record(visits, len(presences)))
    return Sample.join(presences, at_most(sites, MOST_GROUP_SITES))


def chance_of_a_record(visits: Ints, occupied: int) -> Floats:
    """For each site, the chance that a species with no preferences is recorded there at all.

    Presences count once per site, so a site's weight must level off as its records pile up.
    """
    counts, position, sites = np.unique(visits, return_inverse=True, return_counts=True)
    rates = np.geomspace(1e-9, 10, 400)
    expected = -np.expm1(-np.outer(rates, counts)) @ sites
    return -np.expm1(-np.interp(occupied, expected, rates) * counts)[position]


def at_most(sites: Sample, count: int) -> Sample:
    """A random subset that depends on the sites alone, so every fold and species agrees on it."""
    if len(sites) <= count:
        return sites
    return sites[np.sort(np.argpartition(scramble(sites.site), count)[:count])].as_background()
