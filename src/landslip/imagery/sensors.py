"""Each sensor's products: their bands, what their values mean, their date and their cloud.

To add a sensor, write its class here and put it in `SENSORS`. A product is known by its files'
names and by the metadata beside them, never by its values.
"""

import re
from functools import cached_property
from math import radians, sin
from pathlib import Path

from landslip.imagery.archives import files_in, read_text
from landslip.imagery.metadata import (
    BAND_IN_NAME,
    NUMBER,
    TEN_THOUSANDTHS,
    Reflectance,
    Sensor,
    band_code,
    from_radiance,
    stated_number,
)
from landslip.imagery.quality import QualityMask

_BGRN = "blue", "green", "red", "nir"


class Sentinel2(Sensor):
    """Since baseline 04.00 values have 1,000 added, which Earth Search may have taken off again."""

    name = "Sentinel-2"
    pattern = (
        r'(?P<id>S2[A-D]_(MSIL[12][AC]|T?\d\d?[A-Z]{3})_\d{8}|T\d\d[A-Z]{3}_\d{8}T\d{6})|"s2:|SCL$'
    )
    codes = {"b2": "blue", "b3": "green", "b4": "red", "b8": "nir"}

    @cached_property
    def title(self) -> str:
        if not band_code(self.file) or self.file.name.startswith("MSK_"):
            return self.file.name if self.file.name.startswith("S2") else ""
        return f"{self._root.name} {self.file.name} {self._item} {'SCL' * bool(self._classes)}"

    @property
    def unwanted(self) -> bool:
        wanted = re.search(r"_B0[2348](_10m)?$", self.file.stem)
        return "GRANULE" in self.file.parts and not wanted

    def reflectance(self, band: str) -> Reflectance | None:
        if re.search(r'boa_offset_applied"\s*:\s*true', self._item):
            return TEN_THOUSANDTHS
        product = self._read("^MTD_MSIL", self._root)
        added = stated_number(product, "(?:BOA|RADIO)_ADD_OFFSET")
        baseline = stated_number(product + self._item, "PROCESSING_BASELINE")
        if baseline is None and (named := re.search(r"_N(\d\d)\d\d_", self.title)):
            baseline = int(named[1])
        if added is None and baseline is not None:
            added = -1000 if baseline >= 4 else 0
        return None if added is None else Reflectance(1e-4, 1e-4 * added)

    def quality(self) -> QualityMask | None:
        if self._classes:
            return QualityMask(self._classes, values=(3, 8, 9, 10))  # shadow, cloud twice, cirrus
        mask = self._beside("^MSK_CLASSI_B00.jp2$", self.file.parent.parent / "QI_DATA")
        return QualityMask(mask, values=(1,), bands=(1, 2)) if mask else None

    @cached_property
    def _classes(self) -> Path | None:
        folder, tile = self.file.parent, re.escape(BAND_IN_NAME.split(self.file.stem)[0])
        coarser = folder.with_name("R20m") if folder.name == "R10m" else folder
        return self._beside(rf"^{tile}SCL(_\d+m)?\.(tiff?|jp2)$", coarser)

    @cached_property
    def _root(self) -> Path:
        whole = self.file.absolute()
        return next((at.parent for at in whole.parents if at.name == "GRANULE"), whole.parent)

    @cached_property
    def _item(self) -> str:
        """The STAC item that lies with the bands."""
        texts = (read_text(file) for file in files_in(self.file.parent) if file.suffix == ".json")
        items = [text for text in texts if '"s2:' in text]
        own = [text for text in items if f'{self.file.name}"' in text]
        return own[0] if own else items[0] if len(items) == 1 else ""


