"""How far the predictors stay alike, which is how much error they forgive."""

import numpy as np

from nichecraft.diagnostics.finding import Check, Finding, Level, length, percent
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.errors import InputError
from nichecraft.figures import Plot, Series
from nichecraft.geo.autocorrelation import Variogram, variograms
from nichecraft.messages import Message
from nichecraft.positions import is_imprecise
from nichecraft.positions.space import available
from nichecraft.predictors.titles import named

RANGE = Check("position", "autocorrelation_range", "Naimi et al. 2011")


def range_finding(case: AuditCase, verdict: Level) -> Finding:
    assert case.evidence.grid
    area, sites = available(case.evidence), case.some_sites
    try:
        fitted = variograms(area.centre, case.space.standardised(area.X), seed=case.subject.seed)
    except InputError:
        return RANGE.not_run("the area has too few cells for a variogram", "Use finer predictors.")
    names = [case.evidence.variables.names[column] for column in case.space.columns]
    variogram, name = min(zip(fitted, names, strict=True), key=lambda pair: _reach(pair[0]))
    reach = _reach(variogram)
    beyond = float(np.mean(is_imprecise(sites, case.evidence.grid) & (3 * sites.radius > reach)))
    if reach <= variogram.lag_m[0]:
        message = (
            f"The most local predictor, {named(name)}, does most of its varying within "
            f"{length(reach)}."
        )
    elif variogram.range_m is None:
        message = f"Every predictor stays alike over more than {length(reach)}."
    else:
        message = f"The most local predictor, {named(name)}, stays alike for about {length(reach)}."
    if np.isfinite(sites.radius).mean() >= 0.5:
        message += f" The radius is over a third of that at {percent(beyond)} of the sites."
    raised = beyond >= 0.1 and verdict != "ok"
    series = (
        Series("points", variogram.lag_m / 1000, variogram.semivariance, name),
        Series("line", variogram.lag_m / 1000, variogram.fitted(variogram.lag_m), name),
    )
    return RANGE.found(
        "caution" if raised else "ok",
        message,
        Message(
            "local_predictor",
            "Read the response to {name} with care, or leave it out (`layers.use=A,B`).",
            name=named(name),
        )
        if raised
        else "Nothing to change, though rugged places vary faster than the area as a whole.",
        Plot(f"Variogram of {named(name)}", "Distance (km)", "Semivariance", series),
        ranges_m={name: one.range_m for name, one in zip(names, fitted, strict=True)},
        sites_beyond=beyond,
    )


def _reach(variogram: Variogram) -> float:
    """The range, unless the nearest cells already differ by half of all that they ever do."""
    if variogram.semivariance[0] >= variogram.semivariance.max() / 2:
        return float(variogram.lag_m[0])
    return min(variogram.model_range_m, variogram.cutoff_m)
