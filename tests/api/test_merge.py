"""Several scenes as one inventory, and what was seen of the area of interest."""

import json
from collections import Counter

import numpy as np
import pytest
import rasterio
import shapely
from scipy import ndimage

import landslip
from landslip.errors import DatasetError, OptionError, OutputError, SceneError
from landslip.imagery.synthetic import draw_hillside
from tests.helpers import (
    EAST,
    NORTH,
    PLAIN,
    UTM,
    iou,
    metres,
    on_grid_of,
    pixel_box,
    read_band,
    read_layer,
    texture,
    warped,
    write_polygons,
    write_raster,
)

NEXT_ZONE = "EPSG:32649"


@pytest.fixture(scope="module")
def pixels():
    return draw_hillside((768, 1024), seed=1)[0]


@pytest.fixture(scope="module")
def whole(pixels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (summary,) = landslip.detect(write_raster(folder / "whole.tif", pixels), folder)["scenes"]
    return summary | {"mask": folder / "whole/mask.tif", "rows": read_layer(folder / "whole")}


def part(path, pixels, left, right, **profile):
    return write_raster(path, pixels[..., left:right], UTM, metres(1, EAST + left), **profile)


def merged(scenes, output, **options):
    (summary,) = landslip.detect(scenes, output, merge=True, **options)["scenes"]
    return summary


def areas(result):
    sums = Counter()
    for row in read_layer(result, "coverage"):
        sums[row["state"], row["scene"]] += row["shape"].area
    return dict(sums)


def sentinel(folder, day, pixels, cloud):
    """A product of that day, whose own mask has cloud in some slices."""
    folder = folder / f"S2A_48RXU_202404{day:02}_0_L2A"
    for band, values in zip(("B04", "B03", "B02"), pixels, strict=True):
        write_raster(folder / f"{band}.tif", np.uint16(values / 255 * 3000))
    classes = np.full(pixels.shape[1:], 4, np.uint8)
    classes[cloud] = 9
    write_raster(folder / "SCL.tif", classes)
    return folder


def test_parts_in_two_zones_and_depths_with_a_hole_give_the_whole_map(tmp_path, pixels, whole):
    holed = pixels.copy()
    holed[:, 200:500, 430:560] = 0
    west = part(tmp_path / "west.tif", holed, 0, 620, nodata=0)
    deep = part(tmp_path / "deep.tif", pixels[::-1] * np.uint16(257), 400, 1024)
    east = warped(
        tmp_path / "east.tif", deep, NEXT_ZONE, set={"descriptions": ["blue", "green", "red"]}
    )

    summary = merged([west, east], tmp_path / "out")
    folder = tmp_path / "out/merged"
    assert iou(on_grid_of(folder / "mask.tif", whole["mask"]), read_band(whole["mask"])) > 0.9
    assert summary["mapped_area_m2"] == pytest.approx(whole["mapped_area_m2"], rel=0.005)
    assert summary["count"] == whole["count"]
    assert {row["scene"] for row in read_layer(folder)} == {"west", "east"}
    assert areas(folder)["mapped", "west"] == 768 * 620 - 308 * 138  # and the hole's rim
    parts = [row["shape"] for row in read_layer(folder, "coverage")]
    assert shapely.union_all(parts).area == pytest.approx(sum(shapely.area(parts)))
    assert merged([west, east], tmp_path / "out")["skipped"]
    with pytest.raises(OutputError, match="differs in"):
        merged([west], tmp_path / "out")


def test_a_landslide_on_a_seam_is_one_polygon_with_its_scene_and_date(tmp_path, pixels, whole):
    cut = int(max(whole["rows"], key=lambda row: row["area_m2"])["shape"].centroid.x - EAST)
    parts = [part(tmp_path / f"{a}.tif", pixels, a, b) for a, b in ((0, cut), (cut, 1024))]
    summary = merged(parts, tmp_path, name="Ridge 2", date="2024-04-03")
    rows = read_layer(tmp_path / "Ridge 2")
    assert (summary["name"], len(rows)) == ("Ridge 2", whole["count"])
    seam = shapely.LineString([(EAST + cut, NORTH), (EAST + cut, NORTH - 768)])
    crossing = [row for row in rows if row["shape"].crosses(seam)]
    assert crossing
    assert {row["first_seen"] for row in rows} == {"2024-04-03"}
    assert not any(row["truncated"] for row in crossing)


def test_cloud_is_filled_from_an_older_scene_and_what_stays_hidden_is_said(tmp_path, pixels):
    old = sentinel(tmp_path, 3, pixels, np.s_[:300, :200])
    new = sentinel(tmp_path, 8, pixels, np.s_[:, :500])
    aoi = write_polygons(tmp_path / "district.gpkg", [pixel_box(0, 0, 768, 2048)])
    lake = write_polygons(tmp_path / "lake.gpkg", [pixel_box(700, 1000, 768, 1100)])
    summary = merged([old, new], tmp_path / "out", aoi=aoi, exclude=lake)
    assert areas(tmp_path / "out/merged") == {
        ("mapped", new.name): 768 * 520 - 68 * 24,
        ("mapped", old.name): 768 * 504 - 300 * 200,
        ("cloud", new.name): 300 * 200,
        ("excluded", None): 68 * 100,
        ("no data", None): 768 * 1024 - 68 * 76,
    }
    assert summary["coverage"]["cloud"] == pytest.approx(300 * 200 / 768 / 2048, rel=1e-3)
    assert summary["cloud_area_m2"] == pytest.approx(60_000, rel=1e-3)
    assert (read_band(tmp_path / "out/merged/mask.tif")[:300, :200] == 255).all()
    for row in read_layer(tmp_path / "out/merged"):
        west = row["shape"].point_on_surface().x < EAST + 504
        assert row["first_seen"] == ("2024-04-03" if west else "2024-04-08")

    again = landslip.vectorize(tmp_path / "out/merged", tmp_path / "again", threshold=0.6)
    assert again["coverage"] == pytest.approx(summary["coverage"])
    assert {row["first_seen"] for row in read_layer(tmp_path / "again")} == {
        "2024-04-03",
        "2024-04-08",
    }


def test_the_finer_scene_is_taken_and_sets_the_grid(tmp_path, pixels, whole):
    means = np.uint8(pixels.reshape(3, 192, 4, 256, 4).mean((2, 4)))
    coarse = write_raster(tmp_path / "coarse.tif", means, UTM, metres(4))
    summary = merged([coarse, part(tmp_path / "fine.tif", pixels, 300, 700)], tmp_path)
    assert (summary["width"], summary["height"]) == (1024, 768)
    assert areas(tmp_path / "merged") == {
        ("mapped", "fine"): 768 * 400,
        ("mapped", "coarse"): 768 * 624,
    }
    assert [own["working_pixel_size_m"] for own in summary["scenes"]] == pytest.approx(
        [1, 2.5], 0.01
    )
    assert iou(read_band(tmp_path / "merged/mask.tif"), read_band(whole["mask"])) > 0.8


def test_ground_that_a_better_scene_shows_is_not_run_again(tmp_path):
    ground, runs = np.tile(texture(520, 0), (1, 4, 4)), []
    first, second = (write_raster(tmp_path / f"{name}.tif", ground) for name in "ab")

    def progress(stage, done, total):
        runs.append((stage, done))

    merged([first, second], tmp_path, outputs="polygons", progress=progress)
    assert runs.count(("Detecting", 0)) == 1
    assert list(areas(tmp_path / "merged")) == [("mapped", "a")]


def test_a_killed_merge_keeps_its_finished_scenes(tmp_path, pixels):
    parts = [
        part(tmp_path / f"{left}.tif", pixels, left, left + 256) for left in range(0, 1024, 256)
    ]

    def progress(stage, done, total):
        if (stage, done) == ("Scenes", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        merged(parts, tmp_path / "out", workers=1, progress=progress)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/.*/blocks/*.tif")}
    assert len(kept) == 2

    def unchanged(stage, done, total):
        assert all(path.stat().st_mtime_ns == time for path, time in kept.items())

    resumed = merged(parts, tmp_path / "out", progress=unchanged)
    assert resumed["files"]["mask.tif"] == merged(parts, tmp_path / "anew")["files"]["mask.tif"]


def test_scenes_outside_the_area_are_passed_over_and_far_ones_are_no_part_of_it(tmp_path, pixels):
    near = part(tmp_path / "near.tif", pixels, 0, 300)
    far = write_raster(tmp_path / "far.tif", pixels[..., :300], UTM, metres(1, EAST + 3000))
    both = merged([near, far], tmp_path / "both")
    assert both["coverage"]["mapped"] == 1
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(100, 50, 400, 250)])
    one = merged([far, near], tmp_path / "one", aoi=aoi)
    assert ([own["name"] for own in one["scenes"]], one["width"]) == (["near"], 200)
    with pytest.raises(DatasetError, match="marks no part"):
        merged([far], tmp_path / "none", aoi=aoi)


def test_what_cannot_be_merged_is_refused_and_leaves_nothing(tmp_path, scene, pixels):
    photo = write_raster(tmp_path / "photo.png", pixels, **PLAIN)
    abroad = write_raster(tmp_path / "abroad.tif", pixels, "EPSG:32645")
    with pytest.raises(SceneError, match=r"photo\.png has no CRS"):
        merged([scene, photo], tmp_path / "out")
    with pytest.raises(SceneError, match="km apart"):
        merged([scene, abroad], tmp_path / "out")
    with pytest.raises(OptionError, match="--merge"):
        landslip.detect([scene, abroad], tmp_path / "out", name="event")
    with pytest.raises(OptionError, match="--name"):
        landslip.detect(scene, tmp_path / "out", name="../event")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("outputs", ["polygons,mask", "probability"])
def test_without_merging_no_total_counts_ground_twice(tmp_path, pixels, whole, outputs):
    west = part(tmp_path / "west.tif", pixels, 0, 700)
    east = warped(tmp_path / "east.tif", part(tmp_path / "e.tif", pixels, 300, 1024), NEXT_ZONE)
    totals = landslip.detect([west, east], tmp_path / "out", outputs=outputs)
    assert sum(own["count"] for own in totals["scenes"]) > totals["count"] == whole["count"]
    assert totals["mapped_area_m2"] == pytest.approx(whole["mapped_area_m2"], rel=0.005)
    assert totals["area_m2"] == pytest.approx(whole["area_m2"], rel=0.03)


def test_several_earlier_images_with_a_shift_and_cloud_call_no_old_scar_new(
    tmp_path, pixels, whole
):
    cloudy = sentinel(tmp_path, 1, pixels[..., :600], np.s_[:380, :])
    moved = ndimage.shift(pixels * 0.9, (0, 4.5, -7), mode="nearest").clip(1, 255).astype(np.uint8)
    shifted = part(tmp_path / "shifted.tif", moved, 600, 1024)
    summary = merged([whole["scene"][0]], tmp_path / "out", before=[cloudy, shifted])
    assert summary["before"]["scenes"][1]["shift"] == pytest.approx((7, 4.5), abs=0.3)
    assert "shift" not in summary["before"]["scenes"][0]
    assert (summary["new_count"], summary["new_area_m2"]) == (0, pytest.approx(0, abs=100))
    hidden = pixel_box(0, 0, 380, 600)
    rows = read_layer(tmp_path / "out/merged")
    unknown = [row["id"] for row in rows if np.isnan(row["new_fraction"])]
    assert unknown == [row["id"] for row in rows if hidden.covers(row["shape"])] != []
    with rasterio.open(tmp_path / "out/merged/probability.tif") as file:
        assert str(tmp_path) not in json.dumps(file.tags())


def test_the_real_orthophotos_count_their_ground_once(shared, tmp_path):
    summary = merged(shared / "scenes/orthophotos", tmp_path, outputs="polygons")
    apart = landslip.detect(shared / "scenes/orthophotos", tmp_path / "apart", outputs="mask")
    assert sum(own["mapped_area_m2"] for own in apart["scenes"]) > 95e6
    assert summary["mapped_area_m2"] == pytest.approx(apart["mapped_area_m2"], rel=0.002)
    assert summary["mapped_area_m2"] < summary["aoi_area_m2"] < 75e6
    assert len({row["scene"] for row in read_layer(tmp_path / "merged")}) == 4
