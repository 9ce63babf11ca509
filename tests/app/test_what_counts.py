"""What is on the screen is what is saved, run and downloaded. In Chromium."""

import json
import re

import numpy as np
import polars as pl
import rasterio
from playwright.sync_api import expect

import nichecraft
from nichecraft.app import job_routes
from nichecraft.app.jobs import Job
from nichecraft.app.project import Project

HIDDEN = "The places of the records are hidden"
TODAY = "2_Outputs/1_Current/Algorithm"


def read(path):
    with rasterio.open(path) as tiff:
        return tiff.read(1), tiff.tags()


def link(user, name):
    return user.page.get_by_role("link", name=name, exact=True)


def show_map(user, title):
    with user.page.expect_response(lambda one: one.url.split("/")[-2] == "overlays"):
        user.page.get_by_label("Map", exact=True).select_option(label=title)


def test_undo_takes_back_the_last_change_applied_or_not_and_redo_returns_it(at, saved):
    user = at("project")
    user.set("categorical", "soil_ph")
    user.go("records")
    row = user.remove_on_the_map()
    expect(user.preview).to_contain_text("1 removed by hand")
    user.undo()
    expect(user.preview).not_to_contain_text("removed by hand")
    assert (user.control("review.remove").input_value(), saved().categorical) == ("", ("soil_ph",))
    user.redo()
    user.press("Apply")
    assert saved().review.remove == (row,)
    user.undo()
    expect(user.preview).not_to_contain_text("removed by hand")
    assert (saved().review.remove, saved().categorical) == ((), ("soil_ph",))
    user.press("Undo: Categorical layers")
    assert saved().categorical == ()


def test_an_edit_of_the_study_file_is_shown_and_is_undone_like_any_other(at, saved, project):
    user = at("folds")
    user.set("partition.folds", "3")
    user.press("Apply")
    saved().changed(partition={"folds": 4}).save(project / "study.toml")
    with user.page.expect_navigation():
        user.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(user.control("partition.folds")).to_have_value("4")
    user.press("Undo: Editing study.toml")
    assert saved().partition.folds == 3


def test_the_map_that_is_shown_is_the_one_that_is_kept_and_downloaded(finished, at, tmp_path):
    user = at("results")
    page, download = user.page, link(user, "Download this map")
    user.see_results()
    titles = page.locator("#overlay option").all_inner_texts()
    (of_glm,) = (one for one in titles if one.startswith("Relative suitability, today ("))
    show_map(user, of_glm)
    expect(download).to_have_attribute("href", re.compile("/glm/1_con/"))
    page.get_by_label("Threshold value").fill("0.5")
    binary, tags = read(user.download(download, tmp_path))
    glm, maxent = (
        read(finished / TODAY / model / "1_con/Virtual_species_1.tif")[0] >= 0.5
        for model in ("glm", "maxent_lq")
    )
    assert (glm != maxent).any() and (tags["model"], tags["threshold"]) == ("glm", "0.5")
    np.testing.assert_array_equal(binary == 1, glm)

    page.get_by_role("button", name="Keep it").click()
    user.wait()
    expect(page.get_by_label("Threshold value")).to_have_value("0.5")
    user.press("Run")
    kept = of_glm.replace("Relative suitability", "Suitable or not").replace(
        ")", ", threshold 0.5)"
    )
    expect(page.locator("#overlay")).to_contain_text(kept)
    show_map(user, kept)
    expect(download).to_have_attribute("href", re.compile("/glm/2_bin/0.5/"))
    np.testing.assert_array_equal(read(user.download(download, tmp_path))[0], binary)
    assert not (finished / TODAY / "maxent_lq/2_bin/0.5").exists()


def test_each_download_has_a_name_of_its_own_and_each_map_says_what_it_is(finished, at, tmp_path):
    user = at("report")
    links = user.page.locator(".downloads a")
    names, tags = set(), []
    for address in links.evaluate_all("all => all.map(one => one.getAttribute('href'))"):
        reply = user.page.request.get(user.page.url.partition("/projects")[0] + address)
        names.add(reply.headers["content-disposition"])
        if address.endswith(".tif"):
            (tmp_path / "map.tif").write_bytes(reply.body())
            values, said = read(tmp_path / "map.tif")
            written, own = read(finished / address.partition("/files/")[2])
            np.testing.assert_array_equal(values, written)
            assert own.items() <= said.items()
            tags.append(said)
    assert len(names) == links.count()
    assert len({json.dumps(one) for one in tags}) == len(tags) > 10
    assert {one.get("scenario") for one in tags} >= {"Today", "later"}
    first = user.download(links.filter(has_text=".tif").first, tmp_path)
    assert first.name == "Virtual_species_1_Today_glm_continuous.tif"


