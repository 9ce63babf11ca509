"""The calibration area: where the species could have been recorded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo.sphere import EARTH_RADIUS_M, LocalPlane, metres_of, unit_vectors
from nichecraft.storage import Stored

# A gap parts two clusters if it is very wide, or if it is wide and rivals their own size.
_WIDE_GAP_M, _VERY_WIDE_GAP_M = 500_000, 2_000_000
_BUFFER_SHARE, _WIDEST_BUFFER_M, _LEAST_BUFFER_CELLS = 0.2, 500_000, 5
_MOST_LINKED_PLACES = 1500


@dataclass(frozen=True, eq=False)
class Piece(Stored, kind="area_piece"):
    """A polygon in an equal-area plane of its own."""

    plane: LocalPlane
    wkb: Ints

    @classmethod
    def of(cls, plane: LocalPlane, polygon: shapely.Geometry) -> "Piece":
        return cls(plane, np.frombuffer(shapely.to_wkb(polygon), dtype=np.uint8))

    @cached_property
    def polygon(self) -> shapely.Geometry:
        polygon = shapely.from_wkb(self.wkb.tobytes())
        shapely.prepare(polygon)
        return polygon

    def contains(self, longitude: Floats, latitude: Floats) -> Mask:
        with np.errstate(invalid="ignore"):
            return shapely.contains_xy(self.polygon, *self.plane.project(longitude, latitude))


@dataclass(frozen=True, eq=False)
class Area(Stored, kind="area"):
    pieces: tuple[Piece, ...]
    description: str

    def contains(self, longitude: Floats, latitude: Floats) -> Mask:
        inside = np.zeros(np.shape(longitude), dtype=bool)
        for piece in self.pieces:
            inside |= piece.contains(longitude, latitude)
        return inside

    def outlines(self) -> list[Floats]:
        """Rings of longitude and latitude, with vertices close enough to follow any projection."""
        return [
            np.column_stack(piece.plane.unproject(*shapely.get_coordinates(ring).T))
            for piece in self.pieces
            for ring in shapely.get_rings(
                shapely.get_parts(piece.polygon.segmentize(piece.polygon.length / 400))
            )
        ]

    def random_places(self, attempts: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Up to `attempts` places, uniform over the area, in random order."""
        boxes = np.array([piece.polygon.bounds for piece in self.pieces])
        sizes = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        source = rng.choice(len(boxes), attempts, p=sizes / sizes.sum())
        x, y = rng.uniform(boxes[source, :2], boxes[source, 2:]).T
        place, kept = np.empty((2, attempts)), np.hypot(x, y) < 2 * EARTH_RADIUS_M
        for index, piece in enumerate(self.pieces):
            own = source == index
            place[:, own] = piece.plane.unproject(x[own], y[own])
            kept[own] &= shapely.contains_xy(piece.polygon, x[own], y[own])
        for index, piece in enumerate(self.pieces[:-1]):  # an overlap must not count twice
            later = kept & (source > index)
            kept[later] = ~piece.contains(*place[:, later])
        return place[0, kept], place[1, kept]


def area_around(places: Floats, cell_m: float) -> Area:
    """A buffered hull round each disjunct cluster of places, the buffer scaled to its spread."""
    cluster = disjunct_clusters(places)
    hulls = [_hull(places[cluster == label]) for label in np.unique(cluster)]
    spans = [2 * shapely.minimum_bounding_radius(hull) for _, hull in hulls]
    widths = [
        max(
            min(_BUFFER_SHARE * max(span, max(spans) / 4), _WIDEST_BUFFER_M),
            _LEAST_BUFFER_CELLS * cell_m,
        )
        for span in spans
    ]
    pieces = [
        Piece.of(plane, hull.buffer(w)) for (plane, hull), w in zip(hulls, widths, strict=True)
    ]
    width = f"{float(f'{max(widths) / 1000:.2g}'):,g} km"
    if len(pieces) == 1:
        return Area(tuple(pieces), f"the hull of the records, widened by {width}")
    description = (
        f"hulls round {len(pieces)} separate clusters of records, widened by up to {width}"
    )
    return Area(tuple(pieces), description)


def disjunct_clusters(places: Floats) -> Ints:
    """A label for each place. Single linkage, stopped at the gaps that part ranges."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist, squareform

    vectors = unit_vectors(*places.T)
    # Clusters are hundreds of kilometres apart, so one place can stand for its neighbours.
    for step in 50_000 * 1.5 ** np.arange(20) / EARTH_RADIUS_M:
        keys = np.rint(unit_vectors(places[:, 0] - places[0, 0], places[:, 1]) / step) @ [
            1e6,
            1e3,
            1,
        ]
        _, first, member = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) <= _MOST_LINKED_PLACES:
            break
    label = np.arange(len(first))
    if len(first) == 1:
        return label[member]
    distances = metres_of(pdist(vectors[first]))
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


def _hull(places: Floats) -> tuple[LocalPlane, shapely.Geometry]:
    plane = LocalPlane.around(*places.T)
    points = np.column_stack(plane.project(*places.T))
    # A line through the points has their hull, and is far cheaper to build than a multipoint.
    return plane, shapely.linestrings(np.vstack([points, points[:1]])).convex_hull
