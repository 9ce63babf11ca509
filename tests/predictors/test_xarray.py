"""Arrays are read as the files that they came from."""

import subprocess
import sys

import dask.array
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import xarray as xr

from nichecraft.errors import InputError
from nichecraft.geo.crs import same_crs
from nichecraft.geo.grid import Window
from nichecraft.predictors import match_layers, read_predictors

# Neither the corner nor the step is a round number, so coordinates alone cannot give them back.
ODD = rasterio.Affine(np.pi / 40, 0, 10 + np.e / 7, 0, -np.pi / 50, 50 - np.e / 9)
OPENINGS = [{}, {"masked": True}, {"mask_and_scale": True}, {"chunks": 7, "mask_and_scale": True}]


def assert_same(found, expected):
    assert (found.names, found.grid) == (expected.names, expected.grid)
    assert (found.categorical, found.meanings) == (expected.categorical, expected.meanings)
    np.testing.assert_array_equal(found.read(), expected.read())


def map_of(values, name="rain", **attributes):
    height, width = values.shape
    cells = {"lat": 50 - 0.1 * (np.arange(height) + 0.5), "lon": 10.05 + 0.1 * np.arange(width)}
    return xr.DataArray(values, cells, name=name, attrs=attributes)


@pytest.fixture
def packed(tmp_path, write_stack, slope):
    """Three described bands of scaled integers, with a declared and an undeclared marker."""
    bands = np.array([slope * 10, slope[::-1] * 30, slope.T * 50]).astype(np.int16)
    bands[0, :2], bands[1, 5, :9] = -1, -9999
    path = write_stack(tmp_path / "stack.tif", bands, ["BIO_01", "wind", "snow"], nodata=-1)
    with rasterio.open(path, "r+") as dataset:
        dataset.transform, dataset.scales, dataset.offsets = ODD, [0.1] * 3, [273.15] * 3
        dataset.units = ["K", "m/s", "mm"]
    return path


@pytest.mark.parametrize("options", OPENINGS)
@pytest.mark.parametrize(
    "turn",
    [
        lambda array: array,
        lambda array: array.sortby("y"),
        lambda array: array.sortby("x", ascending=False).transpose("x", "band", "y"),
        lambda array: array.rename(x="longitude", y="latitude").sel(band=[3, 1, 2]),
    ],
)
def test_a_stack_opened_by_rioxarray_is_its_file(packed, options, turn):
    found = read_predictors(turn(rioxarray.open_rasterio(packed, **options)))
    expected = read_predictors(packed)
    assert_same(found, expected)
    assert found.notices == expected.notices and "-9999" in found.notices[0]
    assert found.names == ("bio1", "snow", "wind") and found.files == ()


@pytest.mark.parametrize(
    "opened",
    [
        lambda path: xr.open_dataset(path, engine="rasterio"),
        lambda path: rioxarray.open_rasterio(path, band_as_variable=True),
        lambda path: rioxarray.open_rasterio(path).to_dataset("band", promote_attrs=False),
        lambda path: [rioxarray.open_rasterio(path).sel(band=band) for band in (1, 2, 3)],
    ],
)
def test_bands_keep_their_names_however_they_are_split(tmp_path, write_stack, slope, opened):
    path = write_stack(tmp_path / "a.tif", np.array([slope, slope.T, -slope]), ["c", "b", "a"])
    assert_same(read_predictors(opened(path)), read_predictors(path))


def test_bands_with_scales_of_their_own(packed):
    with rasterio.open(packed, "r+") as dataset:
        dataset.scales = [0.1, 2, 1]
    assert_same(read_predictors(rioxarray.open_rasterio(packed)), read_predictors(packed))


def test_files_of_one_band_are_named_as_files_are(tmp_path, write_stack, slope):
    paths = [write_stack(tmp_path / f"wc2.1_10m_bio_{n}.tif", slope[None] * n) for n in (1, 12)]
    arrays = [rioxarray.open_rasterio(path) for path in paths]
    dataset = xr.Dataset({p.stem: a.squeeze() for p, a in zip(paths, arrays, strict=True)})
    mixed = [paths[0], arrays[1]], [read_predictors(paths[0]), arrays[1]]
    for layers in (arrays, dataset, dataset.to_dataarray(), *mixed):
        assert_same(read_predictors(layers), read_predictors(tmp_path))


