"""Every feature that Maxent may use, without ever building their matrix.

There are two hinges for each gap between a predictor's distinct values: often 200,000 features.
Their means under any distribution follow from running sums along the sorted values.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel, vector_kernel
from nichecraft.models.base import Training
from nichecraft.models.maxent import penalties
from nichecraft.models.scorers.additive import CLASS, PRODUCT, STEP, VALUE

# What is counted at each level, in the order in which the blocks follow the polynomial features.
FORWARD, REVERSE, ABOVE, EQUAL = range(4)
_SAME_VALUE = 1e-12


@dataclass(frozen=True)
class Levels:
    """The distinct values of every predictor, sorted, one predictor after another."""

    value: Floats
    starts: Ints
    """Where each predictor's levels begin, and where the last one's end."""
    codes: Ints
    """Predictors by rows: the level of each value."""

    @classmethod
    def of(cls, layers: Floats) -> "Levels":
        codes = np.empty(layers.shape, dtype=np.uint32)
        values, starts = [], [0]
        for layer, code in zip(layers, codes, strict=True):
            order = layer.argsort()
            ordered = layer[order]
            is_new = np.append(True, np.diff(ordered) > _SAME_VALUE * (ordered[-1] - ordered[0]))
            code[order] = is_new.cumsum(dtype=np.uint32) + np.uint32(starts[-1]) - np.uint32(1)
            values.append(ordered[is_new])
            starts.append(starts[-1] + len(values[-1]))
        return cls(np.concatenate(values), np.array(starts), codes)

    def merged(self, among: Mask, most: int) -> "Levels":
        """For some predictors, about `most` runs of levels, each at its mean. The ends stay."""
        rows = np.bincount(self.codes.ravel(), minlength=len(self.value))
        is_new = np.ones(len(rows), dtype=bool)
        for start, stop in zip(self.starts[:-1][among], self.starts[1:][among], strict=True):
            if stop - start > most:
                # Ranks alone would lump the long tails, where rare species often live.
                value = self.value[start:stop]
                reach = (value - value[0]) / (value[-1] - value[0])
                run = np.floor(most * (0.75 * np.arange(len(value)) / len(value) + 0.25 * reach))
                is_new[start + 2 : stop - 1] = run[2:-1] != run[1:-2]
        run, firsts = is_new.cumsum(dtype=np.uint32) - np.uint32(1), self.value[is_new]
        above = np.bincount(run, rows * (self.value - firsts.take(run))) / np.bincount(run, rows)
        starts = np.append(run[self.starts[:-1]], len(firsts))
        return Levels(firsts + above, starts, run.take(self.codes))

    def row_keys(self) -> Ints:
        """Numbers that are equal for rows whose every value is."""
        mixers = np.random.default_rng(0).integers(2**63, size=len(self.codes), dtype=np.uint64)
        return np.einsum("p,pn->n", mixers, self.codes)


class CandidateFeatures:
    """Polynomial features, then four blocks with an entry per level.

    Features are not scaled to 0..1 here; their penalties are scaled instead, which comes to the
    same. A feature that is not on offer has an infinite penalty.
    """

    def __init__(self, training: Training, levels: Levels, classes: str, multiplier: float) -> None:
        """The rows' values are taken from `levels`."""
        self.levels, layers = levels, levels.value.take(levels.codes)
        self.categorical, keys = training.categorical, self.levels.row_keys()
        found, found_weight = _distinct(keys, training.weight, training.present)
        others, other_weight = _distinct(keys, training.weight, ~training.present)
        nearest = keys[others].searchsorted(keys[found]).clip(max=len(others) - 1)
        is_new = keys[others[nearest]] != keys[found]
        in_background = np.concatenate([others, found[is_new]])

        self.background = layers.take(in_background, axis=1)
        self.background_weight = np.concatenate([other_weight, found_weight[is_new]])
        self._codes = self.levels.codes.take(in_background, axis=1)
        self.limits = np.column_stack([self.background.min(axis=1), self.background.max(axis=1)])
        self.presences = float(found_weight.sum())
        self.predictor = np.repeat(np.arange(len(layers)), np.diff(self.levels.starts))
        self.knot = (self.levels.value + np.roll(self.levels.value, -1)) / 2
        self._pairs = _pairs(np.flatnonzero(~self.categorical), classes)
        self.polynomials = len(self._pairs)
        self._with_ones = np.vstack([self.background, np.ones(self.background.shape[1])])

        share = found_weight / self.presences
        codes = self.levels.codes.take(found, axis=1)
        self._polynomial_ranges = self._ranges_of_polynomials()
        at_presences = np.vstack([layers[:, found], np.ones(len(share))])[self._pairs].prod(1)
        self.target = self._means(at_presences @ share, codes, share)
        self.penalty = multiplier * np.concatenate(
            [
                self._polynomial_penalties(at_presences, share, classes),
                *self._level_penalties(codes, share, classes, multiplier),
            ]
        )

    def expected(self, mass: Floats) -> Floats:
        """The mean of every feature under a distribution over the background."""
        moments = np.zeros(self.polynomials)
        _pair_means(self._with_ones, self._pairs, mass, moments)
        return self._means(moments, self._codes, mass)

    def terms(self, features: Ints) -> tuple[Ints, Floats, Floats]:
        """Features as the structure and bounds of additive terms, and what each term adds.

        A forward hinge is `max(x, knot) - knot`, and a reverse one `min(x, knot) - knot`.
        """
        structure = np.zeros((len(features), 3), dtype=np.int64)
        bounds = np.tile([-np.inf, np.inf], (len(features), 1))
        offset = np.zeros(len(features))
        is_polynomial = features < self.polynomials
        first, second = self._pairs[features[is_polynomial]].T
        is_linear = second < 0
        structure[is_polynomial] = np.column_stack(
            [np.where(is_linear, VALUE, PRODUCT), first, second * ~is_linear]
        )
        bounds[is_polynomial] = self._polynomial_ranges[features[is_polynomial]]

        rest = np.flatnonzero(~is_polynomial)
        block, level = np.divmod(features[rest] - self.polynomials, len(self.knot))
        place = np.where(block == EQUAL, self.levels.value[level], self.knot[level])
        structure[rest, 0] = np.array([VALUE, VALUE, STEP, CLASS])[block]
        structure[rest, 1] = self.predictor[level]
        bounds[rest, (block == REVERSE).astype(int)] = place
        offset[rest] = place * (block <= REVERSE)
        return structure, bounds, offset

    def _means(self, of_polynomials: Floats, codes: Ints, mass: Floats) -> Floats:
        means = np.zeros(self.polynomials + 4 * len(self.knot))
        means[: self.polynomials] = of_polynomials
        blocks = means[self.polynomials :].reshape(4, -1)
        _level_means(codes, mass, self.levels.starts, self.levels.value, self.knot, blocks)
        return means

    def _ranges_of_polynomials(self) -> Floats:
        ranges, step = np.empty((self.polynomials, 2)), 1 + 2**15 // self.background.shape[1]
        for start in range(0, len(ranges), step):
            first, second = self._pairs[start : start + step].T
            features = self._with_ones[first] * self._with_ones[second]
            ranges[start : start + step].T[:] = features.min(axis=1), features.max(axis=1)
        return ranges

    def _polynomial_penalties(self, at_presences: Floats, share: Floats, classes: str) -> Floats:
        low, high = self._polynomial_ranges.T
        varies = high - low > _SAME_VALUE * np.abs(high)
        variance = (at_presences - self.target[: self.polynomials, None]) ** 2 @ share
        scale = np.where(varies, high - low, 1.0)
        kind = penalties.polynomial_class(classes)
        penalty = penalties.penalty(kind, variance / scale**2, self.presences) * scale
        return np.where(varies, penalty, np.inf)

    def _level_penalties(
        self, codes: Ints, share: Floats, classes: str, multiplier: float
    ) -> Floats:
        means = self.target[self.polynomials :].reshape(4, -1)
        penalty = np.full(means.shape, np.inf)
        is_class = self.categorical[self.predictor]
        has_knot: Mask = ~is_class
        has_knot[self.levels.starts[1:] - 1] = False

        if "h" in classes:
            squares = np.zeros((2, len(self.knot)))
            _hinge_squares(self.levels.starts, self.levels.value, self.knot, means, squares)
            for side, end in ((FORWARD, 1), (REVERSE, 0)):
                scale = np.abs(self.limits[:, end][self.predictor] - self.knot)
                usable = has_knot & (scale > 0)
                scale[~usable] = 1.0
                variance = (squares[side] - means[side] ** 2) / scale**2
                scaled = penalties.penalty("h", variance, self.presences) * scale
                penalty[side] = np.where(usable, scaled, np.inf)
        if "t" in classes:
            level = np.arange(len(self.knot))
            among_presences = level >= codes.min(axis=1)[self.predictor]
            among_presences &= level < codes.max(axis=1)[self.predictor]
            above = means[ABOVE, has_knot & among_presences]
            penalty[ABOVE, has_knot & among_presences] = penalties.penalty(
                "t", above * (1 - above), self.presences
            )
        occupied = is_class & (means[EQUAL] > 0)
        held = means[EQUAL, occupied]
        of_classes = penalties.penalty("c", held * (1 - held), self.presences)
        holds_all = (held > 1 - 1e-9) & (of_classes == penalties.LEAST_PENALTY)
        penalty[EQUAL, occupied] = np.where(
            holds_all, 1 / (2 * self.presences * multiplier), of_classes
        )
        return penalty


