"""Writing a cloud-optimised GeoTIFF that is in memory: our writer beside GDAL's COG driver.

    python benchmarks/writing.py

Both deflate with the floating-point predictor, and average their overviews. GDAL has its quickest
level, and is not charged for reading the file back, which it would need to notice a full disk.
"""

import harness  # isort: skip

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import rasterio

from nichecraft.geo.grid import Grid
from nichecraft.maps.tiles import Output, write_map
from nichecraft.predictors.alignment import affine_of
from nichecraft.simulate.landscape import random_field


def by_gdal(path: Path, grid: Grid, values: np.ndarray) -> None:
    profile = grid.width, grid.height, 1, grid.crs, affine_of(grid), "float32", np.nan
    options = {"compress": "DEFLATE", "level": 1, "predictor": "YES", "resampling": "AVERAGE"}
    with (
        rasterio.Env(COG_TMP_COMPRESSION="NONE"),
        rasterio.open(path, "w", "COG", *profile, **options) as file,
    ):
        file.write(values, 1)


def by_us(path: Path, grid: Grid, values: np.ndarray) -> None:
    write_map(Output(path, "suitability"), grid, values)


def row(folder: Path, height: int, width: int, repeats: int) -> list:
    grid = Grid("EPSG:4326", 10, 50, 0.002, 0.002, height, width)
    field = random_field(height, width, width / 50, np.random.default_rng(0))
    values, found = (1 / (1 + np.exp(-2 * field))).astype(np.float32), []
    for write in (by_gdal, by_us):
        path = folder / f"{write.__name__}.tif"
        seconds = harness.cpu_seconds(partial(write, path, grid, values), repeats)
        found += [1000 * seconds, path.stat().st_size / 1e6]
    return [f"{grid.size:,}", *found, found[0] / found[2]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        harness.print_table(
            ["Cells", "GDAL, ms", "MB", "Ours, ms", "MB", "Times as fast"],
            (row(Path(scratch), *size) for size in ((82, 115, 31), (5000, 5000, 3))),
        )
