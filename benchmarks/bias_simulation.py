"""How well each correction recovers true maps: mean rank correlation over virtual landscapes.

python benchmarks/bias_simulation.py [--landscapes 20] [--species 4] [--first-seed 1000]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace

import harness
import numpy as np
from scipy.stats import rankdata

from nichecraft import simulate
from nichecraft.models import Maxent
from nichecraft.sample import NOBODY, Evidence
from nichecraft.sampling.bias import Bias, choose_correction
from nichecraft.sampling.training import Sampling, training_rows

METHODS = {name: Bias(method=name) for name in ("none", "tgob", "tgob+", "pw-ooa", "auto")}
METHODS["observer, 2 cells"] = Bias(method="observer", bandwidth_km=5.56)
SPECIES, RECORDS, LEAST_SITES = 24, 16_500, 15


@dataclass(frozen=True)
class Scenario:
    bias: float = 1.5
    selective: bool = False
    shared_habitat: float = 0.0
    dominant_share: float | None = None
    unnamed_share: float = 0.0
    breadth: tuple[float, float] = (0.6, 1.4)


SCENARIOS = {
    "all report alike": Scenario(),
    "selective observers": Scenario(selective=True),
    "even effort": Scenario(bias=0),
    "even effort, shared habitat": Scenario(bias=0, shared_habitat=1.0),
    # Observers have home ranges, but no predictor draws them.
    "scattered homes": Scenario(bias=1e-9),
    "scattered homes, shared habitat": Scenario(bias=1e-9, shared_habitat=1.0),
    "one dominant observer": Scenario(selective=True, dominant_share=0.6),
    "half the names missing": Scenario(selective=True, unnamed_share=0.5),
    "no names": Scenario(selective=True, unnamed_share=1.0),
    "narrow specialists": Scenario(breadth=(0.2, 0.4)),
}


def cases(
    scenario: Scenario, seed: int, count: int
) -> Iterator[tuple[Evidence, np.ndarray, np.ndarray]]:
    """For some species of one landscape: the evidence, every cell's predictors, and the truth."""
    landscape = simulate.virtual_landscape(seed=seed)
    truth = simulate.virtual_species(
        landscape,
        SPECIES,
        breadth=scenario.breadth,
        shared_habitat=scenario.shared_habitat,
        seed=seed,
    )
    observers = simulate.virtual_observers(
        landscape,
        SPECIES,
        bias=scenario.bias,
        selective=scenario.selective,
        dominant_share=scenario.dominant_share,
        seed=seed,
    )
    records = simulate.record(landscape, truth, observers, RECORDS, seed=seed)
    world = simulate.World(landscape, truth, observers, records)
    group = world.sample()
    unnamed = np.random.default_rng(seed).random(len(group)) < scenario.unnamed_share
    group = replace(group, observer=np.where(unnamed, NOBODY, group.observer))
    enough = [s for s in range(SPECIES) if group[group.species == s].occupied_sites >= LEAST_SITES]
    for species in enough[:count]:
        evidence = replace(
            world.evidence(species), records=group[group.species == species], group=group
        )
        yield evidence, landscape.values.reshape(len(landscape.names), -1).T, truth[species]


def recovery(evidence: Evidence, cells: np.ndarray, truth: np.ndarray, bias: Bias) -> float:
    if bias.method in ("pw-ooa", "observer") and (evidence.group.observer == NOBODY).all():
        return np.nan
    rows = training_rows(evidence, Sampling(choose_correction(evidence, bias).bias), seed=0)
    model = Maxent(output="raw").fit(rows.sample.X, rows.sample.present, rows.sample.weight)
    suitability = model.predict_proba(cells)[:, 1]
    return float(np.nan_to_num(np.corrcoef(rankdata(suitability), rankdata(truth))[0, 1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landscapes", type=int, default=20)
    parser.add_argument("--species", type=int, default=4, help="species scored in each landscape")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--world", action="append", choices=SCENARIOS)
    options = parser.parse_args()

    def row(name: str) -> list[object]:
        scores = [
            [recovery(*case, bias) for bias in METHODS.values()]
            for seed in range(options.first_seed, options.first_seed + options.landscapes)
            for case in cases(SCENARIOS[name], seed, options.species)
        ]
        return [name, *(f"{mean:.3f}" for mean in np.mean(scores, axis=0))]

    harness.print_table(["world", *METHODS], map(row, options.world or SCENARIOS))


if __name__ == "__main__":
    main()
