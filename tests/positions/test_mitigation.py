from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logsumexp

from nichecraft.errors import InputError
from nichecraft.geo.sphere import METRES_PER_DEGREE, distance_m
from nichecraft.metrics.discrimination import spearman
from nichecraft.models import Maxent
from nichecraft.positions import Positioning, mitigate, precise_test_rows, surroundings_of
from nichecraft.positions.mitigation import precision_weights
from nichecraft.positions.settings import PositionMethod
from nichecraft.positions.surroundings import cells_within, few_of_each
from nichecraft.predictors import read_predictors
from nichecraft.sample import Evidence, Sample, Variables
from nichecraft.sampling.density import fit_density
from nichecraft.sampling.training import TrainingRows
from nichecraft.simulate import record, virtual_landscape, virtual_observers, virtual_species

CELL_M = 0.1 * METRES_PER_DEGREE


@pytest.fixture(scope="module")
def ramps(tmp_path_factory, write_raster):
    """41 x 41 cells round 0, 0, whose two layers are the cells east and north of the middle."""
    folder = tmp_path_factory.mktemp("ramps")
    north, east = np.mgrid[20:-21:-1, -20:21].astype(np.float32)
    east[:, -3:] = np.nan
    for name, values in (("east", east), ("north", north)):
        write_raster(folder / "env" / f"{name}.tif", values, -2.05, 2.05)
    write_raster(folder / "habitat.tif", (east <= 8).astype(np.uint8), -2.05, 2.05)
    return read_predictors(folder / "env"), folder / "habitat.tif"


def located(predictors, place, radius):
    cells = predictors.grid.cells_at(*place.T)
    known = {"radius": np.asarray(radius, float), "record": np.arange(len(place))[::-1]}
    rows = Sample.of_cells(predictors.grid, cells, predictors.at_cells(cells), **known)
    rows = replace(rows, place=place, present=np.ones(len(place), bool))
    return rows[np.isfinite(rows.X).all(axis=1)]


def mitigated(predictors, records, settings):
    grid, variables = predictors.grid, Variables(predictors.names)
    cells = np.arange(0, grid.size, 2 if grid.size < 2000 else 7)
    background = Sample.of_cells(grid, cells, predictors.at_cells(cells))
    background = background[np.isfinite(background.X).all(axis=1)]
    near = surroundings_of(records, predictors, settings)
    evidence = Evidence(records, background, records[:0], variables, grid, near)
    return mitigate(TrainingRows(Sample.join(records, background), variables), evidence, settings)


def cloud(predictors, radii, seed=0):
    place = np.random.default_rng(seed).normal(0, 0.4, (len(radii), 2)).clip(-1.5, 1.5)
    return located(predictors, place, np.multiply(radii, CELL_M))


@given(st.floats(-1.6, 1.6), st.floats(-2, 2), st.floats(0.1, 30))
def test_a_discs_cells_are_within_reach_have_values_and_share_one(ramps, x, y, radius):
    records = located(ramps[0], np.array([[x, y]]), [radius * CELL_M])
    cells = cells_within(records, ramps[0], 64, np.random.default_rng(0))
    assert cells.weight.sum() == pytest.approx(1)
    assert records.site[0] in cells.site
    assert np.isfinite(cells.X).all()
    assert distance_m(*cells.centre.T, x, y).max() <= (radius + 0.71) * CELL_M


def test_a_disc_is_covered_evenly(ramps):
    records = located(ramps[0], np.zeros((1, 2)), [12 * CELL_M])
    cells = cells_within(records, ramps[0], 256, np.random.default_rng(0))
    assert cells.weight @ np.hypot(*cells.X.T) == pytest.approx(8, abs=0.1)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 12))
def test_condensing_keeps_each_records_shares_to_within_one_draw(sizes, each):
    rng, owner = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes)
    share = np.concatenate([rng.dirichlet(np.ones(size)) for size in sizes])
    kept, new = few_of_each(share, owner, each, rng)
    assert np.bincount(owner[kept], new) == pytest.approx(1)
    assert np.abs(np.bincount(kept, new, len(share)) - share).max() <= 1 / each


