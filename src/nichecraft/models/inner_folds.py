"""The folds on which a model tunes itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from nichecraft.arrays import Ints
from nichecraft.errors import InputError
from nichecraft.models.base import Training
from nichecraft.models.parameters import require_count

_AMPLE, _AMPLE_PER_RARE = 2500, 3


def rows_to_tune_on(cv: Any, training: Training, rng: np.random.Generator) -> tuple[Ints, Training]:
    """The numbers of some rows, and those rows. A class that far outnumbers the other is thinned.

    Those left weigh as much as all did. Folds that were given name their rows, so then all stay.
    """
    common = training.present == (2 * training.present.sum() > len(training.X))
    ample = max(_AMPLE, _AMPLE_PER_RARE * int((~common).sum()))
    if not isinstance(cv, int) or common.sum() < 2 * ample:
        return np.arange(len(common)), training
    weight, reached = training.weight.copy(), np.cumsum(training.weight[common])
    unit = reached[-1] / ample
    weight[common] = unit * np.diff(np.floor(reached / unit + rng.random()), prepend=0)
    rows = np.flatnonzero(weight)
    return rows, replace(training, weight=weight).rows(rows)


def inner_folds(cv: Any, training: Training, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Training and test rows of each fold that has both classes to train on; there may be none.

    `cv` is a scikit-learn splitter, a list of splits, or a number of stratified random folds,
    which is lowered until every fold can test both classes.
    """
    present = training.present
    if hasattr(cv, "split") or np.iterable(cv):
        from sklearn.model_selection import check_cv

        splits = list(check_cv(cv).split(training.X, present))
        if any(np.max(rows, initial=0) >= len(present) for split in splits for rows in split):
            raise InputError(
                f"The folds in cv reach past the {len(present):,} rows of weight above zero. "
                "Leave out the rows of weight zero before making the folds."
            )
    else:
        require_count("cv", cv, 2)
        count = min(cv, present.sum(), (~present).sum())
        order = rng.permutation(len(present))
        fold = np.empty(len(present), dtype=np.intp)
        fold[order[np.argsort(present[order], kind="stable")]] = np.arange(len(present)) % count
        splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    return [(train, test) for train, test in splits if 0 < present[train].sum() < len(train)]
