"""What a study's settings would do, found without running it or writing any result."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import polars as pl

from nichecraft.app.previews.listing import Listing
from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, NichecraftError, TooFewRecords
from nichecraft.figures import Palette, Plot
from nichecraft.fingerprints import stamp
from nichecraft.fitting.recipe import Recipe
from nichecraft.maps.reach import Reach
from nichecraft.maps.web_tiles import Surface
from nichecraft.messages import Message
from nichecraft.predictors.finding import find_layers
from nichecraft.predictors.layers import Layer
from nichecraft.records import Records, read_records
from nichecraft.records.columns import assign_roles
from nichecraft.records.formats import open_sheet, tables_in
from nichecraft.records.layout import Layout
from nichecraft.sampling.area_masks import field_names
from nichecraft.sampling.training import TrainingRows
from nichecraft.stages.correct import Choice, correct
from nichecraft.stages.fit import final_seed
from nichecraft.stages.prepare.cases import Case, cases_of
from nichecraft.stages.prepare.species import Common, Prepared
from nichecraft.stages.read.companions import own_reading
from nichecraft.stages.read.inputs import Inputs, read_inputs
from nichecraft.stages.read.layers import study_predictors
from nichecraft.stages.read.own_records import read_own_records
from nichecraft.stages.read.requirements import require_inputs_suit
from nichecraft.stages.read.scenarios import scenario_sources
from nichecraft.stages.read.screening import columns_to_keep
from nichecraft.stages.read.sources import key_of_inputs
from nichecraft.stages.recipes import recipe_of, recipe_without_models
from nichecraft.stages.species_files import training_table
from nichecraft.storage import Stored
from nichecraft.study.detection import Detecting
from nichecraft.study.settings import Study
from nichecraft.workspace.keys import Keys

Value = TypeVar("Value")
WHITE = -1


@dataclass(frozen=True, eq=False)
class Overlay(Stored, kind="overlay"):
    """One raster that a map can show."""

    title: str
    source: str | Layer | Surface
    """Text is the path of a result, from the study's folder."""
    palette: Palette = "suitability"
    limits: tuple[float, float] | None = None
    classes: tuple[tuple[str, str], ...] = ()
    """The name and colour of the values 0, 1, 2 and so on."""
    threshold: float | None = None
    """Where the model divides suitable from unsuitable."""
    note: str = ""
    reach: Reach | None = None
    """Where the area above a threshold is measured; everywhere by default."""
    states_area: bool = True
    other_model: str = ""
    """The model whose suitability it is, unless that is the final one."""
    moment: tuple[str, str] | None = None
    """The timeline that it is part of, and its period."""


@dataclass(frozen=True, eq=False)
class Dots(Stored, kind="dots"):
    label: str
    places: Floats
    colour: int
    """A place among the distinct colours, or `WHITE`."""
    faint: bool = False
    index: Ints | None = None
    """If they are records that can be kept or removed: their places in `Scene.records`."""


@dataclass(frozen=True, eq=False)
class Scene(Stored, kind="scene"):
    """What an interactive map shows."""

    overlays: tuple[Overlay, ...] = ()
    dots: tuple[Dots, ...] = ()
    outlines: tuple[Floats, ...] = ()
    ground: Layer | None = None
    """Shaded where it has values, to show how far the predictors reach."""
    records: pl.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Preview:
    text: Sequence[str] = ()
    scene: Scene | None = None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By caption."""
    to_judge: Listing | None = None
    """Records that the user can keep or remove."""
    plots: Sequence[Plot] = ()
    warnings: Sequence[str] = ()
    species: str | None = None
    """The species that is shown, if the preview is of one."""


class ShownSpecies(NamedTuple):
    """One species, taken through the stages that come before any model."""

    case: Case
    prepared: Prepared
    recipe: Recipe
    choice: Choice

    @property
    def name(self) -> str:
        return self.case.species.name

    def scene(self, *dots: Dots, overlays: Sequence[Overlay] = ()) -> Scene:
        """These over the species' calibration area."""
        prepared, area = self.prepared, self.prepared.stored.area
        return Scene(
            tuple(overlays),
            dots if prepared.evidence.records.has_places else (),
            tuple(area.outlines()) if area else (),
            ground_of(prepared.common),
        )

    def table_of(self, rows: TrainingRows) -> pl.DataFrame:
        """As a run writes it."""
        return training_table(self.name, rows, self.prepared.partition)

    def final_rows(self) -> TrainingRows:
        prepared = self.prepared
        return self.recipe.rows(prepared.evidence, prepared.partition, final_seed(prepared))


