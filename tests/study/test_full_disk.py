"""A disk that fills: a command finishes whole or says so, and can then be given again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rasterio.enums import Resampling

import nichecraft
from nichecraft.errors import OutputError
from nichecraft.geo.grid import Grid
from nichecraft.maps import tiles
from nichecraft.simulate import virtual_world

SIZES = 30
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def can_mount(folder):
    mount = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", folder]
    return shutil.which("unshare") and subprocess.run(mount, capture_output=True).returncode == 0


def fill_the_disk(folder, *command):
    """On a small file system if one can be mounted, else under a limit on the size of files."""
    script = [sys.executable, Path(__file__).with_name("fill_the_disk.py")]
    start = [*OWN_MOUNTS, *script, "tmpfs"] if can_mount(folder) else [*script, "limit"]
    done = subprocess.run([*start, folder, str(SIZES), *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def finished_files(outcome):
    """The study file grows as a run goes on, and the report carries the date."""
    names = outcome["files"].keys() - {"study.toml", "report.html"}
    return {name: outcome["files"][name] for name in names}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    world = virtual_world(size=40, species=4, observers=10, records=800, seed=3)
    world.write(folder / "records.csv", folder / "env")
    study = nichecraft.Study(
        records=folder / "records.csv",
        predictors=folder / "env",
        species=world.species[0],
        models="maxent",
        bias="tgob",
        partition={"method": "kfold", "folds": 2},
        evaluation={"null_test": "never"},
        report={"most_species": 0},
        workers=1,
    )
    study.save(folder / "study.toml")
    nichecraft.run(study, folder / "out")
    return folder


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
@pytest.mark.parametrize("verb", ["run", "predict"])
def test_at_each_size_a_command_finishes_or_says_that_the_disk_is_full(small, tmp_path, verb):
    if verb == "run":
        result = fill_the_disk(tmp_path, "run", small / "study.toml")
    else:
        with rasterio.open(small / "env/rainfall.tif") as layer:
            finer = layer.profile | {"width": 520, "height": 520}  # large enough for overviews
            finer["transform"] = layer.transform @ rasterio.Affine.scale(40 / 520)
        for path in (small / "env").iterdir():
            (small / "fine").mkdir(exist_ok=True)
            with (
                rasterio.open(path) as layer,
                rasterio.open(small / "fine" / path.name, "w", **finer) as copy,
            ):
                copy.write(layer.read(out_shape=(1, 520, 520), resampling=Resampling.bilinear))
        result = fill_the_disk(tmp_path, "predict", small / "out", "--predictors", small / "fine")
    whole = finished_files(result["whole"])
    assert any(name.endswith(".tif") for name in whole)
    for trial in result["trials"]:
        first, again = trial["first"], trial["again"]
        assert not first["error"] or "the disk is full" in first["error"], trial["size"]
        assert finished_files(first).items() <= whole.items(), trial["size"]
        assert (again["error"], finished_files(again)) == (None, whole), trial["size"]
        assert first["leftovers"] == again["leftovers"] == []
    errors = [trial["first"]["error"] for trial in result["trials"]]
    assert len(errors) == SIZES and errors[0] and not errors[-1]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("bytes_short", [1, 100, 1_000_000])
def test_a_map_that_does_not_quite_fit_is_not_kept(tmp_path, compress, bytes_short):
    import resource

    output = tiles.Output(tmp_path / "map.tif", "noise", compress=compress)
    noise = (
        Grid("EPSG:4326", 0, 6, 0.01, 0.01, 600, 600),
        np.random.default_rng(0).random((600, 600)),
    )
    tiles.write_map(output, *noise)
    room, before = (
        output.path.stat().st_size - bytes_short,
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    output.path.unlink()
    with pytest.raises(OutputError, match="disk is full"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
            tiles.write_map(output, *noise)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_simulated_layers_are_whole_or_absent(world, tmp_path):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OutputError, match="disk is full"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
            world.landscape.write(tmp_path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())


@given(
    arrays(np.float32, (3, 4)) | arrays(np.uint8, (3, 4)) | st.just(np.full((3, 4), -np.nan, "f4"))
)
def test_a_sound_map_is_kept_whatever_it_holds(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("sound") / "map.tif"
    output = tiles.Output(path, "anything", classes=values.dtype == np.uint8)
    tiles.write_map(output, Grid("EPSG:4326", 5, 6, 0.5, 0.5, 3, 4), values)
    with rasterio.open(path) as dataset:
        np.testing.assert_array_equal(dataset.read(1), values)


def test_predict_refuses_maps_that_cannot_fit_on_the_disk(small, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5_000))
    with pytest.raises(OutputError, match=r"disk is full.*needs about"):
        nichecraft.predict(small / "out", small / "env", tmp_path / "new/maps")
    assert not list(tmp_path.iterdir())
