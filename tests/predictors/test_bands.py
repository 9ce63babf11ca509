"""Bioclimatic bands, times, and the axes of netCDF files."""

import itertools
import json

import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio.shutil

from nichecraft.errors import InputError
from nichecraft.geo.grid import Window
from nichecraft.predictors import match_layers, read_predictors

BIOCLIM = tuple(f"bio{number}" for number in range(1, 20))
AS_TEXT = [0, *range(9, 19), *range(1, 9)]
DECADES = {"time": ([0, 3653, 7305], {"units": "days since 2000-01-01"})}
POLE = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}


@pytest.fixture(scope="module")
def climate():
    """The 19 variables, by their definitions, from made-up months."""
    rng = np.random.default_rng(0)
    season = np.cos(np.arange(12) * np.pi / 6)[:, None, None]
    mean = rng.uniform(2, 15, (20, 20)) - rng.uniform(5, 11, (20, 20)) * season
    daily = rng.uniform(6, 12, (12, 20, 20))
    rain = rng.uniform(30, 90, (20, 20)) * (1 + season / 2) + rng.uniform(0, 20, (12, 20, 20))
    warmth, wetness = (sum(np.roll(x, -month, 0) for month in range(3)) for x in (mean / 3, rain))
    high, low = (mean + daily / 2).max(0), (mean - daily / 2).min(0)

    def at(values, quarter):
        return np.take_along_axis(values, quarter[None], 0)[0]

    variables = [
        *(mean.mean(0), daily.mean(0), 100 * daily.mean(0) / (high - low), 100 * mean.std(0)),
        *(high, low, high - low, at(warmth, wetness.argmax(0)), at(warmth, wetness.argmin(0))),
        *(warmth.max(0), warmth.min(0), rain.sum(0), rain.max(0), rain.min(0)),
        *(100 * rain.std(0) / rain.mean(0), wetness.max(0), wetness.min(0)),
        *(at(wetness, warmth.argmax(0)), at(wetness, warmth.argmin(0))),
    ]
    return np.array(variables, dtype=np.float32)


@pytest.mark.parametrize(
    ("file", "order", "descriptions"),
    [
        ("bioclim.tif", range(19), ()),
        ("bioclim.tif", AS_TEXT, ()),
        ("chelsa.tif", [*range(9, 19), *range(9)], BIOCLIM),
        ("wc2.1_bioc.tif", AS_TEXT, [f"wc2_{band + 1}" for band in AS_TEXT]),
        ("CurrentBio.tif", range(19), ()),
        ("bio.tif", range(19), [f"variable {letter}" for letter in "abcdefghijklmnopqrs"]),
    ],
)
def test_bioclimatic_bands_get_their_true_names(
    tmp_path, write_stack, climate, file, order, descriptions
):
    predictors = read_predictors(write_stack(tmp_path / file, climate[list(order)], descriptions))
    assert predictors.names == BIOCLIM
    np.testing.assert_array_equal(predictors.read(), climate)


def test_files_split_from_a_sorted_stack_are_put_right_in_a_scenario(
    tmp_path, write_raster, climate
):
    for name, band in zip(BIOCLIM, AS_TEXT, strict=True):
        values = climate[band].copy()
        values[:12] = -999
        write_raster(tmp_path / f"{name}.tif", values)
    matched = match_layers(tmp_path, ["bio12", "bio2"])
    np.testing.assert_array_equal(matched.read()[:, 12:], climate[[11, 1], 12:])
    assert "alphabetical" in " ".join(matched.notices)


@pytest.mark.parametrize(
    ("numbers", "truth"),
    [
        (range(1, 20), range(19, 0, -1)),
        (range(1, 20), [*range(1, 12), 13, 12, *range(14, 20)]),
        ([1, 4, 5, 6, 10, 11, 12, 16], [1, 10, 11, 12, 16, 4, 5, 6]),
        ([1, 5, 6, 12], [1, 6, 5, 12]),
    ],
)
def test_other_mix_ups_are_refused_unless_the_check_is_off(
    tmp_path, write_stack, climate, numbers, truth
):
    bands = climate[np.array(truth) - 1]
    path = write_stack(tmp_path / "climate.tif", bands, [f"bio{number}" for number in numbers])
    with pytest.raises(InputError, match=r"climate\.tif.*order.*check_bioclim=False"):
        read_predictors(path)
    np.testing.assert_array_equal(read_predictors(path, check_bioclim=False).read(), bands)


