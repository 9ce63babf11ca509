"""A run's numbers as tidy tables, for all its species at once."""

import numpy as np
import polars as pl

from nichecraft.fitting.scores import with_interval_keys
from nichecraft.maps.trends import years_of
from nichecraft.predictors.futures import Future
from nichecraft.results.finished import FinishedRun
from nichecraft.results.run_tables import DETECTION_COLUMNS
from nichecraft.study.settings import CURRENT


def scores(results: FinishedRun) -> pl.DataFrame:
    rows = []
    for name, modelled in results.modelled.items():
        tests = {"held out": modelled.validation.metrics, "survey": modelled.fit.survey_metrics}
        if surveyed := modelled.validation.fitted_survey:
            tests |= {
                f"fitted survey: {source}": {modelled.final_model: metrics}
                for source, metrics in surveyed.by_source.items()
            }
        for test, by_model in tests.items():
            for model, metrics in by_model.items():
                rows.append({"species": name, "model": model, "test": test} | metrics)
    return pl.DataFrame(rows, infer_schema_length=None)


def range_changes(results: FinishedRun) -> pl.DataFrame:
    """Of every model. One that was not mapped is measured on a sample of cells."""
    return pl.DataFrame(
        (
            {"species": name, "model": model, "scenario": scenario}
            | {"compared_with": results.starts[scenario]}
            | change.figures
            | {"beats_chance": results.modelled[name].beats_chance}
            | {key: text or None for key, text in vars(Future.named(scenario)).items()}
            | {"measured_on": "map" if model in projected.files.suitability else "sample"}
            for name, scenarios in results.maps.items()
            for scenario, projected in scenarios.items()
            for model, change in projected.changes.items()
        ),
        infer_schema_length=None,
    )


def of_final_models(changes: pl.DataFrame) -> pl.DataFrame:
    if changes.is_empty():
        return changes
    final = changes.unique(["species", "scenario"], keep="first", maintain_order=True)
    return final.drop("model", "measured_on")


def consensus(results: FinishedRun) -> pl.DataFrame:
    return pl.DataFrame(
        {"species": name, **horizon._asdict(), "climate_models": len(pool.scenarios)}
        | pool.figures
        | {"beats_chance": results.modelled[name].beats_chance}
        for name, outlook in results.outlooks.items()
        for horizon, pool in outlook.consensus.items()
        if pool.figures
    )


def refugia(results: FinishedRun) -> pl.DataFrame:
    return pl.DataFrame(
        {"species": name, "pathway": pathway, "futures": len(pool.scenarios)}
        | pool.figures
        | {"beats_chance": results.modelled[name].beats_chance}
        for name, outlook in results.outlooks.items()
        for pathway, pool in outlook.refugia.items()
    )


def change_variance(results: FinishedRun) -> pl.DataFrame:
    rows = []
    for name, outlook in results.outlooks.items():
        for period, variances in outlook.variance.items():
            total = np.nansum(list(variances.values())) or np.nan
            rows += [
                (name, period, source, one**0.5, 100 * one / total)
                for source, one in variances.items()
            ]
    names = "species", "period", "source", "sd_pct", "share_pct"
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


def range_by_period(results: FinishedRun) -> pl.DataFrame:
    tables = [
        pl.DataFrame(
            {
                "species": name,
                "period": list(map(str, history.periods)),
                "year": years_of(history.periods).round(3),
                "range_km2": history.ranges,
                "range_km2_low": history.intervals[:, 0] + 0 * history.ranges,
                "range_km2_high": history.intervals[:, 1] + 0 * history.ranges,
                "novel_pct": 100 * pl.Series(history.areas[:, 2]) / pl.Series(history.ranges),
                "with_values_km2": history.areas[:, 0],
                "measured_on": np.where(history.is_mapped, "map", "sample"),
                "beats_chance": results.modelled[name].beats_chance,
            }
        )
        for name, history in results.histories.items()
    ]
    return pl.concat(tables).fill_nan(None) if tables else pl.DataFrame()


def range_trends(results: FinishedRun) -> pl.DataFrame:
    return pl.DataFrame(
        {"species": name, "first_period": str(one.periods[0]), "last_period": str(one.periods[-1])}
        | one.trend
        | {"beats_chance": results.modelled[name].beats_chance}
        for name, one in results.histories.items()
        if one.trend
    )


