"""Where fetched records and layers came from, and on what terms."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from nichecraft.errors import listing
from nichecraft.phrases import counted, in_words
from nichecraft.predictors import Predictors
from nichecraft.predictors.provenance import Provenance
from nichecraft.records.citation import gbif_origin
from nichecraft.report.parts import Section, Table
from nichecraft.stages.read.inputs import Inputs
from nichecraft.study.settings import Study

# GBIF takes only these. A search gives their addresses, and a download may give their codes.
_LICENCES = {
    "CC0 1.0": r"(?i)zero|cc0",
    "CC BY-NC 4.0": r"(?i)by[-_]nc",
    "CC BY 4.0": r"(?i)by[/_]4",
}


class Source(NamedTuple):
    origin: Provenance
    names: list[str]
    projections: list[str]

    @property
    def in_brief(self) -> str:
        """With its licence and reference, as a protocol wants it."""
        origin = self.origin
        return f"From {origin.dataset}, {origin.period} ({origin.licence}): {origin.reference}"


def by_dataset(stacks: Iterable[Predictors], projected: bool = False) -> list[Source]:
    """The layers that say where they came from, by dataset and period: today's, or the futures'."""
    sources: dict[Provenance, Source] = {}
    for layer in (layer for stack in stacks for layer in stack.layers):
        if layer.provenance and bool(layer.provenance.projection) == projected:
            origin = replace(layer.provenance, title="", projection="")
            source = sources.setdefault(origin, Source(origin, [], []))
            if layer.name not in source.names:
                source.names.append(layer.name)
            if projected and layer.provenance.projection not in source.projections:
                source.projections.append(layer.provenance.projection)
    return list(sources.values())


def sources_section(study: Study, inputs: Inputs) -> Iterator[Section]:
    rows = []
    for what, file in (("Records", study.records), ("Target group", study.target_group)):
        if file and (fetched := gbif_origin(file)):
            licences = _licences(inputs.records.kept) if what == "Records" else ""
            rows.append([what, "GBIF", licences, fetched.citation])
    for request in dict.fromkeys(group.request for group in inputs.counted if group.request):
        rows.append(["Sampling effort", "GBIF", "Those of the counted records", request.citation])
    for source in by_dataset([inputs.predictors] if inputs.predictors else []):
        origin, what = source.origin, listing(source.names, 6)
        rows.append([what, f"{origin.dataset}, {origin.period}", origin.licence, origin.reference])
    for source in by_dataset(inputs.scenarios.values(), projected=True):
        origin, what = source.origin, in_words(source.projections)
        dataset = f"CMIP6, downscaled by {origin.dataset}, {origin.period}"
        rows.append([what, dataset, origin.licence, origin.cited_as])
    if rows:
        table = Table(["Data", "Source", "Licence", "Cite"], rows)
        yield Section("Sources and licences", tables=[table], anchor="sources")


def _licences(kept: pl.DataFrame) -> str:
    stated = kept["license"].cast(pl.String).fill_null("")
    counts = {name: int(stated.str.contains(pattern).sum()) for name, pattern in _LICENCES.items()}
    counts["another or none stated"] = len(stated) - sum(counts.values())
    return "; ".join(
        f"{name}: {counted(count, 'record')}" for name, count in counts.items() if count
    )
