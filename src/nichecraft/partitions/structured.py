"""Bands, chequered blocks and environmental clusters, each in its best configuration."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from nichecraft.arrays import Floats, Ints
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.geo.autocorrelation import variograms
from nichecraft.geo.sphere import LocalPlane, wrap_longitude
from nichecraft.partitions.base import Partition, Search, distinct_sites, listed_or
from nichecraft.partitions.blocks import Blocks
from nichecraft.partitions.search import BALANCE_ORDER, Aim, best_of, continuous_columns
from nichecraft.sample import Evidence, Sample
from nichecraft.seeds import derive_seed, generator

Axis = Literal["longitude", "latitude"]

_MOST_BANDS, _MOST_GROUPS = 20, 10
_BLOCK_CELLS = np.linspace(3, 200, 30)
_MOST_SAMPLED = 5000


@dataclass(frozen=True, eq=False)
class Bands(Partition, kind="bands"):
    """Equal strips, which take the folds in turn. The outer two reach on without end."""

    folds: int
    axis: Axis
    meridian: float
    """Longitude is measured from here, so that no strip is cut by the antimeridian."""
    start: float
    stop: float
    strips: int
    search: Search | None = None

    @property
    def description(self) -> str:
        return f"{self.strips} bands of {self.axis}"

    def label(self, sample: Sample) -> Ints:
        share = (_along(sample, self.axis, self.meridian) - self.start) / (self.stop - self.start)
        # Rounded, because a cell's centre can lie exactly on the edge of a strip.
        strip = (share * self.strips).round(6).clip(0, self.strips - 1)
        return strip.astype(np.int64) % self.folds


@dataclass(frozen=True, eq=False)
class Clusters(Partition, kind="environmental_clusters"):
    """A row belongs to the nearest centre. The study's own sites are listed, so that they keep
    their folds when predictors are later added or left out."""

    folds: int
    predictors: int
    columns: Ints
    plane: LocalPlane | None
    """Set if coordinates count beside the predictors."""
    scale: Floats
    centres: Floats
    sites: Ints
    site_folds: Ints
    search: Search | None = None

    @property
    def description(self) -> str:
        return f"{self.folds} environmental clusters"

    @property
    def is_spatial(self) -> bool:
        return self.plane is not None

    def label(self, sample: Sample) -> Ints:
        from scipy.spatial.distance import cdist

        label = listed_or(sample.site, self.sites, self.site_folds, np.full(len(sample), -1))
        if (new := label < 0).any():
            if sample.X.shape[1] != self.predictors:
                raise InputError("To label new rows, give the predictors that made the clusters.")
            features = _features(sample[new], self.columns, self.plane) / self.scale
            label[new] = cdist(features, self.centres, "sqeuclidean").argmin(axis=1)
        return label


def best_bands(evidence: Evidence, folds: int, axis: Axis, aim: Aim) -> Bands:
    """Bands suit a range that follows one gradient, such as a coast or a mountain chain."""
    meridian = LocalPlane.around(*distinct_sites(evidence.records).centre.T).longitude
    along = _along(Sample.join(evidence.records, evidence.background), axis, meridian)
    start, stop = float(along.min()), float(along.max())
    if stop - start < 1e-9:
        raise TooFewRecords(f"the sites all have one {axis}")
    counts = range(folds, max(_MOST_BANDS, 2 * folds) + 1)
    candidates = [Bands(folds, axis, meridian, start, stop, strips) for strips in counts]
    best, search = best_of(candidates, ("bands", counts), evidence, aim)
    return replace(best, search=search)


def best_blocks(evidence: Evidence, folds: int, aim: Aim) -> Blocks:
    """Chequered blocks of 3 to 200 cells. Without a grid, the largest is half the records' span."""
    centres = distinct_sites(evidence.records).centre
    plane = LocalPlane.around(*centres.T)
    if evidence.grid is None:
        cell = np.ptp(plane.project(*centres.T), axis=1).max() / (2 * _BLOCK_CELLS[-1])
    else:
        cell = np.median(np.maximum(*evidence.grid.cell_sides(*centres[:_MOST_SAMPLED].T)))
    sizes = (_BLOCK_CELLS * max(cell, 1.0)).tolist()
    candidates = [Blocks.chequered(folds, plane, size) for size in sizes]
    best, search = best_of(candidates, ("block km", [s / 1000 for s in sizes]), evidence, aim)
    return replace(best, search=search)


def best_clusters(evidence: Evidence, coordinates: bool, aim: Aim) -> Clusters:
    """From 2 to 10 k-means clusters of the records, to test transfer to other conditions."""
    from sklearn.cluster import KMeans

    sites = _some(distinct_sites(evidence.records), aim.seed)
    columns = continuous_columns(evidence, sites.X)
    plane = LocalPlane.around(*sites.centre.T) if coordinates and sites.has_places else None
    features = _features(sites, columns, plane)
    scale = features.std(axis=0, ddof=1)
    scale[len(columns) :] = scale[len(columns) :].clip(min=1)  # metres, on a perfect transect
    counts = range(2, min(_MOST_GROUPS, len(np.unique(features, axis=0))) + 1)
    none, candidates = np.empty(0, np.int64), []
    for count in counts:
        means = KMeans(count, n_init=10, random_state=derive_seed(aim.seed, "clusters"))
        with threadpool_limits(1):  # its OpenMP may have been loaded only now
            centres = means.fit(features / scale).cluster_centers_
        candidates.append(
            Clusters(count, sites.X.shape[1], columns, plane, scale, centres, none, none)
        )
    best, search = best_of(candidates, ("clusters", counts), evidence, aim, BALANCE_ORDER)
    rows = Sample.join(*evidence.samples)
    listed, first = np.unique(rows.site, return_index=True)
    return replace(best, sites=listed, site_folds=best.label(rows[first]), search=search)


def autocorrelation_range(evidence: Evidence, seed: int = 0) -> float:
    """The median variogram range of the continuous predictors, in metres (Valavi et al. 2019).

    A predictor that reaches no sill counts as the variogram's cutoff.
    """
    rows = evidence.background if len(evidence.background) else evidence.records
    rows = _some(distinct_sites(rows), seed)
    values = rows.X[:, continuous_columns(evidence, rows.X)]
    try:
        fitted = variograms(rows.centre, values, seed=seed)
    except InputError as error:
        raise TooFewRecords("there are too few sites for a variogram") from error
    return float(np.median([each.range_m or each.cutoff_m for each in fitted]))


def _some(rows: Sample, seed: int) -> Sample:
    return rows[np.sort(generator(seed, "some").permutation(len(rows))[:_MOST_SAMPLED])]


def _along(sample: Sample, axis: Axis, meridian: float) -> Floats:
    longitude, latitude = sample.centre.T
    return latitude if axis == "latitude" else wrap_longitude(longitude - meridian)


def _features(sample: Sample, columns: Ints, plane: LocalPlane | None) -> Floats:
    coordinates = plane.project(*sample.centre.T) if plane else ()
    return np.column_stack([sample.X[:, columns].astype(np.float64), *coordinates])
