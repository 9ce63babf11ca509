"""A finished run or audit, drawn once and kept, so that it shows at once and after a restart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nichecraft import storage
from nichecraft.app.previews.previewer import WHITE, Dots, Overlay, Scene
from nichecraft.app.project import APP_FOLDER, choices_in
from nichecraft.app.rendering import html
from nichecraft.app.timelines import through_time
from nichecraft.errors import InputError
from nichecraft.figures import Map
from nichecraft.files import write_text
from nichecraft.fingerprints import Stamp, fingerprint, fingerprints, recall, stamp
from nichecraft.maps.richness import MEASURES
from nichecraft.predictors.futures import pathway_title
from nichecraft.progress import Progress
from nichecraft.report import (
    next_sites,
    ranges,
    richness,
    shareable_report,
    species_maps,
    study_sections,
    wording,
)
from nichecraft.report.parts import Section
from nichecraft.report.sources import sources_section
from nichecraft.report.species_sections import species_sections
from nichecraft.results.finished import Audit, FinishedRun
from nichecraft.results.maps import CHANGE, POOLED, suitability_limits
from nichecraft.scale import SCALE_WORDS, Scale
from nichecraft.stages.read.sources import files_named
from nichecraft.stages.run_maps import ALL_PATHWAYS, Outlook
from nichecraft.storage import Stored
from nichecraft.study.settings import CURRENT, Study
from nichecraft.workspace.folder import RESULTS_FILE
from nichecraft.workspace.keys import Keys

FILES = "files"
VERSION = "version"
SHAREABLE = APP_FOLDER / "results" / "shareable.html"
_NOVEL = (("Like the training conditions", "#dfe3e6"), ("Novel: the model extrapolates", "#d55e00"))


@dataclass(frozen=True, eq=False)
class SpeciesView(Stored, kind="app_chapter"):
    lead: str
    html: str
    scene: Scene | None = None


@dataclass(frozen=True, eq=False)
class View(Stored, kind="app_view"):
    basis: dict[str, str]
    """A digest of each setting, and of the input files, as they were."""
    species: tuple[str, ...]
    html: str
    results_file: str = ""
    """The fingerprint of the results that it shows."""

    def changed_in(self, study: Study) -> list[str]:
        """Another version has other settings, so its digests cannot say which have changed."""
        changed = [name for name, mark in basis_of(study).items() if self.basis.get(name) != mark]
        return [VERSION] if VERSION in changed else changed


def basis_of(study: Study) -> dict[str, str]:
    settings: dict[str, Any] = {}
    for name, value in choices_in(study).items():
        if Study.group_of(name):  # its settings may be on several steps
            settings |= {f"{name}.{key}": one for key, one in value.items()}
        elif name not in ("workers", "scheduler"):
            settings[name] = value
    if study.out:
        recall(study.out)
    files, keys = files_named(study), Keys()
    contents = list(zip((file.name for file in files), fingerprints(files), strict=True))
    parts = settings | {FILES: contents, VERSION: version("nichecraft")}
    return {name: keys.of_data(part) for name, part in parts.items()}


def load_view(root: Path, kind: str) -> View | None:
    """The view of the "results" or the "audit", unless another run has replaced its files."""
    try:
        view = storage.load(root / APP_FOLDER / kind / "view", View)
        intact = not view.results_file or view.results_file == fingerprint(root / RESULTS_FILE)
    except (InputError, OSError):
        return None
    return view if intact else None


def await_drawing(root: Path, before: Stamp) -> bool:
    """Whether there are other results than those stamped `before`, which have no view yet."""
    return stamp(root / RESULTS_FILE) != before and load_view(root, "results") is None


def has_shareable(root: Path) -> bool:
    return load_view(root, "results") is not None and (root / SHAREABLE).is_file()


def figures_in(format: str) -> Path:
    """The archive of the figures, if they have been drawn. The next run removes it."""
    return SHAREABLE.with_name(f"figures_{format}.zip")


def load_chapter(root: Path, kind: str, number: int) -> SpeciesView:
    return storage.load(root / APP_FOLDER / kind / str(number), SpeciesView)


def save_results(results: FinishedRun, basis: dict[str, str], progress: Progress) -> None:
    folder, names = _emptied(results.folder, "results"), tuple(results.modelled)
    for number, name in enumerate(names):
        progress("Drawing the results", number / len(names))
        drawn = (
            species_sections(results, name) if number < results.study.report.most_species else ()
        )
        sections = [_without_maps(section) for section in drawn]
        findings = results.species[name].findings
        content = html("species.html", sections=[one for one in sections if one], findings=findings)
        chapter = SpeciesView(wording.of_species(results, name), content, _scene(results, name))
        storage.save(chapter, folder / str(number))
    overview = html(
        "overview.html",
        caveats=results.caveats,
        notes=results.notices,
        table=study_sections.overview(results),
        left_out=study_sections.left_out(results),
        of_all=[
            *study_sections.corrections_section(results),
            *richness.richness_section(results),
            *next_sites.next_sites_section(results),
        ],
        sources=list(sources_section(results.study, results.inputs)),
    )
    write_text(results.folder / SHAREABLE, shareable_report(results))
    shown = fingerprint(results.folder / RESULTS_FILE)
    storage.save(View(basis, names, overview, shown), folder / "view")


def save_audit(audit: Audit, basis: dict[str, str]) -> None:
    folder = _emptied(audit.report.parent, "audit")
    for number, (name, findings) in enumerate(audit.findings.items()):
        content = html("species.html", sections=(), findings=findings)
        storage.save(SpeciesView(wording.of_audit({name: findings}), content), folder / str(number))
    overview = html(
        "overview.html", notes=audit.notices, table=study_sections.audit_overview(audit.findings)
    )
    storage.save(View(basis, tuple(audit.findings), overview), folder / "view")


def _emptied(root: Path, kind: str) -> Path:
    folder = root / APP_FOLDER / kind
    for old in folder.glob("*"):
        old.unlink()
    return folder


def _without_maps(section: Section) -> Section | None:
    """The interactive map shows those. A section that only introduces them goes with them."""
    plots = [figure for figure in section.figures if not isinstance(figure, Map)]
    has_more = (
        plots
        or section.tables
        or section.panels
        or section.grids
        or section.more
        or not section.figures
    )
    return replace(section, figures=plots) if has_more else None


def _scene(results: FinishedRun, name: str) -> Scene:
    modelled = results.modelled[name]
    own_overlays = through_time(results, name, list(_overlays(results, name)))
    overlays = tuple(
        replace(overlay, source=results.name_of(str(overlay.source)))
        for overlay in (*own_overlays, *_of_all_species(results))
    )
    sample = results.inputs.sample
    own = sample[(sample.species == results.inputs.species.index(name)) & sample.present]
    dots = [Dots("Records", own.place, WHITE)] if own.has_places else []
    if plan := results.site_plan:
        places = next_sites.sites_of(plan).select("longitude", "latitude").to_numpy()
        dots.append(Dots("Sites to survey next", places, 1))
    return Scene(
        overlays,
        tuple(dots),
        tuple(modelled.reach.area.outlines()) if modelled.reach else (),
    )


def _overlays(results: FinishedRun, name: str) -> Iterator[Overlay]:
    modelled, rule = results.modelled[name], results.study.threshold.rule
    final, atlas = modelled.final_model, species_maps.Atlas(results, name)

    def classed(title: str, path: Any, classes: Any, note: str = "") -> Overlay:
        return Overlay(title, str(path), "classes", classes=classes, note=note)

    for scenario, projected in results.maps.get(name, {}).items():
        files, when = projected.files, "today" if scenario == CURRENT else scenario
        is_transfer = results.is_transfer(scenario, name)
        for model in sorted(files.suitability, key=lambda model: model != final):
            which = "" if model == final else f" ({wording.title_of(model)})"
            words = SCALE_WORDS[modelled.fit.scales[model]]
            yield Overlay(
                f"{words.label}, {when}{which}",
                files.suitability[model],
                limits=atlas.limits if model == final else _limits_of(results, name, model),
                threshold=modelled.fit.thresholds[model].get(rule),
                note=words.meaning,
                reach=None if is_transfer else modelled.reach,
                states_area=not modelled.fails_null_test,
                other_model="" if model == final else model,
            )
        for (model, cut), path in files.presence.items():
            details = [] if model == final else [wording.title_of(model)]
            if cut != rule:
                details.append(f"threshold {cut}")
            if model == final or cut != rule:
                which = f" ({', '.join(details)})" if details else ""
                yield classed(f"Suitable or not, {when}{which}", path, species_maps.PRESENCE)
        if files.ranges:
            note = ranges.of_range(results, name) if scenario == CURRENT else ""
            yield classed(f"Range, {when}", files.ranges[final], species_maps.RANGE, note)
        if projected.corrected:
            note = (
                "" if modelled.fails_null_test else f"{ranges.km2(projected.corrected[1])} remain."
            )
            title = f"Without overprediction, {when}"
            yield classed(title, projected.corrected[0], species_maps.PRESENCE, note)
        if projected.change_map:
            yield classed(f"Range change, {when}", projected.change_map, CHANGE)
        if files.novel:
            yield classed(f"Extrapolation, {when}", files.novel, _NOVEL)
        for path, drawn in zip(files.extras.values(), atlas.extras(projected), strict=True):
            title = f"{drawn.label}, {when}"
            yield Overlay(
                title, path, drawn.palette, drawn.limits, drawn.classes, note=drawn.caption
            )
        if scenario == CURRENT:  # before the single futures, which may be hundreds
            yield from _pooled_overlays(
                results.outlooks.get(name, Outlook()), modelled.scale, atlas.limits
            )


def _limits_of(results: FinishedRun, name: str, model: str) -> tuple[float, float]:
    paths = (one.files.suitability.get(model) for one in results.maps[name].values())
    return suitability_limits([(Path(path), None) for path in paths if path])


def _of_all_species(results: FinishedRun) -> Iterator[Overlay]:
    for one in results.communities:
        for measure, style in richness.STYLES.items():
            if path := one.maps.get(measure):
                title = f"{MEASURES[measure].capitalize()}, {richness.title_of(one)}"
                yield Overlay(title, str(path), note=richness.meaning_of(one, measure), **style)
    if plan := results.site_plan:
        source = str(plan.files["priority"])
        yield Overlay("Priority for surveys", source, "heat", (0.0, 1.0), note=next_sites.PRIORITY)


def _pooled_overlays(
    outlook: Outlook, scale: Scale, limits: tuple[float, float]
) -> Iterator[Overlay]:
    pools = {
        f"{pathway_title(key.pathway)}, {key.period}": one for key, one in outlook.consensus.items()
    }
    for pathway, pool in outlook.refugia.items():
        pools["all pathways" if pathway == ALL_PATHWAYS else pathway_title(pathway)] = pool
    titles = {
        "suitability": f"Mean {SCALE_WORDS[scale].noun}",
        "spread": "Spread between climate models",
        "change": "Consensus on range change",
        "novel": "Extrapolation in half or more",
        "refugia": "Refugia",
    }
    for when, pool in pools.items():
        for kind, path in pool.maps.items():
            if kind == "spread" and len(pool.scenarios) == 1:  # a map of zeros, not of agreement
                continue
            caption, style = POOLED[kind]
            title = titles.get(kind, f"Agreement on {kind}")
            yield Overlay(
                f"{title}, {when}",
                str(path),
                style.get("palette", "heat"),
                limits if kind == "suitability" else style.get("limits"),
                style.get("classes", ()),
                note=f"{caption}.",
            )
    if outlook.unplaced:
        yield Overlay("Spread between scenarios", str(outlook.unplaced.maps["spread"]), "heat")
