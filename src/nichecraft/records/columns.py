"""Finding columns by name, never by position."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nichecraft.errors import unknown
from nichecraft.records.providers import COLUMNS, PROVIDERS, UNKNOWN, Provider
from nichecraft.records.reading import Reading

NAMEABLE = (
    "species",
    "longitude",
    "latitude",
    "date",
    "observer",
    "uncertainty",
    "group",
    "country",
)
_ANY_KNOWN = re.compile("|".join(" ".join(COLUMNS.values()).split()))
_TWIN = re.compile(r" \(\d+\)$")


def fold(name: str) -> str:
    """Lower-case letters and digits only, without accents or a prefix such as `dwc:`."""
    bare = re.sub(r"^(https?://.*/|dwc:|dcterms:)", "", name.strip())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare).casefold()))


def find_column(table_columns: Iterable[str], name: str) -> str:
    """The column that `name` means: as spelt, else ignoring case, else ignoring punctuation."""
    columns = list(table_columns)
    for key in (str, str.casefold, fold):
        for column in columns:
            if key(column) == key(name) != "":
                return column
    raise unknown("column", name, columns)


def distinct_names(header: Iterable[object]) -> list[str]:
    """Trimmed names, with blanks named and repeats numbered: `name`, `name (2)`."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = first = ("" if cell is None else str(cell)).strip(" \t\r\n\xa0\ufeff") or (
            f"column {place}"
        )
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{first} ({repeat})"
        names[name] = None
    return list(names)


def known_names(cells: Iterable[str]) -> int:
    """How many different cells are the usual name of some column."""
    return sum(bool(_ANY_KNOWN.fullmatch(name)) for name in {fold(cell[:80]) for cell in cells})


def provider_of(columns: Iterable[str]) -> Provider:
    folded = set(map(fold, columns))
    return next((one for one in PROVIDERS if folded.issuperset(one.signature)), UNKNOWN)


def assign_roles(columns: Sequence[str], reading: Reading) -> dict[str, str]:
    """The column for each role that the table can fill."""
    provider = provider_of(columns)
    roles = {
        role: find_column(columns, name) for role in NAMEABLE if (name := getattr(reading, role))
    }
    free = [column for column in columns if column not in roles.values()]
    if provider.last_twin_wins:
        by_folded = {fold(_TWIN.sub("", column)): column for column in free}
    else:
        by_folded = {fold(column): column for column in reversed(free) if not _TWIN.search(column)}
    for role in {**COLUMNS, **provider.columns}:
        for pattern in f"{provider.columns.get(role, '')} {COLUMNS.get(role, '')}".split():
            matches = list(filter(re.compile(pattern).fullmatch, by_folded))
            if matches:
                roles.setdefault(role, by_folded[matches[-1]])
                break
    return roles
