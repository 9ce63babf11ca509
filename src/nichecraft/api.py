"""What the library, the command line and the app all call."""

import atexit
import shutil
import tempfile
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nichecraft.errors import InputError
from nichecraft.files import expanded, require_absent, require_not_inputs, write_csv, write_text
from nichecraft.progress import Progress, progress_bars
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import Study
from nichecraft.study.shorthands import merged

if TYPE_CHECKING:
    from nichecraft.commands.extract import Extraction
    from nichecraft.commands.predict import Prediction
    from nichecraft.fetching.folder import FetchedLayers
    from nichecraft.records import GbifQuery
    from nichecraft.results.comparison import MethodComparison
    from nichecraft.results.finished import Audit, FinishedRun
    from nichecraft.results.published import Results
    from nichecraft.workspace.workspace import Workspace

Location = str | PathLike[str]
Outcome = TypeVar("Outcome")


def run(
    study: Any, out: Location | None = None, *, progress: Progress | bool = True, **settings: Any
) -> "FinishedRun":
    """Validate and fit models, and write their maps and the report.

    Parameters
    ----------
    study
        The records: a file, a data frame or `Records`. Or a whole `Study`, or a study file.
    out
        The folder for the results. Work that it already holds is not done again. Without one,
        they go to a temporary folder until Python ends; `Results.save` keeps them.
    progress
        Whether to show progress bars, or a function to call with a stage's name and share done.
    **settings
        Any setting of a `Study`. `predictors` and each of the `scenarios` may be files, folders,
        `Predictors` or xarray objects.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> results = nichecraft.run("records.csv", predictors="layers", models="maxent_lq")
    >>> results.scores()["model"].to_list()
    ['maxent_lq']
    """
    from nichecraft.commands.run import run_study

    return _carry_out(run_study, as_study(study, **settings), out, progress)


def audit(
    study: Any, out: Location | None = None, *, progress: Progress | bool = True, **settings: Any
) -> "Audit":
    """Judge whether the records can support a map: their number, precision and bias.

    Parameters
    ----------
    study, out, progress, **settings
        As for `run`.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> audited = nichecraft.audit("records.csv", predictors="layers", audit={"replicates": 4})
    >>> audited.report.name
    'report.html'
    """
    from nichecraft.commands.audit import audit_study

    return _carry_out(audit_study, as_study(study, **settings), out, progress)


def compare(
    study: Any, out: Location | None = None, *, progress: Progress | bool = True, **settings: Any
) -> "MethodComparison":
    """Rank methods across the species, under spatial and under random folds.

    The `models` are by default the ten of Valavi et al. (2023). With a `survey`, they are scored
    on its sites in each held-out fold.

    Parameters
    ----------
    study, out, progress, **settings
        As for `run`.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> compared = nichecraft.compare("records.csv", predictors="layers", models="bioclim,glm")
    >>> compared.scores()["partition"].to_list()
    ['spatial', 'spatial', 'random', 'random']
    """
    from nichecraft.commands.compare import compare_study

    return _carry_out(compare_study, as_study(study, **settings), out, progress)


def share(
    source: "Results | Location",
    out: Location,
    *,
    overwrite: bool = False,
    progress: Progress | bool = True,
) -> Path:
    """Write one page that is safe to send: a run's report, with the records' places hidden.

    Parameters
    ----------
    source
        The results of a run, or its folder, whose run is first brought up to date. The study need
        not hide its places itself.
    out
        The HTML file to write.
    overwrite
        Replace a file that is there.
    progress
        As for `run`.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> results = nichecraft.run("records.csv", predictors="layers", models="maxent_lq")
    >>> nichecraft.share(results, "to_send.html").name
    'to_send.html'
    """
    from nichecraft.report import shareable_report
    from nichecraft.results.finished import FinishedRun
    from nichecraft.workspace.folder import RESULTS_FILE

    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The file to share is a web page: name it {path.stem or 'shared'}.html.")
    require_absent([path], overwrite)
    if not isinstance(source, FinishedRun):
        root = Path(source) if isinstance(source, str | PathLike) else source.folder
        root = root.parent if root.name == STUDY_FILE else root
        if not all((root / name).is_file() for name in (RESULTS_FILE, STUDY_FILE)):
            raise InputError(f"{root} is not the folder of a finished run.")
        source = run(root, progress=progress)
    source._require_same_run()
    require_not_inputs([path], [source.report])
    write_text(path, shareable_report(source))
    return path


def init(folder: Location, **settings: Any) -> Path:
    """Make a project's folders and a commented study file, and return the file's path.

    Parameters
    ----------
    folder
        The project's folder.
    **settings
        Any setting of a `Study`, to write into the file.

    Examples
    --------
    >>> init("toads", models="maxent").name
    'study.toml'
    """
    from nichecraft.commands.init import start_project

    return start_project(Path(folder), settings)


