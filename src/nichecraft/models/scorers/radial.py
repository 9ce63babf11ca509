"""The scorer of the SVM and the Gaussian process: a weighted sum of Gaussian bumps."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.compiled import aligned_empty, vector_kernel
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.encoding import Encoding, in_chunks

Link = Literal["logistic", "probit"]
_BLOCK = 256
_GROUP = 4  # features taken in one pass over a block
_SUMMED_IN_SINGLE = 8  # bumps, before they join a total of 64 bits
_LOG2_E = 1.4426950408889634


@dataclass(frozen=True, eq=False)
class Radial(Scorer, kind="radial"):
    """`link(intercept + Σ weight · exp(−|features − centre|²))`."""

    encoding: Encoding
    centres: Floats
    """Features by centres."""
    weights: Floats
    intercept: float
    link: Link

    def __post_init__(self) -> None:
        self.require(self.link in get_args(Link), "unknown link")
        shape = (len(self.encoding), *self.weights.shape)
        self.require(self.centres.ndim == 2 and self.centres.shape == shape, "bad shapes")
        numbers = (self.centres, self.weights, self.intercept)
        self.require(all(np.isfinite(n).all() for n in numbers), "a number is not finite")

    @property
    def predictors(self) -> int:
        return self.encoding.predictors

    def linear_predictor(self, layers: Floats) -> Floats:
        centres = pack_centres(self.centres)

        def sums(part: Floats) -> Floats:
            packed = pack_cells(self.encoding(part))
            return radial_sums(packed, centres, self.weights)[: part.shape[1]]

        return in_chunks(sums, layers) + self.intercept

    def _score(self, layers: Floats) -> Floats:
        from scipy.special import expit, ndtr

        total = self.linear_predictor(layers)
        return (expit if self.link == "logistic" else ndtr)(total, out=total)


def pack_centres(features: Floats) -> Floats:
    """Points by features in 32 bits, padded to whole groups and scaled for powers of two."""
    packed = np.zeros((features.shape[1], -(-len(features) // _GROUP) * _GROUP), dtype=np.float32)
    packed[:, : len(features)] = features.T * np.sqrt(_LOG2_E)
    return packed


def pack_cells(features: Floats) -> Floats:
    """The same in whole blocks, so that every cell meets the very same instructions."""
    points = pack_centres(features)
    blocks, width = -(-len(points) // _BLOCK), points.shape[1]
    points.resize((blocks * _BLOCK, width), refcheck=False)
    packed = _single_rows(blocks * width).reshape(blocks, width, _BLOCK)
    packed[:] = points.reshape(blocks, _BLOCK, width).transpose(0, 2, 1)
    return packed


def _single_rows(count: int) -> Floats:
    return aligned_empty(count, _BLOCK // 2).view(np.float32)


def radial_sums(cells: Floats, centres: Floats, weights: Floats) -> Floats:
    """The sum at each packed cell, padding included. A bump is exact to about 2e-7."""
    total = np.zeros((len(cells), _BLOCK))
    weights = np.ascontiguousarray(weights, dtype=np.float32)
    squares, some = _single_rows(2)
    squares[:] = some[:] = 0
    _add_bumps(cells, centres, weights, squares, some, total)
    return total.ravel()


def radial_matrix(first: Floats, second: Floats) -> Floats:
    """`exp(−squared distance)` between the points of two features-by-points arrays."""
    exponent = 2 * first.T @ second
    exponent -= (first**2).sum(axis=0)[:, None]
    exponent -= (second**2).sum(axis=0)
    return np.exp(exponent.clip(-50, 0, out=exponent), out=exponent)


@vector_kernel
def _add_bumps(
    cells: Floats, centres: Floats, weights: Floats, squares: Floats, some: Floats, total: Floats
) -> None:
    single = np.float32
    for block in range(len(cells)):
        x, out = cells[block], total[block]
        for centre in range(len(centres)):
            at, weight = centres[centre], weights[centre]
            for j in range(0, len(at), _GROUP):
                a, b, c, d = at[j], at[j + 1], at[j + 2], at[j + 3]
                for i in range(len(squares)):
                    da, db, dc, dd = x[j, i] - a, x[j + 1, i] - b, x[j + 2, i] - c, x[j + 3, i] - d
                    squares[i] += da * da + db * db + dc * dc + dd * dd
            for i in range(len(squares)):
                # 2^-s, from exponent bits and a series: the library's exp would not vectorise.
                s = min(squares[i], single(100))
                whole = np.floor(s + single(0.5))
                f = (whole - s) * single(1 / _LOG2_E)
                series = single(1 / 24) + f * (single(1 / 120) + f * single(1 / 720))
                series = single(1 / 2) + f * (single(1 / 6) + f * series)
                series = single(1) + f * (single(1) + f * series)
                power = np.int32((127 - np.int32(whole)) << 23).view(np.float32)
                some[i] += weight * (series * power)
                squares[i] = 0
            if (centre + 1) % _SUMMED_IN_SINGLE == 0 or centre + 1 == len(centres):
                for i in range(len(some)):
                    out[i] += some[i]
                    some[i] = 0
