"""What the commands print."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from nichecraft.errors import NichecraftError, listing
from nichecraft.messages import worded
from nichecraft.phrases import counted

if TYPE_CHECKING:
    from nichecraft.diagnostics.finding import Finding
    from nichecraft.records import Records
    from nichecraft.results.comparison import MethodComparison
    from nichecraft.results.finished import Audit, FinishedRun

_MOST_LINES = 30


def say(text: str) -> None:
    """Print text that may hold users' names, without letting it steer the terminal."""
    typer.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", worded(text)))


def _say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in rows[: _MOST_LINES + 1]:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    if len(rows) > _MOST_LINES + 1:
        say(f"... and {len(rows) - _MOST_LINES - 1:,} more in the report")


def say_records(records: Records) -> None:
    from nichecraft.stages.read.inputs import describe_set_aside

    aside = f"; set aside {describe_set_aside(records)}" if records.counts() else ""
    say(f"Kept {len(records.kept):,} of {counted(len(records), 'record')}{aside}.")


def say_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Note: {worded(notice)}")


def say_audit(audit: Audit) -> None:
    say_records(audit.inputs.records)
    if len(audit.findings) == 1:
        (findings,) = audit.findings.values()
        _say_findings(findings)
    else:
        rows = [
            (name, _topics(found, "problem"), _topics(found, "caution"))
            for name, found in audit.findings.items()
        ]
        _say_table([("species", "problems", "cautions"), *rows])
    say_notices(audit.notices)
    say(f"Report: {audit.report}")


def _say_findings(findings: Sequence[Finding]) -> None:
    from nichecraft.report.concerns import concerns

    for concern in concerns(findings):
        say(f"{concern.level}: {concern.title}")
        for finding in concern.findings:
            say(f"  {worded(finding.message)}")
        say(f"  {worded(concern.findings[0].advice)}")
    for finding in findings:
        if not finding.ran:
            say(finding.message)
    passed = sum(finding.level == "ok" for finding in findings)
    say(f"{counted(passed, 'check')} passed.")


def _topics(findings: Iterable[Finding], level: str) -> str:
    topics = (one.topic.replace("_", " ") for one in findings if one.level == level and one.ran)
    return ", ".join(dict.fromkeys(topics))


def say_comparison(compared: MethodComparison) -> None:
    from nichecraft.report.comparison import conclusion

    say_records(compared.inputs.records)
    spatial, random = (compared.table(name, "auc").mean(axis=0) for name in ("spatial", "random"))
    names = compared.study.model_names
    rows = [(names[at], f"{spatial[at]:.3f}", f"{random[at]:.3f}") for at in (-spatial).argsort()]
    _say_table([("model", "spatial AUC", "random AUC"), *rows])
    say(conclusion(compared))
    say_notices(compared.notices)
    if compared.left_out:
        say_notices([f"Not compared: {listing(compared.left_out, 4)}."])
    say(f"Report: {compared.report}")


def _line_of(results: FinishedRun, name: str) -> dict[str, str]:
    from nichecraft.report.ranges import range_cell, trend_cell

    def auc(scores: dict[str, float]) -> str:
        return f"{scores['auc']:.2f} ({scores['auc_low']:.2f}-{scores['auc_high']:.2f})"

    modelled = results.modelled[name]
    line = {
        "species": name,
        "sites": f"{results.species[name].presences:,}",
        "model": modelled.final_model,
        "bias": modelled.correction.method,
        "held-out AUC (95%)": auc(modelled.scores),
    }
    if results.inputs.survey is not None:
        surveyed = modelled.fit.survey_metrics.get(modelled.final_model)
        line["survey AUC"] = auc(surveyed) if surveyed else ""
    if results.inputs.fitted_survey is not None:
        by_source = fitted.by_source if (fitted := modelled.validation.fitted_survey) else {}
        aucs = (f"{one['auc']:.2f}" for one in by_source.values())
        line["fitted survey AUC: records, survey, both"] = ", ".join(aucs)
    if any(one.scale != "suitability" for one in results.modelled.values()):
        line["scale"] = modelled.scale
    if null := modelled.checks.null_test:
        line["beats chance"] = f"{'yes' if null.is_passed else 'no'} (p {null.p_value:.2g})"
    if results.maps:
        line["range km2 (95%)"] = range_cell(results, name).replace("–", "-")
    if any(history.trend for history in results.histories.values()):
        line["trend % a year (95%)"] = trend_cell(results, name)
    return line


def _say_futures(results: FinishedRun) -> None:
    from nichecraft.maps.outlook import WITH_DISPERSAL, WITHOUT_DISPERSAL
    from nichecraft.predictors.futures import pathway_title
    from nichecraft.report.futures import consensus_of, with_range

    rows: list[Sequence[str]] = [
        ("species", "future", "climate models", "range change % (95%)", "without dispersal")
    ]
    for name, maps in results.maps.items():
        if results.modelled[name].fails_null_test:
            continue
        pools = consensus_of(results, name)
        futures = [
            (f"{pathway_title(key.pathway)} {key.period}", one.scenarios, one.figures)
            for key, one in pools.items()
        ]
        pooled = {scenario for one in pools.values() for scenario in one.scenarios}
        futures += [
            (key, [key], one.change.figures)
            for key, one in maps.items()
            if one.change and key not in pooled
        ]
        for title, scenarios, figures in futures:
            changes = (
                with_range(figures, key).replace("−", "-").replace("–", "-")
                for key in (WITH_DISPERSAL, WITHOUT_DISPERSAL)
            )
            rows.append((name, title, str(len(scenarios)), *changes))
    if len(rows) > 1:
        say("")
        _say_table(rows)


def _say_zones(results: FinishedRun) -> None:
    """Nothing where places are hidden, as a zone's name is a place."""
    from nichecraft.report.futures import zones_table

    if results.study.report.hide_places:
        return
    for name in list(results.maps)[:_MOST_LINES]:
        if results.modelled[name].fails_null_test or not (table := zones_table(results, name)):
            continue
        say("")
        if not table.rows:
            say(f"No zone holds any of the range of {name}.")
            continue
        say(f"Share of the range of {name} in each zone, %:")
        rows = [table.header, *table.rows]
        _say_table([[str(cell).replace("–", "-") for cell in row] for row in rows])


def say_run(results: FinishedRun) -> None:
    if results.study.report.simulated:
        say("These species, records and layers are simulated.")
    say_records(results.inputs.records)
    if rows := [_line_of(results, name) for name in results.modelled]:
        _say_table([list(rows[0]), *(list(row.values()) for row in rows)])
    _say_futures(results)
    _say_zones(results)
    left: dict[tuple[str, str], list[str]] = {}
    for result in results.species.values():
        if result.status != "ok":
            left.setdefault((result.status, worded(result.reason or "")), []).append(result.name)
    for (status, reason), names in sorted(left.items())[:_MOST_LINES]:
        say(f"{status.capitalize()} {listing(names, 3)}: {reason.rstrip('.')}.")
    troubled = [
        name
        for name in results.modelled
        if any(one.level == "problem" for one in results.species[name].findings)
    ]
    say_notices([*results.caveats, *results.notices])
    if troubled:
        say_notices([f"The audit found problems with the records of {listing(troubled, 3)}."])
    if results.study.report.hide_places:
        say_notices(["The report hides the places. The maps, models and study file do not."])
    if plan := results.site_plan:
        say(f"Sites to survey next: {plan.files['table']}")
    say(f"Report: {results.report}")
    if not results.modelled:
        raise NichecraftError("no species could be modelled.")
