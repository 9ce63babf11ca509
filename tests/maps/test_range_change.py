import numpy as np
import pytest
import rasterio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nichecraft
from nichecraft.geo.sphere import EARTH_RADIUS_M, distance_m
from nichecraft.maps.range_change import Compared, range_change


@pytest.fixture
def compare(tmp_path, write_raster):
    def run(in_range, before, after, novel, dispersal_m, cell=1):
        paths = [
            write_raster(
                tmp_path / f"{number}.tif", np.uint8(values), top=70.5, cell=cell, nodata=255
            )
            for number, values in enumerate((in_range, before, after, novel))
        ]
        (out := tmp_path / "change.tif").unlink(missing_ok=True)
        change = range_change(Compared(*paths), dispersal_m, out)
        if not out.exists():
            return change, None
        with rasterio.open(out) as written:
            return change, written.read(1, masked=True)

    return run


def test_each_fate_has_its_true_area_at_seventy_degrees(compare):
    # Kept, lost, gained, suitable all along but not reached, too far, and two that one map lacks.
    in_range, before = [[1, 1, 0, 0, 0, 255, 1]], [[1, 1, 0, 1, 0, 255, 1]]
    after, novel = [[1, 0, 1, 1, 1, 1, 255]], [[0, 1, 1, 1, 0, 0, 255]]
    change, classes = compare(in_range, before, after, novel, 50_000)
    cell = EARTH_RADIUS_M**2 * np.radians(1) * np.diff(np.sin(np.radians([69.5, 70.5])))[0] / 1e6
    areas = change.kept, change.lost, change.gained, change.novel, change.elsewhere
    assert areas == pytest.approx(np.multiply(cell, [1, 1, 1, 1, 3]))
    assert change.lost_to_novel == pytest.approx(cell)
    assert classes.tolist() == [[3, 1, 2, 0, 0, None, None]]
    assert change.shares == pytest.approx([1, 0.5])
    assert change.covered_share == pytest.approx(2 / 3)


def test_a_scenario_that_covers_none_of_the_range_has_no_change(compare):
    assert compare([[1, 0]], [[1, 1]], [[255, 1]], [[255, 0]], 1e6) == (None, None)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10**6), km=st.sampled_from([3, 20, 400]))
def test_gained_ground_is_within_the_true_distance(compare, tmp_path, seed, km):
    rng, shape = np.random.default_rng(seed), (12, 1400)
    in_range = np.zeros(shape, dtype=bool)
    in_range[3:8, (start := rng.integers(1300)) : start + 30] = rng.random((5, 30)) < 0.8
    gained = compare(in_range, in_range, np.ones(shape), np.zeros(shape), 1000 * km, 0.015)[1] == 2
    grid = nichecraft.read_predictors(tmp_path / "change.tif").grid
    longitude, latitude = grid.centres(np.arange(grid.size))
    sources = longitude[in_range.ravel(), None], latitude[in_range.ravel(), None]
    apart = distance_m(*sources, longitude, latitude).min(axis=0).reshape(shape) / 1000
    assert gained[(apart > 0) & (apart < 0.98 * km)].all() and not gained[apart > 1.02 * km].any()
