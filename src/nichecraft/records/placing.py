"""From the columns that say where a row is, to its longitude and latitude."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Mask
from nichecraft.errors import InputError, listing
from nichecraft.phrases import agreeing
from nichecraft.records import datums
from nichecraft.records.coordinates import (
    Places,
    in_degrees,
    places_from_columns,
    places_from_geometry,
)
from nichecraft.records.values import tidy

_GROUPED = r"^[+-]?\d{1,3}([.,]\d{3})*$"
_TWICE_GROUPED = r"^\s*[+-]?\d{1,3}((\.\d{3}){2,}|(,\d{3}){2,})\s*$"
_NEARBY_DEGREES = 3


def written_places(
    x: pl.Series, y: pl.Series, decimal: str | None, crs: str | None, systems: pl.Series | None
) -> Places:
    """The numbers in two columns, in whatever system `crs` or the rows' own `systems` say."""
    # Degrees never need a thousands mark, whatever the other columns use.
    places = places_from_columns(x, y, "either")
    beyond = np.count_nonzero((np.abs(places.x) > 180) | (np.abs(places.y) > 90))
    if not beyond:
        return places
    if not _is_projected(crs) and (systems is None or not datums.states_projection(systems)):
        return _without_lost_points(places, x, y)
    if beyond <= np.count_nonzero(np.isfinite(places.x)) / 2:
        return places
    if decimal:
        return places_from_columns(x, y, decimal)
    if _is_grouped(x) or _is_grouped(y):
        return places_from_columns(_in_metres(x), _in_metres(y), "either")
    return places


def require_shapes(cells: pl.Series) -> None:
    """Refuse the bare lists of numbers that are left of an `sf` object outside R."""
    if cells.dtype == pl.Binary:
        return
    if cells.dtype.is_nested() or cells.cast(pl.String).str.contains(r"^(\[|c\(|list\()").any():
        raise InputError(
            f"Column '{cells.name}' holds bare lists of numbers, as an sf object does once it has "
            "left R, without its CRS. Save it with sf::st_write() or saveRDS() and give that "
            "file, or give columns of longitude and latitude."
        )


def _is_projected(crs: str | None) -> bool:
    if not crs:
        return False
    from nichecraft.geo.crs import parse_crs

    return parse_crs(crs).is_projected


def _is_grouped(cells: pl.Series) -> bool:
    """Whether every value is like 512.345, which in a grid of metres is no fraction."""
    if cells.dtype != pl.String or not tidy(cells.head(100)).str.contains(_GROUPED).all():
        return False
    return bool(tidy(cells).str.contains(_GROUPED).all())


def _in_metres(cells: pl.Series) -> pl.Series:
    return tidy(cells).str.replace_all("[.,]", "") if _is_grouped(cells) else cells


