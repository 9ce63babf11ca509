"""Observer names as they really come."""

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.sample import NOBODY

_NO_NAME = r"^(anon\w*|unknown|unbekannt|neznamy|na|a n|n s|none|null|not recorded|observer unknown|unspecified|)$"


def observer_ids(names: pl.Series) -> Ints:
    """A number for each observer, in order of first appearance, or `NOBODY`.

    Letter case, accents, punctuation and word order make no difference.

    >>> observer_ids(pl.Series(["Žofie Obs", "obs, zofie", "Anonymous", None, "B"])).tolist()
    [0, 0, -1, -1, 1]
    """
    names = names.cast(pl.String).fill_null("")
    spellings = names.unique(maintain_order=True)
    folded = spellings.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    keys = folded.str.extract_all(r"[\p{L}\p{N}]+").list.sort().list.join(" ")
    named = keys.filter(~keys.str.contains(_NO_NAME)).unique(maintain_order=True)
    numbers = keys.replace_strict(
        named, np.arange(len(named)), default=NOBODY, return_dtype=pl.Int32
    )
    return names.replace_strict(spellings, numbers, return_dtype=pl.Int32).to_numpy()
