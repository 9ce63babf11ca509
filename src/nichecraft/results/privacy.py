"""What may be shared of a study that hides its places.

The reader is assumed to have the same layers, so a record's predictor values are as good as its
coordinates. Everything here is an allow-list: what is added elsewhere stays private until it is
named here.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import tomlkit

from nichecraft.diagnostics import Finding
from nichecraft.diagnostics.finding import percent
from nichecraft.phrases import counted
from nichecraft.records import REASONS, Records
from nichecraft.results.finished import FinishedRun
from nichecraft.sampling.area import Area
from nichecraft.stages.analysis import Modelled, SpeciesResult
from nichecraft.stages.prepare.species import LEAST_SITES
from nichecraft.study.settings import Study

# The area of a few cells, to more digits than this, would give their latitude.
AREA_DIGITS = 2
SCORE_DECIMALS = 2

_SETTINGS = {
    "": "categorical static models final_model constraint use_target_group seed parameters",
    "filters": "first_year last_year months max_uncertainty_m require_uncertainty basis",
    "outliers": "find set_aside",
    "area": "method buffer_km",
    "collinearity": "method correlation vif variance protected",
    "audit": "niche mobility purpose first_year last_year",
    "detection": "estimate first_month",
    "position": "method precise_testing obscured",
    "thinning": "method distances_km cells bins components",
    "bias": "method bandwidth_km edge_correction square_km by_count",
    "sampling": "method count ratio radius_km min_km max_km",
    "partition": "method folds block_km shared replicates proportion axis buffer_km",
    "tuning": "models grid criterion folds",
    "ensemble": "rules metric",
    "threshold": "rule sensitivity",
    "evaluation": "null_test null_replicates corrections jackknife bootstrap",
    "maps": "dispersal_km dispersal_km_per_year start_year baselines periods trend",
    "report": "hide_places blur_km",
}
# These checks speak of counts, years, scores and shares alone.
_PLAIN_CHECKS = {
    "sites", "events_per_variable", "test_set", "niche", "detection", "learning_curve",
    "position_effect", "dropping", "autocorrelation_range", "effort", "clustering", "environment",
    "correction", "period", "group_years", "dates", "season",
}  # fmt: skip
# These name rows, landmarks, or the width of a cell at the records, which gives their latitude.
_REWORDED_CHECKS: dict[str, Callable[[dict[str, Any]], str]] = {
    "set_aside": lambda found: f"Kept: {found['kept']:,} of {counted(found['rows'], 'row')}.",
    "flagged": lambda found: (
        f"Kept but flagged: {counted(found['flagged'], 'record')}."
        if found["flagged"]
        else "A dataset is flagged as a whole, but no single record is."
    ),
    "radius": lambda found: (
        f"Of the records, {percent(found['precise'])} are precise to half a cell, "
        f"{percent(found['imprecise'])} are not and {percent(found['unknown'])} are unknown."
    ),
    "jitter": lambda found: (
        "With the records moved within their radii, refitted maps have a rank correlation of "
        f"{found['agreement']:.2f} with the first."
    ),
}
# A reason such as "at a museum, herbarium, garden or zoo" would point to one spot on a map.
_PLAIN_REASONS = [
    "too_many_fields", "absent", "no_response", "fossil", "captive", "rejected", "not_species",
    "no_coordinates", "invalid_coordinates", "lost_decimal_point", "zero_coordinates", "obscured",
    "duplicate", "duplicates", "incomplete_checklist", "no_visit",
    "year", "month", "uncertainty", "basis",
    "by_hand", "filtered",
]  # fmt: skip
_PLAIN_RESULTS = (
    "status", "reason", "presences", "records", "bias", "unused_target_group", "final_model",
    "maps", "model", "predictors", "partition", "null_test_p", "beats_chance", "transfers",
    "truncated_responses", "baselines", "scale", "latest_period", "period_maps", "trend_map",
)  # fmt: skip
_SCORES = (
    "metrics",
    "survey_metrics",
    "metrics_without",
    "corrections_auc",
    "jackknife",
    "fitted_survey",
)
_AREAS = ("range_km2", "range_change", "consensus", "refugia", "range_trend")
_PLACES = "centre_"


def shared_settings(study: Study) -> str:
    """The choices of method, as TOML. Paths, polygons and filters' values can all name a place."""
    values = study.model_dump(mode="json", exclude_none=True)
    shown: dict[str, Any] = {}
    for group, names in _SETTINGS.items():
        source = values[group] if group else values
        chosen = {name: source[name] for name in names.split() if name in source}
        shown |= {group: chosen} if group else chosen
    return tomlkit.dumps(shown)


