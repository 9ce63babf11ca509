"""Deciding which rows of a table are used: filters, cleaning tests and their predictor values."""

from collections.abc import Callable

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.geo.grid import Grid
from nichecraft.positions import with_obscured
from nichecraft.predictors import Predictors
from nichecraft.records import Outcome, Records, clean_records, filter_records
from nichecraft.sampling.area_choice import Calibration, calibration_area
from nichecraft.stages.read.values import Located, marking
from nichecraft.study.settings import Study

BEYOND_REVIEW = [
    "absent",
    "no_response",
    "no_coordinates",
    "invalid_coordinates",
    "lost_decimal_point",
    "too_many_fields",
]


def columns_to_keep(study: Study) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys((*study.columns, *study.filters.columns, *study.cleaning.duplicates_by))
    )


def screened(
    records: Records, study: Study, predictors: Predictors | None
) -> tuple[Records, list[Outcome]]:
    """The study's filters and cleaning tests. A target group takes them too, to stay comparable."""
    records = with_obscured(records, predictors.grid if predictors else None, study.position)
    records = filter_records(records, study.filters)
    if records.table["longitude"].is_null().all():
        return records, []
    inside = _has_values(predictors) if predictors else None
    records, outcomes = clean_records(records, study.cleaning, inside)
    if study.cleaning.accept_fixes:  # rows with impossible coordinates have only now come back
        records = filter_records(records, study.filters)
    return records, outcomes


def within_area(located: Located, settings: Calibration, grid: Grid) -> Located:
    """Set aside the presences that a given area leaves out, where it supplies their background.

    Their own cells would be the only background out there, which turns the map inside out.
    """
    sample = located.sample
    is_surveyed = np.isin(sample.species, sample.species[~sample.present])
    if not settings.is_given or is_surveyed.all():
        return located
    inside = calibration_area(sample.place, grid, settings).contains(*sample.place.T)
    kept = inside | is_surveyed
    return Located(marking(located.records, sample.record[~kept], "outside_area"), sample[kept])


def _has_values(predictors: Predictors) -> Callable[[Floats, Floats], Mask]:
    return lambda longitude, latitude: (
        ~np.isnan(predictors.extract(longitude, latitude).sum(axis=1))
    )
