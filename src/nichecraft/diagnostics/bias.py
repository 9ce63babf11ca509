"""Whether effort was uneven, whether that bends the map, and which correction fits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nichecraft.arrays import Ints
from nichecraft.diagnostics.effort import Access, EffortClues
from nichecraft.diagnostics.environment import conditions_plot, covered, density, enfa, schoeners_d
from nichecraft.diagnostics.finding import (
    NOTHING,
    REVIEW,
    Check,
    Finding,
    Level,
    graded,
    length,
    percent,
)
from nichecraft.diagnostics.subject import AuditCase
from nichecraft.errors import listing
from nichecraft.figures import Plot, Series
from nichecraft.geo.neighbours import nearest_other
from nichecraft.messages import Message, joined
from nichecraft.positions.space import at_random
from nichecraft.predictors.titles import named
from nichecraft.sample import Sample
from nichecraft.sampling.bias import BiasMethod

EFFORT = Check("bias", "effort", f"{REVIEW}; Phillips et al. 2009")
CLUSTERING = Check("bias", "clustering", "Clark and Evans 1954")
ENVIRONMENT = Check("bias", "environment", "Hirzel et al. 2002; Broennimann et al. 2012")
ACCESS = Check("bias", "accessibility", "Zizka et al. 2021")
CORRECTION = Check("bias", "correction")

# The fall in rank correlation at which uneven effort is a caution, and a problem if uncorrected.
MAP_CHANGE = (0.08, 0.25)
_CLUSTERED, _APART = 0.7, 0.8
_RANDOM_SETS, _MOST_NEIGHBOURS = 19, 1000
_LARGE_RANDOM_SETS, _LARGE_SET = 4, 500
_AMBIGUOUS = "One species' records cannot tell uneven effort from its own preferences."
_GIVE_ACCESS = Message("give_access", "Layers of roads or towns would help: `audit.access=FILE`.")
_GET_GROUP = Message(
    "get_group",
    "GBIF can show where people looked, and needs no account: use `gbif.for=RECORDS`. What it "
    "fetches, or your own records of similar species, can serve as `target_group=FILE`.",
)


def bias_findings(case: AuditCase, effort: EffortClues) -> Iterator[Finding]:
    evidence = case.evidence
    if evidence.has_absences:
        yield EFFORT.found(
            "ok",
            "Presences and absences come from the same visits, so uneven effort does not pass "
            "for preference. Conditions that were never surveyed remain unknown.",
            "Trust the map only where it is not marked as novel.",
        )
        return
    if (
        not evidence.grid
        and effort.from_group
        and _is_the_group(evidence.background, evidence.group)
    ):
        yield EFFORT.not_run(
            "the target group serves as background, which allows for effort, but nothing "
            "describes the whole area to measure that effort against",
            Message(
                "describe_area",
                "Give random background rows (`background=FILE`), or rasters (`predictors=PATH`).",
            ),
        )
        return
    verdict = _effort(case, effort)
    yield verdict
    # Patterns that do not move the map are no cause for concern, however plain they are.
    cap: Level = "ok" if verdict.level == "ok" else "caution"
    clustering, environment = _clustering(case, effort, cap), _environment(case, effort, cap)
    yield clustering
    yield environment
    if effort.access:
        yield _accessibility(effort.access, cap)
    if effort.is_known:
        geographic = bool(clustering.values.get("high", True))
        yield _correction(case, effort, geographic, cap)


def _is_the_group(background: Sample, group: Sample) -> bool:
    return bool(np.isin(background.site, group.site).all())


def _lacking_group(case: AuditCase) -> str:
    """How to get a target group; or, if there is one, why it does not serve."""
    if why := case.subject.why_no_group:
        return Message("group_unused", "No target group could be used: {why}.", why=why)
    return _GET_GROUP


def _effort(case: AuditCase, effort: EffortClues) -> Finding:
    if not effort.is_known and (why := case.subject.why_no_group):
        unknown = Message(
            "effort_unknown",
            "{why}, and there is no access layer to show where people looked. The map and its "
            "scores may partly reflect effort",
            why=why,
        )
        return EFFORT.not_run(unknown, _GIVE_ACCESS)
    if not effort.is_known:
        return EFFORT.not_run(
            "there is no target group or access layer to show where people looked, so the map "
            "and its scores may partly reflect effort",
            joined([_GET_GROUP, _GIVE_ACCESS]),
        )
    plain = case.sketch(case.some_sites)
    corrected = case.sketch(case.some_sites, effort.background(case))
    agreement, method = case.agreement(plain, corrected), case.subject.correction
    level = graded(1 - agreement, MAP_CHANGE[0], MAP_CHANGE[1] if method == "none" else np.inf)
    advice = _effort_advice(case, effort, level)
    if effort.access is None:
        advice = joined([advice, "What makes effort uneven was not checked.", _GIVE_ACCESS])
    verdict = "greatly changes" if 1 - agreement >= MAP_CHANGE[1] else "changes"
    return EFFORT.found(
        level,
        f"Uneven effort, as {'the target group' if effort.from_group else 'access'} shows it, "
        f"{'hardly changes' if level == 'ok' else verdict} the map: simple models with and "
        f"without it have a rank correlation of {agreement:.2f}.",
        advice,
        case.ranks_plot(plain, corrected, "uncorrected", "allowing for effort"),
        agreement=agreement,
    )


def _effort_advice(case: AuditCase, effort: EffortClues, level: Level) -> str:
    method, substitute = case.subject.correction, case.subject.substitute
    title = BiasMethod.called(method).title
    if level == "ok" and method == "none":
        return "No correction is needed."
    if level == "ok":
        return Message(
            "little_to_correct",
            "The correction, by {title}, has little to do; `bias.method=none` would serve too.",
            title=title,
        )
    if method != "none":
        return Message(
            "corrected",
            "It is corrected, by {title}. Compare with the uncorrected map: `bias.method=none`.",
            title=title,
        )
    if not effort.from_group:
        remedy = _lacking_group(case)
    elif substitute:
        remedy = Message("compare", "Compare it with one: `bias.method=auto`, without that.")
    else:
        remedy = Message("correct", "Correct it: `bias.method=auto`.")
    if not substitute:
        return remedy
    return Message(
        "substitute",
        "The study uses {it} in place of a correction. {remedy}",
        it=substitute,
        remedy=remedy,
    )


def _random_sets(
    area: Sample, size: int, rng: np.random.Generator, repeats: bool
) -> Iterator[Ints]:
    """Large sets differ so little that a few show what chance can do."""
    chance = area.weight / area.weight.sum()
    count = _RANDOM_SETS if size < _LARGE_SET else _LARGE_RANDOM_SETS
    return (rng.choice(len(area), size, repeats, chance) for _ in range(count))


def _described(
    check: Check, case: AuditCase, effort: EffortClues, high: bool, cap: Level, message: str
) -> Finding:
    """A finding on the pattern of the visits, which says what that pattern cannot show."""
    if effort.from_group:
        raised = high and cap != "ok"
        advice = "See which correction fits, below." if raised else NOTHING
        return check.found(cap if high else "ok", message, advice)
    if effort.is_known:
        return check.found(cap, f"{message} {_AMBIGUOUS}", "The access layers give the verdict.")
    advice = "Do not thin or correct on this alone."
    if not case.subject.why_no_group:
        advice = Message(
            "needs_group",
            "Do not thin or correct on this alone. Give records of similar species as "
            "`target_group=FILE`.",
        )
    return check.found("caution", f"{message} {_AMBIGUOUS}", advice)


def _clustering(case: AuditCase, effort: EffortClues, cap: Level) -> Finding:
    if not (effort.visits.has_places and case.available.has_places):
        return CLUSTERING.not_run("the table has no coordinates", "Add longitude and latitude.")
    # With few cells to choose from, any large set fills them all and looks even.
    area, rng = case.evidence.background, case.rng("clustering")
    visits = effort.visits.one_per_site()
    visits = at_random(visits, min(_MOST_NEIGHBOURS, max(len(area) // 4, 2), len(area)), rng)
    observed = nearest_other(visits.centre)
    random = [
        nearest_other(area.centre[rows]) for rows in _random_sets(area, len(visits), rng, False)
    ]
    means = np.array([distances.mean() for distances in random])
    index = float(observed.mean() / means.mean())
    high = bool(index < _CLUSTERED and observed.mean() < means.min())
    degree = "somewhat" if observed.mean() < 0.9 * means.min() else "not"
    shares = np.linspace(0, 1, 41)
    series = tuple(
        Series("line", np.quantile(distances, shares) / 1000, shares, label)
        for distances, label in ((observed, "recorded"), (np.concatenate(random), "at random"))
    )
    message = (
        f"{_whose(effort)} are {'strongly' if high else degree} clustered: neighbours are "
        f"{percent(index)} as far apart as random places in the area."
    )
    return replace(
        _described(CLUSTERING, case, effort, high, cap, message),
        values={"index": index, "high": high},
        figure=Plot("Distance to the nearest other site", "Distance (km)", "Share", series),
    )


def _whose(effort: EffortClues) -> str:
    return "The target group's records" if effort.from_group else "The species' sites"


def _environment(case: AuditCase, effort: EffortClues, cap: Level) -> Finding:
    space, visits = case.space, effort.visits
    if not len(space.variances):
        return ENVIRONMENT.not_run("no continuous predictor varies", "Add one, such as rainfall.")
    scores, area = space.scores(visits.X), space.scores(case.available.X)
    everywhere = density(area, area, case.available.weight)
    overlap = schoeners_d(density(scores, area), everywhere)
    high = overlap < _APART and all(
        overlap < schoeners_d(density(area[rows], area), everywhere)
        for rows in _random_sets(case.available, len(visits), case.rng("overlap"), True)
    )
    shift, ratios = enfa(space.standardised(visits.X), space.standardised(case.available.X))
    coverage = float(np.average(covered(scores, area), weights=case.available.weight))
    names, chief = case.evidence.variables.names, np.abs(shift).argmax()
    lean = f"{'high' if shift[chief] > 0 else 'low'} {named(names[space.columns[chief]])}"
    message = (
        f"{_whose(effort)} overlap the area's conditions by {percent(overlap)} and reach "
        f"{percent(coverage)} of them"
        + (f", leaning to {lean}." if abs(shift[chief]) > 0.2 else ".")
    )
    enough = len(visits) > len(shift) and len(ratios)
    return replace(
        _described(ENVIRONMENT, case, effort, high, cap, message),
        values={
            "overlap": overlap,
            "coverage": coverage,
            "marginality": np.linalg.norm(shift) / 1.96,
            "specialisation": ratios[:3] if enough else None,
            "high": high,
        },
        figure=conditions_plot(case, visits, "target group" if effort.from_group else "sites"),
    )


def _accessibility(access: Access, cap: Level) -> Finding:
    phrases, series, halving = [], [], {}
    for factor, rate, at in zip(access.factors, access.rates, access.at_area.T, strict=True):
        steps = np.quantile(at, np.linspace(0, 0.95, 20))
        if rate * np.ptp(steps) < np.log(1.25):
            phrases.append(f"hardly depends on {factor.name}")
        elif factor.is_distance:
            halving[factor.name] = np.log(2) / rate
            phrases.append(f"halves every {length(1000 * np.log(2) / rate)} from {factor.name}")
        else:
            phrases.append(f"is {10**rate:.1f} times as high with ten times the population")
        relative = np.exp(-rate * (steps - steps[0]))
        series.append(Series("line", np.linspace(0, 95, 20), relative, factor.name))
    matters = np.ptp(np.quantile(access.log_effort(), [0.05, 0.95])) >= np.log(2)
    return ACCESS.found(
        cap if matters else "ok",
        f"The rate of recording {listing(phrases)}.",
        "Survey remote places first." if matters and cap != "ok" else NOTHING,
        Plot("Effort by remoteness", "Percentile of the area", "Relative effort", tuple(series)),
        rates=dict(zip((factor.name for factor in access.factors), access.rates, strict=True)),
        halving_km=halving,
    )


def _correction(case: AuditCase, effort: EffortClues, geographic: bool, cap: Level) -> Finding:
    """The review's table. Effort counts as environmentally biased if it changes the map."""
    environmental = cap != "ok"
    group = "a target group"
    if effort.from_group:
        group = Message("use_group", "a target group (`bias.method=auto`)")
    if not environmental:
        remedy = "no correction"
        advice = "Do not thin the records: that would cost information and repair nothing."
    elif geographic:
        remedy = "more surveys or, failing that, a target group"
        advice = Message(
            "prefer_group",
            "Prefer {group} to thinning by distance (`thinning.method=moran`).",
            group=group,
        )
    else:
        remedy = "surveying the gaps or, failing that, thinning in environmental space"
        advice = Message(
            "group_first",
            "Try {group} first, and compare it with `thinning.method=environment`.",
            group=group,
        )
    if environmental and (case.is_specialist or len(case.sites) < 100):
        who = "a specialist" if case.is_specialist else "a species with so few sites"
        advice = Message(
            "do_not_thin",
            "Use {group}, not thinning, which often does harm to {who}.",
            group=group,
            who=who,
        )
    if environmental and case.subject.why_no_group:
        remedy = "more surveys"
        advice = joined([_lacking_group(case), "Thinning is a last resort, and often does harm."])
    if environmental and case.subject.correction != "none":
        advice = "Keep the correction that the study makes; thinning as well would cost records."
    elif substitute := case.subject.substitute:
        advice = Message(
            "substitute", "The study uses {it}. {advice}", it=substitute, advice=advice
        )
    words = {True: "high", False: "low"}
    return CORRECTION.found(
        cap,
        f"Geographic bias is {words[geographic]} and environmental bias is {words[environmental]}, "
        f"which calls for {remedy}.",
        advice,
        geographic=geographic,
        environmental=environmental,
    )
