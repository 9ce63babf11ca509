"""The plain names of layers, whatever their provider called them."""

import re
from collections.abc import Sequence

from nichecraft.errors import unknown

BIOCLIM_COUNT = 19
_BIOCLIM_SPELLINGS = [
    r"^chelsa_bio10_(\d\d?)(?:_land)?$",  # CHELSA 1.2, where the 10 is a scale
    r"^wc2\.0_bio_[\d.]+[ms]_(\d\d)$",
    r"^[a-z]{2}\d\dbi[57]0(\d\d?)$",  # WorldClim 1.4 futures, such as cc85bi701
    r"(?:^|[^a-z])bio(?:clim)?[_\-. ]?(\d\d?)(?![\da-z]|\.\d)",
]
_WORLDCLIM_PREFIX = re.compile(r"^wc2\.\d_[\d.]+[ms]_", re.IGNORECASE)


def plain_name(name: str) -> str:
    """`wc2.1_2.5m_bio_1`, `BIO_01` and `CHELSA_bio1_1981-2010_V.2.1` are all `bio1`."""
    for spelling in _BIOCLIM_SPELLINGS:
        match = re.search(spelling, name, re.IGNORECASE)
        if match and 1 <= int(match[1]) <= BIOCLIM_COUNT:
            return f"bio{int(match[1])}"
    return _WORLDCLIM_PREFIX.sub("", name.strip())


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that means `name`: as written, or else in any case or spelling."""
    if name in names:
        return name
    for key in (_folded, lambda text: _folded(plain_name(text))):
        matches = [candidate for candidate in names if key(candidate) == key(name)]
        if len(matches) == 1:
            return matches[0]
    return None


def require_name(name: str, names: Sequence[str], what: str = "layer") -> str:
    found = find_name(name, names)
    if found is None:
        raise unknown(what, name, names)
    return found


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts bio2 before bio10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _folded(name: str) -> str:
    return re.sub(r"[\s_.\-]+", "_", name.strip().casefold())
