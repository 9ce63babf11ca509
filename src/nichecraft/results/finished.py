"""What a run found."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_json

from nichecraft.diagnostics import Finding
from nichecraft.files import file_stems
from nichecraft.fitting.saved import SavedModel
from nichecraft.fitting.scores import with_interval_keys
from nichecraft.fitting.surveys import SurveyScores
from nichecraft.messages import worded
from nichecraft.models.occupancy.detection import Detection
from nichecraft.predictors.titles import Titles, titles_of
from nichecraft.results import display
from nichecraft.results.published import FORMAT_VERSION, Results
from nichecraft.stages.analysis import Modelled, SpeciesResult
from nichecraft.stages.read.inputs import Inputs
from nichecraft.stages.run_maps import Outlook, Pooled, RunMaps
from nichecraft.stages.species_files import table_names
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import name_in

FEW_SITES = 30
"""Below this many occupied sites, scores are mostly noise."""
_OF_THE_WHOLE_MAP = ("mapped", "suitable", "novel", "novel_and_suitable", "unseen_classes")


class RangeSize(NamedTuple):
    """Square kilometres that are suitable today."""

    today: float
    low: float
    high: float
    """Within the species' reach, with a 95% interval."""
    potential_elsewhere: float


@dataclass(eq=False, repr=False, kw_only=True)
class FinishedRun(RunMaps, Results):
    """Results, with all that the stages found still at hand. The report is written from these.

    Until the run is published, its new files wait in a hidden folder.
    """

    folder: Path
    study: Study
    inputs: Inputs
    species: dict[str, SpeciesResult]
    model_files: dict[str, Path]
    caveats: list[str] = field(default_factory=list)
    tables: dict[Path, pl.DataFrame] = field(default_factory=dict)
    """Those of all the species. A later run in the folder does not change them."""

    @cached_property
    def modelled(self) -> dict[str, Modelled]:
        return {name: result.modelled for name, result in self.species.items() if result.modelled}

    @cached_property
    def titles(self) -> Titles:
        """The predictors in words."""
        inputs = self.inputs
        return titles_of(inputs.variables.names, inputs.sample.X, inputs.predictors)

    def move(self, place: Callable[[Path], Path]) -> None:
        super().move(place)
        self.model_files = {name: place(path) for name, path in self.model_files.items()}

    def has_histories(self, species: str) -> bool:
        """Whether its rows are sites in a season, each standing for some visits."""
        revisits = self.inputs.revisits
        return bool(revisits and revisits.is_used and self.species[species].absences)

    def name_of(self, path: str | Path) -> str:
        """Where a result lies in the folder, once it is published."""
        return name_in(self.folder, Path(path))

    def range_size(self, species: str) -> RangeSize | None:
        """None if the species was not mapped. Do not quote it for one that fails the null test."""
        if species not in self.maps or not (extent := self.modelled[species].extent):
            return None
        today = self.maps[species][CURRENT].coverage
        interval = extent.spread.interval(today.range, today.in_reach)
        return RangeSize(today.range, *interval, max(today.suitable - today.range, 0.0))

    def map(self, species: str, scenario: str = CURRENT) -> Path:
        self._require_same_run()
        name = self._modelled_name(species)
        if scenario in self.maps.get(name, {}):
            return self.suitability_file(name, scenario)
        return super().map(name, scenario)

    def suitability_file(self, name: str, scenario: str = CURRENT) -> Path:
        """Where the final model's map is now: during a run, it is not yet published."""
        return Path(self.maps[name][scenario].files.suitability[self.modelled[name].final_model])

    def as_json(self) -> dict[str, Any]:
        stems, species = file_stems(self.inputs.species), dict[str, Any]()
        for name, result in self.species.items():
            species[name] = {
                "status": result.status,
                "reason": worded(result.reason) if result.reason else None,
                "presences": result.presences,
                "records": result.records,
                "bias": None,
                "final_model": None,
                "metrics": {},
                "survey_metrics": {},
                "maps": {},
            }
            if result.modelled:
                tables = {key: path.as_posix() for key, path in table_names(stems[name]).items()}
                species[name] |= _entry(result.modelled) | self._files_and_areas(name) | tables
        return {
            "format_version": FORMAT_VERSION,
            "notices": list(map(worded, self.notices)),
            "caveats": list(map(worded, self.caveats)),
            "species": species,
            "richness": self._richness(),
            "next_sites": self._next_sites(),
        }

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return json.loads(to_json(self.as_json(), inf_nan_mode="null"))

    def _read(self, name: str | Path) -> pl.DataFrame:
        return self.tables[Path(name)] if Path(name) in self.tables else super()._read(name)

    def model_source(self, name: str) -> Path | SavedModel:
        return self.species[name].unsaved_model or super().model_source(name)

    def _files_and_areas(self, name: str) -> dict[str, Any]:
        maps, size = self.maps.get(name, {}), self.range_size(name)
        outlook = self.outlooks.get(name, Outlook())
        is_saved = self.species[name].unsaved_model is None
        return {
            "maps": {
                scenario: self.name_of(self.suitability_file(name, scenario)) for scenario in maps
            },
            "model": self.name_of(self.model_files[name]) if is_saved else None,
            "range_km2": size._asdict()
            if size and not self.modelled[name].fails_null_test
            else None,
            "areas_km2": {
                scenario: {key: getattr(projected.coverage, key) for key in _OF_THE_WHOLE_MAP}
                for scenario, projected in maps.items()
            },
            "transfers": [scenario for scenario in maps if self.is_transfer(scenario, name)],
            "range_change": {
                scenario: one.change.figures for scenario, one in maps.items() if one.change
            },
            "baselines": self.baselines,
            "consensus": {key.name: self._pooled(one) for key, one in outlook.consensus.items()},
            "refugia": {key: self._pooled(one) for key, one in outlook.refugia.items()},
        } | self._through_time(name)

    def _through_time(self, name: str) -> dict[str, Any]:
        if not (history := self.histories.get(name)):
            return {}
        return {
            "latest_period": str(history.periods[-1]),
            "period_maps": {
                period: {kind: self.name_of(path) for kind, path in paths.items()}
                for period, paths in history.maps.items()
            },
            "trend_map": history.trend_map and self.name_of(history.trend_map),
            "range_trend": history.trend,
        }

    def _richness(self) -> dict[str, Any]:
        """A future that names no climate model has the name of its consensus, and comes first."""
        entries: dict[str, Any] = {}
        for one in self.communities:
            maps = {kind: self.name_of(path) for kind, path in one.maps.items()}
            entry = {"scenarios": one.scenarios, "maps": maps, "sum_of": one.sum_of} | one.figures
            entries.setdefault(one.name, entry)
        return entries

    def _next_sites(self) -> dict[str, Any] | None:
        if (plan := self.site_plan) is None:
            return None
        files = {kind: self.name_of(path) for kind, path in plan.files.items()}
        return {"count": plan.count, "spacing_km": plan.spacing_km, "files": files}

    def _pooled(self, pool: Pooled) -> dict[str, Any]:
        maps = {kind: self.name_of(path) for kind, path in pool.maps.items()}
        return {"scenarios": pool.scenarios, "maps": maps} | pool.figures


