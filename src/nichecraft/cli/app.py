from pathlib import Path
from typing import Annotated

import typer


def app(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A project, or a folder to keep projects in.")
    ] = Path(),
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free port.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Do everything in a web browser, on this computer alone."""
    from nichecraft.app.server import Server

    server = Server(folder, port)
    typer.echo(f"nichecraft is running at {server.url}")
    typer.echo("Keep this window open while you work. Press Ctrl+C to stop.")
    if not no_browser:
        typer.launch(server.url)
    server.run()
