"""The calibration area: where the species could have been recorded (Barve et al. 2011)."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo.neighbours import clumps
from nichecraft.geo.sphere import metres_of, unit_vectors
from nichecraft.sampling.area_pieces import Hull, Piece
from nichecraft.storage import Stored

# A gap parts two clusters if it is very wide, or if it is wide and rivals their own size.
_WIDE_GAP_M, _VERY_WIDE_GAP_M = 500_000, 2_000_000
_BUFFER_SHARE, _WIDEST_BUFFER_M, _LEAST_BUFFER_CELLS = 0.2, 500_000, 5
_MOST_LINKED_PLACES = 1000
_LATTICE_POINTS, _GOLDEN = 100_000, (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Area(Stored, kind="area"):
    pieces: tuple[Piece, ...]
    description: str
    outside: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """The longitude and latitude of presences that a mask or a drawn polygon leaves out."""

    def contains(self, longitude: Floats, latitude: Floats) -> Mask:
        inside = np.zeros(np.shape(longitude), dtype=bool)
        for piece in self.pieces:
            inside |= piece.contains(longitude, latitude)
        return inside

    def outlines(self) -> list[Floats]:
        """Rings of longitude and latitude, with vertices close enough to follow any projection."""
        return [ring for piece in self.pieces for ring in piece.outlines()]

    @cached_property
    def area_km2(self) -> float:
        """Land and sea alike, counted on a fine lattice: good to about three digits."""
        steps = np.arange(_LATTICE_POINTS) + 0.5
        lattice = np.column_stack([steps / _LATTICE_POINTS, steps * _GOLDEN % 1])
        return sum(
            piece.target_m2 / 1e6 * float(self._throw(index, lattice)[2].mean())
            for index, piece in enumerate(self.pieces)
        )

    def random_places(self, attempts: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Up to `attempts` places, uniform over the area, in random order."""
        sizes = np.array([piece.target_m2 for piece in self.pieces])
        source = rng.choice(len(sizes), attempts, p=sizes / sizes.sum())
        uniform = rng.random((attempts, 2))
        longitude, latitude = np.empty((2, attempts))
        kept = np.empty(attempts, dtype=bool)
        for index in range(len(sizes)):
            own = source == index
            longitude[own], latitude[own], kept[own] = self._throw(index, uniform[own])
        return longitude[kept], latitude[kept]

    def _throw(self, index: int, uniform: Floats) -> tuple[Floats, Floats, Mask]:
        longitude, latitude, kept = self.pieces[index].throw(uniform)
        for earlier in self.pieces[:index]:  # an overlap must not count twice
            kept[kept] = ~earlier.contains(longitude[kept], latitude[kept])
        return longitude, latitude, kept


def area_around(places: Floats, cell_m: float) -> Area:
    """A buffered hull round each disjunct cluster of places, the buffer scaled to its spread."""
    cluster = disjunct_clusters(places)
    hulls = [Hull.of(places[cluster == label]) for label in np.unique(cluster)]
    spans = [hull.span_m for hull in hulls]
    widths = [
        max(
            min(_BUFFER_SHARE * max(span, max(spans) / 4), _WIDEST_BUFFER_M),
            _LEAST_BUFFER_CELLS * cell_m,
        )
        for span in spans
    ]
    pieces = tuple(hull.widened(width) for hull, width in zip(hulls, widths, strict=True))
    width = f"{float(f'{max(widths) / 1000:.2g}'):,g} km"
    if len(pieces) == 1:
        return Area(pieces, f"the hull of the records, widened by {width}")
    return Area(
        pieces, f"hulls round {len(pieces)} separate clusters of records, widened by up to {width}"
    )


def disjunct_clusters(places: Floats) -> Ints:
    """A label for each place. Single linkage, stopped at the gaps that part ranges."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist, squareform

    # Clusters are hundreds of kilometres apart, so one place can stand for its neighbours.
    first, member = clumps(places, 50_000, _MOST_LINKED_PLACES)
    label = np.arange(len(first))
    if len(first) == 1:
        return label[member]
    distances = metres_of(pdist(unit_vectors(*places[first].T)))
    between = squareform(distances)
    members = [[index] for index in label]
    for left, right, gap, _ in linkage(distances, "single"):
        sides = members[int(left)], members[int(right)]
        members.append(sides[0] + sides[1])
        if gap > _VERY_WIDE_GAP_M:
            break
        if gap <= _WIDE_GAP_M or gap < max(between[np.ix_(side, side)].max() for side in sides) / 2:
            label[members[-1]] = label[members[-1][0]]
    return label[member]
