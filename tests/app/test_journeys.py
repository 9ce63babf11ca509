"""Whole visits, in Chromium."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import numpy as np
import polars as pl
import rasterio
from playwright.sync_api import expect
from tile_server import DensityMaps

from nichecraft import Study

COUNT_PIXELS = """colour => [...document.querySelectorAll('.leaflet-tile-pane canvas')]
    .map(tile => new Uint32Array(tile.getContext('2d').getImageData(0, 0, 256, 256).data.buffer))
    .reduce((sum, pixels) => sum + pixels.filter(pixel => pixel === colour).length, 0)"""
SUITABLE = 0xFF5F7A0B


def results_in(folder):
    return json.loads((folder / "results.json").read_text())["species"]


def test_the_demo_ends_in_a_map_with_a_threshold_and_a_report(user, app):
    page = user.page
    page.goto(app.url)
    page.get_by_role("button", name="Run the demo").click()
    expect(page.get_by_role("progressbar", name="Progress")).to_be_visible()
    page.reload()
    user.see_results()
    for heading in ("Scores", "Response curves", "Importance of the predictors", "Scenarios"):
        expect(user.preview.get_by_role("heading", name=heading)).to_be_visible()
    expect(user.preview).not_to_contain_text("Out of date")

    expect(page.locator(".leaflet-tile-pane canvas:not(.leaflet-tile-loaded)")).to_have_count(0)
    suitable = []
    for threshold in ("0.1", "0.4"):
        page.get_by_label("Threshold value").fill(threshold)
        suitable.append(page.evaluate(COUNT_PIXELS, SUITABLE))
    assert suitable[0] > suitable[1] > 0

    page.get_by_label("Map", exact=True).select_option(label="Range change, warmer")
    expect(page.locator(".legend")).to_contain_text("gain")
    page.locator("#shown").select_option("Virtual species 02")
    expect(page.locator(".summary")).to_contain_text("Virtual species 02 was modelled")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.get_by_role("button", name="Save as SVG").first).to_be_visible()


def test_bradypus_goes_from_upload_to_a_geotiff_that_the_command_line_repeats(
    user, app, cli, shared, tmp_path
):
    page, data, folder = user.page, shared / "data/bradypus", tmp_path / "sloth"
    user.visit(app, "/start")
    page.get_by_label("Folder for the new project").fill(str(folder))
    user.press("Start a project")
    user.upload("records", data / "bradypus.csv")
    user.upload("predictors", sorted((data / "env").iterdir()))
    user.set("categorical", "biome")
    expect(user.preview).to_contain_text("1 species will be modelled from 9 predictors")
    user.set("workers", "1")
    user.press("Run")
    user.see_results()
    downloaded = user.download(page.get_by_role("link", name="Download this map"), tmp_path)

    page.locator(".map").press("Enter")
    popup = page.locator(".leaflet-popup-content")
    place = popup.locator("b").first.inner_text().replace(",", "").split()[1::2]
    with rasterio.open(downloaded) as tiff, rasterio.open(data / "env/bio1.tif") as layer:
        assert (tiff.shape, tiff.transform) == (layer.shape, layer.transform)
        suitability = tiff.read(1)
        clicked = suitability[tiff.index(*map(float, place))]
    expect(popup.locator("td").nth(1)).to_have_text(f"{clicked:.3g}")

    user.go("report")
    elsewhere = tmp_path / "downloads"
    shared = user.download(page.get_by_role("link", name="Download the page to share"), tmp_path)
    assert "The places of the records are hidden" in shared.read_text("utf-8")
    study = user.download(page.get_by_role("link", name="Download study.toml"), elsewhere)
    assert cli("run", study)[0] == 0
    assert results_in(elsewhere) == results_in(folder)
    with rasterio.open(
        elsewhere / results_in(folder)["Bradypus variegatus"]["maps"]["current"]
    ) as tiff:
        np.testing.assert_array_equal(tiff.read(1), suitability)


def test_a_bad_file_is_explained_beside_its_field_and_can_be_mended(user, app, simulated, tmp_path):
    user.visit(app, "/start")
    user.page.get_by_label("Folder for the new project").fill(str(tmp_path / "new"))
    user.press("Start a project")
    user.upload(
        "predictors", {"name": "rain.tif", "mimeType": "image/tiff", "buffer": b"no raster"}
    )
    expect(user.field("predictors").locator(".error")).to_contain_text("rain.tif as a raster")
    user.press("Remove 1_Inputs/uploads/predictors/rain.tif")
    user.field("predictors").get_by_role("button", name="Browse").click()
    expect(user.page.get_by_label("Path")).to_be_visible()
    user.page.get_by_label("Path").fill(str(simulated))
    user.page.keyboard.press("Enter")
    user.page.get_by_role("button", name="env/").click()
    expect(user.page.get_by_role("button", name="rainfall.tif")).to_be_visible()
    user.press("Use this folder")

    text = (simulated / "records.csv").read_text().replace("longitude,latitude", "<b>p,q", 1)
    text = text.replace("Virtual species 1", "<img src=x>")
    user.upload("records", {"name": "odd.csv", "mimeType": "text/csv", "buffer": text.encode()})
    error = user.field("records").locator(".error")
    expect(error).to_contain_text("Found no column for longitude and latitude")
    expect(error).to_contain_text("<b>p")
    expect(error).not_to_contain_text("--set")
    user.page.get_by_role("link", name="Go to Records").click()
    expect(user.page.locator("[name='reading.longitude']")).to_be_focused()
    user.set("reading.longitude", "<b>p")
    user.set("reading.latitude", "q")
    expect(user.preview).to_contain_text("Of 1,500 records")
    expect(user.page.locator(".error:visible")).to_have_count(0)


def test_a_run_can_be_cancelled_and_run_again(at, project):
    user = at("models")
    page = user.page
    user.set("evaluation.null_test", "always")
    user.set("evaluation.null_replicates", "9999")
    user.press("Run")
    expect(page.locator("#job")).to_contain_text("Fitting")
    user.press("Cancel")
    expect(page.locator("#job")).to_contain_text("The run was cancelled")
    assert not (project / "results.json").exists()
    user.press("Undo: Models")
    user.press("Run the study")
    user.see_results()


def test_a_restart_keeps_results_drafts_and_undo_and_marks_what_is_stale(start_app, user, finished):
    page, project, first = user.page, finished, start_app(finished)
    page.goto(first.url)
    user.see_results()
    user.go("folds")
    user.set("partition.folds", "3")
    user.press("Apply")
    user.go("area")
    user.set("area.method", "hull")
    page.reload()
    expect(user.field("area.method").locator("select")).to_have_value("hull")
    page.goto("about:blank")
    first.stop()

    page.goto(start_app(project).url)
    user.see_results()
    expect(user.preview).to_contain_text("Changed since these results: Constraints and folds.")
    expect(page.locator("[data-step=results]")).to_contain_text("out of date", use_inner_text=True)
    expect(page.locator("[data-step=area]")).to_contain_text("not applied", use_inner_text=True)
    user.press("Undo: Area method")
    user.press("Undo: Constraints and folds")
    expect(user.preview).not_to_contain_text("Out of date")
    assert Study.load(project / "study.toml").partition.folds == 5


class Gbif(BaseHTTPRequestHandler):
    maps = DensityMaps({})

    def do_GET(self):
        if self.path.startswith(self.maps.PATH):
            self.maps.answer(self)
            return
        taxon = {"key": "5WZLF", "canonicalName": "Cinclus cinclus", "rank": "SPECIES"}
        found = [
            {
                "key": number,
                "datasetKey": "00000000-0000-4000-8000-000000000001",
                "species": "Cinclus cinclus",
                "decimalLongitude": 20.3 + number / 37,
                "decimalLatitude": 2.1 + number / 91,
            }
            for number in range(25)
        ]
        reply = {"count": len(found), "endOfRecords": True, "results": found}
        if "/species/match" in self.path:
            line = [{"key": "V2", "name": "Aves", "rank": "CLASS"}]
            reply = {"usage": taxon, "classification": line, "diagnostics": {"matchType": "EXACT"}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def test_records_and_their_effort_can_be_fetched_from_gbif(start_app, user, project, world):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gbif) as gbif:
        threading.Thread(target=gbif.serve_forever, daemon=True).start()
        app = start_app(project, NICHECRAFT_GBIF_URL=f"http://127.0.0.1:{gbif.server_port}")
        user.page.goto(app.url)
        user.page.get_by_role("link", name="GBIF").click()
        user.page.get_by_label("Species").fill("Cinclus cinclus")
        user.page.get_by_label("Years").fill("lately")
        user.page.get_by_role("button", name="Fetch the records").click()
        expect(user.field("gbif.years").locator(".error")).to_be_visible()
        user.page.get_by_label("Years").fill("2000-2020")
        user.page.get_by_role("button", name="Fetch the records").click()
        expect(user.preview).to_contain_text("25 records")
        expect(user.page.locator("#job")).to_contain_text("effort could not be fetched")
        Gbif.maps.records["V2"] = world.records.select("longitude", "latitude")
        user.page.get_by_role("link", name="GBIF").click()
        user.page.get_by_role("button", name="Fetch only the effort").click()
        expect(user.page.locator("#job")).to_contain_text("target group is now effort.tif")
        gbif.shutdown()
    study = Study.load(project / "study.toml")
    assert study.records.parent.name.startswith("gbif-")
    assert study.target_group.name == "effort.tif"


def test_a_form_cannot_be_used_until_its_scripts_have_arrived(user, app, project):
    held = []
    user.page.route("**/htmx.min.js", lambda route: held.append(route))
    address = f"{app.origin}{app.open(project)}/gbif?{urlparse(app.url).query}"
    with user.page.expect_request("**/htmx.min.js"):
        user.page.goto(address, wait_until="commit")
    years = user.page.get_by_label("Years")
    expect(years).to_be_attached()
    expect(years).to_be_hidden()  # once the style sheet is there, before which nothing is drawn
    held[0].continue_()
    user.page.get_by_label("Species").fill("Cinclus cinclus")
    years.fill("lately")
    user.page.get_by_role("button", name="Fetch the records").click()
    expect(user.field("gbif.years").locator(".error")).to_be_visible()
    expect(years).to_have_value("lately")


def test_one_button_accepts_the_suggested_signs_and_axes(at, project):
    study = Study.load(project / "study.toml")
    records = pl.read_csv(study.records)
    lost_sign = records.head(3).with_columns(-pl.col("longitude"))
    pl.concat([lost_sign, records[3:]]).write_csv(project / "signs.csv")
    user = at("records", records=project / "signs.csv")
    expect(user.preview).to_contain_text("25 outside the rasters")
    user.press("Accept the 3 suggested fixes of sign and axis")
    expect(user.preview).to_contain_text("22 outside the rasters")
    assert Study.load(project / "study.toml").cleaning.accept_fixes
