import numpy as np
import pytest

from nichecraft import metrics, storage
from nichecraft.errors import TooFewRecords
from nichecraft.geo.sphere import METRES_PER_DEGREE, distance_m, wrap_longitude
from nichecraft.partitions import balanced_blocks
from nichecraft.sample import Sample
from nichecraft.sampling.constraints import Constraint, fit_constraint


def rows_at(lon, lat):
    return Sample.of(np.zeros((len(lon), 1)), place=np.column_stack([wrap_longitude(lon), lat]))


def scattered(count, reach, seed=0):
    lon, lat = np.random.default_rng(seed).uniform(-reach, reach, (2, count))
    return rows_at(180 + 2 * lon, lat)


LINE = rows_at(179.98 + np.arange(5) * 1000 / METRES_PER_DEGREE, np.zeros(5))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("min", [0, 0.5, 0, 0.5, 1]),
        ("cml", [0, 0, 0, 0.5, 1]),
        ("ker", [0.8451, 1, 0.8451, 0.4548, 0]),
    ],
)
def test_the_worked_example_holds_across_the_antimeridian(method, expected, tmp_path):
    storage.save(fit_constraint(method, LINE[np.array([0, 2, 2])], LINE), tmp_path / "saved")
    constraint = storage.load(tmp_path / "saved", Constraint)
    assert constraint.names == (f"msdm_{method}",)
    assert constraint.at(*LINE.centre.T)[0] == pytest.approx(expected, abs=5e-5)
    assert np.isnan(constraint.at([np.inf], [0])).all()


def test_longitude_does_not_jump_at_the_antimeridian():
    lon, _ = fit_constraint("xy", LINE, LINE).at(*LINE.centre.T)
    assert np.diff(lon) == pytest.approx(1000 / METRES_PER_DEGREE)


@pytest.mark.parametrize("method", ["min", "cml", "ker"])
@pytest.mark.parametrize(
    ("count", "reach", "error"), [(60, 1, 1e-5), (60, 89, 1e-5), (1000, 5, 0.01)]
)
def test_layers_and_left_out_values_follow_their_formulas(method, count, reach, error):
    rows = scattered(count + 300, reach)
    rows = rows[rows.centre[:, 1].argsort()] if count > 60 else rows
    own = np.random.default_rng(0).permutation(len(rows)) < count
    metres = distance_m(rows.centre[:, :1], rows.centre[:, 1:], *rows[own].centre.T)
    others = np.sort(metres[own])[:, 1:]
    formula = {
        "min": lambda d: d.min(axis=1),
        "cml": lambda d: d.mean(axis=1),
        "ker": lambda d: np.exp(-0.5 * (d / others[:, 0].max()) ** 2).mean(axis=1),
    }[method]
    raw = formula(metres)
    expected = (raw - raw.min()) / np.ptp(raw)
    constraint = fit_constraint(method, rows[own], rows)
    assert constraint.at(*rows.centre.T)[0] == pytest.approx(expected, abs=error)
    expected[own] = (formula(others) - raw.min()) / np.ptp(raw)
    assert constraint.for_training(rows)[0] == pytest.approx(expected, abs=error)


def test_a_species_placed_at_random_gains_nothing_from_distance():
    rows = scattered(4000, 3)
    present = np.arange(4000) < 400
    blocks = balanced_blocks(Sample.of(rows.X[:400], True, place=rows.place[:400]), 5)
    held_out = np.empty(4000)
    for trains, tests in blocks.sides(rows):
        constraint = fit_constraint("min", rows[trains & present], rows[trains])
        held_out[tests] = constraint.at(*rows[tests].centre.T)[0]
        trained = constraint.for_training(rows[trains])[0]
        assert metrics.auc(present[trains], -trained) == pytest.approx(0.5, abs=0.07)
    assert metrics.auc(present, -held_out) == pytest.approx(0.5, abs=0.05)


def test_one_site_is_too_few():
    with pytest.raises(TooFewRecords):
        fit_constraint("ker", LINE[:1], LINE)
