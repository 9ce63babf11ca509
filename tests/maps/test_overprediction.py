import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from nichecraft.geo.grid import Grid
from nichecraft.geo.sphere import distance_m
from nichecraft.maps import patches
from nichecraft.maps.overprediction import Overprediction, cells_to_keep
from nichecraft.sampling.area_pieces import Hull

WORLD = Grid("EPSG:4326", -180, 90, 1, 1, 180, 360)


def whole(suitable, grid, places, settings):
    """Put together from windows that follow no pattern of the map's."""
    cover = cells_to_keep(lambda window: suitable[window.slices], grid, places, settings)
    return pieced(cover, grid, grid.height // 3 + 1, grid.width // 4 + 1)


def pieced(cover, grid, height, width):
    image = np.empty((grid.height, grid.width), bool)
    for window in grid.window.tiles(height, width):
        image[window.slices] = cover(window)
    return image


def kept(row, **settings):
    """`#` is suitable, `P` a record on a suitable cell and `p` one on an unsuitable cell."""
    grid = Grid("EPSG:4326", 179.95, 70, 0.01, 0.01, 1, len(row))
    places = np.column_stack(grid.centres(np.flatnonzero([c in "Pp" for c in row])))
    keep = whole(np.array([[c in "#P" for c in row]]), grid, places, Overprediction(**settings))
    return "".join(".#"[int(cell)] for cell in keep[0])


def test_each_patch_method_keeps_what_it_should():
    row = "#.P##P..##....#..#...#"
    assert kept(row, method="pres") == "..####................"
    assert kept(row, method="obr") == "#.####..##............"
    assert kept(row + "..#", method="lq") == "#.####..##..............."
    assert kept("#p#.#", method="pres") == "....."
    assert kept("#p#.#", method="pres", records_are_suitable=True) == "###.."


def test_the_hull_is_widened_by_the_widest_gap_unless_told():
    assert kept("#....pp....#", method="bmcp", buffer_km=0.9) == "...######..."
    assert kept("#....pp....#", method="mcp") == ".....##....."
    grid, places = (
        Grid("EPSG:4326", -3, 3, 0.02, 0.02, 300, 300),
        np.array([[0.0, 0], [1, 0], [1, 0]]),
    )
    keep = whole(np.ones((300, 300), bool), grid, places, Overprediction(method="bmcp"))
    assert keep.sum() * 0.02**2 == pytest.approx(np.pi + 2, rel=0.01)


def test_a_patch_continues_round_a_global_grid():
    suitable = np.zeros((180, 360), dtype=bool)
    suitable[50, :3] = suitable[50, -3:] = suitable[51:53, 100] = suitable[52, -1] = True
    keep = whole(suitable, WORLD, np.array([[179.5, 39.5]]), Overprediction(method="pres"))
    assert keep.sum() == keep[50].sum() == 6


@given(st.integers(0, 999), st.floats(0, 2))
def test_patches_and_their_distances_match_brute_force(seed, smoothing):
    rng, grid = np.random.default_rng(seed), Grid("EPSG:4326", 178, 70, 0.1, 0.1, 20, 37)
    mask = ndimage.gaussian_filter(rng.normal(size=(20, 37)), smoothing) > 0.05
    label, count = ndimage.label(mask)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patches, "_CELLS_AT_ONCE", 250)
        found, chosen = (
            patches.Patches(lambda window: mask[window.slices], grid),
            np.arange(count) % 7 == 0,
        )
        assert found.count == count
        cells = pieced(lambda window: found.cells_of(chosen, window), grid, 7, seed % 40 + 1)
        assert np.array_equal(cells, np.append(False, chosen)[label])
        some = rng.integers(grid.size, size=9)
        assert set(np.flatnonzero(found.holding(some)) + 1) == set(label.flat[some]) - {0}
        metres = found.distances_to(chosen)

    def corners(cells):
        return grid.place_at(
            *np.nonzero(ndimage.maximum_filter(np.pad(cells, (0, 1)), 2, mode="constant"))
        )

    lon, lat = corners(np.append(False, chosen)[label])
    expected = [
        distance_m(lon[:, None], lat[:, None], *corners(label == k + 1)).min() for k in range(count)
    ]
    assert metres == pytest.approx(expected)


@pytest.mark.parametrize(
    "places",
    [
        [(170, -20), (-160, -25), (-175, 30)],
        [(0, 70), (120, 75), (-120, 60)],
        [(5, 5), (8, 5), (6, 7)],
    ],
)
def test_a_hull_keeps_the_cells_whose_centres_it_holds(places):
    places = np.array(places) + 0.25
    keep = whole(np.zeros((180, 360), bool), WORLD, places, Overprediction(method="mcp"))
    expected = Hull.of(places).contains(*WORLD.centres(np.arange(WORLD.size)))
    expected[WORLD.cells_at(*places.T)] = True
    assert np.array_equal(keep.ravel(), expected) and 3 < keep.sum() < WORLD.size / 5
