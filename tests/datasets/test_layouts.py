"""Public data sets, laid out as they download."""

from collections import Counter

import numpy as np
import PIL.Image
import pytest

import landslip
from landslip.datasets.folders import find_examples
from landslip.datasets.layout import part_of
from landslip.errors import DatasetError, OutputError, SceneError
from tests.helpers import (
    PLAIN,
    read_whole,
    texture,
    write_chip,
    write_landslide4sense,
    write_raster,
)

MASK = np.uint8(np.outer(*[np.arange(32) < 9] * 2))


def lay_out(root, *files):
    for number, name in enumerate(files):
        is_mask = any(word in name.lower() for word in ("mask", "label", "gt", "annot"))
        write_raster(root / name, MASK if is_mask else texture(32, number), **PLAIN)
    return root


def found(root):
    return {
        (e.group, str(e.image.relative_to(root)), e.labels and str(e.labels.relative_to(root)))
        for e in find_examples(root)
    }


@pytest.mark.parametrize(
    "expected",
    [
        pytest.param(
            {
                ("train", "train_data/1.tif", "train_label/1.tif"),
                ("val", "val_data/1.tif", "val_label/1.tif"),
                ("test/Palu", "test_data/Palu/a.tif", "test_label/Palu/a.tif"),
            },
            id="GDCLD",
        ),
        pytest.param(
            {
                ("landslide", "landslide/image/df2.png", "landslide/mask/df2.png"),
                ("non-landslide", "non-landslide/image/fyb1.png", None),
            },
            id="Bijie",
        ),
        pytest.param({("", "Image/Landslide001.tif", "Label/LandslideLabel001.tif")}, id="Sichuan"),
        pytest.param(
            {
                ("train", "images/train/image_1.png", "annotations/train/mask_1.png"),
                (
                    "validation",
                    "images/validation/image_1.png",
                    "annotations/validation/mask_1.png",
                ),
            },
            id="splits inside",
        ),
        pytest.param({("all_data/a", "all_data/a/IMG/1.png", "all_data/a/GT/1.png")}, id="nested"),
        pytest.param(
            {
                ("", "images/1.png", "masks/1.png"),
                ("val", "val/images/1.png", "val/masks/1.png"),
                ("non-landslide", "non-landslide/images/1.png", None),
            },
            id="parts beside the whole",
        ),
        pytest.param({("val", "ValImages/1.png", "ValMasks/1.png")}, id="camel case"),
        pytest.param({("data", "data/img/1.png", "data/gt/1.png")}, id="in a folder called data"),
    ],
)
def test_layouts(tmp_path, expected):
    lay_out(tmp_path, *(name for _, *names in expected for name in names if name))
    assert found(tmp_path) == expected


def test_cas_is_read_from_its_masks_not_from_their_pictures(tmp_path):
    lay_out(tmp_path, "Palu/img/1.tif", "Palu/label/1.tif", "Palu/mask/1.tif", "annotations/x.png")
    assert found(tmp_path) == {("Palu", "Palu/img/1.tif", "Palu/mask/1.tif")}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        (["a/images/1.png", "a/masks/1.png", "b/images/1.png"], "b/images has no folder of masks"),
        (["images/a/1.png", "images/b/1.png", "masks/a/1.png"], "images/b has no folder of masks"),
        (["images/a/1.png", "masks/a/1.png", "masks/b/1.png"], "masks/b has no folder"),
        (["n_images/1.png", "n_masks/1.png", "s_images/1.png"], "s_images has no folder"),
        (["n_images/1.png", "n_masks/1.png", "s_masks/1.png"], "s_masks has no folder"),
        (["train_data/1.png", "val_data/1.png", "val_label/1.png"], "train_data has no folder"),
    ],
)
def test_no_folder_is_dropped_in_silence(tmp_path, files, named):
    with pytest.raises(DatasetError, match=named):
        find_examples(lay_out(tmp_path, *files))


def test_a_contests_unlabelled_part_is_left_out_with_a_message(tmp_path, caplog):
    lay_out(tmp_path, "TrainData/img/1.png", "TrainData/mask/1.png", "ValidData/img/1.png")
    assert Counter(e.group for e in find_examples(tmp_path)) == {"TrainData": 1}
    assert "ValidData" in caplog.text


