"""Nearest neighbours on the sphere. Places are rows of longitude and latitude."""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.sphere import metres_of, unit_vectors


def nearest(places: Floats, targets: Floats) -> tuple[Floats, Ints]:
    """For each place, the metres to the nearest target and that target's row."""
    return _kth_nearest(places, targets, 1)


def nearest_other(places: Floats) -> Floats:
    """The metres from each place to the nearest of the others."""
    return _kth_nearest(places, places, 2)[0]


def _kth_nearest(places: Floats, targets: Floats, rank: int) -> tuple[Floats, Ints]:
    from scipy.spatial import KDTree

    chord, row = KDTree(unit_vectors(*targets.T)).query(unit_vectors(*places.T), [rank])
    return metres_of(chord[:, 0]), np.asarray(row[:, 0])
