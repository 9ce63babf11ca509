import json
import shutil
import tomllib
from dataclasses import replace
from functools import partial

import geopandas
import numpy as np
import polars as pl
import pytest
import rasterio
from sklearn.linear_model import LogisticRegression

import nichecraft
from nichecraft import Study, models
from nichecraft.cli.wording import as_option
from nichecraft.errors import InputError, OutputError
from nichecraft.messages import facing
from nichecraft.metrics.discrimination import spearman
from nichecraft.simulate import virtual_world


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1, masked=True)


def test_a_run_recovers_the_true_map_and_writes_what_it_promises(study, world, files):
    results, name = (
        nichecraft.run(study, survey=files.survey, models="default", bias="auto"),
        world.species[0],
    )
    entry = json.loads((study.out / "results.json").read_text())["species"][name]
    assert (entry["status"], entry["bias"], entry["final_model"]) == ("ok", "observer", "default")
    assert entry["details"]["default"]["joint_species"] == 6
    assert {"auc", "auc_prg", "cor", "boyce", "tss"} <= entry["metrics"]["default"].keys()
    assert entry["survey_metrics"]["default"]["auc"] > 0.7
    suitability = read(study.out / entry["maps"]["current"])
    assert spearman(suitability.ravel(), world.truth[0]) > 0.7

    assert sum(sorted(entry["importance"]["default"].values())[-2:]) > 80  # it has two predictors

    with rasterio.open(results.map(name)) as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    presence = read(str(results.map(name)).replace("1_con", "2_bin"))
    cut = np.float32(entry["thresholds"]["default"]["max_sens_spec"])
    np.testing.assert_array_equal(presence, suitability >= cut)

    findings = json.loads((study.out / "audit.json").read_text())["species"][name]["findings"]
    assert {one["topic"] for one in findings} == {
        "cleaning",
        "sample_size",
        "position",
        "bias",
        "time",
    }
    html = results.report.read_text(encoding="utf-8")
    assert html.index('id="summary"') < html.index("Response curves") < html.index('id="records"')
    assert 'src="http' not in html and 'href="http' not in html


def test_the_study_file_replays_the_run_in_another_folder(study, tmp_path):
    first = nichecraft.run(
        study, seed=7, partition={"folds": 4}, parameters={"maxent": {"multiplier": 2}}
    )
    saved = tomllib.loads((study.out / "study.toml").read_text(encoding="utf-8"))
    assert saved["threshold"]["rule"] == "max_sens_spec"
    assert saved["resolved"]["checksums"][study.records.as_posix()].startswith("sha256:")
    again = nichecraft.run(study.out / "study.toml", tmp_path / "elsewhere")
    assert again.scores().equals(first.scores())
    assert not nichecraft.run(study, tmp_path / "other", seed=8).scores().equals(first.scores())


def test_a_species_scores_the_same_alone_and_on_any_number_of_workers(tmp_path):
    virtual_world(size=40, species=9, observers=15, records=1500).write(
        tmp_path / "r.csv", tmp_path / "env"
    )
    study = Study(
        records=tmp_path / "r.csv", predictors=tmp_path / "env", evaluation={"null_test": "never"}
    )
    with facing(partial(as_option, "run", {"--bias", "--set"})):
        one, two = (nichecraft.run(study, tmp_path / str(n), workers=n) for n in (1, 2))
    assert one.scores().equals(two.scores())
    pages = [results.report.read_text("utf-8") for results in (one, two)]
    assert pages[0].replace("workers = 1", "workers = 2").splitlines() == pages[1].splitlines()
    name = next(iter(one.modelled))
    assert one.map(name).read_bytes() == two.map(name).read_bytes()
    alone = nichecraft.run(study, tmp_path / "alone", species=name, workers=2)
    assert alone.scores().equals(one.scores().filter(species=name))


