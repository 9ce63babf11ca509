"""Which records were used, and how."""

from collections import Counter
from importlib.metadata import version

from nichecraft.phrases import counted, in_words
from nichecraft.records import REASONS, flagged
from nichecraft.records.citation import gbif_origin
from nichecraft.records.table import FLAGS
from nichecraft.report.methods.run import Phrase, Run, figure, sentences, series, span

_AUDITED = {
    "sample_size": "sample size",
    "position": "positional uncertainty",
    "bias": "sampling bias",
}
POSITIONS = {
    "none": Phrase("were taken as stated, as too few were precise for the method asked for"),
    "drop": Phrase("were left out of training"),
    "likelihood": Phrase(
        "were handled by nichecraft's own, unpublished radius likelihood. In it, the likelihood "
        "of a presence is the density of a smooth Maxent model averaged over its disc of "
        "uncertainty, and the presence is then shared among the cells of that disc by the fitted "
        "chance that it was made in each"
    ),
    "weights": Phrase(
        "were weighted by the square of half a cell over their radius, which is nichecraft's own "
        "rule"
    ),
    "covariate": Phrase(
        "were allowed for by adding the class of radius as a predictor, held at the most precise "
        "class for prediction",
        ("Moudrý and Šímová 2012",),
    ),
    "nearest_geographic": Phrase(
        "were each moved, if a presence, to the cell within their radius that lay nearest the "
        "centroid of the precise presences",
        ("Smith et al. 2023",),
    ),
    "nearest_environmental": Phrase(
        "were each moved, if a presence, to the cell within their radius that was most like the "
        "precise presences' mean on three principal components",
        ("Smith et al. 2023",),
    ),
    "calibration": Phrase(
        "were corrected by nichecraft's own form of regression calibration, in which precise "
        "presences are displaced to learn a linear regression of true on recorded conditions, and "
        "imprecise presences take its predictions"
    ),
    "relocation": Phrase(
        "were each moved, if a presence, to the nearest cell of a supplied habitat map within "
        "their radius, where there was one",
        ("Zhang et al. 2018",),
    ),
}


def software(run: Run) -> str:
    return f"nichecraft {version('nichecraft')}, with seed {run.study.seed}"


def species(run: Run) -> str:
    text = f"We modelled {run.who} in {software(run)}."
    if left_out := len(run.results.species) - len(run.species):
        text += f" Another {left_out:,} species could not be modelled."
    # The citation of a download leads to its records.
    if not run.hides_places and (origin := gbif_origin(run.study.records)):
        text += f" The records came from {origin.source}."
    return text


def filters(run: Run) -> str:
    chosen, limits = run.study.filters, []
    if chosen.first_year is not None:
        limits.append(f"from {chosen.first_year} or later")
    if chosen.last_year is not None:
        limits.append(f"from {chosen.last_year} or earlier")
    if chosen.months:
        limits.append(f"from month {_either(chosen.months)} of the year")
    if chosen.require_uncertainty:
        limits.append("with a stated uncertainty")
    if chosen.max_uncertainty_m:
        limits.append(f"with no stated uncertainty over {chosen.max_uncertainty_m:,.10g} m")
    if chosen.basis:
        limits.append(f"whose basis was {_either(chosen.basis)}")
    for verb, columns in (("was", chosen.where), ("was not", chosen.exclude)):
        for column, values in columns.items():
            # A filter on a locality would give away what the report hides.
            shown = "among chosen values" if run.hides_places else _either(values)
            limits.append(f"whose {column} {verb} {shown}")
    return f"We selected records {in_words(limits)}." if limits else ""


def _either(values: tuple[object, ...]) -> str:
    return " or ".join(map(str, values))


def coordinate_tests(run: Run) -> str:
    tests = [REASONS[one.test] for one in run.inputs.cleaning if one.flagged is not None]
    if not tests:
        return ""
    return (
        f"Tests modelled on CoordinateCleaner's {run.cite('Zizka et al. 2019')} looked for "
        f"records {series(tests)}."
    )


def outlier_tests(run: Run) -> str:
    votes = run.inputs.votes
    if votes is None or not (votes >= 0).any():
        return ""
    return (
        "Presences in outlying environments were sought by a majority vote of outlier tests "
        f"{run.cite('Chapman 2005', 'Liu et al. 2018')}."
    )


