"""Saved models applied to new rasters or rows."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from nichecraft.commands.estimate import map_bytes, require_room, share_with_values
from nichecraft.commands.looking_up import looked_up
from nichecraft.errors import InputError, listing, unknown
from nichecraft.files import (
    atomic,
    expanded,
    file_stems,
    require_absent,
    require_not_inputs,
    write_csv,
)
from nichecraft.fingerprints import files_of
from nichecraft.fitting.saved import SavedModel, loaded
from nichecraft.fitting.table_scores import TableScorer
from nichecraft.maps.projection import (
    Coverage,
    Wanted,
    unseen_class_notices,
)
from nichecraft.maps.settings import Mapping
from nichecraft.meaning import Meaning
from nichecraft.messages import Message
from nichecraft.periods import Period
from nichecraft.predictors import Predictors, match_layers
from nichecraft.predictors.finding import as_list
from nichecraft.predictors.folders import holds_rasters
from nichecraft.predictors.matching import require_like_training
from nichecraft.progress import Progress
from nichecraft.records import Reading
from nichecraft.results.published import Results
from nichecraft.results.species import FittedSpecies
from nichecraft.scale import Scale
from nichecraft.settings import Settings
from nichecraft.stages.map import MapJob, draw_maps
from nichecraft.stages.read.layers import study_predictors
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.groups import Layers, Names, Rasters, Time
from nichecraft.study.unused import mentioned
from nichecraft.workspace.folder import RESULTS_FILE
from nichecraft.workspace.workers import Workers

Models = dict[str, Path | SavedModel]


class Options(Settings):
    model: str | None = None
    static: Names = ()
    dated: Rasters = ()
    period: Time | None = None
    overwrite: bool = False
    workers: int | None = Field(None, ge=1)
    maps: Mapping = Field(default_factory=Mapping)
    layers: Layers = Field(default_factory=Layers)
    reading: Reading = Field(default_factory=Reading)

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> "Options":
        used = {
            "maps": {"thresholds", "extras", "check_units", "compress"},
            "layers": {
                "crs",
                "time",
                "no_data",
                "match_classes",
                "check_bioclim",
                "nearest_period",
            },
        }
        unused = [
            f"{group}.{name}"
            for group, names in used.items()
            for name in getattr(self, group).model_fields_set - names
        ]
        if unused:
            raise InputError.of(
                "unused_setting",
                "predict does not use {unused}. Add `scenarios` to the run instead.",
                unused=mentioned(unused),
            )
        return self


@dataclass(frozen=True)
class Prediction:
    """Maps by species, or the table that was given with a column for each species."""

    maps: dict[str, Path]
    table: pl.DataFrame | None
    notices: list[str]
    scales: dict[str, Scale]
    """By species: whether its values are relative "suitability", "probability" or "occupancy"."""


def models_of(source: Any, species: Sequence[str]) -> tuple[Models, Results | None]:
    """The models by species, and the run that they are of, if that is known."""
    if isinstance(source, str | PathLike):
        path = expanded(source)
        if path.is_file() and path.name not in (STUDY_FILE, RESULTS_FILE):
            return _chosen({SavedModel.load(path).species: path}, species), None
        source = Results.load(path)
    if isinstance(source, SavedModel):
        return _chosen({source.species: source}, species), None
    if isinstance(source, FittedSpecies):
        run, names = source._results, [source.name]
    elif isinstance(source, Results):
        run, names = source, list(source)
    else:
        raise InputError(f"Give results, a species' result or a saved model, not {source!r}.")
    if not names:
        raise InputError(f"The run in {run.folder} modelled no species.")
    return _chosen({name: run.model_source(name) for name in names}, species), run


def _chosen(models: Models, species: Sequence[str]) -> Models:
    for name in set(species) - models.keys():
        raise unknown("saved model of", name, models)
    return {name: model for name, model in models.items() if name in species or not species}


def is_table(predictors: Any) -> bool:
    if isinstance(predictors, list | tuple) and len(predictors) == 1:
        predictors = predictors[0]
    if isinstance(predictors, str | PathLike):
        return Path(predictors).is_file() and not holds_rasters(Path(predictors))
    return hasattr(predictors, "columns") or isinstance(predictors, dict | np.ndarray)


def predict_table(
    models: Models, source: Any, out: Path | None, run: Results | None, options: Options
) -> Prediction:
    """Rows keep their order. One that lacks a value gets an empty prediction.

    Where the predictors are dated and the table has no columns for them, they are looked up.
    """
    if options.period or options.maps.thresholds or options.maps.extras:
        raise InputError.of(
            "no_rasters",
            "`period`, `maps.thresholds` and `maps.extras` are for rasters, not for a table.",
        )
    if out:
        read = files_of(Path(source)) if isinstance(source, str | PathLike) else []
        require_not_inputs(
            [out], [*read, *(one for one in models.values() if isinstance(one, Path))]
        )
        require_absent([out], options.overwrite)
    scorer = TableScorer(source, options.reading, options.maps.check_units)
    columns, scales = [], dict[str, Scale]()
    inputs = list(dict.fromkeys(loaded(fitted).inputs for fitted in models.values()))
    if options.dated or (run and any(one.periods and scorer.lacks(one) for one in inputs)):
        layers, doubts = _layers_for(models, (), run, options)
        values, said = looked_up(scorer.table, options.reading, layers)
        scorer.checks_units = False  # the layers have been checked, and in a surer way
        scorer.notices |= dict.fromkeys([*layers.notices, *doubts, *said])
        for one in inputs:
            scorer.take(one, values[:, [layers.names.index(name) for name in one.names]])
    elif unused := [
        *(["static"] if options.static else []),
        *(f"layers.{name}" for name in sorted(options.layers.model_fields_set - {"crs"})),
    ]:
        raise InputError.of(
            "no_rasters", "`{name}` is for rasters, not for a table.", name=unused[0]
        )
    for name, fitted in models.items():
        saved = loaded(fitted, options.model)
        columns.append(pl.Series(name, scorer.scores(saved), nan_to_null=True))
        scales[name] = saved.scale
    table, notices = scorer.table, scorer.notices
    for name in models:
        if name in table.columns:
            kept = _unused_name(f"{name}_observed", [*table.columns, *models])
            table = table.rename({name: kept})
            notices[f"The table's own column '{name}' is kept as '{kept}'."] = None
    table = table.with_columns(columns)
    if out:
        write_csv(out, table)
    return Prediction({}, table, list(notices), scales)


def _unused_name(name: str, taken: Sequence[str]) -> str:
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def predict_rasters(
    models: Models,
    paths: Any,
    out: Path,
    run: Results | None,
    options: Options,
    progress: Progress,
) -> Prediction:
    """`out` gets a map for each species. Its other maps go in folders under it."""
    model, settings = options.model, options.maps
    stems, wanted, scales = file_stems(models), {}, dict[str, Scale]()
    for name, fitted in models.items():
        saved, tif = loaded(fitted, model), f"{stems[name]}.tif"
        scales[name] = saved.scale
        known = saved.fit.models[saved.final].thresholds
        if missing := [r for r in settings.thresholds if isinstance(r, str) and r not in known]:
            raise InputError(
                f"The model of {name} holds no threshold for {listing(missing)}. Give a value "
                "from 0 to 1."
            )
        rules: dict[tuple[str, str | float], str] = {
            (saved.final, rule): str(out / "binary" / str(rule) / tif)
            for rule in settings.thresholds
        }
        extras: dict[str, str] = {kind: str(out / kind / tif) for kind in settings.extras}
        novel = str(out / "novel" / tif) if len(saved.reference) else None
        wanted[name] = Wanted({saved.final: str(out / tif)}, rules, novel, extras)
    outputs = [path for maps in wanted.values() for path in maps.paths]
    require_absent(outputs, options.overwrite)
    predictors, doubts = _layers_for(models, paths, run, options)
    require_not_inputs(outputs, predictors.files)
    if options.period:
        predictors = predictors.at(options.period)
    elif len(periods := predictors.periods) > 1:
        latest = _latest(periods, run, next(iter(models)))
        predictors = predictors.at(latest)
        doubts.append(
            Message(
                "latest_period",
                "The maps are of {latest}, the latest period{alike}. For another, add "
                "`period={first}`.",
                latest=str(latest),
                alike="" if latest == periods[-1] else " of the time of year that the run mapped",
                first=str(periods[0]),
            )
        )

    jobs = [MapJob(models[name], maps, model) for name, maps in wanted.items()]
    coverages = _write_maps(jobs, predictors, out, options, progress)
    notices = [*predictors.notices, *doubts, *unseen_class_notices("these layers", coverages)]
    if novel_share := max(coverage.novel_share for coverage in coverages):
        notices.append(
            f"Up to {novel_share:.1%} of a map lies in conditions beyond those of training; "
            f"see {out / 'novel'}."
        )
    return Prediction({name: maps.paths[0] for name, maps in wanted.items()}, None, notices, scales)


def _latest(periods: Sequence[Period], run: Results | None, species: str) -> Period:
    """A run maps no time of year that lacks records, so its own latest shows one that has them."""
    seasons = {Period.parse(one).season for one in run[species].periods[-1:]} if run else set()
    return max((one for one in periods if one.season in seasons), default=periods[-1])


def _layers_for(
    models: Models, paths: Any, run: Results | None, options: Options
) -> tuple[Predictors, list[str]]:
    """Those that the models need, checked against training; and notices. By default the run's."""
    names, classed, meanings = dict[str, None](), dict[str, None](), dict[str, Meaning]()
    for inputs in (loaded(fitted).inputs for fitted in models.values()):
        names |= dict.fromkeys(inputs.names)
        classed |= dict.fromkeys(inputs.categorical)
        meanings |= dict(inputs.meanings)
        for column, labels in inputs.labels:
            meanings[column] = Meaning(classes=tuple(enumerate(labels)))
    paths, given = as_list(paths), options.layers
    if run and not (paths or options.dated):
        if unused := given.model_fields_set - {"nearest_period"}:
            raise InputError.of(
                "own_layers",
                "`layers.{name}` is for other layers than the run's.",
                name=min(unused),
            )
        nearest = given.model_dump(exclude_unset=True)
        study = run.study.changed(layers=nearest) if nearest else run.study
        return replace(study_predictors(study).select(names), notices=()), []
    if options.static and run is None:
        raise InputError.of(
            "no_run", "`static` takes layers from a run: give its folder, not one model."
        )
    static = (
        study_predictors(run.study).select(options.static).layers if run and options.static else ()
    )
    predictors = match_layers(
        paths,
        list(names),
        list(classed),
        static=static,
        meanings=meanings,
        match_classes=given.match_classes,
        hints=given.hints(),
        dated=options.dated,
        nearest_period=given.nearest_period,
    )
    doubts: dict[str, None] = {}
    for saved in map(loaded, models.values()):
        inputs = saved.inputs
        doubts |= dict.fromkeys(
            require_like_training(
                predictors.select(inputs.names),
                dict(inputs.meanings),
                saved.probe_places,
                saved.probe_values,
                match_classes=given.match_classes,
                check_units=options.maps.check_units,
                text_classes=dict(inputs.labels),
            )
        )
    return predictors, list(doubts)


def _write_maps(
    jobs: list[MapJob], predictors: Predictors, out: Path, options: Options, progress: Progress
) -> list[Coverage]:
    """All the maps or none, so that a command that failed can simply be given again."""
    first, size = jobs[0].wanted, jobs[0].most_at_once
    cells, compress = predictors.grid.size, options.maps.compresses(predictors)
    floats = len(first.suitability) + len(first.extras)
    finished, drafts = map_bytes(
        cells, cells * share_with_values(predictors), floats, len(first.paths) - floats, compress
    )
    less = Message("less", "`maps.compress=always`, or name fewer `species`")
    require_room(len(jobs) * finished + min(len(jobs), size) * drafts, out, less)
    with ExitStack() as unpublished, Workers(out, options.workers, progress) as workers:

        def held_back(path: str) -> str:
            return str(unpublished.enter_context(atomic(Path(path))))

        jobs = [replace(job, wanted=job.wanted.with_paths(held_back)) for job in jobs]
        draw = partial(draw_maps, (predictors, compress))
        return workers.map("Mapping", draw, workers.batches(jobs, size))
