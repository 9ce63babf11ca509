import numpy as np
import pytest

from nichecraft.errors import InputError
from nichecraft.geo.autocorrelation import morans_i, variograms
from nichecraft.geo.neighbours import clumps, nearest, nearest_other
from nichecraft.geo.sphere import distance_m, wrap_longitude


def scattered(count):
    lon, lat = np.random.default_rng(0).uniform((177, 60), (183, 63), (count, 2)).T
    return np.column_stack([wrap_longitude(lon), lat])


def apart(one, other):
    return distance_m(one[:, :1], one[:, 1:], *other.T)


def test_morans_i_of_four_places_in_a_row():
    places = np.column_stack([np.arange(4) * 0.009, np.zeros(4)])
    assert morans_i(places, [1, 2, 3, 4]) == pytest.approx([-0.061818], abs=1e-6)


def test_morans_i_follows_its_formula_with_coincident_places_and_constant_columns():
    places = scattered(500)[np.arange(600) % 500]
    metres = apart(places, places)
    weights = np.divide(1, metres, out=np.zeros_like(metres), where=metres > 0)
    z = places[:, 1] - places[:, 1].mean()
    expected = z @ (weights / weights.sum(axis=1, keepdims=True)) @ z / (z @ z)
    values = np.column_stack([places[:, 1], np.full(600, 0.1)])
    assert morans_i(places, values) == pytest.approx([expected, 0])


def test_a_variogram_finds_a_known_range_and_none_in_a_trend():
    places, rng = scattered(1200), np.random.default_rng(1)
    ratio = np.minimum(apart(places, places) / 50_000, 1)
    fields = np.linalg.cholesky(1 - 1.5 * ratio + 0.5 * ratio**3) @ rng.normal(size=(1200, 9))
    *fitted, trend = variograms(places, np.column_stack([fields, places[:, 1]]))
    assert np.median([each.range_m or np.inf for each in fitted]) == pytest.approx(50_000, rel=0.15)
    assert np.median([each.fitted(1e6) for each in fitted]) == pytest.approx(1, rel=0.15)
    assert trend.range_m is None


def test_two_places_make_no_variogram():
    with pytest.raises(InputError, match="too few"):
        variograms(scattered(2), [1, 2])


def test_nearest_neighbours_are_found_across_the_antimeridian():
    places = scattered(200)
    metres = apart(places, places)
    found, row = nearest(places[:50], places[50:])
    assert found == pytest.approx(metres[:50, 50:].min(axis=1))
    assert np.array_equal(row, metres[:50, 50:].argmin(axis=1))
    assert nearest_other(places) == pytest.approx(np.sort(metres)[:, 1])


def test_clumps_are_as_small_or_as_few_as_asked():
    places = scattered(2000)
    first, clump = clumps(places, 20_000)
    assert distance_m(*places.T, *places[first[clump]].T).max() < 20_000 * 3**0.5
    assert 10 < len(clumps(places, 1, most=50)[0]) <= 50
