"""Maps of earlier periods, the range through time and its trend."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import nichecraft
from nichecraft.errors import InputError
from nichecraft.predictors.timeline import Timeline
from nichecraft.simulate import virtual_history

pytestmark = pytest.mark.xdist_group("through_time")
NAME, YEARS = "Virtual species", range(2001, 2013)
EFFORT = np.geomspace(1, 10, len(YEARS))[:, None]
QUICK = {"models": "maxent_lq", "workers": 1, "progress": False}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root, history = tmp_path_factory.mktemp("history"), virtual_history(40, 2, YEARS, trend=3)
    history.write(root / "layers")
    truth = history.suitability((-0.8, -0.3))
    history.records(truth * EFFORT, 400).write_csv(root / "records.csv")
    study = nichecraft.Study(records=root / "records.csv", dated=root / "layers")
    grid = history.landscapes[0].grid
    km2 = grid.cell_areas(np.arange(grid.size)) / 1e6
    return SimpleNamespace(root=root, history=history, truth=truth, study=study, km2=km2)


@pytest.fixture(scope="module")
def every(world):
    nichecraft.run(world.study, world.root / "every", maps={"periods": "all"}, **QUICK)
    return nichecraft.Results.load(world.root / "every")


def stacked(species, kind="suitability"):
    return np.array([species.map(one, kind).values.ravel() for one in species.periods])


def test_each_period_has_its_own_map_and_today_is_the_latest(every, world):
    species = every[NAME]
    assert species.periods == list(map(str, YEARS)) and species.scenarios == ["current"]
    assert every.map(NAME, "2012") == every.map(NAME) != every.map(NAME, 2011)
    for image, truth, land in zip(
        stacked(species), world.truth, world.history.landscapes, strict=True
    ):
        assert spearmanr(image, truth)[0] > 0.9
        table = dict(zip(land.names, land.values.reshape(2, -1), strict=True))
        np.testing.assert_allclose(image, species.predict(table, check_units=False), atol=1e-5)


def test_the_range_and_its_trend_are_plain_sums_over_the_maps(every, world):
    species, table = every[NAME], every.range_by_period()
    areas = stacked(species, "range") @ world.km2
    np.testing.assert_allclose(table["range_km2"], areas, rtol=1e-4)
    assert table["period"].to_list() == species.periods and set(table["measured_on"]) == {"map"}
    assert (table["range_km2_low"] <= areas + 1).all() and (table["range_km2_high"] > areas).all()
    today = json.loads((every.folder / "results.json").read_text())["species"][NAME]["range_km2"]
    latest = table.select("range_km2", "range_km2_low", "range_km2_high").row(-1)
    assert latest == pytest.approx((today["today"], today["low"], today["high"]), rel=1e-4)

    trend = every.range_trends().row(0, named=True)
    assert trend["km2_per_year"] == pytest.approx(np.polyfit(YEARS, areas, 1)[0], rel=1e-4)
    assert trend["km2_per_year_low"] < trend["km2_per_year"] < trend["km2_per_year_high"] < 0
    slopes = np.polyfit(YEARS, stacked(species).astype(float), 1)[0]
    np.testing.assert_allclose(species.map(kind="trend").values.ravel(), slopes, atol=1e-6)


def test_the_report_and_the_figures_show_them(every, tmp_path):
    assert "From 2001 to 2012 its range shrank by" in every.report.read_text("utf-8")
    assert "least-squares slope" in (every.folder / "odmap.csv").read_text("utf-8")
    names = {sheet.name for sheet in every._sheets([NAME])}
    assert {f"Virtual_species_{one}" for one in ("range_by_period", "trend", "periods")} <= names
    assert every[NAME].plot("2003", "range").figure and every[NAME].plot(kind="trend").figure


def test_periods_that_are_not_mapped_are_sampled_one_at_a_time(every, world, monkeypatch):
    read, values_at = [], Timeline.values_at

    def noting(self, grid, cells, periods):
        read.append(len(cells))
        return values_at(self, grid, cells, periods)

    out = every.save(world.root / "some").folder
    monkeypatch.setattr(Timeline, "values_at", noting)
    results = nichecraft.run(every.study, out, maps={"periods": "2003-2004", "trend": False})
    assert results[NAME].periods == ["2003", "2004", "2012"] and max(read) <= 40 * 40
    assert not list(out.glob("2_Outputs/7_Through_time/2005/*/*.tif"))
    sampled, exact = results.range_by_period(), every.range_by_period()
    assert sampled.filter(measured_on="map")["period"].to_list() == results[NAME].periods
    assert (sampled["range_km2"] - exact["range_km2"]).abs().max() < 0.03 * world.km2.sum()
    ours, whole = (one.range_trends().row(0, named=True) for one in (results, every))
    assert ours["km2_per_year"] == pytest.approx(whole["km2_per_year"], rel=0.1)
    with pytest.raises(InputError, match="no map of trend"):
        results[NAME].map(kind="trend")
    with pytest.raises(InputError, match="2005"):
        results.map(NAME, "2005")


@pytest.mark.parametrize("seed", range(2))
def test_more_recording_while_a_layer_rises_makes_no_trend(world, seed):
    records = world.history.records(EFFORT * np.ones(40 * 40), 400, seed=seed)
    results = nichecraft.run(records, dated=world.root / "layers", **QUICK)
    trend = results.range_trends().row(0, named=True)
    assert trend["km2_per_year_low"] <= 0 <= trend["km2_per_year_high"]


def test_neither_seasons_nor_shrinking_gaps_make_a_trend(tmp_path):
    months = [f"{year}-{month:02}" for year in range(2001, 2005) for month in (1, 4, 7, 10)][:-1]
    history, lands = virtual_history(30, 2, months, trend=0, variation=0), []
    for at, land in enumerate(history.landscapes):
        values = land.values.copy()
        values[0] += values[0].std() * (-1, 0, 1, 0.5)[at % 4]
        lands.append(replace(land, values=values))
    history = replace(history, landscapes=tuple(lands))
    records = history.records(history.suitability(), 400)
    for at, land in enumerate(lands):
        land.values[0, : 14 - at] = np.nan
    history.write(tmp_path / "layers")
    results = nichecraft.run(records, dated=tmp_path / "layers", **QUICK)
    ranges = results.range_by_period()["range_km2"]
    assert ranges[-4:].sum() > 1.2 * ranges[:4].sum()
    assert results.range_trends()["km2_per_year"][0] == pytest.approx(0, abs=1e-3)
    assert np.nanmax(np.abs(results[NAME].map(kind="trend"))) < 1e-6
    page = results.report.read_text("utf-8")
    assert "no clear trend" in page and "The range through the year" in page and "gaps" in page


def test_times_of_year_without_records_are_not_mapped(tmp_path):
    months = [f"{year}-{month:02}" for year in range(2001, 2004) for month in (5, 7, 12)]
    history = virtual_history(30, 2, months)
    history.write(tmp_path / "layers")
    history.landscapes[-2].write(tmp_path / "july")
    effort = np.tile([1, 1, 0.03], 3)[:, None]
    records = history.records(history.suitability() * effort, 300)
    assert records["date"].str.contains("-12-").any()
    study = nichecraft.Study(records=records, dated=tmp_path / "layers")
    results = nichecraft.run(study, scenarios={"july": tmp_path / "july"}, **QUICK)
    assert list(results.range_by_period()["period"]) == [m for m in months if m[-2:] != "12"]
    np.testing.assert_array_equal(results[NAME].map(), results[NAME].map("july"))
    page = results.report.read_text("utf-8")
    assert "Hardly any records are from December" in page
    (path,) = nichecraft.predict(results, dated=tmp_path / "layers").maps.values()
    np.testing.assert_allclose(nichecraft.read_predictors(path).read()[0], results[NAME].map())
    with pytest.raises(InputError, match="times of year that have records"):
        nichecraft.run(study, maps={"periods": "2003-12"}, **QUICK)


def test_a_model_that_lost_its_dated_layers_has_no_trend(world, tmp_path):
    land = replace(world.history.landscapes[0], names=("height", "slope"))
    land.write(tmp_path / "static")
    alike = [replace(land, names=("heat",), values=land.values[:1] + at / 100) for at in range(12)]
    replace(world.history, landscapes=tuple(alike)).write(tmp_path / "dated")
    layers = {"predictors": tmp_path / "static", "dated": tmp_path / "dated"}
    collinearity = {"method": "pearson", "protected": ["height"]}
    results = nichecraft.run(world.study, collinearity=collinearity, **layers, **QUICK)
    assert results.range_by_period().is_empty() and results.range_trends().is_empty()
    assert any("No dated layer is left" in notice for notice in results.notices)


def test_hidden_places_leave_only_rounded_areas(every, world, tmp_path):
    out = every.save(tmp_path / "hidden").folder
    results = nichecraft.run(every.study, out, report={"hide_places": True})
    shared = pl.read_csv(out / "2_Outputs/7_Through_time/range_by_period.csv")
    whole = nichecraft.Results.load(out).range_by_period()
    assert "with_values_km2" not in shared.columns and shared["year"].equals(whole["year"])
    assert shared["range_km2"].to_list() == whole["range_km2"].round_sig_figs(2).to_list()
    entry = json.loads((out / "results.json").read_text())["species"][NAME]
    assert all(one == float(f"{one:.2g}") for one in entry["range_trend"].values())
    sheets = {one.name.removeprefix("Virtual_species_"): one for one in results._sheets([NAME])}
    assert not {"trend", "periods"} & sheets.keys()
    plot = sheets["range_by_period"].panels[0]
    unit = 1000 if "thousand" in plot.y_label else 1
    np.testing.assert_allclose(unit * plot.series[1].y, shared["range_km2"])
    page = results.report.read_text("utf-8")
    assert "its range shrank by" in page and "Change a year" not in page


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"maps": {"periods": 1990}}, "no period in 1990.*2001 to 2012"),
        ({"maps": {"periods": "spring"}}, "not a period"),
        ({"maps": {"periods": "all", "models": "none"}}, "maps.periods"),
    ],
)
def test_periods_that_cannot_be_mapped_are_refused(world, settings, cause):
    with pytest.raises(InputError, match=cause):
        nichecraft.run(world.study, **settings)


@pytest.mark.parametrize("maps", [{"periods": "all"}, {"trend": True}])
def test_static_layers_have_no_periods(world, maps):
    static = world.root / "layers/temperature_2001.tif"
    with pytest.raises(InputError, match="needs layers that change with time"):
        nichecraft.run(world.root / "records.csv", predictors=static, maps=maps)
