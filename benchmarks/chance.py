"""How often simulated species beat chance, and how often AUC's interval covers their kind's mean.

    python benchmarks/chance.py [--landscapes 40] [--model maxent] [--settings even,group,...]
    python benchmarks/chance.py --shuffled | --cost

Each landscape has a coast, and two species of every kind. They go through `nichecraft.run` from
files. The test's constants were set on other landscapes. `--shuffled` deals the names of Sweden's
bumblebees among their real records, which leaves no species a preference. `--cost` gives the share
of a default run's CPU time that the null test and the intervals take.
"""

import harness  # isort: skip

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import nichecraft
from nichecraft.fitting.validation import HeldOut
from nichecraft.sampling.comparison import chance_of_a_record
from nichecraft.simulate import Landscape, clustered_species, virtual_landscape
from nichecraft.simulate.landscape import random_field
from nichecraft.stages import explain

SIDE, GROUP_RECORDS, SURVEY_SITES, EACH = 100, 4000, 1000, 2
# Records; the patches' smoothness and contrast; and the niche's sharpness, 1 / its variance.
KINDS = {
    "no preferences, small clusters": (200, 2.0, 1.5, 0.0),
    "no preferences, medium clusters": (200, 5.0, 1.5, 0.0),
    "no preferences, large clusters": (200, 12.0, 1.5, 0.0),
    "a weak niche": (200, 5.0, 0.0, 0.4),
    "a strong niche, clustered": (200, 5.0, 1.5, 2.0),
}
SETTINGS = ("even", "group", "table", "absences")


def abundance(landscape: Landscape, kind: str, rng: np.random.Generator) -> np.ndarray:
    _, smoothness, contrast, sharpness = KINDS[kind]
    seed = int(rng.integers(2**31))
    (patches,) = clustered_species(landscape, smoothness=smoothness, contrast=contrast, seed=seed)
    axes = landscape.standardised[rng.choice(len(landscape.names), 2, replace=False)]
    optimum = rng.choice([-1, 1], (2, 1)) * rng.uniform(0.3, 1.2, (2, 1))
    return patches * np.exp(-0.5 * sharpness * ((axes - optimum) ** 2).sum(axis=0))


def simulated_study(setting: str, seed: int, folder: Path) -> nichecraft.Study:
    rng, landscape = np.random.default_rng(seed), virtual_landscape(SIDE, 6, seed=seed)
    is_land = random_field(SIDE, SIDE, 14, rng) > -0.5
    replace(landscape, values=np.where(is_land, landscape.values, np.nan)).write(folder / "env")
    effort = is_land.ravel().astype(float)
    if setting != "even":
        effort *= np.exp(
            0.8 * (landscape.standardised[0] + random_field(SIDE, SIDE, 5, rng).ravel())
        )
    values = landscape.values.reshape(len(landscape.names), -1)

    def rows(weight: np.ndarray, count: int) -> tuple[np.ndarray, pl.DataFrame]:
        cells = rng.choice(len(weight), count, setting != "absences", weight / weight.sum())
        columns = dict(zip(("longitude", "latitude"), landscape.grid.centres(cells), strict=True))
        return cells, pl.DataFrame(
            columns | dict(zip(landscape.names, values[:, cells], strict=True))
        )

    species = {
        f"{kind} {number}": (abundance(landscape, kind, rng), records)
        for kind, (records, *_) in KINDS.items()
        for number in range(EACH)
    }
    settings: dict = {"predictors": folder / "env", "reading": {"names": "as_written"}}
    if setting == "absences":
        cells, table = rows(effort, SURVEY_SITES)
        found = {
            name: (rng.random(len(cells)) < chance_of_a_record(rate[cells], count)).astype(int)
            for name, (rate, count) in species.items()
        }
        table.with_columns(**found).write_csv(folder / "records.csv")
        settings["reading"]["response"] = list(species)
        return nichecraft.Study(records=folder / "records.csv", **settings)
    pl.concat(
        rows(effort * rate, count)[1].with_columns(species=pl.lit(name))
        for name, (rate, count) in species.items()
    ).write_csv(folder / "records.csv")
    if setting == "even":
        settings["use_target_group"] = False
    else:
        rows(effort, GROUP_RECORDS)[1].write_csv(folder / "group.csv")
        settings["target_group"] = folder / "group.csv"
    if setting == "table":
        settings |= {"predictors": (), "columns": landscape.names}
    return nichecraft.Study(records=folder / "records.csv", **settings)


