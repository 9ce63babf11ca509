"""What the benchmarks share. Import it first: it holds every library to one thread."""

import os

for _variable in ("OMP", "OPENBLAS", "MKL", "NUMBA", "GDAL"):
    os.environ[f"{_variable}_NUM_THREADS"] = "1"
os.environ["POLARS_MAX_THREADS"] = "1"

import statistics  # noqa: E402
import subprocess  # noqa: E402
import sys  # noqa: E402
import time  # noqa: E402
from collections.abc import Callable, Iterable, Sequence  # noqa: E402
from pathlib import Path  # noqa: E402
from typing import NamedTuple  # noqa: E402

SHARED = Path(os.environ.get("NICHECRAFT_SHARED", Path(__file__).parents[2] / "shared"))
REFERENCE_SPECIES = ["nsw01", "awt01", "sa02", "nsw09", "nz02", "can02"]
PEERS = Path(__file__).parent / "peers"
# An R that has dismo, gbm and maxnet, if the usual one lacks them.
RSCRIPT = os.environ.get("NICHECRAFT_RSCRIPT", "Rscript")


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median CPU time of `work`, the programs that it starts included."""

    def spent() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    timings = []
    for _ in range(repeats):
        start = spent()
        work()
        timings.append(spent() - start)
    return statistics.median(timings)


def rscript(script: str, *arguments: object, program: str = "Rscript") -> str:
    """Run a script from `peers/` and return what it printed."""
    command = [program, str(PEERS / script), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as the results arrive."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of the largest single process."""


def usage_of(*command: object, **variables: object) -> Usage:
    """Run a program from start to finish, with further environment variables."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    # A child's peak memory starts from its parent's, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024)"
    )
    arguments = [sys.executable, "-c", measure, *map(str, command)]
    printed = subprocess.run(arguments, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return Usage(*map(float, printed.split()))


def nichecraft_usage(*arguments: object, **variables: object) -> Usage:
    return usage_of(sys.executable, "-m", "nichecraft", *arguments, **variables)
