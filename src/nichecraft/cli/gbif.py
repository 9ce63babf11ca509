from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nichecraft.errors import InputError
from nichecraft.messages import worded

Countries = Annotated[list[str] | None, typer.Option(help="A name or ISO code. Repeatable.")]
Area = Annotated[
    str | None, typer.Option(help="west,south,east,north, a WKT polygon or a polygon file.")
]
Years = Annotated[str | None, typer.Option(help="A year, or a span: 1990-2020.")]
Effort = Annotated[
    str, typer.Option(help="The group to count by pixel: auto, a rank, a taxon, or none.")
]
TargetGroup = Annotated[
    str | None,
    typer.Option(help="Fetch the full records of this rank or taxon, in place of its counts."),
]
Kingdom = Annotated[str | None, typer.Option(help="Tells homonyms apart.")]
Method = Annotated[
    str, typer.Option(help="auto, search, or download (needs GBIF_USER and GBIF_PWD).")
]


def gbif(
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    species: Annotated[
        list[str] | None, typer.Argument(help="Scientific names, each in quotes.")
    ] = None,
    country: Countries = None,
    area: Area = None,
    years: Years = None,
    effort: Effort = "auto",
    cell_km: Annotated[
        float, typer.Option(help="The size of your layers' cells, which the pixels then suit.")
    ] = 1.0,
    own: Annotated[
        Path | None,
        typer.Option("--for", metavar="RECORDS", help="Fetch only the effort behind this file."),
    ] = None,
    crs: Annotated[str | None, typer.Option(help="The coordinate system of that file.")] = None,
    target_group: TargetGroup = None,
    kingdom: Kingdom = None,
    method: Method = "auto",
) -> None:
    """Fetch records from GBIF, and the effort behind them. Run it again to resume."""
    from nichecraft.records import Client, GbifQuery, fetch_effort, fetch_gbif, read_records
    from nichecraft.records.gbif.effort import query_for

    if not species and not own:
        raise InputError("Name a species, or give a file of your own records with --for.")
    if crs and not own:
        raise InputError("--crs describes the file of --for, and has no effect without it.")
    asked = {
        "species": species,
        "countries": country or (),
        "area": area,
        "years": years,
        "effort": effort,
        "cell_km": cell_km,
        "target_group": target_group,
        "kingdom": kingdom,
        "method": method,
    }
    fetched, counts = [], None
    with closing(Client(say=lambda message: typer.echo(worded(message), err=True))) as client:
        if own:
            records = read_records(own, crs=crs)
            counts = fetch_effort(query_for(records, **asked), records, out, client)
        else:
            fetched = fetch_gbif(GbifQuery.checked("gbif", **asked), out, client)
            counts = fetched[0].effort
    for one in fetched:
        typer.echo(f"{one.records:,} records in {out / one.file}\n{one.citation}")
    if counts:
        typer.echo(
            f"The effort of {counts.records:,} records is in {out / counts.file}: give that file "
            f"to nichecraft run as --target-group.\n{counts.citation}"
        )
