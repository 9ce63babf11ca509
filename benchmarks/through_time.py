"""Maps and trends from dated layers, against simulated truth.

    python benchmarks/through_time.py [--species 40] [--first-seed 100] [--models default]

Each species has its own 20 years of three layers, the first of which rises, and 500 records whose
number grows tenfold over the years. Those with a niche are also modelled on the layers' mean. The
true trend is that of the ground, within the same reach, where true suitability passes the cut that
gives the same mean area. Those with no preferences have none, whether or not they are clustered.
"""

import harness  # isort: skip

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr

import nichecraft
from nichecraft.results.finished import FinishedRun
from nichecraft.simulate import clustered_species, virtual_history

SIDE, RECORDS, NAME = 50, 500, "Virtual species"
EFFORT = np.geomspace(1, 10, 20)[:, None]


def run(records: pl.DataFrame, models: str, seed: int, **layers: Path) -> FinishedRun:
    quiet = {"report": {"most_species": 0}, "workers": 1, "progress": False}
    return nichecraft.run(records, models=models, seed=seed, **layers, **quiet)


def with_a_niche(seed: int, models: str, folder: Path) -> dict[str, float]:
    history = virtual_history(SIDE, seed=seed)
    history.write(folder / "dated")
    mean = np.mean([one.values for one in history.landscapes], axis=0)
    replace(history.landscapes[0], values=mean).write(folder / "mean")
    truth = history.suitability((np.random.default_rng(seed).uniform(-1, 1), -0.3))
    records = history.records(truth * EFFORT, RECORDS, seed=seed)
    dated = run(records, models, seed, dated=folder / "dated")
    static = run(records, models, seed, predictors=folder / "mean")
    ours, of_mean = (
        spearmanr(one[NAME].map().values.ravel(), truth[-1])[0] for one in (dated, static)
    )
    grid, trend = history.landscapes[0].grid, dated.range_trends().row(0, named=True)
    km2 = dated.modelled[NAME].reach.cells(grid).of(grid.window).ravel()
    km2 = km2 * grid.cell_areas(np.arange(grid.size)) / 1e6
    cut = np.quantile(truth[:, km2 > 0], 1 - trend["mean_range_km2"] / km2.sum())
    slope = np.polyfit(np.arange(len(truth)), (truth >= cut) @ km2, 1)[0]
    slopes = np.polyfit(np.arange(len(truth)), truth, 1)[0]
    return {
        "latest map": ours,
        "latest map, on the layers' mean": of_mean,
        "map of trend": spearmanr(dated[NAME].map(kind="trend").values.ravel(), slopes)[0],
        "interval holds the true trend": trend["km2_per_year_low"]
        <= slope
        <= trend["km2_per_year_high"],
        "interval leaves out 0": trend["km2_per_year_low"] * trend["km2_per_year_high"] > 0,
    }


def without_preferences(seed: int, models: str, folder: Path) -> dict[str, float]:
    history = virtual_history(SIDE, seed=seed)
    history.write(folder / "dated")
    found = {}
    clusters = clustered_species(history.landscapes[0], smoothness=2, contrast=1, seed=seed)[0]
    for kind, density in ("scattered", np.ones(SIDE**2)), ("clustered", clusters):
        records = history.records(EFFORT * density, RECORDS, seed=seed)
        results = run(records, models, seed, dated=folder / "dated")
        trend = results.range_trends().row(0, named=True)
        has_trend = trend["km2_per_year_low"] * trend["km2_per_year_high"] > 0
        found[f"{kind}: interval leaves out 0"] = has_trend
        found[f"{kind}: and beats chance"] = has_trend and trend["beats_chance"]
        found[f"{kind}: trend, % a year"] = trend["pct_per_year"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--species", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--models", default="default")
    options = parser.parse_args()
    for title, study in ("With a niche", with_a_niche), ("No preferences", without_preferences):
        rows = []
        for seed in range(options.first_seed, options.first_seed + options.species):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(study(seed, options.models, Path(folder)))
        table = pl.DataFrame(rows).cast(pl.Float64)
        harness.print_table(
            [title, "Mean", "Least", "Greatest"],
            ([one.name, one.mean(), one.min(), one.max()] for one in table),
        )
        print()


if __name__ == "__main__":
    main()
