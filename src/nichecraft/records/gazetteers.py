"""The reference places that cleaning needs: those that are shipped, and those that are fetched."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import polars as pl

from nichecraft import files
from nichecraft.addresses import address_of
from nichecraft.arrays import Floats
from nichecraft.errors import InputError, ServiceError, unknown
from nichecraft.geo import outlines
from nichecraft.records.columns import find_column
from nichecraft.records.formats import open_sheet, read_table
from nichecraft.records.formats.sheet import GEOMETRY, column
from nichecraft.records.read import read_records
from nichecraft.records.reading import Reading
from nichecraft.records.values import numbers

FILES = {
    "countryref": "countryref.csv",
    "institutions": "institutions.csv",
    "hotspots": "hotspots.csv",
    "urban": "urban.parquet",
}
# The gazetteer behind each test.
TESTS = dict.fromkeys(("capitals", "centroids", "provinces"), "countryref") | {
    name: name for name in ("institutions", "hotspots", "urban")
}
SHIPPED = {"capitals": outlines.capitals, "centroids": outlines.centroids}
"""The tests that have points without a gazetteer."""


CHECKSUMS: Mapping[str, str | None] = {
    "countryref": "143274c6efcd6b648f63ee76f7b9cdebfac999581f7de056a7bce326875851bf",
    "institutions": "55230b44ae6ae8e031f5eb10e7114526664f5e08db67807064a6157fa3203bf1",
    "urban": None,  # Natural Earth's addresses have no versions
}
"""The gazetteers that can be downloaded, and the SHA-256 to expect of each."""


class Gazetteers:
    """A folder of reference places for cleaning: centroids, institutions and built-up areas.

    Parameters
    ----------
    folder
        By default NICHECRAFT_GAZETTEERS, or else a folder among the user's own data.

    Examples
    --------
    >>> Gazetteers("gazetteers").points("capitals").shape
    (202, 2)
    """

    def __init__(self, folder: Path | str | None = None) -> None:
        chosen = folder or os.environ.get("NICHECRAFT_GAZETTEERS")
        self.folder = Path(chosen or platformdirs.user_data_path("nichecraft") / "gazetteers")

    def has(self, name: str) -> bool:
        return (self.folder / FILES[name]).is_file()

    @property
    def lacking(self) -> list[str]:
        """Those that `download` would fetch."""
        return [name for name in CHECKSUMS if not self.has(name)]

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each gazetteer that is there, by file name."""
        return {
            file: files.checksum(self.folder / file) for n, file in FILES.items() if self.has(n)
        }

    def points(self, test: str) -> Floats:
        """Rows of longitude and latitude. A gazetteer adds to the points that are shipped."""
        if test not in SHIPPED:
            return self._fetched_points(test)
        if not self.has(TESTS[test]):
            return SHIPPED[test]()
        return np.vstack([SHIPPED[test](), self._fetched_points(test)])

    def _fetched_points(self, test: str) -> Floats:
        path = self.folder / FILES[TESTS[test]]
        try:
            table = pl.read_csv(path, infer_schema=False, glob=False)
        except pl.exceptions.PolarsError as error:
            raise InputError.of(
                "bad_gazetteer", "Cannot read {path}. Run `gazetteers` again.", path=path
            ) from error
        return _points(table, test).drop_nulls().unique().to_numpy()

    def download(self, say: Callable[[str], None] = lambda message: None) -> None:
        """Fetch those that are lacking.

        Parameters
        ----------
        say
            Hears of sizes and delays. Give `print` to see them.
        """
        from nichecraft.download import Connection

        with tempfile.TemporaryDirectory() as scratch, closing(Connection(say)) as connection:
            for name in self.lacking:
                url = address_of(name)
                target = Path(scratch) / url.rpartition("/")[2]
                try:
                    connection.save(url, target)
                except ServiceError as error:
                    raise ServiceError.of(
                        "download_failed",
                        "{cause} Or fetch {url} elsewhere, and use `gazetteers.file={name}=PATH`.",
                        cause=error.message,
                        url=url,
                        name=name,
                    ) from error
                if CHECKSUMS[name] not in (None, files.checksum(target)):
                    raise ServiceError(f"{url} does not have the expected checksum. Not used.")
                self.install(name, target)

    def install(self, name: str, path: Path) -> None:
        """Take a local file: a table, an R data file, or for "urban" a layer of polygons."""
        if name not in FILES:
            raise unknown("gazetteer", name, FILES)
        files.require_not_inputs([self.folder / FILES[name]], [path])
        content = BytesIO()
        if name == "urban":
            import shapely

            shapes = list(shapely.to_wkb(read_polygons(path)))
            pl.DataFrame({GEOMETRY: shapes}).write_parquet(content)
        else:
            table = read_table(path)
            if name != "countryref":
                places = read_records(table, names="as_written").table.drop_nulls("longitude")
                table = places.select(decimalLongitude="longitude", decimalLatitude="latitude")
            for test in (test for test, source in TESTS.items() if source == name):
                _points(table, test)
            table.write_csv(content)
        files.write_bytes(self.folder / FILES[name], content.getvalue())


def read_polygons(path: Path) -> Any:
    """The polygons of a spatial file, in longitude and latitude."""
    import shapely

    from nichecraft.geo.crs import LONLAT, transform

    with open_sheet(path, Reading()) as sheet:
        if GEOMETRY not in sheet.columns or sheet.rows.collect_schema()[GEOMETRY] != pl.Binary:
            raise InputError(f"{path} is not a spatial layer. Give a GeoPackage or a shapefile.")
        shapes = shapely.from_wkb(sheet.collect(column(GEOMETRY)).to_series().to_numpy())
    shapes = shapes[shapely.get_dimensions(shapes) == 2]
    if not len(shapes):
        raise InputError(f"{path} holds no polygons.")
    crs = sheet.crs or LONLAT
    shapes = shapely.transform(shapes, lambda x, y: transform(x, y, crs, LONLAT), interleaved=False)
    if abs(shapely.total_bounds(shapes)).max() > 360:
        raise InputError(f"{path} is not in degrees, and states no coordinate system (CRS).")
    return shapes


def _points(table: pl.DataFrame, test: str) -> pl.DataFrame:
    names = ["decimalLongitude", "decimalLatitude"]
    if TESTS[test] == "countryref":
        names = [f"{'capital' if test == 'capitals' else 'centroid'}.{x}" for x in ("lon", "lat")]
        kind = "province" if test == "provinces" else "country"
        table = table.filter(table[find_column(table.columns, "type")] == kind)
    return pl.DataFrame([numbers(table[find_column(table.columns, name)]) for name in names])