def test_newton_finds_the_optimum_of_the_radius_likelihood():
    rng = np.random.default_rng(0)
    background, cells = rng.normal(size=(300, 3)), rng.normal(0.6, 1, (200, 3))
    area, share = rng.uniform(1, 2, 300), rng.dirichlet(np.ones(5), 40)

    def loss(beta):
        records = logsumexp((cells @ beta).reshape(40, 5), b=share, axis=1).sum()
        return 40 * logsumexp(background @ beta, b=area) - records + beta @ beta / 2

    owner = np.arange(200) // 5
    fitted = fit_density([(background, 40)], area, cells, share.ravel(), owner, None, 1e-12)
    assert fitted.coefficients == pytest.approx(minimize(loss, np.zeros(3)).x, abs=1e-4)


def test_a_radius_of_one_cell_weighs_a_quarter(ramps):
    assert precision_weights(np.array([1.0, 0.2, np.nan])).tolist() == [0.25, 1, 1]
    rows = mitigated(ramps[0], cloud(ramps[0], [1, 0.1]), Positioning(method="weights"))
    assert rows.sample.presences.weight == pytest.approx([0.4, 1.6], abs=0.01)


@pytest.mark.parametrize("method", ["nearest_geographic", "nearest_environmental"])
def test_a_record_moves_to_the_edge_of_its_disc_nearest_the_precise_ones(ramps, method):
    place = np.array([[1.0, 0], [0.2, 0], [-0.2, 0]])
    rows = mitigated(
        ramps[0], located(ramps[0], place, [3 * CELL_M, 5, 5]), Positioning(method=method)
    )
    assert sorted(rows.sample.presences.X.tolist()) == [[-2, 0], [2, 0], [7, 0]]


def test_relocation_goes_to_the_nearest_habitat_in_reach_or_stays(ramps):
    records = located(ramps[0], np.array([[1.0, 0], [1.5, 0.5]]), [3 * CELL_M] * 2)
    rows = mitigated(ramps[0], records, Positioning(method="relocation", habitat=ramps[1]))
    assert sorted(rows.sample.presences.X.tolist()) == [[8, 0], [15, 5]]


def test_calibration_shrinks_by_the_share_of_variance_that_is_error(ramps):
    records = cloud(ramps[0], [0.1] * 1500 + [8] * 50)
    rows = mitigated(ramps[0], records, Positioning(method="calibration"))
    slope = np.polyfit(records.X[1500:, 1], rows.sample.X[1500:1550, 1], 1)[0]
    assert slope == pytest.approx(0.5, abs=0.04)  # the cloud and the disc both have variance 16
    assert (rows.sample.X[:1500] == records.X[:1500]).all()


def test_the_covariate_does_not_give_the_label_away(ramps):
    records = cloud(ramps[0], [0.1] * 50 + [1] * 30 + [5] * 20)
    rows = mitigated(ramps[0], records, Positioning(method="covariate"))
    level = rows.sample.X[:, rows.variables.names.index("positional_error")].astype(int)
    assert rows.held == {"positional_error": 0}
    assert np.bincount(level[:100]).tolist() == [50, 30, 20]
    assert np.bincount(level[100:]) / len(level[100:]) == pytest.approx([0.5, 0.3, 0.2], abs=0.05)


@pytest.mark.parametrize(
    ("method", "radii", "done", "left"),
    [
        ("covariate", [0.1] * 20 + [5] * 4, "drop", 20),
        ("drop", [0.1] + [5] * 20, "none", 21),
        ("calibration", [0.1] * 19 + [5] * 5, "none", 24),
    ],
)
def test_a_method_that_lacks_records_says_what_was_done_instead(ramps, method, radii, done, left):
    rows = mitigated(ramps[0], cloud(ramps[0], radii), Positioning(method=method))
    assert (rows.details["position"], rows.sample.present.sum()) == (done, left)
    assert rows.details["position_note"]


