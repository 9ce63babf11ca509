"""Maps of saved models: many species from one pass over the predictors."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from nichecraft import storage
from nichecraft.arrays import Array, Floats, Ints
from nichecraft.errors import listing
from nichecraft.fitting.replicates import Replicates
from nichecraft.fitting.saved import SavedModel
from nichecraft.geo.grid import Grid
from nichecraft.maps.extras import CLASSED, Extras
from nichecraft.maps.probes import Probed, Probes
from nichecraft.maps.reach import Reach
from nichecraft.maps.tiles import Output, Tile, render
from nichecraft.models.scorers.network import sharing_units
from nichecraft.predictors import Predictors
from nichecraft.storage import Stored
from nichecraft.threads import Spread

# Enough to share the cost of reading, and few enough to stay under macOS's 256 open files.
MAPS_PER_PASS = 72


@dataclass(frozen=True)
class Wanted:
    """Where one species' maps go. Paths are text, as they name results rather than inputs."""

    suitability: dict[str, str]
    """By model."""
    presence: dict[tuple[str, str | float], str] = field(default_factory=dict)
    """By model, and threshold rule or value."""
    novel: str | None = None
    extras: dict[str, str] = field(default_factory=dict)
    ranges: dict[str, str] = field(default_factory=dict)
    """By model, for its suitable cells that lie within `reach`."""
    reach: Reach | None = None
    probed: str | None = None
    """For the predictors at the `probes`."""
    probes: Probes | None = None
    replicates: Path | Replicates | None = None
    """For the extras that need them."""

    @property
    def paths(self) -> list[Path]:
        named = (*self.suitability.values(), *self.presence.values(), *self.extras.values())
        return [
            Path(path) for path in (*named, *self.ranges.values(), self.novel, self.probed) if path
        ]

    def with_paths(self, change: Callable[[str], str]) -> "Wanted":
        """The same maps, each at the path that `change` makes of its own."""
        return replace(
            self,
            suitability={model: change(path) for model, path in self.suitability.items()},
            presence={key: change(path) for key, path in self.presence.items()},
            novel=self.novel and change(self.novel),
            extras={kind: change(path) for kind, path in self.extras.items()},
            ranges={model: change(path) for model, path in self.ranges.items()},
            probed=self.probed and change(self.probed),
        )


@dataclass(frozen=True)
class Coverage(Stored, kind="coverage"):
    """What the final model's map holds, in square kilometres."""

    mapped: float
    suitable: float
    novel: float
    novel_and_suitable: float
    unseen_classes: dict[str, tuple[float, ...]]
    in_reach: float
    range: float
    novel_range: float
    """The mapped, the suitable, and the novel and suitable, within reach; 0 without one."""

    @property
    def novel_share(self) -> float:
        return self.novel / self.mapped if self.mapped else 0.0


def project(
    predictors: Predictors,
    jobs: Sequence[tuple[SavedModel, Wanted]],
    compress: bool = True,
    advance: Callable[[float], None] = lambda share: None,
    spread: Spread | None = None,
) -> list[Coverage]:
    needed = {name for model, _ in jobs for name in model.inputs.names}
    predictors = predictors.select(name for name in predictors.names if name in needed)
    mappers = [_Mapper(model, wanted, compress, predictors.grid) for model, wanted in jobs]
    outputs = {(i, key): output for i, m in enumerate(mappers) for key, output in m.outputs()}
    totals = render(predictors, outputs, partial(_images, mappers), advance, spread)
    coverages = []
    for index, mapper in enumerate(mappers):
        found = totals.get((index, "found"), _Found())
        mapper.save_probed(found)
        coverages.append(found.coverage())
    return coverages


def _images(mappers: Sequence["_Mapper"], tile: Tile) -> Iterator[tuple[Any, Any]]:
    shared = sharing_units(one.scorer for m in mappers for one in m.model.fit.models.values())
    for index, mapper in enumerate(mappers):
        yield from (((index, key), image) for key, image in shared.run(list, mapper.images(tile)))


def unseen_class_notices(where: str, coverages: Sequence[Coverage]) -> list[str]:
    unseen: dict[str, set[float]] = defaultdict(set)
    for coverage in coverages:
        for layer, codes in coverage.unseen_classes.items():
            unseen[layer].update(codes)
    return [
        f"In {where}, {layer} has classes that a model never saw in training "
        f"({listing(f'{code:g}' for code in sorted(codes))}); those cells are marked as novel."
        for layer, codes in unseen.items()
    ]


@dataclass(frozen=True)
class _Found:
    """What some tiles hold for a species. Those of two parts of a map add up."""

    areas: Floats = field(default_factory=lambda: np.zeros(7))
    unseen: frozenset[tuple[str, float]] = frozenset()
    """Layers and their classes."""
    probed: tuple[tuple[Ints, Floats], ...] = ()
    """Some of the probes, and the layers at them."""

    def __add__(self, other: "_Found") -> "_Found":
        return _Found(
            self.areas + other.areas, self.unseen | other.unseen, self.probed + other.probed
        )

    def coverage(self) -> Coverage:
        mapped, suitable, novel, both, *in_reach = self.areas.tolist()
        unseen = {
            layer: tuple(code for _, code in pairs)
            for layer, pairs in groupby(sorted(self.unseen), itemgetter(0))
        }
        return Coverage(mapped, suitable, novel, both, unseen, *in_reach)


