"""Whether there are enough records, for the model and for testing it."""

from collections.abc import Iterator

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.diagnostics.detection import detection_finding
from nichecraft.diagnostics.environment import completeness, conditions_plot
from nichecraft.diagnostics.finding import NOTHING, REVIEW, Check, Finding, Level, graded, percent
from nichecraft.diagnostics.settings import Auditing
from nichecraft.diagnostics.subject import AuditCase, Subject
from nichecraft.figures import Plot, Series
from nichecraft.messages import Message, joined
from nichecraft.partitions.forward import Forward
from nichecraft.phrases import counted

SITES = Check("sample_size", "sites")
EVENTS = Check("sample_size", "events_per_variable", "Reineking and Schröder 2006")
TEST_SET = Check("sample_size", "test_set", "Jiménez-Valverde 2020")
NICHE = Check("sample_size", "niche", f"{REVIEW}; Chao 1984")

# By purpose: the sites below which the finding is a problem, and below which it is a caution.
_NEEDED = {"survey_planning": (10, 30), "mapping": (30, 150), "forecasting": (70, 250)}
_PUBLISHED = {"van Proosdij": 25, "Wisz": 30, "Stockwell": 50, "Smith": 128, "Hanberry": 200}
_EVENTS_PER_VARIABLE, _TEST_SITES, _COMPLETE = 10, 15, 0.8


def sample_size_findings(case: AuditCase) -> Iterator[Finding]:
    records = case.evidence.records
    rarer = len(case.sites)
    if case.evidence.has_absences:
        rarer = min(rarer, len(np.unique(records.site[~records.present])))
    verdict = _sites(len(case.sites), case.settings, case.is_specialist, int(records.present.sum()))
    yield verdict
    yield _events(case, rarer)
    if case.subject.partition:
        yield _test_set(case, rarer)
    yield _niche(case, verdict.level)
    if case.evidence.has_absences:
        yield detection_finding(case)


def unprepared_finding(subject: Subject, settings: Auditing) -> Finding:
    """For a species that could not be modelled."""
    found = subject.kept.filter(subject.kept["response"].fill_null(1) == 1)
    places = found.select("longitude", "latitude").drop_nulls()
    if subject.predictors:
        sites = len(np.unique(subject.predictors.grid.cells_at(*places.to_numpy().T)))
    else:
        sites = places.n_unique() + len(found) - len(places)
    if sites >= _NEEDED[settings.purpose][0]:
        return SITES.not_run(
            f"the species has {counted(sites, 'site')}, but could not be prepared for a model",
            "See the reason why it was skipped.",
        )
    return _sites(sites, settings, settings.niche == "specialist", len(found))


def _sites(sites: int, settings: Auditing, specialist: bool, records: int) -> Finding:
    least, ample = _NEEDED[settings.purpose]
    ample = round(ample * 0.8) if specialist else ample
    level, purpose = graded(-sites, 1 - ample, 1 - least), settings.purpose.replace("_", " ")
    verdict, advice = {
        "ok": ("That is enough", NOTHING),
        "caution": (
            "That is on the low side",
            Message(
                "few_sites",
                "Trust the broad pattern more than the response curves or the ranking of "
                "predictors. Add records if you can, and use few predictors "
                "(`collinearity.method=vif`).",
            ),
        ),
        "problem": (
            "That is too few",
            Message(
                "too_few_sites",
                "Treat any map as a guide to where to look, not as the species' range. Add "
                "records, or average small models (`models=esm_maxent`).",
            ),
        ),
    }[level]
    kind = "a specialist, which needs fewer," if specialist else "a species"
    names = ("this species", *_PUBLISHED)
    bars = Series("bars", np.arange(6.0), np.array([sites, *_PUBLISHED.values()], float), "sites")
    return SITES.found(
        level,
        f"The species occupies {counted(sites, 'site')}, from {counted(records, 'record')}. "
        f"{verdict} for {purpose}, where {kind} should have {ample} or more.",
        advice,
        Plot("Occupied sites, beside published minima", "", "Sites", (bars,), categories=names),
        sites=sites,
        records=records,
        wanted=ample,
    )


