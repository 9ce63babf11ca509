"""The stages of a run that write maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nichecraft.arrays import Floats
from nichecraft.files import file_stems
from nichecraft.fitting.saved import SavedModel
from nichecraft.geo.grid import Grid
from nichecraft.maps import overlays
from nichecraft.maps.corrected import write_corrected
from nichecraft.maps.overprediction import Overprediction
from nichecraft.maps.projection import (
    MAPS_PER_PASS,
    Coverage,
    Wanted,
    project,
    unseen_class_notices,
)
from nichecraft.predictors import Predictors
from nichecraft.sampling.candidates import window_around
from nichecraft.study.folder import scenario_folder
from nichecraft.study.results import Modelled, Projected, Results
from nichecraft.study.settings import CURRENT
from nichecraft.study.tasks import Task, advance
from nichecraft.study.workspace import Workspace


@dataclass(frozen=True)
class Canvas:
    predictors: Predictors
    compress: bool


def write_maps(results: Results, workspace: Workspace) -> None:
    settings, today = results.study.maps, results.inputs.predictors
    if today is None or settings.models == "none" or not results.modelled:
        return
    stems = file_stems(results.inputs.species)
    scenarios = {CURRENT: today} | results.inputs.scenarios
    for scenario, predictors in scenarios.items():
        _project_scenario(results, workspace, scenario, predictors, stems)
    _compare_scenarios(results, workspace, stems)
    _correct_overprediction(results, workspace, stems)
    for scenario, predictors in scenarios.items() if settings.richness else ():
        out = results.richness[scenario] = (
            workspace.root / scenario_folder(scenario) / "richness.tif"
        )
        binary = [_binary(results, name, scenario) for name in results.modelled]
        workspace.run(
            "Stacking richness", [Task(_richness, predictors.grid, (binary, str(out)), (out,))]
        )


def project_batch(
    canvas: Canvas, jobs: Sequence[tuple[Path | SavedModel, Wanted]]
) -> list[Coverage]:
    models = [
        (SavedModel.load(model) if isinstance(model, Path) else model, wanted)
        for model, wanted in jobs
    ]
    return project(canvas.predictors, models, canvas.compress, advance.get())


def _project_scenario(
    results: Results,
    workspace: Workspace,
    scenario: str,
    predictors: Predictors,
    stems: dict[str, str],
) -> None:
    settings, tasks = results.study.maps, []
    whole = Canvas(predictors, settings.compresses(predictors))
    for name, modelled in results.modelled.items():
        canvas = whole
        if settings.extent == "area" and modelled.area:
            canvas = Canvas(
                predictors.crop(window_around(modelled.area, predictors.grid)), whole.compress
            )
        wanted = _wanted(
            results, modelled, workspace.root / scenario_folder(scenario), f"{stems[name]}.tif"
        )
        model = results.species[name].unsaved_model or results.model_files[name]
        tasks.append(Task(project_batch, canvas, (model, wanted), tuple(wanted.paths)))
    stage = "Mapping" if scenario == CURRENT else f"Mapping {scenario}"
    batch = max(1, MAPS_PER_PASS // len(tasks[0].writes))
    reuse = all(isinstance(task.item[0], Path) for task in tasks)
    coverages = workspace.run(stage, tasks, batch, reuse)
    for name, task, coverage in zip(results.modelled, tasks, coverages, strict=True):
        results.maps.setdefault(name, {})[scenario] = Projected(task.item[1], coverage)
    if scenario != CURRENT:
        results.notices += [f"Scenario '{scenario}': {notice}" for notice in predictors.notices]
        results.notices += unseen_class_notices(f"scenario '{scenario}'", coverages)


def _wanted(results: Results, modelled: Modelled, folder: Path, file: str) -> Wanted:
    study, final = results.study, modelled.final_model
    names = study.model_names if study.maps.models == "all" else [final]

    def path(model: str, *inner: str) -> str:
        kind = (
            "Ensemble" if model in (*study.ensemble.rules, "ensemble", "default") else "Algorithm"
        )
        return str(folder.joinpath(kind, model, *inner, file))

    presence: dict[tuple[str, str | float], str] = {
        (name, study.threshold.rule): path(name, "2_bin") for name in names
    }
    for rule in study.maps.thresholds:
        presence.setdefault((final, rule), path(final, "2_bin", str(rule)))
    extras: dict[str, str] = {
        kind: path(final, "3_spread")
        if kind == "spread"
        else str(folder / "Extrapolation" / kind / file)
        for kind in study.maps.extras
    }
    return Wanted(
        {name: path(name, "1_con") for name in names},
        presence,
        str(folder / "Extrapolation/novel" / file),
        extras,
    )


def _binary(results: Results, species: str, scenario: str) -> Path:
    key = results.modelled[species].final_model, results.study.threshold.rule
    return Path(results.maps[species][scenario].files.presence[key])


def _compare_scenarios(results: Results, workspace: Workspace, stems: dict[str, str]) -> None:
    baselines = results.study.maps.baselines
    futures = [name for name in results.inputs.scenarios if name not in baselines.values()]
    changed, changes, spreads = [], [], []
    for name, maps in results.maps.items():
        for scenario in futures:
            out = maps[scenario].change_map = (
                workspace.root / scenario_folder(scenario) / "Range_change" / f"{stems[name]}.tif"
            )
            before = _binary(results, name, baselines.get(scenario, CURRENT))
            maps_in = (
                before,
                _binary(results, name, scenario),
                Path(str(maps[scenario].files.novel)),
            )
            changes.append(Task(_change, None, (*maps_in, str(out)), (out,)))
            changed.append(maps[scenario])
        if len(futures) > 1:
            out = results.scenario_spread[name] = (
                workspace.root / "2_Outputs/5_Spread_between_scenarios" / f"{stems[name]}.tif"
            )
            spreads.append(
                Task(_spread, None, ([results.map(name, s) for s in futures], str(out)), (out,))
            )
    for projected, change in zip(
        changed, workspace.run("Measuring range change", changes), strict=True
    ):
        projected.change = change
    workspace.run("Comparing scenarios", spreads)


def _correct_overprediction(results: Results, workspace: Workspace, stems: dict[str, str]) -> None:
    settings, inputs, tasks = results.study.overprediction, results.inputs, []
    if settings.method == "none":
        return
    folder = workspace.root / scenario_folder(CURRENT) / "Corrected"
    for name in results.maps:
        own = inputs.sample.present & (inputs.sample.species == inputs.species.index(name))
        maps = results.map(name), _binary(results, name, CURRENT)
        out = tuple(folder / kind / f"{stems[name]}.tif" for kind in ("1_con", "2_bin"))
        tasks.append(
            Task(_corrected, settings, (maps, inputs.sample.place[own], *map(str, out)), out)
        )
    areas = workspace.run("Correcting overprediction", tasks)
    for maps_of_species, task, km2 in zip(results.maps.values(), tasks, areas, strict=True):
        maps_of_species[CURRENT].corrected = task.writes[1], km2


def _change(_: None, item: tuple[Path, Path, Path, str]) -> overlays.RangeChange:
    return overlays.range_change(*item[:3], Path(item[3]))


def _spread(_: None, item: tuple[list[Path], str]) -> None:
    overlays.spread_between(item[0], Path(item[1]))


def _richness(grid: Grid, item: tuple[list[Path], str]) -> None:
    overlays.stacked_richness(item[0], grid, Path(item[1]))


def _corrected(settings: Overprediction, item: tuple[tuple[Path, Path], Floats, str, str]) -> float:
    return write_corrected(item[0], item[1], settings, (Path(item[2]), Path(item[3])))