class Previewer:
    """Reads a study's files once, and again only when something that decides them changes."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Any, Any]] = {}
        self._locks: dict[str, threading.Lock] = {}
        self.listings: dict[str, Listing] = {}

    def inputs(self, study: Study) -> Inputs:
        inputs = self._remembered("inputs", key_of_inputs(study), lambda: read_inputs(study))
        require_inputs_suit(study, inputs)
        return inputs

    def prepared(self, study: Study, name: str | None) -> ShownSpecies:
        """The named species, or else the one with most records, as a run would prepare it."""
        inputs = self.inputs(study)
        name = name if name and name in inputs.chosen else _commonest(inputs)
        common, [case] = Common.of(study, inputs), cases_of(study, replace(inputs, chosen=(name,)))
        key = inputs, Keys().of(replace(common, predictors=None), case.species) or object()
        try:
            prepared = self._remembered("prepared", key, lambda: Prepared.of(common, case.species))
            return ShownSpecies(case, prepared, *correct(recipe_without_models(study), prepared))
        except TooFewRecords as error:
            others = Message("other_species", " Choose other `species`.")
            raise TooFewRecords.of(
                "too_few",
                "{name} cannot be modelled: {why}.{advice}",
                name=name,
                why=error.message,
                advice=others if len(inputs.chosen) == 1 < len(inputs.species) else "",
            ) from error

    def with_comparison(self, study: Study, shown: ShownSpecies) -> ShownSpecies:
        """With the corrections compared as a run would, and with any that a survey then picks."""

        def compare() -> ShownSpecies:
            survey = shown.prepared.with_its_predictors(shown.case.survey)
            recipe, choice = correct(recipe_of(study), shown.prepared, None, True, survey)
            return shown._replace(recipe=recipe, choice=choice)

        return self._remembered("compared", (shown.prepared, study.model_dump()), compare)

    def scenarios(self, study: Study) -> list[str]:
        if not study.scenario_folders:
            return list(study.scenarios)
        return list(scenario_sources(study, study_predictors(study)))

    def zone_fields(self, study: Study) -> list[str]:
        return field_names(study.maps.zones) if study.maps.zones else []

    def sheets(self, study: Study) -> tuple[str, ...]:
        key = study.records, stamp(study.records)
        return self._remembered("sheets", key, lambda: tables_in(study.records))

    def columns(self, study: Study) -> list[str]:
        def read() -> list[str]:
            with open_sheet(study.records, study.reading) as sheet:
                return sheet.columns

        return self._of_records("columns", study, read)

    def roles(self, study: Study) -> dict[str, str]:
        """The column that is read for each role."""

        def read() -> dict[str, str]:
            reading = own_reading(study)
            with open_sheet(study.records, reading) as sheet, suppress(InputError):
                return Layout(sheet, reading, (), study.columns, "records", False).roles
            return assign_roles(self.columns(study), reading)

        return self._of_records("roles", study, read)

    def species(self, study: Study) -> list[str]:
        def read() -> list[str]:
            on_rasters, layers = study.has_rasters, list[str]()
            with suppress(NichecraftError, OSError):  # they may not have been given yet
                layers = self.layers(study)
            records = read_records(
                study.records,
                own_reading(study),
                need_coordinates=on_rasters,
                predictors=(*layers, *columns_to_keep(study)),
            )
            return records.table["species"].drop_nulls().unique().sort().to_list()

        return self._of_records("species", study, read)

    def as_read(self, study: Study) -> Records:
        """The records before any filter or test, as a decision by hand knows them."""
        plain = study.model_copy(update={"detection": Detecting()})
        visits = study.visits and (stamp(study.visits), study.species)
        return self._remembered(
            "as read",
            (
                stamp(study.records),
                study.reading,
                study.predictors,
                study.dated,
                study.columns,
                visits,
            ),
            lambda: read_own_records(plain, study.columns, self.layers(study)),
        )

    def layers(self, study: Study) -> list[str]:
        """Every predictor on offer, whether it is used or not."""
        if not study.has_rasters:
            return list(study.columns)
        return list(find_layers(study.predictors, study.layers.hints(), study.dated).found)

    def _of_records(self, what: str, study: Study, read: Callable[[], Value]) -> Value:
        return self._remembered(what, (study.records, study.reading, stamp(study.records)), read)

    def _remembered(self, what: str, key: Any, make: Callable[[], Value]) -> Value:
        with self._locks.setdefault(what, threading.Lock()):
            if what not in self._latest or self._latest[what][0] != key:
                self._latest.pop(what, None)
                self._latest[what] = key, make()
            return self._latest[what][1]


def _commonest(inputs: Inputs) -> str:
    counts = inputs.records.kept.filter(pl.col("species").is_in(inputs.chosen))["species"]
    if counts.is_empty():
        raise InputError("None of the chosen species has a record that can be used.")
    return counts.mode().sort()[0]


def ground_of(inputs: Inputs | Common) -> Layer | None:
    return inputs.predictors.layers[0] if inputs.predictors else None
