"""Files of polygons as analysts save them, scored against the mask that they should equal."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from rasterio.warp import transform_geom

import landslip
from landslip.datasets.classes import require_landslides
from landslip.datasets.folders import DatasetSettings, digest, find_examples
from landslip.errors import DatasetError, OptionError
from landslip.imagery.polygons import read_polygons
from tests.helpers import EAST, NORTH, UTM, pixel_box, texture, write_raster

BOXES = [(2, 2, 12, 12), (20, 5, 30, 25), (5, 30, 15, 45)]
SLIDES, STABLE = [pixel_box(*box) for box in BOXES], pixel_box(32, 0, 40, 50)
CLASSES = {"class": ["landslide"] * 3 + ["stable"]}
WHERE = "class = 'landslide'"


@pytest.fixture(autouse=True)
def _beside_a_mask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mask = np.zeros((40, 50), np.uint8)
    for top, left, bottom, right in BOXES:
        mask[top:bottom, left:right] = 1
    write_raster(Path("mask.tif"), mask)
    write_raster(Path("scene.tif"), texture(50, 0)[:, :40])
    write_raster(Path("tagged.tif"), mask * 255, nodata=255)


def write(name, shapes=SLIDES, fields=None, kind="Polygon", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    columns = [np.array(values) for values in (fields or {}).values()]
    geometry = shapely.to_wkb(np.array(shapes, object))
    options |= {"append": Path(name).exists(), "crs": UTM, "geometry_type": kind}
    options["driver"] = {".gdb": "OpenFileGDB", ".kml": "KML"}.get(Path(name).suffix)
    pyogrio.raw.write(name, geometry, columns, list(fields or ()), **options)
    return name


def iou(reference, **options):
    return landslip.score("mask.tif", reference, **options)["landslide"]["iou"]


def placemark(shape):
    ring = transform_geom(UTM, "EPSG:4326", shape)["coordinates"][0]
    points = " ".join(f"{x},{y},0" for x, y in ring)
    return (
        f"<Placemark><Polygon><outerBoundaryIs><LinearRing><coordinates>{points}"
        "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>"
    )


def write_kml(inner):
    first, second, third = map(placemark, SLIDES)
    Path("a.kml").write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{first}<Folder><name>landslides'
        f"</name>{second}<Folder><name>{inner}</name>{third}</Folder></Folder></Document></kml>"
    )


@pytest.mark.parametrize("name", ["a.gpkg", "a.gdb"])
def test_of_several_layers_one_must_be_picked(name):
    write(name, SLIDES[:1], layer="landslides")
    write(name, layer="fixed")
    with pytest.raises(DatasetError, match=r"\(landslides, fixed\).*\|layername=fixed"):
        iou(name)
    with pytest.raises(DatasetError, match=r"no layer 'fix'.*landslides, fixed"):
        iou(f"{name}|layername=fix")
    with pytest.raises(OptionError, match="--where"):
        iou(f"{name}|layername=fixed|subset=id=1")
    fixed, old = (f"{name}|layername={layer}" for layer in ("fixed", "landslides"))
    assert iou(fixed) == landslip.score(fixed, "mask.tif")["landslide"]["iou"] == 1
    assert landslip.score("mask.tif", fixed, aoi=fixed, exclude=old)["pixels"]["tp"] == 350
    digests = {digest(find_examples(Path("scene.tif"), Path(labels))) for labels in (fixed, old)}
    assert len(digests) == 2


def test_a_results_own_layers_and_layers_of_points_need_no_choice(caplog):
    for layer in ("rejected", "checked", "coverage"):
        write("a.gpkg", [STABLE], layer=layer)
    write("a.gpkg", layer="landslides")
    assert (iou("a.gpkg"), caplog.text) == (1, "")
    write("a.gpkg", [shapely.Point(EAST, NORTH)], kind="Point", layer="photos")
    assert iou("a.gpkg") == 1
    assert "photos" in caplog.text


def test_every_folder_of_a_kml_file_is_taken():
    write_kml("landslides")
    with zipfile.ZipFile("a.kmz", "w") as archive:
        archive.write("a.kml", "doc.kml")
    assert iou("a.kml") == iou("a.kmz") == 1
    write_kml("Not landslides")
    with pytest.raises(DatasetError, match="folder 'Not landslides'"):
        iou("a.kml")
    assert iou("a.kml|layername=landslides") == 200 / 450


@pytest.mark.parametrize("name", ["a.shp", "day 1/deep/a.shp", "day 1/a.gdb", "a.gpkg"])
def test_a_zipped_folder(name):
    write(f"packed/{name}")
    Path("packed/__MACOSX").mkdir()
    Path("packed/__MACOSX/._a.shp").write_text("debris")
    Path("packed/about.json").write_text("{}")
    assert iou(shutil.make_archive("one", "zip", "packed")) == 1
    write("packed/old/a.shp", SLIDES[:1])
    with pytest.raises(DatasetError, match=r"2 layers.*old/a\.shp"):
        iou(shutil.make_archive("two", "zip", "packed"))
    assert iou("two.zip|layername=old/a.shp") == 100 / 450


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson", "a.gdb"])
def test_a_class_column_needs_where(name):
    write(name, [*SLIDES, STABLE], CLASSES)
    with pytest.raises(DatasetError, match=f"column class holds 'stable'.*--where \"{WHERE}\""):
        iou(name)
    assert iou(name, where=WHERE) == 1
    assert landslip.score(name, "mask.tif", where=WHERE)["landslide"]["iou"] == 1
    assert landslip.inspect("scene.tif", labels=name, where=WHERE)["landslide_share"] == 450 / 2000
    with pytest.raises(DatasetError, match="matches no row"):
        iou(name, where="class = 'slip'")
    for bad in ("klass = 'landslide'", "class = = 1", "\"klass\" <> 'stable'"):
        with pytest.raises(OptionError, match=r"--where.*columns are: class"):
            iou(name, where=bad)
    with pytest.raises(OptionError, match="--landslide-value"):
        iou("mask.tif", where=WHERE)


@pytest.mark.parametrize(
    ("column", "values", "refused"),
    [
        ("Type", ["debris flow", "rockfall", "Stable"], True),
        ("label", ["landslide", "landslide", "vineyard"], True),
        ("notes", ["", "fresh", "Not a landslide"], True),
        ("feature", ["Landslide", "Landslide", "road"], True),
        ("DN", [1, 1, 0], True),
        ("is_slide", [True, True, False], True),
        ("class", ["landslide", "debris flow", "rock fall"], False),
        ("activity", ["active", "dormant", "stable"], False),
        ("landcover", ["forest", "road", "forest"], False),
        ("class_id", [0, 0, 0], False),
        ("id", [0, 1, 2], False),
    ],
)
def test_other_ground_is_told_from_kinds_of_landslide(column, values, refused):
    write("a.gpkg", fields={column: values})
    if refused:
        with pytest.raises(DatasetError, match=f"column {column} holds"):
            iou("a.gpkg")
    else:
        assert iou("a.gpkg") == 1


def test_where_in_a_data_set_may_leave_an_image_without_landslides():
    for number in (1, 2):
        write_raster(Path(f"data/images/{number}.tif"), texture(50, number))
    write("data/labels/1.shp", [*SLIDES, STABLE], CLASSES)
    write("data/labels/2.shp", [STABLE], {"class": ["stable"]})
    Path("data/dataset.toml").write_text(f'where = "{WHERE}"')
    facts = landslip.inspect("data")
    assert (facts["landslide_share"], facts["images_without_landslide"]) == (450 / 5000, 1)
    digests = {digest(find_examples(Path("data")))}
    digests.add(
        digest(find_examples(Path("data"), None, DatasetSettings(where="class = 'stable'")))
    )
    table = Path("data/labels/2.dbf")
    table.write_bytes(table.read_bytes().replace(b"stable", b"eroded"))
    assert len(digests | {digest(find_examples(Path("data")))}) == 3


@pytest.mark.parametrize(
    "cut", ["a.shp", "a.shx", "a.dbf", "a.gpkg", "a.geojson", "a.geojsonl", "a.fgb", "a.kml"]
)
def test_a_file_that_is_cut_short_is_refused(cut):
    name = write(cut.replace("shx", "shp").replace("dbf", "shp"), SLIDES * 9, {"n": range(27)})
    content = Path(cut).read_bytes()
    Path(cut).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(DatasetError, match="cannot be read"):
        iou(name)


def test_a_mangled_outline_is_refused():
    content = json.loads(Path(write("a.geojson")).read_text())
    content["features"][0]["geometry"]["coordinates"] = "lost"
    Path("a.geojson").write_text(json.dumps(content))
    with pytest.raises(DatasetError, match="1 of its 3 features"):
        iou("a.geojson")


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
def test_rows_that_have_no_geometry_are_left_out_aloud(name, caplog):
    assert iou(write(name, [None, *SLIDES])) == 1
    assert caplog.text.count("1 rows with no geometry") == 1


def test_heights_and_a_polygons_own_pin_mark_nothing(caplog):
    pinned = shapely.GeometryCollection([SLIDES[0], shapely.Point(EAST + 48.5, NORTH - 38.5)])
    assert iou(write("a.gpkg", shapely.force_3d([pinned, *SLIDES[1:]], 900), kind="Unknown")) == 1
    assert "1 points or lines" in caplog.text


def test_a_wrong_encoding_matters_only_to_a_condition_on_that_text():
    write("a.shp", [*SLIDES, STABLE], CLASSES | {"类型": ["滑坡"] * 3 + ["稳定"]}, encoding="GBK")
    assert iou("a.shp", where="\"类型\" = '滑坡'") == 1
    Path("a.cpg").write_text("UTF-8")
    assert iou("a.shp", where=WHERE) == 1
    with pytest.raises(DatasetError, match="holds 'stable'"):
        iou("a.shp")
    with pytest.raises(DatasetError, match=r"\.cpg"):
        iou("a.shp", where="\"类型\" = '滑坡'")


def test_a_mask_whose_only_mark_is_tagged_as_no_data():
    with pytest.raises(DatasetError, match=r"tagged\.tif.*--landslide-value 255"):
        iou("tagged.tif")
    assert iou("tagged.tif", landslide_value=255) == 1
    assert landslip.score("mask.tif", "tagged.tif", ignore_value=255)["unscored_pixels"] == 450


def test_a_result_with_no_landslide_and_some_no_data_is_not_taken_for_one():
    landslip.detect("scene.tif", "out", exclude=write("a.gpkg", [STABLE]), min_area=1e6)
    assert landslip.score("out/scene", "mask.tif")["pixels"]["fn"] == 450


def test_real_inventories(shared):
    names = {"noto-inventory.geojson": 1213, "kashmir-inventory/landslides.shp": 2619}
    for name, count in names.items():
        require_landslides([shared / "scenes" / name], None)
        assert len(read_polygons(shared / "scenes" / name).shapes) == count
