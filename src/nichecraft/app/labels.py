"""Plain words for the names that need them. Any other is spelt out from the name itself."""

import re
from typing import get_args

from nichecraft.fitting.catalogue import model_names
from nichecraft.fitting.settings import EnsembleRule
from nichecraft.method_settings import Method
from nichecraft.records import FLAGS
from nichecraft.report import wording
from nichecraft.sampling.constraints import ConstraintRule
from nichecraft.study.settings import Study

_SETTINGS = {
    "predictors": "Environmental layers",
    "columns": "Predictor columns, in place of layers",
    "categorical": "Categorical layers",
    "species": "Species",
    "use_target_group": "Use the other species as a target group",
    "target_group": "Target group",
    "gbif.for": "Fetch only the effort",
    "gbif.effort": "Group to count as effort",
    "gbif.cell_km": "Size of the layers' cells, km",
    "background": "Your own background",
    "survey": "Independent survey",
    "fit_survey": "Surveys to fit",
    "visits": "Table of every visit",
    "reading.site": "Column of sites",
    "reading.event": "Column of visit numbers or ids",
    "reading.wide": "Several response columns are",
    "detection.estimate": "Estimate detection",
    "detection.covariates": "Detection depends on",
    "static": "Layers that stay as today",
    "constraint": "Spatial constraint",
    "workers": "Processor cores",
    "files": "the input files",
    "version": "the version of nichecraft",
    "reading.crs": "Coordinate system of the records",
    "reading.response": "Presence or absence columns",
    "filters.where": "Keep where",
    "filters.exclude": "Leave out where",
    "cleaning.also": "Further tests",
    "cleaning.skip": "Tests to skip",
    "cleaning.set_aside": "Tests that set records aside",
    "cleaning.accept_fixes": "Accept the suggested signs and axes",
    "cleaning.move_to_cells": "Move records off empty cells",
    "scenario_folders": "Folders of futures",
    "scenarios": "Scenarios by name",
    "maps.baselines": "Measure change from",
    "reading.sheet": "Sheet or table to read",
    "parameters": "Fixed parameters",
    "tuning.grid": "Values to try",
    "ensemble.rules": "Combine the models by",
    "evaluation.corrections": "Compare the corrections",
    "source": "Source of the climate",
    "variables": "Layers to fetch",
    "future": "Future emissions",
    "period": "Periods",
    "climate_model": "Climate models",
    "keep_sea": "Keep the sea",
    "maps.dispersal_km": "Dispersal, km",
    "maps.dispersal_km_per_year": "Or a rate, km a year",
    "maps.zones": "Polygons, such as protected areas",
    "maps.zone_field": "Field that names them",
    "evaluation.bootstrap": "Bootstrap replicates",
    "review.keep": "Rows to keep",
    "review.remove": "Rows to remove",
    "layers.use": "Layers to use",
    "layers.crs": "Coordinate system of the layers",
    "layers.time": "Time to read",
    "layers.scenario_times": "Time to read in each scenario",
    "dated": "Dated layers",
    "layers.lag": "Lag, in periods",
    "layers.mean_over": "Periods to average",
    "layers.lag_by_layer": "Lag of single layers",
    "layers.mean_by_layer": "Periods to average for single layers",
    "layers.nearest_period": "Give unmatched records the nearest period",
    "partition.test_from": "First period to score",
    "layers.continuous": "Continuous layers",
    "layers.no_data": "Marks of empty cells",
    "layers.check_bioclim": "Check the order of bio1 to bio19",
    "collinearity.vif": "Variance inflation limit",
    "audit.access": "Access layers",
    "outliers.find": "Look for outliers",
    "outliers.set_aside": "Set the outliers aside",
    "tuning.models": "Models to tune",
    "partition.shared": "Share the folds among species",
    "sampling.count": "Number of points",
    "sampling.ratio": "Points for each presence",
    "threshold.rule": "Threshold rule",
    "maps.richness": "Map richness and turnover",
    "next_sites.count": "Number of sites",
    "next_sites.spacing_km": "Least spacing, km",
    "next_sites.within": "Ground that you can reach",
    "maps.periods": "Earlier periods to map",
    "maps.trend": "Map the trend",
    "maps.models": "Models to map",
    "maps.thresholds": "Further thresholds",
    "maps.extras": "Maps of extrapolation and uncertainty",
}
_OPTIONS = {
    "": {"auto": "Automatic", "auc": "AUC", "tss": "TSS", "auc_prg": "AUC-PRG", "cor": "COR"},
    "bias.method": {"none": "No correction"},
    "constraint": {name: rule.title for name, rule in ConstraintRule.members.items()},
    "overprediction.method": {
        "pres": "Patches with a record",
        "obr": "Patches near records",
        "lq": "The nearest patches",
        "mcp": "Convex hull",
        "bmcp": "Widened hull",
    },
    "maps.extras": {"mess": "MESS", "mod": "Most dissimilar predictor"},
    "tuning.criterion": {"aicc": "AICc"},
    "threshold.rule": wording.THRESHOLD_RULES,
    **dict.fromkeys(("cleaning.also", "cleaning.skip", "cleaning.set_aside"), FLAGS),
}
HELP = {
    "ensemble.rules": "The weighted mean and the mean of the best go by each model's score.",
    "ensemble.metric": "The score that weighs or picks the models, measured inside each fold.",
    "parameters": "In place of a model's own default.",
    "tuning.grid": "Separate them with commas. A model that is named here is tuned.",
    "maps.baselines": "For a scenario, another to measure range change from, in place of today.",
    "maps.extras": "MESS, Shape and clamping show where the model extrapolates. Spread, standard "
    "error and confidence show how sure it is.",
    "maps.thresholds": "Values from 0 to 1, for more binary maps. “Keep it” adds the slider's.",
    "overprediction.buffer_km": "How much the hull is widened. By default, the widest gap between "
    "a record and its nearest neighbour.",
    "overprediction.method": "pres: Keep the patches that hold a record. obr: Also keep those "
    "within the widest gap between a record and its nearest neighbour. lq: Also keep the nearest "
    "quarter of the others. mcp: Keep what lies in the records' convex hull. bmcp: Keep what lies "
    "in that hull, widened.",
    "collinearity.correlation": "The largest absolute correlation that is allowed.",
    "collinearity.vif": "The variance inflation factor at which a predictor is dropped.",
    "partition.shared": "With blocks, the species of a target group share one map where it suits.",
    "evaluation.corrections": "Score the model under each of them. With an independent survey, "
    "half of it picks the automatic one.",
    "cleaning.gazetteers": "A folder of gazetteers, if not the usual one.",
    "variables": "The five stand for heat, cold, water, its seasonality and drought. Few layers "
    "carry over to a future better than many.",
    "future": "Tick none to map only today. Each future comes from several climate models, and the "
    "maps show where they agree.",
    "period": "The years of those futures.",
    "resolution": "By default, the finest that suits the area and the precision of the records.",
    "climate_model": "Tick none for the usual five.",
    "keep_sea": "Otherwise the layers are cut to the land.",
    "reading.sheet": "This file holds several.",
    "scenario_folders": "Each file or folder is named for its climate model, pathway and period, "
    "such as MIROC6_ssp245_2041-2060.",
}
"""Where a setting's own docstring speaks of names that only a study file shows."""
_CODED = re.compile("_|^mean.")
_OF_MODELS = ("models", "final_model", "tuning.models", "ensemble.rules")


