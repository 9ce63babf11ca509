"""Layers of several times, gathered into series and read alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing
from nichecraft.periods import Period, extent_of, length_in_words
from nichecraft.predictors.dating import Day, When, date_of, periods_of
from nichecraft.predictors.found import Found
from nichecraft.predictors.interpreting import interpreted
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.names import folded, plain_name, require_name
from nichecraft.predictors.probe import Probe, probes_of
from nichecraft.predictors.recoding import ClassMatching, with_codes_of_training
from nichecraft.predictors.timeline import Step

# Dry and wet months differ much, but a series that leaps by this much has changed its scale.
_SUSPECT_LEAP, _SUSPECT_LEAP_OF_YEARS = 1000, 50
_KELVIN = 273.15


@dataclass(frozen=True)
class Timing:
    """Which periods of each series a date takes. The fields are those of the `layers` settings."""

    lag: int = 0
    mean_over: int = 1
    lag_by_layer: Mapping[str, int] = field(default_factory=dict)
    mean_by_layer: Mapping[str, int] = field(default_factory=dict)

    def of(self, layer: Layer, dated: Sequence[str]) -> tuple[int, int]:
        """The lag and the mean of one of the `dated` layers."""
        lags, means = (
            {require_name(name, dated, "dated layer"): value for name, value in given.items()}
            for given in (self.lag_by_layer, self.mean_by_layer)
        )
        if layer.categorical and means.get(layer.name, 1) > 1:
            raise InputError.of(
                "mean_of_classes",
                "{name} holds classes, which have no mean. Leave it out of `layers.mean_by_layer`.",
                name=layer.name,
            )
        usual = 1 if layer.categorical else self.mean_over
        lag, count = lags.get(layer.name, self.lag), means.get(layer.name, usual)
        if lag < 0 or count < 1:
            raise InputError("A lag is 0 or more periods, and a mean is over 1 or more.")
        return lag, count


def in_series(on_axes: Iterable[Found], dated: Iterable[Found]) -> list[Found]:
    """A layer for each series, which is its latest and lists all of them; and the other layers.

    Of `on_axes`, only those with a time axis are dated. Of `dated`, names count too.
    """
    others, series = [], defaultdict[str, list[tuple[Found, str, When]]](list)
    for are_dated, some in ((False, on_axes), (True, dated)):
        for found in some:
            has_axis = len(found.times) > 1
            name, when = date_of(found) if has_axis or are_dated else ("", None)
            if found.is_settled and found.period:  # as it was saved
                name, when = found.layer.name, found.period
            if found.steps:
                others.append(found)
            elif when:
                series[folded(plain_name(name))].append((found, name, when))
            elif not has_axis:
                others.append(found)
                if are_dated:
                    found.notices = [*found.notices, _NO_DATE]
            elif found.layer.time == found.times[0]:  # such as months of no year
                others.append(replace(found, layer=replace(found.layer, time="")))
    latest = [_latest_of(members) for members in series.values()]
    _require_plain_months(latest)
    return others + latest


def _require_plain_months(series: Sequence[Found]) -> None:
    """Of cover_1_2004 to cover_12_2004, the last three alone would be taken for months."""
    numbered = {
        parts[1]: one
        for one in series
        if not one.steps[0][0].season
        and (parts := re.fullmatch(r"(.+)[-_ ](9|13)", one.layer.name))
    }
    for one in series:
        if one.steps[0][0].month and (other := numbered.get(name := one.layer.name)):
            raise InputError(
                f"The numbers in {_where(other.steps[-1][1].layer)} and "
                f"{_where(one.steps[-1][1].layer)} may be months, or part of the layers' names. "
                f"Name them as in {name}_2004-10 if they are months, or {name}10_2004 if not."
            )


_NO_DATE = "No date was found for {layers}, among the dated layers; used as it is in every period."


def _latest_of(members: list[tuple[Found, str, When]]) -> Found:
    found, names, dates = zip(*members, strict=True)
    periods = periods_of(dates)
    days = [one if isinstance(one, Day) else () for one in dates]
    order = sorted(range(len(found)), key=lambda at: (periods[at], days[at]))
    for first, second in pairwise(order):
        one, other = found[first].layer, found[second].layer
        are_apart = days[first] != days[second] or (
            one.source == other.source and one.time != other.time
        )
        are_days = days[first] and days[second] and are_apart
        if periods[first].stop > periods[second].start and not are_days:
            raise InputError(
                f"Two layers of {names[first]} cover {periods[second]}: {_where(one)} and "
                f"{_where(other)}. Give one layer of each predictor for each period."
            )
    latest, name = found[order[-1]], names[order[-1]]
    if len(found) == 1 and not latest.is_settled and latest.layer.meaning.level.startswith("band"):
        raise InputError(
            f"The bands of {latest.layer.source.address} have no names, so their dates are not "
            "known. Name each for its year or month, such as 2004 or 2004-06."
        )
    notices = list(latest.notices)
    if len(set(periods)) < len(periods):
        notices.append(
            "Of several layers of {layers} in one month, the mean is used; of classes, the last."
        )
    elif any(days) and periods[0].months not in (1, 12):
        notices.append(
            f"Each date of {{layers}} was taken to stand for {length_in_words(periods[0].months)}, "
            f"by their spacing: {extent_of(sorted(periods))}."
        )
    return replace(
        latest,
        layer=replace(latest.layer, name=name),
        times=(),
        notices=notices,
        steps=[(periods[at], found[at]) for at in order],
    )


def _where(layer: Layer) -> str:
    address = layer.source.address
    return f"{layer.file.parent.name}/{address}" if layer.files else str(address)


def interpreted_steps(
    found: Found,
    latest: Layer,
    no_data: Sequence[float] | None,
    match_classes: ClassMatching = "auto",
    check_units: bool = True,
) -> tuple[list[Step], list[str]]:
    """Every layer of a series, with the name and meaning of the `latest`; and notices.

    Each file is judged once, as its own program may have marked empty cells or coded classes.
    """
    judged: dict[object, Layer] = {}
    steps, notices, meaning = [], [], latest.meaning
    later: tuple[Period, Floats] | None = None
    for period, one in reversed(found.steps):
        own = replace(one.layer, name=latest.name)
        key = own.source.address, own.scale, own.offset, own.empty_values
        if key not in judged or one.is_settled:
            probe = probes_of([one])[one]
            alone = replace(one, layer=own, times=())
            layer, said = interpreted(alone, probe, latest.categorical, no_data)
            layer, of_classes = with_codes_of_training(layer, meaning, match_classes)
            classes = dict(layer.meaning.classes) | dict(meaning.classes)
            meaning = replace(meaning, classes=tuple(sorted(classes.items())))
            judged[key] = layer
            notices += said
            if layer.recoding and of_classes:
                notices.append("The class codes of {layers} change with time; matched by label.")
            if check_units and not latest.categorical and len(ends := _extremes(layer, probe)):
                if later:
                    _require_one_unit(latest.name, (period, ends), later)
                later = period, ends
        like = judged[key]
        steps.append(Step(period, replace(like, source=own.source, band=own.band, time=own.time)))
    meaning = replace(meaning, months=steps[0].period.months)
    steps = [Step(period, replace(layer, meaning=meaning)) for period, layer in reversed(steps)]
    return steps, list(dict.fromkeys(notices))


def timed(steps: Sequence[Step], lag: int, mean_over: int) -> list[Step]:
    meaning = replace(steps[-1].layer.meaning, lag=lag, mean_over=mean_over)
    return [Step(period, replace(layer, meaning=meaning)) for period, layer in steps]


def _extremes(layer: Layer, probe: Probe) -> Floats:
    """Its least and greatest value; none if it holds just one, as snow does in summer."""
    values = probe.tally[0].copy()
    if len(values):
        layer.convert(values)
    values = values[~np.isnan(values)]
    return np.array([values.min(), values.max()]) if len(values) > 20 else values[:0]


def _require_one_unit(name: str, *two: tuple[Period, Floats]) -> None:
    (period, before), (_, after) = two
    small, large = sorted(np.abs(ends).max() for ends in (before, after))
    leap = _SUSPECT_LEAP if period.months < 12 else _SUSPECT_LEAP_OF_YEARS
    shift = np.abs(np.abs(after - before) - _KELVIN).max()
    if large > leap * small or (shift < 25 and small < 70):
        raise InputError.of(
            "unit_changed",
            "Likely change of unit or scale in {name}, which runs {spans}. Give all its periods "
            "in one unit. If the difference is real, use `maps.check_units=false`.",
            name=name,
            spans=listing(f"from {low:.4g} to {high:.4g} in {when}" for when, (low, high) in two),
        )
