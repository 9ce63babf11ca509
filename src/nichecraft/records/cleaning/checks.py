"""The tests of coordinates, each of which marks some of the places under test."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo import outlines
from nichecraft.geo.neighbours import nearest
from nichecraft.messages import Message
from nichecraft.records import gazetteers
from nichecraft.records.cleaning import datasets, distances
from nichecraft.records.cleaning.settings import Cleaning
from nichecraft.records.cleaning.suggestions import NEARBY_DEGREES, UNSTATED, region_of, suggest
from nichecraft.records.cleaning.territories import is_filed_under
from nichecraft.records.columns import find_column
from nichecraft.records.table import Records
from nichecraft.records.values import per_value
from nichecraft.records.visit_columns import EVENT

_GBIF_OFFICE = np.array([[12.58, 55.67]])
_PRECISE_M = 100
_AMONG_OTHERS_M, _PLACES_OF_A_TERRITORY, _MOST_TRUSTED = 50_000, 5, 100_000
_COARSE_GRID_DEGREES = 0.25
_MOST_PLACES_PER_DATASET = 20_000
_MOST_PAIRS = 2e8


class NotRun(Exception):
    """A test lacks what it needs."""


class CoordinateChecks:
    """The kept records that have a place. Each test is the method of its name."""

    def __init__(self, records: Records, cleaning: Cleaning) -> None:
        self.records, self.cleaning = records, cleaning
        self.gazetteers = gazetteers.Gazetteers(cleaning.gazetteers)
        tested = pl.col("reason").is_null() & pl.col("longitude").is_not_null()
        self.rows = records.table.select(tested.arg_true()).to_series()
        self.x, self.y = (self.column(axis).to_numpy() for axis in ("longitude", "latitude"))
        self.grid_steps = np.full(len(self.x), np.nan, dtype=np.float32)
        self.spared: dict[str, Mask] = {}
        """For a test, the marked places that are only flagged, whatever it does with the rest."""

    def column(self, name: str) -> pl.Series:
        return self.records.table[name].gather(self.rows)

    @cached_property
    def located(self) -> Ints:
        return outlines.country_at(self.x, self.y)

    @cached_property
    def all_stated(self) -> Ints:
        """The number of the country that each row of the whole table names."""
        numbers = per_value(
            self.records.table["country"],
            lambda names: pl.Series(map(outlines.country_number, names), dtype=pl.Int16),
        )
        return numbers.fill_null(UNSTATED).to_numpy()

    @cached_property
    def abroad(self) -> Mask:
        stated = self.all_stated[self.rows.to_numpy()]
        return (stated != UNSTATED) & (stated != self.located)

    def equal(self) -> Mask:
        return np.abs(self.x) == np.abs(self.y)

    def zeros(self) -> Mask:
        return (self.x == 0) | (self.y == 0) | (self.x**2 + self.y**2 <= 0.25)

    def gbif_office(self) -> Mask:
        return self._on_points("gbif_office", _GBIF_OFFICE, 1000)

    def centroids(self) -> Mask:
        return self._on_points("centroids", self._points("centroids"), self.cleaning.centroids_m)

    def capitals(self) -> Mask:
        return self._near("capitals", self.cleaning.capitals_m)

    def provinces(self) -> Mask:
        return self._near("provinces", self.cleaning.centroids_m)

    def institutions(self) -> Mask:
        return self._near("institutions", self.cleaning.institutions_m)

    def hotspots(self) -> Mask:
        return self._near("hotspots", self.cleaning.hotspots_m)

    def seas(self) -> Mask:
        if self.cleaning.habitat == "any":
            raise NotRun("the species may live on land or at sea")
        return (self.located == outlines.AT_SEA) == (self.cleaning.habitat == "land")

    def country(self) -> Mask:
        if (self.all_stated == UNSTATED).all():
            raise NotRun("no record names a known country")
        # Water is the business of the seas test, and a border is only drawn so well.
        rows = np.flatnonzero(self.abroad & (self.located != outlines.AT_SEA))
        stated = self.all_stated[self.rows.to_numpy()[rows]]
        far = ~outlines.near_country(stated, self.x[rows], self.y[rows], NEARBY_DEGREES)
        rows, stated = rows[far], stated[far]
        marked, self.spared["country"] = np.zeros((2, len(self.x)), dtype=bool)
        marked[rows] = True
        self.spared["country"][rows] = self._name_is_at_fault(rows, stated)
        return marked

    def _name_is_at_fault(self, rows: Ints, stated: Ints) -> Mask:
        """Whether records abroad may well lie where they say: among others, or in a territory."""
        x, y = self.x[rows], self.y[rows]
        if not len(rows):
            return np.zeros(0, dtype=bool)
        among_others = np.zeros(len(rows), dtype=bool)
        if (trusted := np.column_stack([self.x, self.y])[~self.abroad]).size:
            some = trusted[:: len(trusted) // _MOST_TRUSTED + 1]
            among_others = nearest(np.column_stack([x, y]), some)[0] <= _AMONG_OTHERS_M
        pairs = pl.DataFrame({"stated": stated, "found": self.located[rows], "x": x, "y": y})
        places = pairs.select(pl.struct("x", "y").n_unique().over("stated", "found")).to_series()
        anywhere = region_of(x[:0], y[:0])
        has_fix = ~np.isnan(suggest(x, y, stated, anywhere, anywhere, on_land=True)[0])
        is_common = (places.to_numpy() >= _PLACES_OF_A_TERRITORY) & ~has_fix
        return among_others | is_common | is_filed_under(self.located[rows], stated)

    def urban(self) -> Mask:
        self._require("urban")
        return self._in_polygons(self.gazetteers.folder / gazetteers.FILES["urban"])

    def range(self) -> Mask:
        if self.cleaning.range is None:
            raise NotRun(
                Message("no_range", "give the range's polygons with `cleaning.range=FILE`")
            )
        return ~self._in_polygons(self.cleaning.range)

    def duplicates(self) -> Mask:
        extra = self.records.extra
        table = self.records.table.with_columns(
            extra.drop(self.records.table.columns, strict=False)
        )
        chosen = [find_column(table.columns, name) for name in self.cleaning.duplicates_by]
        if (table["response"] == 0).any():  # in a survey, another visit is no duplicate
            chosen += [name for name in ("date", EVENT) if name in table.columns]
        names = dict.fromkeys(["species", "longitude", "latitude", "response", *chosen])
        keys = table[list(names)][self.rows]
        return ~keys.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()

    def outliers(self) -> Mask:
        presences = self.column("response").to_numpy() == 1
        species = [rows[presences[rows]] for rows in self._groups("species")]
        most = int(np.clip(np.sqrt(_MOST_PAIRS / len(species)), 128, 1500))
        far, tested = np.zeros(len(self.x), dtype=bool), False
        for rows in species:
            rule = self.cleaning.outlier_rule
            found = distances.far_from_the_rest(self.x[rows], self.y[rows], rule, most)
            if found is not None:
                far[rows], tested = found, True
        if not tested:
            raise NotRun(f"no species has {distances.FEWEST_PLACES} distinct places")
        return far

    def gridded(self) -> Mask:
        large = [one for one in self._datasets if len(one[1]) >= datasets.FEWEST_FOR_A_GRID]
        if not large:
            raise NotRun(f"no dataset has {datasets.FEWEST_FOR_A_GRID} distinct places")
        for rows, x, y in large:
            self.grid_steps[rows] = datasets.grid_step(x, y) or np.nan
        return ~np.isnan(self.grid_steps)

    def degree_minutes(self) -> Mask:
        marked, tested = np.zeros(len(self.x), dtype=bool), False
        for rows, x, y in self._datasets:
            if (verdict := datasets.minutes_as_decimals(x, y)) is not None:
                marked[rows], tested = verdict, True
        if not tested:
            raise NotRun("no dataset spans 2° both ways")
        # The few fractions of a coarse grid may all be small.
        return marked & ~(self.grid_steps >= _COARSE_GRID_DEGREES)

    @cached_property
    def _datasets(self) -> list[tuple[Ints, Floats, Floats]]:
        found = []
        for rows in self._groups("dataset"):
            sample = rows
            if len(rows) > _MOST_PLACES_PER_DATASET:
                sample = np.random.default_rng(0).choice(rows, _MOST_PLACES_PER_DATASET)
            places = np.unique(self.x[sample] + 1j * self.y[sample])
            found.append((rows, places.real, places.imag))
        return found

    def _groups(self, name: str) -> Iterator[Ints]:
        codes = self.records.table[name].cast(pl.Categorical).to_physical().gather(self.rows)
        groups = codes.to_frame().with_row_index().group_by(name).agg("index")["index"]
        return (rows.to_numpy() for rows in groups)

    def _require(self, test: str) -> None:
        if self.gazetteers.has(gazetteers.TESTS[test]):
            return
        how = Message("get_gazetteers", "`gazetteers`")
        if test == "hotspots":
            how = Message("get_gazetteers", "`gazetteers.file=hotspots=PATH`")
        raise NotRun(Message("no_gazetteer", "the gazetteer is missing; run {how}", how=how))

    def _points(self, test: str) -> Floats:
        if test not in gazetteers.SHIPPED:
            self._require(test)
        return self.gazetteers.points(test)

    def _near(self, test: str, metres: float) -> Mask:
        return np.isfinite(distances.nearest_within(self.x, self.y, self._points(test), metres))

    def _on_points(self, test: str, points: Floats, metres: float) -> Mask:
        """Close to a default point. A precise record or a grid's cell centre is there by chance."""
        apart = distances.nearest_within(self.x, self.y, points, metres)
        precise = (self.records.table["uncertainty_m"] <= _PRECISE_M).fill_null(False)
        self.spared[test] = precise.gather(self.rows).to_numpy() & (apart > 2 * _PRECISE_M)
        self.spared[test] |= self.grid_steps >= _COARSE_GRID_DEGREES
        return np.isfinite(apart)

    def _in_polygons(self, path: Path) -> Mask:
        order = np.argsort(self.y)
        x, y = self.x[order], self.y[order]
        within = np.zeros(len(x), dtype=bool)
        for shape in gazetteers.read_polygons(path):
            west, south, east, north = shape.bounds
            start, stop = np.searchsorted(y, south), np.searchsorted(y, north, "right")
            rows = start + np.flatnonzero((x[start:stop] >= west) & (x[start:stop] <= east))
            shapely.prepare(shape)
            within[order[rows[shapely.intersects_xy(shape, x[rows], y[rows])]]] = True
        return within
