"""Whether a species' records follow the predictors more closely than chance would have them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import TooFewRecords
from nichecraft.fitting.association import Association, FeatureComponents
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.shifts import Shifts
from nichecraft.fitting.validation import validate
from nichecraft.geo.sphere import LocalPlane
from nichecraft.partitions import Partition
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling.comparison import at_most
from nichecraft.sampling.drawing import condense
from nichecraft.seeds import derive_seed, generator
from nichecraft.storage import Stored

SIGNIFICANCE = 0.05
SHIFTS, REFITS = 199, 19
# The tests' precision is set by the clusters, so more rows would only cost time.
_MOST_PRESENCES, _MOST_OTHERS, _MOST_KNOWN = 400, 1000, 10_000
_BACKGROUND_ROWS = 1000
_SHIFTS_AT_ONCE = 25


@dataclass(frozen=True, eq=False)
class NullTest(Stored, kind="null_test"):
    model: str | None
    """The model whose held-out AUC is the statistic; None for the strength of association."""
    observed: float
    null: Floats
    """The statistic with the layers shifted, time after time."""
    keeps_clustering: bool
    """False where the values could only be shuffled among the rows, as without coordinates."""
    ranks_backwards: bool = False
    """The final model's held-out AUC is 0.5 or less, which no statistic can make up for."""

    @property
    def as_strong(self) -> int:
        return int((self.null >= self.observed).sum())

    @property
    def p_value(self) -> float:
        return 1.0 if self.ranks_backwards else (1 + self.as_strong) / (1 + len(self.null))

    @property
    def is_passed(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def shift_test(
    evidence: Evidence,
    compared: Sample,
    replicates: int = SHIFTS,
    seed: int = 0,
    ignored: Collection[str] = (),
) -> NullTest:
    """Whether presences follow the real layers more closely than shifted ones. It fits no model.

    `compared` holds the presences and the rows that stand for effort, as `scoring_rows` gives
    them. `ignored` names predictors that describe effort rather than habitat.
    """
    rng, variables = generator(seed, "shifts"), evidence.variables
    tested = _representatives(compared, rng)
    known = _with_ground(tested, compared[~compared.present], evidence.background)
    habitat = [name not in ignored for name in variables.names]
    features = FeatureComponents(known.X[:, habitat], variables.is_categorical[habitat])
    association, rows = Association(tested), np.arange(len(tested))
    shifts = Shifts(known, features.values, smooth=True)
    observed = float(association.strength(features, features.values[rows, None])[0])
    null = [
        association.strength(features, shifts.draw(rows, len(batch), rng))
        for batch in np.array_split(np.arange(replicates), -(-replicates // _SHIFTS_AT_ONCE))
    ]
    return NullTest(None, observed, np.concatenate(null), shifts.keeps_clustering)


def null_test(
    recipe: Recipe,
    model: str,
    evidence: Evidence,
    partition: Partition,
    replicates: int = REFITS,
    seed: int = 0,
) -> NullTest:
    """Validate the same recipe on the same records, with the layers shifted beneath them.

    Parameters
    ----------
    recipe
        What to fit.
    model
        Which of its models to test.
    evidence
        One species' records, background and target group.
    partition
        The folds.
    replicates
        How many times the layers are shifted.
    seed
        It decides the shifts and the fits.

    Examples
    --------
    >>> from nichecraft.fitting import Recipe
    >>> from nichecraft.partitions import random_folds
    >>> from nichecraft.simulate import virtual_world
    >>> evidence = virtual_world(size=30, species=1, records=300).evidence(0)
    >>> folds, recipe = random_folds(evidence.records, 3), Recipe.of("maxent_lq")
    >>> len(null_test(recipe, "maxent_lq", evidence, folds, replicates=3).null)
    3
    """
    # The joint model and the records' surroundings know the real layers.
    recipe = replace(recipe.only(model), joint=None, position=Recipe(()).position)
    background = at_most(evidence.background, _BACKGROUND_ROWS)
    ground = evidence.background
    evidence = replace(evidence, background=background, surroundings=None)
    everyone = Sample.join(*evidence.samples)
    _, first, site = np.unique(everyone.unit, return_index=True, return_inverse=True)
    known = _with_ground(everyone[first], ground)
    shifts = Shifts(known, known.X, smooth=False)
    ends = np.cumsum([len(sample) for sample in evidence.samples])[:-1]

    def auc(tried: Evidence, seed: int) -> float:
        return validate(recipe, tried, partition, seed).metric(model, "auc")

    def with_values(by_site: Floats) -> Evidence:
        parts = zip(evidence.samples, np.split(by_site[site], ends), strict=True)
        return evidence.with_samples(*(replace(sample, X=X) for sample, X in parts))

    observed, null = auc(evidence, seed), np.full(replicates, 0.5)
    for index in range(replicates):
        shifted = shifts.draw(np.arange(len(first)), 1, generator(seed, "null", index))[:, 0]
        try:
            null[index] = auc(with_values(shifted), derive_seed(seed, index))
        except TooFewRecords:  # these layers left nothing to learn from
            continue
    return NullTest(model, observed, null, shifts.keeps_clustering)


def _representatives(compared: Sample, rng: np.random.Generator) -> Sample:
    """Fewer rows that stand for all.

    Taken evenly over the map, they add little noise to a weak signal. But they add less to smooth
    shifted layers than to rough real ones, which misleads unless the presences are far noisier.
    """
    presences, others = compared.presences, compared[~compared.present]
    if len(presences) > _MOST_OTHERS / 4 or not compared.has_places:
        presences, others = (rows[rng.permutation(len(rows))] for rows in (presences, others))
    elif len(others) > _MOST_OTHERS:
        x, y = LocalPlane.around(*others.centre.T).project(*others.centre.T)
        strip = np.floor(y * _MOST_OTHERS**0.5 / (np.ptp(y) + 1))
        others = others[np.lexsort((x, strip))]
    parts = []
    for rows, most in ((presences, _MOST_PRESENCES), (others, _MOST_OTHERS)):
        kept, weight = condense(rows.weight, most, rng)
        parts.append(replace(rows[kept], weight=weight))
    return Sample.join(*parts)


def _with_ground(tested: Sample, *more: Sample) -> Sample:
    """The tested rows, then other sites whose predictors are known, to shift onto."""
    ground = Sample.join(*more).without_duplicates()
    if tested.has_places:
        ground = ground[np.isfinite(ground.centre[:, 0])]
    return Sample.join(tested, at_most(ground[~np.isin(ground.unit, tested.unit)], _MOST_KNOWN))
