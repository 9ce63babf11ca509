"""Dates in any common spelling, as ISO text that is only as precise as the source."""

import datetime as dt
import re

import polars as pl

from nichecraft.messages import Message
from nichecraft.phrases import agreeing
from nichecraft.records.columns import fold
from nichecraft.records.values import per_value, tidy

# The beginnings of month names in western European languages, and collectors' Roman numerals.
_MONTHS = [
    re.compile(pattern)
    for pattern in (
        "(jan|ene|gen).*|i", "(feb|fev).*|ii", "(mar|mrz|maa).*|iii", "(apr|abr|avr).*|iv",
        "(may|mai|mag|mei|maj).*|v", "(jun|juin|giu).*|vi", "(jul|juil|lug).*|vii",
        "(aug|ago|aou).*|viii", "(sep|set).*|ix", "(oct|okt|out|ott).*|x", "nov.*|xi",
        "(dec|dez|dic).*|xii",
    )
]  # fmt: skip
_TIME = r"(?i)(T|,? (at )?)\d{1,2}:\d\d[\d:.,]*( ?[ap]\.?m\.?)?( ?(Z|[A-Z]{3,4})\b)?( ?[+-][\d:]+)?"
_NUMERIC = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)[-/. ] ?(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. ]+(\d\d?)(?:[-/. ]+(\d\d?))?)?\.?")
_INTERVAL = re.compile(r"(\d{4}(?:-\d\d){0,2})/(\d{4}(?:-\d\d){0,2})|(\d{4}-\d\d-\d\d)/[\d-]+")
_SPREADSHEET_DAY_ZERO = dt.date(1899, 12, 30)
_LONGEST_OUTING = dt.timedelta(days=31)


def without_clock(text: pl.Expr) -> pl.Expr:
    """ISO timestamps cut to their day, which leaves few distinct values to parse."""
    is_stamp = (text.str.slice(10, 1) == "T") & ~text.str.contains("/", literal=True)
    return pl.when(is_stamp).then(text.str.slice(0, 10)).otherwise(text)


def parse_dates(column: pl.Series, order: str | None, notices: list[str]) -> pl.Series:
    def convert(distinct: pl.Series) -> pl.Series:
        texts = tidy(distinct).str.replace_all(_TIME, "").to_list()
        numeric = [found for text in texts if text and (found := _NUMERIC.fullmatch(text))]
        settled = order or _order_shown_by(numeric)
        if not settled and (unsure := [one[0] for one in numeric if one[1] != one[3]]):
            notices.append(
                Message(
                    "which_date_order",
                    "Dates such as '{date}' may put the day or the month first, so only their year "
                    "is used. Say which with `reading.date_order=day_first` or month_first.",
                    date=min(unsure),
                )
            )
        dates = [text and _parse(text, settled) for text in texts]
        if unread := [text for text, date in zip(texts, dates, strict=True) if text and not date]:
            notices.append(
                f"In column '{column.name}', {agreeing(len(unread), 'different value', 'give')} no "
                f"single year, such as '{min(unread)[:40]}'. Those rows were left undated."
            )
        return pl.Series(dates, dtype=pl.String)

    return per_value(column, convert)


def spans(first: pl.Series, last: pl.Series, name: str, notices: list[str]) -> pl.Series:
    """Parsed dates that begin and end an interval, as the one date that stands for it."""
    differ = (first != last).fill_null(False).arg_true()

    def convert(distinct: pl.Series) -> pl.Series:
        return pl.Series([_interval(*text.split("/")) for text in distinct], dtype=pl.String)

    dates = per_value(first.gather(differ) + "/" + last.gather(differ), convert)
    if dates.null_count():
        notices.append(
            f"By column '{name}', the start and the end lie in different years, so "
            f"{agreeing(dates.null_count(), 'row', 'were')} left undated."
        )
    return first.clone().scatter(differ, dates)


