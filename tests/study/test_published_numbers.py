"""Numbers and statements that a reviewer would check, on studies where they once went wrong."""

import html
import tempfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import rasterio
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nichecraft
from nichecraft import Study, metrics
from nichecraft.errors import InputError
from nichecraft.fitting.explanation import Curve
from nichecraft.fitting.transfer import truncated_responses
from nichecraft.geo.outlines import country_number
from nichecraft.records import flagged
from nichecraft.records.cleaning.territories import FILED_UNDER
from nichecraft.report import wording
from nichecraft.sampling.groups import repeats_of
from nichecraft.simulate import record, virtual_observers, virtual_world

WEST = "POLYGON((19.9 1.4, 20.75 1.4, 20.75 3.1, 19.9 3.1, 19.9 1.4))"


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1, masked=True)


def finding(findings, check):
    return next(one for one in findings if one.check == check)


@pytest.mark.parametrize("method", ["polygon", "mask"])
def test_records_outside_a_given_area_are_set_aside(study, world, tmp_path, method):
    import geopandas

    area = {"method": "polygon", "polygon": WEST}
    if method == "mask":
        geopandas.GeoSeries.from_wkt([WEST], crs=4326).to_file(tmp_path / "west.gpkg")
        area = {"method": "mask", "mask": tmp_path / "west.gpkg"}
    study = study.changed(area=area, use_target_group=False, bias="none")
    results = nichecraft.run(study)
    inside = pl.read_csv(study.records).filter(pl.col("longitude") <= 20.75)
    alone = nichecraft.run(study, tmp_path / "inside", records=inside)
    assert results.inputs.records.counts() == {"outside_area": len(world.records) - len(inside)}
    assert results.scores().equals(alone.scores())
    np.testing.assert_array_equal(*(read(one.map(world.species[0])) for one in (results, alone)))


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """Records with observers, radii, repeats, and a coast that some have fallen off."""
    folder = tmp_path_factory.mktemp("messy")
    world = virtual_world(size=40, species=4, observers=12, records=700, imprecise_share=0.3)
    values = world.landscape.values.copy()
    values[:, :, :4] = np.nan
    replace(world.landscape, values=values).write(folder / "env")
    records = world.records.drop("true_longitude", "true_latitude")
    repeats = records.head(60).with_columns(observer=pl.lit("Observer 01"), uncertainty_m=4000.0)
    records = pl.concat([records, repeats])
    X = nichecraft.read_predictors(folder / "env").extract(
        records["longitude"], records["latitude"]
    )
    table = pl.DataFrame(X, world.landscape.names, orient="row").with_columns(records)
    return world, records, table, folder / "env"


@pytest.mark.parametrize("kind", ["default", "thinned", "unplaced", "absences"])
@settings(max_examples=2, suppress_health_check=[HealthCheck.too_slow])
@given(seeds=st.tuples(st.integers(0, 99), st.integers(100, 199)))
def test_the_order_of_rows_changes_nothing(messy, kind, seeds):
    world, records, table, env = messy
    name, survey = world.species[0], world.survey(200)
    tables, others = {
        "default": ({"records": records, "survey": survey}, {"models": "default"}),
        "thinned": (
            {"records": records.filter(species=name), "target_group": records},
            {"thinning": "cell", "cleaning": {"set_aside": "duplicates"}, "partition": "knndm"},
        ),
        "unplaced": (
            {"records": table.drop("longitude", "latitude")},
            {"predictors": (), "columns": world.landscape.names},
        ),
        "absences": ({"records": survey}, {"response": name, "models": "rf"}),
    }[kind]
    usual = {"predictors": env, "species": name, "models": "maxent", "workers": 1}

    def outcome(seed):
        shuffled = {
            role: rows.sample(fraction=1, shuffle=True, seed=seed) for role, rows in tables.items()
        }
        with tempfile.TemporaryDirectory() as out:
            study = Study(**usual | others | shuffled, report={"most_species": 0})
            results = nichecraft.run(study, out, progress=False)
            entry = results.as_json()["species"][name]
            audit = [(one.message, one.values) for one in results.species[name].findings]
            return repr(entry), audit, results.model_files[name].read_bytes()

    assert outcome(seeds[0]) == outcome(seeds[1])


