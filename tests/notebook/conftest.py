import hashlib
import shutil

import matplotlib
import pytest
import rasterio
from matplotlib import pyplot

import nichecraft

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def no_figures_left_open():
    pyplot.close("all")  # tests in other folders plot too
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def finished(world, files, tmp_path_factory):
    """The folder of a run of two species and two scenarios. Only the first has a chapter."""
    root, scenarios = tmp_path_factory.mktemp("finished"), {}
    for name, shift in (("a bit warmer", 0.3), ("warmer", 0.8)):
        scenarios[name] = shutil.copytree(files.env, root / name)
        with rasterio.open(min(scenarios[name].glob("*.tif")), "r+") as layer:
            values = layer.read(1)
            layer.write(values + shift * values.std(), 1)
    nichecraft.run(
        files.records,
        root / "out",
        predictors=files.env,
        species=world.species[:2],
        models="maxent_lq,glm",
        scenarios=scenarios,
        maps={"richness": True},
        report={"most_species": 1},
        workers=1,
    )
    return root / "out"


@pytest.fixture
def results(finished):
    return nichecraft.Results.load(finished)


@pytest.fixture
def species(results, world):
    return results[world.species[0]]


@pytest.fixture(scope="session")
def contents():
    def of(folder):
        return {
            path.relative_to(folder): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in folder.rglob("*")
            if path.is_file()
        }

    return of
