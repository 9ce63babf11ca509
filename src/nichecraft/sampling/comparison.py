"""The rows that a model is scored on."""

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.timing import in_step
from nichecraft.sampling.visits import Reports
from nichecraft.seeds import scramble

MOST_GROUP_SITES = 20_000
_MOST_STEPS = 30


def scoring_rows(evidence: Evidence) -> Sample:
    """Occupied sites, and what they are compared with. No correction ever changes these.

    With a target group the comparison follows its effort, as the other species show it. Against
    uniform background, a model that had only learned where people go would score well.
    """
    if evidence.has_absences:
        return evidence.records
    presences = evidence.records.without_duplicates()
    if not len(evidence.group):
        background = evidence.background
        if background.is_dated:
            weight = in_step(background, background.weight, presences, evidence.group)
            background = background.as_background(weight)
        return Sample.join(presences, background)
    sites = group_sites(evidence.other_species, len(presences))
    return Sample.join(presences, at_most(sites, MOST_GROUP_SITES))


def group_sites(group: Sample, occupied: int | None = None) -> Sample:
    """The group's sites as background: alike, or by their effort for a species that common."""
    reports = Reports.of(group)
    visits = reports.counts()
    weight = chance_of_a_record(visits, occupied) if occupied else np.ones(len(visits))
    return group[reports.rows].as_background(weight)


def chance_of_a_record(visits: Floats, occupied: int, cells: Floats | None = None) -> Floats:
    """For each site, the chance that a species with no preferences is recorded there at all.

    Presences count once per site, so a site's weight must level off as its records pile up.
    A row may stand for several `cells` that each had that many visits.
    """
    cells = np.ones(len(visits)) if cells is None else cells
    rate, chance = 0.0, np.zeros(len(visits))
    # Newton's method, which rises steadily to the rate that fills `occupied` sites.
    wanted = min(occupied, 0.999 * cells[visits > 0].sum())
    for _ in range(_MOST_STEPS):
        if (short := wanted - cells @ chance) < 1e-3 * wanted:
            break
        rate += float(short / (cells @ (visits * (1 - chance))))
        chance = -np.expm1(-rate * visits)
    return chance


def at_most(sites: Sample, count: int) -> Sample:
    """A random subset that depends on the sites alone, so every fold and species agrees on it."""
    if len(sites) <= count:
        return sites
    return sites[np.sort(np.argpartition(scramble(sites.unit), count)[:count])].as_background()
