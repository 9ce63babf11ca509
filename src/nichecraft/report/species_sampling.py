"""The section of a species' chapter on background and sampling effort."""

from collections.abc import Iterator
from dataclasses import replace

from nichecraft.figures.scales import number
from nichecraft.messages import joined
from nichecraft.phrases import counted
from nichecraft.report import wording
from nichecraft.report.parts import Figures, Section, Table, as_score
from nichecraft.report.species_maps import Atlas
from nichecraft.report.species_scores import score_table
from nichecraft.results.finished import FinishedRun
from nichecraft.sampling.bias import BiasMethod
from nichecraft.stages.analysis import Modelled


def correction_of(modelled: Modelled) -> str:
    title = BiasMethod.called(modelled.correction.method).title
    return joined([f"Correction for uneven effort: {title}.", modelled.correction.reason])


def effort_section(results: FinishedRun, name: str, atlas: Atlas) -> Section:
    modelled = results.modelled[name]
    text = [correction_of(modelled)]
    if modelled.setup.area:
        text.append(f"Calibration area: {modelled.setup.area.description}.")
    if modelled.setup.group:
        text.append(
            f"The target group ({modelled.setup.group}) shows where people looked. It was recorded "
            f"in {counted(modelled.setup.group_sites, wording.site_noun(results.inputs))}. "
            "A broad habitat that the whole group shares cannot be told from effort, and is "
            "corrected away with it."
        )
    if modelled.setup.group and results.inputs.counted:
        text.append(_of_counts(results))
    if (share := modelled.setup.group_share) < 1:
        text.append(f"It is so large that an even sample was used: {share:.0%} of its records.")
    if modelled.setup.group_was_capped:
        text.append(
            "One species made up over a third of the group. It was thinned there, so that its "
            "habitat does not pass for effort."
        )
    tables, figures = [], []
    if modelled.fit.effort:
        figures.append(replace(modelled.fit.effort, name="effort"))
    if modelled.checks.uncorrected:
        limits = atlas.limits if modelled.scale == "suitability" else (0.0, 1.0)
        figures.append(replace(modelled.checks.uncorrected, limits=limits, name="uncorrected"))
    if uncorrected := modelled.checks.without.get("correction"):
        caption = (
            "Both are scored on the same held-out rows. Only an independent survey can show "
            "which map is truer."
        )
        if "other_members" in modelled.checks.without:
            caption += " Both are of the default's Maxent member alone."
        elif "joint_species" in modelled.fit.details[modelled.final_model]:
            caption += " The uncorrected model also goes without the joint model."
        if "survey" in modelled.checks.without:
            caption += " Both go without the fitted survey."
        corrected = modelled.checks.beside_uncorrected(modelled.scores)
        tables.append(score_table({"Corrected": corrected, "Uncorrected": uncorrected}, caption, 0))
    text.append(joined(_learned(results, name)))
    return Section(
        "Background and sampling effort",
        text,
        tables,
        figures,
        more=list(_learned_tables(results, modelled)),
    )


def _of_counts(results: FinishedRun) -> str:
    request = results.inputs.counted[0].request
    how = request.described(results.study.report.hide_places) if request else "counted by pixel"
    text = f"Its records were {how}. Counts name no observers, and include imprecise records."
    return f"{text} Cite: {request.citation}" if request else text


def _learned(results: FinishedRun, name: str) -> Iterator[str]:
    modelled = results.modelled[name]
    learned, sampler = modelled.fit.learned, results.study.sampling.chosen
    kind = "absences" if results.species[name].absences else sampler.points
    yield f"The final model was fitted against {modelled.fit.background_rows:,} {kind}."
    if bandwidth := learned.get("bandwidth_km"):
        yield f"Effort was smoothed with a bandwidth of {number(bandwidth)} km."
    if thinning := learned.get("thinning"):
        kept = counted(
            len(modelled.fit.thinned if modelled.fit.thinned is not None else ()), "record"
        )
        yield f"Thinning at {number(thinning['value'])} {thinning['unit']} kept {kept}."
    if learned.get("position"):
        imprecise = counted(learned["imprecise"], "imprecise record")
        yield f"The methods, below, say what was done with {imprecise}."
    yield from (learned.get(key, "") for key in ("position_note", "advice", "warning"))
    yield learned.get("thinning", {}).get("warning", "")


def _learned_tables(results: FinishedRun, modelled: Modelled) -> Iterator[Table]:
    if observers := modelled.fit.learned.get("main_observers"):
        names = results.inputs.observers if results.study.report.observer_names else {}
        rows = []
        for one in observers:
            number = f"observer {one['id'] + 1}" if one["id"] >= 0 else "unnamed"
            rows.append([names.get(one["id"], number), Figures(f"{one['share']:.0%}")])
        caption = "The observers who count most for this species"
        yield Table(["Observer", "Share of the effort"], rows, caption)
    if thinning := modelled.fit.learned.get("thinning"):
        rows = [
            [one["value"], one["kept"], as_score(one["morans_i"])] for one in thinning["trials"]
        ]
        header = [f"Thinned at, {thinning['unit']}", "Presences kept", "Moran's I"]
        yield Table(header, rows, "The thinnings that were compared")
