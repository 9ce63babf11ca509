"""The ODMAP protocol (Zurell et al. 2020), in the layout that its web app imports."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from nichecraft.errors import listing
from nichecraft.fitting.learners import learner_for
from nichecraft.geo.crs import crs_label
from nichecraft.predictors import Predictors
from nichecraft.report import wording
from nichecraft.report.drawing import number
from nichecraft.report.methods import Methods, among
from nichecraft.report.parts import Section, Table
from nichecraft.study.results import Results


class Field(NamedTuple):
    section: str
    subsection: str
    element: str
    key: str
    """The setting of `[odmap]` that answers it, if there is one, and else what fills it."""
    optional: bool


# The labels are import keys, spelled as the web app has them: `Contact ` ends in a space.
_LAYOUT = {
    "Overview": {
        "Authorship": "Study title=study_title|Author names=authors|Contact =contact|Study link=study_link",
        "Model objective": "Model objective=objective|Target output=output",
        "Focal Taxon": "Focal Taxon=taxa",
        "Location": "Location=location",
        "Scale of Analysis": "Spatial extent=degrees|Spatial resolution=km?|Temporal extent=temporal_extent|Temporal resolution=temporal_resolution?|Boundary=boundary",
        "Biodiversity data": "Observation type=observation_type|Response data type=response",
        "Predictors": "Predictor types=predictor_types",
        "Hypotheses": "Hypotheses=hypotheses",
        "Assumptions": "Model assumptions=assumptions",
        "Algorithms": "Modelling techniques=techniques|Model complexity=model_complexity|Model averaging=averaging",
        "Workflow": "Model workflow=workflow",
        "Software": "Software=software|Code availability=code_availability|Data availability=data_availability",
    },
    "Data": {
        "Biodiversity data": "Taxon names=taxa|Taxonomic reference system=taxonomic_reference|Ecological level=ecological_level|Data sources=record_sources|Sampling design=sampling_design|Sample size=size|Clipping=area?|Scaling=thinning?|Cleaning=cleaning?|Absence data=absence_data|Background data=background|Errors and biases=errors?",
        "Data partitioning": "Training data=training|Validation data=validation|Test data=test_data?",
        "Predictor variables": "Predictor variables=predictors|Data sources=predictor_sources|Spatial extent=extent|Spatial resolution=resolution|Coordinate reference system=crs|Temporal extent=predictor_period|Temporal resolution=predictor_time_step?|Data processing=processing?|Errors and biases=predictor_errors?|Dimension reduction=components?",
        "Transfer data": "Data sources=transfer_sources|Spatial extent=transfer_extent|Spatial resolution=transfer_resolution|Temporal extent=transfer_period|Temporal resolution=transfer_time_step?|Models and scenarios=scenarios|Data processing=transfer_processing?|Quantification of Novelty=novelty",
    },
    "Model": {
        "Variable pre-selection": "Variable pre-selection=pre_selection?",
        "Multicollinearity": "Multicollinearity=collinearity",
        "Model settings": "Model settings (fitting)=settings|Model settings (extrapolation)=clamping",
        "Model estimates": "Coefficients=coefficients|Parameter uncertainty=parameter_uncertainty?|Variable importance=importance?",
        "Model selection - model averaging - ensembles": "Model selection=selection?|Model averaging=averaging?|Model ensembles=ensembles?",
        "Analysis and Correction of non-independence": "Spatial autocorrelation=spatial_autocorrelation|Temporal autocorrelation=temporal_autocorrelation?|Nested data=nested_data?",
        "Threshold selection": "Threshold selection=threshold",
    },
    "Assessment": {
        "Performance statistics": "Performance on training data=on_training|Performance on validation data=on_validation|Performance on test data=on_test",
        "Plausibility check": "Response shapes=response_shapes|Expert judgement=expert_judgement",
    },
    "Prediction": {
        "Prediction output": "Prediction unit=unit|Post-processing=post_processing?",
        "Uncertainty quantification": "Algorithmic uncertainty=spread?|Input data uncertainty=input_uncertainty?|Parameter uncertainty=parameter_uncertainty?|Scenario uncertainty=scenario_uncertainty|Novel environments=novelty",
    },
}
FIELDS = tuple(
    Field(section, subsection, element, key.rstrip("?"), key.endswith("?"))
    for section, subsections in _LAYOUT.items()
    for subsection, fields in subsections.items()
    for element, key in (field.split("=") for field in fields.split("|"))
)
_METRICS = "AUC; AUC-PRG; COR; Boyce index; TSS; Kappa; True positive rate; True negative rate"


def protocol(results: Results) -> pl.DataFrame:
    """A row for each field. What only the user can know stays empty until they answer it."""
    values = _from_run(results) | results.study.odmap.model_dump(exclude_none=True)
    rows = [(*field[:3], values.get(field.key) or None) for field in FIELDS]
    return pl.DataFrame(
        rows, dict.fromkeys(("section", "subsection", "element", "Value"), pl.String), orient="row"
    )


def odmap_section(results: Results, table: pl.DataFrame) -> Section:
    open_fields = [
        f"odmap.{field.key}"
        for field, value in zip(FIELDS, table["Value"], strict=True)
        if value is None
        and not field.optional
        and field.key in type(results.study.odmap).model_fields
    ]
    text = ["odmap.csv holds this protocol in the form that the ODMAP web app imports."]
    if open_fields:
        text.append(
            f"Only you can answer these; add them to study.toml and run it again: {', '.join(open_fields)}."
        )
    parts = [
        Table(["Subsection", "Element", "Value"], part.drop("section").rows(), str(name))
        for (name,), part in table.group_by("section", maintain_order=True)
    ]
    return Section("ODMAP protocol", text, more=parts, anchor="odmap")


def _from_run(results: Results) -> dict[str, str]:
    study, inputs, methods = results.study, results.inputs, Methods(results)
    kept, species, has_absences = (
        inputs.records.kept,
        methods.species,
        not inputs.sample.present.all(),
    )
    years, not_done = kept["year"].drop_nulls(), "Not assessed."
    audited = (
        f
        for name in results.modelled
        for f in results.species[name].findings
        if f.topic in ("position", "bias")
    )
    errors = (
        " ".join(f.message for f in audited)
        if len(species) == 1
        else "Positional uncertainty and sampling bias were audited for each species; see audit.json."
    )
    effects = [
        one.scores["auc"] - one.without["correction"]["auc"]
        for one in species
        if "correction" in one.without
    ]
    errors += (
        f" The correction changed the held-out AUC by {np.median(effects):+.3f}." if effects else ""
    )
    values = {
        "objective": "Forecast and transfer" if study.scenarios else "Mapping and interpolation",
        "output": "Continuous suitability, and binary presence",
        "taxa": "; ".join(results.modelled),
        "location": listing(kept["country"].drop_nulls().cast(pl.String).unique().sort(), 20)
        if kept["country"].count()
        else "",
        "temporal_extent": f"{years.min()!s} to {years.max()!s}" if len(years) else "",
        "ecological_level": "species",
        "response": "presence/absence" if has_absences else "presence-only",
        "techniques": "; ".join(study.models),
        "model_complexity": methods.tuning()
        or "The models' settings were fixed beforehand, and not tuned to these records.",
        "averaging": methods.averaging() or "None.",
        "workflow": " ".join(methods.steps()),
        "software": methods.software(),
        "record_sources": f"{study.records.name}"
        + f", in the layout of {inputs.records.provider}" * bool(inputs.records.provider),
        "size": methods.sample_size(),
        "area": methods.area() or "None.",
        "thinning": methods.thinning(),
        "cleaning": methods.cleaning(),
        "absence_data": f"Absences from the column {listing(study.reading.response)}."
        if has_absences
        else "None.",
        "background": f"{methods.background()} {methods.area()}".strip(),
        "errors": f"{errors} {methods.position()}".strip(),
        "training": "In each round, all records outside the held-out fold; the final model uses every record. "
        + " ".join(
            dict.fromkeys(note for one in species for note in one.notes if "precise" in note)
        ),
        "validation": methods.validation(),
        "test_data": f"The independent survey in {study.survey.name}." if study.survey else "None.",
        "predictors": ", ".join(inputs.variables.names),
        "components": methods.collinearity() if study.collinearity.method == "pca" else "None.",
        "novelty": methods.novelty() or not_done,
        "collinearity": methods.collinearity(),
        "settings": "; ".join(_model_settings(results)),
        "clamping": "Maxent and the default ensemble are held flat beyond the training range unless clamping is turned off, as trees are by nature. Regression models extrapolate.",
        "coefficients": "Stored with each model in 2_Outputs/3_Models.",
        "parameter_uncertainty": "Not quantified. Held-out AUC has a 95% interval.",
        "importance": "The fall in held-out AUC when a predictor is permuted."
        + " A jackknife was also run." * study.evaluation.jackknife,
        "selection": f"{methods.tuning()} The final model is {among(wording.title_of(one.final_model) for one in species)}.".strip(),
        "ensembles": methods.models(),
        "spatial_autocorrelation": f"Residuals were not tested. Validation used {among(one.folds.partition.description for one in species)}.",
        "threshold": methods.threshold(),
        "on_training": "Not reported",
        "on_validation": _METRICS,
        "on_test": _METRICS
        if any(one.survey_metrics for one in species)
        else "No independent data",
        "response_shapes": "Response curves are drawn in the report.",
        "unit": "Relative suitability from 0 to 1",
        "post_processing": "None."
        if study.overprediction.method == "none"
        else f"Overprediction was removed by the {study.overprediction.method} method.",
        "spread": "The standard deviation among members is mapped."
        if "spread" in study.maps.extras
        else not_done,
        "input_uncertainty": "Not propagated to the maps. The full audit maps the effect of moving records within their uncertainty.",
        "scenario_uncertainty": "The standard deviation between scenarios is mapped."
        if results.scenario_spread
        else not_done,
    }
    return values | _of_layers(results)


def _of_layers(results: Results) -> dict[str, str]:
    today, scenarios, places = (
        results.inputs.predictors,
        results.inputs.scenarios,
        results.inputs.sample.place,
    )
    values = dict.fromkeys(
        (
            "transfer_sources",
            "transfer_extent",
            "transfer_resolution",
            "transfer_period",
            "scenarios",
            "transfer_processing",
        ),
        "No transfer.",
    )
    if today:
        grid = today.grid
        places = np.column_stack(
            [
                axis.ravel()
                for axis in grid.place_at(
                    *np.meshgrid(
                        np.linspace(0, grid.height, 21), np.linspace(1e-9, grid.width - 1e-9, 21)
                    )
                )
            ]
        )
        side = np.median(np.maximum(*grid.cell_sides(*results.inputs.sample.centre[:1000].T)))
        values |= {
            "km": number(side / 1000),
            "crs": crs_label(grid.crs),
            "boundary": "rectangle",
            "processing": " ".join(today.notices) or "None.",
        }
        values |= dict(
            zip(("predictor_sources", "extent", "resolution"), _describe(today), strict=True)
        )
    if len(places := places[np.isfinite(places).all(axis=1)]):
        (west, south), (east, north) = places.min(axis=0), places.max(axis=0)
        if today or not results.study.report.hide_places:
            values["degrees"] = _extent(west, max(south, -90), east, min(north, 90))
    if scenarios:
        values |= dict(
            zip(
                ("transfer_sources", "transfer_extent", "transfer_resolution"),
                _describe(next(iter(scenarios.values()))),
                strict=True,
            )
        )
        notices = dict.fromkeys(
            notice for layers in scenarios.values() for notice in layers.notices
        )
        values |= {
            "scenarios": ", ".join(scenarios),
            "transfer_period": "",
            "transfer_processing": " ".join(["Layers were matched by name.", *notices]),
        }
        values["transfer_sources"] = listing(
            dict.fromkeys(layer.file.name for one in scenarios.values() for layer in one.layers), 30
        )
    return values


def _describe(layers: Predictors) -> tuple[str, str, str]:
    grid = layers.grid
    files = listing(dict.fromkeys(layer.file.name for layer in layers.layers), 30)
    return (
        files,
        _extent(*grid.bounds),
        f"{grid.cell_width:.6g} {'degrees' if grid.is_geographic else 'map units'}",
    )


def _extent(west: float, south: float, east: float, north: float) -> str:
    return (
        ", ".join(f"{round(edge, 4):.10g}" for edge in (west, east, south, north))
        + " (xmin, xmax, ymin, ymax)"
    )


def _model_settings(results: Results) -> Iterator[str]:
    study = results.study
    for name in study.models:
        learner = learner_for(
            name, study.estimators.get(name), study.parameters.get(name, {}), study.tuning
        )
        settings = learner.estimator.get_params(deep=False) | {
            key: f"tuned over {listing(tried, 99)}" for key, tried in learner.grid.items()
        }
        settings.pop("categorical", None)
        settings["random_state"] = study.seed
        # The web app splits at semicolons and matches brackets.
        yield f"{name}: " + ", ".join(
            f"{key} ({re.sub(r'[;()]', ' ', str(value))})" for key, value in settings.items()
        )
