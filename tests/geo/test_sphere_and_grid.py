import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nichecraft.geo.grid import OFF_GRID, Grid, Window
from nichecraft.geo.sphere import (
    EARTH_RADIUS_M,
    LocalPlane,
    destination,
    distance_m,
    wrap_longitude,
)

GEOD = pyproj.Geod(a=EARTH_RADIUS_M, b=EARTH_RADIUS_M)
WORLD = Grid("EPSG:4326", -180, 90, 1, 1, 180, 360)
lons, lats = st.floats(-180, 180), st.floats(-89, 89)


@given(lons, lats, lons, lats)
def test_distances_agree_with_proj(lon1, lat1, lon2, lat2):
    expected = GEOD.inv(lon1, lat1, lon2, lat2)[2]
    assert distance_m(lon1, lat1, lon2, lat2) == pytest.approx(expected, abs=0.5)


@given(lons, lats, st.floats(0, 360), st.floats(1, 1e7))
def test_a_destination_is_where_proj_arrives(lon, lat, bearing, metres):
    expected = GEOD.fwd(lon, lat, bearing, metres)[:2]
    assert distance_m(*destination(lon, lat, bearing, metres), *expected) < 0.5


@given(lons, lats, st.floats(0, 360), st.floats(0, 1.5e7))
def test_the_local_plane_is_lamberts_and_can_be_undone(lon, lat, bearing, metres):
    plane, place = LocalPlane(lon, lat), GEOD.fwd(lon, lat, bearing, metres)[:2]
    laea = pyproj.Proj(proj="laea", lon_0=lon, lat_0=lat, R=EARTH_RADIUS_M)
    assert plane.project(*place) == pytest.approx(laea(*place), abs=0.5)
    assert distance_m(*plane.unproject(*plane.project(*place)), *place) < 0.01


def test_longitudes_wrap_by_whole_turns():
    assert wrap_longitude([190, -181, 180, 12.3]).tolist() == [-170, 179, -180, 12.3]


def test_a_place_on_an_edge_goes_to_the_next_cell_but_the_far_borders_are_inside():
    grid = Grid("EPSG:4326", 0, 2, 1, 1, 2, 3)
    assert grid.cells_at([1, 3, 3.1, np.nan], [1, 0, 0, 0]).tolist() == [4, 5, OFF_GRID, OFF_GRID]


@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:4326", 170, 10, 0.5, 0.5, 20, 40),
        Grid("EPSG:4326", 0, 90, 10, 10, 18, 36),
        Grid("EPSG:3413", -1e6, 1e6, 1e5, 1e5, 20, 20),
    ],
)
def test_every_centre_lies_in_its_own_cell(grid):
    cells = np.arange(grid.size)
    assert np.array_equal(grid.cells_at(*grid.centres(cells)), cells)


def test_cell_areas_add_up_to_the_globe_and_undo_a_projections_distortion():
    globe = WORLD.cell_areas(np.arange(WORLD.size)).sum()
    assert globe == pytest.approx(4 * np.pi * EARTH_RADIUS_M**2)
    mercator = Grid("EPSG:3857", 0, 11_068_716, 1000, 1000, 1, 1)  # at 70 degrees north
    expected = (1000 * np.cos(np.radians(70))) ** 2
    assert mercator.cell_areas(np.array([0])) == pytest.approx(expected, rel=0.003)


@given(*[st.integers(0, 9)] * 2, *[st.integers(1, 20)] * 4)
def test_tiles_cover_a_window_exactly_once(row, col, height, width, down, across):
    window, covered = Window(row, col, height, width), np.zeros((30, 30))
    for tile in window.tiles(down, across):
        covered[tile.slices] += 1
    assert (covered[window.slices] == 1).all() and covered.sum() == height * width


def test_a_crop_knows_its_offset_and_no_longer_wraps():
    part = WORLD.crop(Window(3, 7, 10, 10))
    assert part.offset_in(WORLD) == (3, 7) and part.coarsen(2).offset_in(WORLD) is None
    assert WORLD.wraps and not part.wraps
