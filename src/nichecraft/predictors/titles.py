"""Predictors in words, with their units where those are certain."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.predictors.names import folded
from nichecraft.predictors.stack import Predictors

BIOCLIM = {
    "bio1": ("Annual mean temperature", "°C"),
    "bio2": ("Mean daily range of temperature", "°C"),
    "bio3": ("Isothermality", "%"),
    "bio4": ("Temperature seasonality", "°C × 100"),
    "bio5": ("Highest temperature of the warmest month", "°C"),
    "bio6": ("Lowest temperature of the coldest month", "°C"),
    "bio7": ("Annual range of temperature", "°C"),
    "bio8": ("Mean temperature of the wettest quarter", "°C"),
    "bio9": ("Mean temperature of the driest quarter", "°C"),
    "bio10": ("Mean temperature of the warmest quarter", "°C"),
    "bio11": ("Mean temperature of the coldest quarter", "°C"),
    "bio12": ("Annual precipitation", "mm"),
    "bio13": ("Precipitation of the wettest month", "mm"),
    "bio14": ("Precipitation of the driest month", "mm"),
    "bio15": ("Precipitation seasonality", "%"),
    "bio16": ("Precipitation of the wettest quarter", "mm"),
    "bio17": ("Precipitation of the driest quarter", "mm"),
    "bio18": ("Precipitation of the warmest quarter", "mm"),
    "bio19": ("Precipitation of the coldest quarter", "mm"),
}
"""Each one's title, and its unit in WorldClim 2. Other providers scale them differently."""
_TENTHS = "°C × 10"
_TEMPERATURES = ("bio1", "bio5", "bio6", "bio8", "bio9", "bio10", "bio11")
_SUMMER = ("bio5", "bio10")


class Title(NamedTuple):
    """A predictor as a reader should see it.

    >>> str(Title("bio12", "annual precipitation", "mm")), Title("depth", unit="m").label
    ('annual precipitation (bio12, mm)', 'depth (m)')
    """

    name: str
    words: str = ""
    unit: str = ""

    def __str__(self) -> str:
        """For the middle of a sentence."""
        aside = ", ".join(filter(None, (self.name if self.words else "", self.unit)))
        return (self.words or self.name) + (f" ({aside})" if aside else "")

    @property
    def label(self) -> str:
        """For an axis or a table. A user's own name keeps its letter case."""
        text = str(self)
        return text[0].upper() + text[1:] if self.words else text


class Titles(dict[str, Title]):
    """By name. A predictor that a model derived, such as a principal component, has one too."""

    def __missing__(self, name: str) -> Title:
        return named(name)

    def label(self, name: str) -> str:
        return self[name].label


def named(name: str) -> Title:
    """From the name alone, which never says what the unit is."""
    if variable := _bioclimatic(name):
        return Title(name, BIOCLIM[variable][0].lower())
    if component := re.fullmatch(r"PC(\d+)", name):
        return Title(name, f"principal component {component[1]}")
    return Title(name)


def titles_of(names: Sequence[str], X: Floats, predictors: Predictors | None = None) -> Titles:
    """From the predictors' values at the records, and what their files say of them."""
    columns, titles = dict(zip(names, X[:: len(X) // 5000 + 1].T, strict=True)), Titles()
    by_name = {layer.name: layer for layer in predictors.layers} if predictors else {}
    evident = _evident_units({_bioclimatic(name): values for name, values in columns.items()})
    for name in columns:
        words, unit = named(name).words, evident.get(_bioclimatic(name), "")
        if layer := by_name.get(name):
            if layer.provenance and (given := layer.provenance.title):
                words = "" if given.casefold() == name.casefold() else given.lower()
            # Files in tenths of a degree are often labelled as degrees. NetCDF writes no unit as 1.
            if unit != _TENTHS and layer.meaning.unit not in ("", "1"):
                unit = layer.meaning.unit
        titles[name] = Title(name, words, unit)
    return titles


def _bioclimatic(name: str) -> str:
    """Its key in `BIOCLIM`, or nothing."""
    found = re.fullmatch(r"bio_?0?(\d\d?)", folded(name))
    return f"bio{found[1]}" if found and f"bio{found[1]}" in BIOCLIM else ""


def _evident_units(values: Mapping[str, Floats]) -> dict[str, str]:
    """Only for a set in one of WorldClim's conventions, which a summer temperature gives away."""
    if not (degrees := _unit_of_temperatures(values)):
        return {}
    units = {name: degrees for name in _TEMPERATURES if name in values}
    scale = 10 if degrees == _TENTHS else 1
    for name, (least, most) in {"bio2": (3, 25), "bio7": (7.5, 75)}.items():
        if name in values and least < np.median(values[name]) / scale < most:
            units[name] = degrees
    # Less could be centimetres or inches, and more could be tenths of a millimetre.
    if "bio12" in values and 400 <= np.median(values["bio12"]) <= 4000:
        year = values["bio12"]
        units |= {
            name: unit
            for name, (_, unit) in BIOCLIM.items()
            if unit == "mm" and name in values and (values[name] <= year + 1).all()
        }
    return units


def _unit_of_temperatures(values: Mapping[str, Floats]) -> str:
    """Nothing unless the values rule out Fahrenheit, kelvins and standardised layers."""
    if not (summers := [values[name] for name in _SUMMER if name in values]):
        return ""
    summer = np.median(summers[0])
    every = np.concatenate([values[name] for name in _TEMPERATURES if name in values])
    is_whole = bool((every == every.round()).all())
    if is_whole and 135 < summer < 500 and every.min() < 200:
        return _TENTHS
    return "°C" if not is_whole and 12 < summer < 45 and np.abs(every).max() < 60 else ""
