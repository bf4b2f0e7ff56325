"""Products as agencies deliver them: one scene each, in true colour, with their cloud unmapped."""

import itertools
import json
import shutil
from math import pi, radians, sin
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydantic import TypeAdapter

import landslip
from landslip.errors import SceneError
from landslip.imagery.products import find_sources
from landslip.imagery.scene import Scene, open_scene
from landslip.imagery.spec import SceneSpec
from tests.helpers import EAST, NORTH, mask_of, metres, read_band, read_whole, write_raster

CLOUD = np.s_[:40]
LOSSLESS = {"reversible": "yes", "quality": 100}
SUN = sin(radians(50))
LANDSAT = "_130038_20230815_20230820_0"
PLANET = "20230815_030740_0f28_3B_"


@pytest.fixture(scope="module")
def rgb(hillside):
    """So dim that the values alone would be brightened, or given another black."""
    return hillside[0][:, :160, :200] // 4 + np.uint8(90)


def stored(rgb, gain, offset=0, dtype="uint16"):
    return ((rgb / 255 * 0.3 - offset) / np.reshape(gain, (-1, 1, 1))).round().astype(dtype)


def flags(cloud, clear, dtype="uint16", coarser=1):
    values = np.full((160, 200), clear, dtype)
    values[:20], values[20:40] = cloud
    return values[::coarser, ::coarser]


def picture(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.dstack(rgb)).save(path, "jpeg")


def safe(folder, rgb, level, baseline, stated=True):
    root = folder / f"S2A_MSI{level}_20230815T095031_N{baseline:02}00_R079_T48RUU_20230815T15.SAFE"
    granule, tile = root / "GRANULE" / "L2A_T48RUU", "T48RUU_20230815T095031"
    bands = stored(rgb, 1e-4, -0.1 * (baseline >= 4))
    forms = {"": ""} if level == "L1C" else {"R10m": "_10m", "R20m": "_20m"}
    for inner, end in forms.items():
        for code, values in zip(["B04", "B03", "B02", "TCI"], [*bands, rgb], strict=True):
            write_raster(
                granule / "IMG_DATA" / inner / f"{tile}_{code}{end}.jp2", values, **LOSSLESS
            )
    for code in ("B02", "B03", "B04"):
        write_raster(granule / "QI_DATA" / f"MSK_DETFOO_{code}.jp2", rgb[0])
    coarse = {"transform": metres(2), **LOSSLESS}
    if level == "L1C":
        mask = np.array([flags(own, 0, "uint8", 2) for own in [(1, 0), (0, 1), (0, 0)]])
        mask[2, 50:] = 1  # snow
        write_raster(granule / "QI_DATA" / "MSK_CLASSI_B00.jp2", mask, **coarse)
    else:
        classes = flags((9, 3), 5, "uint8", 2)
        classes[50:] = 7
        write_raster(granule / "IMG_DATA/R20m" / f"{tile}_SCL_20m.jp2", classes, **coarse)
    if stated:
        added = '<BOA_ADD_OFFSET band_id="0">-1000</BOA_ADD_OFFSET>' * (baseline >= 4)
        text = f"<PROCESSING_BASELINE>{baseline:02}.00</PROCESSING_BASELINE>{added}"
        (root / f"MTD_MSI{level}.xml").write_text(text)


def earth_search(folder, rgb, applied):
    bands = stored(rgb, 1e-4, 0 if applied else -0.1)
    for code, values in zip(
        ["B04", "B03", "B02", "AOT", "TCI"], [*bands, bands[0], rgb], strict=True
    ):
        write_raster(folder / f"{code}.tif", values)
    write_raster(folder / "SCL.tif", flags((8, 10), 4, "uint8", 2), transform=metres(2))
    picture(folder / "thumbnail.jpg", rgb)
    properties = {"s2:processing_baseline": "05.09", "earthsearch:boa_offset_applied": applied}
    assets = {
        c: {"href": f"{c}.tif", "raster:bands": [{"offset": -0.1}]} for c in ("B02", "B03", "B04")
    }
    item = {"id": "S2A_48RUU_20230815_0_L2A", "properties": properties, "assets": assets}
    (folder / "item.json").write_text(json.dumps(item))


