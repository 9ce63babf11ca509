"""CPU time of one species' audit beside five fits of it by maxent.jar.

full audit  `nichecraft audit` as a whole process: start, reading, every refit and the report
quick       the checks that open a run's report, on the prepared species
maxent.jar  five processes on the same sites and background, without plots or pictures
"""

import harness  # isort: skip

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import polars as pl
from maxent_fit import jar_seconds

import nichecraft
from nichecraft.diagnostics import quick_findings

DATA = harness.SHARED / "data"
STUDIES = {
    "Bradypus variegatus": ("bradypus/bradypus.csv", "bradypus/env", ["biome"]),
    "Solanum acaule": ("acaule/acaule.csv", "worldclim_10m", []),
    "Bombus lapidarius": (
        "sweden_observers/bumblebees.tsv",
        "sweden_observers/env",
        ["land_class"],
    ),
}


def timings(jar: Path, folder: Path) -> Iterator[tuple]:
    for name, (records, layers, factors) in STUDIES.items():
        settings = {"predictors": DATA / layers, "categorical": factors, "species": name}
        with patch("nichecraft.commands.audit.full_findings", wraps=quick_findings) as seen:
            nichecraft.audit(DATA / records, folder / name, workers=1, progress=False, **settings)
        subject, auditing = seen.call_args.args
        quick = harness.cpu_seconds(lambda: quick_findings(subject, auditing), 3)  # noqa: B023

        command = [sys.executable, "-m", "nichecraft", "audit", DATA / records, "--workers", "1"]
        command += ["--predictors", DATA / layers, "--species", name, "--out", folder / f"{name} 2"]
        command += [word for factor in factors for word in ("--categorical", factor)]
        full = harness.cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))  # noqa: B023

        evidence = subject.evidence
        tables = [
            pl.DataFrame(rows.X, list(evidence.variables.names), orient="row")
            for rows in (evidence.records.one_per_site(), evidence.background)
        ]
        java = sum(jar_seconds(jar, *tables, factors) for _ in range(5))
        yield name, len(tables[0]), quick, full, java, java / full


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jar", type=Path, help="the path of maxent.jar")
    header = ["species", "sites", "quick s", "full audit s", "5 maxent.jar fits s", "ratio"]
    with tempfile.TemporaryDirectory() as folder:
        harness.print_table(header, timings(parser.parse_args().jar, Path(folder)))


if __name__ == "__main__":
    main()
