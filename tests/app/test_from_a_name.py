"""From a name, or from bare records, to maps of the future: in Chromium, against stand-ins."""

import json
import zipfile
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import rasterio
import shapely
from gbif_server import NAME, SYNONYM, OneSpecies
from layer_server import LayerServer
from playwright.sync_api import expect

from nichecraft import Study


@pytest.fixture
def server():
    with closing(LayerServer(finest=6)) as server:
        server.others = OneSpecies.made_up()
        yield server


@pytest.fixture
def app(server, start_app, tmp_path):
    """Every outside address that it knows leads to the stand-in."""
    gazetteers = ("countryref", "institutions", "urban")
    (table := tmp_path / "addresses.toml").write_text(
        "".join(f'{name} = "{server.url}/{name}.rda"\n' for name in gazetteers)
    )
    return start_app(
        tmp_path,
        NICHECRAFT_GBIF_URL=server.url,
        NICHECRAFT_LAYERS_URL=server.url,
        NICHECRAFT_ADDRESSES=str(table),
        NICHECRAFT_CACHE=str(tmp_path / "cache"),
        NICHECRAFT_GAZETTEERS=str(tmp_path / "gazetteers"),
    )


def survey_in(folder):
    """Sites across Iberia, with the lizard mostly in the north-west."""
    rng = np.random.default_rng(1)
    x, y = rng.uniform([-8.5, 39], [-3, 43], (150, 2)).round(4).T
    found = rng.random(150) < np.where((y > 41) & (x < -5), 0.8, 0.05)
    table = pl.DataFrame({"species": NAME, "longitude": x, "latitude": y, "present": found * 1})
    table.write_csv(folder / "survey.csv")
    return folder / "survey.csv"


def test_a_name_leads_to_a_consensus_a_survey_and_a_report_that_is_safe_to_share(
    server, app, user, tmp_path
):
    page, server.faults = user.page, ["page"]
    page.goto(app.url)
    page.get_by_text("Only some countries or years").click()
    page.get_by_label("Years", exact=True).fill("1990 - 2020")
    few, server.others.records = server.others.records, server.others.records[[0] * 100_001]
    page.get_by_label("Scientific name").fill(NAME)
    page.get_by_role("button", name="Look it up").click()
    expect(page.locator("#matched")).to_contain_text("Choose some countries or years")
    server.others.records = few
    for name, countries, shown in (
        ("<b>Lacerta", "", "no single taxon '<b>Lacerta'"),
        (SYNONYM, "Narnia", "No country is known as 'Narnia'"),
        (SYNONYM, "Portugal, Spain", "accepted"),
    ):
        page.get_by_label("Scientific name").fill(name)
        page.get_by_label("Countries").fill(countries)
        page.get_by_role("button", name="Look it up").click()
        expect(page.locator("#matched")).to_contain_text(shown)
    expect(page.locator("#matched")).to_contain_text("121 records")
    expect(page.locator("#matched")).to_contain_text("non-commercial")
    page.get_by_label("Moderate (SSP2-4.5)").check()
    user.press("Run")
    expect(page.locator("#job")).to_contain_text("a web page in place of")
    page.reload()
    expect(user.preview).to_contain_text("The download is not complete")
    user.press("Run")
    expect(user.preview).to_contain_text(f"Using {NAME}")
    expect(user.preview).to_contain_text("CC BY-NC 4.0: 60 records")
    expect(user.preview).not_to_contain_text("Out of date")
    caution = page.get_by_text("so the loss is a guess")  # the stand-in's futures are all novel
    expect(caution).to_be_visible()
    assert server.others.maps.requests
    asked = server.others.last_search
    assert (asked["country"], asked["year"]) == (["PT", "ES"], ["1990,2020"])
    today = user.download(page.get_by_role("link", name="Download this map"), tmp_path / "maps")
    with rasterio.open(today) as tiff:
        highest = tiff.read(1, masked=True).max()
    assert highest < 0.85 and float(page.inner_text(".scale").split()[-1]) < highest + 0.15
    consensus = "Consensus on range change, SSP2-4.5, 2041-2060"
    page.get_by_label("Map", exact=True).select_option(label=consensus)
    expect(page.locator(".legend")).to_contain_text("no majority")

    with page.expect_navigation():
        user.preview.get_by_role("link", name="Add a survey").click()
    user.upload("fit_survey", survey_in(tmp_path))
    expect(user.preview).to_contain_text("What the surveys give each species")
    user.press("Run")
    expect(page.locator("#overlay option").first).to_have_text("Probability of presence, today")
    expect(page.locator("#overlay")).to_contain_text(consensus)
    expect(caution).to_be_visible()
    expect(user.preview).not_to_contain_text("(−100 to −100)")  # an interval of no width

    user.go("report")
    link = page.get_by_role("link", name="Download the page to share")
    shared = user.download(link, tmp_path / "downloads").read_text("utf-8")
    assert "The places of the records are hidden" in shared and "SSP2-4.5" in shared
    places = server.others.records["latitude"].cast(pl.String)
    assert not [place for place in places if len(place) > 6 and place in shared]


def test_bare_records_get_layers_zones_next_sites_and_figures(server, app, user, tmp_path):
    page, folder = user.page, tmp_path / "project"
    server.others.records.with_columns(species=pl.lit(NAME)).write_csv(tmp_path / "lizards.csv")
    reserve = json.loads(shapely.to_geojson(shapely.box(-8, 41.5, -7, 42.5)))
    feature = {"type": "Feature", "properties": {"title": "The reserve"}, "geometry": reserve}
    (tmp_path / "zones.geojson").write_text(json.dumps(feature))
    page.goto(app.url)
    page.get_by_label("Folder for the new project").fill(str(folder))
    user.press("Start a project")
    user.upload("records", tmp_path / "lizards.csv")
    user.field("predictors").get_by_role("link", name="Fetch").click()
    page.get_by_label("Very high (SSP5-8.5)").check()
    user.field("climate_model").get_by_label("MIROC6").check()
    user.press("Fetch the layers")
    expect(page.locator("#job")).to_contain_text("now uses these layers and 1 future")
    expect(page.locator("#overlay option")).to_have_count(5)

    user.go("records")
    user.press("Download the gazetteers")
    expect(page.locator("#job")).to_contain_text("countryref.rda")
    user.go("models")
    user.set("models", "maxent_lq")
    user.set("models", "default")
    user.press("Apply")
    user.go("results")
    expect(user.preview.locator(".planned")).to_contain_text("MIROC6_ssp585_2041-2060")
    user.upload("maps.zones", tmp_path / "zones.geojson")
    user.set("maps.zone_field", "title")
    user.set("next_sites.count", "4")
    user.press("Run")
    expect(page.locator(".legend")).to_contain_text("Sites to survey next (4)")
    expect(user.preview).to_contain_text("The reserve")
    expect(user.preview.locator(".planned")).to_have_count(0)
    assert Study.load(folder / "study.toml").predictors[0].name == "current"

    user.go("report")
    page.get_by_label("Format of the figures").select_option("svg")
    user.press("Draw the figures")
    link = page.get_by_role("link", name="Download the figures")
    names = zipfile.ZipFile(user.download(link, tmp_path / "downloads")).namelist()
    assert "captions.txt" in names and any(name.endswith(".svg") for name in names)
