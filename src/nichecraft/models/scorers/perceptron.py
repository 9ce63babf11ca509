"""The scorer of a neural network with one hidden layer."""

from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.encoding import Encoding, affine, in_chunks


@dataclass(frozen=True, eq=False)
class Perceptron(Scorer, kind="perceptron"):
    """Two layers of logistic units. Each has a row per unit: its bias, then its weights."""

    encoding: Encoding
    hidden: Floats
    output: Floats

    def __post_init__(self) -> None:
        self.require(self.hidden.shape[1:] == (len(self.encoding) + 1,), "bad hidden layer")
        self.require(self.output.shape == (1, len(self.hidden) + 1), "bad output layer")
        self.require(np.isfinite([*self.hidden.flat, *self.output.flat]).all(), "bad weight")

    @property
    def predictors(self) -> int:
        return self.encoding.predictors

    def _score(self, layers: Floats) -> Floats:
        return in_chunks(self._outputs, layers)

    def _outputs(self, layers: Floats) -> Floats:
        units = logistic_in_place(affine(self.hidden, self.encoding(layers)))
        return logistic_in_place(affine(self.output, units))[0]


def logistic_in_place(values: Floats) -> Floats:
    """Several times faster than SciPy's `expit`, which does not vectorise."""
    np.exp(values.clip(-700, 700, out=values), out=values)
    return np.divide(values, 1 + values, out=values)
