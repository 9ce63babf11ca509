"""Which probes are suitable, according to a species' models and to their replicates."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from nichecraft.arrays import Floats, Mask
from nichecraft.fitting.fit import Fit
from nichecraft.models.scorers.base import Scorer
from nichecraft.models.scorers.composite import Combined

Judge = tuple[Literal["fit", "replicates", "members"], str]
"""Who judges, and for which model. The last axis of a verdict is the probes. The final fit's has no
other. The replicates' has two more: their own thresholds and matched ones, then each replicate. The
members' has one, for each member of an ensemble."""
_MOST_MEMBERS = 8


def judges_of_members(fit: Fit) -> list[Judge]:
    """None unless the fit is of one model, an ensemble of a few members."""
    plain = {name: one.scorer for name, one in fit.models.items() if isinstance(one.scorer, Scorer)}
    name, scorer = next(iter(plain.items()))
    has_few = isinstance(scorer, Combined) and 1 < len(scorer.members) <= _MOST_MEMBERS
    return [("members", name)] if has_few and len(plain) == 1 else []


class Jury:
    """`today` is the predictors by probes, NaN where there are none. `km2` is 0 beyond the reach.

    A matched threshold makes a replicate's range today as large as the final fit's. Members get
    such thresholds too, as they have none of their own.
    """

    def __init__(
        self,
        judges: Sequence[Judge],
        fit: Fit,
        replicates: Sequence[Fit],
        places: Floats,
        km2: Floats,
        today: Floats,
    ) -> None:
        self._fit, self._replicates, self._places = fit, replicates, places
        self._judges = judges
        known = has_values(today)
        scores = self._scores([*judges, *(("fit", name) for _, name in judges)], today, known)
        self._cuts: dict[Judge, Floats] = {}
        for who, name in judges:
            cuts = np.array(fit.threshold(name))
            if who != "fit":
                area = float(km2[known] @ (scores["fit", name] >= cuts))
                cuts = np.array([_cut_for(area, one, km2[known]) for one in scores[who, name]])
            if who == "replicates":
                cuts = np.array([[one.threshold(name) for one in replicates], cuts])
            self._cuts[who, name] = cuts[..., None]
        self.today = self._verdicts(scores, known)

    def verdicts(self, values: Floats) -> dict[Judge, Mask]:
        """A probe without values is unsuitable."""
        known = has_values(values)
        scores = self._scores(self._judges, values, known) if known.any() else {}
        return self._verdicts(scores, known)

    def _verdicts(self, scores: dict[Judge, Floats], known: Mask) -> dict[Judge, Mask]:
        verdicts = {}
        for judge, cuts in self._cuts.items():
            verdicts[judge] = np.zeros((*cuts.shape[:-1], len(known)), dtype=bool)
            if judge in scores:
                verdicts[judge][..., known] = scores[judge] >= cuts
        return verdicts

    def _scores(self, judges: Sequence[Judge], values: Floats, known: Mask) -> dict[Judge, Floats]:
        values, places = np.ascontiguousarray(values[:, known]), self._places[known].T
        extended, scores = self._fit.extend(values, lambda: places), dict[Judge, Floats]()

        def models(of: str) -> list[str]:
            return list(dict.fromkeys(name for who, name in judges if who == of))

        if names := models("fit"):
            scores |= {("fit", name): one for name, one in self._fit.score(extended, names).items()}
        if names := models("replicates"):
            by_fit = [fit.predict(values, names, lambda: places) for fit in self._replicates]
            for name in names:
                scores["replicates", name] = np.array([one[name] for one in by_fit])
        for name in models("members"):
            scorer = self._fit.models[name].scorer
            assert isinstance(scorer, Combined)
            scores["members", name] = np.array([member(extended) for member in scorer.members])
        return scores


def has_values(values: Floats) -> Mask:
    return np.isfinite(values.sum(axis=0))


def _cut_for(area: float, scores: Floats, km2: Floats) -> float:
    best_first = np.argsort(-scores, kind="stable")
    last = int(km2[best_first].cumsum().searchsorted(area * (1 - 1e-9)))
    return float(scores[best_first[min(last, len(scores) - 1)]])
