"""The layers, moved about beneath a study's rows.

Records and effort stay where they are, so their clustering is kept exactly, and only their tie to
the predictors is broken (after Lotwick and Silverman 1982; Mrkvička et al. 2021).
"""

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo.sphere import LocalPlane
from nichecraft.sample import Sample
from nichecraft.sampling.area import disjunct_clusters

_SIDE, _SMOOTHING = 128, 0.8
# In steps of the lattice. Further from any known place is a gap, not the space between them.
_WIDEST_SPACING = 8
# Less ground than this would only be shifted onto itself.
_LEAST_ROWS = 30


class _Region:
    """One stretch of ground, as a lattice that names the nearest known row at every point."""

    def __init__(self, rows: Ints, places: Floats) -> None:
        xy = np.column_stack(LocalPlane.around(*places.T).project(*places.T))
        # Along its own axes, a long thin region fills more of its lattice.
        xy = xy @ np.linalg.eigh(np.cov(xy.T, ddof=0))[1]
        xy = (xy - xy.min(axis=0)) * (_SIDE - 1) / max(np.ptp(xy, axis=0).max(), 1.0)
        self.rows, self.points = rows, np.rint(xy).astype(np.int64)
        apart, self.nearest = self.nearest_of(np.ones(len(rows), dtype=bool))
        self.spacing = float(apart[apart < _WIDEST_SPACING].mean())
        self._is_gap = (apart > 2 * self.spacing + 1).ravel()
        self._position = (xy - xy.mean(axis=0)) @ [1, 1j]

    def nearest_of(self, some: Mask) -> tuple[Floats, Ints]:
        """For each point of the lattice, the steps to the nearest of some rows, and that row."""
        from scipy.ndimage import distance_transform_edt

        known = np.full(self.points.max(axis=0) + 1, -1, dtype=np.int32)
        known[*self.points[some].T] = self.rows[some]
        apart, source = distance_transform_edt(known < 0, return_indices=True)
        return apart, known[*source]

    def shifted(self, rows: Ints, count: int, rng: np.random.Generator) -> Ints:
        """Some of its rows by shifts: the point of the lattice that comes to lie under each."""
        position = self._position[self.rows.searchsorted(rows), None]
        first, second = (self._moved(position, count, rng) for _ in range(2))
        return np.where(self._is_gap[first], second, first)

    def _moved(self, position: Floats, count: int, rng: np.random.Generator) -> Ints:
        mirrored, turn, across, down = rng.random((4, count))
        moved = np.where(mirrored < 0.5, position, position.conj()) * np.exp(2j * np.pi * turn)
        width, height = self.nearest.shape
        col = _reflected(moved.real + across * width, width)
        return col * height + _reflected(moved.imag + down * height, height)


class Shifts:
    """Values at known places, and what they would be with the layers shifted.

    Each separate region is turned, mirrored and moved on its own. Ground beyond its edges mirrors
    that inside, since wrapping round would add cliffs that real layers lack. Rows that land on
    the sea or another gap get a second shift, and after that the nearest values. Rows without
    places take those of any other row.

    Steps between the known places would make shifted layers rougher than real ones, so that
    clusters fit them less well. `smooth` evens them out; it does not suit class codes.

    Dated layers move in space, and never in time. A row gets what is usual where it lands, and the
    departure from that of the nearest row of its own period.
    """

    def __init__(self, known: Sample, values: Floats, smooth: bool) -> None:
        from scipy.ndimage import gaussian_filter

        self._count, self._regions = len(known), list[_Region]()
        if known.has_places:
            cluster = disjunct_clusters(known.centre)
            for label in np.unique(cluster):
                rows = np.flatnonzero(cluster == label)
                if len(rows) >= _LEAST_ROWS:
                    self._regions.append(_Region(rows, known.centre[rows]))
        parts, usual = [values], values
        self._period = np.unique(known.period, return_inverse=True)[1]
        self._departures, self._of_period = values.copy(), list[Ints]()
        if known.is_dated:
            totals = np.transpose([np.bincount(self._period, column) for column in values.T])
            means = totals / np.bincount(self._period)[:, None]
            usual = (values - means[self._period] if smooth else 0 * values).astype(values.dtype)
        for region in self._regions:
            image = usual[region.nearest]
            if smooth:
                image = gaussian_filter(
                    image, _SMOOTHING * region.spacing, truncate=2.5, axes=(0, 1)
                )
            parts.append(image.reshape(-1, values.shape[1]))
            if known.is_dated:
                self._departures[region.rows] -= image[*region.points.T]
                nearest = np.zeros((self._period.max() + 1, region.nearest.size), np.int32)
                for period in np.unique(own := self._period[region.rows]):
                    nearest[period] = region.nearest_of(own == period)[1].ravel()
                self._of_period.append(nearest)
        self._values, self._starts = np.vstack(parts), np.cumsum([len(part) for part in parts])

    @property
    def keeps_clustering(self) -> bool:
        """False if the values are only shuffled among the rows."""
        return bool(self._regions)

    def draw(self, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
        """Some of the known rows, by shifts, by columns of the values."""
        source = rng.integers(self._count, size=(len(rows), count))
        departing = []
        for number, region in enumerate(self._regions):
            inside = np.isin(rows, region.rows)
            points = region.shifted(rows[inside], count, rng)
            source[inside] = self._starts[number] + points
            if self._of_period:
                own = self._period[rows[inside], None]
                departing.append((inside, self._of_period[number][own, points]))
        values = self._values.take(source, axis=0)
        for inside, alike in departing:
            values[inside] += self._departures[alike]
        return values


def _reflected(position: Floats, side: int) -> Ints:
    step = np.floor(position).astype(np.int64)
    step -= step // (2 * side) * (2 * side)  # vectorised, as `%` is not
    return np.minimum(step, 2 * side - 1 - step)
