"""What a step shows beside its form."""

from dataclasses import replace
from typing import Any

from nichecraft.app import downloads, views
from nichecraft.app.forms import lacking, unapplied
from nichecraft.app.labels import label_of, option_label
from nichecraft.app.listing_routes import listed
from nichecraft.app.map_routes import published
from nichecraft.app.previews.inputs import too_rare
from nichecraft.app.previews.listing import Listing, table_of
from nichecraft.app.previews.previewer import Preview
from nichecraft.app.previews.scenarios import scenarios_preview
from nichecraft.app.project import Project
from nichecraft.app.steps import FIRST, Step, control_for, step_holding
from nichecraft.errors import NichecraftError, listing
from nichecraft.phrases import counted, in_words
from nichecraft.records import Gazetteers, flagged
from nichecraft.report import input_sections, wording
from nichecraft.report.parts import Section
from nichecraft.stages.read.inputs import Inputs
from nichecraft.study.settings import Study
from nichecraft.workspace import folder

_OF_SCENARIOS = {"scenarios", "scenario_folders", "static", "maps", views.FILES}
_EXPLAINED = {
    "area.method": "Calibration area",
    "collinearity.method": "Collinearity",
    "position.method": "Imprecise records",
    "bias.method": "Bias correction",
    "partition.method": "Validation",
    "sampling.method": "Comparison",
    "threshold.rule": "Threshold",
}
_DEFAULTS = {
    "area.method": "A hull round each cluster of records: where the species could have reached.",
    "collinearity.method": "Correlation seldom harms a map, so no layer is dropped.",
    "position.method": "A record with a wide radius stands for all the cells within it.",
    "bias.method": "The best correction for uneven effort that the records can support.",
    "partition.method": "Blocks of the map are held out in turn, so scores are not flattered.",
    "sampling.method": "Presences are compared with points from across the calibration area.",
    "threshold.rule": "It divides suitable from unsuitable, weighing both kinds of error alike.",
}


def content(project: Project, step: Step, study: Study, species: str | None) -> dict[str, Any]:
    if missing := lacking(study):
        # The file that is there must not wait for the other to be found unreadable.
        if "records" not in missing:
            project.previewer.species(study)
        if "predictors" not in missing:
            project.previewer.layers(study)
        return {"lacking": missing, "defaults": _defaults(study) if step is FIRST else ()}
    if step.preview:
        return _of_preview(project, step, study, _preview(project, step, study, species))
    if step.name == "report":
        return downloads.offered(project, study) | _left_out(project, "results", step.name)
    shown = _of_view(project, step.name, species)
    if step.name != "results":
        return shown
    view = shown.get("view")
    return shown | _planned(project, study, view) | {"further": view and _further(study, view)}


def _preview(project: Project, step: Step, study: Study, species: str | None) -> Preview:
    """A fault of one species leaves the others to be picked. A fault of the study is raised."""
    assert step.preview
    try:
        return step.preview(project.previewer, study, species)
    except NichecraftError as error:
        if not species or step.preview(project.previewer, study, None).species in (None, species):
            raise
        return Preview(warnings=[error.message], species=species)


def _planned(project: Project, study: Study, view: views.View | None) -> dict[str, Any]:
    """The scenarios as they were understood, until a run has mapped them."""
    if not (study.scenarios or study.scenario_folders) or project.is_busy:
        return {}
    if view and _OF_SCENARIOS.isdisjoint(one.split(".")[0] for one in view.changed_in(study)):
        return {}
    preview = scenarios_preview(project.previewer, study)
    tables = [table_of(table) for table in preview.tables.values()]
    return {"planned": Section("Scenarios to map", [*preview.text, *preview.warnings], tables)}


def _further(study: Study, view: views.View) -> dict[str, str]:
    """What the study does not yet do, and where to ask for it."""
    unasked = {
        ("Add futures", "scenario_folders"): not (study.scenarios or study.scenario_folders),
        ("Add a survey", "fit_survey"): not study.fit_survey,
        ("Measure in protected areas", "maps.zones"): not study.maps.zones,
        ("Map richness", "maps.richness"): len(view.species) > 1 and not study.maps.richness,
        ("Find where to survey", "next_sites.count"): not study.next_sites.count,
    }
    return {
        title: f"{step_holding(setting).name}#{setting}"
        for (title, setting), is_unasked in unasked.items()
        if is_unasked and study.has_rasters
    }


