"""Later drafts: another threshold, another model, and newer imagery."""

import numpy as np
import pytest
import shapely
from rasterio.features import rasterize
from scipy import ndimage

import landslip
from landslip.errors import OptionError
from landslip.imagery.synthetic import draw_hillside
from tests.gis import Gis
from tests.helpers import (
    EAST,
    METRE,
    UTM,
    by_id,
    metres,
    pixel_box,
    read_band,
    read_layer,
    warped,
    write_polygons,
    write_raster,
)


@pytest.fixture(scope="module")
def dates():
    """One hillside at three dates: the second has one scar more and one that is larger."""
    pixels, scars = draw_hillside((512, 576), seed=5)
    labels, _ = ndimage.label(scars)
    rows = np.indices(scars.shape)[0]
    hidden = (labels == 1) | (labels == 2) & (rows > ndimage.center_of_mass(labels == 2)[0])
    hidden = ndimage.binary_dilation(hidden, iterations=6)
    forest = np.tile(pixels[:, 490:], (1, 24, 1))[:, :512]
    assert not scars[490:].any()
    return np.where(hidden, forest, pixels), pixels, labels


def at(result, labels, label):
    row, column = ndimage.center_of_mass(labels == label)
    point = pixel_box(row - 6, column, row - 5, column + 1)
    return next((row for row in read_layer(result) if row["shape"].intersects(point)), None)


@pytest.mark.parametrize("threshold", [0.03, 0.9])
def test_a_new_draft_changes_only_unchecked_ground(result, threshold):
    shapes = {id: row["shape"] for id, row in by_id(result).items()}
    left, bottom, right, _ = shapes[6].buffer(20).bounds
    ground = shapely.box(left, bottom, right, round(shapes[6].centroid.y))
    with Gis(result) as gis:
        gis.add_column("note")
        gis.delete(1)
        gis.set(2, shape=shapes[2].buffer(-6))
        gis.set(3, status="confirmed")
        gis.set(4, note="ask the village")
        gis.draw(ground, "checked")
    landslip.update(result)
    before, mask = by_id(result), read_band(result / "mask.tif")

    assert landslip.update(result, threshold=threshold)["threshold"] == threshold
    after = by_id(result)
    assert list(after) == [2, 3, 4, 5, 6]
    assert [after[id]["shape"] for id in (2, 3)] == [before[id]["shape"] for id in (2, 3)]
    assert after[4]["note"] == "ask the village"
    for id in (4, 5, 6):
        assert (after[id]["area_m2"] > before[id]["area_m2"]) == (threshold < 0.25)
    changed = read_band(result / "mask.tif") != mask
    assert not changed[rasterize([ground], mask.shape, transform=METRE) > 0].any()

    landslip.update(result, min_area=1e6)
    assert list(by_id(result)) == [2, 3, 4, 6]
    landslip.update(result, min_area=0, threshold=0.25)
    assert list(by_id(result)) == [2, 3, 4, 6, 7]
    assert by_id(result)[7]["shape"].equals(shapes[5])


def test_the_same_model_again_changes_nothing(result):
    before, probability = by_id(result), read_band(result / "probability.tif")
    landslip.update(result, model=landslip.inspect()["file"])
    assert by_id(result) == before
    np.testing.assert_array_equal(read_band(result / "probability.tif"), probability)


def test_newer_imagery_tells_new_grown_and_unchanged(tmp_path, dates):
    first, second, labels = dates
    landslip.detect(write_raster(tmp_path / "april.tif", first), tmp_path, date="2024-04-03")
    result = tmp_path / "april"
    before, grown = by_id(result), at(result, labels, 2)
    assert at(result, labels, 1) is None
    darker = ndimage.shift(second * 0.95, (0, 3, -2), mode="nearest").clip(1, 255).astype(np.uint8)
    may = warped(tmp_path / "may.tif", write_raster(tmp_path / "m.tif", darker), "EPSG:32649")

    summary = landslip.update(result, may, date="2024-05-01")
    assert summary["changes"] == {"new": 1, "grown": 1, "unchanged": len(before) - 1}
    after, new = by_id(result), at(result, labels, 1)
    assert (new["change"], new["first_seen"], new["scene"]) == ("new", "2024-05-01", "may")
    assert new["id"] == len(before) + 1
    assert (after[grown["id"]]["change"], after[grown["id"]]["first_seen"]) == (
        "grown",
        "2024-04-03",
    )
    assert after[grown["id"]]["area_m2"] > 1.2 * grown["area_m2"]
    assert all(
        after[id]["shape"].equals(before[id]["shape"]) for id in before.keys() - {grown["id"]}
    )
    assert summary["date"] == "2024-05-01"
    assert summary["mapped_area_m2"] == pytest.approx(512 * 576, rel=0.02)

    landslip.update(result, model=landslip.inspect()["file"])
    assert by_id(result).keys() == after.keys()
    with pytest.raises(OptionError, match="takes newer imagery"):
        landslip.update(result, may, date="2024-03-01")


