"""Starting from a name: what GBIF takes it for, and then a project that fetches its own inputs."""

from contextlib import closing

from fastapi import APIRouter, Response

from nichecraft.app.job_routes import TO_FETCH, start_run
from nichecraft.app.layer_routes import layer_fields
from nichecraft.app.problems import Problem
from nichecraft.app.project import AllProjects, Entered, unused
from nichecraft.app.rendering import go_to, respond
from nichecraft.app.start_routes import shelf
from nichecraft.app.work import gbif_query, layer_query
from nichecraft.errors import InputError, NichecraftError
from nichecraft.fetching.datasets import WorldClim
from nichecraft.files import file_stem
from nichecraft.records import Client
from nichecraft.records.gbif import SEARCH_CAP, count_records

router = APIRouter()


@router.post("/match")
def match(projects: AllProjects, posted: Entered) -> Response:
    try:
        query = gbif_query(posted)
        with closing(Client()) as client:
            client.attempts = 1  # someone is waiting, and can ask again
            taxon = client.match(query.species[0], query.checklist, query.kingdom)
            count = count_records(query, taxon, client)
    except NichecraftError as error:
        return respond("matched.html", problem=Problem.of(error))
    return respond(
        "matched.html",
        query=query,
        taxon=taxon,
        count=count,
        most=None if client.has_account else SEARCH_CAP,
        asked=posted,
        climate=WorldClim,
        fields=layer_fields(WorldClim()),
        folder=unused(shelf(projects.home) / file_stem(taxon.name)),
    )


@router.post("/start")
def start_from_name(projects: AllProjects, entries: Entered) -> Response:
    try:
        if not (folder := "".join(entries.pop("folder", ())).strip()):
            raise InputError("Name a folder.")
        gbif_query(entries), layer_query(entries)
        project = projects.create(projects.path(folder))
        project.set_draft(TO_FETCH, entries)
        start_run(project)
    except NichecraftError as error:
        return respond("state.html", problem=Problem(error.message, "named"))
    return go_to(f"{project.url}/results")
