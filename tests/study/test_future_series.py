"""A scenario with a time axis is a future for each of its periods."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import nichecraft
from nichecraft.errors import InputError
from nichecraft.periods import Period
from nichecraft.predictors.futures import Future, in_period
from nichecraft.simulate import virtual_history
from nichecraft.stages.map import planned_maps
from nichecraft.stages.read.inputs import read_inputs

pytestmark = pytest.mark.xdist_group("future_series")
NAME = "Virtual species"
QUICK = {"models": "maxent_lq", "workers": 1, "progress": False}


def along_time(land, dates, degrees):
    """A landscape that is warmer by so much at each date."""
    values = np.repeat(land.values[None], len(dates), axis=0)
    values[:, 0] += np.array(degrees)[:, None, None]
    x, y = (
        one.reshape(land.values[0].shape) for one in land.grid.centres(np.arange(land.grid.size))
    )
    axes = {"time": np.array(dates, "datetime64[ns]"), "lat": y[:, 0], "lon": x[0]}
    layers = {name: (tuple(axes), values[:, at]) for at, name in enumerate(land.names)}
    return xr.Dataset(layers, axes)


def dated_world(root, periods):
    history = virtual_history(30, 2, periods)
    history.write(root / "layers")
    history.records(history.suitability(), 300).write_csv(root / "records.csv")
    study = nichecraft.Study(records=root / "records.csv", dated=root / "layers")
    return SimpleNamespace(root=root, study=study, history=history, latest=history.landscapes[-1])


@pytest.fixture(scope="module")
def yearly(tmp_path_factory):
    return dated_world(tmp_path_factory.mktemp("yearly"), range(2017, 2021))


def test_files_with_a_time_axis_feed_range_change_and_consensus(yearly, tmp_path):
    (folder := tmp_path / "futures").mkdir()
    dates = ["2030-07-01", "2031-07-01", "2032-07-01"]
    along_time(yearly.latest, dates, [0, 1, 2]).to_netcdf(folder / "A_ssp245.nc")
    along_time(yearly.latest, dates, [0, 2, 4]).to_netcdf(folder / "B_ssp245_2030-2032.nc")
    results = nichecraft.run(
        yearly.study, scenarios=folder, maps={"dispersal_km_per_year": 2}, **QUICK
    )
    changes = {row["scenario"]: row for row in results.range_changes().iter_rows(named=True)}
    assert set(changes) == {
        f"{model}_ssp245_{year}" for model in "AB" for year in (2030, 2031, 2032)
    }
    # The first future is the latest period over again.
    first = changes["A_ssp245_2030"]
    assert (first["lost_km2"], first["gained_km2"], first["dispersal_km"]) == (0, 0, 20)
    assert first["before_km2"] == pytest.approx(results.range_by_period()["range_km2"][-1])
    np.testing.assert_array_equal(
        *(results[NAME].map(one) for one in ("A_ssp245_2032", "B_ssp245_2031"))
    )
    rows = results.consensus().select("period", "climate_models").rows()
    assert rows == [("2030", 2), ("2031", 2), ("2032", 2)]


def test_a_named_series_is_plotted_against_time(yearly, tmp_path):
    later = along_time(yearly.latest, ["2030-01-01", "2040-01-01"], [1, 2])
    results = nichecraft.run(yearly.study, tmp_path, scenarios={"warm": later}, **QUICK)
    assert results.futures == ["warm_2030-2039", "warm_2040-2049"]
    plot = results[NAME]._drawn["range_through_time"].panels[0]
    assert plot.categories == ("today", "2030-2039", "2040-2049")
    changes = results.range_changes()["change_with_dispersal_pct"]
    np.testing.assert_allclose(plot.series[-1].y, [100, *(100 + changes)])
    assert "By 2040-2049, if it can spread" in results.report.read_text("utf-8")
    assert results.outlooks[NAME].unplaced is None  # periods are never pooled
    assert (
        list(read_inputs(nichecraft.Study.load(tmp_path / "study.toml")).scenarios)
        == results.futures
    )


def planned(study, **settings):
    study = study.changed(**settings)
    return planned_maps(study, read_inputs(study))


def test_a_scenarios_files_may_be_dated_by_name_as_todays_are(yearly, tmp_path):
    periods = tuple(map(Period.parse, (2050, 2060, 2070, 2080)))
    replace(yearly.history, periods=periods).write(tmp_path)
    assert planned(yearly.study, scenarios={"a": tmp_path}).futures == [
        f"a_{one}" for one in periods
    ]


def test_a_baseline_with_a_time_axis_is_its_latest_period(yearly):
    past = along_time(yearly.latest, ["2019-07-01", "2020-07-01"], [0, 1])
    later = along_time(yearly.latest, ["2050-07-01", "2051-07-01"], [2, 3])
    made = planned(yearly.study, scenarios={"a": later, "b": past}, maps={"baselines": {"a": "b"}})
    assert made.starts == {"a_2050": "b", "a_2051": "b"}
    with pytest.raises(InputError, match="Two scenarios give the future a_2050"):
        planned(yearly.study, scenarios={"a": later, "a_2050": past.isel(time=0)})


def test_a_future_month_is_compared_with_the_latest_of_that_month(tmp_path):
    world = dated_world(tmp_path, ["2019-06", "2019-07", "2020-06", "2020-07"])
    june = world.history.landscapes[-2]
    later = along_time(june, ["2050-06-15", "2050-07-15", "2050-08-15"], [0, 0, 0])
    results = nichecraft.run(world.study, scenarios={"a": later}, **QUICK)
    assert results.starts == {"a_2050-06": "latest_2020-06", "a_2050-07": "current"}
    same, other = results.range_changes()["lost_km2"]
    assert same == 0 < other
    assert "the latest period of the same time of year" in results.report.read_text("utf-8")


def test_months_are_not_compared_with_layers_of_no_season(yearly, tmp_path):
    yearly.latest.write(tmp_path)
    later = along_time(yearly.latest, ["2050-06-15", "2050-07-15"], [0, 0])
    with pytest.raises(InputError, match="a change would be one of seasons"):
        planned(yearly.study, dated=(), predictors=tmp_path, scenarios={"a": later})


@pytest.mark.parametrize("period", ["2050", "2041-2060", "2050-01", "2050-10", "2049-12_2050-02"])
def test_a_futures_name_gives_its_period_back(period):
    future = Future.named(in_period("MIROC6_ssp245_2015-2100", period))
    assert future == Future("MIROC6", "ssp245", period)
    assert future.year == pytest.approx(Period.parse(period).middle - 0.5)


@pytest.mark.parametrize(("case", "futures"), [("netcdf_times", 8), ("netcdf_one_variable", 1)])
def test_the_field_cases_run(shared, case, futures):
    folder = shared / "inputs/field" / case
    layers = {"predictors": folder / "now", "scenarios": {"a": folder / "future"}}
    results = nichecraft.run(folder / "records.csv", **layers, **QUICK)
    assert len(results.range_changes()) == futures and len(results.inputs.variables.names) == 1
