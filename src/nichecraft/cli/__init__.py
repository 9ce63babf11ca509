"""The command line. Nothing numerical is imported until a command runs."""

import atexit
import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import typer
from typer.core import TyperCommand

from nichecraft.cli import verbs
from nichecraft.cli.app import app as web_app
from nichecraft.cli.figures import figures
from nichecraft.cli.gazetteers import gazetteers
from nichecraft.cli.gbif import gbif
from nichecraft.cli.layers import layers
from nichecraft.cli.start import start
from nichecraft.cli.wording import as_option
from nichecraft.errors import NichecraftError, message_of
from nichecraft.messages import Message, facing, worded

_NO_MEMORY = Message(
    "no_memory", "out of memory. Finished work is kept; try again with fewer `workers`."
)


class _Command(TyperCommand):
    """While it runs, messages name its own options. It ends on an error without a traceback."""

    def invoke(self, context: Any) -> Any:
        options = {option for parameter in self.params for option in parameter.opts}
        with facing(partial(as_option, str(self.name), options)):
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # typer ends quietly when the reader of its output has left
            except (NichecraftError, OSError) as error:
                sys.exit(f"Error: {worded(message_of(error))}")
            except MemoryError:
                sys.exit(f"Error: {worded(_NO_MEMORY)}")


app = typer.Typer(
    help="Species distribution models: from records and rasters to a validated map and report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    start,
    verbs.run,
    verbs.audit,
    verbs.predict,
    verbs.extract,
    verbs.compare,
    verbs.share,
    figures,
    verbs.init,
    verbs.demo,
    web_app,
    gbif,
    layers,
    gazetteers,
):
    app.command(cls=_Command)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"nichecraft {version('nichecraft')}")
        raise typer.Exit


@app.callback()
def _common(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    # A console that cannot show a species' name must not end the run.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    app()


def program() -> None:
    """`main`, for a process that does nothing else."""
    # Work is shared among workers, so the threads that BLAS starts would only idle.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    succeeded: list[bool] = []
    atexit.register(_leave_at_once, succeeded)  # the first to be registered is the last to run
    try:
        main()
    except SystemExit as end:
        succeeded.append(not end.code)
        raise


def _leave_at_once(succeeded: list[bool]) -> None:
    """Python would go on to free its objects one by one, which takes a tenth of a short command."""
    if any(succeeded):
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)