def extract(
    study: Any, out: Location | None = None, *, overwrite: bool = False, **settings: Any
) -> "Extraction":
    """The kept records in file order, with the predictors' values at each.

    Parameters
    ----------
    study, **settings
        As for `run`.
    out
        A CSV file to write the table to.
    overwrite
        Replace a file that is there.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> table = nichecraft.extract("records.csv", predictors="layers").table
    >>> "temperature" in table.columns
    True
    """
    from nichecraft.commands.extract import extraction_of

    study = as_study(study, **settings)
    if out and study.report.hide_places:
        raise InputError.of(
            "places_hidden",
            "This study hides its places, and the table would give them away, by its "
            "predictor values as much as by its coordinates. For a private copy, add "
            "`report.hide_places=false`.",
        )
    if out:
        require_absent([Path(out)], overwrite)
    extraction = extraction_of(study)
    if out:
        require_not_inputs([Path(out)], extraction.files)
        write_csv(Path(out), extraction.table)
    return extraction


def predict(
    source: Any,
    predictors: Any = (),
    out: Location | None = None,
    *,
    dated: Any = (),
    period: str | int | None = None,
    species: Sequence[str] = (),
    model: str | None = None,
    static: Sequence[str] = (),
    crs: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | bool = True,
    **settings: Any,
) -> "Prediction":
    """Apply fitted models to other layers, or to the rows of a table.

    Parameters
    ----------
    source
        The results of a run or its folder; one species' result; a saved model or its file; or a
        `.lambdas` file.
    predictors
        Layers (models, `Predictors` or xarray), which give a GeoTIFF for each species. Or a table,
        which comes back with a column for each; one that had that name gains `_observed`.
    out
        A folder for the maps, or a CSV file for the table. Without one, maps go to a temporary
        folder until Python ends.
    dated
        Layers that change with time. A table's rows take their values by place and date: from
        these, or by default from the run's own dated layers.
    period
        Which period of dated layers to map, such as 2010; the latest by default.
    species
        Only these species.
    model
        A model other than the final one.
    static
        Layers to take from the run's own.
    crs
        That of a table's x and y, or of layers that state none.
    overwrite
        Replace files that are there.
    workers, progress
        As for `run`.
    **settings
        `maps`, `layers` and `reading`, as in a study.

    Examples
    --------
    >>> import nichecraft
    >>> world = nichecraft.simulate.virtual_world(size=30, species=1, records=200)
    >>> world.write("records.csv", "layers")
    >>> results = nichecraft.run("records.csv", predictors="layers", models="maxent_lq")
    >>> [path.suffix for path in nichecraft.predict(results, "layers").maps.values()]
    ['.tif']
    """
    from nichecraft.commands import predict as prediction

    models, fitted_by = prediction.models_of(
        source, [species] if isinstance(species, str) else species
    )
    is_table = prediction.is_table(predictors)
    if crs is not None:
        settings = merged(settings, {"reading" if is_table else "layers": {"crs": crs}})
    if not (is_table or prediction.as_list([predictors, dated]) or (period and fitted_by)):
        raise InputError.of("no_layers", "Give layers or a table, in `predictors` or `dated`.")
    settings |= {"dated": dated, "period": period}
    options = prediction.Options.checked(
        model=model, static=static, overwrite=overwrite, workers=workers, **settings
    )
    if is_table:
        table = predictors[0] if isinstance(predictors, list | tuple) else predictors
        return prediction.predict_table(
            models, table, Path(out) if out else None, fitted_by, options
        )
    maps = Path(out or _temporary_folder())
    with progress_bars(progress) as report:
        return prediction.predict_rasters(models, predictors, maps, fitted_by, options, report)


