"""Range change at the probes, for all that is not mapped: replicates, members and other models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from nichecraft import storage
from nichecraft.arrays import Floats, Mask
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import SavedModel
from nichecraft.geo.sphere import unit_vectors
from nichecraft.maps.dispersal import Leg
from nichecraft.maps.jury import Judge, Jury, has_values, judges_of_members
from nichecraft.maps.probes import Probed, Probes
from nichecraft.maps.range_change import RangeChange, centre_of, open_to, within
from nichecraft.storage import Stored


@dataclass(frozen=True, eq=False)
class ProbedChange(Stored, kind="probed_change"):
    """Shares are the new range over the old, and NaN where a refit has no range."""

    refitted: dict[str, dict[str, Floats]]
    """By model and scenario, as `Change.refitted`."""
    unmapped: dict[str, dict[str, RangeChange]]
    """By model and scenario."""
    members: dict[str, Floats]
    """By scenario, the share with dispersal for each member, if the one model is an ensemble."""
    refugia: dict[str, Floats]
    """By set of scenarios, the share of today's range that all keep, with both thresholds."""


@dataclass(frozen=True, eq=False)
class Probing:
    """What is to be measured for a species. Its final model comes first in `mapped`."""

    probes: Probes
    reach_km2: float
    today: str
    files: Mapping[str, Path]
    """By scenario, what was found at the probes."""
    legs: Sequence[Leg]
    mapped: Sequence[str]
    unmapped: Sequence[str]
    refugia: Mapping[str, Sequence[str]]


class _Ground:
    """The probes that the species could get to."""

    def __init__(self, job: Probing) -> None:
        places, self._files = job.probes.places, job.files
        vectors, in_reach = unit_vectors(*places.T), np.arange(len(places)) < job.probes.in_reach
        farthest = max(leg.total_metres for leg in job.legs)
        self._used = used = np.flatnonzero(within(farthest, vectors[in_reach])(vectors) | in_reach)
        self.places, self.vectors, self.in_reach = places[used], vectors[used], in_reach[used]
        self.km2 = job.probes.areas_km2(job.reach_km2)[used]

    def values(self, scenario: str) -> Floats:
        return storage.load(self._files[scenario], Probed).values[:, self._used]

    def near(self, ranges: Mask, metres: float) -> Mask:
        """Each of the ranges, widened by a distance."""
        widened = ranges.reshape(-1, len(self.km2)).copy()
        for one in widened:
            one[~one] = within(metres, self.vectors[one])(self.vectors[~one])
        return widened.reshape(ranges.shape)

    def share(self, part: Mask, whole: Mask) -> Floats:
        return part @ self.km2 / np.where(whole.any(axis=-1), whole @ self.km2, np.nan)

    def change(self, leg: Leg, ranged: Mask, after: Mask, known: Mask, novel: Mask) -> RangeChange:
        """The probes beyond the species' dispersal are not judged, so `elsewhere` is unknown."""
        before = ranged & known
        parts = before & ~after, after & ~before, after & before, after & novel
        lost, gained, kept, in_novel = (np.array(parts) @ self.km2).tolist()
        lost_to_novel = float((parts[0] & novel) @ self.km2)
        start, end = (centre_of(self.km2[part] @ self.vectors[part]) for part in (before, after))
        covered, km = float(self.share(before, ranged)), leg.total_metres / 1000
        return RangeChange(
            lost, gained, kept, in_novel, np.nan, covered, km, start, end, lost_to_novel
        )


def probed_change(job: Probing, model: SavedModel, replicates: Replicates) -> ProbedChange:
    ground, models = _Ground(job), [*job.mapped, *job.unmapped]
    judges: list[Judge] = [("replicates", name) for name in models]
    judges += [*(("fit", name) for name in job.unmapped), *judges_of_members(model.fit)]
    today, km2 = ground.values(job.today), ground.km2 * ground.in_reach
    jury = Jury(judges, model.fit, replicates.fits, ground.places, km2, today)

    @cache
    def at_start(scenario: str) -> tuple[dict[Judge, Mask], Mask]:
        values = ground.values(scenario)
        return jury.today if scenario == job.today else jury.verdicts(values), has_values(values)

    @cache
    def reached_from(start: str, judge: Judge, metres: float) -> Mask:
        return ground.near(at_start(start)[0][judge] & ground.in_reach, metres)

    final = judges[0]
    refugia = {name: np.array([jury.today[final] & ground.in_reach] * 2) for name in job.refugia}
    found = ProbedChange({name: {} for name in models}, {name: {} for name in job.unmapped}, {}, {})
    ranges = dict[tuple[str, Judge], Mask]()
    for leg in job.legs:
        values, (was, was_known) = ground.values(leg.scenario), at_start(leg.start)
        known = has_values(values) & was_known
        for judge, will_be in jury.verdicts(values).items():
            (who, name), ranged = judge, was[judge] & ground.in_reach
            if leg.after:
                reached = ground.near(ranges[leg.after, judge], leg.metres)
            else:
                reached = reached_from(leg.start, judge, leg.metres)
            after = known & reached & open_to(ranged, was[judge], will_be)
            if any(later.after == leg.scenario for later in job.legs):
                ranges[leg.scenario, judge] = after
            shares = [ground.share(part, ranged & known) for part in (after, after & ranged)]
            if who == "replicates":
                found.refitted[name][leg.scenario] = np.stack(shares, axis=-1)
            elif who == "members":
                found.members[leg.scenario] = shares[0]
            else:
                change = ground.change(leg, ranged, after, known, model.is_novel(values))
                found.unmapped[name][leg.scenario] = change
            for group, (always, covered) in refugia.items():
                if judge == final and leg.scenario in job.refugia[group]:
                    always &= after
                    covered &= known
    found.refugia.update({name: ground.share(*masks) for name, masks in refugia.items()})
    return found
