"""Reading layers that change with time. Every value says where and when it is from."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import from_origin

from nichecraft import read_predictors
from nichecraft.errors import InputError
from nichecraft.periods import Period
from nichecraft.predictors.dating import date_in
from nichecraft.predictors.saving import save_layers
from nichecraft.study.file import parse_assignments

HEIGHT, WIDTH = 40, 50
CELLS = np.arange(HEIGHT * WIDTH, dtype=np.float32).reshape(HEIGHT, WIDTH)
AXES = {"lat": 50 - 0.1 * (np.arange(HEIGHT) + 0.5), "lon": 10 + 0.1 * (np.arange(WIDTH) + 0.5)}
ROW, COL = np.random.default_rng(0).integers((HEIGHT, WIDTH), size=(200, 2)).T
PLACES, HERE = (AXES["lon"][COL], AXES["lat"][ROW]), CELLS[ROW, COL]


def image(step):
    return CELLS + 2000 * (step + 1)


def write(path, *bands, names=(), dtype="float32", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": "EPSG:4326", "transform": from_origin(10, 50, 0.1, 0.1)}
    with rasterio.open(
        path, "w", "GTiff", WIDTH, HEIGHT, len(bands), dtype=dtype, **place, **options
    ) as file:
        file.write(np.array(bands, dtype))
        if names:
            file.descriptions = names
    return path


def yearly(folder, years=range(2001, 2007), name="ndvi"):
    for year in years:
        write(folder / f"{name}_{year}.tif", image(year - 2001))
    return folder


def cube(times, **attributes):
    values = np.array([image(step) for step in range(len(times))])
    time = xr.Variable("time", times, attributes)
    return xr.Dataset({"sst": (("time", "lat", "lon"), values)}, {"time": time, **AXES})


def steps_at(layers, dates, column=0):
    """Which step's values each date gets."""
    found = [layers.extract(*PLACES, date)[:, column] for date in dates]
    steps = (np.array(found) - HERE) / 2000 - 1
    np.testing.assert_allclose(steps, steps[:, :1].repeat(len(HERE), axis=1), atol=1e-4)
    return [None if np.isnan(step) else round(float(step), 3) for step in steps[:, 0]]


def labels(layers):
    return [str(period) for period in layers.periods]


@pytest.mark.parametrize(
    ("written", "name", "when"),
    [
        ("ndvi_2004", "ndvi", "2004"),
        ("ndvi2004", "ndvi", "2004"),
        ("2004_ndvi", "ndvi", "2004"),
        ("bio_10_2004", "bio_10", "2004"),
        ("bio12_2004", "bio12", "2004"),
        ("lc_2004_10m", "lc_10m", "2004"),
        ("lc_2004_2.5m", "lc_2.5m", "2004"),
        ("temp_2000m_2004", "temp_2000m", "2004"),
        ("lc_v2020_2004", "lc_v2020", "2004"),
        ("tmax_2004", "tmax", "2004"),
        ("tmax2004", "tmax", "2004"),
        ("ndvi_2004-06", "ndvi", "2004-06"),
        ("ndvi_200406", "ndvi", "2004-06"),
        ("ndvi_2004_6", "ndvi", "2004-06"),
        ("ndvi_2004m06", "ndvi", "2004-06"),
        ("ndvi_Jun2004", "ndvi", "2004-06"),
        ("ndvi 2004 September", "ndvi", "2004-09"),
        ("CHELSA_pr_06_2004_V.2.1", "CHELSA_pr_V.2.1", "2004-06"),
        ("bio1_2001-2005", "bio1", "2001-2005"),
        ("bio1_2001_2005", "bio1", "2001-2005"),
        ("tas_200101-200512", "tas", "2001-2005"),
        ("X2004.06.15", "", "Day(year=2004, month=6, day=15)"),
        ("MOD13A3.A2004153.ndvi", "MOD13A3.ndvi", "Day(year=2004, month=6, day=1)"),
        ("A.A2004153.h18v03.061.2020123456789", "A.h18v03.061", "Day(year=2004, month=6, day=1)"),
        ("NDVI_doy2004153000000_aid0001", "NDVI_aid0001", "Day(year=2004, month=6, day=1)"),
        ("NDVI_20040601T000000_aid0001", "NDVI_aid0001", "Day(year=2004, month=6, day=1)"),
        ("c_gls_NDVI_200406110000", "c_gls_NDVI", "Day(year=2004, month=6, day=11)"),
        ("chl.20040625_20040702.8D", "chl.8D", "Day(year=2004, month=6, day=25)"),
        ("chl.20040201_20040229.MO", "chl.MO", "2004-02"),
        ("A20041532004182.L3m_MO_CHL", "L3m_MO_CHL", "2004-06"),
        ("U2018_CLC2012_V2020_20u1", "CLC_V2020_20u1", "2012"),
        ("nlcd_2004_land_cover_l48_20210604", "nlcd_land_cover_l48", "2004"),
        ("VNL_npp_2015_c202205302300", "VNL_npp", "2015"),
        ("soil_2004_10cm", "soil_10cm", "2004"),
        ("ndvi_2004_1deg", "ndvi_1deg", "2004"),
        ("elevation_30s", "elevation_30s", "None"),
    ],
)
def test_dates_in_names(written, name, when):
    found = date_in(written)
    assert (found[0], str(found[1])) == (name, when)


