"""The reference cases and public data sets, which are not part of the project."""

import json
import re

import numpy as np
import polars as pl
import pytest

from nichecraft.errors import InputError
from nichecraft.records import read_records

READ = """clean gbif_simple gbif_unfiltered gbif_dwca inaturalist ebird_ebd ala obis ndop_semicolon
ndop_comma decimal_comma dms spreadsheet points_3035 awkward_names""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def cases(shared):
    found = json.loads((shared / "inputs/expected.json").read_text(encoding="utf-8"))["cases"]
    return {
        name: {**case, "path": shared / "inputs" / case["path"]} for name, case in found.items()
    }


def assert_clean(kept, cases, columns, tolerance):
    clean = pl.read_csv(cases["occ_clean"]["path"])
    for name in columns:
        if name == "observer":
            pairs = pl.DataFrame({"ours": kept[name], "theirs": clean[name]})
            assert pairs.n_unique() == kept[name].n_unique() == clean[name].n_unique()
        elif clean[name].dtype.is_numeric():
            np.testing.assert_allclose(kept[name], clean[name], rtol=0, atol=tolerance)
        else:
            assert kept[name].to_list() == clean[name].to_list()


@pytest.mark.parametrize("name", READ)
def test_each_layout_gives_the_reference_records(cases, name):
    case = cases[f"occ_{name}"]
    records = read_records(case["path"])
    assert records.table["row"].to_list() == list(range(1, case["rows"] + 1))
    assert records.counts() == case["set_aside"]
    assert dict(records.kept["species"].value_counts().iter_rows()) == case["by_species"]
    assert_clean(records.kept, cases, case["compare"], case["tolerance"])


@pytest.mark.parametrize("name", ["utm_no_crs", "no_coordinates"])
def test_a_file_that_cannot_be_placed_says_why(cases, name):
    with pytest.raises(InputError) as refusal:
        read_records(cases[f"occ_{name}"]["path"])
    for pattern in cases[f"occ_{name}"]["error_names"]:
        assert re.search(pattern, str(refusal.value), re.IGNORECASE)


@pytest.mark.parametrize("name", ["utm_no_crs", "swapped_axes"])
def test_the_advised_setting_gives_the_reference_records(cases, name):
    case = cases[f"occ_{name}"]
    kept = read_records(case["path"], **case["retry"]["given"]).kept
    assert_clean(kept, cases, ["longitude", "latitude"], case["retry"]["tolerance"])


def test_obscured_rows_keep_their_place_and_real_radius(cases):
    hidden = read_records(cases["occ_inaturalist"]["path"]).table.filter(reason="obscured")
    assert hidden["uncertainty_m"].to_list() == [26_500] * 3
    assert hidden["longitude"].null_count() == 0


def test_twelve_spellings_of_a_potato_are_one_species(shared):
    table = read_records(shared / "data/acaule/acaule.csv").table
    assert table["species"].unique().to_list() == ["Solanum acaule"]
    assert table["longitude"].null_count() == 284


def test_a_wide_table_gives_each_species_its_presences_and_absences(shared):
    records = read_records(shared / "data/world_mammals/mammals.csv", response="*")
    found = dict(records.kept.group_by("species").agg(pl.col("response").sum()).iter_rows())
    assert (len(found), found["GuloGulo"], found["ConnochaetesGnou"]) == (6, 661, 9)
    assert len(records) == 6 * 2488


def test_absences_are_kept_only_when_the_response_is_named(shared):
    path = shared / "data/abies/abies.csv"
    assert read_records(path, crs="EPSG:3310").counts() == {"absent": 700}
    records = read_records(path, crs="EPSG:3310", response="pr_ab")
    assert (len(records.kept), records.kept["response"].sum()) == (1400, 700)
    assert (records.kept["species"][0], records.named_species) == ("abies", False)


def test_a_table_of_predictor_values_needs_no_crs(shared):
    records = read_records(
        shared / "data/nceas/AWT/records.csv", keep=["BC01"], need_coordinates=False
    )
    assert records.counts() == {}
    assert records.table["longitude"].null_count() == len(records)
    assert (records.extra["bc01"][0], records.table["group"][0]) == ("22.7", "bird")
    assert "CRS" in records.notices[0]


def test_teams_count_as_their_first_observer(shared):
    for name in ("sweden_observers/mosses.tsv", "taiwan_birds/records.parquet"):
        observers = read_records(shared / "data" / name).kept["observer"]
        assert observers.str.contains(r"^obs\d{4}$").all()
