"""The steps of the map stage that compare scenarios: change, its intervals, and consensus."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import SavedModel, loaded
from nichecraft.maps import consensus
from nichecraft.maps.dispersal import Leg, legs_at_rate, rounds_of
from nichecraft.maps.outlook import Change, consensus_figures, refugia_figures, sources_of_variance
from nichecraft.maps.probed_change import ProbedChange, Probing, probed_change
from nichecraft.maps.range_change import Compared, RangeChange, range_change
from nichecraft.maps.zones import ZoneAreas, zone_areas
from nichecraft.predictors.futures import Future
from nichecraft.stages.read.inputs import Inputs
from nichecraft.stages.run_maps import ALL_PATHWAYS, MapStep, Outlook, Pooled
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import OUTPUTS, scenario_folder
from nichecraft.workspace.workspace import Task

CONSENSUS, SPREAD = OUTPUTS / "5_Consensus", OUTPUTS / "5_Spread_between_scenarios"
FitSources = tuple[Path | SavedModel, Path | Replicates | None]
"""A species' final fit, and its replicates if the maps need them."""
Mapped = dict[str, dict[Leg, dict[str, RangeChange]]]
"""By species, leg and model."""


def legs_of(study: Study, inputs: Inputs, starts: Mapping[str, str], usual_m: float) -> list[Leg]:
    """`starts` has what each future is compared with."""
    settings = study.maps
    if settings.dispersal_km_per_year is None:
        metres = settings.dispersal_m(usual_m)
        return [Leg(name, start, metres, metres) for name, start in starts.items()]
    years = inputs.records.kept["year"].drop_nulls().to_numpy()
    recorded = float(np.median(years)) if len(years) else None
    if inputs.mapped_periods:
        recorded = inputs.mapped_periods[-1].middle - 0.5
    return legs_at_rate(starts, settings.dispersal_km_per_year, settings.start_year, recorded)


