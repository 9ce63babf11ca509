"""Time every feature through the library, the command line and the app, with peak memory.

    python benchmarks/features.py [--only maps,audit] [--faces library,command,app]

Each feature runs on a small and a large simulated study that nothing was tuned on; the large one
has ten times the cells and the records. Times are wall seconds on one worker.
  library  a second call in a process that has already made one
  command  the whole process, with compiled kernels on disk
  app      from pressing the button until the job has ended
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
    "audit": ("audit", {}),
    "compare": ("compare", {"models": "maxent,glm,extra_trees", "bias": "tgob"}),
}
SIZES = {"small": (160, 2_000), "large": (506, 20_000)}


def write_study(folder: Path, size: int, records: int) -> nichecraft.Study:
    world = virtual_world(
        size=size, layers=8, species=10, records=records, imprecise_share=0.1, seed=77
    )
    world.write(folder / "records.csv", folder / "env")
    replace(world.landscape, values=world.landscape.values * 1.05).write(folder / "later")
    study = nichecraft.Study(
        records=folder / "records.csv",
        predictors=folder / "env",
        species=world.species[4],
        workers=1,
    )
    nichecraft.run(study, folder / "fitted", progress=False)
    return study


def through_library(verb: str, file: Path) -> float:
    seconds = 0.0
    for attempt in ("first", "second"):
        start, out = time.perf_counter(), file.parent / attempt
        if verb == "predict":
            nichecraft.predict(
                file.parents[1] / "fitted", file.parents[1] / "later", out, workers=1
            )
        else:
            getattr(nichecraft, verb)(file, out)
        seconds = time.perf_counter() - start
    return seconds


def through_command(verb: str, file: Path, out: str, **variables: object) -> harness.Usage:
    source = (
        [file.parents[1] / "fitted", "--predictors", file.parents[1] / "later", "--workers", 1]
        if verb == "predict"
        else [file]
    )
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
                start = time.perf_counter()
                client.post(f"{project}/{'results' if verb == 'run' else verb}/{verb}")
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
            scenarios = {"later": scratch / size / "later"} if name == "maps" else {}
            study.changed(**settings, scenarios=scenarios).save(file)
            library = through_library(verb, file) if "library" in faces else ""
            usage = through_command(verb, file, "warm") if "command" in faces else ("", "", "")
            app = through_app(verb, file) if "app" in faces else ""
            cold = ""
            if "cold" in faces and size == "small":
                cold = through_command(
                    verb, file, "cold", NUMBA_CACHE_DIR=file.parent / "kernels"
                ).wall_s
            yield name, size, library, usage[0], app, cold, usage[2]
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
