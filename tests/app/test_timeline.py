"""The slider that moves a map through time, in Chromium."""

import re
from dataclasses import replace

from playwright.sync_api import expect

from nichecraft import Study
from nichecraft.periods import Period
from nichecraft.simulate import virtual_history


def test_a_slider_moves_through_the_periods_and_the_futures(user, app, tmp_path):
    history, page = virtual_history(30, 2, range(2001, 2005)), user.page
    history.write(tmp_path / "layers")
    replace(history, periods=tuple(map(Period.of, range(2051, 2055)))).write(tmp_path / "later")
    history.records(history.suitability(), 300).write_csv(tmp_path / "records.csv")
    Study(
        records=tmp_path / "records.csv",
        dated=tmp_path / "layers",
        scenarios={"warm": tmp_path / "later"},
        models="maxent_lq",
        maps={"periods": "all"},
    ).save(tmp_path / "project/study.toml")
    user.visit(app, f"{app.open(tmp_path / 'project')}/project")
    user.wait()
    user.press("Run")
    user.see_results()
    expect(user.preview.get_by_role("heading", name="Through time")).to_be_visible()

    slider, label = page.get_by_label("Period", exact=True), page.locator(".timeline output")
    picker, file = page.get_by_label("Map", exact=True), page.locator(".atlas .file")
    expect(label).to_have_text("2004")
    with page.expect_response(lambda response: "/overlays/" in response.url):
        slider.fill("1")
    expect(label).to_have_text("2002")
    expect(picker.locator(":checked")).to_contain_text("2002")
    expect(file).to_have_attribute("href", re.compile("7_Through_time/2002/suitability"))

    picker.select_option(label="Range change, warm_2053")
    expect(label).to_have_text("2053")
    slider.press("ArrowRight")
    expect(file).to_have_attribute("href", re.compile("warm_2054/Range_change"))
    picker.select_option(label="Trend")
    expect(slider).to_be_hidden()
    expect(file).to_have_attribute("href", re.compile("7_Through_time/trend"))
