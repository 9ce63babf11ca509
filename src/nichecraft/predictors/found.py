"""Layers as their files or arrays describe them, before anything is made of their numbers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nichecraft.errors import listing
from nichecraft.meaning import Meaning
from nichecraft.periods import Period
from nichecraft.predictors.bands import Band, times_meant
from nichecraft.predictors.layers import Layer, as_markers
from nichecraft.predictors.legends import Legend
from nichecraft.predictors.names import band_names, may_hide_bioclim

# What programs call a variable when nobody has named it.
NO_NAME = re.compile(
    r"(band_?|layer|variable|var|data|values?|z|band_data|__xarray_dataarray_variable__)[._]?\d*",
    re.IGNORECASE,
)
# As the time to read, it gives a layer for each time.
EVERY_TIME = "*"


class Declared(NamedTuple):
    """What is stated about the numbers of one band."""

    data_type: str = "float32"
    no_data: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    legend: Callable[[int], Legend] = lambda distinct: Legend()
    """Given how many different numbers the band was seen to hold."""
    is_computed: bool = False
    """It is an array that no longer is as its file had it."""


@dataclass(eq=False)
class Found:
    layer: Layer
    declared: Declared = field(default_factory=Declared)
    times: tuple[str, ...] = ()
    """All that are on offer. If there are several and none was picked, `layer.time` is empty."""
    may_be_bioclim: bool = False
    """One of 19 bands that get bioclimatic names only if their numbers bear that out."""
    notices: list[str] = field(default_factory=list)
    """`{layers}` in one stands for all the layers that it is about."""
    settled_at: int | None = None
    """If it has been through `read_predictors` already, its place among the layers then. Its name,
    values and meaning stand as they are."""
    is_colour: bool = False
    """The red, green or blue of what its file calls a picture."""
    period: Period | None = None
    """The time that it stands for, if its file says where that starts and ends."""
    steps: Sequence[tuple[Period, "Found"]] = ()
    """If it is the latest of a series, all of that in order."""

    @property
    def is_settled(self) -> bool:
        return self.settled_at is not None


def meaning_of(variable: str) -> Meaning:
    return Meaning(variable="" if NO_NAME.fullmatch(variable) else variable)


def by_band(
    common: Layer,
    bands: list[Band],
    declared_of: Callable[[int], Declared],
    time: str | None,
    notices: list[str],
) -> Iterator[Found]:
    """A layer for each of the bands that are of `time`, from what they have in `common`."""
    times = tuple(dict.fromkeys(band.time for band in bands if band.time))
    by_time = defaultdict(list)
    for band in bands:
        by_time[band.time].append(band)
    if time == EVERY_TIME:
        for own, some in by_time.items():
            yield from _of_one_time(common, some, declared_of, own, times, notices)
        return
    meant = times_meant(time, times) if time and len(times) > 1 else list(times)
    own = meant[0] if len(meant) == 1 else ""
    bands = by_time[(meant or times)[0]] if times else bands
    yield from _of_one_time(common, bands, declared_of, own, times, notices)


def _of_one_time(
    common: Layer,
    bands: list[Band],
    declared_of: Callable[[int], Declared],
    time: str,
    times: tuple[str, ...],
    notices: list[str],
) -> Iterator[Found]:
    names = band_names(common.name, [band.description for band in bands])
    is_numbered = len(bands) > 1 and names == band_names(common.name, [""] * len(bands), False)
    if is_numbered and bands[0].level:
        levels = (f"{name} is {band.level}" for name, band in zip(names, bands, strict=True))
        notices = [*notices, f"In {common.source.address}, {listing(levels)}."]
    hidden = may_hide_bioclim(common.name, names)
    for place, (band, name) in enumerate(zip(bands, names, strict=True), start=1):
        declared = declared_of(band.number)
        meaning = Meaning(
            variable=common.meaning.variable if is_numbered or len(bands) == 1 else "",
            level=(band.level or f"band {place} of {len(bands)}") if is_numbered else "",
            unit=declared.unit.strip(),
        )
        layer = replace(
            common,
            name=name,
            band=band.number,
            scale=declared.scale,
            offset=declared.offset,
            empty_values=as_markers(declared.no_data),
            time=time,
            meaning=meaning,
        )
        yield Found(layer, declared, times, hidden, list(notices), period=band.period)
