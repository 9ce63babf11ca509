"""The layers in an xarray Dataset or DataArray, by the conventions of CF and of rioxarray."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing
from nichecraft.geo.grid import Window
from nichecraft.meaning import Meaning
from nichecraft.predictors import cf
from nichecraft.predictors.address import Address
from nichecraft.predictors.bands import Band, bands_along, with_descriptions
from nichecraft.predictors.contents import NETCDF_SUFFIXES
from nichecraft.predictors.found import NO_NAME, Declared, Found, by_band, meaning_of
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.legends import Legend, flags_in, legend_of
from nichecraft.predictors.names import band_names
from nichecraft.predictors.placing import placed
from nichecraft.predictors.sources import GdalSource

_FLOAT32_ROUNDING = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class ArraySource:
    """It reads only the window that is asked for, so a lazy array stays lazy."""

    address: str
    array: Any
    """An `xarray.Variable`."""
    y_axis: int
    x_axis: int
    packing: tuple[float, float] | None
    """The scale and offset that xarray applied to a file's whole numbers."""

    def open(self) -> "ArraySource":
        return self

    def close(self) -> None:
        """The array is its owner's to close."""

    def read(self, band: int, window: Window, out: Floats) -> None:
        shape = self.array.shape
        others = [axis for axis in range(len(shape)) if axis not in (self.y_axis, self.x_axis)]
        places = np.unravel_index(band - 1, [shape[axis] for axis in others])
        index: dict[int, int | slice] = dict(zip(others, map(int, places), strict=True))
        index[self.y_axis], index[self.x_axis] = window.slices
        try:
            numbers = self.array[tuple(index[axis] for axis in range(len(shape)))].values
        except OSError as error:
            raise InputError(f"Cannot read {self.address} from its file: {error}") from error
        numbers = numbers.view(_data_type(numbers.dtype, self.array.attrs))
        if self.packing:
            numbers = _packed(numbers, *self.packing)
        with np.errstate(over="ignore"):
            out[:] = numbers.T if self.x_axis < self.y_axis else numbers


def is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")  # whoever holds one has imported it
    return xarray is not None and isinstance(value, xarray.Dataset | xarray.DataArray)


def layers_in_xarray(data: Any, crs: str | None, time: str | None) -> list[Found]:
    arrays = _named_variables(data) if hasattr(data, "data_vars") else {data.name: data}
    variables = {str(name): _variable(name, array.variable) for name, array in arrays.items()}
    group = {str(name): _variable(name, one) for name, one in data.coords.variables.items()}
    group |= {name: one for name, one in variables.items() if name not in group}
    maps, left_out = {one.name for one in cf.may_be_maps(variables)}, []
    found: list[Found] = []
    for name, array in arrays.items():
        variable = variables[str(name)]
        if variable.name not in maps:
            continue
        where, at = "the array" if name is None else f"the array {name}", None
        assumed_crs = str((data.attrs | array.attrs).get("crs") or "") or crs
        if axes := cf.map_axes(variable, group, where):
            at = cf.placement_of(variable, group, axes, where, None, assumed_crs)
        if at and at.bands:
            own = "" if name is None else str(name)
            found += _in_array(array, own, len(maps) == 1, at, where, assumed_crs, time)
        else:
            left_out.append(variable.name)
    if not found:
        raise InputError(
            f"The {type(data).__name__} holds no map. A layer needs numbers along x and y (or "
            "longitude and latitude), with two or more coordinates on each. Its dimensions are "
            f"{listing(data.dims)}, and its coordinates {listing(data.coords)}."
        )
    if left_out:
        found[0].notices.append(f"Not read, as they are not maps: {listing(left_out)}.")
    return found


def _named_variables(dataset: Any) -> dict[Any, Any]:
    """rioxarray can split a file's bands into variables that it only numbers."""
    arrays = dict(dataset.data_vars)
    numbers = [re.fullmatch(r"(?:band_)?(\d+)", str(name)) for name in arrays]
    if not arrays or not all(numbers):
        return arrays
    descriptions = [
        _of_band((dataset.attrs | array.attrs).get("long_name", ""), int(number[1]), "")
        for array, number in zip(arrays.values(), filter(None, numbers), strict=True)
    ]
    stem = _file_of(dataset).stem or _file_of(next(iter(arrays.values()))).stem or "band"
    return dict(zip(band_names(stem, descriptions), arrays.values(), strict=True))


