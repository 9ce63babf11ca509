"""The step of the map stage that says where to survey next."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.files import write_csv
from nichecraft.geo.sphere import distance_m
from nichecraft.maps.overlays import stack_of
from nichecraft.maps.tiles import Output, write_map
from nichecraft.messages import Message
from nichecraft.planning.design import Design, Ground, SpeciesMap, design
from nichecraft.planning.lattice import Lattice, open_ground
from nichecraft.planning.reasons import reason, seldom_visited
from nichecraft.planning.settings import NextSites
from nichecraft.predictors import Predictors
from nichecraft.sample import Sample, Variables
from nichecraft.sampling.area import Area
from nichecraft.sampling.comparison import at_most
from nichecraft.scale import Scale
from nichecraft.seeds import generator
from nichecraft.stages.run_maps import MapStep, SitePlan
from nichecraft.study.settings import CURRENT
from nichecraft.workspace.folder import NEXT_SITES, PRIVATE
from nichecraft.workspace.workspace import Task

_MOST_VISITS = 20_000


class _Species(NamedTuple):
    name: str
    code: int
    map: Path
    scale: Scale
    threshold: float
    reach: Area
    important: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Known:
    species: tuple[_Species, ...]
    rows: Sample
    """Every record and surveyed site."""
    visits: Sample
    """Some of the sites of those, and of the target group."""
    predictors: Predictors
    variables: Variables
    settings: NextSites
    seed: int


class Planner(MapStep):
    def run(self) -> None:
        study, inputs = self.study, self.inputs
        assert inputs.today
        species = tuple(
            _Species(
                name,
                inputs.species.index(name),
                self._suitability(name, CURRENT),
                one.scale,
                one.fit.thresholds[one.final_model][study.threshold.rule],
                self._reach(name).area,
                self._important(name),
            )
            for name, one in self.modelled.items()
        )
        rows = Sample.join(*filter(None, (inputs.sample, inputs.survey, inputs.fitted_survey)))
        visits = Sample.join(*filter(None, (rows, inputs.target_group))).one_per_site()
        known = _Known(
            species,
            rows,
            at_most(visits, _MOST_VISITS),
            inputs.today,
            inputs.variables,
            study.next_sites,
            study.seed,
        )
        folder = PRIVATE if study.report.hide_places else Path()
        files = {
            kind: self.workspace.folder.staged(folder / name) for kind, name in NEXT_SITES.items()
        }
        task = Task(
            _plan, known, {kind: str(path) for kind, path in files.items()}, tuple(files.values())
        )
        (found,) = self.workspace.run("Choosing sites to survey", [task])
        if found:
            self.made.site_plan = SitePlan(files, *found)
        self.made.notices += self._notices(self.made.site_plan)

    def _important(self, species: str) -> tuple[str, ...]:
        """The layers that its map depends on most; all of them if it is made of components."""
        modelled, names = self.modelled[species], self.inputs.variables.names
        shares = modelled.responses.importance[modelled.final_model]
        least = max(shares.values()) / 4
        return tuple(name for name in names if shares.get(name, -1) >= least) or names

    def _notices(self, plan: SitePlan | None) -> Iterator[str]:
        settings = self.study.next_sites
        if plan is None:
            where = Message("within", " in `next_sites.within`") if settings.within else ""
            yield Message(
                "no_next_sites",
                "No sites to survey were suggested: no unsurveyed ground{where} is within the "
                "reach of a modelled species.",
                where=where,
            )
            return
        if plan.count < settings.count:
            yield Message(
                "few_next_sites",
                "There is room for only {count} of the {wanted} sites to survey, at least {km:,g} "
                "km apart. To fit in more, lower `next_sites.spacing_km`.",
                count=plan.count,
                wanted=settings.count,
                km=plan.spacing_km,
            )
        if self.study.report.hide_places:
            yield (
                "The sites to survey next could point to the records, so their files are in "
                f"{self.workspace.root / PRIVATE / NEXT_SITES['table'].parent}."
            )


def _plan(known: _Known, out: dict[str, str]) -> tuple[int, float] | None:
    """The number of sites, and their spacing in kilometres."""
    from nichecraft.geo.vectors import write_points

    predictors, within = known.predictors, known.settings.within
    whole = Lattice.over([one.reach for one in known.species], predictors.grid)
    part = open_ground(within, predictors.grid.crop(whole.window)) if within else whole
    if part is None:
        return None
    ground, squares = _ground(known, whole, part)
    if not ground.is_open.any() or not ground.is_mapped.any():
        return None

    def maps() -> Iterator[SpeciesMap]:
        places = ground.rows.centre
        for one in known.species:
            mapped, near = np.full(len(places), np.nan), one.reach.contains(*places.T)
            mapped[near] = stack_of([one.map], classes=False).extract(*places[near].T)[:, 0]
            yield SpeciesMap(mapped, known.rows[known.rows.species == one.code])

    found = design(ground, maps(), known.settings, generator(known.seed, "next sites"))
    if found is None:
        return None
    table = _table(known, ground.rows[found.sites], found)
    write_csv(Path(out["table"]), table)
    places = table.select("longitude", "latitude").to_numpy()
    write_points(Path(out["points"]), places, {one.name: one.to_numpy() for one in table})
    image = np.full(part.grid.size, np.nan, dtype=np.float32)
    image[squares] = found.priority[ground.is_open]
    output = Output(Path(out["priority"]), "priority for surveys")
    write_map(output, part.grid, image.reshape(part.grid.height, -1))
    return len(table), found.spacing_m / 1000


def _ground(known: _Known, whole: Lattice, part: Lattice) -> tuple[Ground, Ints]:
    """The cells with values, and for the open ones their squares of `part`."""
    lattices, grid = [whole] if part is whole else [whole, part], known.predictors.grid
    cells = grid.cells_at(*np.vstack([one.places for one in lattices]).T)
    steps = np.repeat([one.step for one in lattices], [len(one.squares) for one in lattices])
    rows = Sample.of_cells(
        grid, cells, known.predictors.at_cells(cells), weight=grid.cell_areas(cells) * steps**2
    )
    number, has_values = np.arange(len(rows)), ~np.isnan(rows.X.sum(axis=1))
    is_mapped, is_open = number < len(whole.squares), number >= len(rows) - len(part.squares)
    ground = Ground(
        rows[has_values],
        known.variables,
        is_mapped[has_values],
        is_open[has_values],
        known.visits.centre,
    )
    return ground, part.squares[has_values[is_open]]


def _table(known: _Known, sites: Sample, found: Design) -> pl.DataFrame:
    names, reasons = [], []
    for place, values, served, mapped in zip(
        sites.centre, sites.X, found.served, found.mapped, strict=True
    ):
        species = [known.species[number] for number in served if number >= 0]
        first = species[0]
        recorded = known.rows.centre[known.rows.present & (known.rows.species == first.code)]
        km = float(distance_m(*recorded.T, *place).min()) / 1000
        why = reason(first.name, mapped, first.scale, first.threshold, km)
        names.append("; ".join(one.name for one in species))
        unusual = seldom_visited(values, known.visits.X, known.variables, first.important)
        reasons.append(f"{why} {unusual}".strip())
    return pl.DataFrame(
        {
            "rank": np.arange(1, len(sites) + 1, dtype=np.int32),
            "longitude": sites.centre[:, 0].round(6),
            "latitude": sites.centre[:, 1].round(6),
            "priority": found.priority[found.sites].round(3),
            "species": names,
            "why": reasons,
        }
    )
