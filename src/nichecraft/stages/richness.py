"""The step of the map stage that adds the species up, today and in each future."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from nichecraft.files import HIDDEN
from nichecraft.geo.grid import Grid
from nichecraft.maps.reach import Reach
from nichecraft.maps.richness import MEASURES, Counted, Measure, add_up, map_access, map_mean
from nichecraft.maps.tiles import Output
from nichecraft.stages.change import CONSENSUS
from nichecraft.stages.run_maps import Community, MapStep
from nichecraft.study.settings import CURRENT
from nichecraft.workspace.folder import scenario_folder
from nichecraft.workspace.workspace import Task

_ACCESS = Path(HIDDEN, "access")
_FILES: dict[Measure, str] = {name: f"richness_{name}.tif" for name in MEASURES}
_FILES |= {"richness": "richness.tif", "turnover": "turnover.tif"}
# For each measure, its path; then the tags, and whether to compress.
Wanted = tuple[dict[Measure, str], dict[str, object], bool]


class Stacker(MapStep):
    def run(self) -> None:
        assert self.inputs.today
        self._layers = {CURRENT: self.inputs.today} | self.inputs.scenarios
        counted = {one: names for one in self._layers if (names := self._species_in(one))}
        access, tasks = self._map_access(counted), []
        for scenario, names in counted.items():
            is_change = scenario in self.made.futures and not self.made.is_transfer(scenario)
            measures: Iterable[Measure] = MEASURES if is_change else ["richness"]
            community = Community(
                scenario,
                [scenario],
                self._outs(scenario_folder(scenario), measures),
                {name: self.modelled[name].scale for name in names},
            )
            maps = [self._counted(name, scenario, access.get((name, scenario))) for name in names]
            reads = maps, self._layers[scenario].grid
            tasks.append(Task(_add_up, reads, self._wanted(community), (*community.maps.values(),)))
            self.made.communities.append(community)
        found = self.workspace.run("Stacking richness", tasks)
        for community, figures in zip(self.made.communities, found, strict=True):
            community.figures = figures
        self._pool()

    def _species_in(self, scenario: str) -> list[str]:
        """A range that chance could have drawn is left out, but a calibrated probability is not."""
        is_change = scenario in self.made.futures and not self.made.is_transfer(scenario)
        return [
            name
            for name, one in self.modelled.items()
            if (one.scale != "suitability" or not one.fails_null_test)
            and (self.made.maps[name][scenario].change or not is_change)
        ]

    def _map_access(self, counted: dict[str, list[str]]) -> dict[tuple[str, str], Path]:
        """By species and scenario. Futures that share a start and a dispersal share a map."""
        outs, tasks = {}, {}
        for scenario, names in counted.items():
            if self.made.is_transfer(scenario):
                continue
            start = self.made.starts.get(scenario, scenario)
            for name in (one for one in names if self.modelled[one].scale != "suitability"):
                change = self.made.maps[name][scenario].change
                km = change.mapped.dispersal_km if change else 0.0
                out = self._out(_ACCESS / scenario_folder(start) / f"{km}", name)
                reads = self._range(name, start), self._reach(name), 1000 * km
                outs[name, scenario], tasks[out] = out, Task(_access, reads, str(out), (out,))
        self.workspace.run("Finding each species' reach", list(tasks.values()))
        return {key: self._located(out) for key, out in outs.items()}

    def _counted(self, name: str, scenario: str, access: Path | None) -> Counted:
        """In another place no species has a range, so all that suits it counts."""
        change_map = self.made.maps[name][scenario].change_map
        if self.modelled[name].scale != "suitability":
            before = self._suitability(name, self.made.starts[scenario]) if change_map else None
            return Counted(access, self._suitability(name, scenario), before)
        if self.made.is_transfer(scenario):
            return Counted(self._binary(name, scenario))
        return Counted(self._located(change_map) if change_map else self._range(name, scenario))

    def _pool(self) -> None:
        """The mean over the climate models of each pathway and period."""
        single, tasks = {one.name: one for one in self.made.communities}, []
        for horizon, scenarios in self.made.ensembles().items():
            members = [single[name] for name in scenarios if name in single]
            if not (members := [one for one in members if one.is_change] or members):
                continue
            pooled = Community(
                horizon.name,
                [one.name for one in members],
                self._outs(CONSENSUS / horizon.name, members[0].maps),
                {name: scale for one in members for name, scale in one.scales.items()},
                _mean_figures(members),
                horizon,
            )
            maps = {
                kind: [self._located(one.maps[kind]) for one in members] for kind in pooled.maps
            }
            tasks.append(Task(_means, maps, self._wanted(pooled), (*pooled.maps.values(),)))
            self.made.communities.append(pooled)
        self.workspace.run("Finding the consensus on richness", tasks)

    def _outs(self, folder: Path, measures: Iterable[Measure]) -> dict[Measure, Path]:
        return {name: self.workspace.folder.staged(folder / _FILES[name]) for name in measures}

    def _wanted(self, community: Community) -> Wanted:
        tags = {
            "sum_of": community.sum_of,
            "species_as_probability": community.probabilities,
            "species_as_range": community.ranges,
        }
        compress = self.study.maps.compresses(self._layers[community.scenarios[0]])
        return {kind: str(path) for kind, path in community.maps.items()}, tags, compress


def _mean_figures(members: Sequence[Community]) -> dict[str, float]:
    figures = {
        key: float(np.mean([one.figures[key] for one in members])) for key in members[0].figures
    }
    if members[0].is_change:
        changes = [one.figures["change_pct"] for one in members]
        figures |= {
            "change_pct_min": float(np.min(changes)),
            "change_pct_max": float(np.max(changes)),
        }
    return figures


def _outputs(wanted: Wanted) -> dict[Measure, Output]:
    paths, tags, compress = wanted
    return {
        kind: Output(Path(path), MEASURES[kind], False, tags, compress)
        for kind, path in paths.items()
    }


def _access(reads: tuple[Path, Reach, float], out: str) -> None:
    map_access(*reads, Path(out))


def _add_up(reads: tuple[list[Counted], Grid], wanted: Wanted) -> dict[str, float]:
    return add_up(*reads, _outputs(wanted))


def _means(maps: dict[Measure, list[Path]], wanted: Wanted) -> None:
    for kind, output in _outputs(wanted).items():
        # A climate model that leaves a cell empty before and after has no turnover there.
        map_mean(maps[kind], output, skips_gaps=kind == "turnover")