class Landsat(Sensor):
    name = "Landsat"
    preferred = "_sr_", "_toa_"
    pattern = (
        r"(?P<id>L[COTE](0(?P<number>[4-9])_(?P<level>L[12]\w\w)_\d{6}(_\d{8}(_\d{8}_(?P<collection>0\d))?)?"
        r"|(?P<old>[4-8])\d{13}))"
    )

    @cached_property
    def title(self) -> str:
        if not band_code(self.file):
            return self.file.name
        named = re.search(r'(?:PRODUCT|SCENE)_ID = "(\w+)', self._metadata)
        return f"{self.file.name} {self.file.absolute().parent.name} {named[1] if named else ''}"

    @property
    def unwanted(self) -> bool:
        return bool(re.search("_GM_B|_bt_band", self.file.name))  # gap masks, and temperatures

    @property
    def codes(self) -> dict[str, str]:  # type: ignore[override]
        first = 2 if self._number >= 8 else 1
        return {f"b{first + at}": colour for at, colour in enumerate(_BGRN)}

    @property
    def date(self) -> str | None:
        stated = re.search(r"DATE_ACQUIRED = ([\d-]+)", self._metadata)
        return stated[1] if stated else super().date

    def reflectance(self, band: str) -> Reflectance | None:
        assert self.match is not None
        if not (code := _key_of(self.codes, band)):
            return None
        if re.search("_sr_band", self.file.name):  # Collection 1's surface reflectance
            return TEN_THOUSANDTHS
        if (self.match["level"] or "").upper().startswith("L2"):
            return Reflectance(2.75e-5, -0.2)
        gain, offset = (
            stated_number(self._metadata, f"REFLECTANCE_{k}_BAND_{code[1:]}")
            for k in ("MULT", "ADD")
        )
        if gain is None or offset is None:
            return Reflectance(2e-5, -0.1) if self._number >= 8 else None
        sun = sin(radians(stated_number(self._metadata, "SUN_ELEVATION") or 90))
        return Reflectance(gain / sun, offset / sun)

    def quality(self) -> QualityMask | None:
        assert self.match is not None
        if mask := self._beside(rf"^{self._stem}QA_PIXEL\.TIFF?$"):
            return QualityMask(mask, bits=(1 << 1, 1 << 2, 1 << 3, 1 << 4))
        if mask := self._beside(rf"^{self._stem}pixel_qa\.TIFF?$"):
            return QualityMask(mask, bits=(1 << 3, 1 << 5))
        if mask := self._beside(rf"^{self._stem}BQA\.TIFF?$"):
            # Before the collections, the two highest bits gave cloud's confidence, from 1 to 3.
            return QualityMask(mask, bits=(1 << 15,) if self.match["old"] else (1 << 4, 3 << 7))
        return None

    @property
    def _number(self) -> int:
        assert self.match is not None
        return int(self.match["number"] or self.match["old"])

    @property
    def _stem(self) -> str:
        return re.escape(re.sub("(?i)(sr|toa)_$", "", BAND_IN_NAME.split(self.file.stem)[0]))

    @cached_property
    def _metadata(self) -> str:
        return self._read(rf"^{self._stem}.*MTL\.txt$")


class PlanetScope(Sensor):
    name = "PlanetScope"
    pattern = (
        r"^(?P<id>\d{8}_\d{6}_\w+?|\d+_\d{7}_[\d-]{10}_\w+?)"
        r"_(\dB|BGRN|RGB)_(Analytic(?!.*udm)|Visual|SR)|^composite with a mask"
    )
    preferred = "_SR", "_Analytic"
    layouts = {
        4: _BGRN,
        8: ("coastal", "blue", "green i", "green", "yellow", "red", "red edge", "nir"),
    }

    @property
    def title(self) -> str:
        joined = self.file.stem == "composite" and self._beside("^composite_udm2")
        return "composite with a mask" if joined else self.file.name

    def reflectance(self, band: str) -> Reflectance | None:
        if not self.acquisition:
            return None
        if "_SR" in self.file.name:
            return TEN_THOUSANDTHS
        text = self._read(rf"^{self._id}.*metadata.*\.xml$")
        gains = re.findall(rf"reflectanceCoefficient>({NUMBER})<", text)
        names = self.layouts.get(len(gains), ())
        return Reflectance(float(gains[names.index(band)])) if band in names else None

    def quality(self) -> QualityMask | None:
        mask = self._beside(rf"^{self._id or 'composite'}.*udm2.*\.tiff?$")
        # Shadow, heavy haze, cloud.
        return QualityMask(mask, values=(1,), bands=(3, 5, 6)) if mask else None