def test_the_extracted_table_is_the_one_shown_and_the_one_that_a_run_fits(at, project, tmp_path):
    user = at("background", collinearity="pca", partition={"folds": 3})
    user.set("sampling.method", "geo")
    user.set("sampling.count", "77")
    table = pl.read_csv(user.download(link(user, "Download the extracted table"), tmp_path))
    assert user.preview.locator("th").all_inner_texts() == table.columns[1:]
    assert {"PC1", "fold"} <= set(table.columns) and set(table["fold"]) == {1, 2, 3}
    assert table["present"].to_list().count(0) == 77
    user.press("Apply")
    nichecraft.run(project / "study.toml", maps={"models": "none"}, progress=False)
    assert table.equals(pl.read_csv(next(project.glob("2_Outputs/*/Training_rows/*.csv"))))


def test_the_report_is_downloaded_with_what_was_ticked_and_typed(finished, at, saved, tmp_path):
    user = at("report")
    assert HIDDEN not in (finished / "report.html").read_text("utf-8")
    user.set("report.hide_places", True)
    user.control("odmap.authors").fill("Ana Nováková")
    report = user.download(link(user, "Download it"), tmp_path).read_text("utf-8")
    assert HIDDEN in report and saved().report.hide_places
    expect(user.page.locator("#job")).to_contain_text("has finished")
    user.set("report.hide_places", False)
    with user.page.expect_popup() as opened:
        link(user, "Open the report").click()
    expect(opened.value.locator("body")).to_contain_text("Ana Nováková")
    expect(opened.value.locator("body")).not_to_contain_text(HIDDEN)


def test_a_report_that_shows_the_places_is_not_served_once_they_are_hidden(finished, app, saved):
    saved().changed(report={"hide_places": True}).save(finished / "study.toml")
    pages = app.open(finished)
    for name in (
        "report.html",
        "files/report.html",
        "files/2_Outputs/records.csv",
        "extracted.csv",
    ):
        assert app.client.get(f"{pages}/{name}").status_code == 400


def test_the_study_file_runs_beside_all_else_that_was_downloaded(finished, at, tmp_path):
    user, folder = at("report"), tmp_path / "Downloads"
    for name in ("Download it", "odmap.csv", "results.json", "audit.json", "Download study.toml"):
        study = user.download(link(user, name), folder)
    before = {path: path.read_bytes() for path in folder.iterdir() if path != study}
    nichecraft.run(study, progress=False)
    assert len(before) == 4 and all(path.read_bytes() == was for path, was in before.items())
    here, there = (json.loads((one / "results.json").read_bytes()) for one in (folder, finished))
    assert here["species"] == there["species"]


def test_an_old_tab_takes_back_nothing_and_runs_nothing_that_it_has_not_shown(at, saved, project):
    user = at("folds")
    other = user.in_another_tab()
    user.set("partition.folds", "3")
    user.press("Apply")
    other.press("Next step")
    assert saved().partition.folds == 3 and other.page.url.endswith("/background")

    other.go("folds")
    for folds, act in (
        ("4", lambda: other.press("Run")),
        ("6", other.undo),
        ("7", lambda: other.control("constraint").select_option("xy")),
    ):
        user.set("partition.folds", folds)
        user.press("Apply")
        act()
        expect(other.control("partition.folds")).to_have_value(folds)
        expect(other.page.locator("#news")).to_contain_text("had changed")
        assert saved().partition.folds == int(folds)
    expect(other.control("constraint")).to_have_value("xy")
    assert not (project / ".nichecraft/stages").exists()


