"""Everything that a study reads, checked, before any species is modelled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.errors import InputError, listing, unknown
from nichecraft.fingerprints import files_of
from nichecraft.fitting.columns import table_variables
from nichecraft.messages import Message, joined
from nichecraft.periods import Period
from nichecraft.predictors import Predictors
from nichecraft.predictors.units import check_units
from nichecraft.records import REASONS, Outcome, Reading, Records, flagged
from nichecraft.records.counts import holds_counts
from nichecraft.sample import NOBODY, Sample, Source, Variables
from nichecraft.sampling.observers import observer_ids
from nichecraft.sampling.timing import TimesOfEffort
from nichecraft.stages.read import values
from nichecraft.stages.read.companions import read_companion, read_survey, species_key
from nichecraft.stages.read.counts import CountedGroup, counted_groups
from nichecraft.stages.read.detectable import Revisits, revisits_of, surveys_by_site
from nichecraft.stages.read.fitted_surveys import left_to_score, read_fitted_surveys, rows_to_fit
from nichecraft.stages.read.histories import Design
from nichecraft.stages.read.layers import (
    checked_scenarios,
    static_notices,
    study_predictors,
    without_time,
)
from nichecraft.stages.read.ordering import content_order, in_content_order, inverse, reordered
from nichecraft.stages.read.outliers import vote
from nichecraft.stages.read.own_records import read_own_records
from nichecraft.stages.read.periods import has_dates, in_season, period_notices
from nichecraft.stages.read.review import followed, reviewed
from nichecraft.stages.read.screening import columns_to_keep, screened, within_area
from nichecraft.stages.read.sources import layer_paths, part_read
from nichecraft.stages.read.values import Located
from nichecraft.study.detection import Detecting
from nichecraft.study.groups import Review
from nichecraft.study.settings import Study

_NO_NAMES = ("records", "species")
_TRAINING = ("records", "target group", "background")
_MOST_CLASSES = 20
_OTHER_TABLES_START = 2**40


@dataclass(frozen=True, eq=False)
class Inputs:
    records: Records
    """Every row of the records, with its fate."""
    sample: Sample
    """The kept rows, in `order`. Their `species` is a place in `species`."""
    order: Ints
    """The rows of `records` by their contents. All work takes them so, never as in the file."""
    species: tuple[str, ...]
    chosen: tuple[str, ...]
    """The species to model."""
    variables: Variables
    predictors: Predictors | None
    notices: tuple[str, ...]
    target_group: Sample | None = None
    background: Sample | None = None
    survey: Sample | None = None
    scenarios: dict[str, Predictors] = field(default_factory=dict)
    cleaning: tuple[Outcome, ...] = ()
    group_years: pl.Series = field(default_factory=pl.Series)
    """The year of each row of `target_group`, or else of `sample`."""
    votes: Ints | None = None
    """For each row of `sample`, how many methods find it an outlier; -1 if untested."""
    observers: dict[int, str] = field(default_factory=dict)
    """Each observer's name, as it was first written."""
    counted: tuple[CountedGroup, ...] = ()
    """If the target group is given as counts. A row's `record` there is a place among these."""
    revisits: Revisits | None = None
    """If the records are a survey with repeat visits."""
    visit_design: Design | None = None
    """If the models take the repeat visits of the records, or of a fitted survey, site by site."""
    fitted_survey: Sample | None = None
    """A row for each species and site, of the chosen species that it can be fitted to."""
    review: Review = field(default_factory=Review)
    """The study's, by the rows that its records have now."""
    today: Predictors | None = None
    """The `predictors` as they are mapped: only in the times of year that have records."""

    @property
    def mapped_periods(self) -> tuple[Period, ...]:
        return self.today.periods if self.today else ()


