"""One network for many species, so that the rare ones borrow from the common ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.models.drawing import weighted_draws
from nichecraft.models.scorers.network import Network, Ranks
from nichecraft.storage import Stored

_BATCH = 128
# Networks, and the units of each. A map's time follows their product.
_SHAPE_TOGETHER, _SHAPE_ALONE = (4, 24), (2, 33)
MANY_SPECIES = 60
_LEARNING_RATE, _INPUT_NOISE, _DROPOUT = 0.015, 0.2, 0.2
# The weight decay at this many presences. More data need less of a prior.
_DECAY, _USUAL_PRESENCES = 5e-3, 4000
# Above 1, well-recorded species shape the shared units more, and rare ones are shrunk more.
_SPECIES_WEIGHT_POWER = 1.3
_LEAST_STEPS, _MOST_STEPS = 80, 750
_RANK_KNOTS, _MOST_CLASSES = 17, 40


@dataclass(frozen=True, eq=False)
class JointModel(Stored, kind="joint_model"):
    """Hidden units that all species share, and a column of output weights for each.

    It is Maxent with learned features, after DeepMaxent (Ryckewaert et al. 2026, doi
    10.1111/2041-210X.70262), averaged over a few random starts.
    """

    ranks: Ranks
    hidden: Floats
    outputs: Floats
    """Species by units."""
    species: Ints
    """Sorted."""

    def of(self, species: int) -> Network | None:
        """One species' log density, up to a constant; None for one that it never saw."""
        if species not in self.species:
            return None
        return Network(self.ranks, self.hidden, self.outputs[self.species.searchsorted(species)])


def fit_joint(
    X: Floats,
    site: Ints,
    species: Ints,
    weight: Floats,
    categorical: Mask,
    rng: np.random.Generator,
    background: tuple[Floats, Floats] | None = None,
) -> JointModel:
    """Fit to presences, each a row of `X` with its site, species and weight.

    `background` is its rows and their weights. Without it, the occupied sites are the background:
    a target group's.
    """
    _, first, row = np.unique(site, return_index=True, return_inverse=True)
    codes, column = np.unique(species, return_inverse=True)
    everywhere, chance = background or (X[first], np.ones(len(first)))
    ranks = fit_ranks(everywhere[weighted_draws(chance, (4000,), rng)], categorical)
    steps = int(np.clip(6 * weight.sum() ** 0.5, _LEAST_STEPS, _MOST_STEPS))
    rows, batches = X[first], _batches(len(first), steps, rng)
    if background:
        rows = np.vstack([rows, everywhere])
        batches = np.hstack([batches, len(first) + weighted_draws(chance, (steps, _BATCH), rng)])
    features = np.column_stack([np.ones(len(rows), dtype=np.float32), ranks(rows.T).T])
    order = np.argsort(row, kind="stable")
    starts = np.append(0, np.bincount(row).cumsum())
    found = _Presences(starts, column[order], weight[order])
    hidden, outputs = _train(np.ascontiguousarray(features), found, batches, rng)
    return JointModel(ranks, hidden, np.hstack(list(outputs)) / np.float32(len(outputs)), codes)


def fit_ranks(rows: Floats, categorical: Mask) -> Ranks:
    """Ranks with a variance of 1, which tame skewed predictors and are flat beyond the range."""
    ramps, shapes, bases = [], [], list[float]()
    for predictor, column in enumerate(np.sort(rows.astype(np.float32), axis=0).T):
        if categorical[predictor]:
            classes, counts = np.unique(column, return_counts=True)
            for code in classes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]:
                ramps.append((len(bases), predictor))
                shapes.append((code, code, 1.0))
                bases.append(0.0)
            continue
        knots = np.unique(column[np.linspace(0, len(column) - 1, _RANK_KNOTS).astype(int)])
        below = (column.searchsorted(knots) + column.searchsorted(knots, "right")) / 2
        heights = (below / len(column) - 0.5) * 12**0.5
        ramps += [(len(bases), predictor)] * (len(knots) - 1)
        shapes += zip(knots[:-1], knots[1:], np.diff(heights) / np.diff(knots), strict=True)
        bases.append(heights[0])
    return Ranks(
        rows.shape[1],
        np.array(ramps, dtype=np.int64).reshape(-1, 2),
        np.array(shapes, dtype=np.float32).reshape(-1, 3),
        np.array(bases, dtype=np.float32),
    )


