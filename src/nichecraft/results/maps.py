"""A run's GeoTIFFs as figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, unknown
from nichecraft.figures import Map, Rasters, Sheet
from nichecraft.figures.colours import GREEN
from nichecraft.files import file_stem
from nichecraft.geo.grid import Grid, Window
from nichecraft.maps.consensus import MAJORITY_CLASSES, REFUGIA_CLASSES
from nichecraft.maps.overlays import stack_of
from nichecraft.maps.preview import PREVIEW_SIDE, grid_of, preview
from nichecraft.maps.range_change import CHANGE_CLASSES
from nichecraft.scale import SCALE_WORDS, Scale
from nichecraft.study.settings import CURRENT, Study

Kind = Literal[
    "suitability",
    "binary",
    "range",
    "novel",
    "change",
    "spread",
    "loss",
    "keeping",
    "gain",
    "refugia",
    "trend",
]
SMALL_SIDE = 240
_MOST_PERIODS_DRAWN = 12

BLANK = "#dfe3e6"
PRESENCE = (("unsuitable", BLANK), ("suitable", GREEN))
RANGE = (("outside the range", BLANK), ("range", GREEN))
CHANGE = tuple(zip(CHANGE_CLASSES, (BLANK, "#d55e00", "#56b4e9", "#1d4e5f"), strict=True))
CLASSES = {
    "binary": PRESENCE,
    "range": RANGE,
    "novel": (("like the training conditions", BLANK), ("novel", "#d55e00")),
    "change": CHANGE,
}
MAJORITY = (*CHANGE, (MAJORITY_CLASSES[-1], "#cc79a7"))
REFUGIA = tuple(zip(REFUGIA_CLASSES, (BLANK, "#d55e00", "#8fd0b8", GREEN), strict=True))
_SHARE: dict[str, Any] = {"label": "Share of models", "limits": (0.0, 1.0)}
POOLED: dict[str, tuple[str, dict[str, Any]]] = {
    "suitability": ("The mean over the climate models", {"palette": "suitability"}),
    "spread": ("The standard deviation between the climate models", {"label": "Spread"}),
    "change": (
        "The fate that most of the climate models give each cell",
        {"palette": "classes", "classes": MAJORITY},
    ),
    "loss": ("The share of the climate models in which a cell is lost", _SHARE),
    "keeping": ("The share of the climate models in which a cell is kept", _SHARE),
    "gain": ("The share of the climate models in which a cell is gained", _SHARE),
    "novel": (
        "Where half or more of the climate models give conditions beyond those of training",
        {"palette": "classes", "classes": CLASSES["novel"]},
    ),
    "refugia": (
        "The part of today's range that is kept in every period",
        {"palette": "classes", "classes": REFUGIA},
    ),
}
"""For each kind of map that pools futures, what it shows and how it is drawn."""
_POTENTIAL = ("suitable, but out of reach", "#e3cf9b")
_FOLDERS = {"range": "Range", "novel": "Extrapolation/novel", "change": "Range_change"}
_ONLY_FOR = {
    "range": "Only today and the baselines have a range, and release 0.1.0 wrote none.",
    "change": "Only a scenario that covers the species' range has one.",
}
_HATCHING = "Hatching marks conditions beyond those of training."


def window_of(places: Floats, grid: Grid) -> Window:
    """The part of a grid that shows some places with room round them."""
    row, col = grid.position(*places.T)
    is_placed = np.isfinite(row + col)
    position = np.array([row[is_placed], col[is_placed]])
    low, high = position.min(axis=1), position.max(axis=1)
    margin = 0.06 * (high - low).max() + 2
    start = (low - margin).clip(0, [grid.height - 1, grid.width - 1]).astype(int)
    end = (high + margin).clip(start + 1, [grid.height, grid.width]).astype(int)
    return Window(*start.tolist(), *(end - start).tolist())


def zoom_on(places: Floats, grid: Grid) -> Window | None:
    """None if that would be most of the grid anyway."""
    window = window_of(places, grid)
    return None if window.height * window.width > 0.5 * grid.size else window


def suitability_limits(shown: Sequence[tuple[Path, Window | None]]) -> tuple[float, float]:
    """One colour scale for all of a species' maps, up to the tenth above their highest."""
    highest = [np.nanmax(preview(path, window, 160)[1], initial=0.0) for path, window in shown]
    return 0.0, min(float(np.floor(10 * max(highest, default=1)) + 1) / 10, 1.0)


