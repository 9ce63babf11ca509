"""Putting the reports of a run and of an audit together."""

import polars as pl

from nichecraft import storage
from nichecraft.files import write_csv, write_text
from nichecraft.report import odmap, study_sections, wording
from nichecraft.report.input_sections import predictors_section, records_section
from nichecraft.report.layout import Page, chapter, lone_findings, whole_page
from nichecraft.report.methods import methods_section
from nichecraft.report.next_sites import next_sites_section
from nichecraft.report.parts import Table
from nichecraft.report.richness import richness_section
from nichecraft.report.run_page import run_page
from nichecraft.report.shareable import shareable_page
from nichecraft.report.sources import sources_section
from nichecraft.report.species_sections import species_sections
from nichecraft.results.finished import Audit, FinishedRun
from nichecraft.results.gallery import GALLERY_FILE
from nichecraft.results.privacy import anonymous, shared_findings
from nichecraft.workspace.folder import ODMAP_FILE, REPORT_FILE
from nichecraft.workspace.workers import Workers
from nichecraft.workspace.workspace import Workspace


def write_report(results: FinishedRun, workspace: Workspace) -> None:
    hide_places, protocol = results.study.report.hide_places, None
    workspace.progress("Writing the report", 0)
    if results.modelled:
        protocol = odmap.protocol(anonymous(results) if hide_places else results)
        with workspace.writing(ODMAP_FILE) as path:
            write_csv(path, protocol)
    if hide_places:
        html, gallery = shareable_page(results)
    else:
        html, gallery = _full_report(results, protocol, workspace.workers)
    with workspace.writing(REPORT_FILE) as path:
        write_text(path, html)
    with workspace.writing(GALLERY_FILE) as path:
        storage.save(gallery.with_paths(results.name_of), path)
    workspace.progress("Writing the report", 1)


def _full_report(results: FinishedRun, protocol: pl.DataFrame | None, workers: Workers) -> Page:
    before = [
        *richness_section(results),
        *next_sites_section(results),
        *study_sections.corrections_section(results),
    ]
    after = [
        records_section(results.inputs),
        predictors_section(results.inputs),
        *sources_section(results.study, results.inputs),
    ]
    if protocol is not None:
        after += [methods_section(results), odmap.odmap_section(results, protocol)]
    return run_page(results, before, species_sections, after, workers)


def write_audit(audit: Audit, workspace: Workspace) -> None:
    study, findings = audit.study, audit.findings
    hide_places = study.report.hide_places
    if hide_places:
        findings = {name: shared_findings(found) for name, found in findings.items()}
    alone = len(findings) == 1
    shown = {} if alone else dict(list(findings.items())[: study.report.most_species])
    html = whole_page(
        study,
        subject=next(iter(findings)) if alone else f"{len(findings):,} species",
        verb="audit",
        summary=[wording.of_audit(findings), wording.of_records(audit.inputs, hide_places)],
        notes=[] if hide_places else audit.notices,
        overview=study_sections.audit_overview(findings),
        left_out=Table([], []),
        findings=lone_findings(list(findings.values())),
        before=[] if hide_places else [records_section(audit.inputs)],
        chapters=[
            chapter(study, name, wording.tally(found), "", found, ())
            for name, found in shown.items()
        ],
        chapters_title="Species",
        after=[]
        if hide_places
        else [predictors_section(audit.inputs), *sources_section(study, audit.inputs)],
    ).html
    with workspace.writing(audit.report) as path:
        write_text(path, html)
