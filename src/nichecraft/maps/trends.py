"""Straight lines through time. Each month of the year has its own level, so that neither the
seasonal cycle nor a last year that is cut short passes for a trend."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from nichecraft.arrays import Array, Floats
from nichecraft.metrics.intervals import t_95
from nichecraft.periods import Period

LEAST_YEARS = 3


def seasons_of(periods: Sequence[Period]) -> Iterator[list[int]]:
    """The places of the periods that share a time of year; all of them, if they are years."""

    def month(at: int) -> int:
        return periods[at].season

    return (list(own) for _, own in groupby(sorted(range(len(periods)), key=month), month))


def allow_a_trend(periods: Sequence[Period]) -> bool:
    return max(map(len, seasons_of(periods))) >= LEAST_YEARS


def centred(values: Floats, periods: Sequence[Period]) -> Floats:
    """Each period's value, less the mean of its season."""
    departures = np.array(values, dtype=np.float64)
    for season in seasons_of(periods):
        departures[season] -= departures[season].mean()
    return departures


def years_of(periods: Sequence[Period]) -> Floats:
    return np.array([period.middle for period in periods])


class Slopes:
    """Least squares for many cells at once, from one period at a time and one season after another.

    The last axis is the cells. A cell's slope is `cross / spread`, over the periods that it has.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.cross, self.spread = np.zeros(shape), np.zeros(shape[-1])
        self._values, (self._count, self._years) = np.zeros(shape), np.zeros((2, shape[-1]))

    def add(self, year: float, values: Array, known: Array) -> None:
        """`values` are 0 where they are not `known`. Count years from their middle, for digits."""
        self._count += known
        self._years += year * known
        self._values += values
        self.spread += year**2 * known
        self.cross += year * values

    def end_season(self) -> None:
        mean_year = self._years / np.maximum(self._count, 1)
        self.cross -= mean_year * self._values
        self.spread -= mean_year * self._years
        for total in (self._count, self._years, self._values):
            total[:] = 0


def scatter_margin(values: Floats, periods: Sequence[Period]) -> float:
    """Half of a 95% interval on a slope, from the scatter about its line.

    Periods that resemble the one before count for less than one each (Santer et al. 2000).
    """
    years, departures = (centred(one, periods) for one in (years_of(periods), values))
    if not (spread := years @ years):
        return np.nan
    residuals = departures - years * (years @ departures / spread)
    if not (squares := residuals @ residuals):
        return 0.0
    likeness = max(float(residuals[1:] @ residuals[:-1] / squares), 0.0)
    free: float = len(periods) - len(list(seasons_of(periods))) - 1
    free = max(free * (1 - likeness) / (1 + likeness), 1)
    return t_95(free + 1) * float(np.sqrt(squares / free / spread))
