"""One map, drawn by one thread, by several, and by the workers of a cluster."""

import os
import signal
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import rasterio

import nichecraft
from nichecraft.files import checksum
from nichecraft.maps import tiles
from nichecraft.predictors.alignment import affine_of
from nichecraft.simulate import virtual_landscape

BANDS = 4


def results_in(folder):
    files = (path for path in (folder / "2_Outputs").rglob("*") if path.is_file())
    return {path.relative_to(folder): checksum(path) for path in files}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A narrow landscape of several bands, with a class that training never saw in two of them."""
    folder = tmp_path_factory.mktemp("alone")
    grid = replace(virtual_landscape(8, 1).grid, cell_width=0.01, cell_height=0.01)
    grid = replace(grid, height=512 * BANDS - 99, width=31)
    landscape = virtual_landscape(layers=2, grid=grid, seed=1)
    rng = np.random.default_rng(0)
    soil = rng.integers(1, 3, (grid.height, grid.width)).astype(np.float32)
    profile = {"crs": grid.crs, "transform": affine_of(grid), "dtype": "float32"}
    for name in ("today", "later"):
        landscape.write(folder / name)
        path = folder / name / "soil.tif"
        with rasterio.open(path, "w", "GTiff", grid.width, grid.height, 1, **profile) as file:
            file.write(soil, 1)
        soil[5], soil[-5] = 7, 8
        landscape.values[0] += 0.5
    niche = np.exp(-landscape.standardised[1])
    cells = rng.choice(grid.size, 80, p=niche / niche.sum())
    pl.DataFrame(grid.centres(cells), ["longitude", "latitude"]).write_csv(folder / "records.csv")
    study = nichecraft.Study(
        records=folder / "records.csv",
        predictors=folder / "today",
        scenarios={"later": folder / "later"},
        categorical=["soil"],
        models="maxent_lq",
        sampling={"count": 500},
        partition={"folds": 3},
        evaluation={"null_test": "never"},
        maps={"extras": ["mess"]},
    )
    results = nichecraft.run(study, folder / "out", workers=1)
    assert any("never saw in training (7, 8)" in notice for notice in results.notices)
    return study, results_in(folder / "out"), results.notices


def test_threads_give_the_same_bytes(alone, tmp_path):
    study, expected, _ = alone
    nichecraft.run(study, tmp_path, workers=3)
    assert results_in(tmp_path) == expected


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_cluster_shares_one_map_and_gives_the_same_bytes(alone, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed", reason='needs pip install ".[cluster]"')
    study, expected, notices = alone
    monkeypatch.setattr(tiles, "_LEAST_CELLS_SPREAD", 0)
    bands_by_map, finish = [], tiles.Draft.finish

    def counting(draft, others=()):
        bands_by_map.append(len(others))
        finish(draft, others)

    monkeypatch.setattr(tiles.Draft, "finish", counting)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victims = list(client.run(os.getpid).values())[:1]

        def progress(stage, share):
            if stage == "Mapping later" and share > 0 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        address = cluster.scheduler_address
        results = nichecraft.run(study, tmp_path, scheduler=address, progress=progress)
    assert not victims and bands_by_map.count(BANDS) == 9
    assert (results_in(tmp_path), results.notices) == (expected, notices)
    assert not list(tmp_path.rglob("*.partial*"))
