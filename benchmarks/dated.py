"""Layers that change with time.

python benchmarks/dated.py truth         the latest map against the truth, and the layers' mean
python benchmarks/dated.py chance [N]    species with no preferences, while effort and a layer rise
python benchmarks/dated.py large FOLDER  40 years of 12 layers on 25 million cells, beside terra
"""

from harness import RSCRIPT, cpu_seconds, nichecraft_usage, print_table, rscript  # isort: skip

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import rasterio
from scipy.ndimage import zoom

import nichecraft
from nichecraft.fitting.null_model import shift_test
from nichecraft.geo.grid import Grid
from nichecraft.metrics.discrimination import spearman
from nichecraft.predictors.alignment import affine_of
from nichecraft.sampling.comparison import scoring_rows
from nichecraft.simulate import clustered_species, virtual_history
from nichecraft.simulate.landscape import random_field
from nichecraft.stages.prepare.cases import cases_of
from nichecraft.stages.prepare.species import Common, Prepared
from nichecraft.stages.read.inputs import read_inputs

NAME = "Virtual species"
RISING = np.geomspace(1, 10, 20)[:, None]
LARGE = Grid("EPSG:4326", 0.0, 55.0, 0.002, 0.002, 5000, 5000)
LAYERS, YEARS, RECORDS = 12, 40, 100_000


def truth() -> None:
    def row(seed: int) -> tuple[object, ...]:
        history = virtual_history(seed=seed)
        true = history.suitability()
        records = history.records(true * RISING, 500, seed=seed)
        mean = np.mean([one.values for one in history.landscapes], axis=0)
        with TemporaryDirectory() as folder:
            history.write(Path(folder, "dated"))
            replace(history.landscapes[0], values=mean).write(Path(folder, "predictors"))
            runs = (
                nichecraft.run(records, workers=1, progress=False, **{how: Path(folder, how)})
                for how in ("dated", "predictors")
            )
            maps = [one[NAME].map("current").values.ravel() for one in runs]
        return seed, *(spearman(mapped, true[-1]) for mapped in maps)

    print_table(["Landscape", "Dated layers", "Their mean"], map(row, range(10)))


def chance(count: int = 200) -> None:
    """The run's own test. A run also asks for an AUC above 0.5, so it passes no more than these."""
    kinds = ("Scattered", "Clustered", "Effort moves, with a target group", "A true niche")
    passed = dict.fromkeys(kinds, 0)
    for seed in range(count):
        history = virtual_history(40, seed=seed)
        land = history.landscapes[0]
        across = np.arange(land.grid.size) % land.grid.width / land.grid.width
        moving = RISING * np.exp(-(((across - np.linspace(0, 1, 20)[:, None]) / 0.3) ** 2))
        patches = clustered_species(land, smoothness=3, seed=seed)
        intensities = np.ones_like(patches), patches, moving / RISING, history.suitability()
        with TemporaryDirectory() as folder:
            history.write(layers := Path(folder, "layers"))
            for kind, intensity in zip(kinds, intensities, strict=True):
                records = history.records(RISING * intensity, 200, seed=seed)
                if "group" in kind:
                    others = (history.records(moving, 400, f"Aus {c}us", seed) for c in "bcdef")
                    records = pl.concat([records, *others])
                records.write_csv(file := Path(folder, "records.csv"))
                study = nichecraft.Study(records=file, dated=layers, species=NAME)
                inputs = read_inputs(study)
                species = cases_of(study, inputs)[0].species
                evidence = Prepared.of(Common.of(study, inputs), species).evidence
                passed[kind] += shift_test(evidence, scoring_rows(evidence), seed=seed).is_passed
    print_table(["Species", f"Beat chance, of {count}"], passed.items())


def _series(folder: Path, years: int, **options: object) -> Path:
    """Twelve real files. Each year links to all of them under other names, to spare the disk."""
    files = [folder / ".files" / f"{number}.tif" for number in range(LAYERS)]
    if not files[-1].exists():
        files[0].parent.mkdir(parents=True, exist_ok=True)
        profile = LARGE.width, LARGE.height, 1, LARGE.crs, affine_of(LARGE), "float32", np.nan
        for number, path in enumerate(files):
            rng = np.random.default_rng(number)
            field = zoom(random_field(500, 500, 20, rng), (1, 10), order=1).repeat(10, axis=0)
            field = field + 0.05 * rng.standard_normal(field.shape, np.float32)
            with rasterio.open(path, "w", "GTiff", *profile, tiled=True, **options) as file:
                file.write(field.round(2), 1)
        for year in range(years):
            for number in range(LAYERS):
                link = folder / f"layer{chr(97 + number)}_{1981 + year}.tif"
                link.hardlink_to(files[(number + year) % LAYERS])
    return folder


def _records(path: Path, years: int) -> pl.DataFrame:
    """Evenly over the grid, so that they touch nearly every block of every file."""
    rng, count = np.random.default_rng(0), RECORDS * years // YEARS
    longitude, latitude = LARGE.centres(rng.integers(LARGE.size, size=count))
    year = 1981 + rng.integers(years, size=count)
    records = pl.DataFrame({"longitude": longitude, "latitude": latitude, "year": year})
    records.with_columns(species=pl.lit(NAME)).write_csv(path)
    return records


def large(folder: Path) -> None:
    def row(title: str, years: int, **options: object) -> tuple[object, ...]:
        layers, file = _series(folder / title, years, **options), folder / f"{title}.csv"
        records, found = _records(file, years), []

        opening = cpu_seconds(lambda: found.append(nichecraft.read_predictors(dated=layers)))
        seconds = cpu_seconds(lambda: found.append(found[0].extract(*records)))
        printed = rscript("terra_dated.R", layers, file, folder / "terra", program=RSCRIPT)
        terra_opening, terra = map(float, printed.split())
        theirs = np.fromfile(folder / "terra", np.float32).reshape(LAYERS, -1).T
        np.testing.assert_array_equal(found[1], theirs)
        return title, years, len(records), opening, terra_opening, seconds, terra, terra / seconds

    rows = row("uncompressed", YEARS), row("deflate", 4, compress="deflate", zlevel=1)
    times = ["Opening (s)", "terra's", "Extracting (s)", "terra's", "Times as fast"]
    print_table(["Files", "Years", "Records", *times], rows)
    with TemporaryDirectory(dir=folder) as out:
        inputs = folder / "uncompressed.csv", "--dated", folder / "uncompressed"
        print(nichecraft_usage("run", *inputs, "--out", out, "--workers", 1))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["truth"]:
            truth()
        case ["chance", *count]:
            chance(*map(int, count))
        case ["large", folder]:
            large(Path(folder))
        case _:
            sys.exit(__doc__)
