"""One band of one file: where it lies, and how its numbers become values."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.errors
import rasterio.windows
from rasterio.enums import ColorInterp, MaskFlags

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.geo.crs import LONLAT, parse_crs
from nichecraft.geo.grid import Grid, Window
from nichecraft.predictors.names import BIOCLIM_COUNT, plain_name

RASTER_SUFFIXES = (".tif", ".tiff", ".asc", ".nc", ".bil", ".grd", ".img")
# Numbers that mark an empty cell even in a file that does not say so, and no real quantity takes.
_HUGE = 1e19
_FILL_VALUES = (-9999.0, -99999.0, -32768.0)
_TYPE_FILL_VALUES = {"uint16": 2**16 - 1, "int32": -(2**31), "uint32": 2**32 - 1}
_PROBE_SIDE = 128


@dataclass(frozen=True)
class Layer:
    name: str
    file: Path
    sidecars: tuple[Path, ...]
    """Other files that hold part of it."""
    source: str
    """What GDAL opens: the file, or one variable in it."""
    band: int
    grid: Grid
    south_up: bool
    scale: float
    offset: float
    empty_values: tuple[float, ...]
    has_mask: bool
    categorical: bool
    block_shape: tuple[int, int]
    compressed: bool

    def read(self, dataset: rasterio.DatasetReader, window: Window, out: Floats) -> None:
        """Fill `out` with the values in a window of the layer's own grid; NaN where empty."""
        row = self.grid.height - window.row - window.height if self.south_up else window.row
        part = rasterio.windows.Window(window.col, row, window.width, window.height)
        try:
            dataset.read(self.band, window=part, out=out)
            if self.has_mask:
                out[dataset.read_masks(self.band, window=part) == 0] = np.nan
        except rasterio.errors.RasterioError as error:
            raise InputError(f"Cannot read {self.file}; it is damaged or cut short.") from error
        if self.south_up:
            out[:] = out[::-1].copy()
        low, high = np.fmin.reduce(out, axis=None), np.fmax.reduce(out, axis=None)
        if low < -_HUGE or high > _HUGE:
            np.copyto(out, np.nan, where=np.abs(out) > _HUGE)
        for value in self.empty_values:
            if low <= value <= high and abs(value) < _HUGE:
                np.copyto(out, np.nan, where=out == value)
        if (self.scale, self.offset) != (1, 0):
            out[:] = out.astype(np.float64) * self.scale + self.offset


def open_dataset(source: str) -> rasterio.DatasetReader:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            return rasterio.open(source)
    except rasterio.errors.RasterioIOError as error:
        raise InputError(f"Cannot read {source} as a raster: {error}") from error


def layers_in(file: Path, crs: str | None) -> Iterator[tuple[Layer, dict[str, str]]]:
    """Every layer in a file, under the name that it has there, with what was assumed about it."""
    with open_dataset(str(file)) as dataset:
        sources = dataset.subdatasets if not dataset.count else [str(file)]
    for source in sources:
        with open_dataset(source) as dataset:
            if len(sources) > 1 and dataset.transform.is_identity:
                continue  # netCDF keeps axis bounds and the like beside the layers
            grid, assumed = _grid_of(dataset, file, crs)
            classed = _bands_with_class_names(file)
            for band, name in enumerate(_band_names(dataset, file, len(sources) > 1), start=1):
                index = band - 1
                if dataset.colorinterp[index] == ColorInterp.alpha:
                    continue
                nodata = dataset.nodatavals[index]
                fills = (*_FILL_VALUES, _TYPE_FILL_VALUES.get(dataset.dtypes[index]), nodata)
                with np.errstate(over="ignore"):
                    empty = {float(np.float32(fill)) for fill in fills if fill is not None}
                layer = Layer(
                    name=name,
                    file=file,
                    sidecars=tuple(
                        part for part in map(Path, dataset.files) if part != file and part.is_file()
                    ),
                    source=source,
                    band=band,
                    grid=grid,
                    south_up=dataset.transform.e > 0,
                    scale=dataset.scales[index],
                    offset=dataset.offsets[index],
                    empty_values=tuple(sorted(fill for fill in empty if np.isfinite(fill))),
                    has_mask=MaskFlags.per_dataset in dataset.mask_flag_enums[index],
                    categorical=band in classed
                    or dataset.colorinterp[index] == ColorInterp.palette,
                    block_shape=dataset.block_shapes[index],
                    compressed=dataset.driver != "GTiff" or dataset.compression is not None,
                )
                yield layer, assumed | _undeclared_fills(dataset, layer)


