"""Numbers and lists as a sentence has them."""

from collections.abc import Iterable


def in_words(items: Iterable[str]) -> str:
    """A list without a comma before its "and".

    >>> in_words("abc")
    'a, b and c'
    """
    words = list(items)
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def counted(count: int, noun: str) -> str:
    """A count with its noun, which is given in the singular.

    >>> counted(1, "file"), counted(1200, "class"), counted(2, "species")
    ('1 file', '1,200 classes', '2 species')
    """
    if count == 1 or noun.endswith("species"):
        return f"{count:,} {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith('s') else 's'}"


def agreeing(count: int, noun: str, verb: str) -> str:
    """A count as the subject of a verb, which is given in the plural.

    >>> agreeing(1, "row", "were"), agreeing(1, "row", "lack"), agreeing(2, "row", "lack")
    ('1 row was', '1 row lacks', '2 rows lack')
    """
    if count == 1:
        verb = {"were": "was", "are": "is", "have": "has"}.get(verb, f"{verb}s")
    return f"{counted(count, noun)} {verb}"