def _distinct(keys: Ints, weight: Floats, chosen: Mask) -> tuple[Ints, Floats]:
    """One of the chosen rows for each key, in the keys' order, and the summed weight of each.

    Where several solutions fit equally well, rounding picks one. This makes it the same one
    however the rows were ordered or repeated.
    """
    rows = np.flatnonzero(chosen)
    rows = rows[keys[rows].argsort()]
    starts = np.flatnonzero(np.append(True, np.diff(keys[rows]) != 0))
    return rows[starts], np.add.reduceat(weight[rows], starts)


def _pairs(continuous: Ints, classes: str) -> Ints:
    """Polynomial features as products of two layers; -1 stands for a layer of ones."""
    pairs = []
    if "l" in classes:
        pairs += [(j, -1) for j in continuous]
    if "q" in classes:
        pairs += [(j, j) for j in continuous]
    if "p" in classes:
        pairs += combinations(continuous, 2)
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


@vector_kernel
def _pair_means(layers: Floats, pairs: Ints, mass: Floats, means: Floats) -> None:
    for pair in range(len(pairs)):
        first, second, total = layers[pairs[pair, 0]], layers[pairs[pair, 1]], 0.0
        for row in range(len(mass)):
            total += first[row] * second[row] * mass[row]
        means[pair] = total


