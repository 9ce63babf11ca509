import json
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import nichecraft
from nichecraft import diagnostics, storage
from nichecraft.diagnostics import dates
from nichecraft.diagnostics.cleaning import cleaning_findings
from nichecraft.geo.grid import Grid
from nichecraft.simulate import record, virtual_landscape, virtual_observers, virtual_species

FOCAL = "Virtual species 01"


class Site:
    def __init__(self, folder, grid=None):
        self.folder, self.landscape = folder, virtual_landscape(90, grid=grid, seed=3)
        self.landscape.write(folder / "env")
        self.truth = virtual_species(self.landscape, 20, seed=3)

    def records(self, count, species=1, bias=0, **error):
        people = virtual_observers(self.landscape, species, bias=bias, seed=1)
        made = record(self.landscape, self.truth[:species], people, count, **error)
        named = made.with_columns(pl.col("species").replace("Virtual species 1", FOCAL))
        return named.drop("true_longitude", "true_latitude")

    def table(self, records):
        values = nichecraft.read_predictors(self.folder / "env").extract(
            records["longitude"], records["latitude"]
        )
        return records.hstack(pl.DataFrame(values, list(self.landscape.names), orient="row"))

    def audit(self, records, out, audit=None, **settings):
        if "columns" not in settings:
            area = {} if "response" in settings else {"area": "extent"}
            settings = {"predictors": self.folder / "env"} | area | settings
        audit = {"replicates": 4} | (audit or {})
        found = nichecraft.audit(
            records, out, species=FOCAL, audit=audit, workers=1, progress=False, **settings
        ).findings[FOCAL]
        for finding in found:
            assert not re.search(r"\b(nan|inf|None)\b", finding.message + finding.advice)
            json.dumps(finding.as_json(), allow_nan=False)
        return {finding.check: finding for finding in found}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


def raised(found):
    return {one.topic for one in found.values() if one.level != "ok"} - {"cleaning"}


def test_a_sound_study_raises_nothing_and_its_findings_can_be_stored(site, tmp_path):
    period = {"first_year": 2005, "last_year": 2020}
    found = site.audit(site.records(12_000, 20), tmp_path, period)
    assert raised(found) == set()
    assert found["learning_curve"].values["shape"] == "plateau"
    assert found["jitter"].values["agreement"] > 0.99
    storage.save(found["survey_next"], tmp_path / "finding")
    loaded = storage.load(tmp_path / "finding", diagnostics.Finding)
    assert loaded.as_json() == found["survey_next"].as_json()
    assert np.nanmax(loaded.figure.values) == 1


def test_too_few_records_are_judged_by_the_purpose(site, tmp_path):
    levels = [
        site.audit(site.records(50), tmp_path / purpose, {"purpose": purpose})["sites"].level
        for purpose in ("survey_planning", "mapping", "forecasting")
    ]
    assert levels == ["ok", "caution", "problem"]


@pytest.mark.parametrize("count", [1, 4, 5, 9])
def test_a_handful_of_records_is_a_problem_and_no_failure(site, tmp_path, count):
    found = site.audit(site.records(count), tmp_path)
    assert (found["sites"].level, found["sites"].values["sites"]) == ("problem", count)
    assert found["set_aside"].level == "ok"


def test_large_positional_error_is_raised_and_small_error_is_not(site, tmp_path):
    large = site.audit(site.records(200, imprecise_share=0.9, error_cells=(15, 30)), tmp_path / "a")
    small = site.audit(site.records(200, imprecise_share=0.9, error_cells=(1, 2)), tmp_path / "b")
    assert "position" in raised(large) - raised(small)
    assert large["radius"].values["imprecise"] == pytest.approx(0.9, abs=0.06)
    assert large["jitter"].values["agreement"] < small["jitter"].values["agreement"]
    assert set(large["dropping"].values["auc"]) == {"none", "drop", "likelihood"}


def test_uneven_effort_is_raised_and_the_suggested_sites_are_little_visited(site, tmp_path):
    found = site.audit(site.records(5000, 20, bias=2.5), tmp_path, bias="none")
    assert found["effort"].level != "ok"
    assert found["effort"].advice.settings[0] == "bias.method"
    assert 'Correct it: bias="auto"' in found["effort"].advice
    assert "high temperature" in found["environment"].message
    effort = virtual_observers(site.landscape, 20, bias=2.5, seed=1).effort.sum(axis=0)
    suggested = site.landscape.grid.cells_at(*found["survey_next"].figure.marks[0].places.T)
    assert np.median(effort[suggested]) < np.median(effort)


def test_checks_that_lack_their_data_say_so(site, tmp_path):
    found = site.audit(site.records(300).select("species", "longitude", "latitude"), tmp_path)
    assert [found[check].ran for check in ("radius", "effort", "dates")] == [False] * 3
    assert all(one.level != "ok" for one in found.values() if one.topic == "bias")
    assert "cannot tell" in found["environment"].message
    assert found["effort"].advice.settings == ["gbif.for", "target_group", "audit.access"]


def test_a_flag_on_the_whole_dataset_is_not_counted_as_doubtful_records():
    def finding(*flags):
        rows = pl.DataFrame({"flags": flags}).with_row_index("row")
        rows = rows.with_columns(reason=pl.lit(None, pl.String))
        subject = SimpleNamespace(rows=rows, kept=rows, predictors=None, cleaning=())
        return list(cleaning_findings(subject))[1]

    some, none = finding("gridded;capitals", *["gridded"] * 3), finding(*["gridded"] * 4)
    whole = "Flagged as a whole, not record by record: 4 from a dataset on a regular grid."
    assert some.message.startswith("Kept but flagged: 1 record (25%). Flags: 1 close to a capital")
    assert some.message.endswith(whole) and none.message == whole
    assert (some.values["flagged"], none.values["flagged"]) == (1, 0)