def landsat(folder, rgb, product, band, numbers, values, mask, cloud, metadata=""):
    for number, own in zip(numbers, values, strict=True):
        write_raster(folder / f"{product}_{band}{number}.TIF", own)
    write_raster(folder / f"{product}_{mask}.TIF", flags(cloud, 1 << 6))
    write_raster(folder / f"{product}_ST_ATRAN.TIF", values[0])
    write_raster(folder / f"{product}_ST_B10.TIF", values[0])
    picture(folder / f"{product}_thumb_large.jpeg", rgb)
    picture(folder / f"{product}.jpg", rgb)
    (folder / f"{product}_MTL.txt").write_text(f"DATE_ACQUIRED = 2023-08-15\n{metadata}")


def landsat_2(folder, rgb, satellite, numbers):
    values = stored(rgb, 2.75e-5, -0.2)
    product = f"{satellite}_L2SP{LANDSAT}2_T1"
    landsat(folder, rgb, product, "SR_B", numbers, values, "QA_PIXEL", (1 << 3, 1 << 4))


def landsat_1(folder, rgb, satellite, numbers, gain, offset, dtype):
    lines = [
        f"REFLECTANCE_{k}_BAND_{n} = {v:E}"
        for n in numbers
        for k, v in (("MULT", gain), ("ADD", offset))
    ]
    values, metadata = (
        stored(rgb, gain / SUN, offset / SUN, dtype),
        "\n".join([*lines, "SUN_ELEVATION = 50.0"]),
    )
    product = f"{satellite}_L1TP{LANDSAT}1_T1"
    landsat(folder, rgb, product, "B", numbers, values, "BQA", (1 << 4, 3 << 7), metadata)


def landsat_1_surface(folder, rgb):
    values, product = stored(rgb, 1e-4, 0, "int16"), f"LC08_L1TP{LANDSAT}1_T1"
    landsat(folder, rgb, product, "sr_band", (4, 3, 2), values, "pixel_qa", (1 << 5, 1 << 3))


def planet(folder, rgb, name, order, gains=1e-4):
    write_raster(folder / f"{PLANET}{name}_clip.tif", stored(rgb[order], gains))
    write_raster(folder / f"{PLANET}Visual_clip.tif", rgb[::-1])
    mask = np.ones((8, 160, 200), np.uint8)
    mask[[2, 4, 5]] = [flags(own, 0, "uint8") for own in [(0, 1), (0, 0), (1, 0)]]
    write_raster(folder / f"{PLANET}udm2_clip.tif", mask)
    text = "".join(
        f"<ps:reflectanceCoefficient>{g:e}</ps:reflectanceCoefficient>" for g in np.ravel(gains)
    )
    (folder / f"{PLANET}AnalyticMS_metadata_clip.xml").write_text(text)


def in_tiles(folder, name, values):
    for row, column in np.ndindex(2, 2):
        part = values[:, 100 * row : 100 + 100 * row, 128 * column : 128 + 128 * column]
        at = metres(1, EAST + 128 * column, NORTH - 100 * row)
        write_raster(folder / name.format(f"R{row + 1}C{column + 1}"), part, transform=at)


def pleiades(folder, rgb):
    folder, product = folder / "IMG_PHR1A_PMS_001", "PHR1A_PMS_202308150352_ORT_123"
    gains, suns = np.array([10.3, 9.1, 9.6, 15]), np.array([1594, 1830, 1915, 1060])
    in_tiles(folder, f"IMG_{product}_{{}}.TIF", stored(rgb[[0, 1, 2, 1]], pi / gains / suns / SUN))
    picture(folder / f"PREVIEW_{product}.JPG", rgb)
    text = "".join(
        f"<Band_Radiance>\n<BAND_ID>{code}</BAND_ID><GAIN>{gain}</GAIN></Band_Radiance>"
        f"<Band_Solar_Irradiance><BAND_ID>{code}</BAND_ID><VALUE>{sun}</VALUE>"
        "</Band_Solar_Irradiance>"
        for code, gain, sun in zip(["B2", "B1", "B0", "B3"], gains, suns, strict=True)
    )
    (folder / f"DIM_{product}.XML").write_text(
        f'{text}<SUN_ELEVATION unit="deg">50</SUN_ELEVATION>'
    )