@pytest.mark.parametrize("form", ["standardised", "rates", "rounded"])
def test_transformed_variables_in_order_are_read_as_they_are(tmp_path, write_stack, climate, form):
    bands = climate.round() if form == "rounded" else climate.copy()
    if form == "standardised":
        bands = (bands - bands.mean((1, 2), keepdims=True)) / bands.std((1, 2), keepdims=True)
    elif form == "rates":
        bands[11], bands[15:] = bands[11] / 12, bands[15:] / 3
    np.testing.assert_array_equal(
        read_predictors(write_stack(tmp_path / "bio.tif", bands)).read(), bands
    )


@pytest.mark.parametrize(
    ("file", "descriptions", "first"),
    [
        ("biomass.tif", [f"biomass_{year}" for year in range(2001, 2020)], "biomass_2001"),
        ("bio.tif", [f"ndvi_{band}" for band in range(1, 20)], "ndvi_1"),
        ("biodiversity.tif", (), "biodiversity_1"),
        ("symbionts.tif", (), "symbionts_1"),
    ],
)
def test_nineteen_other_bands_keep_their_names(tmp_path, write_stack, file, descriptions, first):
    bands = np.random.default_rng(0).random((19, 9, 9), dtype=np.float32)
    names = read_predictors(write_stack(tmp_path / file, bands, descriptions)).names
    assert names[0] == first and not set(names) & set(BIOCLIM)


def test_years_keep_their_names_though_one_is_the_sum_of_two_others(tmp_path, write_stack):
    bands = np.random.default_rng(0).random((19, 9, 9), dtype=np.float32)
    bands[4] = bands[5] + bands[6]
    names = tuple(f"biomass_{year}" for year in range(2001, 2020))
    assert read_predictors(write_stack(tmp_path / "biomass.tif", bands, names)).names == names


@pytest.fixture
def decades(slope):
    return np.array([slope, slope + 1, slope + 2])


@pytest.mark.parametrize(
    "form",
    [
        "days",
        "360",
        "years",
        "converted",
        "described",
        "r_names",
        "terra",
        "terra_years",
        "json",
        "grd",
    ],
)
def test_several_times_are_a_series_unless_one_is_picked(
    tmp_path, write_netcdf, write_stack, decades, form
):
    dates, tif = ["2000-01-01", "2010-01-01", "2020-01-01"], tmp_path / "sst.tif"
    axes = {
        "360": {"t": ([0, 3600, 7200], {"units": "days since 2000-1-1", "calendar": "360_day"})},
        "years": {"year": ([2000, 2010, 2020], {})},
    }
    path = write_netcdf(tmp_path / "sst.nc", {"tos": (decades, {})}, axes.get(form, DECADES))
    if form == "converted":
        rasterio.shutil.copy(path, tif, driver="GTiff")
        path = tif
    elif form in ("described", "r_names"):
        names = [f"sst_{date}" if form == "described" else f"X{date[:4]}" for date in dates]
        path = write_stack(tif, decades, names)
    elif form == "terra":
        path = write_stack(tif, decades, tags=[{"DATE_TIME": date} for date in dates])
    elif form == "terra_years":
        path = write_stack(tif, decades, tags=[{"DATE_TIME": f"{d[:4]}-00-00"} for d in dates])
    elif form == "json":
        path = write_stack(tif, decades)
        (tmp_path / "sst.tif.aux.json").write_text(json.dumps({"time": dates}))
    elif form == "grd":
        path = write_stack(tmp_path / "sst.grd", decades, driver="RRASTER")
        path.write_text(path.read_text() + f"zvalues=time:{':'.join(dates)}\n")
    series = read_predictors(path)
    assert series.dated == ("sst",) and len(series.periods) == 3
    np.testing.assert_array_equal(series.at(2010).read()[0], decades[1])
    predictors = read_predictors(path, time=2010)
    assert predictors.names == ("sst",) and "2010" in " ".join(predictors.notices)
    np.testing.assert_array_equal(predictors.read()[0], decades[1])


