"""What jobs do. Each runs in a new process."""

import hashlib
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from nichecraft import api
from nichecraft.app import typed, views
from nichecraft.app.project import Entries, Project
from nichecraft.commands.start import fetch_gazetteers, fetch_inputs, without_strays
from nichecraft.errors import InputError
from nichecraft.fetching.box import Box
from nichecraft.fetching.folder import FetchedLayers, LayerFetcher
from nichecraft.fetching.query import LayerQuery
from nichecraft.files import atomic
from nichecraft.messages import Message, joined, worded
from nichecraft.progress import Progress, notices_to
from nichecraft.records import (
    Client,
    Gazetteers,
    GbifQuery,
    Records,
    fetch_effort,
    fetch_gbif,
    filter_records,
    read_records,
)
from nichecraft.records.gbif.effort import query_for
from nichecraft.records.gbif.fetched import Fetched
from nichecraft.records.table import AXES
from nichecraft.results.published import FigureFormat, Results
from nichecraft.stages.read.companions import own_reading
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import CURRENT_LAYERS

_OF_GBIF = ("species", "kingdom", "countries", "years")
_OF_LAYERS = ("source", "resolution", "keep_sea")
_LISTS_OF_LAYERS = ("variables", "future", "period", "climate_model")


def run_job(progress: Progress, study: Study) -> None:
    basis = views.basis_of(study)
    views.save_results(api.run(study, progress=progress), basis, progress)


def gbif_query(entries: Entries) -> GbifQuery:
    """From what was entered on the first page."""
    given = {name: "".join(entries.get(name, ())).strip() for name in _OF_GBIF}
    if not given["species"]:
        raise InputError("Type a scientific name.")
    lists = {"species": [given["species"]], "countries": typed.names_in(given["countries"])}
    return GbifQuery.checked("gbif", **{name: text or None for name, text in given.items()} | lists)


def layer_query(entries: Entries) -> LayerQuery:
    """A form always has a period ticked, which counts only beside a future."""
    asked: dict[str, Any] = {name: entries.get(name, []) for name in _LISTS_OF_LAYERS}
    asked |= {name: entries[name][0] for name in _OF_LAYERS if any(entries.get(name, ()))}
    return LayerQuery.checked(**asked | ({} if any(asked["future"]) else {"period": ()}))


def start_job(progress: Progress, root: Path, entries: Entries) -> None:
    """Fetch a project's inputs, and run it."""
    project = Project(root)
    inputs = fetch_inputs(gbif_query(entries), layer_query(entries), root, progress)
    fetch_gazetteers(project.study, progress)
    project.apply(project.study.changed(**inputs), "Records and layers from a name")
    run_job(progress, project.study)


def layers_job(progress: Progress, study: Study, query: LayerQuery) -> FetchedLayers:
    kept = _own_records(study).kept.drop_nulls(AXES)
    if study.species and kept["species"].is_in(study.species).any():
        kept = kept.filter(pl.col("species").is_in(study.species))
    if not len(kept):
        raise InputError("None of the records has a place that can be used.")
    kept = without_strays(kept, notices_to(progress))
    box = Box.round_places(kept.select(AXES).to_numpy())
    # Each request has a folder of its own, so that undoing it finds the earlier layers whole.
    name = hashlib.sha256(f"{query.model_dump_json()} {box}".encode()).hexdigest()[:6]
    folder = (study.out or Path()) / CURRENT_LAYERS.parent / f"{query.source}-{name}"
    fetcher = LayerFetcher(query, folder / "current", folder / "future", progress)
    return fetcher.fetch(box, *query.resolution_for(box, kept))


def figures_job(progress: Progress, study: Study, format: FigureFormat, must_run: bool) -> None:
    assert study.out
    if must_run:
        run_job(progress, study)
    with TemporaryDirectory() as scratch, atomic(study.out / views.figures_in(format)) as archive:
        Results.load(study.out).figures(scratch, format=format, progress=progress)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for file in sorted(Path(scratch).glob("[!.]*")):
                packed.write(file, file.name)


def gazetteers_job(progress: Progress, study: Study) -> None:
    Gazetteers(study.cleaning.gazetteers).download(lambda message: progress(worded(message), 0))


def audit_job(progress: Progress, study: Study) -> None:
    basis = views.basis_of(study)
    views.save_audit(api.audit(study, progress=progress), basis)


def gbif_job(progress: Progress, query: GbifQuery, out: Path) -> tuple[dict[str, Path], str]:
    """The files that were fetched, by their setting, and a notice on the effort."""
    said: list[str] = []

    def say(message: str) -> None:
        said.append(message)
        progress(worded(message), 0)

    with closing(Client(say=say)) as client:
        records, *others = fetch_gbif(query, out, client)
    files = {"records": out / records.file}
    if group := next(iter(others), records.effort):
        files["target_group"] = out / group.file
    if records.effort and not others:
        return files, _now_the_group(records.effort)
    failures = [one for one in said if isinstance(one, Message) and one.code == "no_effort"]
    return files, worded(joined(failures))


def effort_job(
    progress: Progress, study: Study, asked: dict[str, Any], out: Path
) -> tuple[dict[str, Path], str]:
    """The same for the effort behind the study's own records."""
    records = _own_records(study)
    if not records.named_species and not asked.get("species"):
        asked = asked | {"species": study.species}
    with closing(Client(say=lambda message: progress(worded(message), 0))) as client:
        effort = fetch_effort(query_for(records, **asked), records, out, client)
    return {"target_group": out / effort.file}, _now_the_group(effort)


def _own_records(study: Study) -> Records:
    return filter_records(read_records(study.records, own_reading(study)), study.filters)


def _now_the_group(effort: Fetched) -> str:
    return f"The target group is now {effort.file}, which counts {effort.records:,} records."
