from pathlib import Path

import pytest

from landslip.datasets.folders import find_examples
from landslip.datasets.pairing import pair, stems
from landslip.errors import DatasetError, OptionError
from tests.helpers import write_dataset


def paired(images, masks):
    sides = [
        stems([Path(side, f"{name}.png") for name in names])
        for side, names in (("images", images), ("masks", masks))
    ]
    return {image.stem: mask.stem for image, mask in pair(*sides)}


@pytest.mark.parametrize(
    "expected",
    [
        {"a": "a", "b": "b"},
        {"image_7": "mask_7", "image_10": "mask_10"},
        {"Landslide001": "LandslideLabel001", "Landslide002": "LandslideLabel002"},
        {"js1": "JS1_mask", "qx1": "QX1_mask"},
        {"t_1_11": "t_1_11_gt", "t_11_1": "t_11_1_gt"},
        {"rgb_007": "seg_7", "rgb_012": "seg_12"},
    ],
)
def test_names_pair_whatever_their_order(expected):
    assert paired(list(expected), list(expected.values())[::-1]) == expected


@pytest.mark.parametrize(
    ("images", "masks", "named"),
    [
        (["image_1", "image_2"], ["mask_1", "mask_3"], "image_2"),
        (["a", "b"], ["a"], "b.png"),
        (["js1", "qx2"], ["qx1", "js2"], "js1"),
    ],
)
def test_an_unpaired_file_is_named(images, masks, named):
    with pytest.raises(DatasetError, match=named):
        paired(images, masks)


def test_subfolders_are_groups_with_settings_of_their_own(tmp_path):
    write_dataset(tmp_path / "north", 2, 32)
    write_dataset(tmp_path / "south" / "2020", 1, 32)
    (tmp_path / "north" / "dataset.toml").write_bytes(b"\xef\xbb\xbfpixel_size = 3\r\n")
    for debris in ("Thumbs.db", "._image_0.png", "image_0.png.aux.xml"):
        (tmp_path / "north" / "images" / debris).write_text("<PAMDataset/>")
    found = [
        (example.group, example.read_options.pixel_size) for example in find_examples(tmp_path)
    ]
    assert found == [("north", 3), ("north", 3), ("south/2020", 1)]


def test_a_misspelt_setting_names_the_nearest(tmp_path):
    (write_dataset(tmp_path, 1, 32) / "dataset.toml").write_text("pixelsize = 1")
    with pytest.raises(OptionError, match=r"dataset\.toml.*'pixel_size'"):
        find_examples(tmp_path)


def test_a_folder_with_no_data_set_says_what_one_is(tmp_path):
    with pytest.raises(DatasetError, match="images/ and masks/"):
        find_examples(tmp_path)


def test_settings_at_the_root_reach_every_group(tmp_path):
    write_dataset(tmp_path / "north", 1, 32)
    (write_dataset(tmp_path / "south", 1, 32) / "dataset.toml").unlink()
    (tmp_path / "Dataset.toml").write_text("pixel_size = 7")
    assert [example.read_options.pixel_size for example in find_examples(tmp_path)] == [1, 7]


def test_a_group_whose_images_are_not_found_is_not_dropped(tmp_path):
    write_dataset(tmp_path / "north", 1, 32)
    (write_dataset(tmp_path / "south", 1, 32) / "images").rename(tmp_path / "south" / "photos")
    with pytest.raises(DatasetError, match="south needs one folder of images"):
        find_examples(tmp_path)
