"""A result's checked ground as examples to train on."""

from pathlib import Path
from typing import Any

from landslip.datasets.encoding import LabelEncoding
from landslip.datasets.folders import Example
from landslip.errors import OptionError
from landslip.inventory.geopackage import opened
from landslip.inventory.pending import tell_of_edits
from landslip.inventory.result import Result
from landslip.inventory.teaching import Decisions, decisions_of
from landslip.inventory.vectors import write_shapes
from landslip.options import ReadOptions


def checked_examples(result: Result, scratch: Path) -> list[Example]:
    """One for each scene that has checked ground. Their labels are written into `scratch`."""
    tell_of_edits(result.folder)
    with opened(result.geopackage, result.grid) as file:
        scenes = [own for own in decisions_of(result, file) if len(own.checked)]
    if not scenes:
        raise OptionError(
            f"{result.folder} has no checked ground to learn from. Check some in landslip review, "
            "or draw it in the layer checked."
        )
    return [_example(own, scratch / str(at)) for at, own in enumerate(scenes)]


def _example(own: Decisions, stem: Path) -> Example:
    def saved(name: str, shapes: Any) -> Path:
        return write_shapes(Path(f"{stem}-{name}.fgb"), shapes, own.grid)

    options = ReadOptions.of(
        own.facts["reopening"]["options"] | {"aoi": saved("checked", own.checked)}
    )
    labels = saved("landslides", own.landslides) if len(own.landslides) else None
    return Example(own.source.path, labels, "", options, LabelEncoding(), (), own.source)
