import numpy as np
import pytest

from nichecraft.errors import TooFewRecords
from nichecraft.records import Outliers, environmental_outliers
from nichecraft.records.outliers import beyond_whiskers, reverse_jackknife

QUICK = Outliers(trees=100)


def test_the_boxplot_flags_what_lies_beyond_tukey_s_whiskers():
    assert np.flatnonzero(beyond_whiskers(np.r_[1:10, 30.0])).tolist() == [9]
    assert not beyond_whiskers(np.r_[1:10, 15.5]).any()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_jackknife_flags_only_the_far_side_of_a_gap(sign):
    assert np.flatnonzero(reverse_jackknife(sign * np.r_[1:20, 60.0])).tolist() == [19]
    assert not reverse_jackknife(sign * np.r_[1:21.0]).any()


def test_every_method_finds_a_planted_outlier_and_the_vote_spares_most_others():
    rng = np.random.default_rng(0)
    presences = rng.normal(size=(100, 1)) + 0.3 * rng.normal(size=(100, 4))
    presences[0], presences[1, 0] = [9, -9, 9, -9], np.nan
    background = rng.uniform(-10, 10, (500, 4))
    found = environmental_outliers(presences, background, 1, QUICK)
    assert (found.votes[0], found.votes[1], found.tested[1]) == (5, 0, False)
    assert found.outliers.sum() <= 5
    assert (found.votes == environmental_outliers(presences, background, 1, QUICK).votes).all()
    alone = environmental_outliers(presences, None, 1, QUICK)
    assert (len(alone.by_method), alone.outliers[0]) == (3, True)


def test_too_few_rows_cannot_be_judged():
    with pytest.raises(TooFewRecords):
        environmental_outliers(np.eye(6))
