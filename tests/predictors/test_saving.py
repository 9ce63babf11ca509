from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from nichecraft.errors import InputError, OutputError
from nichecraft.geo.grid import Window
from nichecraft.predictors import match_layers, read_predictors
from nichecraft.predictors.saving import save_layers
from nichecraft.predictors.xarrays import ArraySource


@pytest.fixture
def dataset(slope):
    marked = slope.copy()
    marked[:3] = -9999
    flags = {"flag_values": [0, 1, 2], "flag_meanings": "mud,wet sand,skála"}
    variables = {
        "rain / day": (slope, {"units": "mm"}),
        "Bio_1": (marked, {}),
        "real": (marked, {}),
        "bed": (slope.astype(np.uint8) % 3, flags),
        "soil": (slope.astype(np.uint8) % 4, {}),
        "con": (slope.T, {}),
    }
    centres = np.pi * (np.arange(30) + 0.5)
    return xr.Dataset(
        {name: (("y", "x"), *content) for name, content in variables.items()},
        {"y": 80 - centres / 10, "x": centres / 7},
    )


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("crs", [None, "EPSG:3035", "+proj=eqearth +lon_0=150"])
def test_saved_layers_are_read_back_as_they_were(tmp_path, dataset, crs):
    layers = read_predictors(dataset, "soil", crs=crs, no_data={"real": []})
    layers = layers.select(reversed(layers.names)).crop(Window(1, 2, 20, 25))
    paths = save_layers(layers, tmp_path / "layers")
    for again in (read_predictors(tmp_path / "layers"), read_predictors(paths[::-1])):
        assert (again.names, again.grid) == (layers.names, layers.grid)
        assert (again.categorical, again.meanings) == (("soil", "bed"), layers.meanings)
        assert sorted(again.notices) == sorted(layers.notices)
        np.testing.assert_array_equal(again.read(), layers.read())
        assert again.select(["real"]).read().min() == -9999


def test_settings_still_apply_to_saved_layers(tmp_path, dataset):
    save_layers(read_predictors(dataset, no_data={"real": []}), tmp_path)
    again = read_predictors(tmp_path, "soil", continuous="bed", no_data={"real": [-9999]})
    assert again.categorical == ("soil",) and not again.meanings["bed"].classes
    assert np.isnan(again.select(["real"]).read()).sum() == 90
    (tmp_path / "soil.tif").rename(tmp_path / "ground.tif")
    assert "ground" in read_predictors(tmp_path).names


def test_a_saved_scenario_is_not_recoded_twice(tmp_path, dataset):
    today = read_predictors(dataset[["bed"]])
    later = (2 - dataset["bed"]).assign_attrs(flag_meanings="skála,wet sand,mud")
    later = later.assign_attrs(flag_values=[0, 1, 2])
    save_layers(match_layers(later, ["bed"], ["bed"], meanings=today.meanings), tmp_path)
    again = match_layers(tmp_path, ["bed"], ["bed"], meanings=today.meanings)
    np.testing.assert_array_equal(again.read(), today.read())


def test_the_same_values_give_the_same_bytes(tmp_path, dataset):
    save_layers(read_predictors(dataset), tmp_path / "a")
    save_layers(read_predictors(dataset.sortby("y").chunk(7).transpose()), tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_layer_of_many_windows(tmp_path):
    values = np.random.default_rng(0).random((2100, 40), np.float32)
    cells = {"y": 0.01 * np.arange(2100), "x": 0.01 * np.arange(40)}
    save_layers(read_predictors(xr.DataArray(values, cells, name="a")), tmp_path)
    np.testing.assert_array_equal(read_predictors(tmp_path).read()[0], values[::-1])


def test_earlier_layers_are_replaced_but_no_other_raster(tmp_path, dataset, write_stack, slope):
    layers = read_predictors(dataset)
    save_layers(layers, tmp_path)
    with pytest.raises(OutputError, match="its own input"):
        save_layers(read_predictors(tmp_path).crop(Window(0, 0, 5, 5)), tmp_path)
    save_layers(layers.select(["soil"]), tmp_path)
    assert read_predictors(tmp_path).names == ("soil",)
    write_stack(tmp_path / "bed.tif", slope[None])
    with pytest.raises(OutputError, match=r"other rasters: bed\.tif"):
        save_layers(layers, tmp_path)


def test_a_failure_half_way_leaves_the_earlier_layers(tmp_path, dataset, monkeypatch):
    save_layers(read_predictors(dataset), tmp_path)
    before, later, read = (
        contents(tmp_path),
        read_predictors(dataset + 1, use=["bed", "soil"]),
        ArraySource.read,
    )

    def failing(source, *arguments):
        if "soil" in source.address:
            raise InputError("gone")
        read(source, *arguments)

    monkeypatch.setattr(ArraySource, "read", failing)
    with pytest.raises(InputError, match="gone"):
        save_layers(later, tmp_path)
    assert contents(tmp_path) == before


def test_a_full_disk_is_an_error_and_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    values = np.random.default_rng(0).random((600, 600), np.float32)
    cells = {"y": 0.01 * np.arange(600), "x": 0.01 * np.arange(600)}
    layers = read_predictors(xr.DataArray(values, cells, name="a"))
    size = save_layers(layers, tmp_path / "whole")[0].stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 100, size // 2, size - 500, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OutputError, match="disk is full"):
                save_layers(layers, tmp_path / "cut")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents(tmp_path / "cut") == {}


def test_only_layers_straight_from_files_have_an_origin(tmp_path, dataset, write_stack, slope):
    path = write_stack(tmp_path / "a.tif", np.array([slope, slope.round()]))
    layers = read_predictors(str(path), iter(["a_2"]), check_bioclim=False)
    assert layers.origin == ((path,), {"categorical": ("a_2",), "check_bioclim": False}, ())
    assert (
        read_predictors(layers.origin.paths, **layers.origin.settings).meanings == layers.meanings
    )
    changed = layers.crop(Window(0, 0, 5, 5)), layers.select(["a_1"]), replace(layers, notices=())
    for other in (*changed, read_predictors(dataset), read_predictors(layers, use="a_1")):
        assert other.origin is None
    assert repr(layers) == "<Predictors: a_1, a_2; 30 rows by 30 columns of 0.1 in EPSG:4326>"
