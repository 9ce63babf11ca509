"""What presences were compared with in training, and how sampling effort was corrected."""

from nichecraft.fitting.corrections import THINNING
from nichecraft.report.methods.run import Run, among, as_percent, sentences, series, span
from nichecraft.sampling.bias import BiasMethod
from nichecraft.stages.prepare.groups import AMPLE_RECORDS


def area_drawn(run: Run) -> str:
    if not (drawn := run.where(one.setup.area for one in run)):
        return ""
    method = run.study.area.chosen
    description = among(one.setup.area.description for one in drawn if one.setup.area)
    if method.of_several and len(drawn.species) > 1:
        description = method.of_several
    how = method.described(run.cite, description=description)
    return drawn.say(f"the calibration area {run.cite('Barve et al. 2011')} was {how}")


def target_group(run: Run) -> str:
    if not (grouped := run.where(one.setup.group for one in run)):
        return ""
    source = f"the study's records of {among(one.setup.group for one in grouped)}"
    if run.study.target_group:
        source = f"the records in {run.study.target_group.name}"
    if run.inputs.counted:
        source = _counts(grouped)
    sites = span(one.setup.group_sites for one in grouped)
    text = grouped.say(
        f"the target group, which shows where people recorded, was {source}, in {sites} "
        f"{run.site}s counting the species' own"
    )
    if run.inputs.counted:
        dealt = "shared among its cells"
        if not run.inputs.predictors:
            dealt = "given the predictor values of the nearest background point"
        text += (
            f" Each pixel's count was {dealt}, and the counts of the {run.site}s were capped at "
            "their 95th percentile, so that no hotspot outweighs its region."
        )
        if not run.inputs.predictors and any("site_share" in one.fit.learned for one in grouped):
            text += " The species' own sites made up a fifth of the smoothed background."
    if sampled := grouped.where(one.setup.group_share < 1 for one in grouped):
        text += " " + sampled.say(
            f"a systematic sample of at least {AMPLE_RECORDS:,} of the group's records was used"
        )
    if capped := grouped.where(one.setup.group_was_capped for one in grouped):
        text += " " + capped.say(
            "a species that made up over a third of the group was thinned in it, so that its "
            "habitat would not pass for effort"
        )
    return text


def _counts(run: Run) -> str:
    assert run.study.target_group
    if not (request := run.inputs.counted[0].request):
        return f"the records counted by pixel in {run.study.target_group.name}"
    work = f"GBIF.org {request.date[:4]}"
    cited = run.cite.within("{cite}", (work,), {work: request.citation})
    groups = among(one.setup.group for one in run)
    return f"the records of {groups}, {request.described(run.hides_places)} {cited}"


def points(run: Run) -> str:
    sources = (
        None if has_absences else _source(run, one.correction.method)
        for one, has_absences in zip(run, run.have_absences(), strict=True)
    )
    return run.each(sources, _points)


def _source(run: Run, correction: str) -> str:
    method = BiasMethod.called(correction)
    if not method.draws_candidates or not (run.study.background or run.inputs.predictors):
        return f"the target group's {run.site}s"
    if not run.study.background:
        return "the calibration area"
    if method.draws_group_sites:
        return f"{run.study.background.name} and the target group's {run.site}s"
    return run.study.background.name


def _points(run: Run, source: str) -> str:
    sampler, count = run.study.sampling.chosen, span(one.fit.background_rows for one in run)
    # A setting that was left to the sampler has the values that it settled on.
    settled = {
        name: span(one.fit.learned[name] for one in run)
        for name in sampler.reads
        if all(name in one.fit.learned for one in run)
    }
    points = sampler.described(run.cite, source=source, **settled)
    return f"presences were contrasted with {count} {points}"


def correction(run: Run) -> str:
    """Nothing for a species whose absences, thinning or sampler stand in for a correction."""
    if run.study.sampling.chosen.replaces_correction:
        return ""
    methods = (
        None if has_absences or "thinning" in one.fit.learned else one.correction.method
        for one, has_absences in zip(run, run.have_absences(), strict=True)
    )
    return run.each(methods, _correction)


def _correction(run: Run, name: str) -> str:
    method = BiasMethod.called(name)(run.study.bias)
    if not method.corrects:
        return "we made no correction for uneven sampling effort"
    return f"uneven sampling effort was corrected by {method.described(run.cite, site=run.site)}"


def smoothing(run: Run) -> str:
    if not (smoothed := run.where("bandwidth_km" in one.fit.learned for one in run)):
        return ""
    compared = (one.correction.comparison for one in smoothed)
    widths = (run.study.bias.bandwidth_km or (one and one.bandwidth_km) for one in compared)
    return smoothed.each(map(bool, widths), _smoothing)


def _smoothing(run: Run, is_given: bool) -> str:
    clause = (
        "effort was smoothed by a Gaussian kernel with a standard deviation of "
        f"{span(one.fit.learned['bandwidth_km'] for one in run)} km"
    )
    if run.hides_places and not is_given:  # it may be a cell's width, which gives the latitude
        clause = "effort was smoothed by a Gaussian kernel, whose width is withheld"
    own = []
    if not is_given:
        own.append(
            "that width follows from how far observers ranged, or else from Scott's rule, and is "
            "at least the spacing of the background"
        )
    if any(shares := [round(one.fit.learned["site_share"], 2) for one in run]):
        own.append(f"{span(shares, as_percent)} of effort stays in the recorded {run.site}s")
    if run.study.bias.edge_correction:
        own.append("no effort is lost over coasts and other edges")
    if all(BiasMethod.called(one.correction.method).draws_group_sites for one in run):
        own.append(
            f"a {run.site}'s weight levels off as its effort rises, because a presence counts once"
        )
    return f"{clause}. These details are nichecraft's own: {series(own)}" if own else clause


def corrections_compared(run: Run) -> str:
    compared = [one.correction.comparison for one in run]
    if not any(compared):
        return ""
    names = dict.fromkeys(name for one in compared if one for name in one.auc)
    options = "; ".join(
        name if name == THINNING else BiasMethod.called(name)(run.study.bias).in_brief(run.cite)
        for name in names
    )
    outcomes = {
        True: "the best on one half of the survey was chosen, with any bandwidth, and only the "
        "other half was used for scoring",
        False: "the comparison played no part in the choice",
    }
    has_chosen = (bool(one.chosen) if one else None for one in compared)
    return sentences(
        f"We compared these treatments of sampling effort, where the records allowed: {options}.",
        run.each(has_chosen, lambda _, chose: outcomes[chose]),
    )
