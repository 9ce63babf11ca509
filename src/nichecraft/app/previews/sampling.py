"""Previews of how one species is prepared: its area, predictors, effort, folds and background."""

import numpy as np
import polars as pl

from nichecraft.app.labels import option_label
from nichecraft.app.previews.previewer import Dots, Overlay, Preview, Previewer
from nichecraft.errors import listing
from nichecraft.figures import Plot, Series
from nichecraft.maps.preview import shrunk
from nichecraft.maps.web_tiles import Surface
from nichecraft.partitions.random import Bootstrap, Repeated
from nichecraft.positions import precise_test_rows
from nichecraft.report.wording import title_of
from nichecraft.sampling.comparison import scoring_rows
from nichecraft.sampling.constraints import fit_constraint
from nichecraft.stages.read.values import places_of
from nichecraft.study.settings import Study

_MOST_FOLDS_DRAWN = 10
_CONSTRAINT_SIDE = 300


def area_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    shown = previewer.prepared(study, species)
    name, prepared = shown.name, shown.prepared
    text = "This study needs no calibration area: its absences or background are given."
    if chosen := prepared.stored.area:
        size = float(f"{chosen.area_km2:.3g}")
        text = f"The calibration area is {chosen.description}. It spans {size:,.0f} km²."
    dots = [Dots("Records", prepared.evidence.records.place, 0)]
    warnings = list(prepared.stored.notes)
    if len(outside := shown.case.rows.filter(reason="outside_area")):
        dots.append(Dots("Set aside", places_of(outside), 3))
        warnings.append(f"Records outside the area, which are set aside: {len(outside):,}.")
    return Preview([text], shown.scene(*dots), warnings=warnings, species=name)


def collinearity_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    shown = previewer.prepared(study, species)
    name, reduction, plots = shown.name, shown.prepared.stored.reduction, []
    names = reduction.continuous
    text = [f"The models will use {listing(reduction.outputs, 40)}."]
    text += [f"{layer} is left out: {why}." for layer, why in reduction.dropped.items()]
    tables = {}
    if len(names) > 1:
        columns = {"": names} | dict(zip(names, reduction.correlation.round(2), strict=True))
        title = "Correlation between the predictors, over the calibration area"
        tables[title] = pl.DataFrame(columns)
        caption = "How well the others explain each predictor. Above 10 is usually too well."
        bars = Series("bars", np.arange(len(names)), reduction.vif.clip(max=100), colour="#0b7a5f")
        plots.append(Plot(caption, "", "Variance inflation, up to 100", (bars,), categories=names))
    if pca := reduction.components:
        shares, kept = 100 * pca.variance_shares, len(pca.names)
        text.append(f"{kept} components hold {shares[:kept].sum():.0f}% of the variance.")
        labels = tuple(f"PC{number + 1}" for number in range(len(shares)))
        bars = Series("bars", np.arange(len(shares)), shares, colour="#0b7a5f")
        plots.append(Plot("The components.", "", "Variance, %", (bars,), categories=labels))
        loadings = dict(zip(pca.names, pca.loadings.T.round(2), strict=True))
        tables["Loadings"] = pl.DataFrame({"": pca.variables} | loadings)
    return Preview(text, tables=tables, plots=plots, species=name)


