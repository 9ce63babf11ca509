"""What a run did, in sentences that serve both a paper's methods and the ODMAP protocol.

To add a step, write a function from a `Run` to its sentences, empty if the step was not taken, and
put it in `PARAGRAPHS`. `run.cite` gives a citation, and adds the work to the references. Put it in
`SHAREABLE` too if it says nothing that points to a place.
"""

from collections.abc import Callable

from nichecraft.report.methods import (
    background,
    detection,
    maps,
    models,
    periods,
    predictors,
    probability,
    records,
    validation,
)
from nichecraft.report.methods.run import Run, sentences
from nichecraft.report.parts import Section
from nichecraft.results.finished import FinishedRun

PARAGRAPHS: tuple[tuple[Callable[[Run], str], ...], ...] = (
    (
        records.species,
        records.filters,
        records.coordinate_tests,
        records.outlier_tests,
        records.fates,
        records.moved,
        detection.visits,
        records.sample_size,
        records.audit_topics,
        records.thinning,
        records.position,
    ),
    (
        predictors.supplied,
        periods.matching,
        predictors.screening,
        predictors.constraint,
        background.area_drawn,
        background.target_group,
        background.points,
        periods.background_periods,
        background.correction,
        background.smoothing,
        background.corrections_compared,
    ),
    (
        models.fitted,
        models.envelopes,
        models.default_ensemble,
        models.tuned,
        models.ensemble_rules,
        detection.occupancy,
        models.final_model,
        probability.calibration,
        probability.survey_data,
        probability.fitted_survey,
    ),
    (
        validation.fold_scheme,
        validation.repeated_in_folds,
        validation.scoring,
        probability.scoring,
        detection.scoring,
        validation.intervals,
        validation.precise_testing,
        validation.chance_test,
        validation.survey,
        validation.held_out_ranges,
        validation.permutation,
        validation.threshold_rule,
        maps.projection,
        maps.range_size,
        maps.through_time,
        maps.change_measured,
        maps.sampling_error,
        maps.consensus,
        maps.variance,
        maps.zones,
        maps.transfers,
        maps.novelty,
        maps.spread,
        maps.overprediction,
        maps.richness,
        maps.next_sites,
    ),
)
SHAREABLE = {
    records.species, records.filters, records.coordinate_tests, records.outlier_tests,
    records.fates, records.sample_size, records.audit_topics, records.thinning, records.position,
    predictors.supplied, predictors.screening, predictors.constraint,
    periods.matching, periods.background_periods,
    background.area_drawn, background.target_group, background.points, background.correction,
    background.smoothing, background.corrections_compared,
    models.fitted, models.envelopes, models.default_ensemble, models.tuned, models.ensemble_rules,
    models.final_model, detection.visits, detection.occupancy, detection.scoring,
    validation.fold_scheme, validation.repeated_in_folds, validation.scoring, validation.intervals,
    validation.precise_testing, validation.chance_test, validation.survey, validation.permutation,
    validation.threshold_rule,
    probability.calibration, probability.survey_data, probability.fitted_survey,
    probability.scoring,
    maps.projection, maps.range_size, maps.change_measured, maps.transfers, maps.novelty,
    maps.through_time, maps.sampling_error, maps.consensus, maps.variance,
    maps.spread, maps.overprediction, maps.richness, maps.next_sites,
}  # fmt: skip


def paragraphs(run: Run) -> list[str]:
    return [
        sentences(*(step(run) for step in steps if step in SHAREABLE or not run.hides_places))
        for steps in PARAGRAPHS
    ]


def methods_section(results: FinishedRun) -> Section:
    run = Run.of(results)
    advice = "Text to adapt for a paper. Add any source of records or layers that it lacks."
    if len(run.species) > 1 and not run.hides_places:
        advice += " Where species differ, results.json has the choices for each."
    text = paragraphs(run)
    text[-1] += (
        f" The study is described under the ODMAP protocol {run.cite('Zurell et al. 2020')}."
    )
    return Section("Methods", [advice, *text], references=run.cite.references(), anchor="methods")
