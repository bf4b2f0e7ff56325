"""A column's values, whatever type another program has given it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_TRUTHS = {"true": 1, "t": 1, "yes": 1, "false": 0, "f": 0, "no": 0}


def numbers_in(values: Any) -> NDArray[np.float64]:
    """NaN for what is none."""

    def number(value: object) -> float:
        text = str(value).strip().lower()
        try:
            return float(_TRUTHS.get(text, text.replace(",", ".")))
        except ValueError:
            return np.nan

    try:
        numbers = np.asarray(values).astype(float)
    except ValueError:
        numbers = np.array(list(map(number, values)), float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def has_value(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.array([value not in (None, "") and value == value for value in values], bool)
