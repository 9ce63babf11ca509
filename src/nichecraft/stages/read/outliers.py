"""The vote on environmental outliers, species by species."""

import numpy as np

from nichecraft.arrays import Ints, Mask
from nichecraft.predictors import Predictors
from nichecraft.records.outliers import environmental_outliers
from nichecraft.sample import Sample, Variables
from nichecraft.sampling.area_choice import calibration_area
from nichecraft.sampling.candidates import draw_candidates
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.seeds import derive_seed
from nichecraft.study.settings import Study

NOT_TESTED = -1
_LEAST_RECORDS, _BACKGROUND_ROWS = 7, 2000


def vote(
    study: Study,
    sample: Sample,
    species: dict[str, int],
    variables: Variables,
    predictors: Predictors | None,
    background: Sample | None,
) -> tuple[Ints, Mask]:
    """For each row, how many methods flag it, or `NOT_TESTED`; and whether most of them do."""
    votes, outlying = np.full(len(sample), NOT_TESTED), np.zeros(len(sample), dtype=bool)
    continuous = ~variables.is_categorical
    if not continuous.any():
        return votes, outlying
    for name, code in species.items():
        own = sample.species == code
        rows = np.flatnonzero(own & sample.present)
        if len(rows) < _LEAST_RECORDS:
            continue
        seed, others = derive_seed(study.seed, name, "outliers"), sample[own & ~sample.present]
        if not len(others) and background is not None:
            others = background
        elif not len(others) and predictors:
            area = calibration_area(sample.place[rows], predictors.grid, study.area)
            sites, times = sample.site[rows], TimesOfEffort.of(sample[rows])
            others = draw_candidates(predictors, area, sites, _BACKGROUND_ROWS, seed, times)
        compared = others.X[:, continuous] if len(others) else None
        found = environmental_outliers(
            sample.X[rows][:, continuous], compared, seed, study.outliers
        )
        votes[rows], outlying[rows] = found.votes, found.outliers
    return votes, outlying