@settings(max_examples=50, derandomize=True)
@given(st.integers(12 * 1700, 12 * 2200), st.integers(1, 400))
def test_a_period_is_read_back_from_its_label(start, months):
    period = Period(start, start + months)
    assert Period.parse(str(period)) == period == date_in(f"rain_{period}")[1]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tiled": True, "blockxsize": 16, "blockysize": 16},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"},
        {"dtype": "uint16", "ENDIANNESS": "BIG", "blockysize": 7},
        {"dtype": "uint16", "NBITS": 15},
        {"dtype": "float64", "interleave": "band"},
    ],
)
def test_yearly_files_give_what_rasterio_finds_there(tmp_path, options):
    for year in range(2001, 2005):
        bands = image(year - 2001), image(year - 1997)
        write(tmp_path / f"env_{year}.tif", *bands, names=("lst", "ndvi"), nodata=4007, **options)
    layers = read_predictors(dated=tmp_path)
    years = np.random.default_rng(1).integers(2001, 2005, len(ROW) + 1)
    years[-1], places = 2002, np.column_stack([PLACES, (10.75, 49.95)])  # the cell without data
    expected = []
    for year, place in zip(years, places.T, strict=True):
        with rasterio.open(tmp_path / f"env_{year}.tif") as file:
            expected.append(next(file.sample([place], masked=True)).astype(float).filled(np.nan))
    assert layers.names == ("lst", "ndvi") and np.isnan(expected[-1][0])
    np.testing.assert_array_equal(layers.extract(*places, years), expected)


def test_a_few_cells_of_a_plain_file_are_read_alone(tmp_path):
    layers = read_predictors(write(tmp_path / "soil.tif", image(0), image(1), nodata=2000))
    found = layers.at_cells(np.array([1999, -1, 0, 77]))
    np.testing.assert_array_equal(found[:, 0], [3999, np.nan, np.nan, 2077])
    np.testing.assert_array_equal(found[:, 1], [5999, np.nan, 4000, 4077])


def test_monthly_files_mix_with_yearly_and_static_ones(tmp_path):
    for step in range(24):
        write(tmp_path / f"d/rain/rain_{2002 + step // 12}-{step % 12 + 1:02}.tif", image(step))
    yearly(tmp_path / "d/ndvi")
    layers = read_predictors(write(tmp_path / "soil.tif", image(7)), dated=tmp_path / "d")
    dates = "2002-01-31", np.datetime64("2002-12-01"), "2003-07", "2003", "2004-01", ""
    assert (layers.names, layers.dated) == (("ndvi", "rain", "soil"), ("ndvi", "rain"))
    assert steps_at(layers, dates, 0) == [1, 1, 2, None, None, None]
    assert steps_at(layers, dates, 1) == [0, 11, 18, None, None, None]
    assert steps_at(layers, dates[:1], 2) == [7]
    np.testing.assert_array_equal(layers.read(), [image(2), image(23), image(7)])
    np.testing.assert_array_equal(layers.at("2002-03").read(), [image(1), image(2), image(7)])


