"""Deciding which rows of a table are used: filters, cleaning tests and their predictor values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.positions import radii_of, with_obscured
from nichecraft.predictors import Predictors
from nichecraft.records import Outcome, Records, clean_records, filter_records
from nichecraft.study.settings import Study
from nichecraft.study.values import Located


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
    return clean_records(records, study.cleaning, _has_values(predictors) if predictors else None)


def with_radii(located: Located, predictors: Predictors | None) -> Located:
    radii = radii_of(located.records.kept, predictors.grid if predictors else None)
    return replace(located, sample=replace(located.sample, radius=radii["radius_m"].to_numpy()))


def _has_values(predictors: Predictors) -> Callable[[Floats, Floats], Mask]:
    return lambda longitude, latitude: (
        ~np.isnan(predictors.extract(longitude, latitude).sum(axis=1))
    )
