"""From the rows of a survey to detection histories. Here alone is it decided what a visit is.

A site is an id, or else a pair of coordinates: neighbouring points differ in habitat, so they are
not visits. A visit is a site and a date or event id. A history is a site's visits in one season.
"""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.geo.sphere import distance_m
from nichecraft.messages import Message
from nichecraft.phrases import counted
from nichecraft.records import Records, find_column
from nichecraft.records.cleaning.moving import stated
from nichecraft.records.table import AXES
from nichecraft.records.values import per_value, tidy
from nichecraft.records.visit_columns import EVENT, SITE
from nichecraft.sample import Sample, Variables
from nichecraft.stages.read.visit_effort import Covariate, SurveyRows, covariates_of
from nichecraft.study.detection import Detecting
from nichecraft.visits import LEAST_REVISITED, Visits

# Fixes of one point scatter by less than this, and the points of a route lie further apart.
_SAME_PLACE_M, _SHARE_AT_SAME_PLACE = 200, 0.9
_FIRST_UNPLACED_SITE = 2**50


@dataclass(frozen=True)
class Design:
    """How the visits were told apart, in words for a notice or the methods paragraph."""

    site: str
    season: str
    covariates: tuple[str, ...]


class Repeats(NamedTuple):
    design: Design
    histories: Sample
    """A row for each species, site and season."""


def repeats_of(
    sample: Sample, records: Records, variables: Variables, settings: Detecting, trusts_ids: bool
) -> tuple[Repeats | None, list[str]]:
    """None if too few sites were revisited within a season. Also gives notices.

    `sample` has the surveyed rows, whose `record` is their place in `records`. Site ids are
    checked against the coordinates, unless the user has vouched for them.
    """
    table = records.table
    if not len(sample) or (EVENT not in table.columns and table["date"].is_null().all()):
        return None, []
    extra = records.extra[sample.record] if records.extra.width else records.extra
    needed = pl.selectors.by_name("date", "year", "month", SITE, EVENT, require_all=False)
    table = table.select(needed, *(stated(table, axis) for axis in AXES))
    rows = SurveyRows(sample, table[sample.record], extra)
    site, site_words, notices = _sites(rows, trusts_ids)
    first_month = settings.first_month or _first_month(rows.table["month"])
    season, season_words = _seasons(rows, settings, first_month)
    occasion = _occasions(rows.table)
    season = _with_undated(season, site, rows.table)
    stay = _numbered(site, season, sample.period)
    history = _numbered(sample.species, stay)
    visit = _numbered(history, occasion)
    if _revisited(sample.species, stay, visit) < LEAST_REVISITED:
        over_seasons = _numbered(sample.species, site, occasion, season)
        if _revisited(sample.species, site, over_seasons) >= LEAST_REVISITED:
            notices.append(
                Message(
                    "revisited_in_other_seasons",
                    "Sites were revisited, but seldom within {season}, so detection was not "
                    "estimated. If no site gained or lost the species meanwhile, use "
                    "`detection.season=all`.",
                    season=season_words,
                )
            )
        return None, notices
    covariates, assumed = covariates_of(rows, variables, settings.covariates, first_month)
    histories = _standing_for(sample, site, history)
    visits = _visits(sample.present, history, visit, covariates)
    histories = replace(histories, present=visits.detections > 0, visits=visits)
    if merged := len(sample) - len(visits.detected):
        assumed.append(f"Merged with a visit that they repeat: {counted(merged, 'row')}.")
    if 0 < season.null_count() < len(season):
        assumed.append(
            f"The survey has {counted(season.null_count(), 'row')} without a date. Such a row "
            "shares no season with its site's dated visits."
        )
    design = Design(site_words, season_words, visits.names)
    return Repeats(design, histories), [*notices, *assumed]


def _numbered(*keys: Ints | pl.Series) -> Ints:
    """The rank of each row's combination of keys, from 0."""
    frame = pl.DataFrame({str(number): key for number, key in enumerate(keys)})
    return (
        frame.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy().astype(np.int64) - 1
    )


def _revisited(species: Ints, site: Ints, visit: Ints) -> int:
    """How many sites had two visits or more, for some species."""
    one_each = np.unique(visit, return_index=True)[1]
    own = _numbered(species[one_each], site[one_each])
    return len(np.unique(site[one_each][np.bincount(own)[own] > 1]))


def _sites(rows: SurveyRows, trusts_ids: bool) -> tuple[Ints, str, list[str]]:
    table, has_places = rows.table, rows.sample.has_places
    by_place = _numbered(*table.select(AXES)) if has_places else np.arange(len(table))
    if SITE not in table.columns or table[SITE].is_null().all():
        return by_place, "the same coordinates", []
    without_id = np.where(table[SITE].is_null(), by_place, -1)
    site = _numbered(table[SITE], without_id)
    if has_places and not trusts_ids and not _is_one_place(rows, site, by_place):
        notice = Message(
            "sites_are_spread",
            "The rows of one site id lie at different places, so only rows with the same "
            "coordinates count as visits to one site. To go by the id all the same, name its "
            "column with `reading.site=NAME`.",
        )
        is_dated = table["date"].n_unique() > 1 or EVENT in table.columns
        return by_place, "the same coordinates", [notice] if is_dated else []
    return site, "the same site id", []


