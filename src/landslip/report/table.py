"""The columns of the report's table, and the ways in which its outlines can be coloured."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from landslip.inventory import layers, style
from landslip.inventory.change import MOSTLY
from landslip.inventory.landslides import Fields
from landslip.inventory.summary import Summary, scenes_of
from landslip.report.pages import as_base64

_COLUMNS = {
    "id": ("No.", 0),
    "status": ("Status", None),
    "change": ("Change", None),
    "area_m2": ("Area, m²", 0),
    "pixels": ("Area, px", 0),
    "length_m": ("Length, m", 0),
    "width_m": ("Width, m", 0),
    "slope_deg": ("Slope, °", 1),
    "aspect_deg": ("Aspect, °", 0),
    "elevation_min_m": ("Lowest, m", 0),
    "elevation_max_m": ("Highest, m", 0),
    "new_fraction": ("Share new", 2),
    "confidence": ("Confidence", 2),
    "truncated": ("Cut off", 0),
    "first_seen": ("First seen", None),
    "scene": ("Scene", None),
    "latitude": ("Latitude", 5),
    "longitude": ("Longitude", 5),
    "x": ("x", 1),
    "y": ("y", 1),
}
"""Each field's heading, and its decimals unless it is text."""

WHITE = 255, 255, 255


def columns_of(fields: Fields, summary: Summary) -> list[dict[str, Any]]:
    """Those that say anything. Values go whole, as doubles, so that they sort as they are stored.

    Those of text are places in its sorted `labels`.
    """
    columns = []
    for name, (heading, decimals) in _COLUMNS.items():
        if name not in fields or (name == "scene" and len(scenes_of(summary)) == 1):
            continue
        values, labels = fields[name], None
        if decimals is None:
            labels = sorted(set(values.tolist()) - {""})
            places = {label: at for at, label in enumerate(labels)}
            values = np.array([places.get(text, np.nan) for text in values.tolist()], float)
        if not np.isnan(values).all():
            packed = as_base64(values.astype("<f8").tobytes())
            facts = {"name": name, "heading": heading, "decimals": decimals, "labels": labels}
            columns.append(facts | {"values": packed})
    return columns


class Kind(NamedTuple):
    label: str
    colour: style.Colour
    members: NDArray[np.bool_]


class Colouring(NamedTuple):
    """Every landslide is of one of its kinds."""

    heading: str
    kinds: list[Kind]

    @classmethod
    def of(cls, heading: str, rest: tuple[str, style.Colour], *kinds: Kind) -> "Colouring":
        others = ~np.any([kind.members for kind in kinds], axis=0)
        return cls(heading, [*kinds, Kind(*rest, others)])

    def packed(self, rows: NDArray[np.int64]) -> dict[str, Any]:
        """For JSON: the colours, and for each of these rows a digit that says which it has."""
        kinds = np.argmax([kind.members[rows] for kind in self.kinds], axis=0)
        return {
            "colours": [f"#{bytes(kind.colour).hex()}" for kind in self.kinds],
            "kinds": (kinds + ord("0")).astype(np.uint8).tobytes().decode(),
        }

    def colour(self, row: int) -> style.Colour:
        return next(kind.colour for kind in self.kinds if kind.members[row])


def colourings_of(fields: Fields, summary: Summary) -> list[Colouring]:
    """The first is shown first. That is the status, unless all are unchecked."""
    status, change, new = fields["status"], fields["change"], fields["new_fraction"]
    kinds = (Kind(s.capitalize(), colour, status == s) for s, colour in style.OF_STATUS.items())
    by_status, others = Colouring.of("Status", ("No status", WHITE), *kinds), []
    if "changes" in summary:
        colours = zip(layers.CHANGES, (style.NEW, style.UNKNOWN, style.OLD), strict=True)
        kinds = (Kind(own.capitalize(), colour, change == own) for own, colour in colours)
        others.append(Colouring.of("Change", ("Not compared", WHITE), *kinds))
    if "new_count" in summary:
        ages = Kind("New", style.NEW, new >= MOSTLY), Kind("Old", style.OLD, new < MOSTLY)
        others.append(Colouring.of("New or old", ("No earlier image", style.UNKNOWN), *ages))
    return [*others, by_status] if (status == layers.UNCHECKED).all() else [by_status, *others]
