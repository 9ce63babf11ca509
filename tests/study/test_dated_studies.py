"""Whole studies on layers that change with time."""

from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import xarray as xr

import nichecraft
from nichecraft import Study
from nichecraft.errors import InputError
from nichecraft.fitting.null_model import shift_test
from nichecraft.metrics.discrimination import spearman
from nichecraft.partitions import Partitioning, make_partition
from nichecraft.partitions.settings import PartitionMethod
from nichecraft.positions import Positioning, mitigation, surroundings_of
from nichecraft.sample import Sample
from nichecraft.sampling.background import Background, SamplingMethod
from nichecraft.sampling.bias import Bias, BiasMethod, choose_correction
from nichecraft.sampling.comparison import scoring_rows
from nichecraft.sampling.thinning import Thinning, ThinningMethod
from nichecraft.sampling.training import Sampling, training_rows
from nichecraft.simulate import virtual_history
from nichecraft.stages.prepare.cases import cases_of
from nichecraft.stages.prepare.species import Common, Prepared
from nichecraft.stages.read.inputs import read_inputs

SIDE, YEARS, NAME = 30, 8, "Virtual species"
QUICK = {"models": "maxent_lq", "workers": 1, "partition": {"folds": 2}}
RISING = np.geomspace(1, 10, YEARS)[:, None] * np.ones(SIDE**2)
# Recording rises over the years, and moves from the west to the east.
IS_EAST = np.arange(SIDE**2) % SIDE >= SIDE / 2
MOVING = RISING * np.where((np.arange(YEARS)[:, None] >= 5) == IS_EAST, 1, 0.05)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dated")
    history = virtual_history(SIDE, 2, range(2001, 2001 + YEARS), seed=1)
    history.write(folder / "env")
    truth = history.suitability()
    records = history.records(truth * RISING, 500)
    records.write_csv(folder / "records.csv")
    group = pl.concat(history.records(MOVING, 300, f"Aus {name}us") for name in "bcdefg")
    rng = np.random.default_rng(0)
    group.with_columns(
        observer=rng.choice(list("ABCDEFGH"), len(group)),
        uncertainty_m=rng.choice([10, 10, 8000], len(group)),
    ).write_csv(folder / "group.csv")
    return SimpleNamespace(
        folder=folder, env=folder / "env", history=history, truth=truth, records=records
    )


@pytest.fixture(scope="module")
def ran(world):
    return nichecraft.run(
        world.folder / "records.csv", dated=world.env, out=world.folder / "out", **QUICK
    )


def prepared(records, world, **settings):
    study = Study(records=records, dated=world.env, **settings)
    inputs = read_inputs(study)
    return Prepared.of(Common.of(study, inputs), cases_of(study, inputs)[0].species)


@pytest.fixture(scope="module")
def evidence(world):
    return prepared(world.folder / "group.csv", world).evidence


def assert_of_own_periods(rows, world):
    values = np.array([one.values.reshape(2, -1)[::-1].T for one in world.history.landscapes])
    assert rows.period.min() >= 0
    np.testing.assert_array_equal(rows.X[:, :2], values[rows.period, rows.site])


def mean_period(rows):
    return np.average(rows.period, weights=rows.weight)


def test_the_map_is_of_the_latest_period(ran, world):
    assert "2001 to 2008 (rainfall" in (ran.folder / "odmap.csv").read_text("utf-8")
    mapped = ran[NAME].map("current").values.ravel()
    assert spearman(mapped, world.truth[-1]) > 0.9 > spearman(mapped, world.truth.mean(axis=0))


def test_a_cell_in_two_periods_is_two_presences_in_one_fold(world):
    one = prepared(world.folder / "records.csv", world)
    rows = training_rows(one.evidence, Sampling(), 0).sample
    units = world.records.select("longitude", "latitude", pl.col("date").str.slice(0, 4)).n_unique()
    assert rows.present.sum() == units > rows.occupied_sites
    assert mean_period(rows[~rows.present]) == pytest.approx(mean_period(rows.presences))


@pytest.mark.parametrize("method", ["tgob", "tgob+", "pw-ooa", "observer"])
def test_background_follows_effort_through_time_and_space_together(evidence, method):
    rows = training_rows(evidence, Sampling(Bias(method=method)), 0).sample
    background, group = rows[~rows.present], evidence.group
    for is_east in (False, True):
        ours, theirs = (one[IS_EAST[one.site] == is_east] for one in (background, group))
        assert mean_period(ours) == pytest.approx(mean_period(theirs), abs=0.4)


