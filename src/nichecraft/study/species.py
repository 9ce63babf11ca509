"""One species' evidence, and all that is fixed before folding: area, predictors and folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, TooFewRecords, listing
from nichecraft.partitions import Partition, Partitioning, make_partition, shared_partition
from nichecraft.predictors import Predictors
from nichecraft.predictors.collinearity import Collinearity, Reduction, reduce_predictors
from nichecraft.records import Records, find_column
from nichecraft.sample import NOBODY, Evidence, Sample, Variables
from nichecraft.sampling.area import Area
from nichecraft.sampling.area_choice import Calibration, calibration_area
from nichecraft.sampling.bias import Bias, Correction, choose_correction
from nichecraft.sampling.candidates import draw_candidates
from nichecraft.sampling.groups import TargetGroup, shows_effort, target_groups
from nichecraft.seeds import derive_seed
from nichecraft.study.inputs import Inputs
from nichecraft.study.settings import Study
from nichecraft.study.tasks import Spilled
from nichecraft.study.workspace import Workspace

LEAST_SITES = 5


@dataclass(frozen=True, eq=False)
class Setting:
    """What the preparation of every species reads."""

    variables: Variables
    predictors: Predictors | None
    background: Spilled[Sample] | None
    area: Calibration
    collinearity: Collinearity
    bias: Bias
    partition: Partitioning
    seed: int


@dataclass(frozen=True, eq=False)
class Species:
    name: str
    records: Sample
    ranges: tuple[str, ...] = ()
    """For each record, the range that it is of; empty if none is known."""
    survey: Sample | None = None
    group_name: str = ""
    group: Spilled[Sample] | None = None
    shared_partition: Partition | None = None


@dataclass(frozen=True, eq=False)
class Prepared:
    evidence: Evidence
    """Its predictors are those left after `reduction`."""
    unreduced: Evidence
    area: Area | None
    reduction: Reduction
    correction: Correction
    partition: Partition
    notes: tuple[str, ...]
    seed: int


def setting_of(study: Study, inputs: Inputs, workspace: Workspace) -> Setting:
    background = None if inputs.background is None else workspace.spill(inputs.background)
    return Setting(
        inputs.variables,
        inputs.predictors,
        background,
        study.area,
        study.collinearity,
        study.bias,
        study.partition,
        study.seed,
    )


def species_of(study: Study, inputs: Inputs, workspace: Workspace) -> Iterator[Species]:
    """Each chosen species, with the target group and the folds that it shares with others."""
    own = _by_species(inputs.sample)
    surveys = {} if inputs.survey is None else _by_species(inputs.survey)
    groups, ranges = _target_groups(study, inputs), _ranges(study, inputs.records)
    shared: dict[str, tuple[Spilled[Sample], Partition | None]] = {}
    codes = {name: code for code, name in enumerate(inputs.species)}
    for name in inputs.chosen:
        code = codes[name]
        records = own.get(code, inputs.sample[:0])
        labels = ranges.gather(records.record)
        species = Species(
            name, records, tuple(labels) if labels.n_unique() > 1 else (), surveys.get(code)
        )
        if (group := groups.get(code)) is None:
            yield species
            continue
        if group.name not in shared:
            members = inputs.sample[np.isin(inputs.sample.species, group.species)]
            rows = members if inputs.target_group is None else inputs.target_group
            several = len(np.unique(members.species)) > 1
            folds = (
                shared_partition(members, study.partition, derive_seed(study.seed, group.name))
                if several
                else None
            )
            shared[group.name] = workspace.spill(rows), folds
        spilled, folds = shared[group.name]
        yield replace(species, group_name=group.name, group=spilled, shared_partition=folds)


def prepare(setting: Setting, species: Species) -> Prepared:
    records, predictors = species.records, setting.predictors
    if records.occupied_sites < LEAST_SITES:
        where = "cell" if predictors else "site"
        count = records.occupied_sites
        raise TooFewRecords(
            f"it occupies {count} {where}{'s' * (count != 1)}, and a model needs {LEAST_SITES}"
        )
    seed, notes = derive_seed(setting.seed, species.name), []
    area, background = (
        None,
        records[:0] if setting.background is None else setting.background.load(),
    )
    if predictors and setting.background is None and records.present.all():
        area = calibration_area(records.one_per_site().place, predictors.grid, setting.area)
        background = draw_candidates(predictors, area, records.site, 10_000, seed)
    group = _group_near(species, area)
    if not len(background) and records.present.all():
        if not len(group):
            raise TooFewRecords(
                "a table of presences needs something to compare them with: --background FILE, "
                "--target-group FILE, --response COLUMN, or records of more species"
            )
        background = group.one_per_site().as_background(None)
    whole = Evidence(
        records, background, group, setting.variables, predictors.grid if predictors else None
    )

    described = Sample.join(background, records) if len(background) else records
    variables = setting.variables
    reduction = reduce_predictors(
        described.X, variables.names, variables.categorical, setting.collinearity, described.weight
    )
    evidence = whole.with_predictors(reduction.outputs, lambda X: reduced(X, variables, reduction))
    correction = choose_correction(evidence, setting.bias, setting.background is not None)
    partition, fallback = make_partition(
        evidence, setting.partition, seed, species.shared_partition
    )
    notes += [fallback] if fallback else []
    if constant := [name for name, why in reduction.dropped.items() if "constant" in why]:
        notes.append(
            f"Left out for being constant where the model is calibrated: {listing(constant)}."
        )
    if area and len(area.outside):
        notes.append(f"{len(area.outside):,} occupied cells lie outside the calibration area.")
    return Prepared(evidence, whole, area, reduction, correction, partition, tuple(notes), seed)


def reduced(X: Floats, variables: Variables, reduction: Reduction) -> Floats:
    if reduction.outputs == variables.names:
        return X
    columns = [variables.names.index(name) for name in reduction.inputs]
    return np.ascontiguousarray(reduction.apply(X.T[columns]).T)


def _by_species(sample: Sample) -> dict[int, Sample]:
    order = np.argsort(sample.species, kind="stable")
    codes, starts = np.unique(sample.species[order], return_index=True)
    return {
        code: sample[rows]
        for code, rows in zip(codes.tolist(), np.split(order, starts[1:]), strict=True)
    }


def _ranges(study: Study, records: Records) -> pl.Series:
    if study.range_column:
        column = records.extra[find_column(records.extra.columns, study.range_column)]
        return column.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
    means = pl.col("establishment").cast(pl.String).str.to_lowercase()
    native = pl.when(means.str.contains("^(native|endemic|indigenous)")).then(pl.lit("native"))
    label = native.when(
        means.str.contains("^(introduced|invasive|naturali|alien|non.?native)")
    ).then(pl.lit("introduced"))
    return records.table.select(label.otherwise(pl.lit(""))).to_series()


def _target_groups(study: Study, inputs: Inputs) -> dict[int, TargetGroup]:
    everyone = tuple(range(len(inputs.species)))
    if not inputs.sample.present.all():
        if study.target_group is not None or study.background is not None:
            raise InputError("Records with true absences need no --target-group or --background.")
        return {}
    if study.target_group is not None:
        return dict.fromkeys(everyone, TargetGroup(study.target_group.name, everyone))
    if not study.use_target_group or (
        study.background is not None and study.bias.method in ("auto", "none")
    ):
        return {}
    ranks = ("group", "kingdom", "class", "order")
    taxa = inputs.records.table.group_by("species").agg(
        pl.col(*ranks).drop_nulls().first().cast(pl.String)
    )
    in_order = pl.DataFrame({"species": inputs.species}).join(
        taxa, "species", "left", maintain_order="left"
    )
    return target_groups(inputs.sample, in_order)


def _group_near(species: Species, area: Area | None) -> Sample:
    """The group's records in the area, with the species' own there exactly once."""
    own = species.records
    if species.group is None:
        return own[:0]
    group = species.group.load()
    others = group.species != own.species[0]
    # A file that names no species may repeat these records, and then it repeats their places.
    unnamed = np.flatnonzero(group.species == NOBODY)
    others[unnamed] = ~np.isin(group.place[unnamed] @ [1, 1j], own.place @ [1, 1j])
    if area is not None:
        others &= area.contains(*group.centre.T)
    group = Sample.join(own, group[others])
    return group if shows_effort(group, own.site) else own[:0]
