import os

import pytest
from hypothesis import HealthCheck, settings

from landslip.imagery import web
from landslip.imagery.raster import gdal_settings
from landslip.imagery.synthetic import draw_hillside
from tests.helpers import SHARED, write_raster
from tests.server import Server

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in two processes already

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _gdal():
    with gdal_settings():
        yield


@pytest.fixture(scope="session")
def hillside():
    """Drawn pixels at 1 m, and where their four scars are."""
    pixels, scars = draw_hillside((500, 400), seed=3)
    pixels.flags.writeable = scars.flags.writeable = False
    return pixels, scars


@pytest.fixture(scope="session")
def slopes():
    """Drawn pixels at 1 m with six scars, and where those are."""
    return draw_hillside((512, 576), seed=5)


@pytest.fixture
def scene(tmp_path, hillside):
    return write_raster(tmp_path / "scene.tif", hillside[0])


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real imagery in ../shared/data is not here")
    return SHARED


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It serves `tmp_path / "served"`, and Landslip hardly pauses between attempts."""
    monkeypatch.setattr(web, "PAUSES", (0.001,) * len(web.PAUSES))
    monkeypatch.setattr(web, "TIMEOUT", 10)
    (tmp_path / "served").mkdir()
    with Server(tmp_path / "served") as running:
        yield running
