"""CPU time of whole commands, from the start of the process, beside another release and the peers.

    python benchmarks/commands.py [CASE...] [--beside PATH/TO/OTHER/nichecraft]

Both releases get the same files and options, one worker and one thread, and have their kernels
compiled unless the case is the first run. Short commands take turns with what they are set beside,
so that a machine whose speed drifts favours neither, and give the median of seven.

maxent_jar  five cross-validated replicates with their maps and response curves, on ASCII grids
r_ensemble  only its members' fits, to six training sets: no start-up, prediction or map. It lacks
            the categorical layer, and its boosted trees have a learning rate of 0.001. It needs
            NICHECRAFT_RSCRIPT, and runs only if it is named
workers     wall seconds of two workers beside one, so it needs two idle cores
"""

import harness  # isort: skip

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
import rasterio.shutil
from large_study import large_study
from scale import study

import nichecraft
from nichecraft.simulate import virtual_world

SLOTH = harness.SHARED / "data/bradypus"
BEES = harness.SHARED / "data/sweden_observers"
MAXENT_JAR = harness.SHARED / "reference/maxent.jar"
BRADYPUS = (SLOTH / "bradypus.csv", "--predictors", SLOTH / "env", "--categorical", "biome")
Row = tuple[str, float, float | None]
"""A job, our seconds, and those that they are set beside."""
TURNS = 7


def in_turns(*timings: Callable[[], float]) -> list[float]:
    rounds = [[seconds() for seconds in timings] for _ in range(TURNS)]
    return [median(seconds) for seconds in zip(*rounds, strict=True)]


@dataclass(frozen=True)
class Release:
    program: tuple[object, ...]
    out: Path
    variables: dict[str, object]

    def again(self, *arguments: object, workers: int = 1, **variables: object) -> harness.Usage:
        """Run a command into whatever the last one left."""
        command = *self.program, *arguments, "--workers", workers, "--out", self.out
        return harness.usage_of(*command, **self.variables, **variables)

    def afresh(self, *arguments: object, workers: int = 1, **variables: object) -> harness.Usage:
        shutil.rmtree(self.out, ignore_errors=True)
        return self.again(*arguments, workers=workers, **variables)


@dataclass(frozen=True)
class Bench:
    scratch: Path
    ours: Release
    other: Release | None

    def row(self, job: str, seconds: Callable[[Release], float]) -> Row:
        return job, seconds(self.ours), seconds(self.other) if self.other else None

    def typical(self, job: str, seconds: Callable[[Release], float]) -> Row:
        if self.other is None:
            (ours,) = in_turns(partial(seconds, self.ours))
            return job, ours, None
        ours, other = in_turns(partial(seconds, self.ours), partial(seconds, self.other))
        return job, ours, other

    def once(self, job: str, *arguments: object) -> Row:
        return self.row(job, lambda release: release.afresh(*arguments).cpu_s)

    def compile_for(self, *arguments: object) -> None:
        """Run a small command that needs the same kernels as a long one."""
        self.once("", *arguments)

    def simulated(self, species: int, records: int) -> tuple[object, ...]:
        folder = study(self.scratch, species, records)
        return folder / "records.csv", "--predictors", folder / "env"

    def large(self, records: str) -> tuple[object, ...]:
        folder = large_study(self.scratch / "large")
        return folder / records, "--predictors", folder / "layers"


def bradypus(bench: Bench) -> Iterator[Row]:
    yield bench.typical("Bradypus, default", lambda release: release.afresh("run", *BRADYPUS).cpu_s)


def maxent_jar(bench: Bench) -> Iterator[Row]:
    grids, samples = bench.scratch / "grids", bench.scratch / "samples.csv"
    out = bench.scratch / "jar"
    for folder in (grids, out):
        folder.mkdir(exist_ok=True)
    for file in (SLOTH / "env").iterdir():
        rasterio.shutil.copy(file, grids / f"{file.stem}.asc", driver="AAIGrid")
    # The build that comes with dismo cannot look records up in grids, so it gets their values.
    records = pl.read_csv(SLOTH / "bradypus.csv")
    predictors = nichecraft.read_predictors(SLOTH / "env")
    values = predictors.extract(records["lon"], records["lat"])
    records.hstack(pl.DataFrame(values, list(predictors.names), orient="row")).write_csv(samples)
    java = "java", "-Djava.awt.headless=true", "-XX:ActiveProcessorCount=1", "-jar", MAXENT_JAR
    files = "-s", samples, "-e", grids, "-o", out, "-t", "biome"
    quietly = "autorun", "novisible", "nowarnings", "redoifexists"
    on_grids = SLOTH / "bradypus.csv", "--predictors", grids, "--categorical", "biome"
    ours, theirs = in_turns(
        lambda: bench.ours.afresh("run", *on_grids).cpu_s,
        lambda: harness.usage_of(*java, *files, *quietly, "replicates=5", "responsecurves").cpu_s,
    )
    if not (out / "Bradypus_variegatus_avg.asc").exists():
        raise RuntimeError("maxent.jar wrote no map")
    yield "Bradypus on ASCII grids, beside maxent.jar", ours, theirs


