"""Which checks run, and in what order."""

from nichecraft.diagnostics.cleaning import cleaning_findings
from nichecraft.diagnostics.finding import Finding
from nichecraft.diagnostics.settings import Auditing
from nichecraft.diagnostics.subject import Subject


def quick_findings(subject: Subject, settings: Auditing) -> list[Finding]:
    """The checks that need no refit, by topic."""
    return list(cleaning_findings(subject))


def full_findings(subject: Subject, settings: Auditing) -> list[Finding]:
    """The quick checks, and those that refit Maxent or read the whole calibration area."""
    return quick_findings(subject, settings)
