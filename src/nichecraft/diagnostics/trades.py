"""Two ways out of positional error, tried on the records: coarser cells, and fewer records."""

from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.diagnostics.finding import REVIEW, Check, Finding, Level, length, percent
from nichecraft.diagnostics.refits import MODEL, Bench, fold_gain, maxent
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.figures import Plot, Series
from nichecraft.fitting.validation import HeldOut
from nichecraft.geo.grid import OFF_GRID
from nichecraft.messages import Message
from nichecraft.positions import Positioning, is_imprecise, precise_test_rows, surroundings_of
from nichecraft.positions.radii import radius_in_cells
from nichecraft.predictors import Predictors
from nichecraft.sample import Sample, units_of

RESOLUTION = Check("position", "resolution", f"{REVIEW}; Gábor et al. 2022")
DROPPING = Check("position", "dropping")
FACTORS = (1, 2, 4, 8)
_REAL_GAIN, _LEAST_PRECISE, _BLOCKS_AT_ONCE = 0.02, 15, 2000
_DROP = Message(
    "drop_imprecise",
    "Dropping scores best (`position.method=drop`), but this test favours it if the "
    "precise records come from particular habitats.",
)
_KEEP = Message(
    "keep_imprecise", "Dropping them gains nothing clear: keep them (`position.method=auto`)."
)


def aggregated(cells: Ints, predictors: Predictors, periods: Ints) -> dict[int, Floats]:
    """By factor, the mean, or commonest class, of the coarser cell that holds each cell."""
    grid, side = predictors.grid, FACTORS[-1]
    row, col = np.divmod(cells, grid.width)
    corners = (row - row % side) * grid.width + col - col % side
    _, first, block = np.unique(units_of(corners, periods), return_index=True, return_inverse=True)
    corners, periods = corners[first], periods[first]
    is_class = [layer.categorical for layer in predictors.layers]
    found = {factor: np.empty((len(cells), len(is_class)), np.float32) for factor in FACTORS[1:]}
    for start in range(0, len(corners), _BLOCKS_AT_ONCE):
        top, left = np.divmod(corners[start : start + _BLOCKS_AT_ONCE, None, None], grid.width)
        down, across = top + np.arange(side)[:, None], left + np.arange(side)
        inside = np.where(
            (down < grid.height) & (across < grid.width), down * grid.width + across, OFF_GRID
        )
        when = periods[start : start + _BLOCKS_AT_ONCE].repeat(side**2)
        values = predictors.at_cells(inside.ravel(), when).reshape(*inside.shape, -1)
        own = np.flatnonzero(block // _BLOCKS_AT_ONCE == start // _BLOCKS_AT_ONCE)
        for factor, out in found.items():
            parts = values.reshape(len(values), side // factor, factor, side // factor, factor, -1)
            part = parts[
                block[own] - start, row[own] % side // factor, :, col[own] % side // factor
            ]
            part = part.reshape(len(own), factor**2, -1)
            out[own] = np.nanmean(part, axis=1)
            for column in np.flatnonzero(is_class):
                codes = part[:, :, column]
                votes = (codes[:, :, None] == codes[:, None]).sum(axis=2)
                out[own, column] = codes[np.arange(len(own)), votes.argmax(axis=1)]
    return found


def _clearly_better(first: HeldOut, second: HeldOut) -> bool:
    gain, error = fold_gain(first, [second])
    return gain >= max(_REAL_GAIN, 2 * error)


def resolutions(case: AuditCase, bench: Bench, verdict: Level) -> Finding:
    assert case.predictors
    grid, evidence = case.predictors.grid, bench.evidence
    everyone = Sample.join(*evidence.samples, bench.test).without_duplicates()
    scored = [bench.held_out()]
    for values in aggregated(everyone.site, case.predictors, everyone.period).values():
        *samples, test = (
            replace(rows, X=values[everyone.unit.searchsorted(rows.unit)])
            for rows in (*evidence.samples, bench.test)
        )
        scored.append(
            replace(bench, evidence=evidence.with_samples(*samples), test=test).held_out()
        )
    aucs = [held_out.metric(MODEL, "auc") for held_out in scored]
    row, col = np.divmod(case.sites.site, grid.width)
    radii = radius_in_cells(case.some_sites, grid)
    precise = [float(np.mean(radii <= factor / 2)) for factor in FACTORS]
    side = float(np.median(np.minimum(*grid.cell_sides(*case.some_sites.place.T))))
    best, sides = int(np.argmax(aucs)), [length(side * factor) for factor in FACTORS]
    helps = _clearly_better(scored[best], scored[0])
    message = f"Held-out AUC is {aucs[0]:.2f} on these cells of {sides[0]}, and " + ", ".join(
        f"{auc:.2f} at {name}" for auc, name in zip(aucs[1:], sides[1:], strict=True)
    )
    if 0 < precise[-1] > precise[0]:
        message += f". The precise share grows from {percent(precise[0])} to {percent(precise[-1])}"
    series = (Series("line", np.multiply(FACTORS, side / 1000), np.array(aucs), "Maxent"),)
    return RESOLUTION.found(
        "caution" if helps and verdict != "ok" else "ok",
        message + ".",
        Message(
            "coarser_cells",
            "Cells of {side} score better. If that scale suits the species too, add a layer "
            "on such a grid and read the others on it: `layers.align_to=LAYER`.",
            side=sides[best],
        )
        if helps
        else "Keep these cells: coarser ones do not clearly improve the model.",
        Plot(
            "The same records and folds on coarser cells", "Cell (km)", "Held-out AUC", series, True
        ),
        factors=FACTORS,
        auc=aucs,
        precise=precise if np.isfinite(radii).any() else None,
        occupied_cells=[len(np.unique(row // f * grid.width + col // f)) for f in FACTORS],
    )


def dropping(case: AuditCase, bench: Bench, verdict: Level) -> Finding | None:
    """None if no site is imprecise."""
    assert case.predictors
    presences = bench.evidence.records.presences
    vague = int(is_imprecise(presences, case.predictors.grid).sum())
    if not vague:
        return None
    if len(presences) - vague < _LEAST_PRECISE:
        if verdict == "ok":
            return None
        return DROPPING.not_run(
            f"comparing needs {_LEAST_PRECISE} precise sites to test on, and there are "
            f"{len(presences) - vague}",
            "Keep the imprecise records: too little would be left without them.",
        )
    settings = Positioning(precise_testing="always")
    cells = surroundings_of(presences, case.predictors, settings, bench.seed)
    test = precise_test_rows(bench.test, bench.evidence, settings)[0]
    bench = replace(bench, evidence=replace(bench.evidence, surroundings=cells), test=test)
    scored = {name: bench.held_out(maxent(name)) for name in ("none", "drop", "likelihood")}
    aucs = {name: held_out.metric(MODEL, "auc") for name, held_out in scored.items()}
    better = _clearly_better(scored["drop"], scored["likelihood"])
    names = ("kept as stated", "dropped", "standing for their radius")
    bars = Series("bars", np.arange(3.0), np.array([*aucs.values()]), "Maxent")
    return DROPPING.found(
        "caution" if better and verdict != "ok" else "ok",
        f"Tested on the other sites, AUC is {aucs['none']:.3f} with the imprecise ones "
        f"({vague:,} of {len(presences):,}) kept as stated, {aucs['drop']:.3f} without them and "
        f"{aucs['likelihood']:.3f} when they stand for their radius.",
        _DROP if better else _KEEP,
        Plot("Imprecise records in training", "", "Held-out AUC", (bars,), categories=names),
        auc=aucs,
        imprecise_sites=vague,
    )
