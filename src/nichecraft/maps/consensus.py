"""Maps of what several futures have in common."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nichecraft.arrays import Array
from nichecraft.maps.overlays import each_on, stack_of
from nichecraft.maps.range_change import CHANGE_CLASSES, GAINED, KEPT, LOST
from nichecraft.maps.tiles import Cells, Output, Tile, legend_tags, render, scale_of

FATES = {"loss": LOST, "keeping": KEPT, "gain": GAINED}
MAJORITY_CLASSES = (*CHANGE_CLASSES, "no majority")
REFUGIA_CLASSES = (
    "outside the range",
    "lost at some time",
    "refugium in most climate models",
    "refugium in all",
)


def map_suitability(maps: Sequence[Path], out: Mapping[str, str], compress: bool) -> None:
    """Their mean, as "suitability", and their standard deviation, as "spread", or just one."""
    first = stack_of(maps[:1], classes=False)
    others = each_on(first.grid, maps[1:], classes=False)

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        # Sums of differences from the first map lose no digits where the maps agree.
        total, squares = np.zeros((2, tile.grid.size), np.float32)
        for values in others(tile):
            values -= tile.values[0]
            total += values
            squares += values**2
        shift = total / len(maps)
        variance = np.maximum(squares / len(maps) - shift**2, 0) + 0 * tile.values[0]
        images = {"suitability": tile.values[0] + shift, "spread": np.sqrt(variance)}
        yield from ((kind, images[kind].reshape(tile.grid.height, -1)) for kind in out)

    titles = {"suitability": f"mean {scale_of(maps[0])}", "spread": "standard deviation"}
    outputs = {kind: Output(Path(out[kind]), titles[kind], compress=compress) for kind in out}
    render(first, outputs, compute)


def map_agreement(
    changes: Sequence[Path], novel: Sequence[Path], out: Mapping[str, str]
) -> dict[str, float]:
    """The share of the maps of change that give each cell each of the `FATES`.

    Also "change", the class that over half give it, and "novel", where half or more find it so.
    Returns the square kilometres on which all agree, by fate.
    """
    first = stack_of(changes[:1], classes=True)
    others, novelty = (each_on(first.grid, maps, classes=True) for maps in (changes[1:], novel))

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        votes = np.zeros((len(CHANGE_CLASSES), tile.grid.size), np.int16)
        for fates in chain(tile.values, others(tile)):
            votes += fates == np.arange(len(votes))[:, None]
        index = np.flatnonzero(votes.sum(axis=0) == len(changes))
        cells, votes = Cells(tile, tile.values[:, index], index), votes[:, index]
        for kind, fate in FATES.items():
            yield kind, cells.image(votes[fate] / len(changes))
        majority = np.full(len(cells), len(CHANGE_CLASSES))
        for fate, count in enumerate(votes):
            majority[2 * count > len(changes)] = fate
        yield "change", cells.image(majority)
        doubts = np.zeros(tile.grid.size, np.int16)
        for is_novel in novelty(tile):
            doubts += is_novel > 0
        yield "novel", cells.image(2 * doubts[index] >= len(novel))
        yield (
            "km2",
            np.array([cells.area_km2(votes[one] == len(changes)) for one in FATES.values()]),
        )

    outputs = {
        kind: Output(Path(out[kind]), f"share of climate models with {kind}") for kind in FATES
    }
    outputs["change"] = Output(
        Path(out["change"]), "range change", True, legend_tags(MAJORITY_CLASSES)
    )
    outputs["novel"] = Output(Path(out["novel"]), "novel conditions", True)
    return dict(zip(FATES, render(first, outputs, compute)["km2"].tolist(), strict=True))


def map_refugia(today: Path, changes: Sequence[Sequence[Path]], out: Path) -> tuple[float, ...]:
    """The part of today's range that each climate model keeps in all its maps of change.

    Returns the square kilometres of that range, and of refugia in most models and in all.
    """
    ranged = stack_of([today], classes=True)
    futures = each_on(ranged.grid, list(chain(*changes)), classes=True)

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        in_range, known = tile.values[0] > 0, ~np.isnan(tile.values[0])
        votes, maps = np.zeros(tile.grid.size, np.int16), futures(tile)
        for own in changes:
            kept = in_range.copy()
            for fates in islice(maps, len(own)):
                kept &= fates == KEPT
                known &= ~(in_range & np.isnan(fates))
            votes += kept
        index = np.flatnonzero(known)
        cells = Cells(tile, tile.values[:, index], index)
        parts = in_range[index], 2 * votes[index] > len(changes), votes[index] == len(changes)
        yield "map", cells.image(np.sum(parts, axis=0))
        yield "km2", np.array([cells.area_km2(part) for part in parts])

    output = Output(out, "refugia", True, legend_tags(REFUGIA_CLASSES))
    return tuple(render(ranged, {"map": output}, compute)["km2"].tolist())
