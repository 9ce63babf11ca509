"""Simulated studies with one planted fault each, of any strength from nothing to severe."""

import harness  # noqa: F401  # isort: skip

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from position_error import species
from position_studies import Stage
from scipy.ndimage import distance_transform_edt

from nichecraft.arrays import Floats
from nichecraft.diagnostics import Auditing, Subject
from nichecraft.positions import Positioning
from nichecraft.records.table import SCHEMA
from nichecraft.sample import Sample
from nichecraft.simulate import virtual_observers, virtual_species

DRAWS = 4
Draw = Callable[[], tuple[Sample, Sample]]


@dataclass(frozen=True)
class Planted:
    subject: Subject
    settings: Auditing
    costs: Floats
    """Rank correlation lost to the fault, in each draw of records. The first draw is audited."""


def too_few(stage: Stage, truth: Floats, rng: np.random.Generator, _: Path) -> Planted:
    count, ample = int(_log_uniform(rng, 10, 2000)), stage.records(truth, 3000, rng)
    return _planted(stage, truth, lambda: (stage.records(truth, count, rng), ample))


def displaced(stage: Stage, truth: Floats, rng: np.random.Generator, _: Path) -> Planted:
    count, widest = int(_log_uniform(rng, 30, 600)), _log_uniform(rng, 2, 40)
    share = rng.uniform(0.1, 1)

    def draw() -> tuple[Sample, Sample]:
        true = stage.records(truth, count, rng)
        radius = (rng.random(count) < share) * rng.uniform(widest / 6, widest, count)
        return stage.displaced(true, radius, rng), true

    return _planted(stage, truth, draw)


def biased_observers(stage: Stage, truth: Floats, rng: np.random.Generator, _: Path) -> Planted:
    """Observers who live towards one end of a gradient; the audit sees 23 other species."""
    seed, pull = int(rng.integers(2**30)), max(rng.uniform(-0.8, 2.5), 0)
    effort = virtual_observers(stage.landscape, 1, bias=pull, seed=seed).effort.sum(axis=0)
    planted = _under_effort(stage, truth, effort, rng)
    richness = virtual_species(stage.landscape, 23, seed=seed).sum(axis=0)
    evidence = planted.subject.evidence
    others = stage.records(effort * richness, 23 * len(evidence.records), rng)
    evidence = replace(evidence, group=Sample.join(evidence.records, others))
    return replace(planted, subject=replace(planted.subject, evidence=evidence))


def biased_access(stage: Stage, truth: Floats, rng: np.random.Generator, folder: Path) -> Planted:
    """Effort that falls away from towns at one end of a gradient; the audit sees only the towns."""
    grid, chance = stage.predictors.grid, np.exp(2 * stage.landscape.standardised[0])
    towns = rng.choice(grid.size, rng.integers(5, 25), p=chance / chance.sum())
    elsewhere = ~np.isin(np.arange(grid.size), towns).reshape(grid.height, grid.width)
    effort = 0.5 ** (distance_transform_edt(elsewhere).ravel() / _log_uniform(rng, 2, 150))
    places = np.column_stack(grid.centres(towns)).tolist()
    path = folder / f"towns{rng.integers(2**30)}.geojson"
    path.write_text(json.dumps({"type": "MultiPoint", "coordinates": places}))
    return replace(_under_effort(stage, truth, effort, rng), settings=Auditing(access=(path,)))


FAULTS = {
    "too few records": ("sample_size", too_few),
    "positional error": ("position", displaced),
    "bias, with a target group": ("bias", biased_observers),
    "bias, with access layers": ("bias", biased_access),
}


def studies(folder: Path, seed: int) -> dict[str, Planted]:
    """A study of each fault, on a landscape of 5 or 10 predictors."""
    stage, rng = Stage.of(folder, seed, (5, 10)[seed % 2]), np.random.default_rng(seed)
    truth = species(stage, seed, "threshold" if seed % 3 == 0 else "gaussian")
    return {name: plant(stage, truth, rng, folder) for name, (_, plant) in FAULTS.items()}


def _under_effort(stage: Stage, truth: Floats, effort: Floats, rng: np.random.Generator) -> Planted:
    count = int(_log_uniform(rng, 100, 600))
    rates = truth * effort, truth
    return _planted(stage, truth, lambda: tuple(stage.records(r, count, rng) for r in rates))


def _planted(stage: Stage, truth: Floats, draw: Draw) -> Planted:
    draws, skill = [draw() for _ in range(DRAWS)], {}
    for records in {id(records): records for pair in draws for records in pair}.values():
        skill[id(records)] = stage.skill(records, truth)
    costs = np.array([skill[id(sound)] - skill[id(faulty)] for faulty, sound in draws])
    records = draws[0][0]
    rows = (
        pl.DataFrame(schema=dict(SCHEMA))
        .clear(len(records))
        .with_columns(
            longitude=records.place[:, 0],
            latitude=records.place[:, 1],
            uncertainty_m=records.radius,
            record=pl.int_range(pl.len()),
        )
    )
    evidence = stage.evidence(records, Positioning())
    return Planted(
        Subject("virtual", rows, evidence, predictors=stage.predictors), Auditing(), costs
    )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
