"""A rerun is cut short only if it would change nothing."""

import shutil
import subprocess
import sys

import pytest

SHORT = "Nothing has changed"


@pytest.fixture
def rerun(cli, world, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(files.records, "records.csv")
    shutil.copytree(files.env, "layers")
    options = ["records.csv", "--predictors", "layers", "--models=bioclim", "--out", "out"]

    options += ["--species", world.species[0]]

    def run(*more):
        code, printed = cli("run", *options, *more)
        assert code == 0, printed
        return printed

    run.options, run.first = options, run()
    return run


def test_it_says_the_same_without_loading_the_stages(rerun):
    assert SHORT not in rerun.first
    script = (
        "import sys; from nichecraft.cli import app; app(standalone_mode=False);"
        "assert not {'numba', 'scipy', 'nichecraft.report'} & sys.modules.keys()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "run", *rerun.options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    heading, _, rest = done.stdout.partition("\n")
    assert heading.startswith(SHORT) and rest == rerun.first


def test_any_change_is_noticed(rerun, tmp_path):
    layer, records = next((tmp_path / "layers").glob("*.tif")), tmp_path / "records.csv"
    changes = [
        lambda: next((tmp_path / "out").rglob("*.tif")).unlink(),
        lambda: (tmp_path / "out/report.html").unlink(),
        lambda: (tmp_path / "out/study.toml").unlink(),
        lambda: records.write_text("".join(records.read_text().splitlines(True)[:-1])),
        lambda: layer.rename(layer.with_stem("renamed")),
        lambda: (tmp_path / "layers/more").mkdir(),
    ]
    for change in changes:
        assert SHORT in rerun()
        change()
        assert SHORT not in rerun()
    assert SHORT not in rerun("--seed", "5")
    assert SHORT not in rerun()


def test_a_run_from_python_in_between_is_noticed(rerun):
    import nichecraft

    nichecraft.run("records.csv", "out", predictors="layers", models="bioclim", seed=5)
    assert SHORT not in rerun()


def test_a_default_run_imports_no_library_that_it_can_do_without(files, world):
    script = (
        "import sys, nichecraft; nichecraft.run(sys.argv[1], predictors=sys.argv[2],"
        "workers=1, species=sys.argv[3]);"
        "print({'sklearn', 'pandas', 'scipy.stats', 'scipy.optimize'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", script, files.records, files.env, world.species[0]]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"
