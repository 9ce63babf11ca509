import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nichecraft.maps.web_tiles import TILE, Scatter, Surface, layer_of, tile_places, value_at

TO_MERCATOR = pyproj.Transformer.from_crs(4326, 3857, always_xy=True)
EQUATOR_M = 2 * np.pi * 6378137


def pixel_of(longitude, latitude, zoom):
    """The tile and the pixel in it, by PROJ."""
    east, north = TO_MERCATOR.transform(longitude, latitude)
    across, down = (TILE * 2**zoom * (0.5 + side / EQUATOR_M) for side in (east, -north))
    return (zoom, int(across // TILE), int(down // TILE)), (int(across % TILE), int(down % TILE))


@given(st.floats(-179.9, 179.9), st.floats(-84, 84), st.integers(1, 18))
def test_a_place_is_drawn_and_found_where_proj_puts_it(longitude, latitude, zoom):
    scatter = Scatter(np.array([[longitude, latitude]]))
    tile, pixel = pixel_of(longitude, latitude, zoom)
    assert np.abs(scatter.tile(*tile) - pixel).max() <= 1
    assert scatter.near(zoom, longitude, latitude)[0].tolist() == [0]


def test_a_crowd_costs_no_more_than_its_pixels():
    places = np.random.default_rng(0).uniform(1, 40, (300_000, 2))
    assert 1000 < len(Scatter(places).tile(3, 4, 3)) < TILE**2 / 3


@pytest.mark.parametrize(
    ("place", "grid"),
    [
        ((11, 49), {"cell": 0.001}),
        ((-179.5, 49), {"cell": 0.001, "left": 179}),
        ((15.5, 49), {"cell": 60, "left": 480_000, "top": 5_500_000, "crs": "EPSG:32633"}),
    ],
)
def test_tiles_hold_each_cell_when_near_and_an_overview_when_far(
    write_raster, tmp_path, place, grid
):
    values = np.add.outer(np.arange(2000), 3 * np.arange(2000)).astype(np.float32)
    layer = layer_of(write_raster(tmp_path / "large.tif", values, **grid))
    surface = Surface.of(layer)
    assert surface.values.size < values.size
    for zoom, tolerance in ((13, 0), (6, 4)):
        tile, (col, row) = pixel_of(*place, zoom)
        cells = layer.grid.cells_at(*tile_places(*tile))
        truth = np.where(cells >= 0, values.flat[cells], np.nan)
        np.testing.assert_allclose(surface.tile(*tile), truth, atol=tolerance, rtol=0)
        assert value_at(layer, *(axis[row, col] for axis in tile_places(*tile))) == truth[row, col]


def test_the_area_above_a_threshold_follows_the_cells(write_raster, tmp_path):
    values = np.array([[0.2, 0.5], [0.9, np.nan]], np.float32)
    surface = Surface.of(layer_of(write_raster(tmp_path / "map.tif", values, top=0.1)))
    areas = surface.km2_from(np.array([0, 0.5, 0.6, 1]))
    np.testing.assert_allclose(areas, 11.12**2 * np.array([3, 2, 1, 0]), rtol=1e-3)