def evenly_spaced(periods: Sequence[str], most: int = _MOST_PERIODS_DRAWN) -> list[str]:
    """As many as are drawn side by side, with the first and the last."""
    places = np.linspace(0, len(periods) - 1, min(len(periods), most))
    return [periods[round(at)] for at in places]


def trend_style(scale: Scale, path: Path) -> dict[str, Any]:
    steepest = float(np.nanmax(np.abs(preview(path, None, 160)[1]), initial=0.0)) or 0.001
    caption = (
        f"The trend in {SCALE_WORDS[scale].noun}: each cell's slope through all the periods. Blue "
        "ground has got better, and brown worse. No slope is tested: a few odd years can make one."
    )
    style = {"label": "Change a year", "palette": "diverging", "limits": (-steepest, steepest)}
    return style | {"caption": caption, "name": "trend"}


def figure_name(kind: str, scenario: str) -> str:
    return f"{kind}_{file_stem(scenario)}"


def map_of(caption: str, rasters: Rasters, side: int = PREVIEW_SIDE, **style: Any) -> Map:
    """In as much detail as the report shows."""
    return read(Map(caption, grid_of(Path(rasters.values)), rasters=rasters, **style), side)


def suitability_map(
    caption: str, rasters: Rasters, limits: tuple[float, float], name: str, label: str
) -> Map:
    style = {"label": label, "palette": "suitability", "limits": limits, "name": name}
    return explained(map_of(caption, rasters, PREVIEW_SIDE, **style))


def explained(figure: Map) -> Map:
    """With a word on its hatching, if it has any."""
    return (
        replace(figure, caption=f"{figure.caption} {_HATCHING}") if _is_hatched(figure) else figure
    )


def side_by_side(name: str, caption: str, maps: Sequence[Map]) -> Sheet:
    is_hatched = any(map(_is_hatched, maps))
    return Sheet(name, f"{caption} {_HATCHING}" if is_hatched else caption, tuple(maps))


def read(figure: Map, side: int) -> Map:
    """A map with its values read from its rasters, in at most `side` rows and columns."""
    if (rasters := figure.rasters) is None:
        return figure
    window = Window(*rasters.window) if rasters.window else None
    grid, values = preview(Path(rasters.values), window, side)
    hatched = (
        _on(grid, Path(rasters.novel), Path(rasters.values), window, side)
        if rasters.novel
        else None
    )
    classes = tuple(one for one in figure.classes if one != _POTENTIAL)
    if rasters.suitable and grid_of(Path(rasters.suitable)) == grid_of(Path(rasters.values)):
        is_potential = (values == 0) & (preview(Path(rasters.suitable), window, side)[1] == 1)
        if is_potential.any():
            values, classes = np.where(is_potential, len(classes), values), (*classes, _POTENTIAL)
    return replace(figure, grid=grid, values=values, hatched=hatched, classes=classes)


def _on(grid: Grid, path: Path, like: Path, window: Window | None, side: int) -> Floats:
    """A map of classes on the `grid` of a preview of another, whose cells may differ."""
    if grid_of(path) == grid_of(like):
        return preview(path, window, side)[1]
    return replace(stack_of([path], classes=True), grid=grid).read()[0]


def unread(figure: Map) -> Map:
    """Without the values that its rasters hold, so that thousands can be kept."""
    return replace(figure, values=None, hatched=None) if figure.rasters else figure


def _is_hatched(figure: Map) -> bool:
    return figure.hatched is not None and bool((figure.hatched > 0).any())


