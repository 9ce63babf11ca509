"""How readily each observer reports a species, given where they went."""

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.sample import Evidence
from nichecraft.sampling.density import Basis, fit_points
from nichecraft.sampling.drawing import condense
from nichecraft.sampling.smoothing import totals
from nichecraft.sampling.territory import Sites
from nichecraft.sampling.visits import Reports

_ROUNDS = 2
_PILOT_ROWS = 1500
_SHAPES = np.geomspace(0.05, 200, 25)


def propensities(
    evidence: Evidence, land: Sites, observers: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """By observer id plus one, their reports of the species over those expected; and the shape.

    A pilot model says how many reports each observer's whereabouts should have yielded. The
    ratios are shrunk towards 1 by a gamma prior, whose shape is large if all report alike.
    """
    reports, own = land.reports, Reports.of(evidence.records)
    found = totals(own.observer, None, observers)
    X = land.layers().T
    basis = Basis.of(
        X[:: len(X) // _PILOT_ROWS + 1], evidence.variables.is_categorical, flexible=False
    )
    at_presences = evidence.records.X[own.rows[rng.permutation(own.site)[:_PILOT_ROWS]]]
    features, presences, pilot = basis(X, np.float32), basis(at_presences, np.float32), None
    propensity, shape = np.ones(observers), float(_SHAPES[-1])
    for _ in range(_ROUNDS):
        effort = land.spread(reports.counts(propensity[reports.observer]))
        rows, weight = condense(effort, _PILOT_ROWS, rng)
        pilot = fit_points(features.T.take(rows, axis=1).T, weight, presences, start=pilot)
        log_intensity = features @ pilot.astype(np.float32)
        intensity = np.exp(log_intensity - log_intensity.max(), dtype=np.float64)
        expected = totals(reports.observer, land.gather(intensity)[reports.site], observers)
        named = np.flatnonzero(expected[1:] > 0) + 1
        if not found[named].any():
            break
        expected *= found[named].sum() / expected[named].sum()
        shape = likeliest_shape(found[named], expected[named])
        propensity[named] = (found[named] + shape) / (expected[named] + shape)
    return propensity, shape


def likeliest_shape(found: Floats, expected: Floats) -> float:
    """The shape of the negative binomial that best explains the counts."""
    from scipy.special import gammaln

    shape, seen = _SHAPES[:, None], found > 0
    of_counts = gammaln(found[seen] + shape) - gammaln(shape) - found[seen] * np.log(shape)
    likelihood = of_counts.sum(axis=1)
    likelihood -= ((found + shape) * np.log1p(expected / shape)).sum(axis=1)
    return float(_SHAPES[likelihood.argmax()])