def _detection_entry(detection: Detection) -> dict[str, Any]:
    effects = {}
    for one in detection.effects:
        low, high = (one.classes[int(end)] if one.classes else end for end in one.compared)
        effects[one.name] = {
            "from": low,
            "to": high,
            "change": one.change,
            "standard_error": one.standard_error,
        }
    keys = with_interval_keys("occupancy", "per_visit")
    means = dict(zip(keys, (*detection.occupancy, *detection.per_visit), strict=True))
    return {"naive_occupancy": detection.naive_occupancy, **means, "effects": effects}


def _survey_entry(surveyed: SurveyScores) -> dict[str, Any]:
    counts = {key: getattr(surveyed, key) for key in ("sites", "presences", "species")}
    return counts | {"metrics": surveyed.by_source}


def _entry(modelled: Modelled) -> dict[str, Any]:
    setup, validation, fit = modelled.setup, modelled.validation, modelled.fit
    responses, checks, compared = (
        modelled.responses,
        modelled.checks,
        modelled.correction.comparison,
    )
    learned = {key: worded(value) for key, value in fit.learned.items()}
    return {
        "bias": modelled.correction.method,
        "unused_target_group": worded(setup.why_no_group) or None,
        "final_model": modelled.final_model,
        "scale": modelled.scale,
        "metrics": validation.metrics,
        "fitted_survey": _survey_entry(validation.fitted_survey)
        if validation.fitted_survey
        else None,
        "survey_metrics": fit.survey_metrics,
        "detection": _detection_entry(modelled.detection) if modelled.detection else None,
        "predictors": setup.variables.names,
        "partition": validation.folds.partition.description,
        "thresholds": fit.thresholds,
        "importance": responses.importance,
        "details": fit.details,
        "jackknife": responses.jackknife,
        "null_test_p": checks.null_test.p_value if checks.null_test else None,
        "beats_chance": modelled.beats_chance,
        "sampling": learned | {"tested_on_precise": validation.tested_on_precise},
        "corrections_auc": compared.auc if compared else {},
        "metrics_without": checks.without,
        "across_ranges": [vars(score) for score in checks.ranges],
        "truncated_responses": responses.truncated,
        "notes": list(map(worded, modelled.notes)),
    }


@dataclass(eq=False)
class Audit:
    study: Study
    inputs: Inputs
    findings: dict[str, tuple[Finding, ...]]
    """By species."""
    report: Path
    notices: list[str]

    def __repr__(self) -> str:
        return f"<Audit of {len(self.findings)} species: {self.report}>"

    def _repr_html_(self) -> str:
        return display.audit_html(self.findings, self.report, self.notices)
