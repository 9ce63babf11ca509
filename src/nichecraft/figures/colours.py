"""Colours that stay apart for colour-blind readers and in grey print."""

import colorsys
from collections.abc import Collection

import numpy as np

from nichecraft.arrays import Floats, Ints

# Okabe and Ito's palette, then Tol's muted one.
DISTINCT = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933",
    "#882255", "#44aa99",
)  # fmt: skip
GREY = "#8a9199"
GREEN, SEA, CALIBRATION_AREA = "#0b7a5f", "#f5f8fa", "#e8590c"
# Evenly spaced stops of viridis and magma (CC0), and of a blue-to-brown scale.
RAMPS = {
    "suitability": "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725",
    "heat": "#fcfdbf #fec287 #fb8761 #e55064 #b5367a #812581 #4f127b #1c1044",
    "diverging": "#8c510a #d8a75c #f6e8c3 #f7f7f7 #c6dbef #5c9fd0 #08519c",
}
_MILD_TO_HARSH = ("#0072b2", "#009e73", "#e69f00", "#d55e00", "#882255")


def distinct(count: int, taken: Collection[str] = ()) -> list[str]:
    """No two are the same. After the palette, hues go round by the golden angle."""
    chosen = [colour for colour in DISTINCT if colour not in taken][:count]
    for step in range(count + len(taken)):
        if len(chosen) == count:
            break
        channels = colorsys.hls_to_rgb(0.38197 * step % 1, (0.25, 0.7, 0.45)[step % 3], 0.65)
        if (colour := "#" + bytes(round(255 * one) for one in channels).hex()) not in taken:
            chosen.append(colour)
    return chosen


def mild_to_harsh(count: int) -> list[str]:
    if count > len(_MILD_TO_HARSH):
        return distinct(count)
    places = np.linspace(0, len(_MILD_TO_HARSH) - 1, count).round().astype(int)
    return [_MILD_TO_HARSH[place] for place in places]


def rgb(colours: list[str]) -> Ints:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], dtype=np.uint8)


def ramp(name: str, shares: Floats) -> Ints:
    """Red, green and blue at shares of the way along a ramp."""
    stops = rgb(RAMPS[name].split())
    along = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(shares, along, channel) for channel in stops.T], -1).astype(np.uint8)


def by_label(labels: list[tuple[str, str | None]], taken: Collection[str] = ()) -> dict[str, str]:
    """A colour for each distinct label: its own, or else the next that nothing else has."""
    chosen = {label: colour for label, colour in reversed(labels) if colour}
    ordered = dict.fromkeys(label for label, _ in labels if label)
    free = iter(distinct(len(ordered), {*taken, *chosen.values()}))
    return {label: chosen.get(label) or next(free) for label in ordered}
