"""The map stage's step for dated layers: earlier periods, the range through time, its trend."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing
from nichecraft.fitting.replicates import RangeSpread, Replicates
from nichecraft.fitting.saved import SavedModel, loaded
from nichecraft.maps.history import Measured, Sampled, Subject, map_trend, sampled_histories
from nichecraft.maps.projection import Coverage, Wanted
from nichecraft.maps.reach import Reach
from nichecraft.maps.trends import allow_a_trend, scatter_margin
from nichecraft.messages import Message
from nichecraft.periods import Period, cover_of
from nichecraft.predictors import Predictors
from nichecraft.stages.change import FitSources
from nichecraft.stages.run_maps import History, MapJob, MapStep, draw_maps
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import THROUGH_TIME
from nichecraft.workspace.workers import advance
from nichecraft.workspace.workspace import Task

_SPECIES_PER_PASS = 16
# Cells times periods: a few seconds' work for each species.
_SMALL_SERIES = 5_000_000
_KINDS = ("suitability", "binary", "range", "novel")


def earlier_periods(study: Study, layers: Predictors | None) -> list[Period]:
    """Those that are to be mapped besides the latest."""
    periods, wanted = layers.periods if layers else (), study.maps.periods
    if not periods and (wanted or study.maps.trend):
        raise InputError.of(
            "not_dated",
            "`{setting}` needs layers that change with time. Give them as `dated`.",
            setting="maps.periods" if wanted else "maps.trend",
        )
    chosen = set(periods) if "all" in wanted else set()
    for text in set(wanted) - {"all"}:
        asked = Period.parse(text)
        if not (meant := [one for one in periods if asked.holds(one) or one.holds(asked)]):
            raise InputError.of(
                "no_such_period",
                "The layers have no period in {text}, which `maps.periods` asks for. They cover "
                "{extent}{seasons}.",
                text=text,
                seasons=", in the times of year that have records" if periods[0].season else "",
                extent=cover_of(periods),
            )
        chosen.update(meant)
    return [period for period in periods[:-1] if period in chosen]


def maps_trend(study: Study, layers: Predictors | None) -> bool:
    if not layers or not layers.periods or study.maps.trend is False:
        return False
    if not allow_a_trend(layers.periods):
        if study.maps.trend:
            raise InputError.of(
                "short_series", "`maps.trend` needs layers of at least three years."
            )
        return False
    is_small = layers.grid.size * len(layers.periods) <= _SMALL_SERIES
    maps_all = len(earlier_periods(study, layers)) == len(layers.periods) - 1
    return bool(study.maps.trend or is_small or maps_all)


class Historian(MapStep):
    def run(self, layers: Predictors, fitted: Mapping[str, FitSources]) -> None:
        sampled = self._sample(layers, fitted)
        trends = self._map_trends(layers, {name: fitted[name][0] for name in sampled})
        mapped = self._map_periods(layers, {name: fitted[name][0] for name in sampled})
        for name, sample in sampled.items():
            today, extent = self.made.maps[name][CURRENT].coverage, self.modelled[name].extent
            assert extent
            trend_map, exact = trends.get(name, (None, None))
            areas = exact.areas.copy() if exact else _adjusted(sample.measured.areas, today)
            is_mapped = np.full(len(areas), exact is not None)
            coverages = {period: coverage for period, (_, coverage) in mapped[name].items()}
            for period, one in (coverages | {layers.periods[-1]: today}).items():
                at = layers.periods.index(period)
                areas[at], is_mapped[at] = (one.in_reach, one.range, one.novel_range), True
            # The latest period has the interval that is given for today.
            spreads = [RangeSpread(one, extent.spread.resampling) for one in sample.variances[:-1]]
            intervals = [
                spread.interval(suitable, ground)
                for spread, (ground, suitable, _) in zip(
                    [*spreads, extent.spread], areas, strict=True
                )
            ]
            self.made.histories[name] = History(
                layers.periods,
                areas,
                np.array(intervals),
                is_mapped,
                _trend(layers.periods, areas, sample, exact),
                trend_map,
                {str(period): paths for period, (paths, _) in mapped[name].items()},
            )

    def _sample(self, layers: Predictors, fitted: Mapping[str, FitSources]) -> dict[str, Sampled]:
        shared, tasks, static = (layers, self.study.seed), {}, []
        for name, maps in self.made.maps.items():
            if set(layers.dated).isdisjoint(self.modelled[name].setup.reduction.inputs):
                static.append(name)
            elif km2 := maps[CURRENT].coverage.in_reach:
                tasks[name] = Task(_sampled, shared, (*fitted[name], self._reach(name), km2))
        if static:
            notice = Message(
                "no_dated_predictor",
                "No dated layer is left among the predictors of {names}, so the map is the same in "
                "every period, and there is no trend. To keep one, name it in "
                "`collinearity.protected`.",
                names=listing(static, 4),
            )
            self.made.notices.append(notice)
        found = self.workspace.run("Measuring every period", [*tasks.values()], _SPECIES_PER_PASS)
        return {name: one for name, one in zip(tasks, found, strict=True) if one}

    def _map_trends(
        self, layers: Predictors, models: Mapping[str, Path | SavedModel]
    ) -> dict[str, tuple[Path | None, Measured | None]]:
        if not maps_trend(self.study, layers):
            return {}
        outs = {name: self._out(THROUGH_TIME / "trend", name) for name in models}
        whole = layers, self.study.maps.compresses(layers)
        tasks = [
            Task(
                _trend_map,
                self._target(name, whole),
                (models[name], self._reach(name), str(out)),
                (out,),
            )
            for name, out in outs.items()
        ]
        found = self.workspace.run("Mapping the trend", tasks)
        return {name: (outs[name], one) for name, one in zip(outs, found, strict=True)}

    def _map_periods(
        self, layers: Predictors, models: Mapping[str, Path | SavedModel]
    ) -> dict[str, dict[Period, tuple[dict[str, Path], Coverage]]]:
        tasks, planned, most_at_once = [], [], 1
        for period in earlier_periods(self.study, layers):
            whole = layers.at(period), self.study.maps.compresses(layers)
            for name, model in models.items():
                paths = {
                    kind: self._out(THROUGH_TIME / str(period) / kind, name) for kind in _KINDS
                }
                final = self.modelled[name].final_model
                wanted = Wanted(
                    {final: str(paths["suitability"])},
                    {(final, self.study.threshold.rule): str(paths["binary"])},
                    str(paths["novel"]),
                    ranges={final: str(paths["range"])},
                    reach=self._reach(name),
                )
                job = MapJob(model, wanted)
                tasks.append(Task(draw_maps, self._target(name, whole), job, tuple(wanted.paths)))
                planned.append((name, period, paths))
                most_at_once = job.most_at_once
        found: dict[str, dict[Period, tuple[dict[str, Path], Coverage]]] = {n: {} for n in models}
        coverages = self.workspace.run("Mapping earlier periods", tasks, most_at_once)
        for (name, period, paths), coverage in zip(planned, coverages, strict=True):
            found[name][period] = paths, coverage
        return found


def _adjusted(sampled: Floats, today: Coverage) -> Floats:
    """Every period samples the same cells, so today's map shows most of their error."""
    ground, suitable, novel = sampled.T
    angles = np.arcsin(np.sqrt(np.minimum(suitable / np.where(ground > 0, ground, 1), 1)))
    angles += np.arcsin(np.sqrt(min(today.range / today.in_reach, 1))) - angles[-1]
    ground = ground * today.in_reach / ground[-1]
    ranges = np.where(suitable > 0, ground * np.sin(angles.clip(0, np.pi / 2)) ** 2, 0)
    return np.column_stack([ground, ranges, ranges * novel / np.where(suitable > 0, suitable, 1)])


