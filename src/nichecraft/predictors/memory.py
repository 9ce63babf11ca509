"""Small layers kept whole, for work that asks for their values again and again."""

from dataclasses import dataclass, field
from typing import Any

from nichecraft.arrays import Floats
from nichecraft.geo.grid import Grid
from nichecraft.predictors.layers import Layer

MOST_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class Memory:
    """It never looks at a file again, so it must not outlive the command that made it."""

    grid: Grid
    images: dict[int, tuple[Layer, Floats]] = field(default_factory=dict)
    """By the layer's id, which stays its own as long as it is kept here."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reads for itself, which is quicker than being sent the values."""
        return Memory, (self.grid,)
