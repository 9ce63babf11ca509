import numpy as np
import polars as pl
import pytest

from nichecraft.geo.grid import Grid
from nichecraft.positions import Positioning, is_imprecise, radii_of, with_obscured
from nichecraft.records import read_records
from nichecraft.sample import Sample


def grid_of(cell):
    return Grid("EPSG:4326", 0.0, 70.0, cell, cell, int(80 / cell), int(20 / cell))


def radii(tmp_path, rows, grid):
    path = tmp_path / "records.csv"
    header = "species,longitude,latitude,coordinateUncertaintyInMeters,year\n"
    path.write_text(header + "".join(f"Abies alba,{row}\n" for row in rows))
    return radii_of(read_records(path).table, grid)


def test_two_decimals_give_the_worked_radii(tmp_path):
    found = radii(tmp_path, ["5.25,0.00,,", "5.25,60.00,,"], grid_of(0.001))
    assert found["radius_m"].to_list() == pytest.approx([786.27, 621.60], abs=0.01)
    assert found["radius_source"].to_list() == ["decimals", "decimals"]


def test_the_largest_estimate_wins_and_is_named(tmp_path):
    rows = [
        "5.123456,9.654321,40,2010",
        "5.1,9.6,40,2010",
        "5.3333,9.0167,,",
        "5.12345,9.65432,,1950",
    ]
    found = radii(tmp_path, rows, grid_of(0.001))
    assert found["radius_source"].to_list() == ["metadata", "decimals", "grid", "era"]
    assert found["radius_m"].to_list() == pytest.approx([40, 7808, 1302, 5000], rel=0.001)


def test_rounding_never_makes_a_record_precise(tmp_path):
    found = radii(tmp_path, ["5.25,9.25,,2010", "5.25,9.25,30,2010"], grid_of(0.5))
    assert found.rows() == [(None, None), (30.0, "metadata")]


def test_rounding_to_the_middle_of_a_cell_leaves_no_doubt(tmp_path):
    centred = Grid("EPSG:4326", -0.05, 20.05, 0.1, 0.1, 200, 200)
    assert radii(tmp_path, ["5.2,9.3,,"], centred)["radius_m"][0] is None
    assert radii(tmp_path, ["5.2,9.3,,"], grid_of(0.1))["radius_m"][0] > 7000


def test_precision_is_judged_by_the_shorter_side_of_the_cell():
    place = np.array([[5.0, 0.0], [5.0, 60.0], [5.0, 60.0]])
    rows = Sample.of(np.zeros((3, 1)), True, place=place, radius=np.array([4000, 4000, np.nan]))
    assert is_imprecise(rows, grid_of(0.1)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("choice", "back"),
    [("auto", ["Rara avis"]), ("always", ["Avis vulgaris", "Rara avis"]), ("never", [])],
)
def test_obscured_records_come_back_for_a_species_with_too_few(choice, back):
    table = pl.DataFrame(
        {
            "species": ["Avis vulgaris"] * 41 + ["Rara avis"] * 4,
            "longitude": np.linspace(1, 19, 45),
            "latitude": 10.05,
            "coordinateUncertaintyInMeters": [10.0] * 40 + [9000, 10, 10, 9000, None],
            "informationWithheld": [None] * 40 + ["obscured", None, None, "obscured", "obscured"],
        }
    )
    records = with_obscured(read_records(table), grid_of(0.1), Positioning(obscured=choice))
    assert (
        records.kept.filter(pl.col("flags").str.contains("obscured"))["species"].to_list() == back
    )
    assert records.table["reason"][-1] == "obscured"
    assert any("Obscured records" in notice for notice in records.notices) == bool(back)
