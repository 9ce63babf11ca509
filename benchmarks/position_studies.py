"""Simulated studies with a known true map, for the benchmarks of positions and of the audit."""

import harness  # noqa: F401  # isort: skip

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.sphere import destination
from nichecraft.metrics.discrimination import spearman
from nichecraft.models import Maxent
from nichecraft.positions import Positioning, mitigate, surroundings_of
from nichecraft.predictors import Predictors, read_predictors
from nichecraft.sample import Evidence, Sample, Variables
from nichecraft.sampling.training import Sampling, training_rows
from nichecraft.simulate import Landscape, virtual_landscape

BACKGROUND = 4000


@dataclass(frozen=True)
class Stage:
    """A landscape of 120 x 120 cells, on which records are made and maps are judged."""

    landscape: Landscape
    predictors: Predictors
    cells: Sample
    background: Sample

    @classmethod
    def of(cls, folder: Path, seed: int, layers: int = 5) -> "Stage":
        landscape, folder = virtual_landscape(120, layers, seed=seed), folder / str(seed)
        landscape.write(folder)
        predictors = read_predictors(folder)
        every = np.arange(predictors.grid.size)
        cells = Sample.of_cells(predictors.grid, every, predictors.at_cells(every))
        drawn = np.random.default_rng(seed).choice(every, BACKGROUND, replace=False)
        return cls(landscape, predictors, cells, cells[np.sort(drawn)])

    def records(self, rate: Floats, count: int, rng: np.random.Generator) -> Sample:
        """Precise records, in proportion to each cell's `rate`."""
        cells: Ints = rng.choice(len(rate), count, p=rate / rate.sum(dtype=np.float64))
        made = replace(self.cells[cells], present=np.ones(count, dtype=bool))
        return replace(made, radius=np.full(count, 10.0), record=np.arange(count))

    def displaced(self, records: Sample, radius_cells: Floats, rng: np.random.Generator) -> Sample:
        """Each record moved evenly within its radius, and moved afresh if it leaves the map."""
        grid, place = self.predictors.grid, records.place.copy()
        radius = radius_cells * grid.cell_sides(*place.T)[1]
        waiting = np.flatnonzero(radius)
        while len(waiting):
            bearing, reach = rng.random((2, len(waiting)))
            moved = destination(
                *records.place[waiting].T, 360 * bearing, radius[waiting] * np.sqrt(reach)
            )
            place[waiting] = np.column_stack(moved)
            waiting = waiting[grid.cells_at(*moved) < 0]
        at = self.cells[grid.cells_at(*place.T)]
        radius = np.maximum(radius, records.radius)
        return replace(records, X=at.X, site=at.site, centre=at.centre, place=place, radius=radius)

    def evidence(self, records: Sample, settings: Positioning) -> Evidence:
        variables, grid = Variables(self.predictors.names), self.predictors.grid
        cells = surroundings_of(records, self.predictors, settings)
        return Evidence(records, self.background, records[:0], variables, grid, cells)

    def skill(self, records: Sample, truth: Floats, settings: Positioning | None = None) -> float:
        """The rank correlation of Maxent's map with the true one."""
        settings = settings or Positioning(method="none")
        evidence = self.evidence(records, settings)
        rows = mitigate(training_rows(evidence, Sampling(), 0), evidence, settings)
        model = Maxent().fit(rows.sample.X, rows.sample.present, rows.sample.weight)
        held = [np.full(len(self.cells), value) for value in rows.held.values()]
        suitability = model.predict_as(np.column_stack([self.cells.X, *held]), "raw")
        return float(np.nan_to_num(spearman(suitability, truth)))