def fates(run: Run) -> str:
    records, names = run.inputs.records, len(run.inputs.species)
    supplied = counted(len(records), "record") + (f" of {names:,} species" if names > 1 else "")
    if run.hides_places:  # a reason or a flag can name a landmark, such as a zoo
        return f"Of {supplied}, {len(records.kept):,} were kept."
    text = f"All {supplied} were kept."
    if aside := [f"{count:,} {REASONS[reason]}" for reason, count in records.counts().items()]:
        text = (
            f"Of {supplied}, {len(records.kept):,} were kept, after setting aside {series(aside)}."
        )
    flags = records.kept["flags"].drop_nulls()
    if len(flags):
        counts = Counter[str]()
        for together, count in flags.value_counts().sort("flags").iter_rows():
            counts.update(dict.fromkeys(together.split(";"), count))
        kinds = series(f"{count:,} {FLAGS[flag]}" for flag, count in counts.most_common())
        several = ", some with several flags" if counts.total() > len(flags) else ""
        text += f" Flagged records were kept, {len(flags):,} in all{several}: {kinds}."
    if spared := int(records.kept["row"].is_in(run.inputs.review.keep).sum()):
        text += f" We exempted {counted(spared, 'record')} from the filters and tests by hand."
    return text


def moved(run: Run) -> str:
    if not run.inputs.records.kept.select(flagged("moved_to_cell").any()).item():
        return ""
    return "A record on an empty cell was moved no further than its own radius, or one cell."


def sample_size(run: Run) -> str:
    kinds = zip(run.have_absences(), map(run.results.has_histories, run.species), strict=True)
    return run.each(kinds, lambda part, kind: _sample_size(part, *kind))


def _sample_size(run: Run, has_absences: bool, has_histories: bool) -> str:
    found = [run.results.species[name] for name in run.species]
    each = " per species" if len(found) > 1 else ""
    records, sites = span(one.records for one in found), span(one.presences for one in found)
    if not has_absences and run.inputs.variables.periods:
        return (
            f"there were {records} presence records{each}, in {sites} occupied {run.site}s, each "
            "of which counted once for every period in which it had a record"
        )
    if not has_absences:
        return (
            f"there were {records} presence records{each}, which counted once in each of {sites} "
            f"occupied {run.site}s"
        )
    if has_histories:
        return (
            f"there were {records} such units with a detection{each}, in {sites} {run.site}s, and "
            f"{span(one.absences for one in found)} without"
        )
    prevalence = span(
        (one.records / (one.records + one.absences) for one in found), "{:.2f}".format
    )
    return (
        f"there were {records} presences{each}, in {sites} {run.site}s, and "
        f"{span(one.absences for one in found)} true absences (prevalence {prevalence})"
    )


def audit_topics(run: Run) -> str:
    findings = (run.results.species[name].findings for name in run.species)
    checked = ({one.topic for one in found if one.ran} for found in findings)
    titles = (in_words(_AUDITED[one] for one in _AUDITED if one in topics) for topics in checked)
    return run.each((one or None for one in titles), _audited)


def _audited(run: Run, topics: str) -> str:
    return f"the records were audited for {topics} {run.cite('Moudrý et al. 2024')}"


def thinning(run: Run) -> str:
    if not (thinned := run.where("thinning" in one.fit.learned for one in run)):
        return ""
    return thinned.say(_thinning(thinned))


def _thinning(run: Run) -> str:
    rule = run.study.thinning.or_usual(has_cells=bool(run.inputs.predictors)).chosen
    thinned = [one.fit.learned["thinning"] for one in run]
    value = span(one["value"] for one in thinned)
    kept = span(
        next(trial["kept"] for trial in one["trials"] if trial["value"] == one["value"])
        for one in thinned
    )
    # A distance in cells gives their width, and so the latitude.
    is_withheld = run.hides_places and rule.unit == "km"
    how = rule.filled("by distance" if is_withheld else rule.wording(), run.cite, value=value)
    clause = f"presences were thinned {how}, which left {kept} for the final fit"
    if is_withheld or all(len(one["trials"]) == 1 for one in thinned):
        return clause
    tried = sorted({trial["value"] for one in thinned for trial in one["trials"]})
    return f"{clause}. {rule.how_chosen(in_words(map(figure, tried)))}"


def position(run: Run) -> str:
    if run.study.position.method == "none":
        return "Positional uncertainty was not allowed for in training."
    if not any("position" in one.fit.learned for one in run):
        return ""
    return sentences(
        "A record was imprecise if its radius of uncertainty, as stated or as inferred from its "
        f"rounding or age, exceeded half a cell {run.cite('Moudrý et al. 2024')}.",
        run.each((one.fit.learned.get("position") for one in run), _position),
    )


def _position(run: Run, method: str) -> str:
    count = span(one.fit.learned["imprecise"] for one in run)
    return f"the imprecise training records ({count}) {run.cited(POSITIONS[method])}"