def r_ensemble(bench: Bench) -> Iterator[Row]:
    from ensembles import r_ensemble_seconds  # it imports peers that no other case needs

    (ours,) = in_turns(lambda: bench.ours.afresh("run", *BRADYPUS).cpu_s)
    training = bench.scratch / "training.csv"
    model = nichecraft.SavedModel.load(next(bench.ours.out.rglob("*.safetensors")))
    presences = nichecraft.run(bench.ours.out).species[model.species].presences
    rows = pl.DataFrame(model.reference, list(model.variables.names)).drop("biome")
    rows = rows.with_columns(occ=(pl.int_range(pl.len()) < presences).cast(int))
    fold, theirs = np.random.default_rng(0).permutation(len(rows)) % 5, 0.0
    for held_out in range(6):
        rows.filter(fold != held_out).write_csv(training)
        theirs += r_ensemble_seconds(training, MAXENT_JAR)
    yield "Bradypus, beside the R Ensemble's fits", ours, theirs


def unchanged(bench: Bench) -> Iterator[Row]:
    bench.once("The run that is repeated", "run", *BRADYPUS)
    job = "Bradypus, unchanged"
    yield bench.typical(job, lambda release: release.again("run", *BRADYPUS).cpu_s)


def first_run(bench: Bench) -> Iterator[Row]:
    def seconds(release: Release) -> float:
        with tempfile.TemporaryDirectory() as no_kernels:
            return release.afresh("run", *BRADYPUS, NUMBA_CACHE_DIR=no_kernels).cpu_s

    yield bench.row("Bradypus, first run after installing", seconds)


def bumblebees(bench: Bench) -> Iterator[Row]:
    bees = BEES / "bumblebees.tsv", "--predictors", BEES / "env", "--categorical", "land_class"
    bench.compile_for("run", *bees, "--species", "Bombus muscorum")
    yield bench.once("25 bumblebees", "run", *bees)


def species(bench: Bench) -> Iterator[Row]:
    bench.compile_for("run", *bench.simulated(3, 600))
    yield bench.once("100 species of 500 records", "run", *bench.simulated(100, 50_000))


def compare(bench: Bench) -> Iterator[Row]:
    bench.compile_for("compare", *bench.simulated(1, 60))
    for records in (1_000, 10_000):
        yield bench.once(f"compare, {records:,} records", "compare", *bench.simulated(1, records))


def large_map(bench: Bench) -> Iterator[Row]:
    bench.compile_for("run", *bench.simulated(1, 300))
    yield bench.once("The default on 25 million cells", "run", *bench.large("one.csv"))


def shape(bench: Bench) -> Iterator[Row]:
    with_shape = "--models", "maxent", "--set", "maps.extras=shape"
    bench.compile_for("run", *bench.simulated(1, 300), *with_shape)
    job = "Maxent and Shape on 25 million cells"
    yield bench.once(job, "run", *bench.large("one.csv"), *with_shape)


def community_map(bench: Bench) -> Iterator[Row]:
    folder = large_study(bench.scratch / "large")
    community = folder / "community.csv", "--predictors", folder / "coarse"
    briefly = "maps.models=none", "evaluation.null_test=never", "partition.folds=2"

    def seconds(release: Release) -> float:
        fitted = replace(release, out=release.out.with_suffix(".fitted"))
        fitted.afresh("run", *community, *(f"--set={setting}" for setting in briefly))
        return release.afresh("predict", fitted.out, "--predictors", folder / "corner").cpu_s

    bench.compile_for("run", *bench.simulated(3, 600))
    yield bench.row("predict, 24 species on a million cells", seconds)


def many_layers(bench: Bench) -> Iterator[Row]:
    def written(size: int, count: int) -> tuple[object, ...]:
        records, layers = bench.scratch / f"wide{count}.csv", bench.scratch / f"wide{count}"
        world = virtual_world(size=size, layers=count, species=1, records=500, seed=3)
        world.write(records, layers)
        return records, "--predictors", layers

    bench.compile_for("run", *written(60, 31))
    yield bench.once("100 layers", "run", *written(300, 100))


def workers(bench: Bench) -> Iterator[Row]:
    bench.ours.afresh("run", *bench.simulated(3, 600))
    many = bench.simulated(100, 50_000)
    two, one = (bench.ours.afresh("run", *many, workers=count).wall_s for count in (2, 1))
    yield "100 species, wall s of two workers beside one", two, one


CASES = (
    bradypus,
    maxent_jar,
    r_ensemble,
    unchanged,
    first_run,
    bumblebees,
    species,
    compare,
    large_map,
    shape,
    community_map,
    many_layers,
    workers,
)


def main() -> None:
    cases = {case.__name__: case for case in CASES}
    usual = [name for name, case in cases.items() if case is not r_ensemble]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=usual, help=", ".join(cases))
    parser.add_argument("--beside", type=Path, help="the nichecraft program of another release")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        scratch, other = Path(folder), None
        if arguments.beside:  # it must not import this release
            other = Release((arguments.beside,), scratch / "other", {"PYTHONPATH": ""})
        ours = Release((sys.executable, "-m", "nichecraft"), scratch / "ours", {})
        bench = Bench(scratch, ours, other)
        rows = (
            (job, seconds, beside or "", beside / seconds if beside else "")
            for name in arguments.cases
            for job, seconds, beside in cases[name](bench)
        )
        harness.print_table(["Whole command", "CPU s", "Beside", "Times as fast"], rows)


if __name__ == "__main__":
    main()
