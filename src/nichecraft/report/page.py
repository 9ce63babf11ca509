"""Putting the report together."""

from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from typing import Any

from markupsafe import Markup

from nichecraft.diagnostics import Finding
from nichecraft.files import write_csv, write_text
from nichecraft.report import odmap, study_sections, wording
from nichecraft.report.input_sections import predictors_section, records_section
from nichecraft.report.methods import methods_section
from nichecraft.report.parts import Section, Table, templates
from nichecraft.report.species_sections import species_sections
from nichecraft.study.file import settings_text
from nichecraft.study.folder import ODMAP_FILE, REPORT_FILE
from nichecraft.study.results import Audit, Results
from nichecraft.study.settings import Study
from nichecraft.study.workspace import Workspace


def write_report(results: Results, workspace: Workspace) -> None:
    study, chapters = results.study, []
    alone = len(results.modelled) == 1
    names = list(results.modelled)[: study.report.most_species]
    for index, name in enumerate(names):
        workspace.progress("Writing the report", index / len(names))
        scores = results.modelled[name].scores
        introduction = "" if len(results.species) == 1 else wording.of_species(results, name)
        headline = f"AUC {scores['auc']:.2f}, {wording.verdict(results.modelled[name])}"
        findings = () if alone else results.species[name].findings
        sections = list(species_sections(results, name))
        chapters.append(chapter(study, name, headline, introduction, findings, sections))
    notes = [*wording.caveats(results), *results.notices]
    if len(names) < len(results.modelled):
        notes.append(
            f"Only the first {len(names):,} species have a section here "
            "(report.most_species); results.json has them all."
        )
    after = [predictors_section(results.inputs)]
    if results.modelled:
        protocol = odmap.protocol(results)
        after += [methods_section(results), odmap.odmap_section(results, protocol)]
        with workspace.writing(ODMAP_FILE) as path:
            write_csv(path, protocol)
    html = page(
        study,
        subject=names[0] if alone and names else f"{len(results.species):,} species",
        verb="run",
        summary=wording.of_study(results),
        notes=notes,
        overview=study_sections.overview(results),
        left_out=study_sections.left_out(results),
        findings=_only(
            [result.findings for result in results.species.values() if result.modelled or not names]
        ),
        before=[
            records_section(results.inputs, study.report.hide_places),
            *study_sections.richness_section(results),
            *study_sections.corrections_section(results),
        ],
        chapters=chapters,
        chapters_title="Model" if alone else "Species",
        after=after,
    )
    with workspace.writing(REPORT_FILE) as path:
        write_text(path, html)
    workspace.progress("Writing the report", 1)


def write_audit(audit: Audit, workspace: Workspace) -> None:
    study, findings = audit.study, audit.findings
    alone = len(findings) == 1
    shown = {} if alone else dict(list(findings.items())[: study.report.most_species])
    html = page(
        study,
        subject=next(iter(findings)) if alone else f"{len(findings):,} species",
        verb="audit",
        summary=[wording.of_audit(findings), wording.of_records(audit.inputs)],
        notes=audit.notices,
        overview=study_sections.audit_overview(findings),
        left_out=Table([], []),
        findings=_only(list(findings.values())),
        before=[records_section(audit.inputs, study.report.hide_places)],
        chapters=[
            chapter(study, name, wording.tally(found), "", found, ())
            for name, found in shown.items()
        ],
        chapters_title="Species",
        after=[predictors_section(audit.inputs)],
    )
    with workspace.writing(audit.report) as path:
        write_text(path, html)


def _only(findings: list[tuple[Finding, ...]]) -> tuple[Finding, ...]:
    return findings[0] if len(findings) == 1 else ()


def chapter(
    study: Study,
    name: str,
    headline: str,
    introduction: str,
    findings: Sequence[Finding],
    sections: Sequence[Section],
) -> dict[str, str]:
    html = (
        templates()
        .get_template("chapter.html")
        .render(
            introduction=introduction,
            findings=findings,
            sections=sections,
            hide_places=study.report.hide_places,
        )
    )
    return {"name": name, "headline": headline, "html": Markup(html)}


def page(study: Study, subject: str, verb: str, **content: Any) -> str:
    kind = {
        "run": "Distribution model",
        "audit": "Audit of the records",
        "compare": "Comparison of methods",
    }[verb]
    return (
        templates()
        .get_template("report.html")
        .render(
            title=study.report.title or subject,
            byline=f"{kind} · {date.today():%d %B %Y} · nichecraft {version('nichecraft')}",
            verb=verb,
            simulated=study.report.simulated,
            hide_places=study.report.hide_places,
            anchors={
                one["name"]: f"species-{number}"
                for number, one in enumerate(content["chapters"], start=1)
            },
            settings=settings_text(study),
            **content,
        )
    )
