import polars as pl
import pytest

from nichecraft import Study, extract, run
from nichecraft.app import panels
from nichecraft.app.forms import Form
from nichecraft.app.previews import sampling
from nichecraft.app.previews.previewer import Previewer
from nichecraft.app.problems import Problem, in_app_terms
from nichecraft.app.project import Project, Projects
from nichecraft.app.steps import STEPS, control_for, step_called
from nichecraft.errors import InputError
from nichecraft.messages import Message


def test_every_setting_of_a_study_has_a_control():
    assert {control.name for step in STEPS for control in step.controls} == set(
        Study.setting_names()
    )


def test_a_docstring_explains_each_option():
    explained = control_for("area.method").help
    assert explained["hull"].strip() == "The convex hull of the records."
    shared = control_for("position.method").help
    assert shared["nearest_geographic"] == shared["nearest_environmental"] != shared["drop"]


def test_any_value_survives_its_form(project):
    study = Study.load(
        project / "study.toml",
        scenarios={"a b": [project / "x", project.parent / "y.tif"]},
        parameters={"maxent_lq": {"multiplier": 2.5, "clamp": False}},
        tuning={"grid": {"maxent_lq": {"features": ["l", "lq"]}}},
        layers={"no_data": {"rainfall": [-9999, 0.5], "soil_ph": []}},
        filters={"where": {"odd name.": ["a, b", "1..2"]}, "months": [5, 6]},
        maps={"thresholds": ["p10", 0.5, "maxent_lq:0.25"], "extras": ["mess"], "trend": False},
        reading={"separator": "\t", "decimal": ","},
        cleaning={"set_aside": []},
        review={"remove": [3], "marks": {3: "0123456789ab"}},
        thinning={"method": "distance", "distances_km": [0.123456789, 1e-7]},
    )
    study.save(project / "study.toml")
    for step in STEPS:
        form = Form(Project(project), step)
        form.enter(form.entries)
        assert form.draft == {}
    controls = (control for step in STEPS for control in step.controls)
    settings = study.model_dump()
    for control in controls:
        owner, key = settings.get(control.group, settings), control.name.rpartition(".")[2]
        owner[key] = control.read(control.written(owner[key], project), project)
    assert Study(**settings).model_dump() == study.model_dump()


@pytest.mark.parametrize(
    ("template", "blamed", "setting", "shown"),
    [
        ("Add `reading.swap_axes=true`.", "", "reading.swap_axes", "Add “Swap axes”."),
        (
            "`area.method=hull` ignores `area.buffer_km`.",
            "area",
            "area.buffer_km",
            "“Area method” set to “Convex hull” ignores “Buffer, km”.",
        ),
        ("Something is wrong.", "area", "area.method", "Something is wrong."),
        ("Use `categorical=NAME`.", "", "categorical", "Use “Categorical layers”."),
        ("`workers` or `seed`?", "", "seed", "“Processor cores” or “Seed”?"),
        ("Lower `workers`.", "models", "models", "Lower “Processor cores”."),
        (
            "Try `parameters.maxent.multiplier=2`.",
            "",
            "parameters",
            "Try “Maxent: multiplier” set to 2 under “Fixed parameters”.",
        ),
        ("Use `models=esm_maxent`.", "", "models", "Use “Models” set to “Small models: Maxent”."),
        (
            "rf_shallow is in a/rf_shallow.",
            "",
            "seed",
            "“Shallow Hellinger forest” is in a/rf_shallow.",
        ),
        ("Choose another `out`.", "", "seed", "Choose another folder."),
        ("Cannot read area.method.", "", "seed", "Cannot read area.method."),
    ],
)
def test_an_error_is_laid_at_a_field_in_the_words_of_the_form(template, blamed, setting, shown):
    error = InputError(Message("any", template))
    error.setting = blamed
    problem = Problem.of(error, ["seed"])
    assert (problem.setting, in_app_terms(problem.message)) == (setting, shown)


def test_previews_show_the_folds_and_thinning_that_a_run_then_uses(project):
    thinning = {"method": "distance", "distances_km": [4, 8]}
    study, previewer = Study.load(project / "study.toml", thinning=thinning), Previewer()
    (folds,) = sampling.folds_preview(previewer, study, None).tables.values()
    kept = sampling.effort_preview(previewer, study, None).scene.dots[-1]
    (modelled,) = run(study, progress=False).modelled.values()
    assert folds["Presences"].to_list() == modelled.validation.folds.presences.tolist()
    assert folds["Compared with"].to_list() == modelled.validation.folds.others.tolist()
    assert len(kept.places) == len(modelled.fit.thinned)


@pytest.mark.parametrize("places", [["longitude", "latitude"], []])
def test_a_table_without_rasters_can_be_set_up_and_previewed(simulated, tmp_path, places):
    table = extract(simulated / "records.csv", predictors=simulated / "env").table
    table.select("species", *places, "rainfall", "soil_ph").write_csv(tmp_path / "table.csv")
    project = Projects(tmp_path).create(tmp_path)
    for step, entries in (
        ("project", {"records": ["table.csv"]}),
        ("predictors", {"columns": ["rainfall", "soil_ph"]}),
    ):
        form = Form(project, step_called(step))
        form.enter(form.entries | entries)
        form.apply()
    shown = {step.name: panels.content(project, step, project.study, None) for step in STEPS}
    assert bool(shown["folds"]["map"]) == bool(places)
    assert f"{len(pl.read_csv(tmp_path / 'table.csv')):,} records" in shown["records"]["text"][0]
