"""What the full report of a run has in common with the one that hides its places."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from nichecraft.messages import Wording, face, facing
from nichecraft.report import study_sections, wording
from nichecraft.report.layout import Page, SpeciesChapter, chapter, lone_findings, whole_page
from nichecraft.report.parts import Section
from nichecraft.results.finished import FinishedRun
from nichecraft.workspace.workers import Workers, advance

_MOST_OPENING_MAPS = 6
_MOST_RECORDS_TO_SEND = 200_000
SectionsOf = Callable[[FinishedRun, str], Iterable[Section]]


def run_page(
    results: FinishedRun,
    before: Sequence[Section],
    sections_of: SectionsOf,
    after: Sequence[Section],
    workers: Workers | None = None,
) -> Page:
    study, alone = results.study, len(results.modelled) == 1
    names = list(results.modelled)[: study.report.most_species]
    write = partial(_chapters, results, sections_of, face.get())
    if workers:
        is_light = len(results.inputs.records.table) <= _MOST_RECORDS_TO_SEND
        chapters = workers.share_out("Writing the report", write, names, is_light)
    else:
        chapters = write(names)
    cover = [
        one.map if alone else replace(one.map, caption=one.name) for one in chapters if one.map
    ]
    return whole_page(
        study,
        subject=names[0] if alone and names else f"{len(results.species):,} species",
        verb="run",
        summary=wording.of_study(results),
        cover=cover[:_MOST_OPENING_MAPS],
        caveats=wording.caveats(results),
        notes=[*wording.notes(results), *results.notices],
        overview=study_sections.overview(results),
        left_out=study_sections.left_out(results),
        findings=lone_findings(
            [result.findings for result in results.species.values() if result.modelled or not names]
        ),
        before=before,
        chapters=chapters,
        chapters_title="Model" if alone else "Species",
        after=after,
    )


def _chapters(
    results: FinishedRun, sections_of: SectionsOf, words: Wording, names: list[str]
) -> list[SpeciesChapter]:
    """Only the first few keep their map. A worker must be told the `words` for settings."""
    alone, chapters, maps = len(results.modelled) == 1, [], 0
    with facing(words):
        for name in names:
            introduction = (wording.details if alone else wording.of_species)(results, name)
            headline = wording.headline(results.modelled[name])
            findings = () if alone else results.species[name].findings
            sections = list(sections_of(results, name))
            written = chapter(
                results.study, name, headline, introduction, findings, sections, alone
            )
            maps += written.map is not None
            chapters.append(written if maps <= _MOST_OPENING_MAPS else written._replace(map=None))
            advance.get()(1 / len(names))
    return chapters
