"""How effort falls away from roads, rivers, towns and reserves (Zizka et al. 2021)."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from nichecraft.arrays import Floats
from nichecraft.diagnostics.settings import Auditing
from nichecraft.errors import InputError
from nichecraft.fingerprints import cached_until_changed
from nichecraft.geo.crs import LONLAT, transform
from nichecraft.geo.sphere import metres_of, unit_vectors
from nichecraft.predictors import read_one_layer
from nichecraft.predictors.folders import RASTER_SUFFIXES
from nichecraft.sampling.density import fit_points

_VERTICES = 1_000_000
# Wide enough, on standardised distances, to leave the estimate that of maximum likelihood.
_PRIOR_SPREAD = 300.0


@dataclass(frozen=True)
class Factor:
    name: str
    remoteness: Callable[[Floats], Floats]
    """At rows of longitude and latitude: kilometres, or for population minus its logarithm."""
    is_distance: bool = True


def access_factors(settings: Auditing, crs: str | None = None) -> list[Factor]:
    """The study's access layers. Each file is opened once for all species."""
    factors = [Factor(path.stem, _opened(path, crs)) for path in settings.access]
    if settings.population:
        people = _opened(settings.population, crs, raster=True)
        factors.append(Factor("population", lambda at: -np.log1p(people(at).clip(min=0)), False))
    return factors


def decay_rates(
    at_records: Floats,
    at_area: Floats,
    area: Floats,
    habitat: tuple[Floats, Floats] | None = None,
) -> Floats:
    """The w of a Poisson rate q exp(-w . d), by maximum likelihood; no w is negative.

    `habitat` is features of the records and of the area, fitted alongside so that a species'
    preferences are not taken for effort (Warton et al. 2013).
    """
    of_records, of_area = habitat or (at_records[:, :0], at_area[:, :0])
    middle, spread = at_area.mean(axis=0), at_area.std(axis=0)
    rates, used = np.zeros(len(spread)), np.flatnonzero(spread > 0)
    while len(used):
        scale = -_PRIOR_SPREAD / spread[used]
        background = np.hstack([(at_area - middle)[:, used] * scale, of_area])
        points = np.hstack([(at_records - middle)[:, used] * scale, of_records])
        fitted = -fit_points(background, area, points, 1e-8)[: len(used)] * scale
        if fitted.min() >= 0:
            rates[used] = fitted
            break
        used = np.delete(used, (fitted * spread[used]).argmin())
    return rates


def _opened(path: Path, crs: str | None, raster: bool = False) -> Callable[[Floats], Floats]:
    if not path.is_file():
        raise InputError(f"The audit's access layer was not found: there is no file {path}.")
    if raster or path.suffix.lower() in RASTER_SUFFIXES:
        return _raster(path, crs)
    return _features(path)


@cached_until_changed(16)
def _raster(path: Path, crs: str | None) -> Callable[[Floats], Floats]:
    layer = read_one_layer(path, "The access layer", crs)
    return lambda places: layer.extract(*places.T)[:, 0].astype(np.float64)


@cached_until_changed(16)
def _features(path: Path) -> Callable[[Floats], Floats]:
    from scipy.spatial import KDTree

    from nichecraft.geo.vectors import read_features

    features = read_features(path, 0, f"the access layer {path}", with_fields=False)
    shapes, crs = features.parts()[0], features.crs
    if not shapely.get_num_coordinates(shapes).sum() or crs is None:
        raise InputError(f"The access layer {path} needs shapes and a coordinate reference system.")
    # Lines become close-set points, so that one tree on the sphere finds the nearest of any shape.
    step = max(shapely.length(shapes).sum() / _VERTICES, 1e-9)
    x, y = shapely.get_coordinates(shapely.segmentize(shapes, step)).T
    vectors = unit_vectors(*transform(x, y, crs, LONLAT))
    vectors = vectors[np.isfinite(vectors).all(axis=1)]
    tree = KDTree(vectors, leafsize=64, compact_nodes=False, balanced_tree=False)
    areas = shapes[shapely.area(shapes) > 0]
    shapely.prepare(areas)

    def kilometres(places: Floats) -> Floats:
        distance = metres_of(tree.query(unit_vectors(*places.T), eps=0.01)[0]) / 1000
        if len(areas):
            points = shapely.points(*transform(places[:, 0], places[:, 1], LONLAT, crs))
            distance[shapely.STRtree(points).query(areas, "contains")[1]] = 0
        return distance

    return kilometres