class Changes(MapStep):
    def run(self, fitted: Mapping[str, FitSources]) -> None:
        mapped = self._map_changes()
        probed = self._probe(mapped, fitted)
        for name, by_leg in mapped.items():
            extent, refitted = self.modelled[name].extent, probed[name].refitted
            assert extent
            for leg, by_model in by_leg.items():
                projected = self.made.maps[name][leg.scenario]
                projected.change_map = self._change_map(name, leg.scenario)
                unmapped = {
                    model: own[leg.scenario] for model, own in probed[name].unmapped.items()
                }
                projected.changes = {
                    model: Change(change, refitted[model][leg.scenario], extent.spread.resampling)
                    for model, change in (by_model | unmapped).items()
                }
        self.made.outlooks = {name: Outlook() for name in self.made.maps}
        self._map_suitability()
        self._map_agreement()
        self._map_refugia(probed)
        for name, found in probed.items():
            self._divide_variance(name, found)
        if self.study.maps.zones:
            self._measure_zones(self.study.maps.zones)

    def _legs(self, species: str) -> list[Leg]:
        """To the futures that share ground with its range."""
        reach, maps = self._reach(species), self.made.maps[species]
        starts = {
            name: start
            for name, start in self.made.starts.items()
            if maps[start].coverage.in_reach and reach.meets(self.inputs.scenarios[name].grid)
        }
        return legs_of(self.study, self.inputs, starts, reach.dispersal_m)

    def _map_changes(self) -> Mapped:
        rounds: dict[int, list[tuple[str, Leg, str]]] = defaultdict(list)
        mapped, made = Mapped(), set[tuple[str, str | None, str]]()
        for name in self.made.maps:
            for number, legs in enumerate(rounds_of(self._legs(name))):
                rounds[number] += product([name], legs, self._mapped_models(name))
        for planned in rounds.values():
            jobs = [
                (name, leg if (name, leg.after, model) in made else leg.direct, model)
                for name, leg, model in planned
            ]
            tasks = [self._change_task(*job) for job in jobs]
            changes, by_model = self.workspace.run("Measuring range change", tasks), None
            for (name, leg, model), change in zip(jobs, changes, strict=True):
                if model == self.modelled[name].final_model:  # it leads the others of its leg
                    by_model = mapped.setdefault(name, {}).setdefault(leg, {}) if change else None
                if change and by_model is not None:
                    made.add((name, leg.scenario, model))
                    by_model[model] = replace(change, dispersal_km=leg.total_metres / 1000)
        return mapped

    def _change_task(self, species: str, leg: Leg, model: str) -> Task:
        compared = Compared(
            self._range(species, leg.start, model),
            self._binary(species, leg.start, model),
            self._binary(species, leg.scenario, model),
            self._located(self.made.maps[species][leg.scenario].files.novel),
            self._located(self._change_map(species, leg.after, model)) if leg.after else None,
        )
        today = None if leg.start == CURRENT else self._range(species, CURRENT, model)
        reads, out = (compared, leg.metres, today), self._change_map(species, leg.scenario, model)
        # Another model than the final one needs a map only to spread on from.
        has_rate = self.study.maps.dispersal_km_per_year is not None
        if has_rate or model == self.modelled[species].final_model:
            return Task(_change, reads, str(out), (out,))
        return Task(_change, reads, None)

    def _change_map(self, species: str, scenario: str, model: str | None = None) -> Path:
        if model is None or model == self.modelled[species].final_model:
            return self._out(scenario_folder(scenario) / "Range_change", species)
        return self._out(self._model_folder(scenario, model) / "Range_change", species)

    def _probe(self, mapped: Mapped, fitted: Mapping[str, FitSources]) -> dict[str, ProbedChange]:
        tasks = []
        for name, by_leg in mapped.items():
            maps, extent = self.made.maps[name], self.modelled[name].extent
            assert extent and extent.probes
            mapped_models = self._mapped_models(name)
            job = Probing(
                extent.probes,
                maps[CURRENT].coverage.in_reach,
                CURRENT,
                {scenario: self._located(one.files.probed) for scenario, one in maps.items()},
                list(by_leg),
                mapped_models,
                [model for model in self.study.model_names if model not in mapped_models],
                self._by_pathway([leg.scenario for leg in by_leg]),
            )
            tasks.append(Task(_probed, None, (job, *fitted[name])))
        return dict(zip(mapped, self.workspace.run("Finding the intervals", tasks), strict=True))

    def _map_suitability(self) -> None:
        tasks, ensembles = [], self.made.ensembles()
        placed = set(chain(*ensembles.values(), *map(dict.values, self.made.series().values())))

        def pooled(name: str, scenarios: list[str], folders: dict[str, Path]) -> Pooled:
            outs = {kind: self._out(folder, name) for kind, folder in folders.items()}
            maps = [self._suitability(name, scenario) for scenario in scenarios]
            compress = self.study.maps.compresses(self.inputs.scenarios[scenarios[0]])
            tasks.append(Task(_suitability, (maps, compress), _as_text(outs), (*outs.values(),)))
            return Pooled(scenarios, outs)

        for name, outlook in self.made.outlooks.items():
            changed = [one for one in self.made.futures if self.made.maps[name][one].change]
            for horizon, scenarios in ensembles.items():
                folders = {
                    kind: CONSENSUS / horizon.name / kind for kind in ("suitability", "spread")
                }
                members = [one for one in scenarios if one in changed] or scenarios
                outlook.consensus[horizon] = pooled(name, members, folders)
            if len(others := [one for one in changed if one not in placed]) > 1:
                outlook.unplaced = pooled(name, others, {"spread": SPREAD})
        self.workspace.run("Comparing scenarios", tasks)

    def _map_agreement(self) -> None:
        tasks, pools = [], []
        for name, outlook in self.made.outlooks.items():
            for horizon, pool in outlook.consensus.items():
                members = [self.made.maps[name][scenario] for scenario in pool.scenarios]
                if not (changes := [one.change for one in members if one.change]):
                    continue
                kinds = *consensus.FATES, "change", "novel"
                outs = {kind: self._out(CONSENSUS / horizon.name / kind, name) for kind in kinds}
                reads = (
                    [self._located(one.change_map) for one in members],
                    [self._located(one.files.novel) for one in members],
                )
                tasks.append(Task(_agreement, reads, _as_text(outs), (*outs.values(),)))
                pool.maps, pool.figures = pool.maps | outs, consensus_figures(changes)
                pools.append(pool)
        for pool, km2 in zip(
            pools, self.workspace.run("Finding the consensus", tasks), strict=True
        ):
            pool.figures |= {f"unanimous_{fate}_km2": area for fate, area in km2.items()}

    def _by_pathway(self, scenarios: Collection[str]) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = defaultdict(list)
        for horizon, members in self.made.ensembles().items():
            groups[horizon.pathway] += [name for name in members if name in scenarios]
        found = {pathway: members for pathway, members in groups.items() if members}
        return found | {ALL_PATHWAYS: list(chain(*found.values()))} if len(found) > 1 else found

    def _map_refugia(self, probed: Mapping[str, ProbedChange]) -> None:
        tasks, pools = [], []
        for name in probed:
            maps = self.made.maps[name]
            changed = [scenario for scenario, one in maps.items() if one.change]
            for pathway, scenarios in self._by_pathway(changed).items():
                by_model = defaultdict(list)
                for scenario in scenarios:
                    model = Future.named(scenario).climate_model.casefold()
                    by_model[model].append(self._located(maps[scenario].change_map))
                out = self._out(CONSENSUS / pathway / "refugia", name)
                reads = self._range(name, CURRENT), list(by_model.values())
                tasks.append(Task(_refugia, reads, str(out), (out,)))
                self.made.outlooks[name].refugia[pathway] = pool = Pooled(
                    scenarios, {"refugia": out}
                )
                change = maps[scenarios[0]].change
                assert change
                pools.append((pool, probed[name].refugia[pathway], change.resampling))
        found = self.workspace.run("Finding refugia", tasks)
        for (pool, refitted, resampling), km2 in zip(pools, found, strict=True):
            pool.figures = refugia_figures(km2, refitted, resampling)

    def _divide_variance(self, species: str, probed: ProbedChange) -> None:
        changes: dict[str, dict[Future, Change]] = defaultdict(dict)
        algorithms: dict[str, dict[Future, Floats]] = defaultdict(dict)
        for scenario in chain(*self.made.ensembles().values()):
            projected, future = self.made.maps[species][scenario], Future.named(scenario)
            if projected.change:
                models = [one for key, one in projected.changes.items() if key in self.study.models]
                shares = np.array([one.mapped.shares[0] for one in models])
                changes[future.period][future] = projected.change
                algorithms[future.period][future] = probed.members.get(scenario, shares)
        self.made.outlooks[species].variance = {
            period: sources_of_variance(changes[period], algorithms[period])
            for period in sorted(changes)
        }

    def _measure_zones(self, zones: Path) -> None:
        tasks, measured, shared = [], [], (zones, self.study.maps.zone_field)
        for name, maps in self.made.maps.items():
            changed = [one for one in maps.values() if one.change_map]
            paths = [
                self._range(name, CURRENT),
                *(self._located(one.change_map) for one in changed),
            ]
            tasks.append(Task(_zones, shared, paths))
            measured.append([maps[CURRENT], *changed])
        for own, found in zip(measured, self.workspace.run("Measuring zones", tasks), strict=True):
            for projected, areas in zip(own, found, strict=True):
                projected.zones = areas


def _as_text(paths: Mapping[str, Path]) -> dict[str, str]:
    return {kind: str(path) for kind, path in paths.items()}


def _change(reads: tuple[Compared, float, Path | None], out: str | None) -> RangeChange | None:
    compared, dispersal_m, today = reads
    return range_change(compared, dispersal_m, Path(out) if out else None, today)


def _probed(_: None, reads: tuple[Probing, Path | SavedModel, Path | Replicates]) -> ProbedChange:
    job, model, replicates = reads
    return probed_change(job, loaded(model), Replicates.loaded(replicates))


def _suitability(reads: tuple[list[Path], bool], outs: dict[str, str]) -> None:
    consensus.map_suitability(reads[0], outs, reads[1])


def _agreement(reads: tuple[list[Path], list[Path]], outs: dict[str, str]) -> dict[str, float]:
    return consensus.map_agreement(*reads, outs)


def _refugia(reads: tuple[Path, list[list[Path]]], out: str) -> tuple[float, ...]:
    return consensus.map_refugia(*reads, Path(out))


def _zones(zones: tuple[Path, str | None], maps: list[Path]) -> list[ZoneAreas]:
    return zone_areas(maps, *zones)
