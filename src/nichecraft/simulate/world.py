"""A whole simulated study in one call."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints
from nichecraft.files import write_csv
from nichecraft.geo.grid import OFF_GRID
from nichecraft.sample import Evidence, Sample, Variables
from nichecraft.seeds import generator
from nichecraft.simulate.landscape import Landscape, virtual_landscape
from nichecraft.simulate.observers import Observers, record, species_names, virtual_observers
from nichecraft.simulate.species import virtual_species


@dataclass(frozen=True, eq=False)
class World:
    landscape: Landscape
    truth: Floats
    """True suitability, species by cells."""
    observers: Observers
    records: pl.DataFrame

    @property
    def species(self) -> list[str]:
        return species_names(len(self.truth))

    def survey(self, sites: int = 500, seed: int = 0) -> pl.DataFrame:
        """An unbiased presence-absence survey, with a 0/1 column for each species."""
        rng, grid = generator(seed, "survey"), self.landscape.grid
        cells = rng.choice(grid.size, sites, replace=False)
        longitude, latitude = (axis.round(6) for axis in grid.centres(cells))
        found = (rng.random((len(self.truth), sites)) < self.truth[:, cells]).astype(np.int8)
        by_species = dict(zip(self.species, found, strict=True))
        return pl.DataFrame({"longitude": longitude, "latitude": latitude} | by_species)

    def sample(self) -> Sample:
        """Every record that lies on the landscape, with species and observers as numbers."""
        grid, table = self.landscape.grid, self.records
        place = table.select("longitude", "latitude").to_numpy()
        site = grid.cells_at(*place.T)
        species, observer = (
            table[name].str.extract(r"(\d+)$").cast(pl.Int32).to_numpy() - 1
            for name in ("species", "observer")
        )
        return Sample.of(
            self._values_at(site),
            True,
            place=place,
            site=site,
            centre=np.column_stack(grid.centres(site)),
            species=species,
            observer=observer,
            radius=table["uncertainty_m"].to_numpy(),
            record=np.arange(len(table)),
        )[site != OFF_GRID]

    def evidence(self, species: int, candidates: int = 10_000, seed: int = 0) -> Evidence:
        """One species' records, with all records as its group and the landscape as its area."""
        grid, group = self.landscape.grid, self.sample()
        cells = np.sort(generator(seed, "candidates").permutation(grid.size)[:candidates])
        background = Sample.of_cells(grid, cells, self._values_at(cells))
        return Evidence(
            group[group.species == species],
            background.as_background(grid.cell_areas(cells)),
            group,
            Variables(self.landscape.names),
            grid,
        )

    def _values_at(self, cells: Ints) -> Floats:
        return self.landscape.values.reshape(len(self.landscape.names), -1).T[cells]

    def write(self, records: Path, predictors: Path) -> None:
        """The study as a user would have it: a CSV file, and a folder of GeoTIFFs."""
        write_csv(records, self.records.drop("true_longitude", "true_latitude"))
        self.landscape.write(predictors)


def virtual_world(
    *,
    size: int = 120,
    layers: int = 5,
    species: int = 24,
    observers: int = 60,
    records: int = 16_500,
    bias: float = 1.5,
    selective: bool = False,
    imprecise_share: float = 0.0,
    seed: int = 0,
) -> World:
    """A landscape, its species, and opportunistic records of them.

    For more control, call `virtual_landscape`, `virtual_species`, `virtual_observers` and
    `record` in turn.

    >>> virtual_world(size=30, species=2, records=50).records.shape
    (50, 8)
    """
    landscape = virtual_landscape(size, layers, seed=seed)
    truth = virtual_species(landscape, species, seed=seed)
    people = virtual_observers(
        landscape, species, observers, bias=bias, selective=selective, seed=seed
    )
    made = record(landscape, truth, people, records, imprecise_share=imprecise_share, seed=seed)
    return World(landscape, truth, people, made)
