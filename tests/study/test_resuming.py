"""Reusing finished work, and surviving every kind of interruption."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

import nichecraft
from nichecraft.errors import OutputError
from nichecraft.files import checksum
from nichecraft.simulate import virtual_world
from nichecraft.workspace.workspace import Workspace

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def stages_run(study, **changes):
    seen = Counter()
    nichecraft.run(study, progress=lambda stage, share: seen.update([stage]), **changes)
    return {stage for stage in seen if stage.startswith(("Fitting", "Mapping"))}


def test_a_change_redoes_just_what_depends_on_it(study, world, files, tmp_path):
    shutil.copytree(files.env, tmp_path / "env")
    study = study.changed(predictors=tmp_path / "env")
    everything = {"Fitting and validating", "Mapping"}
    assert stages_run(study) == everything
    assert stages_run(study, workers=2, report={"title": "Another title"}) == set()
    # The first scenario needs the replicates, and today's layers at the probes.
    one = {"same": files.env}
    assert stages_run(study, scenarios=one) == everything | {"Mapping same"}
    assert stages_run(study, scenarios=one | {"more": files.env}) == {"Mapping more"}
    assert stages_run(study, scenarios=one, maps={"dispersal_km": 5}) == set()
    stages_run(study)
    assert stages_run(study, maps={"extras": ["mess"]}) == {"Mapping"}
    assert stages_run(study, seed=1) == everything
    next(study.out.glob("2_Outputs/1_Current/**/1_con/*.tif")).unlink()
    assert stages_run(study, seed=1) == {"Mapping"}
    shutil.copy(files.env / "soil_ph.tif", tmp_path / "env/rainfall.tif")
    assert stages_run(study, seed=1) == everything


def test_results_of_an_earlier_study_are_moved_aside_not_served_or_lost(study, world):
    old = nichecraft.run(study).map(world.species[0])
    results = nichecraft.run(study, species=world.species[1])
    assert not old.exists() and (study.out / "superseded" / old.relative_to(study.out)).exists()
    assert any("superseded" in notice for notice in results.notices)


@pytest.mark.parametrize("name", ["report.html", "study.toml", "2_Outputs/records.csv"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_users_own_file_is_never_overwritten(study, name, after_a_run):
    if after_a_run:
        nichecraft.run(study)
    (study.out / name).parent.mkdir(parents=True, exist_ok=True)
    (study.out / name).write_text("# mine")
    with pytest.raises(OutputError, match="would overwrite"):
        nichecraft.run(study, seed=1)
    assert (study.out / name).read_text() == "# mine"


def test_two_runs_cannot_share_a_folder(study):
    with Workspace(study.out), pytest.raises(OutputError, match="Another run"):
        nichecraft.run(study)


def test_a_run_that_cannot_fit_on_the_disk_is_refused(study, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: type("Usage", (), {"free": 10_000}))
    with pytest.raises(OutputError, match="needs about"):
        nichecraft.run(study)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A study of eight species, and the checksums of what it gives when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("unbroken")
    virtual_world(size=36, species=8, observers=10, records=2400).write(
        folder / "r.csv", folder / "env"
    )
    study = nichecraft.Study(
        records=folder / "r.csv",
        predictors=folder / "env",
        models="maxent",
        evaluation={"null_test": "never"},
        partition={"folds": 2},
        report={"most_species": 1},
        workers=2,
    )
    study.save(folder / "study.toml")
    assert len(nichecraft.run(study, folder / "out").modelled) == 8  # enough to start processes
    return folder / "study.toml", results_in(folder / "out")


def results_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    names = {path.relative_to(folder): path for path in files}
    return {
        name: checksum(path)
        for name, path in names.items()
        if not any(part.startswith(".") for part in name.parts)
        and name.name not in ("study.toml", "report.html")
    }


def start(study_file, out, *options, **how):
    command = [sys.executable, "-m", "nichecraft", "run", study_file, "--out", out, *options]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **how
    )


def wait_for(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.002)


def check_and_resume(study_file, out, expected):
    assert results_in(out).items() <= expected.items()
    nichecraft.run(study_file, out, workers=1)
    assert results_in(out) == expected
    assert not list(out.rglob("*.partial*"))


@posix_only
@pytest.mark.parametrize("moment", range(20))
def test_a_killed_run_leaves_no_false_result_and_resumes(unbroken, tmp_path, moment):
    study_file, expected = unbroken
    rng = random.Random(moment)
    process = start(
        study_file, tmp_path, "--workers", "2" if moment % 5 == 0 else "1", start_new_session=True
    )
    # Counting files, hidden ones included, spreads the moments over the run on any machine.
    files = rng.randrange(2, len(expected) + 20)
    wait_for(lambda: sum(len(names) for _, _, names in os.walk(tmp_path)) >= files, process)
    time.sleep(rng.random() / 50)
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    check_and_resume(study_file, tmp_path, expected)


@posix_only
def test_ctrl_c_ends_quietly_and_resumes(unbroken, tmp_path):
    study_file, expected = unbroken
    process = start(
        study_file,
        tmp_path,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: any(tmp_path.rglob("*.safetensors")), process)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    check_and_resume(study_file, tmp_path, expected)


@posix_only
@pytest.mark.parametrize("share", [0.005, 0.15, 0.9])
def test_a_failing_disk_gives_one_message_and_resumes(unbroken, tmp_path, share):
    import resource

    study_file, expected = unbroken
    sizes = [path.stat().st_size for path in study_file.with_name("out").rglob("*")]
    largest_file = int(share * max(sizes))
    process = start(
        study_file,
        tmp_path,
        "--workers",
        "1",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file,) * 2),
    )
    printed = process.communicate()[1]
    assert process.returncode == 1 and "the disk is full" in printed and "Traceback" not in printed
    check_and_resume(study_file, tmp_path, expected)


@posix_only
@pytest.mark.parametrize("kill_a_worker", [False, True])
def test_a_cluster_gives_the_local_results(unbroken, tmp_path, kill_a_worker):
    distributed = pytest.importorskip("distributed", reason='needs pip install ".[cluster]"')
    study_file, expected = unbroken
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victims = list(client.run(os.getpid).values())[:kill_a_worker]

        def progress(stage, share):
            if stage.startswith("Fitting") and share > 0.25 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        nichecraft.run(study_file, tmp_path, scheduler=cluster.scheduler_address, progress=progress)
    assert not victims and results_in(tmp_path) == expected
