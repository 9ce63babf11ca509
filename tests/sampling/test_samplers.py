from dataclasses import replace

import numpy as np
import pytest

from nichecraft import simulate
from nichecraft.errors import InputError
from nichecraft.geo.neighbours import nearest
from nichecraft.geo.sphere import distance_m
from nichecraft.partitions import balanced_blocks
from nichecraft.sampling import environment
from nichecraft.sampling.background import Background
from nichecraft.sampling.drawing import largest_remainder
from nichecraft.sampling.training import Sampling, training_rows

PSEUDO_ABSENCES = ["geo", "env", "env_geo", "kmeans", "sre", "use", "target_group"]


@pytest.fixture(scope="module")
def evidence():
    return simulate.virtual_world(size=80, species=12, records=1500).evidence(0)


def drawn(evidence, fold_of=None, **settings):
    rows = training_rows(evidence, Sampling(background=Background(**settings)), 0, fold_of)
    return rows.sample[~rows.sample.present], rows.details


def km_from_presences(rows, evidence):
    return nearest(rows.centre, evidence.records.centre)[0] / 1000


@pytest.mark.parametrize("method", PSEUDO_ABSENCES)
def test_pseudo_absences_are_distinct_unoccupied_cells_by_count_or_ratio(evidence, method):
    occupied = evidence.records.occupied_sites
    for settings, count in (({}, occupied), ({"ratio": 2}, 2 * occupied), ({"count": 33}, 33)):
        rows, _ = drawn(evidence, method=method, **settings)
        assert len(rows) == len(set(rows.site) - set(evidence.records.site)) == count


def test_random_background_takes_a_count_or_a_ratio(evidence):
    assert len(drawn(evidence, count=500)[0]) == 500
    assert len(drawn(evidence, ratio=10)[0]) == 10 * evidence.records.occupied_sites


@pytest.mark.parametrize("method", ["geo", "env_geo", "kmeans"])
def test_constrained_absences_keep_their_distance(evidence, method):
    assert km_from_presences(drawn(evidence, method=method, min_km=25)[0], evidence).min() > 25


def test_a_disk_is_a_ring_round_the_nearest_presence(evidence):
    km = km_from_presences(drawn(evidence, method="disk", min_km=5, max_km=9)[0], evidence)
    assert 5 <= km.min() < km.max() <= 9


def test_a_disk_with_no_cells_says_to_widen_it(evidence):
    with pytest.raises(InputError, match=r"no cell .* Widen it"):
        drawn(evidence, method="disk", max_km=1)


def test_too_few_cells_are_all_returned_with_a_warning(evidence):
    rows, details = drawn(evidence, method="disk", max_km=3, count=5000)
    km = km_from_presences(evidence.background, evidence)
    assert len(rows) == ((km > 0) & (km <= 3)).sum()
    assert "of 5,000" in details["warning"]


def test_the_envelope_sampler_stays_outside_the_presences_quantiles(evidence):
    low, high = np.quantile(evidence.records.one_per_site().X, [0.025, 0.975], axis=0)
    X = drawn(evidence, method="sre")[0].X
    assert ((low > X) | (high < X)).any(axis=1).all()


def test_environmental_absences_score_a_tenth_at_most(evidence):
    found = evidence.records.one_per_site().X

    def bioclim(X):
        rank = ((found < X[:, None]).mean(axis=1) + (found <= X[:, None]).mean(axis=1)) / 2
        return 2 * np.minimum(rank, 1 - rank).min(axis=1)

    best = bioclim(evidence.background.X).max()
    assert 0 < bioclim(drawn(evidence, method="env")[0].X).max() <= 0.1 * best + 1e-9


def test_use_spreads_over_the_environment_and_avoids_the_core(evidence):
    plane = environment.components(evidence.background.X.astype(float), 2)
    uniform, random = (
        plane(drawn(evidence, count=200, method=method)[0].X) for method in ("use", "random")
    )
    found = plane(evidence.records.one_per_site().X)
    assert uniform.std() > 1.2 * random.std()
    assert environment.in_core(random, found).any()
    assert not environment.in_core(uniform, found).any()


def test_thickening_weighs_cells_by_the_presences_in_reach(evidence):
    rows, _ = drawn(evidence, method="thickening", radius_km=20)
    sites = evidence.records.one_per_site().centre
    near = (distance_m(*rows.centre.T[:, :, None], *sites.T) <= 20_000).sum(axis=1)
    np.testing.assert_allclose(rows.weight, near / near.mean(), rtol=2e-3)


def test_target_group_absences_come_with_advice(evidence):
    rows, details = drawn(evidence, method="target_group")
    assert set(rows.site) <= set(evidence.group.site)
    assert f"{details['group_sites']:,} sites" in details["advice"]


def test_pseudo_absences_are_shared_among_folds_as_the_presences_are(evidence):
    assert largest_remainder(100, np.array([5, 3, 3])).tolist() == [46, 27, 27]
    label = balanced_blocks(evidence.records, 4).label
    rows, _ = drawn(evidence, label, method="sre", count=100)
    presences = np.bincount(label(evidence.records.one_per_site()))
    assert np.bincount(label(rows)).tolist() == largest_remainder(100, presences).tolist()


def test_distances_need_coordinates(evidence):
    nowhere = replace(evidence.background, place=evidence.background.place * np.nan)
    with pytest.raises(InputError, match="needs coordinates"):
        drawn(replace(evidence, background=nowhere), method="geo")
