"""Landslides as a styled KMZ, for Google Earth and phones.

GDAL's LIBKML driver shares no style among placemarks unless it is given a style table, which
pyogrio cannot do.
"""

import html
import re
import zipfile
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import shapely

from landslip.imagery.polygons import Shapes
from landslip.inventory.style import OF_STATUS

Columns = dict[str, list[Any]]
"""None is null."""

MEASURES = {
    "area_m2": ("Area", "{:,.1f} m²"),
    "perimeter_m": ("Perimeter", "{:,.1f} m"),
    "length_m": ("Length", "{:,.1f} m"),
    "width_m": ("Width", "{:,.1f} m"),
    "confidence": ("Confidence", "{:.0%}"),
    "slope_deg": ("Slope", "{:.0f}°"),
    "aspect_deg": ("Aspect", "{:.0f}°"),
    "elevation_min_m": ("Lowest point", "{:,.0f} m"),
    "elevation_max_m": ("Highest point", "{:,.0f} m"),
    "new_fraction": ("Share that is new", "{:.0%}"),
}
"""Landslip's own real numbers: how a balloon labels and shows each."""

_LABELS = {
    "status": "Status",
    "truncated": "May be larger",
    "scene": "Scene",
    "first_seen": "First seen",
    "change": "Change",
} | {name: label for name, (label, _) in MEASURES.items()}

_BATCH = 2000
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WKT_TO_KML = bytes.maketrans(b" ,", b", ")


def write_kmz(path: Path, polygons: Shapes, columns: Columns) -> None:
    """`polygons` are in WGS 84."""
    statuses = columns.get("status") or [None] * len(polygons)
    lines = [_lines(name, values) for name, values in columns.items() if name != "id"]
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        TextIOWrapper(archive.open("doc.kml", "w"), "utf-8", newline="") as file,
    ):
        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">'
            f"<Document><name>{html.escape(path.stem)}</name>\n{''.join(_styles())}"
        )
        for name, status, geometry, *rows in zip(
            columns["id"], statuses, _geometries(polygons), *lines, strict=True
        ):
            file.write(
                f"<Placemark><name>{_text(name)}</name><Snippet/>"
                f"<description><![CDATA[<table>{''.join(rows)}</table>]]></description>"
                f"<styleUrl>#{status if status in OF_STATUS else 'unchecked'}</styleUrl>"
                f"{geometry}</Placemark>\n"
            )
        file.write("</Document></kml>\n")


def _styles() -> Iterator[str]:
    for status, (red, green, blue) in OF_STATUS.items():
        colour = f"{blue:02x}{green:02x}{red:02x}"
        yield (
            f'<Style id="{status}"><LineStyle><color>ff{colour}</color><width>2</width></LineStyle>'
            f"<PolyStyle><color>28{colour}</color></PolyStyle><BalloonStyle>"
            "<text><![CDATA[<b>Landslide $[name]</b>$[description]]]></text>"
            "</BalloonStyle></Style>\n"
        )


def _lines(name: str, values: list[Any]) -> Iterator[str]:
    """One column's row in each balloon, which is left out where it is null."""
    start = f'<tr><th align="left">{_text(_LABELS.get(name, name))}</th><td>'
    for value in values:
        if value is None:
            yield ""
        elif isinstance(value, bool):
            yield f"{start}{'yes' if value else 'no'}</td></tr>"
        elif isinstance(value, float) and name in MEASURES:
            yield f"{start}{MEASURES[name][1].format(value)}</td></tr>"
        else:
            yield f"{start}{_text(value)}</td></tr>"


def _text(value: object) -> str:
    """With no markup, no end of CDATA, and no `$[field]` for Google Earth to fill in."""
    escaped = html.escape("" if value is None else str(value), quote=False)
    return _NOT_XML.sub(" ", escaped).replace("$[", "&#36;[")


def _geometries(polygons: Shapes) -> Iterator[str]:
    for start in range(0, len(polygons), _BATCH):
        batch = polygons[start : start + _BATCH]
        parts, owners = shapely.get_parts(shapely.orient_polygons(batch), return_index=True)
        rings, parents = shapely.get_rings(parts, return_index=True)
        boundaries = [""] * len(parts)
        for wkt, part in zip(shapely.to_wkt(rings, 8), parents.tolist(), strict=True):
            listed = wkt[len("LINEARRING (") : -1].encode().replace(b", ", b",")
            side = "inner" if boundaries[part] else "outer"
            boundaries[part] += (
                f"<{side}BoundaryIs><LinearRing><coordinates>"
                f"{listed.translate(_WKT_TO_KML).decode()}"
                f"</coordinates></LinearRing></{side}BoundaryIs>"
            )
        members: list[list[str]] = [[] for _ in batch]
        for text, owner in zip(boundaries, owners.tolist(), strict=True):
            if text:
                members[owner].append(f"<Polygon><tessellate>1</tessellate>{text}</Polygon>")
        for own in members:
            yield f"<MultiGeometry>{''.join(own)}</MultiGeometry>" if own[1:] else "".join(own)
