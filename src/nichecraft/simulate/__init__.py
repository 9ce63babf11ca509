"""Virtual landscapes, species and observers, for testing methods against a known truth."""

from nichecraft.simulate.changing import History, virtual_history
from nichecraft.simulate.landscape import Landscape, virtual_landscape
from nichecraft.simulate.observers import Observers, record, virtual_observers
from nichecraft.simulate.species import clustered_species, virtual_species
from nichecraft.simulate.world import World, virtual_world

__all__ = [
    "History",
    "Landscape",
    "Observers",
    "World",
    "clustered_species",
    "record",
    "virtual_history",
    "virtual_landscape",
    "virtual_observers",
    "virtual_species",
    "virtual_world",
]
