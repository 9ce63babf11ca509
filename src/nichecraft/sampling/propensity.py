"""How readily each observer reports a species, given where they went."""

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.sample import Evidence, Sample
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
    presences = evidence.records[own.rows[rng.permutation(own.site)[:_PILOT_ROWS]]]
    layers = land.layers()
    propensity, shape = np.ones(observers), float(_SHAPES[-1])
    for _ in range(_ROUNDS):
        effort = land.spread(reports.counts(propensity[reports.observer]))
        rows, weight = condense(effort, _PILOT_ROWS, rng)
        pilot = Sample.join(presences, land.sample(rows).as_background(weight))
        intensity = _intensity(pilot, evidence, layers, rng)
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


def _intensity(
    pilot: Sample, evidence: Evidence, layers: Floats, rng: np.random.Generator
) -> Floats:
    from nichecraft.models.base import Training
    from nichecraft.models.maxent.estimator import Maxent

    variables, X = evidence.variables, pilot.X.astype(np.float64)
    training = Training(X, pilot.present, pilot.weight, variables.is_categorical, variables.names)
    return Maxent(features="lq", output="raw").fit_training(training, rng).scorer_(layers)
