"""The tables of a finished run, read from its folder."""

from pathlib import Path
from typing import Any

import polars as pl

from nichecraft.errors import InputError
from nichecraft.results.run_folder import RunFolder
from nichecraft.workspace.folder import (
    OUTPUTS,
    PERFORMANCE,
    PROJECTION,
    RICHNESS_FILE,
    THROUGH_TIME,
)

DETECTION_COLUMNS = {
    **dict.fromkeys(("species", "measure", "covariate"), pl.String),
    "value": pl.Float64,
    "class": pl.String,
    **dict.fromkeys(("estimate", "low", "high"), pl.Float64),
}
_TUNING_COLUMNS = {
    "species": pl.String, "model": pl.String, "trial": pl.Int64, "parameter": pl.String,
    "value": pl.String, "criterion": pl.String, "score": pl.Float64, "chosen": pl.Boolean,
}  # fmt: skip


class RunTables(RunFolder):
    """The methods of `Results` that give data frames."""

    def scores(self, species: str | None = None) -> pl.DataFrame:
        """A row for each species, model and test, with every metric and its 95% interval.

        Probabilities also have `brier` and `deviance_explained`. A fitted survey adds three tests
        of the final model: records alone, survey alone and both.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._study_table(PERFORMANCE / "scores.csv", species)

    def range_changes(self, species: str | None = None, all_models: bool = False) -> pl.DataFrame:
        """A row for each species and scenario, with the square kilometres kept, lost and gained.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        all_models
            A row for every model, and not only for the final one.
        """
        name = "range_change_by_model.csv" if all_models else "range_change.csv"
        return self._optional(PROJECTION / name, "range_change", species, "scenario")

    def consensus(self, species: str | None = None) -> pl.DataFrame:
        """A row for each species, pathway and period, with the mean change over climate models.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._optional(PROJECTION / "consensus.csv", "refugia", species, "pathway", "period")

    def refugia(self, species: str | None = None) -> pl.DataFrame:
        """A row for each species and pathway, with the part of today's range that always stays.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._optional(PROJECTION / "refugia.csv", "refugia", species, "pathway")

    def change_variance(self, species: str | None = None) -> pl.DataFrame:
        """For each species and period, how much each source of uncertainty sways the change.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._optional(
            PROJECTION / "change_variance.csv", "refugia", species, "period", "source"
        )

    def range_by_period(self, species: str | None = None) -> pl.DataFrame:
        """With dated layers, a row for each species and period: its range, with a 95% interval.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        name = THROUGH_TIME / "range_by_period.csv"
        return self._optional(name, "latest_period", species, "period")

    def range_trends(self, species: str | None = None) -> pl.DataFrame:
        """With dated layers, a row for each species: its range's change a year, with an interval.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._optional(THROUGH_TIME / "range_trend.csv", "range_trend", species)

    def zones(self, species: str | None = None) -> pl.DataFrame:
        """A row for each species, scenario and polygon of `maps.zones` that holds some range.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        if not self.study.maps.zones:
            raise InputError.of("no_zones", "The run had no `maps.zones`.")
        return self._study_table(OUTPUTS / "zones.csv", species)

    def richness_table(self) -> pl.DataFrame:
        """A row for today, each scenario and each consensus, with the species in an average cell.

        A future also has its gains, losses and turnover.
        """
        self._require_richness()
        return self._read(RICHNESS_FILE)

    def next_sites(self) -> pl.DataFrame:
        """The sites to survey next, by falling priority, with the species that each serves."""
        return self._read(self._site_file("table"))

    def curves(self, species: str | None = None) -> pl.DataFrame:
        """Response curves: a row for each species, model, predictor and value along it.

        The column `suitability` is on the species' `scale`, and so may be a probability.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._study_table(PERFORMANCE / "curves.csv", species)

    def importance(self, species: str | None = None) -> pl.DataFrame:
        """For each species, model and predictor, its share of the fall in AUC under shuffling.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._study_table(PERFORMANCE / "importance.csv", species)

    def tuning(self, species: str | None = None) -> pl.DataFrame:
        """The trials of tuning, a row for each parameter of each; empty if nothing was tuned.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        details = [one for entry in self._entries(species) for one in entry["details"].values()]
        if not any(one.get("trials") for one in details):
            return pl.DataFrame(schema=_TUNING_COLUMNS)
        return self._study_table(PERFORMANCE / "tuning.csv", species)

    def detection(self, species: str | None = None) -> pl.DataFrame:
        """Naive and estimated occupancy, and detection on one visit; empty without repeat visits.

        Rows with a `covariate` give detection along it. `low` and `high` end a 95% interval.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        if not any(entry.get("detection") for entry in self._entries(species)):
            return pl.DataFrame(schema=DETECTION_COLUMNS)
        table = self._study_table(PERFORMANCE / "detection.csv", species)
        return table.cast(pl.Schema(DETECTION_COLUMNS))

    def held_out(self, species: str | None = None) -> pl.DataFrame:
        """The predictions for the test rows, each by models that were fitted without its fold.

        The column `suitability` is on the species' `scale`, and so may be a probability.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._species_tables("held_out", species)

    def training_rows(self, species: str | None = None) -> pl.DataFrame:
        """The presences and background of the final fit, with their folds and predictor values.

        Parameters
        ----------
        species
            One species. By default, all that were modelled.
        """
        return self._species_tables("training_rows", species)

    def _require_richness(self) -> dict[str, Any]:
        self._require_same_run()
        if not (entries := self._summary.get("richness")):
            raise InputError.of(
                "no_richness",
                "The run made no map of richness. That takes `maps.richness=true`, and a model "
                "that beats chance or gives a probability.",
            )
        return entries

    def _site_file(self, kind: str) -> str:
        self._require_same_run()
        if not (plan := self._summary.get("next_sites")):
            raise InputError.of(
                "no_next_sites", "The run suggested no sites. That takes `next_sites.count=N`."
            )
        return plan["files"][kind]

    def _study_table(self, name: Path, species: str | None) -> pl.DataFrame:
        if not self._entries(species):
            return pl.DataFrame(schema={"species": pl.String})
        table = self._read(name)
        if species is None:
            return table
        return table.filter(pl.col("species") == self._modelled_name(species))

    def _optional(self, name: Path, key: str, species: str | None, *columns: str) -> pl.DataFrame:
        """The table is only written if some species has entries under `key`."""
        if not any(entry.get(key) for entry in self._entries(species)):
            return pl.DataFrame(schema=dict.fromkeys(("species", *columns), pl.String))
        return self._study_table(name, species)

    def _species_tables(self, key: str, species: str | None) -> pl.DataFrame:
        tables = [self._read(entry.get(key, f"{key}.csv")) for entry in self._entries(species)]
        if not tables:
            return pl.DataFrame(schema={"species": pl.String})
        return pl.concat(tables, how="diagonal_relaxed")
