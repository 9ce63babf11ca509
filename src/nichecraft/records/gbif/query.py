"""What to ask GBIF for, as search parameters and as a download predicate."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import shapely
from pydantic import Field, field_validator, model_validator

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.geo.outlines import country_code
from nichecraft.geo.sphere import wrap_longitude
from nichecraft.records.gazetteers import read_polygons
from nichecraft.records.gbif.client import CATALOGUE_OF_LIFE
from nichecraft.settings import Settings

LONGEST_WKT = 1500
RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
_WORLD = (-180, -90, 180, 90)
Search = dict[str, list[str]]


class GbifQuery(Settings):
    """Which of GBIF's records to fetch. They are presences with coordinates that GBIF accepts.

    Examples
    --------
    >>> GbifQuery(species=["Cinclus cinclus"], countries=["CZ"], years="2000-2024").method
    'auto'
    """

    species: tuple[str, ...] = Field(min_length=1)
    """Scientific names, of any rank."""
    kingdom: str | None = None
    """The kingdom, to tell homonyms apart."""
    countries: tuple[str, ...] = ()
    """English names, or two-letter ISO codes."""
    area: str | None = None
    """west,south,east,north in degrees, a WKT polygon, or a file of polygons."""
    years: str | None = None
    """A year, or a span such as 1990-2020."""
    effort: str = Field("auto", min_length=1)
    """The group whose records are counted by pixel, to show where people looked: auto for the
    usual one, a rank such as order, the name of a taxon, or none."""
    cell_km: float = Field(1.0, ge=0.001, le=1000)
    """The height of the layers' cells. Where they can be, the effort's pixels are finer."""
    target_group: str | None = None
    """Fetch a group's full records, with observers, in place of its counts: a rank above the
    species, such as family, or the name of a taxon."""
    method: Literal["auto", "search", "download"] = "auto"
    """A search needs no account; a download has a DOI and no limit."""
    checklist: str = CATALOGUE_OF_LIFE
    """The key of the taxonomy."""

    @field_validator("countries")
    @classmethod
    def _as_codes(cls, countries: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_country_code, countries))

    @field_validator("years")
    @classmethod
    def _as_span(cls, given: str | None) -> str | None:
        if given is None:
            return None
        years = re.sub(r"[–—]|\.\.|to", "-", "".join(given.split()))
        if not re.fullmatch(r"\d{4}([-,]\d{4})?", years):
            raise InputError.of(
                "bad_years",
                "`gbif.years` takes a year or a span, such as 1990-2020, not '{given}'.",
                given=given,
            )
        return years

    @model_validator(mode="after")
    def _cells_are_used(self) -> Self:
        if self.cell_km != 1 and not self.wants_effort:
            raise InputError.of(
                "no_effort_to_size", "`gbif.cell_km` has no effect, as no effort is counted."
            )
        return self

    @property
    def wants_effort(self) -> bool:
        effort = self.effort.lower()
        return effort != "none" and not (effort == "auto" and self.target_group)

    def search(self, taxon_keys: list[str], wkt: str | None) -> Search:
        search = {
            "taxonKey": taxon_keys,
            "hasCoordinate": ["true"],
            "hasGeospatialIssue": ["false"],
            "occurrenceStatus": ["PRESENT"],
        }
        if self.countries:
            search["country"] = [code.upper() for code in self.countries]
        if self.years:
            search["year"] = [",".join(sorted(re.split("[-,]", self.years)))]
        if wkt:
            search["geometry"] = [wkt]
        return search


def _country_code(given: str) -> str:
    if re.fullmatch("[A-Za-z]{2}", given):
        return given
    if code := country_code(given.strip()):
        return code
    raise InputError.of(
        "bad_country",
        "`gbif.countries` takes English names or two-letter ISO codes, such as Sweden or SE. No "
        "country is known as '{given}'.",
        given=given,
    )


def predicate(search: Search, checklist: str) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    for name, values in search.items():
        key = re.sub("([A-Z])", r"_\1", name).upper()
        if name == "geometry":
            parts.append({"type": "within", "geometry": values[0]})
        elif name == "year":
            parts.append({"type": "greaterThanOrEquals", "key": key, "value": values[0][:4]})
            parts.append({"type": "lessThanOrEquals", "key": key, "value": values[0][-4:]})
        elif name == "taxonKey":
            parts.append({"type": "in", "key": key, "values": values, "checklistKey": checklist})
        elif len(values) > 1:
            parts.append({"type": "in", "key": key, "values": values})
        else:
            parts.append({"type": "equals", "key": key, "value": values[0]})
    return {"type": "and", "predicates": parts}


def parse_area(text: str) -> shapely.Geometry:
    wrong = InputError(
        f"The area '{text[:60]}' is not west,south,east,north in degrees, a WKT polygon with "
        "longitude first, or a file of polygons."
    )
    if re.fullmatch(r"-?\d+\.?\d*(, ?-?\d+\.?\d*){3}", text):
        west, south, east, north = map(float, text.split(","))
        if south >= north:
            raise wrong
        if east < west:
            east += 360
        shape = shapely.box(west, south, east, north)
    elif re.match(r"(?i)\s*(multi)?polygon\s*\(", text):
        shape = shapely.from_wkt(text, on_invalid="ignore")
    elif len(text) < 250 and Path(text).exists():
        shape = shapely.union_all(shapely.make_valid(read_polygons(Path(text))))
    else:
        raise wrong
    if shape is None or not shapely.box(-360, -90, 360, 90).covers(shape.envelope):
        raise wrong
    if not (shape := shapely.make_valid(shape)).area:
        raise wrong
    return shape


def box_round(longitude: Floats, latitude: Floats) -> shapely.Geometry:
    """The narrowest box round places, with a margin of a tenth of its size and at least 1°."""
    x = min((wrap_longitude(longitude, west) for west in (-180, 0)), key=np.ptp)
    margin = max(1, 0.1 * np.ptp(x), 0.1 * np.ptp(latitude))
    west, east = x.min() - margin, x.max() + margin
    return shapely.box(west, latitude.min() - margin, east, latitude.max() + margin)


def as_wkt(area: shapely.Geometry, say: Callable[[str], None]) -> str:
    """WKT that GBIF takes: short, within ±180°, and with outer rings anticlockwise."""
    shape, tolerance = area, 0.001
    while True:
        turns = [shapely.transform(shape, lambda xy, t=t: xy + [t, 0]) for t in (-360, 0, 360)]  # noqa: RUF005
        whole = shapely.intersection(shapely.union_all(turns), shapely.box(*_WORLD), grid_size=1e-4)
        parts = [part for part in shapely.get_parts(whole) if part.area]
        whole = parts[0] if len(parts) == 1 else shapely.multipolygons(parts)
        # An edge of more than 180° would be taken the short way round.
        whole = shapely.orient_polygons(shapely.segmentize(whole, 120))
        if len(wkt := shapely.to_wkt(whole, rounding_precision=4)) <= LONGEST_WKT:
            break
        tolerance *= 2
        shape = area.simplify(tolerance / 2).buffer(2 * tolerance).simplify(tolerance)
    if shape is not area:
        say(f"The area was too detailed for GBIF, and was widened by up to {4 * tolerance:.2g}°.")
    return wkt