def pleiades_neo(folder, rgb):
    product = "PNEO3_202308150352_PMS-FS_ORT_PWOI_123"
    write_raster(folder / f"IMG_{product}_RGB_R1C1.TIF", stored(rgb, 1e-4))
    write_raster(folder / f"IMG_{product}_NED_R1C1.TIF", stored(rgb[::-1], 1e-4))
    text = "<RADIOMETRIC_PROCESSING>REFLECTANCE</RADIOMETRIC_PROCESSING>"
    (folder / f"DIM_{product}.XML").write_text(text)


def maxar(folder, rgb):
    name, suns = "23AUG15035200-S2AS{}-0123_01_P001", np.array([1990, 1840, 1540, 1050])
    values = stored(rgb[[2, 1, 0, 1]], pi * 0.01 / 0.06 / suns / SUN)
    in_tiles(folder, name.format("_{}") + ".TIF", values)
    picture(folder / f"{name.format('')}-BROWSE.JPG", rgb)
    group = "BEGIN_GROUP = BAND_{}\nabsCalFactor = 1e-02;\neffectiveBandwidth = 0.06;\nEND_GROUP\n"
    text = (
        "".join(map(group.format, "BGRN")) + "meanSunEl = 50.0;\nfirstLineTime = 2023-08-15T03:52"
    )
    (folder / f"{name.format('')}.IMD").write_text(text)


WITH_MASKS = {
    "L2A": lambda *at: safe(*at, "L2A", 5),
    "L2A before the offset": lambda *at: safe(*at, "L2A", 3),
    "L1C, known by its name": lambda *at: safe(*at, "L1C", 4, stated=False),
    "Earth Search, offset applied": lambda *at: earth_search(*at, True),
    "Earth Search, offset left": lambda *at: earth_search(*at, False),
    "Landsat 9, level 2": lambda *at: landsat_2(*at, "LC09", (4, 3, 2)),
    "Landsat 7, level 2": lambda *at: landsat_2(*at, "LE07", (3, 2, 1)),
    "Landsat 8, level 1": lambda *at: landsat_1(*at, "LC08", (4, 3, 2), 2e-5, -0.1, "uint16"),
    "Landsat 5, level 1": lambda *at: landsat_1(*at, "LT05", (3, 2, 1), 1.2e-3, -4e-3, "uint8"),
    "Landsat 8, collection 1": landsat_1_surface,
    "SuperDove": lambda *at: planet(*at, "AnalyticMS_SR_8b", [0, 2, 0, 1, 2, 0, 1, 1]),
    "Dove, radiance": lambda *at: planet(*at, "AnalyticMS", [2, 1, 0, 1], [2e-5, 3e-5, 4e-5, 5e-5]),
}
PRODUCTS = WITH_MASKS | {"Pléiades": pleiades, "Pléiades Neo": pleiades_neo, "Maxar": maxar}


@pytest.mark.parametrize(
    ("kind", "packing"),
    [
        *itertools.product(PRODUCTS, [None, "zip"]),
        ("Landsat 9, level 2", "tar"),
        ("Landsat 8, level 1", "gztar"),
    ],
)
def test_a_product_is_one_scene_in_its_own_reflectance(tmp_path, rgb, kind, packing):
    given = tmp_path / "in" / "product"
    PRODUCTS[kind](given, rgb)
    if packing:
        given = tmp_path / shutil.make_archive(tmp_path / "packed", packing, given)
    (source,) = find_sources([given])
    scene = open_scene(source)
    assert np.abs(scene.read(scene.grid.box, (160, 200)).pixels - rgb.astype(int)).max() <= 1
    assert scene.spec.date == "2023-08-15"
    cloud = scene.cloud(scene.grid.box)
    if kind in WITH_MASKS:
        assert cloud[CLOUD].all()
        assert cloud.sum() == cloud[CLOUD].size
    else:
        assert cloud is None


