"""Where in its disc each imprecise record was made, as a small model of the species has it."""

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.remembering import remembered
from nichecraft.sampling.density import LINEAR, Basis, fit_density, posterior

# The prior standard deviation of the imprecise records' own trend.
_OWN_TREND = 0.5
_LEAST_FOR_TREND = 25
_MOST_ROWS = 32_000
_REMEMBERED_FOLDS = 12


# Effort plays no part, so a fold asks the same again for each correction that is tried in it.
@remembered(_REMEMBERED_FOLDS)
def cell_chances(
    area: Floats,
    area_weight: Floats,
    cells: Floats,
    cell_share: Floats,
    owner: Ints,
    precise: Floats,
    categorical: Mask,
) -> Floats:
    """For each of `cells`, the chance that its record was made there. Rows are of predictors.

    Imprecise records may come from other habitats than precise ones do. They get a trend of their
    own where the records support one, and otherwise borrow all they can from the precise records.
    """
    # With very many records, a part of them fixes the model as well as all would.
    stride = -(-(len(cells) + len(precise)) // _MOST_ROWS)
    some, precise = owner % stride == 0, precise[::stride]
    basis = Basis.of(area, categorical)
    background, rows = basis(area, np.float32), basis(np.vstack([cells[some], precise]), np.float32)
    share = np.append(cell_share[some], np.ones(len(precise)))
    counts = [int(owner[-1]) // stride + 1, len(precise)]
    fitted = np.append(owner[some] // stride, counts[0] + np.arange(len(precise)))
    pooled = fit_density([(background, sum(counts))], area_weight, rows, share, fitted)
    coefficients = pooled.coefficients
    can_differ = counts[0] >= min(_LEAST_FOR_TREND, counts[1] / 4)
    if can_differ and len(precise) and (width := len(basis.continuous)):

        def with_trend(features: Floats, side: Floats | int) -> Floats:
            trend = side * _OWN_TREND / LINEAR * features[:, :width]
            return np.hstack([features, trend], dtype=features.dtype)

        kinds = [(with_trend(background, side), n) for side, n in zip((1, -1), counts, strict=True)]
        rows = with_trend(rows, np.where(fitted < counts[0], 1.0, -1.0)[:, None])
        start = np.append(coefficients, np.zeros(width))
        apart = fit_density(kinds, area_weight, rows, share, fitted, start)
        if apart.support > pooled.support:
            coefficients = apart.coefficients[:-width]
            coefficients[:width] += _OWN_TREND / LINEAR * apart.coefficients[-width:]
    parts = np.array_split(cells, stride)
    scores = np.concatenate([basis(part) @ coefficients for part in parts])
    return posterior(scores + np.log(cell_share), owner)[1]
