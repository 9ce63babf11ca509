"""The commands that work on a study. Each builds settings, calls the library and prints."""

from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import nichecraft
from nichecraft.cli import printing
from nichecraft.cli.loading import load
from nichecraft.cli.options import STUDY_OPTIONS, Overwrite, Source, with_options
from nichecraft.errors import InputError
from nichecraft.phrases import counted
from nichecraft.scale import scales_in_words

if TYPE_CHECKING:
    from nichecraft.study.settings import Study

Out = Annotated[Path | None, Option(metavar="DIR", help="The folder for the results.")]
_ONLY_OF_A_RUN = ("fit_survey", "scenario", "scenarios", "static", "next_sites")


@with_options()
def run(source: Source, out: Out = None, *, settings: dict[str, Any]) -> None:
    """Validate and fit models, and write maps and a report."""
    from nichecraft.commands.unchanged import LastRun

    study = _with_folder(source, out, settings)
    last = LastRun(study)
    if summary := last.summary():
        printing.say(f"Nothing has changed since the last run, which found:\n{summary.rstrip()}")
        return
    load("nichecraft.commands.run")
    from nichecraft.stages.read.inputs import input_files

    results = nichecraft.run(study)
    try:
        with redirect_stdout(StringIO()) as said:
            printing.say_run(results)
    finally:
        printing.say(said.getvalue().rstrip())
    if not any(one.is_failure for one in results.species.values()):  # those are tried again
        last.remember(said.getvalue(), input_files(results.study, results.inputs))


@with_options(
    *(name for name in STUDY_OPTIONS if name not in ("models", *_ONLY_OF_A_RUN, "survey"))
)
def audit(source: Source, out: Out = None, *, settings: dict[str, Any]) -> None:
    """Judge whether the records can support a map: their number, precision and bias."""
    printing.say_audit(nichecraft.audit(_with_folder(source, out, settings)))


@with_options(*(name for name in STUDY_OPTIONS if name not in _ONLY_OF_A_RUN))
def compare(source: Source, out: Out = None, *, settings: dict[str, Any]) -> None:
    """Rank methods across species, under spatial and under random folds."""
    printing.say_comparison(nichecraft.compare(_with_folder(source, out, settings)))


def share(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run's folder.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write one page that is safe to send: the report, with the records' places hidden."""
    page = nichecraft.share(folder, out, overwrite=overwrite)
    printing.say(f"Wrote {page}. Send it alone: the maps, models and study file give places away.")


@with_options()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The project's folder.")] = Path(),
    records: Annotated[Path | None, Option(metavar="FILE", help="The occurrence records.")] = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Make a project's folders and a commented study.toml."""
    if records:
        settings["records"] = records
    file = nichecraft.init(folder, **settings)
    printing.say(
        f"Put your records and layers in {folder / '1_Inputs'}, look through {file}, then:"
    )
    printing.say(f"  nichecraft run {file}")


@with_options("models", "bias", "seed", "workers", "assignments")
def demo(out: Out = Path("nichecraft-demo"), *, settings: dict[str, Any]) -> None:
    """Simulate a study, write it as ordinary files, and run it."""
    printing.say_run(nichecraft.demo(str(out), **settings))


@with_options(
    "predictors", "dated", "columns", "categorical", "species", "crs", "response", "assignments"
)
def extract(
    source: Source,
    out: Annotated[Path, Option(metavar="TABLE.csv", help="The table to write.")],
    overwrite: Overwrite = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Write the kept records, with the predictors' values at each."""
    extraction = nichecraft.extract(source, out, overwrite=overwrite, **settings)
    printing.say_records(extraction.records)
    printing.say_notices(extraction.notices)
    printing.say(f"Wrote {counted(len(extraction.table), 'row')} to {out}")


@with_options("dated", "species", "static", "crs", "workers", "assignments")
def predict(
    source: Annotated[
        Path, Argument(metavar="DIR", help="A run's folder, a saved model or a .lambdas file.")
    ],
    out: Annotated[Path, Option(metavar="PATH", help="A folder for maps, or a file for a table.")],
    predictors: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Rasters, or a table. Repeatable.")
    ] = None,
    period: Annotated[
        str | None, Option(metavar="TIME", help="The period to map; the latest by default.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="A model other than the final one.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Apply fitted models to other rasters, or to the rows of a table."""
    prediction = nichecraft.predict(
        source, predictors or (), out, period=period, model=model, overwrite=overwrite, **settings
    )
    printing.say_notices(prediction.notices)
    printing.say(f"The models give {scales_in_words(prediction.scales.values())}.")
    made = (
        f"the maps of {len(prediction.maps)} species"
        if prediction.table is None
        else counted(len(prediction.table), "row")
    )
    printing.say(f"Wrote {made} to {out}")


def _with_folder(source: Path, out: Path | None, settings: dict[str, Any]) -> "Study":
    """A temporary folder, which serves in Python, would be gone before anyone could look."""
    from nichecraft.api import as_study

    study = as_study(source, **settings | ({"out": out} if out else {}))
    if study.out is None:
        raise InputError("Name a folder for the results, with --out.")
    return study