@pytest.mark.parametrize("method", get_args(PositionMethod))
def test_precise_and_unknown_records_are_left_alone(ramps, method):
    settings = Positioning(method=method, habitat=ramps[1] if method == "relocation" else None)
    records = cloud(ramps[0], [0.4, np.nan] * 15)
    assert surroundings_of(records, ramps[0], settings) is None
    rows = mitigated(ramps[0], records, settings)
    assert (rows.sample.presences.X == records.X).all()
    assert not rows.details


def test_a_records_cells_weigh_one_record_and_only_training_records_get_any(ramps):
    records, variables = cloud(ramps[0], [0.1, 6] * 30), Variables(ramps[0].names)
    near = surroundings_of(records, ramps[0], Positioning())
    background = cloud(ramps[0], [np.nan] * 300, 1).as_background()
    evidence = Evidence(records[:40], background, records[:0], variables, ramps[0].grid, near)
    given_rows = TrainingRows(Sample.join(records[:40], background), variables)
    found = mitigate(given_rows, evidence, Positioning()).sample.presences
    assert len(found) > 100
    assert np.bincount(found.record, found.weight) == pytest.approx([0] * 20 + [1] * 40)


def test_the_default_beats_keeping_and_dropping_when_most_records_are_imprecise(tmp_path):
    skill = []
    for seed in range(4):
        landscape = virtual_landscape(seed=seed)
        landscape.write(tmp_path / str(seed))
        predictors, truth = (
            read_predictors(tmp_path / str(seed)),
            virtual_species(landscape, seed=seed),
        )
        people = virtual_observers(landscape, 1, 1, bias=0)
        made = record(landscape, truth, people, 150, imprecise_share=0.85, seed=seed)
        place = made.select("longitude", "latitude").to_numpy()
        records = located(predictors, place, made["uncertainty_m"])
        for method in ("auto", "none", "drop"):
            rows = mitigated(predictors, records, Positioning(method=method)).sample
            model = Maxent().fit(rows.X, rows.present, rows.weight)
            skill.append(spearman(model.scorer_(predictors.read().reshape(5, -1)), truth[0]))
    default, *others = np.reshape(skill, (4, 3)).mean(axis=0)
    assert default > max(others) + 0.02


@pytest.mark.parametrize(
    ("choice", "precise", "tested"),
    [("auto", 45, 45), ("auto", 12, 22), ("always", 12, 12), ("never", 45, 55)],
)
def test_scores_use_only_precise_sites_where_there_are_enough(ramps, choice, precise, tested):
    records = cloud(ramps[0], [0.1] * precise + [4] * 10)
    group = cloud(ramps[0], [0.1] * 80 + [4] * 20, 1).as_background()
    evidence = Evidence(records, group, group, Variables(ramps[0].names), ramps[0].grid)
    settings = Positioning(precise_testing=choice)
    test, note = precise_test_rows(Sample.join(records, group), evidence, settings)
    assert (test.present.sum(), (~test.present).sum()) == (tested, 80 if tested == precise else 100)
    assert (note is None) == (choice == "never")


def test_settings_that_cannot_work_are_refused(ramps):
    with pytest.raises(ValueError, match="needs a raster of habitat"):
        Positioning(method="relocation")
    with pytest.raises(ValueError, match="no effect"):
        Positioning(habitat=ramps[1])
    records, variables = cloud(ramps[0], [3] * 9), Variables(ramps[0].names)
    table = Evidence(records, records.as_background(), records[:0], variables)
    with pytest.raises(InputError, match="needs rasters"):
        mitigate(TrainingRows(records, variables), table, Positioning(method="weights"))


def test_a_part_of_very_many_records_fixes_the_model_for_all(ramps, monkeypatch):
    records = cloud(ramps[0], [0.1, 8] * 300)

    def spread():
        found = mitigated(ramps[0], records, Positioning()).sample.presences
        assert np.bincount(found.record, found.weight) == pytest.approx(1)
        return found.weight @ found.X**2 / len(records)

    whole = spread()
    monkeypatch.setattr("nichecraft.positions.likelihood._MOST_ROWS", 7000)
    assert spread() == pytest.approx(whole, rel=0.1)