@pytest.mark.parametrize("opened", [None, {}, {"decode_times": False}])
def test_a_360_day_calendar_is_read_as_its_own(tmp_path, opened):
    # By 2001, the usual calendar would be over two years behind.
    days = 360 * 151 + 30 * np.arange(36) + 29.0
    cube(days, units="days since 1850-01-01", calendar="360_day").to_netcdf(tmp_path / "sst.nc")
    source = tmp_path / "sst.nc"
    layers = read_predictors(source if opened is None else xr.open_dataset(source, **opened))
    assert labels(layers)[::35] == ["2001-01", "2003-12"]
    assert steps_at(layers, ["2001-01-31", "2001-02-28", "2002-03-01", "2003-12-31"]) == [
        0,
        1,
        14,
        35,
    ]


@pytest.mark.parametrize(
    ("times", "units", "expected"),
    [
        ([0, 3653], "days since 2000-01-01", ["2000-2009", "2010-2019"]),
        ([182, 547], "days since 2001-01-01", ["2001", "2002"]),
        ([364, 729], "days since 2001-01-01", ["2001", "2002"]),
        ([0, 3652, 5844], "days since 1990-01-01", ["1990", "2000", "2006"]),
        ([0, 92], "days since 2001-03-01", ["2001-03_2001-05", "2001-06_2001-08"]),
        ([0.5, 1.5], "months since 1960-01-01", ["1960-01", "1960-02"]),
        ([3, 4], "years since 2000-01-01", ["2003", "2004"]),
        ([2003, 2004], "year", ["2003", "2004"]),
    ],
)
def test_the_periods_of_a_time_axis(times, units, expected):
    assert labels(read_predictors(cube(times, units=units))) == expected


def test_bounds_outrank_a_date_at_the_end_of_its_month(tmp_path):
    data = cube([31, 59], units="days since 2001-01-01", bounds="time_bnds")
    data["time_bnds"] = ("time", "nv"), [[0, 31], [31, 59]]
    data.to_netcdf(tmp_path / "sst.nc")
    for source in (tmp_path / "sst.nc", xr.open_dataset(tmp_path / "sst.nc")):
        assert labels(read_predictors(source)) == ["2001-01", "2001-02"]


def test_days_are_averaged_within_their_month():
    layers = read_predictors(cube([0, 16, 32, 48, 58], units="days since 2001-01-01"))
    assert steps_at(layers, ["2001-01-05", "2001-02-05"]) == [0.5, 3]


def test_dates_in_bands_folders_and_split_files(tmp_path):
    write(tmp_path / "a/stack.tif", image(0), image(1), names=("ndvi_2001", "ndvi_2002"))
    for year in (2001, 2002):
        write(tmp_path / f"b/{year}/ndvi.tif", image(year - 2001))
        write(tmp_path / f"c/ndvi/{year}.tif", image(year - 2001))
    for folder in "abc":
        layers = read_predictors(dated=tmp_path / folder)
        assert layers.names == ("ndvi",) and steps_at(layers, [2001, 2002]) == [0, 1]
    whole = cube(30 * np.arange(24) + 15, units="days since 2001-01-01", calendar="360_day")
    (tmp_path / "d").mkdir()
    for year in (0, 1):
        whole.isel(time=slice(12 * year, 12 * year + 12)).to_netcdf(
            tmp_path / f"d/sst.200{year + 1}.nc"
        )
    assert steps_at(read_predictors(tmp_path / "d"), ["2001-12", "2002-01"]) == [11, 12]


def test_years_in_the_names_of_plain_predictors_keep_them_apart(tmp_path):
    layers = read_predictors(yearly(tmp_path, (2001, 2002)))
    assert layers.names == ("ndvi_2001", "ndvi_2002") and not layers.periods


def test_lags_and_means_never_reach_across_a_gap(tmp_path):
    yearly(tmp_path, (2001, 2002, 2003, 2005, 2006))
    years = range(2001, 2009)
    expected = {
        (0, 1): [0, 1, 2, None, 4, 5, None, None],
        (1, 1): [None, 0, 1, 2, None, 4, 5, None],
        (0, 2): [None, 0.5, 1.5, None, None, 4.5, None, None],
        (2, 3): [None, None, None, None, 1, None, None, None],
    }
    for (lag, mean_over), steps in expected.items():
        layers = read_predictors(dated=tmp_path, lag=lag, mean_over=mean_over)
        assert steps_at(layers, years) == steps
        latest = [step for step in steps if step is not None][-1]
        np.testing.assert_array_equal(layers.read()[0], image(latest))


