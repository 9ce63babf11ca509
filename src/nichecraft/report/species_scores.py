"""The section of a species' chapter that gives its scores."""

import numpy as np

from nichecraft.figures import Plot, Series
from nichecraft.figures.colours import GREY
from nichecraft.fitting.null_model import NullTest
from nichecraft.phrases import counted, in_words
from nichecraft.report import wording
from nichecraft.report.methods import models
from nichecraft.report.parts import Figures, Section, Table, as_score
from nichecraft.report.wording import title_of
from nichecraft.results.finished import FinishedRun
from nichecraft.scale import SCALE_WORDS

_MAIN = {"auc": "AUC", "auc_prg": "AUC-PRG", "cor": "COR", "boyce": "Boyce", "tss": "TSS"}
_AT_THRESHOLD = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "kappa": "Kappa",
    "mcc": "MCC",
    "sorensen": "Sørensen",
    "jaccard": "Jaccard",
    "omission_lpt": "Omission, lowest presence",
    "omission_p10": "Omission, 10th percentile",
}


def with_interval(scores: dict[str, float], key: str, form: str = "z.2f") -> Figures:
    score, low, high = (as_score(scores[f"{key}{end}"], form) for end in ("", "_low", "_high"))
    return score if np.isnan(scores[f"{key}_low"]) else Figures(f"{score} ({low} to {high})")


def score_table(
    rows: dict[str, dict[str, float]], caption: str, marked: int | None = None
) -> Table:
    keys = [key for key in _MAIN if all(key in scores for scores in rows.values())]
    return Table(
        ["Model", *(_MAIN[key] for key in keys)],
        [[label, *(with_interval(scores, key) for key in keys)] for label, scores in rows.items()],
        caption,
        marked if len(rows) > 1 else None,
    )


def null_test_sentence(null: NullTest) -> str:
    how = f"score of “{title_of(null.model)}”" if null.model else "link between records and layers"
    times = counted(len(null.null), "time")
    trial = (
        f"the layers were shifted beneath the records {times}, which keeps their clustering and "
        "the effort"
    )
    if not null.keeps_clustering:
        trial = (
            f"the predictors' values were shuffled among the sites {times}, which cannot allow "
            "for clustering"
        )
    text = (
        f"To see what chance can do, {trial}. The real {how} was matched in "
        f"{null.as_strong or 'none'} of those trials"
    )
    if null.ranks_backwards:
        text += ". But the model's held-out AUC is not above 0.5, so it fails the test (p = 1)."
    else:
        text += f" (p = {null.p_value:.2g}). A model beats chance if p is 0.05 or less."
    return text


def _null_test_plot(null: NullTest) -> Plot:
    measure = "Held-out AUC" if null.model else "Strength of association"
    counts, edges = np.histogram(null.null, np.linspace(0, max(*null.null, null.observed, 1), 26))
    series = (
        Series("bars", (edges[1:] + edges[:-1]) / 2, counts, "by chance", colour=GREY),
        Series("line", np.full(2, null.observed), np.array([0, counts.max()]), "observed"),
    )
    caption = "The null test: the result on the real layers, beside those that chance gives."
    return Plot(caption, measure, "Trials", series, name="null_test")


def main_score_tables(results: FinishedRun, name: str) -> list[Table]:
    modelled = results.modelled[name]
    final = modelled.final_model
    marked = list(modelled.validation.metrics).index(final)
    held_out = {title_of(model): scores for model, scores in modelled.validation.metrics.items()}
    if unconstrained := modelled.checks.without.get("constraint"):
        title = title_of(final)
        if records_alone := modelled.checks.without.get("survey"):
            title += " from the records alone"
            held_out[title] = records_alone
        held_out[f"{title}, without the spatial constraint"] = unconstrained
    caption = (
        f"Scores on held-out presences, each set against {wording.compared_with(results, name)}, "
        "and pooled over the folds. In brackets are 95% intervals. A coin scores 0.5 for AUC and 0 "
        "for the others, and the best is 1. AUC-PRG stresses the best-ranked places. COR is the "
        "correlation with presence, which is always low where presences are few beside the rest. "
        "The Boyce index shows whether presences grow commoner as the prediction rises. The true "
        "skill statistic (TSS) scores the range, at each training fold's own threshold."
    )
    tables = [score_table(held_out, caption, marked)]
    if modelled.fit.survey_metrics:
        surveyed = {
            title_of(model): scores for model, scores in modelled.fit.survey_metrics.items()
        }
        tables.append(score_table(surveyed, "Scores on the independent survey.", marked))
    return tables


def scores_section(results: FinishedRun, name: str) -> Section:
    modelled, tables = results.modelled[name], main_score_tables(results, name)
    final, text, figures = modelled.final_model, [], []
    if modelled.checks.null_test:
        text.append(null_test_sentence(modelled.checks.null_test))
        figures.append(_null_test_plot(modelled.checks.null_test))
    rows = [
        [title_of(model), *(with_interval(scores, key) for key in _AT_THRESHOLD)]
        for model, scores in modelled.validation.metrics.items()
    ]
    rules = [
        [wording.THRESHOLD_RULES[rule], Figures(f"{value:.3g}")]
        for rule, value in modelled.fit.thresholds[final].items()
    ]
    noun = SCALE_WORDS[modelled.scale].noun
    more = [
        Table(["Model", *_AT_THRESHOLD.values()], rows, "Held-out scores at the threshold"),
        Table(["The threshold that", noun.capitalize()], rules, "The threshold under each rule"),
    ]
    for model, details in modelled.fit.details.items():
        if shared := details.get("joint_species"):
            text.append(
                f"One member is a joint model, which learned from {shared:,} species at once."
            )
        if tuned := details.get("tuned"):
            chosen = in_words(models.parameter(key, value) for key, value in tuned.items())
            text.append(f"For {models.untuned_name(model)}, tuning chose {chosen}.")
            trials = [
                {models.heading(key): models.written(key, value) for key, value in trial.items()}
                for trial in details["trials"]
            ]
            more.append(Table.of(trials, f"The settings tried for {models.untuned_name(model)}"))
        if weights := details.get("weights"):
            rows = [
                [title_of(member), Figures(f"{weight:.1%}")] for member, weight in weights.items()
            ]
            more.append(Table(["Member", "Weight"], rows, f"The members of “{title_of(model)}”"))
    return Section("Scores", text, tables, figures, more=more)
