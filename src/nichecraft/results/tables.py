"""The tables that a run exports."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nichecraft.diagnostics import Finding
from nichecraft.files import write_csv, write_json
from nichecraft.records import derived_dataset, read_records
from nichecraft.records.columns import assign_roles
from nichecraft.results import privacy, tidy
from nichecraft.results.finished import FinishedRun
from nichecraft.sampling.observers import observer_ids
from nichecraft.stages.read.companions import own_reading
from nichecraft.stages.read.inputs import Inputs
from nichecraft.stages.read.screening import columns_to_keep
from nichecraft.study.settings import Study
from nichecraft.workspace import folder
from nichecraft.workspace.folder import PROJECTION
from nichecraft.workspace.workspace import Workspace

AUDIT_FORMAT_VERSION = 1
_PEOPLE = r"(recorded|identified|georeferenced).?by|holder|user.?(name|login)|observer|collector"


def _thinned_records(results: FinishedRun) -> pl.DataFrame:
    """With every column of the source, but for observers' names and places that are hidden."""
    study = results.study
    kept = [one.fit.thinned for one in results.modelled.values() if one.fit.thinned is not None]
    if not kept:
        return pl.DataFrame()
    index = np.sort(np.concatenate(kept))
    fates = results.inputs.records.table[index].select("row", "species")
    if study.report.hide_places:
        return fates
    if study.visits is not None:  # the non-detections are in no row of the source
        return results.inputs.records.fates()[index]
    used = (*results.inputs.variables.names, *columns_to_keep(study))
    source = read_records(
        study.records,
        own_reading(study),
        keep="all",
        need_coordinates=False,
        predictors=used,
        use="places",
    ).extra[index]
    personal = [] if study.report.observer_names else _naming_people(source.columns, study)
    source = source.with_columns(
        pl.Series(name, observer_ids(source[name]) + 1).replace(0, None) for name in personal
    )
    return source.with_columns(fates["species"].alias("modelled_as"))


def _naming_people(columns: list[str], study: Study) -> list[str]:
    observer = assign_roles(columns, own_reading(study)).get("observer")
    return [name for name in columns if name == observer or re.search(_PEOPLE, name, re.IGNORECASE)]


def write_fates(study: Study, inputs: Inputs, workspace: Workspace) -> None:
    with workspace.writing(folder.OUTPUTS / "records.csv") as path:
        hides = study.report.hide_places
        write_csv(path, privacy.shared_fates(inputs.records) if hides else inputs.records.fates())


def write_findings(
    findings: Mapping[str, Sequence[Finding]], hide_places: bool, workspace: Workspace
) -> None:
    content: dict[str, Any] = {"format_version": AUDIT_FORMAT_VERSION}
    if hide_places:
        content["places_hidden"] = True
        findings = {name: privacy.shared_findings(found) for name, found in findings.items()}
    species = {
        name: {"findings": [one.as_json() for one in found]} for name, found in findings.items()
    }
    with workspace.writing(folder.AUDIT_FILE) as path:
        write_json(path, content | {"species": species})


def write_tables(results: FinishedRun, workspace: Workspace) -> None:
    write_fates(results.study, results.inputs, workspace)
    scores, changes = folder.PERFORMANCE / "scores.csv", tidy.range_changes(results)
    shareable = {
        PROJECTION / "range_change.csv": tidy.of_final_models(changes),
        PROJECTION / "range_change_by_model.csv": changes,
        PROJECTION / "consensus.csv": tidy.consensus(results),
        PROJECTION / "refugia.csv": tidy.refugia(results),
        PROJECTION / "change_variance.csv": tidy.change_variance(results),
        folder.THROUGH_TIME / "range_by_period.csv": tidy.range_by_period(results),
        folder.THROUGH_TIME / "range_trend.csv": tidy.range_trends(results),
    }
    tables = shareable | {
        scores: tidy.scores(results),
        folder.RICHNESS_FILE: tidy.richness(results),
        folder.OUTPUTS / "zones.csv": tidy.zones(results),
        folder.PERFORMANCE / "curves.csv": tidy.curves(results),
        folder.PERFORMANCE / "importance.csv": tidy.importance(results),
        folder.PERFORMANCE / "tuning.csv": tidy.tuning(results),
        folder.PERFORMANCE / "detection.csv": tidy.detection(results),
    }
    results.tables = dict(tables)
    summaries = {Path(folder.RESULTS_FILE): results.as_json()}
    if results.study.report.hide_places:
        tables = {folder.PRIVATE / name: table for name, table in tables.items()} | {
            scores: privacy.shared_scores(tables[scores]),
            **{name: privacy.shared_areas(table) for name, table in shareable.items()},
        }
        summaries = {folder.PRIVATE / name: whole for name, whole in summaries.items()}
        summaries[Path(folder.RESULTS_FILE)] = privacy.shared_json(results)
    tables[folder.OUTPUTS / "derived_dataset.csv"] = derived_dataset(results.inputs.records)
    tables[folder.SAMPLING / "thinned_records.csv"] = _thinned_records(results)
    for name, table in tables.items():
        if len(table) or (name.name == "zones.csv" and results.study.maps.zones):
            with workspace.writing(name) as path:
                write_csv(path, table)
    for name, summary in summaries.items():
        with workspace.writing(name) as path:
            write_json(path, summary)
