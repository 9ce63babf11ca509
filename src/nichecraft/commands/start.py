"""From species' names to a study: records, layers, effort and gazetteers, fetched into a folder."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nichecraft.errors import InputError, NichecraftError, listing
from nichecraft.fetching.box import Box
from nichecraft.fetching.datasets import CELLS_PER_DEGREE, SETS, VARIABLES
from nichecraft.fetching.folder import LayerFetcher
from nichecraft.fetching.query import LayerQuery
from nichecraft.geo.sphere import METRES_PER_DEGREE
from nichecraft.messages import Message
from nichecraft.phrases import counted, in_words
from nichecraft.progress import Progress, notices_to
from nichecraft.records import Client, Gazetteers, GbifQuery, fetch_gbif, read_records
from nichecraft.records.gbif.effort import effort_if_possible
from nichecraft.records.gbif.query import parse_area
from nichecraft.records.table import AXES
from nichecraft.sampling.area import disjunct_clusters
from nichecraft.stages.read.inputs import describe_set_aside
from nichecraft.stages.recipes import recipe_of
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import (
    CURRENT_LAYERS,
    OCCURRENCES,
    SCENARIO_LAYERS,
    USUAL_RECORDS,
    Folder,
)

_FETCHED = ("records", "target_group", "predictors", "columns", "scenarios", "scenario_folders")
_MOST_STRAY_PLACES, _MOST_STRAY_SHARE = 4, 0.02
_WHY_CORE = (
    "Five bioclimatic variables were chosen beforehand, for heat, cold, water, its seasonality and "
    "drought."
)


def started_study(
    gbif: GbifQuery,
    layers: LayerQuery,
    root: Path,
    gazetteers: bool,
    settings: dict[str, Any],
    progress: Progress,
) -> Study:
    """Settings at fault and files in the way are refused before anything is downloaded."""
    if given := [name for name in _FETCHED if name in settings]:
        raise InputError.of(
            "fetched_setting",
            "`{name}` is what gets fetched here. To use your own, add it to the study file "
            "afterwards, and run that.",
            name=given[0],
        )
    if gbif.target_group and gbif.wants_effort:
        raise InputError.of(
            "two_groups", "A study has one target group: give `gbif.effort` or `gbif.target_group`."
        )
    futures = {one.name: root / SCENARIO_LAYERS / one.name for one in layers.futures}
    usual = {"records": root / USUAL_RECORDS, "predictors": root / CURRENT_LAYERS, "out": root}
    planned = Study(**usual, scenarios=futures).changed(**settings)
    recipe_of(planned)
    with Folder(root) as folder:
        folder.require_free([root / STUDY_FILE])
        inputs = fetch_inputs(gbif, layers, root, progress)
    if gazetteers:
        fetch_gazetteers(planned, progress)
    return Study(**inputs, out=root).changed(**settings)


def fetch_inputs(
    gbif: GbifQuery, query: LayerQuery, root: Path, progress: Progress
) -> dict[str, Any]:
    """The settings of a study that name them."""
    say, folder = notices_to(progress), root / OCCURRENCES
    fetcher = LayerFetcher(query, root / CURRENT_LAYERS, root / SCENARIO_LAYERS, progress)
    with closing(Client(say=say)) as client:
        client.progress = progress
        own, *group = fetch_gbif(gbif.model_copy(update={"effort": "none"}), folder, client)
        say(own.citation)
        records = read_records(folder / own.file, max_unpacked_gb=1e6)
        kept = records.kept.drop_nulls(AXES)
        if not len(kept):
            raise InputError(f"No record can be used: {describe_set_aside(records)}.")
        if gbif.area:
            box = Box.round_shape(parse_area(gbif.area))
        else:
            kept = without_strays(kept, say)
            box = Box.round_places(kept.select(AXES).to_numpy())
        say(_what_was_chosen(query, box))
        layers = fetcher.fetch(box, *query.resolution_for(box, kept))
        if gbif.wants_effort:
            km = METRES_PER_DEGREE / 1000 / CELLS_PER_DEGREE[layers.resolution]
            suited = GbifQuery(**{"cell_km": km} | gbif.model_dump(exclude_unset=True))
            if effort := effort_if_possible(suited, replace(records, table=kept), folder, client):
                group = [effort]
    settings: dict[str, Any] = {
        "records": folder / own.file,
        "predictors": layers.current,
        "scenarios": layers.futures,
        "target_group": folder / group[0].file if group else None,
    }
    if query.names == SETS["core"]:
        settings["odmap"] = {"pre_selection": _WHY_CORE}
    return settings


def fetch_gazetteers(study: Study, progress: Progress) -> None:
    say = notices_to(progress)
    try:
        Gazetteers(study.cleaning.gazetteers).download(say)
    except NichecraftError as error:
        say(
            Message(
                "no_gazetteers",
                "Going on without all of the gazetteers, so records at museums, zoos and the "
                "centres of provinces may stay in. {cause}",
                cause=error.message,
            )
        )


def without_strays(kept: pl.DataFrame, say: Callable[[str], None]) -> pl.DataFrame:
    """One zoo or lost minus sign would stretch the layers over an ocean, and coarsen them."""
    is_stray = np.zeros(len(kept), bool)
    for name in kept["species"].drop_nulls().unique():
        rows = np.flatnonzero((kept["species"] == name).fill_null(False))
        places, place = np.unique(kept.select(AXES).to_numpy()[rows], axis=0, return_inverse=True)
        cluster = disjunct_clusters(places)
        is_apart = np.bincount(cluster)[cluster] <= _MOST_STRAY_PLACES
        if is_apart.mean() <= _MOST_STRAY_SHARE:
            is_stray[rows] = is_apart[place]
    if is_stray.any():
        say(
            Message(
                "strays",
                "The layers do not reach out for {records} over 500 km from the rest, so the run "
                "may set them aside. To include them, give `gbif.area`.",
                records=counted(int(is_stray.sum()), "record"),
            )
        )
    return kept.filter(~is_stray)


def _what_was_chosen(query: LayerQuery, box: Box) -> str:
    names = listing(query.names, 40)
    if len(query.names) <= len(SETS["core"]):
        names = in_words(f"{name} ({VARIABLES[name][0].lower()})" for name in query.names)
    text = f"The layers cover {box} (west, south, east, north). The predictors are {names}."
    if models := dict.fromkeys(future.model for future in query.futures):
        futures = dict.fromkeys(f"{one.pathway} in {one.period}" for one in query.futures)
        text += f" The future is {in_words(futures)}, by {in_words(models)}."
    return text