def _trend(
    periods: Sequence[Period], areas: Floats, sample: Sampled, exact: Measured | None
) -> dict[str, float]:
    """Its interval allows for other records, the periods' scatter, and any sample of cells."""
    ground, suitable, _ = areas[areas[:, 0] > 0].T
    periods = [period for period, km2 in zip(periods, areas[:, 0], strict=True) if km2]
    slope = (exact or sample.measured).slope
    if not allow_a_trend(periods) or not np.isfinite(slope + sample.slope_margin):
        return {}
    of_cells = 0.0 if exact else 1.96 * sample.slope_error
    half = np.linalg.norm(
        [sample.slope_margin, scatter_margin(suitable / ground, periods), of_cells]
    )
    km2 = {"": slope, "_low": slope - half, "_high": slope + half}
    km2 = {end: float(share * ground.mean()) for end, share in km2.items()}
    mean = float(suitable.mean())
    return (
        {"mean_range_km2": mean}
        | {f"km2_per_year{end}": one for end, one in km2.items()}
        | {f"pct_per_year{end}": 100 * one / mean if mean else np.nan for end, one in km2.items()}
    )


def _sampled(
    shared: tuple[Predictors, int],
    jobs: Sequence[tuple[Path | SavedModel, Path | Replicates, Reach, float]],
) -> list[Sampled | None]:
    subjects = [
        Subject(loaded(model), Replicates.loaded(replicates), reach, km2)
        for model, replicates, reach, km2 in jobs
    ]
    return sampled_histories(shared[0], subjects, shared[1], advance.get())


def _trend_map(
    target: tuple[Predictors, bool], job: tuple[Path | SavedModel, Reach, str]
) -> Measured:
    (layers, compress), (model, reach, out) = target, job
    return map_trend(layers, loaded(model), reach, Path(out), compress, advance.get())
