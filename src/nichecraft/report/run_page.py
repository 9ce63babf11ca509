"""What the full report of a run has in common with the one that hides its places."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from nichecraft.figures import Map
from nichecraft.report import study_sections, wording
from nichecraft.report.layout import Page, chapter, lone_findings, whole_page
from nichecraft.report.parts import Section
from nichecraft.results.finished import FinishedRun

_MOST_OPENING_MAPS = 6


def run_page(
    results: FinishedRun,
    before: Sequence[Section],
    sections_of: Callable[[FinishedRun, str], Iterable[Section]],
    after: Sequence[Section],
    advance: Callable[[float], None] = lambda share: None,
) -> Page:
    study, alone, chapters = results.study, len(results.modelled) == 1, []
    cover: list[Map] = []
    names = list(results.modelled)[: study.report.most_species]
    for index, name in enumerate(names):
        advance(index / len(names))
        introduction = (wording.details if alone else wording.of_species)(results, name)
        headline = wording.headline(results.modelled[name])
        findings = () if alone else results.species[name].findings
        sections = list(sections_of(results, name))
        written = chapter(study, name, headline, introduction, findings, sections, alone)
        if written.map and len(cover) < _MOST_OPENING_MAPS:
            cover.append(written.map if alone else replace(written.map, caption=name))
        chapters.append(written._replace(map=None))
    return whole_page(
        study,
        subject=names[0] if alone and names else f"{len(results.species):,} species",
        verb="run",
        summary=wording.of_study(results),
        cover=cover,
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
