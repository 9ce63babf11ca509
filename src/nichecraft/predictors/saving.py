"""Layers as GeoTIFFs that are read back just as they were, with nothing left to guess."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pydantic import BaseModel, ValidationError
from rasterio._err import CPLE_BaseError

from nichecraft.errors import InputError, OutputError, listing
from nichecraft.files import atomic, disk_full, file_stems, remove, require_not_inputs
from nichecraft.geo.grid import Grid
from nichecraft.meaning import Meaning
from nichecraft.periods import Period
from nichecraft.predictors.address import gdal_settings, open_dataset
from nichecraft.predictors.alignment import affine_of
from nichecraft.predictors.folders import rasters_at
from nichecraft.predictors.found import Found
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.provenance import Provenance
from nichecraft.predictors.stack import TILE_SIDE, Predictors
from nichecraft.predictors.timeline import mean_of

# Programs that derive one raster from another carry over only the default domain of tags.
_DOMAIN, _TAG = "NICHECRAFT", "LAYER"
# A chunk of a lazy array is worked out anew for each window that touches it.
_WINDOW_SIDE = 4 * TILE_SIDE
_FORMAT = {"dtype": "float32", "nodata": np.nan, "tiled": True}
_FORMAT |= {"compress": "DEFLATE", "zlevel": 1, "predictor": 3}
# rasterio raises SystemError when GDAL fails without a word.
GDAL_FAILURES = (rasterio.errors.RasterioError, CPLE_BaseError, SystemError)


class Description(BaseModel, ser_json_inf_nan="constants"):
    """What a saved layer's file says of it, beyond what a GeoTIFF can."""

    name: str
    stem: str
    place: int
    crs: str
    time: str
    categorical: bool
    meaning: Meaning
    notices: list[str]
    provenance: Provenance | None = None
    period: Period | None = None

    def found(self, layer: Layer) -> Found:
        name = self.name if layer.name == self.stem else layer.name  # unless the file was renamed
        layer = replace(
            layer,
            name=name,
            time=self.time,
            categorical=self.categorical,
            meaning=self.meaning,
            provenance=self.provenance,
        )
        return Found(layer, notices=self.notices, settled_at=self.place, period=self.period)


def description_of(dataset: rasterio.DatasetReader) -> Description | None:
    """None for a raster that `save_layers` did not write."""
    if dataset.count == 1 and (text := dataset.tags(ns=_DOMAIN).get(_TAG)):
        with suppress(ValidationError):
            return Description.model_validate_json(text)
    return None


def save_layers(layers: Predictors, folder: Path) -> list[Path]:
    """Write a file for each layer, in place of any that were saved in the folder before.

    `read_predictors(folder)` then gives the same layers. None is replaced until all are written.
    """
    parts = dict(_parts(layers))
    stems = file_stems(parts)
    paths = [folder / f"{stems[title]}.tif" for title in parts]
    earlier = saved_in(folder)
    require_not_inputs(earlier, layers.files)
    with ExitStack() as scratches:
        for (layer, period), path in zip(parts.values(), paths, strict=True):
            description = Description(
                name=layer.name,
                stem=path.stem,
                place=layers.names.index(layer.name),
                crs=layers.grid.crs,
                time=layer.time,
                categorical=layer.categorical,
                meaning=layer.meaning,
                notices=list(layers.notices),
                provenance=layer.provenance,
                period=period,
            )
            scratch = scratches.enter_context(atomic(path))
            if not _write(Predictors((layer,), layers.grid), description, scratch):
                raise disk_full(path)
        for path in set(earlier) - set(paths):
            remove(path)
    return paths


def _parts(layers: Predictors) -> Iterator[tuple[str, tuple[Layer, Period | None]]]:
    """By title, each static layer, and each period of a dated one before any lag or mean."""
    steps = {series.name: series.steps for series in layers.timeline.series}
    for layer in layers.layers:
        if layer.name not in steps:
            yield layer.name, (layer, None)
        for period, days in groupby(steps.get(layer.name, ()), lambda step: step.period):
            own = [step.layer for step in days]
            whole = own[-1] if layer.categorical else mean_of(own, layers.grid)
            yield f"{layer.name}_{period}", (whole, period)


def new_geotiff(path: Path, grid: Grid, **options: Any) -> Any:
    """A file of one band, open for writing."""
    path.touch()  # the system says why it refuses a file, and GDAL does not
    place = {"crs": grid.crs, "transform": affine_of(grid)}
    return rasterio.open(
        path, "w", "GTiff", grid.width, grid.height, 1, bigtiff="IF_SAFER", **place, **options
    )


def saved_in(folder: Path) -> list[Path]:
    """The layers that are there already. A user's own rasters must not be lost, or mixed in."""
    try:
        addresses = rasters_at(folder)
    except InputError:
        return []
    others = []
    for address in addresses:
        with open_dataset(address.for_gdal) as dataset:
            if not description_of(dataset):
                others.append(address)
    if others:
        raise OutputError(
            f"Layers cannot be saved in {folder}, which holds other rasters: {listing(others)}."
        )
    return [address.file for address in addresses]


def _write(layer: Predictors, description: Description, path: Path) -> bool:
    """Whether the file holds what was written. On a full disk, GDAL may lose some and go on."""
    grid, written, read = layer.grid, 0, 0
    layout = {"blockxsize": _block_side(grid.width), "blockysize": _block_side(grid.height)}
    windows = list(grid.window.tiles(_WINDOW_SIDE, _WINDOW_SIDE))
    try:
        with (
            gdal_settings(),
            closing(layer.reader()) as reader,
            new_geotiff(path, grid, **_FORMAT, **layout) as file,
        ):
            file.descriptions, file.units = [description.name], [description.meaning.unit]
            file.update_tags(ns=_DOMAIN, **{_TAG: description.model_dump_json()})
            if origin := description.provenance:  # for those who open it in a GIS
                file.update_tags(**{key: value for key, value in vars(origin).items() if value})
            for window in windows:
                values = reader.read(window)
                values[np.isnan(values)] = np.nan  # which has many patterns of bits
                file.write(values, window=window.slices)
                written = zlib.crc32(values.data, written)
        with gdal_settings(), rasterio.open(path) as file:
            for window in windows:
                read = zlib.crc32(file.read(window=window.slices).data, read)
            return read == written and description_of(file) is not None
    except GDAL_FAILURES:
        return False


def _block_side(cells: int) -> int:
    """A GeoTIFF's tiles are multiples of 16."""
    return min(TILE_SIDE, -(-cells // 16) * 16)
