"""The sections of a species' chapter: folds, scores, responses and what was chosen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nichecraft.errors import listing
from nichecraft.figures import Plot, Series
from nichecraft.report import wording
from nichecraft.report.colours import GREY
from nichecraft.report.drawing import number
from nichecraft.report.parts import Figures, Section, Table, score
from nichecraft.report.species_maps import Atlas
from nichecraft.report.wording import title_of
from nichecraft.study.results import Modelled, Results

_MOST_FOLDS_LISTED = 12
_MOST_CURVES = 8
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


def species_sections(results: Results, name: str) -> Iterator[Section]:
    modelled, atlas = results.modelled[name], Atlas(results, name)
    yield from atlas.sections()
    yield _folds(modelled, atlas)
    yield _scores(results, name)
    yield _responses(modelled)
    yield _importance(modelled)
    yield _effort(results, name, atlas)
    if modelled.ranges:
        yield _transfer(modelled)
    yield _predictors(results, modelled)


def _folds(modelled: Modelled, atlas: Atlas) -> Section:
    folds, search = modelled.folds, modelled.folds.partition.search
    text = (
        f"The records were divided by {folds.partition.description}. In each of {len(folds.auc)} rounds, "
        "one part was held out, and everything was learned again from the rest."
    )
    rows = [
        [number + 1, *counts, score(auc)]
        for number, (*counts, auc) in enumerate(
            zip(folds.presences, folds.others, folds.auc, strict=True)
        )
    ]
    table = Table(["Fold", "Presences", "Compared with", "AUC"], rows, "Each round's test rows")
    more = [table] * (len(rows) > _MOST_FOLDS_LISTED)
    if search:
        columns = [column.tolist() for column in search.columns.values()]
        more.append(
            Table(
                list(search.columns),
                list(zip(*columns, strict=True)),
                "The configurations that were compared",
                search.chosen,
            )
        )
    listed = [table.without_caption()] * (len(rows) <= _MOST_FOLDS_LISTED)
    return Section("Folds", [text, *modelled.notes], listed, atlas.folds(), more=more)


def _score_row(label: str, scores: dict[str, float]) -> list[object]:
    interval = Figures(f"{scores['auc_low']:.2f}–{scores['auc_high']:.2f}")
    return [
        label,
        score(scores["auc"]),
        interval,
        *(score(scores[key]) for key in ("auc_prg", "cor", "boyce", "tss")),
    ]


def _score_table(
    rows: dict[str, dict[str, float]], caption: str, marked: int | None = None
) -> Table:
    header = ["Model", "AUC", "95% interval", "AUC-PRG", "COR", "Boyce", "TSS"]
    return Table(
        header,
        [_score_row(label, scores) for label, scores in rows.items()],
        caption,
        marked if len(rows) > 1 else None,
    )


def _scores(results: Results, name: str) -> Section:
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
        "Chance is 0.5 for AUC and 0 for the others; the best is 1. TSS uses each training fold's own threshold."
    )
    tables = [_score_table(held_out, caption, marked)]
    if modelled.survey_metrics:
        surveyed = {title_of(model): scores for model, scores in modelled.survey_metrics.items()}
        tables.append(_score_table(surveyed, "Scores on the independent survey.", marked))
    if null := modelled.null_test:
        text.append(
            f"Of {len(null.null)} species with no preferences and as many records, "
            f"{int((null.null >= null.observed).sum())} scored as well as this one with {title_of(null.model)} (p = {null.p_value:.2g})."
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
                f"Tuning chose {listing(f'{key} {value}' for key, value in tuned.items())} for {title_of(model)}."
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


def _by_importance(modelled: Modelled) -> list[str]:
    importance = modelled.importance[modelled.final_model]
    return sorted(modelled.curves, key=lambda name: -importance[name])


def _responses(modelled: Modelled) -> Section:
    final, variables, panels = modelled.final_model, modelled.variables, []
    ranked = sorted(
        modelled.metrics, key=lambda model: (model != final, -modelled.metrics[model]["auc"])
    )
    top = 1.02 * max(
        curve.suitability[model].max() for curve in modelled.curves.values() for model in ranked
    )
    for name in _by_importance(modelled):
        curve, is_class = modelled.curves[name], name in variables.categorical
        x = np.arange(len(curve.values)) if is_class else curve.values
        where = Series(
            "bars", x, 0.15 * top * curve.presences / curve.presences.max(), colour="#c5ccd3"
        )
        lines = [
            Series("points" if is_class else "line", x, curve.suitability[model], title_of(model))
            for model in ranked[:_MOST_CURVES]
        ]
        classes = (
            tuple(variables.class_name(name, code) for code in curve.values) if is_class else ()
        )
        panels.append(
            Plot(
                f"Response to {name}",
                name,
                "Suitability",
                (where, *lines),
                False,
                classes,
                (0.0, max(top, 1e-9)),
            )
        )
    text = [
        "Suitability along each predictor, with the others held at their mean among the presences. Grey bars show where the presences lie."
    ]
    if modelled.truncated:
        text.append(
            f"Suitability is still high at the sampled limit for {wording.joined(list(modelled.truncated))}. "
            "The records do not show where the niche ends there, so a projection beyond it is a guess."
        )
    return Section("Response curves", text, panels=panels)


def _importance(modelled: Modelled) -> Section:
    names, final = _by_importance(modelled), modelled.final_model
    x = np.arange(len(names))
    shares = np.array([modelled.importance[final][name] for name in names])
    caption = "The fall in held-out AUC when a predictor is shuffled, as a share of all falls. Correlated predictors split their credit unpredictably."
    figures = [
        Plot(
            caption,
            "",
            "Importance, %",
            (Series("bars", x, shares, colour="#0b7a5f"),),
            categories=tuple(names),
        )
    ]
    if table := modelled.jackknife.get(final):
        tried = [name for name in names if name in table]
        without, alone = np.array([table[name] for name in tried]).T
        x = np.arange(len(tried))
        series = (
            Series("dashed", x, np.full(len(x), modelled.scores["auc"]), "all predictors"),
            Series("points", x, without, "without it"),
            Series("points", x, alone, "it alone"),
        )
        figures.append(Plot("The jackknife.", "", "Held-out AUC", series, categories=tuple(tried)))
    rows = [
        [name, *(round(shares[name]) for shares in modelled.importance.values())] for name in names
    ]
    by_model = Table(
        ["Predictor", *map(title_of, modelled.importance)], rows, "Importance in each model, %"
    )
    return Section(
        "Importance of the predictors",
        figures=figures,
        more=[by_model] * (len(modelled.importance) > 1),
    )


def _effort(results: Results, name: str, atlas: Atlas) -> Section:
    modelled = results.modelled[name]
    text = [
        f"Correction for uneven effort: {wording.CORRECTIONS[modelled.bias]}. {modelled.bias_reason}"
    ]
    if modelled.area:
        text.append(f"Calibration area: {modelled.area.description}.")
    if modelled.group:
        text.append(
            f"The target group ({modelled.group}) has {wording.counted(modelled.group_sites, wording.site_noun(results.inputs))} there. "
            "A broad habitat that the whole group shares cannot be told from effort, and is corrected away with it."
        )
    tables, figures = [], [modelled.effort] if modelled.effort else []
    if modelled.uncorrected:
        figures.append(replace(modelled.uncorrected, limits=atlas.limits))
    if uncorrected := modelled.without.get("correction"):
        caption = "Both are scored on the same held-out rows. Only an independent survey can show which map is truer."
        if "joint_species" in modelled.details[modelled.final_model]:
            caption += " The uncorrected model also goes without the joint model."
        tables.append(
            _score_table({"Corrected": modelled.scores, "Uncorrected": uncorrected}, caption, 0)
        )
    text.append(" ".join(_learned(results, modelled)))
    return Section(
        "Background and sampling effort",
        text,
        tables,
        figures,
        more=list(_learned_tables(results, modelled)),
    )


def _learned(results: Results, modelled: Modelled) -> Iterator[str]:
    learned, sampler = modelled.learned, results.study.sampling
    kind = (
        "pseudo-absences"
        if sampler.is_pseudo_absence
        else "absences"
        if results.study.reading.response
        else "background points"
    )
    drawn = "" if sampler.method == "random" else f" from the {sampler.method} sampler"
    yield f"The final model was fitted against {modelled.background_rows:,} {kind}{drawn}."
    if bandwidth := learned.get("bandwidth_km"):
        yield f"Effort was smoothed with a bandwidth of {number(bandwidth)} km."
    if thinning := learned.get("thinning"):
        yield f"Thinning ({thinning['unit']}: {number(thinning['value'])}) kept {len(modelled.thinned if modelled.thinned is not None else ()):,} records."
    if method := learned.get("position"):
        yield f"The {method} method allowed for {wording.counted(learned['imprecise'], 'imprecise record')}."
    yield from filter(
        None,
        (
            learned.get("position_note"),
            learned.get("advice"),
            learned.get("warning"),
            learned.get("thinning", {}).get("warning"),
        ),
    )


def _learned_tables(results: Results, modelled: Modelled) -> Iterator[Table]:
    if observers := modelled.learned.get("main_observers"):
        names = results.inputs.observers if results.study.report.observer_names else {}
        rows = [
            [
                names.get(one["id"], f"observer {one['id'] + 1}" if one["id"] >= 0 else "unnamed"),
                Figures(f"{one['share']:.0%}"),
            ]
            for one in observers
        ]
        yield Table(
            ["Observer", "Share of the effort"],
            rows,
            "The observers who count most for this species",
        )
    if trials := modelled.learned.get("thinning", {}).get("trials"):
        rows = [[trial["value"], trial["kept"], score(trial["morans_i"])] for trial in trials]
        yield Table(
            [modelled.learned["thinning"]["unit"], "Presences kept", "Moran's I"],
            rows,
            "The thinnings that were compared",
        )


def _transfer(modelled: Modelled) -> Section:
    rows = [
        [
            one.name,
            one.sites,
            score(one.auc),
            score(one.boyce),
            Figures(f"{one.omission:.0%}"),
            Figures(f"{one.novel_share:.0%}"),
        ]
        for one in modelled.ranges
    ]
    header = ["Range", "Presences", "AUC", "Boyce", "Omitted", "In novel conditions"]
    caption = "Each range, as predicted from the others alone. The final model uses them all."
    return Section("Transfer between ranges", tables=[Table(header, rows, caption)])


def _predictors(results: Results, modelled: Modelled) -> Section:
    reduction, variables = modelled.reduction, results.inputs.variables
    text = [f"The models use {listing(modelled.variables.names, 40)}."]
    rows = [
        [
            name,
            *values[[1, 2, 3, 5, 7, 9]].tolist(),
            reduction.vif[reduction.continuous.index(name)],
        ]
        for name, values in zip(variables.names, modelled.ranges_of_values, strict=True)
        if name in reduction.continuous
    ]
    header = [
        "Predictor",
        "Presences, 5%",
        "Median",
        "95%",
        "Elsewhere, least",
        "Median",
        "Greatest",
        "VIF",
    ]
    more = [Table(header, rows, "Values at the presences and elsewhere")]
    more.insert(
        0,
        Table(
            ["Predictor", "Why"],
            list(reduction.dropped.items()),
            f"Left out: {listing(reduction.dropped)}",
        ),
    )
    names = reduction.continuous
    pairs = [
        [name, *map(score, row[:index]), *[None] * (len(names) - 1 - index)]
        for index, (name, row) in enumerate(zip(names, reduction.correlation, strict=True))
    ]
    more.append(Table(["", *names[:-1]], pairs[1:], "Correlation between predictors"))
    if pca := reduction.components:
        kept = pca.variance_shares[: len(pca.names)].sum()
        text.append(
            f"The {len(pca.names)} principal components hold {kept:.0%} of the variance; scenarios use the same axes."
        )
        more.append(
            Table(
                ["", *pca.names],
                [
                    [name, *map(score, row)]
                    for name, row in zip(pca.variables, pca.loadings, strict=True)
                ],
                "Loadings",
            )
        )
    return Section("Predictors in the model", text, more=[table for table in more if table.rows])
