"""The tables that accompany the records: a target group, a background and a survey."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nichecraft.errors import InputError, listing
from nichecraft.records import Reading, Records, read_records, read_table
from nichecraft.records.columns import NAMEABLE, assign_roles, fold
from nichecraft.records.coordinates import NoCRS
from nichecraft.records.counts import holds_counts
from nichecraft.records.formats import open_sheet
from nichecraft.records.layout import Use
from nichecraft.records.names import without_subgenus
from nichecraft.records.responses import binary_columns, is_count, names_a_species
from nichecraft.records.saved import already_read
from nichecraft.records.visit_columns import HISTORY
from nichecraft.study.settings import Study

_SOME_COLUMNS = ("presence", "hemisphere", "ignore")


def species_key(name: str) -> str:
    return " ".join(without_subgenus(name).replace("_", " ").replace(".", " ").casefold().split())


def own_reading(study: Study) -> Reading:
    """The settings for the records, without the columns that only the other tables have."""
    reading = study.reading
    tables = study.target_group, study.background, study.survey, study.visits, *study.fit_survey
    others = [table for table in tables if table is not None and not holds_counts(table)]
    if not study.is_changed("reading"):
        return reading
    if already_read(study.records) is not None:
        if not others:
            raise InputError.of(
                "already_read", "These records have been read, so `reading` has no effect."
            )
        return reading
    if not others or not (named := _named_columns(reading)):
        return reading
    if not (lacking := named - headers_of(study.records, reading)):
        return reading
    elsewhere = set().union(*(headers_of(table, Reading()) for table in others))
    return reading.model_copy(update=_naming_only(reading, named - (lacking & elsewhere)))


def read_companion(
    source: Path,
    study: Study,
    keep: Sequence[str],
    response: Sequence[str] = (),
    use: Use = "target group",
    predictors: Collection[str] = (),
) -> Records:
    """Read another table. It takes the records' CRS only if its own coordinates are not degrees."""
    names_columns = _named_columns(study.reading) or study.reading.response
    headers = headers_of(source, Reading()) if names_columns else set()
    shared = _naming_only(study.reading, headers)
    if response:
        shared |= {"presence": (), "absence": None}
    elif len(study.reading.response) == 1 and fold(study.reading.response[0]) in headers:
        shared["presence"] = study.reading.response
    reading = Reading(
        response=tuple(response),
        names=study.reading.names,
        date_order=study.reading.date_order,
        decimal=study.reading.decimal,
        letter_o=study.reading.letter_o,
        flag_only=study.reading.flag_only,
        **shared,
    )

    def read(reading: Reading, need_coordinates: bool) -> Records:
        try:
            return read_records(
                source,
                reading,
                keep=keep,
                need_coordinates=need_coordinates,
                predictors=(*study.columns, *predictors),
                use=use,
            )
        except InputError as error:
            if getattr(error.message, "code", None) != "axes_swapped":
                raise
            # Its own advice is a setting that turns only the records.
            raise InputError(
                f"Most latitudes in {source.name} are beyond 90°, so its axes look swapped. If so, "
                "exchange the headers of its two coordinates."
            ) from error

    with_crs = reading.model_copy(update={"crs": study.reading.crs})
    if study.has_rasters:
        try:
            return read(reading, True)
        except NoCRS:
            return read(with_crs, True)
    records = read(reading, False)
    return (
        read(with_crs, False)
        if study.reading.crs and records.table["longitude"].is_null().all()
        else records
    )


def headers_of(source: Path, reading: Reading) -> set[str]:
    """Folded."""
    if isinstance(source, Records):
        return set()
    with open_sheet(source, reading) as sheet:
        return set(map(fold, sheet.columns))


def _named_columns(reading: Reading) -> set[str]:
    names = [getattr(reading, role) for role in NAMEABLE]
    names += [name for role in _SOME_COLUMNS for name in getattr(reading, role)]
    return {fold(name) for name in names if name}


def _naming_only(reading: Reading, headers: Collection[str]) -> dict[str, Any]:
    """The settings that name columns, without those that are not among these folded headers."""
    settings: dict[str, Any] = {}
    for role in NAMEABLE:
        name = getattr(reading, role)
        settings[role] = name if name and fold(name) in headers else None
    for role in _SOME_COLUMNS:
        settings[role] = tuple(name for name in getattr(reading, role) if fold(name) in headers)
    return settings


def read_survey(
    source: Path,
    study: Study,
    species: Sequence[str],
    predictors: Collection[str] = (),
    keep: Sequence[str] = (),
) -> Records:
    """A 0/1 column for each species or visit, or one such column with or without one of species."""
    if (survey := already_read(source, study.columns)) is not None:
        if survey.kept["response"].null_count():
            raise InputError("The survey must be read with its presences and absences as response.")
        return _with_species(survey, study.species or species)
    table = read_table(source)
    latitude = assign_roles(table.columns, Reading()).get("latitude")  # may be called y
    by_key = {species_key(name): name for name in species}
    named = [column for column in table.columns if species_key(column) in by_key]
    keep = (*study.columns, *keep)
    if not named and len(history := list(filter(HISTORY.fullmatch, table.columns))) > 1:
        survey = read_companion(source, study, keep, history, "records", predictors)
        return _with_species(survey, study.species or species)
    stated = set(map(fold, (*study.reading.response, *study.reading.presence)))
    other_uses = set(map(fold, (*study.columns, *predictors, *study.reading.ignore)))
    generic = [
        column
        for column in table.columns
        if fold(column) in stated
        or (not names_a_species(column) and column != latitude and fold(column) not in other_uses)
    ]
    if not named and not generic:
        raise InputError.of(
            "no_answer_column",
            "The survey needs a 0/1 column named after each species, or one called 'presence'. "
            "Its 0/1 columns are: {columns}. Name the one that says what was found with "
            "`reading.presence=NAME`.",
            columns=listing(binary_columns(table)),
        )
    likeliest = (
        [column for column in generic if fold(column) in stated]
        or [column for column in binary_columns(table.select(generic)) if not is_count(column)]
        or [column for column in generic if not is_count(column)]
        or generic
    )
    if not named and len(likeliest) > 1:
        raise InputError.of(
            "several_answer_columns",
            "The survey has several columns that could say what was found: {columns}. Name "
            "one with `reading.presence=NAME`.",
            columns=listing(likeliest),
        )
    survey = read_companion(source, study, keep, named or likeliest, "records", predictors)
    if len(named) == 1:
        return _with_species(replace(survey, named_species=False), named)
    return _with_species(survey, named or study.species or species)


def unknown_species_columns(source: Path, species: Sequence[str], study: Study) -> list[str]:
    """The 0/1 columns of a wide survey that are named like species, but like none of these."""
    if already_read(source, study.columns) is not None:
        return []
    known = set(map(species_key, (*species, *study.columns, *study.reading.ignore)))
    columns = filter(names_a_species, binary_columns(read_table(source)))
    return [column for column in columns if species_key(column) not in known]


def _with_species(survey: Records, possible: Sequence[str]) -> Records:
    if survey.named_species:
        return survey
    if len(possible) > 1:
        raise InputError(
            "The survey does not say which species it is of. Give it a column headed 'species', "
            "or head its 0/1 column with the species' name."
        )
    return replace(survey, table=survey.table.with_columns(species=pl.lit(possible[0])))
