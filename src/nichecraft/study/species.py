"""One species' evidence, and all that is fixed before folding: area, predictors and folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, TooFewRecords, listing
from nichecraft.fitting.recipe import Recipe
from nichecraft.partitions import Partition, Partitioning, make_partition, shared_partition
from nichecraft.positions import Positioning, surroundings_of
from nichecraft.predictors import Predictors
from nichecraft.predictors.collinearity import Collinearity, Reduction, reduce_predictors
from nichecraft.records import Records, find_column
from nichecraft.sample import NOBODY, Evidence, Sample, Variables
from nichecraft.sampling.area import Area
from nichecraft.sampling.area_choice import Calibration, calibration_area
from nichecraft.sampling.bias import Correction, choose_correction
from nichecraft.sampling.candidates import draw_candidates
from nichecraft.sampling.groups import TargetGroup, shows_effort, target_groups
from nichecraft.sampling.training import Sampling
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
    position: Positioning
    sampling: Sampling
    partition: Partitioning
    seed: int


@dataclass(frozen=True, eq=False)
class Species:
    name: str
    rows: pl.DataFrame
    """Its rows of the records, kept or not, with their place there as `record`."""
    records: Sample
    ranges: tuple[str, ...] = ()
    """For each record, the range that it is of; empty if none is known."""
    survey: Sample | None = None
    group_name: str = ""
    group: Spilled[Sample] | None = None
    group_years: Ints | None = None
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

    def recipe(self, plain: Recipe, setting: Setting) -> Recipe:
        """A recipe with this species' corrections."""
        sampling = replace(setting.sampling, bias=self.correction.bias)
        return replace(plain, sampling=sampling, position=setting.position)


def setting_of(study: Study, inputs: Inputs, workspace: Workspace) -> Setting:
    background = None if inputs.background is None else workspace.spill(inputs.background)
    return Setting(
        inputs.variables,
        inputs.predictors,
        background,
        study.area,
        study.collinearity,
        study.position,
        Sampling(study.bias, study.thinning, study.sampling),
        study.partition,
        study.seed,
    )


def species_of(study: Study, inputs: Inputs, workspace: Workspace) -> Iterator[Species]:
    """Each chosen species, with the target group and the folds that it shares with others."""
    own = _by_species(inputs.sample)
    surveys = {} if inputs.survey is None else _by_species(inputs.survey)
    groups, ranges = _target_groups(study, inputs), _ranges(study, inputs.records)
    table = inputs.records.table.with_row_index("record").filter(
        pl.col("species").is_in(inputs.chosen)
    )
    rows = table.partition_by("species", as_dict=True)
    shared: dict[str, dict[str, Any]] = {"": {}}
    codes = {name: code for code, name in enumerate(inputs.species)}
    for name in inputs.chosen:
        code = codes[name]
        records, group = own.get(code, inputs.sample[:0]), groups.get(code)
        if group and group.name not in shared:
            shared[group.name] = _shared_by(group, study, inputs, workspace)
        labels = ranges.gather(records.record)
        in_ranges = tuple(labels) if labels.n_unique() > 1 else ()
        yield Species(
            name,
            rows[name,],
            records,
            in_ranges,
            surveys.get(code),
            **shared[group.name if group else ""],
        )


def _shared_by(
    group: TargetGroup, study: Study, inputs: Inputs, workspace: Workspace
) -> dict[str, Any]:
    is_member = np.isin(inputs.sample.species, group.species)
    members, years, rows = inputs.sample[is_member], inputs.group_years, inputs.target_group
    if rows is None:
        rows, years = members, years.filter(is_member)
    several = len(np.unique(members.species)) > 1
    return {
        "group_name": group.name,
        "group": workspace.spill(rows),
        "group_years": years.drop_nulls().gather_every(len(years) // 5000 + 1).to_numpy(),
        "shared_partition": shared_partition(
            members, study.partition, derive_seed(study.seed, "folds")
        )
        if several
        else None,
    }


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
        count = setting.sampling.background.candidates(records.occupied_sites)
        background = draw_candidates(predictors, area, records.site, count, seed)
    group = _group_near(species, area)
    if only_sites := not len(background) and bool(records.present.all()):
        if not len(group):
            raise TooFewRecords(
                "a table of presences needs something to compare them with: --background FILE, "
                "--target-group FILE, --response COLUMN, or records of more species"
            )
        background = group.one_per_site().as_background(None)
    whole = Evidence(records, background, group, setting.variables, background_is_group=only_sites)
    if predictors:
        surroundings = surroundings_of(records, predictors, setting.position, seed)
        whole = replace(whole, grid=predictors.grid, surroundings=surroundings)

    described = Sample.join(background, records) if len(background) else records
    variables = setting.variables
    reduction = reduce_predictors(
        described.X, variables.names, variables.categorical, setting.collinearity, described.weight
    )
    evidence = whole.with_predictors(reduction.outputs, lambda X: reduced(X, variables, reduction))
    correction = choose_correction(
        evidence,
        setting.sampling.bias,
        setting.background is not None,
        setting.sampling.replaces_bias,
    )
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