def label_of(name: str) -> str:
    spelt = re.sub(r"_(km|m)$", r", \1", name.rpartition(".")[2]).replace("_", " ")
    return _SETTINGS.get(name) or capital(spelt.replace(" gb", ", GB"))


def option_label(name: str, option: str) -> str:
    if name in _OF_MODELS:
        return wording.title_of(option)
    own = _OPTIONS.get(name, {}).get(option)
    if not own and (family := family_of(name)) and option in family.every():
        return capital(family.called(option).title)
    return capital(own or _OPTIONS[""].get(option) or option.replace("_", " "))


def family_of(name: str) -> type[Method] | None:
    """The base of the classes that a setting chooses among, if it does."""
    section, _, key = name.partition(".")
    return getattr(Study.group_of(section), "methods", None) if key == "method" else None


def with_titles(text: str) -> str:
    """Models by their titles, where their names are no words. Paths stay as they are."""
    coded = [name for name in (*model_names(), *get_args(EnsembleRule)) if _CODED.search(name)]
    name = rf"(?<![\w/\\.-])(?:{'|'.join(map(re.escape, coded))})(?![\w/\\-]|\.\w)"
    return re.sub(name, lambda found: f"“{wording.title_of(found[0])}”", text)


def names_models(name: str) -> bool:
    return name in _OF_MODELS


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
