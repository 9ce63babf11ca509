"""What the map stage makes, and what its steps share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.files import file_stems
from nichecraft.fitting.saved import SavedModel, loaded
from nichecraft.maps.outlook import Change
from nichecraft.maps.projection import MAPS_PER_PASS, Coverage, Wanted, project
from nichecraft.maps.reach import Reach
from nichecraft.maps.richness import Measure
from nichecraft.maps.zones import ZoneAreas
from nichecraft.periods import Period
from nichecraft.phrases import in_words
from nichecraft.predictors import Predictors
from nichecraft.predictors.futures import Future, without_period
from nichecraft.sampling.candidates import window_around
from nichecraft.scale import SCALE_WORDS, Scale
from nichecraft.stages.analysis import Modelled
from nichecraft.stages.read.inputs import Inputs
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import scenario_folder
from nichecraft.workspace.workers import advance, spread
from nichecraft.workspace.workspace import Workspace

ALL_PATHWAYS = "all"


@dataclass(frozen=True)
class MapJob:
    model: Path | SavedModel
    wanted: Wanted
    final: str | None = None
    """The model to treat as the final one, if not that of the run."""

    @property
    def most_at_once(self) -> int:
        """How many jobs like this can share one pass over the layers."""
        return max(1, MAPS_PER_PASS // len(self.wanted.paths))


def draw_maps(target: tuple[Predictors, bool], jobs: Sequence[MapJob]) -> list[Coverage]:
    """`target` is the layers, and whether to compress."""
    predictors, compress = target
    models = [(loaded(job.model, job.final), job.wanted) for job in jobs]
    return project(predictors, models, compress, advance.get(), spread.get())


class Horizon(NamedTuple):
    """What climate models are pooled within."""

    pathway: str
    period: str

    @property
    def name(self) -> str:
        return f"{self.pathway}_{self.period}"


@dataclass
class Projected:
    """One species' maps of one scenario."""

    files: Wanted
    coverage: Coverage
    change_map: Path | None = None
    changes: dict[str, Change] = field(default_factory=dict)
    """By model, with the final one first."""
    corrected: tuple[Path, float] | None = None
    """The binary map without overprediction, and its suitable square kilometres."""
    zones: ZoneAreas | None = None

    @property
    def change(self) -> Change | None:
        """That of the final model."""
        return next(iter(self.changes.values()), None)


@dataclass
class Pooled:
    """What several scenarios show together."""

    scenarios: list[str]
    maps: dict[str, Path]
    """By kind."""
    figures: dict[str, float] = field(default_factory=dict)


@dataclass
class Outlook:
    """One species' futures, summed up."""

    consensus: dict[Horizon, Pooled] = field(default_factory=dict)
    refugia: dict[str, Pooled] = field(default_factory=dict)
    """By pathway, and for `ALL_PATHWAYS`."""
    variance: dict[str, dict[str, float]] = field(default_factory=dict)
    """By period and source."""
    unplaced: Pooled | None = None
    """The spread between the scenarios whose names give no pathway and period."""

    @property
    def pooled(self) -> list[Pooled]:
        return [*self.consensus.values(), *self.refugia.values(), *filter(None, [self.unplaced])]


@dataclass(eq=False)
class History:
    """One species' range in each period of dated layers."""

    periods: Sequence[Period]
    areas: Floats
    """As in `history.Measured`."""
    intervals: Floats
    is_mapped: Mask
    """Whether a period's areas are of every cell, and not of a sample."""
    trend: dict[str, float]
    """Empty if the series is too short."""
    trend_map: Path | None
    maps: dict[str, dict[str, Path]]
    """By earlier period and kind."""

    @property
    def ranges(self) -> Floats:
        """NaN for a period in which the layers are empty all over the species' reach."""
        return np.where(self.areas[:, 0] > 0, self.areas[:, 1], np.nan)


@dataclass(eq=False)
class Community:
    """The species added up, in one scenario or as the mean of those of a `horizon`."""

    name: str
    scenarios: list[str]
    maps: dict[Measure, Path]
    scales: dict[str, Scale]
    """Of each species that counts."""
    figures: dict[str, float] = field(default_factory=dict)
    horizon: Horizon | None = None

    @property
    def is_change(self) -> bool:
        return "change" in self.maps

    @property
    def ranges(self) -> int:
        """The number of species that count as 0 or 1."""
        return list(self.scales.values()).count("suitability")

    @property
    def probabilities(self) -> int:
        return len(self.scales) - self.ranges

    @property
    def sum_of(self) -> str:
        counts = Counter(self.scales.values())
        nouns = {scale: words.noun for scale, words in SCALE_WORDS.items()}
        nouns["suitability"] = "binary maps"
        return in_words(f"the {nouns[one]} of {counts[one]:,} species" for one in sorted(counts))


@dataclass
class SitePlan:
    """The sites to survey next."""

    files: dict[str, Path]
    """By kind."""
    count: int
    spacing_km: float


