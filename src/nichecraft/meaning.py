"""What a layer's numbers stand for. A model remembers it, to recognise the layer elsewhere."""

from dataclasses import dataclass

from nichecraft.storage import Stored


@dataclass(frozen=True)
class Meaning(Stored, kind="meaning"):
    variable: str = ""
    """Its name inside a netCDF file, where that says something."""
    level: str = ""
    """Which it is of a file's unnamed bands, such as `depth 50` or `band 2 of 8`."""
    unit: str = ""
    """As the file states it."""
    classes: tuple[tuple[float, str], ...] = ()
    """The code and label of each class in its class table."""
    no_data: tuple[float, ...] | None = None
    """The numbers that mark its empty cells, if the user named them."""
    months: int = 0
    """How long its periods are; 0 if it does not change with time."""
    lag: int = 0
    """A date takes the layer of this many periods before its own."""
    mean_over: int = 1
    """It takes the mean of this many periods, which end with that one."""