def test_every_correction_sampler_and_thinning_rule_keeps_rows_in_their_periods(evidence, world):
    needed = {"raster": {"raster": world.env / "rainfall_2001.tif"}, "disk": {"max_km": 30}}
    needed["distance"] = {"distances_km": 5}
    ways = [
        Sampling(choose_correction(evidence, Bias(method=name, **needed.get(name, {}))).bias)
        for name in BiasMethod.every()
    ]
    ways += [
        Sampling(background=Background(method=name, **needed.get(name, {})))
        for name in SamplingMethod.every()
    ]
    ways += [
        Sampling(thinning=Thinning(method=name, **needed.get(name, {})))
        for name in ThinningMethod.every()
    ]
    for way in ways:
        rows = training_rows(evidence, way, 0).sample
        assert_of_own_periods(rows, world)
        if way.background.method not in (
            "env",
            "env_geo",
            "geo",
            "kmeans",
            "sre",
            "use",
        ):  # they seek contrast
            assert mean_period(rows[~rows.present]) == pytest.approx(
                mean_period(evidence.group), abs=0.4
            ), way


def test_imprecise_records_are_moved_within_their_own_periods(evidence, world):
    layers, rows = (
        nichecraft.read_predictors(dated=world.env),
        training_rows(evidence, Sampling(), 0),
    )
    for method in mitigation._METHODS:
        habitat = world.env / "rainfall_2001.tif" if method == "relocation" else None
        settings = Positioning(method=method, habitat=habitat)
        around = surroundings_of(evidence.records, layers, settings)
        found = mitigation.mitigate(rows, replace(evidence, surroundings=around), settings)
        assert found.details["position"] == method
        assert_of_own_periods(around if method == "calibration" else found.sample, world)


def test_a_place_stays_in_one_fold_in_all_periods(evidence):
    few = evidence.with_samples(evidence.records[:80], evidence.background, evidence.group)
    rows = Sample.join(*few.samples)
    for method in set(PartitionMethod.every()) - {"forward"}:
        partition, _ = make_partition(few, Partitioning(method=method), 0)
        for trains, tests in islice(partition.sides(rows), 5):
            assert not np.intersect1d(rows.site[trains], rows.site[tests]).size, method


def test_validation_forward_in_time(world, evidence):
    forward = {"method": "forward", "test_from": 2007}
    partition, _ = make_partition(evidence, Partitioning(**forward), 0)
    for rows in evidence.samples:
        ((trains, tests),) = partition.sides(rows)
        assert rows.period[trains].max() == 5 and rows.period[tests].min() == 6
    results = nichecraft.run(world.records, dated=world.env, **QUICK | {"partition": forward})
    late = world.records.filter(pl.col("date") > "2007").with_columns(
        pl.col("date").str.slice(0, 4)
    )
    assert results.held_out()["present"].sum() == late.n_unique()
    tested = next(one for one in results.species[NAME].findings if one.check == "test_set")
    assert f"late periods test on {late.drop('date').n_unique()} occupied" in tested.message
    assert "1 round, on later periods (2007 to 2008)" in results.report.read_text("utf-8")


def test_rising_effort_and_a_rising_layer_seldom_beat_chance(world, tmp_path):
    passed = 0
    for seed in range(12):
        world.history.records(RISING, 150, seed=seed).write_csv(tmp_path / f"{seed}.csv")
        found = prepared(tmp_path / f"{seed}.csv", world, sampling={"count": 500}).evidence
        passed += shift_test(found, scoring_rows(found), 39, seed).is_passed
    assert passed <= 2


def test_records_without_a_period_are_set_aside_unless_the_nearest_is_allowed(world):
    records = world.records.head(5).with_columns(
        date=pl.Series(["2003", "2003-05-01", None, "1990", "2020-01"])
    )
    found = nichecraft.extract(records, dated=world.env)
    assert found.records.table["reason"].to_list() == [
        None,
        None,
        "undated",
        *["beyond_series"] * 2,
    ]
    assert any("nearest_period" in notice for notice in found.notices)
    nearest = nichecraft.extract(records, dated=world.env, layers={"nearest_period": True}).table
    layers = nichecraft.read_predictors(dated=world.env)
    expected = layers.extract(
        records["longitude"], records["latitude"], [2003, 2003, 2003, 2001, 2008]
    )
    np.testing.assert_array_equal(nearest.select(layers.names), expected)
    with pytest.raises(InputError, match="No record can be used: 5 without the date"):
        nichecraft.extract(records.drop("date"), dated=world.env)


def test_a_year_alone_does_not_pick_a_month(tmp_path):
    history = virtual_history(20, 1, [f"2004-{month}" for month in range(1, 13)])
    history.write(tmp_path)
    records = history.records(history.suitability((0,)), 2).with_columns(
        date=pl.Series(["2004", "2004-03"])
    )
    assert nichecraft.extract(records, dated=tmp_path).records.counts() == {"only_year": 1}


