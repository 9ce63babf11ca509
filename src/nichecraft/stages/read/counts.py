"""A target group that is given as counts by pixel, such as GBIF's density tiles."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, listing
from nichecraft.geo.grid import OFF_GRID, Grid
from nichecraft.messages import Message
from nichecraft.positions.shore import nearest_with_values
from nichecraft.predictors import Predictors
from nichecraft.records import Filters, Records
from nichecraft.records.counts import GroupCounts, TileRequest, read_counts
from nichecraft.sample import Sample
from nichecraft.sampling.counted import on_background, on_cells, without_records
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.seeds import generator, scramble
from nichecraft.stages.read.companions import species_key
from nichecraft.stages.read.values import places_of
from nichecraft.study.settings import Study

_MOST_SITES = 500_000
_LEAST_COVERED, _LEAST_COUNTED = 0.9, 0.5


@dataclass(frozen=True)
class CountedGroup:
    """One band of the file."""

    name: str
    species: tuple[str, ...]
    """Those that it serves."""
    request: TileRequest | None
    grid: Grid


def counted_groups(
    study: Study,
    records: Records,
    predictors: Predictors | None,
    background: Sample | None,
    times: TimesOfEffort | None,
) -> tuple[tuple[CountedGroup, ...], Sample, list[str]]:
    """The groups, their rows with the group's place as `record`, and notices.

    The study's own records are taken out of the counts, since their very places are known. Counts
    have no dates, so with dated layers the rows draw their periods from the records' `times`.
    """
    assert study.target_group
    if not predictors and (background is None or not background.has_places):
        raise InputError.of(
            "counts_need_ground",
            "A target group of counts has no predictor values of its own. Give `predictors`, or "
            "coordinates in the records and in a random `background=FILE`.",
        )
    bands, file = read_counts(study.target_group), study.target_group.name
    if len(bands) > 1 and not bands[0].request:
        raise InputError(f"The target group {file} has {len(bands)} bands. Give one, of counts.")
    groups: list[CountedGroup] = []
    parts, notices = [], _unfiltered(study.filters, bands[0].request, file)
    for band in bands:
        theirs = _served(band, records, len(bands) == 1)
        if not len(kept := places_of(theirs.filter(pl.col("reason").is_null()))):
            continue
        if band.serves and records.named_species and not len(_served(band, records, False)):
            notices.append(
                f"{file} counts {band.name}, and was fetched for {listing(band.serves)}. None of "
                "these records is of that. Unless they were gathered alike, fetch their own effort."
            )
        if (share := _share_counted(band, kept)) >= _LEAST_COUNTED:
            band = without_records(band, places_of(theirs))
        else:
            notices.append(
                f"Only {share:.0%} of the records lie where {file} counts any, so they are not "
                "among those counted. It shows their effort only if they were gathered alike."
            )
        if predictors:
            ashore = partial(_ashore, predictors) if study.cleaning.move_to_cells else None
            rows = on_cells(band, predictors, ashore)
        else:
            assert background is not None
            rows = on_background(band, background)
        if len(rows) > _MOST_SITES:
            notices.append(f"A random {_MOST_SITES:,} of {len(rows):,} sites stand for {file}.")
            rows = rows[np.sort(np.argpartition(scramble(rows.site), _MOST_SITES)[:_MOST_SITES])]
        if predictors and times:
            period = times.draw(rows.centre, generator(study.seed, "periods"))
            rows = replace(rows, X=predictors.at_cells(rows.site, period), period=period)
            rows = rows[np.isfinite(rows.X.sum(axis=1))]
        parts.append(replace(rows, record=np.full(len(rows), len(groups))))
        name = band.name if band.request else file
        groups.append(
            CountedGroup(name, tuple(sorted(set(theirs["species"]))), band.request, band.grid)
        )
    if not groups:
        error = InputError(
            f"The target group in {file} serves no species: it does not cover their records, or "
            "is of other taxa. Fetch the effort for these records, or leave it out."
        )
        error.setting = "target_group"
        raise error
    return tuple(groups), Sample.join(*parts), notices


def _served(band: GroupCounts, records: Records, is_only: bool) -> pl.DataFrame:
    """The placed rows, kept or not, of the species whose group it is and that it covers."""
    table = records.table.drop_nulls(["species", "longitude", "latitude"])
    if not is_only:
        served = set(map(species_key, band.serves))
        taxa = table.select("species", "family", "order", "class", "kingdom").unique()
        names = [
            species
            for species, *above in taxa.rows()
            if served & set(map(species_key, filter(None, [species, species.split()[0], *above])))
        ]
        table = table.filter(pl.col("species").is_in(names))
    table = table.with_columns(covered=band.grid.cells_at(*places_of(table).T) != OFF_GRID)
    covered = pl.col("covered").filter(pl.col("reason").is_null()).mean().over("species")
    return table.filter(covered >= _LEAST_COVERED)


def _ashore(predictors: Predictors, places: Floats) -> Ints:
    """As the records are moved. Otherwise a coast would have presences, but too little effort."""
    return nearest_with_values(places, np.zeros(len(places)), predictors)


def _share_counted(band: GroupCounts, places: Floats) -> float:
    return float(np.isin(band.grid.cells_at(*places.T), band.pixels).mean())


def _unfiltered(filters: Filters, request: TileRequest | None, file: str) -> list[str]:
    first, last = request.years if request and request.years else (-np.inf, np.inf)
    if (filters.first_year or first) <= first and (filters.last_year or last) >= last:
        filters = filters.model_copy(update={"first_year": None, "last_year": None})
    if not filters.model_dump(exclude_defaults=True):
        return []
    return [
        Message(
            "counts_unfiltered",
            "The filters apply to the records, but cannot apply to the counts in {file}. For "
            "counts of the same years, fetch them with `gbif.years=YEARS`.",
            file=file,
        )
    ]
