"""Choices about one file do not pass to another."""

import json
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from nichecraft import Study, read_predictors
from nichecraft.app import checks
from nichecraft.app.forms import Form
from nichecraft.app.project import Project
from nichecraft.app.steps import step_called
from nichecraft.records import Reading
from nichecraft.records.counts import GroupCounts, TileRequest, write_counts
from nichecraft.stages.read.inputs import read_inputs
from nichecraft.study.groups import Review


@pytest.fixture
def table(simulated):
    return pl.read_csv(simulated / "records.csv")


def removed(study):
    return read_inputs(study).records.table.filter(reason="by_hand")["longitude"].to_list()


def entered(project, step, **entries):
    """Applies them as the page does, by names with __ for a dot."""
    form = Form(Project(project), step_called(step))
    form.enter({name.replace("__", "."): texts for name, texts in entries.items()})
    assert checks.refusal(form) is None
    form.apply()
    return form.project.study


def test_a_removal_follows_its_record_when_the_file_is_sorted(at, saved, table, tmp_path):
    table.write_csv(file := tmp_path / "own.csv")
    user = at("records", records=file)
    user.set("review.remove", "3")
    user.press("Apply")
    user.set("review.remove", "3, 7")
    table.reverse().write_csv(file)
    assert removed(saved()) == [table["longitude"][2]]

    user.page.locator(".map").click()
    with user.page.expect_navigation():  # the map still has the old numbers
        user.page.locator(".leaflet-popup [data-review=remove]").first.click()
    expect(user.control("review.remove")).to_have_value("1498, 1494")
    user.press("Apply")
    assert removed(saved()) == table["longitude"].gather([6, 2]).to_list()


def test_another_sheet_takes_no_removal_with_it(at, saved, table, tmp_path):
    with zipfile.ZipFile(file := tmp_path / "years.zip", "w") as archive:
        archive.writestr("first.csv", table.write_csv())
        archive.writestr("second.csv", table.reverse().write_csv())
    user = at("records", records=file, reading={"sheet": "first.csv"}, review={"remove": [3]})
    with user.page.expect_navigation():
        user.field("reading.sheet").locator("select").select_option("second.csv")
    expect(user.page.locator("#news")).to_contain_text("“Rows to remove”")
    user.press("Apply")
    assert (saved().reading.sheet, saved().review.rows) == ("second.csv", ())


def test_new_records_meet_no_old_column_swap_removal_or_effort(
    at, saved, table, simulated, tmp_path
):
    table.rename({"longitude": "north", "latitude": "east"}).write_csv(old := tmp_path / "old.csv")
    grid = read_predictors(simulated / "env").grid
    pixels, request = np.arange(grid.size), TileRequest((), (), (), 5, "2025-01-01", "")
    counts = GroupCounts(grid, pixels, pixels + 9, "Aves", ("Virtual species 1",), request)
    write_counts(effort := tmp_path / "effort.tif", [counts])
    user = at(
        "project",
        records=old,
        reading={"longitude": "east", "latitude": "north", "swap_axes": True},
        review={"remove": [3]},
        target_group=effort,
        partition={"folds": 3},
    )
    before = saved()
    mosses = table.with_columns(pl.col("species").str.replace("Virtual species", "Moss"))
    mosses.write_csv(new := tmp_path / "mosses.csv")
    as_left = before.changed(records=new, species=(), reading=Reading(), review=Review())
    assert any("was fetched for Virtual species 1" in one for one in read_inputs(as_left).notices)
    assert not any("was fetched for" in one for one in read_inputs(before).notices)
    user.upload("records", new)
    expect(user.preview).to_contain_text("8 species will be modelled")
    for label in ("Target group", "Swap axes", "Longitude", "Rows to remove", "Species"):
        expect(user.page.locator("#news")).to_contain_text(label)
    study = saved()
    assert not any(map(study.is_changed, ("reading", "review", "target_group", "species")))
    assert study.partition.folds == 3
    user.undo()
    assert saved().model_dump() == before.model_dump()


def test_new_layers_meet_no_choice_among_the_old(at, saved, simulated, tmp_path):
    layers = [
        shutil.copy(simulated / "env" / f"{old}.tif", tmp_path / f"{new}.tif")
        for old, new in (("rainfall", "bio12"), ("temperature", "bio1"))
    ]
    chosen = {"use": ["rainfall", "soil_ph"], "align_to": "rainfall"}
    user = at("project", layers=chosen, categorical="soil_ph")
    user.upload("predictors", layers)
    expect(user.preview).to_contain_text("modelled from 2 predictors")
    expect(user.page.locator("#news")).to_contain_text("“Layers to use”")
    assert not saved().is_changed("layers") and not saved().categorical


def test_one_layer_more_or_less_keeps_the_choices_about_the_others(project, saved, simulated):
    files = [(simulated / "env" / f"{name}.tif").as_posix() for name in ("rainfall", "soil_ph")]
    more = (simulated / "env/temperature.tif").as_posix()
    entered(project, "predictors", predictors=files, layers__use=["rainfall", "soil_ph"])
    study = entered(project, "project", predictors=[*files, more])
    assert study.layers.use == ("rainfall", "soil_ph")
    assert entered(project, "project", predictors=[files[0], more]).layers.use == ("rainfall",)


def test_a_removal_stays_when_the_same_file_is_read_in_another_way(project, table):
    entered(project, "records", review__remove=["3"])
    study = entered(project, "records", reading__ignore=["observer", "date"])
    assert removed(study) == [table["longitude"][2]]


@pytest.mark.parametrize("is_fetched", [True, False])
def test_only_a_target_group_from_gbif_goes_with_its_records(project, saved, table, is_fetched):
    for name in ("group.csv", "new.csv"):
        table.write_csv(project / name)
    if is_fetched:
        receipt = {"fetched": {"file": "group.csv", "citation": "GBIF.org"}}
        (project / "group.gbif.json").write_text(json.dumps(receipt))
    saved().changed(target_group=project / "group.csv").save(project / "study.toml")
    assert (entered(project, "project", records=["new.csv"]).target_group is None) == is_fetched


def test_settings_that_need_an_old_column_go_with_it(project, table):
    table.with_columns(found=pl.int_range(pl.len()) % 2).write_csv(project / "survey.csv")
    table.write_csv(project / "new.csv")
    old = {"reading": {"response": "found", "site": "observer"}, "audit": {"detection": 0.5}}
    study = Study.load(project / "study.toml", records=project / "survey.csv", **old)
    study.save(project / "study.toml")
    assert not entered(project, "records", records=["new.csv"]).is_changed("audit")
