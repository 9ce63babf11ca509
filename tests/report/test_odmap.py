"""odmap.csv, read by the rules of the ODMAP web app's importer (UP-macroecology/ODMAP)."""

import csv
import re

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nichecraft

# The app's dictionary: sections, subsections and elements, which together are its keys.
ELEMENTS = {
    "Overview": {
        "Authorship": "Study title|Author names|Contact |Study link",
        "Model objective": "Model objective|Target output",
        "Focal Taxon": "Focal Taxon",
        "Location": "Location",
        "Scale of Analysis": "Spatial extent|Spatial resolution|Temporal extent|"
        "Temporal resolution|Boundary",
        "Biodiversity data": "Observation type|Response data type",
        "Predictors": "Predictor types",
        "Hypotheses": "Hypotheses",
        "Assumptions": "Model assumptions",
        "Algorithms": "Modelling techniques|Model complexity|Model averaging",
        "Workflow": "Model workflow",
        "Software": "Software|Code availability|Data availability",
    },
    "Data": {
        "Biodiversity data": "Taxon names|Taxonomic reference system|Ecological level|"
        "Data sources|Sampling design|Sample size|Clipping|Scaling|Cleaning|Absence data|"
        "Background data|Errors and biases",
        "Data partitioning": "Training data|Validation data|Test data",
        "Predictor variables": "Predictor variables|Data sources|Spatial extent|"
        "Spatial resolution|Coordinate reference system|Temporal extent|Temporal resolution|"
        "Data processing|Errors and biases|Dimension reduction",
        "Transfer data": "Data sources|Spatial extent|Spatial resolution|Temporal extent|"
        "Temporal resolution|Models and scenarios|Data processing|Quantification of Novelty",
    },
    "Model": {
        "Variable pre-selection": "Variable pre-selection",
        "Multicollinearity": "Multicollinearity",
        "Model settings": "Model settings (fitting)|Model settings (extrapolation)",
        "Model estimates": "Coefficients|Parameter uncertainty|Variable importance",
        "Model selection - model averaging - ensembles": "Model selection|Model averaging|"
        "Model ensembles",
        "Analysis and Correction of non-independence": "Spatial autocorrelation|"
        "Temporal autocorrelation|Nested data",
        "Threshold selection": "Threshold selection",
    },
    "Assessment": {
        "Performance statistics": "Performance on training data|Performance on validation data|"
        "Performance on test data",
        "Plausibility check": "Response shapes|Expert judgement",
    },
    "Prediction": {
        "Prediction output": "Prediction unit|Post-processing",
        "Uncertainty quantification": "Algorithmic uncertainty|Input data uncertainty|"
        "Parameter uncertainty|Scenario uncertainty|Novel environments",
    },
}
KEYS = [
    (section, subsection, element)
    for section, subsections in ELEMENTS.items()
    for subsection, elements in subsections.items()
    for element in elements.split("|")
]


def as_extent(value):
    numbers = value.removesuffix(" (xmin, xmax, ymin, ymax)").split(", ")
    return dict(zip(("xmin", "xmax", "ymin", "ymax"), map(float, numbers), strict=True))


def as_authors(value):
    return [tuple(name.split(" ", 1)) for name in value.split("; ")]


def as_objective(value):
    choices = "Inference and explanation", "Mapping and interpolation", "Forecast and transfer"
    return choices[choices.index(value)]


def as_terms(value):
    return [term.strip() for term in value.split(";")]


def as_settings(value):
    """The app finds each value by its brackets, and takes each name by its place between them."""
    found = {}
    for part in value.split("; "):
        technique, text = part.split(": ", 1)
        found[technique], start = {}, 0
        for brackets in re.finditer(r"\([^()]*\)", text):
            found[technique][text[start : brackets.start() - 1]] = brackets[0][1:-1]
            start = brackets.end() + 2
        assert ", ".join(f"{name} ({one})" for name, one in found[technique].items()) == text
    return found