def test_one_species_failure_does_not_stop_the_others(study, world, monkeypatch):
    from nichecraft.stages.prepare import species as stage

    def prepare(setting, species, real=stage.prepare):
        return 1 / 0 if species.name == world.species[1] else real(setting, species)

    monkeypatch.setattr(stage, "prepare", prepare)
    results = nichecraft.run(study, species=world.species[:2])
    assert [one.status for one in results.species.values()] == ["ok", "failed"]
    monkeypatch.undo()
    assert len(nichecraft.run(study, species=world.species[:2]).modelled) == 2


def test_rare_species_are_skipped_or_labelled(study, world):
    def keep(name, count):
        return world.records.filter(species=name).unique("true_longitude", maintain_order=True)[
            :count
        ]

    records = pl.concat([keep(world.species[0], 12), keep(world.species[1], 4)])
    results = nichecraft.run(study, records=records, species=(), bias="auto")
    rare, too_rare = results.species.values()
    assert too_rare.status == "skipped" and "needs 5" in too_rare.reason
    assert len(rare.modelled.checks.null_test.null) == 199
    assert "aid to survey planning" in results.report.read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["polars", "pandas", "geopandas"])
def test_data_frames_serve_as_records_and_can_be_replayed(study, world, tmp_path, kind):
    table = pl.read_csv(study.records)
    if kind != "polars":
        table = geopandas.pd.DataFrame(table.to_dict(as_series=False))
    if kind == "geopandas":
        points = geopandas.points_from_xy(table.pop("longitude"), table.pop("latitude"), crs=4326)
        table = geopandas.GeoDataFrame(table, geometry=points)
    expected = nichecraft.run(study, tmp_path / "from_file").scores()["auc"]
    np.testing.assert_allclose(nichecraft.run(study, records=table).scores()["auc"], expected)
    shutil.move(study.out, tmp_path / "moved")
    np.testing.assert_allclose(nichecraft.run(tmp_path / "moved").scores()["auc"], expected)


def test_any_classifier_is_scored_and_mapped_but_not_saved(study, world):
    results = nichecraft.run(
        study, models=[LogisticRegression(max_iter=1000), models.Maxent(multiplier=2)]
    )
    assert results.scores()["model"].to_list() == ["LogisticRegression", "maxent"]
    assert results.study.parameters == {"maxent": {"multiplier": 2}}
    assert results.map(world.species[0]).exists()
    assert any("not saved" in notice for notice in results.notices)
    with pytest.raises(InputError, match="was not saved"):
        nichecraft.predict(study.out, study.predictors, study.out / "maps")


def test_predict_gives_the_runs_own_map_from_rasters_and_from_rows(study, world, tmp_path):
    name = world.species[0]
    mapped = read(nichecraft.run(study, models="default", collinearity="pca").map(name))
    np.testing.assert_array_equal(
        read(nichecraft.predict(study.out, study.predictors, tmp_path / "maps").maps[name]), mapped
    )
    landscape = world.landscape
    rows = pl.DataFrame(
        dict(
            zip(
                landscape.names[::-1],
                landscape.values.reshape(5, -1)[::-1].astype(float),
                strict=True,
            )
        )
    )
    rows = rows.with_columns(
        pl.when(pl.int_range(pl.len()) != 3).then("rainfall"), **{name: pl.lit(0)}
    )
    table = nichecraft.predict(study.out, rows).table
    assert table.columns == [*rows.columns[:-1], f"{name}_observed", name]
    assert table[name].is_null().arg_true().to_list() == [3]
    assert np.abs(table[name].drop_nulls().to_numpy() - np.delete(mapped.ravel(), 3)).mean() < 1e-5
    with pytest.raises(OutputError, match="overwrite"):
        nichecraft.predict(study.out, study.predictors, tmp_path / "maps")


