import numpy as np
import pytest

from nichecraft.errors import TooFewRecords
from nichecraft.geo.grid import Grid
from nichecraft.predictors import read_predictors
from nichecraft.sampling.area_choice import Calibration, calibration_area
from nichecraft.sampling.candidates import draw_candidates, window_around


@pytest.fixture
def draw(tmp_path, write_raster):
    def draw(values, places, count, cell=1.0, left=0.0, top=60.0, **settings):
        predictors = read_predictors(write_raster(tmp_path / "a.tif", values, left, top, cell))
        places, grid = np.array(places, dtype=float), predictors.grid
        area = calibration_area(places, grid, Calibration(**settings))
        return draw_candidates(predictors, area, grid.cells_at(*places.T), count), area, grid

    return draw


def noise(height, width):
    return np.random.default_rng(0).normal(size=(height, width)).astype(np.float32)


@pytest.mark.parametrize("side", [60, 200, 600])
def test_background_follows_area_not_cell_count(draw, side):
    rows, *_ = draw(noise(side, side), [(5, 5)], 10_000, 60 / side, method="extent")
    north = np.average(rows.centre[:, 1] > 30, weights=rows.weight)
    assert north == pytest.approx(0.4226, abs=1e-4 if side == 60 else 0.015)
    assert len(rows) > min(side**2, 10_000) * 0.9 and len(np.unique(rows.site)) == len(rows)


@pytest.mark.parametrize("count", [100, 5000])
def test_background_lies_in_the_area_on_cells_with_values(draw, count):
    values = noise(180, 360)
    values[::2] = np.nan
    rows, area, _ = draw(values, [(170, -10), (-170, 10), (175, 20)], count, left=-180, top=90)
    assert area.contains(*rows.centre.T).all() and np.ptp(rows.centre[:, 0]) > 350
    assert np.array_equal(rows.X[:, 0], values.flat[rows.site])


def test_small_scattered_buffers_give_all_their_cells_and_the_occupied_ones(draw):
    places = np.random.default_rng(0).uniform(1, 59, (30, 2))
    rows, area, grid = draw(noise(600, 600), places, 1000, 0.1, method="buffer", buffer_km=6)
    inside = np.flatnonzero(area.contains(*grid.centres(np.arange(grid.size))))
    assert np.array_equal(rows.site, np.union1d(inside, grid.cells_at(*places.T)))


def test_an_area_without_values_is_reported(draw):
    values = noise(60, 60)
    values[30:] = np.nan
    with pytest.raises(TooFewRecords, match="almost no cell"):
        draw(values, [(5, 5)], 100, method="buffer", buffer_km=300)


@pytest.mark.parametrize("settings", [{}, {"method": "buffer", "buffer_km": 900}])
@pytest.mark.parametrize("places", [[(0, 85), (120, 85), (-120, 85)], [(179, 60)], [(20, 70)]])
@pytest.mark.parametrize(
    "grid",
    [Grid("EPSG:4326", -180, 90, 1, 1, 180, 360), Grid("EPSG:3413", -4e6, 4e6, 4e4, 4e4, 200, 200)],
)
def test_the_window_holds_the_whole_area(grid, places, settings):
    area = calibration_area(np.array(places, dtype=float), grid, Calibration(**settings))
    inside = area.contains(*grid.centres(np.arange(grid.size))).reshape(grid.height, -1)
    window = window_around(area, grid)
    assert inside[window.slices].sum() == inside.sum() > 0
    assert window.height * window.width < grid.size / 4
