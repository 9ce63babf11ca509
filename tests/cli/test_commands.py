import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import rasterio

from nichecraft.fitting.catalogue import CATALOGUE

OCCURRENCE_CASES = """clean gbif_simple gbif_unfiltered gbif_dwca inaturalist ebird_ebd ala obis
ndop_semicolon ndop_comma decimal_comma dms spreadsheet points_3035 awkward_names swapped_axes
utm_no_crs no_coordinates"""


def species_in(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))["species"]


@pytest.mark.parametrize("command", [[], ["run"], ["gbif"], ["app"]])
def test_help_imports_no_numerical_library(command):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nichecraft", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Usage:" in run.stdout and "typer" in run.stderr
    assert not re.search(
        r"\| +(numpy|scipy|polars|numba|sklearn|rasterio|pyproj|shapely)\b", run.stderr
    )


def test_the_demo_says_that_it_is_simulated(cli, tmp_path):
    code, printed = cli("demo", "--out", tmp_path, "--models", "maxent")
    assert code == 0 and "simulated" in printed and str(tmp_path / "report.html") in printed
    assert "simulated" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(
        entry["survey_metrics"]["maxent"]["auc"] > 0.7 for entry in species_in(tmp_path).values()
    )
    assert cli("run", tmp_path / "study.toml")[0] == 0


