"""Maps are written without GDAL, so GDAL is the judge of them."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

from nichecraft.errors import OutputError
from nichecraft.geo.grid import Grid
from nichecraft.maps import cog
from nichecraft.maps.drafts import Draft, scratch_stem
from nichecraft.maps.tiles import Output, write_map
from nichecraft.predictors.alignment import affine_of

ROTATED = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +datum=WGS84"


def grid_of(height, width, crs="EPSG:4326"):
    return Grid(crs, 3, 50, 0.01, 0.02, height, width)


def noise(grid, classes=False):
    """With empty cells here and there, and whole blocks of them."""
    values = np.random.default_rng(0).random((grid.height, grid.width), np.float32)
    is_empty = values > 0.7
    is_empty[:512, 512:1100] = True
    if classes:
        return np.where(is_empty, 255, values * 5).astype(np.uint8)
    return np.where(is_empty, np.nan, values)


def by_gdal(path, grid, values):
    empty = 255 if values.dtype == np.uint8 else np.nan
    profile = {"crs": grid.crs, "transform": affine_of(grid), "dtype": values.dtype}
    with rasterio.open(
        path, "w", "COG", grid.width, grid.height, 1, nodata=empty, resampling="AVERAGE", **profile
    ) as file:
        file.write(values, 1)
    return rasterio.open(path)


def blocks_of(path):
    """Offsets and sizes, from the coarsest overview's first to the map's last."""
    with rasterio.open(path) as dataset:
        levels = [{"overview_level": n} for n in reversed(range(len(dataset.overviews(1))))]
    for level in (*levels, {}):
        with rasterio.open(path, **level) as dataset:
            for (row, col), _ in dataset.block_windows(1):
                yield [
                    int(dataset.get_tag_item(f"BLOCK_{what}_{col}_{row}", "TIFF", bidx=1))
                    for what in ("OFFSET", "SIZE")
                ]


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (30, 17), (1, 1025), (515, 1203)])
def test_gdal_reads_back_a_cloud_optimised_map(
    tmp_path, monkeypatch, shape, classes, compress, big
):
    if big:
        monkeypatch.setattr(cog, "_MOST_CLASSIC_BYTES", 0)
    grid, path = grid_of(*shape), tmp_path / "map.tif"
    values = noise(grid, classes)
    write_map(Output(path, "noise", classes, compress=compress), grid, values)
    with rasterio.open(path) as dataset:
        np.testing.assert_array_equal(dataset.read(1), values)
        np.testing.assert_equal(dataset.nodata, 255 if classes else np.nan)
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert bool(dataset.compression) == compress
        assert len(dataset.overviews(1)) == (2 if shape[1] > 1024 else 0)
    content, blocks = path.read_bytes(), list(blocks_of(path))
    assert content[2] == (43 if big else 42)
    ends = [offset - 4 for offset, _ in blocks[1:]] + [len(content)]
    for (offset, size), end in zip(blocks, ends, strict=True):
        assert int.from_bytes(content[offset - 4 : offset], "little") == size
        assert content[offset + size : end] == content[offset + size - 4 : offset + size]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3035", "ESRI:54009", "EPSG:8857", "+proj=laea +lat_0=9", ROTATED]
)
def test_a_map_is_placed_as_gdal_would_place_it(tmp_path, crs):
    grid, path = grid_of(5, 7, crs), tmp_path / "map.tif"
    write_map(Output(path, "noise"), grid, noise(grid))
    with rasterio.open(path) as ours, by_gdal(tmp_path / "gdal.tif", grid, noise(grid)) as theirs:
        assert ours.crs and ours.crs == theirs.crs
        assert ours.transform == theirs.transform
        assert len(ours.files) == len(theirs.files)


def test_an_overview_is_the_mean_of_the_cells_that_have_values(tmp_path):
    grid, path = grid_of(600, 1000), tmp_path / "map.tif"
    write_map(Output(path, "noise"), grid, noise(grid))
    with rasterio.open(path) as ours, by_gdal(tmp_path / "gdal.tif", grid, noise(grid)) as theirs:
        halves = (one.read(1, out_shape=(300, 500)) for one in (ours, theirs))
        np.testing.assert_allclose(*halves, rtol=1e-6)


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from("<>&\"'")))
def test_any_name_stays_text(tmp_path_factory, text):
    path, name = tmp_path_factory.mktemp("named") / "map.tif", f"a{text}&amp;</Item>"
    write_map(Output(path, name, tags={"species": name}), grid_of(1, 1), np.ones((1, 1)))
    with rasterio.open(path) as dataset:
        assert (dataset.descriptions[0], dataset.tags()["species"]) == (name, name)


@pytest.mark.parametrize("shape", [(512, 512), (37, 1203), (700, 300)])
def test_the_bytes_do_not_depend_on_who_draws_what(tmp_path, shape):
    grid, rng = grid_of(1100, 1203), np.random.default_rng(1)
    values, windows = noise(grid), list(grid.window.tiles(*shape))
    write_map(Output(tmp_path / "whole.tif", "noise"), grid, values)
    output = Output(tmp_path / "parts.tif", "noise")
    with scratch_stem(output.path) as stem:
        drafts = [Draft(cog.Cog(output, grid), stem) for _ in range(3)]
        for window in (windows[index] for index in rng.permutation(len(windows))):
            image = values[window.slices]
            drafts[rng.integers(3)].add(window, None if np.isnan(image).all() else image)
        drafts[0].finish([draft.drawn for draft in drafts[1:]])
    assert output.path.read_bytes() == (tmp_path / "whole.tif").read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_draft_that_has_been_cut_short_is_not_kept(tmp_path):
    grid, output = grid_of(9, 9), Output(tmp_path / "map.tif", "noise")
    with pytest.raises(OutputError, match="cut short"), scratch_stem(output.path) as stem:
        draft = Draft(cog.Cog(output, grid), stem)
        draft.add(grid.window, noise(grid))
        next(tmp_path.iterdir()).write_bytes(b"little")
        draft.finish()
    assert not list(tmp_path.iterdir())
