"""A species' chapter, and its sections on folds, responses and predictors."""

from collections.abc import Iterator

import numpy as np

from nichecraft.figures import Plot, Series, Sheet
from nichecraft.phrases import counted, in_words
from nichecraft.predictors.titles import Titles
from nichecraft.report import history, wording
from nichecraft.report.future_maps import FutureAtlas
from nichecraft.report.parts import Figures, Section, Table, as_score
from nichecraft.report.species_detection import detection_section
from nichecraft.report.species_maps import Atlas
from nichecraft.report.species_probability import probability_section
from nichecraft.report.species_sampling import effort_section
from nichecraft.report.species_scores import scores_section, with_interval
from nichecraft.report.wording import title_of
from nichecraft.results import plots
from nichecraft.results.finished import FinishedRun
from nichecraft.stages.analysis import Modelled

_MOST_FOLDS_LISTED = 12


def species_sections(results: FinishedRun, name: str) -> Iterator[Section]:
    modelled, atlas = results.modelled[name], Atlas(results, name)
    yield from atlas.sections()
    if atlas.maps:
        yield from history.section(results, name, atlas)
        yield from FutureAtlas(atlas).sections()
    if modelled.detection:
        yield detection_section(modelled.detection, modelled.fit.details[modelled.final_model])
    yield _folds(modelled, atlas)
    yield scores_section(results, name)
    yield from filter(None, [probability_section(modelled)])
    yield _responses(modelled, results.titles)
    yield _importance(modelled, results.titles)
    yield effort_section(results, name, atlas)
    if modelled.checks.ranges:
        yield _transfer(modelled)
    yield _predictors(results, modelled)


def _folds(modelled: Modelled, atlas: Atlas) -> Section:
    folds, search = modelled.validation.folds, modelled.validation.folds.partition.search
    text = (
        "To test the model, the records were divided into folds, by "
        f"{folds.partition.description}. There were {counted(len(folds.auc), 'round')}. In each, "
        "one fold was held out, everything was learned again from the rest, and that model was "
        "scored on the fold."
    )
    rows = [
        [number + 1, *counts, as_score(auc)]
        for number, (*counts, auc) in enumerate(
            zip(folds.presences, folds.others, folds.auc, strict=True)
        )
    ]
    table = Table(
        ["Fold", "Presences", "Places compared with them", "AUC"], rows, "Each round's test rows"
    )
    listed, more = [table.without_caption()], []
    if len(rows) > _MOST_FOLDS_LISTED:
        listed, more = [], [table]
    if search:
        tried = list(zip(*(column.tolist() for column in search.columns.values()), strict=True))
        caption = "The configurations that were compared"
        more.append(Table(list(search.columns), tried, caption, search.chosen))
    return Section("Folds", [text, *modelled.notes], listed, atlas.folds(), more=more)


def _by_importance(modelled: Modelled) -> list[str]:
    importance = modelled.responses.importance[modelled.final_model]
    return sorted(modelled.responses.curves, key=lambda name: -importance[name])


def _responses(modelled: Modelled, titles: Titles) -> Section:
    variables = modelled.setup.variables
    curves = {name: modelled.responses.curves[name] for name in _by_importance(modelled)}
    classes = {
        name: tuple(variables.class_name(name, code) for code in curve.values)
        for name, curve in curves.items()
        if name in variables.categorical
    }
    models = plots.best_first(modelled.validation.metrics, modelled.final_model)
    lines = {model: title_of(model) for model in models}
    panels = plots.response_plots(curves, classes, lines, modelled.scale, titles.label)
    text = [plots.responses_caption(modelled.scale)]
    if modelled.responses.truncated:
        text.append(wording.truncation(modelled.responses.truncated, titles))
    return Section("Response curves", text, panels=Sheet("responses", text[0], tuple(panels)))


def _importance(modelled: Modelled, titles: Titles) -> Section:
    names, final = _by_importance(modelled), modelled.final_model
    importance = modelled.responses.importance
    figures = [
        plots.importance_plot({name: importance[final][name] for name in names}, titles.label)
    ]
    if table := modelled.responses.jackknife.get(final):
        tried = [name for name in names if name in table]
        without, alone = np.array([table[name] for name in tried]).T
        x, whole = np.arange(len(tried)), modelled.checks.without.get("survey", modelled.scores)
        series = (
            Series("dashed", x, np.full(len(x), whole["auc"]), "all predictors"),
            Series("points", x, without, "without it"),
            Series("points", x, alone, "it alone"),
        )
        caption = "The jackknife: the model fitted without each predictor, and with it alone."
        if modelled.validation.fitted_survey:
            caption += " All go without the fitted survey."
        labels = tuple(map(titles.label, tried))
        figures.append(
            Plot(caption, "", "Held-out AUC", series, categories=labels, name="jackknife")
        )
    more = []
    if len(importance) > 1:
        rows = [
            [titles.label(name), *(round(shares[name]) for shares in importance.values())]
            for name in names
        ]
        header = ["Predictor", *map(title_of, importance)]
        more.append(Table(header, rows, "Importance in each model, %"))
    return Section("Importance of the predictors", figures=figures, more=more)


def _transfer(modelled: Modelled) -> Section:
    rows = [
        [
            one.name,
            one.sites,
            *(with_interval(vars(one), key) for key in ("auc", "boyce", "omission")),
            Figures(f"{one.novel_share:.0%}"),
        ]
        for one in modelled.checks.ranges
    ]
    header = ["Range", "Presences", "AUC", "Boyce", "Omitted", "In novel conditions"]
    caption = (
        "Each range, as predicted from the others alone, with 95% intervals. The final model uses "
        "them all."
    )
    return Section("Transfer between ranges", tables=[Table(header, rows, caption)])


def _predictors(results: FinishedRun, modelled: Modelled) -> Section:
    reduction, variables = modelled.setup.reduction, results.inputs.variables
    titles, used = results.titles, modelled.setup.variables.names
    text = [f"The models use {in_words(str(titles[name]) for name in used)}."]
    if used == variables.names:
        text = ["The models use every predictor that was supplied."]
    rows = [
        [
            titles.label(name),
            *values[[1, 2, 3, 5, 7, 9]].tolist(),
            reduction.vif[reduction.continuous.index(name)],
        ]
        for name, values in zip(variables.names, modelled.responses.ranges_of_values, strict=True)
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
    dropped = [[titles.label(name), why] for name, why in reduction.dropped.items()]
    more = [
        Table(["Predictor", "Why"], dropped, f"Left out: {counted(len(dropped), 'predictor')}"),
        Table(
            header,
            rows,
            "Values at the presences and elsewhere, and collinearity before any reduction",
        ),
    ]
    names = reduction.continuous
    pairs = [
        [titles.label(name), *map(as_score, row[:index]), *[None] * (len(names) - 1 - index)]
        for index, (name, row) in enumerate(zip(names, reduction.correlation, strict=True))
    ]
    more.append(Table(["", *names[:-1]], pairs[1:], "Correlation between predictors"))
    if pca := reduction.components:
        kept = pca.variance_shares[: len(pca.names)].sum()
        text.append(
            f"With {counted(len(pca.names), 'principal component')}, {kept:.0%} of the variance is "
            "kept. Scenarios use the same axes."
        )
        loadings = zip(pca.variables, pca.loadings, strict=True)
        rows = [[titles.label(name), *map(as_score, row)] for name, row in loadings]
        more.append(Table(["", *pca.names], rows, "Loadings"))
    return Section("Predictors in the model", text, more=[table for table in more if table.rows])