def effort_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    """Thinning and the correction for bias, as the final fit will apply them."""
    shown = previewer.prepared(study, species)
    if study.evaluation.corrections:
        shown = previewer.with_comparison(study, shown)
    name, prepared, choice = shown.name, shown.prepared, shown.choice
    rows, places = shown.final_rows(), prepared.evidence.records.place
    lead = "The automatic choice is" if study.bias.chosen.is_automatic else "The correction is"
    text, tables = [f"{lead} “{_correction_title(choice.method)}”.", choice.reason], {}
    if compared := choice.comparison:
        text.append(compared.note)
        tables[f"The corrections compared, by {title_of(compared.model)}"] = pl.DataFrame(
            {
                "Correction": _correction_title(method),
                "AUC": round(auc, 3),
                "": "used" if method == choice.method else "",
            }
            for method, auc in compared.auc.items()
        )
    dots, details = [Dots("Records", places, 0)], rows.thinned.details if rows.thinned else {}
    if rows.thinned:
        kept = rows.thinned.kept
        dots = [Dots("Thinned out", places[~kept], 1), Dots("Records", places[kept], 0)]
        unit, value = details["unit"], details["value"]
        text.append(
            f"Thinning at {value:.4g} {unit} keeps {len(dots[1].places):,} of {len(places):,}."
        )
        tables["The values compared: a lower Moran's I is less clustered"] = pl.DataFrame(
            details["trials"]
        ).select(
            pl.col("value").alias(f"Thinning, {unit}"),
            pl.col("kept").alias("Records kept"),
            pl.col("morans_i").alias("Moran's I"),
            pl.when(pl.col("value") == value).then(pl.lit("chosen")).alias(""),
        )
    overlays = []
    if rows.effort:
        grid, values = rows.effort()
        note = "Darker places were searched more. The scale is the square root of relative effort."
        surface = Surface(grid, np.sqrt(values))
        overlays.append(Overlay("Sampling effort", surface, "heat", note=note))
    scene = shown.scene(*dots, overlays=overlays)
    warnings = [details["warning"]] if "warning" in details else []
    return Preview(text, scene, tables, warnings=warnings, species=name)


def _correction_title(method: str) -> str:
    return option_label("bias.method", method)


def folds_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    shown = previewer.prepared(study, species)
    name, prepared = shown.name, shown.prepared
    evidence, partition = prepared.evidence, prepared.partition
    rows, note = precise_test_rows(scoring_rows(evidence), evidence, study.position)
    fold = partition.label(rows)
    shade, few = fold % _MOST_FOLDS_DRAWN, partition.folds <= _MOST_FOLDS_DRAWN
    titles = [f"Fold {one + 1}" if few else "Folds" for one in range(_MOST_FOLDS_DRAWN)]
    each = "Round" if isinstance(partition, Repeated) else "Fold"
    if isinstance(partition, Bootstrap):
        titles, each = ["Drawn, to train", "Held out"], "Sample"
    dots = [
        Dots(titles[one], rows.centre[(shade == one) & (rows.present == side)], one, faint=not side)
        for side in (False, True)
        for one in np.unique(shade).tolist()
    ]
    table = pl.DataFrame(
        {
            each: number,
            "Presences": int((tested & rows.present).sum()),
            "Compared with": int((tested & ~rows.present).sum()),
        }
        for number, (_, tested) in enumerate(partition.sides(rows), start=1)
    )
    text = (
        f"The records are divided by {partition.description}. Large dots are presences, and small "
        "ones what they are compared with."
    )
    if isinstance(partition, Repeated):
        text += " The map shows the first of the draws."
    overlays = []
    if study.constraint != "none" and evidence.grid:
        presences, others = evidence.records.presences, rows[~rows.present]
        constraint = fit_constraint(study.constraint, presences, others)
        grid = shrunk(evidence.grid, _CONSTRAINT_SIDE)
        layers = constraint.at(*grid.centres(np.arange(grid.size)))
        for label, values in zip(constraint.names, layers, strict=True):
            surface = Surface(grid, values.reshape(grid.height, grid.width))
            overlays.append(Overlay(f"Spatial constraint ({label})", surface, "heat"))
    scene = shown.scene(*dots, overlays=overlays)
    tables = {f"What each {each.lower()} holds out": table}
    lines = [text, note] if note else [text]
    return Preview(lines, scene, tables, warnings=prepared.stored.notes, species=name)


def background_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    shown = previewer.prepared(study, species)
    name, prepared = shown.name, shown.prepared
    sampling, training = shown.recipe.sampling, shown.final_rows()
    rows, kind = training.sample, "background points"
    if prepared.evidence.has_absences:
        kind = "absences"
    elif sampling.background.is_pseudo_absence:
        kind = "pseudo-absences"
    presences, others = rows.presences, rows[~rows.present]
    table = shown.table_of(training).drop("species")
    dots = (
        Dots(kind.capitalize(), others.centre, 1, faint=len(others) > 1000),
        Dots("Presences", presences.centre, 0),
    )
    return Preview(
        [f"{len(presences):,} presences, one to a site, are compared with {len(others):,} {kind}."],
        shown.scene(*dots),
        {"The extracted table, which the models learn from": table},
        warnings=[
            training.details[key] for key in ("warning", "advice") if training.details.get(key)
        ],
        species=name,
    )
