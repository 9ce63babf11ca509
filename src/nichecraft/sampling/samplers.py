"""Thickened background and pseudo-absences, chosen among the candidates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.geo.neighbours import nearest
from nichecraft.geo.sphere import chord_of, metres_of, unit_vectors
from nichecraft.sample import Evidence, Sample
from nichecraft.sampling import environment
from nichecraft.sampling.background import Background
from nichecraft.sampling.drawing import largest_remainder, without_replacement

FoldOf = Callable[[Sample], Ints]
Details = dict[str, Any]
_BY_DISTANCE = ("thickening", "geo", "env_geo", "kmeans", "disk")
_MOST_THICKENERS, _MOST_PAIRED = 10_000, 1000
_UNSUITABLE = 0.1
_REMEDIES = {
    "disk": "Widen it with sampling.min_km and sampling.max_km: it must take in whole cells.",
    "target_group": "Give records of more species with --target-group FILE.",
}


def thickened(
    candidates: Sample, presences: Sample, settings: Background, rng: np.random.Generator
) -> tuple[Floats, Details]:
    """The presences within a radius of each candidate (Vollering et al. 2019)."""
    from scipy.spatial.distance import pdist

    _require_places(candidates, settings)
    some = unit_vectors(*rng.permutation(presences.centre)[:_MOST_THICKENERS].T)
    mean_distance = metres_of(pdist(some[:_MOST_PAIRED])).mean() if len(some) > 1 else np.inf
    radius = 1000 * settings.radius_km if settings.radius_km else float(mean_distance)
    least_cosine = 1 - chord_of(radius) ** 2 / 2
    parts = np.array_split(unit_vectors(*candidates.centre.T), len(candidates) // 100 + 1)
    near = np.concatenate([(part @ some.T >= least_cosine).sum(axis=1) for part in parts])
    if not near.any():
        raise InputError(
            f"No background lies within {radius / 1000:g} km of a presence. "
            "Raise sampling.radius_km."
        )
    return near.astype(np.float64), {"radius_km": min(radius / 1000, 20_015.0)}


def pseudo_absences(
    evidence: Evidence,
    presences: Sample,
    settings: Background,
    rng: np.random.Generator,
    fold_of: FoldOf | None = None,
) -> tuple[Sample, Details]:
    """Unoccupied cells, each fold's territory giving its share of the presences."""
    method, pool = settings.method, evidence.background
    _require_places(pool, settings)
    if method == "target_group":
        if not len(evidence.group):
            raise TooFewRecords("it has no target group; give one with --target-group FILE")
        sites = evidence.group.one_per_site()
        pool = sites.as_background(np.ones(len(sites)))
    eligible, details = _eligible(pool, presences, evidence, settings)
    rows = np.flatnonzero(eligible & ~np.isin(pool.site, evidence.records.site))
    if not len(rows):
        remedy = "Lower sampling.min_km, or" if "min_km" in details else "Try another method, or"
        raise InputError(
            f"The {method} sampler found no cell for a pseudo-absence. "
            + _REMEDIES.get(method, f"{remedy} widen the calibration area.")
        )

    wanted = settings.wanted(len(presences)) or 0
    rows = rows[without_replacement(pool.weight[rows], len(rows), rng)]
    # Put the rows in an order of which any beginning is a good sample.
    if method == "kmeans":
        rows = rows[environment.by_cluster(_continuous(pool, evidence)[rows], wanted, rng)]
    elif method == "use":
        plane = environment.components(_continuous(pool, evidence), 2)
        order, details["squares"] = environment.by_square(plane(_continuous(pool, evidence)[rows]))
        rows = rows[order]
    if fold_of and len(rows) > wanted:
        rows = rows[_by_fold(fold_of(pool[rows]), fold_of(presences), wanted)]
    if len(rows) < wanted:
        details["warning"] = f"Only {len(rows):,} of {wanted:,} pseudo-absences could be placed."
    chosen = pool[np.sort(rows[:wanted])]
    return chosen.as_background(np.ones(len(chosen))), details


def _eligible(
    pool: Sample, presences: Sample, evidence: Evidence, settings: Background
) -> tuple[Mask, Details]:
    method, eligible, details = settings.method, np.ones(len(pool), dtype=bool), {}
    if method in _BY_DISTANCE:
        km = nearest(pool.centre, presences.centre)[0] / 1000
        usual = 0.0 if method == "disk" else float(np.median(km))
        details["min_km"] = least = usual if settings.min_km is None else settings.min_km
        eligible &= (km >= least) & (km <= settings.max_km) if settings.max_km else km > least
    if method in ("env", "env_geo", "sre", "use"):
        cells, found = _continuous(pool, evidence), _continuous(presences, evidence)
        if method == "sre":
            low, high = np.quantile(found, [0.025, 0.975], axis=0)
            eligible &= ((cells < low) | (cells > high)).any(axis=1)
        elif method == "use":
            plane = environment.components(cells, 2)
            eligible &= ~environment.in_core(plane(cells), plane(found))
        else:
            score = environment.bioclim(cells, found)
            eligible &= score - score.min() <= _UNSUITABLE * np.ptp(score)
    return eligible, details


def _by_fold(fold: Ints, presence_fold: Ints, wanted: int) -> Ints:
    """Each fold's first rows, up to its quota; then the others, to make up any shortfall."""
    quotas = largest_remainder(wanted, np.bincount(presence_fold, minlength=fold.max() + 1))
    return np.argsort(environment.turns(fold) >= quotas[fold], kind="stable")


def _continuous(sample: Sample, evidence: Evidence) -> Floats:
    return environment.continuous(sample, evidence.variables, "This sampler")


def _require_places(candidates: Sample, settings: Background) -> None:
    if settings.method in _BY_DISTANCE and not candidates.has_places:
        raise InputError(
            f"The {settings.method} sampler needs coordinates for the records and the background. "
            "Add them, or choose sre, env or use."
        )
