"""The manual's own correction, sampler and model reach every face, each from one class.

They are defined in other processes, so that no other test can see them.
"""

import html
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from nichecraft import SavedModel, Study
from nichecraft.errors import InputError
from nichecraft.extending import BiasMethod, Catalogued, PseudoAbsences
from nichecraft.fitting.catalogue import model_names
from nichecraft.models import SuitabilityModel

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text("utf-8")
CLASSES = re.search(r"```python\n(.*?)```", PAGE, re.S)[1]
PROJECT = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.S)[1])["project"]
QUICK = ["--set", "partition.folds=2", "--set", "evaluation.null_test=never"]


def python(*arguments, site=""):
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


def printed_by(*arguments, site=""):
    done = python(*arguments, site=site)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(folder, source):
    """What pip leaves in site-packages for the manual's pyproject.toml."""
    ((group, entries),) = PROJECT["entry-points"].items()
    ((name, module),) = entries.items()
    (folder / f"{module}.py").write_text(source, "utf-8")
    (about := folder / "my_methods-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: my-methods\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}\n")
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install(tmp_path_factory.mktemp("site"), CLASSES)


@pytest.mark.parametrize(
    ("options", "saved", "in_report", "in_methods"),
    [
        (
            ["--bias", "southern", "--models", "glm"],
            {"bias": "southern"},
            "Correction for uneven effort: effort by latitude.",
            [
                "corrected by halving the background's weight for each degree north (Doe 2020).",
                "Doe J (2020). An invented paper.",
            ],
        ),
        (
            ["--set", "sampling.method=eastern", "--models", "glm"],
            {"sampling": "eastern"},
            "pseudo-absences.",
            ["drawn from the calibration area, east of the median presence."],
        ),
        (
            ["--models", "straight", "--bias", "tgob"],
            {"models": "straight"},
            "“Straight lines”",
            ["We fitted a logistic regression on linear terms alone (Valavi et al. 2023)."],
        ),
    ],
)
def test_the_command_runs_it_and_the_report_describes_it(
    site, world, files, tmp_path, options, saved, in_report, in_methods
):
    inputs = [files.records, "--predictors", files.env, "--species", world.species[0]]
    printed_by("-m", "nichecraft", "run", *inputs, *options, *QUICK, "--out", tmp_path, site=site)
    page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    methods = re.search(r'id="methods".*?</ul>', page, re.S)[0]
    assert in_report in page
    assert [text for text in in_methods if text not in methods] == []
    assert in_methods[0] in (tmp_path / "odmap.csv").read_text("utf-8")
    settings = tomllib.loads((tmp_path / "study.toml").read_text("utf-8"))
    for name, value in saved.items():
        assert value in (settings[name] if name == "models" else [settings[name]["method"]])
    (entry,) = json.loads((tmp_path / "results.json").read_text("utf-8"))["species"].values()
    assert SavedModel.load(tmp_path / entry["model"]).species == world.species[0]
    with pytest.raises(InputError, match="There is no"):  # here, where it is not installed
        Study.load(tmp_path / "study.toml")


def test_the_apps_forms_offer_them_and_the_study_file_keeps_them(site, study, tmp_path):
    study.save(tmp_path / "study.toml")
    script = """
import json, sys
from pathlib import Path
from nichecraft import Study
from nichecraft.app.forms import Form
from nichecraft.app.project import Project
from nichecraft.app.steps import step_holding

root, found = Path(sys.argv[1]), []
for name, value in json.loads(sys.argv[2]):
    form = Form(Project(root), step_holding(name))
    field = form.fields()[name]
    form.enter(form.entries | {name: [value]})
    form.apply()
    study = Study.load(root / "study.toml")
    loaded = [study.bias.method, study.sampling.method, *study.models]
    found.append([field.options[value], field.control.help.get(value), loaded])
print(json.dumps(found))
"""
    entered = [
        ("bias.method", "southern"),
        ("bias.method", "auto"),
        ("sampling.method", "eastern"),
        ("models", "straight"),
    ]
    found = json.loads(printed_by("-c", script, tmp_path, json.dumps(entered), site=site))
    correction, _, sampler, model = found
    assert correction == [
        "Effort by latitude",
        "Effort falls off towards the north.",
        ["southern", "random", "maxent"],
    ]
    assert sampler == [
        "Pseudo-absences: to the east",
        "Pseudo-absences east of the median presence.",
        ["auto", "eastern", "maxent"],
    ]
    assert model == ["Straight lines", None, ["auto", "eastern", "straight"]]


