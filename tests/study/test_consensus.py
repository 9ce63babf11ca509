"""Folders of futures, their consensus, and the intervals on it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely

import nichecraft
from nichecraft.errors import InputError
from nichecraft.fitting.replicates import Replicates
from nichecraft.report.future_caveats import understood
from nichecraft.simulate import virtual_world
from nichecraft.stages.run_maps import RunMaps

pytestmark = pytest.mark.xdist_group("consensus")
WITH, WITHOUT = "change_with_dispersal_pct", "change_without_dispersal_pct"
WARMING = {
    "A_baseline_1991-2020": 0.2,
    "A_ssp245_2041-2060": 1,
    "A_ssp245_2081-2100": 2,
    "A_ssp585_2081-2100": 4,
    "B_ssp245_2041-2060": 0.5,
    "B_ssp245_2081-2100": 1.5,
}


@pytest.fixture(scope="module")
def lizard(shared, tmp_path_factory):
    data = shared / "data/lacerta"
    today = data / "climate/MPI-ESM-LR_baseline_1991-2020.tif"
    out = tmp_path_factory.mktemp("lizard")
    options = {"predictors": today, "scenarios": data / "climate", "models": "maxent", "workers": 1}
    nichecraft.run(data / "lacerta.csv", out, **options)
    return nichecraft.Results.load(out)


def cell_areas(image):
    step = abs(float(image.y[1] - image.y[0]))
    north, south = (np.sin(np.radians(image.y.values + side * step / 2)) for side in (1, -1))
    return (6371.0088**2 * np.radians(step) * (north - south))[:, None]


def test_the_consensus_equals_plain_sums_over_the_single_maps(lizard):
    species, changes = lizard["lacerta"], lizard.range_changes()
    assert len(changes) == 14 and len(lizard.consensus()) == 6
    assert all(
        start == f"{model}_baseline_1991-2020"
        for model, start in changes.select("climate_model", "compared_with").rows()
    )
    km2 = cell_areas(species.map())
    for row in lizard.consensus().iter_rows(named=True):
        name = f"{row['pathway']}_{row['period']}"
        members = changes.filter(pathway=row["pathway"], period=row["period"])["scenario"]
        assert row["climate_models"] == len(members) == (1 if row["pathway"] == "rcp26" else 3)
        scores = np.array([species.map(one) for one in members])
        np.testing.assert_allclose(species.map(name), scores.mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(species.map(name, "spread"), scores.std(axis=0), atol=1e-6)
        fates = np.array([species.map(one, "change") for one in members])
        is_known, areas = np.isfinite(fates).all(axis=0), {}
        for kind, code in (("loss", 1), ("gain", 2), ("keeping", 3)):
            share = np.where(is_known, (fates == code).mean(axis=0), np.nan)
            np.testing.assert_allclose(species.map(name, kind), share, atol=1e-6)
            assert ((species.map(name, "change") == code) == (share > 0.5)).all()
            assert row[f"unanimous_{kind}_km2"] == pytest.approx(
                (km2 * (share == 1)).sum(), rel=1e-4
            )
            areas[kind] = (km2 * (fates == code)).sum(axis=(1, 2))
        before = areas["loss"] + areas["keeping"]
        each = 100 * (areas["gain"] - areas["loss"]) / before
        assert [row[WITH + end] for end in ("", "_min", "_max")] == pytest.approx(
            [each.mean(), each.min(), each.max()]
        )
        assert row[WITHOUT] == pytest.approx(-100 * (areas["loss"] / before).mean())
        assert row["gained_km2"] == pytest.approx(areas["gain"].mean(), rel=1e-4)
        assert row[f"{WITH}_low"] < row[WITH] < row[f"{WITH}_high"]


def test_refugia_are_kept_in_every_future(lizard):
    species, changes = lizard["lacerta"], lizard.range_changes()
    today = species.map(kind="range").values == 1
    for row in lizard.refugia().iter_rows(named=True):
        own = changes if row["pathway"] == "all" else changes.filter(pathway=row["pathway"])
        kept = today & np.all([species.map(one, "change") == 3 for one in own["scenario"]], axis=0)
        assert kept.any() and ((species.map(row["pathway"], "refugia") == 3) == kept).all()
        assert row["refugia_km2"] == pytest.approx(
            (cell_areas(species.map()) * kept).sum(), rel=1e-4
        )


def test_the_report_and_the_protocol_leave_no_future_out(lizard):
    page, protocol = (
        lizard.report.read_text("utf-8"),
        (lizard.folder / "odmap.csv").read_text("utf-8"),
    )
    assert all(f"<b>{name}</b>" in page for name in lizard.range_changes()["scenario"])
    assert "By 2071-2100, if it can spread" in page and "Range, % of today" in page
    assert "RCP2.6 in 2041-2070 has 1" in " ".join(lizard.caveats)
    assert "14 futures from EC-EARTH, IPSL-CM5A-MR and MPI-ESM-LR" in protocol
    assert protocol.count("divided among sampling, climate model and pathway") == 2  # not algorithm
    sheets = {sheet.name: sheet for sheet in lizard._gallery.species["lacerta"]}
    assert "baseline leaves out of the range" in page and "Potential range is the other" in page
    assert not any("change is a guess" in one or "understated" in one for one in lizard.caveats)
    (of_loss,) = (one for one in lizard.caveats if "loss is a guess" in one)
    assert "EC-EARTH_rcp85_2071-2100" in of_loss and "rcp26" not in of_loss
    assert sheets["scenarios_change"].places[:3] == (2, 5, 6)  # only one model has RCP2.6
    assert all(panel.rasters.novel for panel in sheets["consensus_change"].panels)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    root = tmp_path_factory.mktemp("futures")
    world = virtual_world(size=40, layers=2, species=1, records=250, bias=0, seed=7)
    world.write(root / "records.csv", root / "today")
    for name, degrees in WARMING.items():
        values = world.landscape.values.copy()
        values[0] += degrees
        replace(world.landscape, values=values).write(root / "futures" / name)
    west = json.loads(shapely.to_geojson(shapely.box(19, 0, 20.5, 4)))
    (root / "Secret_valley.geojson").write_text(json.dumps(west))
    study = nichecraft.Study(
        records=root / "records.csv",
        predictors=root / "today",
        scenarios=root / "futures",
        models="maxent_lq,bioclim",
        final_model="maxent_lq",
        maps={
            "dispersal_km": "unlimited",
            "zones": root / "Secret_valley.geojson",
            "extras": ["standard_error", "confidence"],
        },
        workers=1,
    )
    return nichecraft.run(study, root / "out")


def refitted_scores(results, scenario, model):
    (file,) = (results.folder / ".nichecraft/replicates").iterdir()
    layers = results.inputs.scenarios.get(scenario, results.inputs.predictors)
    values = layers.select(results.model(*results).inputs.names).read().reshape(2, -1)
    fits = Replicates.loaded(file).fits
    return np.array([fit.predict(values)[model] for fit in fits]), [
        [fit.threshold(model)] for fit in fits
    ]


@pytest.mark.parametrize("model", ["maxent_lq", "bioclim"])
def test_intervals_are_those_of_mapping_every_replicate(simulated, model):
    (name,), grid = simulated, simulated.inputs.predictors.grid
    in_reach = simulated.modelled[name].reach.cells(grid).of(grid.window).ravel()
    km2 = grid.cell_areas(np.arange(grid.size))
    for scenario, start in simulated.starts.items():
        was, will_be = (
            np.greater_equal(*refitted_scores(simulated, one, model)) for one in (start, scenario)
        )
        before = (was & in_reach) @ km2
        kept, gained = (was & in_reach & will_be) @ km2, (will_be & ~was) @ km2
        assert gained.all() and (kept < before).all()
        change = simulated.maps[name][scenario].changes[model]
        np.testing.assert_allclose(
            change.refitted[0].T, [(kept + gained) / before, kept / before], 1e-6
        )
    rows = simulated.range_changes(all_models=True).filter(model=model)
    assert rows["compared_with"].to_list().count("current") == 2  # B has no baseline
    assert (rows[f"{WITH}_low"] < rows[WITH]).all() and (rows[WITH] < rows[f"{WITH}_high"]).all()


def test_maps_of_sampling_error(simulated):
    (name,) = simulated
    extras, (scores, _) = (
        simulated.maps[name]["current"].files.extras,
        refitted_scores(simulated, "current", "maxent_lq"),
    )
    error, confidence = (nichecraft.read_predictors(extras[kind]).read().ravel() for kind in extras)
    np.testing.assert_allclose(
        error, np.sqrt(4 / 5 * ((scores - scores.mean(axis=0)) ** 2).sum(axis=0)), atol=1e-5
    )
    suitable = simulated[name].map(kind="binary").values.ravel()
    assert set(confidence) == {0, 1, 2}
    assert suitable[confidence == 2].all() and not suitable[confidence == 0].any()
    with pytest.raises(InputError, match="no replicates"):
        nichecraft.predict(
            simulated,
            simulated.study.predictors,
            simulated.folder / "p",
            maps={"extras": ["confidence"]},
        )


def test_random_folds_do_not_narrow_the_interval_on_a_range(simulated, tmp_path):
    study = simulated.study.changed(
        models="maxent_lq", scenario_folders=(), maps={"dispersal_km": None}
    )
    (name,), results = simulated, nichecraft.run(study, tmp_path, partition="kfold")
    assert results.range_size(name) == pytest.approx(simulated.range_size(name))


def test_zones_and_variance_are_tabled(simulated):
    (name,) = simulated
    in_range, zones = simulated[name].map(kind="range"), simulated.zones()
    assert zones["before_pct"][0] == pytest.approx(
        100 * float(in_range[:, :20].sum() / in_range.sum()), abs=0.1
    )
    after = simulated[name].map("A_ssp245_2041-2060", "change") >= 2
    row = zones.filter(scenario="A_ssp245_2041-2060").row(0, named=True)
    assert row["after_pct"] == pytest.approx(
        100 * float(after[:, :20].sum() / after.sum()), abs=0.1
    )
    variance = simulated.change_variance()
    assert variance.group_by("period").agg(pl.sum("share_pct"))[
        "share_pct"
    ].to_list() == pytest.approx([100, 100])
    assert variance.filter(pl.col("sd_pct").is_null()).select("period", "source").rows() == [
        ("2041-2060", "pathway")
    ]


def test_the_app_lists_the_consensus_before_the_single_futures(simulated):
    from nichecraft.app.views import _overlays

    titles = [one.title for one in _overlays(simulated, *simulated)]
    single = titles.index("Range change, A_ssp245_2041-2060")
    assert 0 < titles.index("Agreement on loss, SSP2-4.5, 2041-2060") < single


def rerun(simulated, tmp_path, **changes):
    return nichecraft.run(
        simulated.study, shutil.copytree(simulated.folder, tmp_path / "out"), **changes
    )


def test_a_rate_a_bootstrap_and_hidden_places(simulated, tmp_path):
    results = rerun(
        simulated,
        tmp_path,
        models="maxent_lq",
        maps={"dispersal_km": None, "dispersal_km_per_year": 0.1, "start_year": 2000, "extras": []},
        evaluation={"bootstrap": 10},
        report={"hide_places": True},
    )
    slow, free = (one.range_changes().sort("scenario") for one in (results, simulated))
    assert slow["dispersal_km"].to_list() == pytest.approx([5.05, 9.05, 9.05, 5.05, 9.05])
    assert (slow["gained_km2"] <= free["gained_km2"]).all()
    assert 0 < slow["gained_km2"].sum() < free["gained_km2"].sum()
    widths = [(one[f"{WITHOUT}_high"] - one[f"{WITHOUT}_low"]).mean() for one in (slow, free)]
    assert 1 / 3 < widths[0] / widths[1] < 3
    assert results.modelled[next(iter(results))].extent.spread.resampling.refits == 10
    assert "understated" not in " ".join(results.caveats)  # each step spans a cell
    assert "10 bootstrap samples" in results.report.read_text("utf-8")
    shared = [path for path in results.folder.rglob("*") if ".nichecraft" not in path.parts]
    for path in (path for path in shared if path.suffix in (".csv", ".json", ".html")):
        text = path.read_text("utf-8")
        assert "centre_before" not in text and "Secret_valley" not in text, path


@pytest.mark.parametrize(
    ("extra", "code"),
    [
        ("warmer", "unplaced_futures"),
        ("C_2050", "unplaced_futures"),
        ("A_historical", "two_baselines"),
    ],
)
def test_what_cannot_be_placed_is_asked_about(simulated, tmp_path, cli, extra, code):
    study = simulated.study
    futures = shutil.copytree(study.scenario_folders[0], tmp_path / "futures")
    shutil.copytree(study.predictors[0], futures / extra)
    with pytest.raises(InputError) as refusal:
        nichecraft.run(study, tmp_path / "out", scenario_folders=futures)
    assert refusal.value.message.code == code
    status, printed = cli(
        "run",
        study.records,
        "--predictors",
        *study.predictors,
        "--scenarios",
        futures,
        "--out",
        tmp_path / "out",
    )
    assert status == 1 and extra.replace("historical", "baseline") in printed


def test_a_second_download_is_no_second_climate_model(simulated, tmp_path):
    for name in ("A_ssp245_2050", "A_ssp245_2050 (1)"):
        shutil.copytree(simulated.study.predictors[0], tmp_path / "futures" / name)
    with pytest.raises(InputError, match=r"Two layers .+2050.\w+\.tif and .+2050 \(1\)"):
        nichecraft.run(simulated.study, tmp_path / "out", scenario_folders=tmp_path / "futures")


@pytest.mark.parametrize(
    ("baselines", "said"),
    [
        ({}, "with today. No future is compared with C_baseline."),
        ({"A": "A_baseline"}, "with its own baseline, or for B with today."),
        ({"A": "baseline", "B": "baseline"}, "with the scenario 'baseline'."),
    ],
)
def test_the_run_says_what_each_future_is_compared_with(baselines, said):
    pairs = {f"{model}_ssp245_2050": start for model, start in baselines.items()}
    assert said in understood(RunMaps(["A_ssp245_2050", "B_ssp245_2050", "C_baseline"], pairs))


def test_awkward_futures_are_owned_up_to(simulated, tmp_path):
    land = virtual_world(size=40, layers=2, species=1, records=250, bias=0, seed=7).landscape
    unseen, part, unfit = (land.values.copy() for _ in range(3))
    today = simulated[next(iter(simulated))].map().values
    best, worst = np.nanargmax(today), np.nanargmin(today)
    unseen[:] = land.values.reshape(2, -1)[:, best, None, None]
    unseen[0] = np.nanmin(land.values[0]) - 1  # the niche is open at its cold end
    part[:, :, 20:] = np.nan
    unfit[:] = land.values.reshape(2, -1)[:, worst, None, None]
    futures = {
        "A_ssp126_2050": land,
        "B_ssp126_2050": replace(land, values=part),
        "C_ssp126_2050": land,
        "C_baseline": replace(land, values=unfit),
        "Far_ssp126_2050": replace(land, grid=replace(land.grid, left=100.0)),
        "A_ssp585_2050": replace(land, values=unseen),
        "B_ssp585_2050": land,
    }
    for name, layers in futures.items():
        layers.write(tmp_path / "futures" / name)
    results = rerun(
        simulated,
        tmp_path,
        scenario_folders=tmp_path / "futures",
        models="maxent_lq",
        threshold={"rule": "p10"},
        maps={"extras": [], "check_units": False, "extent": "area", "dispersal_km": 1},
    )
    said, page = " ".join(results.caveats), results.report.read_text("utf-8")
    assert "has all 3 climate models: SSP5-8.5 in 2050 has 2." in said
    assert "and so no change, under C_ssp126_2050." in said
    assert "a guess, under A_ssp585_2050." in said
    assert "no gain beyond them is counted" in said and "the gains are understated" in said
    assert "under SSP1-2.6 and keeps its size under SSP5-8.5." in page  # which lacks one model
    assert "futures cover is counted" in page
    assert "The futures are if the species can spread up to 1 km" in page


def test_a_layer_s_name_may_say_which_future_it_is_of(simulated, tmp_path):
    from nichecraft.stages.read.inputs import read_inputs

    for file in (simulated.study.scenario_folders[0] / "A_ssp585_2081-2100").iterdir():
        shutil.copy(file, tmp_path / f"{file.stem}_MPI-ESM_SSP5-8.5_2090.tif")
    scenarios = read_inputs(simulated.study.changed(scenario_folders=tmp_path)).scenarios
    expected = simulated.inputs.scenarios["A_ssp585_2081-2100"].read()
    assert list(scenarios) == ["MPI-ESM_ssp585_2090"]
    np.testing.assert_array_equal(scenarios["MPI-ESM_ssp585_2090"].read(), expected)


def test_a_model_that_is_not_mapped_has_its_range_change_too(simulated, tmp_path):
    results = nichecraft.run(simulated.study, tmp_path, maps={"models": "final"})
    probed, mapped = (one.range_changes(all_models=True) for one in (results, simulated))
    assert set(probed["measured_on"]) == {"map", "sample"} and set(mapped["measured_on"]) == {"map"}
    assert probed.select("model", "scenario").equals(mapped.select("model", "scenario"))
    # So small a grid has a probe in every cell.
    for column in ("before_km2", "gained_km2", WITH, f"{WITHOUT}_low", "novel_pct", "shift_km"):
        np.testing.assert_allclose(probed[column], mapped[column], rtol=1e-3, err_msg=column)
    assert "measured_on" not in results.range_changes().columns
