"""Fitting a survey on top of what records have taught, for many species at once.

    logit p(species s at x) = a_s + b_s L_s(x) + f_s(x)

L_s is the log odds of suitability from the records. f_s corrects it: a smooth function of the
predictors. Each of a, b and f is the sum of a part that all species share and a part of the
species' own, with Gaussian priors. After Fithian et al. (2015, doi 10.1111/2041-210X.12242), the
shared part of f takes up the effort that the records have left in every map.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.models.joint import fit_ranks
from nichecraft.models.regression.logistic import odds_of, weighted_gram
from nichecraft.models.scorers.link import Link, log_odds_of, margins_for
from nichecraft.models.scorers.network import Network, Ranks

NO_RECORDS = 0.5
_MARGIN = 0.002
_OBLIQUE_TENTS, _TENTS_ON_AN_AXIS, _TENT_HALF_WIDTH = 64, 2, 1.2
# The standard deviation that each kind of feature gives to f, relative to the others.
_PLANES, _NICHES, _TENTS = 0.25, 0.5, 0.55
_RIDGE = 0.1


class _Prior(NamedTuple):
    """Standard deviations of the part that all species share, and of each one's own."""

    shared: float
    own: float


_INTERCEPT, _SLOPE = _Prior(3.0, 2.5), _Prior(0.3, 0.3)
_ADJUSTMENT, _WITHOUT_RECORDS = _Prior(0.3, 1.0), _Prior(0.6, 1.8)
_USUAL_LOG_ODDS = -1.0
# The priors of f above count for as many well-measured coefficients as this.
_PRIOR_COUNT = 10.0
_UPDATES = 2
_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Tally:
    """A survey as tables of sites by species."""

    X: Floats
    """Sites by predictors."""
    categorical: Mask
    looked: Floats
    """The weight of the survey's rows; 0 where the species was not looked for."""
    found: Floats

    def part(self, sites: Mask, species: list[int]) -> "Tally":
        looked, found = (table[sites][:, species] for table in (self.looked, self.found))
        return Tally(self.X[sites], self.categorical, looked, found)


def fit_together(survey: Tally, suitability: Floats, rng: np.random.Generator) -> list[Link]:
    """For each species, from its records' `suitability` at the sites to its probability."""
    return _links(survey, suitability, _ADJUSTMENT, rng)


def fit_level(survey: Tally, suitability: Floats) -> list[Link]:
    """The same without f, so that the survey only sets the scale."""
    return _links(survey, suitability, _ADJUSTMENT, None)


def fit_survey_alone(survey: Tally, rng: np.random.Generator) -> list[Link]:
    """The same without records: every site is given a suitability of `NO_RECORDS`."""
    return _links(survey, np.full_like(survey.looked, NO_RECORDS), _WITHOUT_RECORDS, rng)


@dataclass(frozen=True, eq=False)
class _Features:
    """What f is made of: planes and tents over the ranks of the predictors at the survey's sites.

    Half of their variance lies along the gradients that the records show to matter to any of the
    species. A tent is three rectified units, so that f is a `Network` and needs no kernel.
    """

    ranks: Ranks
    hidden: Floats
    mixing: Floats
    """Units by features. The features are uncorrelated over the sites."""
    values: Floats
    """Sites by features. Each has a mean of 0."""

    @classmethod
    def of(cls, survey: Tally, log_odds: Floats, rng: np.random.Generator) -> "_Features | None":
        """None if the sites do not differ."""
        ranks = fit_ranks(survey.X, survey.categorical)
        ranked = ranks(survey.X.T).T.astype(np.float64)
        if not np.ptp(ranked, axis=0).any():
            return None
        centred, axes = ranked - ranked.mean(axis=0), np.eye(ranked.shape[1])
        planes = _with_unit_variance(axes, centred)
        niches = _with_unit_variance(_gradients(centred, log_odds, survey.looked), centred)
        both = _with_unit_variance(np.hstack([planes, niches]), centred)
        oblique = both @ rng.standard_normal((both.shape[1], _OBLIQUE_TENTS))
        directions = np.hstack([oblique, *[axes] * _TENTS_ON_AN_AXIS])
        along = ranked @ directions
        count = along.shape[1]
        peaks = along[rng.integers(len(along), size=count), np.arange(count)]
        tents = (_TENT_HALF_WIDTH - np.abs(along - peaks)).clip(min=0)
        height = _TENTS / np.sqrt(tents.var(axis=0).sum())

        linear = np.hstack([_PLANES * planes, _NICHES * niches])
        values = np.hstack([ranked @ linear, height * tents])
        means = values.mean(axis=0)
        values -= means
        variances, rotation = np.linalg.eigh(weighted_gram(values.T, survey.looked.mean(axis=1)))
        rotation = rotation[:, variances > 1e-6 * variances[-1]]

        of_axes, of_tents = linear @ rotation[: linear.shape[1]], rotation[linear.shape[1] :]
        hidden, mixing = [np.eye(1, len(axes) + 1)], [-(means @ rotation)[None]]  # a constant
        for sign in (1, -1):  # a line is the difference of two units
            hidden.append(np.column_stack([np.zeros(len(axes)), sign * axes]))
            mixing.append(sign * of_axes)
        for step, bend in ((-1, 1), (0, -2), (1, 1)):
            hidden.append(np.column_stack([step * _TENT_HALF_WIDTH - peaks, directions.T]))
            mixing.append(bend * height * of_tents)
        units = np.vstack(hidden).astype(np.float32)
        return cls(ranks, units, np.vstack(mixing), values @ rotation)

    def network(self, coefficients: Floats) -> Network:
        return Network(self.ranks, self.hidden, (self.mixing @ coefficients).astype(np.float32))


