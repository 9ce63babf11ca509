import json
from itertools import product

import numpy as np
import pytest

from nichecraft.diagnostics import Auditing, Finding
from nichecraft.diagnostics.access import access_factors, decay_rates
from nichecraft.diagnostics.detection import detection_chance, visits_needed
from nichecraft.diagnostics.environment import completeness, covered, density, enfa, schoeners_d
from nichecraft.diagnostics.gaps import neighbour_means, z_scores
from nichecraft.diagnostics.jitter import jittered
from nichecraft.diagnostics.learning_curve import plateau
from nichecraft.diagnostics.position import local_z
from nichecraft.diagnostics.trades import aggregated
from nichecraft.errors import InputError
from nichecraft.geo.sphere import distance_m
from nichecraft.predictors import read_predictors
from nichecraft.sample import Sample


def test_local_k_matches_the_worked_grid():
    z = local_z(np.array([13.0]), np.array([12 / 4]), np.array([4.0]), np.arange(1.0, 26), 25)
    assert z == pytest.approx([-2.1746], abs=1e-4)


def test_completeness_matches_the_worked_counts():
    assert completeness(np.array([5, 2, 1, 1, 1])) == pytest.approx(0.7692, abs=1e-4)


def test_overlap_matches_the_worked_densities():
    assert schoeners_d(np.array([0.5, 0.5, 0, 0]), np.ones(4)) == 0.5


def test_the_binned_density_is_a_gaussian_kernel_density():
    rng = np.random.default_rng(0)
    area, points = rng.uniform(-4, 4, (3000, 2)) * [1, 0.5], rng.normal(0.5, 0.5, (60, 2))
    middles = area.min(axis=0) + (np.arange(100)[:, None] + 0.5) * np.ptp(area, axis=0) / 100
    cells = np.array([*product(*middles.T)])
    bandwidth = np.sqrt(points.var(axis=0).mean()) * 60 ** (-1 / 6)
    exact = np.exp(-((cells[:, None] - points) ** 2).sum(axis=2) / (2 * bandwidth**2)).sum(axis=1)
    assert schoeners_d(density(points, area).ravel(), exact) > 0.985


def test_enfa_matches_the_worked_cells():
    cells = np.array([*product(range(1, 6), repeat=2)], float)
    area = (cells - cells.mean(axis=0)) / cells.std(axis=0)
    marginality, ratios = enfa(area[(cells[:, 0] >= 4) & (abs(cells[:, 1] - 3) <= 1)], area)
    assert marginality == pytest.approx([1.06066, 0], abs=1e-5)
    assert ratios == pytest.approx([3])


def test_coverage_is_a_box_round_each_record():
    half = 0.969 * 2 ** (-1 / 7)
    area = np.array([[1 + 0.99 * half] * 2, [1 + 1.01 * half, 1], [0, 0]])
    assert covered(np.array([[-1.0, -1], [1, 1]]), area).tolist() == [True, False, False]


def test_local_association_matches_the_worked_chain():
    lagged, _ = neighbour_means(z_scores(np.array([[1.0, 2, 5, 8]])))
    local = z_scores(np.arange(1.0, 5)) * lagged[0]
    assert local == pytest.approx([0.9798, 0.1633, 0.1633, 0.4899], abs=1e-4)


def test_accessibility_matches_the_worked_counts():
    distance = np.array([[0.0], [10], [20], [30]])
    rate = decay_rates(distance.repeat([8, 4, 2, 1], axis=0), distance, np.ones(4))
    assert rate == pytest.approx([0.069315], abs=2e-6)
    assert 15 / np.exp(-distance @ rate).sum() == pytest.approx(8, abs=1e-3)


def test_accessibility_allows_for_cell_area_and_is_never_negative():
    distance = np.array([[0.0], [10]])
    assert decay_rates(distance.repeat([2, 4], axis=0), distance, np.ones(2)) == [0]
    rate = decay_rates(distance.repeat([2, 4], axis=0), distance, np.array([1.0, 4]))
    assert rate == pytest.approx([np.log(2) / 10], abs=1e-5)


