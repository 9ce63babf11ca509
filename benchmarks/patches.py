"""Finding the patches that hold a record: our runs along rows, beside scipy.ndimage.label.

python benchmarks/patches.py [SIDE]
"""

from harness import cpu_seconds, print_table  # isort: skip

import sys
import tracemalloc

import numpy as np
from scipy import ndimage

from nichecraft.geo.grid import Grid
from nichecraft.maps.patches import Patches


def suitable_cells(side: int, rng: np.random.Generator) -> np.ndarray:
    """About a fifth of the cells, in broad patches with speckled edges."""
    smooth = ndimage.gaussian_filter(rng.normal(size=(side // 8, side // 8)), 8)
    rows = (row.repeat(8) for row in (smooth / smooth.std()).repeat(8, axis=0))
    return np.array([row + rng.normal(0, 0.15, len(row)) > 0.8 for row in rows])


def by_runs(mask: np.ndarray, records: np.ndarray) -> np.ndarray:
    grid = Grid("EPSG:4326", 0, 80, 1 / 240, 1 / 240, *mask.shape)
    patches = Patches(lambda window: mask[window.slices], grid)
    return patches.cells_of(patches.holding(records), grid.window)


def by_labels(mask: np.ndarray, records: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(mask)
    occupied = np.zeros(count + 1, bool)
    occupied[labels.flat[records]] = True
    occupied[0] = False
    return occupied[labels]


def main(side: int) -> None:
    rng = np.random.default_rng(0)
    mask = suitable_cells(side, rng)
    records = rng.integers(mask.size, size=500)
    assert np.array_equal(by_runs(mask, records), by_labels(mask, records))
    rows = []
    for method in (by_runs, by_labels):
        seconds = cpu_seconds(lambda method=method: method(mask, records))
        tracemalloc.start()
        method(mask, records)
        rows.append([method.__name__, seconds, tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    print_table([f"{mask.size:,} cells", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 12_000)
