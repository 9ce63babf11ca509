"""The last stage: maps of the fitted models, and what is measured on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.files import HIDDEN
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import MODEL_SUFFIX
from nichecraft.maps.corrected import write_corrected
from nichecraft.maps.overprediction import Overprediction
from nichecraft.maps.projection import (
    Wanted,
    unseen_class_notices,
)
from nichecraft.maps.settings import OF_REPLICATES
from nichecraft.maps.tiles import parts_of
from nichecraft.planning.lattice import open_ground
from nichecraft.predictors import Predictors
from nichecraft.sampling.area_masks import require_polygons
from nichecraft.stages.change import Changes, FitSources, legs_of
from nichecraft.stages.history import Historian, earlier_periods, maps_trend
from nichecraft.stages.next_sites import Planner
from nichecraft.stages.read.inputs import Inputs
from nichecraft.stages.read.layers import of_scenario
from nichecraft.stages.read.scenarios import baselines_of
from nichecraft.stages.richness import Stacker
from nichecraft.stages.run_maps import MapJob, MapStep, Projected, RunMaps, draw_maps
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import scenario_folder
from nichecraft.workspace.workspace import Task

_PROBED = Path(HIDDEN, "probed")


def planned_maps(study: Study, inputs: Inputs) -> RunMaps:
    """No map is made yet, but whatever would stop them is raised now, before the fitting."""
    baselines = baselines_of(study, inputs.scenarios, inputs.mapped_periods)
    only_baselines = set(baselines.values()) - set(baselines)
    made = RunMaps([name for name in inputs.scenarios if name not in only_baselines], baselines)
    legs_of(study, inputs, made.starts, 0.0)
    earlier_periods(study, inputs.today)
    maps_trend(study, inputs.today)
    for model, value in study.maps.cuts():
        if model and (model not in study.model_names or study.maps.models == "final"):
            raise InputError.of(
                "unmapped_model",
                "`maps.thresholds` has {model}:{value}, but {model} is not mapped. Remove that, or "
                "have it in `models`, with `maps.models=all`.",
                model=model,
                value=value,
            )
    if study.maps.zones:
        require_polygons(study.maps.zones, study.maps.zone_field)
    within, layers = study.next_sites.within, inputs.today
    if within and layers and open_ground(within, layers.grid) is None:
        raise InputError.of(
            "no_open_ground",
            "The polygons of {name} (`next_sites.within`) hold the centre of no cell of the "
            "layers. Check where they lie, and widen any that are narrower than a cell.",
            name=within.name,
        )
    return made


class Mapper(MapStep):
    """Makes the maps of a run."""

    def run(self, fitted: Mapping[str, FitSources]) -> None:
        settings, today = self.study.maps, self.inputs.today
        if today is None or settings.models == "none" or not self.modelled:
            return
        scenarios = {CURRENT: today} | self.inputs.scenarios
        for scenario, predictors in scenarios.items():
            self._project(scenario, predictors, fitted)
        shared = self.study, self.inputs, self.modelled, self.workspace, self.made
        Changes(*shared).run(fitted)
        if today.periods:
            Historian(*shared).run(today, fitted)
        if self.study.overprediction.method != "none":
            self._correct_overprediction()
        if settings.richness:
            Stacker(*shared).run()
        if self.study.next_sites.count:
            Planner(*shared).run()
        self.made.move(self.workspace.folder.located)

    def _project(
        self, scenario: str, predictors: Predictors, fitted: Mapping[str, FitSources]
    ) -> None:
        whole, tasks = (predictors, self.study.maps.compresses(predictors)), []
        for name in self.modelled:
            model, replicates = fitted[name]
            job = MapJob(model, self._wanted(name, scenario, replicates))
            tasks.append(Task(draw_maps, self._target(name, whole), job, tuple(job.wanted.paths)))
        title = "Mapping" if scenario == CURRENT else f"Mapping {scenario}"
        parts = min(parts_of(task.shared[0].grid) for task in tasks)
        coverages = self.workspace.run(title, tasks, job.most_at_once, parts)
        for name, task, coverage in zip(self.modelled, tasks, coverages, strict=True):
            self.made.maps.setdefault(name, {})[scenario] = Projected(task.item.wanted, coverage)
        if scenario != CURRENT:
            self.made.notices += [of_scenario(scenario, text) for text in predictors.notices]
            self.made.notices += unseen_class_notices(f"scenario '{scenario}'", coverages)

    def _wanted(self, species: str, scenario: str, replicates: Path | Replicates | None) -> Wanted:
        study, names, extent = (
            self.study,
            self._mapped_models(species),
            self.modelled[species].extent,
        )
        final = names[0]

        def path(*folders: str) -> str:
            return str(self._out(scenario_folder(scenario).joinpath(*folders), species))

        def of_model(model: str, *folders: str) -> str:
            return str(self._out(self._model_folder(scenario, model).joinpath(*folders), species))

        presence: dict[tuple[str, str | float], str] = {
            (name, study.threshold.rule): of_model(name, "2_bin") for name in names
        }
        for model, rule in study.maps.cuts():
            model = model or final
            presence.setdefault((model, rule), of_model(model, "2_bin", str(rule)))
        extras: dict[str, str] = {
            kind: of_model(final, f"3_{kind}")
            if kind in ("spread", *OF_REPLICATES)
            else path("Extrapolation", kind)
            for kind in study.maps.extras
        }
        suitability = {name: of_model(name, "1_con") for name in names}
        wanted = Wanted(suitability, presence, path("Extrapolation", "novel"), extras)
        if OF_REPLICATES.intersection(extras):
            wanted = replace(wanted, replicates=replicates)
        if self.made.futures and extent:
            probed = self._out(_PROBED / scenario_folder(scenario), species, MODEL_SUFFIX)
            wanted = replace(wanted, probed=str(probed), probes=extent.probes)
        if scenario in (CURRENT, *self.made.baselines.values()):
            ranges = {final: path("Range")}
            if self.made.futures:
                ranges |= {name: of_model(name, "Range") for name in names[1:]}
            wanted = replace(wanted, ranges=ranges, reach=self._reach(species))
        return wanted

    def _correct_overprediction(self) -> None:
        sample, tasks = self.inputs.sample, []
        folder = scenario_folder(CURRENT) / "Corrected"
        for name in self.made.maps:
            places = sample.place[
                sample.present & (sample.species == self.inputs.species.index(name))
            ]
            maps = self._suitability(name, CURRENT), self._binary(name, CURRENT)
            outs = tuple(self._out(folder / kind, name) for kind in ("1_con", "2_bin"))
            reads = maps, places, self.study.overprediction
            tasks.append(Task(_corrected, reads, tuple(map(str, outs)), outs))
        areas = self.workspace.run("Correcting overprediction", tasks)
        for by_scenario, task, km2 in zip(self.made.maps.values(), tasks, areas, strict=True):
            by_scenario[CURRENT].corrected = task.writes[1], km2


def _corrected(
    reads: tuple[tuple[Path, Path], Floats, Overprediction], outs: Sequence[str]
) -> float:
    return write_corrected(*reads, (Path(outs[0]), Path(outs[1])))
