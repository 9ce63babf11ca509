"""Which maps were made."""

import numpy as np

from nichecraft.maps.outlook import SOURCES
from nichecraft.phrases import counted, in_words
from nichecraft.predictors.futures import Future, pathway_title
from nichecraft.report.futures import periods_in_words, periods_of
from nichecraft.report.methods.probability import scales
from nichecraft.report.methods.run import Run, sentences, span
from nichecraft.results.finished import FinishedRun
from nichecraft.stages.read.future_series import same_season
from nichecraft.stages.read.layers import stated_static

OVERPREDICTION = {
    "pres": "the suitable patches that held a record",
    "obr": "the suitable patches that held a record, or lay no further from one that did than the "
    "widest gap between a record and its nearest neighbour",
    "lq": "the suitable patches that held a record, and the nearest quarter of the others",
    "mcp": "the records' convex hull",
    "bmcp": "the records' convex hull, widened by {buffer}",
}


def projection(run: Run) -> str:
    study = run.study
    if not run.results.maps:
        return ""
    extent = "the extent of the predictors"
    if study.maps.extent == "area":
        extent = "a rectangle round the calibration area"
    text = f"The final model was mapped over {extent}"
    if study.has_scenarios:
        text += f", and projected to {scenarios_named(run.results)}"
    if static := [*study.static, *stated_static(study, run.results.inputs.scenarios.values())]:
        text += f", with {in_words(static)} kept as today"
    return text + "."


def scenarios_named(results: FinishedRun) -> str:
    ensembles, parts = results.ensembles(), []
    placed = [name for members in ensembles.values() for name in members]
    if placed:
        models = sorted({Future.named(name).climate_model for name in placed} - {""})
        pathways = dict.fromkeys(pathway_title(horizon.pathway) for horizon in ensembles)
        source = f" from {in_words(models)}" if models else ""
        parts.append(
            f"{counted(len(placed), 'future')}{source} under {in_words(pathways)}, for "
            f"{periods_in_words(periods_of(ensembles))}"
        )
    for title, members in results.series().items():
        placed += members.values()
        parts.append(f"the scenario {title}".strip() + f" for {periods_in_words(list(members))}")
    listed = {*placed, *(results.baselines.get(name) for name in placed)}
    if others := [name for name in results.inputs.scenarios if name not in listed]:
        parts.append(f"the {'scenarios' if len(others) > 1 else 'scenario'} {in_words(others)}")
    return ", and ".join(parts)


def range_size(run: Run) -> str:
    if not run.results.maps:
        return ""
    where = "a widened convex hull round each cluster of presences"
    if all(one.setup.area for one in run):
        where = "the calibration area"
    elif any(one.setup.area for one in run):
        where = f"the calibration area, or without one {where}"
    return f"The present range is the suitable ground inside {where}."


def through_time(run: Run) -> str:
    if not (histories := list(run.results.histories.values())):
        return ""
    periods = histories[0].periods
    is_whole = periods == run.inputs.variables.periods
    text = "" if is_whole else "Times of year with hardly any records were not mapped. "
    text += (
        f"The present is {periods[-1]}, the latest period. With the same model and threshold, the "
        f"range was measured in each of {counted(len(periods), 'period')}"
    )
    if not all(one.is_mapped.all() for one in histories):
        text += ", on a random sample of cells where a period was not mapped"
    if not any(one.trend for one in histories):
        return f"{text}."
    seasons = ", within each time of year" if periods[0].season else ""
    mapped = ", and that of each cell's value was mapped" if histories[0].trend_map else ""
    return (
        f"{text}. Its trend is a least-squares slope{seasons}{mapped}. The slope's 95% interval "
        "combines that of refitted models with the periods' scatter about the line, allowing for "
        f"their autocorrelation {run.cite('Santer et al. 2000')}."
    )


def sampling_error(run: Run) -> str:
    subjects = ["response curves"]
    if any(one.change for maps in run.results.maps.values() for one in maps.values()):
        subjects.insert(0, "its change")
    if run.results.maps:
        subjects.insert(0, "the range")
    source = "a jackknife over models that each lacked one fold"
    if count := run.study.evaluation.bootstrap:
        source = f"{count:,} bootstrap samples of the spatial blocks"
    text = f"The 95% intervals on {in_words(subjects)} are from {source}"
    if run.results.maps:
        text += ", each with its own threshold"
    titles = {"standard_error": "the standard error", "confidence": "where presence was certain"}
    mapped = [title for extra, title in titles.items() if extra in run.study.maps.extras]
    return sentences(f"{text}.", f"From these we also mapped {in_words(mapped)}." if mapped else "")


