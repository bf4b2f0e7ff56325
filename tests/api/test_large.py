"""What only large scenes and long batches meet."""

import threading
import time

import numpy as np
import pytest
import rasterio

import landslip
from landslip.detection import detector
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.imagery.box import Box
from landslip.imagery.scene import Scene, open_scene
from landslip.model.file import load_model
from landslip.options import Hardware, WindowOptions
from landslip.pipeline import engines, mosaicking
from tests.helpers import METRE, UTM, mask_of, write_raster

SIDE, TOP, LEFT = 9000, 6100, 3900


def sparse_vrt(path, tile):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource>'
        f"<SourceFilename>{tile}</SourceFilename><SourceBand>{band}</SourceBand>"
        '<SrcRect xOff="0" yOff="0" xSize="400" ySize="500"/>'
        f'<DstRect xOff="{LEFT}" yOff="{TOP}" xSize="400" ySize="500"/>'
        "</SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = f"<SRS>{UTM}</SRS><GeoTransform>{str(METRE.to_gdal())[1:-1]}</GeoTransform>"
    path.write_text(
        f'<VRTDataset rasterXSize="{SIDE}" rasterYSize="{SIDE}">{place}{bands}</VRTDataset>'
    )
    return path


def sparse_tiff(path, tile):
    place = {"crs": UTM, "transform": METRE, "nodata": 0, "tiled": True, "sparse_ok": True}
    with (
        rasterio.open(path, "w", "GTiff", SIDE, SIDE, 3, dtype="uint8", **place) as file,
        rasterio.open(tile) as own,
    ):
        file.write(own.read(), window=Box.of((500, 400), TOP, LEFT).window)
    return path


@pytest.mark.parametrize(("name", "write"), [("a.vrt", sparse_vrt), ("a.tif", sparse_tiff)])
def test_empty_ground_is_neither_read_nor_stored(tmp_path, scene, monkeypatch, name, write):
    alone = mask_of(scene) == 1
    read, boxes = Scene.read, []
    monkeypatch.setattr(
        Scene,
        "read",
        lambda own, box, *rest, **more: boxes.append(box) or read(own, box, *rest, **more),
    )
    (summary,) = landslip.detect(write(tmp_path / name, scene), tmp_path / "out")["scenes"]
    assert sum(np.prod(box.shape) for box in boxes) < SIDE**2 / 4
    assert summary["mapped_pixels"] == 200_000
    assert summary["landslide_pixels"] == pytest.approx(alone.sum(), rel=0.15)
    for raster in ("mask.tif", "probability.tif"):
        with rasterio.open(tmp_path / "out" / "a" / raster) as file:
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
            assert file.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", 1) is None
            assert (file.read(1, window=((0, 9), (0, 9))) == 255).all()
    again = landslip.vectorize(tmp_path / "out" / "a", tmp_path / "again")
    assert again["files"]["mask.tif"] == summary["files"]["mask.tif"]


def test_the_picture_from_the_blocks_is_the_decimated_scene(tmp_path, scene, hillside, monkeypatch):
    for module in ("probability", "fusion"):
        monkeypatch.setattr(f"landslip.detection.{module}.THUMBNAIL_SIDE", 170)
    model = load_model()
    card = model.card.with_windowing(WindowOptions(window=128, stride=100))
    runner = Detector(card, open_engine(model, card.windowing, Hardware(device="cpu")), 2, 100)
    picture = runner.run(open_scene(scene), tmp_path / "blocks").probability.picture()
    np.testing.assert_array_equal(picture, np.dstack(hillside[0][:, ::3, ::3]))


def test_scenes_that_run_side_by_side_stop_when_the_batch_does(tmp_path, hillside, monkeypatch):
    scenes = [write_raster(tmp_path / f"{s}.tif", hillside[0][:, :s, :s]) for s in (32, 400)]
    stopped, fuse = threading.Event(), detector.fuse_block

    def slow(scene, *more):
        if scene.grid.shape == (400, 400):
            stopped.wait()
            time.sleep(0.01)
        return fuse(scene, *more)

    def interrupt(stage, done, total):
        if done:
            stopped.set()
            raise KeyboardInterrupt

    monkeypatch.setattr(detector, "fuse_block", slow)
    with pytest.raises(KeyboardInterrupt):
        landslip.detect(
            scenes, tmp_path / "out", window=32, block=32, workers=2, progress=interrupt
        )
    assert [path.parent.name for path in tmp_path.glob("out/*/summary.json")] == ["32"]


def test_a_batch_loads_the_model_once_and_keeps_its_order(tmp_path, hillside, monkeypatch):
    loads = []
    monkeypatch.setattr(
        engines, "open_engine", lambda *given: loads.append(1) or open_engine(*given)
    )
    monkeypatch.setattr(mosaicking, "SMALL", 100**2)
    sides = [90, 300, 80, 70, 200, 60]
    scenes = [write_raster(tmp_path / f"{s}.tif", hillside[0][:, :s, :s]) for s in sides]
    done = landslip.detect(scenes, tmp_path / "out", outputs="mask", workers=2)["scenes"]
    assert ([summary["width"] for summary in done], loads) == (sides, [1])
