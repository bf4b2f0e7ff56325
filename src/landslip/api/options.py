"""From keywords to checked settings."""

from typing import Any

from landslip.files import S, parse_settings
from landslip.inventory.landslides import Criteria


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def settings(kind: type[S], **options: object) -> S:
    """Settings from those options that were given."""
    return parse_settings(kind, given(**options), "Options")


def criteria(default: tuple[float, float], threshold: float | None, area: float | None) -> Criteria:
    return settings(
        Criteria,
        threshold=default[0] if threshold is None else threshold,
        min_area=default[1] if area is None else area,
    )
