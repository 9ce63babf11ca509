"""A symmetric filter down a grid's columns and then along its rows, with sums in registers."""

import numpy as np

from nichecraft.arrays import Floats, Ints
from nichecraft.compiled import aligned_empty, kernel
from nichecraft.models.scorers.lanes import (
    LANES,
    in_every_lane,
    lanes_at,
    plus_product,
    store_lanes,
)

# Two sums at a time, as each must wait for its own last step.
_STRIDE = 2 * LANES


def convolved(
    cells: Ints, weights: Floats, down: Floats, across: Floats, width: int, wraps: bool
) -> Floats:
    """By cell number. `down` and `across` hold each row's taps at 0, 1, 2 and more cells away."""
    height, room = len(down), width + -width % _STRIDE
    binned = aligned_empty(height, room // 2).view(np.float32)
    binned[:] = 0
    line = np.zeros((1, room + 2 * across.shape[1]), np.float32)
    out = np.empty((1, height * width + _STRIDE), np.float32)
    _convolve(cells, weights, down, across, width, wraps, binned, line, out)
    return out[0, : height * width]


@kernel
def _convolve(
    cells: Ints,
    weights: Floats,
    down: Floats,
    across: Floats,
    width: int,
    wraps: bool,
    binned: Floats,
    line: Floats,
    out: Floats,
) -> None:
    for index in range(len(cells)):
        row = int(np.uint32(cells[index]) // np.uint32(width))
        binned[row, cells[index] - row * width] += weights[index]
    height, margin = len(down), across.shape[1]
    for row in range(height):
        for col in range(0, width, _STRIDE):
            first = second = in_every_lane(np.float32(0))
            for other in range(max(row - down.shape[1] + 1, 0), min(row + down.shape[1], height)):
                tap = down[row, abs(other - row)]
                first = plus_product(first, tap, lanes_at(binned, other, col))
                second = plus_product(second, tap, lanes_at(binned, other, col + LANES))
            store_lanes(line, 0, margin + col, first)
            store_lanes(line, 0, margin + col + LANES, second)
        for col in range(margin if wraps else 0):
            line[0, col] = line[0, width + col]
            line[0, margin + width + col] = line[0, margin + col]
        # What runs past the end of a row is overwritten by the next.
        for col in range(0, width, _STRIDE):
            first = second = in_every_lane(np.float32(0))
            for shift in range(1 - margin, margin):
                tap, at = across[row, abs(shift)], margin + col + shift
                first = plus_product(first, tap, lanes_at(line, 0, at))
                second = plus_product(second, tap, lanes_at(line, 0, at + LANES))
            store_lanes(out, 0, row * width + col, first)
            store_lanes(out, 0, row * width + col + LANES, second)
