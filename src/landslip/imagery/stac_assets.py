"""One STAC item as a scene: which assets are its bands and its mask, and what their values mean."""

import datetime
import re
from collections.abc import Callable, Iterator
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import pystac

from landslip.imagery.bands import RGB, band_names
from landslip.imagery.metadata import TEN_THOUSANDTHS, Reflectance
from landslip.imagery.quality import QualityMask
from landslip.imagery.source import RASTER_SUFFIXES, Source
from landslip.imagery.stated import Item, StatedBand
from landslip.imagery.urls import folder_name, is_virtual

Fields = dict[str, Any]

_PICTURES = {"visual", "tci", "true_color", "image"}
_PREVIEWS = {"thumbnail", "overview", "metadata"}
_KNOWN_MASKS: dict[str, Fields] = {
    "scl": {"values": (3, 8, 9, 10)},
    "qa_pixel": {"bits": (1 << 1, 1 << 2, 1 << 3, 1 << 4)},
    "udm2": {"values": (1,), "bands": (3, 5, 6)},
    "fmask": {"bits": (1 << 1, 1 << 3)},
}
_CLOUD = re.compile("cloud|cirrus")
_NOT_CLOUD = re.compile(
    "(?<![a-z])(no|not|non|free|clear|low|confidence|adjacent)(?![a-z])|cloudless"
)

LARGEST_GAIN = 0.01
"""A larger scale leads to radiance or to percents, not to reflectance."""


class Asset(NamedTuple):
    key: str
    fields: Fields
    bands: list[Fields]
    """What all the extensions say of each band, without their prefixes."""

    @property
    def roles(self) -> set[str]:
        return set(self.fields.get("roles") or ())

    @property
    def names(self) -> list[str]:
        texts = [band.get("common_name") or band.get("name") or "" for band in self.bands]
        return band_names(texts if any(texts) or len(texts) > 1 else [self.key])

    @property
    def is_picture(self) -> bool:
        return self.key.lower() in _PICTURES or "visual" in self.roles


def source_of(item: pystac.Item, locate: Callable[[str], Path]) -> Source | None:
    """None if it has no colour imagery. `locate` gives the path that an asset's href means."""
    assets = sorted(_rasters(item), key=_rank)
    measured = [asset for asset in assets if not asset.is_picture]
    # The last of a name wins, and the best is first.
    singles = {a.names[0]: a for a in reversed(measured) if len(a.names) == 1}
    whole = [asset for asset in measured if set(RGB) <= set(asset.names)]
    if set(RGB) <= singles.keys():
        chosen = [singles[name] for name in RGB]
        if (nir := singles.get("nir") or singles.get("nir08")) and _is_there(locate, nir):
            chosen.append(nir._replace(bands=[nir.bands[0] | {"common_name": "nir"}]))
    else:
        unnamed = [asset for asset in measured if "data" in asset.roles and len(asset.bands) >= 3]
        chosen = [*whole, *(asset for asset in assets if asset.is_picture), *unnamed][:1]
    if not chosen:
        return None
    bands = tuple(
        StatedBand(name, None if asset.is_picture else _reflectance(item, band), _nodata(band))
        for asset in chosen
        for name, band in zip(asset.names, asset.bands, strict=True)
        if not (asset.is_picture and len(asset.bands) == 1)
    )
    mask = next((m for asset in assets if (m := _mask(asset, locate))), None)
    day = day_of(item)
    stated = Item(item.id, bands, _platform(item), day.isoformat() if day else None, mask)
    files = tuple(locate(asset.fields["href"]) for asset in chosen)
    return Source(folder_name(item.id), files, item=stated)


def day_of(item: pystac.Item) -> datetime.date | None:
    moment = item.datetime or item.common_metadata.start_datetime
    return moment and (moment.astimezone(datetime.UTC) if moment.tzinfo else moment).date()


