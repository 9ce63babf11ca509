"""The land that effort is spread over, as rows that have predictor values."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.geo.crs import LONLAT
from nichecraft.geo.grid import Grid
from nichecraft.geo.neighbours import nearest
from nichecraft.sample import UNDATED, Evidence, Sample
from nichecraft.sampling.smoothing import Lattice, Smoother, totals
from nichecraft.sampling.visits import Reports, bandwidth_for, site_share, site_share_of_counts

# A table has no cells, so its places are put on these, of about 10 m.
FINE_GRID = Grid(LONLAT, -180.0, 90.0, 1e-4, 1e-4, 1_800_000, 3_600_000)
_TABLE_SITE_SHARE = 0.01
_ENOUGH_PAIRS = 2000
# Half steps are the usual ones. Longer ones converge in fewer rounds, once the scale is right.
_BALANCING_STEPS = (0.5, 0.6, 0.6)
_LEAST_COVER = 0.3


class Kernel(NamedTuple):
    """How effort is smoothed."""

    bandwidth_km: float | None = None
    edge_correction: bool = True
    marks_sites: bool = True
    """Without a given bandwidth, sites that are visited again keep part of their own effort."""


class Sites:
    """The target group's sites, where nothing is known of the land between them."""

    def __init__(self, evidence: Evidence, reports: Reports) -> None:
        self.evidence, self.reports = evidence, reports
        self.candidates = np.zeros(0, dtype=np.int64)

    @cached_property
    def cells(self) -> Floats:
        """How many cells each row stands for."""
        return np.ones(len(self.reports.sites))

    def spread(self, counts: Floats) -> Floats:
        """The effort that each row stands for, given the effort recorded at each site."""
        return counts

    def gather(self, values: Floats) -> Floats:
        """For each site, the mean of the rows' values over which its effort is spread."""
        return values

    def layers(self) -> Floats:
        """Predictors by rows."""
        sites = self.evidence.group.X.take(self.reports.rows, axis=0)
        return np.vstack([sites, self.evidence.background.X[self.candidates]]).T.copy()

    def sample(self, rows: Ints) -> Sample:
        """Some of the rows, which must be in order: sites come first, then other candidates."""
        sites, others = np.split(rows, [rows.searchsorted(len(self.reports.sites))])
        return Sample.join(
            self.evidence.group[self.reports.rows[sites]],
            self.evidence.background[self.candidates[others - len(self.reports.sites)]],
        )


