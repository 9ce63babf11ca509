"""The surveys that are fitted with the records: which of their rows can be, and why not."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from nichecraft.arrays import Ints
from nichecraft.errors import InputError, listing
from nichecraft.fitting.surveys import LEAST_SURVEY_SITES
from nichecraft.messages import Message, joined
from nichecraft.phrases import counted
from nichecraft.records import Reading, Records
from nichecraft.records.columns import fold
from nichecraft.sample import Sample, Source
from nichecraft.seeds import scramble
from nichecraft.stages.read.companions import (
    headers_of,
    read_survey,
    species_key,
    unknown_species_columns,
)
from nichecraft.stages.read.ordering import in_content_order
from nichecraft.stages.read.visit_effort import columns_for_detection
from nichecraft.study.settings import Study

_MANY_REPEATED = 0.2


def read_fitted_surveys(
    study: Study, species: Sequence[str], predictors: Collection[str]
) -> tuple[dict[str, Records], list[str]]:
    """Each under the name that messages give it, and notices."""
    surveys, notices = dict[str, Records](), list[str]()
    for number, path in enumerate(study.fit_survey, start=1):
        role = f"fitted survey {path.name}"
        if role in surveys:
            role += f" (number {number})"
        try:
            survey = read_survey(
                path, study, species, predictors, _for_detection(path, study, predictors)
            )
        except InputError as error:
            raise _unreadable(error, path, species, study) from error
        notices += _unknown_species(survey, path, species, study)
        if not (survey.table["response"] == 0).any():
            raise InputError(_without_absences(path))
        surveys[role] = in_content_order(survey)
    return surveys, notices


def rows_to_fit(
    surveys: Sequence[Sample], records: Sample, chosen: Mapping[int, str]
) -> tuple[Sample, list[str]]:
    """The rows of each `chosen` species that has enough of them, and notices on the others."""
    rows = Sample.join(*surveys).from_source(Source.SURVEY)
    notices = []
    if records.has_places and not rows.has_places:
        is_placed = np.isfinite(rows.place[:, 0])
        if not is_placed.any():
            raise InputError(
                "A fitted survey needs coordinates, as the records have, so that a fold "
                "can hold out both."
            )
        notices.append(
            f"Set aside from the fitted survey: {(~is_placed).sum():,} without coordinates."
        )
        rows = rows[is_placed]
    size = max(chosen) + 1
    rows = rows[np.isin(rows.species, list(chosen))]
    looked, missed = (
        np.bincount(one.species, minlength=size) for one in (rows, rows[~rows.present])
    )
    lacks: dict[str, list[str]] = {}
    for code, name in chosen.items():
        if not looked[code]:
            lacks.setdefault("does not cover", []).append(name)
        elif looked[code] < LEAST_SURVEY_SITES:
            lacks.setdefault(f"has under {LEAST_SURVEY_SITES} usable sites for", []).append(name)
        elif not missed[code]:
            lacks.setdefault("has no absences of", []).append(name)
    reasons = "; and ".join(f"{why} {listing(names, 5)}" for why, names in lacks.items())
    rows = rows[((looked >= LEAST_SURVEY_SITES) & (missed > 0))[rows.species]]
    if not len(rows):
        raise InputError(f"The survey cannot be fitted: it {reasons}.")
    if lacks:
        notices.append(f"Some species are modelled from records alone: the survey {reasons}.")
    return rows, notices + _repeated_in_records(rows, records)


def left_to_score(survey: Sample, fitted: Sample) -> tuple[Sample, list[str]]:
    """The rows of an independent survey that are not also fitted."""
    is_fitted = np.isin(_identities(survey), _identities(fitted))
    if is_fitted.any() and is_fitted[np.isin(survey.species, fitted.species)].all():
        raise InputError.of(
            "fitted_and_scored",
            "Every row of `survey` is also in `fit_survey`, and a model cannot be scored on what "
            "it was fitted to. Leave out the first: a fitted survey is scored fold by fold.",
        )
    if not is_fitted.any() or not survey.has_places:
        return survey, []
    notice = (
        f"The independent survey shares {counted(int(is_fitted.sum()), 'row')} with the fitted "
        "one. What is also fitted scores nothing."
    )
    return survey[~is_fitted], [notice]


def _for_detection(path: Path, study: Study, predictors: Collection[str]) -> list[str]:
    """The columns to keep. Of several surveys, some may lack a covariate."""
    if not study.is_changed("detection"):
        return []
    headers = headers_of(path, Reading())
    wanted = columns_for_detection(study.detection, predictors, headers)
    return [name for name in wanted if len(study.fit_survey) == 1 or fold(name) in headers]


def _unreadable(error: InputError, path: Path, species: Sequence[str], study: Study) -> InputError:
    cause = error.message
    if getattr(cause, "code", None) == "no_answer_column":
        if unknown := unknown_species_columns(path, species, study):
            cause = joined([_none_known(path, unknown, species), cause])
        else:
            cause = joined([_without_absences(path), cause])
        return InputError(cause)
    which = f" {path.name}" if len(study.fit_survey) > 1 else ""
    return InputError.of(
        "of_table", "In the fitted survey{which}: {cause}", which=which, cause=cause
    )


def _unknown_species(
    survey: Records, path: Path, species: Sequence[str], study: Study
) -> list[str]:
    known = set(map(species_key, species))
    named = survey.table["species"].drop_nulls().unique().sort()
    unknown = [name for name in named if species_key(name) not in known]
    if len(unknown) == len(named):
        raise InputError(_none_known(path, unknown, species))
    if not (unknown := unknown or unknown_species_columns(path, species, study)):
        return []
    return [f"In {path.name} but not in the records, and so not modelled: {listing(unknown, 5)}."]


def _none_known(path: Path, theirs: Sequence[str], ours: Sequence[str]) -> Message:
    return Message(
        "unknown_species",
        "None of the species in {name} is in the records. It has {theirs}, and the records have "
        "{ours}.",
        name=path.name,
        theirs=listing(theirs, 4),
        ours=listing(ours, 4),
    )


def _without_absences(path: Path) -> Message:
    return Message(
        "no_absences",
        "{name} has no absences, so it cannot be fitted as a survey. Give a 0 for each site where "
        "a species was looked for and not found, or else put its presences with the records.",
        name=path.name,
    )


def _repeated_in_records(survey: Sample, records: Sample) -> list[str]:
    """Trees remember their records, and would seem to foresee what the survey found."""
    found = survey.presences
    if not len(found) or not found.has_places:
        return []
    theirs, ours = (_identities(rows) + rows.period for rows in (found, records))
    share = float(np.isin(theirs, ours).mean())
    if share < _MANY_REPEATED:
        return []
    return [
        Message(
            "survey_in_records",
            "{share:.0%} of the fitted survey's presences are also among the records, at the very "
            "same coordinates. If they are the same observations, take them out of the records: "
            "counted twice, they make the probabilities too sure.",
            share=share,
        )
    ]


def _identities(rows: Sample) -> Ints:
    """Equal for rows of one species at one place, or without places at one set of values."""
    identity = scramble(rows.species)
    for column in (rows.place if rows.has_places else rows.X).T:
        identity = scramble(identity ^ (column.astype(np.float64) + 0.0).view(np.int64))
    return identity
