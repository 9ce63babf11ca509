"""How long a run will take and how much disk it needs, before it starts."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nichecraft.errors import OutputError
from nichecraft.maps.preview import lattice_of
from nichecraft.maps.projection import MAPS_PER_PASS
from nichecraft.maps.richness import MEASURES
from nichecraft.predictors import Predictors
from nichecraft.predictors.futures import Future
from nichecraft.sampling.background import USUAL_COUNT
from nichecraft.stages.history import earlier_periods, maps_trend
from nichecraft.stages.prepare.groups import AMPLE_RECORDS
from nichecraft.stages.read.inputs import Inputs
from nichecraft.study.settings import Study

# CPU seconds on a recent core: for a fit to 10,000 rows, and for scoring a million cells.
_COSTS = {
    "default": (0.03, 0.08),
    "maxent": (0.02, 0.03),
    "maxent_tuned": (1.2, 0.03),
    "maxent_spatial": (1.2, 0.03),
    "brt": (0.15, 0.1),
    "rf": (0.1, 1.2),
    "svm": (0.3, 2.0),
    "ensemble": (0.8, 1.4),
}
_USUAL_COST, _SMALL_MODELS_COST = (0.2, 0.1), (2.0, 1.0)
_SECONDS_FOR_SPECIES, _SECONDS_FOR_MILLION_GROUP_ROWS = 0.2, 3.0
_SECONDS_TO_WRITE_MILLION = 0.06
# A species' tables and stored stages, and its models in every fold, which grow with its records.
_BYTES_FOR_BACKGROUND_ROW, _BYTES_FOR_RECORD, _MOST_RECORDS_IN_MODELS = 400, 5000, 1000
_CONSENSUS_MAPS = 7
_WITH_OVERVIEWS = 4 / 3
# Compressed bytes for each cell that has a value.
_FLOAT_BYTES, _CLASS_BYTES = 3.0, 0.1
WORTH_SAYING_SECONDS, WORTH_SAYING_BYTES = 60, 1e9


@dataclass(frozen=True)
class Estimate:
    """Good to a factor of two or three, for a run that starts from nothing."""

    seconds: float
    disk_bytes: float

    def __str__(self) -> str:
        minutes = max(self.seconds / 60, 1)
        time = f"{minutes:.0f} min" if minutes < 120 else f"{minutes / 60:.0f} hours"
        return f"roughly {time} and {_gigabytes(self.disk_bytes)} of disk"

    @property
    def is_long(self) -> bool:
        return self.seconds > WORTH_SAYING_SECONDS or self.disk_bytes > WORTH_SAYING_BYTES


def estimate(study: Study, inputs: Inputs, workers: int) -> Estimate:
    species = len(inputs.chosen)
    costs = [
        _COSTS.get(name, _SMALL_MODELS_COST if name.startswith("esm_") else _USUAL_COST)
        for name in study.models
    ]
    fitting, scoring = np.sum(costs, axis=0)
    group = len(inputs.sample if inputs.target_group is None else inputs.target_group)
    # Each fold and the final fit, with and without the correction.
    each = (
        _SECONDS_FOR_SPECIES
        + (2 * (study.partition.folds + 1) + (study.evaluation.bootstrap or 0)) * fitting
        + _SECONDS_FOR_MILLION_GROUP_ROWS * min(group, AMPLE_RECORDS) / 1e6
    )
    seconds, disk, drafts = species * each, _bytes_without_maps(inputs), 0.0
    mapped = len(study.model_names) if study.maps.models == "all" else 1
    floats, classes = mapped + len(study.maps.extras), mapped + 1 + len(study.maps.thresholds)
    grids = (
        [inputs.today, *inputs.scenarios.values()]
        if inputs.today and study.maps.models != "none"
        else []
    )
    for layers in grids:
        cells = (
            layers.grid.size * _share_in_areas(inputs, layers)
            if study.maps.extent == "area"
            else layers.grid.size
        )
        known = cells * share_with_values(layers)
        seconds += species * (known * scoring + cells * floats * _SECONDS_TO_WRITE_MILLION) / 1e6
        if layers.periods:
            earlier, trend = len(earlier_periods(study, layers)), maps_trend(study, layers)
            scored, written = earlier + trend * len(layers.periods), earlier + trend
            seconds += (
                species
                * (known * scoring * scored + cells * written * _SECONDS_TO_WRITE_MILLION)
                / 1e6
            )
            is_packed = study.maps.compresses(layers)
            disk += species * map_bytes(cells, known, written, 3 * earlier, is_packed)[0]
        finished, plain = map_bytes(cells, known, floats, classes, study.maps.compresses(layers))
        disk += species * finished
        if study.maps.richness:
            measures = 1 if layers is inputs.today else len(MEASURES)
            seconds += (species + measures) * cells * _SECONDS_TO_WRITE_MILLION / 1e6
            disk += map_bytes(cells, known, measures, 0, study.maps.compresses(layers))[0]
        drafts = max(
            drafts, plain * min(species, workers * max(1, MAPS_PER_PASS // (floats + classes)))
        )
    if grids and (pooled := _horizons(inputs)):
        cells = sum(layers.grid.size for layers in grids[1:]) / len(grids[1:])
        if study.maps.extent == "area":
            cells *= _share_in_areas(inputs, grids[0])
        known, is_packed = cells * share_with_values(grids[0]), study.maps.compresses(grids[1])
        seconds += species * pooled * cells * _CONSENSUS_MAPS * _SECONDS_TO_WRITE_MILLION / 1e6
        disk += species * pooled * map_bytes(cells, known, 2, 0, is_packed)[0]
        disk += species * pooled * map_bytes(cells, known, 0, _CONSENSUS_MAPS, True)[0]
        if study.maps.richness:
            disk += pooled * map_bytes(cells, known, len(MEASURES), 0, is_packed)[0]
    return Estimate(float(seconds / workers), float(disk + drafts))


def _horizons(inputs: Inputs) -> int:
    futures = map(Future.named, inputs.scenarios)
    return len({(future.pathway, future.period) for future in futures if future.is_placed})


def _bytes_without_maps(inputs: Inputs) -> float:
    counts = np.bincount(inputs.sample.species, minlength=len(inputs.species))
    records = counts[np.isin(inputs.species, inputs.chosen)].clip(max=_MOST_RECORDS_IN_MODELS)
    background = USUAL_COUNT if inputs.predictors else min(len(inputs.sample), USUAL_COUNT)
    if inputs.background is not None:
        background = len(inputs.background)
    return float((background * _BYTES_FOR_BACKGROUND_ROW + records * _BYTES_FOR_RECORD).sum())


def map_bytes(
    cells: float, known: float, floats: int, classes: int, compressed: bool
) -> tuple[float, float]:
    """The size of some maps with `known` cells that have a value: finished, and as drafts."""
    plain = cells * (4 * floats + classes)
    packed = known * (_FLOAT_BYTES * floats + _CLASS_BYTES * classes)
    return _WITH_OVERVIEWS * (packed if compressed else plain), plain


def require_room(needed: float, folder: Path, settings_for_less: str) -> None:
    """Refuse to start on `needed` bytes that will not fit in a folder, which may not exist yet."""
    folder = folder.absolute()
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if needed > free:
        raise OutputError.of(
            "no_room",
            "The disk is full, or nearly: this needs about {needed} in {folder}, where only "
            "{free} is free. Free some space, choose another `out`, or write less: {less}.",
            needed=_gigabytes(needed),
            folder=folder,
            free=_gigabytes(free),
            less=settings_for_less,
        )


def share_with_values(layers: Predictors) -> float:
    if layers.grid.size < 1e6:
        return 1.0
    return float(np.isfinite(lattice_of(layers.select(layers.names[:1]), 12)[2]).mean())


def _share_in_areas(inputs: Inputs, layers: Predictors) -> float:
    """The mean share of the grid in a box round a species' records."""
    grid, sample = layers.grid, inputs.sample
    position = np.column_stack(grid.position(*sample.centre.T)) / [grid.height, grid.width]
    low, high = np.ones((len(inputs.species), 2)), np.zeros((len(inputs.species), 2))
    np.minimum.at(low, sample.species, position)
    np.maximum.at(high, sample.species, position)
    return float((1.4 * (high - low)).clip(0, 1).prod(axis=1).mean())


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:,.1f} MB"
