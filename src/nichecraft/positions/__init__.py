"""Positional error: how large it is for each record, and what to do about it."""

from nichecraft.positions.mitigation import mitigate
from nichecraft.positions.radii import is_imprecise, radii_of, with_obscured
from nichecraft.positions.settings import Positioning
from nichecraft.positions.surroundings import surroundings_of
from nichecraft.positions.testing import precise_test_rows

__all__ = [
    "Positioning",
    "is_imprecise",
    "mitigate",
    "precise_test_rows",
    "radii_of",
    "surroundings_of",
    "with_obscured",
]
