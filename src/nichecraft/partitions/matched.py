"""A random partition with the sizes of a spatial one, to see what spatial separation costs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nichecraft.arrays import Ints, Mask
from nichecraft.partitions.base import Partition
from nichecraft.sample import Evidence, Sample
from nichecraft.seeds import generator


@dataclass(frozen=True, eq=False)
class ListedRounds(Partition, kind="listed_rounds"):
    """Each round lists the sites that it trains on, and those that it tests."""

    folds: int
    trained: tuple[Ints, ...]
    tested: tuple[Ints, ...]

    @property
    def description(self) -> str:
        return "random folds of the same sizes"

    @property
    def is_spatial(self) -> bool:
        return False

    @property
    def nests(self) -> bool:
        return False

    def label(self, sample: Sample) -> Ints:
        return np.argmax([tested for _, tested in self.sides(sample)], axis=0)

    def sides(self, sample: Sample) -> Iterator[tuple[Mask, Mask]]:
        for trained, tested in zip(self.trained, self.tested, strict=True):
            yield np.isin(sample.site, trained), np.isin(sample.site, tested)


def size_matched(
    spatial: Partition, evidence: Evidence, test: Sample, seed: int = 0
) -> ListedRounds:
    """Random rounds with as many presences and other sites as those of `spatial` (Valavi 2023).

    Test sites are dealt without replacement. Training sites are drawn afresh in each round, from
    all but those that it tests.
    """
    rng = generator(seed, "matched")
    training = _sites(Sample.join(*evidence.samples))
    testing = _sites(test)
    decks = [rng.permutation(testing.site[testing.present == side]) for side in (True, False)]
    trained, tested = [], []
    for (trains, _), (_, tests) in zip(
        spatial.sides(training), spatial.sides(testing), strict=True
    ):
        counts = [np.count_nonzero(testing.present[tests] == side) for side in (True, False)]
        tested.append(
            np.concatenate([deck[:count] for deck, count in zip(decks, counts, strict=True)])
        )
        decks = [np.roll(deck, -count) for deck, count in zip(decks, counts, strict=True)]
        free = training[~np.isin(training.site, tested[-1])]
        drawn = (
            rng.permutation(free.site[free.present == side])[
                : np.count_nonzero(training.present[trains] == side)
            ]
            for side in (True, False)
        )
        trained.append(np.concatenate(list(drawn)))
    return ListedRounds(len(tested), tuple(trained), tuple(tested))


def _sites(rows: Sample) -> Sample:
    """A row for each site: a presence, if it has one."""
    rows = rows[np.argsort(~rows.present, kind="stable")]
    return rows[np.unique(rows.site, return_index=True)[1]]
