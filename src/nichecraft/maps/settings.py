"""Settings for maps."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nichecraft.errors import InputError
from nichecraft.metrics import ThresholdRule
from nichecraft.periods import Period
from nichecraft.predictors import Predictors
from nichecraft.settings import Settings

Extra = Literal["mess", "mod", "shape", "clamping", "spread", "standard_error", "confidence"]
OF_REPLICATES = frozenset({"standard_error", "confidence"})
_ALWAYS_COMPRESSED_CELLS = 4_000_000


def _model_and_value(text: str) -> str:
    if not re.fullmatch(r".+:(0?\.\d+|0|1(\.0*)?)", text):
        raise ValueError("it should be a model and a value, such as glm:0.5")
    return text


_OfModel = Annotated[str, AfterValidator(_model_and_value)]


def _as_periods(given: object) -> tuple[str, ...]:
    parts = given if isinstance(given, list | tuple | range) else str(given).split(",")
    texts = (str(part).strip().lower() for part in parts)
    return tuple(text if text == "all" else str(Period.parse(text)) for text in texts if text)


class Mapping(Settings):
    """Which maps are written."""

    models: Literal["all", "final", "none"] = "all"
    """Map every model, only the final one, or none."""
    extent: Literal["predictors", "area"] = "predictors"
    """Cover all of the predictors, or crop each species' maps to its calibration area."""
    thresholds: tuple[ThresholdRule | Annotated[float, Field(ge=0, le=1)] | _OfModel, ...] = ()
    """Further rules or values for binary maps of the final model. For another model, put its name
    before the value, as in glm:0.5."""
    extras: tuple[Extra, ...] = ()
    """mess; mod, the most dissimilar predictor; shape; clamping; spread between members;
    standard_error of suitability, from sampling; confidence that a cell is suitable or not."""
    periods: Annotated[tuple[str, ...], BeforeValidator(_as_periods)] = ()
    """With dated layers, earlier periods to map with the final model: such as 2004, 2004-06,
    2001-2005, or all. The latest is always mapped."""
    trend: bool | None = None
    """With dated layers, map the trend in suitability. That reads every cell of every period, so by
    default it is done only if all periods are mapped, or they have 5 million cells or fewer."""
    richness: bool = False
    """Also add the species up into maps of richness, and of its change and turnover."""
    dispersal_km: Annotated[float, Field(ge=0, le=20_000)] | Literal["none", "unlimited"] | None = (
        None
    )
    """How far from today's range a species can gain ground in a scenario; or none, or unlimited. By
    default, as far as its calibration area was widened."""
    dispersal_km_per_year: float | None = Field(None, ge=0, le=1000)
    """In place of a distance: how fast it spreads, from each period's range to the next."""
    start_year: int | None = Field(None, ge=1800, le=2400)
    """The year that a rate of dispersal counts from. By default the middle of a scenario's
    baseline, or else the latest period of dated layers, or the median year of the records."""
    zones: Path | None = None
    """Polygons, such as protected areas or countries, in which to measure the range."""
    zone_field: str | None = None
    """The field that names each zone. Without one, all the polygons are one zone."""
    baselines: dict[str, str] = Field(default_factory=dict)
    """For a scenario, another scenario to measure range change from, in place of today."""
    check_units: bool = True
    """Refuse layers that seem to be in other units than those of training."""
    compress: Literal["auto", "always", "never"] = "auto"
    """auto: compress, unless the maps are large and the predictors are not compressed either."""

    @model_validator(mode="after")
    def _one_kind_of_dispersal(self) -> Self:
        if self.dispersal_km is not None and self.dispersal_km_per_year is not None:
            raise InputError.of(
                "two_dispersals",
                "Give `maps.dispersal_km` or `maps.dispersal_km_per_year`, not both.",
            )
        return self

    def cuts(self) -> list[tuple[str | None, str | float]]:
        """Each further threshold, after its model; None stands for the final one."""
        parts = ((one, *str(one).rpartition(":")[::2]) for one in self.thresholds)
        return [(model, float(value)) if model else (None, one) for one, model, value in parts]

    def dispersal_m(self, usual: float) -> float:
        if self.dispersal_km is None:
            return usual
        if self.dispersal_km == "none":
            return 0.0
        return math.inf if self.dispersal_km == "unlimited" else 1000 * self.dispersal_km

    def compresses(self, predictors: Predictors) -> bool:
        if self.compress != "auto":
            return self.compress == "always"
        small = predictors.grid.size <= _ALWAYS_COMPRESSED_CELLS
        return small or any(layer.compressed for layer in predictors.layers)
