"""The tables that accompany the records: a target group, a background and a survey."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from nichecraft.errors import InputError, listing
from nichecraft.records import Reading, Records, read_records, read_table
from nichecraft.records.columns import assign_roles, fold
from nichecraft.records.coordinates import NoCRS
from nichecraft.records.responses import binary_columns, is_count, names_a_species
from nichecraft.study.settings import Study

_NAMED_COLUMNS = ("species", "longitude", "latitude", "date", "observer", "uncertainty", "group")


def species_key(name: str) -> str:
    return " ".join(name.replace("_", " ").replace(".", " ").casefold().split())


def read_companion(
    source: Path, study: Study, keep: Sequence[str], response: Sequence[str] = ()
) -> Records:
    """Read another table. It takes the records' CRS only if its own coordinates are not degrees."""
    reading = Reading(
        response=tuple(response),
        names=study.reading.names,
        date_order=study.reading.date_order,
        flag_only=study.reading.flag_only,
    ).model_copy(update=_shared_columns(source, study.reading))

    def read(reading: Reading, need_coordinates: bool) -> Records:
        return read_records(source, reading, keep=keep, need_coordinates=need_coordinates)

    with_crs = reading.model_copy(update={"crs": study.reading.crs})
    if study.predictors:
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


def _shared_columns(source: Path, reading: Reading) -> dict[str, str]:
    """The columns that the user named for the records, where this table has them too."""
    named = {role: name for role in _NAMED_COLUMNS if (name := getattr(reading, role))}
    present = set(map(fold, read_table(source).columns)) if named else set()
    return {role: name for role, name in named.items() if fold(name) in present}


def read_survey(source: Path, study: Study, species: Sequence[str]) -> Records:
    """A 0/1 column for each species, or one such column with or without a column of species."""
    table = read_table(source)
    latitude = assign_roles(table.columns, Reading()).get("latitude")  # may be called y
    by_key = {species_key(name): name for name in species}
    named = [column for column in table.columns if species_key(column) in by_key]
    generic = [
        column
        for column in table.columns
        if column in study.reading.response or (not names_a_species(column) and column != latitude)
    ]
    if not named and not generic:
        raise InputError(
            "The survey needs a 0/1 column named after each species, or one called "
            f"'presence'. Its 0/1 columns are: {listing(binary_columns(table))}."
        )
    likeliest = (
        [column for column in generic if column in study.reading.response]
        or [column for column in binary_columns(table.select(generic)) if not is_count(column)]
        or [column for column in generic if not is_count(column)]
        or generic
    )
    if not named and len(likeliest) > 1:
        raise InputError(
            f"The survey has several columns that could say what was found: {listing(likeliest)}. "
            "Keep one, or name it after the species."
        )
    survey = read_companion(source, study, study.columns, named or likeliest)
    if len(named) == 1 or not survey.named_species:
        modelled = study.species or species
        if not named and len(modelled) > 1:
            raise InputError("The survey does not say which species it is of.")
        name = pl.lit(named[0] if named else modelled[0])
        survey = replace(survey, table=survey.table.with_columns(species=name))
    return survey
