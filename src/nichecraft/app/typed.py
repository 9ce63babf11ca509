"""Numbers and lists as people type them. What could be read in two ways is asked about."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

from nichecraft.errors import InputError

_WITH_COMMA = re.compile(r"-?\d+,\d+")
_IN_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([, \xa0]\d{3})+(\.\d+)?")


def number_in(text: str, is_whole: bool = False) -> str:
    """With a decimal point and no thousands marks. Any other text is left for the study to judge.

    >>> number_in("7,5"), number_in("10,000", is_whole=True), number_in("unlimited")
    ('7.5', '10000', 'unlimited')
    """
    text = text.strip().replace("−", "-")
    if not _IN_THOUSANDS.fullmatch(text):
        return text.replace(",", ".") if _WITH_COMMA.fullmatch(text) else text
    joined = re.sub(r"[, \xa0]", "", text)
    if _WITH_COMMA.fullmatch(text) and not is_whole:
        raise InputError(f"Is {text} meant as {joined} or {text.replace(',', '.')}? Write that.")
    return joined


def numbers_in(text: str, are_whole: bool = False) -> list[str]:
    """
    >>> numbers_in("4,8,16"), numbers_in("7,5; 10"), numbers_in("0,5"), numbers_in("5,6", True)
    (['4', '8', '16'], ['7.5', '10'], ['0.5'], ['5', '6'])
    >>> numbers_in("500, 10,000", True)
    ['500', '10000']
    """
    if ";" in text:
        return [number_in(part, are_whole) for part in text.split(";") if part.strip()]
    numbers: list[str] = []
    for word in (word.strip(",") for word in text.replace("−", "-").split()):
        if are_whole and _IN_THOUSANDS.fullmatch(word) and ",0" in word:
            numbers.append(number_in(word, is_whole=True))  # nobody lists a number as 000
        elif are_whole or not _WITH_COMMA.fullmatch(word):
            numbers += filter(None, word.split(","))
        elif word.lstrip("-").startswith("0,"):
            numbers.append(number_in(word))
        else:
            raise InputError(
                f"Is {word} one number or two? Write {word.replace(',', '.')} for one, or "
                f"{word.replace(',', ', ')} with a space for two."
            )
    return numbers


def names_in(text: str) -> list[str]:
    """Commas separate them, except inside quotation marks."""
    names = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    return [name.strip() for name in names if name.strip()]


def as_names(names: Iterable[str]) -> str:
    """
    >>> as_names(["CZ", "Korea, South"])
    'CZ, "Korea, South"'
    """

    def quoted(name: str) -> str:
        csv.writer(line := io.StringIO(), lineterminator="").writerow([name])
        return line.getvalue()

    return ", ".join(map(quoted, names))


def value_in(text: str) -> Any:
    """A model's parameter, whose type only its spelling shows.

    >>> value_in("2,5"), value_in("False"), value_in("lq")
    (2.5, False, 'lq')
    """
    text = number_in(text)
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return float(text) if re.fullmatch(r"-?\.\d+", text) else text


def as_value(value: Any) -> str:
    return value if isinstance(value, str) and value_in(value) == value else json.dumps(value)


def values_in(text: str) -> list[Any]:
    if re.search(r'["\[{]', text):
        if isinstance(values := value_in(f"[{text}]"), list):
            return values
        raise InputError(f"The quotation marks or brackets in {text} are not paired.")
    return [value_in(one) for one in numbers_in(text)]


def as_values(values: list[Any]) -> str:
    plain = ", ".join(map(as_value, values))
    return json.dumps(values)[1:-1] if re.search(r'["\[{]', plain) else plain


def as_number(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
