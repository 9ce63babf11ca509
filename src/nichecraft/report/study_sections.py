"""The tables and sections that set the species side by side."""

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from nichecraft.diagnostics.finding import LEVELS, Finding, Topic
from nichecraft.figures import Plot, Series
from nichecraft.messages import joined
from nichecraft.report import ranges, wording
from nichecraft.report.parts import Figures, Section, Table, as_score
from nichecraft.report.species_scores import with_interval
from nichecraft.results.finished import FinishedRun
from nichecraft.scale import SCALE_WORDS


def overview(results: FinishedRun) -> Table:
    return Table.of([_overview_of(results, name) for name in results.modelled])


def _overview_of(results: FinishedRun, name: str) -> dict[str, object]:
    modelled = results.modelled[name]
    scores, surveyed = modelled.scores, modelled.fit.survey_metrics.get(modelled.final_model)
    importance = modelled.responses.importance[modelled.final_model]
    row: dict[str, object] = {
        "Species": name,
        f"{wording.site_noun(results.inputs).capitalize()}s": results.species[name].presences,
        "AUC (95%)": with_interval(scores, "auc"),
    }
    if results.inputs.survey is not None:
        row["Survey AUC"] = with_interval(surveyed, "auc") if surveyed else as_score(np.nan)
    if results.inputs.fitted_survey is not None:
        by_source = fitted.by_source if (fitted := modelled.validation.fitted_survey) else {}
        row["Fitted survey AUC: records, survey, both"] = Figures(
            ", ".join(as_score(one["auc"]) for one in by_source.values()) or "–"
        )
    if len({one.scale for one in results.modelled.values()}) > 1:
        row["Scale"] = SCALE_WORDS[modelled.scale].noun
    if modelled.checks.null_test:
        answer = "yes" if modelled.beats_chance else "no"
        row["Beats chance (p)"] = Figures(f"{answer} ({modelled.checks.null_test.p_value:.3f})")
    row["Verdict"] = "–" if modelled.fails_null_test else wording.verdict(modelled)
    if results.maps:
        row["Range, km² (95%)"] = Figures(ranges.range_cell(results, name))
    return row | {
        "Correction": wording.correction_title(modelled.correction.method),
        "Main predictor": results.titles.label(max(importance, key=importance.__getitem__)),
        "Audit": _worst(results.species[name].findings),
    }


def audit_overview(findings: dict[str, tuple[Finding, ...]]) -> Table:
    topics = get_args(Topic)
    rows = [
        [name, *(_worst([one for one in found if one.topic == topic]) for topic in topics)]
        for name, found in findings.items()
    ]
    return Table(["Species", *(topic.replace("_", " ").capitalize() for topic in topics)], rows)


def _worst(findings: Sequence[Finding]) -> str:
    return max((one.level for one in findings if one.ran), key=LEVELS.index, default="not checked")


def left_out(results: FinishedRun) -> Table:
    rows = [
        [one.name, one.records, joined([f"{one.status}:", one.reason or ""])]
        for one in results.species.values()
        if one.status != "ok"
    ]
    return Table(["Not modelled", "Records", "Why"], rows)


def corrections_section(results: FinishedRun) -> Iterator[Section]:
    compared = {
        name: one.correction.comparison
        for name, one in results.modelled.items()
        if one.correction.comparison
    }
    if not compared:
        return
    points: dict[str, list[tuple[float, float]]] = {}
    for one in compared.values():
        for method, gain in one.gains.items():
            points.setdefault(wording.correction_title(method), []).append((one.prevalence, gain))
    methods = list(dict.fromkeys(method for one in compared.values() for method in one.auc))
    arrays = {method: np.array(pairs) for method, pairs in points.items()}
    series = tuple(Series("points", xy[:, 0], xy[:, 1], method) for method, xy in arrays.items())
    caption = "Each correction's gain over random background, species by species."
    figures = [Plot(caption, "Prevalence", "Gain in AUC", series)] if series else []
    rows = []
    for name, one in compared.items():
        aucs = {
            wording.correction_title(method).capitalize(): as_score(one.auc.get(method, np.nan))
            for method in methods
        }
        chosen = one.chosen and wording.correction_title(one.chosen)
        rows.append(
            {"Species": name, "Prevalence": as_score(one.prevalence), **aucs, "Chosen": chosen}
        )
    table = Table.of(rows, "AUC under each correction, on one test set")
    text = list(dict.fromkeys(one.note for one in compared.values() if not one.chosen))
    if any(one.chosen for one in compared.values()):
        text.append(
            "About half of the survey's blocks picked each species' correction. These "
            "scores, and those reported for the survey, are from the other half."
        )
    shown, folded = ([table], []) if len(rows) <= 12 else ([], [table])
    yield Section("Corrections compared", text, shown, figures, more=folded, anchor="corrections")
