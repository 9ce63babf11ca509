"""CPU time of maps and extraction on 25 million cells and 12 float32 layers, on one thread.

    NICHECRAFT_RSCRIPT=... python benchmarks/rasters.py SCRATCH

Each timing reads the layers from files and writes its result, with libraries already imported.
Ours is `nichecraft.predict` with Maxent: a cloud-optimised GeoTIFF, and a second one of novel
conditions. They are uncompressed unless the row says otherwise, and elapid's map is compressed.
The time of a peer that is marked "on a part" is extrapolated: dismo's from a fiftieth of the cells,
and elapid's extraction from one point in 500.
"""

import harness  # isort: skip

import argparse
import shutil
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import elapid
import geopandas
import numpy as np
import polars as pl
import rasterio
import rasterio.shutil

import nichecraft
from nichecraft.geo.grid import Grid
from nichecraft.simulate import virtual_landscape, virtual_species

PART = 50


def prepare(scratch: Path) -> None:
    grid = Grid("EPSG:4326", 10, 50, 0.002, 0.002, 5000, 5000)
    landscape = virtual_landscape(layers=12, smoothness=(20, 200), grid=grid, seed=5)
    landscape.write(scratch / "plain")
    strip = replace(grid, height=grid.height // PART)
    replace(landscape, grid=strip, values=landscape.values[:, : strip.height]).write(
        scratch / "part"
    )
    (scratch / "compressed").mkdir()
    for file in (scratch / "plain").iterdir():
        rasterio.shutil.copy(
            file,
            scratch / "compressed" / file.name,
            tiled=True,
            compress="deflate",
            zlevel=1,
            predictor=3,
        )
    coarse = replace(landscape, grid=grid.coarsen(10), values=landscape.values[:, ::10, ::10])
    chance = virtual_species(coarse)[0].astype(float)
    longitude, latitude = coarse.grid.centres(
        np.random.default_rng(0).choice(len(chance), 300, p=chance / chance.sum())
    )
    records = pl.DataFrame({"longitude": longitude, "latitude": latitude})
    nichecraft.run(
        records,
        scratch / "run",
        predictors=scratch / "plain",
        models="maxent",
        maps={"models": "none"},
    )


def only_read_and_write(folder: Path, out: Path) -> None:
    sources = [rasterio.open(file) for file in sorted(folder.iterdir())]
    with rasterio.open(out, "w", **sources[0].profile, zlevel=1, predictor=3) as target:
        for _, window in sources[0].block_windows():
            target.write(
                [source.read(1, window=window) for source in sources][-1], 1, window=window
            )


def timings(scratch: Path) -> Iterator[tuple]:
    def predict(layers: str, **maps: object) -> float:
        def work() -> None:
            nichecraft.predict(
                scratch / "run",
                scratch / layers,
                scratch / "maps",
                overwrite=True,
                workers=1,
                maps=maps,
            )

        return harness.cpu_seconds(work, 3)

    def row(job: str, ours: float, peer: str, theirs: float) -> tuple:
        return job, ours, peer, theirs, theirs / ours

    predictors = nichecraft.read_predictors(scratch / "plain")
    files = [str(file) for file in predictors.files]
    reference = nichecraft.SavedModel.load(next((scratch / "run").rglob("*.safetensors"))).reference
    peer = elapid.MaxentModel(n_cpus=1).fit(reference, np.arange(len(reference)) < 300)
    theirs = harness.cpu_seconds(
        lambda: elapid.apply_model_to_rasters(peer, files, str(scratch / "elapid.tif"), quiet=True)
    )
    yield row("Maxent map", predict("plain"), "elapid", theirs)
    yield row(
        "Maxent map, compressed output", predict("plain", compress="always"), "elapid", theirs
    )
    floor = harness.cpu_seconds(
        lambda: only_read_and_write(scratch / "compressed", scratch / "copy.tif")
    )
    yield row(
        "Maxent map, compressed layers", predict("compressed"), "only reading and writing", floor
    )

    pl.DataFrame(reference, list(predictors.names)).write_csv(scratch / "reference.csv")
    dismo = float(
        harness.rscript(
            "rasters.R",
            "mess",
            scratch / "part",
            scratch / "reference.csv",
            program=harness.RSCRIPT,
        )
    )
    yield row(
        "Maxent and MESS maps",
        predict("plain", extras=["mess"]),
        "dismo's MESS, on a part",
        PART * dismo,
    )

    x, y = np.random.default_rng(0).uniform((10, 40), (20, 50), (10**6, 2)).T
    ours = harness.cpu_seconds(
        lambda: nichecraft.read_predictors(scratch / "plain").extract(x, y), 3
    )
    pl.DataFrame({"x": x, "y": y}).write_csv(scratch / "points.csv")
    yield row(
        "extraction at a million points",
        ours,
        "terra",
        float(harness.rscript("rasters.R", "extract", scratch / "plain", scratch / "points.csv")),
    )
    some = geopandas.GeoSeries(geopandas.points_from_xy(x[:: PART * 10], y[:: PART * 10]), crs=4326)
    yield row(
        "extraction at a million points",
        ours,
        "elapid, on a part",
        PART * 10 * harness.cpu_seconds(lambda: elapid.annotate(some, files, quiet=True)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scratch", type=Path, help="a folder with 3 GB free; it is reused if it exists"
    )
    scratch = parser.parse_args().scratch
    warnings.simplefilter("ignore")
    if not (scratch / "run").exists():
        prepare(scratch)
    harness.print_table(["job", "nichecraft s", "peer", "peer s", "ratio"], timings(scratch))
    shutil.rmtree(scratch / "maps")
    usage = harness.nichecraft_usage(
        "predict",
        scratch / "run",
        "--predictors",
        scratch / "plain",
        "--out",
        scratch / "maps",
        "--workers",
        1,
    )
    print(f"\nThe Maxent map as a whole command: {usage.cpu_s:.1f} CPU s, {usage.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