def test_a_damaged_or_newer_model_is_refused(study, world, monkeypatch):
    file = nichecraft.run(study).model_files[world.species[0]]
    content = file.read_bytes()
    file.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    with pytest.raises(InputError, match="damaged"):
        nichecraft.SavedModel.load(file)
    file.write_bytes(content)
    monkeypatch.setattr("nichecraft.storage.FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="newer"):
        nichecraft.SavedModel.load(file)


def test_a_table_without_rasters_or_coordinates(world, tmp_path):
    rng, values = np.random.default_rng(0), world.landscape.values.reshape(5, -1)
    cover = np.array(["bog", "heath", "wood"])[rng.integers(3, size=values.shape[1])]
    land = pl.DataFrame(dict(zip(world.landscape.names, values, strict=True)) | {"cover": cover})
    chance = world.truth[0].astype(float) * np.where(cover == "bog", 1, 0.2)
    land[rng.choice(len(land), 150, p=chance / chance.sum())].write_csv(tmp_path / "newt.csv")
    land[::3].write_csv(tmp_path / "background.csv")
    results = nichecraft.run(
        tmp_path / "newt.csv",
        tmp_path / "out",
        columns=land.columns,
        categorical="cover",
        background=tmp_path / "background.csv",
        models="maxent",
    )
    assert results.modelled["newt"].fit.background_rows == len(land[::3])
    assert "folds are random because the tables have no coordinates" in results.report.read_text(
        encoding="utf-8"
    )
    assert spearman(nichecraft.predict(tmp_path / "out", land).table["newt"], chance) > 0.85


def test_names_stay_text_in_the_report_file_names_and_tables(study, world):
    names = ["<script>alert(1)</script>", "=SUM(A1) ../../up"]
    records = world.records.with_columns(
        pl.col("species").replace(world.species[:2], names), observer="<b>" + pl.col("observer")
    )
    results = nichecraft.run(
        study,
        records=records,
        species=names,
        reading={"names": "as_written"},
        bias="observer",
        report={"observer_names": True},
    )
    html = results.report.read_text(encoding="utf-8")
    assert "<script>alert" not in html and "<b>observer" not in html and "&lt;b&gt;observer" in html
    assert all(results.map(name).parent.name == "1_con" for name in names)
    scores = pl.read_csv(study.out / "2_Outputs/0_Model_performance/scores.csv")
    assert scores["species"].to_list() == [names[0], "'" + names[1]]


def test_observers_and_places_can_stay_private(study, world):
    records = world.records.with_columns(
        observer=pl.col("observer").str.replace("observer", "private person")
    )
    shown = nichecraft.run(study, records=records, bias="none", thinning="cell").report.read_text(
        encoding="utf-8"
    )
    thinned = pl.read_csv(study.out / "2_Outputs/4_Sampling/thinned_records.csv")
    assert set(records.columns) <= set(thinned.columns) and thinned["observer"].dtype.is_integer()
    assert "private person" not in shown and "The dashed line bounds the calibration area" in shown
    hidden = nichecraft.run(study, records=records, report={"hide_places": True}).report.read_text(
        encoding="utf-8"
    )
    assert (
        'stroke="#1c2127"' in shown and 'stroke="#1c2127"' not in hidden and "#e8590c" not in hidden
    )
    assert "longitude" not in pl.read_csv(study.out / "2_Outputs/records.csv").columns


def test_moving_a_study_across_the_antimeridian_changes_no_score(study, world, tmp_path):
    shift = 180 - 20.7
    grid = replace(world.landscape.grid, left=world.landscape.grid.left + shift)
    replace(world.landscape, grid=grid).write(tmp_path / "env")
    moved = world.records.with_columns((pl.col("longitude") + shift + 180) % 360 - 180)
    assert moved["longitude"].min() < -179 and moved["longitude"].max() > 179
    here = nichecraft.run(study, tmp_path / "here", bias="auto")
    there = nichecraft.run(study, records=moved, predictors=tmp_path / "env", bias="auto")
    np.testing.assert_allclose(
        there.scores()[:, 3:].to_numpy(), here.scores()[:, 3:].to_numpy(), atol=1e-5
    )


def test_rows_can_be_kept_or_removed_by_hand(study, world):
    late = world.records.with_row_index(offset=1).filter(pl.col("date").dt.year() > 2015)["index"]
    early = next(row for row in range(1, 99) if row not in late)
    settings = {"filters": {"last_year": 2015}, "review": {"keep": [late[0]], "remove": [early]}}
    assert nichecraft.extract(study, **settings).records.counts() == {
        "year": len(late) - 1,
        "by_hand": 1,
    }


def test_environmental_outliers_are_flagged_and_set_aside_only_when_asked(study, world):
    own = world.records.filter(species=world.species[0])
    (worst,) = np.column_stack(world.landscape.grid.centres(world.truth[0].argmin()[None]))
    records = pl.concat([own, own[:1].with_columns(longitude=worst[0], latitude=worst[1])])
    found = nichecraft.run(
        study, records=records, bias="none", outliers={"find": True, "trees": 100}
    )
    assert "environment" in found.inputs.records.kept["flags"][-1] and found.inputs.votes[-1] >= 3
    assert "How many methods find" in found.report.read_text(encoding="utf-8")
    gone = nichecraft.extract(study, records=records, outliers={"set_aside": True, "trees": 100})
    assert gone.records.table["reason"][-1] == "environment"


def test_validation_across_native_and_introduced_ranges(study, world):
    side = (
        pl.when(pl.col("latitude") > pl.col("latitude").median())
        .then(pl.lit("native"))
        .otherwise(pl.lit("introduced"))
    )
    results = nichecraft.run(study, records=world.records.with_columns(establishmentMeans=side))
    introduced, native = results.modelled[world.species[0]].checks.ranges
    assert native.auc_low < native.auc < native.auc_high
    assert (introduced.name, native.name) == ("introduced", "native")
    assert introduced.sites + native.sites == results.species[world.species[0]].presences


def test_a_survey_picks_the_correction_on_sites_that_it_is_not_scored_on(study, world, files):
    results = nichecraft.run(
        study, bias="auto", survey=files.survey, evaluation={"corrections": True, "jackknife": True}
    )
    modelled = results.modelled[world.species[0]]
    assert {
        "none",
        "thinning",
        "tgob",
        "tgob+",
        "pw-ooa",
        "observer",
    } == modelled.correction.comparison.auc.keys()
    assert 0 < len(modelled.correction.comparison.reported_rows) < 300
    assert len(modelled.responses.jackknife["maxent"]) == 5
    assert "Corrections compared" in results.report.read_text(encoding="utf-8")


def test_the_odmap_protocol_is_whole_and_invents_nothing(study):
    nichecraft.run(study, odmap={"hypotheses": "It needs warmth, and rain."})
    table = pl.read_csv(study.out / "odmap.csv")
    assert table.columns == ["section", "subsection", "element", "Value"]
    assert table.group_by("section", maintain_order=True).len()["len"].to_list() == [
        25,
        33,
        14,
        5,
        7,
    ]
    values = {row[:3]: row[3] for row in table.rows()}
    assert len(values) == 84 and values["Overview", "Authorship", "Contact "] is None
    assert (
        values["Overview", "Scale of Analysis", "Spatial extent"]
        == "20, 21.5, 1.5, 3 (xmin, xmax, ymin, ymax)"
    )
    nichecraft.run(study.out / "study.toml")
    assert pl.read_csv(study.out / "odmap.csv").equals(table)
    assert values["Overview", "Hypotheses", "Hypotheses"] == "It needs warmth, and rain."


def test_a_study_of_classes_alone_is_modelled_and_audited(study, world, tmp_path, write_raster):
    grid = world.landscape.grid
    for name, values in zip("ab", world.landscape.values, strict=False):
        classes = np.digitize(values, np.quantile(values, [0.25, 0.5, 0.75])).astype("uint8")
        write_raster(tmp_path / f"env/{name}.tif", classes, grid.left, grid.top, grid.cell_width)
    assert len(nichecraft.run(study, predictors=tmp_path / "env", categorical=["a", "b"])) == 1