def test_a_dominant_species_is_not_taken_for_effort(study, world, tmp_path):
    landscape, truth = world.landscape, world.truth[:4]
    everywhere = np.vstack([truth[:1], np.ones((3, truth.shape[1]))])
    made = record(landscape, everywhere, virtual_observers(landscape, 4, bias=0), 40_000)
    dominant, minor = made["species"].unique().sort()[:2]
    records = pl.concat(
        rows.head(3000 if name == dominant else 100)
        for (name,), rows in made.partition_by("species", as_dict=True).items()
    )
    study = study.changed(records=records, species=(dominant, minor), bias="auto")
    results = nichecraft.run(study)
    alone = nichecraft.run(study, tmp_path / "alone", species=dominant, use_target_group=False)
    found = results.modelled[dominant]
    assert found.setup.group and found.setup.group_was_capped
    assert found.scores["auc"] == pytest.approx(alone.modelled[dominant].scores["auc"], abs=0.04)
    assert finding(results.species[dominant].findings, "effort").level == "ok"
    assert (
        metrics.discrimination.spearman(read(results.map(dominant)), truth[0].reshape(60, 60)) > 0.9
    )
    # With no preferences of its own, a lesser species must not seem to shun the dominant one's.
    assert not results.modelled[minor].beats_chance


def test_an_unnamed_group_loses_only_as_many_rows_as_could_be_the_species_own():
    own, unnamed = np.array([[1.0, 1], [1, 1], [2, 2]]), np.array([[1.0, 1]] * 3 + [[3, 3], [2, 2]])
    assert repeats_of(own, unnamed).tolist() == [True, True, False, False, True]


@pytest.mark.parametrize("design", ["dated visits", "years", "no dates", "neighbouring points"])
def test_detection_is_estimated_only_from_dated_visits_to_one_place(study, world, design):
    rng, name = np.random.default_rng(0), world.species[0]
    visits = pl.concat(
        world.survey(600)
        .select("longitude", "latitude", found=pl.col(name) * pl.Series(rng.random(600) < 0.6))
        .with_columns(date=pl.lit(f"2020-05-{day + 10}"))
        .with_columns(pl.col("longitude") + day * 0.002 * (design == "neighbouring points"))
        for day in range(4)
    )
    visits = visits.drop("date") if design == "no dates" else visits
    if design == "years":
        visits = visits.with_columns(date=pl.Series(np.repeat(["2020", "2021"], 1200)))
        study = study.changed(response="found", detection={"season": "all"})
    results = nichecraft.run(study, records=visits, response="found", species=(), bias="auto")
    (result,) = results.species.values()
    detection = finding(result.findings, "detection")
    assert detection.ran == (design in ("dated visits", "years"))
    if detection.ran:
        assert detection.values["detection"] == pytest.approx(0.6, abs=0.05)


def test_points_without_dates_give_no_chance_of_detection(shared, tmp_path):
    data = shared / "data/taiwan_birds"
    results = nichecraft.run(
        data / "points_presence_absence.csv",
        tmp_path,
        predictors=data / "env",
        response="Passer montanus",
        models="bioclim",
        maps={"models": "none"},
    )
    detection = finding(results.species["Passer montanus"].findings, "detection")
    assert not detection.ran and "no dates" in detection.message and "%" not in detection.message


def test_the_audit_names_the_correction_that_the_survey_chose(study, world, files):
    study = study.changed(
        species=world.species[:3],
        bias="auto",
        survey=files.survey,
        evaluation={"corrections": True},
    )
    results = nichecraft.run(study)
    audited = nichecraft.audit(study, audit={"replicates": 4})
    used = {name: one.correction.method for name, one in results.modelled.items()}
    assert set(used.values()) - {"observer", "none"}
    for name, method in used.items():
        for findings in (results.species[name].findings, audited.findings[name]):
            advice = " ".join(one.advice for one in findings if one.topic == "bias")
            methods = ("tgob", "tgob+", "pw-ooa", "observer")
            named = {one for one in methods if f"by {wording.correction_title(one)}" in advice}
            assert named == {method} - {"none"}


def test_values_at_the_presences_count_each_cell_once(study, world):
    own = world.records.filter(species=world.species[0])
    results = nichecraft.run(study, records=pl.concat([own, *[own.head(1)] * 500]), bias="none")
    grid, layers = world.landscape.grid, results.inputs.predictors.read().reshape(5, -1)
    cells = np.unique(grid.cells_at(own["longitude"], own["latitude"]))
    medians = results.modelled[world.species[0]].responses.ranges_of_values[:, 2]
    np.testing.assert_allclose(medians, np.median(layers[:, cells], axis=1), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "limits", "truncated"),
    [
        ("forest_pct", (0, 100), []),
        ("share", (0, 1), []),
        ("forest_pct", (20, 80), ["low", "high"]),
        ("dist_road", (3, 9000), ["high"]),
        ("bio1", (0, 100), ["low", "high"]),
    ],
)
def test_a_niche_is_not_truncated_at_a_natural_bound(name, limits, truncated):
    values = np.linspace(*limits, 9)
    curve = Curve(values, {"model": np.linspace(-1, 1, 9) ** 2}, np.ones(9))
    found = truncated_responses({name: curve}, {name: 100}, "model")
    assert found == [f"{side} {name}" for side in truncated]


