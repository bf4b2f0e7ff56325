"""What can be asked of any sensor's file, and how names and metadata beside it are read."""

import re
from math import pi, radians, sin
from pathlib import Path
from typing import NamedTuple

from landslip.imagery.archives import files_in, read_text
from landslip.imagery.quality import QualityMask

BAND_IN_NAME = re.compile(r"(?<![a-z0-9])(b(?:and)?\d\d?|b8a|red|green|blue|nir)(?![a-z0-9])", re.I)

NUMBER = r"[-+]?[\d.]+(?:e[-+]?\d+)?"


class Reflectance(NamedTuple):
    """Reflectance is `gain` × a stored value + `offset`."""

    gain: float
    offset: float = 0


TEN_THOUSANDTHS = Reflectance(1e-4)


def band_code(file: Path) -> str | None:
    """The band that a file's name says it holds, such as 'B04', 'B4' or 'RED'."""
    found = BAND_IN_NAME.findall(file.stem)
    return found[-1].upper().replace("BAND", "B") if found else None


class Sensor:
    """One file of a sensor's product. What a subclass does not override, it does not know."""

    name = ""
    pattern = ""
    """Found in the names of its images. The group `id` is the same in all of one acquisition."""
    preferred: tuple[str, ...] = ()
    """Where an acquisition comes in several forms: words in their names, the best first."""
    layouts: dict[int, tuple[str, ...]] = {}
    """The bands of a file that holds so many."""
    codes: dict[str, str] = {}
    """The colours among its numbered bands."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.match = re.search(self.pattern, self.title, re.I)

    @property
    def title(self) -> str:
        """The text by which it is known."""
        return self.file.name

    @property
    def unwanted(self) -> bool:
        """Whether the file only repeats, or adds little to, others in its product."""
        return False

    @property
    def date(self) -> str | None:
        found = re.search(r"(?<!\d)((?:19|20)\d\d)-?([01]\d)-?([0-3]\d)", self.title)
        return "-".join(found.groups()) if found else None

    def reflectance(self, band: str) -> Reflectance | None:
        """Of a band, by name, as it is delivered."""
        return None

    def quality(self) -> QualityMask | None:
        return None

    def _beside(self, pattern: str, folder: Path | None = None) -> Path | None:
        files = files_in(folder or self.file.parent)
        return next((file for file in files if re.search(pattern, file.name, re.I)), None)

    def _read(self, pattern: str, folder: Path | None = None) -> str:
        return read_text(file) if (file := self._beside(pattern, folder)) else ""

    @property
    def acquisition(self) -> str:
        return (self.match and self.match["id"]) or ""

    @property
    def _id(self) -> str:
        return re.escape(self.acquisition)


def stated_number(text: str, key: str) -> float | None:
    """The first value of a key, in XML, JSON or lines of `key = value`."""
    found = re.search(
        rf'{key}(?: [^<>=]*=[^<>]*>|>|"?\s*[=:]\s*"?)\s*({NUMBER})', text, re.I | re.S
    )
    return float(found[1]) if found else None


def from_radiance(
    gain: float | None, irradiance: float | None, sun: float | None
) -> Reflectance | None:
    """The Earth's distance from the Sun is left out, since it moves reflectance by only 3 %."""
    if not (gain and irradiance and sun):
        return None
    return Reflectance(pi * gain / irradiance / sin(radians(sun)))
