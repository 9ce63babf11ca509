"""`Study`: everything that decides a result. All three faces build one."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from nichecraft.diagnostics import Auditing
from nichecraft.errors import InputError, listing, unknown
from nichecraft.files import file_stem
from nichecraft.fitting.catalogue import OCCUPANCY
from nichecraft.fitting.settings import Ensembling, Evaluation, Thresholding, Tuning
from nichecraft.maps.overprediction import Overprediction
from nichecraft.maps.settings import Mapping
from nichecraft.partitions import Partitioning
from nichecraft.planning.settings import NextSites
from nichecraft.positions import Positioning
from nichecraft.predictors.collinearity import Collinearity
from nichecraft.records import Cleaning, Filters, Reading
from nichecraft.records.outliers import Outliers
from nichecraft.sampling.area_choice import Calibration
from nichecraft.sampling.background import Background
from nichecraft.sampling.bias import Bias
from nichecraft.sampling.constraints import ConstraintMethod
from nichecraft.sampling.thinning import Thinning
from nichecraft.sampling.training import Sampling
from nichecraft.settings import Settings
from nichecraft.study.answers import Answers
from nichecraft.study.detection import Detecting
from nichecraft.study.groups import Input, Layers, Names, Paths, Rasters, Reporting, Review, Tables
from nichecraft.study.shorthands import merged, set_values, spelled_out
from nichecraft.study.unused import mentioned, refuse_unused

CURRENT = "current"


class Study(Settings):
    """Records, predictors, and every choice that is made about them.

    Parameters
    ----------
    **settings
        Any of the fields. A group is a dict, or for short the name of its method.

    Examples
    --------
    >>> Study(records="records.csv", predictors="env", bias="none").bias.method
    'none'
    """

    records: Input
    """The occurrence records."""
    predictors: Rasters = ()
    """Raster files, or folders of them."""
    dated: Rasters = ()
    """Layers that change with time, with a year, a range of years or a month in the names of their
    files or bands. Each record takes those of its own date."""
    columns: Names = ()
    """In place of predictors: the columns of the records that hold predictor values."""
    categorical: Names = ()
    """The predictors that hold classes."""
    species: Names = ()
    """The species to model; all of them by default. The others still serve as a target group."""
    target_group: Input | None = None
    """Records of similarly recorded species, which show where people looked."""
    use_target_group: bool = True
    """Let the other species in the records serve as a target group."""
    background: Input | None = None
    """Background rows, used whole in place of a draw from the calibration area."""
    survey: Input | None = None
    """Independent presences and absences, used only for scoring."""
    fit_survey: Tables = ()
    """Presences and absences that are fitted with the records. They turn suitability into the
    probability of presence."""
    visits: Input | None = None
    """A table of every visit of a survey, for records that list only what was found."""
    static: Names = ()
    """Layers that scenarios keep as they are today."""
    models: Names = ("default",)
    """The models to fit."""
    constraint: Literal["none", ConstraintMethod] = "none"
    """A predictor that holds the map near the records, and does not suit scenarios. xy: their
    coordinates. min: the distance to the nearest. cml: the summed distance. ker: their density."""
    range_column: str | None = None
    """A column that says which range each record is of, to validate across ranges. By default,
    native and introduced ones from establishmentMeans."""
    final_model: str | None = None
    """The model to report. By default the first ensemble rule, else the best held-out AUC."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Every random draw follows from this."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Processor cores to use; all of them by default. It changes no result."""
    scheduler: str | None = None
    """The address of a dask scheduler, whose workers share this file system."""
    scenarios: dict[str, Rasters] = Field(default_factory=dict)
    """Layers of other times or places, by name."""
    scenario_folders: Paths = ()
    """Folders of futures, whose names give each one's climate model, pathway and period."""
    parameters: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Parameters by model, such as parameters.maxent.multiplier."""

    reading: Reading = Field(default_factory=Reading)
    filters: Filters = Field(default_factory=Filters)
    cleaning: Cleaning = Field(default_factory=Cleaning)
    outliers: Outliers = Field(default_factory=Outliers)
    review: Review = Field(default_factory=Review)
    layers: Layers = Field(default_factory=Layers)
    area: Calibration = Field(default_factory=Calibration)
    collinearity: Collinearity = Field(default_factory=Collinearity)
    audit: Auditing = Field(default_factory=Auditing)
    detection: Detecting = Field(default_factory=Detecting)
    position: Positioning = Field(default_factory=Positioning)
    thinning: Thinning = Field(default_factory=Thinning)
    bias: Bias = Field(default_factory=Bias)
    sampling: Background = Field(default_factory=Background)
    partition: Partitioning = Field(default_factory=Partitioning)
    tuning: Tuning = Field(default_factory=Tuning)
    ensemble: Ensembling = Field(default_factory=Ensembling)
    threshold: Thresholding = Field(default_factory=Thresholding)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    maps: Mapping = Field(default_factory=Mapping)
    overprediction: Overprediction = Field(default_factory=Overprediction)
    next_sites: NextSites = Field(default_factory=NextSites)
    report: Reporting = Field(default_factory=Reporting)
    odmap: Answers = Field(default_factory=Answers)

    out: SkipJsonSchema[Path | None] = Field(None, exclude=True)
    """The folder for results. A study file's own folder serves."""
    loaded_from: SkipJsonSchema[Path | None] = Field(None, exclude=True)
    """The study file that this came from."""
    estimators: SkipJsonSchema[dict[str, Any]] = Field(default_factory=dict, exclude=True)
    """Estimator objects that were given as models, and that no study file can describe."""

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**spelled_out(Study, settings))
        except ValidationError as error:
            raise self._plain_error(error) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str], **changes: Any) -> "Study":
        """Read a study file. Its folder is where results go, unless `out` says otherwise.

        Parameters
        ----------
        path
            The study file.
        **changes
            Settings to use in place of its own.

        Examples
        --------
        >>> Study(records="records.csv", predictors="env").save("study.toml")
        >>> Study.load("study.toml", seed=2).seed
        2
        """
        from nichecraft.study.file import read_study

        return read_study(Path(path)).changed(**changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a study file, keeping the comments of one that is there.

        Parameters
        ----------
        path
            The study file.

        Examples
        --------
        >>> Study(records="records.csv", predictors="env").save("study.toml")
        """
        from nichecraft.study.file import write_study

        write_study(self, Path(path))

    def changed(self, **changes: Any) -> "Study":
        """A checked copy. A group of settings given as a dict keeps its other values.

        Parameters
        ----------
        **changes
            Any settings.

        Examples
        --------
        >>> study = Study(records="records.csv", predictors="env", partition={"folds": 4})
        >>> study.changed(partition={"block_km": 50}).partition.folds
        4
        """
        current = {name: set_values(getattr(self, name)) for name in self.model_fields_set}
        return Study(**merged(current, spelled_out(Study, changes, self.estimators)))

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        return _with_paths(self, change)

    def input_paths(self) -> list[Path]:
        paths = []

        def note(path: Path) -> Path:
            paths.append(path)
            return path

        self.model_copy(update={"out": None, "loaded_from": None}).with_paths(note)
        return paths

    @property
    def model_names(self) -> list[str]:
        return [*self.models, *self.ensemble.rules]

    @property
    def has_rasters(self) -> bool:
        return bool(self.predictors or self.dated)

    @property
    def has_scenarios(self) -> bool:
        return bool(self.scenarios or self.scenario_folders)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.has_rasters == bool(self.columns):
            raise InputError.of(
                "predictors_or_columns",
                "Give the predictors either as rasters (`predictors`) or as columns of the "
                "records (`columns`).",
            )
        if not self.models or len(set(self.model_names)) < len(self.model_names):
            raise InputError("Name at least one model, and each model and ensemble rule once.")
        for name in (*self.parameters, *self.tuning.models, *self.tuning.grid):
            if name not in self.models:
                raise unknown("model in this study called", name, self.models)
        if self.final_model not in (None, *self.model_names):
            raise unknown("model in this study called", str(self.final_model), self.model_names)
        if self.ensemble.rules and len(self.models) < 2:
            raise InputError.of(
                "too_few_models", "Ensemble rules need two models or more in `models`."
            )
        if CURRENT in map(str.casefold, self.scenarios):
            raise InputError(f"A scenario cannot be called '{CURRENT}'.")
        if len({file_stem(name).casefold() for name in self.scenarios}) < len(self.scenarios):
            raise InputError(
                f"Two of the scenarios {listing(self.scenarios)} would share a folder. Give them "
                "names that differ in more than letter case and punctuation."
            )
        for name in (
            *self.maps.baselines,
            *self.maps.baselines.values(),
            *self.layers.scenario_times,
        ):
            if name not in self.scenarios and not self.scenario_folders:
                raise unknown("scenario", name, self.scenarios)
        if self.static and not self.has_scenarios:
            raise InputError.of(
                "no_scenario", "`static` applies to scenarios, and there is no `scenarios`."
            )
        if self.target_group is not None and not self.use_target_group:
            raise InputError.of(
                "group_is_off", "A target group is given, but so is `use_target_group=false`."
            )
        if OCCUPANCY in self.models and self.detection.estimate == "never":
            raise InputError.of(
                "detection_is_off",
                "The occupancy model needs what `detection.estimate=never` turns off.",
            )
        if OCCUPANCY in self.models and self.fit_survey:
            raise InputError.of(
                "occupancy_and_survey",
                "The occupancy model takes a survey alone, given as the records. With "
                "`fit_survey`, the other `models` allow for detection and map occupancy.",
            )
        if self.visits is not None and self.reading.checklists:
            raise InputError.of(
                "two_visit_tables", "Give `visits` or `reading.checklists`, not both."
            )
        Sampling(self.bias, self.thinning, self.sampling)
        return self

    @model_validator(mode="after")
    def _surveys_can_be_fitted(self) -> Self:
        fitted = [path.resolve() for path in self.fit_survey if isinstance(path, Path)]
        if len(set(fitted)) < len(fitted):
            raise InputError.of("repeated_survey", "`fit_survey` names a file twice.")
        if isinstance(self.records, Path) and self.records.resolve() in fitted:
            raise InputError.of(
                "survey_is_records",
                "`fit_survey` is the file of the records. To fit its absences, name their "
                "column in `reading.response` instead.",
            )
        if self.fit_survey and self.threshold.is_for_maxent:
            raise InputError.of(
                "maxent_threshold",
                "`threshold.rule={rule}` is a rule of Maxent's own output, which `fit_survey` "
                "changes. Choose another rule.",
                rule=self.threshold.rule,
            )
        return self

    @model_validator(mode="after")
    def _columns_are_predictors(self) -> Self:
        columns = [name.casefold() for name in self.columns]
        if len(set(columns)) < len(columns):
            raise InputError.of("repeated_column", "`columns` names a column twice.")
        if answers := [name for name in self.reading.response if name.casefold() in columns]:
            raise InputError(f"{listing(answers)} cannot be both the response and a predictor.")
        return self

    @model_validator(mode="after")
    def _maps_can_be_made(self) -> Self:
        mapped = "scenarios", "scenario_folders", "overprediction", "next_sites"
        of_maps = [name for name in mapped if self.is_changed(name)]
        of_maps += [
            f"maps.{name}"
            for name in self.maps.model_dump(exclude_defaults=True)
            if name not in ("models", "check_units")
        ]
        of_rasters = [name for name in ("layers", "area") if self.is_changed(name)] + of_maps
        if self.maps.models != "all":
            of_rasters.append("maps.models")
        if self.columns and of_rasters:
            raise InputError.of(
                "no_rasters",
                "A table (`columns`) has no rasters for {unused}.",
                unused=mentioned(of_rasters),
            )
        if self.maps.models == "none" and of_maps:
            raise InputError.of(
                "no_maps",
                "With `maps.models=none` there are no maps for {unused}.",
                unused=mentioned(of_maps),
            )
        return self

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        refuse_unused(self)
        return self

    def is_changed(self, name: str) -> bool:
        """Whether a setting, or any in a group, differs from its default.

        Parameters
        ----------
        name
            A setting, or a group of them.
        """
        default = Study.model_fields[name].get_default(call_default_factory=True)
        value = getattr(self, name)
        return dict(value) != dict(default) if group_of(name) else bool(value != default)


def _with_paths(value: Any, change: Callable[[Path], Path]) -> Any:
    if isinstance(value, BaseModel):
        return value.model_copy(update=_with_paths(set_values(value), change))
    if isinstance(value, dict):
        return {key: _with_paths(item, change) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_with_paths(item, change) for item in value)
    return change(value) if isinstance(value, Path) else value


group_of, setting_names = Study.group_of, Study.setting_names
