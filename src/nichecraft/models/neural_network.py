"""A small neural network."""

import numpy as np
from scipy.optimize import minimize

from nichecraft.arrays import Floats
from nichecraft.models.base import Categorical, RandomState, SuitabilityModel, Training
from nichecraft.models.parameters import require_count, require_positive
from nichecraft.models.regression.logistic import log_loss, odds_of
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.perceptron import Perceptron, logistic_in_place
from nichecraft.models.standardising import standardised

_MOST_STEPS = 200


class NeuralNetwork(SuitabilityModel):
    """One hidden layer of logistic units with weight decay, on standardised predictors.

    Choose it for smooth interactions, given a hundred presences or more. It is the network of R's
    nnet (Venables and Ripley 2002, doi 10.1007/978-0-387-21706-2).

    Parameters
    ----------
    units
        The size of the hidden layer.
    decay
        The penalty on the sum of squared weights, beside the summed cross-entropy.
    categorical
        Names or indices of the columns that hold classes. An unseen class has no effect.
    random_state
        Seeds the starting weights.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> y = abs(X[:, 0] - 1) < 0.5  # found where the first predictor is near 1
    >>> NeuralNetwork(units=4).fit(X, y).predict([[1, 0], [-2, 0]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        units: int = 8,
        decay: float = 0.1,
        categorical: Categorical = None,
        random_state: RandomState = 0,
    ) -> None:
        self.units = units
        self.decay = decay
        self.categorical = categorical
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_count("units", self.units)
        require_positive("decay", self.decay, or_zero=True)

    def _fit(self, training: Training) -> Scorer:
        encoding = standardised(training)
        inputs = np.vstack([np.ones(len(training.X)), encoding(training.X.T)])
        response, weight = training.present.astype(np.float64), training.balanced_weight()
        split, total = self.units * len(inputs), weight.sum()

        def objective(flat: Floats) -> tuple[float, Floats]:
            hidden, bias, output = flat[:split], flat[split], flat[split + 1 :]
            units = logistic_in_place(hidden.reshape(self.units, -1) @ inputs)
            log_odds = bias + output @ units
            odds = odds_of(log_odds)
            error = weight * (odds / (1 + odds) - response)
            inner = (units * (1 - units) * error) @ inputs.T * output[:, None]
            gradient = np.concatenate([inner.ravel(), [error.sum()], units @ error])
            loss = weight @ log_loss(log_odds, odds, response) + self.decay * flat @ flat
            return float(loss / total), (gradient + 2 * self.decay * flat) / total

        start = self._rng().uniform(-0.5, 0.5, split + 1 + self.units)
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-7}
        flat = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
        return Perceptron(encoding, flat[:split].reshape(self.units, -1), flat[None, split:])