def test_a_crop_has_the_grid_of_those_cells_and_a_coarser_array_its_own(packed):
    array, whole = rioxarray.open_rasterio(packed, masked=True), read_predictors(packed)
    window = Window(3, 4, 20, 11)
    assert_same(read_predictors(array[:, *window.slices]), whole.crop(window))
    coarse = read_predictors(array.coarsen(x=2, y=2).mean().sel(band=3)).grid
    np.testing.assert_allclose(coarse.bounds, whole.grid.bounds)
    assert coarse.width == 15


@pytest.mark.parametrize("step", [0.1, 1 / 120, 1 / 6])
def test_bare_coordinates_give_back_a_usual_grid_exactly(slope, step):
    centres = step * (np.arange(30) + 0.5)
    array = xr.DataArray(slope, {"y": 40 - centres, "x": centres - 125}, name="a")
    for layers in (read_predictors(array), read_predictors(array.sortby("y"))):
        grid = layers.grid
        assert (grid.left, grid.top, grid.cell_width, grid.cell_height) == (-125, 40, step, step)
        assert "were assumed" in layers.notices[0]


def test_longitudes_up_to_360():
    longitude, latitude = np.arange(5, 360, 10.0), np.arange(-85, 90, 10.0)
    array = xr.DataArray(np.tile(longitude, (18, 1)), {"lat": latitude, "lon": longitude}, name="a")
    for part in (array, array.sel(lon=slice(200, 320)), array.roll(lon=9, roll_coords=True)):
        assert read_predictors(part).extract([-73], [12]).item() == 285


@pytest.mark.parametrize("decode", [True, False])
@pytest.mark.parametrize("order", [("depth", "lat", "lon"), ("lon", "lat", "depth")])
def test_a_dataset_is_its_netcdf_file(tmp_path, write_netcdf, slope, order, decode):
    salt = (np.array([slope, slope.T]) * 100).astype(np.int16)
    salt[0, :3], salt[1, 4] = -7, 5000
    packing = {"scale_factor": np.float32(0.01), "add_offset": np.float32(30), "units": "psu"}
    packing |= {"missing_value": np.int16(-7), "valid_range": np.int16([0, 3000])}
    flags = {"flag_values": np.int8([0, 1, 2]), "flag_meanings": "mud sand rock"}
    variables = {"salt": (salt, packing), "bed": ((salt % 3).astype(np.int8), flags)}
    axes = {"depth": ([0.5, 50], {})}
    path = write_netcdf(tmp_path / "sea.nc", variables, axes, order, reverse=["lat"])
    with xr.open_dataset(path, mask_and_scale=decode) as dataset:
        found = read_predictors(dataset)
        assert_same(found, read_predictors(path))
        assert found.meanings["bed_1"].classes[2] == (2, "rock")
        assert np.isnan(found.read()).sum() == 120


def test_an_edit_to_packed_values_is_kept(packed):
    array = rioxarray.open_rasterio(packed, mask_and_scale=True).sel(band=3).load()
    array += 0.033
    np.testing.assert_allclose(read_predictors(array).read()[0], array, rtol=2e-7)


def test_metres_need_a_system_from_a_mapping_an_attribute_or_the_user(slope):
    metres = 1000.0 * np.arange(30)
    array = xr.DataArray(slope, {"y": 5e6 - metres, "x": 4e5 + metres}, name="a")
    with pytest.raises(InputError) as refusal:
        read_predictors(array)
    assert refusal.value.message.settings == ["layers.crs"]
    terms = pyproj.CRS("EPSG:32633").to_cf()
    del terms["crs_wkt"]
    expected = read_predictors(array, crs="EPSG:32633")
    for stated in (
        array.rio.write_crs("EPSG:32633"),
        array.rio.write_crs("EPSG:32633") * 1,
        array.assign_attrs(crs="EPSG:32633"),
        array.assign_attrs(grid_mapping="utm").to_dataset().assign(utm=((), 0, terms)),
    ):
        assert same_crs(read_predictors(stated, crs="EPSG:3035").grid.crs, expected.grid.crs)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_several_times_are_a_series_unless_one_is_picked(slope, calendar):
    times = xr.date_range("2000", periods=3, freq="10YS", calendar=calendar)
    array = xr.concat([map_of(slope + step) for step in range(3)], "time").assign_coords(time=times)
    np.testing.assert_array_equal(read_predictors(array).at(2015).read(), [slope + 1])
    with pytest.raises(InputError, match="3 times: 1, 2") as refusal:  # of no year
        read_predictors(array.assign_coords(time=[1, 2, 3]))
    assert refusal.value.message.settings == ["layers.time"]
    for picked in (read_predictors(array, time=2010), read_predictors(array[1], time=2010)):
        np.testing.assert_array_equal(picked.read(), [slope + 1])


