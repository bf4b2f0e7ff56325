"""What a catalogue states about a scene, and the date that a plain file states about itself."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from landslip.imagery.metadata import Reflectance, Sensor
from landslip.imagery.quality import QualityMask
from landslip.imagery.raster import Dataset

_DATE_TAGS = (
    "ACQUISITIONDATETIME ACQUISITION_DATETIME ACQUISITION_DATE ACQUISITIONDATE DATE_ACQUIRED "
    "SENSING_TIME PRODUCT_START_TIME NITF_IDATIM EXIF_DATETIMEORIGINAL"
).split()
"""TIFFTAG_DATETIME is not among them: it says when the file was written."""


@dataclass(frozen=True)
class StatedBand:
    name: str
    reflectance: Reflectance | None = None
    nodata: float | None = None


@dataclass(frozen=True)
class Item:
    """What a STAC item says. `bands` are those of the scene's one file, or one for each file."""

    id: str
    bands: tuple[StatedBand, ...]
    platform: str | None = None
    date: str | None = None
    quality: QualityMask | None = None

    @property
    def names(self) -> list[str]:
        return [band.name for band in self.bands]


class Catalogued(Sensor):
    """A product that is known by its item, whatever its files are called."""

    def __init__(self, file: Path, item: Item) -> None:
        super().__init__(file)
        self._stated, self.name = item, item.platform or "STAC item"

    @property
    def date(self) -> str | None:
        return self._stated.date

    def reflectance(self, band: str) -> Reflectance | None:
        return next((own.reflectance for own in self._stated.bands if own.name == band), None)

    def quality(self) -> QualityMask | None:
        return self._stated.quality


def date_in(dataset: Dataset) -> str | None:
    """The day of acquisition. GDAL gives 1970 for one that it could not parse."""
    tags = dataset.tags() | dataset.tags(ns="EXIF") | dataset.tags(ns="IMAGERY")
    stated = {key.upper(): value for key, value in tags.items()}
    for key in _DATE_TAGS:
        found = re.match(r"\s*(\d{4})[-:/]?(\d\d)[-:/]?(\d\d)", stated.get(key, ""))
        if found and found.groups() != ("1970", "01", "01"):
            with suppress(ValueError):
                return datetime.date(*map(int, found.groups())).isoformat()
    return None