class Territory(Sites):
    """The group's sites, each for its own cell, and the candidates for all the land between.

    A kernel narrower than the gaps between candidates therefore loses nothing. Edges are
    wherever the rows stop: coasts, the calibration area's border, and held-out blocks.
    """

    def __init__(
        self, evidence: Evidence, reports: Reports, kernel: Kernel, rng: np.random.Generator
    ) -> None:
        super().__init__(evidence, reports)
        background, grid = evidence.background, evidence.grid
        at_site = reports.sites.searchsorted(background.site).clip(max=len(reports.sites) - 1)
        self.candidates = np.flatnonzero(reports.sites[at_site] != background.site)
        if grid:
            sites, candidates = reports.sites, background.site
        else:
            sites = FINE_GRID.cells_at(*evidence.group.centre[reports.rows].T)
            candidates = FINE_GRID.cells_at(*background.centre.T)
        self._source_cells = np.append(sites, candidates[self.candidates])
        self._lattice = Lattice.around(grid or FINE_GRID, self._source_cells)
        self._sites = len(sites)
        # With dated layers, the rows of one cell share its area.
        self._site_parts, self._rows_to_a_cell, self._periods = np.ones(len(sites)), 1.0, 1.0
        if evidence.group.is_dated:
            counts, cell = reports.counts(), np.unique(sites, return_inverse=True)[1]
            self._site_parts = counts / np.bincount(cell, counts)[cell]
            by_period = np.bincount(evidence.group.period[reports.rows], counts)
            self._periods = float(by_period.sum() ** 2 / (by_period @ by_period))
            candidates = np.unique(candidates)
            self._rows_to_a_cell = len(background) / len(candidates)
            undated = np.full_like(evidence.group.period, UNDATED)
            reports = Reports.of(replace(evidence.group, period=undated))
        share = _sampled_share(candidates, self._lattice.source.width)
        self._candidate_area = self._lattice.cell_areas(candidates).mean() / share

        spacing_m = float(np.sqrt(self._candidate_area))
        self.bandwidth_m, self.site_share = 1000 * (kernel.bandwidth_km or 0), 0.0
        if not kernel.bandwidth_km:
            self.bandwidth_m = max(bandwidth_for(reports, evidence.group, rng), spacing_m)
            if kernel.marks_sites and grid and reports.counted is not None:
                self.site_share = site_share_of_counts(evidence, grid)
            elif kernel.marks_sites:
                self.site_share = site_share(reports, grid)
        lattice = self._lattice.for_bandwidth(self.bandwidth_m)
        self._smoother = Smoother(lattice, self.bandwidth_m)
        self._at = lattice.cells_of(self._source_cells)
        self._edge_correction = kernel.edge_correction
        # A narrower kernel cannot tell an edge from the gaps between the candidates.
        self._resolved = self.bandwidth_m >= spacing_m / 2

    @cached_property
    def area(self) -> Floats:
        """The square metres that each row stands for."""
        weight = self.evidence.background.weight
        stands_for = self._candidate_area * weight[self.candidates] / weight.mean()
        of_sites = self._cell_area[: self._sites] * self._site_parts
        return np.append(of_sites, stands_for / self._rows_to_a_cell)

    @cached_property
    def cells(self) -> Floats:
        """A cell can be occupied once in each period, so it counts as often as effort has any."""
        cells = self._periods * self.area / self._cell_area
        cells[: self._sites] = cells[: self._sites].clip(min=1)
        return cells

    @cached_property
    def _cell_area(self) -> Floats:
        if self.evidence.grid is None:
            return np.full(len(self._source_cells), _TABLE_SITE_SHARE * self._candidate_area)
        return self._lattice.cell_areas(self._source_cells)

    def spread(self, counts: Floats) -> Floats:
        source, target = self._scales
        effort = (1 - self.site_share) * self.area * target * self._at_rows(counts * source)
        effort[: self._sites] += self.site_share * counts
        return effort

    def gather(self, values: Floats) -> Floats:
        source, target = self._scales
        around = source * self._at_rows(self.area * target * values)[: self._sites]
        return (1 - self.site_share) * around + self.site_share * values[: self._sites]

    def density_at(self, counts: Floats, places: Floats) -> Floats:
        """Effort by area, at the row that is nearest to each place."""
        sites = self.evidence.group.centre[self.reports.rows]
        centres = np.vstack([sites, self.evidence.background.centre[self.candidates]])
        return (self.spread(counts) / self.area)[nearest(places, centres)[1]]

    def surface(self, counts: Floats) -> tuple[Grid, Floats]:
        """Effort by area, up to 1, as rows by columns."""
        grid, at_sites = self._smoother.grid, self._at[: self._sites]
        if self._edge_correction and self._resolved:
            source, target = self._scales
            cover = self._smoother(self._at, self.area * target)
            off_land = cover < min(_LEAST_COVER * np.median(1 / target), 1 / target.max())
            cover[off_land] = np.nan
            density: Floats = self._smoother(at_sites, counts * source) / cover
        else:
            density = self._smoother(at_sites, counts)
        if self.site_share:
            on_sites = totals(at_sites, counts, grid.size)
            on_sites /= self._smoother.cell_areas.repeat(grid.width)
            density *= np.sum(on_sites) / np.nansum(density) * (1 - self.site_share)
            density += self.site_share * on_sites
        density /= np.nanmax(density)
        return grid, density.reshape(grid.height, grid.width)

    @cached_property
    def _scales(self) -> tuple[Floats, Floats]:
        """Factors for the kernel's two ends, by site and by row.

        They make every record's effort add up to 1 on the land, and leave even effort even right
        up to an edge: Sinkhorn's scaling. Either of the usual corrections does only one.
        """
        target = np.ones(len(self.area))
        if not self._edge_correction:
            plain = 1 / float(self._at_rows(self.area)[: self._sites].max())
            return np.full(self._sites, plain), target
        if self._resolved:
            for step in _BALANCING_STEPS:
                target /= (target * self._at_rows(self.area * target)) ** step
        return 1 / self._at_rows(self.area * target)[: self._sites], target

    def _at_rows(self, weights: Floats) -> Floats:
        return self._smoother(self._at[: len(weights)], weights)[self._at]


def _sampled_share(cells: Ints, width: int) -> float:
    """The share of the land's cells that are in a random sample, from how often two lie close."""
    row, col = np.divmod(cells, width)
    side = 2
    while True:
        together = np.unique(row // side * width + col // side, return_counts=True)[1]
        pairs = int(together @ (together - 1))
        if pairs >= min(_ENOUGH_PAIRS, len(cells) - 1):
            return float(min(max(pairs, 1) / len(cells) / (side**2 - 1), 1))
        side *= 2
