"""The section of a species' chapter that gives its scores."""

import numpy as np

from nichecraft.errors import listing
from nichecraft.figures import Plot, Series
from nichecraft.report import wording
from nichecraft.report.colours import GREY
from nichecraft.report.parts import Figures, Section, Table, score
from nichecraft.report.wording import title_of
from nichecraft.study.results import Results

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


def _score_row(label: str, scores: dict[str, float]) -> list[object]:
    interval = Figures(f"{scores['auc_low']:.2f}–{scores['auc_high']:.2f}")
    return [
        label,
        score(scores["auc"]),
        interval,
        *(score(scores[key]) for key in ("auc_prg", "cor", "boyce", "tss")),
    ]


def score_table(
    rows: dict[str, dict[str, float]], caption: str, marked: int | None = None
) -> Table:
    header = ["Model", "AUC", "95% interval", "AUC-PRG", "COR", "Boyce", "TSS"]
    return Table(
        header,
        [_score_row(label, scores) for label, scores in rows.items()],
        caption,
        marked if len(rows) > 1 else None,
    )


def scores_section(results: Results, name: str) -> Section:
    modelled = results.modelled[name]
    final, text, figures = modelled.final_model, [], []
    marked = list(modelled.metrics).index(final)
    held_out = {title_of(model): scores for model, scores in modelled.metrics.items()}
    if "constraint" in modelled.without:
        held_out[f"{title_of(final)}, without the spatial constraint"] = modelled.without[
            "constraint"
        ]
    caption = (
        f"Held-out scores, pooled over the folds, against {wording.compared_with(results, name)}. "
        "Chance is 0.5 for AUC and 0 for the others; the best is 1. TSS uses each training "
        "fold's own threshold."
    )
    tables = [score_table(held_out, caption, marked)]
    if modelled.survey_metrics:
        surveyed = {title_of(model): scores for model, scores in modelled.survey_metrics.items()}
        tables.append(score_table(surveyed, "Scores on the independent survey.", marked))
    if null := modelled.null_test:
        text.append(
            f"Of {len(null.null)} species with no preferences and as many records, "
            f"{int((null.null >= null.observed).sum())} scored as well as this one with "
            f"{title_of(null.model)} (p = {null.p_value:.2g})."
        )
        counts, edges = np.histogram(null.null, np.linspace(0, 1, 26))
        series = (
            Series("bars", edges[1:] - 0.02, counts, "no preferences", colour=GREY),
            Series("line", np.full(2, null.observed), np.array([0, counts.max()]), "this species"),
        )
        figures.append(Plot("The null test.", "Held-out AUC", "Species", series))
    rows = [
        [title_of(model), *(score(scores[key]) for key in _AT_THRESHOLD)]
        for model, scores in modelled.metrics.items()
    ]
    rules = [[rule, Figures(f"{value:.3g}")] for rule, value in modelled.thresholds[final].items()]
    more = [
        Table(["Model", *_AT_THRESHOLD.values()], rows, "Held-out scores at the threshold"),
        Table(["Rule", "Threshold"], rules, "The threshold under each rule"),
    ]
    for model, details in modelled.details.items():
        if shared := details.get("joint_species"):
            text.append(
                f"One member is a joint model, which learned from {shared:,} species at once."
            )
        if tuned := details.get("tuned"):
            text.append(
                f"Tuning chose {listing(f'{key} {value}' for key, value in tuned.items())} "
                f"for {title_of(model)}."
            )
            trials = details["trials"]
            more.append(
                Table(
                    list(trials[0]),
                    [list(trial.values()) for trial in trials],
                    f"Tuning of {title_of(model)}",
                )
            )
        if weights := details.get("weights"):
            rows = [
                [title_of(member), Figures(f"{weight:.1%}")] for member, weight in weights.items()
            ]
            more.append(Table(["Member", "Weight"], rows, f"Members of {title_of(model)}"))
    return Section("Scores", text, tables, figures, more=more)
