"""Datasets, arrays and features in place of paths."""

import tempfile
from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
from rasterio.vrt import WarpedVRT

import landslip
from landslip.api.inputs import as_paths
from landslip.errors import DatasetError, OptionError, SceneError
from tests.helpers import UTM, iou, mask_of, pixel_box, read_whole, write_polygons, write_raster


def pixels_of(value):
    with as_paths({"scenes": value}) as given:
        (path,) = given["scenes"]
        return read_whole(path)


def test_datasets_and_arrays_read_as_their_file_does(tmp_path, hillside):
    pixels = hillside[0][::-1] * np.uint16(11) + np.uint16(1)
    pixels[:, :40, :60] = 9
    named = {"descriptions": ("blue", "green", "red")}
    file = write_raster(tmp_path / "a.tif", pixels, nodata=9, set=named)
    expected, array = read_whole(file), rioxarray.open_rasterio(file)
    with (
        rasterio.open(file) as dataset,
        rasterio.MemoryFile(file.read_bytes()) as memory,
        memory.open() as held,
        WarpedVRT(dataset) as warped,
    ):
        for value in (
            dataset,
            [held],
            warped,
            array,
            array.transpose("y", "x", "band"),
            array.sel(band=[3, 2, 1]),
            array.drop_attrs(deep=False)
            .rio.write_nodata(9)
            .assign_coords(band=["B02", "B03", "B04"]),
            array.chunk({"y": 100}).expand_dims("time"),
            rioxarray.open_rasterio(file, masked=True),
        ):
            image = pixels_of(value)
            assert np.array_equal(image.valid, expected.valid)
            assert np.array_equal(image.pixels, expected.pixels)
        with as_paths({"scenes": dataset}) as given:
            assert given["scenes"] == [file]
    assert array.attrs["long_name"] == named["descriptions"]


def test_a_dataset_that_was_opened_at_an_overview_is_that_overview(scene):
    with rasterio.open(scene, "r+") as dataset:
        dataset.build_overviews([2])
    with rasterio.open(scene, overview_level=0) as dataset:
        assert pixels_of(dataset).valid.shape == (250, 200)


def test_the_same_array_is_the_same_scene_and_leaves_nothing(tmp_path, scene, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    array = rioxarray.open_rasterio(scene).assign_coords(time=np.datetime64("2024-04-03"))
    heights = array[0].copy(data=np.indices((500, 400), np.float32)[0] / 2 + 100)

    def run(array):
        others = {"before": array[:, ::-1], "dem": heights, "aoi": heights > 110}
        return landslip.detect([array, array // 2], tmp_path / "out", **others)["scenes"]

    first = run(array)
    assert [(s["name"], s["date"]) for s in first] == [
        (n, "2024-04-03") for n in ("scene", "scene_2")
    ]
    assert first[0]["mapped_pixels"] == 479 * 400
    assert all(summary["skipped"] for summary in run(array.copy()))
    changed = array.copy()
    changed[0, 9, 9] += 2
    with pytest.raises(landslip.LandslipError, match="--overwrite"):
        run(changed)
    assert not list(temporary.glob("landslip*"))


def test_features_in_any_form(tmp_path, scene):
    shape = pixel_box(50, 20, 450, 300)
    expected = mask_of(scene, aoi=write_polygons(tmp_path / "aoi.gpkg", [shape]))
    series = geopandas.GeoSeries([shape], crs=UTM)
    degrees = series.to_crs(4326)
    for aoi in (
        series,
        [geopandas.GeoDataFrame({"fid": ["a"], "centre": series.centroid}, geometry=degrees)],
        SimpleNamespace(__geo_interface__=shape.__geo_interface__, crs=UTM),
        degrees.__geo_interface__,
        degrees[0],
    ):
        assert np.array_equal(mask_of(scene, aoi=aoi), expected)


def test_references_keep_their_columns(tmp_path, scene, hillside):
    (summary,) = landslip.detect(scene, tmp_path / "out")["scenes"]
    found = geopandas.read_file(f"{summary['folder']}/landslides.gpkg", layer="landslides")
    for truth in found, found.to_crs(4326).__geo_interface__:
        every, some = (landslip.score(summary["folder"], truth, where=w) for w in (None, "id > 1"))
        assert every["landslide"]["iou"] == 1 > some["landslide"]["iou"] > 0
    array = rioxarray.open_rasterio(scene)
    scores = landslip.evaluate(array, labels=array[0].copy(data=hillside[1]))
    assert scores["landslide"]["iou"] == pytest.approx(iou(mask_of(scene), hillside[1]), abs=1e-3)
    assert landslip.inspect(array)["width"] == 400


def test_what_cannot_serve_says_why(tmp_path, scene):
    array, shape = rioxarray.open_rasterio(scene), pixel_box(0, 0, 9, 9)
    with rasterio.open(scene) as closed:
        pass
    for value, kind, cause in [
        (array.drop_vars("spatial_ref"), SceneError, "no CRS"),
        (array.expand_dims(time=2), SceneError, "isel"),
        (array.values, OptionError, "ndarray cannot be read"),
        (array.to_dataset("band"), OptionError, "to_dataarray"),
        (closed, SceneError, "closed"),
    ]:
        with pytest.raises(kind, match=f"scenes: .*{cause}"):
            landslip.detect(value, tmp_path / "out")
    for aoi in geopandas.GeoSeries([shape]), shape, shape.__geo_interface__:
        with pytest.raises(DatasetError, match=r"aoi: .*no CRS"):
            landslip.detect(scene, tmp_path / "out", aoi=aoi)
