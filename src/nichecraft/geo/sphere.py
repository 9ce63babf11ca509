"""Distances and directions on the sphere: right at any latitude and across the antimeridian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats
from nichecraft.storage import Stored

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180


def wrap_longitude(longitude: ArrayLike, west: float = -180.0) -> Floats:
    """Longitudes moved by whole turns into `[west, west + 360)`; those inside stay exact."""
    longitude = np.asarray(longitude, dtype=np.float64)
    return longitude - 360 * np.floor((longitude - west) / 360)


def unit_vectors(longitude: ArrayLike, latitude: ArrayLike) -> Floats:
    """Places as rows of x, y, z. A k-d tree on these finds true nearest neighbours."""
    (east, outward), (up, ring) = _sine_and_cosine(longitude), _sine_and_cosine(latitude)
    vectors = np.empty((*np.broadcast_shapes(east.shape, up.shape), 3))
    vectors[..., 0], vectors[..., 1], vectors[..., 2] = ring * outward, ring * east, up
    return vectors


def _sine_and_cosine(degrees: ArrayLike) -> tuple[Floats, Floats]:
    """From the tangent of half the angle, which takes a fraction of the time."""
    tangent = np.tan(np.multiply(degrees, np.pi / 360, dtype=np.float64))
    twice_squared_cosine = 2 / (1 + tangent * tangent)
    return tangent * twice_squared_cosine, twice_squared_cosine - 1


def lonlat_of(vectors: Floats) -> tuple[Floats, Floats]:
    """The places that vectors of any length point at."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def chord_of(metres: ArrayLike) -> Floats:
    """The straight distance between the unit vectors of places `metres` apart."""
    return 2 * np.sin(np.minimum(np.asarray(metres) / (2 * EARTH_RADIUS_M), np.pi / 2))


def metres_of(chord: ArrayLike) -> Floats:
    """The inverse of `chord_of`."""
    return 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(np.asarray(chord) / 2, 1.0))


def distance_m(lon1: ArrayLike, lat1: ArrayLike, lon2: ArrayLike, lat2: ArrayLike) -> Floats:
    """Great-circle distance."""
    return metres_of(np.linalg.norm(unit_vectors(lon1, lat1) - unit_vectors(lon2, lat2), axis=-1))


def bearing_to(lon1: float, lat1: float, lon2: float, lat2: float) -> float:
    """The way from the first place to the second, in degrees clockwise from north."""
    east, north = LocalPlane(lon1, lat1).project(lon2, lat2)
    return float(np.degrees(np.arctan2(east, north)) % 360)


def destination(
    longitude: ArrayLike, latitude: ArrayLike, bearing: ArrayLike, metres: ArrayLike
) -> tuple[Floats, Floats]:
    """Where one arrives after `metres` along `bearing`, in degrees clockwise from north."""
    lat, heading = np.radians(latitude), np.radians(bearing)
    arc = np.asarray(metres) / EARTH_RADIUS_M
    sine = np.sin(lat) * np.cos(arc) + np.cos(lat) * np.sin(arc) * np.cos(heading)
    turn = np.arctan2(np.sin(heading) * np.sin(arc) * np.cos(lat), np.cos(arc) - np.sin(lat) * sine)
    return wrap_longitude(longitude + np.degrees(turn)), np.degrees(np.arcsin(sine.clip(-1, 1)))


@dataclass(frozen=True)
class LocalPlane(Stored, kind="local_plane"):
    """Metres east and north of a centre, in Lambert's azimuthal equal-area projection.

    It covers the whole globe but the antipode, so hulls and square blocks drawn in it need no
    special case at the antimeridian or the poles.
    """

    longitude: float
    latitude: float

    @classmethod
    def around(cls, longitude: ArrayLike, latitude: ArrayLike) -> "LocalPlane":
        lon, lat = lonlat_of(unit_vectors(longitude, latitude).reshape(-1, 3).mean(axis=0))
        return cls(float(lon), float(lat))

    def project(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        east, north, up = np.moveaxis(unit_vectors(longitude, latitude) @ self._axes.T, -1, 0)
        scale = EARTH_RADIUS_M * np.sqrt(2 / np.maximum(1 + up, 1e-12))
        return east * scale, north * scale

    def unproject(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        east, north = np.asarray(x) / EARTH_RADIUS_M, np.asarray(y) / EARTH_RADIUS_M
        chord_squared = np.minimum(east**2 + north**2, 4.0)
        shrink = np.sqrt(1 - chord_squared / 4)
        local = np.stack([east * shrink, north * shrink, 1 - chord_squared / 2], axis=-1)
        return lonlat_of(local @ self._axes)

    @cached_property
    def _axes(self) -> Floats:
        up = unit_vectors(self.longitude, self.latitude)
        east = unit_vectors(self.longitude + 90, 0.0)
        return np.stack([east, np.cross(up, east), up])
