"""Correcting for uneven sampling effort."""

from dataclasses import dataclass
from typing import Literal

from nichecraft.errors import InputError, TooFewRecords
from nichecraft.sample import Evidence
from nichecraft.settings import Settings


class Bias(Settings):
    """How uneven sampling effort is corrected."""

    method: Literal["auto", "none", "tgob"] = "auto"
    """auto: the best correction that the records support. tgob: the target group's sites."""


@dataclass(frozen=True)
class Correction:
    """The settings with `auto` resolved for one species, and why, in a sentence."""

    bias: Bias
    reason: str


def choose_correction(evidence: Evidence, bias: Bias, background_given: bool = False) -> Correction:
    def choose(method: str, reason: str) -> Correction:
        return Correction(bias.model_copy(update={"method": method}), reason)

    if evidence.has_absences:
        if bias.method not in ("auto", "none"):
            raise InputError("Records with true absences need no bias correction: use --bias none.")
        return choose("none", "The records have true absences, which share the presences' effort.")
    if bias.method != "auto":
        if bias.method == "tgob" and not len(evidence.group):
            raise TooFewRecords("it has no target group; give one with --target-group")
        return Correction(bias, "It was chosen in the study's settings.")
    if background_given:
        return choose("none", "The supplied background was used as it is.")
    if len(evidence.group):
        return choose("tgob", "Records of similar species show where people looked.")
    return choose("none", "There are no records of similar species to show where people looked.")
