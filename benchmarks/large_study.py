"""Twelve simulated layers of 25 million cells, with records of one species and of 24."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nichecraft.geo.grid import Grid
from nichecraft.simulate import virtual_landscape, virtual_species


def large_study(folder: Path) -> Path:
    """It holds `layers`, a `corner` and a `coarse` copy of them, `one.csv` and `community.csv`."""
    if folder.exists():
        return folder
    grid = Grid("EPSG:4326", 10, 50, 0.002, 0.002, 5000, 5000)
    landscape = virtual_landscape(layers=12, smoothness=(20, 200), grid=grid, seed=5)
    landscape.write(folder / "layers")
    corner = replace(grid, height=1000, width=1000)
    replace(landscape, grid=corner, values=landscape.values[:, :1000, :1000]).write(
        folder / "corner"
    )
    coarse = replace(landscape, grid=grid.coarsen(10), values=landscape.values[:, ::10, ::10])
    coarse.write(folder / "coarse")
    rng, tables = np.random.default_rng(0), []
    for number, chance in enumerate(virtual_species(coarse, 24).astype(float)):
        places = coarse.grid.centres(rng.choice(len(chance), 300, p=chance / chance.sum()))
        table = pl.DataFrame(places, ["longitude", "latitude"])
        tables.append(table.with_columns(species=pl.lit(f"Species {number + 1}")))
    tables[0].write_csv(folder / "one.csv")
    pl.concat(tables).write_csv(folder / "community.csv")
    return folder
