"""The sections of a species' chapter that show maps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.figures import Map, Marks
from nichecraft.geo.crs import LONLAT
from nichecraft.geo.grid import Grid, Window
from nichecraft.geo.sphere import LocalPlane, wrap_longitude
from nichecraft.maps.overlays import CHANGE_CLASSES
from nichecraft.maps.preview import blurred, grid_of, preview
from nichecraft.report import wording
from nichecraft.report.colours import DISTINCT
from nichecraft.report.parts import Section, Table
from nichecraft.study.results import FEW_SITES, Projected, Results
from nichecraft.study.settings import CURRENT

PRESENCE = (("unsuitable", "#dfe3e6"), ("suitable", "#0b7a5f"))
CHANGE = tuple(zip(CHANGE_CLASSES, ("#dfe3e6", "#d55e00", "#56b4e9", "#1d4e5f"), strict=True))
_EXTRAS: dict[str, tuple[str, str, Any]] = {
    "mess": (
        "MESS",
        "Similarity to the training conditions. Below 0, a predictor is out of range.",
        "diverging",
    ),
    "shape": (
        "Shape",
        "Distance from the nearest training conditions; new combinations count too.",
        "heat",
    ),
    "clamping": (
        "Clamping",
        "How much suitability depends on holding predictors at their limits.",
        "heat",
    ),
    "spread": ("Disagreement", "The standard deviation of suitability among the members.", "heat"),
}
_MOST_SCENARIOS_DRAWN = 8


def frame_around(places: Floats) -> Grid:
    """A grid of degrees for drawing places that have no raster behind them."""
    centre = LocalPlane.around(*places.T).longitude
    low, high = (
        edge(np.column_stack([wrap_longitude(places[:, 0], centre - 180), places[:, 1]]), axis=0)
        for edge in (np.min, np.max)
    )
    margin = max(0.08 * (high - low).max(), 0.05)
    west, north = low[0] - margin, min(high[1] + margin, 90)
    width, height = min(high[0] + margin - west, 360), north - max(low[1] - margin, -90)
    return Grid(LONLAT, west, north, width / 100, height / 100, 100, 100)


def window_of(places: Floats, grid: Grid) -> Window:
    """The part of a grid that shows some places with room round them."""
    position = np.column_stack(grid.position(*places.T))
    position = position[np.isfinite(position).all(axis=1)]
    margin = 0.06 * np.ptp(position, axis=0).max() + 2
    start = (position.min(axis=0) - margin).clip(0, [grid.height - 1, grid.width - 1]).astype(int)
    end = (position.max(axis=0) + margin).clip(start + 1, [grid.height, grid.width]).astype(int)
    return Window(*start.tolist(), *(end - start).tolist())


class Atlas:
    """One species' maps, all drawn on the same part of the world."""

    def __init__(self, results: Results, name: str) -> None:
        self.results, self.name = results, name
        self.modelled = modelled = results.modelled[name]
        self.maps = results.maps.get(name, {})
        self.outlines = tuple(modelled.area.outlines()) if modelled.area else ()
        self.focus = np.vstack([modelled.folds.places, *self.outlines])
        self.records = Marks(modelled.folds.places[modelled.folds.present], "records", "#ffffff")

    @cached_property
    def limits(self) -> tuple[float, float]:
        """One colour scale for all of the species' maps, up to the tenth above their highest."""
        paths = [self.results.map(self.name, scenario) for scenario in self.maps]
        highest = [
            np.nanmax(preview(path, window_of(self.focus, grid_of(path)), 160)[1], initial=0.0)
            for path in paths
        ]
        return 0.0, min(float(np.floor(10 * max(highest, default=1)) + 1) / 10, 1.0)

    def sections(self) -> Iterator[Section]:
        if self.maps:
            yield self._today(self.maps[CURRENT])
            if extras := list(self.extras(self.maps[CURRENT])):
                yield Section("How far to trust the map", figures=extras)
        if len(self.maps) > 1:
            yield self._scenarios()

    def folds(self) -> list[Map]:
        folds, predictors = self.modelled.folds, self.results.inputs.predictors
        if not np.isfinite(folds.places).all():
            return []
        grid = (
            predictors.grid.crop(window_of(self.focus, predictors.grid))
            if predictors
            else frame_around(self.focus)
        )
        few = folds.partition.folds <= len(DISTINCT)
        shade = folds.fold % len(DISTINCT)
        marks = tuple(
            Marks(
                folds.places[(shade == fold) & (folds.present == side)],
                f"fold {fold + 1}" if few and side else "",
                DISTINCT[fold],
                not side,
            )
            for side in (False, True)
            for fold in np.unique(shade).tolist()
        )
        caption = (
            "The folds. Large dots are presences, and small ones a sample of what they are "
            "compared with."
        )
        return (
            []
            if self.results.study.report.hide_places
            else [Map(caption, grid, marks=marks, outlines=self.outlines)]
        )

    def drawn(self, path: str | Path, caption: str, whole: bool = False, **style: Any) -> Map:
        read = blurred if self.results.study.report.hide_places else preview
        window = None if whole else self._window(grid_of(Path(path)))
        return Map(caption, *read(Path(path), window), **style)

    def _window(self, grid: Grid) -> Window | None:
        """The part to zoom in on; None if that would be most of the grid anyway."""
        window = window_of(self.focus, grid)
        return None if window.height * window.width > 0.5 * grid.size else window

    def _suitability(self, scenario: str, caption: str, whole: bool = False) -> Map:
        novel = self.drawn(str(self.maps[scenario].files.novel), "", whole).values
        caption += " Hatching marks conditions beyond those of training." * bool(np.any(novel == 1))
        path = self.results.map(self.name, scenario)
        return self.drawn(
            path,
            caption,
            whole,
            label="Suitability",
            palette="suitability",
            limits=self.limits,
            hatched=novel,
        )

    def _today(self, today: Projected) -> Section:
        modelled, study = self.modelled, self.results.study
        rule, final = study.threshold.rule, modelled.final_model
        caption = "Suitability."
        if self.results.species[self.name].presences < FEW_SITES:
            caption = "Suitability from few records: an aid to survey planning only."
        if self.outlines and not study.report.hide_places:
            caption += " The dashed line bounds the calibration area."
        near = replace(self._suitability(CURRENT, caption), outlines=self.outlines)
        cut = (
            f"Suitability of {modelled.thresholds[final][rule]:.2f} or more, which "
            f"{wording.THRESHOLD_RULES[rule]}."
        )
        figures = [
            near,
            self.drawn(
                today.files.presence[final, rule],
                cut,
                palette="classes",
                classes=PRESENCE,
                marks=(self.records,),
            ),
        ]
        whole = grid_of(self.results.map(self.name))
        if self._window(whole):
            everywhere = self._suitability(CURRENT, "Everywhere that the predictors cover.", True)
            figures.append(replace(everywhere, outlines=self.outlines))
        if today.corrected:
            caption = (
                f"Without overprediction ({study.overprediction.method}): "
                f"{wording.km2(today.corrected[1])} remain."
            )
            figures.append(
                self.drawn(today.corrected[0], caption, palette="classes", classes=PRESENCE)
            )
        where = self.results.map(self.name).relative_to(self.results.folder).as_posix()
        text = (
            "Suitability ranks places from 0 to 1; it is not a probability of presence. The "
            f"full map is {where}."
        )
        return Section("Map", [text], figures=figures)

    def extras(self, projected: Projected) -> Iterator[Map]:
        for kind, path in projected.files.extras.items():
            if kind == "mod":
                variables = self.modelled.variables
                names = [
                    name
                    for name in variables.names
                    if name not in variables.categorical and name in self.modelled.curves
                ]
                classes = tuple(
                    (name, DISTINCT[code % len(DISTINCT)]) for code, name in enumerate(names)
                )
                yield self.drawn(
                    path,
                    "The predictor that is least like its training values.",
                    palette="classes",
                    classes=classes,
                )
            else:
                label, caption, palette = _EXTRAS[kind]
                limits = (-100.0, 100.0) if kind == "mess" else None
                yield self.drawn(path, caption, label=label, palette=palette, limits=limits)

    def _scenarios(self) -> Section:
        baselines, rows, figures = self.results.study.maps.baselines, [], []
        for scenario, projected in self.maps.items():
            if projected.change and projected.change_map:
                start = baselines.get(scenario, "today")
                rows.append([scenario, start, *projected.change.figures.values()])
                if len(rows) <= _MOST_SCENARIOS_DRAWN:
                    figures.append(
                        self._suitability(scenario, f"Suitability under {scenario}.", True)
                    )
                    figures.append(
                        self.drawn(
                            projected.change_map,
                            f"Range change from {start} to {scenario}.",
                            True,
                            palette="classes",
                            classes=CHANGE,
                        )
                    )
        if spread := self.results.scenario_spread.get(self.name):
            figures.append(
                self.drawn(
                    spread,
                    "The standard deviation of suitability between scenarios.",
                    True,
                    label="Spread",
                )
            )
        header = [
            "Scenario",
            "From",
            "Before",
            "After",
            "Kept",
            "Lost",
            "Gained",
            "Change, %",
            "Without dispersal, %",
            "Novel, %",
        ]
        caption = (
            "Suitable area in km², over the whole map. Without dispersal, nothing is gained. "
            "Novel is the share of the new range that lies beyond the conditions of training."
        )
        return Section("Scenarios", tables=[Table(header, rows, caption)], figures=figures)
