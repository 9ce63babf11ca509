"""Where people looked, as far as a target group or access layers can tell."""

from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.diagnostics.access import Factor, access_factors, decay_rates
from nichecraft.diagnostics.subject import MOST_ROWS, AuditCase
from nichecraft.errors import InputError
from nichecraft.positions.space import at_random
from nichecraft.sample import Sample
from nichecraft.sampling.comparison import chance_of_a_record
from nichecraft.sampling.drawing import condense
from nichecraft.sampling.smoothing import totals
from nichecraft.sampling.visits import capped, is_counted


@dataclass(frozen=True, eq=False)
class Access:
    """The fitted fall of effort with remoteness."""

    factors: list[Factor]
    rates: Floats
    typical: Floats
    """Each factor's median, which stands in where its layer is empty."""
    at_area: Floats
    """The remoteness of the case's available rows."""

    def log_effort(self, places: Floats | None = None) -> Floats:
        """At `places`, or at the available rows."""
        at = self.at_area if places is None else _remoteness(self.factors, places)
        return -np.where(np.isnan(at), self.typical, at) @ self.rates


@dataclass(frozen=True, eq=False)
class EffortClues:
    visits: Sample
    """Some of the other species' records or, without one, of the species' own sites."""
    from_group: bool
    access: Access | None

    @classmethod
    def of(cls, case: AuditCase) -> "EffortClues":
        evidence, from_group = case.evidence, bool(len(case.evidence.group))
        visits = evidence.other_species if from_group else evidence.records.one_per_site()
        if is_counted(visits):
            count, weight = min(MOST_ROWS, len(visits)), capped(visits.weight)
            visits = visits[case.rng("visits").choice(len(visits), count, p=weight / weight.sum())]
        visits = at_random(visits, MOST_ROWS, case.rng("visits"))
        visits = replace(visits, weight=np.ones(len(visits)))
        layers = case.subject.predictors
        factors = access_factors(case.settings, layers.assumed_crs if layers else None)
        if factors and not (visits.has_places and case.available.has_places):
            raise InputError("Access layers need coordinates, in the records and the background.")
        if not factors or evidence.has_absences:
            return cls(visits, from_group, None)
        return cls(visits, from_group, _fitted(case, factors, visits, from_group))

    @property
    def is_known(self) -> bool:
        return self.from_group or self.access is not None

    def background(self, case: AuditCase) -> Sample:
        """Rows that follow the effort."""
        if self.from_group:  # a cell counts once, so its weight levels off as records pile up
            others = case.evidence.other_species
            _, first, site = np.unique(others.unit, return_index=True, return_inverse=True)
            records = totals(site, others.weight, len(first))
            records = capped(records) if is_counted(others) else records
            chance = chance_of_a_record(records, len(case.sites))
            rows, weight = condense(chance, MOST_ROWS, case.rng("effort"))
            return others[first[rows]].as_background(weight)
        if self.access is None:
            return self.visits
        effort = self.access.log_effort()
        weight = case.available.weight * np.exp((effort - effort.max()).clip(min=-30))
        return replace(case.available, weight=weight)


def _remoteness(factors: list[Factor], places: Floats) -> Floats:
    return np.column_stack([factor.remoteness(places) for factor in factors])


def _fitted(case: AuditCase, factors: list[Factor], visits: Sample, from_group: bool) -> Access:
    # Cell centres on both sides: a record's exact place is closer to a road than any centre is.
    at_visits, at_area = (_remoteness(factors, rows.centre) for rows in (visits, case.available))
    for factor, column in zip(factors, at_area.T, strict=True):
        if np.isnan(column).mean() > 0.5:
            raise InputError(f"The access layer {factor.name} covers under half of the area.")
    typical = np.nanmedian(at_area, axis=0)
    at_visits, at_area = (np.where(np.isnan(at), typical, at) for at in (at_visits, at_area))
    habitat = None if from_group else (case.basis(visits.X), case.features)
    rates = decay_rates(at_visits, at_area, case.available.weight, habitat)
    return Access(factors, rates, typical, at_area)
