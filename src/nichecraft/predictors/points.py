"""The values at scattered cells, from the layers of one source."""

from collections.abc import Sequence

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.grid import Grid, Window
from nichecraft.predictors.alignment import read_onto, resampling_for
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.sources import OpenSource

# Fewer cells than this take less time to read than to ask for.
_LEAST_CELLS, _MOST_CELLS = 2**14, 2**20


def values_at(layers: Sequence[Layer], opened: OpenSource, grid: Grid, cells: Ints) -> Floats:
    """Layers by cells of `grid`. Only the blocks that hold one of the cells are read."""
    values = np.empty((len(layers), len(cells)), np.float32)
    rows, cols = np.divmod(cells, grid.width)
    how = [resampling_for(layer, grid) for layer in layers]
    height, width = layers[0].block_shape
    if any(method is not None for method in how):
        height = width = 256
    height = min(max(height, _LEAST_CELLS // width), max(_MOST_CELLS // width, 1))
    blocks = rows // height * (grid.width // width + 1) + cols // width
    order = np.argsort(blocks)
    for part in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        window = Window.around(rows[part], cols[part])
        target, out = grid.crop(window), np.empty((window.height, window.width), np.float32)
        for layer, method, own in zip(layers, how, values, strict=True):
            read_onto(layer, opened, target, method, out)
            own[part] = out[rows[part] - window.row, cols[part] - window.col]
    return values
