"""Written maps, with overprediction removed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nichecraft.arrays import Array, Floats
from nichecraft.maps.overlays import stack_of
from nichecraft.maps.overprediction import Overprediction, cells_to_keep
from nichecraft.maps.tiles import Output, Tile, render, scale_of
from nichecraft.predictors.address import gdal_settings, open_dataset


def write_corrected(
    maps: tuple[Path, Path], places: Floats, settings: Overprediction, out: tuple[Path, Path]
) -> float:
    """Correct a continuous map and its binary one. Returns the square kilometres left suitable."""
    both = stack_of(maps, classes=False)
    with gdal_settings(), open_dataset(str(maps[1])) as binary:
        keep = cells_to_keep(
            lambda window: binary.read(1, window=window.slices) == 1, both.grid, places, settings
        )

    def compute(tile: Tile) -> Iterator[tuple[str, Array]]:
        cells = tile.cells()
        suitability, presence = cells.values * keep(tile.window).ravel()[cells.index]
        yield "suitability", cells.image(suitability)
        yield "presence", cells.image(presence > 0)
        yield "area", np.array(cells.area_km2(presence > 0))

    tags = {"overprediction": settings.method}
    scale = scale_of(maps[0])
    outputs = {
        "suitability": Output(out[0], scale, False, tags | {"scale": scale}),
        "presence": Output(out[1], "presence", True, tags),
    }
    return float(render(both, outputs, compute)["area"])
