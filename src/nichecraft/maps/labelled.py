"""A copy of a written map that says what it is, for use away from the folder that said so."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from nichecraft.arrays import Array
from nichecraft.maps.overlays import stack_of
from nichecraft.maps.tiles import Output, Tile, render
from nichecraft.predictors.address import open_dataset


def write_labelled(
    source: Path, out: Path, tags: Mapping[str, object], threshold: float | None = None
) -> None:
    """With a `threshold`, the copy is binary, as a run would write it."""
    with open_dataset(str(source)) as dataset:
        tags, description = dataset.tags() | dict(tags), dataset.descriptions[0]
        classes = dataset.dtypes[0] == "uint8"
    output = Output(out, description, classes, tags)
    if threshold is not None:
        tags = {name: value for name, value in tags.items() if name != "scale"}
        output = Output(out, "presence", True, tags | {"threshold": threshold})

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        cells = tile.cells()
        values = cells.values[0]
        yield "map", cells.image(values if threshold is None else values >= np.float32(threshold))

    render(stack_of([source], classes), {"map": output}, compute)
