"""What a species can use of its target group."""

from dataclasses import dataclass, replace

import numpy as np

from nichecraft.arrays import Array, Ints
from nichecraft.sample import NOBODY, Sample
from nichecraft.sampling.area import Area
from nichecraft.sampling.groups import repeats_of, shows_effort, without_dominance
from nichecraft.sampling.visits import is_counted
from nichecraft.storage import Stored

AMPLE_RECORDS, _AMPLE_PER_OWN = 60_000, 20
_ROWS_IN_A_PART = 10_000


@dataclass(frozen=True, eq=False)
class GroupUse(Stored, kind="group_use"):
    bits: Array | None = None
    """One for each of the species' own records, and then for each of the group's."""
    was_capped: bool = False
    """Whether a dominant species was thinned."""
    why_unused: str = ""
    """A clause. It is empty if the group is used, or if none was on offer."""
    share: float = 1.0
    """Of the records in the area, if they were so many that a sample was taken."""

    def rows(self, own: Sample, group: Sample) -> Sample:
        if self.bits is None:
            return own[:0]
        is_used = np.unpackbits(self.bits, count=len(own) + len(group)).astype(bool)
        return Sample.join(own[is_used[: len(own)]], group[is_used[len(own) :]])


def use_of_group(own: Sample, group: Sample, area: Area | None) -> GroupUse:
    """The group's records in the area, with the species' own there exactly once.

    Of very many, every so many are taken. They show the effort as well, and each species would
    otherwise take the longer, the more others there are.
    """
    others = group.species != own.species[0]
    unnamed = np.flatnonzero(group.species == NOBODY)
    others[unnamed] = ~repeats_of(own.place, group.place[unnamed])
    if not others.any():
        return GroupUse(why_unused="the target group holds only the species' own records")
    parts = 1 if is_counted(group) else -(-len(group) // _ROWS_IN_A_PART)
    ample, found = max(AMPLE_RECORDS, _AMPLE_PER_OWN * len(own)), list[Ints]()
    while len(found) < parts and sum(map(len, found)) < ample:
        rows = np.arange(len(found), len(group), parts)
        found.append(_within(area, group, rows[others[rows]]))
    rows = np.sort(np.concatenate(found))
    if not len(rows):
        return GroupUse(why_unused="the target group lies outside the calibration area")
    mine = np.flatnonzero(np.arange(len(own)) % parts < len(found))
    near = Sample.join(
        *(replace(all_of, X=all_of.X[:, :0])[at] for all_of, at in ((own, mine), (group, rows)))
    )
    capped = without_dominance(replace(near, record=np.append(mine, len(own) + rows)))
    if not shows_effort(capped, own.site):
        where = " in the calibration area" if area else ""
        why = f"the target group has too few sites{where}, beyond the species' own"
        return GroupUse(why_unused=why)
    is_used = np.zeros(len(own) + len(group), dtype=bool)
    is_used[capped.record] = True
    return GroupUse(np.packbits(is_used), len(capped) < len(near), share=len(found) / parts)


def _within(area: Area | None, group: Sample, rows: Ints) -> Ints:
    if area is None or not len(rows):
        return rows
    _, first, site = np.unique(group.site[rows], return_index=True, return_inverse=True)
    return rows[area.contains(*group.centre[rows[first]].T)[site]]
