"""Extra predictors that hold a model near the known range (Allouche et al. 2008; Mendes 2020).

They are learned from presences, so they must be fitted inside each training fold, and they do
not transfer to other times or regions.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import vector_kernel
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.geo.neighbours import clumps, nearest_other
from nichecraft.geo.sphere import (
    EARTH_RADIUS_M,
    LocalPlane,
    metres_of,
    unit_vectors,
    wrap_longitude,
)
from nichecraft.method_settings import Named
from nichecraft.sample import Sample
from nichecraft.storage import Stored

ConstraintMethod = Literal["xy", "min", "cml", "ker"]

MOST_EXACT_SITES = 400
"""Above this, sums take close neighbours together at their centroid."""
_BLOCK = 128
_KERNEL_REACH = 6.0  # in bandwidths
# arccos(x) / sqrt(1 - x) on 0 to 1, to eight digits (Abramowitz and Stegun 4.4.46).
_ARCCOS = (
    *(-0.0012624911, 0.0066700901, -0.0170881256, 0.0308918810),
    *(-0.0501743046, 0.0889789874, -0.2145988016, 1.5707963050),
)


@dataclass(frozen=True, eq=False)
class Constraint(Stored, kind="constraint"):
    method: ConstraintMethod
    meridian: float
    """Longitude runs on unbroken for half a turn either side of this."""
    sites: Ints
    """Where the training presences are."""
    sources: Floats
    """Their unit vectors, or those of clumps of them."""
    counts: Floats
    bandwidth_m: float
    low: float = 0.0
    span: float = 1.0

    def __post_init__(self) -> None:
        self.require(self.sources.shape == (len(self.counts), 3), "sources do not match counts")

    @property
    def rule(self) -> "ConstraintRule":
        return ConstraintRule.called(self.method)()

    @property
    def names(self) -> tuple[str, ...]:
        return self.rule.layers

    def at(self, longitude: ArrayLike, latitude: ArrayLike) -> Floats:
        """Layers by places. Distances and densities span 0 to 1 over the training area."""
        with np.errstate(invalid="ignore"):
            return self.rule.at(self, np.ravel(longitude), np.ravel(latitude))

    def for_training(self, rows: Sample) -> Floats:
        """Layers by rows, in which no site sees its own presence.

        Otherwise every presence would be at distance 0, which no new presence ever is.
        Background at an occupied site is treated alike.
        """
        layers, rule = self.at(*rows.centre.T), self.rule
        if isinstance(rule, Nearness):
            own = np.isin(rows.site, self.sites)
            layers[:, own] = self.scaled(rule.to_others(self, unit_vectors(*rows.centre[own].T)))
        return layers

    def scaled(self, raw: Floats) -> Floats:
        return ((raw - self.low) / self.span if self.span else raw * 0)[None]

    def sums(self, vectors: Floats) -> Floats:
        sums = np.zeros(len(vectors))
        bandwidth = self.bandwidth_m / EARTH_RADIUS_M
        places = np.ascontiguousarray(vectors.T)
        _sum_over(places, self.sources, self.counts, bandwidth, np.empty(_BLOCK), sums)
        return sums

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.sources)


class ConstraintRule(Named, family="spatial constraint"):
    """Its sentence ends "the models were also given ..."."""

    layers: tuple[str, ...]

    @abstractmethod
    def fitted(self, unfitted: Constraint, sites: Sample, background: Sample) -> Constraint: ...

    @abstractmethod
    def at(self, constraint: Constraint, longitude: Floats, latitude: Floats) -> Floats: ...


class Coordinates(ConstraintRule, name="xy"):
    title = "Coordinates (xy)"
    sentence = "longitude and latitude"
    layers = ("msdm_lon", "msdm_lat")

    def fitted(self, unfitted: Constraint, sites: Sample, background: Sample) -> Constraint:
        return unfitted

    def at(self, constraint: Constraint, longitude: Floats, latitude: Floats) -> Floats:
        return np.stack([wrap_longitude(longitude, constraint.meridian - 180), latitude])


class Nearness(ConstraintRule):
    """A measure of how near a place is to the occupied sites."""

    is_sum = True

    @abstractmethod
    def to_all(self, constraint: Constraint, vectors: Floats) -> Floats: ...

    @abstractmethod
    def to_others(self, constraint: Constraint, vectors: Floats) -> Floats:
        """The same at occupied sites, each without itself."""

    def bandwidth_m(self, places: Floats) -> float:
        return 0.0

    def fitted(self, unfitted: Constraint, sites: Sample, background: Sample) -> Constraint:
        places, bandwidth = sites.centre, self.bandwidth_m(sites.centre)
        sources, counts = unit_vectors(*places.T), np.ones(len(places))
        if self.is_sum and len(places) > MOST_EXACT_SITES:
            _, clump = clumps(places, bandwidth / 5, None if bandwidth else MOST_EXACT_SITES)
            counts = np.bincount(clump).astype(np.float64)
            sources = np.column_stack([np.bincount(clump, axis) for axis in sources.T])
            sources /= np.linalg.norm(sources, axis=1, keepdims=True)
        unscaled = replace(
            unfitted, sites=sites.site, sources=sources, counts=counts, bandwidth_m=bandwidth
        )
        raw = unscaled.at(*np.vstack([places, background.centre]).T)
        span = float(np.ptp(raw)) if np.ptp(raw) > 1e-7 * raw.max() else 0.0
        return replace(unscaled, low=float(raw.min()), span=span)

    def at(self, constraint: Constraint, longitude: Floats, latitude: Floats) -> Floats:
        known = np.isfinite(longitude + latitude)
        raw = np.full(len(known), np.nan)
        raw[known] = self.to_all(constraint, unit_vectors(longitude[known], latitude[known]))
        return constraint.scaled(raw)


class NearestDistance(Nearness, name="min"):
    title = "Nearest distance (min)"
    sentence = "the distance to the nearest training presence"
    layers = ("msdm_min",)
    is_sum = False

    def to_all(self, constraint: Constraint, vectors: Floats) -> Floats:
        return metres_of(constraint.tree.query(vectors)[0])

    def to_others(self, constraint: Constraint, vectors: Floats) -> Floats:
        return metres_of(constraint.tree.query(vectors, [2])[0][:, 0])


class SummedDistance(Nearness, name="cml"):
    title = "Summed distance (cml)"
    sentence = "the summed distance to the training presences"
    layers = ("msdm_cml",)
    own_share = 0.0
    """What a site adds to the sum at its own place."""

    def to_all(self, constraint: Constraint, vectors: Floats) -> Floats:
        return constraint.sums(vectors) * EARTH_RADIUS_M

    def to_others(self, constraint: Constraint, vectors: Floats) -> Floats:
        sites = len(constraint.sites)
        return (self.to_all(constraint, vectors) - self.own_share) * sites / (sites - 1)


class KernelDensity(SummedDistance, name="ker"):
    title = "Density of records (ker)"
    sentence = "the kernel density of the training presences"
    layers = ("msdm_ker",)
    own_share = 1.0

    def bandwidth_m(self, places: Floats) -> float:
        """The widest gap from a site to its nearest neighbour."""
        return max(float(nearest_other(places).max()), 1e-3)

    def to_all(self, constraint: Constraint, vectors: Floats) -> Floats:
        return constraint.sums(vectors)


def fit_constraint(method: ConstraintMethod, presences: Sample, background: Sample) -> Constraint:
    """`background`, which may be absences, only sets the scale."""
    rule = ConstraintRule.called(method)()
    if not (presences.has_places and background.has_places):
        raise InputError("A spatial constraint needs coordinates. Add them, or use none.")
    sites = presences[np.sort(np.unique(presences.site, return_index=True)[1])]
    if len(sites) < 2:
        raise TooFewRecords("a spatial constraint needs presences at 2 sites or more")
    meridian = LocalPlane.around(*sites.centre.T).longitude
    unfitted = Constraint(method, meridian, sites.site[:0], np.empty((0, 3)), np.empty(0), 0.0)
    return rule.fitted(unfitted, sites, background)


@vector_kernel
def _sum_over(
    places: Floats, sources: Floats, counts: Floats, bandwidth: float, arcs: Floats, sums: Floats
) -> None:
    """Add up arcs, or with a bandwidth their Gaussians. Polynomials stand in for arccos and exp,
    which would not vectorise."""
    for start in range(0, len(sums), _BLOCK):
        out = sums[start : start + _BLOCK]
        size = len(out)
        stop, mid = start + size, size // 2
        x, y, z = places[0, start:stop], places[1, start:stop], places[2, start:stop]
        spread = 0.0
        for i in range(size):
            spread = max(spread, (x[i] - x[mid]) ** 2 + (y[i] - y[mid]) ** 2 + (z[i] - z[mid]) ** 2)
        reach = (np.sqrt(spread) + _KERNEL_REACH * bandwidth) ** 2 if bandwidth else 5.0
        for s in range(len(counts)):
            u, v, w, count = sources[s, 0], sources[s, 1], sources[s, 2], counts[s]
            if (x[mid] - u) ** 2 + (y[mid] - v) ** 2 + (z[mid] - w) ** 2 > reach:
                continue
            for i in range(size):
                versine = ((x[i] - u) ** 2 + (y[i] - v) ** 2 + (z[i] - w) ** 2) / 2
                folded = min(versine, abs(2 - versine))
                ratio = 0.0
                for coefficient in _ARCCOS:
                    ratio = ratio * (1 - folded) + coefficient
                arc = np.sqrt(folded) * ratio
                arcs[i] = arc if versine <= 1 else np.pi - arc
            if not bandwidth:
                for i in range(size):
                    out[i] += count * arcs[i]
                continue
            for i in range(size):
                deviations = arcs[i] / bandwidth
                t = deviations * deviations / 128
                root = 1 - t * (1 - t / 2 * (1 - t / 3 * (1 - t / 4)))
                root = min(root, 1.0)
                for _ in range(6):
                    root *= root
                out[i] += count * root if deviations < _KERNEL_REACH else 0.0
