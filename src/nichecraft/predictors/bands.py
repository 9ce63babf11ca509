"""What tells the bands of one raster apart: their names, their times, or another axis."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import rasterio

from nichecraft.periods import Period
from nichecraft.predictors.address import Address
from nichecraft.predictors.names import BIOCLIM_COUNT, bioclim_number, says_bioclim

_TIME_NAME = re.compile(
    r"(^|[^a-z])(t|time|date|datetime|year|month|week|day|doy|season|decade|period)s?($|[^a-z])",
    re.IGNORECASE,
)
# R puts an X before a name that starts with a digit, and turns its hyphens into points.
_ONLY_YEAR = re.compile(r"X?((?:1[89]|2[0-3])\d\d)")
_DATE = re.compile(
    r"(?<!\d)((?:1[89]|2[0-3])\d\d)(?:[-_./](0[1-9]|1[0-2])(?:[-_./]([0-3]\d))?"
    r"|(0[1-9]|1[0-2])([0-3]\d))(?!\d)"
)
_COUNTED_SINCE = re.compile(r"(month|year)s? since (\d{1,4})(?:-(\d\d?))?", re.IGNORECASE)
_NETCDF_AXIS_TAG = "NETCDF_DIM_"


@dataclass(frozen=True)
class Band:
    number: int
    description: str = ""
    time: str = ""
    """Such as `2010-01-01`, or the bare number on an axis of years or months."""
    level: str = ""
    """Its place on the other axes, such as `depth 50`."""
    period: Period | None = None
    """Where its time starts and ends, if the axis says."""


@dataclass(frozen=True)
class Axis:
    """A dimension that is not of the map, with each band's place on it."""

    name: str
    places: Sequence[Any]
    """Numbers, text or dates."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    bounds: Sequence[Sequence[Any]] = ()
    """For each band, where its place starts and ends."""

    @property
    def is_dated(self) -> bool:
        has_epoch = " since " in str(self.attributes.get("units", "")).lower()
        return has_epoch or any(hasattr(place, "isoformat") for place in self.places[:1])

    @property
    def is_time(self) -> bool:
        declared = (self.attributes.get("axis"), self.attributes.get("standard_name"))
        named = _TIME_NAME.search(f"{self.name} {self.attributes.get('units', '')}")
        return self.is_dated or "T" in declared or "time" in declared or bool(named)

    def labels(self) -> list[str]:
        places = self.places
        if self.is_dated and "units" in self.attributes:
            import cftime

            calendar = str(self.attributes.get("calendar", "standard"))
            # "years since" and "months since" have no fixed length
            with suppress(ValueError, TypeError, OverflowError, AttributeError):
                places = cftime.num2date(places, str(self.attributes["units"]), calendar).tolist()
        return [_label(place) for place in places]

    def periods(self) -> list[Period | None]:
        """From its bounds, or a count of months or years. None for a mere date, or a day's span."""
        unknown: list[Period | None] = [None] * len(self.places)
        if counted := _COUNTED_SINCE.match(str(self.attributes.get("units", ""))):
            length = 12 if counted[1].lower() == "year" else 1
            zero = Period.of(int(counted[2]), int(counted[3] or 1)).start
            starts = [zero + length * int(place // 1) for place in self.places]
            return [
                Period(start - start % length, start - start % length + length) for start in starts
            ]
        if not self.bounds or "climatology" in self.attributes:
            return unknown
        ends = replace(self, places=[end for pair in self.bounds for end in pair]).labels()
        dates = [re.match(r"(\d{4})-(\d\d)-(\d\d)", end) for end in ends]
        # To the nearest start of a month, as some files end a month on its last day.
        months = [12 * int(one[1]) + int(one[2]) - (int(one[3]) < 16) for one in dates if one]
        found = list(map(Period, months[::2], months[1::2]))
        is_whole = len(months) == len(ends) and all(period.months > 0 for period in found)
        return list(found) if is_whole else unknown


def _label(place: Any) -> str:
    if hasattr(place, "isoformat"):
        return str(place.isoformat()).removesuffix("T00:00:00")
    return f"{place:.10g}" if isinstance(place, int | float) else str(place)


def bands_along(axes: Sequence[Axis], count: int, name: str) -> list[Band]:
    """The bands of a variable called `name`."""
    bands = [Band(number) for number in range(1, count + 1)]
    # R calls the axis of any stack "time", unless it is told otherwise.
    is_bioclim = count == BIOCLIM_COUNT and says_bioclim(name)
    for axis in axes:
        labels, periods = axis.labels(), axis.periods()
        distinct = list(dict.fromkeys(labels))
        counting = [[str(start + step) for step in range(len(distinct))] for start in (0, 1)]
        for index, (band, label) in enumerate(zip(bands, labels, strict=True)):
            if axis.is_time and (axis.is_dated or not is_bioclim):
                time = f"{band.time}-{label}" if band.time else label
                bands[index] = replace(band, time=time, period=periods[index])
            elif isinstance(axis.places[0], str):
                bands[index] = replace(band, description=f"{band.description} {label}".strip())
            elif len(distinct) > 1 and distinct not in counting:
                bands[index] = replace(band, level=f"{band.level} {axis.name} {label}".strip())
    return bands


def bands_of(dataset: rasterio.DatasetReader, address: Address) -> list[Band]:
    """The bands of any raster that GDAL reads."""
    tags = [dataset.tags(band) for band in dataset.indexes]
    bands = bands_along(_inherited_axes(dataset, tags), dataset.count, address.stem)
    descriptions = [(description or "").strip() for description in dataset.descriptions]
    if dataset.count > 1 and not bands[0].time and _one_quantity(descriptions):
        times = _stated_times(dataset, address, tags)
        if len(times) == dataset.count and all(times):
            bands = [replace(band, time=time) for band, time in zip(bands, times, strict=True)]
    return with_descriptions(bands, descriptions)


def with_descriptions(bands: list[Band], descriptions: list[str]) -> list[Band]:
    """The bands under these names, which may hold their times too."""
    times = [band.time for band in bands]
    if not any(times) and (dated := _dated_descriptions(descriptions)):
        descriptions, times = dated
    return [
        replace(band, description=description, time=time)
        for band, description, time in zip(bands, descriptions, times, strict=True)
    ]


def times_meant(wanted: str, times: Sequence[str]) -> list[str]:
    """`2010` means every time in that year, and `2010-06` every one in that month."""
    if wanted in times:
        return [wanted]
    return [time for time in times if re.match(rf"{re.escape(wanted)}[-T :]", time)]


def _inherited_axes(dataset: rasterio.DatasetReader, tags: list[dict[str, str]]) -> list[Axis]:
    """A raster that was converted from netCDF keeps the axes in its tags."""
    axes = []
    for key in tags[0]:
        if key.startswith(_NETCDF_AXIS_TAG):
            name = key.removeprefix(_NETCDF_AXIS_TAG)
            attributes = {
                tag.removeprefix(f"{name}#"): value
                for tag, value in dataset.tags().items()
                if tag.startswith(f"{name}#")
            }
            try:
                axes.append(Axis(name, [float(own[key]) for own in tags], attributes))
            except (KeyError, ValueError):
                continue  # bands from several files, which share no axis
    return axes


def _one_quantity(descriptions: list[str]) -> bool:
    """Whether the names differ only in their numbers. Different quantities may be dated too."""
    words = {re.sub(r"\d+", "", description) for description in descriptions}
    return len(words) == 1 and not any(map(bioclim_number, descriptions))


def _stated_times(
    dataset: rasterio.DatasetReader, address: Address, tags: list[dict[str, str]]
) -> list[str]:
    """The times that the R packages terra and raster write."""
    times = [own.get("DATE_TIME", "") for own in tags]
    if dataset.driver == "RRASTER":
        header = address.read().decode(errors="replace")
        line = re.search(r"^zvalues=(.*?):(.*?)\s*$", header, re.MULTILINE)
        if line and (_TIME_NAME.search(line[1]) or _DATE.match(line[2])):
            times = line[2].split(":")
    if (sidecar := address.beside(f"{address.name}.aux.json")).exists():
        with suppress(ValueError, KeyError, TypeError):  # it may hold only units
            times = [str(time) for time in json.loads(sidecar.read())["time"]]
    # terra writes a year as 2010-00-00, and a month as 2010-06-00.
    return [re.sub(r"(-00)*([ T]00:00:00Z?)?$", "", time) for time in times]


def _dated_descriptions(descriptions: list[str]) -> tuple[list[str], list[str]] | None:
    """The names and times of bands called `2001`, `X2001.06.01` or `ndvi_2001-06-01`.

    A name with a bare year, such as `biomass_2001`, is the name of a predictor.
    """
    names, times = [], []
    for description in descriptions:
        date = _ONLY_YEAR.fullmatch(description) or _DATE.search(description)
        if not date:
            return None
        names.append(description.replace(date[0], "").strip(" _-."))
        times.append("-".join(filter(None, date.groups())))
    return (names, times) if len(set(names)) < len(names) else None
