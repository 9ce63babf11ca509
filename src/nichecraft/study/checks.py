"""Refits that put a species' result in context: against chance, and without each step."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nichecraft.figures import Map
from nichecraft.fitting.learners import learner_for
from nichecraft.fitting.null_model import NullTest, null_test
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.settings import Ensembling, Evaluation, Tuning
from nichecraft.maps.preview import lattice_of
from nichecraft.sample import Evidence
from nichecraft.sampling.candidates import window_around
from nichecraft.sampling.training import Sampling
from nichecraft.study.results import FEW_SITES
from nichecraft.study.species import Prepared, Setting

_SKETCH_SIDE = 140


def with_maxent(recipe: Recipe) -> Recipe:
    """The same preparation with one quick model, for checks that need many fits."""
    learner = next((one for one in recipe.learners if one.name == "maxent" and not one.grid), None)
    learners = (learner or learner_for("maxent", None, {}, Tuning()),)
    return replace(recipe, learners=learners, ensembling=Ensembling(), joint=None)


def against_chance(
    recipe: Recipe, final: str, prepared: Prepared, settings: Evaluation
) -> NullTest | None:
    if settings.null_test == "auto" and prepared.evidence.records.occupied_sites < FEW_SITES:
        recipe, final = with_maxent(recipe), "maxent"
    elif settings.null_test != "always":
        return None
    return null_test(
        recipe,
        final,
        prepared.evidence,
        prepared.partition,
        settings.null_replicates,
        prepared.seed,
    )


def uncorrected_map(recipe: Recipe, prepared: Prepared, setting: Setting) -> Map | None:
    """A sketch of the calibration area, from every so many cells."""
    if setting.predictors is None or prepared.area is None:
        return None
    near = setting.predictors.crop(window_around(prepared.area, setting.predictors.grid))
    grid, cells, values = lattice_of(near.select(prepared.reduction.inputs), _SKETCH_SIDE)
    known = np.flatnonzero(~np.isnan(values.sum(axis=0)))
    layers = prepared.reduction.apply(values.take(known, axis=1))
    fit, name = recipe.fit(prepared.evidence, prepared.partition, prepared.seed), recipe.names[-1]
    sketch = np.full(grid.size, np.nan, dtype=np.float16)
    sketch[known] = fit.predict(layers, [name], lambda: near.grid.centres(cells[known]))[name]
    caption = "Suitability without the correction, for comparison with the map above."
    return Map(
        caption, grid, sketch.reshape(grid.height, -1), "Suitability", "suitability", (0.0, 1.0)
    )


def simpler_recipes(
    recipe: Recipe, evidence: Evidence
) -> Iterator[tuple[str, tuple[Recipe, Evidence]]]:
    """The recipe without each step that the report shows the effect of."""
    corrects = recipe.sampling.bias.method != "none" or recipe.sampling.replaces_bias
    if corrects and not evidence.background_is_group:
        alone = replace(evidence, group=evidence.group[:0])
        yield "correction", (replace(recipe, sampling=Sampling(), joint=None), alone)
    if recipe.constraint:
        yield "constraint", (replace(recipe, constraint=None), evidence)
