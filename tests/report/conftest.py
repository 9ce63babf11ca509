"""Unlike studies, each run once, and what their files say was done."""

import html
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import shapely

import nichecraft
from nichecraft.simulate import virtual_history, virtual_world

WARMING = {"A_baseline": 0.2, "B_baseline": 0, "A_rcp45_2050": 1, "B_rcp45_2050": 0.5}
WARMING |= {"A_rcp85_2050": 2, "B_rcp85_2050": 1.5}


@pytest.fixture(scope="package")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    world = virtual_world(
        size=60, species=5, observers=20, records=1500, imprecise_share=0.2, seed=3
    )
    world.write(folder / "records.csv", folder / "env")
    records = pl.read_csv(folder / "records.csv")
    # Rows to set aside, and with equal coordinates one to flag, beside the repeated ones.
    faulty = records.head(3).with_columns(longitude=pl.Series([None, None, 100.0]))
    pl.concat([records, faulty, records.head(4)]).write_csv(folder / "records.csv")
    survey = world.survey(400)
    survey.write_csv(folder / "survey.csv")
    layers = nichecraft.read_predictors(folder / "env")
    values = layers.extract(records["longitude"], records["latitude"])
    table = pl.DataFrame(values, list(layers.names), orient="row").with_columns(records["species"])
    table.filter(np.isfinite(values).all(axis=1)).write_csv(folder / "table.csv")
    land = world.landscape
    for name, degrees in WARMING.items():
        values = land.values.copy()
        values[0] += degrees
        replace(land, values=values).write(folder / "futures" / name)
    replace(land, grid=replace(land.grid, left=100.0)).write(folder / "futures/far_2050_rcp85")
    history = virtual_history(30, 2, range(2001, 2009))
    history.write(folder / "dated")
    history.records(history.suitability(), 300).write_csv(folder / "dated.csv")
    (folder / "reserve.geojson").write_text(shapely.to_geojson(shapely.box(19, 0, 20.76, 4)))
    return SimpleNamespace(folder=folder, species=world.species, layers=list(layers.names))


def settings_of(name, inputs):
    folder, species = inputs.folder, inputs.species
    on_rasters = {"records": folder / "records.csv", "predictors": folder / "env"}
    return {
        "default": on_rasters
        | {
            "species": species[0],
            "cleaning": {"also": "duplicates"},
            "partition": {"folds": 3},
            "scenarios": {"later": folder / "env"},
        },
        "absences": {
            "records": folder / "survey.csv",
            "response": species[1],
            "predictors": folder / "env",
            "collinearity": "pca",
            "partition": {"method": "kfold", "folds": 2},
            "overprediction": "obr",
            "seed": 7,
        },
        "fitted": on_rasters
        | {
            "species": species[:2],
            "fit_survey": folder / "survey.csv",
            "position": "none",
            "models": "maxent_lq",
            "partition": {"folds": 2},
        },
        "table": {
            "records": folder / "table.csv",
            "columns": inputs.layers,
            "species": species[:3],
            "models": "glm,lasso",
            "ensemble": {"rules": ["meanw", "median"], "metric": "tss"},
            "partition": {"folds": 3},
            "threshold": {"rule": "lpt"},
        },
        "tuned": on_rasters
        | {
            "species": species[:3],
            "bias": "pw-ooa",
            "filters": {"first_year": 2011},
            "position": {"method": "drop", "precise_testing": "never"},
            "collinearity": {"method": "pearson", "correlation": 0.2},
            "models": "maxent,bioclim",
            "tuning": {"grid": {"maxent": {"features": ["l", "lq"], "multiplier": [0.5, 4]}}},
            "partition": {"folds": 3},
            "maps": {"richness": True},
            "next_sites": {"count": 4, "spacing_km": 9},
        },
        "thinned": on_rasters
        | {
            "species": species[2],
            "use_target_group": False,
            "area": {"method": "buffer", "buffer_km": 30},
            "thinning": {"method": "environment", "bins": [3, 5]},
            "sampling": {"method": "geo", "min_km": 4},
            "position": "nearest_geographic",
            "constraint": "min",
            "models": "rf",
            "parameters": {"rf": {"trees": 50}},
            "partition": {"method": "bands", "folds": 2},
            "threshold": {"rule": "sensitivity", "sensitivity": 0.8},
            "maps": {"extras": ["shape"]},
        },
        "surveyed": on_rasters
        | {
            "species": species[0],
            "survey": folder / "survey.csv",
            "position": "none",
            "models": "maxent_lq",
            "partition": {"folds": 2},
            "evaluation": {"corrections": True, "jackknife": True},
            "scenarios": {"early": folder / "env", "late": folder / "env"},
            "odmap": {"authors": "A. Author;B. van Author; "},
        },
        "futures": on_rasters
        | {
            "species": species[0],
            "position": "none",
            "use_target_group": False,
            "models": "maxent_lq",
            "partition": {"folds": 2},
            "evaluation": {"bootstrap": 10},
            "scenarios": folder / "futures",
            "maps": {
                "dispersal_km_per_year": 0.5,
                "start_year": 2010,
                "zones": folder / "reserve.geojson",
                "extras": ["standard_error", "confidence"],
            },
        },
        "dated": {
            "records": folder / "dated.csv",
            "dated": folder / "dated",
            "layers": {"lag_by_layer": {"rainfall": 1}, "mean_by_layer": {"rainfall": 2}},
            "models": "maxent_lq",
            "partition": "forward",
            "use_target_group": False,
        },
    }[name]


@pytest.fixture(
    scope="package",
    params=[
        "default",
        "absences",
        "fitted",
        "table",
        "tuned",
        "thinned",
        "surveyed",
        "futures",
        "dated",
    ],
)
def ran(request, inputs, tmp_path_factory):
    """A finished study, known only by the files that it wrote."""
    out = tmp_path_factory.mktemp(request.param)
    study = nichecraft.Study(**settings_of(request.param, inputs), workers=1, out=out)
    nichecraft.run(study, progress=False)
    page = (out / "report.html").read_text(encoding="utf-8")
    section = re.search(r'id="methods".*?</ul>', page, re.S)[0]

    def texts(tag):
        return [html.unescape(text) for text in re.findall(f"<{tag}>(.*?)</{tag}>", section, re.S)]

    species = json.loads((out / "results.json").read_text(encoding="utf-8"))["species"]
    return SimpleNamespace(
        name=request.param,
        out=out,
        layers=["rainfall", "temperature"] if request.param == "dated" else inputs.layers,
        text=" ".join(texts("p")[1:]),
        references=texts("li"),
        study=nichecraft.Study.load(out / "study.toml"),
        species=species,
        saved={
            name: nichecraft.SavedModel.load(out / one["model"]) for name, one in species.items()
        },
        records=pl.read_csv(out / "2_Outputs/records.csv", infer_schema_length=None),
    )
