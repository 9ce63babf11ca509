"""Work that is shared, or skipped, gives what the long way would."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nichecraft
from nichecraft import storage
from nichecraft.fitting import Recipe, recipe
from nichecraft.fitting.catalogue import USUAL_MEMBERS
from nichecraft.fitting.learners import learner_for
from nichecraft.fitting.settings import Tuning
from nichecraft.fitting.stand_in import member_of, with_member_only
from nichecraft.geo.grid import OFF_GRID, Window
from nichecraft.models.base import Training
from nichecraft.models.inner_folds import rows_to_tune_on
from nichecraft.partitions import random_folds
from nichecraft.predictors.stack import read_once
from nichecraft.remembering import remembered
from nichecraft.simulate import virtual_world
from nichecraft.stages.prepare import groups
from nichecraft.workspace.store import Entry


@pytest.fixture(scope="module")
def world():
    return virtual_world(size=30, layers=3, species=4, observers=10, records=400, seed=2)


@pytest.fixture(scope="module")
def fit(world):
    evidence = world.evidence(0)
    return lambda recipe: recipe.fit(evidence, random_folds(evidence.records, 3))


def test_the_defaults_stand_in_is_its_own_maxent_member(world, fit):
    default, rows = fit(Recipe.of("default")), world.evidence(0).background
    alone = fit(with_member_only(Recipe.of("default"), default)).at(rows)["default"]
    assert alone == pytest.approx(member_of(default).at(rows)["default"], abs=1e-6)
    assert alone != pytest.approx(default.at(rows)["default"], abs=0.01)


def test_the_report_compares_the_maxent_member_with_and_without_the_correction(world, tmp_path):
    world.write(tmp_path / "records.csv", tmp_path / "env")
    name, given = world.species[0], {"predictors": tmp_path / "env", "partition": {"folds": 3}}
    results = nichecraft.run(tmp_path / "records.csv", tmp_path / "out", species=name, **given)
    modelled = results.modelled[name]
    without = modelled.checks.without
    assert modelled.checks.beside_uncorrected(modelled.scores) == without["other_members"]
    assert len({one["auc"] for one in (modelled.scores, *without.values())}) == 3
    report = (tmp_path / "out/report.html").read_text()
    assert "Maxent member alone" in report
    for scores in without.values():
        assert "{auc:.2f} ({auc_low:.2f} to {auc_high:.2f})".format(**scores) in report


def test_the_ensemble_fits_no_member_twice_and_is_the_same_in_any_company(world, fit, monkeypatch):
    fits, fit_estimator, rows = Counter(), recipe.fit_estimator, world.evidence(0).background

    def counting(learner, *arguments):
        fits[learner.name] += 1
        return fit_estimator(learner, *arguments)

    monkeypatch.setattr(recipe, "fit_estimator", counting)
    together = fit(Recipe.of("ensemble", *USUAL_MEMBERS)).at(rows)
    assert fits == dict.fromkeys(USUAL_MEMBERS, 1)
    changed = learner_for("maxent", None, {"features": "l"}, Tuning())
    apart = fit(Recipe((changed, *Recipe.of("ensemble").learners))).at(rows)
    assert (apart["ensemble"] == together["ensemble"]).all()
    assert (apart["maxent"] != together["maxent"]).any()


def test_rows_to_tune_on_stand_for_all():
    rng = np.random.default_rng(0)
    X, present = rng.normal(size=(9000, 1)), np.arange(9000) < 100
    training = Training(X, present, np.exp(X[:, 0]), np.array([False]), ("x",))
    rows, some = rows_to_tune_on(5, training, rng)
    assert some.present.sum() == 100 and len(rows) <= 2600 and (X[rows] == some.X).all()
    assert some.weight.sum() == pytest.approx(training.weight.sum())
    assert np.average(some.X[:, 0], weights=some.weight) == pytest.approx(1, abs=0.08)
    assert rows_to_tune_on([(rows, rows)], training, rng)[1] is training


def test_layers_that_are_read_once_give_the_values_of_their_files(world, tmp_path):
    world.write(tmp_path / "records.csv", tmp_path / "env")
    layers = nichecraft.read_predictors(tmp_path / "env")
    kept, cells = read_once(layers), np.array([5, OFF_GRID, 0, 77, 119])

    def part(predictors):
        return predictors.crop(Window(3, 7, 10, 12)).select(layers.names[::-2])

    expected = part(layers).at_cells(cells), layers.at_cells(cells)
    size = len(pickle.dumps(kept))
    np.testing.assert_array_equal((part(kept).at_cells(cells)), expected[0])
    np.testing.assert_array_equal(kept.at_cells(cells), expected[1])
    assert len(pickle.dumps(kept)) == size
    for file in layers.files:
        file.unlink()
    np.testing.assert_array_equal(part(kept).at_cells(cells), expected[0])


def test_a_remembered_function_goes_by_contents():
    calls = []
    double = remembered(2)(lambda values: calls.append(1) or 2 * values)
    values = np.arange(4)
    assert double(values) is double(values.copy()) and len(calls) == 1
    values[0] = 5
    assert double(values)[0] == 10 and double(values.reshape(2, 2)).shape == (2, 2)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(-(2**63), 2**63 - 1) | st.sampled_from([127, 128, -128, -129, 2**15, 2**31]))
def test_compressed_stages_come_back_exactly(tmp_path_factory, extreme):
    path, rising = tmp_path_factory.getbasetemp() / "packed", np.arange(2000.0)
    arrays = (
        np.append(np.arange(1999) % 3, extreme),
        np.full((1000, 2), np.nan, dtype=np.float32),
        np.append(np.zeros(1999), -0.0),
        np.ones(2000, dtype=bool),
        rising,
        rising.copy(),
        np.append(rising[:-1], 0),
    )
    storage.saved_and_loaded(Entry(arrays), path)
    for loaded, array in zip(storage.load(path, Entry).value, arrays, strict=True):
        assert (loaded.dtype, loaded.shape) == (array.dtype, array.shape)
        assert loaded.tobytes() == array.tobytes() and loaded.flags.writeable
    assert path.stat().st_size < sum(array.nbytes for array in arrays) - rising.nbytes


def test_a_very_large_group_is_sampled_evenly_and_the_methods_say_so(world, tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "_ROWS_IN_A_PART", 40)
    monkeypatch.setattr(groups, "_AMPLE_PER_OWN", 0)
    monkeypatch.setattr(groups, "AMPLE_RECORDS", 150)
    everyone = world.sample()
    own = everyone[everyone.species == 0]
    use = groups.use_of_group(own, everyone, None)
    rows = use.rows(own, everyone)
    assert (rows.species != 0).sum() >= 150 and use.share < 0.7
    shares = np.bincount(rows.species) / np.bincount(everyone.species)
    assert shares == pytest.approx(use.share, abs=0.12)

    world.write(tmp_path / "records.csv", tmp_path / "env")
    given = {"predictors": tmp_path / "env", "species": world.species[0], "models": "maxent_lq"}
    results = nichecraft.run(tmp_path / "records.csv", tmp_path / "out", **given)
    report, share = results.report.read_text(), results.modelled[world.species[0]].setup.group_share
    assert share < 1 and f"{share:.0%} of its records" in report and "systematic sample" in report