def test_a_time_axis_in_memory_is_dated_or_for_undated_records_averaged(world, ran):
    grid, values = (
        world.history.landscapes[0].grid,
        np.array([one.values for one in world.history.landscapes]),
    )
    longitude, latitude = (axis.reshape(SIDE, SIDE) for axis in grid.centres(np.arange(grid.size)))
    axes = {
        "time": np.arange("2001", "2009", dtype="M8[Y]"),
        "lat": latitude[:, 0],
        "lon": longitude[0],
    }
    data = xr.Dataset(
        {name: (tuple(axes), values[:, at]) for at, name in enumerate(("temperature", "rainfall"))},
        axes,
    )
    results = nichecraft.run(world.records, predictors=data, **QUICK)
    np.testing.assert_allclose(results[NAME].map("current"), ran[NAME].map("current"), atol=1e-5)
    undated = world.records.drop("date")
    found, mean = (nichecraft.extract(undated, predictors=one) for one in (data, data.mean("time")))
    np.testing.assert_allclose(found.table["rainfall"], mean.table["rainfall"], rtol=1e-6)
    assert any("the mean of 2001 to 2008" in notice for notice in found.notices)


def test_predictions_take_the_period_and_the_lag_of_training(world):
    timing = {"lag": 1, "mean_over": 2}
    results = nichecraft.run(world.records, dated=world.env, layers=timing, **QUICK)
    table = world.records.head(40)
    rows = nichecraft.extract(table, dated=world.env, layers=timing)
    expected = np.full(len(table), np.nan)
    expected[rows.records.table["reason"].is_null()] = results[NAME].predict(rows.table)
    for source, options in ((results, {}), (results.model(NAME), {"dated": world.env})):
        found = nichecraft.predict(source, table, **options).table[NAME]
        np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-5)
    (path,) = nichecraft.predict(results.model(NAME), dated=world.env, period=2008).maps.values()
    of_2008 = table["date"].str.starts_with("2008").to_numpy()
    mapped = nichecraft.read_predictors(path).extract(table["longitude"], table["latitude"])
    np.testing.assert_allclose(mapped[of_2008, 0], expected[of_2008], atol=1e-4)


def test_the_audit_offers_dated_layers_and_then_finds_the_dates_matched(world, ran):
    def period_finding(findings):
        return next(one for one in findings if one.check == "period")

    assert period_finding(ran.species[NAME].findings).level == "ok"
    static = nichecraft.run(
        world.records,
        predictors=world.env / "rainfall_2001.tif",
        audit={"first_year": 2001, "last_year": 2001},
        **QUICK,
    )
    assert "dated" in period_finding(static.species[NAME].findings).advice


def test_survey_visits_take_their_own_periods_and_repeat_only_within_one(world, tmp_path):
    rng, grid = np.random.default_rng(2), world.history.landscapes[0].grid
    cells, period = (
        rng.choice(grid.size, 120, replace=False).repeat(6),
        np.tile([1, 1, 1, 6, 6, 6], 120),
    )
    is_there = rng.random(240).repeat(3) < world.truth[period, cells]
    longitude, latitude = grid.centres(cells)
    dates = [f"{2001 + at}-06-{10 + visit % 3}" for visit, at in enumerate(period)]
    found = (is_there & (rng.random(len(cells)) < 0.6)).astype(int)
    survey = {"longitude": longitude, "latitude": latitude, "date": dates, NAME: found}
    pl.DataFrame(survey).write_csv(file := tmp_path / "survey.csv")
    for role, rows in (("survey", 720), ("fit_survey", 240)):
        study = Study(records=world.folder / "records.csv", dated=world.env, **{role: file})
        inputs = read_inputs(study)
        visits = inputs.survey or inputs.fitted_survey
        assert len(visits) == rows
        assert_of_own_periods(visits, world)
    alone = prepared(file, world, response=NAME, detection={"season": "all"}).evidence.records
    assert (alone.visits.count == 3).all() and len(alone) == 240
    assert_of_own_periods(alone, world)


def test_a_group_or_background_without_dates_takes_those_of_the_records(world, tmp_path):
    pl.read_csv(world.folder / "group.csv").drop("date").write_csv(file := tmp_path / "other.csv")
    for role in ("target_group", "background"):
        inputs = read_inputs(
            Study(records=world.folder / "records.csv", dated=world.env, **{role: file})
        )
        assert_of_own_periods(rows := getattr(inputs, role), world)
        assert mean_period(rows) == pytest.approx(mean_period(inputs.sample), abs=0.1)
