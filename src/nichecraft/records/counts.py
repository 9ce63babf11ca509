"""A target group as a GeoTIFF of its records' counts by pixel, with a band for each group."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nichecraft import files
from nichecraft.arrays import Ints
from nichecraft.errors import InputError
from nichecraft.files import expanded
from nichecraft.geo.grid import Grid

_TAG = "NICHECRAFT_EFFORT"
_MOST_PIXELS = 2**27


@dataclass(frozen=True)
class TileRequest:
    """What was counted in GBIF's density tiles."""

    years: tuple[int, ...]
    """The first and the last; empty for all records, dated or not."""
    kinds: tuple[str, ...]
    """GBIF's bases of record."""
    countries: tuple[str, ...]
    zoom: int
    date: str
    key: str
    """The same for the same tiles, taxa and conditions."""

    @property
    def period(self) -> str:
        return " to ".join(map(str, dict.fromkeys(self.years))) or "all years"

    def described(self, hide_places: bool = False) -> str:
        """The zoom follows from the size of the range, so it is hidden with the countries."""
        kinds = ", ".join(kind.lower().replace("_", " ") for kind in self.kinds)
        conditions = [self.period, kinds, f"fetched on {self.date}"]
        if not hide_places:
            conditions[2:2] = filter(None, [", ".join(self.countries), f"zoom {self.zoom}"])
        return f"counted by pixel in GBIF's density tiles [{'; '.join(conditions)}]"

    @property
    def citation(self) -> str:
        return (
            f"GBIF.org ({self.date}) Occurrence density tiles, Maps API v2. "
            "https://api.gbif.org/v2/map/occurrence/density"
        )


@dataclass(frozen=True, eq=False)
class GroupCounts:
    grid: Grid
    pixels: Ints
    """The cells of `grid` that hold records, in order."""
    counts: Ints
    name: str = ""
    serves: tuple[str, ...] = ()
    """The taxa whose target group it is."""
    request: TileRequest | None = None
    """None for counts that the user made."""


def holds_counts(source: Any) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in (".tif", ".tiff")


def write_counts(path: Path, groups: Sequence[GroupCounts]) -> None:
    """The groups share one grid and one request."""
    import rasterio

    grid, request = groups[0].grid, groups[0].request
    transform = rasterio.Affine(grid.cell_width, 0, grid.left, 0, -grid.cell_height, grid.top)
    profile = "GTiff", grid.width, grid.height, len(groups), grid.crs, transform, "uint32"
    with rasterio.MemoryFile() as memory:
        with memory.open(*profile, tiled=True, compress="deflate", interleave="band") as dataset:
            if request:
                dataset.update_tags(**{_TAG: json.dumps(asdict(request))})
                dataset.update_tags(CITATION=request.citation)
            for band, group in enumerate(groups, 1):
                values = np.zeros(grid.size, np.uint32)
                values[group.pixels] = group.counts
                dataset.write(values.reshape(grid.height, grid.width), band)
                dataset.set_band_description(band, group.name)
                dataset.update_tags(band, SERVES="|".join(group.serves))
        files.write_bytes(path, memory.read())


def read_counts(path: Path) -> list[GroupCounts]:
    import rasterio

    if not (path := expanded(path)).is_file():
        raise InputError(f"The target group was not found: there is no file {path}.")
    try:
        with rasterio.open(path, driver="GTiff") as dataset:
            return [_band(dataset, band, path.name) for band in dataset.indexes]
    except (rasterio.errors.RasterioError, json.JSONDecodeError, TypeError) as error:
        raise InputError(
            f"The target group {path.name} is damaged, or is not a GeoTIFF. Fetch it again."
        ) from error


def _band(dataset: Any, band: int, label: str) -> GroupCounts:
    width, turn, left, _, step, top = dataset.transform[:6]
    if not dataset.crs or turn or width <= 0 or step >= 0:
        raise InputError(
            f"The target group {label} must state its coordinate system, and have north at the top."
        )
    grid = Grid(dataset.crs.to_wkt(), left, top, width, -step, *dataset.shape)
    if grid.size > _MOST_PIXELS:
        raise InputError(
            f"The target group {label} has over {_MOST_PIXELS:,} pixels. Crop it, or sum its "
            "counts in larger pixels."
        )
    values = np.nan_to_num(dataset.read(band, masked=True).filled(0), copy=False).ravel()
    counts = values[pixels := np.flatnonzero(values)]
    if (counts < 0).any() or (counts != counts.round()).any():
        raise InputError.of(
            "not_counts",
            "A raster serves as a target group if it counts records, but {file} has negative or "
            "fractional values. For a surface of effort, use `bias.method=raster` and "
            "`bias.raster=FILE`.",
            file=label,
        )
    request = None
    if stated := json.loads(dataset.tags().get(_TAG, "{}")):
        lists = {name: tuple(value) for name, value in stated.items() if isinstance(value, list)}
        request = TileRequest(**stated | lists)
    serves = tuple(filter(None, dataset.tags(band).get("SERVES", "").split("|")))
    name = dataset.descriptions[band - 1] or ""
    return GroupCounts(grid, pixels, counts.astype(np.int64), name, serves, request)