def test_a_time_must_pick_exactly_one_and_be_of_use(tmp_path, write_netcdf, write_raster, decades):
    months = {"time": ([14, 45, 380], {"units": "days since 2000-01-01"})}
    write_netcdf(tmp_path / "sst.nc", {"tos": (decades, {})}, months)
    write_raster(tmp_path / "depth.tif", decades[0])
    np.testing.assert_array_equal(read_predictors(tmp_path, time="2000-02").read()[1], decades[1])
    assert read_predictors(tmp_path, use=["depth"]).names == ("depth",)
    for options, cause in [
        ({"time": 2000}, "2 times in 2000"),
        ({"time": 200}, "but not 200:"),
        ({"time": 2001, "use": ["depth"]}, "No layer is of the time"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_predictors(tmp_path, **options)


@pytest.mark.parametrize("order", list(itertools.permutations(["time", "lat", "lon"])))
@pytest.mark.parametrize("reverse", [(), ("lat",), ("lat", "lon")])
def test_netcdf_axes_in_any_order_and_direction(tmp_path, write_netcdf, decades, order, reverse):
    packed = (decades[:, :20] * 100).astype(np.int16)
    packed[:, 3, 4] = 77
    variables = {"tos": (packed, {"scale_factor": 0.01, "missing_value": np.int16(77)})}
    kind = "NETCDF3_CLASSIC" if reverse == ("lat",) else "NETCDF4"
    path = write_netcdf(tmp_path / "a.nc", variables, DECADES, order, reverse, kind=kind)
    predictors = read_predictors(path, time=2020)
    assert predictors.grid.bounds == pytest.approx((10, 48, 13, 50))
    window, expected = Window(2, 1, 9, 17), np.where(packed[2] == 77, np.nan, packed[2] / 100)
    np.testing.assert_allclose(predictors.read(window)[0], expected[window.slices], rtol=1e-6)


def rotated_axes(first_longitude):
    return {
        "lat": (-0.05 - 0.1 * np.arange(30), {"standard_name": "grid_latitude"}),
        "lon": (first_longitude + 0.1 * np.arange(30), {"standard_name": "grid_longitude"}),
    }


@pytest.mark.parametrize("first_longitude", [-1.0, 359.0])
@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_a_rotated_pole_puts_the_grid_where_it_is(
    tmp_path, write_netcdf, slope, first_longitude, order
):
    axes = rotated_axes(first_longitude)
    path = write_netcdf(tmp_path / "a.nc", {"tas": (slope, {})}, axes, order, mapping=POLE)
    predictors = read_predictors(path)
    # The rotated origin is opposite the pole, at 18°E and 50.75°N, and its meridian is a true one.
    found = predictors.extract([18, 18, 0], [50.7, 49.7, -1])[:, 0]
    np.testing.assert_array_equal(found, [slope[0, 10], slope[10, 10], np.nan])
    np.testing.assert_allclose(predictors.grid.cell_sides([18], [50.7]), 11_120, rtol=0.01)


def test_a_rotated_layer_lines_up_with_a_plain_one(tmp_path, write_netcdf, write_raster):
    axes = rotated_axes(-1.0)
    rotated = pyproj.Transformer.from_crs(pyproj.CRS.from_cf(POLE), 4326, always_xy=True)
    _, latitude = rotated.transform(*np.meshgrid(axes["lon"][0], axes["lat"][0]))
    write_netcdf(tmp_path / "b.nc", {"north": (latitude, {})}, axes, mapping=POLE)
    plain = np.tile(50 - 0.1 * (np.arange(10)[:, None] + 0.5), 10)
    write_raster(tmp_path / "a.tif", plain, left=17.5)
    np.testing.assert_allclose(*read_predictors(tmp_path, align_to="a").read(), atol=0.02)


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        (rotated_axes(-1.0), "rotated pole"),
        ({"lat": (40 + np.arange(30) ** 1.3 / 10, {"units": "degrees_north"})}, "evenly spaced"),
        ({"lat": (np.arange(30), {}), "lon": (np.arange(30), {})}, "where on Earth"),
    ],
)
def test_netcdf_that_cannot_be_placed_is_refused(tmp_path, write_netcdf, slope, axes, cause):
    path = write_netcdf(tmp_path / "a.nc", {"tas": (slope, {})}, axes)
    if cause == "where on Earth":
        with netCDF4.Dataset(path, "a") as file:
            for old, new in (("lat", "y"), ("lon", "x")):
                file.renameVariable(old, new)
    with pytest.raises(InputError, match=cause):
        read_predictors(path)


