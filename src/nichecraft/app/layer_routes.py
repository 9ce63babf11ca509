"""Fetching public layers, with their futures, for the area round a project's records."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from fastapi import APIRouter, Response

from nichecraft.app import work
from nichecraft.app.controls import Control
from nichecraft.app.fields import FormField
from nichecraft.app.file_choices import for_other_layers, without_scenarios
from nichecraft.app.forms import lacking
from nichecraft.app.jobs import Job
from nichecraft.app.problems import Problem
from nichecraft.app.project import Entered, OpenProject
from nichecraft.app.rendering import go_to, respond
from nichecraft.errors import InputError, NichecraftError
from nichecraft.fetching.datasets import DATASETS, Dataset
from nichecraft.fetching.folder import FetchedLayers
from nichecraft.fetching.query import RESOLUTIONS, LayerQuery
from nichecraft.messages import joined, worded
from nichecraft.phrases import counted
from nichecraft.predictors.futures import pathway_title

router = APIRouter(prefix="/projects/{key}/layers")
_EMISSIONS = {"ssp126": "Low", "ssp245": "Moderate", "ssp370": "High", "ssp585": "Very high"}
_VARIABLES = {
    "core": "Five main variables of climate",
    "bioclim": "All 19 bioclimatic variables",
    "elevation": "Elevation",
    "land_cover": "Land cover",
}


def layer_fields(dataset: Dataset) -> dict[str, FormField]:
    """What a provider offers, with the usual choices made."""

    def among(name: str, options: Mapping[str, str], chosen: Iterable[str] = ()) -> FormField:
        control = Control.of(LayerQuery, name)
        kind = "choices" if control.kind == "list" else control.kind
        return FormField(replace(control, kind=kind), list(chosen), dict(options))

    pathways = {one: f"{_EMISSIONS[one]} ({pathway_title(one)})" for one in dataset.pathways}
    fields = [
        among("variables", _VARIABLES, ["core"]),
        among("future", pathways),
        among("period", {one: one for one in dataset.periods}, [dataset.periods[1]]),
        among("resolution", RESOLUTIONS),
        among("climate_model", {one: one for one in dataset.models}),
        *([among("keep_sea", {})] if dataset.covers_sea else []),
    ]
    return {one.control.name: one for one in fields}


@router.get("")
def layers_page(project: OpenProject, source: str = "worldclim") -> Response:
    query = LayerQuery.checked(source=source)
    return respond(
        "layers.html",
        project=project,
        here="predictors",
        source=query.source,
        datasets=DATASETS,
        fields=layer_fields(query.dataset),
        lacking=lacking(project.study),
    )


@router.post("")
def fetch(project: OpenProject, posted: Entered) -> Response:
    def use(fetched: FetchedLayers) -> str:
        folders = {future.parent for future in fetched.futures.values()}
        study = for_other_layers(project.study, [fetched.current], project.study.dated)
        layers = {"predictors": fetched.current, "scenario_folders": tuple(folders)}
        project.apply(without_scenarios(study, **layers, columns=()), "Fetched layers")
        futures = f" and {counted(len(fetched.futures), 'future')}" if folders else ""
        return worded(joined([f"The study now uses these layers{futures}.", *fetched.notices]))

    try:
        query = work.layer_query(posted)
        with project.lock:
            project.require_idle()
            if "records" in lacking(study := project.study):
                raise InputError("Give the records first: the layers are fetched round them.")
            project.job = Job(
                "The download", "predictors", work.layers_job, study, query, finish=use
            )
    except NichecraftError as error:
        return respond("state.html", problem=Problem.of(error))
    return go_to(f"{project.url}/predictors")
