"""The audit of a species, in a run or by itself."""

from dataclasses import dataclass
from typing import Any

from nichecraft.diagnostics import Auditing, Finding, Subject, full_findings
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.files import write_json
from nichecraft.study.folder import AUDIT_FILE
from nichecraft.study.species import Prepared, Setting, Species, prepare
from nichecraft.study.workspace import Workspace

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class AuditPlan:
    setting: Setting
    auditing: Auditing


def subject_of(
    setting: Setting, species: Species, prepared: Prepared | None, **fitted: Any
) -> Subject:
    if prepared is None:
        return Subject(
            species.name,
            species.rows,
            predictors=setting.predictors,
            positioning=setting.position,
            cleaning=setting.cleaning,
        )
    return Subject(
        species.name,
        species.rows,
        prepared.unreduced.select(prepared.reduction.inputs),
        prepared.partition,
        prepared.area,
        setting.predictors,
        species.group_years if len(prepared.evidence.group) else None,
        prepared.correction.bias.method,
        setting.position,
        prepared.seed,
        cleaning=setting.cleaning,
        **fitted,
    )


def audit_species(plan: AuditPlan, species: Species) -> list[Finding]:
    try:
        prepared = prepare(plan.setting, species)
    except TooFewRecords:
        prepared = None
    except InputError as error:
        raise InputError(f"{species.name}: {error}") from error
    return full_findings(subject_of(plan.setting, species, prepared), plan.auditing)


def write_findings(findings: dict[str, tuple[Finding, ...]], workspace: Workspace) -> None:
    species = {
        name: {"findings": [one.as_json() for one in found]} for name, found in findings.items()
    }
    with workspace.writing(AUDIT_FILE) as path:
        write_json(path, {"format_version": FORMAT_VERSION, "species": species})
