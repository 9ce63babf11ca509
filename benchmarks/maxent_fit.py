"""CPU time of one Maxent fit beside maxent.jar and elapid, on NCEAS species.

Every program gets the species' records, all predictors and the 10,000 random background points.
  nichecraft  `Maxent().fit` on a table in memory: checks, sorting and solving; compiled already
  elapid      `MaxentModel().fit` on the same table, with its defaults
  maxent.jar  the whole process on SWD files, with plots, pictures and extra outputs turned off;
              the time of a trivial fit, mostly Java's start, is shown and taken off the ratio
"""

import harness  # isort: skip

import argparse
import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import elapid
import numpy as np
import polars as pl

from nichecraft.models import Maxent

NCEAS = harness.SHARED / "data/nceas"


def jar_seconds(jar: Path, samples: pl.DataFrame, background: pl.DataFrame, factors: list) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("samples", samples), ("background", background)):
            place = pl.int_range(pl.len())
            table.select(
                pl.lit(name).alias("species"), place.alias("x"), place.alias("y"), pl.all()
            ).write_csv(f"{folder}/{name}.csv")
        command = ["java", "-Djava.awt.headless=true", "-XX:ActiveProcessorCount=1", "-jar", jar]
        command += ["-s", f"{folder}/samples.csv", "-e", f"{folder}/background.csv", "-o", folder]
        command += ["autorun", "novisible", "nowarnings", "noplots", "nopictures", "noprefixes"]
        command += [argument for name in factors for argument in ("-t", name)]
        seconds = harness.cpu_seconds(lambda: subprocess.run(command, check=True))
        if not Path(folder, "samples.lambdas").exists():
            raise RuntimeError("maxent.jar wrote no model")
        return seconds


def timings(jar: Path, region: str, about: dict) -> Iterator[tuple]:
    records = pl.read_csv(NCEAS / region / "records.csv", infer_schema_length=None)
    background = pl.read_csv(NCEAS / region / "random_background.csv", infer_schema_length=None)
    names, factors = about["predictors"], about["categorical"]
    by_size = records["species"].value_counts().sort("count", "species")["species"]
    for species in (by_size[len(by_size) // 3], by_size[2 * len(by_size) // 3]):
        found = records.filter(species=species).select(names)
        X = pl.concat([found, background.select(names)], how="vertical_relaxed").to_numpy()
        y = np.repeat([1, 0], [len(found), len(background)])
        columns = [names.index(name) for name in factors]
        ours = harness.cpu_seconds(lambda: Maxent(categorical=columns).fit(X, y), repeats=5)  # noqa: B023
        theirs = harness.cpu_seconds(
            lambda: elapid.MaxentModel(n_cpus=1).fit(X, y, categorical=columns or None)  # noqa: B023
        )
        java = jar_seconds(jar, found, background.select(names), factors)
        yield species, len(found), ours, java, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jar", type=Path, help="the path of maxent.jar")
    jar = parser.parse_args().jar
    warnings.simplefilter("ignore")
    trivial = pl.DataFrame({"a": np.arange(20.0)})
    start_up = jar_seconds(jar, trivial[:5], trivial, [])
    regions = json.loads((NCEAS / "regions.json").read_text())
    rows = [row for region, about in regions.items() for row in timings(jar, region, about)]
    harness.print_table(["species", "presences", "nichecraft s", "maxent.jar s", "elapid s"], rows)
    print(f"\nmaxent.jar's start: {start_up:.2f} s. Geometric mean ratios:")
    print(f"maxent.jar {geometric_mean(row[3] / row[2] for row in rows):.0f}")
    print(f"maxent.jar less its start {geometric_mean((r[3] - start_up) / r[2] for r in rows):.0f}")
    print(f"elapid {geometric_mean(row[4] / row[2] for row in rows):.0f}")


if __name__ == "__main__":
    main()
