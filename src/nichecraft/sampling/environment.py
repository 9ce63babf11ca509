"""Where rows lie in environmental space, for sampling and thinning there."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.errors import InputError
from nichecraft.predictors.components import principal_axes
from nichecraft.sample import Sample, Variables

_MOST_DENSITY_POINTS = 1000
_CORE_QUANTILE = 0.75
_KMEANS_ROUNDS = 8
_ROWS_PER_CLUSTER = 20


def continuous(sample: Sample, variables: Variables, needed_by: str) -> Floats:
    if variables.is_categorical.all():
        raise InputError(f"{needed_by} needs a continuous predictor, and all are categorical.")
    return sample.X[:, ~variables.is_categorical].astype(np.float64)


def components(X: Floats, count: int) -> Callable[[Floats], Floats]:
    """The projection onto the first principal components of the standardised columns."""
    mean, spread = X.mean(axis=0), _spread(X)
    scaled = (X - mean) / spread
    axes = principal_axes(scaled.T @ scaled)[1][:, :count].copy()
    return lambda rows: (rows - mean) / spread @ axes


def bins_of(X: Floats, count: int) -> Ints:
    """A number for each row's combination of equal bins. A maximum is in the last bin."""
    span = np.ptp(X, axis=0)
    bins = ((X - X.min(axis=0)) / np.where(span > 0, span, 1) * count).astype(np.int64)
    combined = np.zeros(len(X), dtype=np.int64)
    for column in bins.clip(max=count - 1).T:
        combined = np.unique(combined * count + column, return_inverse=True)[1]
    return combined


def turns(groups: Ints) -> Ints:
    """How many earlier rows each row's group has."""
    order = np.argsort(groups, kind="stable")
    turn = np.empty(len(groups), dtype=np.int64)
    turn[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return turn


def bioclim(cells: Floats, presences: Floats) -> Floats:
    from nichecraft.models import Bioclim

    model = Bioclim().fit(np.vstack([presences, cells[:1]]), [1] * len(presences) + [0])
    return model.predict_proba(cells)[:, 1]


def in_core(cells: Floats, presences: Floats) -> Mask:
    """Whether cells lie in the hull of the densest quarter of the presences (Da Re et al. 2023)."""
    import shapely
    from scipy.spatial.distance import cdist

    some = presences[:: len(presences) // _MOST_DENSITY_POINTS + 1]
    scaled = some / (_spread(some) * len(some) ** (-1 / 6))
    density = np.exp(-0.5 * cdist(scaled, scaled, "sqeuclidean")).sum(axis=1)
    core = some[density > np.quantile(density, _CORE_QUANTILE)]
    if len(core) < 3:
        return np.zeros(len(cells), dtype=bool)
    if cells.shape[1] == 1:
        return (cells[:, 0] >= core.min()) & (cells[:, 0] <= core.max())
    return shapely.intersects_xy(shapely.convex_hull(shapely.multipoints(core)), *cells.T)


def by_square(points: Floats) -> tuple[Ints, int]:
    """The rows in rounds of one from each square of a grid, and the squares along its side.

    The grid is refined until the rows come no more than a tenth closer to their squares' centroids.
    """

    def scatter(side: int) -> float:
        square = bins_of(points, side)
        centroids = [np.bincount(square, axis) / np.bincount(square) for axis in points.T]
        return float(np.linalg.norm(points - np.column_stack(centroids)[square]))

    side, current = 2, scatter(2)
    while side < 15 and (finer := scatter(side + 1)) < 0.9 * current:
        side, current = side + 1, finer
    return np.argsort(turns(bins_of(points, side)), kind="stable"), side


def by_cluster(X: Floats, clusters: int, rng: np.random.Generator) -> Ints:
    """Shuffled rows in rounds of one from each k-means cluster."""
    from sklearn.cluster import KMeans

    X = X[: _ROWS_PER_CLUSTER * clusters]
    if len(np.unique(X, axis=0)) <= clusters:
        return np.arange(len(X))
    seed = int(rng.integers(2**31 - 1))
    means = KMeans(clusters, init="random", n_init=1, max_iter=_KMEANS_ROUNDS, random_state=seed)
    with threadpool_limits(1):  # its OpenMP may have been loaded only now
        return np.argsort(turns(means.fit_predict(X / _spread(X))), kind="stable")


def _spread(X: Floats) -> Floats:
    return np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