def read_inputs(study: Study) -> Inputs:
    study = part_read(study)
    predictors = study_predictors(study) if study.has_rasters else None
    keep = columns_to_keep(study)
    own_columns = (*keep, *filter(None, [study.range_column]))
    names = predictors.names if predictors else study.columns
    of_records = study
    if study.fit_survey and study.detection.estimate != "never":  # those settings are the survey's
        of_records = study.model_copy(update={"detection": Detecting()})
    records = read_own_records(of_records, own_columns, names)
    review, lapsed = followed(study.review, records, study.columns)
    records = records.noting(*lapsed)
    if not records.named_species and len(study.species) == 1:
        records = replace(
            records, table=records.table.with_columns(species=pl.lit(study.species[0]))
        )
    elif not records.named_species and (name := records.table["species"].first()) in _NO_NAMES:
        records = records.noting(
            Message(
                "unnamed_species",
                "The records name no species, so all count as one, called '{name}'. To name it, "
                "add `species=NAME`.",
                name=name,
            )
        )
    if predictors and predictors.dated and not study.dated and not has_dates(records):
        predictors = without_time(predictors, study)
    order = content_order(records)
    records, outcomes = screened(reordered(records, order), study, predictors)
    records, others = reviewed(records, review), {}
    if study.target_group is not None and not holds_counts(study.target_group):
        group = read_companion(study.target_group, study, keep, predictors=names)
        others["target group"] = screened(in_content_order(group), study, predictors)[0]
    if study.background is not None:
        given = read_companion(
            study.background, study, study.columns, use="background", predictors=names
        )
        others["background"] = in_content_order(given)
    species = tuple(records.table["species"].drop_nulls().unique().sort())
    if study.survey is not None:
        others["survey"] = in_content_order(read_survey(study.survey, study, species, names))
    to_fit, of_surveys = read_fitted_surveys(study, species, names)
    others |= to_fit

    borrowing: list[str] = []
    if predictors:
        meanings = tuple(predictors.meanings.items())
        variables = Variables(
            predictors.names, predictors.categorical, (), meanings, predictors.periods
        )
        move = study.cleaning.move_to_cells
        main = values.on_rasters(records, predictors, move)
        values.require_some_on_rasters(main, predictors)
        times, located = TimesOfEffort.of(main.sample), {}
        for role, table in others.items():
            drawn = times if role in _TRAINING and not has_dates(table) else None
            if drawn:
                borrowing.append(role)
            # Background that is moved ashore would make the coast count many times over.
            ashore = move and role != "background"
            located[role] = values.on_rasters(table, predictors, ashore, drawn)
    else:
        training = [
            records.extra,
            *(other.extra for role, other in others.items() if role in _TRAINING),
        ]
        variables = table_variables(training, study.columns, study.categorical)
        main, located = _from_columns(records, others, variables, study.reading)
    if not len(main.sample):
        why = describe_set_aside(main.records) or "there are none"
        of_dates = period_notices(main.records, predictors.timeline) if predictors else []
        raise InputError(joined([f"No record can be used: {why}.", *of_dates], " "))

    notices = [*main.records.notices, *(predictors.notices if predictors else ())]
    notices += period_notices(main.records, predictors.timeline) if predictors else []
    notices += [
        f"The {role} has no dates, so its rows take their periods as the records do."
        for role in borrowing
    ]
    notices += _moved_ashore({"records": main} | located)
    notices += _look_like_classes(main.sample, variables)
    for role, other in located.items():
        if not len(other.sample):
            raise InputError(
                f"No row of the {role} can be used: "
                f"{describe_set_aside(other.records) or 'it is empty'}."
            )
        if other.records.counts():
            notices.append(f"Set aside from the {role}: {describe_set_aside(other.records)}.")
        if not predictors and study.maps.check_units:
            _require_same_units(role, main.sample, other.sample, variables)
    samples, observers = _with_codes({"records": main} | located, species)
    years = located.get("target group", main).records.table["year"]
    background, chosen, votes = samples.get("background"), _chosen(study.species, species), None
    main = Located(main.records, samples["records"])
    if predictors:
        main = within_area(main, study.area, predictors.grid)
    if study.outliers.find or study.outliers.set_aside:
        sample, codes = main.sample, {name: species.index(name) for name in chosen}
        votes, outlying = vote(study, sample, codes, variables, predictors, background)
        main = Located(
            values.marking(main.records, sample.record[outlying], "environment", flag=True), sample
        )
        if study.outliers.set_aside:
            outlying &= ~np.isin(main.records.kept["row"], review.keep)
            main = Located(
                values.marking(main.records, sample.record[outlying], "environment"),
                sample[~outlying],
            )
            votes = votes[~outlying]
    group_rows, counted = samples.get("target group"), tuple[CountedGroup, ...]()
    if holds_counts(study.target_group):
        times = TimesOfEffort.of(main.sample)
        counted, group_rows, said = counted_groups(
            study, main.records, predictors, background, times
        )
        notices += said
    today, scenarios = None, {}
    if predictors:
        looked = (samples[role] for role in ("target group", *to_fit) if role in samples)
        today, said = in_season(predictors, filter(None, (main.sample, *looked)))
        notices += said
        scenarios = checked_scenarios(study, today, main.sample)
    notices += static_notices(study, scenarios.values())
    as_read = reordered(main.records, inverse(order))
    kept = _with_sources(replace(main.sample, record=order[main.sample.record]))
    by_code = {code: name for code, name in enumerate(species) if name in chosen}
    revisits, said = revisits_of(of_records, kept, as_read, variables, by_code)
    notices += said
    survey = samples["survey"].from_source(Source.SURVEY) if "survey" in samples else None
    fitted, design = None, revisits.design if revisits and revisits.is_used else None
    if to_fit:
        parts = [Located(located[role].records, samples[role]) for role in to_fit]
        by_site, of_survey, of_visits = surveys_by_site(study, parts, variables, by_code)
        fitted, said = rows_to_fit(by_site, kept, by_code)
        design = of_survey or design
        notices += of_surveys + of_visits + said
    if survey and fitted:
        survey, said = left_to_score(survey, fitted)
        notices += said
    return Inputs(
        as_read,
        kept,
        order,
        species,
        chosen,
        variables,
        predictors,
        tuple(notices),
        group_rows,
        None if background is None else background.as_background(),
        survey,
        scenarios,
        tuple(outcomes),
        years.gather(samples.get("target group", main.sample).record),
        votes,
        observers,
        counted=counted,
        revisits=revisits,
        visit_design=design,
        fitted_survey=fitted,
        review=review,
        today=today,
    )