class _Mapper:
    def __init__(self, model: SavedModel, wanted: Wanted, compress: bool, grid: Grid) -> None:
        self.model, self.wanted, self.compress = model, wanted, compress
        self.extras = Extras(model, list(wanted.extras), wanted.replicates)
        self.in_reach = wanted.reach.cells(grid) if wanted.reach else None
        cells = grid.cells_at(*wanted.probes.places.T) if wanted.probes else np.empty(0, np.int64)
        self.probe_rows, self.probe_cols = np.divmod(cells, grid.width)  # off the grid, row -1

    def save_probed(self, found: _Found) -> None:
        if self.wanted.probed:
            shape = len(self.model.inputs.names), len(self.probe_rows)
            layers = np.full(shape, np.nan, np.float32)
            for probes, values in found.probed:
                layers[:, probes] = values
            derived = self.model.derive(layers).astype(np.float32)
            storage.save(Probed(derived), Path(self.wanted.probed))

    def threshold(self, name: str, rule: str | float) -> float:
        if not isinstance(rule, str):
            return rule
        return self.model.fit.models[name].thresholds.get(rule, 0.0)  # a .lambdas file has none

    def outputs(self) -> Iterator[tuple[Any, Output]]:
        def output(path: str, description: str, classes: bool, /, **tags: object) -> Output:
            tags = {"species": self.model.species} | tags
            return Output(Path(path), description, classes, tags, self.compress)

        for name, path in self.wanted.suitability.items():
            scale = self.model.fit.models[name].scale
            yield name, output(path, scale, False, model=name, scale=scale)
        for (name, rule), path in self.wanted.presence.items():
            threshold = self.threshold(name, rule)
            yield (name, rule), output(path, "presence", True, model=name, threshold=threshold)
        if self.wanted.novel:
            yield ("novel",), output(self.wanted.novel, "novel conditions", True)
        for name, path in self.wanted.ranges.items():
            yield f"range of {name}", output(path, "range", True, model=name)
        for kind, path in self.wanted.extras.items():
            yield (kind,), output(path, kind, kind in CLASSED, **self.extras.tags(kind))

    def images(self, tile: Tile) -> Iterator[tuple[Any, Array | _Found]]:
        model, wanted = self.model, self.wanted
        cells = tile.cells(model.inputs.names)
        if not len(cells):
            return
        values = model.derive(cells.values)
        extended, spread = model.fit.extend(values, lambda: cells.centres), None
        names = [*wanted.suitability, model.final]
        if "spread" in wanted.extras:
            exact, spread = model.fit.score_with_spread(extended, names, model.final)
        else:
            exact = model.fit.score(extended, names)
        # Thresholds apply to the values as they are stored, so the two maps always agree.
        scores = {name: score.astype(np.float32, copy=False) for name, score in exact.items()}
        for name in wanted.suitability:
            yield name, cells.image(scores[name])
        for name, rule in wanted.presence:
            yield (name, rule), cells.image(scores[name] >= self.threshold(name, rule))
        novel = model.is_novel(values)
        if wanted.novel:
            yield ("novel",), cells.image(novel)
        for kind, extra in self.extras.compute(
            values, lambda: cells.centres, scores[model.final], spread
        ):
            yield (kind,), cells.image(extra)
        unseen = model.unseen_classes(values, novel)
        classes = frozenset((name, code) for name, codes in unseen.items() for code in codes)
        suitable = scores[model.final] >= self.threshold(model.final, model.fit.rule)
        areas = [cells.area_km2(part) for part in (None, suitable, novel, novel & suitable)]
        near = [0.0] * 3
        if self.in_reach:
            in_reach = self.in_reach.of(tile.window).ravel()[cells.index]
            for name in wanted.ranges:
                is_suitable = scores[name] >= self.threshold(name, model.fit.rule)
                yield f"range of {name}", cells.image(in_reach & is_suitable)
            in_range = in_reach & suitable
            near = [cells.area_km2(part) for part in (in_reach, in_range, in_range & novel)]
        yield "found", _Found(np.array([*areas, *near]), classes, self._probe(tile))

    def _probe(self, tile: Tile) -> tuple[tuple[Ints, Floats], ...]:
        window = tile.window
        rows, cols = self.probe_rows - window.row, self.probe_cols - window.col
        within = (rows >= 0) & (rows < window.height) & (cols >= 0) & (cols < window.width)
        if not len(probes := np.flatnonzero(within)):
            return ()
        return ((probes, tile.at(self.model.inputs.names, rows[probes], cols[probes])),)
