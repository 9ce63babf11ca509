"""Slopes through time, against least squares."""

import numpy as np
import pytest
from scipy import stats

from nichecraft.maps.trends import (
    Slopes,
    allow_a_trend,
    centred,
    scatter_margin,
    seasons_of,
    years_of,
)
from nichecraft.periods import Period

YEARS = [Period.of(year) for year in range(2001, 2031)]
MONTHS = [Period.of(year, month) for year in range(2001, 2006) for month in range(1, 13)][:-5]


def slopes_of(values, periods):
    slopes, years = Slopes(values.shape[1:]), centred(years_of(periods), periods)
    for season in seasons_of(periods):
        for at in season:
            slopes.add(years[at], np.nan_to_num(values[at]), np.isfinite(values[at]))
        slopes.end_season()
    return slopes.cross / slopes.spread


@pytest.mark.parametrize("periods", [YEARS, MONTHS])
def test_a_slope_is_that_of_least_squares_with_a_level_for_each_month(periods):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(len(periods), 6))
    values[rng.random(values.shape) < 0.2] = np.nan
    months = np.array([period.month or 0 for period in periods])
    design = np.column_stack([years_of(periods) - 2000, months[:, None] == np.unique(months)])
    expected = [np.linalg.lstsq(design[~np.isnan(y)], y[~np.isnan(y)])[0][0] for y in values.T]
    np.testing.assert_allclose(slopes_of(values, periods), expected)


def test_seasons_make_no_trend_though_the_last_year_is_cut_short():
    cycle = np.sin(2 * np.pi * years_of(MONTHS))
    assert slopes_of(cycle[:, None], MONTHS) == pytest.approx(0, abs=1e-9)
    assert scatter_margin(cycle, MONTHS) == pytest.approx(0, abs=1e-9)
    assert allow_a_trend(MONTHS[:25]) and not allow_a_trend(MONTHS[:24])


def test_the_margin_is_the_usual_one_unless_periods_resemble_their_neighbours():
    years, rng = years_of(YEARS), np.random.default_rng(1)
    jagged = (-1.0) ** np.arange(len(years)) + rng.normal(0, 0.3, len(years))
    usual = stats.t.ppf(0.975, len(years) - 2) * stats.linregress(years, jagged).stderr
    assert scatter_margin(jagged, YEARS) == pytest.approx(usual)

    noise = rng.normal(size=(400, 60))
    for step in range(1, 60):
        noise[:, step] += 0.6 * noise[:, step - 1]
    fits = [(stats.linregress(years, one), scatter_margin(one, YEARS)) for one in noise[:, 30:]]
    assert np.mean([fit.pvalue < 0.05 for fit, _ in fits]) > 0.25
    assert np.mean([abs(fit.slope) > margin for fit, margin in fits]) < 0.15