def test_a_truncated_niche_is_in_the_summary_without_a_scenario(study, world):
    landscape = world.landscape
    truth = np.exp(1.5 * landscape.standardised[:1])
    records = record(landscape, truth / truth.max(), virtual_observers(landscape, 1, bias=0), 300)
    results = nichecraft.run(study, records=records, species=(), bias="none")
    assert "highest temperature, so the niche is truncated" in " ".join(wording.caveats(results))


@pytest.mark.parametrize(
    ("unused", "with_its_use"),
    [
        ({"threshold": {"sensitivity": 0.8}}, {"maps": {"thresholds": ["sensitivity"]}}),
        ({"ensemble": {"metric": "tss"}}, {"ensemble": {"rules": ["meanw"], "metric": "tss"}}),
        ({"tuning": {"criterion": "tss"}}, {"models": "maxent_tuned"}),
        ({"tuning": {"folds": "random"}}, {"models": "esm_glm"}),
        ({"outliers": {"trees": 100}}, {"outliers": {"trees": 100, "find": True}}),
        ({"maps": {"dispersal_km": 5}}, {"scenarios": {"later": "later"}}),
        ({"audit": {"detection": 0.5}}, {"response": "found"}),
        ({"cleaning": {"hotspots_m": 5}}, {"cleaning": {"hotspots_m": 5, "also": "hotspots"}}),
    ],
    ids=str,
)
def test_a_setting_that_would_be_ignored_is_refused(unused, with_its_use):
    usual = {"records": "records.csv", "predictors": "env", "models": "maxent,glm"}
    ((group, values),) = unused.items()
    with pytest.raises(InputError, match=f"{group}.{next(iter(values))}` has no effect"):
        Study(**usual | unused)
    Study(**usual | unused | with_its_use)


def test_a_study_file_of_version_1_opens_with_today_s_defaults(tmp_path):
    text = """
        format_version = 1
        records = "records.csv"
        predictors = ["env"]
        seed = 4
        [cleaning]
        set_aside = ["centroids", "gbif_office"]
        [threshold]
        rule = "p10"
        sensitivity = 0.8
        [report]
        hide_places = true
        observer_names = true
        [tuning]
        criterion = "tss"
        [evaluation]
        null_test = "auto"
        null_replicates = 19
    """
    (file := tmp_path / "study.toml").write_text(text)
    expected = Study(
        records=tmp_path / "records.csv",
        predictors=tmp_path / "env",
        seed=4,
        threshold={"rule": "p10"},
        report={"hide_places": True},
    )
    assert Study.load(file).model_dump() == expected.model_dump()
    file.write_text(text.replace("format_version = 1", "format_version = 2"))
    with pytest.raises(InputError, match="has no effect"):
        Study.load(file)


def test_a_record_on_an_empty_cell_moves_within_its_radius_or_one_cell(tmp_path, write_raster):
    values = np.arange(40 * 40, dtype=np.float32).reshape(40, 40)
    values[:, :30] = np.nan
    write_raster(tmp_path / "env/height.tif", values, left=10, top=0.2, cell=0.01)
    # On land; next to it; 3 km and 25 km out, each without a radius that reaches and with one.
    records = pl.DataFrame(
        {
            "longitude": [10.3551, 10.2951, 10.2751, 10.2751, 10.0751, 10.0751, 9.9951],
            "latitude": 0.1052,
            "coordinateUncertaintyInMeters": [10, 10, 2000, 4000, 20_000, 30_000, 50_000],
        }
    )
    found = nichecraft.extract(records, predictors=tmp_path / "env")
    table = found.records.table
    assert found.table["height"].to_list() == [values[9, 35], *[values[9, 30]] * 3]
    assert table.select(flagged("moved_to_cell").arg_true()).to_series().to_list() == [1, 3, 5]
    assert found.records.counts() == {"no_predictor_values": 2, "off_rasters": 1}
    assert found.records.fates()["stated_longitude"].drop_nulls().to_list() == [
        10.2951,
        10.2751,
        10.0751,
    ]
    assert any("3 of the records" in notice for notice in found.notices)
    unmoved = nichecraft.extract(
        records, predictors=tmp_path / "env", cleaning={"move_to_cells": False}
    )
    assert len(unmoved.table) == 1


def test_the_potato_loses_its_record_in_brazil_and_can_regain_its_lost_signs(shared):
    data = shared / "data"
    study = Study(records=data / "acaule/acaule.csv", predictors=data / "worldclim_10m/bio1.tif")
    plain = nichecraft.extract(study)
    assert plain.table["longitude"].max() < -60
    assert plain.records.table.filter(reason="country", longitude=-46.08333).height == 1
    fixed = nichecraft.extract(study, cleaning={"accept_fixes": True})
    moved = fixed.records.kept.filter(flagged("sign_or_axes_fixed"))
    assert len(fixed.table) == len(plain.table) + 9 == len(plain.table) + len(moved)
    assert (moved["longitude"] == -moved["stated_longitude"]).all()