class SpeciesMaps:
    """The final model's maps of one species, found from its entry in results.json."""

    def __init__(self, folder: Path, name: str, entry: dict[str, Any]) -> None:
        self._folder, self._name, self._entry = folder, name, entry
        self.scenarios = list(entry["maps"])
        self.scale: Scale = entry.get("scale", "suitability")
        self._words = SCALE_WORDS[self.scale]
        self._pooled = {
            (name, kind): folder / path
            for group in ("consensus", "refugia")
            for name, pool in entry.get(group, {}).items()
            for kind, path in pool["maps"].items()
        }
        self._earlier: dict[str, dict[str, str]] = entry.get("period_maps", {})
        self.periods = [*self._earlier, *filter(None, [entry.get("latest_period")])]

    def classes(self, scenario: str, kind: str) -> tuple[tuple[str, str], ...]:
        if self._is_pooled(scenario, kind):
            return POOLED[kind][1].get("classes", ())
        return CLASSES.get(kind, ())

    def path(self, scenario: str, kind: str) -> Path:
        if kind not in get_args(Kind):
            raise unknown("kind of map", kind, get_args(Kind))
        if not self.scenarios:
            raise InputError(f"The run made no maps of {self._name}.")
        scenario = self._meant(scenario)
        if self._is_pooled(scenario, kind):
            return self._pooled[scenario, kind]
        if kind == "trend":
            return self._trend(scenario)
        if scenario not in self.scenarios and kind in self._earlier.get(scenario, ()):
            return self._folder / self._earlier[scenario][kind]
        known = [name for name, own in self._pooled if own == kind]
        if kind in ("suitability", *CLASSES):
            known = [*self.scenarios, *known, *(self.periods if kind != "change" else ())]
        if scenario not in known:
            what = "map" if kind == "suitability" else f"{kind} map"
            raise unknown(f"{what} of {self._name} for", str(scenario), known)
        if not (path := self._place(scenario, kind)).is_file():
            why = _ONLY_FOR.get(kind, f"{path} is missing: run the study again.")
            raise InputError(f"There is no {kind} map of {self._name} for '{scenario}'. {why}")
        return path

    def figure(self, scenario: str, kind: str, study: Study) -> Map:
        """Zoomed in on the range and all that becomes of it."""
        path, scenario = self.path(scenario, kind), self._meant(scenario)
        if self._is_pooled(scenario, kind):
            return self._pooled_figure(scenario, kind)
        rasters = Rasters(str(path), self._zoom(scenario))
        if kind == "trend":
            return map_of(rasters=rasters, **trend_style(self.scale, path))
        when = f"under {scenario}" if scenario in self.scenarios else f"in {scenario}"
        when = "today" if scenario == CURRENT else when
        name = figure_name(kind, scenario)
        if kind == "suitability":
            return suitability_map(
                f"{self._words.label} {when}.",
                replace(rasters, novel=str(self.path(scenario, "novel"))),
                self._limits,
                name,
                self._words.label,
            )
        rule = study.threshold.rule
        threshold = self._entry["thresholds"][self._entry["final_model"]][rule]
        cut = f"Suitable ground has a {self._words.noun} of {threshold:.2g} or more ({rule})."
        start = self._baselines(study).get(scenario, "today")
        caption = {
            "binary": f"Suitable ground {when}. {cut}",
            "range": f"The range {when}. {cut}",
            "novel": f"Conditions beyond those of training, {when}.",
            "change": f"Range change from {start} to {scenario}. {cut}",
        }[kind]
        if kind in ("range", "change"):
            rasters = replace(rasters, suitable=str(self.path(scenario, "binary")))
        if kind == "change":
            rasters = replace(rasters, novel=str(self.path(scenario, "novel")))
        return explained(
            map_of(caption, rasters, palette="classes", classes=CLASSES[kind], name=name)
        )

    def main_kinds(self, scenario: str) -> tuple[str, str]:
        """Suitability, and the map that says most of where the species is."""
        kinds = [kind for kind in ("change", "range") if self._place(scenario, kind).is_file()]
        return "suitability", kinds[0] if kinds else "binary"

    def panels(self, study: Study) -> Iterator[Sheet]:
        """The scenarios side by side: their suitability, then their range change."""
        if len(self.scenarios) > 1:
            caption = f"{self._words.label} today and under each scenario, on one colour scale."
            maps = {one: self.figure(one, "suitability", study) for one in self.scenarios}
            yield _titled("scenarios", caption, maps)
        changed = self._entry.get("range_change", {})
        if len(changed) > 1:
            caption = "Range change under each scenario, from today."
            if self._baselines(study):
                caption = "Range change under each scenario, from its baseline if it has one."
            maps = {one: self.figure(one, "change", study) for one in changed}
            yield _titled("scenarios_change", caption, maps)

    def _meant(self, scenario: str) -> str:
        """A year may come as a number, and the latest period is today."""
        is_today = [str(scenario)] == self.periods[-1:] and str(scenario) not in self.scenarios
        return CURRENT if is_today else str(scenario)

    def _trend(self, scenario: str) -> Path:
        if scenario != CURRENT:
            raise InputError(f"A trend is of all the periods, and not of '{scenario}'.")
        if not self._entry.get("trend_map"):
            raise InputError.of(
                "no_trend_map",
                "The run made no map of trend. That takes dated layers of three years or more, and "
                "for large ones `maps.trend=yes`.",
            )
        return self._folder / self._entry["trend_map"]

    def _is_pooled(self, scenario: str, kind: str) -> bool:
        """A future that names no climate model has the name of its consensus too."""
        is_single = scenario in self.scenarios and kind in ("suitability", *CLASSES)
        return (scenario, kind) in self._pooled and not is_single

    def _pooled_figure(self, scenario: str, kind: str) -> Map:
        path, (caption, style) = self._pooled[scenario, kind], POOLED[kind]
        novel = self._pooled.get((scenario, "novel")) if kind in ("suitability", "change") else None
        if kind == "suitability":
            style = style | {"label": self._words.label, "limits": self._limits}
        rasters = Rasters(str(path), self._window_of(grid_of(path)), str(novel or ""))
        name = figure_name(kind, scenario)
        return explained(map_of(f"{caption}: {scenario}.", rasters, name=name, **style))

    def _baselines(self, study: Study) -> dict[str, str]:
        return self._entry.get("baselines", study.maps.baselines)

    def _place(self, scenario: str, kind: str) -> Path:
        suitability = self._folder / self._entry["maps"][scenario]
        if kind == "suitability":
            return suitability
        if kind == "binary":
            return suitability.parents[1] / "2_bin" / suitability.name
        return suitability.parents[3] / _FOLDERS[kind] / suitability.name

    @cached_property
    def _limits(self) -> tuple[float, float]:
        maps = [*self.scenarios, *evenly_spaced(self.periods)]
        shown = [(self.path(one, "suitability"), self._zoom(one)) for one in maps]
        return suitability_limits(shown)

    @cached_property
    def _occupied(self) -> Floats:
        """Places in the range, today or under any scenario."""
        places = []
        for scenario in (CURRENT, *self._entry.get("range_change", {})):
            grid, values = preview(self.path(scenario, self.main_kinds(scenario)[1]))
            places.append(np.column_stack(grid.centres(np.flatnonzero(values > 0))))
        return np.vstack(places)

    def _zoom(self, scenario: str) -> Window | None:
        if scenario in self._entry.get("transfers", ()):
            return None
        return self._window_of(grid_of(self.path(scenario, "suitability")))

    def _window_of(self, grid: Grid) -> Window | None:
        is_elsewhere = (grid.cells_at(*self._occupied.T) < 0).all()
        return None if is_elsewhere else zoom_on(self._occupied, grid)


def _titled(name: str, caption: str, maps: dict[str, Map]) -> Sheet:
    titled = [replace(one, caption="today" if key == CURRENT else key) for key, one in maps.items()]
    sheet = side_by_side(name, caption, titled)
    return replace(sheet, panels=tuple(map(unread, titled)))
