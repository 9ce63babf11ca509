"""The sections of a species' chapter that show its scenarios."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import listing
from nichecraft.figures import Map, Rasters, Sheet
from nichecraft.maps.preview import PREVIEW_SIDE, grid_of, preview
from nichecraft.phrases import counted
from nichecraft.predictors.futures import Future, pathway_title
from nichecraft.report import futures, ranges
from nichecraft.report.parts import Section
from nichecraft.report.ranges import MOST_SCENARIOS_DRAWN
from nichecraft.report.species_maps import Atlas
from nichecraft.report.wording import title_of
from nichecraft.results.maps import (
    CHANGE,
    POOLED,
    PRESENCE,
    SMALL_SIDE,
    evenly_spaced,
    explained,
    figure_name,
    map_of,
    side_by_side,
    zoom_on,
)
from nichecraft.stages.run_maps import ALL_PATHWAYS

# In the whole report. Each adds about 10 kB.
_MOST_SINGLE_FUTURES = 600


class FutureAtlas:
    """Maps of change share one frame, which holds the range and all that becomes of it."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas, self.results, self.name = atlas, atlas.results, atlas.name
        self.maps, self.outlook = atlas.maps, atlas.results.outlooks[atlas.name]

    def sections(self) -> Iterator[Section]:
        if self.outlook.consensus:
            yield self._consensus()
        if self.outlook.refugia:
            yield self._refugia()
        if self.results.futures:
            yield self._scenarios()
        if zones := futures.zones_table(self.results, self.name):
            text = self._doubts if zones.rows else ["No zone holds any of the range."]
            yield Section("The range in your zones", text, [zones])

    @property
    def _doubts(self) -> list[str]:
        return [ranges.DOUBTFUL_CHANGES] if self.atlas.modelled.fails_null_test else []

    @cached_property
    def _focus(self) -> Floats:
        places = [self.atlas.focus]
        for path in filter(None, (one.change_map for one in self.maps.values())):
            grid, values = preview(path, side=SMALL_SIDE)
            places.append(np.column_stack(grid.centres(np.flatnonzero(values > 0))))
        return np.vstack(places)

    def _rasters(self, path: str | Path, scenario: str, novel: str | Path | None) -> Rasters:
        is_transfer = self.results.is_transfer(scenario, self.name)
        window = None if is_transfer else zoom_on(self._focus, grid_of(Path(path)))
        return Rasters(str(path), window, str(novel or ""))

    def _consensus(self) -> Section:
        results, name = self.results, self.name
        text, plots = [futures.sentence(results, name), *self._doubts], []
        grids = [self._by_horizon("suitability")]
        if futures.consensus_of(results, name):
            grids.insert(0, self._by_horizon("change"))
            plots = [futures.time_plot(results, name), futures.variance_plot(results, name)]
        text.append(
            "Climate models are pooled within each pathway and period, and never across them. "
            "2_Outputs/5_Consensus also has maps of the share that agree on loss, keeping and gain."
        )
        several = any(len(pool.scenarios) > 1 for pool in self.outlook.consensus.values())
        return Section(
            "Climate change",
            list(filter(None, text)),
            [futures.consensus_table(results, name)],
            list(filter(None, plots)),
            grids=grids,
            more_grids=[self._by_horizon("spread")] if several else [],
        )

    def _by_horizon(self, kind: str) -> Sheet:
        """A table of pathways and periods, with the more numerous across."""
        consensus, (caption, style), panels = self.outlook.consensus, POOLED[kind], {}
        every, pathways = (
            futures.periods_of(consensus),
            [*dict.fromkeys(one.pathway for one in consensus)],
        )
        periods = evenly_spaced(every, futures.MOST_PERIODS_LISTED)
        if len(periods) < len(every):
            caption += f", in {len(periods)} of the {len(every):,} periods"
        by_pathway = len(pathways) > len(periods)
        if kind == "suitability":
            style = style | {"limits": self.atlas.limits, "label": self.atlas.label}
        for horizon, pool in consensus.items():
            if kind in pool.maps and horizon.period in periods:
                novel = None if kind == "spread" else pool.maps.get("novel")
                rasters = self._rasters(pool.maps[kind], pool.scenarios[0], novel)
                title = f"{pathway_title(horizon.pathway)}, {horizon.period}"
                title += f" ({counted(len(pool.scenarios), 'model')})"
                cell = (horizon.period, horizon.pathway) if by_pathway else horizon
                panels[cell] = map_of(title, rasters, SMALL_SIDE, **style)
        if kind == "spread":
            top = max(
                float(np.nanmax(np.asarray(one.values), initial=0.01)) for one in panels.values()
            )
            panels = {key: replace(one, limits=(0.0, top)) for key, one in panels.items()}
        return in_rows(
            f"consensus_{kind}", f"{caption}.", panels, pathways if by_pathway else periods
        )

    def _refugia(self) -> Section:
        (caption, style), panels = POOLED["refugia"], []
        for pathway, pool in self.outlook.refugia.items():
            title = "All pathways" if pathway == ALL_PATHWAYS else pathway_title(pathway)
            path = pool.maps["refugia"]
            rasters = Rasters(str(path), zoom_on(self.atlas.focus, grid_of(path)))
            panels.append(map_of(title, rasters, SMALL_SIDE, **style))
        table = futures.refugia_table(self.results, self.name)
        return Section(
            "Refugia", self._doubts, [table], grids=[side_by_side("refugia", f"{caption}.", panels)]
        )

    def _scenarios(self) -> Section:
        results, name, text = self.results, self.name, self._doubts
        transfers = [one for one in results.futures if results.is_transfer(one, name)]
        text += [ranges.of_transfer(results, name, scenario) for scenario in transfers]
        figures, grids = list[Map](), list[Sheet]()
        chapters = min(len(results.modelled), results.study.report.most_species)
        if not self.outlook.consensus and len(results.futures) <= MOST_SCENARIOS_DRAWN:
            for scenario in results.futures:
                figures += self._both_maps(scenario)
        elif chapters * len(results.futures) <= _MOST_SINGLE_FUTURES:
            grids = list(self._every_future(transfers))
            text.append("Each scenario's continuous map is in 2_Outputs/2_Projection.")
        else:
            text.append(
                "The single scenarios are too many to draw. They are in 2_Outputs/2_Projection."
            )
        if unplaced := self.outlook.unplaced:
            caption = f"The standard deviation between {listing(unplaced.scenarios)}."
            spread = unplaced.maps["spread"]
            figures.append(
                self.atlas.drawn(spread, caption, True, label="Spread", name="scenarios_spread")
            )
        tables, by_model = (
            futures.change_tables(results, name),
            futures.models_table(results, name, title_of),
        )
        if not self.outlook.consensus:
            plots = [futures.time_plot(results, name)] if futures.lines_of(results, name) else []
            return Section("Scenarios", text, [*tables, *by_model], [*plots, *figures], grids=grids)
        more = [*tables[1:], *by_model]
        return Section("Each scenario", text, tables[:1], figures, more_grids=grids, more=more)

    def _every_future(self, transfers: list[str]) -> Iterator[Sheet]:
        changes = {
            scenario: self._change(scenario, scenario, SMALL_SIDE)
            for scenario in self.results.futures
            if scenario not in transfers
        }
        labels = {scenario: Future.named(scenario) for scenario in changes}
        models = sorted({future.climate_model for future in labels.values()})
        cells = {
            (f"{one.pathway}_{one.period}", one.climate_model): changes[key]
            for key, one in labels.items()
        }
        caption = "Range change under each scenario."
        is_table = all(one.is_placed for one in labels.values()) and len(cells) == len(changes)
        if is_table and 1 < len(models) <= 5:
            yield in_rows("scenarios_change", caption, cells, models)
        elif changes:
            yield side_by_side("scenarios_change", caption, list(changes.values()))
        if transfers:
            maps = [self._suitable(scenario, scenario, SMALL_SIDE) for scenario in transfers]
            yield side_by_side("transfers", "Suitable ground in other places.", maps)

    def _both_maps(self, scenario: str) -> list[Map]:
        if self.maps[scenario].change_map is None:
            return [
                self.atlas.suitability(scenario, f"{self.atlas.label} in {scenario}.", True),
                explained(self._suitable(scenario, f"Suitable ground in {scenario}.")),
            ]
        start = self.results.baselines.get(scenario, "today")
        return [
            self.atlas.suitability(scenario, f"{self.atlas.label} under {scenario}.", True),
            explained(self._change(scenario, f"Range change from {start} to {scenario}.")),
        ]

    def _change(self, scenario: str, caption: str, side: int = PREVIEW_SIDE) -> Map:
        projected = self.maps[scenario]
        rasters = self._rasters(str(projected.change_map), scenario, projected.files.novel)
        rasters = replace(rasters, suitable=self.atlas.binary(scenario))
        name = figure_name("change", scenario)
        return map_of(caption, rasters, side, palette="classes", classes=CHANGE, name=name)

    def _suitable(self, scenario: str, caption: str, side: int = PREVIEW_SIDE) -> Map:
        rasters = self._rasters(
            self.atlas.binary(scenario), scenario, self.maps[scenario].files.novel
        )
        name = figure_name("binary", scenario)
        return map_of(caption, rasters, side, palette="classes", classes=PRESENCE, name=name)


def in_rows(
    name: str, caption: str, cells: Mapping[tuple[str, str], Map], columns: list[str]
) -> Sheet:
    """`cells` is by row and column. A combination that is missing leaves a gap."""
    rows = sorted({row for row, _ in cells}, key=lambda row: Future.named(row).place_in_order)
    if len(columns) == 1 or len(rows) == 1:
        return side_by_side(name, caption, list(cells.values()))
    placed = {
        rows.index(row) * len(columns) + columns.index(column): one
        for (row, column), one in cells.items()
    }
    places = tuple(sorted(placed))
    sheet = side_by_side(name, caption, [placed[place] for place in places])
    return replace(sheet, columns=len(columns), places=places)