def test_unseen_ground_keeps_what_was_known_and_what_is_first_seen_is_not_called_new(
    tmp_path, dates
):
    _, pixels, labels = dates
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(0, 0, 512, 576)])
    north = write_raster(tmp_path / "north.tif", pixels[:, :256])
    first = landslip.detect(north, tmp_path, aoi=aoi)["scenes"][0]
    assert first["coverage"]["no data"] == pytest.approx(0.5, abs=0.001)
    holed = pixels.copy()
    holed[:, :256, :200] = 0
    summary = landslip.update(
        tmp_path / "north", write_raster(tmp_path / "all.tif", holed, nodata=0)
    )
    assert (summary["count"], summary["height"], summary["coverage"]["mapped"]) == (6, 512, 1)
    assert summary["changes"] == {"new": 0, "grown": 0, "unchanged": 3}
    parts = {row["scene"]: row["shape"].area for row in read_layer(tmp_path / "north", "coverage")}
    assert parts == {"all": 512 * 576 - 256 * 200, "north": 256 * 200}
    assert np.mean((read_band(tmp_path / "north/mask.tif") == 1) == (labels > 0)) > 0.97


def test_newer_imagery_respects_decisions_and_says_what_it_left_out(tmp_path, dates, caplog):
    first, second, labels = dates
    landslip.detect(write_raster(tmp_path / "april.tif", first), tmp_path)
    result = tmp_path / "april"
    rows, columns = ndimage.find_objects(labels)[0]
    confirmed, rejected = at(result, labels, 2), at(result, labels, 3)
    with Gis(result) as gis:
        gis.draw(pixel_box(rows.start, columns.start, rows.stop, columns.stop).buffer(9), "checked")
        gis.set(confirmed["id"], status="confirmed")
        gis.delete(rejected["id"])
    summary = landslip.update(result, write_raster(tmp_path / "may.tif", second))
    assert at(result, labels, 1) is at(result, labels, 3) is None
    assert "1 new scars lie on checked ground" in caplog.text
    assert by_id(result)[confirmed["id"]]["shape"] == confirmed["shape"]
    assert (summary["changes"]["new"], summary["changes"]["grown"]) == (0, 1)


def test_what_is_no_newer_imagery_is_refused(result, tmp_path, slopes):
    far = write_raster(tmp_path / "far.tif", slopes[0], UTM, metres(1, EAST + 9000))
    with pytest.raises(OptionError, match="none of the result's ground"):
        landslip.update(result, far)
    with pytest.raises(OptionError, match="--date is for newer imagery"):
        landslip.update(result, date="2024-05-01")
    with pytest.raises(OptionError, match="not a finished result"):
        landslip.update(far)
    assert not (result / ".history").exists()


def test_a_draft_after_newer_imagery_knows_each_scars_date(tmp_path, dates):
    first, second, labels = dates
    landslip.detect(write_raster(tmp_path / "april.tif", first), tmp_path, date="2024-04-03")
    result = tmp_path / "april"
    summary = landslip.update(result, write_raster(tmp_path / "may.tif", second), date="2024-05-01")
    blank = write_raster(tmp_path / "june.tif", np.zeros_like(first), nodata=0)
    assert landslip.update(result, blank, date="2024-06-01")["changes"] == summary["changes"]

    for again in ({}, {"model": landslip.inspect()["file"]}):
        landslip.update(result, min_area=1e5)
        area = landslip.update(result, min_area=25, **again)["area_m2"]
        assert area == pytest.approx(summary["area_m2"], rel=0.01)
        seen = [at(result, labels, label)["first_seen"] for label in (1, 3)]
        assert seen == ["2024-05-01", "2024-04-03"]