def shared_findings(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Each keeps its level. None keeps its figure or its values."""
    shared = []
    for one in findings:
        message, advice = one.message, one.advice
        if one.check not in _PLAIN_CHECKS:
            topic = one.check.replace("_", " ").capitalize()
            outcome = "the details could point to places, and are withheld"
            message, advice = f"{topic}: {outcome if one.ran else 'not checked'}.", ""
        if one.check in _REWORDED_CHECKS and one.ran:
            message = _REWORDED_CHECKS[one.check](one.values)
        shared.append(
            Finding(one.topic, one.check, one.level, message, advice, one.source, ran=one.ran)
        )
    return tuple(shared)


def shared_fates(records: Records) -> pl.DataFrame:
    """Without ids and dates, by which a record can be looked up at its source."""
    is_plain = pl.col("reason").is_null() | pl.col("reason").cast(pl.String).is_in(_PLAIN_REASONS)
    reason = pl.when(is_plain).then(pl.col("reason").cast(pl.String)).otherwise(pl.lit("place"))
    explanation = reason.replace({**REASONS, "place": "because of where it lies"})
    return records.fates().select("row", "species", "fate", reason=reason, explanation=explanation)


def shared_scores(table: pl.DataFrame, decimals: int = SCORE_DECIMALS) -> pl.DataFrame:
    return table.with_columns(pl.selectors.float().round(decimals))


def shared_areas(table: pl.DataFrame) -> pl.DataFrame:
    """Gaps in the layers, period by period, would say where the ground is that has them."""
    table = table.drop(pl.selectors.starts_with(_PLACES), "with_values_km2", strict=False)
    return table.with_columns(pl.selectors.float().exclude("year").round_sig_figs(AREA_DIGITS))


def shared_json(results: FinishedRun) -> dict[str, Any]:
    whole, species = anonymous(results).as_json(), {}
    for name, entry in whole["species"].items():
        species[name] = {key: entry[key] for key in _PLAIN_RESULTS if key in entry}
        for keys, rounding in (
            (_SCORES, lambda value: round(value, SCORE_DECIMALS)),
            (("importance",), lambda value: round(value, 0)),
            (_AREAS, _coarse),
        ):
            species[name] |= {key: _rounded(entry[key], rounding) for key in keys if key in entry}
    return {
        "format_version": whole["format_version"],
        "places_hidden": True,
        "notices": [],
        "species": species,
    }


def _coarse(area: float) -> float:
    return float(f"{area:.{AREA_DIGITS}g}")


def _rounded(value: Any, rounding: Callable[[float], float]) -> Any:
    if isinstance(value, dict):
        return {
            key: _rounded(item, rounding)
            for key, item in value.items()
            if not key.startswith(_PLACES)
        }
    if isinstance(value, tuple | list):
        return [_rounded(item, rounding) for item in value]
    return rounding(value) if isinstance(value, float) else value


def anonymous(results: FinishedRun) -> FinishedRun:
    """A copy to write sentences from: no file, region or group is named, and no message quoted."""
    study = results.study.with_paths(lambda _: Path("a supplied file"))
    report = study.report.model_copy(update={"hide_places": True, "observer_names": False})
    study = study.model_copy(update={"report": report})
    species = {name: _anonymous_species(one, study) for name, one in results.species.items()}
    return replace(results, study=study, species=species, notices=[], caveats=[])


def _anonymous_species(result: SpeciesResult, study: Study) -> SpeciesResult:
    findings = shared_findings(result.findings)
    if result.modelled:
        return replace(result, findings=findings, modelled=_anonymous_model(result.modelled, study))
    reason = "the reason is withheld, as it could name a place"
    if result.presences < LEAST_SITES:
        reason = f"it has fewer than {LEAST_SITES} occupied sites"
    return replace(result, findings=findings, reason=reason)


def _anonymous_model(modelled: Modelled, study: Study) -> Modelled:
    def unnamed(area: Area) -> Area:
        return replace(area, description=study.area.chosen.in_general)

    setup, fit, extent = modelled.setup, modelled.fit, modelled.extent
    if extent:
        extent = replace(extent, reach=replace(extent.reach, area=unnamed(extent.reach.area)))
    # In full, the counts would be those of the cells of the hull.
    setup = replace(
        setup,
        group="similar species" if setup.group else "",
        group_sites=int(_coarse(setup.group_sites)),
        area=unnamed(setup.area) if setup.area else None,
    )
    fit = replace(fit, background_rows=int(_coarse(fit.background_rows)))
    return replace(modelled, setup=setup, fit=fit, extent=extent, notes=())