class _Presences(NamedTuple):
    """In order of site."""

    starts: Ints
    """Where each site's begin, and where the last one's end."""
    species: Ints
    weight: Floats

    def at(self, batches: Ints, scale: Floats) -> Iterator[Floats]:
        """For each batch, its weights times their species' `scale`, as species by sites."""
        batch = batches.shape[1]
        size = len(scale) * batch
        for some in np.array_split(batches, min(len(batches), 1 + len(batches) * size // 2**16)):
            sites = some.ravel()
            counts = self.starts[sites + 1] - self.starts[sites]
            draw = np.repeat(np.arange(len(sites)), counts)
            rows = np.arange(len(draw)) + (self.starts[sites + 1] - counts.cumsum())[draw]
            species = self.species[rows]
            place = draw // batch * size + species * batch + draw % batch
            tables = np.bincount(place, self.weight[rows] * scale[species], len(some) * size)
            yield from tables.astype(np.float32).reshape(len(some), len(scale), batch)


def _batches(sites: int, steps: int, rng: np.random.Generator) -> Ints:
    """The sites of each step. They are shuffled and dealt out, as often as it takes."""
    batch = min(_BATCH, sites)
    per_deal = sites // batch
    deals = [rng.permutation(sites)[: per_deal * batch] for _ in range(-(-steps // per_deal))]
    return np.concatenate(deals).reshape(-1, batch)[:steps]


def _train(
    features: Floats, found: _Presences, batches: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Adam on each species' softmax over a batch of sites, for all the networks at once.

    A batch is occupied sites, and then any background rows. It gives the hidden weights as units
    by features, and the output weights as networks by species by units.
    """
    counts, sites = np.bincount(found.species, found.weight), len(found.starts) - 1
    (steps, rows), species, batch = batches.shape, len(counts), min(_BATCH, sites)
    importance = (counts / counts.mean()) ** _SPECIES_WEIGHT_POWER / counts
    decay = _DECAY * (_USUAL_PRESENCES / float(counts.sum())) ** 0.5
    networks, width = _SHAPE_ALONE if species == 1 else _SHAPE_TOGETHER

    split = networks * width * features.shape[1]
    weights = rng.uniform(-1, 1, split + networks * width * species).astype(np.float32)
    gradient, mean, square = (np.zeros_like(weights) for _ in range(3))

    def layers_of(flat: Floats) -> tuple[Floats, Floats]:
        return flat[:split].reshape(networks * width, -1), flat[split:].reshape(networks, -1, width)

    hidden, outputs = layers_of(weights)
    hidden_gradient, output_gradient = layers_of(gradient)
    hidden /= features.shape[1] ** 0.5
    outputs /= width**0.5

    # Drawing noise anew would take longer than the rest of a step, so each step slices a pool.
    noise = _INPUT_NOISE * rng.standard_normal((8 * rows, features.shape[1]), np.float32)
    noise[:, 0] = 0
    jitter = rng.integers(7 * rows, size=steps)
    kept = (rng.random((steps, networks, 1, width)) > _DROPOUT) / np.float32(1 - _DROPOUT)
    compared = slice(batch if rows > batch else 0, rows)
    # BLAS is slow to make an outer product.
    backwards = np.multiply if species == 1 else np.matmul
    observations = found.at(batches[:, :batch], importance * sites / batch / species)
    for step, observed in enumerate(observations):
        x = features.take(batches[step], axis=0)
        x += noise[jitter[step] : jitter[step] + rows]
        units = (hidden @ x.T).reshape(networks, width, rows)
        active = (units > 0).astype(np.float32)
        units *= active
        dropped = outputs * kept[step]
        density = dropped @ units[:, :, compared]
        density -= density.max(axis=2, keepdims=True)
        np.exp(density, out=density)
        density *= (observed.sum(axis=1) / density.sum(axis=2))[:, :, None]
        error = np.zeros((networks, species, rows), dtype=np.float32)
        error[:, :, compared] = density
        error[:, :, :batch] -= observed
        np.matmul(error, units.transpose(0, 2, 1), out=output_gradient)
        output_gradient *= kept[step]
        active *= backwards(dropped.transpose(0, 2, 1), error)
        np.matmul(active.reshape(-1, rows), x, out=hidden_gradient)

        gradient += decay * weights
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        done = step + 1
        fading = min(1, 2.02 - 2 * done / steps)
        rate = _LEARNING_RATE * fading * (1 - 0.999**done) ** 0.5 / (1 - 0.9**done)
        weights -= rate * mean / (np.sqrt(square) + 1e-8)
        if done % 50 == 0:  # a dead unit's weights would decay into slow denormal numbers
            for values in (weights, mean):
                values[np.abs(values) < 1e-12] = 0
    return hidden.copy(), outputs
