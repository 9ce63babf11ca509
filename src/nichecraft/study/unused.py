"""Settings that only count beside another, and are refused without it."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from nichecraft.errors import InputError
from nichecraft.fitting.catalogue import CATALOGUE, SMALL_MODELS_PREFIX
from nichecraft.messages import Message, joined

if TYPE_CHECKING:
    from nichecraft.study.settings import Study

UNUSED = "unused_setting"


def mentioned(settings: Iterable[str]) -> Message:
    return joined((Message("setting", "`{name}`", name=name) for name in settings), ", ")


def refuse_unused(study: "Study") -> None:
    for setting, is_read, needs in _conditions(study):
        group_name, name = setting.split(".")
        group = getattr(study, group_name)
        if not is_read and getattr(group, name) != type(group).model_fields[name].default:
            error = InputError.of(
                UNUSED,
                "`{setting}` has no effect without {needs}. Remove it, or add that.",
                setting=setting,
                needs=needs,
            )
            error.setting = setting
            raise error


def _conditions(study: "Study") -> Iterator[tuple[str, bool, str]]:
    """Each such setting, whether the study reads it, and what it takes."""
    rules = (study.threshold.rule, *study.maps.thresholds)
    yield (
        "threshold.sensitivity",
        "sensitivity" in rules,
        Message("needs", "`threshold.rule=sensitivity`"),
    )
    is_weighed = study.ensemble.is_weighed
    yield "ensemble.metric", is_weighed, Message("needs", "meanw or meansup in `ensemble.rules`")

    asked = {*study.tuning.models, *study.tuning.grid}
    always = {name for name in study.models if name in CATALOGUE and CATALOGUE[name].tuned_on}
    has_small = any(name.startswith(SMALL_MODELS_PREFIX) for name in study.models)
    yield (
        "tuning.criterion",
        bool(asked | always),
        Message("needs", "a model to tune in `tuning.models`"),
    )
    has_folds = bool(asked - always) and study.tuning.criterion != "aicc"
    yield (
        "tuning.folds",
        has_folds or has_small,
        Message("needs", "a model in `tuning.models` that is tuned on folds"),
    )

    is_tested = study.evaluation.null_test != "never"
    yield "evaluation.null_replicates", is_tested, "a null test"
    yield (
        "report.observer_names",
        not study.report.hide_places,
        Message("needs", "`report.hide_places=false`"),
    )
    yield "maps.dispersal_km", study.has_scenarios, "a scenario"
    yield "maps.dispersal_km_per_year", study.has_scenarios, "a scenario"
    has_rate = study.maps.dispersal_km_per_year is not None
    yield "maps.start_year", has_rate, Message("needs", "`maps.dispersal_km_per_year`")
    for setting in ("next_sites.spacing_km", "next_sites.within"):
        yield setting, study.next_sites.count > 0, Message("needs", "`next_sites.count=N`")
    for setting in ("maps.periods", "maps.trend"):
        yield setting, study.maps.models != "none", Message("needs", "`maps.models=final`")
    yield "maps.zone_field", bool(study.maps.zones), Message("needs", "`maps.zones`")
    yield (
        "outliers.trees",
        study.outliers.find or study.outliers.set_aside,
        Message("needs", "`outliers.find=true`"),
    )
    reading, detection = study.reading, study.detection
    has_absences = bool(reading.response or reading.non_detections) or study.visits is not None
    absences = Message("needs", "absences in `reading.response`")
    yield "audit.detection", has_absences, absences
    for setting in ("reading.site", "reading.event"):
        yield setting, has_absences or bool(study.fit_survey), absences
    yield "reading.wide", bool(reading.response), Message("needs", "`reading.response`")
    for name in ("covariates", "season", "first_month"):
        is_on = detection.estimate != "never"
        yield f"detection.{name}", is_on, Message("needs", "`detection.estimate=auto`")
    by_year = detection.season == "year"
    yield "detection.first_month", by_year, Message("needs", "`detection.season=year`")

    cleaning = study.cleaning
    for name, tests in {
        "capitals_m": ("capitals",),
        "centroids_m": ("centroids", "provinces"),
        "institutions_m": ("institutions",),
        "hotspots_m": ("hotspots",),
        "outlier_rule": ("outliers",),
    }.items():
        yield f"cleaning.{name}", any(map(cleaning.runs, tests)), f"the {tests[0]} test"
    for setting in ("cleaning.move_to_cells", "position.precise_testing", "position.obscured"):
        yield setting, study.has_rasters, "rasters as predictors"
