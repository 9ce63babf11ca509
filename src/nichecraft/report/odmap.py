"""The ODMAP protocol (Zurell et al. 2020), in the layout that its web app imports."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from nichecraft.errors import listing
from nichecraft.figures.scales import number
from nichecraft.fitting.catalogue import FLAT, entry_of
from nichecraft.fitting.learners import Learner
from nichecraft.geo.crs import crs_label
from nichecraft.messages import Message, worded
from nichecraft.models.parameters import parameters_of
from nichecraft.periods import extent_of, time_step
from nichecraft.phrases import counted
from nichecraft.predictors import Predictors
from nichecraft.predictors.futures import Future
from nichecraft.records.citation import gbif_origin
from nichecraft.report import futures, wording
from nichecraft.report.methods import (
    background,
    detection,
    maps,
    models,
    paragraphs,
    predictors,
    probability,
    records,
    validation,
)
from nichecraft.report.methods.run import Run, sentences
from nichecraft.report.parts import Section, Table
from nichecraft.report.sources import Source, by_dataset
from nichecraft.results.finished import FinishedRun
from nichecraft.workspace.folder import MODELS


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
_OF_PROBABILITIES = "; Brier score; Explained deviance"
_OF_GBIF = "Names were matched by GBIF."
_NONE, _NOT_ASSESSED = "None.", "Not assessed."
# What a run fills in where places are hidden. Layers are often cropped to the records, so their
# extent is not among them.
_SHAREABLE = (
    "taxa temporal_extent ecological_level response size area thinning cleaning absence_data "
    "background errors techniques model_complexity averaging ensembles workflow software training "
    "validation test_data predictors components collinearity settings clamping coefficients "
    "parameter_uncertainty importance selection spatial_autocorrelation threshold on_training "
    "on_validation on_test objective output novelty unit post_processing spread input_uncertainty "
    "scenario_uncertainty boundary resolution transfer_resolution scenarios"
)


def protocol(results: FinishedRun) -> pl.DataFrame:
    """A row for each field. What only the user can know stays empty until they answer it."""
    run = Run.of(results)
    values = _of_records(run) | _of_models(run) | _of_maps(run) | _of_layers(results)
    if results.study.report.hide_places:
        values = {key: values[key] for key in _SHAREABLE.split() if key in values}
    values |= results.study.odmap.model_dump(exclude_none=True)
    if authors := values.get("authors"):  # the web app parts them only at a semicolon and a space
        values["authors"] = "; ".join(filter(None, map(str.strip, authors.split(";"))))
    rows = [(*field[:3], values.get(field.key) or None) for field in FIELDS]
    return pl.DataFrame(
        rows, dict.fromkeys(("section", "subsection", "element", "Value"), pl.String), orient="row"
    )


def odmap_section(results: FinishedRun, table: pl.DataFrame) -> Section:
    answerable, unanswered = type(results.study.odmap).model_fields, 0
    rows: dict[str, list[list[str]]] = defaultdict(list)
    for field, value in zip(FIELDS, table["Value"], strict=True):
        if value is None and not field.optional and field.key in answerable:
            value = Message("odmap_open", "Not answered yet: `odmap.{key}=TEXT`", key=field.key)
            unanswered += 1
        rows[field.section].append([field.subsection, field.element, value])
    text = [
        "Many journals ask for this protocol beside a distribution model. The file odmap.csv holds "
        "it in the form that the ODMAP web app imports."
    ]
    if unanswered:
        text.append(
            f"The tables mark {counted(unanswered, 'question')} that only you can answer, and say "
            "where each answer goes."
        )
    parts = [Table(["Subsection", "Element", "Value"], own, name) for name, own in rows.items()]
    return Section("ODMAP protocol", text, more=parts, anchor="odmap")


def _of_records(run: Run) -> dict[str, str]:
    study, source = run.study, run.inputs.records
    own = source.kept.select("species", "year", "country")
    own = own.filter(pl.col("species").is_in(list(run.species)))
    years, countries = own["year"].drop_nulls(), own["country"].drop_nulls().cast(pl.String)
    responses = {"presence/absence" if one else "presence-only" for one in run.have_absences()}
    absences = f"True absences from {study.records.name}." if any(run.have_absences()) else _NONE
    if any(map(run.results.has_histories, run.species)):
        absences = f"Non-detections from {(study.visits or study.records).name}."
    if surveyed := probability.survey_data(run):
        responses.add("presence/absence")
        absences = sentences(absences.removeprefix(_NONE), surveyed)
    if visits := detection.visits(run):
        responses = (responses - {"presence/absence"}) | {"detection/non-detection"}
        absences = sentences(absences, visits)
    cleaning = (records.filters, records.coordinate_tests, records.outlier_tests, records.fates)
    contrast = (
        background.area_drawn,
        background.target_group,
        background.points,
        background.correction,
        background.smoothing,
    )
    fetched = gbif_origin(study.records)
    layout = f", in the layout of {source.provider}" if source.provider else ""
    return {
        "taxa": "; ".join(run.species),
        "location": ", ".join(countries.unique().sort()),
        "temporal_extent": f"{years.min()!s} to {years.max()!s}" if len(years) else "",
        "ecological_level": "species",
        "response": "; ".join(sorted(responses)),
        "record_sources": fetched.source if fetched else f"{study.records.name}{layout}",
        "taxonomic_reference": " ".join([_OF_GBIF, *fetched.substitutions]) if fetched else "",
        "size": records.sample_size(run),
        "area": background.area_drawn(run) or _NONE,
        "thinning": sentences(records.sample_size(run), records.thinning(run)),
        "cleaning": sentences(*(step(run) for step in cleaning)),
        "absence_data": absences,
        "background": sentences(*(step(run) for step in contrast)) or _NONE,
        "errors": _errors(run),
    }


def _errors(run: Run) -> str:
    audited = records.audit_topics(run)
    if len(run.species) == 1:
        findings = run.results.species[next(iter(run.species))].findings
        audited = " ".join(
            worded(one.message) for one in findings if one.topic in ("position", "bias")
        )
    effects = [
        one.checks.beside_uncorrected(one.scores)["auc"] - one.checks.without["correction"]["auc"]
        for one in run
        if "correction" in one.checks.without
    ]
    effect = ""
    if effects:
        middle = "a median of " if len(effects) > 1 else ""
        is_member = any("other_members" in one.checks.without for one in run)
        whose = " of the default's Maxent member" if is_member else ""
        change = f"{middle}{np.median(effects):+.3f}"
        effect = f"Allowing for effort changed the held-out AUC{whose} by {change}."
    return sentences(audited, effect, background.corrections_compared(run), records.position(run))


def _of_models(run: Run) -> dict[str, str]:
    study, learners = run.study, models.learners(run)
    averaging = sentences(models.default_ensemble(run), models.ensemble_rules(run))
    if any(learner.has_members and learner.name != "default" for learner in learners):
        averaging = sentences(models.fitted(run), averaging)
    has_components = any(one.setup.reduction.components for one in run)
    is_surveyed = any(one.fit.survey_metrics for one in run)
    return {
        "techniques": "; ".join(study.models),
        "model_complexity": sentences(
            models.fitted(run),
            models.tuned(run),
            detection.occupancy(run),
            probability.calibration(run),
            probability.fitted_survey(run),
        ),
        "averaging": averaging or _NONE,
        "ensembles": averaging or _NONE,
        "workflow": " ".join(paragraphs(run)),
        "software": records.software(run),
        "training": validation.repeated_in_folds(run),
        "validation": sentences(
            validation.fold_scheme(run),
            validation.scoring(run),
            detection.scoring(run),
            probability.scoring(run),
            validation.precise_testing(run),
        ),
        "test_data": validation.survey(run) or _NONE,
        "predictors": "; ".join(map(str, run.results.titles.values())),
        "components": predictors.screening(run) if has_components else _NONE,
        "collinearity": predictors.screening(run),
        "settings": "; ".join(_settings_of(run, learner) for learner in learners),
        "clamping": " ".join(_extrapolation(learner) for learner in learners),
        "coefficients": f"Stored with each model in {MODELS.as_posix()}."
        if all(learner.can_be_saved for learner in learners)
        else "Not stored.",
        "parameter_uncertainty": sentences(
            validation.intervals(run),
            maps.range_size(run),
            maps.through_time(run),
            maps.sampling_error(run),
        ),
        "importance": validation.permutation(run),
        "selection": sentences(models.tuned(run), models.final_model(run)),
        "spatial_autocorrelation": f"Residuals were not tested. {validation.fold_scheme(run)}",
        "threshold": validation.threshold_rule(run),
        "on_training": "Not reported",
        "on_validation": _METRICS + (_OF_PROBABILITIES if probability.scoring(run) else ""),
        "on_test": _METRICS if is_surveyed else "No independent data",
        "response_shapes": "Response curves are drawn in the report."
        if study.report.most_species
        else "",
    }


def _of_maps(run: Run) -> dict[str, str]:
    study = run.study
    return {
        "objective": "Forecast and transfer"
        if study.has_scenarios
        else "Mapping and interpolation",
        "output": f"Continuous {probability.scales(run)}, and binary presence",
        "novelty": maps.novelty(run) or _NOT_ASSESSED,
        "unit": f"{probability.scales(run).capitalize()} from 0 to 1",
        "post_processing": sentences(
            maps.overprediction(run), maps.richness(run), maps.next_sites(run)
        )
        or _NONE,
        "spread": sentences(
            maps.spread(run), maps.variance(run) if "algorithm" in maps.varied(run) else ""
        )
        or _NOT_ASSESSED,
        "input_uncertainty": "Not propagated to the predictions.",
        "scenario_uncertainty": sentences(maps.consensus(run), maps.variance(run)) or _NOT_ASSESSED,
    }


def _of_layers(results: FinishedRun) -> dict[str, str]:
    inputs = results.inputs
    today, scenarios, places = inputs.predictors, inputs.scenarios, inputs.sample.place
    # The web app reads an extent as four numbers, so without a transfer that field stays empty.
    of_transfer = "transfer_sources transfer_resolution transfer_period transfer_processing"
    values = dict.fromkeys([*of_transfer.split(), "scenarios"], "No transfer.")
    if today:
        grid = today.grid
        rows, cols = np.linspace(0, grid.height, 21), np.linspace(1e-9, grid.width - 1e-9, 21)
        places = np.column_stack([axis.ravel() for axis in grid.place_at(*np.meshgrid(rows, cols))])
        side = np.median(np.maximum(*grid.cell_sides(*inputs.sample.centre[:1000].T)))
        values["predictor_sources"], values["extent"], values["resolution"] = _describe([today])
        values |= {
            "km": number(side / 1000),
            "crs": crs_label(grid.crs),
            "boundary": "rectangle",
            "processing": " ".join(map(worded, today.notices)) or _NONE,
        }
        if sources := by_dataset([today]):
            values["predictor_sources"] = _credited(values["predictor_sources"], sources)
            values["predictor_period"] = "; ".join(
                f"{one.origin.period} ({listing(one.names, 40)})" for one in sources
            )
        if today.dated:
            dated = f"{extent_of(today.periods)} ({listing(today.dated, 40)})"
            values["predictor_period"] = "; ".join(
                filter(None, [dated, values.get("predictor_period")])
            )
            values["predictor_time_step"] = values["temporal_resolution"] = time_step(today.periods)
    if len(places := places[np.isfinite(places).all(axis=1)]):
        (west, south), (east, north) = places.min(axis=0), places.max(axis=0)
        values["degrees"] = _extent(west, max(south, -90), east, min(north, 90))
    if scenarios:
        files, extent, resolution = _describe(list(scenarios.values()))
        notices = dict.fromkeys(one for layers in scenarios.values() for one in layers.notices)
        values |= {
            "scenarios": maps.scenarios_named(results),
            "transfer_sources": _credited(files, by_dataset(scenarios.values(), projected=True)),
            "transfer_extent": extent,
            "transfer_resolution": resolution,
            "transfer_period": ", ".join(
                futures.in_order(
                    filter(None, (Future.named(one).period for one in results.futures))
                )
            ),
            "transfer_processing": " ".join(
                ["Layers were matched by name.", *map(worded, notices)]
            ),
        }
    return values


def _credited(files: str, sources: list[Source]) -> str:
    return ". ".join([files, *(one.in_brief for one in sources)])


def _describe(stacks: list[Predictors]) -> tuple[str, str, str]:
    """Their files, the extent that covers them if they share a reference system, and cell size."""
    grids = [stack.grid for stack in stacks]
    files = dict.fromkeys(layer.file.name for stack in stacks for layer in stack.layers)
    west, south, east, north = zip(*(grid.bounds for grid in grids), strict=True)
    extent = _extent(min(west), min(south), max(east), max(north))
    if any(grid.crs != grids[0].crs for grid in grids):
        extent = ""
    sizes = (
        f"{one.cell_width:.6g} {'degrees' if one.in_degrees else 'map units'}" for one in grids
    )
    return ", ".join(files), extent, _distinct(sizes)


def _extent(west: float, south: float, east: float, north: float) -> str:
    edges = ", ".join(f"{round(edge, 4):.10g}" for edge in (west, east, south, north))
    return f"{edges} (xmin, xmax, ymin, ymax)"


def _settings_of(run: Run, learner: Learner) -> str:
    details = [one.fit.details[learner.name] for one in run]
    settings = {key: str(value) for key, value in models.fixed_parameters(learner).items()}
    for key in settings.keys() & details[0].get("settled", {}).keys():
        settings[key] = _distinct(one["settled"][key] for one in details)
    for key, tried in learner.grid.items():
        untuned = parameters_of(learner.estimator)[key]
        chosen = _distinct(one.get("tuned", {}).get(key, untuned) for one in details)
        settings[key] = f"{chosen}, of the grid {', '.join(map(str, tried))}"
    of_members = defaultdict(list)
    for one in details:
        for member, values in one.get("members", {}).items():
            for key, value in values.items():
                of_members[f"{member} {key}"].append(value)
    settings |= {key: _distinct(values) for key, values in of_members.items()}
    # The web app forgets a technique that has no setting, so every one gets the seed.
    settings["study seed"] = str(run.study.seed)
    # It also splits at semicolons, and matches brackets.
    return f"{learner.name}: " + ", ".join(
        f"{key} ({' '.join(re.sub('[;()]', ' ', value).split())})"
        for key, value in settings.items()
    )


def _distinct(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))


def _extrapolation(learner: Learner) -> str:
    entry = entry_of(learner.estimator)
    how = entry.beyond_range if entry else "predictors are not clamped"
    if "clamp" in learner.grid:
        how = "clamping was tuned"
    elif parameters_of(learner.estimator).get("clamp"):
        how = FLAT
    return f"{wording.title_of(learner.name)}: {how}."
