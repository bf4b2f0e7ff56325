import shutil

import pytest

import landslip
from tests.helpers import write_raster
from tests.workbench.client import reviewing


@pytest.fixture(scope="session")
def draft(slopes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("draft")
    landslip.detect(write_raster(folder / "event.tif", slopes[0]), folder)
    return folder / "event"


@pytest.fixture
def result(draft, tmp_path):
    return shutil.copytree(draft, tmp_path / "event")


@pytest.fixture
def client(result):
    with reviewing(result) as client:
        yield client
