"""The groups of settings that no lower package defines, and the types that settings share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    WrapValidator,
)

from nichecraft.predictors.interpreting import Hints
from nichecraft.predictors.recoding import ClassMatching
from nichecraft.predictors.series import Timing
from nichecraft.settings import Settings


def _is_in_memory(given: Any) -> bool:
    """A data frame, `Records`, an xarray object or `Predictors`, told without importing any."""
    return any(hasattr(given, name) for name in ("columns", "kept", "dims", "grid"))


def _one_or_many(given: Any) -> Any:
    if isinstance(given, str | os.PathLike) or _is_in_memory(given):
        return (given,)
    return () if given is None else given


def _path_or_object(given: Any, as_path: Callable[[Any], Path]) -> Any:
    return given if _is_in_memory(given) else as_path(given)


Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
# An object in memory may stand in for a file. A run saves it in the study's folder, for replaying.
Input = Annotated[Path, WrapValidator(_path_or_object)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_one_or_many)]
Tables = Annotated[tuple[Input, ...], BeforeValidator(_one_or_many)]
Rasters = Tables


def _as_time(given: Any) -> Any:
    """A study file may write a year or a date without quotes."""
    if hasattr(given, "isoformat"):
        return given.isoformat().removesuffix("T00:00:00")
    return str(given) if isinstance(given, int | float) else given


def _as_numbers(given: Any) -> Any:
    if isinstance(given, str):
        return () if given.strip().lower() == "none" else given.split(",")
    return (given,) if isinstance(given, int | float) else given


Time = Annotated[str, BeforeValidator(_as_time)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_as_numbers)]


class Layers(Settings):
    """How the predictors are read."""

    use: Names = ()
    """The layers to use; all of them by default."""
    crs: str | None = None
    """The coordinate reference system of layers that state none."""
    align_to: str | None = None
    """The layer on whose grid all are read; by default the grid that most of them have."""
    time: Time | None = None
    """Which time to read from files that hold several, such as 2010 or 2010-06."""
    scenario_times: dict[str, Time] = Field(default_factory=dict)
    """The same for each scenario, by its name."""
    continuous: Names = ()
    """Layers that hold quantities, although they have a colour or class table."""
    no_data: dict[str, Numbers] = Field(default_factory=dict)
    """By layer, the stored numbers that mark its empty cells, in place of a guess; or none."""
    match_classes: ClassMatching = "auto"
    """How a scenario's classes are matched to today's. auto: by label, and refused if labels seem
    reworded or lost. label: a new label is a new class. code: by code, whatever the labels."""
    check_bioclim: bool = True
    """Test bio1 to bio19 against their definitions, to notice bands that are out of order."""
    lag: int = Field(0, ge=0, le=1200)
    """A record takes the dated layers of this many periods before its own."""
    mean_over: int = Field(1, ge=1, le=120)
    """It takes the mean of this many periods, which end with that one. Classes have no mean."""
    lag_by_layer: dict[str, Annotated[int, Field(ge=0, le=1200)]] = Field(default_factory=dict)
    """The lags of single layers, by name."""
    mean_by_layer: dict[str, Annotated[int, Field(ge=1, le=120)]] = Field(default_factory=dict)
    """The periods in the means of single layers, by name."""
    nearest_period: bool = False
    """Give the nearest period to a record that none holds, which is otherwise set aside."""

    @property
    def timing(self) -> Timing:
        return Timing(self.lag, self.mean_over, self.lag_by_layer, self.mean_by_layer)

    def hints(self, scenario: str | None = None) -> Hints:
        """For reading today's layers, or a scenario's."""
        if scenario is None:
            time, setting = self.time, "layers.time"
        else:
            time, setting = self.scenario_times.get(scenario), f"layers.scenario_times.{scenario}"
        return Hints(self.crs, time, setting, self.no_data, self.check_bioclim)


class Review(Settings):
    """Single records, decided by hand. Rows are numbered as in 2_Outputs/records.csv."""

    keep: tuple[int, ...] = ()
    """Rows to use although a filter or a cleaning test would set them aside."""
    remove: tuple[int, ...] = ()
    """Rows to set aside."""
    marks: dict[int, str] = Field(default_factory=dict)
    """For each of these rows, a checksum of its record, which a run or the app fills in. With it a
    decision follows its record when the file is sorted, and never passes to another."""

    @property
    def rows(self) -> tuple[int, ...]:
        return self.keep + self.remove

    @property
    def unmarked(self) -> list[int]:
        return [row for row in self.rows if row not in self.marks]


class Reporting(Settings):
    """What the report and the shared tables show."""

    title: str | None = None
    """The report's title."""
    simulated: bool = False
    """Say that the data are simulated."""
    hide_places: bool = False
    """For threatened species: keep out of the report and tables all that could lead a reader to
    the records, even one who has the layers."""
    blur_km: float = Field(10, ge=1, le=20_000)
    """The least side of the squares of a map whose places are hidden. They are also at least five
    cells across."""
    observer_names: bool = False
    """Show observers by name, where they would otherwise get numbers."""
    most_species: int = Field(200, ge=0)
    """Species beyond this many get a line in the report's table, but no section of their own."""