def changes_since(project: Project, kind: str) -> list[str]:
    """The steps that have changed since the "results" or the "audit" were made."""
    view = views.load_view(project.root, kind)
    changed = view.changed_in(project.study) if view else []
    no_settings = views.FILES, views.VERSION
    titles = (label_of(one) if one in no_settings else step_holding(one).title for one in changed)
    return list(dict.fromkeys(titles))


def _of_preview(project: Project, step: Step, study: Study, preview: Preview) -> dict[str, Any]:
    inputs = project.previewer.inputs(study) if step.name != "models" else None
    text, warnings, sections = list(preview.text), list(preview.warnings), []
    tables = [Listing(caption, rows) for caption, rows in preview.tables.items() if len(rows)]
    if preview.to_judge and step is not FIRST:
        tables.insert(0, preview.to_judge)
    if inputs and step.name in ("project", "records"):
        text.append(wording.of_records(inputs))
    if inputs and step.name == "records":
        counts = input_sections.records_section(inputs, with_places=False)
        bare = [table.without_caption() for table in counts.tables]
        sections.append(replace(counts, title="What became of the records", tables=bare))
    if inputs and step.name == "predictors":
        sections.append(replace(input_sections.predictors_section(inputs), title="Summary"))
    if inputs and step is FIRST:
        layers = counted(len(inputs.variables.names), "predictor")
        rare = too_rare(inputs)
        text.append(f"{len(inputs.chosen) - len(rare):,} species will be modelled from {layers}.")
        if rare:
            warnings.append(f"Recorded in too few places to be modelled: {listing(rare)}.")
    return {
        "text": text,
        "warnings": warnings,
        "map": published(project, preview.scene),
        "fixable": _fixable(inputs) if inputs and step.name == "records" else 0,
        "lacks_gazetteers": step.name == "records"
        and Gazetteers(study.cleaning.gazetteers).lacking,
        "tables": [listed(project, table) for table in tables],
        "plots": preview.plots,
        "can_extract": not study.report.hide_places,
        "sections": sections,
        "species": inputs.chosen if inputs and preview.species else (),
        "shown": preview.species,
        "defaults": _defaults(study) if step is FIRST else (),
    }


def _fixable(inputs: Inputs) -> int:
    return inputs.records.table.select(flagged("swap_or_sign").sum()).item()


def _defaults(study: Study) -> list[tuple[str, str, str, str]]:
    """For each main choice: its step, its name, what is chosen, and what that means."""
    rows = []
    for name, title in _EXPLAINED.items():
        control = control_for(name)
        chosen = getattr(getattr(study, control.group), name.partition(".")[2])
        meaning = _DEFAULTS[name] if chosen == control.default else control.help.get(chosen, "")
        rows.append((step_holding(name).name, title, option_label(name, chosen), meaning))
    models = in_words([wording.title_of(model) for model in study.models])
    return [*rows, ("models", "Model", models, "Scored on held-out records, then fitted to all.")]


def _of_view(project: Project, kind: str, species: str | None) -> dict[str, Any]:
    view = views.load_view(project.root, kind)
    if view is None:
        return {"awaited": kind, "ran_elsewhere": (project.root / folder.RESULTS_FILE).exists()}
    shown: dict[str, Any] = {"view": view} | _left_out(project, kind, kind)
    if view.species:
        number = view.species.index(species) if species in view.species else 0
        chapter = views.load_chapter(project.root, kind, number)
        shown |= {
            "species": view.species,
            "shown": view.species[number],
            "text": [chapter.lead],
            "chapter": chapter,
            "map": published(project, chapter.scene),
        }
    return shown


def _left_out(project: Project, kind: str, shown_on: str) -> dict[str, Any]:
    """What has been changed, or entered on another step, since the "results" or the "audit"."""
    return {
        "outdated": changes_since(project, kind),
        "unapplied": [step for step in unapplied(project) if step.name != shown_on],
    }