def change_measured(run: Run) -> str:
    results, settings = run.results, run.study.maps
    changes = [
        one.change.mapped for maps in results.maps.values() for one in maps.values() if one.change
    ]
    if not changes:
        return ""
    reach = f"up to {span(change.dispersal_km for change in changes)} km from the range"
    if settings.dispersal_km == "unlimited":
        reach = "at any distance"
    if settings.dispersal_km_per_year is not None:
        reach = f"at {settings.dispersal_km_per_year:,g} km a year, from period to period"
    text = "Range change was measured without dispersal"
    if any(change.dispersal_km for change in changes):
        text += f", and with dispersal into newly suitable ground {reach}"
    models = {name: Future.named(name).climate_model for name in results.inputs.scenarios}
    pairs = results.baselines.items()
    if len(pairs) > 3 and all(models[one] == models[start] for one, start in pairs):
        text += ", comparing each climate model with its own baseline"
        text += "" if len(pairs) == len(results.futures) else " if it had one"
    elif pairs and all(same_season(one, run.inputs.mapped_periods) for one, _ in pairs):
        text += ", comparing each future with the latest period of the same time of year"
    elif pairs:
        text += f", comparing {in_words(f'{one} with {start}' for one, start in pairs)}"
    if any(change.covered_share < 1 for change in changes):
        text += ", on the part of the range that each scenario covered"
    return f"{text}. The shift of the range is that of its area-weighted centre."


def consensus(run: Run) -> str:
    outlooks, parts = run.results.outlooks.values(), []
    if any(outlook.consensus for outlook in outlooks):
        parts.append(
            "Within each pathway and period, we mapped the mean and standard deviation over "
            f"climate models {run.cite('Marmion et al. 2009')}."
        )
    if any(outlook.refugia for outlook in outlooks):
        parts.append(
            "We also mapped the share of them that agreed on loss, keeping and gain, and refugia: "
            "the part of the present range that was kept in every period."
        )
    if any(outlook.unplaced for outlook in outlooks):
        parts.append(
            "We mapped the standard deviation among the scenarios that named no pathway and period."
        )
    return sentences(*parts)


def varied(run: Run) -> list[str]:
    """Those that had more than one level."""
    periods = [
        one for outlook in run.results.outlooks.values() for one in outlook.variance.values()
    ]
    return [name for name in SOURCES if any(np.isfinite(one[name]) for one in periods)]


def variance(run: Run) -> str:
    if len(sources := varied(run)) < 2:
        return ""
    return (
        f"The variance of the change in each period was divided among {in_words(sources)}, by "
        "varying each while the others were held fixed."
    )


def zones(run: Run) -> str:
    if not (run.study.maps.zones and run.results.maps):
        return ""
    return (
        f"The share of the range inside the polygons of {run.study.maps.zones.name} counted each "
        "cell by the part of it that they covered."
    )


def transfers(run: Run) -> str:
    results = run.results
    elsewhere = [name for name in results.futures if results.maps and results.is_transfer(name)]
    if not elsewhere:
        return ""
    which = "which"
    if any(name in results.baselines for name in elsewhere):
        which = "where the scenario or its baseline"
    return f"No range change was measured for {in_words(elsewhere)}, {which} lay outside the range."


def novelty(run: Run) -> str:
    if not run.results.maps:
        return ""
    extras = run.study.maps.extras
    text = (
        "Cells were marked as novel where a predictor lay outside its training range, which makes "
        f"MESS negative {run.cite('Elith et al. 2010')}"
    )
    if run.inputs.variables.categorical:
        text += ", or in a class that training lacked"
    titles = {
        "mess": "MESS",
        "mod": "the most dissimilar predictor",
        "clamping": "the effect of clamping",
    }
    mapped = [title for extra, title in titles.items() if extra in extras]
    if "shape" in extras:
        mapped.append(f"the Shape metric of extrapolation {run.cite('Velazco et al. 2024')}")
    return sentences(text + ".", f"We also mapped {in_words(mapped)}." if mapped else "")


def spread(run: Run) -> str:
    if "spread" not in run.study.maps.extras:
        return ""
    return (
        f"We mapped the standard deviation of the {scales(run)} among the ensemble's members or "
        "the models."
    )


def overprediction(run: Run) -> str:
    settings = run.study.overprediction
    if settings.method == "none":
        return ""
    buffer = "the widest gap between a record and its nearest neighbour"
    if settings.buffer_km:
        buffer = f"{settings.buffer_km:,g} km"
    kept = OVERPREDICTION[settings.method].format(buffer=buffer)
    if settings.records_are_suitable:
        kept += ", counting every cell with a record as suitable"
    return (
        "A second map of the present was corrected for overprediction "
        f"{run.cite('Mendes et al. 2020')}, by keeping only {kept}."
    )


def richness(run: Run) -> str:
    if not (communities := run.results.communities):
        return ""
    text = f"Species richness was the sum of {communities[0].sum_of}, each within its reach"
    if communities[0].ranges and run.study.evaluation.null_test != "never":
        text += "; a binary map counted only if its model beat chance"
    if any(one.is_change for one in communities):
        text += (
            ". In each future, a species' gains were limited by dispersal, and turnover was a "
            "cell's gains and losses over its earlier richness and gains"
        )
    if any(one.horizon and len(one.scenarios) > 1 for one in communities):
        text += ", averaged over the climate models of each pathway and period"
    return text + "."


def next_sites(run: Run) -> str:
    if (plan := run.results.site_plan) is None:
        return ""
    # The usual spacing would give away the size of the ground.
    apart = "" if run.hides_places else f", at least {plan.spacing_km:,g} km apart"
    where = " within the accessible ground" if run.study.next_sites.within else ""
    return (
        f"For further surveys, kernel herding {run.cite('Chen et al. 2010')} chose "
        f"{counted(plan.count, 'site')}{where}{apart}. It sampled the conditions and extent of the "
        "species' reach, in proportion to the approximate standard deviation of their maps and "
        "with more weight far from any record."
    )