def _with_sources(records: Sample) -> Sample:
    """A species that has true absences was surveyed. Every later stage goes by this."""
    is_surveyed = np.isin(records.species, records.species[~records.present])
    source = np.where(is_surveyed, Source.SURVEY, Source.OPPORTUNISTIC)
    return replace(records, source=source.astype(np.int8))


def _require_same_units(role: str, records: Sample, other: Sample, variables: Variables) -> None:
    """A narrow niche differs much from its background, so only values wholly apart are judged."""
    ours, theirs = (sample.X[:: len(sample) // 5000 + 1] for sample in (records, other))
    apart = (ours.min(axis=0) > theirs.max(axis=0)) | (ours.max(axis=0) < theirs.min(axis=0))
    judged = np.flatnonzero(apart & ~variables.is_categorical)
    try:
        check_units(
            [variables.names[at] for at in judged], ours[:, judged], theirs[:, judged], False
        )
    except InputError as error:
        raise InputError.of(
            "of_table", "In the {role}: {cause}", role=role, cause=error.message
        ) from error


def input_files(study: Study, inputs: Inputs) -> list[Path]:
    paths = [path for path in study.input_paths() if path not in layer_paths(study)]
    for predictors in filter(None, (inputs.predictors, *inputs.scenarios.values())):
        paths += predictors.files
    return list(dict.fromkeys(file for path in dict.fromkeys(paths) for file in files_of(path)))


def describe_set_aside(records: Records) -> str:
    counts = records.counts()
    return listing(f"{count:,} {REASONS[why]}" for why, count in counts.items()) if counts else ""


def _from_columns(
    records: Records, others: dict[str, Records], variables: Variables, reading: Reading
) -> tuple[Located, dict[str, Located]]:
    """Places are used only if every table that trains has them for nearly every row."""
    tables = {"records": records} | others
    training = [role for role in tables if role in _TRAINING]
    unplaced = {
        role: tables[role].kept["longitude"].null_count() / max(len(tables[role].kept), 1)
        for role in training
    }
    for role in training:
        table = tables[role]
        if max(unplaced.values()) < 0.1:
            tables[role] = table.setting_aside(pl.col("longitude").is_null(), "no_coordinates")
        else:
            nowhere = pl.lit(None, pl.Float64)
            tables[role] = replace(
                table, table=table.table.with_columns(longitude=nowhere, latitude=nowhere)
            )
    located = {
        role: values.in_columns(table, variables, reading, number * _OTHER_TABLES_START)
        for number, (role, table) in enumerate(tables.items())
    }
    return located.pop("records"), located


def _with_codes(
    located: dict[str, Located], species: Sequence[str]
) -> tuple[dict[str, Sample], dict[int, str]]:
    """Species and observers as numbers that mean the same in every table."""
    kept = [part.records.kept for part in located.values()]
    written = pl.concat(table["observer"] for table in kept)
    observers = observer_ids(written)
    ids, first = np.unique(observers, return_index=True)
    codes = {species_key(name): code for code, name in enumerate(species)}
    samples, start = {}, 0
    for (role, part), table in zip(located.items(), kept, strict=True):
        names = table["species"].unique(maintain_order=True).drop_nulls()
        numbers = [
            species.index(name)
            if name in species
            else codes.setdefault(species_key(name), len(species) + len(codes))
            for name in names
        ]
        code = (
            table["species"]
            .replace_strict(names, numbers, default=NOBODY, return_dtype=pl.Int32)
            .to_numpy()
        )
        if role == "target group" and not part.records.named_species:
            code = np.full_like(code, NOBODY)
        samples[role] = replace(
            part.sample, species=code, observer=observers[start : start + len(table)]
        )
        start += len(table)
    return samples, dict(zip(ids[ids >= 0].tolist(), written.gather(first[ids >= 0]), strict=True))


def _chosen(wanted: Sequence[str], species: tuple[str, ...]) -> tuple[str, ...]:
    by_key = {species_key(name): name for name in species}
    chosen = [name if name in species else by_key.get(species_key(name)) for name in wanted]
    if None in chosen:
        raise unknown("species in the records called", wanted[chosen.index(None)], species)
    return tuple(name for name in species if name in chosen or not wanted)


def _moved_ashore(tables: dict[str, Located]) -> list[str]:
    counts = {
        role: table.records.kept.select(flagged("moved_to_cell").sum()).item()
        for role, table in tables.items()
    }
    moved = [f"{count:,} of the {role}" for role, count in counts.items() if count]
    if not moved:
        return []
    return [
        "Moved from an empty cell to the nearest one with values, within their radius or one "
        f"cell: {listing(moved)}."
    ]


def _look_like_classes(sample: Sample, variables: Variables) -> list[str]:
    some = sample.X[:: len(sample) // 5000 + 1]
    sites = len(np.unique(some, axis=0))
    suspects = [
        name
        for name, column in zip(variables.names, some.T, strict=True)
        if name not in variables.categorical
        and (column == column.round()).all()
        and not (column.min() == 0 and column.max() == 100)  # percentages
        and 2 < len(np.unique(column)) <= min(_MOST_CLASSES, sites // 4)
    ]
    if not suspects:
        return []
    return [
        Message(
            "look_like_classes",
            "Treated as continuous, though they hold only a few whole numbers: {layers}. If they "
            "are class codes, name them with `categorical`.",
            layers=listing(suspects),
        )
    ]
