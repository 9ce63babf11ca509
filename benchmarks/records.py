"""Reading and cleaning a large GBIF download, beside polars reading only the columns we use.

python benchmarks/records.py [ROWS]

The file (5 GB for the default 10 million rows) is written to a temporary folder and deleted.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SHARED, cpu_seconds, print_table  # isort: skip

import numpy as np
import polars as pl

from nichecraft.geo.outlines import country_at, country_number
from nichecraft.records import Cleaning, Reading, clean_records, read_records
from nichecraft.records.columns import assign_roles

SPECIES, OBSERVERS, DATASETS, BATCH = 5000, 200_000, 1000, 250_000
COUNTRIES = ["DE", "FR", "ES", "SE", "PL", "GB", "IT", "NO", "FI", "CZ", "AT", "RO", "UA"]


def write_download(path: Path, rows: int) -> None:
    """Records over Europe, each at its own place and one in twenty at sea, in all 50 columns."""
    sample = SHARED / "inputs/occurrences/gbif_simple.csv"
    template = pl.read_csv(sample, separator="\t", quote_char=None, infer_schema=False)
    rng = np.random.default_rng(0)
    codes = {country_number(code): code for code in COUNTRIES}
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    names = pl.Series([f"Genus {''.join(rng.choice(letters, 9))}" for _ in range(SPECIES)])

    def skewed(most: int, size: int) -> pl.Series:
        return pl.Series((most * rng.random(size) ** 4).astype(int))

    with path.open("wb") as file:
        for start in range(0, rows, BATCH):
            size = min(BATCH, rows - start)
            x, y = rng.uniform(-9, 30, 3 * size).round(5), rng.uniform(37, 66, 3 * size).round(5)
            country = country_at(x, y)
            chosen = np.flatnonzero((country >= 0) | (rng.random(3 * size) < 0.08))[:size]
            moment = pl.Series(rng.integers(0, 1.7e9, size) * 1000).cast(pl.Datetime("ms"))
            template[rng.integers(0, len(template), size)].with_columns(
                gbifID=pl.int_range(start, start + size) + 4_000_000_000,
                datasetKey="48f88eef-d8b8-5b74-8c6b-"
                + skewed(DATASETS, size).cast(str).str.zfill(12),
                occurrenceID=pl.format("https://example.org/observations/{}", pl.int_range(size)),
                species=names.gather(skewed(SPECIES, size)),
                decimalLongitude=x[chosen],
                decimalLatitude=y[chosen],
                countryCode=pl.Series(country[chosen]).replace_strict(codes, default="DK"),
                eventDate=moment.dt.strftime("%Y-%m-%dT%H:%M:%S"),
                recordedBy="Observer number " + skewed(OBSERVERS, size).cast(str),
            ).write_csv(file, separator="\t", quote_style="never", include_header=not start)


def polars_alone(path: Path) -> None:
    rows = pl.scan_csv(path, separator="\t", quote_char=None, infer_schema_length=10_000)
    used = set(assign_roles(rows.collect_schema().names(), Reading()).values()) - {"genus"}
    rows.select(used).collect()


def read_and_clean(path: Path) -> None:
    clean_records(read_records(path), Cleaning(gazetteers=SHARED / "data/gazetteers"))


def measured(job: str, path: Path) -> list[float]:
    """CPU seconds and peak gigabytes of a job in a process of its own."""
    printed = subprocess.check_output([sys.executable, __file__, job, str(path)], text=True)
    return [float(figure) for figure in printed.split()]


if __name__ == "__main__" and len(sys.argv) == 3:
    seconds = cpu_seconds(lambda: globals()[sys.argv[1]](Path(sys.argv[2])))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(seconds, peak / 1e9 * (1 if sys.platform == "darwin" else 1024))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        download = Path(folder) / "download.csv"
        write_download(download, int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
        peer, ours = (measured(job, download) for job in ("polars_alone", "read_and_clean"))
    print_table(
        ["Job", "CPU seconds", "Peak GB", "Time against polars"],
        [["polars, used columns", *peer, 1.0], ["read and clean", *ours, ours[0] / peer[0]]],
    )
