"""Wherever a user stumbles, the page shows a way on. In Chromium."""

import re
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from nichecraft import Study
from nichecraft.app.steps import STEPS

FITS_THE_SCREEN = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture
def at(user, app, project):
    """Opens a step of the project, after any changes to its study."""

    def open_step(step, **changes):
        Study.load(project / "study.toml", **changes).save(project / "study.toml")
        user.visit(app, f"{app.open(project)}/{step}")
        user.wait()
        return user

    return open_step


@pytest.fixture
def study(project):
    return lambda: Study.load(project / "study.toml")


def test_a_species_with_too_few_records_leaves_the_others_to_be_picked(at, simulated, tmp_path):
    records = pl.read_csv(simulated / "records.csv")
    rare = records.head(2).with_columns(species=pl.lit("Rara avis"))
    pl.concat([records, rare]).write_csv(tmp_path / "rare.csv")
    user = at("project", records=tmp_path / "rare.csv", species=())
    expect(user.preview).to_contain_text("too few places to be modelled: Rara avis")
    user.go("area")
    user.page.locator("#shown").select_option("Rara avis")
    expect(user.preview).to_contain_text("Rara avis cannot be modelled")
    user.go("folds")
    user.page.reload()
    expect(user.preview).to_contain_text("Rara avis cannot be modelled")
    user.page.locator("#shown").select_option("Virtual species 1")
    expect(user.preview).to_contain_text("What each fold holds out")


def test_projects_anywhere_are_listed_after_a_restart(start_app, user, tmp_path):
    (home := tmp_path / "home").mkdir()
    first = start_app(home)
    for folder in (home, tmp_path / "beside", tmp_path / "far/away"):
        first.client.post("/create", data={"folder": str(folder)})
    first.stop()
    user.visit(start_app(home), "/start")
    expect(user.page.locator(".recent a")).to_have_text(["home", "beside", "away"])


def test_browse_says_where_it_cuts_off_and_takes_any_path(user, app, tmp_path):
    for number in range(1005):
        (tmp_path / f"site {number:04}").mkdir()
    user.visit(app, "/start")
    user.page.get_by_role("button", name="Browse for a project").click()
    listing = user.page.locator("#listing")
    expect(listing.get_by_label("Path")).to_be_visible()
    for path, shown in (
        (tmp_path, "the first 1,000 of 1,005"),
        (tmp_path / "1004", "site 1004/"),
        ("~no-such-user/x", "Nothing in this folder is called ~no-such-user"),
        (tmp_path / ("x" * 300), "Nothing in this folder is called xxx"),
    ):
        listing.get_by_label("Path").fill(str(path))
        user.page.keyboard.press("Enter")
        expect(listing).to_contain_text(shown)
    user.page.get_by_role("button", name="Close").click()
    user.page.get_by_label("Folder with a study.toml").fill("~no-such-user/x")
    user.page.get_by_role("button", name="Open", exact=True).click()
    expect(user.field("existing")).to_contain_text("is not a project")


def write_workbook(path, sheets):
    """The least that an OpenDocument workbook must hold."""
    tables = ""
    for name, table in sheets.items():
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        rows = ("".join(map(cell.format, row)) for row in (table.columns, *table.rows()))
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        tables += f'<table:table table:name="{name}">{body}</table:table>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")


def test_the_sheets_of_a_workbook_and_the_tables_of_an_archive_are_offered(at, simulated, tmp_path):
    records = pl.read_csv(simulated / "records.csv").select("species", "longitude", "latitude")
    parts = {"Pilot": records.head(40), "Whole survey": records.head(300)}
    write_workbook(tmp_path / "book.ods", parts)
    with zipfile.ZipFile(tmp_path / "tables.zip", "w") as archive:
        for name, table in parts.items():
            archive.writestr(f"{name}.csv", table.write_csv())
    user = at("project")
    expect(user.field("reading.sheet")).to_be_hidden()
    for file, sheet in (("book.ods", "Whole survey"), ("tables.zip", "Whole survey.csv")):
        user.upload("records", tmp_path / file)
        user.field("reading.sheet").locator("select").select_option(sheet)
        expect(user.preview).to_contain_text("300 records")