def test_dated_bands_are_times(tmp_path, write_stack, slope):
    path = write_stack(tmp_path / "ndvi.tif", np.array([slope, -slope]), ["2001", "2002"])
    array = rioxarray.open_rasterio(path)
    assert list(map(str, read_predictors(array).periods)) == ["2001", "2002"]
    assert_same(read_predictors(array, time=2002), read_predictors(path, time=2002))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda array: array.drop_isel(lon=[3, 4, 5]), "not evenly spaced"),
        (lambda array: array.isel(lat=[1, 0, *range(2, 30)]), "not evenly spaced"),
        (lambda array: array.assign_coords(lon=np.full(30, np.nan)), "not evenly spaced"),
        (lambda array: array.assign_coords(lon=np.zeros(30)), "not evenly spaced"),
        (lambda array: array.drop_vars(["lat", "lon"]), "holds no map"),
        (lambda array: array.assign_coords(lat=range(30), lon=range(30)), "holds no map"),
        (lambda array: array.isel(lat=0), "holds no map"),
        (lambda array: array.astype(str), "holds no map"),
        (lambda array: xr.Dataset(), "holds no map"),
        (lambda array: array.rename(None), "no name"),
        (lambda array: xr.concat([array.expand_dims(band=[1])] * 2, "band"), "same number"),
        (lambda array: array.assign_attrs(scale_factor="big"), "not a number"),
        (lambda array: array.expand_dims(band=0), "holds no map"),
        (lambda array: [array, array], "Two layers are called 'rain'"),
        (lambda array: array.values, "cannot be read from a ndarray"),
        (lambda array: {"rain": array}, "cannot be read from a dict"),
        (
            lambda array: (
                array.rename(lat="j", lon="i")
                .drop_vars(["j", "i"])
                .assign_coords(lon=(("j", "i"), array.values))
            ),
            "curvilinear",
        ),
    ],
)
def test_an_array_that_cannot_be_placed_or_named_is_refused(slope, spoil, cause):
    with pytest.raises(InputError, match=cause):
        read_predictors(spoil(map_of(slope)))


def test_a_lazy_array_is_worked_out_only_where_it_is_read():
    computed = set()

    def chunk(block_id=None):
        computed.add(block_id)
        return np.full((200, 200), 100 * block_id[0] + block_id[1], np.float32)

    values = dask.array.map_blocks(chunk, chunks=((200,) * 30,) * 2, meta=np.empty((0, 0), "f4"))
    centres = 0.001 * (np.arange(6000) + 0.5)
    layers = read_predictors(xr.DataArray(values, {"y": -centres, "x": centres}, name="a"))
    assert len(computed) <= 20
    computed.clear()
    assert layers.extract([0.5], [-1.1]).item() == 502
    assert computed == {(5, 2)}


def test_a_file_behind_an_array_is_not_loaded(packed):
    array = rioxarray.open_rasterio(packed)
    read_predictors(array).read()
    assert not array.variable._in_memory


def test_a_scenario_may_be_an_array_or_predictors(slope):
    def cover(codes, meanings):
        return map_of(codes, "lc", flag_values=[0, 1], flag_meanings=meanings)

    is_forest = (slope > 10).astype(np.uint8)
    today = read_predictors([map_of(slope, "bio1"), cover(is_forest, "crop forest")])
    later = xr.merge([map_of(slope + 2, "BIO_01"), cover(1 - is_forest, "forest crop")])
    for layers in (later, read_predictors(later)):
        found = match_layers(layers, ["lc", "bio1"], ["lc"], meanings=today.meanings)
        np.testing.assert_array_equal(found.read(), [is_forest, slope + 2])


def test_predictors_among_other_layers_keep_their_crop_and_their_settings(packed, slope):
    whole = read_predictors(packed, use="wind", no_data={"wind": []})
    assert read_predictors(whole) is whole
    window = Window(0, 0, 10, 30)
    other = rioxarray.open_rasterio(packed).sel(band=3)
    wind = read_predictors([other, whole.crop(window)], align_to="snow").read()[1]
    np.testing.assert_array_equal(wind[:10], whole.read(window)[0])
    assert wind[5, 0] < 0 and np.isnan(wind[10:]).all()


def test_files_are_read_without_xarray(packed):
    script = f"import nichecraft, sys; nichecraft.read_predictors({str(packed)!r}).read(); "
    subprocess.run(
        [sys.executable, "-c", script + "assert 'xarray' not in sys.modules"], check=True
    )
