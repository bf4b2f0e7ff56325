"""The style with which QGIS opens the GeoPackage."""

from xml.etree import ElementTree as xml

import numpy as np

from landslip.datasets.labels import LAYER
from landslip.inventory.change import MOSTLY
from landslip.inventory.landslides import Fields

TABLE = "layer_styles"

NEW, OLD, UNKNOWN = (255, 45, 85), (0, 200, 255), (255, 214, 10)
"""They stand out on forest and on bare rock. The report has the same."""

_PLAIN = {"Landslide": ("", NEW)}
_BY_AGE = {
    "New": (f"new_fraction >= {MOSTLY}", NEW),
    "Old": (f"new_fraction < {MOSTLY}", OLD),
    "Not seen before": ("new_fraction IS NULL", UNKNOWN),
}


def colour(new_fraction: float) -> tuple[int, int, int]:
    return NEW if new_fraction >= MOSTLY else OLD if new_fraction < MOSTLY else UNKNOWN


def style_row(by_age: bool) -> Fields:
    """The row that QGIS itself would store in `TABLE` for a layer's default style."""
    texts = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": LAYER,
        "f_geometry_column": "geom",
        "styleName": "Landslip",
        "styleQML": _qml(_BY_AGE if by_age else _PLAIN),
        "styleSLD": "",
        "description": "Outlines, through which the imagery shows",
        "owner": "",
        "ui": "",
    }
    row: Fields = {name: np.array([text], object) for name, text in texts.items()}
    return row | {"useAsDefault": np.array([True]), "update_time": np.array(["NaT"], "M8[ms]")}


def _qml(rules: dict[str, tuple[str, tuple[int, int, int]]]) -> str:
    root = xml.Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = xml.SubElement(root, "renderer-v2", type="RuleRenderer")
    listed, symbols = (
        xml.SubElement(renderer, "rules", key="all"),
        xml.SubElement(renderer, "symbols"),
    )
    for number, (label, (condition, colour)) in enumerate(rules.items()):
        name, rgb = str(number), ",".join(map(str, colour))
        xml.SubElement(listed, "rule", key=name, symbol=name, label=label, filter=condition)
        symbol = xml.SubElement(symbols, "symbol", name=name, type="fill")
        layer = xml.SubElement(symbol, "layer", {"class": "SimpleFill"})
        options = xml.SubElement(layer, "Option", type="Map")
        look = {"color": f"{rgb},40", "outline_color": f"{rgb},255", "outline_width": "0.4"}
        for key, value in look.items():
            xml.SubElement(options, "Option", name=key, value=value, type="QString")
    return xml.tostring(root, encoding="unicode")
