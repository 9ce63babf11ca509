"""Layers of another time or place, matched to those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nichecraft.arrays import Floats
from nichecraft.errors import InputError, listing
from nichecraft.predictors.layers import Layer
from nichecraft.predictors.names import find_name
from nichecraft.predictors.stack import Paths, Predictors, find_layers, on_one_grid

_TEMPERATURES = {f"bio{number}" for number in (1, 5, 6, 8, 9, 10, 11)}
# No climate scenario multiplies or divides a layer by this much; a factor of ten does.
_SUSPECT_FACTOR = 6.0


def match_layers(
    paths: Paths,
    names: Sequence[str],
    categorical: Sequence[str] = (),
    *,
    static: Sequence[Layer] = (),
    crs: str | None = None,
) -> Predictors:
    """The layers called `names`, in that order and in any provider's spelling.

    The `static` layers stand in for their names, whether or not `paths` has them.
    """
    found, assumed = find_layers(paths, crs)
    on_offer = {layer.name: layer for layer in found}
    kept = {layer.name: layer for layer in static}
    matched = {name: find_name(name, list(on_offer)) for name in names if name not in kept}
    if missing := [name for name, match in matched.items() if match is None]:
        raise InputError(
            f"The layers lack {listing(missing, 30)}, which the model needs. They hold "
            f"{listing(on_offer, 30)}. To keep a layer as it is today, name it with --static."
        )
    own = {
        name: replace(on_offer[str(match)], name=name, categorical=name in categorical)
        for name, match in matched.items()
    }
    grid = on_one_grid(list(own.values()), {}).grid if own else None
    return on_one_grid([(own | kept)[name] for name in names], assumed, grid)


def check_units(names: Sequence[str], before: Floats, after: Floats, paired: bool) -> None:
    """Refuse continuous layers whose values look like the same quantity in another unit.

    `paired` says that the rows are the same places. Other places may truly differ by any
    factor, so there only temperatures and values wholly out of range are judged.
    """
    suspects = [
        f"{name} (typically {np.median(old):.4g} in training, {np.median(new):.4g} here)"
        for name, old, new in zip(names, before.T.astype(float), after.T.astype(float), strict=True)
        if _unit_differs(name, old, new, paired)
    ]
    if suspects:
        raise InputError(
            f"Likely change of unit or scale in {'; '.join(suspects)}. Convert these layers to the "
            "units of training. If the difference is real, use --set maps.check_units=false."
        )


def _unit_differs(name: str, old: Floats, new: Floats, paired: bool) -> bool:
    if not old.std() or not new.std():
        return False
    size = np.sqrt(np.mean(new**2) / np.mean(old**2))
    rescaled = all(
        max(ratio, 1 / ratio) > _SUSPECT_FACTOR for ratio in (size, new.std() / old.std())
    )
    if name in _TEMPERATURES:
        plain_old, plain_new = (np.abs(values).max() < 60 for values in (old, new))
        shift = abs(new.mean() - old.mean())
        kelvin = plain_old != plain_new and shift > 200
        fahrenheit = (
            paired
            and (plain_old or plain_new)
            and 1.7 < max(new.std() / old.std(), old.std() / new.std()) < 1.9
            and shift > 20
        )
        if kelvin or fahrenheit or (plain_old != plain_new and max(size, 1 / size) > 5):
            return True
    apart = new.min() > old.max() or new.max() < old.min()
    return bool(rescaled and (paired or apart))