def _without_lost_points(places: Places, x: pl.Series, y: pl.Series) -> Places:
    """Marks rows like 10.212.345 or 10221 among degrees: a spreadsheet took the point away."""
    large = (np.abs(places.x) > 360) | (np.abs(places.y) > 360)
    if not large.any():
        return places
    sound = (np.abs(places.x) <= 180) & (np.abs(places.y) <= 90)
    sound &= (places.x != np.round(places.x)) | (places.y != np.round(places.y))
    if not sound.any():
        return places
    rows = np.flatnonzero(large & (np.abs(places.x) != np.abs(places.y)))
    near, grouped = np.ones(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
    for values, cells in ((places.x, x), (places.y, y)):
        near &= _would_fit(values[rows], values[sound])
        text = cells.gather(rows).cast(pl.String)
        grouped |= text.str.contains(_TWICE_GROUPED).fill_null(False).to_numpy()
    lost = np.zeros(len(large), dtype=bool)
    lost[rows[near | grouped]] = True
    # If most of the rest are still too large, the file is in metres after all.
    if (large & ~lost).sum() > max(lost.sum(), sound.sum()):
        return places
    blanked = np.where(lost, np.nan, places.x), np.where(lost, np.nan, places.y)
    return replace(places, x=blanked[0], y=blanked[1], lost_point=lost)


def _would_fit(values: Floats, sound: Floats) -> Mask:
    """Whether each value, with a point put back somewhere, lies near the sound ones."""
    low, high = sound.min() - _NEARBY_DEGREES, sound.max() + _NEARBY_DEGREES
    fits = np.abs(values) <= 360
    is_whole = values == np.round(values)
    for digits in range(3, 16):
        restored = values / 10.0**digits
        fits |= is_whole & (restored >= low) & (restored <= high) & (np.abs(restored) >= 1)
    return fits


def in_wgs84(
    places: Places, cells: Mapping[str, pl.Series], crs: str | None, label: str, notices: list[str]
) -> Places:
    """Each row from the system that it states itself, and the others from `crs`."""
    x, y = places.x, places.y
    stated = np.zeros(len(x), dtype=bool)
    if "system" not in cells:
        _require_one_zone(cells.get("zone"), crs, ~stated)
        return in_degrees(places, crs, label, notices)
    longitude, latitude, unknown = x.copy(), y.copy(), stated.copy()
    is_small = (np.abs(x) <= 360) & (np.abs(y) <= 360)
    given = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
    converted = 0
    for system, rows in datums.rows_by_system(cells["system"], is_small):
        rows = rows[given[rows]]
        if system is None:
            unknown[rows] = True
        elif system != datums.WGS84 or crs:
            from nichecraft.geo.crs import LONLAT, same_crs, transform

            longitude[rows], latitude[rows] = transform(x[rows], y[rows], system, LONLAT)
            stated[rows] = True
            if not same_crs(system, LONLAT):
                converted += len(rows)
    if converted:
        notices.append(
            f"In {label}, {agreeing(converted, 'row', 'were')} converted to WGS 84 from the "
            f"system that column '{cells['system'].name}' states."
        )
    _require_one_zone(cells.get("zone"), crs, ~stated)
    others = replace(places, x=np.where(stated, np.nan, x), y=np.where(stated, np.nan, y))
    others = in_degrees(others, crs, label, notices)
    decimals = others.decimals
    if decimals is not None:
        decimals = decimals.set(pl.Series(stated & ~is_small), None)
    return replace(
        others,
        x=np.where(stated, longitude, others.x),
        y=np.where(stated, latitude, others.y),
        decimals=decimals,
        unknown_datum=None if crs else unknown,
    )


def _require_one_zone(cells: pl.Series | None, crs: str | None, rows: Mask) -> None:
    if cells is None or not crs:
        return
    from nichecraft.geo.crs import crs_label, parse_crs

    if not (zone := parse_crs(crs).utm_zone):
        return
    texts = tidy(cells.filter(pl.Series(rows)).unique()).drop_nulls()
    found = [re.fullmatch(r"([0-9]{1,2})(\.0)? ?[A-Za-z]?", text) for text in texts]
    stated, own = {int(one[1]) for one in found if one}, int(zone[:-1])
    # Zones far from the CRS's own are of some other kind, such as a reserve's.
    if all(found) and stated - {own} and all(abs(number - own) <= 5 for number in stated):
        raise InputError.of(
            "several_zones",
            "Column '{name}' gives UTM zones {zones}, but {crs} is zone {own}. Add a column "
            "'epsg' with each row's code, or `reading.ignore={name}` if the coordinates are "
            "all in zone {own}.",
            name=cells.name,
            zones=listing(sorted(stated)),
            crs=crs_label(crs),
            own=own,
        )


def footprint_radii(cells: Mapping[str, pl.Series], crs: str | None, notices: list[str]) -> Floats:
    """How far each row's footprint reaches in metres, or NaN where that cannot be known."""
    shapes = cells["footprint"]
    plain = places_from_geometry(shapes, None)
    assert plain.radius_m is not None
    is_small = (np.abs(plain.x) <= 360) & (np.abs(plain.y) <= 90)
    radii = np.where(is_small, plain.radius_m, np.nan)
    unsettled = ~is_small & ~np.isnan(plain.radius_m)
    for role in ("footprint_system", "system"):
        if role not in cells or not unsettled.any():
            continue
        for system, rows in datums.rows_by_system(cells[role], is_small):
            if system and len(rows := rows[unsettled[rows]]):
                radii[rows] = places_from_geometry(shapes.gather(rows), system).radius_m
                unsettled[rows] = False
    if unsettled.any() and _is_projected(crs):
        radii[unsettled] = places_from_geometry(shapes.filter(unsettled), crs).radius_m
    elif unsettled.any():
        notices.append(
            f"{unsettled.sum():,} footprints in column '{shapes.name}' are not in degrees, and no "
            "known footprintSRS says what they are in, so they give no uncertainty."
        )
    return radii
