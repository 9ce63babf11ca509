"""The rows that models learn from and are scored on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum, IntEnum, auto
from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo.grid import Grid
from nichecraft.meaning import Meaning
from nichecraft.periods import Period
from nichecraft.seeds import scramble
from nichecraft.storage import Stored
from nichecraft.visits import Visits

NOBODY = -1
UNDATED = -1
_PERIOD_BITS = 16


class Source(IntEnum):
    """How a row came about."""

    OPPORTUNISTIC = 0
    BACKGROUND = 1
    SURVEY = 2
    """Someone looked, and would have written down an absence too."""
    COUNTED = 3
    """It stands for a target group's records that are known only as a count: its weight."""


class Contrast(Enum):
    """The kind of study: what a species' presences are compared with."""

    BACKGROUND = auto()
    GROUP_SITES = auto()
    """Other species' sites in a table, so nothing is known of the land between them."""
    ABSENCES = auto()


@dataclass(frozen=True)
class Variables(Stored, kind="variables"):
    """What the columns of a sample are."""

    names: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For each categorical column of text, its labels; a class's code is its place among them."""
    meanings: tuple[tuple[str, Meaning], ...] = ()
    """For each column that was read from a raster, what its numbers stand for."""
    periods: tuple[Period, ...] = ()
    """Those of dated layers. A row's `period` is a place among them."""

    @property
    def is_categorical(self) -> Mask:
        return np.array([name in self.categorical for name in self.names], dtype=bool)

    @property
    def categorical_columns(self) -> list[int]:
        return np.flatnonzero(self.is_categorical).tolist()

    def select(self, names: Sequence[str]) -> "Variables":
        return Variables(
            tuple(names),
            tuple(name for name in self.categorical if name in names),
            tuple(pair for pair in self.labels if pair[0] in names),
            tuple(pair for pair in self.meanings if pair[0] in names),
            self.periods,
        )

    def class_name(self, name: str, code: float) -> str:
        labels = dict(self.labels).get(name)
        if labels and code >= 0:
            return labels[int(code)]
        return dict(dict(self.meanings).get(name, Meaning()).classes).get(code, f"{code:g}")


@dataclass(frozen=True, eq=False)
class Sample(Stored, kind="sample"):
    """Presences, absences or background points, one to a row."""

    X: Floats
    """Rows by predictors."""
    present: Mask
    weight: Floats
    place: Floats
    """Longitude and latitude as recorded; NaN for a table without coordinates."""
    site: Ints
    """The cell, or in a table the distinct place. Rows at one site always share a fold."""
    centre: Floats
    """Longitude and latitude of the site."""
    species: Ints
    observer: Ints
    radius: Floats
    """Positional uncertainty in metres; NaN if unknown."""
    record: Ints
    """Rows that share this are one record, which may stand for several cells."""
    period: Ints
    """The period of the layers that `X` was read from; `UNDATED` if they do not change."""
    source: Ints
    """A `Source`."""
    visits: Visits | None = None
    """Where a row is a site in one season, and is `present` if any of these found the species."""

    @classmethod
    def of(cls, X: Floats, present: Any = False, **known: Any) -> "Sample":
        """A sample from what is known. Unless told otherwise, each row is its own site."""
        rows = len(X)
        place = known.get("place", np.full((rows, 2), np.nan))
        columns = {
            "weight": np.ones(rows),
            "place": place,
            "site": np.arange(rows),
            "centre": place,
            "species": np.full(rows, NOBODY, dtype=np.int32),
            "observer": np.full(rows, NOBODY, dtype=np.int32),
            "radius": np.full(rows, np.nan),
            "record": np.full(rows, NOBODY),
            "period": np.full(rows, UNDATED, dtype=np.int16),
            "source": np.full(rows, Source.OPPORTUNISTIC, dtype=np.int8),
        }
        return cls(X, np.broadcast_to(present, rows).astype(bool), **(columns | known))

    @classmethod
    def of_cells(cls, grid: Grid, cells: Ints, X: Floats, **known: Any) -> "Sample":
        """Background rows at the centres of cells."""
        rows = cls.of(X, place=np.column_stack(grid.centres(cells)), site=cells, **known)
        return rows.from_source(Source.BACKGROUND)

    @classmethod
    def join(cls, *samples: "Sample") -> "Sample":
        columns = {name: np.concatenate([getattr(s, name) for s in samples]) for name in _COLUMNS}
        visits = Visits.join([s.visits for s in samples], [len(s) for s in samples])
        return cls(**columns, visits=visits)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: Mask | Ints | slice) -> "Sample":
        columns = {name: getattr(self, name) for name in _COLUMNS}
        if isinstance(rows, slice):
            taken = {name: column[rows] for name, column in columns.items()}
        else:
            index = np.flatnonzero(rows) if rows.dtype == bool else rows
            taken = {name: column.take(index, axis=0) for name, column in columns.items()}
        visits = self.visits[rows] if self.visits and self.visits.count[rows].any() else None
        return Sample(**taken, visits=visits)

    @property
    def layers(self) -> Floats:
        """Predictors by rows, as scorers take them."""
        return np.ascontiguousarray(self.X.T)

    @property
    def presences(self) -> "Sample":
        return self[self.present]

    @property
    def has_places(self) -> bool:
        return bool(np.isfinite(self.place).all())

    @property
    def is_surveyed(self) -> Mask:
        return self.source == Source.SURVEY

    @property
    def is_dated(self) -> bool:
        return bool((self.period != UNDATED).any())

    @property
    def unit(self) -> Ints:
        """A number for each site in each period. Rows that share it have the same values."""
        return units_of(self.site, self.period)

    @property
    def occupied_sites(self) -> int:
        return len(np.unique(self.site[self.present]))

    def one_per_site(self) -> "Sample":
        """The most precise row of each site, in the order of the sites."""
        favouring_no_period = [scramble(self.unit)] if self.is_dated else []
        order = np.lexsort((*favouring_no_period, self.radius, self.site))
        return self[order[np.diff(self.site[order], prepend=-(2**62)) != 0]]

    def without_duplicates(self) -> "Sample":
        """The most precise row of each site in each period: those share all their values."""
        order = np.lexsort((self.radius, self.period, self.site))
        is_first = np.ones(len(order), dtype=bool)
        is_first[1:] = (np.diff(self.site[order]) != 0) | (np.diff(self.period[order]) != 0)
        return self[order[is_first]]

    def from_source(self, source: Source) -> "Sample":
        return replace(self, source=np.full(len(self), source, dtype=np.int8))

    def as_background(self, weight: Floats | None = None) -> "Sample":
        """These rows as background, their weights scaled to a mean of 1; weightless rows go."""
        weight = self.weight if weight is None else weight
        rows = replace(self, present=np.zeros(len(self), dtype=bool), weight=weight)[weight > 0]
        rows = rows.from_source(Source.BACKGROUND)
        return replace(rows, weight=rows.weight / rows.weight.mean()) if len(rows) else rows