class Pleiades(Sensor):
    """Pléiades, Pléiades Neo and SPOT 6 and 7, in Airbus's DIMAP."""

    name = "Pléiades"
    pattern = r"^IMG_(?P<id>(PHR1[AB]|PNEO\d|SPOT[67])_.*?)(_RGB|_NED)?_R\d+C\d+\."

    @property
    def layouts(self) -> dict[int, tuple[str, ...]]:  # type: ignore[override]
        second = "_NED_" in self.file.name
        return (
            {3: ("nir", "red edge", "coastal")} if second else {4: ("red", "green", "blue", "nir")}
        )

    @property
    def unwanted(self) -> bool:
        return bool(re.search("_NED_|_P_|_PAN_", self.file.name))

    def reflectance(self, band: str) -> Reflectance | None:
        text = self._read(rf"^DIM_{self._id}\.XML$") or self._read(r"^DIM_.*\.XML$")
        code = {"blue": "B0|B", "green": "B1|G", "red": "B2|R", "nir": "B3|NIR"}.get(band)

        def stated(group: str, key: str) -> float | None:
            own = re.search(rf"<{group}>\s*<BAND_ID>(?:{code})<.*?</{group}>", text, re.S)
            return stated_number(own[0], f"<{key}") if own else None

        if "PROCESSING>REFLECTANCE<" in text:
            return Reflectance(1 / (stated("Band_Reflectance", "GAIN") or 10_000))
        gain = stated("Band_Radiance", "GAIN") if "PROCESSING>DISPLAY<" not in text else None
        irradiance = stated("Band_Solar_Irradiance", "VALUE")
        return from_radiance(gain and 1 / gain, irradiance, stated_number(text, "<SUN_ELEVATION"))


class Maxar(Sensor):
    """WorldView, GeoEye and QuickBird: products with an IMD file, and analysis-ready ones."""

    name = "Maxar"
    pattern = (
        r"^(?P<id>\d\d[A-Z]{3}\d{8}(?=-[MS]\d[A-Z]{2}(?!.*BROWSE))|[\dA-F]{16}(?=-(visual|ms)\.))"
    )
    preferred = "-visual", "-S"
    layouts = {
        4: _BGRN,
        8: ("coastal", "blue", "green", "yellow", "red", "red edge", "nir", "nir2"),
    }

    IRRADIANCE = {"blue": 1990, "green": 1840, "red": 1540, "nir": 1050}
    """W/m²/µm. Each of these satellites' is within a few percent."""

    @property
    def date(self) -> str | None:
        stated = re.search(r"(?:firstLineTime|earliestAcqTime) = ([\d-]{10})", self._metadata)
        return stated[1] if stated else None

    def reflectance(self, band: str) -> Reflectance | None:
        text = self._metadata
        if "-ms." in self.file.name or re.search("ACOMP", text, re.I):
            return TEN_THOUSANDTHS
        own = re.search(rf"BEGIN_GROUP = BAND_{band[0].upper()}\s.*?END_GROUP", text, re.S)
        if not own or 'Enhancement = "DRA' in text:
            return None
        factor, width = (
            stated_number(own[0], key) for key in ("absCalFactor", "effectiveBandwidth")
        )
        gain = factor and width and factor / width
        return from_radiance(gain, self.IRRADIANCE.get(band), stated_number(text, "meanSunEl"))

    def quality(self) -> QualityMask | None:
        mask = self._beside(rf"^{self._id}-clouds\.tif$")
        return QualityMask(mask, values=(2, 3)) if mask else None

    @cached_property
    def _metadata(self) -> str:
        return self._read(rf"^{re.escape(re.sub(r'_R[0-9]+C[0-9]+', '', self.file.stem))}\.IMD$")


SENSORS = Sentinel2, Landsat, PlanetScope, Pleiades, Maxar


def sensor_of(file: Path) -> Sensor | None:
    return next((sensor for kind in SENSORS if (sensor := kind(file)).match), None)


def _key_of(table: dict[str, str], value: str) -> str | None:
    return next((key for key in table if table[key] == value), None)
