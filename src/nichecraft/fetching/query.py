"""Which layers to fetch, and at what resolution."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any, Literal, Self

import polars as pl
from pydantic import field_validator, model_validator

from nichecraft.errors import InputError, unknown
from nichecraft.fetching.box import Box
from nichecraft.fetching.datasets import (
    BIOCLIM,
    CELLS_PER_DEGREE,
    DATASETS,
    SETS,
    VARIABLES,
    Dataset,
    Projection,
    WorldClim,
)
from nichecraft.geo.sphere import METRES_PER_DEGREE
from nichecraft.messages import Message
from nichecraft.phrases import in_words
from nichecraft.predictors.names import plain_name
from nichecraft.records import radii
from nichecraft.settings import Settings

MOST_CELLS = 50_000_000
_MOST_USUAL_CELLS, _FEWEST_USUAL_CELLS = 1_000_000, 2_500
_SHARE_PRECISE = 0.75
RESOLUTIONS = {"30s": "30 seconds", "2.5m": "2.5 minutes", "5m": "5 minutes", "10m": "10 minutes"}


class LayerQuery(Settings):
    """The arguments that `layers` and `start` share."""

    source: Literal["worldclim", "chelsa"] = "worldclim"
    resolution: Literal["30s", "2.5m", "5m", "10m"] | None = None
    variables: tuple[str, ...] = ("bioclim",)
    future: tuple[str, ...] = ()
    period: tuple[str, ...] = ()
    climate_model: tuple[str, ...] = ()
    keep_sea: bool = False

    @field_validator("source", "resolution", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return given.strip().lower() if isinstance(given, str) else given

    @field_validator("variables", "future", "period", "climate_model", mode="before")
    @classmethod
    def _as_items(cls, given: Any) -> Any:
        texts = given if isinstance(given, list | tuple) else [given or ""]
        return [item.strip() for text in texts for item in str(text).split(",") if item.strip()]

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.future and (self.period or self.climate_model):
            raise InputError.of(
                "no_future",
                "`period` and `climate_model` are those of a future. Name its pathway, such as "
                "`future=ssp370`.",
            )
        if self.keep_sea and not self.dataset.covers_sea:
            raise InputError.of("no_sea", "`keep_sea` needs `source=chelsa`, which covers the sea.")
        if not self.names:
            raise InputError.of("no_variables", "Name at least one of the `variables`.")
        if self.futures and not set(self.names) & set(BIOCLIM):
            raise InputError.of(
                "no_climate", "Only climate has a `future`, and `variables` names none."
            )
        return self

    @property
    def dataset(self) -> Dataset:
        return DATASETS[self.source]

    @property
    def names(self) -> tuple[str, ...]:
        """The layers, with each set of them spelled out."""
        given = (plain_name(one) for one in self.variables)
        wanted = [_one_of("variable", one, [*SETS, *VARIABLES]) for one in given]
        names = {name for one in wanted for name in SETS.get(one, (one,))}
        return tuple(name for name in VARIABLES if name in names)

    @property
    def futures(self) -> list[Projection]:
        offer = self.dataset
        of = f"in {offer.today.dataset} called"
        # SSP2-4.5 and 245 are both ssp245.
        pathways = [
            re.sub(r"(?i)^(?:ssp)?(\d)-?(\d)\.?(\d)$", r"ssp\1\2\3", p) for p in self.future
        ]
        # The nearest spelling would be a very different future.
        if lacking := set(pathways) & set(WorldClim.pathways) - set(offer.pathways):
            raise InputError.of(
                "no_such_pathway",
                "{dataset} has no {lacking}, but only {offered}. Choose one of those as the "
                "`future`, or use `source=worldclim`.",
                dataset=offer.today.dataset,
                lacking=in_words(sorted(lacking)),
                offered=in_words(offer.pathways),
            )
        periods = [period.replace("–", "-") for period in self.period] or [offer.periods[1]]
        combinations = product(
            [_one_of(f"pathway {of}", one, offer.pathways) for one in pathways],
            [_one_of(f"period {of}", one, offer.periods) for one in periods],
            [_one_of(f"climate model {of}", one, offer.models) for one in self.climate_model]
            or offer.usual_models,
        )
        return [Projection(model, *rest) for *rest, model in dict.fromkeys(combinations)]

    def resolution_for(self, box: Box, records: pl.DataFrame | None) -> tuple[str, str]:
        """The resolution, and why it was chosen unless it was given."""
        if self.resolution:
            if (cells := box.cells(CELLS_PER_DEGREE[self.resolution])) > MOST_CELLS:
                raise InputError.of(
                    "too_many_cells",
                    "At {given}, the area has {cells:,} cells, and the limit is {most:,}. Choose "
                    "a coarser `resolution`, or a smaller `area`.",
                    given=self.resolution,
                    cells=cells,
                    most=MOST_CELLS,
                )
            return self.resolution, ""
        counts = {name: box.cells(per_degree) for name, per_degree in CELLS_PER_DEGREE.items()}
        finest = next((name for name in counts if counts[name] <= _MOST_USUAL_CELLS), "10m")
        chosen, why = finest, "the finest on offer"
        if finest != "30s":
            why = "as finer cells would number over a million in this area"
        radius = 0.0
        if records is not None:
            radius = radii(records)["radius_m"].quantile(_SHARE_PRECISE) or 0.0
        for name in list(counts)[list(counts).index(finest) + 1 :]:
            if _side_m(chosen) < radius and counts[name] >= _FEWEST_USUAL_CELLS:
                chosen = name
                why = f"as a quarter of the records may be {radius / 1000:,.1f} km or more out"
        return chosen, Message(
            "resolution_chosen",
            "The resolution is {name} (about {km:.0f} km), {why}.",
            name=RESOLUTIONS[chosen],
            km=_side_m(chosen) / 1000,
            why=why,
        )


def _side_m(resolution: str) -> float:
    return METRES_PER_DEGREE / CELLS_PER_DEGREE[resolution]


def _one_of(what: str, given: str, known: Sequence[str]) -> str:
    for name in known:
        if name.casefold() == given.casefold():
            return name
    raise unknown(what, given, known)