def test_a_project_from_init_runs_once_it_has_its_files(cli, world, tmp_path):
    assert cli("init", tmp_path, "--models", "maxent", "--species", world.species[0])[0] == 0
    code, printed = cli("run", tmp_path / "study.toml")
    assert code == 1 and "1_Current" in printed
    world.write(
        tmp_path / "1_Inputs/1_Occurrences/records.csv",
        tmp_path / "1_Inputs/2_Predictors/1_Current",
    )
    before = (tmp_path / "study.toml").read_text(encoding="utf-8")
    assert (
        cli("init", tmp_path)[0] == 0
        and (tmp_path / "study.toml").read_text(encoding="utf-8") == before
    )
    assert (
        cli(
            "run",
            tmp_path / "study.toml",
            "--set",
            "partition.folds=3",
            "--set",
            "parameters.maxent.multiplier=2",
        )[0]
        == 0
    )
    assert "folds = 3" in (tmp_path / "study.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ("missing.csv", [], "missing.csv"),
        ("good", ["--predictors", "nowhere"], "nowhere"),
        ("good", ["--categorical", "rainfal"], "Did you mean 'rainfall'"),
        ("good", ["--response", "seen"], "no column 'seen'"),
        ("good", ["--species", "Dodo"], "Dodo"),
        ("good", ["--set", "partition.fold=3"], "Did you mean 'partition.folds'"),
        ("good", ["--set", "colour=red"], "no setting 'colour'"),
        ("good", ["--set", "partition.folds=one"], "partition.folds"),
        ("good", ["--set", "folds"], "key=value"),
        ("good", ["--models", "maxnet"], "Did you mean 'maxent'"),
        (
            "good",
            ["--models", "maxent", "--set", "parameters.maxent.beta=2"],
            "parameter of maxent",
        ),
        ("good", ["--bias", "magic"], "--bias cannot be used"),
        ("good", ["--columns", "a,b"], "either"),
        ("good", ["--scenario", "future"], "NAME=PATH"),
        ("good", ["--static", "rainfall"], "no --scenario"),
        ("far", [], "falls on a raster cell"),
        ("empty", [], "empty|no rows|No record"),
    ],
)
def test_bad_input_gets_one_clear_message_and_leaves_nothing(
    cli, files, world, tmp_path, records, options, message
):
    world.records.with_columns(pl.col("longitude") + 50).write_csv(tmp_path / "far")
    world.records[:0].write_csv(tmp_path / "empty")
    source = files.records if records == "good" else tmp_path / records
    code, printed = cli(
        "run", source, "--predictors", files.env, "--out", tmp_path / "out", *options
    )
    assert code == 1 and re.search(message, printed) and len(printed.strip().splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_an_unwritable_folder(cli, files, tmp_path):
    (tmp_path / "file").write_text("mine")
    code, printed = cli(
        "run", files.records, "--predictors", files.env, "--out", tmp_path / "file/out"
    )
    assert code == 1 and printed.startswith("Error: Cannot write to the folder")
    assert (tmp_path / "file").read_text() == "mine"


def test_a_constant_layer_is_left_out_with_one_message(cli, files, world, tmp_path, write_raster):
    flat = write_raster(tmp_path / "flat.tif", np.full((60, 60), 3.5), left=20, top=3, cell=0.025)
    code, printed = cli(
        "run",
        files.records,
        "--predictors",
        files.env,
        "--predictors",
        flat,
        "--out",
        tmp_path / "out",
        "--models",
        "maxent",
    )
    assert code == 0 and len(re.findall("constant.*flat", printed)) == 1
    assert "flat" not in species_in(tmp_path / "out")[world.species[0]]["predictors"]


@pytest.mark.parametrize("name", OCCURRENCE_CASES.split())
def test_extract_reads_records_as_people_have_them(cli, shared, tmp_path, name):
    folder = shared / "inputs"
    case = json.loads((folder / "expected.json").read_text())["cases"][f"occ_{name}"]
    arguments = [
        folder / case["path"],
        "--predictors",
        folder / case["rasters"],
        "--categorical",
        "landcover",
        "--out",
        tmp_path / "table.csv",
    ]
    code, printed = cli("extract", *arguments)
    if case["outcome"] == "error":
        assert code == 1 and all(
            re.search(pattern, printed, re.I) for pattern in case["error_names"]
        )
        if "retry" not in case:
            return
        given = [f"--set=reading.{key}={value}" for key, value in case["retry"]["given"].items()]
        code, printed = cli("extract", *arguments, *given)
        case = case["retry"] | {"rows": 40}
    assert code == 0 and f"Kept 40 of {case['rows']} records" in printed
    table, clean = (
        pl.read_csv(tmp_path / "table.csv"),
        pl.read_csv(folder / "occurrences/clean.csv"),
    )
    assert table.columns == [*clean.columns, "bio1", "bio2", "bio10", "bio12", "landcover"]
    np.testing.assert_allclose(
        table["longitude", "latitude"], clean["longitude", "latitude"], atol=case["tolerance"]
    )
    assert table["date"].equals(clean["date"]) and table["bio12"][:3].to_list() == [
        690.7,
        802.2,
        653.3,
    ]


def test_bradypus_is_mapped_to_the_wet_tropics(cli, shared, tmp_path):
    data = shared / "data/bradypus"
    arguments = [
        data / "bradypus.csv",
        "--predictors",
        data / "env",
        "--categorical",
        "biome",
        "--out",
        tmp_path,
    ]
    assert cli("run", *arguments)[0] == 0
    entry = species_in(tmp_path)["Bradypus variegatus"]
    with rasterio.open(tmp_path / entry["maps"]["current"]) as dataset:
        panama, amazon, patagonia, atacama = (
            value
            for (value,) in dataset.sample([(-79.7, 9.2), (-70, -3), (-69, -45), (-69.5, -24)])
        )
    assert min(panama, amazon) > 0.25 > 0.1 > max(patagonia, atacama)

    report = (tmp_path / "report.html").read_bytes()
    code, printed = cli("audit", *arguments)
    assert (
        code == 0 and "audit.html" in printed and (tmp_path / "report.html").read_bytes() == report
    )
    causes = re.findall(r"^(?:caution|problem): (.+)", printed, re.M)
    assert causes and len(set(causes)) == len(causes) and " passed." in printed


def test_a_lambdas_file_predicts_a_table(cli, shared, tmp_path):
    folder = shared / "reference/nz02"
    assert (
        cli(
            "predict",
            folder / "maxent.lambdas",
            "--predictors",
            folder / "test.csv",
            "--out",
            tmp_path / "p.csv",
        )[0]
        == 0
    )
    expected = pl.read_csv(folder / "predictions.csv")["maxent_cloglog"]
    np.testing.assert_allclose(pl.read_csv(tmp_path / "p.csv")["maxent"], expected, atol=1e-4)


def test_true_absences_run_with_every_model(cli, shared, tmp_path):
    data, names = shared / "data/abies", [*CATALOGUE, "esm_glm", "esm_maxent"]
    names.remove("occupancy")  # it needs repeat visits
    code, _ = cli(
        "run",
        data / "abies.csv",
        "--predictors",
        data / "env.tif",
        "--crs",
        "EPSG:3310",
        "--response",
        "pr_ab",
        "--models",
        ",".join(names),
        "--set",
        "ensemble.rules=mean,median,meanthr",
        "--set",
        "partition.folds=3",
        "--out",
        tmp_path,
    )
    (entry,) = species_in(tmp_path).values()
    assert code == 0 and len(entry["metrics"]) == len(names) + 3
    assert min(scores["auc"] for scores in entry["metrics"].values()) > 0.7
    assert len(list(tmp_path.glob("2_Outputs/1_Current/*/*/1_con/*.tif"))) == len(names) + 3


def test_a_wide_table_of_presences_and_absences_round_the_world(cli, shared, tmp_path):
    data = shared / "data/world_mammals"
    code, _ = cli(
        "run",
        data / "mammals.csv",
        "--predictors",
        data / "current.tif",
        "--response",
        "*",
        "--scenario",
        f"2080={data / 'future.tif'}",
        "--models",
        "maxent",
        "--out",
        tmp_path,
    )
    species = species_in(tmp_path)
    assert code == 0 and [entry["presences"] for entry in species.values()] == [
        9,
        661,
        152,
        62,
        13,
        1182,
    ]
    assert species["GuloGulo"]["range_change"]["2080"]["change_with_dispersal_pct"] < 0


def test_compare_ranks_methods_across_species(cli, files, tmp_path):
    code, printed = cli(
        "compare",
        files.records,
        "--predictors",
        files.env,
        "--survey",
        files.survey,
        "--models",
        "maxent,bioclim",
        "--set",
        "ensemble.rules=mean",
        "--out",
        tmp_path,
    )
    assert code == 0 and "Friedman" in printed
    assert len(pl.read_csv(tmp_path / "comparison_scores.csv")) == 6 * 3 * 2
    ranks = pl.read_csv(tmp_path / "comparison_ranks.csv").filter(partition="spatial", metric="auc")
    assert ranks.sort("mean_rank")["model"][-1] == "bioclim"
    assert "Ensembles and their members" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("verb", ["run", "audit", "compare"])
def test_results_need_a_folder_that_outlasts_the_command(cli, files, verb):
    code, printed = cli(verb, files.records, "--predictors", files.env)
    assert code == 1 and "with --out" in printed
