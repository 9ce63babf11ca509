"""Validation forward in time: fit on the early periods, and score on the late."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Ints, Mask
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.partitions.base import Partition
from nichecraft.periods import Period, extent_of
from nichecraft.sample import Evidence, Sample

_TESTED_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Forward(Partition, kind="forward"):
    """One round. Unlike other partitions it divides time, so a place may be on both sides."""

    periods: tuple[Period, ...]
    """From the first to the last that has a record."""
    first_tested: int
    """A place among the periods of the layers."""
    trained: int
    """How many of `periods` come before it."""
    folds: int = 2

    @property
    def rounds(self) -> int:
        return 1

    @property
    def description(self) -> str:
        early, late = self.periods[: self.trained], self.periods[self.trained :]
        return f"later periods ({extent_of(late)}), after fitting to {extent_of(early)}"

    @property
    def nests(self) -> bool:
        return False

    def label(self, sample: Sample) -> Ints:
        return (sample.period >= self.first_tested).astype(np.int64)

    def sides(self, sample: Sample) -> Iterator[tuple[Mask, Mask]]:
        is_late = sample.period >= self.first_tested
        yield ~is_late, is_late


def forward_in_time(evidence: Evidence, test_from: str | None) -> Forward:
    """By default, the late periods are those that hold nearest to 30% of the presences."""
    periods, records = evidence.variables.periods, evidence.records
    if not periods:
        raise InputError.of(
            "needs_dated",
            "`partition.method=forward` needs layers that change with time. Give them with "
            "`dated`, and records that have dates.",
        )
    if test_from:
        start = Period.parse(test_from).start
        first = sum(period.start < start for period in periods)
    else:
        counts = np.bincount(records.presences.without_duplicates().period)
        from_here = counts[::-1].cumsum()[::-1] / counts.sum()
        first = int(np.where(from_here < 1, np.abs(from_here - _TESTED_SHARE), np.inf).argmin())
    is_late = records.period >= first
    if not {*records.present[is_late]} == {*records.present[~is_late]} == {*records.present}:
        kinds = "presences and absences" if evidence.has_absences else "records"
        when = f"before {test_from}, and from then on" if test_from else "early and late periods"
        raise TooFewRecords(f"validation forward in time needs {kinds} from {when}")
    earliest, latest = int(records.period.min()), int(records.period.max())
    return Forward(periods[earliest : latest + 1], first, first - earliest)