def test_classes_in_a_script_reach_the_workers(tmp_path):
    script = """
import sys
import nichecraft
from pathlib import Path
from nichecraft.simulate import virtual_world

class Elsewhere(Southern, name="elsewhere"):
    "It notes the process that it runs in."
    title = "elsewhere"

    def rows(self, draw):
        (folder / f"{os.getpid()}.pid").touch()
        return super().rows(draw)

folder = Path(sys.argv[1])
virtual_world(size=40, species=8, records=1200).write(folder / "records.csv", folder / "env")
results = nichecraft.run(
    folder / "records.csv", predictors=folder / "env", bias="elsewhere", models="straight",
    workers=2, partition={"folds": 2}, evaluation={"null_test": "never"}, out=folder / "out",
    progress=False,
)
print(os.getpid())
"""
    (tmp_path / "script.py").write_text(f"import os\n{CLASSES}{script}", "utf-8")
    parent = printed_by(tmp_path / "script.py", tmp_path).strip()
    species = json.loads((tmp_path / "out/results.json").read_text("utf-8"))["species"]
    assert [(one["status"], one["bias"]) for one in species.values()] == [("ok", "elsewhere")] * 8
    assert {file.stem for file in tmp_path.glob("*.pid")} - {parent}


def test_an_edited_class_is_not_answered_from_the_last_run(world, files, tmp_path):
    site, out, maps = install(tmp_path, CLASSES), tmp_path / "out", []
    inputs = [files.records, "--predictors", files.env, "--species", world.species[0]]
    options = ["--bias", "southern", "--models", "glm", *QUICK, "--out", out]
    for base in ("0.5", "0.01"):
        (site / "my_methods.py").write_text(CLASSES.replace("0.5 **", f"{base} **"), "utf-8")
        printed_by("-m", "nichecraft", "run", *inputs, *options, site=site)
        (entry,) = json.loads((out / "results.json").read_text("utf-8"))["species"].values()
        maps.append((out / entry["maps"]["current"]).read_bytes())
    assert maps[0] != maps[1]


def test_a_broken_extension_is_named(files, tmp_path):
    site = install(tmp_path, CLASSES.replace('    title = "effort by latitude"\n', ""))
    options = ["--predictors", files.env, "--bias", "southern", "--out", tmp_path / "out"]
    done = python("-m", "nichecraft", "run", files.records, *options, site=site)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "my_methods cannot be imported" in done.stderr and "lacks a title" in done.stderr


def whole(**changes):
    pieces = {"__doc__": "Help.", "title": "A title", "sentence": "words", "rows": print} | changes
    return {name: piece for name, piece in pieces.items() if piece is not None}


@pytest.mark.parametrize(
    ("bases", "name", "pieces", "fault"),
    [
        ((BiasMethod,), "toy", whole(title=None), "lacks a title"),
        ((BiasMethod.called("tgob"),), "toy", whole(title=None), "lacks a title"),
        ((BiasMethod,), "toy", whole(sentence=None), "lacks a sentence"),
        ((BiasMethod,), "toy", whole(__doc__=None), "lacks a docstring"),
        ((BiasMethod,), "toy", whole(rows=None), r"lacks rows\(\)"),
        ((PseudoAbsences,), "toy", whole(), r"lacks eligible\(\)"),
        ((BiasMethod,), "toy", whole(citations=("Doe 2020",)), "a reference for 'Doe 2020'"),
        ((BiasMethod,), "toy", whole(sentence="of {width} km"), "a blank other than cite, site"),
        ((BiasMethod,), "toy", whole(sentence="{site:g}"), "a blank other than"),
        ((BiasMethod,), "toy", whole(reads=("width",)), r"reads width, which \[bias\] does not"),
        ((BiasMethod,), "toy", whole(needs=("raster",)), "does not list it in reads"),
        ((BiasMethod,), "My Toy", whole(), "lower case"),
        ((BiasMethod,), "tgob", whole(), "has the name of"),
        ((Catalogued, SuitabilityModel), "toy", whole(), r"has _fit\(\)"),
        ((Catalogued, SuitabilityModel), "maxent", whole(_fit=print), "nichecraft's own"),
        ((Catalogued, SuitabilityModel), "mean", whole(_fit=print), "nichecraft's own"),
    ],
)
def test_a_missing_piece_fails_as_the_class_is_defined(bases, name, pieces, fault):
    before = dict(bases[0].every()), model_names()
    with pytest.raises(TypeError, match=fault):
        type("Toy", bases, pieces, name=name)
    assert (bases[0].every(), model_names()) == before
