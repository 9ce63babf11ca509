"""Stretches of whole months. They need no days, and so mean the same in every calendar."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Ints, Mask
from nichecraft.errors import InputError
from nichecraft.storage import Stored

_WRITTEN = re.compile(r"(\d{4})(?:-(0?[1-9]|1[0-2]))?(?:[-–_](\d{4})(?:-(0?[1-9]|1[0-2]))?)?")
_DAY_ONWARDS = re.compile(r"(?<=^\d{4}-\d\d)-\d\d(?!\d).*|\.0$")


@dataclass(frozen=True, order=True)
class Period(Stored, kind="period"):
    """A month, a year, or a range of either.

    >>> [str(Period.parse(text)) for text in ("2004", "2004-6", "2001-2005", "2004-03_2004-05")]
    ['2004', '2004-06', '2001-2005', '2004-03_2004-05']
    """

    start: int
    """Its first month, counted from January of the year 0."""
    stop: int
    """The first month after it."""

    @classmethod
    def of(cls, year: int, month: int | None = None) -> "Period":
        start = 12 * year + (month or 1) - 1
        return cls(start, start + (1 if month else 12))

    @classmethod
    def parse(cls, text: str | int) -> "Period":
        if written := _WRITTEN.fullmatch(str(text).strip()):
            year, month, last_year, last_month = (int(part or 0) for part in written.groups())
            first = cls.of(year, month)
            last = cls.of(last_year, last_month) if last_year else first
            if first.start < last.stop:
                return cls(first.start, last.stop)
        raise InputError(f"'{text}' is not a period, such as 2004, 2004-06 or 2001-2005.")

    def __str__(self) -> str:
        """It can be part of a file's name."""
        ends = divmod(self.start, 12), divmod(self.stop - 1, 12)
        if self.start % 12 == self.stop % 12 == 0:
            return "-".join(dict.fromkeys(str(year) for year, _ in ends))
        return "_".join(dict.fromkeys(f"{year}-{month + 1:02}" for year, month in ends))

    @property
    def months(self) -> int:
        return self.stop - self.start

    @property
    def month(self) -> int | None:
        """From 1 to 12, if it is a single month."""
        return self.start % 12 + 1 if self.months == 1 else None

    @property
    def season(self) -> int:
        """Its first month, from 1 to 12; or 0, if it lasts a year or more."""
        return self.start % 12 + 1 if self.months < 12 else 0

    @property
    def middle(self) -> float:
        """As a year with a fraction: 2004.5 for the year 2004."""
        return (self.start + self.stop) / 24

    def holds(self, other: "Period") -> bool:
        return self.start <= other.start and other.stop <= self.stop


def nearest_periods(periods: Sequence[Period], start: Ints, stop: Ints) -> tuple[Ints, Mask]:
    """For stretches of months, the period nearest to the middle of each, and whether it holds it.

    The periods are in order and do not overlap. Of two that are as near, the earlier is taken.
    Those of the same time of year come first: a June after the series is not like its December.
    """
    starts, stops = np.array([(period.start, period.stop) for period in periods]).T
    at, months = np.zeros(len(start), np.int64), (start + stop - 1) // 2 % 12
    for month in np.unique(months):
        alike, own = np.flatnonzero((month - starts) % 12 < stops - starts), months == month
        alike = alike if len(alike) else np.arange(len(periods))
        borders = stops[alike[:-1]] + starts[alike[1:]]  # doubled, as the middles are
        at[own] = alike[borders.searchsorted((start + stop)[own])]
    return at, (starts[at] <= start) & (stop <= stops[at])


def months_of(dates: ArrayLike) -> Ints:
    """The months at which some years, dates or ISO texts start, and stop; 0 for a missing one."""
    distinct, at = np.unique(np.ravel(dates).astype(str), return_inverse=True)
    ends = np.zeros((2, len(distinct)), np.int64)
    for number, text in enumerate(distinct):
        if text.lower() not in ("", "none", "nan", "nat"):
            period = Period.parse(_DAY_ONWARDS.sub("", text))
            ends[:, number] = period.start, period.stop
    return ends[:, at]


def extent_of(periods: Sequence[Period]) -> str:
    """Such as "2001 to 2020"."""
    return " to ".join(dict.fromkeys((str(periods[0]), str(periods[-1]))))


def cover_of(periods: Sequence[Period]) -> str:
    """Such as "2001 to 2020, with gaps"."""
    has_gaps = any(one.stop < following.start for one, following in pairwise(periods))
    return extent_of(periods) + (", with gaps" if has_gaps else "")


def time_step(periods: Sequence[Period]) -> str:
    """Such as "1 year"."""
    lengths = [period.months for period in periods]
    return " to ".join(dict.fromkeys(map(length_in_words, (min(lengths), max(lengths)))))


def length_in_words(months: int) -> str:
    count, unit = (months // 12, "year") if months % 12 == 0 else (months, "month")
    return f"{count} {unit}" + ("" if count == 1 else "s")
