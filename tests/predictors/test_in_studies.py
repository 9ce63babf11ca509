"""Awkward layers through whole commands."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import rasterio

import nichecraft
from nichecraft.errors import InputError
from nichecraft.fitting.saved import SavedModel
from nichecraft.predictors import read_one_layer, read_predictors
from nichecraft.stages.read.inputs import read_inputs

QUICK = {"models": "maxent", "workers": 1, "evaluation": {"null_test": "never"}, "progress": False}


@pytest.fixture
def field(shared):
    return shared / "inputs" / "field"


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1)


def predicted(run, rasters, out, **settings):
    (path,) = nichecraft.predict(run, rasters, out, progress=False, **settings).maps.values()
    return read(path)


@pytest.mark.parametrize("layers", ["na", "nan"])
def test_a_record_on_an_na_cell_is_set_aside(field, layers):
    found = nichecraft.extract(
        field / "ascii_na/records.csv",
        predictors=field / "ascii_na" / layers,
        cleaning={"move_to_cells": False},
    )
    assert found.records.table["reason"].to_list() == [None, "no_predictor_values", *[None] * 4]


def test_tree_cover_with_a_ramp_is_continuous(field):
    assert read_predictors(field / "colour_ramp/layers").categorical == ()


@pytest.mark.parametrize("layers", ["labelled", "unnamed"])
def test_bands_in_alphabetical_order_get_their_true_names(field, layers):
    case = field / "bioclim_order"
    table = nichecraft.extract(case / "records.csv", predictors=case / layers).table
    np.testing.assert_allclose(table["bio7"], table["bio5"] - table["bio6"], atol=1e-4)
    assert (table["bio12"] > 500).all() and (table["bio2"] < 10).all()


def test_times_are_picked_on_the_command_line_in_the_study_file_and_in_predict(
    field, cli, tmp_path
):
    case, out = field / "netcdf_times", tmp_path / "out"
    command = ["run", case / "records.csv", "--predictors", case / "now", "--out", out]
    command += ["--scenario", f"a={case / 'future'}", "--models", "maxent", "--workers", 1]
    command += ["--set", "evaluation.null_test=never"]
    code, printed = cli(*command)
    assert not code and "the mean of 2000-2009 to 2010-2019" in " ".join(printed.split())
    command += ["--set", "layers.time=2010", "--set", "layers.scenario_times.a=2050"]
    assert cli(*command)[0] == 0

    file = out / "study.toml"
    file.write_text(file.read_text().replace('time = "2010"', "time = 2010-01-01"))
    inputs = read_inputs(nichecraft.Study.load(file))
    assert inputs.variables.names == ("thetao",)
    np.testing.assert_array_equal(inputs.predictors.read()[0], read_band(case / "now", 2))
    np.testing.assert_array_equal(inputs.scenarios["a"].read()[0], read_band(case / "future", 4))

    later = predicted(out, case / "future", tmp_path / "maps", layers={"time": 2050})
    of_period = predicted(out, case / "future", tmp_path / "more", period=2055)
    np.testing.assert_array_equal(of_period, later)
    assert any(np.array_equal(later, read(path)) for path in out.glob("**/a/**/*.tif"))


def read_band(folder, band):
    with rasterio.open(folder / "thetao.nc") as dataset:
        return dataset.read(band)


def test_one_variable_in_files_of_different_names_is_projected(field, tmp_path):
    case = field / "netcdf_one_variable"
    results = nichecraft.run(
        case / "records.csv",
        tmp_path / "out",
        predictors=case / "now",
        scenarios={"a": case / "future"},
        **QUICK,
    )
    (species,) = results.maps
    later = read(results.map(species, "a"))
    assert not np.array_equal(later, read(results.map(species)))
    np.testing.assert_array_equal(
        predicted(tmp_path / "out", case / "future", tmp_path / "maps"), later
    )


@pytest.fixture(scope="module")
def recoded(shared, tmp_path_factory):
    case, out = shared / "inputs/field/recoded_classes", tmp_path_factory.mktemp("recoded")
    results = nichecraft.run(
        case / "records.csv",
        out,
        predictors=[case / "climate", case / "cover_now"],
        scenarios={"a": [case / "cover_future", case / "climate"]},
        **QUICK,
    )
    (species,) = results.maps
    return case, out, read(results.map(species)), read(results.map(species, "a"))


def test_exchanged_codes_change_nothing_in_a_scenario_or_in_predict(recoded, tmp_path):
    case, out, today, later = recoded
    np.testing.assert_array_equal(later, today)
    assert pl.read_csv(next(out.rglob("range_change.csv")))["lost_km2"].to_list() == [0]
    assert "forest" in (out / "report.html").read_text()
    layers = [
        shutil.make_archive(tmp_path / "cover", "zip", case / "cover_future"),
        case / "climate",
    ]
    np.testing.assert_array_equal(predicted(out, layers, tmp_path / "maps"), today)


def test_a_model_that_holds_no_labels_refuses_recoded_classes(recoded, tmp_path):
    case, out, today, _ = recoded
    saved = SavedModel.load(next((out / "2_Outputs").rglob("*.safetensors")))
    bare = tmp_path / "bare.safetensors"
    replace(saved, inputs=replace(saved.inputs, meanings=())).save(bare)
    same, layers = ([case / name, case / "climate"] for name in ("cover_now", "cover_future"))
    np.testing.assert_array_equal(predicted(bare, same, tmp_path / "same"), today)
    with pytest.raises(InputError, match=r"the model holds none.*1 has become 2"):
        predicted(bare, layers, tmp_path / "refused")
    by_code = predicted(bare, layers, tmp_path / "by_code", layers={"match_classes": "code"})
    assert not np.array_equal(by_code, today)


def test_without_its_table_a_layer_serves_only_if_the_classes_stay_put(recoded, tmp_path):
    case, out, today, _ = recoded
    same, exchanged = (
        [
            shutil.copytree(case / name, tmp_path / name, ignore=lambda *_: ["lc.tif.aux.xml"]),
            case / "climate",
        ]
        for name in ("cover_now", "cover_future")
    )
    study = nichecraft.Study.load(out / "study.toml")
    assert read_inputs(study.changed(scenarios={"a": same})).scenarios
    np.testing.assert_array_equal(predicted(out, same, tmp_path / "a"), today)
    with pytest.raises(InputError, match=r"1 has become 2.*match_classes"):
        read_inputs(study.changed(scenarios={"a": exchanged}))
    with pytest.raises(InputError, match="match_classes"):
        predicted(out, exchanged, tmp_path / "b")


def test_a_bias_raster_without_a_crs_takes_that_of_the_layers(field, tmp_path):
    case = field / "bias_without_crs"
    results = nichecraft.run(
        case / "records.csv",
        tmp_path,
        predictors=case / "layers",
        crs="EPSG:32633",
        layers={"crs": "EPSG:32633"},
        bias={"method": "raster", "raster": case / "mask.asc"},
        audit={"access": [case / "layers/a.asc"], "population": case / "mask.asc"},
        **QUICK,
    )
    (species,) = results.maps
    assert np.nanmax(read(results.map(species))) > 0.5


def test_a_raster_of_effort_in_degrees_stays_in_degrees(tmp_path, write_raster, slope):
    degrees = write_raster(tmp_path / "a.tif", slope, crs=None)
    metres = write_raster(tmp_path / "b.tif", slope, 499_500, 500, 1000, crs=None)
    assert read_one_layer(degrees, "It", "EPSG:32633").extract(10.05, 49.95) == slope[0, 0]
    assert read_one_layer(metres, "It", "EPSG:32633").extract(15, 0) == slope[0, 0]


def records_at(longitude, latitude):
    return pl.DataFrame({"species": "Aus bus", "longitude": longitude, "latitude": latitude})


def test_marks_of_empty_cells_are_remembered_and_kelvin_is_refused(
    tmp_path, write_raster, slope, cli
):
    values = slope.copy()
    values[:3] = 0
    now = write_raster(tmp_path / "now/tmean.tif", values)
    kelvin = write_raster(tmp_path / "later/tmean.tif", np.where(values, values + 275, 0))
    rng, out = np.random.default_rng(0), tmp_path / "out"
    records = records_at(rng.uniform(11, 13, 60), rng.uniform(47, 48.5, 60))
    nichecraft.run(records, out, predictors=now, layers={"no_data": {"tmean": 0}}, **QUICK)
    archive = shutil.make_archive(tmp_path / "now", "zip", now.parent)
    np.testing.assert_array_equal(np.isnan(predicted(out, archive, tmp_path / "a")), values == 0)
    with pytest.raises(InputError, match="unit or scale in tmean"):
        predicted(out, kelvin, tmp_path / "b")
    code, printed = cli("run", out / "study.toml", "--scenario", f"a={kelvin}")
    assert code and "unit or scale in tmean" in " ".join(printed.split())


@pytest.mark.parametrize("area", ["auto", "extent"])
def test_a_mollweide_raster_with_values_off_the_globe_is_mapped(tmp_path, write_raster, area):
    row, col = np.mgrid[:60, :120].astype(np.float32)
    for name, values in (("north", row + np.sin(col)), ("east", col + np.cos(row))):
        write_raster(tmp_path / f"env/{name}.tif", values, -18.06e6, 9.03e6, 301e3, "ESRI:54009")
    rng = np.random.default_rng(0)
    records = records_at(rng.uniform(130, 180, 80), rng.uniform(30, 75, 80))
    results = nichecraft.run(
        records, tmp_path / "out", predictors=tmp_path / "env", area=area, **QUICK
    )
    mapped = np.isfinite(read(results.map("Aus bus")))
    assert mapped.mean() == pytest.approx(np.pi / 4, abs=0.01)
