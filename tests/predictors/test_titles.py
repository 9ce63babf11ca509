"""A predictor's unit is right, or is left out."""

import numpy as np
import pytest

import nichecraft
from nichecraft.predictors.titles import named, titles_of

SUMMER, YEAR, RAIN = np.random.default_rng(0).normal(
    [[28], [17], [900]], [[3], [4], [150]], (3, 99)
)


def units(**columns):
    titles = titles_of(list(columns), np.column_stack(list(columns.values())))
    return [title.unit for title in titles.values()]


@pytest.mark.parametrize(
    ("stored", "unit"),
    [
        (lambda celsius: celsius, "°C"),
        (lambda celsius: (10 * celsius).round(), "°C × 10"),
        (lambda celsius: (100 * celsius).round(), ""),
        (lambda celsius: 1.8 * celsius + 32, ""),
        (lambda celsius: celsius + 273.15, ""),
        (lambda celsius: (celsius + 273.15).round(), ""),
        (lambda celsius: (10 * celsius + 2731.5).round(), ""),
        (lambda celsius: (celsius - celsius.mean()) / celsius.std(), ""),
    ],
)
def test_temperatures_have_a_unit_only_in_worldclims_conventions(stored, unit):
    found = units(bio5=stored(SUMMER), bio1=stored(YEAR), bio12=RAIN, bio16=RAIN / 3, bio4=YEAR)
    assert found == [unit, unit, *["mm" if unit else ""] * 2, ""]


@pytest.mark.parametrize("factor", [1 / 25.4, 0.1, 10])
def test_rain_in_another_unit_is_not_called_millimetres(factor):
    assert units(bio5=SUMMER, bio12=RAIN * factor) == ["°C", ""]


def test_without_a_summer_temperature_nothing_is_assumed():
    assert units(bio1=YEAR, bio12=RAIN) == ["", ""]


def test_names_in_words():
    assert str(named("BIO_01")) == "annual mean temperature (BIO_01)"
    assert [named(name).label for name in ("bio20", "biome", "pH")] == ["bio20", "biome", "pH"]


@pytest.mark.parametrize(
    ("layers", "degrees"),
    [("bradypus/env", "°C × 10"), ("lacerta/climate/EC-EARTH_baseline_1991-2020.tif", "°C")],
)
def test_real_layers_get_the_units_that_their_providers_give(shared, layers, degrees):
    predictors = nichecraft.read_predictors(shared / "data" / layers)
    values = predictors.read().reshape(len(predictors.names), -1).T
    titles = titles_of(predictors.names, values[np.isfinite(values).all(axis=1)], predictors)
    assert str(titles["bio1"]) == f"annual mean temperature (bio1, {degrees})"
    assert str(titles["bio16"]) == "precipitation of the wettest quarter (bio16, mm)"
