"""Allowing for positional error, from the training fold's records alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.errors import InputError
from nichecraft.geo.sphere import unit_vectors
from nichecraft.positions.likelihood import cell_chances
from nichecraft.positions.radii import radius_in_cells
from nichecraft.positions.settings import Positioning
from nichecraft.positions.space import Space, at_random, available
from nichecraft.positions.surroundings import few_of_each, least_of_each, numbered
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.training import TrainingRows
from nichecraft.seeds import generator

COVARIATE = "positional_error"
_CLASS_EDGES, _LEAST_IN_CLASS = (0.5, 2.0), 10
_LEAST_TO_CALIBRATE, _LEAST_AFTER_DROPPING = 20, 3
_MOST_BACKGROUND, _MOST_PRECISE = 4000, 20_000
# Up to this share of imprecise records, a rougher model places them as well.
_FEW_IMPRECISE, _ROUGH_BACKGROUND = 0.25, 1500
_MOST_CELLS_EACH, _MOST_CELLS = 12, 4000


@dataclass(frozen=True, eq=False)
class _Fold:
    rows: TrainingRows
    evidence: Evidence
    radius: Floats
    """Of each training row, in cells; NaN for background, and where it is unknown."""
    rng: np.random.Generator

    @property
    def vague(self) -> Mask:
        return self.radius > 0.5

    @property
    def precise(self) -> Sample:
        return self.rows.sample[self.rows.sample.present & ~self.vague]

    @property
    def width(self) -> int:
        return len(self.evidence.variables.names)

    def cells(self, of: Mask) -> tuple[Sample, Ints]:
        """The surroundings of some training rows, and the row that each belongs to."""
        sample, cells = self.rows.sample, self.evidence.surroundings
        rows = np.flatnonzero(of & sample.present)
        if cells is None or not len(rows):
            return sample[:0], rows[:0]
        rows = rows[np.argsort(sample.record[rows])]
        row = rows[sample.record[rows].searchsorted(cells.record).clip(max=len(rows) - 1)]
        found = sample.record[row] == cells.record
        return cells[found], row[found]

    def moved(self, cells: Sample, row: Ints, share: Floats | float = 1.0) -> TrainingRows:
        """The training rows, with those in `row` replaced by `cells`."""
        sample = self.rows.sample
        new = sample[row]
        new.X[:, : self.width] = cells.X[:, : self.width]
        new = replace(new, weight=new.weight * share, site=cells.site, centre=cells.centre)
        stays = np.ones(len(sample), dtype=bool)
        stays[row] = False
        return replace(self.rows, sample=Sample.join(new, sample[stays]))

    def unchanged(self, why: str) -> TrainingRows:
        return _noting(self.rows, position="none", position_note=why)


def mitigate(
    rows: TrainingRows, evidence: Evidence, settings: Positioning, seed: int = 0
) -> TrainingRows:
    """The rows to train on, given their radii. A record of unknown radius is taken as stated.

    If any is imprecise, `details` names the method as `position` and counts them as `imprecise`.
    """
    method = "likelihood" if settings.method == "auto" else settings.method
    if method == "none" or (settings.method == "auto" and evidence.surroundings is None):
        return rows
    if evidence.grid is None:
        raise InputError.of(
            "needs_rasters",
            "`position.method={method}` needs rasters, to compare radii with cells.",
            method=method,
        )
    sample = rows.sample
    is_record = sample.present | evidence.has_absences
    records = replace(sample, radius=np.where(is_record, sample.radius, np.nan))
    radius = radius_in_cells(records, evidence.grid)
    if not (imprecise := int((radius > 0.5).sum())):
        return rows
    rows = _noting(rows, position=method, imprecise=imprecise)
    return _METHODS[method](_Fold(rows, evidence, radius, generator(seed, "position")))


def _noting(rows: TrainingRows, **details: object) -> TrainingRows:
    return replace(rows, details=rows.details | details)


def _drop(fold: _Fold) -> TrainingRows:
    left = fold.rows.sample[~fold.vague]
    if min(left.present.sum(), (~left.present).sum()) < _LEAST_AFTER_DROPPING:
        return fold.unchanged("Too few records are precise to train on them alone.")
    return replace(fold.rows, sample=left)


def precision_weights(radius_in_cells: Floats) -> Floats:
    """1 for a precise record, and less in proportion to the area of a wider disc."""
    return (2 * np.fmax(radius_in_cells, 0.5)) ** -2.0


def _weights(fold: _Fold) -> TrainingRows:
    sample = fold.rows.sample
    weight = sample.weight * precision_weights(fold.radius)
    for side in (sample.present, ~sample.present):
        weight[side] *= sample.weight[side].sum() / weight[side].sum()
    return replace(fold.rows, sample=replace(sample, weight=weight))


def _covariate(fold: _Fold) -> TrainingRows:
    """Classes of radius as a predictor, held at the best class (Moudrý and Šímová 2012)."""
    rows, sample = fold.rows, fold.rows.sample
    level = np.searchsorted(_CLASS_EDGES, np.nan_to_num(fold.radius))
    counts = np.bincount(level[sample.present], minlength=3)
    if counts[0] < _LEAST_IN_CLASS:
        level = (level - 1).clip(min=0)
    elif counts[1:].min() < _LEAST_IN_CLASS:
        level = level.clip(max=1)
    if np.bincount(level[sample.present], minlength=2).min() < _LEAST_IN_CLASS:
        note = "The classes of radius were too thin for a covariate."
        return _drop(replace(fold, rows=_noting(rows, position="drop", position_note=note)))
    if not fold.evidence.has_absences:  # a constant in the background would give the label away
        level[~sample.present] = fold.rng.choice(level[sample.present], (~sample.present).sum())
    names = list(rows.variables.names)
    names.insert(fold.width, COVARIATE)
    return replace(
        rows,
        sample=replace(sample, X=np.insert(sample.X, fold.width, level, axis=1)),
        variables=replace(rows.variables, names=tuple(names)),
        held=rows.held | {COVARIATE: 0.0},
    )


def _nearest(fold: _Fold, coordinates: Callable[[Sample], Floats]) -> TrainingRows:
    """Each record's cell that is closest to the precise records' mean (Smith et al. 2023)."""
    cells, row = fold.cells(fold.vague)
    if not len(cells):
        return fold.rows
    options = coordinates(cells)
    if len(fold.precise):
        aim = coordinates(fold.precise).mean(axis=0)
    else:
        aim = np.average(options, axis=0, weights=cells.weight)
    best = least_of_each(row, ((options - aim) ** 2).sum(axis=1))
    return fold.moved(cells[best], row[best])


def _nearest_geographic(fold: _Fold) -> TrainingRows:
    return _nearest(fold, lambda rows: unit_vectors(*rows.centre.T))


def _nearest_environmental(fold: _Fold) -> TrainingRows:
    space = Space.of(available(fold.evidence), fold.evidence.variables)
    return _nearest(fold, lambda rows: space.scores(rows.X)[:, :3])


def _calibration(fold: _Fold) -> TrainingRows:
    """Replace recorded conditions by their regression on displaced precise records."""
    displaced, row = fold.cells(~fold.vague)
    if len(np.unique(row)) < _LEAST_TO_CALIBRATE:
        return fold.unchanged(f"Calibration needs {_LEAST_TO_CALIBRATE} precise records.")
    sample = fold.rows.sample
    columns = np.flatnonzero(~fold.evidence.variables.is_categorical)
    recorded, true = (X[:, columns].astype(np.float64) for X in (displaced.X, sample.X[row]))
    origin, aim = (np.average(X, axis=0, weights=displaced.weight) for X in (recorded, true))
    root = np.sqrt(displaced.weight)[:, None]
    slopes = np.linalg.lstsq(root * (recorded - origin), root * (true - aim))[0]
    X, changed = sample.X.copy(), (np.flatnonzero(fold.vague & sample.present)[:, None], columns)
    X[changed] = aim + (X[changed] - origin) @ slopes
    return replace(fold.rows, sample=replace(sample, X=X))


def _relocation(fold: _Fold) -> TrainingRows:
    return fold.moved(*fold.cells(fold.vague))


def _likelihood(fold: _Fold) -> TrainingRows:
    """Share each record among its cells, by the chance that it was made in each."""
    cells, row = fold.cells(fold.vague)
    if not len(cells):
        return fold.rows
    # Where a record was made depends on effort too, so this model is not corrected for effort.
    matters = fold.vague[fold.rows.sample.present].mean() > _FEW_IMPRECISE
    wanted = _MOST_BACKGROUND if matters else _ROUGH_BACKGROUND
    area = at_random(available(fold.evidence), wanted, fold.rng)
    precise = at_random(fold.precise, _MOST_PRECISE, fold.rng)
    owner, categorical = numbered(row), fold.evidence.variables.is_categorical
    rows = area.X, area.weight, cells.X, cells.weight, owner, precise.X[:, : fold.width]
    chance = cell_chances(*rows, categorical)
    # A few cells for each record keep every model quick.
    each = int(np.clip(_MOST_CELLS // (owner[-1] + 1), 1, _MOST_CELLS_EACH))
    kept, share = few_of_each(chance, owner, each, fold.rng)
    return fold.moved(cells[kept], row[kept], share)


_METHODS: dict[str, Callable[[_Fold], TrainingRows]] = {
    "drop": _drop,
    "weights": _weights,
    "covariate": _covariate,
    "nearest_geographic": _nearest_geographic,
    "nearest_environmental": _nearest_environmental,
    "calibration": _calibration,
    "relocation": _relocation,
    "likelihood": _likelihood,
}