def test_a_whole_name_is_a_side_of_a_split():
    names = ["TrainData", "a/Validation", "test_set/Palu", "valley", "Trento", "test site", ""]
    assert list(map(part_of, names)) == ["train", "val", "test", None, None, None, None]


@pytest.mark.parametrize(
    ("part", "names"),
    [
        ("test", ["test_south", "south-test", "test south", "SouthTest", "test2", "test/train_1"]),
        ("val", ["val_2020", "val_south", "a/north_validation/b", "val_delta"]),
        ("train", ["train_val", "train_test_split", "train/val_pola"]),
        (None, ["valley_2", "latest", "testa", "contest_1", "Val di Fassa", "val_d'aran"]),
    ],
)
def test_so_is_a_word_of_a_name(part, names):
    assert {name: part_of(name) for name in names} == dict.fromkeys(names, part)


def test_images_known_to_have_no_landslide_are_scored_as_that(tmp_path):
    data = lay_out(tmp_path / "in", "landslide/image/a.png", "landslide/mask/a.png")
    lay_out(data, "non-landslide/image/b.png")
    for name in "ab":
        write_raster(tmp_path / "out" / f"{name}.png", MASK, **PLAIN)
    groups = landslip.score(tmp_path / "out", data)["groups"]
    assert (groups["landslide"]["pixels"]["tp"], groups["non-landslide"]["pixels"]["fp"]) == (
        81,
        81,
    )


def test_landslide4sense_gives_its_colours_and_its_pixel_size(tmp_path):
    write_landslide4sense(tmp_path, 2)
    facts = landslip.inspect(tmp_path / "img" / "image_0.h5")
    assert (facts["bands"], facts["pixel_size_m"], facts["width"]) == ((4, 3, 2), 10, 128)
    assert landslip.evaluate(tmp_path)["landslide"]["recall"] > 0.5


def test_inspect_takes_bands_that_the_bundled_model_does_not(tmp_path):
    write_raster(tmp_path / "images" / "a.tif", texture(32, 0)[0])
    write_raster(tmp_path / "masks" / "a.tif", MASK)
    assert landslip.inspect(tmp_path, sheet=tmp_path / "sheet.png")["labelled_pixels"] == 32**2


def test_hdf5_rows_columns_and_bands_keep_their_places(tmp_path):
    pixels = texture(40, 0)[:, :30]
    chip = write_chip(tmp_path / "a.h5", img=np.moveaxis(pixels, 0, 2))
    np.testing.assert_array_equal(read_whole(chip).pixels, pixels)
    chip.write_bytes(chip.read_bytes()[:900])
    with pytest.raises(SceneError, match=r"a\.h5"):
        read_whole(chip)


def test_inspect_finds_copies_across_a_split_and_draws_a_sheet(tmp_path):
    data, ground = tmp_path / "data", texture(200, 0)
    images = {
        "train/images/whole.png": ground[:, :128, :128],
        "train/images/other.png": texture(128, 1),
        "train/images/flat.png": np.full((3, 128, 128), 60, np.uint8),
        "val/images/flat.png": np.full((3, 128, 128), 60, np.uint8),
        "val/images/shifted.jpg": ground[:, 21:149, 14:142],
        "val/images/turned.jpg": np.rot90(texture(128, 1), 1, (1, 2))[:, ::-1],
        "val/images/new.png": texture(128, 2),
    }
    for name, pixels in images.items():
        write_raster(data / name, pixels, **PLAIN)
        mask = (data / name.replace("images", "masks")).with_suffix(".png")
        write_raster(mask, np.kron(MASK, np.ones((4, 4), np.uint8)), **PLAIN)
    sheet = tmp_path / "sheet.png"
    facts = landslip.inspect(data, sheet=sheet)
    pairs = {
        tuple(path.rsplit("/")[-1] for path in p) for p in facts["duplicates_across_split"]["pairs"]
    }
    assert pairs == {("whole.png", "shifted.jpg"), ("other.png", "turned.jpg")}
    assert (facts["images"], facts["landslide_share"]) == (7, round(81 / 32**2, 5))
    assert (np.array(PIL.Image.open(sheet)) == (255, 45, 85)).all(axis=2).sum() > 7 * 400
    with pytest.raises(OutputError, match="exists already"):
        landslip.inspect(data, sheet=sheet)
    apart = landslip.inspect(data / "train", val=data / "val", sheet=tmp_path / "other.jpg")
    assert apart["duplicates_across_split"] == facts["duplicates_across_split"]
