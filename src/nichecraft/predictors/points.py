"""The values at scattered cells, from the layers of one source."""

import os
import sys
from collections.abc import Sequence
from functools import partial

import numpy as np
from rasterio.enums import Interleaving

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.grid import Grid, Window
from nichecraft.predictors.alignment import read_onto, resampling_for
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.sources import OpenDataset, OpenSource

# Fewer cells than this take less time to read than to ask for.
_LEAST_CELLS, _MOST_CELLS = 2**14, 2**20


def values_at(layers: Sequence[Layer], opened: OpenSource, grid: Grid, cells: Ints) -> Floats:
    """Layers by cells of `grid`. Only the blocks that hold one of the cells are read."""
    plain = [_in_plain_file(layer, opened, grid, cells) for layer in layers]
    if all(own is not None for own in plain):
        return np.array(plain)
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


def _in_plain_file(layer: Layer, opened: OpenSource, grid: Grid, cells: Ints) -> Floats | None:
    """From an uncompressed GeoTIFF, in which a cell can be read without the rest of its block.

    GDAL reads whole blocks, which takes several times as long. None if only it can serve.
    """
    start = grid.offset_in(layer.grid)
    if layer.compressed or not start or not isinstance(opened, OpenDataset):
        return None
    dataset, (height, width) = opened.dataset, layer.block_shape
    kind = np.dtype(dataset.dtypes[layer.band - 1])
    is_packed = "NBITS" in dataset.tags(layer.band, ns="IMAGE_STRUCTURE")
    is_turned = layer.south_up or layer.east_first
    if opened.has_mask or opened.address.member or is_packed or is_turned or kind.kind not in "iuf":
        return None
    rows, cols = np.add(np.divmod(cells, grid.width), np.reshape(start, (2, 1)))
    if (
        min(rows.min(), cols.min()) < 0
        or rows.max() >= dataset.height
        or cols.max() >= dataset.width
    ):
        return None
    blocks, block = np.unique(rows // height * dataset.width + cols // width, return_inverse=True)
    offsets = [
        dataset.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=layer.band)
        for row, col in zip(
            *(part.tolist() for part in np.divmod(blocks, dataset.width)), strict=True
        )
    ]
    if None in offsets:  # a sparse file leaves out its empty blocks
        return None
    within = rows % height * width + cols % width
    if dataset.interleaving is Interleaving.pixel:
        within = within * dataset.count + layer.band - 1
    places = np.array(offsets, np.int64)[block] + within * kind.itemsize
    with opened.address.file.open("rb", buffering=0) as file:
        stored = kind.newbyteorder("<" if file.read(2) == b"II" else ">")
        size = kind.itemsize
        if sys.platform == "win32":  # it lacks the single call, which saves a third of the time
            content = b"".join([file.read(size) for _ in map(file.seek, places.tolist())])
        else:
            content = b"".join(map(partial(os.pread, file.fileno(), size), places.tolist()))
    if len(content) < len(cells) * size:  # cut short, as GDAL will say
        return None
    with np.errstate(over="ignore"):
        values = np.frombuffer(content, stored).astype(np.float32)
    layer.convert(values)
    return values
