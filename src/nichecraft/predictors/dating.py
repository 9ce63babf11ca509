"""The dates that layers carry on a time axis, or in the name of a band, a file or a folder."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from nichecraft.periods import Period
from nichecraft.predictors.address import Address
from nichecraft.predictors.found import Found


class Day(NamedTuple):
    """A date, which does not say how long a time it stands for."""

    year: int
    month: int
    day: int


When = Period | Day

_MONTH_NAMES = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_GAP = "[-_. ]"
_YEAR, _MONTH, _DAY = r"((?:1[6-9]|2[0-3])\d\d)", "(0[1-9]|1[0-2])", r"([0-2]\d|3[01])"
_NAMED_MONTH = f"(?<![a-z])({'|'.join(_MONTH_NAMES)})(?![a-z])"
_CLOCK = r"(?:T?(?:\d{6}|\d{4})Z?|T\d\d:\d\d(?::\d\d)?Z?)?"
_DAY_OF_YEAR = rf"{_YEAR}([0-3]\d\d)"
_UNIT = "(?:[kc]?m|k|s|(?:arc)?(?:sec|min)|deg|pct|d|days?)(?![a-z])"
# When a file of MODIS, VIIRS, NLCD or CORINE was made, which differs within one series.
_MADE = re.compile(
    r"\.\d{13}(?!\d)|_c\d{12}(?!\d)|(?<=_l48)_\d{8}(?!\d)|^U\d{4}_(?=CLC)", re.IGNORECASE
)
_ON_AXIS = re.compile(r"([12]\d{3})(?:-(0?[1-9]|1[0-2])(?:-(\d\d?)(?:[T ].*)?)?)?")


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return 1 + [name[:3] for name in _MONTH_NAMES].index(text[:3].lower())


def _range(first: Period, last: Period) -> Period | None:
    return Period(first.start, last.stop) if first.start < last.stop else None


def _of_month(year: str, month: str) -> Period:
    return Period.of(int(year), _month(month))


def _day_of_year(year: str, day: str) -> Day:
    return Day(*(date(int(year), 1, 1) + timedelta(int(day) - 1)).timetuple()[:3])


def _of_days(year: str, day: str, last_year: str, last_day: str) -> When | None:
    first, last = _day_of_year(year, day), _day_of_year(last_year, last_day)
    return _between(*map(str, (*first, *last)))


def _between(*parts: str) -> When | None:
    """From the year, month and day of its start, and of its end. Less than a month is a day."""
    year, month, day, last_year, last_month, last_day = (int(part or 0) for part in parts)
    days = 360 * (last_year - year) + 30 * (last_month - month) + last_day - day
    if day and last_day and 0 <= days < 26:
        return Day(year, month, day)
    return _range(Period.of(year, month), Period.of(last_year, last_month))


# The first that fits is taken, so the longer come first.
_SPELLINGS: list[tuple[str, Callable[..., When | None]]] = [
    (rf"{_YEAR}-?{_MONTH}(?:-?(\d\d))?[-_]{_YEAR}-?{_MONTH}(?:-?(\d\d))?", _between),
    (rf"(?<![a-z])[AST]{_DAY_OF_YEAR}{_DAY_OF_YEAR}", _of_days),  # ocean colour
    (
        f"{_YEAR}(?:[-_–.]|{_GAP}?to{_GAP}?){_YEAR}",
        lambda first, last: _range(Period.of(int(first)), Period.of(int(last))),
    ),
    (f"{_YEAR}{_GAP}?{_MONTH}{_GAP}?{_DAY}{_CLOCK}", lambda *parts: Day(*map(int, parts))),
    (rf"(?:(?<![a-z])A|doy){_DAY_OF_YEAR}{_CLOCK}", _day_of_year),  # MODIS
    (f"{_YEAR}(?:{_GAP}|{_GAP}?m)?{_MONTH}", _of_month),
    (rf"{_YEAR}[-_]([1-9])(?!\.\d)", _of_month),
    (f"{_YEAR}{_GAP}?{_NAMED_MONTH}", _of_month),
    (f"{_NAMED_MONTH}{_GAP}?{_YEAR}", lambda month, year: _of_month(year, month)),
    (f"(?<![^-_ ])(?<!bio_){_MONTH}[-_]{_YEAR}", lambda month, year: _of_month(year, month)),
    (f"(?:(?<![a-z])[xy])?{_YEAR}", lambda year: Period.of(int(year))),
]
# Neither part of a longer number, nor a version such as v2020, nor a size such as 2000m.
_PATTERNS = [
    (re.compile(rf"(?<!\d)(?<![-_. ]v){text}(?!\d|{_UNIT})", re.IGNORECASE), read)
    for text, read in _SPELLINGS
]


def date_in(name: str) -> tuple[str, When | None]:
    """A name without its date, and that date.

    >>> name, when = date_in("CHELSA_tas_06_2004_V.2.1")
    >>> name, str(when)
    ('CHELSA_tas_V.2.1', '2004-06')
    """
    plain = _MADE.sub("", name)
    for pattern, read in _PATTERNS:
        if (found := pattern.search(plain)) and (when := read(*found.groups())):
            before, after = plain[: found.start()].rstrip("-_. "), plain[found.end() :]
            return (before + after).strip("-_. ").removeprefix("X" if before == "X" else ""), when
    return name, None


def date_of(found: Found) -> tuple[str, When | None]:
    """What a layer is called in all its periods, and which this is; None if nothing says."""
    layer = found.layer
    address = layer.source.address
    stem = address.stem if isinstance(address, Address) else ""
    if layer.meaning.level:  # its name ends in the number of its band, which is no month
        start, _, number = layer.name.rpartition("_")
        start, in_name = date_in(start)
        name = f"{start or 'band'}_{number}"
    else:
        name, in_name = date_in(layer.name)
    folders = list(_folders_of(address))
    name = name or layer.meaning.variable or date_in(stem)[0]
    name = name or next(filter(None, (date_in(folder)[0] for folder in folders)), "layer")
    on_axis = found.period or _on_axis(layer.time)
    if len(found.times) > 1:
        return name, on_axis
    in_name = in_name or date_in(stem)[1]
    if in_name and (isinstance(in_name, Period) or not on_axis):
        return name, in_name
    return name, on_axis or next(filter(None, (date_in(one)[1] for one in folders[:1])), None)


def _folders_of(address: Address | str) -> Iterator[str]:
    """The innermost first."""
    if isinstance(address, Address):
        yield from reversed(address.member.split("/")[:-1])
        if address.member:
            yield address.file.stem
        yield from (folder.name for folder in address.file.parents)


def _on_axis(label: str) -> When | None:
    if not (parts := _ON_AXIS.fullmatch(label)):
        return None
    year, month, day = (int(part or 0) for part in parts.groups())
    return Day(year, month, day) if day else Period.of(year, month)


def periods_of(dates: Sequence[When]) -> list[Period]:
    """The time that each layer of a series stands for. Mere days take it from their spacing.

    Days that are less than a month apart share their month.
    """
    days = [one for one in dates if isinstance(one, Day)]
    gaps = np.diff(np.unique([Period.of(day.year, day.month).start for day in days]))
    step = int(gaps.min()) if len(gaps) else 1 if len(days) > 1 else 12
    if (gaps != step).any() and step > 1:  # snapshots, which say nothing of the time between
        step = 12 if step >= 6 else step if not (gaps % step).any() else 1

    def period_of(day: Day) -> Period:
        start = Period.of(day.year, day.month).start
        if step % 12 == 0:  # the first of January starts its years, and any other day is amid them
            start = 12 * (day.year - (0 if day[1:] == (1, 1) else step // 24))
        elif day.day > 1:
            start -= step - 1 if day.day >= 28 else step // 2
        return Period(start, start + step)

    return [period_of(one) if isinstance(one, Day) else one for one in dates]
