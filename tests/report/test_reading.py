"""Whole reports, read as an ecologist would read them."""

import base64
import html
import io
import re

import numpy as np
import polars as pl
import pytest
import shapely
from PIL import Image

import nichecraft
from nichecraft.app.problems import as_label
from nichecraft.diagnostics.finding import Check
from nichecraft.figures import Map, Marks, Plot, Series, colours
from nichecraft.figures.scales import MapScales, PlotScales
from nichecraft.geo.crs import LONLAT
from nichecraft.geo.grid import Grid
from nichecraft.messages import Message, facing
from nichecraft.report.concerns import caveat, concerns
from nichecraft.report.drawing import map_layout
from nichecraft.report.futures import WITH_DISPERSAL, _interval
from nichecraft.report.parts import templates

GRID = Grid(LONLAT, 0, 10, 1, 1, 10, 10)
FLAGS, PYTHON = r"(?<![\w-])--[a-z]+|nichecraft (run|gbif|audit) ", r'\w=[{"\[]|`'


def page_of(out):
    return (out / "report.html").read_text(encoding="utf-8")


def prose(page):
    """What is read, without the references, the settings and ODMAP's import keys."""
    unread = r'<(style|script|pre)>.*?</\1>|<ul class="source">.*?</ul>|<dl>.*?</dl>'
    keys = r"<td>(Modelling techniques|Model settings \(fitting\))</td><td>.*?</td>"
    page = re.sub(f"{unread}|{keys}", "", page, flags=re.S)
    return html.unescape(re.sub(r"(\s*<[^>]+>\s*)+", "\n", page))


def assert_plain(page):
    text = prose(page)
    spelt_out = re.findall(r"<dt>(.*?)</dt>", page)
    capitals = set(re.findall(r"\b[A-Z]{2,}(?:-[A-Z]+)?", re.sub(r"=\S+|\b(PC\d+)", "", text)))
    blanks = {"FILE", "RECORDS", "PATH", "TEXT", "COLUMN"}
    assert capitals - blanks <= {short.rstrip("+c") for short in spelt_out}
    assert len(set(spelt_out)) == len(spelt_out) and all(short in text for short in spelt_out)

    # Advice names settings, and files have their own names.
    text = re.sub(r"\S+=\S+( \S+[}\]])*|\{.*?\}+|\S*(/|\.csv|\.tif)\S*|`.*?`", "", text)
    internal = r"\b(meanw|tgob|pw-ooa|lpt|p10|auc|lqh?p?|maxent_\w+|max_\w+|nearest_\w+|esm_\w+)\b"
    assert not re.findall(internal, text)
    assert not re.findall(r"(?<![\w.,])(?<!to )1 (?!species|is|as|plus)[a-z]{2,}[^s ]s\b", text)


def test_a_report_spells_out_abbreviations_and_has_no_internal_names(ran):
    assert_plain(page_of(ran.out))


def test_a_report_from_python_gives_no_command_line_advice(ran):
    assert not re.search(FLAGS, prose(page_of(ran.out)))


def test_a_report_opens_with_its_map_and_three_sentences(ran):
    page = page_of(ran.out)
    opening = re.search(r'id="summary".*?</section>', page, re.S)
    assert opening.start() < page.index("<h2")
    assert ("<image" in opening[0]) == ran.study.has_rasters
    lead = prose(opening[0].partition('class="lead">')[2]).strip()
    assert len(re.findall(r"\.(?:\s|$)", lead)) == 3


def test_a_cause_has_one_caution_and_corrected_effort_says_so(ran):
    for chapter in page_of(ran.out).split('<details class="species"'):
        causes = re.findall(r'class="concern">.*?<b>(.*?)</b>', chapter, re.S)
        assert len(set(causes)) == len(causes)
        assert ("Sampling effort, corrected" in causes) == ("It is corrected, by" in chapter)


def test_no_legend_has_a_colour_twice(ran):
    page = page_of(ran.out)
    keys = re.findall(r'<p class="key">.*?</p>', page, re.S)
    legends = [re.findall(r"background:(#\w+)", key) for key in keys]
    legends += [re.findall(r'rx="2" fill="(#\w+)"', svg) for svg in page.split("<svg xmlns")]
    assert any(legends) and all(len(set(one)) == len(one) for one in legends)


def test_every_line_of_a_legend_of_long_names_is_inside_its_figure():
    names = [f"Highest temperature of the warmest month (bio{n}, °C × 10)" for n in range(4)]
    classes = tuple(zip(names, colours.distinct(4), strict=True))
    figure = Map("", GRID, np.zeros((10, 10)), palette="classes", classes=classes)
    svg = templates().get_template("figures.html").module.map_svg(figure)
    lines = [int(y) for y in re.findall(r'y="(\d+)">Highest', svg)]
    assert len(set(lines)) == 4 and max(lines) < int(re.search(r'viewBox="0 0 \d+ (\d+)', svg)[1])


