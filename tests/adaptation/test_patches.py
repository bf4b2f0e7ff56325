import numpy as np
import pytest
import shapely
from affine import Affine

from landslip.adaptation import Lesson
from landslip.adaptation.holdout import deal
from landslip.adaptation.layers import LastLayers
from landslip.adaptation.lessons import (
    MOST_DECISIONS,
    MOST_SQUARES,
    Upright,
    choose_places,
)
from landslip.adaptation.patches import Viewer
from landslip.detection.detector import Detector, working_shape
from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.imagery.box import Box
from landslip.imagery.scene import open_scene
from landslip.imagery.warping import box_around
from landslip.model.file import load_model
from tests.helpers import EAST, NORTH, iou, metres, write_raster


@pytest.fixture(scope="module")
def viewer():
    return Viewer(load_model(), LastLayers(load_model()), 1)


def upright(file, checked=(), landslides=(), stable=(), shape=None):
    told = (np.array(shapes, object) for shapes in (checked, landslides, stable))
    lesson = Lesson(open_scene(file), *told)
    return Upright(lesson, shape or working_shape(lesson.scene.grid, load_model().card))


@pytest.mark.parametrize(
    "transform",
    [metres(1, EAST + 13, NORTH + 7), metres(0.5), metres(5), Affine(1, 0, EAST, 0, 1, NORTH + 5)],
    ids=["off the lattice", "shrunk", "enlarged", "south up"],
)
def test_a_square_is_seen_as_detect_sees_it(transform, hillside, viewer, tmp_path):
    file, model = write_raster(tmp_path / "s.tif", hillside[0], transform=transform), load_model()
    lesson = upright(file, [shapely.box(0, 64, 128, 192)])
    detector = Detector(model.card, OpenVinoEngine(model, None, 1, "auto"))
    percent = detector.run(lesson.scene, tmp_path).probability.read(Box(64, 0, 192, 128))
    odds = np.concatenate([viewer.patch(place, 1).odds() for place in choose_places([lesson])])
    assert len(odds) * lesson.pixel_area == pytest.approx(128**2, rel=0.01)
    assert percent.mean() > 5
    assert np.mean(100 / (1 + np.exp(-odds))) == pytest.approx(percent.mean(), abs=0.3)


def test_mirror_images_keep_their_labels(hillside, scene, viewer):
    rows, columns = np.nonzero(hillside[1][:250, :190])
    scar = shapely.multipoints(np.column_stack([columns, rows]) + 0.5).convex_hull
    (place,) = choose_places([upright(scene, [shapely.box(3, 40, 150, 190)], [scar])])
    views = viewer.patch(place, 4).views
    assert len({view.landslide.tobytes() for view in views}) == 4
    for features, landslide, known, _ in views:
        assert iou((features.by_pixel(features.odds[..., 0]) > -1) & known, landslide & known) > 0.7


def test_no_data_and_cloud_are_not_learnt_from(hillside, viewer, tmp_path):
    pixels = hillside[0].copy()
    pixels[:, :, :64] = 0
    pixels[:, 300:, 150:] = np.random.default_rng(0).integers(236, 240, (200, 250))
    file = write_raster(tmp_path / "s.tif", pixels, nodata=0)
    squares = (
        shapely.box(0, 0, 128, 128),
        shapely.box(0, 200, 60, 260),
        shapely.box(230, 380, 330, 480),
    )
    seen = [viewer.patch(choose_places([upright(file, [own])])[0], 1) for own in squares]
    assert len(seen[0].truth) == 64 * 128
    assert seen[1:] == [None, None]


def test_wide_ground_is_sampled_without_losing_its_few_landslides(scene):
    """The scene is taken at a hundred times its size."""
    slides = [shapely.box(x, 7.2, x + 0.1, 7.3) for x in (10.1, 50.1, 90.1)]
    rejected = [shapely.box(x, 300, x + 0.5, 310) for x in range(300)]
    lesson = upright(scene, [shapely.box(-5, 0, 160, 160)], slides, rejected, (50_000, 40_000))
    places = choose_places([lesson])
    checked = [place for place in places if place.checked]
    assert (len(checked), len(places)) == (MOST_SQUARES, MOST_SQUARES + MOST_DECISIONS)
    slid = [
        place for place in checked if lesson.near(lesson.landslides, box_around(place.ground)).size
    ]
    assert len(slid) == 3
    assert sum(p.weight for p in slid) / sum(p.weight for p in checked) == pytest.approx(3 / 100**2)
    assert max(place.ground.area for place in places) <= 160**2


def test_no_ground_is_in_two_places(scene):
    squares = [shapely.box(0, 0, 128, 128), shapely.box(64, 64, 192, 192)]
    bow_tie = shapely.Polygon([(300, 300), (340, 340), (340, 300), (300, 340)])
    lesson = upright(
        scene, squares, [bow_tie], [shapely.box(290, 290, 350, 350), shapely.Polygon()]
    )
    grounds = [place.ground for place in choose_places([lesson])]
    whole = 2 * 128**2 - 64**2 + 60**2
    assert sum(shapely.area(grounds)) == shapely.union_all(grounds).area == whole


def test_the_pieces_of_an_enlarged_square_are_held_out_together(hillside, viewer, tmp_path):
    file = write_raster(tmp_path / "s.tif", hillside[0], transform=metres(10))
    squares = [shapely.box(x, y, x + 90, y + 90) for x in (0, 100, 200) for y in (0, 100)]
    patches = [viewer.patch(place, 1) for place in choose_places([upright(file, squares)])]
    dealt = set(zip((patch.place.site for patch in patches), deal(patches), strict=True))
    assert len(patches) == 24
    assert sorted(fold for _, fold in dealt) == [0, 0, 1, 1, 2, 2]