def outcomes(setting: str, landscapes: int, model: str) -> Iterator[dict]:
    for seed in range(60_000, 60_000 + landscapes):
        with tempfile.TemporaryDirectory() as scratch:
            study = simulated_study(setting, seed, Path(scratch))
            results = nichecraft.run(
                study,
                Path(scratch, "out"),
                models=model,
                maps={"models": "none"} if study.predictors else {},
                report={"most_species": 0},
                workers=1,
                progress=False,
            )
        for name, one in results.modelled.items():
            yield {"kind": name.rpartition(" ")[0], "passed": one.beats_chance} | one.scores


def summary(setting: str, found: pl.DataFrame) -> Iterator[tuple]:
    mean = pl.col("auc").mean().over("kind")
    # The width that an interval needs is that which holds 95% of its kind round their mean.
    needed = 2 * (pl.col("auc") - mean).abs().quantile(0.95, "linear").over("kind")
    found = found.with_columns(
        covers=mean.is_between(pl.col("auc_low"), pl.col("auc_high")),
        width=(pl.col("auc_high") - pl.col("auc_low")) / needed,
    )
    parts = {kind: found.filter(kind=kind) for kind in KINDS}
    parts["no preferences, all"] = found.filter(pl.col("kind").str.starts_with("no "))
    for kind, part in parts.items():
        auc, passed, covers, width = part.select("auc", "passed", "covers", "width").mean().row(0)
        yield (
            setting,
            kind,
            len(part),
            f"{auc:.2f}",
            f"{passed:.1%}",
            f"{covers:.0%}",
            f"{width:.2f}",
        )


def shuffled_names(model: str) -> Iterator[tuple]:
    bees, found = harness.SHARED / "data/sweden_observers", []
    records = nichecraft.read_records(bees / "bumblebees.tsv").kept
    records = records.select("species", "longitude", "latitude", "observer", "uncertainty_m")
    for seed in range(200, 208):
        with tempfile.TemporaryDirectory() as scratch:
            results = nichecraft.run(
                records.with_columns(pl.col("species").shuffle(seed)),
                scratch,
                predictors=bees / "env",
                categorical="land_class",
                models=model,
                maps={"models": "none"},
                report={"most_species": 0},
                workers=1,
                progress=False,
            )
        found += [
            (results.species[name].presences, one.beats_chance)
            for name, one in results.modelled.items()
        ]
    cells, passed = np.array(found).T
    for name, chosen in (("under 250", cells < 250), ("250 or more", cells >= 250)):
        yield name, int(chosen.sum()), f"{passed[chosen].mean():.1%}"


def cost(name: str, **settings: object) -> tuple:
    """The whole run is timed in this process, so its imports do not flatter the share."""
    spent = {"null": 0.0, "intervals": 0.0}

    def timed(key: str, function: Callable) -> Callable:
        def call(*arguments: object) -> object:
            start = time.process_time()
            found = function(*arguments)
            spent[key] += time.process_time() - start
            return found

        return call

    def run() -> None:
        with tempfile.TemporaryDirectory() as scratch:
            nichecraft.run(nichecraft.Study(**settings), scratch, workers=1, progress=False)

    if "species" not in settings:
        run()
    with (
        patch.object(explain, "_against_chance", timed("null", explain._against_chance)),
        patch.object(HeldOut, "summary", timed("intervals", HeldOut.summary)),
    ):
        whole = harness.cpu_seconds(run)
    return name, whole, *(f"{seconds / whole:.1%}" for seconds in spent.values())


def costs() -> Iterator[tuple]:
    data = harness.SHARED / "data"
    sloth, bees = data / "bradypus", data / "sweden_observers"
    yield cost(
        "Bradypus", records=sloth / "bradypus.csv", predictors=sloth / "env", categorical="biome"
    )
    yield cost(
        "Bumblebees",
        records=bees / "bumblebees.tsv",
        predictors=bees / "env",
        categorical="land_class",
        species=(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landscapes", type=int, default=40)
    parser.add_argument("--model", default="maxent")
    parser.add_argument("--settings", default=",".join(SETTINGS))
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--shuffled", action="store_true")
    arguments = parser.parse_args()
    if arguments.shuffled:
        harness.print_table(["Cells", "Species", "Beat chance"], shuffled_names(arguments.model))
        return
    if arguments.cost:
        harness.print_table(["Study", "CPU s", "Null test", "Intervals"], costs())
        return
    rows = (
        row
        for setting in arguments.settings.split(",")
        for row in summary(
            setting, pl.DataFrame(outcomes(setting, arguments.landscapes, arguments.model))
        )
    )
    header = ["Setting", "Kind", "Species", "Mean AUC", "Beat chance", "Covered", "Width / needed"]
    harness.print_table(header, rows)


if __name__ == "__main__":
    main()