def _variable(name: object, array: Any) -> cf.Variable:
    """xarray moves some attributes to `encoding` as it acts on them."""
    moved = {
        key: array.encoding[key] for key in ("grid_mapping", "bounds") if key in array.encoding
    }
    return cf.Variable(str(name), tuple(map(str, array.dims)), moved | array.attrs, array)


def _in_array(
    array: Any,
    name: str,
    is_alone: bool,
    at: cf.Placement,
    where: str,
    crs: str | None,
    time: str | None,
) -> Iterator[Found]:
    file, attributes = _file_of(array), array.attrs
    grid, notices = placed(at.across, at.down, at.crs, where, crs)
    numbers = _band_numbers(array, at, where)
    bands = _bands(array, at, numbers, f"{file.stem} {name}")
    meaning, valid, stored = Meaning(), None, array.encoding | attributes
    # Arithmetic outdates the range that a file gave, but it also makes xarray forget the file.
    if file.suffix.lower() in NETCDF_SUFFIXES:
        meaning, valid = meaning_of(name), cf.valid_range(stored, _stored_type(array))

    is_one_layer = sum(band.time == bands[0].time for band in bands) == 1
    if not name or (is_alone and NO_NAME.fullmatch(name)):
        is_titled = isinstance(attributes.get("long_name"), str)
        title = attributes["long_name"] if is_titled else ""
        name = (bands[0].description if is_one_layer else "") or file.stem or name or title
    if not name and not all(band.description for band in bands):
        raise InputError(
            'The array has no name for its layers. Give it one with .rename("elevation"), or '
            'name its bands with .assign_coords(band=["bio1", "bio12"]).'
        )
    scale, offset = array.encoding.get("scale_factor", 1), array.encoding.get("add_offset", 0)
    is_packed = (scale, offset) != (1, 0) and np.dtype(_stored_type(array)).kind in "iu"
    packing = (float(scale), float(offset)) if is_packed else None
    source = ArraySource(where, array.variable, at.y_axis, at.x_axis, packing)
    layer = Layer(
        name,
        source,
        grid,
        _block_shape(array, at),
        south_up=at.down.backwards,
        east_first=at.across.backwards,
        valid_range=valid,
        meaning=meaning,
    )
    declared = partial(_declared, source, numbers, partial(_legend, array, at, numbers))
    return by_band(layer, bands, declared, time, notices)


def _band_numbers(array: Any, at: cf.Placement, where: str) -> list[int]:
    """Which band of its file each was. What rioxarray lists by band outlives a selection."""
    band = array.coords.get("band")
    if band is None or band.dtype.kind not in "iu" or band.size != at.bands:
        return list(range(1, at.bands + 1))
    numbers = band.values.ravel().tolist()
    if len(set(numbers)) < len(numbers):
        raise InputError(
            f"Several bands of {where} have the same number, so they cannot be told apart. "
            'Name them with .assign_coords(band=["bio1", "bio12"]).'
        )
    return list(numbers)


def _bands(array: Any, at: cf.Placement, numbers: list[int], name: str) -> list[Band]:
    # Picking one date or one named band leaves it as a coordinate without a dimension.
    picked = [
        cf.axis_of(str(key), _variable(key, one), np.zeros(at.bands, int), {})
        for key, one in array.coords.variables.items()
        if not one.ndim and key in ("time", "band", "variable")
    ]
    bands = bands_along([*at.axes, *picked], at.bands, name)
    titles = array.attrs.get("long_name")
    if isinstance(titles, list | tuple) and not bands[0].description:
        return with_descriptions(bands, [(_of_band(titles, n, "") or "").strip() for n in numbers])
    return bands