def test_new_layers_replace_or_join_the_old_and_a_readme_is_passed_over(at, simulated, tmp_path):
    (readme := tmp_path / "readme.txt").write_text("Layers for the survey.")
    first, second, third = sorted((simulated / "env").glob("*.tif"))[:3]
    user = at("project")
    user.upload("predictors", [first, second, readme])
    expect(user.preview).to_contain_text("from 2 predictors")
    expect(user.field("predictors").locator("li")).to_contain_text([first.name])
    user.page.get_by_label("Add the next layers to these").check()
    user.upload("predictors", [third])
    expect(user.preview).to_contain_text("from 3 predictors")
    user.upload("records", [simulated / "records.csv", readme])
    expect(user.preview).to_contain_text("1,500 records")


def test_any_record_can_be_found_and_the_table_keeps_its_place(at):
    user = at("records", filters={"first_year": 2015})
    table, rows = user.page.locator(".listing"), user.page.locator(".judged tbody tr")
    expect(table).to_contain_text("1 to 100 of")
    table.get_by_label("Show").select_option("Outside the rasters")
    expect(rows.filter(has_not_text="outside the rasters")).to_have_count(0)
    table.get_by_label("Show").select_option("All records")
    expect(table).to_contain_text("1 to 100 of 1,500")
    table.get_by_role("button", name="Next").click()
    expect(rows.first.locator("td").first).to_have_text("101")
    remove = table.get_by_role("button", name="Remove row").first
    number = remove.get_attribute("data-row")
    remove.click()
    expect(table.get_by_role("button", name=f"Keep row {number}")).to_be_visible()
    expect(table).to_contain_text("101 to 200 of 1,500")
    table.get_by_label("Find").fill("1499")
    expect(rows.locator("td:first-child")).to_have_text(["1499"])


def test_a_bootstrap_lists_only_what_each_sample_holds_out(at):
    user = at("folds", partition={"method": "bootstrap", "replicates": 3})
    expect(user.page.locator(".legend label")).to_have_text(["Drawn, to train", "Held out"])
    expect(user.preview.locator("td:first-child")).to_have_text(["1", "2", "3"])


def test_a_comma_in_a_number_is_understood_or_asked_about(at, study):
    user = at("bias", thinning={"method": "distance", "distances_km": [4]})
    user.set("thinning.distances_km", "7,5")
    expect(user.field("thinning.distances_km")).to_contain_text("Is 7,5 one number or two?")
    user.set("thinning.distances_km", "7,5; 10")
    user.press("Apply")
    user.go("area")
    user.set("area.method", "buffer")
    user.set("area.buffer_km", "12,5")
    user.press("Apply")
    assert (study().thinning.distances_km, study().area.buffer_km) == ((7.5, 10), 12.5)


def add_row(user, setting, name, value):
    user.field(setting).get_by_role("button", name="Add a row").click()
    first, second = user.field(setting).locator(".pair").last.locator("[data-part]").all()
    first.select_option(label=name)
    if setting == "maps.baselines":
        second.select_option(value)
    else:
        second.fill(value)
        second.blur()
    user.wait()


def test_grids_and_filters_are_set_in_rows(at, study):
    user = at("models")
    add_row(user, "tuning.grid", "Maxent, linear and quadratic: multiplier", "0.5, 3")
    expect(user.preview).to_contain_text("multiplier: 0.5, 3")
    add_row(user, "parameters", "Maxent, linear and quadratic: clamp", "false")
    user.press("Apply")
    assert study().tuning.grid == {"maxent_lq": {"multiplier": [0.5, 3]}}
    assert study().parameters == {"maxent_lq": {"clamp": False}}
    user.field("tuning.grid").get_by_role("button", name="Remove this row").click()
    expect(user.preview).to_contain_text("not tuned")
    user.press("Apply")
    user.go("records")
    add_row(user, "filters.exclude", "species", "Virtual species 2, Virtual species 3")
    user.press("Apply")
    assert study().filters.exclude == {"species": ("Virtual species 2", "Virtual species 3")}
    assert study().tuning.grid == {}


