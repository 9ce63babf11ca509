"""How far the records may be from their stated places, and whether that matters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.diagnostics.finding import NOTHING, Check, Finding, Level, graded, length, percent
from nichecraft.diagnostics.small_grid import area_window, outlines_of
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.errors import listing
from nichecraft.figures import Map, Marks, Plot, Series
from nichecraft.geo.grid import Grid
from nichecraft.messages import Message, joined
from nichecraft.phrases import counted
from nichecraft.positions import is_imprecise, radii_of
from nichecraft.positions.radii import radius_in_cells
from nichecraft.positions.space import at_random
from nichecraft.positions.surroundings import cells_within, few_of_each, numbered
from nichecraft.sample import Sample
from nichecraft.sampling.density import fit_density

RADIUS = Check("position", "radius")
EFFECT = Check("position", "position_effect")
LOCAL_RISK = Check("position", "local_risk", "Naimi et al. 2014")

# The fall in rank correlation at which error is a caution, and a problem.
MAP_CHANGE = (0.015, 0.1)
# Under this share of the sites, harmless error is not worth a closer look.
_FEW_IMPRECISE = 0.05
_MOST_SITES, _POINTS = 400, 16
_ORIGINS = {
    "metadata": "stated",
    "decimals": "from few decimals",
    "grid": "from coordinates on a grid",
    "era": "assumed for dates before 1990",
}
_NAME_THE_COLUMN = Message(
    "name_radius",
    "If the file has a radius in metres, name its column: `reading.uncertainty=COLUMN`.",
)


def position_findings(case: AuditCase) -> Iterator[Finding]:
    grid = case.evidence.grid
    if grid is None or case.predictors is None:
        yield RADIUS.not_run(
            "a table has no cell size to compare the records' precision with",
            Message(
                "give_rasters", "Give the rasters that the values came from: `predictors=PATH`."
            ),
        )
        return
    imprecise = is_imprecise(case.sites, grid)
    if not imprecise.any():
        yield _radius(case, grid, len(imprecise), "ok")
        return
    sites = at_random(case.sites, _MOST_SITES, case.rng("position"))
    vague = is_imprecise(sites, grid)
    if not vague.any():  # so rare that the draw missed them
        sites = Sample.join(sites, case.sites[imprecise][:1])
        vague = np.append(vague, True)
    cells = _surroundings(case, sites[vague])
    effect = _effect(case, sites, sites[~vague], cells)
    yield _radius(case, grid, int((~imprecise).sum()), effect.level)
    yield effect
    if len(case.space.columns) and (effect.level != "ok" or vague.mean() >= _FEW_IMPRECISE):
        yield _local_risk(case, grid, sites[vague], cells, effect.level)


def _surroundings(case: AuditCase, vague: Sample) -> Sample:
    """Cells in the records' discs; those that the study has read already, if it has them."""
    known, rng = case.evidence.surroundings, case.rng("surroundings")
    if known is None or case.subject.positioning.method not in ("auto", "likelihood"):
        assert case.predictors
        return cells_within(vague, case.predictors, _POINTS, rng)
    known = known[np.isin(known.record, vague.record)]
    kept, share = few_of_each(known.weight, numbered(known.record), _POINTS, rng)
    return replace(known[kept], weight=share)


def _radius(case: AuditCase, grid: Grid, left: int, verdict: Level) -> Finding:
    some = at_random(case.evidence.records, 10_000, case.rng("radius"))
    cells = radius_in_cells(some, grid)
    side = float(np.median(np.minimum(*grid.cell_sides(*case.some_sites.place.T))))
    unknown, imprecise = float(np.isnan(cells).mean()), float((cells > 0.5).mean())
    if unknown == 1:
        return RADIUS.not_run(
            f"no record says how precise it is, and cells of {length(side)} need places that are "
            f"right to {length(side / 2)}",
            Message(
                "no_radius",
                "{column} Otherwise judge from how the records were made; a full audit "
                "shows what an error would do (`audit.assumed_radius_m=5000`).",
                column=_NAME_THE_COLUMN,
            ),
        )
    rows = case.subject.kept.filter(pl.col("record").is_in(some.record[cells > 0.5]))
    sources = dict(radii_of(rows, grid).drop_nulls()["radius_source"].value_counts().rows())
    origins = [
        f"{percent(sources[name] / len(rows))} {phrase}" if len(sources) > 1 else phrase
        for name, phrase in _ORIGINS.items()
        if name in sources
    ]
    message = (
        f"Cells are {length(side)} across, so a radius up to {length(side / 2)} is precise: "
        f"{percent(float((cells <= 0.5).mean()))} of the records are, {percent(imprecise)} are not "
        f"and {percent(unknown)} are unknown."
    )
    if imprecise:
        message += (
            f" Dropping the imprecise, whose radii are {listing(origins)}, would leave "
            f"{left:,} of {counted(len(case.sites), 'site')}."
        )
    advice = []
    if verdict != "ok":
        advice.append(
            "Keep the cell size that suits the species; coarser cells seldom repair error."
        )
    if unknown >= 0.25:
        advice += ["Records of unknown radius are taken as stated.", _NAME_THE_COLUMN]
    radii, counts = np.unique(some.radius[some.radius > 0], return_counts=True)
    shown = np.unique(np.linspace(0, len(radii) - 1, 200).astype(int)) if len(radii) else counts
    series = (
        Series("line", radii[shown], counts.cumsum()[shown] / len(some), "records"),
        Series("dashed", np.full(2, side / 2), np.array([0.0, 1.0]), "half a cell"),
    )
    return RADIUS.found(
        "caution" if advice else "ok",
        message,
        joined(advice) or NOTHING,
        Plot("Records within each radius", "Radius (m)", "Share", series, True, y_range=(0, 1)),
        cell_m=side,
        precise=1 - unknown - imprecise,
        imprecise=imprecise,
        unknown=unknown,
        sources=dict(sorted(sources.items())),
        sites_without_imprecise=left,
    )