@dataclass(eq=False, repr=False)
class RunMaps:
    """All the maps of a run."""

    futures: list[str]
    """The scenarios that are not merely another's baseline."""
    baselines: dict[str, str] = field(default_factory=dict)
    """By future, the scenario that it is compared with, if not with today."""
    maps: dict[str, dict[str, Projected]] = field(default_factory=dict)
    """By species and scenario."""
    outlooks: dict[str, Outlook] = field(default_factory=dict)
    histories: dict[str, History] = field(default_factory=dict)
    communities: list[Community] = field(default_factory=list)
    """Today's, the scenarios', and then each consensus."""
    site_plan: SitePlan | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def starts(self) -> dict[str, str]:
        """What each future is compared with."""
        return {name: self.baselines.get(name, CURRENT) for name in self.futures}

    def ensembles(self) -> dict[Horizon, list[str]]:
        """The futures of each pathway and period, from the mildest pathway and earliest period."""
        futures = {name: Future.named(name) for name in self.futures}
        placed = [name for name, future in futures.items() if future.is_placed]
        ensembles: dict[Horizon, list[str]] = {}
        for name in sorted(placed, key=lambda name: futures[name].place_in_order):
            horizon = Horizon(futures[name].pathway, futures[name].period)
            ensembles.setdefault(horizon, []).append(name)
        return ensembles

    def series(self) -> dict[str, dict[str, str]]:
        """The futures that name no pathway and differ only in period: by name, then by period."""
        futures, found = (
            {name: Future.named(name) for name in self.futures},
            defaultdict[str, dict[str, str]](dict),
        )
        for name in sorted(futures, key=lambda name: futures[name].year or 0):
            if futures[name].period and not futures[name].pathway:
                found[without_period(name)][futures[name].period] = name
        return {name: members for name, members in found.items() if len(members) > 1}

    def is_transfer(self, scenario: str, species: str | None = None) -> bool:
        """Whether a scenario is of another place than a species' range, or than all of them."""
        maps = [self.maps[name][scenario] for name in ([species] if species else self.maps)]
        if scenario in self.futures:
            return not any(one.change for one in maps)
        return scenario != CURRENT and not any(one.coverage.in_reach for one in maps)

    def move(self, place: Callable[[Path], Path]) -> None:
        """Follow the files to their new places."""
        for one in (projected for maps in self.maps.values() for projected in maps.values()):
            one.files = one.files.with_paths(lambda path: str(place(Path(path))))
            one.change_map = place(one.change_map) if one.change_map else None
            one.corrected = (place(one.corrected[0]), one.corrected[1]) if one.corrected else None
        pooled = (one.maps for outlook in self.outlooks.values() for one in outlook.pooled)
        of_all: list[dict[Any, Path]] = [one.maps for one in self.communities]
        for history in self.histories.values():
            history.trend_map = history.trend_map and place(history.trend_map)
            of_all += history.maps.values()
        if self.site_plan:
            of_all.append(self.site_plan.files)
        for paths in (*pooled, *of_all):
            paths.update({name: place(path) for name, path in paths.items()})


@dataclass(eq=False)
class MapStep:
    """A step of the map stage. It reads what the steps before it wrote, and adds to `made`."""

    study: Study
    inputs: Inputs
    modelled: Mapping[str, Modelled]
    workspace: Workspace
    made: RunMaps

    def __post_init__(self) -> None:
        self._stems = file_stems(self.inputs.species)

    def _out(self, folder: Path, species: str, suffix: str = ".tif") -> Path:
        return self.workspace.folder.staged(folder / f"{self._stems[species]}{suffix}")

    def _model_folder(self, scenario: str, model: str) -> Path:
        is_ensemble = model in (*self.study.ensemble.rules, "ensemble", "default")
        return scenario_folder(scenario) / ("Ensemble" if is_ensemble else "Algorithm") / model

    def _located(self, out: str | Path | None) -> Path:
        assert out
        return self.workspace.folder.located(Path(out))

    def _suitability(self, species: str, scenario: str) -> Path:
        files = self.made.maps[species][scenario].files
        return self._located(files.suitability[self.modelled[species].final_model])

    def _binary(self, species: str, scenario: str, model: str | None = None) -> Path:
        key = model or self.modelled[species].final_model, self.study.threshold.rule
        return self._located(self.made.maps[species][scenario].files.presence[key])

    def _range(self, species: str, scenario: str, model: str | None = None) -> Path:
        files = self.made.maps[species][scenario].files
        return self._located(files.ranges[model or self.modelled[species].final_model])

    def _reach(self, species: str) -> Reach:
        extent = self.modelled[species].extent
        assert extent, "only a table has none, and it has no maps"
        return extent.reach

    def _target(self, species: str, whole: tuple[Predictors, bool]) -> tuple[Predictors, bool]:
        """The layers to map, and whether to compress. Species that get `whole` share a pass."""
        (layers, compress), area = whole, self.modelled[species].setup.area
        # Layers of another place are mapped whole, since the area is not on them.
        if self.study.maps.extent == "area" and area and self._reach(species).meets(layers.grid):
            return layers.crop(window_around(area, layers.grid)), compress
        return whole

    def _mapped_models(self, species: str) -> list[str]:
        """The final one first."""
        final = self.modelled[species].final_model
        others = self.study.model_names if self.study.maps.models == "all" else []
        return list(dict.fromkeys([final, *others]))
