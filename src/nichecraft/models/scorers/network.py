"""The scorer of a rectified network on the ranks of the predictors."""

from collections import defaultdict
from collections.abc import Iterable
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import aligned_empty, kernel
from nichecraft.models.scorers.additive import Additive
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Blend, Combined
from nichecraft.models.scorers.lanes import (
    LANES,
    in_every_lane,
    lanes_at,
    padded,
    plus_product,
    rectified,
    store_lanes,
)
from nichecraft.models.scorers.perceptron import logistic_in_place
from nichecraft.storage import Stored

# Rows of a power of two would compete for the same lines of the cache.
_CHUNK = 127 * LANES


@dataclass(frozen=True, eq=False)
class Ranks(Stored, kind="ranks"):
    """Features that are each a sum of ramps in one predictor: its rank, or a class indicator.

    A ramp adds `slope * (x - low)` between `low` and `high`. One with no width adds `slope` where
    x equals `low`.
    """

    predictors: int
    ramps: Ints
    """Per ramp: its feature and its predictor."""
    shapes: Floats
    """Per ramp: low, high, slope; float32."""
    bases: Floats
    """Per feature, its value below all of its ramps; float32."""

    def __post_init__(self) -> None:
        types = [part.dtype for part in (self.ramps, self.shapes, self.bases)]
        self.require(types == [np.int64, np.float32, np.float32], "bad types")
        self.require(self.ramps.shape[1:] == (2,) and self.bases.ndim == 1, "bad shapes")
        self.require(self.shapes.shape == (len(self.ramps), 3), "ramps of unequal length")
        in_range = (self.ramps >= 0) & (self.ramps < [len(self.bases), self.predictors])
        self.require(in_range.all(), "bad index")

    def __call__(self, layers: Floats) -> Floats:
        """Features by cells, as float32."""
        features = np.repeat(self.bases[:, None], layers.shape[1], axis=1)
        _add_ramps(padded(layers, 1), self.ramps, self.shapes, features)
        return features


@dataclass(frozen=True, eq=False)
class Network(Stored, kind="network"):
    """A weighted sum of rectified units."""

    ranks: Ranks
    hidden: Floats
    """A row for each unit: its bias, then its weights; float32."""
    output: Floats

    def __post_init__(self) -> None:
        shape = len(self.output), len(self.ranks.bases) + 1
        self.require(self.hidden.shape == shape and self.output.ndim == 1, "layers do not fit")

    def __call__(self, layers: Floats) -> Floats:
        """Any layers after those that it was fitted on are passed over."""
        if len(layers) > self.ranks.predictors:
            layers = layers[: self.ranks.predictors]
        kin = _KIN.get({}).get(self)
        total = kin.total_of(self, layers) if kin else None
        return (self.totals(self.output[None], layers)[0] if total is None else total).astype(float)

    def totals(self, outputs: Floats, layers: Floats) -> Floats:
        """Its units, summed with each row of `outputs` as their weights; float32."""
        hidden, outputs = padded(self.hidden, 1), padded(outputs, 1)
        totals = np.empty((len(outputs), layers.shape[1]), dtype=np.float32)
        units = aligned_empty(len(hidden), LANES // 2).view(np.float32)
        for start in range(0, layers.shape[1], _CHUNK):
            features = self.ranks(padded(layers[:, start : start + _CHUNK], LANES))
            sums = np.empty((len(outputs), features.shape[1]), dtype=np.float32)
            _run_units(features, hidden, outputs, units, sums)
            totals[:, start : start + _CHUNK] = sums[:, : layers.shape[1] - start]
        return totals

    @cached_property
    def units_key(self) -> bytes:
        """Equal for networks that differ only in their `output`."""
        parts = self.ranks.ramps, self.ranks.shapes, self.ranks.bases, self.hidden
        return b"".join(part.tobytes() for part in parts)


@dataclass
class _Kin:
    """Networks with the same units, and their totals for the first layers that one is given."""

    networks: list[Network] = field(default_factory=list)
    scored: tuple[Floats, Floats] | None = None

    def total_of(self, network: Network, layers: Floats) -> Floats | None:
        if self.scored is None:
            outputs = np.array([one.output for one in self.networks])
            self.scored = layers, network.totals(outputs, layers)
        elif layers is not self.scored[0] and not np.array_equal(layers, self.scored[0]):
            return None
        return self.scored[1][self.networks.index(network)]


_KIN = ContextVar[dict[Network, _Kin]]("kin")


def sharing_units(scorers: Iterable[Scorer | Blend]) -> Context:
    """Run in this, scorers of one tile work out the units of their joint model once for all.

    No score changes. The layers must not be overwritten while it is in use.
    """
    groups = defaultdict[bytes, _Kin](_Kin)
    for scorer in scorers:
        for member in scorer.members if isinstance(scorer, Combined) else [scorer]:
            if isinstance(member, AdjustedNetwork):
                groups[member.network.units_key].networks.append(member.network)
    context = copy_context()
    context.run(
        _KIN.set, {one: kin for kin in groups.values() if kin.networks[1:] for one in kin.networks}
    )
    return context


@dataclass(frozen=True, eq=False)
class AdjustedNetwork(Scorer, kind="adjusted_network"):
    """The logistic of a network plus an additive model."""

    network: Network
    adjustment: Additive

    def __post_init__(self) -> None:
        self.require(self.network.ranks.predictors <= self.predictors, "too few predictors")

    @property
    def predictors(self) -> int:
        return self.adjustment.predictors

    def _score(self, layers: Floats) -> Floats:
        total = self.network(layers)
        total += self.adjustment.linear_predictor(layers)
        return logistic_in_place(total)


@kernel
def _add_ramps(layers: Floats, ramps: Ints, shapes: Floats, features: Floats) -> None:
    for ramp in range(len(ramps)):
        out, x = features[ramps[ramp, 0]], layers[ramps[ramp, 1]]
        low, high, slope = shapes[ramp, 0], shapes[ramp, 1], shapes[ramp, 2]
        if high > low:
            for i in range(len(out)):
                out[i] += slope * (min(max(x[i], low), high) - low)
        else:
            for i in range(len(out)):
                out[i] += slope * np.float32(x[i] == low)


@kernel
def _run_units(
    features: Floats, hidden: Floats, outputs: Floats, units: Floats, totals: Floats
) -> None:
    last = len(hidden) - 1
    for cell in range(0, features.shape[1], LANES):
        # Three units at a time fill the registers of a processor without AVX-512.
        for first in range(0, len(hidden), 3):
            i, j, k = (
                np.uint32(first),
                np.uint32(min(first + 1, last)),
                np.uint32(min(first + 2, last)),
            )
            a, b, c = (
                in_every_lane(hidden[i, 0]),
                in_every_lane(hidden[j, 0]),
                in_every_lane(hidden[k, 0]),
            )
            for feature in range(len(features)):
                x, column = lanes_at(features, feature, cell), np.uint64(feature + 1)
                a = plus_product(a, hidden[i, column], x)
                b = plus_product(b, hidden[j, column], x)
                c = plus_product(c, hidden[k, column], x)
            store_lanes(units, i, 0, rectified(a))
            store_lanes(units, j, 0, rectified(b))
            store_lanes(units, k, 0, rectified(c))
        for species in range(len(outputs)):
            total = in_every_lane(0)
            for unit in range(len(hidden)):
                total = plus_product(total, outputs[species, unit], lanes_at(units, unit, 0))
            store_lanes(totals, species, cell, total)
