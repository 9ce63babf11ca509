"""Nearest neighbours on the sphere. Places are rows of longitude and latitude."""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.sphere import EARTH_RADIUS_M, metres_of, unit_vectors


def nearest(places: Floats, targets: Floats) -> tuple[Floats, Ints]:
    """For each place, the metres to the nearest target and that target's row."""
    return _kth_nearest(places, targets, 1)


def nearest_other(places: Floats) -> Floats:
    """The metres from each place to the nearest of the others."""
    return _kth_nearest(places, places, 2)[0]


def nearest_few(places: Floats, targets: Floats, count: int) -> Ints:
    """For each place, the rows of that many nearest targets."""
    from scipy.spatial import KDTree

    tree = KDTree(unit_vectors(*targets.T))
    return np.asarray(tree.query(unit_vectors(*places.T), range(1, count + 1))[1])


def _kth_nearest(places: Floats, targets: Floats, rank: int) -> tuple[Floats, Ints]:
    from scipy.spatial import KDTree

    chord, row = KDTree(unit_vectors(*targets.T)).query(unit_vectors(*places.T), [rank])
    return metres_of(chord[:, 0]), np.asarray(row[:, 0])


def clumps(places: Floats, metres: float, most: int | None = None) -> tuple[Ints, Ints]:
    """Places grouped in cubes about `metres` wide, or wider until there are at most `most` groups.

    Returns the first row of each group, and each row's group.
    """
    # Measured from the first place, so that the groups do not depend on the prime meridian.
    vectors = EARTH_RADIUS_M * unit_vectors(places[:, 0] - places[0, 0], places[:, 1])
    metres = max(metres, 2 * EARTH_RADIUS_M / 2**20)
    while True:
        keys = np.rint(vectors / metres).astype(np.int64) @ np.array([2**42, 2**21, 1])
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        if most is None or len(first) <= most:
            return first, group
        metres *= max(1.2, (len(first) / most) ** 0.4)