def test_classic_netcdf_that_is_cut_short_is_refused(tmp_path, write_netcdf, slope):
    path = write_netcdf(tmp_path / "a.nc", {"tas": (slope, {})}, kind="NETCDF3_CLASSIC")
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match="cut short"):
        read_predictors(path)


def test_projected_axes_in_kilometres(tmp_path, write_netcdf, slope):
    axes = {
        "lat": (3210 - np.arange(30), {"standard_name": "projection_y_coordinate", "units": "km"}),
        "lon": (4321 + np.arange(30), {"standard_name": "projection_x_coordinate", "units": "km"}),
    }
    mapping = pyproj.CRS(3035).to_cf()
    path = write_netcdf(tmp_path / "a.nc", {"tas": (slope, {})}, axes, mapping=mapping)
    assert read_predictors(path).extract(10, 52) == slope[0, 0]  # the projection's origin


def test_an_axis_of_names_names_the_layers(tmp_path, write_netcdf, decades):
    axes = {"variable": (["rain", "frost", "wind"], {})}
    predictors = read_predictors(write_netcdf(tmp_path / "a.nc", {"data": (decades, {})}, axes))
    assert predictors.names == ("frost", "rain", "wind")
    np.testing.assert_array_equal(predictors.read(), decades[[1, 0, 2]])


def matched_to(today, paths):
    return match_layers(paths, today.names, meanings=today.meanings)


def test_depths_are_matched_by_depth_and_never_by_position(tmp_path, write_netcdf, decades):
    def write(folder, depths):
        axes = {"depth": (depths, {"units": "m"})}
        return write_netcdf(tmp_path / folder / "sea.nc", {"thetao": (decades, {})}, axes)

    today = read_predictors(write("now", [0, 50, 200]))
    np.testing.assert_array_equal(
        matched_to(today, write("up", [200, 50, 0])).read(), decades[::-1]
    )
    with pytest.raises(InputError, match=r"lack sea_2 \(thetao, depth 50\)"):
        matched_to(today, write("other", [0, 100, 200]))


def test_unnamed_bands_do_not_match_a_stack_of_another_size(tmp_path, write_stack, decades):
    today = read_predictors(write_stack(tmp_path / "now" / "env.tif", decades[:2]))
    assert matched_to(today, tmp_path / "now").names == ("env_1", "env_2")
    with pytest.raises(InputError, match=r"band 1 of 2.*band 1 of 3"):
        matched_to(today, write_stack(tmp_path / "later" / "env.tif", decades))


def test_netcdf_files_match_by_their_variables(tmp_path, write_netcdf, write_raster, decades):
    salt, heat = {"so_mean": (decades[0], {})}, {"thetao_mean": (decades[1], {})}
    write_netcdf(tmp_path / "now" / "a_baseline.nc", salt)
    write_netcdf(tmp_path / "now" / "b_baseline.nc", heat)
    write_netcdf(tmp_path / "apart" / "a_ssp585.nc", heat)
    write_netcdf(tmp_path / "apart" / "b_ssp585.nc", salt)
    write_netcdf(tmp_path / "together" / "ssp585.nc", heat | salt)
    for today, later in itertools.permutations(("now", "apart", "together"), 2):
        today = read_predictors(tmp_path / today)
        np.testing.assert_array_equal(matched_to(today, tmp_path / later).read(), today.read())


@pytest.mark.parametrize(("variable", "files"), [("Band1", ["rain"]), ("tos", ["top", "bottom"])])
def test_a_variable_that_is_unnamed_or_shared_matches_nothing(
    tmp_path, write_netcdf, slope, variable, files
):
    for file in files:
        write_netcdf(tmp_path / "now" / f"{file}.nc", {variable: (slope, {})})
    later = write_netcdf(tmp_path / "other.nc", {variable: (slope, {})})
    with pytest.raises(InputError, match="lack"):
        matched_to(read_predictors(tmp_path / "now"), later)
