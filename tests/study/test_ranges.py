"""Ranges are measured where a species could have reached, and only if its model beats chance."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import rasterio
import rasterio.windows

import nichecraft
from nichecraft.report import wording
from nichecraft.simulate import clustered_species, record, virtual_observers

TODAY = "EC-EARTH_baseline_1991-2020"


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1, masked=True)


def presence(results, name, scenario):
    (path,) = results.maps[name][scenario].files.presence.values()
    return read(path).filled(0).ravel() == 1


@pytest.fixture(scope="module")
def lizard(shared):
    data = shared / "data/lacerta"
    return nichecraft.Study(
        records=data / "lacerta.csv",
        target_group=data / "lacertidae_background.csv",
        predictors=data / f"climate/{TODAY}.tif",
        workers=1,
    )


@pytest.mark.parametrize(
    "settings", [{}, {"models": "maxent", "collinearity": "vif"}], ids=["default", "maxent"]
)
def test_an_iberian_lizard_s_range_and_its_change_are_those_of_iberia(lizard, tmp_path, settings):
    files = {file.stem: file for file in lizard.predictors[0].parent.glob("*.tif")}
    baselines = {
        name: f"{name.partition('_')[0]}_baseline_1991-2020" for name in files if "rcp" in name
    }
    results = nichecraft.run(
        lizard, tmp_path, scenarios=files, maps={"baselines": baselines}, **settings
    )
    grid, size = results.inputs.predictors.grid, results.range_size("lacerta")
    longitude, latitude = grid.centres(np.arange(grid.size))
    inside = results.modelled["lacerta"].setup.area.contains(longitude, latitude)
    km2 = grid.cell_areas(np.arange(grid.size)) / 1e6
    assert (
        size.low < size.today < min(size.high, 300_000) and results.modelled["lacerta"].beats_chance
    )
    assert size.today == pytest.approx(km2 @ (inside & presence(results, "lacerta", "current")))
    assert read(results.map("lacerta")).ravel()[latitude > 60].count() > 100

    changes = pl.read_csv(tmp_path / "2_Outputs/2_Projection/range_change.csv")
    assert len(changes) == 14
    for row in changes.iter_rows(named=True):
        before = inside & presence(results, "lacerta", row["compared_with"])
        kept = before & presence(results, "lacerta", row["scenario"])
        assert row["before_km2"] == pytest.approx(km2 @ before)
        plain = 100 * (km2 @ kept / (km2 @ before) - 1)
        assert row["change_without_dispersal_pct"] == pytest.approx(plain)
        fate = read(results.maps["lacerta"][row["scenario"]].change_map).filled(0).ravel()
        assert not fate[latitude > 47].any()
    assert (
        changes.filter(pl.col("scenario").str.contains("rcp85_2071"))[
            "change_with_dispersal_pct"
        ].max()
        < 0
    )


@pytest.fixture
def crop(lizard, tmp_path):
    def crop(name, *bounds):
        with rasterio.open(lizard.predictors[0]) as whole:
            window = whole.window(*bounds).round_offsets().round_lengths()
            profile = whole.profile | {
                "height": window.height,
                "width": window.width,
                "transform": whole.window_transform(window),
            }
            with rasterio.open(tmp_path / f"{name}.tif", "w", **profile) as part:
                part.write(whole.read(window=window))
                part.descriptions = whole.descriptions
        return tmp_path / f"{name}.tif"

    return crop


def test_a_baseline_that_is_partial_or_elsewhere_says_so(lizard, crop, tmp_path):
    whole = lizard.predictors[0]
    scenarios = {"britain": crop("britain", -8, 50, 2, 58), "north": crop("north", -9.5, 42, 5, 50)}
    baselines = {"middle": "north", "late": "middle", "astray": "britain"}
    results = nichecraft.run(
        lizard,
        tmp_path / "out",
        models="maxent",
        scenarios=scenarios | dict.fromkeys(baselines, whole),
        maps={"baselines": baselines, "richness": True},
    )
    middle, late = results.range_changes().iter_rows(named=True)
    assert (middle["scenario"], late["scenario"]) == ("middle", "late")
    today = results.range_size("lacerta").today
    assert middle["range_covered_pct"] == pytest.approx(100 * middle["before_km2"] / today)
    assert middle["range_covered_pct"] < 80 and late["range_covered_pct"] == 100
    caveats = " ".join(wording.caveats(results))
    assert "'middle' or its baseline 'north' covers only part" in caveats
    assert "'astray' or its baseline 'britain' covers none" in caveats
    suitable = presence(results, "lacerta", "britain").sum()
    assert read(results.richness["britain"]).sum() == suitable > 0


def test_potential_range_includes_ground_beyond_today_s_layers(lizard, crop, tmp_path):
    results = nichecraft.run(
        lizard,
        tmp_path / "out",
        models="maxent",
        predictors=crop("iberia", -9.5, 36, 3, 44),
        scenarios={"europe": lizard.predictors[0]},
    )
    europe = results.maps["lacerta"]["europe"]
    figures = europe.change.figures
    assert figures["potential_elsewhere_km2"] > 2 * figures["after_km2"]
    assert figures["potential_elsewhere_km2"] + figures["after_km2"] == pytest.approx(
        europe.coverage.suitable
    )


@pytest.mark.parametrize("extent", ["predictors", "area"])
def test_another_place_is_a_transfer_and_a_part_of_the_range_says_so(
    lizard, crop, tmp_path, extent
):
    scenarios = {"britain": crop("britain", -8, 50, 2, 58), "north": crop("north", -9.5, 42, 5, 50)}
    results = nichecraft.run(
        lizard,
        tmp_path / "out",
        models="maxent",
        scenarios=scenarios,
        maps={"extent": extent, "richness": True},
    )
    (change,) = results.range_changes().iter_rows(named=True)
    assert change["scenario"] == "north" and 20 < change["range_covered_pct"] < 80
    assert change["lost_km2"] == change["gained_km2"] == 0
    assert not results.outlooks["lacerta"].unplaced and not list(
        tmp_path.glob("**/britain/Range_change")
    )
    britain = read(results.map("lacerta", "britain"))
    assert britain.shape == read(scenarios["britain"]).shape and britain.count() > 50
    assert read(results.richness["britain"]).sum() == presence(results, "lacerta", "britain").sum()
    page = results.report.read_text(encoding="utf-8")
    assert "Suitable ground in britain" in page and "transfer to another place" in page
    assert ("of the cropped map is suitable" in page) == (extent == "area")
    assert f"only part of the range ({change['range_covered_pct']:.0f}%" in page


def test_dispersal_reaches_as_far_as_the_area_was_widened_or_as_far_as_is_asked(lizard, tmp_path):
    late = lizard.predictors[0].with_name("EC-EARTH_rcp85_2071-2100.tif")
    study = lizard.changed(models="maxent", scenarios={"late": late}, out=tmp_path)
    none, usual, unlimited = (
        nichecraft.run(study, maps={"dispersal_km": km}) for km in (0, None, "unlimited")
    )
    gains = [one.range_changes()["gained_km2"][0] for one in (none, usual, unlimited)]
    assert 0 == gains[0] <= gains[1] < gains[2]
    widened = usual.modelled["lacerta"].setup.area.widened_m
    assert usual.range_changes()["dispersal_km"][0] == widened / 1000 > 100


def test_a_model_that_does_not_beat_chance_gets_no_area_and_no_part_in_richness(
    study, world, tmp_path, cli
):
    landscape = world.landscape
    truth = np.vstack([world.truth[:1], clustered_species(landscape, seed=1)])
    records = record(landscape, truth, virtual_observers(landscape, 2, bias=0), 700)
    results = nichecraft.run(
        study, records=records, species=(), bias="none", maps={"richness": True}
    )
    real, random = results.modelled
    found = json.loads((study.out / "results.json").read_text("utf-8"))["species"]
    assert found[real]["null_test_p"] <= 0.05 < found[random]["null_test_p"]
    assert found[real]["range_km2"]["today"] > 0 and found[random]["range_km2"] is None
    assert "km²" in wording.of_species(results, real)
    assert "km²" not in wording.of_species(results, random)
    assert "1 of them beat chance" in wording.of_study(results)[2]
    in_range = results[real].map(kind="range").values
    np.testing.assert_array_equal(read(results.richness["current"]), in_range)
    assert f"do not beat chance: {random}" in cli("run", study.out / "study.toml")[1]


def test_a_weak_model_s_interval_holds_the_area_that_other_seeds_give(shared, tmp_path):
    data = shared / "data/sweden_observers"
    study = nichecraft.Study(
        records=data / "bumblebees.tsv",
        predictors=data / "env",
        categorical="land_class",
        species="Bombus sylvarum",
        models="maxent",
        position="none",
        report={"most_species": 0},
        workers=1,
    )
    sizes = [
        nichecraft.run(study, tmp_path, seed=seed).range_size("Bombus sylvarum")
        for seed in range(3)
    ]
    assert all(one.low < other.today < one.high for one in sizes for other in sizes)


@pytest.mark.parametrize("partition", [{}, {"method": "bootstrap", "replicates": 2}], ids=str)
def test_a_survey_s_range_is_measured_round_its_presences(study, world, tmp_path, partition):
    # The same conditions twice over, side by side, and the species only in the west.
    grid = replace(world.landscape.grid, width=180)
    values = np.tile(world.landscape.values, 3)
    replace(world.landscape, grid=grid, values=values).write(tmp_path / "wide")
    name = world.species[0]
    results = nichecraft.run(
        study,
        records=world.survey(400),
        response=name,
        predictors=tmp_path / "wide",
        bias="auto",
        partition=partition,
    )
    size, true = results.range_size(name), world.truth[0].mean() * 60**2 * 2.78**2
    assert size.low < size.today < size.high and size.potential_elsewhere > size.today > true / 2
    assert not results[name].map(kind="range").values[:, 100:].any()