def _gradients(centred: Floats, log_odds: Floats, looked: Floats) -> Floats:
    """Ranks by species: the plane that follows each one's log odds over its own sites."""
    gradients = []
    for values, is_known in zip(log_odds.T, looked.T > 0, strict=True):
        ranked = centred[is_known] - centred[is_known].mean(axis=0)
        gram = ranked.T @ ranked + _RIDGE * len(ranked) * np.eye(ranked.shape[1])
        rise = values[is_known] - values[is_known][0]  # exactly 0 if they are level
        gradients.append(np.linalg.solve(gram, ranked.T @ rise))
    return np.column_stack(gradients)


def _with_unit_variance(directions: Floats, centred: Floats) -> Floats:
    """Scaled so that the variances along them add up to 1, unless they are all level."""
    return directions / np.sqrt((centred @ directions).var(axis=0).sum() + 1e-9)


def _links(
    survey: Tally, suitability: Floats, prior: _Prior, rng: np.random.Generator | None
) -> list[Link]:
    """`rng` draws the features of f. Without it there are none."""
    looked = survey.looked
    margins = [margins_for(scores, _MARGIN, _MARGIN) for scores in suitability.T]
    log_odds = np.column_stack(list(map(log_odds_of, suitability.T, margins)))
    features = _Features.of(survey, log_odds, rng) if rng else None
    levels = (looked * log_odds).sum(axis=0) / looked.sum(axis=0)
    values = features.values if features else np.zeros((len(looked), 0))
    problem = _Problem(looked, survey.found, log_odds - levels, values)
    means = np.zeros((2 + values.shape[1], len(levels)))
    means[0], means[1] = _USUAL_LOG_ODDS + levels, 1.0
    coefficients, learned = means.copy(), prior
    coefficients[0] = np.log((survey.found.sum(axis=0) + 0.5) / (looked.sum(axis=0) + 1))
    for updates_left in reversed(range(1 + (_UPDATES if features else 0))):
        priors = np.array([_INTERCEPT, _SLOPE, *[learned] * values.shape[1]])
        coefficients = problem.solve(coefficients, means, *(priors.T**2))
        if updates_left:
            information = problem.information(coefficients)
            learned = _likelier(learned, prior, coefficients[2:], information[2:])
    links, by_species = [], coefficients.T
    for (intercept, slope, *weights), level, own in zip(by_species, levels, margins, strict=True):
        link = Link(float(intercept - slope * level), float(slope), own)
        if features:
            link = replace(link, adjustment=features.network(np.array(weights)))
        links.append(link)
    return links


def _likelier(now: _Prior, usual: _Prior, coefficients: Floats, information: Floats) -> _Prior:
    """MacKay's (1992) step towards the priors with the greatest marginal likelihood.

    Each variance becomes the sum of its squared coefficients, over the number that the survey
    has measured. So a small survey leaves the `usual` ones as they are.
    """
    species = coefficients.shape[1]
    shared = coefficients.sum(axis=1) * now.shared**2 / (now.own**2 + species * now.shared**2)
    measured = information * now.own**2 / (1 + information * now.own**2)
    pooled = measured.sum(axis=1) * (now.shared / now.own) ** 2
    of_shared = pooled / (1 + pooled)
    of_own = measured - measured**2 * ((now.shared / now.own) ** 2 / (1 + pooled))[:, None]

    def updated(parts: Floats, count: Floats, before: float) -> float:
        squares = (parts**2).sum() + _PRIOR_COUNT * before**2
        return float(np.sqrt(squares / (count.sum() + _PRIOR_COUNT)))

    return _Prior(
        updated(shared, of_shared, usual.shared),
        updated(coefficients - shared[:, None], of_own, usual.own),
    )


@dataclass(frozen=True, eq=False)
class _Problem:
    """Binomial regressions side by side. The rows of their coefficients are a, b, then f's."""

    looked: Floats
    found: Floats
    records: Floats
    features: Floats

    def log_odds(self, coefficients: Floats) -> Floats:
        return coefficients[0] + coefficients[1] * self.records + self.features @ coefficients[2:]

    def information(self, coefficients: Floats) -> Floats:
        """The diagonal of the Hessian."""
        odds = odds_of(self.log_odds(coefficients))
        weight = self.looked * odds / (1 + odds) ** 2
        of_slope = (weight * self.records**2).sum(axis=0)
        return np.vstack([weight.sum(axis=0), of_slope, self.features.T**2 @ weight])

    def solve(self, start: Floats, means: Floats, shared: Floats, own: Floats) -> Floats:
        """The mode of the posterior, given each row's prior variances."""
        shared, own = shared[:, None], own[:, None]
        unit = (self.information(start) + 1 / own) ** -0.5
        shrinking = shared / (own + start.shape[1] * shared)

        def objective(steps: Floats) -> tuple[float, Floats]:
            coefficients = start + unit * steps.reshape(start.shape)
            log_odds = self.log_odds(coefficients)
            odds = odds_of(log_odds)
            losses = self.looked * np.maximum(np.log1p(odds), log_odds) - self.found * log_odds
            errors = self.looked * odds / (1 + odds) - self.found
            of_slope = (errors * self.records).sum(axis=0)
            gradient = np.vstack([errors.sum(axis=0), of_slope, self.features.T @ errors])
            departures = coefficients - means
            pull = (departures - shrinking * departures.sum(axis=1, keepdims=True)) / own
            return losses.sum() + (departures * pull).sum() / 2, (unit * (gradient + pull)).ravel()

        from scipy.optimize import minimize

        best = minimize(objective, 0 * start.ravel(), jac=True, method="L-BFGS-B", tol=_TOLERANCE)
        return start + unit * best.x.reshape(start.shape)
