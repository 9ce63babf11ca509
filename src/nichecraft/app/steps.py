"""The steps, and the settings that each one holds. A setting that none names goes to the first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from nichecraft.app.controls import Control
from nichecraft.app.previews import inputs, sampling
from nichecraft.app.previews.previewer import Preview, Previewer
from nichecraft.errors import unknown
from nichecraft.study.settings import Study, group_of, setting_names

_THE_REST = "*"


@dataclass(frozen=True)
class Block:
    title: str
    names: str
    """Settings. A group stands for those of its settings that no block names."""
    folded: bool = False

    @property
    def about(self) -> str:
        group = group_of(self.names.split()[0])
        return (group.__doc__ or "").split("\n\n")[0].replace("`", "") if group else ""

    @property
    def controls(self) -> list[Control]:
        return [control_for(setting) for name in self.names.split() for setting in _meant_by(name)]


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    about: str
    blocks: tuple[Block, ...]
    preview: Callable[[Previewer, Study, str | None], Preview] | None = None

    @property
    def controls(self) -> list[Control]:
        return [control for block in self.blocks for control in block.controls]


_COLUMNS = "species longitude latitude date observer uncertainty presence"
_COLUMNS += " hemisphere ignore crs swap_axes"
STEPS = (
    Step(
        "project",
        "Project",
        "Give the records and the layers, then press Run. Every later step is optional.",
        (
            Block("", "records reading.sheet predictors categorical species"),
            Block("More settings", f"seed workers {_THE_REST}", folded=True),
        ),
        inputs.records_preview,
    ),
    Step(
        "records",
        "Records",
        "Check how the records were read, and decide about the doubtful ones.",
        (
            Block("", "records reading.sheet"),
            Block("Columns", " ".join(f"reading.{role}" for role in _COLUMNS.split()), folded=True),
            Block(
                "Absences and repeat visits",
                "reading.response visits detection reading.site reading.event reading.wide",
                folded=True,
            ),
            Block("Filters", "filters", folded=True),
            Block("Coordinate tests", "cleaning", folded=True),
            Block("Kept or removed by hand", "review", folded=True),
            Block("File format", "reading", folded=True),
        ),
        inputs.records_preview,
    ),
    Step(
        "predictors",
        "Predictors",
        "Look at each layer. Layers on other grids are aligned as they are read.",
        (
            Block("", "predictors dated categorical layers.use"),
            Block(
                "Layers that change with time",
                "layers.lag layers.mean_over layers.lag_by_layer layers.mean_by_layer "
                "layers.nearest_period",
                folded=True,
            ),
            Block("Alignment", "layers", folded=True),
            Block("Values already in the table", "columns", folded=True),
        ),
        inputs.predictors_preview,
    ),
    Step(
        "area",
        "Calibration area",
        "The region that the species could have reached. The background is drawn from it.",
        (Block("", "area"),),
        sampling.area_preview,
    ),
    Step(
        "collinearity",
        "Collinearity",
        "Correlated predictors seldom harm a map, but they blur which of them matters.",
        (Block("", "collinearity"),),
        sampling.collinearity_preview,
    ),
    Step(
        "outliers",
        "Outliers",
        "Several methods vote on records in unusual environments. These may be errors, or the "
        "true edge of the range.",
        (Block("", "outliers"), Block("Kept or removed by hand", "review", folded=True)),
        inputs.outliers_preview,
    ),
    Step(
        "audit",
        "Audit",
        "Can these records support a map? Their number, precision, bias and dates are judged.",
        (
            Block("", "audit.purpose audit.niche audit.mobility"),
            Block("More evidence", "audit", folded=True),
            Block("Imprecise records", "position", folded=True),
        ),
    ),
    Step(
        "bias",
        "Thinning and bias",
        "Records follow where people looked. Correct for that effort, or else thin the records.",
        (
            Block("Bias correction", "bias evaluation.corrections"),
            Block("Thinning", "thinning"),
            Block("Target group", "target_group use_target_group", folded=True),
        ),
        sampling.effort_preview,
    ),
    Step(
        "folds",
        "Constraints and folds",
        "Each fold is held out in turn, to score the model on places that it has not seen.",
        (
            Block("Partition", "partition"),
            Block("", "constraint"),
            Block("Independent tests", "survey range_column", folded=True),
        ),
        sampling.folds_preview,
    ),
    Step(
        "background",
        "Background",
        "A model learns by comparing the presences with other places.",
        (Block("", "sampling"), Block("Your own background", "background", folded=True)),
        sampling.background_preview,
    ),
    Step(
        "models",
        "Models",
        "Choose one model or several, to compare, tune or combine.",
        (
            Block("", "models final_model"),
            Block("Add a survey", "fit_survey", folded=True),
            Block("Ensemble", "ensemble", folded=True),
            Block("Tuning", "tuning parameters", folded=True),
            Block("Further checks", "evaluation", folded=True),
        ),
        inputs.models_preview,
    ),
    Step(
        "results",
        "Results",
        "Where the species finds suitable conditions, how well the model did, and why.",
        (
            Block(
                "Futures and scenarios",
                "scenario_folders scenarios static maps.baselines",
                folded=True,
            ),
            Block(
                "Dispersal",
                "maps.dispersal_km maps.dispersal_km_per_year maps.start_year",
                folded=True,
            ),
            Block("Through time", "maps.periods maps.trend", folded=True),
            Block("Zones", "maps.zones maps.zone_field", folded=True),
            Block("Threshold", "threshold maps.thresholds", folded=True),
            Block("Extrapolation", "maps.extras", folded=True),
            Block("Overprediction", "overprediction", folded=True),
            Block("Richness", "maps.richness", folded=True),
            Block("Where to survey next", "next_sites", folded=True),
            Block("Map files", "maps", folded=True),
        ),
    ),
    Step(
        "report",
        "Report and downloads",
        "Take the report, the maps, and the study file that repeats all of this.",
        (Block("Title and hidden places", "report", folded=True), Block("ODMAP protocol", "odmap")),
    ),
)
FIRST = STEPS[0]


def step_called(name: str) -> Step:
    by_name = {step.name: step for step in STEPS}
    if name not in by_name:
        raise unknown("step", name, by_name)
    return by_name[name]


def step_holding(setting: str) -> Step:
    """The step with this setting, or with this group of them."""
    for step in STEPS:
        if any(setting in (control.name, control.group) for control in step.controls):
            return step
    return FIRST


@cache
def control_for(setting: str) -> Control:
    return Control.of(group_of(setting.partition(".")[0]) or Study, setting)


@cache
def _meant_by(name: str) -> tuple[str, ...]:
    named = {one for step in STEPS for block in step.blocks for one in block.names.split()}

    def owner(setting: str) -> str:
        if setting in named:
            return setting
        group = setting.partition(".")[0]
        return group if group in named else _THE_REST

    return tuple(setting for setting in setting_names() if owner(setting) == name)
