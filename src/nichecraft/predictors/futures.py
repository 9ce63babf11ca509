"""The climate model, pathway and period that the names of files and folders give."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nichecraft.periods import Period
from nichecraft.predictors.names import find_name
from nichecraft.storage import Stored

BASELINE = "baseline"


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z\d])(?:{pattern})(?![a-z\d])", re.IGNORECASE)


_PATHWAY = _word(
    r"ssp[-_. ]?\d[-_. ]?\d[._p]?\d|rcp[-_. ]?\d[._p]?\d|baseline|historical|present|current"
)
_YEAR = r"(?:1[89]|2[0-3])\d\d"
_MONTH = rf"{_YEAR}-(?:0[1-9]|1[0-2])"
_MONTHS = rf"{_MONTH}(?:_{_MONTH})?"
_PERIOD = _word(rf"{_MONTHS}|{_YEAR}(?:[-_–]{_YEAR}|[-–][3-9]\d|s)?")
_OF_THE_FILE = _word(
    r"wc2\.\d|worldclim|chelsa|v\.?\d\.\d|\d+(?:\.\d+)?[ms]|tile[-_]?\d+|cmip\d"
    r"|cropped|clipped|masked|resampled|copy|\(\d+\)"  # or a copy would count as another model
)
_OF_ANY_CLIMATE = _word(
    r"bio(?:c|clim|climatic|vars?)?(?:[-_. ]?\d\d?)?|tmin|tmax|prec|climate|futures?|layers"
    r"|predictors|projections?|scenarios?"
)
# Such as cc85bi701: a model's two letters, the RCP, the variables, the decade and a layer's number.
_WORLDCLIM_1 = re.compile(r"([a-z]{2})(26|45|60|85)(?:bi|tn|tx|pr)([57]0)\d*", re.IGNORECASE)
_WORLDCLIM_1_PERIODS = {"50": "2041-2060", "70": "2061-2080"}


@dataclass(frozen=True)
class Future(Stored, kind="future"):
    """What a scenario is of. What its name does not say is empty."""

    climate_model: str = ""
    pathway: str = ""
    """Such as ssp245 or rcp45; `BASELINE` for a climate model's own present."""
    period: str = ""

    @classmethod
    def named(cls, name: str) -> "Future":
        """
        >>> Future.named("wc2.1_10m_bioc_MIROC6_SSP2-4.5_2041_2060")
        Future(climate_model='MIROC6', pathway='ssp245', period='2041-2060')
        """
        return _read([name], ()) or cls()

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.climate_model, self.pathway, self.period)))

    @property
    def is_baseline(self) -> bool:
        return self.pathway == BASELINE

    @property
    def is_placed(self) -> bool:
        """Whether it can be set beside other climate models' futures."""
        return bool(self.pathway and self.period) and not self.is_baseline

    @property
    def months(self) -> Period | None:
        """Its period, if that is given by its months."""
        return Period.parse(self.period) if re.fullmatch(_MONTHS, self.period) else None

    @property
    def year(self) -> float | None:
        """The middle of its period, where that of the year 2050 is 2050."""
        if self.months:
            return self.months.middle - 0.5
        years = [int(year) for year in re.findall(_YEAR, self.period)]
        return sum(years) / len(years) if years else None

    @property
    def place_in_order(self) -> tuple[str, str, float, str]:
        """Baselines, then pathways by their forcing, which is in their last two digits."""
        forcing = "" if self.is_baseline else self.pathway[-2:]
        return forcing, self.pathway, self.year or 0, self.name.casefold()


def without_period(scenario: str) -> str:
    """What the futures of one series share.

    >>> without_period("MIROC6_2015-2100_ssp245"), without_period("warm_2050-07")
    ('MIROC6_ssp245', 'warm')
    """
    return "_".join(_words_left(scenario, [_PERIOD]))


def in_period(scenario: str, period: Period | str) -> str:
    """The name of one future of a scenario that has a time axis."""
    return f"{without_period(scenario)}_{period}".lstrip("_")