def zones(results: FinishedRun) -> pl.DataFrame:
    """Only the zones that hold some of the range. Today has no "after"."""
    rows = []
    for name, scenarios in results.maps.items():
        for scenario, projected in scenarios.items():
            if (areas := projected.zones) is None:
                continue
            whole = np.where(areas.whole > 0, areas.whole, np.nan)
            for zone, km2 in zip(areas.names, areas.inside, strict=True):
                (before, after), shares = km2.tolist(), (100 * km2 / whole).tolist()
                if before or after:
                    after = np.nan if scenario == CURRENT else after
                    rows.append((name, scenario, zone, before, shares[0], after, shares[1]))
    names = "species", "scenario", "zone", "before_km2", "before_pct", "after_km2", "after_pct"
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


def curves(results: FinishedRun) -> pl.DataFrame:
    """A class has its name as `label`, and its code as `value`."""
    rows = []
    for name, modelled in results.modelled.items():
        variables = modelled.setup.variables
        for predictor, curve in modelled.responses.curves.items():
            values, shares = curve.values.tolist(), curve.presences.tolist()
            labels: list[str | None] = [None] * len(values)
            if predictor in variables.categorical:
                labels = [variables.class_name(predictor, code) for code in values]
            for model, along in curve.suitability.items():
                points = zip(
                    values, labels, along.tolist(), *curve.band[model].tolist(), shares, strict=True
                )
                rows += [(name, model, predictor, *point) for point in points]
    names = (
        "species",
        "model",
        "predictor",
        "value",
        "label",
        *with_interval_keys("suitability"),
        "presence_share",
    )
    return pl.DataFrame(rows, names, schema_overrides={"label": pl.String}, orient="row")


def importance(results: FinishedRun) -> pl.DataFrame:
    return pl.DataFrame(
        {"species": name, "model": model, "predictor": predictor, "importance_pct": share}
        for name, modelled in results.modelled.items()
        for model, shares in modelled.responses.importance.items()
        for predictor, share in shares.items()
    )


def tuning(results: FinishedRun) -> pl.DataFrame:
    """A row for each parameter of each trial of the final fit."""
    criterion, rows = results.study.tuning.criterion, []
    for name, modelled in results.modelled.items():
        for model, details in modelled.fit.details.items():
            for number, trial in enumerate(details.get("trials", ()), start=1):
                tried = {key: trial[key] for key in details["tuned"]}
                outcome = criterion, float(trial[criterion]), tried == details["tuned"]
                rows += [(name, model, number, key, str(tried[key]), *outcome) for key in tried]
    names = "species", "model", "trial", "parameter", "value", "criterion", "score", "chosen"
    return pl.DataFrame(rows, names, orient="row")


def detection(results: FinishedRun) -> pl.DataFrame:
    """The final model's means, and then its chance of detection along each covariate."""
    rows: list[tuple[object, ...]] = []
    for name, modelled in results.modelled.items():
        if not (found := modelled.detection):
            continue
        for measure, chance in (
            ("naive_occupancy", (found.naive_occupancy, None, None)),
            ("occupancy", found.occupancy),
            ("detection", found.per_visit),
        ):
            rows.append((name, measure, None, None, None, *chance))
        for effect in found.effects:
            for at, chance in enumerate(effect.chances.tolist()):
                level = (None, effect.classes[at]) if effect.classes else (effect.values[at], None)
                rows.append((name, "detection", effect.name, *level, *chance))
    return pl.DataFrame(rows, DETECTION_COLUMNS, orient="row")


def richness(results: FinishedRun) -> pl.DataFrame:
    rows = []
    for one in results.communities:
        future = Future.named(one.name)
        rows.append(
            {
                "scenario": one.name,
                "is_consensus": one.horizon is not None,
                "pathway": future.pathway if future.is_placed else None,
                "period": future.period if future.is_placed else None,
                "climate_models": len(one.scenarios) if one.horizon else None,
                "species_as_probability": one.probabilities,
                "species_as_range": one.ranges,
            }
            | one.figures
        )
    return pl.DataFrame(rows, infer_schema_length=None)
