"""Tests on distances, in time that grows only in step with the number of records."""

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.geo.sphere import METRES_PER_DEGREE, chord_of, distance_m, unit_vectors

FEWEST_PLACES = 7
_ISOLATED_M = 1e6
_PAIRS_AT_ONCE = 1 << 18
_SAME_PLACE = 1 - 1e-15


def nearest_within(longitude: Floats, latitude: Floats, points: Floats, metres: float) -> Floats:
    """The distance to the nearest of `points`, or infinity where that is more than `metres`."""
    x, y = points[np.argsort(points[:, 1])].T
    reach = metres / METRES_PER_DEGREE
    nearest = np.full(len(longitude), np.inf, dtype=np.float32)
    rows = np.flatnonzero(
        _cells_in_reach(x, y, reach)[_cell(latitude + 90), _cell(longitude + 180)]
    )
    # Each place walks up through the few points in its own band of latitude.
    at = np.searchsorted(y, latitude[rows] - reach)
    y = np.append(y, np.inf)
    while (live := y[at] <= latitude[rows] + reach).any():
        rows, at = rows[live], at[live]
        apart = distance_m(longitude[rows], latitude[rows], x[at], y[at])
        nearest[rows] = np.minimum(nearest[rows], np.where(apart <= metres, apart, np.inf))
        at += 1
    return nearest


def _cell(degrees: Floats) -> np.ndarray:
    return (degrees * 4).astype(np.int16)


def _cells_in_reach(x: Floats, y: Floats, reach: float) -> Mask:
    cells = np.zeros((721, 1441), dtype=bool)
    wide = reach / np.cos(np.radians(np.minimum(np.abs(y) + reach, 90)))
    round_the_back = np.abs(x) + wide >= 180
    west = _cell(np.where(round_the_back, 0, x + 180 - wide))
    east = _cell(np.where(round_the_back, 360, x + 180 + wide))
    south, north = (_cell(np.clip(y + 90 + shift, 0, 180)) for shift in (-reach, reach))
    for s, n, w, e in np.column_stack([south, north + 1, west, east + 1]).tolist():
        cells[s:n, w:e] = True
    return cells


def far_from_the_rest(longitude: Floats, latitude: Floats, rule: str, most: int) -> Mask | None:
    """Geographic outliers of one species, or None if it has too few places to tell.

    Up to `most` records the rule is exact. Beyond, a random `most` of them stand for the rest.
    """
    places = longitude + 1j * latitude
    if len(np.unique(places[:50])) < FEWEST_PLACES and (len(np.unique(places)) < FEWEST_PLACES):
        return None
    if rule == "distance":
        from scipy.spatial import KDTree

        distinct, back = np.unique(places, return_inverse=True)
        vectors = unit_vectors(distinct.real, distinct.imag)
        return (KDTree(vectors).query(vectors, k=2)[0][:, 1] > chord_of(_ISOLATED_M))[back]
    vectors = unit_vectors(longitude, latitude)
    chosen = np.random.default_rng(0).choice(len(places), min(most, len(places)), replace=False)
    sample = vectors[chosen]
    means = _mean_arcs(sample, sample)
    low, middle, high = np.quantile(means, [0.25, 0.5, 0.75])
    if rule == "mad":
        limit = middle + 5 * 1.4826 * np.median(np.abs(means - middle))
    else:
        limit = high + 5 * (high - low)
    # By the triangle inequality, places close to the most central one cannot pass the limit.
    centre = means.argmin()
    others = 1 - np.unique(places[chosen], return_counts=True)[1].max() / len(chosen)
    bound = np.arccos(np.clip(vectors @ sample[centre], -1, 1)) + means[centre]
    suspects = np.flatnonzero(bound > limit * others)
    far = np.zeros(len(places), dtype=bool)
    far[suspects] = _mean_arcs(vectors[suspects], sample) > limit * (1 + 1e-9)
    return far


def _mean_arcs(vectors: Floats, sample: Floats) -> Floats:
    means = np.empty(len(vectors))
    size = max(1, _PAIRS_AT_ONCE // len(sample))
    for start in range(0, len(vectors), size):
        cosines = vectors[start : start + size] @ sample.T
        apart = cosines < _SAME_PLACE
        arcs = np.arccos(cosines.clip(-1, 1, out=cosines), out=cosines)
        means[start : start + size] = (arcs * apart).sum(axis=1) / apart.sum(axis=1).clip(1)
    return means