def test_a_folder_of_products_is_a_batch_and_their_cloud_is_not_mapped(tmp_path, rgb):
    for number, kind in enumerate(["L2A", "Landsat 9, level 2", "SuperDove"]):
        PRODUCTS[kind](tmp_path / "in" / str(number), rgb)
    shutil.make_archive(tmp_path / "in" / "landsat", "zip", tmp_path / "in" / "1")
    shutil.rmtree(tmp_path / "in" / "1")
    write_raster(tmp_path / "in" / "old results" / "mask.tif", rgb)
    scenes = landslip.detect(tmp_path / "in", tmp_path / "out")["scenes"]
    assert sorted(scene["sensor"] for scene in scenes) == ["Landsat", "PlanetScope", "Sentinel-2"]
    for scene in scenes:
        assert (scene["cloud_pixels"], scene["mapped_pixels"]) == (8000, 24_000)
        assert scene["cloud_area_m2"] == pytest.approx(8000, rel=1e-3)
    assert all(s["skipped"] for s in landslip.detect(tmp_path / "in", tmp_path / "out")["scenes"])
    assert (mask_of(tmp_path / "in" / "2")[CLOUD] == 255).all()
    assert 255 not in mask_of(tmp_path / "in" / "2", clouds="off")


def test_all_of_a_products_files_by_name_are_still_one_scene(tmp_path, rgb):
    PRODUCTS["Landsat 9, level 2"](tmp_path, rgb)
    assert len(find_sources(sorted(tmp_path.iterdir()))) == 1


def test_a_zip_that_was_cut_short_fails_and_does_not_vanish(tmp_path, rgb):
    PRODUCTS["SuperDove"](tmp_path / "product", rgb)
    packed = tmp_path / shutil.make_archive(tmp_path / "in" / "order", "zip", tmp_path / "product")
    packed.write_bytes(packed.read_bytes()[:5000])
    with pytest.raises(SceneError, match=r"order\.zip is damaged or cut short"):
        landslip.detect(tmp_path / "in", tmp_path / "out")


def test_only_what_goes_with_a_scene_is_left_out(tmp_path, rgb):
    for name in ("ortho", "ortho_preview", "ned_valley", "T48RUU_20200101T000000_TCI"):
        write_raster(tmp_path / f"{name}.tif", rgb)
    names = {source.name for source in find_sources([tmp_path])}
    assert names == {"ortho", "ned_valley", "T48RUU_20200101T000000_TCI"}


def test_ordinary_rasters_beside_a_product_or_named_like_another_are_scenes(tmp_path, rgb):
    for name, band in zip(("red", "green", "blue"), rgb, strict=True):
        write_raster(tmp_path / f"survey_{name}.tif", band)
    others = {"001", "pre_visual", "drone_QA_site", "valley", "valley_visual_2021"}
    for name in others:
        write_raster(tmp_path / f"{name}.{'png' if name == '001' else 'tif'}", rgb)
    for number in (1, 2, 3):
        write_raster(tmp_path / "old" / f"sheet_B{number}.tif", rgb)
    (tmp_path / "old" / "notes.zip").write_text("not a zip")
    for given in ([tmp_path], tmp_path.glob("*.???")):
        assert {source.name for source in find_sources(given)} == {"survey", *others}


def test_each_part_of_an_acquisition_is_a_scene_but_no_ground_is_two(tmp_path, rgb, caplog):
    caplog.set_level("INFO")
    for part, north in {"north": NORTH, "south": NORTH - 160}.items():
        name, place = f"{PLANET}AnalyticMS_SR_{part}.tif", metres(1, EAST, north)
        write_raster(tmp_path / name, stored(rgb[[2, 1, 0, 1]], 1e-4), transform=place)
    safe(tmp_path, rgb, "L2A", 5)
    (root,) = tmp_path.glob("*.SAFE")
    picture(root / f"{root.stem}-ql.jpg", rgb)
    shutil.make_archive(root, "zip", tmp_path, root.name)
    for code, size in itertools.product(("B02", "B03", "B04"), (10, 20, 60)):
        write_raster(tmp_path / "flat" / f"T47RPK_20200101T000000_{code}_{size}m.tif", rgb[0])
    write_raster(tmp_path / "drone" / "ortho.tif", rgb)
    names = sorted(source.name[-9:] for source in find_sources([tmp_path]))
    assert names == ["00000_10m", "95031_10m", "_SR_north", "_SR_south"]
    assert "ortho.tif" in caplog.text
    assert len(find_sources([root])) == 1


def test_bands_with_bare_names_still_get_their_cloud_mask(tmp_path, rgb):
    earth_search(tmp_path, rgb, True)
    (tmp_path / "item.json").unlink()
    assert (mask_of(tmp_path)[CLOUD] == 255).all()


