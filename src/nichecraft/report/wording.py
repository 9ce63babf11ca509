"""Results in plain sentences."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nichecraft.diagnostics import Finding
from nichecraft.errors import listing
from nichecraft.fitting.catalogue import entry_for, is_listed
from nichecraft.fitting.corrections import THINNING
from nichecraft.fitting.null_model import NullTest
from nichecraft.messages import Message, joined
from nichecraft.models.occupancy.detection import Detection
from nichecraft.phrases import counted, in_words
from nichecraft.predictors.titles import Titles
from nichecraft.report import future_caveats, futures, ranges
from nichecraft.report.concerns import by_cost, caveat, concerns
from nichecraft.results.finished import FEW_SITES, FinishedRun
from nichecraft.sampling.bias import BiasMethod
from nichecraft.scale import SCALE_WORDS, scales_in_words
from nichecraft.stages.analysis import Modelled
from nichecraft.stages.read.inputs import Inputs, describe_set_aside

_FEW_FOUND = 5
_RULES = {
    "joint": "Joint model of the group",
    "network": "Neural network",
    "mean": "Ensemble: mean",
    "median": "Ensemble: median",
    "meanw": "Ensemble: weighted mean",
    "meansup": "Ensemble: mean of the best",
    "meanthr": "Ensemble: mean above thresholds",
}
THRESHOLD_RULES = {
    "max_sens_spec": "maximises sensitivity plus specificity",
    "equal_sens_spec": "makes sensitivity and specificity equal",
    "lpt": "keeps every training presence",
    "p10": "leaves out the lowest tenth of the training presences",
    "sensitivity": "keeps the chosen share of the training presences",
    "max_sorensen": "maximises the Sørensen index",
    "max_jaccard": "maximises the Jaccard index",
    "max_fpb": "maximises the FPB index",
    "cumulative_1": "lies at 1% of Maxent's cumulative output",
    "cumulative_5": "lies at 5% of Maxent's cumulative output",
    "cumulative_10": "lies at 10% of Maxent's cumulative output",
    "balance": "balances omission against predicted area",
    "entropy": "keeps the entropy of Maxent's distribution",
}


def title_of(model: str) -> str:
    return entry_for(model).title if is_listed(model) else _RULES.get(model, model)


def correction_title(method: str) -> str:
    return method if method == THINNING else BiasMethod.called(method).title


def site_noun(inputs: Inputs) -> str:
    return "cell" if inputs.predictors else "site"


def verdict(modelled: Modelled) -> str:
    if modelled.fails_null_test:
        return "not clearly better than chance"
    return next(
        word
        for least, word in ((0.85, "very good"), (0.75, "good"), (0.65, "fair"), (0, "weak"))
        if modelled.scores["auc"] >= least
    )


def headline(modelled: Modelled) -> str:
    return f"AUC {modelled.scores['auc']:.2f}, {verdict(modelled)}"


def notes(results: FinishedRun) -> list[str]:
    """What the opening leaves out about the whole study."""
    most = results.study.report.most_species
    found = _of_surveys(list(results.modelled.values())) if len(results.modelled) > 1 else []
    found.append(of_records(results.inputs, results.study.report.hide_places))
    if len(results.modelled) > most:
        found.append(
            Message(
                "species_unlisted",
                "This page has room for {most} (`report.most_species`); results.json has them all.",
                most=counted(most, "species"),
            )
        )
    return found


def against_chance(modelled: Modelled) -> str:
    """To follow "the model"."""
    if (null := modelled.checks.null_test) is None:
        return "was not tested against chance"
    if null.ranks_backwards:
        return "ranks held-out places no better than a coin would"
    p = f"(p = {null.p_value:.2g})"
    if not null.is_passed:
        if null.keeps_clustering:
            return (
                f"does not beat chance: records as clustered often fit unrelated layers as well {p}"
            )
        return f"does not beat chance: the records often fit shuffled predictors as well {p}"
    if null.keeps_clustering:
        return f"beats chance {p}"
    return f"beats chance {p}, in a test that could not allow for any clustering of the records"


def truncation(ends: Sequence[str], titles: Titles) -> str:
    """`ends` are such as "high bio1"."""
    extremes = {"low": "lowest", "high": "highest"}
    sides = (end.split(" ", 1) for end in ends)
    where = in_words(f"the {extremes[side]} {titles[name]}" for side, name in sides)
    where = where or "one end of an important predictor"
    return (
        f"The response is still high at {where}, so the niche is truncated: the records do not "
        "show where it ends, and the map is a guess wherever conditions go beyond those sampled."
    )


def compared_with(results: FinishedRun, name: str) -> str:
    if results.has_histories(name):
        return "a site where no visit found the species"
    if results.species[name].absences:
        return "a surveyed absence"
    if results.modelled[name].setup.group:
        return "a place where other species of its group were recorded"
    if results.study.background:
        return "a background place"
    return "a random place in the calibration area"


def of_records(inputs: Inputs, hide_places: bool = False) -> str:
    records = inputs.records
    if not records.counts():
        return f"All {counted(len(records), 'record')} could be used."
    text = f"Of {counted(len(records), 'record')}, {len(records.kept):,} could be used."
    if hide_places:
        return text
    return Message(
        "set_aside",
        "{text} The rest were set aside: {why}.",
        text=text,
        why=describe_set_aside(records),
    )


def of_detection(detection: Detection) -> str:
    return (
        f"It was found at {detection.naive_occupancy:.0%} of the sites, but one visit finds it "
        f"{detection.per_visit[0]:.0%} of the time where it lives, so it occupies an estimated "
        f"{detection.occupancy[0]:.0%} of them (95% interval {detection.occupancy[1]:.0%} to "
        f"{detection.occupancy[2]:.0%})."
    )


def of_species(results: FinishedRun, name: str) -> str:
    """Two paragraphs, on a line each."""
    return f"{' '.join(opening(results, name))}\n{details(results, name)}"


def opening(results: FinishedRun, name: str) -> list[str]:
    """Three sentences: what was found, how well it tested, and what drives it or lies ahead."""
    result, modelled = results.species[name], results.modelled[name]
    sites = counted(result.presences, f"occupied {site_noun(results.inputs)}")
    if results.has_histories(name):
        units = counted(result.records + result.absences, "site")
        sites = f"repeat visits to {units}, counting each once a season"
    elif result.absences:
        sites += f" and {counted(result.absences, 'absence')}"
    found = ", and ".join(
        filter(None, [f"{name} was modelled from {sites}", ranges.of_range(results, name)])
    )
    scores = modelled.scores
    ability = f"is {verdict(modelled)} at ranking places, "
    ability += "and " if modelled.beats_chance and verdict(modelled) != "weak" else "but "
    if modelled.fails_null_test:
        ability = ""
    tested = (
        f"On records that it had not seen, the model {ability}{against_chance(modelled)}; its area "
        f"under the curve (AUC) is {scores['auc']:.2f}, with a 95% interval of "
        f"{scores['auc_low']:.2f} to {scores['auc_high']:.2f}."
    )
    return [f"{found}.", tested, _further_sentences(results, name)[0]]


def _further_sentences(results: FinishedRun, name: str) -> list[str]:
    """The one that matters most comes first."""
    modelled, sentences = results.modelled[name], []
    if results.species[name].presences < FEW_SITES:
        sentences.append(
            "With so few records, use the map to plan surveys, not to draw conclusions."
        )
    if outlook := futures.sentence(results, name):
        sentences.append(outlook)
    if trend := ranges.of_trend(results, name):
        sentences.append(trend)
    if modelled.detection:
        sentences.append(of_detection(modelled.detection))
    importance = Counter(modelled.responses.importance[modelled.final_model])
    if leading := [pair for pair in importance.most_common(3) if pair[1] >= 10]:
        titles = in_words(str(results.titles[predictor]) for predictor, _ in leading)
        shares = in_words(f"{share:.0f}%" for _, share in leading)
        return [*sentences, f"The model relies most on {titles}, with {shares} of the importance."]
    return [*sentences, "No predictor has as much as a tenth of the importance."]


def details(results: FinishedRun, name: str) -> str:
    """What the opening leaves out."""
    modelled = results.modelled[name]
    sentences = [
        f"The final model is “{title_of(modelled.final_model)}”, and it gives the "
        f"{SCALE_WORDS[modelled.scale].noun}.",
        f"It was tested on {modelled.validation.folds.partition.description}, where it ranked a "
        f"held-out presence above {compared_with(results, name)} {modelled.scores['auc']:.0%} of "
        "the time, which is what AUC measures.",
    ]
    if modelled.setup.group:
        sentences.append("That is a harder test than the usual one against random places.")
    if surveyed := modelled.fit.survey_metrics.get(modelled.final_model):
        sentences.append(f"On the independent survey its AUC is {surveyed['auc']:.2f}.")
    if (fitted := modelled.validation.fitted_survey) and fitted.by_source:
        records, survey, both = (scores["auc"] for scores in fitted.by_source.values())
        sentences.append(
            f"A survey of {counted(fitted.sites, 'site')} was fitted too. Where those were held "
            f"out, the AUC is {records:.2f} from the records alone, {survey:.2f} from the survey "
            f"alone and {both:.2f} from both."
        )
    sentences += [*_further_sentences(results, name)[1:], *ranges.beside_range(results, name)]
    return " ".join(sentences)


def _how_many_beat_chance(tests: Sequence[NullTest]) -> str:
    passed = sum(test.is_passed for test in tests)
    count = "all" if passed == len(tests) else f"{passed:,}" if passed else "none"
    if all(test.keeps_clustering for test in tests):
        return f"Allowing for the records' clustering, {count} of them beat chance."
    return f"In a test that could not allow for the records' clustering, {count} beat chance."


def of_study(results: FinishedRun) -> list[str]:
    """The sentences that open the report."""
    modelled = results.modelled
    if len(modelled) == 1:
        return opening(results, *modelled)
    if not modelled:
        return ["No species could be modelled."]
    count = f"{len(modelled):,} of {len(results.species):,}"
    if len(modelled) == len(results.species):
        count = f"all {len(modelled):,}"
    scales = scales_in_words(one.scale for one in modelled.values())
    aucs = [one.scores["auc"] for one in modelled.values()]
    sentences = [
        f"Models were fitted for {count} species, and give {scales}.",
        "On records that they had not seen, the median area under the curve (AUC) is "
        f"{np.median(aucs):.2f} ({min(aucs):.2f} to {max(aucs):.2f}), where a coin scores 0.5 and "
        "a perfect model 1.",
    ]
    if tests := [one.checks.null_test for one in modelled.values() if one.checks.null_test]:
        sentences.append(_how_many_beat_chance(tests))
    return sentences


def _of_surveys(modelled: Sequence[Modelled]) -> list[str]:
    aucs = [
        one.fit.survey_metrics[one.final_model]["auc"] for one in modelled if one.fit.survey_metrics
    ]
    scored = f"On the independent survey, the median AUC is {np.median(aucs):.2f}." if aucs else ""
    return list(filter(None, [scored, _of_fitted_surveys(modelled)]))


def _of_fitted_surveys(modelled: Sequence[Modelled]) -> str:
    aucs = [
        [scores["auc"] for scores in fitted.by_source.values()]
        for one in modelled
        if (fitted := one.validation.fitted_survey) and fitted.by_source
    ]
    if not aucs:
        return ""
    records, survey, both = np.mean(aucs, axis=0)
    return (
        f"At held-out sites of the fitted survey, the mean AUC is {records:.2f} from the records "
        f"alone, {survey:.2f} from the survey alone and {both:.2f} from both."
    )


def tally(findings: Sequence[Finding]) -> str:
    """Findings that share a cause count once."""
    levels = Counter(concern.level for concern in concerns(findings))
    parts = [
        counted(levels[level], level) if levels[level] else f"no {level}s"
        for level in ("problem", "caution")
    ]
    if skipped := sum(not finding.ran for finding in findings):
        return f"{in_words(parts)}; {counted(skipped, 'check')} lacked data"
    return in_words(parts)


def of_audit(findings: dict[str, tuple[Finding, ...]]) -> str:
    troubled = [
        name for name, found in findings.items() if any(one.level == "problem" for one in found)
    ]
    if len(findings) > 1:
        return (
            f"The records of {len(troubled):,} of {len(findings):,} species have a problem to "
            "deal with before a map can be trusted."
        )
    (found,) = findings.values()
    problems = joined(one.message for one in found if one.level == "problem")
    outcome = problems or "Nothing that was checked rules out a map."
    return joined([f"The audit found {tally(found)}.", outcome])


def caveats(results: FinishedRun) -> list[str]:
    """What anyone who quotes a score or uses a map has to know, the costliest first."""
    modelled, study = results.modelled, results.study
    found: list[str] = []

    def about(cause: str, names: list[str], sentence: str) -> None:
        if names:
            who = "" if len(names) == len(modelled) else f"This concerns {listing(names, 4)}."
            found.append(caveat(cause, joined([sentence, who])))

    without_group: dict[str, list[str]] = {}
    for name, one in modelled.items():
        if not one.setup.group and not results.species[name].absences:
            without_group.setdefault(one.setup.why_no_group, []).append(name)
    for why, names in without_group.items():
        ending = Message(
            "no_group",
            "Records of similar species (`target_group=FILE`) would tell the two apart, and GBIF "
            "can count them for you (`gbif.for=RECORDS`).",
        )
        if why:
            ending = Message(
                "group_unusable", "No target group could tell the two apart: {why}.", why=why
            )
        corrected = [
            name for name in names if BiasMethod.called(modelled[name].correction.method).corrects
        ]
        surveyed = [
            name
            for name in names
            if name not in corrected and modelled[name].validation.fitted_survey
        ]
        uncorrected = [name for name in names if name not in corrected + surveyed]
        for some, state in (
            (uncorrected, "Sampling effort is unknown, so the scores and maps include it"),
            (surveyed, "The fitted survey only partly corrects the maps for sampling effort"),
            (corrected, "The models are corrected for sampling effort, but the scores are not"),
        ):
            mixed = f"{state}: they reflect where people looked as well as where the species lives."
            about("bias", some, joined([mixed, ending]))
    about(
        "sample_size",
        [name for name in modelled if results.species[name].presences < FEW_SITES],
        f"With fewer than {FEW_SITES} occupied {site_noun(results.inputs)}s, scores are mostly "
        "noise, and a map is only an aid to survey planning.",
    )
    why = ""
    if not results.inputs.sample.has_places:
        why = " because the tables have no coordinates, or one lacks a tenth of them or more"
    about(
        "folds",
        [name for name, one in modelled.items() if not one.validation.folds.partition.is_spatial],
        f"The folds are random{why}. Near neighbours then test each other, which flatters "
        "the scores.",
    )
    if study.survey is not None:
        about(
            "scores",
            [name for name, one in modelled.items() if not one.fit.survey_metrics],
            "There is no survey score where the survey lacks presences or absences.",
        )
    about(
        "sample_size",
        [
            name
            for name, one in modelled.items()
            if (fitted := one.validation.fitted_survey) and fitted.presences < _FEW_FOUND
        ],
        f"Where the fitted survey found a species at under {_FEW_FOUND} sites, its probabilities "
        "may be several times too high or too low, and scores on that survey are mostly noise.",
    )
    truncated = {
        name: one.responses.truncated for name, one in modelled.items() if one.responses.truncated
    }
    ends = next(iter(truncated.values())) if len(truncated) == 1 else ()
    about("extrapolation", list(truncated), truncation(ends, results.titles))
    of_scenarios = [*ranges.omissions(results), *future_caveats.caveats(results)]
    if study.has_scenarios and study.constraint != "none":
        of_scenarios.append(
            "The spatial constraint ties the scenarios' maps to today's records, so they "
            "understate any shift."
        )
    found += [caveat("scenarios", text) for text in of_scenarios]
    if study.maps.richness and results.maps:
        found += filter(None, [ranges.left_out_of_richness(results)])
    if len(study.models) > 1 and not study.final_model and not study.ensemble.rules:
        about(
            "scores",
            list(modelled),
            "The final model is the one with the best held-out AUC, so its score is a "
            "little optimistic.",
        )
    return by_cost(found)
