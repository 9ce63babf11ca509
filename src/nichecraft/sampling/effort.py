"""Sampling effort as the target group shows it: TGOB+, PW-OOA and the observer model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.sample import NOBODY, Evidence, Sample
from nichecraft.sampling.bias import Bias
from nichecraft.sampling.comparison import chance_of_a_record
from nichecraft.sampling.drawing import condense
from nichecraft.sampling.propensity import propensities
from nichecraft.sampling.smoothing import totals
from nichecraft.sampling.territory import FINE_GRID, Sites, Territory
from nichecraft.sampling.visits import Reports
from nichecraft.seeds import generator

_LISTED_OBSERVERS = 10


@dataclass(frozen=True, eq=False)
class Effort:
    land: Sites
    counts: Floats
    """At each of the group's sites, the effort that went towards this species."""
    details: dict[str, Any]

    def background(self, occupied: int, count: int, rng: np.random.Generator) -> Sample:
        """Rows weighted by the chance that a species with no preferences is recorded there."""
        cells = self.land.cells
        chance = chance_of_a_record(self.land.spread(self.counts) / cells, occupied, cells)
        rows, weight = condense(cells * chance, count, rng)
        return self.land.sample(rows).as_background(weight)


def estimate_effort(evidence: Evidence, bias: Bias, seed: int) -> Effort:
    """Each report is weighted by its observer, and all are smoothed in one pass.

    TGOB+ and PW-OOA follow Balej et al. (2025). The observer model spans them: choose it when
    records name observers, and TGOB+ when they do not.

    Kernel sums are linear, so this equals the weighted sum of a raster for each observer.
    """
    rng, reports = generator(seed, "effort"), Reports.of(evidence.group)
    details: dict[str, Any] = {"group_sites": len(reports.sites)}
    land = Sites(evidence, reports)
    if not evidence.background_is_group:
        land = Territory(evidence, reports, bias, rng)
        details |= {"bandwidth_km": land.bandwidth_m / 1000, "site_share": land.site_share}

    observers = max(reports.observer.max(), evidence.records.observer.max() + 1) + 1
    weight = np.zeros(observers)
    if bias.method == "observer":
        weight, details["observer_shape"] = propensities(evidence, land, observers, rng)
    elif bias.method == "pw-ooa" and (evidence.records.observer != NOBODY).any():
        mass = None if bias.edge_correction else land.gather(np.ones(len(land.cells)))[reports.site]
        total = totals(reports.observer, mass, observers)
        shares = observer_shares(evidence, observers, bias.square_km)
        np.divide(shares, total, out=weight, where=total > 0)
    by_report = weight[reports.observer]
    if not by_report.any():  # TGOB+, or a fold in which no presence names an observer
        return Effort(land, reports.counts(), details)
    details |= _main_observers(reports.observer, by_report)
    return Effort(land, reports.counts(by_report), details)


def observer_shares(evidence: Evidence, observers: int, square_km: float | None = None) -> Floats:
    """By observer id plus one, the share of the squares in which each found the species."""
    named = evidence.records[evidence.records.observer != NOBODY]
    square = named.site
    if square_km:
        grid, side = evidence.grid or FINE_GRID, 1000 * square_km
        row, col = grid.position(*named.place.T)
        rows_high = side / grid.cell_sides(*named.place[0])[1]
        band = np.floor(row / rows_high)
        cell_width = grid.cell_sides(*grid.place_at((band + 0.5) * rows_high, col))[0]
        square = np.floor(col * np.abs(cell_width) / side) + 1j * band
    pairs = np.unique(np.unique(square, return_inverse=True)[1] * observers + named.observer + 1)
    return np.bincount(pairs % observers, minlength=observers) / len(pairs)


def _main_observers(observer: Ints, weight: Floats) -> dict[str, Any]:
    shares = np.bincount(observer, weight)[1:] / weight.sum()
    main = np.argsort(-shares, kind="stable")[:_LISTED_OBSERVERS]
    return {
        "observers": int(np.count_nonzero(shares)),
        "main_observers": [{"id": int(o), "share": float(shares[o])} for o in main if shares[o]],
    }
