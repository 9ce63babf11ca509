"""The sections of a species' chapter that show maps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.figures import Map, Marks, Rasters
from nichecraft.figures.colours import DISTINCT, GREEN, distinct
from nichecraft.geo.crs import LONLAT
from nichecraft.geo.grid import Grid, Window
from nichecraft.geo.sphere import LocalPlane, wrap_longitude
from nichecraft.maps.extras import CONFIDENCE_CLASSES
from nichecraft.maps.preview import grid_of
from nichecraft.report import ranges, wording
from nichecraft.report.parts import Section
from nichecraft.results.finished import FEW_SITES, FinishedRun
from nichecraft.results.maps import (
    BLANK,
    PRESENCE,
    RANGE,
    evenly_spaced,
    figure_name,
    map_of,
    suitability_limits,
    suitability_map,
    window_of,
    zoom_on,
)
from nichecraft.scale import SCALE_WORDS
from nichecraft.stages.run_maps import Projected
from nichecraft.study.settings import CURRENT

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
        "How much the {noun} depends on holding predictors at their limits.",
        "heat",
    ),
    "spread": ("Disagreement", "The standard deviation of the {noun} among the members.", "heat"),
    "standard_error": (
        "Standard error",
        "The standard error of the map: how much it would differ with other records.",
        "heat",
    ),
}
_CONFIDENCE = tuple(zip(CONFIDENCE_CLASSES, (BLANK, "#e69f00", GREEN), strict=True))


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


class Atlas:
    """One species' maps, all drawn on the same part of the world."""

    def __init__(self, results: FinishedRun, name: str) -> None:
        self.results, self.name = results, name
        self.modelled = modelled = results.modelled[name]
        self.maps = results.maps.get(name, {})
        self.outlines = tuple(modelled.reach.area.outlines()) if modelled.reach else ()
        folds = modelled.validation.folds
        self.focus = np.vstack([folds.places, *self.outlines])
        self.words = SCALE_WORDS[modelled.scale]
        self.label = self.words.label
        self.records = Marks(folds.places[folds.present], "records", "#ffffff")

    @cached_property
    def limits(self) -> tuple[float, float]:
        shown = []
        for scenario in self.maps:
            path, window = self.results.map(self.name, scenario), None
            if not self.results.is_transfer(scenario, self.name):
                window = window_of(self.focus, grid_of(path))
            shown.append((path, window))
        if history := self.results.histories.get(self.name):
            earlier = (history.maps[one]["suitability"] for one in evenly_spaced([*history.maps]))
            shown += [(path, shown[0][1]) for path in earlier]
        return suitability_limits(shown)

    def sections(self) -> Iterator[Section]:
        if self.maps:
            yield self._today(self.maps[CURRENT])
            if extras := list(self.extras(self.maps[CURRENT])):
                yield Section("How far to trust the map", figures=extras)

    def folds(self) -> list[Map]:
        folds, predictors = self.modelled.validation.folds, self.results.inputs.predictors
        if not np.isfinite(folds.places).all():
            return []
        if predictors:
            grid = predictors.grid.crop(window_of(self.focus, predictors.grid))
        else:
            grid = frame_around(self.focus)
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
        return [Map(caption, grid, marks=marks, outlines=self.outlines, name="folds")]

    def drawn(self, path: str | Path, caption: str, whole: bool = False, **style: Any) -> Map:
        return map_of(caption, Rasters(str(path), self._window(path, whole)), **style)

    def _window(self, path: str | Path, whole: bool = False) -> Window | None:
        return None if whole else zoom_on(self.focus, grid_of(Path(path)))

    def binary(self, scenario: str) -> str:
        key = self.modelled.final_model, self.results.study.threshold.rule
        return self.maps[scenario].files.presence[key]

    def suitability(self, scenario: str, caption: str, whole: bool = False) -> Map:
        path = self.results.map(self.name, scenario)
        rasters = Rasters(
            str(path), self._window(path, whole), str(self.maps[scenario].files.novel)
        )
        name = figure_name("suitability", scenario)
        return suitability_map(caption, rasters, self.limits, name, self.label)

    def _today(self, today: Projected) -> Section:
        modelled, study = self.modelled, self.results.study
        rule, final = study.threshold.rule, modelled.final_model
        now = ranges.now(self.results)
        caption = f"{self.label} {now}."
        if self.results.species[self.name].presences < FEW_SITES:
            caption = f"{self.label} from few records: an aid to survey planning only."
        if self.outlines:
            caption += f" The dashed line bounds {ranges.where_measured(self.results, self.name)}"
            caption += ": the ground that the species could have reached."
        near = replace(self.suitability(CURRENT, caption), outlines=self.outlines)
        cut = (
            f"The range {now}: a {self.words.noun} of {modelled.fit.thresholds[final][rule]:.2g} "
            f"or more. That threshold {wording.THRESHOLD_RULES[rule]}."
        )
        if modelled.fails_null_test:
            cut += " The model does not beat chance, so other records would draw another range."
        path = today.files.ranges[final]
        rasters = Rasters(path, self._window(path), suitable=self.binary(CURRENT))
        style: dict[str, Any] = {"palette": "classes", "classes": RANGE, "marks": (self.records,)}
        figures = [near, map_of(cut, rasters, name=figure_name("range", CURRENT), **style)]
        if rasters.window:
            caption = f"{self.label} everywhere that the predictors cover."
            everywhere = self.suitability(CURRENT, caption, True)
            figures.append(replace(everywhere, outlines=self.outlines, name="whole_map_current"))
        if today.corrected:
            caption = "The suitable ground that is left once overprediction is removed."
            if not modelled.fails_null_test:
                caption += f" Of the whole map, {ranges.km2(today.corrected[1])} remain."
            corrected, name = today.corrected[0], "without_overprediction"
            figures.append(
                self.drawn(corrected, caption, palette="classes", classes=PRESENCE, name=name)
            )
        where = self.results.name_of(self.results.map(self.name))
        text = f"{self.words.meaning} The full map is {where}."
        return Section("Map", [text], figures=figures)

    def extras(self, projected: Projected) -> Iterator[Map]:
        for kind, path in projected.files.extras.items():
            if kind == "mod":
                variables = self.modelled.setup.variables
                names = [
                    name
                    for name in variables.names
                    if name not in variables.categorical and name in self.modelled.responses.curves
                ]
                labels = map(self.results.titles.label, names)
                classes = tuple(zip(labels, distinct(len(names)), strict=True))
                caption = "The predictor that is least like its training values."
                label = "Most dissimilar predictor"
                yield self.drawn(
                    path, caption, label=label, palette="classes", classes=classes, name=kind
                )
            elif kind == "confidence":
                caption = "Where the 95% interval lies wholly on one side of the threshold."
                yield self.drawn(
                    path,
                    caption,
                    label="Confidence",
                    palette="classes",
                    classes=_CONFIDENCE,
                    name=kind,
                )
            else:
                label, caption, palette = _EXTRAS[kind]
                caption = caption.format(noun=self.words.noun)
                limits = (-100.0, 100.0) if kind == "mess" else None
                yield self.drawn(
                    path, caption, label=label, palette=palette, limits=limits, name=kind
                )
