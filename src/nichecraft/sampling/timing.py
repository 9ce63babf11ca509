"""Background that follows effort through time.

Otherwise a rise in recording over the years would read as a liking for whatever else has risen.
"""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import TooFewRecords
from nichecraft.geo.neighbours import nearest_few
from nichecraft.sample import Sample
from nichecraft.sampling.visits import Reports

_NEIGHBOURS, _MOST_REPORTS = 30, 50_000


@dataclass(frozen=True, eq=False)
class TimesOfEffort:
    """When people looked: a period for each report."""

    periods: Ints
    places: Floats | None = None
    """Where, if the reports show that too. A species' own records would only show its range."""

    @classmethod
    def of(cls, records: Sample, group: Sample | None = None) -> "TimesOfEffort | None":
        """As the target group shows them, or else the records. None if nothing is dated."""
        if not records.is_dated:
            return None
        if not group:
            return cls(np.sort(records.without_duplicates().period))
        reports = Reports.of(group)
        rows = reports.rows[reports.site[:: len(reports.site) // _MOST_REPORTS + 1]]
        return cls(group.period[rows], group.centre[rows])

    @property
    def count(self) -> int:
        return len(np.unique(self.periods))

    def draw(self, places: Floats, rng: np.random.Generator) -> Ints:
        """A period for each place: that of a report nearby, where effort has moved about."""
        if self.places is None:
            evenly = (rng.permutation(len(places)) + rng.random()) / max(len(places), 1)
            return self.periods[(evenly * len(self.periods)).astype(np.int64)]
        near = nearest_few(places, self.places, min(_NEIGHBOURS, len(self.periods)))
        return self.periods[near[np.arange(len(near)), rng.integers(near.shape[1], size=len(near))]]


def in_step(background: Sample, weight: Floats, presences: Sample, group: Sample) -> Floats:
    """Its weights, scaled so that each period has its share of the group, or of the presences."""
    if not background.is_dated:
        return weight
    size = background.period.max() + 1
    if len(group):
        reports = Reports.of(group)
        wanted = np.bincount(group.period[reports.rows], reports.counts(), size)
    else:
        wanted = np.bincount(presences.period, minlength=size)
    held = np.bincount(background.period, weight, size)
    scale = np.divide(wanted[:size], held, out=np.zeros(size), where=held > 0)
    if not scale.any():
        raise TooFewRecords("none of its background is of the same periods as its records")
    return weight * scale[background.period]