def units_of(sites: Ints, periods: Ints) -> Ints:
    """They rise with the sites, and are the sites themselves where nothing is dated."""
    if (periods == UNDATED).all():
        return sites
    return sites.astype(np.int64) << _PERIOD_BITS | (periods.astype(np.int64) - UNDATED)


_COLUMNS = [field.name for field in fields(Sample) if field.name != "visits"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Everything known about one species. A recipe sees only the part in its training fold."""

    records: Sample
    """Its presences, and its true absences if it has any: every record, not one for each site."""
    background: Sample
    """Candidate background, drawn once: by area from the calibration area, or as supplied."""
    group: Sample
    """The target group's records in the calibration area, the species' own among them."""
    variables: Variables
    grid: Grid | None = None
    surroundings: Sample | None = None
    """The cells that each imprecise record may have come from, under that record's id."""
    contrast: Contrast = Contrast.BACKGROUND

    def __post_init__(self) -> None:
        if not self.has_absences and not self.records.present.all():
            raise ValueError("Records that hold absences need Contrast.ABSENCES.")

    @property
    def samples(self) -> tuple[Sample, Sample, Sample]:
        return self.records, self.background, self.group

    @property
    def has_absences(self) -> bool:
        return self.contrast is Contrast.ABSENCES

    @property
    def background_is_group(self) -> bool:
        return self.contrast is Contrast.GROUP_SITES

    @property
    def elsewhere(self) -> Sample:
        """What the presences are compared with, before any correction."""
        return self.records[~self.records.present] if self.has_absences else self.background

    @property
    def other_species(self) -> Sample:
        """The group without the species' own records, unless it has no others."""
        others = self.group.species != self.records.species[0]
        return self.group[others] if others.any() else self.group

    def with_samples(self, records: Sample, background: Sample, group: Sample) -> "Evidence":
        return replace(self, records=records, background=background, group=group)

    def with_predictors(self, names: Sequence[str], of: Callable[[Floats], Floats]) -> "Evidence":
        """The same rows with other predictors, which `of` makes from each sample's `X`."""
        samples = {
            field.name: replace(sample, X=of(sample.X))
            for field in fields(self)
            if isinstance(sample := getattr(self, field.name), Sample)
        }
        return replace(self, variables=self.variables.select(names), **samples)  # type: ignore[arg-type]

    def select(self, names: Sequence[str]) -> "Evidence":
        columns = [self.variables.names.index(name) for name in names]
        return self.with_predictors(names, lambda X: X[:, columns])