def _rasters(item: pystac.Item) -> Iterator[Asset]:
    for key, stored in item.assets.items():
        fields = stored.to_dict()
        suffix = Path(fields["href"].partition("?")[0]).suffix.lower()
        asset = Asset(key, fields, _bands(fields, item.properties))
        preview = asset.roles & _PREVIEWS and not asset.roles & {"visual", "data"}
        kind = fields.get("type") or ""
        if (kind.startswith("image/") or suffix in RASTER_SUFFIXES) and not preview:
            yield asset


def _bands(fields: Fields, properties: Fields) -> list[Fields]:
    """STAC 1.0 has a list for each extension. In 1.1 there is one, and what its bands share may
    stand in the asset, or in the item."""

    def plain(stated: Fields) -> Fields:
        return {key.rpartition(":")[2]: value for key, value in stated.items()}

    shared = {
        k: properties[k] for k in ("raster:scale", "raster:offset", "nodata") if k in properties
    }
    lists = [fields.get(key) or [] for key in ("eo:bands", "raster:bands", "bands")]
    bands = [plain(shared | fields) for _ in range(max(1, *map(len, lists)))]
    for listed in lists:
        for band, stated in zip(bands, listed, strict=False):
            band |= plain(stated) if isinstance(stated, dict) else {}
    return bands


def _rank(asset: Asset) -> tuple[object, ...]:
    """The finest first, and among equals what is cheapest to read in parts."""
    fields = asset.fields
    return (
        fields.get("gsd") or asset.bands[0].get("spatial_resolution") or float("inf"),
        not re.search(r"(?i)(?<![a-z])sr(?![a-z])", asset.key),
        "jp2" in (fields.get("type") or ""),
    )


def _is_there(locate: Callable[[str], Path], asset: Asset) -> bool:
    """People download only the bands that they need, and perhaps leave the others' addresses."""
    path = locate(asset.fields["href"])
    return is_virtual(path) or path.exists()


def _reflectance(item: pystac.Item, band: Fields) -> Reflectance | None:
    stated = item.properties
    applied = stated.get("earthsearch:boa_offset_applied") is True  # its bands still state it
    scale = band.get("scale") or 1
    if 0 < scale < LARGEST_GAIN and "W" not in (band.get("unit") or ""):
        return Reflectance(scale, 0 if applied else band.get("offset") or 0)
    if applied:
        return TEN_THOUSANDTHS
    if baseline := re.match(r"\d+", str(stated.get("s2:processing_baseline", ""))):
        return Reflectance(1e-4, -0.1 if int(baseline[0]) >= 4 else 0)
    return None


def _nodata(band: Fields) -> float | None:
    """NaN and infinity are no data without saying."""
    value = band.get("nodata")
    return float(value) if isinstance(value, int | float) and isfinite(value) else None


def _mask(asset: Asset, locate: Callable[[str], Path]) -> QualityMask | None:
    def cloudy(key: str, band: Fields) -> list[Fields]:
        named = ((str(e.get("name") or e.get("description")).lower(), e) for e in band.get(key, ()))
        return [e for name, e in named if _CLOUD.search(name) and not _NOT_CLOUD.search(name)]

    for number, band in enumerate(asset.bands, 1):
        values = tuple(entry["value"] for entry in cloudy("classes", band))
        flags = (entry for entry in cloudy("bitfields", band) if entry["length"] == 1)
        if (bits := tuple(1 << entry["offset"] for entry in flags)) or values:
            return QualityMask(locate(asset.fields["href"]), values, bits, (number,))
    key = re.sub(r"^ortho_|[-_](\d+m|jp2)$", "", asset.key.lower())
    if key in _KNOWN_MASKS:
        return QualityMask(locate(asset.fields["href"]), **_KNOWN_MASKS[key])
    return None


def _platform(item: pystac.Item) -> str | None:
    name = item.properties.get("constellation") or item.properties.get("platform")
    return name[0].upper() + name[1:] if name and isinstance(name, str) else None
