"""The landslides as the report needs them, whatever types a GIS has given their columns."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.inventory.geopackage import Table
from landslip.inventory.landslides import Fields
from landslip.inventory.layers import OWN_FIELDS
from landslip.inventory.values import numbers_in

_DAY = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)")


def typed(rows: Table) -> Fields:
    """Landslip's own fields: numbers, with NaN for null, and text, with '' for null."""
    return {name: _column(rows[name], kind) for name, kind in OWN_FIELDS.items()}


def _column(values: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind == "DATE":
        return _days(values)
    return _texts(values) if kind == "TEXT" else numbers_in(values)


def _texts(values: NDArray[Any]) -> NDArray[Any]:
    return np.array(["" if value is None else str(value) for value in values.tolist()], object)


def _days(values: NDArray[Any]) -> NDArray[Any]:
    def day(text: str) -> str:
        found = _DAY.match(text)
        return "-".join(found.groups()) if found else text

    texts = _texts(values).tolist()
    days = {text: day(text) for text in set(texts)}
    return np.array([days[text] for text in texts], object)
