"""The styles with which QGIS opens the GeoPackage's layers."""

from typing import NamedTuple
from xml.etree import ElementTree as xml

from landslip.inventory import layers
from landslip.inventory.change import MOSTLY
from landslip.inventory.coverage import CLOUDY, EXCLUDED, UNIMAGED
from landslip.inventory.geopackage import GeoPackage

Colour = tuple[int, int, int]

TABLE, NAME = "layer_styles", "Landslip"

NEW, OLD, UNKNOWN = (255, 45, 85), (0, 200, 255), (255, 214, 10)
OF_STATUS = {
    layers.UNCHECKED: NEW,
    layers.CONFIRMED: (0, 230, 118),
    layers.EDITED: OLD,
    layers.DRAWN: OLD,
}
OF_STATE = {CLOUDY: (190, 160, 255), EXCLUDED: (90, 100, 110), UNIMAGED: (150, 150, 150)}
"""They stand out on forest and on bare rock. The report has the same."""


class Rule(NamedTuple):
    label: str
    filter: str
    colour: Colour
    fill: int = 0
    line: int = 255
    """Opacities."""


_BY_AGE = [
    Rule("New", f"new_fraction >= {MOSTLY}", NEW, 70, 0),
    Rule("Old", f"new_fraction < {MOSTLY}", OLD, 70, 0),
    Rule("No earlier image", "new_fraction IS NULL", UNKNOWN, 70, 0),
]
_BY_STATUS = [
    *(Rule(s.capitalize(), f"status = '{s}'", colour) for s, colour in OF_STATUS.items()),
    Rule("Not yet taken in", "status IS NULL OR status = ''", (255, 255, 255)),
]
_RULES = {
    layers.LANDSLIDES: _BY_STATUS,
    layers.REJECTED: [Rule("Rejected", "", (160, 160, 160))],
    layers.CHECKED: [Rule("Checked", "", (255, 255, 255), 25)],
    layers.COVERAGE: [
        Rule(s.capitalize(), f"state = '{s}'", c, 130, 0) for s, c in OF_STATE.items()
    ],
    # No stratum shows, as it would sway the judge.
    layers.SAMPLE: [
        Rule("To judge", "reference IS NULL", UNKNOWN),
        Rule("Judged", "reference IS NOT NULL", (160, 160, 160)),
    ],
}
_CHOICES = {
    layers.LANDSLIDES: (
        "status",
        {status: status for status in (*layers.STATUSES, layers.REJECTED)},
    ),
    layers.SAMPLE: ("reference", {"landslide": "1", "no landslide": "0"}),
}
_COLUMNS = (
    "id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT, "
    "f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT, "
    "useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME"
)


def add_styles(file: GeoPackage) -> None:
    """As QGIS itself would store them. A layer whose style a user has saved keeps that."""
    file.sql.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} ({_COLUMNS})")
    file.sql.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id) "
        f"VALUES ('{TABLE}', 'attributes', '{TABLE}', 0)"
    )
    # QGIS gives a time to what it saves.
    file.sql.execute(f"DELETE FROM {TABLE} WHERE styleName = '{NAME}' AND update_time IS NULL")
    styled = {name for (name,) in file.sql.execute(f"SELECT f_table_name FROM {TABLE}")}
    for layer, rules in _RULES.items():
        if file.has(layer) and layer not in styled:
            by_age = _BY_AGE * ("new_fraction" in file.fields(layer) and layer == layers.LANDSLIDES)
            file.sql.execute(
                f"INSERT INTO {TABLE} (f_table_catalog, f_table_schema, f_table_name, "
                "f_geometry_column, styleName, styleQML, useAsDefault, update_time) "
                "VALUES ('', '', ?, ?, ?, ?, 1, NULL)",
                (layer, file.keys(layer)[1], NAME, _qml(layer, [*by_age, *rules])),
            )


def _qml(layer: str, rules: list[Rule]) -> str:
    root = xml.Element("qgis", version="3.22.0", styleCategories="Symbology|Fields|Forms")
    renderer = xml.SubElement(root, "renderer-v2", type="RuleRenderer")
    listed, symbols = (
        xml.SubElement(renderer, "rules", key="all"),
        xml.SubElement(renderer, "symbols"),
    )
    kind = "marker" if layer == layers.SAMPLE else "fill"
    for number, rule in enumerate(rules):
        name, rgb = str(number), ",".join(map(str, rule.colour))
        xml.SubElement(listed, "rule", key=name, symbol=name, label=rule.label, filter=rule.filter)
        symbol = xml.SubElement(symbols, "symbol", name=name, type=kind)
        look = {"color": f"{rgb},{rule.fill}", "outline_color": f"{rgb},{rule.line}"}
        _options(
            xml.SubElement(symbol, "layer", {"class": f"Simple{kind.capitalize()}"}),
            look | {"outline_width": "0.4", "size": "4"},
        )
    if layer in _CHOICES:
        name, choices = _CHOICES[layer]
        field = xml.SubElement(xml.SubElement(root, "fieldConfiguration"), "field", name=name)
        config = xml.SubElement(xml.SubElement(field, "editWidget", type="ValueMap"), "config")
        menu = xml.SubElement(_options(config, {}), "Option", type="List", name="map")
        # A menu with no blank would give its first choice to every new row.
        for label, value in {"": "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}", **choices}.items():
            _options(menu, {label or "<NULL>": value})
    return xml.tostring(root, encoding="unicode")


def _options(parent: xml.Element, values: dict[str, str]) -> xml.Element:
    options = xml.SubElement(parent, "Option", type="Map")
    for key, value in values.items():
        xml.SubElement(options, "Option", name=key, value=value, type="QString")
    return options