READERS = {
    "Author names": as_authors,
    "Model objective": as_objective,
    "Spatial extent": as_extent,
    "Modelling techniques": lambda value: value.split("; "),
    "Model settings (fitting)": as_settings,
    "Boundary": as_terms,
    "Observation type": as_terms,
    "Response data type": as_terms,
    "Predictor types": as_terms,
    "Ecological level": as_terms,
    "Performance on training data": as_terms,
    "Performance on validation data": as_terms,
    "Performance on test data": as_terms,
}


def imported(folder):
    """By subsection and element, every field that the app would fill."""
    with (folder / "odmap.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["section", "subsection", "element", "Value"]
    assert [tuple(row[:3]) for row in rows] == KEYS and len(KEYS) == 84
    return {
        (subsection, element): READERS.get(element, str)(value.strip())
        for _, subsection, element, value in rows
        if value not in ("", "NA", "NULL")
    }


def bounds_of(layers, dated=()):
    west, south, east, north = nichecraft.read_predictors(layers, dated=dated).grid.bounds
    return {"xmin": west, "xmax": east, "ymin": south, "ymax": north}


def test_the_web_app_can_import_every_field(ran):
    fields, study = imported(ran.out), ran.study
    extent = bounds_of(study.predictors, study.dated) if study.has_rasters else None
    assert fields.get(("Scale of Analysis", "Spatial extent")) == extent
    assert fields.get(("Predictor variables", "Spatial extent")) == extent
    if study.scenario_folders:  # one of its futures lies far to the east
        extent |= {"xmax": 101.5}
    transferred = extent if study.has_scenarios else None
    assert fields.get(("Transfer data", "Spatial extent")) == transferred
    assert fields["Model objective", "Model objective"] == (
        "Forecast and transfer" if study.has_scenarios else "Mapping and interpolation"
    )
    responses = ["presence/absence" if ran.study.reading.response else "presence-only"]
    if ran.study.fit_survey:
        responses.append("presence/absence")
    assert fields["Biodiversity data", "Response data type"] == responses
    authors = [("A.", "Author"), ("B.", "van Author")] if study.odmap.authors else None
    assert fields.get(("Authorship", "Author names")) == authors
    assert "AUC" in fields["Performance statistics", "Performance on validation data"]
    assert ("AUC" in fields["Performance statistics", "Performance on test data"]) == bool(
        study.survey
    )
    assert ran.text.startswith(fields["Workflow", "Model workflow"])


def test_the_settings_are_those_that_were_fitted(ran):
    fields = imported(ran.out)
    settings = fields["Model settings", "Model settings (fitting)"]
    # The app keeps only the techniques that have settings.
    assert list(settings) == fields["Algorithms", "Modelling techniques"] == list(ran.study.models)
    for one in ran.species.values():
        for model in ran.study.models:
            stated, details = settings[model], one["details"][model]
            for key, value in (details.get("settled", {}) | details.get("tuned", {})).items():
                assert str(value) in stated[key].partition(",")[0].split(" or ")
            for member, values in details.get("members", {}).items():
                assert float(stated[f"{member} votes"]) == values["votes"]
            for key, value in ran.study.parameters.get(model, {}).items():
                assert stated[key] == str(value)


def test_extents_import_in_the_west_and_cover_every_scenario(write_raster, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.random((20, 20), dtype=np.float32)
    for folder, left in (("now", -71.5), ("west", -72.0), ("east", -71.0)):
        write_raster(tmp_path / folder / "rain.tif", values, left=left, top=-10.0)
    nichecraft.run(
        pl.DataFrame({"lon": rng.uniform(-71, -70, 60), "lat": rng.uniform(-12, -10, 60)}),
        tmp_path / "out",
        predictors=tmp_path / "now",
        scenarios={name: tmp_path / name for name in ("west", "east")},
        # Its settings hold brackets.
        models=make_pipeline(StandardScaler(), LogisticRegression()),
        workers=1,
    )
    fields = imported(tmp_path / "out")
    assert fields["Scale of Analysis", "Spatial extent"] == bounds_of(tmp_path / "now")
    assert list(fields["Transfer data", "Spatial extent"].values()) == [-72, -69, -12, -10]
    assert "steps" in fields["Model settings", "Model settings (fitting)"]["Pipeline"]
