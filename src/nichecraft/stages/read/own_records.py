"""A study's own records, which may come with a table of every visit that was made."""

from collections.abc import Collection, Sequence
from pathlib import Path

from nichecraft.records import Reading, Records, read_records
from nichecraft.records.columns import provider_of
from nichecraft.records.visit_table import with_visits
from nichecraft.stages.read.companions import headers_of, own_reading, read_companion, species_key
from nichecraft.stages.read.ordering import in_content_order
from nichecraft.stages.read.visit_effort import columns_for_detection
from nichecraft.study.settings import Study


def read_own_records(study: Study, keep: Sequence[str], predictors: Collection[str]) -> Records:
    """With the columns that detection needs, and the non-detections that any visits imply."""
    headers: set[str] = set()
    if study.detection.covariates:
        source = (
            (study.records, study.reading) if study.visits is None else (study.visits, Reading())
        )
        headers = headers_of(*source)
    keep = (*keep, *columns_for_detection(study.detection, predictors, headers))
    if study.visits is not None:
        return _with_visits(study.visits, study, keep, predictors)
    return read_records(
        study.records,
        own_reading(study),
        keep=keep,
        need_coordinates=study.has_rasters,
        predictors=predictors,
    )


def _with_visits(
    visits: Path, study: Study, keep: Sequence[str], predictors: Collection[str]
) -> Records:
    """The species to model are absent from the visits that do not list them."""
    reading, has_rasters = own_reading(study), study.has_rasters
    if provider_of(headers_of(visits, Reading())).name == "eBird":  # only its complete lists count
        wanted = reading.non_detections or study.species or ("*",)
        reading = reading.model_copy(update={"checklists": visits, "non_detections": wanted})
        return read_records(
            study.records, reading, keep=keep, need_coordinates=has_rasters, predictors=predictors
        )
    found = read_records(
        study.records,
        reading.model_copy(update={"non_detections": ()}),
        need_coordinates=False,
        predictors=predictors,
        use="detections",
    )
    made = read_companion(visits, study, keep, use="visits", predictors=predictors)
    wanted = reading.non_detections or (study.species if found.named_species else ()) or ("*",)
    as_written = {species_key(one): one for one in found.kept["species"].unique()}
    wanted = tuple(as_written.get(species_key(one), one) for one in wanted)
    records = with_visits(found, in_content_order(made), wanted)
    if not has_rasters:
        return records
    return records.setting_aside(records.table["longitude"].is_null(), "no_coordinates")