def test_an_earlier_product_among_the_scenes_is_not_one_of_them(tmp_path, rgb):
    PRODUCTS["SuperDove"](tmp_path / "in" / "after", rgb)
    PRODUCTS["Landsat 9, level 2"](tmp_path / "in" / "before", rgb)
    result = landslip.detect(tmp_path / "in", tmp_path / "out", before=tmp_path / "in" / "before")
    (scene,) = result["scenes"]
    assert (scene["sensor"], scene["before"]["sensor"]) == ("PlanetScope", "Landsat")
    assert (read_band(Path(scene["folder"], "before.tif"))[CLOUD] == 255).all()


def test_pleiades_neos_second_file_is_not_true_colour(tmp_path, rgb):
    pleiades_neo(tmp_path, rgb)
    with pytest.raises(SceneError, match="1: nir"):
        open_scene(*tmp_path.glob("*NED*"))


def test_values_that_were_rescaled_under_a_products_name_are_not_taken_at_its_word(
    tmp_path, hillside
):
    values = stored(hillside[0], 1e-4)
    for number, own in zip((4, 3, 2), values, strict=True):
        write_raster(tmp_path / f"LC08_L2SP{LANDSAT}2_T1_SR_B{number}.TIF", own)
    np.testing.assert_array_equal(read_whole(*find_sources([tmp_path])).pixels, hillside[0])


def stack(path, sources):
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16"><ColorInterp>{colour}</ColorInterp><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{name}</SourceFilename><SourceBand>{band}</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for colour, (name, band) in zip(("Red", "Green", "Blue"), sources, strict=True)
    )
    path.write_text(f'<VRTDataset rasterXSize="200" rasterYSize="160">{bands}</VRTDataset>')
    return path


def test_a_vrts_sources_name_its_bands_and_its_sensor(tmp_path, rgb):
    landsat_2(tmp_path, rgb, "LE07", (3, 2, 1))
    planet(tmp_path, rgb, "AnalyticMS_SR", [2, 1, 0, 1])
    band = f"LE07_L2SP{LANDSAT}2_T1_SR_B{{}}.TIF".format
    for sources in (
        [(band(n), 1) for n in (1, 2, 3)],
        [(f"{PLANET}AnalyticMS_SR_clip.tif", n) for n in (1, 2, 3)],
    ):
        np.testing.assert_array_equal(read_whole(stack(tmp_path / "a.vrt", sources)).pixels, rgb)
    shutil.copy(tmp_path / band(3), tmp_path / band(4))
    with pytest.raises(SceneError, match="--bands"):
        open_scene(stack(tmp_path / "a.vrt", [(band(n), 1) for n in (2, 3, 4)]))


def test_landsat_7s_bands_2_to_4_are_not_true_colour(tmp_path, rgb):
    says = {"descriptions": ["B2", "B3", "B4"]}
    with pytest.raises(SceneError, match=r"green, 2: red, 3: nir.*--bands"):
        open_scene(write_raster(tmp_path / f"LE07_L1TP{LANDSAT}2_T1_stack.tif", rgb, set=says))


@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_description_reads_the_same_after_a_journey_through_json(tmp_path, rgb, fill):
    values = stored(rgb, 1e-4, 0, "float32")
    values[:, :30] = fill
    scene = open_scene(write_raster(tmp_path / "a.tif", values, nodata=np.nan))
    as_json = TypeAdapter(SceneSpec)
    again = Scene(as_json.validate_json(as_json.dump_json(scene.spec)))
    image = again.read(scene.grid.box, (160, 200))
    np.testing.assert_equal(image, scene.read(scene.grid.box, (160, 200)))
    assert (again.grid, image.valid.sum()) == (scene.grid, 130 * 200)


def test_real_products(shared):
    items = landslip.inspect(shared / "scenes/stac")["scenes"]
    assert [item["date"] for item in items] == ["2023-08-15", "2023-08-18", "2023-08-10"]
    assert {(item["scaling"]["black"][0], item["cloud_mask"]) for item in items} == {(0, "SCL.tif")}
    cloudy = landslip.inspect(shared / "scenes/landsat8-cloudy")
    assert (cloudy["scaling"]["black"][0], cloudy["cloud_mask"]) == (5000, "l8_BQA.tif")
    assert landslip.inspect(shared / "scenes/dolomites")["scaling"]["white"] == (4000,) * 3
    with pytest.raises(SceneError, match="quality mask"):
        landslip.inspect(shared / "scenes/planet-udm2")