def test_a_cancelled_run_leaves_the_old_results_marked_out_of_date(finished, at):
    user = at("models")
    user.set("evaluation.null_test", "always")
    user.set("evaluation.null_replicates", "9999")
    user.press("Run")
    expect(user.page.locator("#job")).to_contain_text("Fitting")
    user.press("Cancel")
    user.see_results()
    expect(user.preview).to_contain_text("Out of date. Changed since these results: Models.")


def test_a_run_that_is_cancelled_after_replacing_the_results_draws_them(finished, monkeypatch):
    started = []
    monkeypatch.setattr(Job, "__init__", lambda job, title, step, *_: started.append(step))
    monkeypatch.setattr(
        Job, "cancel", lambda job: vars(job).update(state="cancelled", step="results")
    )
    job_routes.start_run(project := Project(finished))
    assert not job_routes.cancel(project).headers["Notice"] and len(started) == 1
    job_routes.start_run(project)
    with (finished / "results.json").open("a") as results:
        results.write("\n")
    for runs in (3, 4):
        assert "too late" in job_routes.cancel(project).headers["Notice"] and len(started) == runs


def test_an_answer_that_is_being_typed_outlasts_the_end_of_a_run_and_a_reload(finished, at, app):
    user = at("report")
    page, answer, polls = user.page, user.control("odmap.authors"), []
    user.press("Run")
    page.route("**/job?*", lambda route: polls.append(route))
    with page.expect_request("**/job?*"):
        user.go("report")
    answer.press_sequentially("Ana ")
    page.unroute("**/job?*")
    expect(link(user, "Download it")).to_be_visible()
    page.keyboard.type("Nováková")
    expect(answer).to_have_value("Ana Nováková")
    page.reload()
    expect(answer).to_have_value("Ana Nováková")


def test_a_drawn_polygon_outlasts_a_look_at_another_method(at, saved):
    user = at("area")
    user.page.get_by_role("button", name="Draw an area").click()
    for x, y in ((200, 60), (480, 60), (480, 320), (200, 320)):
        user.page.locator(".map").click(position={"x": x, "y": y})
    user.page.get_by_role("button", name="Finish the area").click()
    user.wait()
    polygon = user.control("area.polygon").input_value()
    user.set("area.method", "hull")
    user.reload()
    user.press("Apply")
    assert (saved().area.method, saved().area.polygon) == ("hull", None)
    expect(user.page.locator("[data-step=area] .drafted")).to_be_hidden()
    user.set("area.method", "polygon")
    expect(user.preview).to_contain_text("The calibration area is a drawn polygon")
    user.press("Apply")
    assert saved().area.polygon == polygon


def test_removals_on_two_steps_add_up(at, saved):
    user = at("records")
    row = user.remove_on_the_map()
    user.go("outliers")
    user.set("review.remove", user.control("review.remove").input_value() + ", 3")
    user.press("Apply")
    user.go("records")
    expect(user.page.locator(".drafted:visible")).to_have_count(0)
    assert saved().review.remove == (row, 3)


def refuses(user, project, setting, cause):
    before = (project / "study.toml").read_bytes()
    error = user.field(setting).locator(".error")
    expect(error).to_contain_text(cause)
    for button in ("Apply", "Run"):
        with user.page.expect_response(f"**/{button.lower()}") as answered:
            user.page.get_by_role("button", name=button, exact=True).first.click()
        assert cause in answered.value.text()
    expect(error).to_contain_text(cause)
    assert (project / "study.toml").read_bytes() == before


def test_what_the_preview_refuses_is_not_applied(at, project):
    user = at("records")
    user.set("filters.first_year", "2090")
    refuses(user, project, "filters.first_year", "No record can be used")


def test_a_scenario_that_lacks_layers_is_refused_at_once(at, project, simulated):
    user = at("results")
    user.field("scenarios").get_by_label("Name of a new scenario").fill("later")
    user.upload("scenarios", simulated / "env/rainfall.tif")
    refuses(user, project, "static", "The layers lack")


def test_a_negative_multiplier_is_refused_at_once(at, project):
    user = at("models")
    field = user.field("parameters")
    field.locator("[data-add-pair]").click()
    field.locator("select").select_option("maxent_lq.multiplier")
    field.locator("input[data-part]").fill("-1")
    field.locator("input[data-part]").blur()
    refuses(user, project, "parameters", "above zero")