def pathway_title(pathway: str) -> str:
    """
    >>> pathway_title("ssp245"), pathway_title("rcp85")
    ('SSP2-4.5', 'RCP8.5')
    """
    family = f"SSP{pathway[3]}-" if pathway.startswith("ssp") else "RCP"
    return f"{family}{pathway[-2]}.{pathway[-1]}"


def futures_of(
    files: Sequence[Path], root: Path, layers: Collection[str]
) -> dict[Path, Future | None]:
    """For files under `root`; None where the names contradict each other.

    `layers` are today's, whose names are not those of climate models.
    """
    variables = [variable_in(name) for name in layers]
    by_layer = {file.parent for file in files if find_name(file.stem, list(layers))}
    found = {}
    for file in files:
        *folders, _ = file.relative_to(root).parts
        stem = file.stem
        if not _PATHWAY.search(stem) and not _WORLDCLIM_1.fullmatch(stem):
            above = _read(folders, variables)
            if file.parent in by_layer or (above and above.climate_model):
                stem = " ".join(_PERIOD.findall(stem))  # the rest is only a layer's name
        found[file] = _read([*folders, stem], variables)
    return found


def variable_in(name: str, climate_model: str = "") -> str:
    """A layer's name without all that says which climate it is of.

    >>> variable_in("CHELSA_gdd5_2041-2070_gfdl-esm4_ssp126_V.2.1", "GFDL-ESM4")
    'gdd5'
    """
    patterns = [_PATHWAY, _PERIOD, _OF_THE_FILE, *map(_spelt, filter(None, [climate_model]))]
    return "_".join(_words_left(name, patterns)).casefold()


def _read(parts: Sequence[str], variables: Iterable[str]) -> Future | None:
    """From the names of folders and a file, the outermost first."""
    if parts and (old := _WORLDCLIM_1.fullmatch(parts[-1])):
        return Future(old[1].upper(), f"rcp{old[2]}", _WORLDCLIM_1_PERIODS[old[3]])
    pathways = {_plain_pathway(one) for part in parts for one in _PATHWAY.findall(part)}
    periods = {_plain_period(one) for part in parts for one in _PERIOD.findall(part)}
    if len(spans := {period for period in periods if "-" in period}) == 1:
        periods = spans  # a folder may call 2041-2060 the 2050s
    if len(pathways) > 1 or len(periods) > 1:
        return None
    future = Future("", min(pathways, default=""), min(periods, default=""))
    longest_first = sorted(filter(None, variables), key=len, reverse=True)
    patterns = [_PATHWAY, _PERIOD, _OF_THE_FILE, *map(_spelt, longest_first), _OF_ANY_CLIMATE]
    left = [_words_left(part, patterns) for part in parts]
    if parts and _PATHWAY.search(parts[-1]) and left[-1]:
        left = left[-1:]
        if "chelsa" in parts[-1].casefold():  # the other word is a variable that today lacks
            left = [[word for word in left[0] if "-" in word] or left[0]]
    words = dict.fromkeys("-".join(words) for words in left if words)
    return replace(future, climate_model="-".join(words))


def _plain_pathway(text: str) -> str:
    digits = re.sub(r"\D", "", text)
    return text[:3].lower() + digits if digits else BASELINE


def _plain_period(text: str) -> str:
    """2041_2060 and 2041-60 are 2041-2060."""
    if re.fullmatch(_MONTHS, text):
        return text
    return re.sub(r"^(\d\d)(\d\d)-(\d\d)$", r"\1\2-\1\3", re.sub("[_–]", "-", text))


def _spelt(name: str) -> re.Pattern[str]:
    """The name with any punctuation between its words."""
    return _word("[-_. ]".join(map(re.escape, re.split("[-_. ]", name))))


def _words_left(text: str, patterns: Iterable[re.Pattern[str]]) -> list[str]:
    for pattern in patterns:
        text = pattern.sub("_", text)
    return [word for part in re.split(r"[_\s]", text) if (word := part.strip("-.,()"))]