def test_a_setting_may_name_a_layer_with_dots():
    settings = parse_assignments(["layers.lag_by_layer.CHELSA_pr_V.2.1=1"])
    assert settings == {"layers": {"lag_by_layer": {"CHELSA_pr_V.2.1": "1"}}}


def test_each_series_takes_its_own_nearest_period(tmp_path):
    yearly(yearly(tmp_path), (2001, 2006), "cover")
    assert labels(read_predictors(dated=tmp_path)) == ["2001", "2006"]
    layers = read_predictors(dated=tmp_path, nearest_period=True, lag_by_layer={"ndvi": 1})
    assert steps_at(layers, [1950, 2003, 2004, 2030], 0) == [0, 0, 5, 5]
    assert steps_at(layers, [1950, 2003, 2004, 2030], 1) == [0, 1, 2, 5]


def test_the_nearest_month_is_of_the_same_time_of_year(tmp_path):
    for step in range(24):
        write(tmp_path / f"rain_{2001 + step // 12}-{step % 12 + 1:02}.tif", image(step))
    dates = ["1990-06", "2001-03", "2003-01", "2004-06", "2030-06"]
    for cover in ((), range(2001, 2005)):
        layers = read_predictors(dated=yearly(tmp_path, cover, "woods"), nearest_period=True)
        assert steps_at(layers, dates) == [5, 2, 12, 17, 17]
    assert len(layers.periods) == 48
    together = layers.extract(*np.array(PLACES)[:, :5], dates)
    np.testing.assert_allclose((together[:, 0] - HERE[:5]) / 2000 - 1, [5, 2, 12, 17, 17])


def test_each_file_has_its_own_marks_of_empty_cells_and_its_own_class_codes(tmp_path):
    for year, (wood, sea) in {2001: (2, 1), 2002: (1, 2)}.items():
        write(
            tmp_path / f"ndvi_{year}.tif",
            np.where(CELLS < 500, -9999 if wood == 2 else np.nan, CELLS),
        )
        path = write(
            tmp_path / f"cover_{year}.tif", np.where(CELLS < 1000, wood, sea), dtype="uint8"
        )
        with rasterio.open(path, "r+") as file:
            file.update_tags(1, flag_values=f"{wood},{sea}", flag_meanings="wood sea")
    layers = read_predictors(dated=tmp_path, categorical="cover")
    np.testing.assert_array_equal(layers.at(2001).read(), layers.at(2002).read())
    np.testing.assert_array_equal(layers.extract(*PLACES, 2001), layers.extract(*PLACES, 2002))


def test_a_series_is_saved_and_passed_on_whole(tmp_path):
    static = write(tmp_path / "people_2010.tif", image(9))
    layers = read_predictors(static, dated=yearly(tmp_path / "d"), mean_over=2)
    save_layers(layers, tmp_path / "copy")
    for again in (read_predictors(tmp_path / "copy"), read_predictors(layers, crs="EPSG:4326")):
        assert (again.names, again.periods) == (layers.names, layers.periods)
        assert steps_at(again, [2001, 2004]) == [None, 2.5]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"ndvi": 1}, {}, "None of the layers in .?dated.? has a date"),
        ({"ndvi_2001-2005": 1, "ndvi_2003": 1}, {}, "Two layers of ndvi cover 2003"),
        ({"ndvi_2001": 1, "rain_2003": 1}, {}, "share no period"),
        ({"ndvi_2001": 1, "ndvi_2002": 1e-4}, {}, "change of unit or scale in ndvi"),
        ({"ndvi_2001": 1, "ndvi_2003": 1}, {"mean_over": 2}, "needs that many in a row"),
        ({"ndvi_9_2001": 1, "ndvi_10_2001": 1}, {}, "may be months, or part of"),
        ({"ndvi_2001": 1}, {"lag_by_layer": {"rain": 1}}, "rain"),
    ],
)
def test_refusals(tmp_path, files, options, message):
    for name, factor in files.items():
        write(tmp_path / f"{name}.tif", CELLS * factor)
    with pytest.raises(InputError, match=message):
        read_predictors(dated=tmp_path, **options)


def test_a_lag_without_dated_layers_is_refused(tmp_path):
    with pytest.raises(InputError, match="none of these does"):
        read_predictors(yearly(tmp_path), lag=1)