def test_access_is_measured_to_lines_and_is_nothing_inside_polygons(tmp_path):
    shapes = {
        "road": {"type": "LineString", "coordinates": [[170, 0], [179.9, 0]]},
        "park": {
            "type": "Polygon",
            "coordinates": [[[174, 0], [176, 0], [176, 2], [174, 2], [174, 0]]],
        },
    }
    for name, shape in shapes.items():
        (tmp_path / f"{name}.geojson").write_text(json.dumps(shape))
    road, park = access_factors(Auditing(access=[tmp_path / f"{name}.geojson" for name in shapes]))
    places = np.array([[175, 1], [-179.9, 0]])
    assert road.remoteness(places) == pytest.approx([111.195, 22.239], rel=0.01)
    assert park.remoteness(places) == pytest.approx([0, 4.1 * 111.195], rel=0.01)


@pytest.mark.parametrize(("content", "error"), [(None, "not found"), ("no shapes", "Cannot read")])
def test_an_unusable_access_layer_is_refused(tmp_path, content, error):
    if content:
        (tmp_path / "roads.gpkg").write_text(content)
    with pytest.raises(InputError, match=error):
        access_factors(Auditing(access=[tmp_path / "roads.gpkg"]))


def test_detection_is_recovered_from_sites_where_it_was_found():
    rng = np.random.default_rng(0)
    visits = rng.integers(2, 6, 4000)
    found = rng.binomial(visits, 0.3)
    assert detection_chance(visits[found > 0], found[found > 0]) == pytest.approx(0.3, abs=0.015)
    assert [visits_needed(chance) for chance in (0.3, 0.5, 0.95)] == [9, 5, 1]


@pytest.mark.parametrize(
    ("gain", "error", "auc", "shape"),
    [
        (0.005, 0.002, 0.8, "plateau"),
        (0.02, 0.008, 0.8, "rising"),
        (0.08, 0.02, 0.8, "rising"),
        (0.005, 0.02, 0.8, "inconclusive"),
        (0.0, 0.001, 0.55, "inconclusive"),
    ],
)
def test_a_plateau_needs_a_small_sure_gain_in_a_useful_model(gain, error, auc, shape):
    assert plateau(gain, error, auc) == shape


@pytest.fixture
def layers(tmp_path, write_raster):
    values = np.arange(400, dtype=np.float32).reshape(20, 20)
    values[0, 0] = np.nan
    write_raster(tmp_path / "count.tif", values)
    write_raster(tmp_path / "kind.tif", np.tile(np.float32([7, 2, 2, 2, 9] * 4), (20, 1)))
    return read_predictors(tmp_path, ["kind"])


def test_jitter_moves_two_thirds_of_the_radius_and_never_off_the_data(layers):
    place = np.repeat([[11.0, 49.0], [10.15, 49.95], [11.0, 49.0]], 3000, axis=0)
    radius = np.repeat([30_000.0, 30_000, 0], 3000)
    records = Sample.of(layers.extract(*place.T), True, place=place, radius=radius)
    moved = jittered(records, layers, np.random.default_rng(0))
    shift = distance_m(*place.T, *moved.place.T)
    assert shift[:3000].mean() == pytest.approx(20_000, rel=0.02)
    assert not shift[6000:].any()
    assert np.array_equal(moved.X, layers.extract(*moved.place.T))


def test_coarser_cells_take_the_mean_and_the_commonest_class(layers):
    found = aggregated(np.array([1, 399]), layers, np.array([-1, -1]))
    assert found[2][0, 0] == 14
    assert found[4][0].tolist() == pytest.approx([504 / 15, 2])
    assert found[8][1].tolist() == [367.5, 2]


def test_a_check_that_did_not_run_cannot_be_ok():
    with pytest.raises(InputError, match="did not run"):
        Finding("bias", "effort", "ok", "", "", "", ran=False)