def layers(
    records: Any = None,
    out: Location | None = None,
    *,
    area: str | Sequence[float] | None = None,
    source: str = "worldclim",
    resolution: str | None = None,
    variables: Sequence[str] = "bioclim",
    future: Sequence[str] = (),
    period: Sequence[str] = (),
    climate_model: Sequence[str] = (),
    keep_sea: bool = False,
    crs: str | None = None,
    progress: Progress | bool = True,
) -> "FetchedLayers":
    """Download climate, elevation and land cover for the area round some records, or a given one.

    Only the parts that are needed are downloaded, and they are kept for other projects.

    Parameters
    ----------
    records
        A file, a data frame or `Records`. Their precision also bears on the resolution.
    out
        It gets the folders `current` and `future`. Without one, they are temporary.
    area
        In place of the area round the records: west, south, east and north in degrees, a WKT
        polygon, or a file of polygons.
    source
        "worldclim" or "chelsa".
    resolution
        "30s", "2.5m", "5m" or "10m". By default, one that suits the area and the records.
    variables
        bio1 to bio19, elevation, and kinds of land cover such as trees; or the sets "bioclim"
        (all 19), "core" (five of them) and "land_cover".
    future
        One pathway of CMIP6 or several, such as "ssp245".
    period
        The futures' periods, such as "2041-2060"; mid-century by default.
    climate_model
        The climate models, in place of the usual five.
    keep_sea
        Do not cut CHELSA's layers to the land.
    crs
        The records' coordinate reference system.
    progress
        As for `run`.

    Returns
    -------
    The folder of `current` layers, and those of the `futures` by name; also the `resolution`,
    `area`, `sources` and `notices`.

    Examples
    --------
    >>> got = layers("toads.csv", "climate", future="ssp245")  # doctest: +SKIP
    >>> run("toads.csv", predictors=got.current, scenarios=got.futures)  # doctest: +SKIP
    """
    from nichecraft.commands.layers import fetch_layers
    from nichecraft.fetching.query import LayerQuery

    query = LayerQuery.checked(
        source=source,
        resolution=resolution,
        variables=variables,
        future=future,
        period=period,
        climate_model=climate_model,
        keep_sea=keep_sea,
    )
    if area is not None:
        area = str(area) if isinstance(area, str | PathLike) else ",".join(f"{x:f}" for x in area)
    root = expanded(out or _temporary_folder())
    with progress_bars(progress) as report:
        return fetch_layers(query, records, crs, area, root, report)


def start(
    species: "str | Sequence[str] | GbifQuery",
    out: Location | None = None,
    *,
    source: str = "worldclim",
    resolution: str | None = None,
    variables: Sequence[str] = "core",
    future: Sequence[str] = (),
    period: Sequence[str] = (),
    climate_model: Sequence[str] = (),
    keep_sea: bool = False,
    gazetteers: bool = True,
    progress: Progress | bool = True,
    **settings: Any,
) -> "FinishedRun":
    """From a name to a map: fetch GBIF's records, the effort behind them and layers, and run.

    It leaves an ordinary study, which runs again without the network. After an interruption, call
    it again: it goes on where it stopped.

    Parameters
    ----------
    species
        A scientific name, or several. A `GbifQuery` can also limit the countries, area and years.
    out, progress
        As for `run`.
    source, resolution, future, period, climate_model, keep_sea
        As for `layers`.
    variables
        As for `layers`, but by default the five of "core": bio5, bio6, bio12, bio15 and bio17.
    gazetteers
        Download the reference places for cleaning, unless they are there.
    **settings
        Any other setting of a `Study`.

    Examples
    --------
    >>> results = start("Lacerta schreiberi", "lizard", future="ssp245")  # doctest: +SKIP
    """
    from nichecraft.commands.start import started_study
    from nichecraft.fetching.query import LayerQuery
    from nichecraft.records import GbifQuery

    if not isinstance(species, GbifQuery):
        names = [species] if isinstance(species, str) else species
        species = GbifQuery.checked("gbif", species=names)
    query = LayerQuery.checked(
        source=source,
        resolution=resolution,
        variables=variables,
        future=future,
        period=period,
        climate_model=climate_model,
        keep_sea=keep_sea,
    )
    root = expanded(out or _temporary_folder()).absolute()
    with progress_bars(progress) as report:
        study = started_study(species, query, root, gazetteers, settings, report)
    return run(study, progress=progress)


def demo(
    out: Location = "nichecraft-demo", *, progress: Progress | bool = True, **settings: Any
) -> "FinishedRun":
    """Simulate a study, write it as ordinary files, and run it.

    Parameters
    ----------
    out
        The folder for its inputs and results.
    progress, **settings
        As for `run`.

    Examples
    --------
    >>> len(demo(species="Virtual species 01", models="maxent_lq", bias="tgob"))
    1
    """
    from nichecraft.commands.demo import write_demo

    return run(write_demo(Path(out)).changed(**settings), progress=progress)


def as_study(source: Any, **settings: Any) -> Study:
    if isinstance(source, Study):
        return source.changed(**settings)
    if isinstance(source, str | PathLike):
        path = Path(source)
        if path.suffix.lower() == ".toml" or (path / STUDY_FILE).is_file():
            return Study.load(path / STUDY_FILE if path.is_dir() else path, **settings)
    return Study(records=source, **settings)


def _carry_out(
    command: Callable[[Study, "Workspace"], Outcome],
    study: Study,
    out: Location | None,
    progress: Progress | bool,
) -> Outcome:
    from nichecraft.workspace.workspace import Workspace

    root = expanded(out or study.out or _temporary_folder())
    with (
        progress_bars(progress) as report,
        Workspace(root, study.workers, report, study.scheduler) as workspace,
    ):
        return command(study, workspace)


def _temporary_folder() -> str:
    """It lasts until Python ends, because paths into it may outlive the results that gave them."""
    folder = tempfile.mkdtemp(prefix="nichecraft-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
