"""How much the map moves when the records do."""

from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.diagnostics.finding import Check, Finding, Level, length
from nichecraft.diagnostics.refits import MODEL, Bench
from nichecraft.diagnostics.small_grid import SmallGrid
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.fitting.explanation import permutation_importance
from nichecraft.geo.sphere import destination
from nichecraft.messages import Message, joined
from nichecraft.metrics.discrimination import spearman
from nichecraft.positions.space import at_random
from nichecraft.predictors import Predictors
from nichecraft.predictors.titles import named
from nichecraft.sample import Sample

JITTER = Check("position", "jitter")
_TRIES, _VALIDATED, _STEADY = 20, 4, 0.95
_TRY_ANOTHER = Message("assume_radius", "To try another error: `audit.assumed_radius_m=METRES`.")


def jittered(records: Sample, predictors: Predictors, rng: np.random.Generator) -> Sample:
    """Each record moved evenly within its radius. One that keeps missing the data stays put.

    Sites and their centres stay as they were, so that no record changes its fold.
    """
    X, place = records.X.copy(), records.place.copy()
    waiting = np.flatnonzero(records.radius > 0)
    for _ in range(_TRIES):
        if not len(waiting):
            break
        (longitude, latitude), (turn, reach) = place[waiting].T, rng.random((2, len(waiting)))
        moved = destination(longitude, latitude, 360 * turn, records.radius[waiting] * reach**0.5)
        values = predictors.at_cells(predictors.grid.cells_at(*moved), records.period[waiting])
        valid = np.isfinite(values).all(axis=1)
        X[waiting[valid]], place[waiting[valid]] = values[valid], np.column_stack(moved)[valid]
        waiting = waiting[~valid]
    return replace(records, X=X, place=place)


def jitter(
    case: AuditCase, bench: Bench, small: SmallGrid, base: Floats, verdict: Level
) -> Finding:
    assert case.predictors
    records, count, rng = bench.evidence.records, case.settings.replicates, case.rng("jitter")
    cell = float(np.median(np.minimum(*case.predictors.grid.cell_sides(*records.place.T))))
    unknown, assumed = np.isnan(records.radius), case.settings.assumed_radius_m or cell
    # A few records of unknown radius among many precise ones are most likely precise too.
    assumes = bool(unknown.mean() >= 0.25 or (case.settings.assumed_radius_m and unknown.any()))
    records = replace(records, radius=np.where(unknown, assumed if assumes else 0, records.radius))
    moved = jittered(records[np.tile(np.arange(len(records)), count)], case.predictors, rng)
    shown = Sample.join(*(at_random(bench.test[bench.test.present == s], 500, rng) for s in (1, 0)))
    layers, maps, shares, aucs = small.rows.layers, [], [], []
    for replicate in range(count):
        trial = bench.with_records(moved[replicate * len(records) : (replicate + 1) * len(records)])
        fit = trial.fit()
        maps.append(fit.predict(layers)[MODEL])
        shares.append(permutation_importance(fit.predict, shown, case.evidence.variables)[MODEL])
        if replicate < _VALIDATED:
            aucs.append(trial.held_out().metric(MODEL, "auc"))
    agreement = float(np.nan_to_num([spearman(base, one) for one in maps], nan=1).mean())
    spread = {name: float(np.std([share[name] for share in shares])) for name in shares[0]}
    shakiest, raised = max(spread, key=spread.__getitem__), agreement < _STEADY and verdict != "ok"
    within = f"their radii (taken as {length(assumed)} where unknown)" if assumes else "their radii"
    advice = "Error of this size does little harm."
    if agreement < _STEADY:
        advice = "Rely on the map only where the standard deviation is small."
    if assumes:
        advice = joined([advice, _TRY_ANOTHER])
    return JITTER.found(
        "caution" if raised else "ok",
        f"With the records moved within {within}, {count} refitted maps have a rank correlation "
        f"of {agreement:.2f} with the first. Held-out AUC runs from {min(aucs):.2f} to "
        f"{max(aucs):.2f}, and the importance of {named(shakiest)} varies most "
        f"(± {spread[shakiest]:.0f} points).",
        advice,
        small.map("Suitability when records move", np.std(maps, axis=0), "Standard deviation"),
        agreement=agreement,
        auc=aucs,
        importance_spread=spread,
        assumed_radius_m=assumed if assumes else None,
    )
