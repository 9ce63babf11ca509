"""From files, folders and arrays to layers, each under its plain name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nichecraft.errors import InputError, listing
from nichecraft.meaning import Meaning
from nichecraft.predictors import bioclim
from nichecraft.predictors.contents import layers_in
from nichecraft.predictors.folders import left_out_of, rasters_at, rasters_under
from nichecraft.predictors.found import EVERY_TIME, Found
from nichecraft.predictors.interpreting import Hints, known_values
from nichecraft.predictors.names import BIOCLIM_COUNT, bioclim_number, natural_order, plain_name
from nichecraft.predictors.probe import Probe, probes_of
from nichecraft.predictors.series import in_series
from nichecraft.predictors.stack import Predictors, settled_layers
from nichecraft.predictors.xarrays import is_xarray, layers_in_xarray

if TYPE_CHECKING:
    import xarray as xr

Raster: TypeAlias = "str | PathLike[str] | Predictors | xr.Dataset | xr.DataArray"
Rasters: TypeAlias = "Raster | Iterable[Raster]"
MOST_LAYERS = 500
_LEAST_CELLS = 5


@dataclass(frozen=True, eq=False)
class Offer:
    """All the layers in some files and arrays. One that is not used need not be usable."""

    found: dict[str, Found]
    """By name: in natural order, unless they all had their order settled together."""
    probes: dict[Found, Probe]
    notices: list[str]


def as_list(rasters: Any) -> list[Any]:
    """Each raster by itself, and those that are files or folders as absolute paths."""
    if isinstance(rasters, str | PathLike):
        return [Path(rasters).absolute()]
    if isinstance(rasters, Predictors) or is_xarray(rasters):
        return [rasters]
    if isinstance(rasters, list | tuple | set | Iterator):
        return [one for raster in rasters for one in as_list(raster)]
    raise InputError(
        f"Layers cannot be read from a {type(rasters).__name__}, which does not say where on Earth "
        "they lie. Give paths, or an xarray Dataset or DataArray with x and y coordinates."
    )


def find_layers(rasters: Rasters, hints: Hints, dated: Rasters = ()) -> Offer:
    """A time axis makes a series, unless the hints pick a time. In `dated`, so do names."""
    given, dated = as_list(rasters), as_list(dated)
    paths = [one for one in given if isinstance(one, Path)]
    # A folder of dated layers may have one for each year, or for each predictor.
    nested = [
        file
        for one in dated
        for file in (
            rasters_under(one) or [one] if isinstance(one, Path) and one.is_dir() else [one]
        )
    ]
    of_dated = _found_in(nested, hints.crs, EVERY_TIME)
    found = _found_in(given, hints.crs, hints.time or EVERY_TIME)
    found = found + in_series([], of_dated) if hints.time else in_series(found, of_dated)
    if dated and not any(one.steps or one.times[1:] for one in found):
        raise InputError.of(
            "no_dates",
            "None of the layers in `dated` has a date: {names}. Put a year or a month in each "
            "file's or band's name, as in ndvi_2004.tif or ndvi_2004-06.tif.",
            names=listing(one.layer.name for one in of_dated),
        )
    if not 0 < len(found) <= MOST_LAYERS:
        raise InputError(
            f"The predictors hold {len(found):,} layers; a study takes 1 to {MOST_LAYERS}."
        )
    probes = probes_of(found)
    _name_hidden_bioclim(found, probes)
    plain = Counter(plain_name(one.layer.name) for one in found)
    by_name: dict[str, Found] = {}
    for one in found:
        layer, name = one.layer, plain_name(one.layer.name)
        if plain[name] > 1 or one.is_settled:
            name = layer.name
        if twin := by_name.get(name.casefold()):
            first, second = (str(each.source.address) for each in (twin.layer, layer))
            if first == second and twin.layer.files and layer.files:
                first, second = str(twin.layer.files[0]), str(layer.files[0])
            raise InputError(
                f"Two layers are called '{name}': in {first} and {second}. Give only the files "
                "of one period and model."
            )
        one.layer, by_name[name.casefold()] = replace(layer, name=name), one
    if hints.check_bioclim:
        _check_bioclim([one for one in found if not one.is_settled], probes)

    every = [*found, *(step for one in found for _, step in one.steps)]
    used = {*paths, *(file for one in every for file in one.layer.files)}
    notices = [
        f"Not read from the folder {path.name}: {listing(names)}. To use one, unpack it if need "
        "be, and name it as you did the folder."
        for path in paths
        if (names := left_out_of(path, used))
    ]
    found.sort(key=lambda one: natural_order(one.layer.name))
    places = {one.settled_at for one in found}
    if None not in places and len(places) == len(found):
        found.sort(key=lambda one: one.settled_at or 0)
    return Offer({one.layer.name: one for one in found}, probes, notices)


def _found_in(given: list[Any], crs: str | None, time: str) -> list[Found]:
    paths = [one for one in given if isinstance(one, Path)]
    addresses = dict.fromkeys(address for path in paths for address in rasters_at(path))
    found = [one for address in addresses for one in layers_in(address, crs, time)]
    for raster in given:
        if isinstance(raster, Predictors):
            found += settled_layers(raster)
        elif is_xarray(raster):
            found += layers_in_xarray(raster, crs, time)
    return found


def _name_hidden_bioclim(found: list[Found], probes: dict[Found, Probe]) -> None:
    stacks = defaultdict(list)
    for one in found:
        if one.may_be_bioclim:
            stacks[one.layer.source].append(one)
    for stack in stacks.values():
        by_number = dict(enumerate(stack, start=1))
        values = _at_same_cells(by_number, probes)
        if len(values) == BIOCLIM_COUNT and bioclim.are_bioclimatic(values):
            for number, one in by_number.items():
                meaning = Meaning(unit=one.layer.meaning.unit)
                one.layer = replace(one.layer, name=f"bio{number}", meaning=meaning)


def _check_bioclim(found: list[Found], probes: dict[Found, Probe]) -> None:
    """Put right a whole set that was sorted as text. Refuse any other that is mixed up."""
    by_number = {
        number: one
        for one in found
        if (number := bioclim_number(one.layer.name)) and one.layer.name == f"bio{number}"
    }
    values = _at_same_cells(by_number, probes)
    broken = bioclim.broken_identities(values)
    if not broken:
        return
    files = listing(
        dict.fromkeys(str(by_number[number].layer.source.address) for number in values), 3
    )
    meant = bioclim.true_numbers(values)
    if meant and len(values) == BIOCLIM_COUNT:
        order = listing([f"bio{number}" for number in meant.values()], 3)
        for number, one in by_number.items():
            one.layer = replace(one.layer, name=f"bio{meant[number]}")
            one.notices.append(
                f"The bioclimatic variables in {files} are in alphabetical order ({order}), "
                "as their values show. They were renamed to what they are."
            )
    elif meant or bioclim.are_bioclimatic(values) or bioclim.exchanged_pair(values):
        cause = "in alphabetical order" if meant else "out of order, or in different units"
        raise InputError.of(
            "bioclim_mixed_up",
            "The bioclimatic variables in {files} are not what their names or places say: "
            "{broken}. They seem to be {cause}. Rename them, or to use them as they are, add "
            "`layers.check_bioclim=false`.",
            files=files,
            broken=listing(broken, 3),
            cause=cause,
        )
    else:
        for number in values:
            by_number[number].notices.append(
                f"Check the names and units of the layers in {files}: {listing(broken, 3)}, "
                "which the definitions of the bioclimatic variables rule out."
            )


def _at_same_cells(by_number: dict[int, Found], probes: dict[Found, Probe]) -> bioclim.Values:
    """The values of those layers that were probed alike, where all of them have one."""
    layouts = Counter(probes[one].layout for one in by_number.values())
    if len(by_number) < 2:
        return {}
    usual = layouts.most_common(1)[0][0]
    alike = {number: one for number, one in by_number.items() if probes[one].layout == usual}
    length = min(len(probes[one].numbers) for one in alike.values())
    columns = np.array([known_values(one, probes[one])[:length] for one in alike.values()])
    cells = np.flatnonzero(~np.isnan(columns.sum(axis=0)))
    if len(cells) < _LEAST_CELLS:
        return {}
    return dict(zip(alike, columns[:, cells[:: len(cells) // 1000 + 1]], strict=True))
