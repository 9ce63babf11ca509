"""Square blocks, dealt to folds so that each fold gets its share of every species."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.sphere import LocalPlane
from nichecraft.partitions.base import Partition, Search, kilometres, listed_or
from nichecraft.sample import Sample
from nichecraft.seeds import generator, scramble

_BLOCKS_PER_FOLD = 4
_GROUPS, _MOST_GROUPS = 20, 25
_TRIALS = 20
_STRIDE = 2**31


@dataclass(frozen=True, eq=False)
class Blocks(Partition, kind="blocks"):
    """Squares of `size` metres in an equal-area plane. Unlisted ones follow a chequered pattern.

    `balanced_blocks` makes them for a set of records.

    Parameters
    ----------
    folds
        How many folds.
    plane
        The projection in which the squares are laid out.
    size
        The side of a square, in metres.
    blocks
        The keys of the listed squares, in ascending order.
    block_folds
        The fold of each, from 0.
    search
        The sizes that were compared, if any were.

    Examples
    --------
    >>> Blocks.chequered(2, LocalPlane(15, 50), 100_000).description
    'spatial blocks of 100 km'
    """

    folds: int
    plane: LocalPlane
    size: float
    blocks: Ints
    block_folds: Ints
    search: Search | None = None

    @classmethod
    def chequered(cls, folds: int, plane: LocalPlane, size: float) -> "Blocks":
        return cls(folds, plane, size, np.empty(0, np.int64), np.empty(0, np.int64))

    @property
    def metres(self) -> float:
        return self.size

    @property
    def description(self) -> str:
        return f"spatial blocks of {kilometres(self.size)}"

    def label(self, sample: Sample) -> Ints:
        keys = _block_keys(*self.plane.project(*sample.centre.T), self.size)
        row = keys // _STRIDE
        steps = keys - row * _STRIDE + (row & 1) * (self.folds // 2)
        chequered = steps - steps // self.folds * self.folds  # vectorised, as `%` is not
        return listed_or(keys, self.blocks, self.block_folds, chequered)


def balanced_blocks(
    records: Sample, folds: int, size: float | None = None, seed: int = 0
) -> Blocks:
    """Blocks for the records of one species or many, as in blockCV (Valavi et al. 2019).

    By default they are the largest that give a typical species about four occupied blocks to a
    fold, with no block holding much more than a fold's share of its sites.

    Parameters
    ----------
    records
        Presences and any true absences, with coordinates.
    folds
        How many folds.
    size
        The side of a block in metres, in place of the default.
    seed
        It decides how the blocks are dealt.

    Examples
    --------
    >>> from nichecraft.simulate import virtual_world
    >>> records = virtual_world(size=40, species=3, records=400).sample()
    >>> np.unique(balanced_blocks(records, 3, size=20_000).label(records)).tolist()
    [0, 1, 2]
    """
    _, species = np.unique(records.species, return_inverse=True)
    _, site = np.unique(records.site, return_inverse=True)
    stratum = 2 * species + records.present
    distinct = np.unique(site * (stratum.max() + 1) + stratum, return_index=True)[1]
    sites, stratum = records[distinct], stratum[distinct]
    plane = LocalPlane.around(*sites.centre.T)
    x, y = plane.project(*sites.centre.T)
    size = size or _block_size(x, y, stratum, folds)
    blocks, block = np.unique(_block_keys(x, y, size), return_inverse=True)
    return Blocks(folds, plane, size, blocks, _deal(block, stratum, folds, seed))


def largest_size(presences: Sample, folds: int, size: float) -> float:
    """`size`, or as much less as lets two blocks for each fold hold presences."""
    sites = presences.one_per_site()
    x, y = LocalPlane.around(*sites.centre.T).project(*sites.centre.T)
    while size > 1 and len(np.unique(_block_keys(x, y, size))) < min(2 * folds, len(sites)):
        size *= 0.9
    return size


def independent_groups(rows: Sample) -> Ints:
    """For each row, one of about twenty groups that are far enough apart to count as repeats.

    They are the usual blocks, each with the empty ones nearest to it, whatever the folds were.
    """
    if not rows.has_places:
        return np.unique(scramble(rows.site) % _GROUPS, return_inverse=True)[1]
    rarer = rows.present if 2 * rows.present.sum() <= len(rows) else ~rows.present
    sites = rows[rarer].one_per_site()
    plane = LocalPlane.around(*sites.centre.T)
    size = _block_size(
        *plane.project(*sites.centre.T), np.zeros(len(sites), np.int64), _GROUPS // _BLOCKS_PER_FOLD
    )
    blocks, block = np.unique(
        _block_keys(*plane.project(*rows.centre.T), size), return_inverse=True
    )
    held = np.bincount(block, rarer)
    fullest = np.argsort(-held, kind="stable")[: min(np.count_nonzero(held), _MOST_GROUPS)]
    where = blocks // _STRIDE + 1j * (blocks % _STRIDE)
    return np.abs(where[:, None] - where[fullest]).argmin(axis=1)[block]


def _block_keys(x: Floats, y: Floats, size: float) -> Ints:
    # The centre of the records is mid-block, so rounding cannot move it across an edge.
    row, col = (np.rint(axis / size).astype(np.int64) + _STRIDE // 2 for axis in (y, x))
    return row * _STRIDE + col


def _block_size(x: Floats, y: Floats, species: Ints, folds: int) -> float:
    _, species, sites = np.unique(species, return_inverse=True, return_counts=True)
    wanted = np.clip(sites // 2, np.minimum(folds, sites), _BLOCKS_PER_FOLD * folds)
    allowed = np.maximum(1.25 * sites / folds, 1)
    size = max(float(np.ptp(x)), float(np.ptp(y)), 2.0) / 2
    while size > 1:
        _, block = np.unique(_block_keys(x, y, size), return_inverse=True)
        pairs, held = np.unique(block * len(sites) + species, return_counts=True)
        fullest = np.zeros(len(sites))
        np.maximum.at(fullest, pairs % len(sites), held)
        if np.mean((np.bincount(pairs % len(sites)) >= wanted) & (fullest <= allowed)) > 0.5:
            break
        size *= 0.85
    return size


def _deal(block: Ints, stratum: Ints, folds: int, seed: int) -> Ints:
    """Give each block, the fullest first, to the fold that has least of what it holds."""
    strata = stratum.max() + 1
    pairs, held = np.unique(block * strata + stratum, return_counts=True)
    share = held / np.bincount(stratum)[pairs % strata]
    starts = np.flatnonzero(np.diff(pairs // strata)) + 1
    contents = list(zip(np.split(pairs % strata, starts), np.split(share, starts), strict=True))
    fullness = np.bincount(pairs // strata, share**2)
    rng = generator(seed, "blocks")
    best, least = np.zeros(len(contents), dtype=np.int64), np.inf
    for _ in range(max(1, min(_TRIALS, 20_000 // len(contents)))):
        load, dealt = np.zeros((folds, strata)), np.empty_like(best)
        for index in np.argsort(-fullness * rng.uniform(0.3, 1, len(contents))):
            kinds, shares = contents[index]
            # Rounded, so that the choice between equal folds does not hang on the last digit.
            dealt[index] = np.lexsort((load.sum(axis=1), (load[:, kinds] @ shares).round(12)))[0]
            load[dealt[index], kinds] += shares
        if (imbalance := round(float((load**2).sum()), 12)) < least:
            best, least = dealt, imbalance
    return best