def test_a_folder_of_futures_is_explained_before_the_run(at, study, simulated, tmp_path):
    names = [f"{model}_ssp245_2041-2060" for model in ("CanESM5", "MIROC6")]
    folder = tmp_path / "futures"
    for name in (*names, "MIROC6_ssp245_2081-2100"):
        shutil.copytree(simulated / "env", folder / name)
    user = at("results", scenario_folders=folder)
    planned = user.preview.locator(".planned")
    expect(planned).to_contain_text("consensus of the climate models: 2 for SSP2-4.5 in 2041-2060")
    expect(planned.locator("tbody tr").first.locator("td")).to_have_text(
        [names[0], "CanESM5", "SSP2-4.5", "2041-2060", "today"]
    )
    add_row(user, "maps.baselines", "MIROC6_ssp245_2081-2100", names[1])
    expect(planned.locator("td").last).to_have_text(names[1])
    user.press("Apply")
    assert study().maps.baselines == {"MIROC6_ssp245_2081-2100": names[1]}


def test_the_correction_is_named_and_compared_where_it_is_chosen(at):
    user = at("bias")
    expect(user.preview).to_contain_text("The automatic choice is “The observer model”")
    user.set("evaluation.corrections", True)
    rows = user.preview.locator("tbody tr")
    expect(rows.filter(has_text="used")).to_contain_text("The observer model")
    expect(rows.filter(has_text="Smoothed target-group effort")).to_have_count(1)


def test_repeat_visits_lead_to_maps_of_occupancy_and_richness(at, simulated, tmp_path):
    rng, sites = np.random.default_rng(0), pl.read_csv(simulated / "records.csv")
    sites = sites.select("longitude", "latitude").unique(maintain_order=True).head(120)
    visits = []
    for name, axis in (("Parus major", "longitude"), ("Sitta europaea", "latitude")):
        is_occupied = (sites[axis] > sites[axis].median()).to_numpy()
        for day in (1, 11, 21):
            found = is_occupied & (rng.random(len(sites)) < 0.6)
            known = {"species": pl.lit(name), "date": pl.lit(f"2020-05-{day:02}")}
            visits.append(sites.with_columns(**known, present=found * 1))
    pl.concat(visits).write_csv(tmp_path / "visits.csv")
    user = at("records", models=["default"], evaluation={"null_test": "never"})
    user.upload("records", tmp_path / "visits.csv")
    notice = user.preview.locator(".notice", has_text="absences were set aside")
    notice.get_by_role("link", name="Go to this setting").click()
    expect(user.page.locator("[name='reading.response']")).to_be_focused()
    user.set("reading.response", "present")
    expect(user.preview).to_contain_text("The survey holds repeat visits")
    user.press("Apply")
    user.go("results")
    user.set("maps.richness", True)
    user.press("Run")
    expect(user.page.locator("#overlay option").first).to_contain_text("occupancy, today")
    expect(user.page.locator("#overlay")).to_contain_text("Species richness, today")
    expect(user.preview.get_by_role("heading", name="Detection", exact=True)).to_be_visible()


def test_no_step_shows_a_flag_or_a_code_and_each_fits_a_phone(at):
    user = at("project", models=["maxent_lq", "esm_maxent"], ensemble={"rules": ["meanw"]})
    user.page.set_viewport_size({"width": 360, "height": 740})
    user.set("seed", "1")  # so that the bar also holds something to undo
    codes = re.compile(r"--[a-z]+|\bmean(w|sup|thr)\b|tgob|pw-ooa|esm_|maxent_|\b(obr|bmcp)\b")
    for step in STEPS:
        user.go(step.name)
        assert not codes.search(user.page.locator("main").text_content()), step.name
        assert user.page.evaluate(FITS_THE_SCREEN), step.name
        expect(user.page.locator(".bar .primary")).to_be_in_viewport(ratio=1)
