"""One species of a finished run: its predictions, maps, plots and tables."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing, takes_keywords_of, unknown
from nichecraft.figures import Map, Plot, Sheet
from nichecraft.fitting.explanation import Curve
from nichecraft.fitting.saved import SavedModel
from nichecraft.fitting.table_scores import TableScorer
from nichecraft.records import Reading
from nichecraft.results import display, plots
from nichecraft.results.maps import Kind, SpeciesMaps, figure_name, read, unread
from nichecraft.scale import SCALE_WORDS, Scale
from nichecraft.study.settings import CURRENT

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

    from nichecraft.results.published import Results

_SCREEN_SIDE = 1000
_MAIN_SCORES = {"auc": "AUC", "boyce": "Boyce", "tss": "TSS"}


class FittedSpecies:
    """One modelled species, as `results[name]` gives it.

    It predicts for the rows of a table, opens its maps, plots, and has its own part of each of
    the run's tables.

    Parameters
    ----------
    results
        The run that modelled it.
    name
        Its name, exactly as the run has it.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> results = nichecraft.run("records.csv", "out", predictors="layers", models="maxent_lq")
    >>> species = results[world.species[0]]
    >>> rows = nichecraft.extract("records.csv", predictors="layers").table
    >>> species.predict(rows.head(3)).shape
    (3,)
    >>> species.map().sizes
    Frozen({'y': 30, 'x': 30})
    >>> species.plot(kind="range").figure.savefig("range.png")
    >>> len(species.plot_responses()) == len(species.importance())
    True
    """

    def __init__(self, results: "Results", name: str) -> None:
        self.name = name
        self._results, self._entry = results, results._summary["species"][name]
        self._files = SpeciesMaps(results.folder, name, self._entry)

    @property
    def final_model(self) -> str:
        """The name of the model that is mapped and reported."""
        return self._entry["final_model"]

    @property
    def scale(self) -> Scale:
        """What its maps and predictions are: relative "suitability", or else a "probability" of
        presence or of "occupancy".
        """
        return self._files.scale

    @property
    def scenarios(self) -> list[str]:
        """Those that have a map, with "current" first."""
        return list(self._maps.scenarios)

    @property
    def periods(self) -> list[str]:
        """The periods of dated layers that have a map. The last is the same as "current"."""
        return list(self._maps.periods)

    @cached_property
    def model(self) -> SavedModel:
        """All that was fitted. `model.inputs.names` are the columns that `predict` needs."""
        return self._results.model(self.name)

    @takes_keywords_of("maps")
    def predict(
        self, table: Any, model: str | None = None, crs: str | None = None, check_units: bool = True
    ) -> Floats:
        """The value on its `scale` for each row of a table, in order; NaN where a row lacks one.

        Parameters
        ----------
        table
            A pandas or polars data frame, a dict of columns, or a file. Columns are matched by
            name, and others are ignored. A model with a spatial constraint also needs coordinates.
        model
            Another of the fitted models than the final one.
        crs
            The coordinate system of the table's x and y, for a model with a spatial constraint.
        check_units
            Refuse values that seem to be in another unit than in training.
        """
        fitted = self.model if model is None else self.model.with_final(model)
        if crs is not None and fitted.fit.constraint is None:
            raise InputError("This model has no spatial constraint, so it has no use for a CRS.")
        scorer = TableScorer(table, Reading(crs=crs), check_units)
        scores = scorer.scores(fitted)
        for notice in scorer.notices:
            warnings.warn(notice, stacklevel=3)
        return scores

    def map(self, scenario: str = CURRENT, kind: Kind = "suitability") -> "xarray.DataArray":
        """A map of the final model, with dimensions y and x, and NaN where there is no value.

        Cells are read when they are used, so a window of a very large map is cheap. With
        rioxarray imported, `.rio` knows the map's CRS and transform.

        Parameters
        ----------
        scenario
            "current", the name of a scenario, a consensus such as "ssp245_2041-2060", or a mapped
            period of dated layers such as "2004". For refugia it is a pathway, or "all".
        kind
            "suitability" is the continuous map, from 0 to 1 on the species' `scale`. "binary" is 1
            where that reaches the threshold, "range" where the species could also have got there,
            and "novel" where conditions are beyond those of training. "change" is 1 for lost, 2
            for gained and 3 for kept. A consensus also has "spread", and the share of climate
            models with "loss", "keeping" and "gain". "refugia" is 3 where all of them keep a cell,
            and 2 where most do. With dated layers, "trend" is the change of suitability in a year.
        """
        from nichecraft.results.data_arrays import open_map

        path = self._maps.path(scenario, kind)
        attributes: dict[str, Any] = {
            "species": self.name,
            "scenario": scenario,
            "model": self.final_model,
        }
        if kind == "suitability":
            attributes |= {"scale": self.scale, "long_name": SCALE_WORDS[self.scale].noun}
        if classes := self._maps.classes(scenario, kind):
            meanings = [meaning.replace(" ", "_") for meaning, _ in classes]
            attributes["flag_values"] = np.arange(len(meanings), dtype=np.float32)
            attributes["flag_meanings"] = " ".join(meanings)
        return open_map(path, kind, attributes)

    def plot(
        self, scenario: str = CURRENT, kind: Kind = "suitability", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a map with matplotlib, and return its axes, which are in the map's coordinates.

        Parameters
        ----------
        scenario, kind
            As for `map`.
        ax
            The axes to draw on. By default, those of a new figure.
        """
        from nichecraft.figures import paper

        figure = self._maps.figure(scenario, kind, self._results.study)
        sheet = self._drawn.get(figure.name)
        if sheet and isinstance(sheet.panels[0], Map):  # it has the records, or the area's outline
            figure = sheet.panels[0]
        return paper.shown([read(figure, _SCREEN_SIDE)], None if ax is None else [ax])[0]

    def plot_responses(self, predictors: str | list[str] | None = None, ax: Any = None) -> Any:
        """Draw the response to each predictor, and return the axes: a list, or one for one name.

        The other predictors are held at their mean among the presences. Grey bars show where the
        presences lie.

        Parameters
        ----------
        predictors
            One name or several. By default all, with the most important first.
        ax
            The axes to draw on, one for each predictor. By default, those of a new figure.
        """
        from nichecraft.figures import paper

        panels = {plot.x_label: plot for plot in self._responses()}
        names = [predictors] if isinstance(predictors, str) else list(predictors or panels)
        for name in names:
            if name not in panels:
                raise unknown(f"predictor in the model of {self.name} called", name, panels)
        given = None if ax is None else list(np.ravel(ax))
        if given is not None and len(given) < len(names):
            raise InputError(
                f"There are {len(names)} predictors to draw, and only {len(given)} axes. Give "
                "more axes, or name the predictors."
            )
        axes = paper.shown([panels[name] for name in names], given and given[: len(names)])
        return axes[0] if isinstance(predictors, str) else axes

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how much the final model relies on each predictor, and return the axes.

        Parameters
        ----------
        ax
            The axes to draw on. By default, those of a new figure.
        """
        from nichecraft.figures import paper

        return paper.shown([plots.importance_plot(self._shares)], None if ax is None else [ax])[0]

    def scores(self) -> pl.DataFrame:
        """Its rows of `Results.scores`."""
        return self._results.scores(self.name)

    def range_changes(self, all_models: bool = False) -> pl.DataFrame:
        """Its rows of `Results.range_changes`.

        Parameters
        ----------
        all_models
            A row for every model, and not only for the final one.
        """
        return self._results.range_changes(self.name, all_models)

    def consensus(self) -> pl.DataFrame:
        """Its rows of `Results.consensus`."""
        return self._results.consensus(self.name)

    def refugia(self) -> pl.DataFrame:
        """Its rows of `Results.refugia`."""
        return self._results.refugia(self.name)

    def change_variance(self) -> pl.DataFrame:
        """Its rows of `Results.change_variance`."""
        return self._results.change_variance(self.name)

    def range_by_period(self) -> pl.DataFrame:
        """Its rows of `Results.range_by_period`."""
        return self._results.range_by_period(self.name)

    def range_trends(self) -> pl.DataFrame:
        """Its row of `Results.range_trends`."""
        return self._results.range_trends(self.name)

    def zones(self) -> pl.DataFrame:
        """Its rows of `Results.zones`."""
        return self._results.zones(self.name)

    def curves(self) -> pl.DataFrame:
        """Its rows of `Results.curves`."""
        return self._results.curves(self.name)

    def importance(self) -> pl.DataFrame:
        """Its rows of `Results.importance`."""
        return self._results.importance(self.name)

    def tuning(self) -> pl.DataFrame:
        """Its rows of `Results.tuning`."""
        return self._results.tuning(self.name)

    def detection(self) -> pl.DataFrame:
        """Its rows of `Results.detection`."""
        return self._results.detection(self.name)

    def held_out(self) -> pl.DataFrame:
        """Its rows of `Results.held_out`."""
        return self._results.held_out(self.name)

    def training_rows(self) -> pl.DataFrame:
        """Its rows of `Results.training_rows`."""
        return self._results.training_rows(self.name)

    def __repr__(self) -> str:
        auc = display.score_text(self._entry["metrics"][self.final_model], "auc")
        return f"<{self.name}: {self.final_model} model, held-out AUC {auc}>"

    def _repr_html_(self) -> str:
        rows = [
            {"Model": model, "Test": test}
            | {title: display.score_text(scores, key) for key, title in _MAIN_SCORES.items()}
            for test, table in (("held out", "metrics"), ("survey", "survey_metrics"))
            for model, scores in self._entry[table].items()
        ]
        facts = [f"{heading}: {text}." for heading, text in self._overview().items() if text]
        shares = sorted(self._shares.items(), key=lambda item: -item[1])[:5]
        notes = [
            " ".join(facts[1:]),
            f"Main predictors: {', '.join(f'{name} ({share:.0f}%)' for name, share in shares)}.",
            f"Maps: {listing(self.scenarios)}. {SCALE_WORDS[self.scale].meaning}",
            *self._entry.get("notes", ()),
        ]
        if len(self._results) == 1:
            notes += self._results.caveats
        elif self._results.caveats:
            notes.append("Read the caveats of the whole run too, in results.caveats.")
        return display.summary_html(self.name, rows, notes)

    def _overview(self) -> dict[str, str]:
        entry = self._entry
        row = {
            "Species": self.name,
            "Sites": f"{entry['presences']:,}",
            "Model": self.final_model,
            "Correction": entry["bias"],
            "Held-out AUC": display.score_text(entry["metrics"][self.final_model], "auc"),
        }
        if entry.get("beats_chance") is not None:
            answer = "yes" if entry["beats_chance"] else "no"
            row["Beats chance"] = f"{answer} (p = {entry['null_test_p']:.2g})"
        return row

    @property
    def _maps(self) -> SpeciesMaps:
        self._results._require_same_run()
        return self._files

    @property
    def _drawn(self) -> dict[str, Sheet]:
        return {sheet.name: sheet for sheet in self._results._gallery.species.get(self.name, ())}

    @property
    def _shares(self) -> dict[str, float]:
        return self._entry["importance"][self.final_model]

    def _responses(self) -> list[Plot]:
        table, curves, classes = self.curves(), {}, {}
        by_predictor = table.partition_by("predictor", as_dict=True)
        for (name,), rows in sorted(by_predictor.items(), key=lambda one: -self._shares[one[0][0]]):
            by_model = rows.partition_by("model", as_dict=True)
            final = by_model[self.final_model,]
            curves[name] = Curve(
                final["value"].to_numpy(),
                {model: part["suitability"].to_numpy() for (model,), part in by_model.items()},
                final["presence_share"].to_numpy(),
                {
                    self.final_model: final.select("suitability_low", "suitability_high")
                    .to_numpy()
                    .T
                },
            )
            if final["label"].is_not_null().all():
                classes[name] = tuple(final["label"])
        models = plots.best_first(self._entry["metrics"], self.final_model)
        return plots.response_plots(curves, classes, {model: model for model in models}, self.scale)

    def _sheets(self) -> Iterator[Sheet]:
        """What the report drew, then whatever else the folder has the makings of."""
        drawn, study = self._drawn, self._results.study
        yield from drawn.values()
        for scenario in self.scenarios:
            for kind in self._maps.main_kinds(scenario):
                if figure_name(kind, scenario) not in drawn:
                    figure = self._maps.figure(scenario, kind, study)
                    yield Sheet(figure.name, figure.caption, (unread(figure),))
        yield from (sheet for sheet in self._maps.panels(study) if sheet.name not in drawn)
        if self._entry.get("trend_map") and "trend" not in drawn:
            figure = self._maps.figure(CURRENT, "trend", study)
            yield Sheet(figure.name, figure.caption, (unread(figure),))
        if "responses" not in drawn and "held_out" in self._entry:  # release 0.1.0 kept no curves
            yield Sheet("responses", plots.responses_caption(self.scale), tuple(self._responses()))
        if "importance" not in drawn:
            plot = plots.importance_plot(self._shares)
            yield Sheet(plot.name, plot.caption, (plot,))

    def _figures(self, stem: str, hides_places: bool) -> Iterator[Sheet]:
        """Each with a name and a caption that can stand alone."""
        is_doubtful = self._entry.get("beats_chance") is False
        sheets = self._drawn.values() if hides_places else self._sheets()
        for sheet in sheets:
            caption = f"{self.name}. {sheet.caption.removesuffix('.')}."
            if is_doubtful and not sheet.name.startswith("audit"):
                caption = f"{self.name}, whose model fails the test against chance. {sheet.caption}"
            yield replace(sheet, name=f"{stem}_{sheet.name}", caption=caption)