def _declared(
    source: ArraySource, numbers: list[int], legend: Callable[[int, int], Legend], band: int
) -> Declared:
    attributes, data_type = source.array.attrs, _stored_type(source.array)

    def stated(keys: tuple[str, ...], default: Any) -> Any:
        value = next((attributes[key] for key in keys if key in attributes), default)
        return _of_band(value, numbers[band - 1], default)

    markers = [attributes.get(key) for key in ("_FillValue", "missing_value", "nodata")]
    markers.append(stated(("nodatavals",), None))
    try:
        no_data = [float(one) for some in markers if some is not None for one in np.ravel(some)]
        scale, offset = source.packing or (
            float(stated(("scales", "scale_factor"), 1)),
            float(stated(("offsets", "add_offset"), 0)),
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The scale, offset or no-data value of {source.address} is not a number."
        ) from error
    if "_Unsigned" in attributes and (kind := np.dtype(data_type)).kind == "u":
        no_data = [number % 256**kind.itemsize for number in no_data]
    unit = str(stated(("units",), "") or "")
    is_computed = not _file_of(source.array).name
    own_legend = partial(legend, band)
    return Declared(data_type, tuple(no_data), scale, offset, unit, own_legend, is_computed)


def _legend(array: Any, at: cf.Placement, numbers: list[int], band: int, distinct: int) -> Legend:
    """From its flags; or from its file, as rioxarray leaves class tables and colours behind."""
    tags = {
        key: ",".join(map(str, np.ravel(value)))
        for key, value in array.attrs.items()
        if str(key).startswith("flag_")
    }
    if flags := flags_in(tags, _stored_type(array)):
        return flags
    file = _file_of(array)
    if not file.is_file() or file.suffix.lower() in NETCDF_SUFFIXES:
        return Legend()
    source = GdalSource(Address(file))
    with suppress(InputError):  # xarray opens formats that GDAL does not
        with source.metadata() as dataset:
            count = dataset.count
        is_numbered = "band" in array.coords and array["band"].dtype.kind in "iu"
        if (is_numbered or count == at.bands == 1) and 0 < numbers[band - 1] <= count:
            return legend_of(source, numbers[band - 1], distinct)
    return Legend()


def _of_band(value: Any, number: int, default: Any) -> Any:
    """From an attribute that holds either one value for all bands, or one for each."""
    if not isinstance(value, list | tuple | np.ndarray):
        return value
    return value[number - 1] if 0 < number <= len(value) else default


def _file_of(data: Any) -> Path:
    """Where xarray says that it was opened from, if anywhere."""
    return Path(str(data.encoding.get("source", "")))


def _stored_type(array: Any) -> str:
    """As its file had it. Masking turns whole numbers into floats."""
    encoding = array.encoding
    stored = np.dtype(encoding.get("rasterio_dtype") or encoding.get("dtype") or array.dtype)
    return _data_type(stored, encoding | array.attrs).name


def _data_type(stored: np.dtype[Any], attributes: Mapping[str, Any]) -> np.dtype[Any]:
    """Classic netCDF has only signed types."""
    if stored.kind == "i" and str(attributes.get("_Unsigned")).lower() == "true":
        return np.dtype(stored.str.replace("i", "u"))
    return stored


def _packed(values: Floats, scale: float, offset: float) -> Floats:
    """The numbers that a file held, in which markers can be told. Edited cells keep their value."""
    with np.errstate(invalid="ignore"):
        numbers = (values.astype(np.float64) - offset) / scale
        whole = numbers.round()
        slack = _FLOAT32_ROUNDING * (np.abs(numbers) + abs(offset / scale))
        return np.where(np.abs(numbers - whole) <= slack, whole, numbers)


def _block_shape(array: Any, at: cf.Placement) -> tuple[int, int]:
    """Those of its file or of its chunks; or else rows, as they lie in memory."""
    y, x = array.dims[at.y_axis], array.dims[at.x_axis]
    chunks = {name: sizes[0] for name, sizes in array.variable.chunksizes.items()}
    chunks |= array.encoding.get("preferred_chunks", {})
    return min(chunks.get(y, 1), at.down.cells), min(chunks.get(x, np.inf), at.across.cells)
