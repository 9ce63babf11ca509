"""Time every feature through the library, the command line and the app, with peak memory.

    python benchmarks/features.py [--only maps,audit] [--faces library,command,app]

Each feature runs on a small and a large simulated study that nothing was tuned on; the large one
has ten times the cells and the records. Times are on one worker.
  library  CPU seconds of a second call in a process that has already made one
  command  CPU seconds of the whole process, with compiled kernels on disk
  app      wall seconds from pressing the button until the job has ended
  cold     the command on the small study with no compiled kernels, which adds the same at any size
"""

import harness  # isort: skip

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import nichecraft
from nichecraft.simulate import virtual_world

MAXENT = {"models": "maxent"}
EXTRAS = ["mess", "mod", "clamping", "spread"]
FEATURES = {
    "extract": ("extract", {}),
    "default": ("run", {}),
    "maxent": ("run", MAXENT),
    "predict": ("predict", {}),
    "models": ("run", {"models": "glm,lasso,gam,mars,brt,rf,rf_shallow,gp,nnet", "bias": "tgob"}),
    "tuning": ("run", {"models": "maxent_spatial", "bias": "tgob"}),
    "thinning": ("run", MAXENT | {"thinning": "moran", "sampling": "kmeans"}),
    "corrections": ("run", MAXENT | {"evaluation": {"corrections": True}}),
    "preparation": (
        "run",
        MAXENT | {"collinearity": "pca", "constraint": "ker", "partition": "block_search"},
    ),
    "outliers": ("run", MAXENT | {"outliers": {"find": True}}),
    "maps": (
        "run",
        {
            "models": "maxent,glm",
            "maps": {"extras": EXTRAS, "richness": True},
            "overprediction": "obr",
        },
    ),
    "shape": ("run", MAXENT | {"maps": {"extras": ["shape"]}}),
    "scenarios": ("run", {}),
    "fitted_survey": ("run", {}),
    "occupancy": ("run", {"models": "occupancy"}),
    "richness": ("run", MAXENT | {"species": [], "maps": {"richness": True}}),
    "next_sites": ("run", {"next_sites": 30}),
    "figures": ("figures", {}),
    "audit": ("audit", {}),
    "compare": ("compare", {"models": "maxent,glm,extra_trees", "bias": "tgob"}),
}
FUTURES = [
    f"{model}_{pathway}_{period}"
    for model in ("MIROC6", "CanESM5", "EC-Earth3")
    for pathway in ("ssp245", "ssp585")
    for period in ("2041-2060", "2081-2100")
]
VISITS = ["2021-05-01", "2021-05-15", "2021-06-01"]
SIZES = {"small": (160, 2_000), "large": (506, 20_000)}


def write_study(folder: Path, size: int, records: int) -> nichecraft.Study:
    world = virtual_world(
        size=size, layers=8, species=10, records=records, imprecise_share=0.1, seed=77
    )
    world.write(folder / "records.csv", folder / "env")
    replace(world.landscape, values=world.landscape.values * 1.05).write(folder / "later")
    for number, future in enumerate(FUTURES, start=1):
        warmer = world.landscape.values * (1 + 0.01 * number)
        replace(world.landscape, values=warmer).write(folder / "futures" / future)
    survey = world.survey(records // 10).select("longitude", "latitude", found=world.species[4])
    survey.with_columns(species=pl.lit(world.species[4])).write_csv(folder / "survey.csv")
    is_seen = pl.Series(np.random.default_rng(0).random(3 * len(survey)) < 0.5)
    visits = survey.join(pl.DataFrame({"date": VISITS}), how="cross")
    visits.with_columns(pl.col("found") * is_seen).write_csv(folder / "visits.csv")
    study = nichecraft.Study(
        records=folder / "records.csv",
        predictors=folder / "env",
        species=world.species[4],
        workers=1,
    )
    nichecraft.run(study, folder / "fitted", progress=False)
    return study


def files_for(feature: str, folder: Path) -> dict[str, object]:
    return {
        "maps": {"scenarios": {"later": folder / "later"}},
        "scenarios": {"scenarios": folder / "futures"},
        "fitted_survey": {"fit_survey": folder / "survey.csv"},
        "occupancy": {"records": folder / "visits.csv", "response": "found", "species": []},
    }.get(feature, {})


def through_library(verb: str, file: Path) -> float:
    fitted, outs = file.parents[1] / "fitted", iter(("first", "second"))

    def call() -> None:
        out = file.parent / next(outs)
        if verb == "predict":
            nichecraft.predict(fitted, file.parents[1] / "later", out, workers=1)
        elif verb == "figures":
            nichecraft.Results.load(fitted).figures(out)
        else:
            getattr(nichecraft, verb)(file, out)

    call()
    return harness.cpu_seconds(call)


def through_command(verb: str, file: Path, out: str, **variables: object) -> harness.Usage:
    fitted = file.parents[1] / "fitted"
    source = {
        "predict": [fitted, "--predictors", file.parents[1] / "later", "--workers", 1],
        "figures": [fitted],
    }.get(verb, [file])
    return harness.nichecraft_usage(verb, *source, "--out", file.parent / out, **variables)


def through_app(verb: str, file: Path) -> float | str:
    if verb not in ("run", "audit"):
        return ""
    command = [sys.executable, "-m", "nichecraft", "app", file.parent, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().split()[-1]
        try:
            with httpx.Client(
                base_url=url.partition("/?")[0], trust_env=False, timeout=120
            ) as client:
                client.get(url)
                project = (
                    client.post("/open", data={"folder": str(file.parent)})
                    .headers["HX-Redirect"]
                    .rpartition("/")[0]
                )
                step = f"{project}/{'results' if verb == 'run' else verb}"
                form = client.get(step).text.partition('<form id="settings"')[2]
                revision = form.partition('data-revision="')[2].partition('"')[0]
                start = time.perf_counter()
                client.post(f"{step}/{verb}", headers={"Revision": revision}).raise_for_status()
                while "/job/cancel" in client.get(f"{project}/job").text:
                    time.sleep(0.1)
                seconds = time.perf_counter() - start
        finally:
            server.terminate()
    if not (file.parent / "report.html").exists():
        raise RuntimeError(f"the app's {verb} wrote no report")
    return seconds


def timings(scratch: Path, names: list[str], faces: list[str]) -> Iterator[tuple]:
    for size, (side, records) in SIZES.items():
        study = write_study(scratch / size, side, records)
        for name in names:
            (verb, settings), file = FEATURES[name], scratch / size / name / "study.toml"
            study.changed(**settings, **files_for(name, scratch / size)).save(file)
            library = through_library(verb, file) if "library" in faces else ""
            usage = through_command(verb, file, "warm") if "command" in faces else ("", "", "")
            app = through_app(verb, file) if "app" in faces else ""
            cold = ""
            if "cold" in faces and size == "small":
                cold = through_command(
                    verb, file, "cold", NUMBA_CACHE_DIR=file.parent / "kernels"
                ).cpu_s
            yield name, size, library, usage[1], app, cold, usage[2]
            shutil.rmtree(file.parent)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", default=",".join(FEATURES))
    parser.add_argument("--faces", default="library,command,app,cold")
    arguments = parser.parse_args()
    header = ["feature", "study", "library s", "command s", "app s", "cold s", "command's peak MB"]
    with tempfile.TemporaryDirectory() as scratch:
        harness.print_table(
            header, timings(Path(scratch), arguments.only.split(","), arguments.faces.split(","))
        )


if __name__ == "__main__":
    main()
