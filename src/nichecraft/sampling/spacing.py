"""As many places as can be found with no two too close, in time linear in their number."""

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.compiled import kernel
from nichecraft.geo.sphere import chord_of, unit_vectors

_AXIS = 2**21
_SMALLEST_VOXEL = 4 / _AXIS
_MOST_PASSES = 3
_GREEDY, _WANDER, _PRECISE = 0, 1, 2


def spaced(places: Floats, metres: float, rank: Floats, rng: np.random.Generator) -> Mask:
    """Which places to keep. Where one can stand in for another, that of lower `rank` is kept.

    It starts from the better of the greedy rule in the given order and a sweep across the map,
    then swaps one kept place for two wherever it can. Counting every place's neighbours, as
    spThin does, takes quadratic time in a cluster.
    """
    if not len(places):
        return np.zeros(0, dtype=bool)
    vectors, chord = unit_vectors(*places.T), float(chord_of(metres))
    vectors = vectors[:, np.argsort(-vectors.var(axis=0))]
    corner = ((vectors + 1) / max(chord, _SMALLEST_VOXEL)).astype(np.int64) + 1
    keys = (corner[:, 0] * _AXIS + corner[:, 1]) * _AXIS + corner[:, 2]
    order = np.argsort(keys, kind="stable")
    vectors, rank = vectors.take(order, axis=0), rank[order].astype(np.float64)
    voxels, voxel = np.unique(keys[order], return_inverse=True)
    # The 27 voxels round each are 9 runs in this order.
    runs = np.empty((len(voxels), 9, 2), dtype=np.int32)
    for run, (x, y) in enumerate(np.ndindex(3, 3)):
        middle = voxels + ((x - 1) * _AXIS + y - 1) * _AXIS
        runs[:, run, 0], runs[:, run, 1] = (voxels.searchsorted(middle + z) for z in (-1, 2))

    def visit(turns: Ints, kept: Mask, mode: int) -> int:
        head, links = np.full(len(voxels), -1, np.int32), np.full((len(kept), 2), -1, np.int32)
        return _visit(turns, mode, vectors, rank, voxel, runs, chord**2, kept, head, links)

    across, as_given = np.argsort(vectors[:, 0]), np.empty_like(order)
    as_given[order] = in_memory = np.arange(len(places))
    starts = np.zeros((2, len(places)), dtype=bool)
    for turns, start in zip((across, as_given), starts, strict=True):
        visit(turns, start, _GREEDY)
    kept = starts[starts.sum(axis=1).argmax()]
    # Swaps that gain nothing open the way for those that do, and a small set can afford many.
    for _ in range(min(20, 50_000 // len(places))):
        visit(np.argsort(vectors @ rng.standard_normal(3)), kept, _WANDER)
    for _ in range(_MOST_PASSES if np.ptp(rank) else 1):
        if not visit(in_memory, kept, _PRECISE):
            break
    visit(in_memory, kept, _GREEDY)
    return kept[as_given]


@kernel
def _visit(
    turns: Ints,
    mode: int,
    vectors: Floats,
    rank: Floats,
    voxel: Ints,
    runs: Ints,
    limit: float,
    kept: Mask,
    head: Ints,
    links: Ints,
) -> int:
    """Offer each place a turn, and count the changes.

    `head` and the first column of `links` list each voxel's kept places. The second column holds,
    for a kept place, a spare: one that was in conflict with it alone.
    """

    def are_close(first: int, second: int) -> bool:
        x = vectors[first, 0] - vectors[second, 0]
        y = vectors[first, 1] - vectors[second, 1]
        z = vectors[first, 2] - vectors[second, 2]
        return bool(x * x + y * y + z * z < limit)

    def keep(place: int) -> None:
        kept[place] = True
        links[place, 0], head[voxel[place]] = head[voxel[place]], place

    changes = 0
    for place in range(len(kept)):
        if kept[place]:
            keep(place)
    for place in turns:
        if kept[place]:
            continue
        rival = _sole_rival(place, mode == _GREEDY, vectors, runs[voxel[place]], limit, head, links)
        if rival >= 0:
            spare = links[rival, 1]
            gains = spare >= 0 and not are_close(place, spare)
            if gains:
                near = runs[voxel[spare]]
                gains = (
                    _sole_rival(spare, mode == _GREEDY, vectors, near, limit, head, links) == rival
                )
            if not (gains or mode == _WANDER or rank[place] < rank[rival]):
                if spare < 0:
                    links[rival, 1] = place
                continue
            kept[rival], before = False, head[voxel[rival]]
            if before == rival:
                head[voxel[rival]] = links[rival, 0]
            else:
                while links[before, 0] != rival:
                    before = links[before, 0]
                links[before, 0] = links[rival, 0]
            if gains:
                keep(spare)
            else:
                links[place, 1] = rival
        if rival >= -1:
            keep(place)
            changes += 1
    return changes


@kernel
def _sole_rival(
    place: int, any_blocks: bool, vectors: Floats, runs: Ints, limit: float, head: Ints, links: Ints
) -> int:
    """The one kept place that is too close; -1 if there is none, and -2 if the way is blocked."""
    rival = -1
    for step in range(9):
        run = (step + 4) % 9  # its own voxel first
        for voxel in range(runs[run, 0], runs[run, 1]):
            other = head[voxel]
            while other >= 0:
                squared = 0.0
                for axis in range(3):
                    squared += (vectors[place, axis] - vectors[other, axis]) ** 2
                if squared < limit:
                    if any_blocks or rival >= 0:
                        return -2
                    rival = other
                other = links[other, 0]
    return rival
