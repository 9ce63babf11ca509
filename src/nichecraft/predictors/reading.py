"""From files, arrays and the user's settings to layers on one grid."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nichecraft.errors import InputError, listing, takes_keywords_of
from nichecraft.geo.crs import parse_crs
from nichecraft.geo.grid import Grid
from nichecraft.messages import Message
from nichecraft.predictors.alignment import overlaps, resampling_for
from nichecraft.predictors.finding import Rasters, as_list, find_layers
from nichecraft.predictors.interpreting import Hints, interpreted, require_one_time
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.names import require_name
from nichecraft.predictors.recoding import ClassMatching
from nichecraft.predictors.series import Timing, interpreted_steps, timed
from nichecraft.predictors.stack import Origin, Predictors
from nichecraft.predictors.timeline import Timeline


@takes_keywords_of("layers")
def read_predictors(
    paths: Rasters = (),
    categorical: Iterable[str] = (),
    *,
    dated: Rasters = (),
    use: Iterable[str] = (),
    crs: str | None = None,
    align_to: str | None = None,
    time: str | int | None = None,
    continuous: Iterable[str] = (),
    no_data: Mapping[str, Sequence[float] | float | str] | None = None,
    check_bioclim: bool = True,
    lag: int = 0,
    mean_over: int = 1,
    lag_by_layer: Mapping[str, int] | None = None,
    mean_by_layer: Mapping[str, int] | None = None,
    nearest_period: bool = False,
    match_classes: ClassMatching = "auto",
    check_units: bool = True,
) -> Predictors:
    """Read environmental layers from files or from xarray, under their plain names.

    Use it to see how a study will read your layers, or to take their values at some places.
    Only a sample of each layer is read now, so lazy arrays and large files stay where they are.

    Parameters
    ----------
    paths : path, xarray.Dataset, xarray.DataArray, Predictors, or a list of these
        Raster files, folders or zip archives of them, or arrays with x and y coordinates. Each
        variable, and each band of one, is a layer. One with a time axis is dated.
    categorical : list of str
        Layers of classes, such as land cover. One with a class table is categorical already.
    dated : the same kinds as `paths`
        Layers with a year, a range of years or a month in the names of their files or bands.
    use : list of str
        The layers to keep; all of them by default.
    crs : str, optional
        The coordinate reference system of layers that state none, such as "EPSG:32633".
    align_to : str, optional
        The layer on whose grid all are read; by default the grid that most of them have.
    time : str or int, optional
        Which of several times to read, such as 2010 or "2010-06".
    continuous : list of str
        Layers that hold quantities, although they have a colour or class table.
    no_data : dict, optional
        By layer, the stored numbers that mark its empty cells, in place of a guess, or "none".
    check_bioclim : bool
        Test bio1 to bio19 against their definitions, to notice bands that are out of order.
    lag : int
        A date takes the dated layers of this many periods before its own.
    mean_over : int
        It takes the mean of this many periods, which end with that one.
    lag_by_layer, mean_by_layer : dict, optional
        The same for single layers, by name.
    nearest_period : bool
        Where a dated layer has no period for a date, take the nearest.
    match_classes : {"auto", "label", "code"}
        How the classes of a dated layer are matched between its periods.
    check_units : bool
        Refuse a dated layer whose unit seems to change between its periods.

    Returns
    -------
    Predictors

    Notes
    -----
    A study holds the arguments from `use` onwards in its `layers` settings, and messages name
    them so: for `layers={"time": 2010}`, pass `time=2010` here.

    Examples
    --------
    >>> import xarray as xr
    >>> climate = xr.Dataset(
    ...     {
    ...         "BIO_01": (("lat", "lon"), [[8.1, 8.4, 8.2], [7.0, 7.7, 6.9]]),
    ...         "BIO_12": (("lat", "lon"), [[610, 640, 655], [700, 820, 790]]),
    ...     },
    ...     coords={"lat": [49.5, 48.5], "lon": [10.5, 11.5, 12.5]},
    ... )
    >>> read_predictors(climate, crs="EPSG:4326")
    <Predictors: bio1, bio12; 2 rows by 3 columns of 1 in EPSG:4326>
    """
    given, dated, time = as_list(paths), as_list(dated), None if time is None else str(time)
    categorical, use, continuous = map(_as_names, (categorical, use, continuous))
    no_data = {name: _as_markers(numbers) for name, numbers in (no_data or {}).items()}
    options: dict[str, Any] = {
        "categorical": categorical,
        "use": use,
        "crs": crs,
        "align_to": align_to,
        "time": time,
        "continuous": continuous,
        "no_data": no_data,
        "lag": lag,
        "mean_over": mean_over != 1 and mean_over,
        "lag_by_layer": lag_by_layer,
        "mean_by_layer": mean_by_layer,
        "nearest_period": nearest_period,
    }
    settings = {name: value for name, value in options.items() if value}
    if not check_bioclim:
        settings["check_bioclim"] = False
    if len(given) == 1 and isinstance(given[0], Predictors) and not (settings or dated):
        return given[0]

    hints = Hints(crs, time, check_bioclim=check_bioclim)
    offer = find_layers(given, hints, dated)
    names = list(offer.found)
    classes, quantities, chosen = (
        {require_name(name, names) for name in some} for some in (categorical, continuous, use)
    )
    if both := classes & quantities:
        raise InputError(f"{listing(sorted(both))} cannot be both categorical and continuous.")
    is_classed = dict.fromkeys(classes, True) | dict.fromkeys(quantities, False)
    markers = {require_name(name, names): numbers for name, numbers in no_data.items()}
    used = {name: found for name, found in offer.found.items() if name in chosen or not use}
    require_one_time(list(used.values()), hints)
    vouched_for = {*chosen, *is_classed}
    if colours := [name for name, one in used.items() if one.is_colour and name not in vouched_for]:
        raise InputError.of(
            "picture",
            "{where} is a picture: its bands are red, green and blue. Give the raster of values "
            "that it was drawn from. If the bands do hold measurements, add "
            "`layers.continuous={names}`.",
            where=used[colours[0]].layer.source.address,
            names=",".join(colours),
        )
    timing = Timing(lag, mean_over, lag_by_layer or {}, mean_by_layer or {})
    changing = [name for name, found in used.items() if found.steps]
    if not changing and (timing != Timing() or nearest_period):
        raise InputError.of(
            "nothing_dated",
            "A lag, a mean over periods and `layers.nearest_period` are for layers that change "
            "with time, and none of these does. Give some with `dated`.",
        )
    layers, notices, series = [], {}, []
    for name, found in used.items():
        layer, notices[name] = interpreted(
            found, offer.probes[found], is_classed.get(name), markers.get(name)
        )
        layers.append(layer)
        if found.steps:
            steps, said = interpreted_steps(
                found, layer, markers.get(name), match_classes, check_units
            )
            is_kept = found.is_settled and timing == Timing()
            series.append(steps if is_kept else timed(steps, *timing.of(layer, changing)))
            notices[name] = list(dict.fromkeys(notices[name] + said))
    grid = offer.found[require_name(align_to, names)].layer.grid if align_to else None
    nearest_period |= any(
        one.timeline.takes_nearest for one in (*given, *dated) if isinstance(one, Predictors)
    )
    predictors = on_one_grid(layers, notices, grid).over(Timeline.of(series, nearest_period))
    earlier = (one.assumed_crs for one in given if isinstance(one, Predictors))
    predictors = replace(
        predictors,
        notices=(*offer.notices, *predictors.notices),
        assumed_crs=crs or next(earlier, None),
    )
    if all(isinstance(one, Path) for one in (*given, *dated)):
        object.__setattr__(predictors, "origin", Origin(tuple(given), settings, tuple(dated)))
    return predictors


def _as_names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _as_markers(numbers: Sequence[float] | float | str) -> tuple[float, ...]:
    """In any form that a message advises."""
    if not isinstance(numbers, str):
        return tuple(numbers) if isinstance(numbers, Iterable) else (numbers,)
    try:
        return () if numbers == "none" else tuple(map(float, numbers.split(",")))
    except ValueError:
        raise InputError.of(
            "not_markers", "`layers.no_data` takes numbers or 'none', not '{text}'.", text=numbers
        ) from None


def read_one_layer(path: Path, role: str, crs: str | None = None) -> Predictors:
    """A raster beside the predictors, such as one of effort. `role` names it in messages.

    It may come from elsewhere than they do. So if it states no system and its coordinates can
    be degrees, they are not taken for the metres of `crs`.
    """
    offer = None
    if crs and not parse_crs(crs).is_geographic:
        with suppress(InputError):
            offer = find_layers(path, Hints())
    offer = offer or find_layers(path, Hints(crs))
    found, *others = offer.found.values()
    if others or len(times := found.steps or found.times) > 1:
        held = f"{len(offer.found)} bands" if others else f"{len(times)} times"
        raise InputError(f"{role} {path.name} has {held}. Give one.")
    layer, _ = interpreted(found, offer.probes[found], None, None, can_ask=False)
    return Predictors((layer,), layer.grid)


def on_one_grid(
    layers: Sequence[Layer], notices: Mapping[str, list[str]], grid: Grid | None = None
) -> Predictors:
    """`notices` are by layer. `{layers}` in one stands for all the layers that share it."""

    def same(first: Grid, second: Grid) -> bool:
        return first.window == second.window and first.offset_in(second) == (0, 0)

    grids = Counter(layer.grid for layer in layers)
    grid = grid or max(grids, key=lambda one: sum(n for g, n in grids.items() if same(g, one)))
    about = defaultdict(list)
    for layer in layers:
        for notice in notices.get(layer.name, ()):
            about[notice].append(layer.name)
        if same(layer.grid, grid):
            continue
        if not overlaps(layer, grid):
            raise InputError(f"The layer {layer.name} does not overlap the other layers.")
        if (how := resampling_for(layer, grid)) is not None:
            notice = f"The grid of {{layers}} differs from the others; resampled ({how.name})."
        else:
            notice = "The extent of {layers} differs from the others; only common cells are used."
        about[notice].append(layer.name)
    return Predictors(tuple(layers), grid, tuple(map(_naming, about, about.values())))


def _naming(notice: str, names: list[str]) -> str:
    if isinstance(notice, Message):
        if notice.values.get("layers") != "{layers}":
            return notice
        return Message(notice.code, notice.template, **notice.values | {"layers": listing(names)})
    return notice.replace("{layers}", listing(names))