def test_many_labels_and_chosen_colours_never_share_one():
    lines = [Series("line", np.arange(2), np.arange(2), f"model {n}") for n in range(60)]
    own = Series("line", np.arange(2), np.arange(2), "own", colour=colours.DISTINCT[0])
    assert len(set(PlotScales(Plot("", "", "", (*lines, own)), 0).legend.values())) == 61
    marks, classes = (Marks(np.ones((1, 2)), "sites"),), (("land", colours.DISTINCT[0]),)
    assert len(set(MapScales(Map("", GRID, marks=marks, classes=classes)).legend.values())) == 2
    first = colours.distinct(15)
    assert len({*first, *colours.distinct(15, first)}) == 30


@pytest.mark.parametrize("ground", colours.RAMPS["suitability"].split())
def test_hatching_shows_on_every_colour_of_the_scale(ground):
    def luminance(colour):
        return (np.asarray(colour) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722] + 0.05

    address = map_layout(Map("", GRID, hatched=np.ones((10, 10))))["hatching"]
    image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGBA")
    below = colours.rgb([ground])[0]
    stripes = [0.7 * np.array(one[:3]) + 0.3 * below for _, one in image.getcolors() if one[3]]
    ratios = luminance(stripes) / luminance(below)
    assert np.maximum(ratios, 1 / ratios).max() > 2.5


def test_cautions_that_share_a_cause_are_merged_and_ordered_by_cost():
    def found(topic, name, level="caution", advice=""):
        return Check(topic, name).found(level, name, advice)

    flagged, sites = found("cleaning", "flagged"), found("sample_size", "sites")
    clustered, niche = found("bias", "clustering"), found("sample_size", "niche", "ok")
    merged = concerns(
        [flagged, sites, niche, clustered, found("bias", "environment")],
        [caveat("bias", "Unknown.")],
    )
    assert [(one.title, len(one.caveats), len(one.findings)) for one in merged] == [
        ("Sampling effort", 1, 2),
        ("Sample size", 0, 1),
        ("Doubtful records", 0, 1),
    ]
    corrected = found("bias", "effort", advice=Message("corrected", "It is corrected."))
    ordered = concerns([corrected, clustered, sites, found("time", "period", "problem")])
    titles = ["Dates of the records", "Sample size", "Sampling effort, corrected"]
    assert [one.title for one in ordered] == titles


def test_each_face_gets_its_own_advice_on_a_study_of_bioclimatic_layers(world, cli, tmp_path):
    world.write(tmp_path / "records.csv", tmp_path / "env")
    (tmp_path / "env/temperature.tif").rename(tmp_path / "env/bio1.tif")
    records = pl.read_csv(tmp_path / "records.csv").filter(species=world.species[0])
    records.write_csv(tmp_path / "records.csv")
    (tmp_path / "park.geojson").write_text(shapely.to_geojson(shapely.box(19, 0, 20.76, 4)))
    out = tmp_path / "out"
    code, printed = cli(
        *("run", tmp_path / "records.csv", "--predictors", tmp_path / "env", "--out", out),
        *(
            "--models",
            "maxent_spatial",
            "--set",
            "partition.folds=2",
            "--set",
            "position.method=none",
        ),
        *("--set", 'tuning.grid.maxent_spatial={features=["l","lq"]}'),
        *("--set", f"maps.zones={tmp_path / 'park.geojson'}"),
    )
    assert code == 0, printed
    share = pl.read_csv(out / "2_Outputs/zones.csv")["before_pct"][0]
    assert re.search(rf"in each zone, %:\nZone +Today\n.+ {share:.1f}\n", printed)
    page = page_of(out)
    text = prose(page)
    assert_plain(page)
    assert "--target-group FILE" in text and "--set odmap.authors=TEXT" in text
    assert not re.search(PYTHON, text)
    assert "we tuned “Maxent” by the highest AUC" in text.replace("We", "we")
    assert "For “Maxent”, tuning chose feature classes linear" in text
    assert "relies most on" in text and "Annual mean temperature (bio1)" in text

    with facing(as_label):
        nichecraft.run(nichecraft.Study.load(out / "study.toml"), out, progress=False)
    assert not re.search(f"{FLAGS}|{PYTHON}|odmap\\.[a-z]+=", prose(page_of(out)))


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (-27.2, -4, " (95% interval: a loss of 4% to 27%)"),
        (-27, 0.2, " (95% interval: a loss of 0% to 27%)"),
        (-27, 4, " (95% interval: a loss of 27% to a gain of 4%)"),
        (-0.2, 1200, " (95% interval: a gain of 0% to 1,200%)"),
        (-100, -99.8, ""),
        (np.nan, np.nan, ""),
    ],
)
def test_the_interval_on_a_change_is_in_words_as_the_change_is(low, high, said):
    assert _interval({f"{WITH_DISPERSAL}_low": low, f"{WITH_DISPERSAL}_high": high}) == said
