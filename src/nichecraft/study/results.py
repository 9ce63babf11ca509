"""What a run found."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.diagnostics import Finding
from nichecraft.errors import unknown
from nichecraft.figures import Map
from nichecraft.fitting.corrections import Comparison
from nichecraft.fitting.explanation import Curve
from nichecraft.fitting.null_model import NullTest
from nichecraft.fitting.saved import SavedModel
from nichecraft.fitting.transfer import RangeScore
from nichecraft.maps.overlays import RangeChange
from nichecraft.maps.projection import Coverage, Wanted
from nichecraft.partitions import Partition
from nichecraft.predictors.collinearity import Reduction
from nichecraft.sample import Variables
from nichecraft.sampling.area import Area
from nichecraft.storage import Stored
from nichecraft.study.folder import REPORT_FILE
from nichecraft.study.inputs import Inputs
from nichecraft.study.settings import Study

FORMAT_VERSION = 1
FEW_SITES = 30
"""Below this many occupied sites, scores are mostly noise."""


@dataclass(frozen=True, eq=False)
class Folds(Stored, kind="folds"):
    partition: Partition
    presences: Ints
    others: Ints
    auc: Floats
    """For each round: its test presences, its other test rows, and the final model's AUC."""
    places: Floats
    present: Mask
    fold: Ints
    """Some of the test rows, to draw."""


@dataclass(frozen=True, eq=False)
class Modelled(Stored, kind="modelled"):
    """A species that could be modelled. Tables are keyed by model first."""

    final_model: str
    bias: str
    bias_reason: str
    group: str
    group_sites: int
    background_rows: int
    variables: Variables
    reduction: Reduction
    area: Area | None
    folds: Folds
    metrics: dict[str, dict[str, float]]
    """Cross-validated."""
    survey_metrics: dict[str, dict[str, float]]
    thresholds: dict[str, dict[str, float]]
    details: dict[str, dict[str, Any]]
    curves: dict[str, Curve]
    importance: dict[str, dict[str, float]]
    jackknife: dict[str, dict[str, tuple[float, float]]]
    null_test: NullTest | None
    learned: dict[str, Any]
    """What thinning, effort estimation and the handling of imprecise records found."""
    thinned: Ints | None
    """The records that thinning kept, by their place in the table."""
    effort: Map | None
    uncorrected: Map | None
    corrections: Comparison | None
    without: dict[str, dict[str, float]]
    """The final model's held-out scores without a step: the "correction" or the "constraint"."""
    ranges: tuple[RangeScore, ...]
    truncated: tuple[str, ...]
    ranges_of_values: Floats
    """By unreduced predictor: the 0, 5, 50, 95 and 100% points at presences, then elsewhere."""
    notes: tuple[str, ...]

    @property
    def scores(self) -> dict[str, float]:
        return self.metrics[self.final_model]


@dataclass(frozen=True, eq=False)
class SpeciesResult(Stored, kind="species_result"):
    name: str
    status: Literal["ok", "skipped", "failed"]
    reason: str | None
    presences: int
    """Occupied cells, or sites of a table."""
    records: int
    absences: int
    modelled: Modelled | None = None
    findings: tuple[Finding, ...] = ()
    unsaved_model: SavedModel | None = None
    """The fitted model, if it holds a classifier that cannot be saved."""

    @property
    def is_failure(self) -> bool:
        return self.status == "failed"


@dataclass
class Projected:
    """One species' maps of one scenario."""

    files: Wanted
    coverage: Coverage
    change: RangeChange | None = None
    change_map: Path | None = None
    corrected: tuple[Path, float] | None = None
    """The binary map without overprediction, and its suitable square kilometres."""


@dataclass(eq=False)
class Results:
    """A finished run. Everything in it is also in the files of its `folder`."""

    study: Study
    folder: Path
    inputs: Inputs
    species: dict[str, SpeciesResult]
    model_files: dict[str, Path]
    maps: dict[str, dict[str, Projected]] = field(default_factory=dict)
    """By species and scenario."""
    scenario_spread: dict[str, Path] = field(default_factory=dict)
    richness: dict[str, Path] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return (
            f"<Results: {len(self.modelled)} of {len(self.species)} species modelled, in "
            f"{self.folder}>"
        )

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE

    @cached_property
    def modelled(self) -> dict[str, Modelled]:
        return {name: result.modelled for name, result in self.species.items() if result.modelled}

    def model(self, species: str) -> SavedModel:
        if species not in self.modelled:
            raise unknown("modelled species", species, self.modelled)
        return self.species[species].unsaved_model or SavedModel.load(self.model_files[species])

    def map(self, species: str, scenario: str = "current") -> Path:
        """The final model's map of suitability."""
        if scenario not in (maps := self.maps.get(species, {})):
            raise unknown(f"map of {species} for", scenario, maps)
        return Path(maps[scenario].files.suitability[self.modelled[species].final_model])

    def scores(self) -> pl.DataFrame:
        """A row for each species, model and kind of test."""
        return pl.DataFrame(
            [
                {"species": name, "model": model, "test": test} | scores
                for name, modelled in self.modelled.items()
                for test, table in (
                    ("held out", modelled.metrics),
                    ("survey", modelled.survey_metrics),
                )
                for model, scores in table.items()
            ]
        )

    def range_changes(self) -> pl.DataFrame:
        baselines = self.study.maps.baselines
        return pl.DataFrame(
            [
                {
                    "species": name,
                    "scenario": scenario,
                    "compared_with": baselines.get(scenario, "current"),
                }
                | projected.change.figures
                for name, scenarios in self.maps.items()
                for scenario, projected in scenarios.items()
                if projected.change
            ]
        )

    def as_json(self) -> dict[str, Any]:
        species = {name: self._entry(result) for name, result in self.species.items()}
        return {"format_version": FORMAT_VERSION, "notices": self.notices, "species": species}

    def _entry(self, result: SpeciesResult) -> dict[str, Any]:
        name, modelled, maps = result.name, result.modelled, self.maps.get(result.name, {})
        entry = {
            "status": result.status,
            "reason": result.reason,
            "presences": result.presences,
            "records": result.records,
        }
        if modelled is None:
            return entry | {
                "bias": None,
                "final_model": None,
                "metrics": {},
                "survey_metrics": {},
                "maps": {},
            }

        def relative(path: Path) -> str:
            return path.relative_to(self.folder).as_posix()

        saved = self.model_files[name]
        return entry | {
            "bias": modelled.bias,
            "final_model": modelled.final_model,
            "metrics": modelled.metrics,
            "survey_metrics": modelled.survey_metrics,
            "maps": {scenario: relative(self.map(name, scenario)) for scenario in maps},
            "model": relative(saved) if saved.exists() else None,
            "predictors": modelled.variables.names,
            "partition": modelled.folds.partition.description,
            "thresholds": modelled.thresholds,
            "importance": modelled.importance,
            "details": modelled.details,
            "jackknife": modelled.jackknife,
            "null_test_p": modelled.null_test.p_value if modelled.null_test else None,
            "areas_km2": {
                scenario: vars(projected.coverage) for scenario, projected in maps.items()
            },
            "range_change": {
                scenario: p.change.figures for scenario, p in maps.items() if p.change
            },
            "sampling": modelled.learned,
            "corrections_auc": modelled.corrections.auc if modelled.corrections else {},
            "metrics_without": modelled.without,
            "across_ranges": [vars(score) for score in modelled.ranges],
            "truncated_responses": modelled.truncated,
            "notes": modelled.notes,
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
