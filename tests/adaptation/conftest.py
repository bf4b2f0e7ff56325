import numpy as np
import pytest
import shapely
from rasterio.features import shapes

from landslip.adaptation import Lesson, learn
from landslip.imagery.scene import open_scene
from landslip.imagery.synthetic import draw_hillside
from landslip.model.file import load_model
from tests.helpers import write_raster


def outlines(mask):
    return np.array([shapely.geometry.shape(s) for s, _ in shapes(np.uint8(mask), mask)], object)


class Region:
    """A hillside with pale and with red scars, of which only the red are landslides here."""

    CHECKED = 500
    """The rows that the analyst has been through."""

    def __init__(self):
        pixels, scars = draw_hillside((1000, 760), seed=1)
        rows, columns = np.indices(scars.shape)
        self.truth = scars & ((rows // 250 + columns // 190) % 2 == 0)
        self.decoys = scars & ~self.truth
        self.pixels = np.uint8(np.where(self.truth, pixels * [[[0.9]], [[0.6]], [[0.5]]], pixels))

    def lesson(self, file, **changes):
        told = {
            "checked": np.array([shapely.box(0, 0, 760, self.CHECKED)]),
            "landslides": outlines(self.truth[: self.CHECKED]),
            "stable": np.array([], object),
        }
        return Lesson(open_scene(file), **told | changes)

    def decisions(self, file):
        none = np.array([], object)
        return self.lesson(file, checked=none, stable=outlines(self.decoys[: self.CHECKED]))


@pytest.fixture(scope="session")
def region():
    return Region()


@pytest.fixture(scope="session")
def file(tmp_path_factory, region):
    return write_raster(tmp_path_factory.mktemp("region") / "region.tif", region.pixels)


@pytest.fixture(scope="session")
def learnt(file, region):
    """What `learn` says of the bundled model, and the new one."""
    path = file.with_name("learnt.landslip")
    return learn(load_model(), [region.lesson(file)], path, 0.3), load_model(path)
