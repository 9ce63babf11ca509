"""Cautions, gathered by their cause and ordered by what they cost."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nichecraft.diagnostics.finding import LEVELS, Finding, Level
from nichecraft.messages import Message

# The costliest first: what misleads about the whole map, then about a part of it, then the details.
CAUSES = {
    "folds": "Random folds",
    "bias": "Sampling effort",
    "sample_size": "Sample size",
    "detection": "Missed detections",
    "extrapolation": "Extrapolation",
    "time": "Dates of the records",
    "position": "Imprecise places",
    "scenarios": "Scenarios",
    "scores": "Scores",
    "cleaning": "Doubtful records",
    "corrected": "Sampling effort, corrected",
    "other": "Also",
}


class Concern(NamedTuple):
    title: str
    level: Level
    caveats: list[str]
    findings: list[Finding]
    """The gravest first."""


def caveat(cause: str, text: str) -> Message:
    """Text that knows which of the `CAUSES` it is about."""
    return Message(cause, "{text}", text=text)


def by_cost(caveats: Iterable[str]) -> list[str]:
    return sorted(caveats, key=lambda text: list(CAUSES).index(_cause_of(text)))


def concerns(findings: Sequence[Finding], caveats: Sequence[str] = ()) -> list[Concern]:
    """One for each cause of a problem or caution. Problems come first."""
    is_corrected = any("corrected" in _codes_in(one.advice) for one in findings)
    raised: dict[str, list[Finding]] = {cause: [] for cause in CAUSES}
    for one in sorted(findings, key=lambda one: -LEVELS.index(one.level)):
        if one.ran and one.level != "ok":
            cause = "detection" if one.check == "detection" else one.topic
            raised["corrected" if cause == "bias" and is_corrected else cause].append(one)
    gathered = [
        Concern(CAUSES[cause], found[0].level if found else "caution", said, found)
        for cause, found in raised.items()
        if (said := [text for text in caveats if _cause_of(text) == cause]) or found
    ]
    return sorted(gathered, key=lambda concern: concern.level != "problem")


def _codes_in(text: object) -> list[str]:
    """A message's own code, and then those of the messages inside it."""
    if not isinstance(text, Message):
        return []
    return [text.code, *(code for part in text.values.values() for code in _codes_in(part))]


def _cause_of(text: str) -> str:
    return next((code for code in _codes_in(text)[:1] if code in CAUSES), "other")