def _is_one_place(rows: SurveyRows, site: Ints, by_place: Ints) -> bool:
    """False for the id of a route or a region: its rows lie apart, or side by side on one day."""
    is_near = _metres_from_middle(rows.sample.place, site) <= _SAME_PLACE_M
    day = _numbered(site, rows.table["date"])
    is_dated = (rows.table["date"].str.len_bytes() >= len("2000-01-31")).fill_null(False)
    places_that_day = pl.DataFrame({"day": day, "place": by_place}).select(
        pl.col("place").n_unique().over("day")
    )
    is_alone = ~is_dated | (places_that_day.to_series() == 1)
    return bool((is_near & is_alone.to_numpy()).mean() >= _SHARE_AT_SAME_PLACE)


def _metres_from_middle(place: Floats, site: Ints) -> Floats:
    middle = pl.DataFrame(place, list(AXES)).select(pl.all().quantile(0.5).over(pl.Series(site)))
    return distance_m(*place.T, *middle.to_numpy().T)


def _first_month(months: pl.Series) -> int:
    """January; or for visits that run over the new year, the end of their longest pause."""
    visited = months.drop_nulls().unique().sort().to_numpy()
    if len(visited) < 2:
        return 1
    pauses = np.diff(visited, prepend=visited[-1] - 12)
    return 1 if pauses[0] >= min(pauses.max(), 3) else int(visited[pauses.argmax()])


def _seasons(rows: SurveyRows, settings: Detecting, first_month: int) -> tuple[pl.Series, str]:
    year, month = rows.table["year"], rows.table["month"]
    if name := settings.season_column:
        cells = per_value(rows.extra[find_column(rows.extra.columns, name)], tidy)
        return cells, f"one value of '{name}'"
    if settings.season == "all" or year.is_null().all():
        return year.clear(len(year)), "the whole survey"
    words = "a calendar year"
    if first_month > 1:
        words = f"a year from {calendar.month_name[first_month]}"
    return year - (month < first_month).fill_null(False).cast(pl.Int16), words


def _with_undated(season: pl.Series, site: Ints, table: pl.DataFrame) -> pl.Series:
    """A numbered visit without a date falls in its site's season, if the site has only one."""
    if EVENT not in table.columns or not 0 < season.null_count() < len(season):
        return season
    known = pl.col("season").drop_nulls()
    only = pl.when(known.n_unique() == 1).then(known.first()).over("site")
    rows = pl.DataFrame({"season": season, "site": site, "event": table[EVENT]})
    return rows.select(pl.coalesce("season", pl.when(pl.col("event").is_not_null()).then(only)))[
        :, 0
    ]


def _occasions(table: pl.DataFrame) -> Ints:
    """What tells one site's visits apart. A month or a year can hold several: each row is one."""
    event = table.get_column(EVENT, default=table["date"].clear(len(table)))
    is_vague = (table["date"].str.len_bytes() < len("2000-01-31")) & event.is_null()
    row = np.where(is_vague.fill_null(False), np.arange(len(table)), -1)
    return _numbered(table["date"], event, row)


def _standing_for(sample: Sample, site: Ints, history: Ints) -> Sample:
    """For each history, the row nearest to the middle of its site, whatever that row found."""
    if not sample.has_places:
        rows = np.unique(history, return_index=True)[1]
        return replace(sample[rows], site=_FIRST_UNPLACED_SITE + site[rows])
    order = np.lexsort((_metres_from_middle(sample.place, site), history))
    rows = order[np.unique(history[order], return_index=True)[1]]
    radii = pl.DataFrame({"history": history, "radius": sample.radius}, nan_to_null=True)
    radius = radii.group_by("history").median().sort("history")["radius"].to_numpy()
    return replace(sample[rows], radius=radius)


def _visits(present: Mask, history: Ints, visit: Ints, covariates: Sequence[Covariate]) -> Visits:
    """Two rows of one visit are one: a detection if either is, with the greater effort."""
    order = np.argsort(visit, kind="stable")
    starts = np.unique(visit[order], return_index=True)[1]
    effort = np.reshape([one.values for one in covariates], (len(covariates), len(visit))).T
    return Visits(
        np.bincount(history[order[starts]]),
        np.logical_or.reduceat(present[order], starts),
        np.maximum.reduceat(effort[order], starts),
        tuple(one.name for one in covariates),
        tuple((one.name, one.labels) for one in covariates if one.labels),
    )
