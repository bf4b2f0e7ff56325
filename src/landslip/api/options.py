"""From keywords to checked settings."""

from collections.abc import Collection, Mapping
from typing import Any

from landslip.errors import OptionError
from landslip.files import S, parse_settings
from landslip.inventory.landslides import Criteria


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def settings(kind: type[S], **options: object) -> S:
    """Settings from those options that were given."""
    return parse_settings(kind, given(**options), "Options")


def listed(option: str, given: str | Collection[str], choices: Mapping[str, str]) -> list[str]:
    """What some names stand for, each once. They may come with commas between them."""
    texts = [given] if isinstance(given, str) else given
    asked = {name.strip().lower() for text in texts for name in text.split(",")}
    if unknown := asked - set(choices):
        raise OptionError(
            f"{option}: there is no {min(unknown)!r}. Choose from: {', '.join(choices)}."
        )
    return list(dict.fromkeys(value for name, value in choices.items() if name in asked))


def criteria(default: tuple[float, float], threshold: float | None, area: float | None) -> Criteria:
    return settings(
        Criteria,
        threshold=default[0] if threshold is None else threshold,
        min_area=default[1] if area is None else area,
    )
