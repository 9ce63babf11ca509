"""How a set of records lies in environmental space. Arguments are rows of scores."""

import numpy as np

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.figures import Plot, Series
from nichecraft.predictors.components import principal_axes
from nichecraft.sample import Sample

_BINS, _SHOWN = 100, 500


def completeness(counts: Ints) -> float:
    """The occupied bins' share of those that Chao's (1984) bias-corrected estimate expects."""
    once, twice = (counts == 1).sum(), (counts == 2).sum()
    return float(len(counts) / (len(counts) + once * (once - 1) / (2 * (twice + 1))))


def schoeners_d(first: Floats, second: Floats) -> float:
    """The overlap of two densities, from 0 to 1."""
    return float(1 - np.abs(first / first.sum() - second / second.sum()).sum() / 2)


def density(points: Floats, area: Floats, weight: Floats | None = None) -> Floats:
    """A Gaussian kernel density on 100 x 100 over the area's first two axes (Broennimann 2012)."""
    # Column by column in memory, or each statistic takes ten times as long.
    points, area = np.asfortranarray(points[:, :2]), np.asfortranarray(area[:, :2])
    low, step = area.min(axis=0), np.ptp(area, axis=0) / _BINS
    bins = ((points - low) / step).clip(0, _BINS - 1).astype(np.int64)
    key = bins @ [_BINS, 1][: bins.shape[1]]
    counts = np.bincount(key, weight, _BINS**2).reshape(_BINS, _BINS)
    bandwidth = max(np.sqrt(points.var(axis=0).mean()) * len(points) ** (-1 / 6), 1e-6)
    lags = np.arange(_BINS)
    apart = np.abs(lags[:, None] - lags)
    # Cut short, because products of the far tails are denormal numbers, which are very slow.
    down, across = (
        np.exp(-0.5 * np.minimum(lags * side / bandwidth, 10) ** 2)[apart] for side in step[[0, -1]]
    )
    return down @ counts @ across


def enfa(records: Floats, area: Floats) -> tuple[Floats, Floats]:
    """The marginality vector, and the ratio of variances on each axis of specialisation.

    Both arguments are standardised over the area (Hirzel et al. 2002). Directions in which the
    records do not vary are left out.
    """
    marginality = records.mean(axis=0)
    across = np.linalg.svd(marginality[None])[2][1:].T
    if not across.size:
        return marginality, np.zeros(0)
    used = (records - marginality) @ across
    variances, axes = principal_axes(used.T @ used / len(used))
    real = variances > 1e-6
    whitened = area @ across @ axes[:, real] / np.sqrt(variances[real])
    return marginality, np.linalg.eigvalsh(whitened.T @ whitened / len(area))[::-1]


def covered(records: Floats, area: Floats) -> Mask:
    """Which of the area lies in a box round some record, on three axes (after Blonder 2014)."""
    from scipy.spatial import KDTree

    records, area = records[:, :3], area[:, :3]
    half = (0.969 * len(records) ** (-1 / 7) * records.std(axis=0)).clip(min=1e-9)
    nearest = KDTree(records / half).query(area / half, p=np.inf, distance_upper_bound=1)[0]
    return np.isfinite(nearest)


def conditions_plot(case: AuditCase, records: Sample, label: str) -> Plot:
    series = []
    for rows, name in ((case.available, ""), (records, label)):
        scores = case.space.scores(rows.X[:: len(rows) // _SHOWN + 1]).astype(np.float32)
        second = scores[:, 1] if scores.shape[1] > 1 else np.full(len(scores), float(bool(name)))
        series.append(Series("points", scores[:, 0], second, name))
    caption = f"The conditions of the {label}, among those available (grey)"
    return Plot(caption, "First principal component", "Second component", tuple(series))
