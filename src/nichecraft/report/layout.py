"""The frame of every page, and of a species' chapter in it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from itertools import chain
from typing import Any, NamedTuple

from markupsafe import Markup

from nichecraft.diagnostics import Finding
from nichecraft.figures import Map, Sheet
from nichecraft.files import file_stem
from nichecraft.report.abbreviations import used_in
from nichecraft.report.parts import Section, templates
from nichecraft.results.gallery import Gallery, without_bulk
from nichecraft.results.privacy import shared_settings
from nichecraft.study.file import settings_text
from nichecraft.study.settings import Study

_ABBREVIATIONS = "<!-- abbreviations -->"


class SpeciesChapter(NamedTuple):
    name: str
    headline: str
    html: Markup
    sheets: tuple[Sheet, ...]
    map: Map | None
    """Its first, which can open the page."""


class Page(NamedTuple):
    html: str
    gallery: Gallery
    """The figures that it shows."""


def lone_findings(findings: list[tuple[Finding, ...]]) -> tuple[Finding, ...]:
    """Those of a study's only species, which open its page."""
    return findings[0] if len(findings) == 1 else ()


def chapter(
    study: Study,
    name: str,
    headline: str,
    introduction: str,
    findings: Sequence[Finding],
    sections: Sequence[Section],
    gives_up_map: bool = False,
) -> SpeciesChapter:
    """If it `gives_up_map`, the page shows its first map in place of the chapter."""
    sections, template = _allowed(study, sections), templates().get_template("chapter.html")
    sheets, figures = _sheets(sections, findings), sections[0].figures if sections else ()
    first = figures[0] if figures and isinstance(figures[0], Map) else None
    if first and first.values is None:  # it shows only places, such as the folds
        first = None
    if first and gives_up_map:
        sections = [replace(sections[0], figures=figures[1:]), *sections[1:]]
    html = template.render(introduction=introduction, findings=findings, sections=sections)
    return SpeciesChapter(name, headline, Markup(html), sheets, first)


def whole_page(
    study: Study,
    subject: str,
    verb: str,
    findings: Sequence[Finding],
    before: Sequence[Section],
    chapters: Sequence[SpeciesChapter],
    after: Sequence[Section],
    cover: Sequence[Map] = (),
    caveats: Sequence[str] = (),
    **content: Any,
) -> Page:
    kind = {
        "run": "Distribution model",
        "audit": "Audit of the records",
        "compare": "Comparison of methods",
    }[verb]
    hide_places, today = study.report.hide_places, date.today()
    before, after = _allowed(study, before), _allowed(study, after)
    html = (
        templates()
        .get_template("report.html")
        .render(
            title=study.report.title or subject,
            byline=f"{kind} · {today.day} {today:%B %Y} · nichecraft {version('nichecraft')}",
            verb=verb,
            simulated=study.report.simulated,
            hide_places=hide_places,
            anchors={one.name: f"species-{number}" for number, one in enumerate(chapters, start=1)},
            settings=shared_settings(study) if hide_places else settings_text(study),
            cover=cover,
            findings=findings,
            caveats=caveats,
            before=before,
            chapters=chapters,
            after=after,
            **content,
        )
    )
    body, _, ending = html.partition(_ABBREVIATIONS)
    spelt_out = templates().get_template("abbreviations.html").render(used=used_in(body))
    html = body + spelt_out + ending
    by_species = {one.name: one.sheets for one in chapters}
    return Page(html, Gallery(_sheets([*before, *after], findings), by_species))


def _allowed(study: Study, sections: Sequence[Section]) -> Sequence[Section]:
    """Where places are hidden, a figure is drawn only if it is declared to be shareable."""
    if not study.report.hide_places:
        return sections
    return [
        replace(
            section,
            figures=[figure for figure in section.figures if figure.shareable],
            panels=None,
            thumbnails=None,
            grids=(),
            more_grids=(),
        )
        for section in sections
    ]


def _sheets(sections: Sequence[Section], findings: Sequence[Finding]) -> tuple[Sheet, ...]:
    """Their figures, ready to be stored. No two have one name."""
    found = [
        Sheet(f"audit_{one.check}", one.figure.caption, (one.figure,))
        for one in findings
        if one.figure
    ]
    uses, sheets = Counter[str](), []
    for sheet in (*chain.from_iterable(map(_sheets_of, sections)), *found):
        uses[sheet.name] += 1
        name = sheet.name if uses[sheet.name] == 1 else f"{sheet.name}_{uses[sheet.name]}"
        sheets.append(replace(sheet, name=name, panels=tuple(map(without_bulk, sheet.panels))))
    return tuple(sheets)


def _sheets_of(section: Section) -> Iterator[Sheet]:
    for figure in section.figures:
        yield Sheet(figure.name or file_stem(section.title.lower()), figure.caption, (figure,))
    yield from filter(
        None, (*section.grids, *section.more_grids, section.thumbnails, section.panels)
    )
