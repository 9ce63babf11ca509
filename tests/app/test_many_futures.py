"""Results stay easy to find among many maps, and after an upgrade."""

from dataclasses import replace
from pathlib import Path

from playwright.sync_api import expect

from nichecraft import storage
from nichecraft.app import downloads, panels, views
from nichecraft.app.project import APP_FOLDER, Project


def test_maps_and_downloads_are_grouped_and_no_score_is_cut_off(finished, at):
    user = at("results")
    page = user.page
    user.see_results()
    expect(page.locator('#overlay [label="later"] option').first).to_contain_text(", later")
    expect(page.locator(".summary p")).to_have_count(2)
    expect(page.locator("details:has(> summary:text-is('Keep in mind')) li").first).to_be_visible()
    scores = page.locator(".scroll:has(th:text-is('TSS'))").first
    assert scores.evaluate("box => box.scrollWidth <= box.clientWidth")

    user.go("report")
    of_scenario = page.locator(".downloads dt", has_text="later").first
    expect(of_scenario).to_be_hidden()
    page.get_by_text("Each scenario").click()
    expect(of_scenario).to_be_visible()


def test_a_download_loses_the_number_of_our_folder_but_not_of_a_scenario(tmp_path):
    def name(path):
        return downloads.name_for(Project(tmp_path), Path("2_Outputs", path))

    assert name("4_Sampling/Training_rows/a.csv") == "a_Sampling_Training_rows.csv"
    assert name("2_Projection/1_warm/Range/a.tif") == "a_1_warm_Range.tif"


def test_results_of_another_version_blame_no_step(finished):
    view = views.load_view(finished, "results")
    assert panels.changes_since(Project(finished), "results") == []
    storage.save(replace(view, basis={"area": "old"}), finished / APP_FOLDER / "results/view")
    assert panels.changes_since(Project(finished), "results") == ["the version of nichecraft"]
