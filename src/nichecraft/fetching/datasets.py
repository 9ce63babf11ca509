"""What the providers offer, and in which of their files each layer lies."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple

from nichecraft.addresses import address_of
from nichecraft.fetching.box import Box
from nichecraft.predictors.provenance import Provenance
from nichecraft.predictors.titles import BIOCLIM

CELLS_PER_DEGREE = {"30s": 120, "2.5m": 24, "5m": 12, "10m": 6}
LAND_COVER = {
    kind: (f"Land cover: {kind}", "share of the cell")
    for kind in (
        *("trees", "grassland", "shrubs", "cropland", "built", "bare", "snow", "water"),
        *("wetland", "mangroves", "moss"),
    )
}
VARIABLES = BIOCLIM | {"elevation": ("Elevation", "m")} | LAND_COVER
"""Each one's title and unit."""
SETS = {
    "bioclim": tuple(BIOCLIM),
    # Heat, cold, water, its seasonality and drought. None jumps where the wettest quarter shifts.
    "core": ("bio5", "bio6", "bio12", "bio15", "bio17"),
    "land_cover": tuple(LAND_COVER),
}
_TILE_DEGREES, _TILES_ACROSS = 30, 12
_WORLDCOVER = Provenance(
    "ESA WorldCover",
    2020,
    2020,
    "CC BY 4.0",
    "Zanaga et al. 2021",
    "Zanaga D, Van De Kerchove R, De Keersmaecker W, Souverijns N, Brockmann C, Quast R, et al. "
    "(2021). ESA WorldCover 10 m 2020 v100. https://doi.org/10.5281/zenodo.5571936",
    is_static=True,
)


class Projection(NamedTuple):
    model: str
    pathway: str
    period: str

    @property
    def name(self) -> str:
        return "_".join(self)


class Holding(NamedTuple):
    """A GeoTIFF on a server, and the wanted layers that it holds."""

    url: str
    variables: tuple[str, ...]
    member: str = ""
    """Its name, if the address is that of a zip archive."""
    is_stack: bool = False
    """It has a band for each of the 19 bioclimatic variables."""
    tile: Box | None = None
    """The part of the area that it is for, if it is one tile of many."""
    untiled: "Holding | None" = None
    """The global file that it was cut from. Not every future has been cut into tiles."""


class Dataset(ABC):
    """A provider's bioclimatic variables, today and in the futures of CMIP6."""

    today: ClassVar[Provenance]
    pathways: ClassVar[tuple[str, ...]]
    periods: ClassVar[tuple[str, ...]]
    models: ClassVar[tuple[str, ...]]
    usual_models: ClassVar[tuple[str, ...]]
    covers_sea: ClassVar[bool] = False

    @abstractmethod
    def climate(
        self, names: tuple[str, ...], box: Box, resolution: str, future: Projection | None
    ) -> list[Holding]: ...

    def holdings(
        self, names: tuple[str, ...], box: Box, resolution: str, future: Projection | None
    ) -> list[Holding]:
        climatic = tuple(name for name in names if name in BIOCLIM)
        found = self.climate(climatic, box, resolution, future) if climatic else []
        if "elevation" in names and resolution == "30s":
            found += _tiles("worldclim_tile", ("elevation",), box, variable="elev")
        elif "elevation" in names:
            url = address_of("worldclim", resolution=resolution, variable="elev")
            found.append(Holding(url, ("elevation",), f"wc2.1_{resolution}_elev.tif"))
        kinds = [name for name in names if name in LAND_COVER]
        return found + [Holding(address_of("land_cover", variable=one), (one,)) for one in kinds]

    def provenance(self, name: str, future: Projection | None) -> Provenance:
        origin = self.today
        if name == "elevation":  # from the Shuttle Radar Topography Mission, which flew in 2000
            origin = replace(WorldClim.today, first_year=2000, is_static=True)
        elif name in LAND_COVER:
            origin = _WORLDCOVER
        elif future:
            first, last = map(int, future.period.split("-"))
            projection = f"{future.model} {future.pathway}"
            origin = replace(origin, first_year=first, last_year=last, projection=projection)
        return replace(origin, title=VARIABLES[name][0])

    def unit(self, name: str) -> str:
        return VARIABLES[name][1]


