"""Whether layers hold the same quantity as in training, but in another unit."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError
from nichecraft.meaning import Meaning
from nichecraft.predictors.names import folded
from nichecraft.predictors.probe import cells_all_over
from nichecraft.predictors.stack import Predictors

_TEMPERATURE_NAME = re.compile(
    r"bio(1|5|6|8|9|10|11)"
    r"|((annual|mean|min|max|air|soil)_?)*"
    r"(t(mean|min|max|avg|mp|mn|mx|2m)|tas(min|max)?|temp(erature)?|sst|lst|thetao|tos)"
    r"(_?(annual|mean|min|max|\d+))*"
)
# A temperature in °C is multiplied by the first number, and the second is added.
_CELSIUS, _FAHRENHEIT = (1.0, 0.0), (1.8, 32.0)
_KELVIN = ((1.0, 273.15), (10.0, 2731.5), (100.0, 27315.0))
_SCALES = (_CELSIUS, (10.0, 0.0), (100.0, 0.0), _FAHRENHEIT, *_KELVIN)
_COLDEST, _HOTTEST = -90, 70
# No climate scenario multiplies or divides a layer by this much; a factor of ten does.
_SUSPECT_FACTOR = 6.0
# Feet to the metre, and centimetres to the inch.
_IMPERIAL_FACTORS = (3.28084, 2.54)


def names_a_temperature(name: str) -> bool:
    return bool(_TEMPERATURE_NAME.fullmatch(folded(name)))


def compare_units(
    predictors: Predictors, places: Floats, before: Floats, meanings: Mapping[str, Meaning]
) -> None:
    """Compare layers with those of training: at the same places, if they cover enough of them."""

    def in_all_periods(cells: Ints) -> Floats:
        return predictors.at_cells(cells, np.arange(len(cells)) % max(len(predictors.periods), 1))

    after = in_all_periods(predictors.grid.cells_at(*places.T))
    shared = np.isfinite(after).all(axis=1)
    if paired := bool(shared.sum() >= min(20, len(before))):
        before, after = before[shared], after[shared]
    else:
        after = in_all_periods(cells_all_over(predictors.grid))
        after = after[np.isfinite(after).all(axis=1)]
    stated = {
        layer.name: (meanings[layer.name].unit, layer.meaning.unit)
        for layer in predictors.layers
        if layer.name in meanings and meanings[layer.name].unit and layer.meaning.unit
    }
    if len(after):
        check_units(predictors.names, before, after, paired, stated)


def check_units(
    names: Sequence[str],
    before: Floats,
    after: Floats,
    paired: bool,
    stated: Mapping[str, tuple[str, str]] | None = None,
) -> None:
    """Refuse continuous layers whose values look like the same quantity in another unit.

    `paired` says that the rows are the same places. Other places may truly differ by any
    factor, so there only temperatures and values wholly out of range are judged. `stated` has
    the units that the files gave in training and give here.
    """
    suspects = []
    for name, old, new in zip(names, before.T.astype(float), after.T.astype(float), strict=True):
        units = (stated or {}).get(name, ("", ""))
        if _unit_differs(name, old, new, paired, restated=folded(units[0]) != folded(units[1])):
            then, now = (
                f"{np.median(values):.4g} {unit}".strip()
                for values, unit in zip((old, new), units, strict=True)
            )
            suspects.append(f"{name} (typically {then} in training, {now} here)")
    if suspects:
        raise InputError.of(
            "unit_changed",
            "Likely change of unit or scale in {suspects}. Convert these layers to the units "
            "of training. If the difference is real, use `maps.check_units=false`.",
            suspects="; ".join(suspects),
        )


def _unit_differs(name: str, old: Floats, new: Floats, paired: bool, restated: bool) -> bool:
    is_temperature = names_a_temperature(name)
    if _one_is_kelvin(old, new, paired or is_temperature or restated):
        return True
    if not old.std() or not new.std():
        return False
    size, spread = np.sqrt(np.mean(new**2) / np.mean(old**2)), new.std() / old.std()
    if (
        is_temperature
        and _factor(size) > 5
        and (np.abs(old).max() < 60) != (np.abs(new).max() < 60)
    ):
        return True
    if paired and (_is_converted(old, new, is_temperature or restated) or _is_imperial(old, new)):
        return True
    # Files often keep a unit that no longer holds, or spell it otherwise, so values must agree.
    least = _SUSPECT_FACTOR if not restated else 1.7 if paired else 3.0
    apart = new.min() > old.max() or new.max() < old.min()
    return bool(min(_factor(size), _factor(spread)) > least and (paired or apart or restated))


def _one_is_kelvin(old: Floats, new: Floats, is_likely: bool) -> bool:
    """Unless it `is_likely` for other reasons, the two must be alike once converted."""
    for celsius, kelvin in ((old, new - 273.15), (new, old - 273.15)):
        if _is_a_climate(celsius) and _is_a_climate(kelvin):
            shift = abs(celsius.mean() - kelvin.mean())
            alike = shift < 30 and celsius.std() <= 3 * kelvin.std() <= 9 * celsius.std()
            if alike or (is_likely and shift < 70):
                return True
    return False


def _is_converted(old: Floats, new: Floats, is_temperature: bool) -> bool:
    """Whether the same places have much the same temperatures on two different scales."""
    warming, correlation = new.mean() - old.mean(), np.corrcoef(old, new)[0, 1]
    most_stretch, most_shift = (1.33, 15) if is_temperature else (1.3, 10)
    for (old_step, old_zero), (new_step, new_zero) in permutations(_SCALES, 2):
        then, now = (old - old_zero) / old_step, (new - new_zero) / new_step
        if not (_is_a_climate(then) and _is_a_climate(now)):
            continue
        if abs(now.mean() - then.mean()) > most_shift:
            continue
        # An ice age cools that much, but no scenario warms that much.
        if is_temperature and new_step > old_step == 1 and warming > 20:
            return True
        # Degrees Fahrenheit are so nearly the size of the others that the means must differ too.
        stands_out = _factor(new_step / old_step) > 2 or abs(warming) > 10
        is_alike = correlation > (0.5 if is_temperature else 0.9)
        if stands_out and is_alike and _factor(now.std() / then.std()) < most_stretch:
            return True
    return False


def _is_imperial(old: Floats, new: Floats) -> bool:
    """Whether one is the other throughout, in feet or inches."""
    return any(
        np.abs(larger - factor * smaller).mean() < 0.01 * larger.std()
        for smaller, larger in ((old, new), (new, old))
        for factor in _IMPERIAL_FACTORS
    )


def _is_a_climate(celsius: Floats) -> bool:
    return bool(celsius.min() > _COLDEST and celsius.max() < _HOTTEST)


def _factor(ratio: float) -> float:
    return max(ratio, 1 / ratio)
