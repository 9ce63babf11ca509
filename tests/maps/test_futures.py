"""Dispersal through periods, the range's centre, zones and variance, on maps made by hand."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from nichecraft.errors import InputError
from nichecraft.geo.sphere import METRES_PER_DEGREE
from nichecraft.maps.dispersal import legs_at_rate, rounds_of
from nichecraft.maps.outlook import Change, sources_of_variance
from nichecraft.maps.range_change import Compared, RangeChange, range_change
from nichecraft.maps.zones import AFTER, BEFORE, zone_areas
from nichecraft.metrics.intervals import Resampling
from nichecraft.predictors.futures import Future
from nichecraft.report.future_caveats import _is_lost_to_novelty

FOLDS = Resampling(5, 5)


@pytest.fixture
def strip(tmp_path, write_raster):
    """Writes one row of 1-degree cells along the equator, from text."""

    def write(name, cells, left=10):
        values = np.array([[int(cell) for cell in cells]], np.uint8)
        return write_raster(tmp_path / f"{name}.tif", values, left, 0.5, 1, nodata=255)

    return write


def cells_of(path):
    with rasterio.open(path) as dataset:
        return "".join(map(str, dataset.read(1)[0]))


def test_a_species_spreads_on_from_where_it_got_to(strip, tmp_path):
    today, none, step = strip("today", "1100000"), strip("none", "0000000"), 2.1 * METRES_PER_DEGREE
    late = strip("late", "1000111")

    def later(middle):
        first = Compared(today, today, strip("middle", middle), none)
        range_change(first, step, tmp_path / "first.tif")
        second = Compared(today, today, late, none, tmp_path / "first.tif")
        range_change(second, step, tmp_path / "second.tif")
        return cells_of(tmp_path / "second.tif")

    assert later("0111000") == "3100220"
    assert later("1000000") == "3100000"  # no stepping stones
    assert later("0000000") == "1100000"  # once gone, it does not come back


def test_legs_follow_each_model_and_pathway():
    names = "A_ssp245_2061-2080", "A_ssp245_2041-2060", "A_ssp585_2061-2080", "B_ssp245_2061-2080"
    starts = dict.fromkeys(names[:3], "A_baseline_1991-2010") | {names[3]: "current"}
    legs = legs_at_rate(starts, 2, None, 2020.5)
    assert {leg.scenario: (leg.metres, leg.total_metres, leg.after) for leg in legs} == {
        names[0]: (40_000, 140_000, names[1]),
        names[1]: (100_000, 100_000, None),
        names[2]: (140_000, 140_000, None),
        names[3]: (100_000, 100_000, None),
    }
    assert [leg.scenario for leg in rounds_of(legs)[1]] == [names[0]]
    for unknown, code in (
        ({names[0]: "current"}, "no_start_year"),
        ({"hot": "current"}, "no_period"),
    ):
        with pytest.raises(InputError) as refusal:
            legs_at_rate(unknown, 2, None, None)
        assert refusal.value.message.code == code


def test_the_centre_moves_east_across_the_antimeridian(strip, tmp_path):
    today, later, none = (strip(cells, cells, left=177) for cells in ("110000", "000011", "000000"))
    change = range_change(Compared(today, today, later, none), np.inf, tmp_path / "change.tif")
    figures = Change(change, np.ones((2, 5, 2)), FOLDS).figures
    assert (figures["centre_before_longitude"], figures["centre_after_longitude"]) == pytest.approx(
        (178, -178)
    )
    assert figures["shift_km"] == pytest.approx(4 * METRES_PER_DEGREE / 1000)
    assert figures["shift_bearing"] == pytest.approx(90)


def test_the_centre_on_a_projected_grid(write_raster, tmp_path):
    cells = np.zeros((3, 30, 10), np.uint8)
    cells[0, 20:, :], cells[1, :10, :] = 1, 1
    today, later, none = (
        write_raster(
            tmp_path / f"{at}.tif", one, 495_000, 5_500_000, 1000, "EPSG:32633", nodata=255
        )
        for at, one in enumerate(cells)
    )
    change = range_change(Compared(today, today, later, none), np.inf, tmp_path / "change.tif")
    figures = Change(change, np.ones((2, 5, 2)), FOLDS).figures
    assert figures["shift_km"] == pytest.approx(20, rel=0.005)
    assert np.cos(np.radians(figures["shift_bearing"])) == pytest.approx(1)


def test_zones_count_parts_of_cells_and_may_overlap(strip, tmp_path):
    boxes = [("west", 10, 11.5), ("reserve", 11.25, 11.5), ("east", 12, 20), ("far", 100, 101)]
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": json.loads(shapely.to_geojson(shapely.box(west, -2, east, 2))),
        }
        for name, west, east in boxes
    ]
    (zones := tmp_path / "zones.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    change = strip("change", "13220")
    (areas,) = zone_areas([change], zones, "name")
    shares = dict(zip(areas.names, (areas.inside / areas.whole).tolist(), strict=True))
    assert shares == {
        "west": pytest.approx([1.5 / 2, 0.5 / 3]),
        "reserve": pytest.approx([0.25 / 2, 0.25 / 3]),
        "east": pytest.approx([0, 2 / 3]),
    }
    (together,) = zone_areas([change], zones, None)
    assert together.names == ("zones",)
    assert (together.inside[0] / together.whole)[[BEFORE, AFTER]] == pytest.approx(
        [1.5 / 2, 2.5 / 3]
    )


def test_each_source_of_variance_is_recovered_from_an_uneven_design():
    def change(share):
        mapped = RangeChange(1 - share, 0, share, 0, 0, 1, 0, (0, 0), (0, 0))
        matched = share + np.array([[-0.01, 0], [0.01, 0], [0, 0], [0, 0], [0, 0]])
        by_thresholds = np.array([[0, 0], [0, 0], [0.02, 0], [-0.02, 0], [0, 0]])
        return Change(mapped, np.array([matched + by_thresholds, matched]), FOLDS)

    models, pathways = {"A": 0.0, "B": 0.1}, {"rcp45": 0.7, "rcp85": 0.3}
    changes = {
        Future(model, pathway, "2050"): change(base + offset)
        for model, offset in models.items()
        for pathway, base in pathways.items()
    }
    algorithms = dict.fromkeys(changes, np.array([0.4, 0.5, 0.6]))
    expected = {"sampling": 1.6 + 2, "algorithm": 100, "climate model": 50, "pathway": 800}
    assert sources_of_variance(changes, algorithms) == pytest.approx(expected)
    del changes[Future("B", "rcp85", "2050")]
    assert sources_of_variance(changes, algorithms) == pytest.approx(expected)


@settings(derandomize=True, max_examples=50)
@given(st.floats(0, 1), st.lists(st.floats(0, 1), min_size=3, max_size=8), st.booleans())
def test_an_interval_holds_its_estimate_and_keeps_its_limits(share, refitted, is_bootstrap):
    resampling = Resampling(len(refitted), len(refitted), is_bootstrap)
    low, high = resampling.of_share(share, np.array(refitted))
    assert 0 <= low <= share <= high <= 1
    low, high = resampling.of_ratio(3 * share, 3 * np.array(refitted))
    assert 0 <= low <= 3 * share <= high


@settings(derandomize=True, max_examples=40)
@given(st.integers(0, 1000), st.sampled_from([0, 50]))
def test_a_species_does_no_worse_for_being_able_to_spread(seed, km):
    rng = np.random.default_rng(seed)
    kept, *refits = rng.uniform(0, 1, 11)
    gained, *more = rng.uniform(0, 0.05, 11) if km else np.zeros(11)
    refitted = np.column_stack([np.add(refits, more), refits]).reshape(2, 5, 2)
    mapped = RangeChange(1 - kept, gained, kept, 0, 0, 1, km, (0, 0), (0, 0))
    figures = Change(mapped, refitted, FOLDS).figures
    for end in ("_low", "", "_high"):
        lead = (
            figures[f"change_with_dispersal_pct{end}"]
            - figures[f"change_without_dispersal_pct{end}"]
        )
        assert lead >= 0 if km else lead == 0


@pytest.mark.parametrize(
    ("lost", "lost_to_novel", "is_a_guess"), [(1, 1, True), (1, 0.3, False), (0.1, 0.1, False)]
)
def test_a_large_loss_under_novel_conditions_is_a_guess(lost, lost_to_novel, is_a_guess):
    mapped = RangeChange(lost, 0, 1 - lost, 0, 0, 1, 0, (0, 0), (0, 0), lost_to_novel)
    assert _is_lost_to_novelty(SimpleNamespace(mapped=mapped)) == is_a_guess
