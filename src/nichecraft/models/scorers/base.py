"""The interface of a fitted model."""

from nichecraft.arrays import Floats
from nichecraft.errors import InputError
from nichecraft.storage import Stored


class Scorer(Stored):
    """All that is needed to predict. It is immutable, thread-safe and can be saved."""

    @property
    def predictors(self) -> int:
        """How many predictors it takes."""
        raise NotImplementedError

    def _score(self, layers: Floats) -> Floats:
        raise NotImplementedError

    def __call__(self, layers: Floats) -> Floats:
        """Suitability as float64, from finite C-ordered values laid out predictors by cells.

        A cell's score never depends on the cells that are scored with it.
        """
        if layers.ndim != 2 or len(layers) != self.predictors:
            raise InputError(f"The model takes {self.predictors} predictors, not {len(layers)}.")
        return self._score(layers)
