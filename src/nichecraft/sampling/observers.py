"""Observer names as they really come."""

import numpy as np
import polars as pl

from nichecraft.arrays import Ints
from nichecraft.sample import NOBODY

# As they read once folded: lower case, no accents, words in alphabetical order.
_NO_NAME = "|".join(
    (
        r"(anon|anonym\w*|anonim\w*|anoniem)( (collector|observer|recorder|user))?",
        r"((collector|observer|recorder) )?(unknown|unspecified|unrecorded|withheld)",
        "unbekannt|inconnu|desconocido|desconhecido|onbekend|okand|ukjent|ukendt|neznamy",
        "na|nan|a n|n s|c s|none|null|not recorded|available not|not provided|not specified|",
    )
)


def observer_ids(names: pl.Series) -> Ints:
    """A number for each observer, in order of first appearance, or `NOBODY`.

    Letter case, accents, punctuation and word order make no difference. Reading the records has
    already reduced a team to its first member.

    >>> observer_ids(pl.Series(["Žofie Obs", "obs, zofie", "Anonymous", None, "B"])).tolist()
    [0, 0, -1, -1, 1]
    """
    names = names.cast(pl.String).fill_null("")
    spellings = names.unique(maintain_order=True)
    folded = spellings.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    # These letters have no accent to strip, but are typed plain just as often.
    folded = folded.str.replace_many(list("øłđıæœß"), ["o", "l", "d", "i", "ae", "oe", "ss"])
    keys = folded.str.extract_all(r"[\p{L}\p{N}]+").list.sort().list.join(" ")
    named = keys.filter(~keys.str.contains(f"^({_NO_NAME})$")).unique(maintain_order=True)
    numbers = keys.replace_strict(
        named, np.arange(len(named)), default=NOBODY, return_dtype=pl.Int32
    )
    return names.replace_strict(spellings, numbers, return_dtype=pl.Int32).to_numpy()