@kernel
def _level_means(
    codes: Ints, mass: Floats, starts: Ints, value: Floats, knot: Floats, means: Floats
) -> None:
    # Each running sum grows by terms of one sign, so nothing cancels at the far knots.
    forward, reverse, above, equal = means[FORWARD], means[REVERSE], means[ABOVE], means[EQUAL]
    for predictor in range(len(codes)):
        code = codes[predictor]
        for row in range(len(mass)):
            equal[code[row]] += mass[row]
        first, last = starts[predictor], starts[predictor + 1] - 1
        mass_above = mass_below = rise = fall = 0.0
        for step in range(last - first):
            low, high = np.uint64(first + step), np.uint64(last - step - 1)
            one = np.uint64(1)
            mass_below += equal[low]
            reverse[low] = fall + mass_below * (value[low] - knot[low])
            fall += mass_below * (value[low] - value[low + one])
            mass_above += equal[high + one]
            above[high] = mass_above
            forward[high] = rise + mass_above * (value[high + one] - knot[high])
            rise += mass_above * (value[high + one] - value[high])


@kernel
def _hinge_squares(
    starts: Ints, value: Floats, knot: Floats, means: Floats, squares: Floats
) -> None:
    """Mean squares of the hinges, each from its neighbour's by the binomial formula."""
    for predictor in range(len(starts) - 1):
        first, last = starts[predictor], starts[predictor + 1] - 1
        for side in range(2):
            square = mean = mass = 0.0
            previous = 0.0
            for step in range(last - first):
                level = last - step - 1 if side == FORWARD else first + step
                passed = level + 1 if side == FORWARD else level
                shift = previous - knot[level]
                square += shift * (2 * mean + shift * mass)
                square += means[EQUAL, passed] * (value[passed] - knot[level]) ** 2
                squares[side, level] = square
                mass += means[EQUAL, passed]
                mean, previous = means[side, level], knot[level]
