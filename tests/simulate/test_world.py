import numpy as np
import pytest

from nichecraft import simulate
from nichecraft.geo.sphere import distance_m
from nichecraft.predictors import read_predictors


def test_a_seed_decides_the_world():
    first, again, other = (
        simulate.virtual_world(size=30, records=200, seed=seed).records for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_records_follow_effort_suitability_and_interest():
    world = simulate.virtual_world(size=20, species=3, observers=5, records=200_000, selective=True)
    sample, people = world.sample(), world.observers
    rate = np.einsum("oc,sc,os->sc", people.effort, world.truth, people.interest).ravel()
    expected = rate / rate.sum() * len(sample)
    made = np.bincount(sample.species * 400 + sample.site, minlength=1200)
    assert np.mean(((made - expected) ** 2 / expected)[expected > 5]) == pytest.approx(1, abs=0.15)


def test_effort_can_be_even_and_one_observer_dominant():
    landscape = simulate.virtual_landscape(20)
    effort = simulate.virtual_observers(landscape, 2, bias=0, dominant_share=0.6).effort
    np.testing.assert_allclose(effort.sum(axis=0), 1 / 400, rtol=1e-5)
    assert effort[0].sum() == pytest.approx(0.6)


def test_an_imprecise_record_is_within_its_stated_radius():
    records = simulate.virtual_world(size=40, records=1000, imprecise_share=0.3).records
    moved = distance_m(*records.select("longitude", "latitude", "true_longitude", "true_latitude"))
    assert (moved <= records["uncertainty_m"].to_numpy() + 1).all()
    assert np.mean(moved > 1) == pytest.approx(0.3, abs=0.05)


def test_written_layers_give_the_records_their_values(tmp_path):
    world = simulate.virtual_world(size=30, records=100)
    world.write(tmp_path / "records.csv", tmp_path / "env")
    predictors, sample = read_predictors(tmp_path / "env"), world.sample()
    values = predictors.select(world.landscape.names).extract(*sample.place.T)
    np.testing.assert_array_equal(values, sample.X)