def _events(case: AuditCase, rarer: int) -> Finding:
    count, coefficients = len(case.evidence.variables.names), case.subject.coefficients
    room = max(rarer // _EVENTS_PER_VARIABLE, 1)
    each = f" and {rarer / coefficients:.1f} for each fitted coefficient" if coefficients else ""
    side = "occupied sites" if rarer == len(case.sites) else "absences"
    advice = NOTHING
    if count > room:
        advice = Message(
            "many_predictors",
            "Keep about {room}, chosen on ecological grounds (`{choice}=A,B`) or by collinearity "
            "(`collinearity.method=vif`), or smooth the curves (`parameters.maxent.multiplier=2`).",
            room=counted(room, "predictor"),
            choice="layers.use" if case.predictors else "columns",
        )
    allowed, sizes = np.array([0.0, max(count, room)]), np.array([float(rarer)])
    series = (
        Series("dashed", allowed, allowed * _EVENTS_PER_VARIABLE, "guideline"),
        Series("points", np.array([float(count)]), sizes, "this study"),
    )
    return EVENTS.found(
        "caution" if rarer < _EVENTS_PER_VARIABLE * count else "ok",
        f"With {counted(count, 'predictor')}, there are {rarer / count:.1f} {side} for each{each}. "
        f"The guideline is {_EVENTS_PER_VARIABLE} or more, and curves and interactions need more.",
        advice,
        Plot("Sites needed for a number of predictors", "Predictors", "Sites", series),
        per_variable=rarer / count,
        per_coefficient=rarer / coefficients if coefficients else None,
        supported_predictors=room,
    )


def _test_set(case: AuditCase, rarer: int) -> Finding:
    assert case.subject.partition
    folds = case.subject.partition.folds
    label = case.subject.partition.label(case.sites)
    held = np.bincount(label[label >= 0], minlength=folds)
    message = f"The smallest of {folds} folds tests on {counted(int(held.min()), 'occupied site')}"
    if isinstance(partition := case.subject.partition, Forward):
        late = case.evidence.records[partition.label(case.evidence.records) == 1]
        held = np.array([late.occupied_sites])
        rarer = min(len(np.unique(late.site[late.present == side])) for side in set(late.present))
        folds, message = 1, f"The late periods test on {counted(held[0], 'occupied site')}."
    elif min(held.min(), rarer // folds) >= _TEST_SITES:
        message += f", which meets the minimum of {_TEST_SITES}."
    else:
        message += (
            f". A stable score needs {_TEST_SITES} of each class, so the folds are pooled, which "
            f"gives {rarer:,}" + ("." if rarer >= _TEST_SITES else ": still too few.")
        )
    # The published minimum is for true absences; against background, more are needed.
    wanted = _TEST_SITES * (1 if case.evidence.has_absences else 2)
    bars = Series("bars", np.arange(1.0, folds + 1), held.astype(float), "occupied sites")
    return TEST_SET.found(
        graded(-rarer, 1 - wanted, 1 - _TEST_SITES),
        message,
        "Quote the pooled score, with its interval."
        if rarer >= wanted
        else Message(
            "small_test_set",
            "Do not choose between models on these scores. Read the interval and the null test, "
            "or score on independent data (`survey=FILE`).",
        ),
        Plot("Occupied sites that each fold tests on", "Fold", "Sites", (bars,)),
        smallest_fold=held.min(),
        pooled=rarer,
    )


def _niche(case: AuditCase, verdict: Level) -> Finding:
    if not len(case.space.variances):
        return NICHE.not_run("no continuous predictor varies", "Add one, such as temperature.")
    sampled = completeness(
        _bin_counts(*(case.space.scores(s.X) for s in (case.some_sites, case.available)))
    )
    kind = "a specialist" if case.is_specialist else "a generalist"
    judged = "as you stated"
    if case.settings.niche == "auto":
        judged = "as that is over half"
        if case.is_specialist:
            judged = "as that is under half, though biased effort can mimic one"
    # With many sites, a few rare bins at the niche's edge do not harm the map.
    gaps = sampled < _COMPLETE and verdict != "ok"
    advice = Message(
        "state_niche",
        "If you know its ecology, state it: `audit.niche=specialist`, or `audit.niche=generalist`.",
    )
    if gaps:
        advice = joined(["Look for records at the edges of its conditions.", advice])
    return NICHE.found(
        "caution" if gaps else "ok",
        f"The conditions at its sites are {percent(case.breadth)} as varied as the whole area's. "
        f"It counts as {kind}, {judged}. "
        f"The records cover an estimated {percent(sampled)} of its niche, within the regions that "
        "were visited.",
        advice,
        conditions_plot(case, case.some_sites, "occupied sites"),
        breadth=case.breadth,
        completeness=sampled,
    )


def _bin_counts(records: Floats, area: Floats) -> Ints:
    """Records in each occupied bin, of 10 x 10 over the area's first two components."""
    low, span = area[:, :2].min(axis=0), np.ptp(area[:, :2], axis=0)
    bins = (10 * (records[:, :2] - low) / span).clip(0, 9).astype(np.int64)
    return np.unique(bins @ [1, 10][: bins.shape[1]], return_counts=True)[1]
