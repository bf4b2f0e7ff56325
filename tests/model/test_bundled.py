"""What docs/model.md says of the bundled model, on real imagery."""

import numpy as np
import pytest
from affine import Affine
from PIL import Image

import landslip
from landslip.imagery.products import find_sources
from landslip.model.file import load_model, save_model
from tests.helpers import iou, mask_of, metres, read_band, read_whole, write_raster


def mosaic(files, across):
    tiles = [np.asarray(Image.open(file)) for file in files]
    rows = [np.hstack(tiles[at : at + across]) for at in range(0, len(tiles), across)]
    return np.moveaxis(np.vstack(rows), 2, 0)


@pytest.fixture(scope="module", params=["hokkaido", "gvlm"])
def event(request, shared):
    """Pixels, and their size."""
    files = sorted((shared / "landslides/unseen" / request.param / "images").iterdir())
    return mosaic(files[:12], 4), {"hokkaido": 3, "gvlm": 0.59}[request.param]


@pytest.mark.parametrize("placed", [True, False])
def test_the_same_ground_cut_by_any_offset_gives_the_same_map(tmp_path, event, placed):
    pixels, size = event
    whole = mask_of(write_raster(tmp_path / "whole.tif", pixels, transform=metres(size)))
    for top, left in [(96, 96), (37, 101), (5, 3)]:
        place = metres(size) @ Affine.translation(left * placed, top * placed)
        cut = mask_of(write_raster(tmp_path / "cut.tif", pixels[:, top:, left:], transform=place))
        assert iou(cut, whole[top:, left:]) > (0.92 if placed else 0.88)


def test_windows_leave_no_seam(tmp_path, shared):
    model, scene = load_model(), shared / "scenes/dolomites"
    one = model.card.windowing.model_copy(update={"size": 4096, "stride": 4000})
    card = model.card.model_copy(update={"windowing": one})
    save_model(tmp_path / "one.landslip", card, model.weights(), model.graph())
    cut, whole = (mask_of(scene, model=file) for file in (None, tmp_path / "one.landslip"))
    assert iou(cut, whole) > 0.98
    # A straight edge would put many differences in one row or column.
    assert max((cut != whole).mean(axis).max() for axis in (0, 1)) < 0.035


def test_real_cloud_that_it_never_saw_is_left_unmapped(shared, tmp_path):
    chip = shared / "clouds/sentinel2/chip_3"
    cloud, bands = read_band(chip / "label.tif") == 1, sorted(chip.glob("B*.tif"))
    assert read_whole(*find_sources(bands)).valid.all()
    mask = mask_of(bands)
    assert np.mean(mask[cloud] == 255) > 0.85
    assert np.mean(mask[~cloud] == 255) < 0.15
    assert 255 not in mask_of(bands, clouds="off")


def test_events_that_it_never_saw(shared):
    groups = landslip.evaluate(shared / "landslides/unseen")["groups"]
    ious = [groups[name]["landslide"]["iou"] for name in ("gvlm", "hokkaido", "jinsha", "planet")]
    assert np.mean(ious) > 0.55
    assert min(ious) > 0.445
    assert groups["slide-free-alps"]["accuracy"] > 0.997
    assert groups["slide-free-dry"]["accuracy"] > 0.978
