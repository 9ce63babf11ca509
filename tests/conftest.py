import gc
import json
import os
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
import rasterio
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("NICHECRAFT_SHARED", Path(__file__).parents[2] / "shared"))
REFERENCE_SPECIES = ["nsw01", "awt01", "sa02", "nsw09", "nz02", "can02"]


def pytest_collection_finish():
    gc.freeze()  # spares searching every module and test for garbage, again and again


@pytest.fixture(scope="session")
def shared():
    """The folder of reference outputs and public data, which is not part of the project."""
    if not SHARED.is_dir():
        reason = f"needs the reference data in {SHARED} (or set NICHECRAFT_SHARED)"
        (pytest.fail if os.environ.get("NICHECRAFT_NO_SKIPS") else pytest.skip)(reason)
    return SHARED


@pytest.fixture(scope="session", params=REFERENCE_SPECIES)
def reference(request, shared):
    """One species' training and test rows, with what the established programs made of them."""
    folder = shared / "reference" / request.param
    train, test, predictions = (
        pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)
        for name in ("train", "test", "predictions")
    )
    names = [name for name in test.columns if name not in ("occ", "x", "y")]
    return SimpleNamespace(
        name=request.param,
        folder=folder,
        train=train,
        test=test,
        X=train.select(names),
        y=train["occ"].to_numpy(),
        X_test=test.select(names),
        y_test=test["occ"].to_numpy(),
        categorical=[name for name in names if name in ("age", "toxicats", "ontveg")],
        predictions=predictions,
        fits=json.loads((folder / "fits.json").read_text()),
    )


@pytest.fixture(scope="session")
def write_raster():
    def write(path, values, left=10.0, top=50.0, cell=0.1, crs="EPSG:4326", **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        profile = {"transform": rasterio.Affine(cell, 0, left, 0, -cell, top)} | options
        height, width = values.shape
        with rasterio.open(
            path, "w", "GTiff", width, height, 1, crs, dtype=values.dtype, **profile
        ) as dataset:
            dataset.write(values, 1)
        return path

    return write


@pytest.fixture(scope="session")
def world():
    from nichecraft.simulate import virtual_world

    return virtual_world(size=60, species=6, observers=20, records=1500, seed=3)


@pytest.fixture(scope="session")
def files(world, tmp_path_factory):
    """The simulated world as a user's files. Tests read them, and never change them."""
    folder = tmp_path_factory.mktemp("world")
    world.write(folder / "records.csv", folder / "env")
    world.survey(300).write_csv(folder / "survey.csv")
    return SimpleNamespace(
        records=folder / "records.csv", env=folder / "env", survey=folder / "survey.csv"
    )


@pytest.fixture
def study(world, files, tmp_path):
    """A quick study of one species, with the others as its target group."""
    from nichecraft import Study

    return Study(
        records=files.records,
        predictors=files.env,
        species=world.species[0],
        models="maxent",
        bias="tgob",
        workers=1,
        out=tmp_path / "out",
    )


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process, and returns its exit code and all that it printed."""
    from nichecraft.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["nichecraft", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed, code = "".join(capsys.readouterr()), ended.value.code
        return (1, printed + code) if isinstance(code, str) else (code or 0, printed)

    return run
