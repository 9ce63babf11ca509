"""A finished run, as its folder shows it."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from nichecraft.errors import InputError, unknown
from nichecraft.figures import Sheet
from nichecraft.files import checksum, expanded, file_stems
from nichecraft.fitting.saved import SavedModel, loaded
from nichecraft.maps.richness import MEASURES, Measure
from nichecraft.progress import Progress, progress_bars
from nichecraft.results import display
from nichecraft.results.copying import copy_study
from nichecraft.results.gallery import GALLERY_FILE, Gallery
from nichecraft.results.run_tables import RunTables
from nichecraft.results.species import FittedSpecies
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import (
    REPORT_FILE,
    RESULTS_FILE,
    finish_publishing,
)

if TYPE_CHECKING:
    from xarray import DataArray

FigureFormat = Literal["png", "pdf", "svg"]

FORMAT_VERSION = 1
"""Of results.json."""


class Results(RunTables):
    """What a run found: its scores, models, maps, tables and figures.

    `run` returns one, and `Results.load` opens the folder of an earlier run. `results[name]` is
    one species, and a loop over the results gives the names of those that were modelled. Tables
    are polars data frames.

    It is a view of its folder: after another run into the same folder, use the results of that
    run. To compare two runs, give them two folders.

    Parameters
    ----------
    folder
        The run's folder.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> _ = nichecraft.run("records.csv", "out", predictors="layers", models="maxent_lq")
    >>> results = nichecraft.Results.load("out")
    >>> list(results)
    ['Virtual species 1']
    >>> results["virtual_species_1"]
    <Virtual species 1: maxent_lq model, held-out AUC ...>
    >>> results.scores().select("model", "test").rows()
    [('maxent_lq', 'held out')]
    >>> results.map("Virtual species 1").name
    'Virtual_species_1.tif'
    >>> results.save("copy")
    <Results: 1 of 1 species modelled, in ...copy>
    """

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Results":
        """Open a finished run. It needs none of the inputs, and fits and changes nothing.

        Parameters
        ----------
        folder
            The run's folder, which may have been moved, or its study.toml.
        """
        root = Path(folder)
        if root.name in (STUDY_FILE, RESULTS_FILE):
            root = root.parent
        results = Results(root)
        finish_publishing(results.folder)
        if results._summary.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{root} was written by a newer nichecraft; upgrade to open it.")
        results.remember_run()
        return results

    @cached_property
    def notices(self) -> list[str]:
        """What the run had to say about its inputs and results."""
        return list(self._summary["notices"])

    @cached_property
    def caveats(self) -> list[str]:
        """What anyone who quotes a score or uses a map has to know."""
        return list(self._summary.get("caveats", ()))

    @property
    def report(self) -> Path:
        """The report, a web page."""
        return self.folder / REPORT_FILE

    @property
    def hides_places(self) -> bool:
        """Whether the study keeps its records' places out of its pages, tables and figures."""
        # It is enough that the study file has asked for it since the run.
        studies = self.study, Study.load(self.folder / STUDY_FILE)
        return any(study.report.hide_places for study in studies)

    def __getitem__(self, species: str) -> FittedSpecies:
        self._require_same_run()
        return FittedSpecies(self, self._modelled_name(species))

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        """True even if no species could be modelled."""
        return True

    def __contains__(self, species: object) -> bool:
        names = self._called(species)
        return len(names) == 1 and self.species[names[0]].status == "ok"

    def __repr__(self) -> str:
        return f"<Results: {len(self)} of {len(self.species)} species modelled, in {self.folder}>"

    def _repr_html_(self) -> str:
        rows = [self[name]._overview() for name in self]
        rows += [
            {"Species": one.name, "Sites": f"{one.presences:,}", "Not modelled": one.reason}
            for one in self.species.values()
            if one.status != "ok"
        ]
        title = f"{len(self):,} of {len(self.species):,} species modelled"
        return display.summary_html(
            title, rows, [*self.caveats, *self.notices, f"Report: {self.report}"]
        )

    def model(self, species: str) -> SavedModel:
        """All that was fitted for a species.

        Parameters
        ----------
        species
            Its name.
        """
        return loaded(self.model_source(self._modelled_name(species)))

    def map(self, species: str, scenario: str = CURRENT) -> Path:
        """The GeoTIFF of the final model's continuous map. `results[species].map()` opens it.

        Parameters
        ----------
        species
            Its name.
        scenario
            "current", the name of a scenario, or a mapped period of dated layers such as "2004".
        """
        return self[species]._maps.path(scenario, "suitability")

    def save(self, folder: str | PathLike[str]) -> "Results":
        """Copy the results to a folder, and open the copy. It is a study that can be run again.

        Input files that lie outside the results are not copied: the copy reads them where they are.

        Parameters
        ----------
        folder
            A new or an empty folder.
        """
        target = expanded(folder).absolute()
        self._require_same_run()
        copy_study(self.folder, target)
        return Results.load(target)

    def figures(
        self,
        out: str | PathLike[str] | None = None,
        *,
        format: FigureFormat = "png",
        species: str | Sequence[str] = (),
        dpi: int = 400,
        progress: Progress | bool = True,
    ) -> list[Path]:
        """Write every figure for a journal, 85 or 175 mm wide, and return their paths.

        Their captions go to captions.txt. A study that hides its places gets only the figures
        that are safe to share.

        Parameters
        ----------
        out
            The folder to write to. By default, `figures` in the run's folder.
        format
            "png", "pdf" or "svg". The last two keep lines as lines and text as text.
        species
            Only the figures of these species, and none of the whole study.
        dpi
            Dots to the inch, of a PNG and of the maps inside a PDF or SVG.
        progress
            Whether to show a bar, or a function to call with a title and the share done.
        """
        from nichecraft.results.figure_files import FigureFolder

        if format not in get_args(FigureFormat):
            raise unknown("format of figures", str(format), get_args(FigureFormat))
        if not 72 <= dpi <= 1200:
            raise InputError.of("dpi", "Give `dpi` a value from 72 to 1200.")
        sheets = self._sheets([species] if isinstance(species, str) else species)
        made_from = [self._file(RESULTS_FILE), self.folder / GALLERY_FILE]
        run = " ".join(checksum(path) for path in made_from if path.is_file())
        root = self.folder / "figures" if out is None else expanded(out)
        with progress_bars(progress) as report:
            return FigureFolder(root, f"{run} {self.hides_places}").write(
                sheets, format, dpi, report
            )

    @property
    def richness(self) -> dict[str, Path]:
        """The GeoTIFF of richness for "current", each scenario and each consensus."""
        entries = self._summary.get("richness", {})
        return {name: self.folder / one["maps"]["richness"] for name, one in entries.items()}

    def richness_map(self, scenario: str = CURRENT, kind: Measure = "richness") -> "DataArray":
        """A map of the species added up, as an xarray DataArray.

        Parameters
        ----------
        scenario
            "current", the name of a scenario, or a consensus such as "ssp245_2041-2060".
        kind
            "richness". A future also has its "change", "gains", "losses" and "turnover".
        """
        from nichecraft.results.data_arrays import open_map

        entries = self._require_richness()
        if scenario not in entries:
            raise unknown("map of richness for", str(scenario), entries)
        if kind not in (maps := entries[scenario]["maps"]):
            raise unknown(f"map of the species of '{scenario}' called", str(kind), maps)
        about = {"long_name": MEASURES[kind], "sum_of": entries[scenario]["sum_of"]}
        return open_map(self.folder / maps[kind], kind, about)

    def priority_map(self) -> "DataArray":
        """Each cell's priority for surveys, from 0 to 1, as an xarray DataArray."""
        from nichecraft.results.data_arrays import open_map

        return open_map(self.folder / self._site_file("priority"), "priority", {})

    def model_source(self, name: str) -> Path | SavedModel:
        self._require_same_run()
        file = self._summary["species"][name]["model"]
        if file is None:
            raise InputError(
                f"The model of {name} was not saved, because it holds a classifier that is not "
                "nichecraft's own. Only the results that its run returned have it."
            )
        return self.folder / file

    @cached_property
    def _gallery(self) -> Gallery:
        self._require_same_run()
        return Gallery.of_run(self.folder)

    def _sheets(self, species: Sequence[str]) -> list[Sheet]:
        stems, hides_places = file_stems(self.species), self.hides_places
        sheets = [] if species else list(self._gallery.study)
        for name in dict.fromkeys(map(self._modelled_name, species or self)):
            sheets += self[name]._figures(stems[name], hides_places)
        if hides_places:
            sheets = [one for one in sheets if all(panel.shareable for panel in one.panels)]
        if sheets:
            return sheets
        if not hides_places:
            raise InputError(f"The run in {self.folder} has no figures, as it modelled no species.")
        raise InputError.of(
            "no_shareable_figures",
            "This study hides its places, and its run kept no such figures that are safe to "
            "share. Run it again, with `report.most_species` high enough for your species.",
        )
