"""A scenario with a time axis, as a future for each of its periods."""

from collections.abc import Sequence
from dataclasses import replace

from nichecraft.errors import InputError
from nichecraft.messages import Message
from nichecraft.periods import Period, extent_of, length_in_words
from nichecraft.predictors import Predictors
from nichecraft.predictors.futures import Future, in_period
from nichecraft.study.settings import Study


def as_futures(
    study: Study, name: str, layers: Predictors, today: Predictors
) -> dict[str, Predictors]:
    """By name. A baseline stays one scenario, of its latest period, as today does."""
    if len(periods := layers.periods) < 2:
        return {name: layers.at(periods[0]) if periods else layers}
    is_baseline = Future.named(name).is_baseline or name in study.maps.baselines.values()
    is_seasonal = any(period.season for period in today.periods)
    if periods[0].season and (is_baseline or not is_seasonal):
        raise InputError.of(
            "seasonal_scenario",
            "Its periods last {length}, so a change would be one of seasons. Give means over whole "
            "years, or pick one with `layers.scenario_times.{name}={last}`.",
            length=length_in_words(periods[0].months),
            name=name,
            last=str(periods[-1]),
        )
    if periods[0].season:  # any other month would be compared with today's latest
        known = {(period.season, period.months) for period in today.periods}
        if not (periods := tuple(one for one in periods if (one.season, one.months) in known)):
            raise InputError(
                "None of its periods is of a time of year that is mapped today, so a change would "
                "be one of seasons. Give layers of the same months as today's."
            )
    if is_baseline:
        futures = {name: layers.at(periods[-1])}
        notice: str = f"Of {extent_of(periods)}, the latest is the baseline."
    else:
        futures = {in_period(name, period): layers.at(period) for period in periods}
        notice = Message(
            "series_of_futures",
            "This is the first of {count:,} futures, one for each period from {extent}. To keep "
            "just one, add `layers.scenario_times.{name}=TIME`.",
            count=len(periods),
            extent=extent_of(periods),
            name=name,
        )
    futures = {key: replace(one, notices=()) for key, one in futures.items()}
    first = next(iter(futures))
    return futures | {first: replace(futures[first], notices=(*layers.notices, notice))}


def same_season(future: str, periods: Sequence[Period]) -> tuple[str, Period] | None:
    """What a future of some months is compared with, if not with the latest of today's `periods`.

    It is the latest of the same time of year, with the name that it has as a scenario.
    """
    months = Future.named(future).months
    alike = [one for one in periods if months and one.season and one.season == months.season]
    if not alike or alike[-1] == periods[-1] or future == f"latest_{alike[-1]}":
        return None
    return f"latest_{alike[-1]}", alike[-1]