class WorldClim(Dataset):
    today = Provenance(
        "WorldClim 2.1",
        1970,
        2000,
        "Free for academic and other non-commercial use; not to be redistributed",
        "Fick and Hijmans 2017",
        "Fick SE, Hijmans RJ (2017). WorldClim 2: new 1-km spatial resolution climate surfaces for "
        "global land areas. International Journal of Climatology 37: 4302–4315. "
        "https://doi.org/10.1002/joc.5086",
    )
    pathways = ("ssp126", "ssp245", "ssp370", "ssp585")
    periods = ("2021-2040", "2041-2060", "2061-2080", "2081-2100")
    models = (
        *("ACCESS-CM2", "ACCESS-ESM1-5", "AWI-CM-1-1-MR", "BCC-CSM2-MR", "CanESM5"),
        *("CanESM5-CanOE", "CMCC-ESM2", "CNRM-CM6-1", "CNRM-CM6-1-HR", "CNRM-ESM2-1"),
        *("EC-Earth3-Veg", "EC-Earth3-Veg-LR", "FIO-ESM-2-0", "GFDL-ESM4", "GISS-E2-1-G"),
        *("GISS-E2-1-H", "HadGEM3-GC31-LL", "INM-CM4-8", "INM-CM5-0", "IPSL-CM6A-LR"),
        *("MIROC-ES2L", "MIROC6", "MPI-ESM1-2-HR", "MPI-ESM1-2-LR", "MRI-ESM2-0", "UKESM1-0-LL"),
    )
    # Of five centres, from low to high sensitivity, without the models that warm the most.
    usual_models = ("MIROC6", "MPI-ESM1-2-HR", "MRI-ESM2-0", "EC-Earth3-Veg", "IPSL-CM6A-LR")

    def climate(
        self, names: tuple[str, ...], box: Box, resolution: str, future: Projection | None
    ) -> list[Holding]:
        if future:
            url = address_of("worldclim_future", resolution=resolution, **_blanks(future))
            whole = Holding(url, names, is_stack=True)
            if resolution != "30s":
                return [whole]
            tiles = _tiles("worldclim_future_tile", names, box, **_blanks(future))
            return [tile._replace(untiled=whole) for tile in tiles]
        if resolution == "30s":
            return _tiles("worldclim_tile", names, box, variable="bio")
        url = address_of("worldclim", resolution=resolution, variable="bio")
        return [Holding(url, (name,), f"wc2.1_{resolution}_bio_{name[3:]}.tif") for name in names]


class Chelsa(Dataset):
    today = Provenance(
        "CHELSA 2.1",
        1981,
        2010,
        "CC0 1.0",
        "Karger et al. 2017",
        "Karger DN, Conrad O, Böhner J, Kawohl T, Kreft H, Soria-Auza RW, et al. (2017). "
        "Climatologies at high resolution for the earth's land surface areas. Scientific Data 4: "
        "170122. https://doi.org/10.1038/sdata.2017.122. Data, version 2.1: EnviDat. "
        "https://doi.org/10.16904/envidat.228.v2.1",
    )
    pathways = ("ssp126", "ssp370", "ssp585")
    periods = ("2011-2040", "2041-2070", "2071-2100")
    models = ("GFDL-ESM4", "IPSL-CM6A-LR", "MPI-ESM1-2-HR", "MRI-ESM2-0", "UKESM1-0-LL")
    usual_models = models
    covers_sea = True

    def climate(
        self, names: tuple[str, ...], box: Box, resolution: str, future: Projection | None
    ) -> list[Holding]:
        table, blanks = ("chelsa_future", _blanks(future)) if future else ("chelsa", {})
        return [
            Holding(address_of(table, variable=f"bio{name[3:]:0>2}", **blanks), (name,))
            for name in names
        ]

    def unit(self, name: str) -> str:
        # Its isothermality is not in per cent in every edition.
        return "" if name == "bio3" else super().unit(name)


DATASETS: dict[str, Dataset] = {"worldclim": WorldClim(), "chelsa": Chelsa()}


def _blanks(future: Projection) -> dict[str, str]:
    return future._asdict() | {"model_in_lower_case": future.model.lower()}


def _tiles(table: str, names: tuple[str, ...], box: Box, **blanks: str) -> list[Holding]:
    """WorldClim numbers its tiles by rows, from 1 in the north-west."""
    return [
        Holding(
            address_of(table, tile=row * _TILES_ACROSS + col + 1, **blanks),
            names,
            is_stack=names[0] in BIOCLIM,
            tile=part,
        )
        for (row, col), part in box.by_tile(_TILE_DEGREES).items()
    ]