def test_the_fall_of_effort_from_a_road_is_recovered(site, tmp_path):
    road = tmp_path / "road.geojson"
    road.write_text(json.dumps({"type": "LineString", "coordinates": [[21, 0], [21, 4]]}))
    made = site.records(4000)
    km = np.abs(made["longitude"].to_numpy() - 21) * 111.2
    kept = made.filter(np.random.default_rng(0).random(len(made)) < 0.5 ** (km / 15))
    found = site.audit(kept, tmp_path / "out", {"access": [road]})
    assert found["accessibility"].values["halving_km"]["road"] == pytest.approx(15, rel=0.25)
    assert found["effort"].ran


def test_a_square_lattice_is_twice_as_far_apart_as_random_places(site, tmp_path):
    row, col = np.mgrid[2:90:5, 2:90:5].reshape(2, -1) + 0.5
    longitude, latitude = site.landscape.grid.place_at(row, col)
    lattice = pl.DataFrame({"species": FOCAL, "longitude": longitude, "latitude": latitude})
    assert site.audit(lattice, tmp_path)["clustering"].values["index"] == pytest.approx(2, abs=0.15)


def test_a_seasonal_range_and_records_from_another_period_are_raised(site, tmp_path):
    north = pl.col("latitude") > pl.col("latitude").median()
    south_east = pl.col("longitude") > pl.col("longitude").median()
    made = site.records(400).filter(north != south_east)
    made = made.with_columns(
        date=pl.when(north).then(pl.lit("1931-07-01")).otherwise(pl.lit("1932-01-01"))
    )
    period = {"first_year": 1970, "last_year": 2000}
    found = site.audit(made, tmp_path / "a", period | {"mobility": "mobile"})
    assert (found["period"].level, found["season"].level != "ok") == ("problem", True)
    assert site.audit(made, tmp_path / "b", {"mobility": "sessile"})["season"].level == "ok"


@pytest.mark.parametrize(
    ("year", "period", "level", "advice"),
    [
        (2024, (1970, 2000), "caution", "later_records"),
        (2024, (1950, 1980), "problem", "later_records"),
        (2024, (1998, 2000), "problem", "other_period"),
        (1960, (1970, 2000), "caution", "earlier_records"),
    ],
)
def test_records_after_a_climate_normal_are_worth_keeping(year, period, level, advice):
    found = dates._period(np.full(10, year), *period)
    assert (found.level, found.advice.code) == (level, advice)


def test_seventy_presences_and_thirty_absences_support_three_predictors(site, tmp_path):
    made = site.records(400).unique(pl.col("longitude", "latitude") // 0.025, maintain_order=True)
    made = made[:100].with_columns(found=np.repeat([1, 0], [70, 30]))
    found = site.audit(made, tmp_path, {"detection": 0.5}, response="found")
    assert found["events_per_variable"].values["supported_predictors"] == 3
    assert (found["detection"].values["visits_needed"], found["detection"].level) == (5, "caution")


@pytest.mark.parametrize("dropped", [(), ("longitude", "latitude")])
def test_a_table_is_audited_as_far_as_it_can_be(site, tmp_path, dropped):
    made = site.table(site.records(2000, 10)).drop(dropped)
    found = site.audit(made, tmp_path, columns=site.landscape.names)
    assert [found[check].ran for check in ("radius", "effort", "survey_next")] == [False] * 3
    assert found["learning_curve"].ran


@pytest.mark.parametrize("categorical", [(), ("zone",)])
def test_one_predictor_is_enough_even_if_it_is_categorical(
    site, tmp_path, write_raster, categorical
):
    zones = (site.landscape.values[0] // 2).astype(np.float32)
    layer = write_raster(tmp_path / "zone.tif", zones, 20.0, 3.0, 0.025)
    made = site.records(150, imprecise_share=0.5, error_cells=(2, 6))
    found = site.audit(made, tmp_path / "out", predictors=layer, categorical=categorical)
    assert found["niche"].ran == (not categorical)
    assert found["jitter"].ran


@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:4326", 179.0, 60.0, 0.025, 0.025, 90, 90),
        Grid("EPSG:3035", 4.5e6, 4e6, 2e3, 2e3, 90, 90),
    ],
)
def test_the_antimeridian_and_projected_grids_are_no_obstacle(tmp_path, grid):
    site = Site(tmp_path, grid)
    made = site.records(200, imprecise_share=0.8, error_cells=(10, 25))
    found = site.audit(made, tmp_path / "out", area="auto")
    assert found["position_effect"].level != "ok"
    assert np.isfinite(found["jitter"].figure.values).mean() > 0.7


def test_the_wild_potato_download_is_read_as_its_faults_deserve(shared, tmp_path):
    data = shared / "data"
    settings = {"predictors": data / "bradypus/env", "categorical": "biome", "progress": False}
    audit = nichecraft.audit(data / "acaule/acaule.csv", tmp_path, workers=1, **settings)
    found = {one.check: one for one in audit.findings["Solanum acaule"]}
    assert found["set_aside"].values["reasons"]["no_coordinates"] == 284
    assert found["radius"].values["unknown"] > 0.9
    assert {"position", "bias", "time"} <= raised(found)