def test_a_wrong_name_of_a_country_sets_aside_only_what_cannot_be_right():
    def fates(*groups):
        rows = [
            (x + 0.013 * n, y + 0.007 * n, name)
            for x, y, name, count in groups
            for n in range(count)
        ]
        table = pl.DataFrame(rows, ["longitude", "latitude", "country"], orient="row")
        records = nichecraft.records.clean_records(nichecraft.read_records(table))[0]
        return records.counts().get("country", 0), records.table.select(
            flagged("country").sum()
        ).item()

    texas = (-99.1, 31.2, "US", 8)
    assert fates(texas, (-103.4, 24.3, "US", 1)) == (1, 1)
    assert fates(texas, (-99.15, 31.25, "MX", 1)) == (0, 1)
    assert fates(texas, (-103.4, 24.3, "US", 6)) == (0, 6)
    assert fates(texas, (-66.5, 18.2, "US", 1)) == (0, 1)  # Puerto Rico
    assert fates(texas, (-50.5, 67.1, "Denmark", 1), (30.1, 7.1, "Sudan", 1)) == (0, 2)
    assert fates(texas, (-50.5, 67.1, "Sudan", 1)) == (1, 1)
    assert fates(texas, (-106.45, 31.66, "US", 1)) == (0, 0)  # just over the border


def test_every_listed_territory_has_an_outline_of_its_own():
    codes = [*FILED_UNDER, *" ".join(FILED_UNDER.values()).split()]
    assert len({country_number(code) for code in codes} - {None}) == len(codes)


def test_accepted_fixes_mend_impossible_coordinates_and_still_meet_the_filters():
    table = pl.DataFrame(
        {
            "longitude": [135.1, 135.3, 134.6, -25.2, -24.8],
            "latitude": [-25.1, -24.4, -25.9, 135.2, 134.9],
            "year": [2000, 2001, 2002, 2003, 1950],
            "height": 1.0,
        }
    )
    study = Study(records=table, columns="height", filters={"first_year": 1990})
    found = nichecraft.extract(study, cleaning={"accept_fixes": True})
    assert found.table["longitude"].to_list() == [135.1, 135.3, 134.6, 135.2]
    assert found.records.counts() == {"year": 1}


@pytest.mark.parametrize("unplaced", [0, 40, 300])
def test_clustering_is_only_said_to_be_allowed_for_where_it_was(world, tmp_path, unplaced):
    survey, name = world.survey(300), world.species[0]
    cells = world.landscape.grid.cells_at(survey["longitude"], survey["latitude"])
    names = list(world.landscape.names)
    values = world.landscape.values.reshape(len(names), -1)[:, cells]
    is_placed = pl.int_range(pl.len()) >= unplaced
    table = survey.select(
        name,
        *(pl.when(is_placed).then(axis) for axis in ("longitude", "latitude")),
        **dict(zip(names, values, strict=True)),
    )
    results = nichecraft.run(table, tmp_path, columns=names, response=name, models="maxent_lq")
    page = html.unescape(results.report.read_text(encoding="utf-8"))
    assert results.modelled[name].beats_chance
    assert ("keeps their clustering" in page) == (unplaced == 0)
    assert ("could not allow for any clustering" in page) == (unplaced > 0)


def test_a_map_that_is_corrected_without_a_group_is_not_said_to_include_the_effort(study, world):
    bias = {"method": "covariate", "covariates": {world.landscape.names[-1]: 0}}
    caveats = " ".join(wording.caveats(nichecraft.run(study, use_target_group=False, bias=bias)))
    assert "but the scores are not" in caveats and "effort is unknown" not in caveats


def test_a_species_that_an_area_leaves_out_is_told_why(study, world, files):
    records = pl.read_csv(files.records)
    west, south = records["longitude"].min() - 1, records["latitude"].min() - 1
    edge, north = records["longitude"].median(), records["latitude"].max() + 1
    inside, outside = world.species[:2]
    records = records.filter((pl.col("species") != outside) | (pl.col("longitude") > edge + 0.1))
    area = {"method": "polygon", "polygon": shapely.box(west, south, edge, north).wkt}
    results = nichecraft.run(study, records=records, species=[inside, outside], area=area)
    assert "0 cells inside the calibration area" in results.species[outside].reason


def test_a_setting_that_takes_a_number_or_a_word_names_both(study):
    with pytest.raises(InputError, match=r"cannot be 'far': .* number.* or .*'unlimited'"):
        study.changed(scenarios={"late": study.predictors}, maps={"dispersal_km": "far"})
