"""How the models were scored and explained."""

from nichecraft.partitions.base import kilometres
from nichecraft.partitions.choice import maker_of
from nichecraft.partitions.settings import PartitionMethod
from nichecraft.phrases import in_words
from nichecraft.report import wording
from nichecraft.report.methods.probability import scales
from nichecraft.report.methods.run import Phrase, Run, among, as_percent, span

_THRESHOLD_SOURCES = {
    "max_sens_spec": ("Liu et al. 2013",),
    "lpt": ("Pearson et al. 2007",),
}


def fold_scheme(run: Run) -> str:
    makers = (maker_of(one.validation.folds.partition, run.study.partition).name for one in run)
    return run.each(makers, _folds)


def _folds(run: Run, maker: str) -> str:
    partitions = [one.validation.folds.partition for one in run]
    how = PartitionMethod.called(maker)(run.study.partition).described(
        run.cite,
        description=among(one.description for one in partitions),
        distance=span((one.metres for one in partitions), kilometres),
    )
    rounds = span(len(one.validation.folds.auc) for one in run)
    return f"validation had {rounds} round{'' if rounds == '1' else 's'}, on {how}"


def repeated_in_folds(run: Run) -> str:
    study, learned = run.study, {key for one in run for key in one.fit.learned}
    details = {key for one in run for model in one.fit.details.values() for key in model}
    sampler = study.sampling.chosen
    repeated = {
        "thinning": "thinning" in learned,
        sampler.step: sampler.replaces_correction,
        "the estimation of effort": "group_sites" in learned and not sampler.replaces_correction,
        "the handling of imprecise records": "position" in learned,
        "the spatial constraint": study.constraint != "none",
        "tuning": "tuned" in details,
        "model fitting": True,
        "the weighting of members": "weights" in details,
        "calibration": any(one.validation.reliability for one in run) and not study.fit_survey,
        "the fitting of the survey": bool(study.fit_survey),
        "the setting of thresholds": True,
    }
    steps = in_words([step for step, was_taken in repeated.items() if was_taken])
    text = f"Each round repeated {steps} without its held-out data."
    fixed = {
        "the calibration area": any(one.setup.area for one in run),
        "the set of predictors": study.collinearity.chosen.reduces,
    }
    if before := [step for step, was_taken in fixed.items() if was_taken]:
        text += f" We fixed {in_words(before)} beforehand, for all rounds."
    return text


def scoring(run: Run) -> str:
    against = among(wording.compared_with(run.results, name) for name in run.species)
    return (
        "The pooled held-out predictions were scored by the area under the receiver operating "
        "characteristic curve (AUC), the area under the "
        f"precision-recall-gain curve {run.cite('Flach and Kull 2015')}, correlation, the "
        f"continuous Boyce index {run.cite('Hirzel et al. 2006')} and the true skill statistic "
        f"{run.cite('Allouche et al. 2006')}. AUC is here the chance that a presence outranks "
        f"{against}."
    )


def intervals(run: Run) -> str:
    groups = "blocks" if run.inputs.sample.has_places else "random groups of sites"
    if all(len(one.validation.folds.auc) == 1 for one in run):
        return (
            f"The scores' 95% intervals are from a jackknife over {groups} "
            f"{run.cite('Künsch 1989')}."
        )
    return (
        f"The scores' 95% intervals are from a jackknife over {groups} "
        f"{run.cite('Künsch 1989')}, whose variance we doubled, since held-out data also train the "
        f"other rounds {run.cite('Bates et al. 2024')}."
    )


def chance_test(run: Run) -> str:
    tests = [one.checks.null_test for one in run if one.checks.null_test]
    if not tests:
        return ""
    shifts = f"{len(tests[0].null):,}"
    null = f"{shifts} random reassignments of the predictors' values among the sites"
    if any(test.keeps_clustering for test in tests):
        null = (
            f"{shifts} random shifts of the predictors beneath the records "
            f"{run.cite('Lotwick and Silverman 1982', 'Mrkvička et al. 2021')}, which keep the "
            "records' clustering and the effort"
        )
    statistic = "the final model's held-out AUC"
    if tests[0].model is None:
        statistic = (
            "nichecraft's own measure of association, a score statistic for linear and quadratic "
            "responses in a logistic model that has a smooth spatial term"
        )
    passed = sum(test.is_passed for test in tests)
    outcome = f"{passed:,} of the {len(tests):,} species did"
    if len(tests) == 1:
        outcome = f"ours {'did' if passed else 'did not'}, with p = {tests[0].p_value:.2g}"
    return (
        f"We tested against chance with {null}. The statistic was {statistic}. A model beat chance "
        f"if p was at most 0.05 and its held-out AUC was above 0.5, and {outcome}."
    )


def precise_testing(run: Run) -> str:
    if not (filtered := run.where(one.validation.tested_on_precise for one in run)):
        return ""
    return filtered.say(
        "records whose uncertainty exceeded half a cell were left out of these scores "
        f"{run.cite('Moudrý et al. 2024')}"
    )


def survey(run: Run) -> str:
    if not run.study.survey or not (scored := run.where(one.fit.survey_metrics for one in run)):
        return ""
    return scored.say(
        "the final fit was also scored on the independent presences and absences in "
        f"{run.study.survey.name}"
    )


def held_out_ranges(run: Run) -> str:
    if not (tested := run.where(one.checks.ranges for one in run)):
        return ""
    names = in_words(sorted({score.name for one in tested for score in one.checks.ranges}))
    return tested.say(f"each range ({names}) was also held out in turn, to test transfer")


def permutation(run: Run) -> str:
    text = "A predictor's importance is the fall in held-out AUC when it is permuted."
    if any(one.responses.jackknife for one in run):
        text += " Models were also validated without each predictor, and with each alone."
    return text


def threshold_rule(run: Run) -> str:
    settings = run.study.threshold
    aim = wording.THRESHOLD_RULES[settings.rule]
    if settings.rule == "sensitivity":
        aim = f"keeps {as_percent(settings.sensitivity)} of the training presences"
    rule = run.cited(Phrase(aim, _THRESHOLD_SOURCES.get(settings.rule, ())))
    text = (
        f"The {scales(run)} was classed as presence from the threshold that {rule}, which was set "
        "on the training data"
    )
    if run.hides_places:  # it is the suitability of one record's cell
        return f"{text}."
    value = span(one.fit.thresholds[one.final_model][settings.rule] for one in run)
    return f"{text} and was {value} for the final model."
