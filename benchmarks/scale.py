"""How time and memory grow with cells, records and species, through the command line.

python benchmarks/scale.py SCRATCH [cells] [records] [species] [atlas] [windows]
"""

import harness  # isort: skip

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import rasterio

from nichecraft.geo.grid import Grid
from nichecraft.predictors.alignment import affine_of
from nichecraft.simulate import virtual_landscape, virtual_world


def run(folder: Path, *options: object) -> harness.Usage:
    shutil.rmtree(folder / "out", ignore_errors=True)
    return harness.nichecraft_usage(
        "run",
        folder / "records.csv",
        "--predictors",
        folder / "env",
        "--out",
        folder / "out",
        *options,
    )


def write_repeated(
    folder: Path, grid: Grid, rows: range, columns: range, **options: object
) -> None:
    """Twelve layers that repeat a landscape of 1,024 cells square, over those tiles of a grid."""
    landscape = virtual_landscape(1024, 12, smoothness=(10, 80), seed=9)
    (folder / "env").mkdir(parents=True)
    for name, values in zip(landscape.names, landscape.values, strict=True):
        profile = {
            "crs": grid.crs,
            "transform": affine_of(grid),
            "dtype": "float32",
            "nodata": np.nan,
            "tiled": True,
        }
        with rasterio.open(
            folder / "env" / f"{name}.tif",
            "w",
            "GTiff",
            grid.width,
            grid.height,
            1,
            **profile,
            **options,
        ) as file:
            for row, column in ((row * 1024, column * 1024) for row in rows for column in columns):
                file.write(values, 1, window=((row, row + 1024), (column, column + 1024)))
    warm = np.argwhere(landscape.standardised[0].reshape(1024, -1)[:400, :400] > 0)
    row, column = (
        np.random.default_rng(0).choice(warm, 30) + 1024 * np.array([rows[0], columns[0]]) + 0.5
    ).T
    pl.DataFrame(grid.place_at(row, column), ["longitude", "latitude"]).write_csv(
        folder / "records.csv"
    )


def cells(scratch: Path) -> Iterator[tuple]:
    for high, wide in ((4, 5), (10, 20)):
        grid = Grid("EPSG:4326", 10, 50, 0.001, 0.001, 1024 * high, 1024 * wide)
        write_repeated(scratch / "cells", grid, range(high), range(wide))
        yield (
            f"{grid.size / 1e6:.0f} million cells, Maxent",
            *run(scratch / "cells", "--models", "maxent", "--workers", 1),
        )
        trimmed = "--set", "overprediction.method=obr"
        yield (
            "The same, with overprediction removed",
            *run(scratch / "cells", "--models", "maxent", "--workers", 1, *trimmed),
        )
        shutil.rmtree(scratch / "cells")


def windows(scratch: Path) -> Iterator[tuple]:
    """Reading all 933 million cells of each layer would take about a minute, even empty."""
    grid = Grid("EPSG:4326", -180, 90, 1 / 120, 1 / 120, 21600, 43200)
    write_repeated(
        scratch / "globe", grid, range(4, 6), range(22, 24), compress="deflate", sparse_ok=True
    )
    yield (
        "30 records, global 30-second layers, mapped in their area",
        *run(scratch / "globe", "--set", "maps.extent=area", "--workers", 1),
    )
    shutil.rmtree(scratch / "globe")


def study(scratch: Path, species: int, records: int, size: int = 300) -> Path:
    folder = scratch / f"{species}_{records}"
    if not folder.exists():
        world = virtual_world(
            size=size, layers=8, species=species, observers=200, records=records, seed=11
        )
        world.write(folder / "records.csv", folder / "env")
    return folder


def records(scratch: Path) -> Iterator[tuple]:
    for count in (20_000, 200_000):
        yield f"{count:,} records of 10 species", *run(study(scratch, 10, count), "--workers", 1)


def species(scratch: Path) -> Iterator[tuple]:
    for count in (10, 100):
        yield (
            f"{count} species of 500 records",
            *run(study(scratch, count, 500 * count), "--workers", 1),
        )
    yield "100 species, two workers", *run(study(scratch, 100, 50_000), "--workers", 2)


def atlas(scratch: Path) -> Iterator[tuple]:
    yield (
        "500 species from a million records, two workers",
        *run(study(scratch, 500, 10**6), "--workers", 2),
    )


def main() -> None:
    jobs = {job.__name__: job for job in (cells, windows, records, species, atlas)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder with 15 GB free")
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    arguments = parser.parse_args()
    rows = (row for name in arguments.jobs for row in jobs[name](arguments.scratch))
    harness.print_table(["job", "wall s", "CPU s", "peak MB of one process"], rows)


if __name__ == "__main__":
    main()
