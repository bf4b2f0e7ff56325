"""What is known of how well the model that drafted a map does."""

from typing import Any

from landslip.files import read_json
from landslip.inventory.summary import Summary, scenes_of
from landslip.model.file import BUNDLED

NEW_EVENTS = BUNDLED.with_name("new_events.json")
"""The bundled model's figures, with the hash of the file that they were measured on."""

MUCH_COARSER = 2
"""Times the coarsest pixels of those events."""


def on_new_events(summary: Summary) -> dict[str, Any] | None:
    """None for any model but the one that was measured."""
    figures = read_json(NEW_EVENTS)
    if not figures or "model" not in summary or summary["model"]["sha256"] != figures["sha256"]:
        return None
    coarsest = max(own.get("pixel_size_m") or 0 for own in scenes_of(summary))
    return figures | {"coarser": coarsest > MUCH_COARSER * figures["coarsest_pixel_m"]}


def after_learning(summary: Summary) -> dict[str, float | None] | None:
    """The IoU on checked ground that was held out, if the model was fitted to the corrections."""
    if not (learning := summary.get("learning")):
        return None
    return {when: learning.get(f"iou_{when}") for when in ("before", "after")}