def _grid_of(
    dataset: rasterio.DatasetReader, file: Path, crs: str | None
) -> tuple[Grid, dict[str, str]]:
    cell_width, skew_x, left, skew_y, step_y, origin_y = dataset.transform[:6]
    if dataset.transform.is_identity:
        raise InputError(f"{file.name} is a plain image: it does not say where on Earth it lies.")
    if skew_x or skew_y or cell_width < 0:
        raise InputError(f"{file.name} is rotated. Resample it to a north-up grid with gdalwarp.")
    bottom, top = sorted((origin_y, origin_y + step_y * dataset.height))
    right = left + cell_width * dataset.width
    assumed = {}
    if dataset.crs:
        crs = dataset.crs.to_wkt()
    elif crs is None:
        slack = max(cell_width, abs(step_y)) if cell_width <= 10 else -np.inf
        if min(left + 180, 360 - right, bottom + 90, 90 - top) < -slack:
            raise InputError(
                f"{file.name} has no coordinate reference system (CRS), and its coordinates are "
                "not degrees. Name the CRS with --set layers.crs=EPSG:CODE."
            )
        crs = LONLAT
        assumed["crs"] = (
            "No coordinate reference system (CRS) is stated for {layers}; "
            "longitude and latitude (WGS 84) were assumed."
        )
    parse_crs(crs)
    return Grid(crs, left, top, cell_width, abs(step_y), dataset.height, dataset.width), assumed


def _band_names(dataset: rasterio.DatasetReader, file: Path, is_variable: bool) -> list[str]:
    stem = dataset.tags(1).get("NETCDF_VARNAME", file.stem) if is_variable else file.stem
    if dataset.count == 1:
        return [stem]
    described = [(description or "").strip() for description in dataset.descriptions]
    bioclim = [f"bio{band}" for band in range(1, BIOCLIM_COUNT + 1)]
    names_bioclim = any(plain_name(description) in bioclim for description in described)
    if dataset.count == BIOCLIM_COUNT and "bio" in stem.casefold() and not names_bioclim:
        return bioclim
    if all(described) and len(set(described)) == len(described):
        return described
    return [f"{stem}_{band}" for band in dataset.indexes]


def _bands_with_class_names(file: Path) -> set[int]:
    """GDAL keeps category tables beside the file, and rasterio does not expose them."""
    try:
        root = ElementTree.parse(f"{file}.aux.xml").getroot()
    except (OSError, ElementTree.ParseError):
        return set()
    text_column = "GDALRasterAttributeTable/FieldDefn[Type='2']"
    return {
        int(band.get("band", 1))
        for band in root.iter("PAMRasterBand")
        if band.find("CategoryNames") is not None or band.find(text_column) is not None
    }


def _undeclared_fills(dataset: rasterio.DatasetReader, layer: Layer) -> dict[str, str]:
    """Fill values that the file does not declare, as seen in its corners and its middle."""
    height, width = min(dataset.height, _PROBE_SIDE), min(dataset.width, _PROBE_SIDE)
    spare_rows, spare_cols = dataset.height - height, dataset.width - width
    corners = {(row, col) for row in (0, spare_rows) for col in (0, spare_cols)}
    found: set[float] = set()
    for row, col in sorted(corners | {(spare_rows // 2, spare_cols // 2)}):
        window = rasterio.windows.Window(col, row, width, height)
        try:
            raw = dataset.read(layer.band, window=window)
        except rasterio.errors.RasterioError as error:
            raise InputError(f"Cannot read {layer.file}; it is damaged or cut short.") from error
        is_fill = np.isin(raw, layer.empty_values) | (np.abs(raw.astype(np.float64)) > _HUGE)
        found |= set(np.unique(raw[is_fill]).tolist())
    declared = dataset.nodatavals[layer.band - 1]
    return {
        f"{value:g}": f"The value {value:g} in {{layers}} is not declared as no-data; "
        "those cells were treated as empty."
        for value in sorted(found)
        if declared is None or not np.isclose(value, declared, rtol=1e-6)
    }