def _effect(case: AuditCase, sites: Sample, precise: Sample, cells: Sample) -> Finding:
    """Compare a simple model that takes the places as stated with one that allows for the radii."""
    as_stated, owner = case.sketch(sites), numbered(cells.record)
    owner = np.append(owner, owner[-1] + 1 + np.arange(len(precise)))
    allowing = fit_density(
        [(case.features, int(owner[-1]) + 1)],
        case.available.weight,
        case.basis(np.vstack([cells.X, precise.X])),
        np.append(cells.weight, np.ones(len(precise))),
        owner,
        as_stated,
    ).coefficients
    agreement = case.agreement(as_stated, allowing)
    sessile = case.settings.mobility == "sessile"
    level = graded(1 - agreement, *np.multiply(MAP_CHANGE, 0.5 if sessile else 1))
    method = case.subject.positioning.method
    if level == "ok":
        advice = NOTHING
    elif method in ("auto", "likelihood"):
        advice = Message(
            "radius_allowed_for",
            "Each imprecise record stands for all the cells within its radius "
            "(`position.method=likelihood`), which repairs much of this but not all. "
            "Georeference them afresh if you can.",
        )
    else:
        advice = Message(
            "allow_for_radius",
            "Let each record stand for its whole radius: `position.method=likelihood`.",
        )
    if level != "ok" and (sessile or case.is_specialist):
        who = "sessile species" if sessile else "specialist"
        advice = joined([advice, f"A {who} is hurt most by such error."])
    elif level != "ok" and case.settings.mobility == "mobile":
        lesser = "Error within a mobile species' home range matters less than this suggests."
        advice = joined([advice, lesser])
    verdict = {"ok": "hardly changes", "caution": "changes", "problem": "greatly changes"}[level]
    return EFFECT.found(
        level,
        f"The known positional error {verdict} the map: simple models that take the places as "
        f"stated and that allow for their radii have a rank correlation of {agreement:.3f}.",
        advice,
        case.ranks_plot(as_stated, allowing, "places as stated", "allowing for the radii"),
        agreement=agreement,
    )


def local_z(value: Floats, difference: Floats, others: Floats, area: Floats, cells: int) -> Floats:
    """Naimi's local K as a z-score: negative where surroundings are more alike than the area.

    `difference` is the mean absolute difference from `value` over the `others` cells in a record's
    radius. `area` is a sample of the layer, which has `cells` cells.
    """
    ordered = np.sort(area)
    below, sums = ordered.searchsorted(value), np.append(0, ordered.cumsum())
    absolute = (value * (2 * below - len(area)) + sums[-1] - 2 * sums[below]) / len(area)
    squared = area.var() + (area.mean() - value) ** 2
    absolute, squared = (moment * cells / (cells - 1) for moment in (absolute, squared))
    variance = others * (cells - 1 - others).clip(min=1) * (squared - absolute**2) / (cells - 2)
    return others * (difference - absolute) / np.sqrt(variance.clip(min=1e-12))


def _local_risk(
    case: AuditCase, grid: Grid, vague: Sample, cells: Sample, verdict: Level
) -> Finding:
    vague = vague[np.argsort(vague.record)]
    owner = vague.record.searchsorted(cells.record)
    weight = cells.weight * (cells.site != vague.site[owner])
    total = np.bincount(owner, weight, len(vague))
    stated, near, area = (case.space.standardised(s.X) for s in (vague, cells, case.available))
    disc = np.pi * vague.radius**2 / np.multiply(*grid.cell_sides(*vague.place.T))
    others, risk = (disc - 1).clip(1, grid.size - 2), np.zeros(len(vague))
    for column, share in enumerate(case.relevance):
        apart = np.bincount(owner, weight * np.abs(near - stated[owner])[:, column], len(vague))
        mean = apart / total.clip(min=1e-12)
        risk += share * local_z(stated[:, column], mean, others, area[:, column], grid.size)
    exposed = (risk > 0) & (total > 0)
    raised = exposed.mean() >= 0.1 and verdict != "ok"
    marks = (
        Marks(vague.place[~exposed], "uniform surroundings", faint=True),
        Marks(vague.place[exposed], "at risk"),
    )
    rows = case.subject.kept.filter(pl.col("record").is_in(vague.record[exposed]))["row"]
    return LOCAL_RISK.found(
        "caution" if raised else "ok",
        f"Of {counted(len(vague), 'imprecise site')} examined, {exposed.sum():,} lie where "
        "conditions within the radius differ more than across the area, so that a small shift "
        "gives another habitat.",
        f"Check these rows of the file first: {listing(rows.drop_nulls().sort(), 10)}."
        if exposed.any()
        else NOTHING,
        Map(
            "Imprecise records",
            grid.crop(area_window(case)),
            marks=marks,
            outlines=outlines_of(case),
        ),
        at_risk=float(exposed.mean()),
        median_z=np.median(risk),
    )