def dates_from_parts(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
    def convert(distinct: pl.Series) -> pl.Series:
        parts = (text.split("|") for text in distinct)
        dates = [_iso(_whole(y), _whole(m) or _month(m), _whole(d)) for y, m, d in parts]
        return pl.Series(dates, dtype=pl.String)

    if month.is_null().all() and day.is_null().all():
        return per_value(year, lambda years: convert(years.str.replace_all(r"\|", "") + "||"))
    cells = (pl.lit(part).cast(pl.String).str.replace_all(r"\|", "") for part in (year, month, day))
    joined = pl.select(pl.concat_str((cell.fill_null("") for cell in cells), separator="|"))
    return per_value(joined.to_series(), convert)


def _order_shown_by(dates: list[re.Match[str]]) -> str | None:
    day_first = any(int(date[1]) > 12 for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    if day_first != month_first:
        return "day_first" if day_first else "month_first"
    return "day_first" if not day_first and all(date[2] == "." for date in dates) else None


def _parse(text: str, order: str | None) -> str | None:
    if found := _YEAR_FIRST.fullmatch(text):
        return _iso(*(int(part or 0) for part in found.groups()))
    if found := _INTERVAL.fullmatch(text):
        return _parse(found[3], order) if found[3] else _interval(found[1], found[2])
    if found := _NUMERIC.fullmatch(text):
        first, second, year = int(found[1]), int(found[3]), _full_year(found[4])
        if first > 12 or first == second or (order == "day_first" and second <= 12):
            return _iso(year, second, first)
        return _iso(year, first, second) if order or second > 12 else _iso(year)
    if found := re.fullmatch(r"(\d\d?)[-/.](\d{4})", text):
        return _iso(int(found[2]), int(found[1]))
    if found := re.fullmatch(r"(1[6-9]\d\d|20\d\d)(\d\d)(\d\d)?(\.0|T?\d{6}Z?)?", text):
        return _iso(*(int(part or 0) for part in found.groups()[:3]))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _iso(*(_SPREADSHEET_DAY_ZERO + dt.timedelta(int(text[:5]))).timetuple()[:3])
    if re.fullmatch(r"-?\d{9,13}", text):
        seconds = int(text) / (1000 if len(text.lstrip("-")) > 10 else 1)
        return _iso(*(dt.date(1970, 1, 1) + dt.timedelta(seconds=seconds)).timetuple()[:3])
    return _worded(text)


def _worded(text: str) -> str | None:
    # The last month word, as a weekday such as "mardi" comes first.
    months = [month for word in re.findall(r"[^\W\d]+", text) if (month := _month(word))]
    figures = re.findall(r"\d+", text)
    years = [figure for figure in figures if len(figure) == 4]
    if len(years) == 1:
        days = [int(figure) for figure in figures if len(figure) <= 2]
        return _iso(int(years[0]), months[-1] if months else 0, days[0] if len(days) == 1 else 0)
    if months and len(figures) == 2 and len(figures[0]) <= 2 == len(figures[1]):
        return _iso(_full_year(figures[1]), months[-1], int(figures[0]))
    return None


def _interval(first: str, last: str) -> str | None:
    """The first day of an outing; of anything longer, the month or year that holds it all."""
    start, end = _parse(first, None), _parse(last, None)
    if not start or not end:
        return None
    if len(start) == len(end) == 10 and (
        dt.date.fromisoformat(end) - dt.date.fromisoformat(start) <= _LONGEST_OUTING
    ):
        return start
    return next((start[:size] for size in (7, 4) if start[:size] == end[:size]), None)


def _iso(year: int, month: int = 0, day: int = 0) -> str | None:
    if not 1500 <= year <= 2200:
        return None
    try:
        return dt.date(year, month, day).isoformat()
    except (ValueError, OverflowError):
        return f"{year}-{month:02}" if 1 <= month <= 12 else str(year)


def _month(word: str) -> int:
    name = fold(word)
    return next((number for number, month in enumerate(_MONTHS, 1) if month.fullmatch(name)), 0)


def _whole(text: str) -> int:
    # A spreadsheet may write the year 2019 as 2,019.
    text = re.sub(r"^\s*([12])[.,'’\s](\d{3})\b", r"\1\2", text)
    found = re.fullmatch(r"\s*(\d{1,4})([.,]0*)?\s*", text)
    return int(found[1]) if found else 0


def _full_year(digits: str) -> int:
    """Two digits mean the latest such year that has begun."""
    this_year = dt.date.today().year
    return int(digits) if len(digits) == 4 else this_year - (this_year - int(digits)) % 100
