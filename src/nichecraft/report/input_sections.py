"""The sections on a study's records and predictors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.errors import listing
from nichecraft.figures import Map, Marks, Plot, Series, Sheet
from nichecraft.figures.colours import DISTINCT, GREY, RAMPS, distinct
from nichecraft.figures.scales import number
from nichecraft.geo.crs import crs_label
from nichecraft.maps.preview import lattice_of
from nichecraft.messages import joined
from nichecraft.periods import Period, extent_of
from nichecraft.phrases import counted, in_words
from nichecraft.predictors import Predictors, timeline
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.titles import Titles, titles_of
from nichecraft.records import FLAGS, REASONS
from nichecraft.records.table import IS_DOUBTED
from nichecraft.report import wording
from nichecraft.report.parts import Figures, Section, Table, as_score
from nichecraft.report.species_maps import frame_around
from nichecraft.results.maps import window_of
from nichecraft.sample import Sample
from nichecraft.stages.read.inputs import Inputs
from nichecraft.stages.read.values import places_of

_MOST_LAYERS_DRAWN, _MOST_CLASSES_DRAWN, _THUMBNAIL_SIDE = 24, 60, 120
_MOST_PAIRS, _MOST_SUGGESTIONS = 6, 200


def records_section(inputs: Inputs, with_places: bool = True) -> Section:
    records = inputs.records
    flags = records.kept["flags"].drop_nulls().str.split(";").explode().drop_nulls().value_counts()
    flagged = dict(flags.sort("count", "flags", descending=[True, False]).iter_rows())
    rows = [["Read", len(records)]]
    rows += [[f"Set aside: {REASONS[reason]}", count] for reason, count in records.counts().items()]
    rows += [["Kept", len(records.kept)]]
    marked = len(rows) - 1
    rows += [[f"Kept, but flagged: {FLAGS[flag]}", count] for flag, count in flagged.items()]
    table = Table(
        ["Records", "Count"],
        rows,
        "2_Outputs/records.csv lists every row with its fate and reason.",
        marked,
    )
    figures = list(_record_map(inputs)) if with_places and (records.counts() or flagged) else []
    tests, skipped, text = [], [], []
    for outcome in inputs.cleaning:
        remark = "set aside" if outcome.set_aside else ""
        if outcome.flagged is None:
            remark = joined(["not run:", outcome.not_run])
            skipped.append(FLAGS[outcome.test])
        tests.append([FLAGS[outcome.test], outcome.flagged, remark])
    if skipped:
        sought = "; ".join(skipped)
        text.append(f"Some coordinate tests were not run, so nothing looked for records {sought}.")
    caption = "The coordinate tests, counting records that were later set aside too"
    more = [Table(["Test for records", "Found", ""], tests, caption)]
    if with_places:
        more.append(_suggestions(inputs))
    more = [one for one in more if one.rows]
    if inputs.votes is not None and with_places and inputs.sample.has_places:
        figures.append(_vote_map(inputs.sample, inputs.votes))
    return Section("Records", text, [table], figures, more=more, anchor="records")


def _vote_map(sample: Sample, votes: Ints) -> Map:
    shades = RAMPS["heat"].split()[1:7]
    marks = tuple(
        Marks(
            sample.place[votes == count],
            counted(count, "vote"),
            shades[count] if count else GREY,
            count == 0,
        )
        for count in np.unique(votes[votes >= 0]).tolist()
    )
    caption = (
        "How many methods find each kept record's environment outlying. Three of them flag "
        "about 5% even of clean records."
    )
    return Map(caption, frame_around(sample.place), marks=marks, name="outliers")


def _suggestions(inputs: Inputs) -> Table:
    table, rows = inputs.records.table, []
    axes = "longitude", "latitude", "suggested_longitude", "suggested_latitude"
    if "suggested_longitude" in table.columns:
        fixable = table.filter(pl.col("suggested_longitude").is_not_null()).head(_MOST_SUGGESTIONS)
        for row, species, *place in fixable.select("row", "species", *axes).rows():
            degrees = (Figures("" if axis is None else f"{axis:.4f}") for axis in place)
            rows.append([row, species, *degrees])
    header = ["Row", "Species", *(axis.replace("_", " ").capitalize() for axis in axes)]
    return Table(
        header, rows, "Records that may have swapped axes or lost a sign, and were not moved"
    )


def _record_map(inputs: Inputs) -> Iterator[Map]:
    located = inputs.records.table.filter(pl.col("longitude").is_not_null())
    aside = pl.col("reason").is_not_null()
    flagged = IS_DOUBTED
    marks = [
        Marks(places_of(located.filter(rows)), label, colour, faint)
        for rows, label, colour, faint in (
            (~aside & ~flagged, "kept", DISTINCT[0], True),
            (~aside & flagged, "flagged", DISTINCT[1], False),
            (aside, "set aside", DISTINCT[5], False),
        )
    ]
    if len(located):
        shown = tuple(one for one in marks if len(one.places))
        yield Map(
            "Where the records lie.", frame_around(places_of(located)), marks=shown, name="records"
        )


def predictors_section(inputs: Inputs) -> Section:
    variables, predictors, sample = inputs.variables, inputs.predictors, inputs.sample
    sample = sample.one_per_site()
    sample = sample[:: len(sample) // 5000 + 1]
    titles = titles_of(variables.names, inputs.sample.X, predictors)
    files = [""] * len(variables.names)
    if predictors:
        series = {one.name: _files_of(one) for one in predictors.timeline.series}
        files = [series.get(layer.name, layer.file.name) for layer in predictors.layers]
    rows, panels = [], []
    for name, values, file in zip(variables.names, sample.X.T, files, strict=True):
        classes = np.unique(values) if name in variables.categorical else None
        kind = "continuous" if classes is None else counted(len(classes), "class")
        spread = np.percentile(values, [0, 50, 100]).tolist() if classes is None else [None] * 3
        rows.append([titles.label(name), kind, *spread, file])
    table = Table(
        ["Predictor", "Kind", "Least", "Median", "Greatest", "File"],
        rows,
        f"Values at the {wording.site_noun(inputs)}s that have a record, each counted once.",
    )
    text, thumbnails = [], None
    if predictors:
        grid = predictors.grid
        sides = np.median(grid.cell_sides(*sample.centre.T), axis=1) / 1000
        text.append(
            f"The layers have {grid.height:,} × {grid.width:,} cells in {crs_label(grid.crs)}, "
            f"each about {number(sides[0])} × {number(sides[1])} km at the records."
        )
        thumbnails = _thumbnails(predictors.crop(window_of(sample.centre, grid)), titles)
        if predictors.dated:
            text.append(_about_periods(predictors))
    numeric = np.flatnonzero(~variables.is_categorical & (np.ptp(sample.X, axis=0) != 0)).tolist()
    pairs = [
        (np.asarray(np.corrcoef(sample.X[:, [a, b]].T))[0, 1], a, b)
        for a, b in combinations(numeric[:60], 2)
    ]
    few = sample.X[:: len(sample) // 300 + 1]
    for r, a, b in sorted(pairs, key=lambda pair: -abs(pair[0]))[:_MOST_PAIRS]:
        label = f"{variables.names[b]} on {variables.names[a]}, r = {as_score(r)}"
        dots = Series("points", few[:, a], few[:, b], colour=DISTINCT[0])
        panels.append(Plot(label, label, variables.names[b], (dots,)))
    correlations = None
    if panels:
        text.append(
            "The small plots show the pairs with the highest correlation (r) at the records."
        )
        caption = "The most correlated pairs of predictors, at the records."
        correlations = Sheet("correlations", caption, tuple(panels))
    return Section(
        "Predictors", text, [table], panels=correlations, thumbnails=thumbnails, anchor="predictors"
    )


def _files_of(series: timeline.Series) -> str:
    ends = dict.fromkeys(step.layer.file.name for step in (series.steps[0], series.steps[-1]))
    return f"{' to '.join(ends)} ({counted(len(series.steps), 'layer')})"


def _about_periods(predictors: Predictors) -> str:
    periods = predictors.periods
    text = (
        f"Layers that change with time: {in_words(predictors.dated)}. They cover "
        f"{extent_of(periods)} in {counted(len(periods), 'period')}, and each record has the "
        f"values of its own. The pictures are of {periods[-1]}."
    )
    gaps = [Period(a.stop, b.start) for a, b in pairwise(periods) if a.stop < b.start]
    return f"{text} Missing from the series: {listing(gaps)}." if gaps else text


def _thumbnails(predictors: Predictors, titles: Titles) -> Sheet:
    shown = replace(predictors, layers=predictors.layers[:_MOST_LAYERS_DRAWN])
    grid, _, values = lattice_of(shown, _THUMBNAIL_SIDE)
    maps: list[Map] = []
    for layer, own in zip(shown.layers, values, strict=True):
        drawn = Map(titles.label(layer.name), grid, own.reshape(grid.height, -1))
        maps.append(_in_classes(drawn, layer, maps) if layer.categorical else drawn)
    caption = f"The predictors round the records, at up to {_THUMBNAIL_SIDE} cells across."
    return Sheet("predictors", caption, tuple(maps))


def _in_classes(drawn: Map, layer: Layer, earlier: list[Map]) -> Map:
    """Classes have no order, so they get no ramp. In a figure, all layers share one legend."""
    values, taken = np.asarray(drawn.values), [shade for one in earlier for _, shade in one.classes]
    codes = np.unique(values[np.isfinite(values)])
    if not 0 < len(codes) <= _MOST_CLASSES_DRAWN:
        return drawn
    names = dict(layer.meaning.classes)
    labels = [f"{layer.name}: {names.get(code, f'{code:g}')}" for code in codes]
    classes = tuple(zip(labels, distinct(len(codes), taken), strict=True))
    places = np.where(np.isfinite(values), codes.searchsorted(values), np.nan)
    return replace(drawn, values=places, palette="classes", classes=classes)
