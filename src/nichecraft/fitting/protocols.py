"""Scoring methods under spatial and random separation, as Valavi et al. (2023) did."""

from dataclasses import dataclass

import numpy as np

from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.scores import Scored, with_interval_keys
from nichecraft.fitting.validation import validate
from nichecraft.metrics.novelty import Mess
from nichecraft.partitions import Partition
from nichecraft.sample import Evidence, Sample
from nichecraft.storage import Stored

METRICS = ("auc", "auc_prg", "cor")


@dataclass(frozen=True, eq=False)
class Trial(Stored, kind="trial"):
    """One species under one partition."""

    scores: dict[str, dict[str, float]]
    """By model and metric, over the pooled folds; then the ends of their intervals."""
    tested: int
    extrapolated: int
    """Test sites whose MESS against their fold's training rows is below 0."""


def run_trial(
    recipe: Recipe, evidence: Evidence, partition: Partition, test: Sample, seed: int = 0
) -> Trial:
    """Validate a recipe on given test rows, and count those that needed extrapolation.

    Parameters
    ----------
    recipe
        The models, and all that is learned with them.
    evidence
        One species' records, background and target group.
    partition
        The folds.
    test
        The rows to score, each in its own fold.
    seed
        Every random draw follows from this.

    Examples
    --------
    >>> from nichecraft.sample import Sample
    >>> from nichecraft.fitting import Recipe
    >>> from nichecraft.partitions import balanced_blocks
    >>> from nichecraft.simulate import virtual_world
    >>> evidence = virtual_world(size=30, layers=2, species=4, records=400).evidence(0)
    >>> recipe, blocks = Recipe.of("maxent"), balanced_blocks(evidence.records, 3)
    >>> test = Sample.join(evidence.records, evidence.background)
    >>> run_trial(recipe, evidence, blocks, test).scores["maxent"]["auc"] > 0.5
    True
    """
    held_out = validate(recipe, evidence, partition, seed, test)
    summaries = {model: held_out.summary(model, Scored.rank_metrics) for model in recipe.names}
    keys = [*METRICS, *(key for key in with_interval_keys(*METRICS) if key not in METRICS)]
    scores = {model: {key: found[key] for key in keys} for model, found in summaries.items()}
    continuous = ~evidence.variables.is_categorical
    rows, extrapolated = recipe.rows(evidence, partition, seed).sample, 0
    for (trains, _), (_, tested) in zip(partition.sides(rows), partition.sides(test), strict=True):
        if continuous.any() and trains.any() and tested.any():
            similarity, _ = Mess.of(rows.X[trains][:, continuous])(test[tested].layers[continuous])
            extrapolated += int(np.count_nonzero(similarity < 0))
    return Trial(scores, len(held_out.row), extrapolated)
