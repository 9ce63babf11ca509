"""The audit: whether these records can support a map (Moudrý et al. 2024)."""

from nichecraft.diagnostics.audit import full_findings, quick_findings
from nichecraft.diagnostics.finding import Finding
from nichecraft.diagnostics.settings import Auditing
from nichecraft.diagnostics.subject import Subject

__all__ = ["Auditing", "Finding", "Subject", "full_findings", "quick_findings"]
