"""Each step previews a change, applies it to the study file, and can take it back."""

import polars as pl
import pytest
import shapely
from playwright.sync_api import expect

from nichecraft import Study

UNLABELLED = """() => [...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
    .filter(one => !one.labels.length && !one.ariaLabel).map(one => one.outerHTML)"""


@pytest.fixture
def user_and_study(at_project, project):
    yield at_project, lambda: Study.load(project / "study.toml")
    page = at_project.page
    assert page.evaluate(UNLABELLED) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_records_are_removed_on_the_map_and_kept_again_from_the_table(user_and_study):
    user, study = user_and_study
    user.go("records")
    user.page.locator(".map").click()
    remove = user.page.locator(".leaflet-popup [data-review=remove]").first
    row = int(remove.get_attribute("data-row"))
    remove.click()
    user.wait()
    assert study().review.remove == ()
    user.press("Apply")
    assert study().review.remove == (row,)
    user.page.get_by_role("button", name=f"Keep row {row}", exact=True).click()
    user.set("filters.first_year", "2015")
    expect(user.preview).to_contain_text("outside the chosen years")
    user.press("Apply")
    assert (study().review.remove, study().filters.first_year) == ((), 2015)


def test_predictors_are_summarised_and_can_be_left_out(user_and_study):
    user, study = user_and_study
    user.go("predictors")
    expect(user.preview).to_contain_text("60 × 60 cells")
    user.set("layers.use", "rainfall")
    user.set("layers.use", "soil_ph")
    expect(user.page.locator("#overlay option")).to_have_text(["rainfall", "soil_ph"])
    user.press("Apply")
    assert study().layers.use == ("rainfall", "soil_ph")
    user.press("Use the defaults")
    user.press("Apply")
    assert study().layers.use == ()


def test_an_area_can_be_drawn_by_hand(user_and_study):
    user, study = user_and_study
    user.go("area")
    user.set("area.method", "polygon")
    expect(user.field("area.polygon").locator(".error")).to_contain_text("needs a value")
    user.page.get_by_role("button", name="Draw an area").click()
    for x, y in ((200, 60), (480, 60), (480, 320), (200, 320)):
        user.page.locator(".map").click(position={"x": x, "y": y})
    user.page.get_by_role("button", name="Finish the area").click()
    expect(user.preview).to_contain_text("The calibration area is a drawn polygon")
    user.press("Apply")
    assert len(shapely.from_wkt(study().area.polygon).exterior.coords) == 5


def test_components_are_previewed_and_a_bad_number_is_refused_beside_its_field(user_and_study):
    user, study = user_and_study
    user.go("collinearity")
    expect(user.field("collinearity.variance")).to_be_hidden()
    user.set("collinearity.method", "pca")
    expect(user.preview.get_by_role("heading", name="Loadings")).to_be_visible()
    user.set("collinearity.variance", "95")
    user.page.get_by_role("button", name="Apply").click()
    expect(user.field("collinearity.variance").locator(".error")).to_contain_text("less than")
    user.press("Discard")
    expect(user.field("collinearity.method").locator("select")).to_have_value("none")
    assert study().collinearity.method == "none"


def test_outliers_are_shown_with_their_votes(user_and_study):
    user, study = user_and_study
    user.go("outliers")
    user.set("outliers.trees", "50")
    user.set("outliers.find", True)
    votes = list(map(int, user.page.locator(".judged td:nth-child(3)").all_inner_texts()))
    assert votes == sorted(votes, reverse=True) and votes[-1] == 1
    user.page.locator(".judged button").first.click()
    user.wait()
    user.press("Apply")
    assert study().outliers.find and len(study().review.remove) == 1


def test_the_audit_gives_findings_without_command_line_advice(user_and_study):
    user, _ = user_and_study
    user.go("audit")
    user.set("audit.replicates", "4")
    user.press("Audit the records")
    expect(user.preview).to_contain_text("The audit found")
    assert user.page.locator(".finding").count() > 5
    expect(user.preview).not_to_contain_text("--set")


def test_effort_is_mapped_and_thinning_values_are_compared(user_and_study):
    user, study = user_and_study
    user.go("bias")
    expect(user.page.locator(".legend")).to_contain_text("Sampling effort")
    user.set("thinning.method", "distance")
    user.set("thinning.distances_km", "4, 8, 16")
    kept = list(map(int, user.preview.locator("td:nth-child(2)").all_inner_texts()))
    assert kept[0] > kept[1] > kept[2]
    user.press("Apply")
    assert study().thinning.distances_km == (4, 8, 16)


def test_folds_and_the_spatial_constraint_are_mapped(user_and_study):
    user, study = user_and_study
    user.go("folds")
    user.set("partition.folds", "3")
    expect(user.page.locator(".legend label")).to_have_text(["Fold 1", "Fold 2", "Fold 3"])
    user.set("constraint", "min")
    expect(user.page.locator(".legend")).to_contain_text("Spatial constraint")
    user.press("Apply")
    assert (study().partition.folds, study().constraint) == (3, "min")


def test_pseudo_absences_are_shown_and_the_table_is_downloaded(user_and_study, tmp_path):
    user, _ = user_and_study
    user.go("background")
    user.set("sampling.method", "geo")
    user.set("sampling.count", "77")
    expect(user.preview).to_contain_text("compared with 77 pseudo-absences")
    table = pl.read_csv(user.download(user.page.get_by_role("link", name="extracted"), tmp_path))
    assert table["present"].to_list().count(0) == 77
    assert set(table["species"]) == {"Virtual species 1"} and "rainfall" in table.columns


def test_models_scenarios_corrections_and_odmap_all_reach_the_run(
    user_and_study, simulated, tmp_path
):
    user, study = user_and_study
    page = user.page
    user.go("models")
    user.set("models", "glm")
    user.set("ensemble.rules", "mean")
    user.press("Apply")
    user.go("report")
    first_question = page.locator("[data-setting^='odmap.']:has(textarea)").first
    user.set(first_question.get_attribute("data-setting"), "Where to survey next")
    user.press("Apply")
    user.go("results")
    user.field("scenarios").get_by_label("Name of a new scenario").fill("later")
    user.upload("scenarios", sorted((simulated / "env").iterdir()))
    user.set("maps.extras", "mess")
    user.set("overprediction.method", "mcp")
    user.press("Run")
    user.see_results()
    expect(page.locator(".summary")).to_contain_text("Ensemble: mean")
    maps = page.locator("#overlay option").all_inner_texts()
    assert {"Relative suitability, later", "MESS, today", "Without overprediction, today"} <= set(
        maps
    )
    page.get_by_label("Threshold value").fill("0.25")
    page.get_by_role("button", name="Keep it").click()
    user.wait()
    user.press("Apply")
    assert study().maps.thresholds == (0.25,)
    user.go("report")
    odmap = user.download(page.get_by_role("link", name="odmap.csv"), tmp_path)
    assert "Where to survey next" in odmap.read_text(encoding="utf-8")
