"""`inspect` on a data set: its census and its contact sheet."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.datasets.census import Entry, census
from landslip.datasets.folders import Example
from landslip.datasets.labels import open_labels
from landslip.errors import OptionError, OutputError, SceneError
from landslip.files import StrPath, writing_to
from landslip.imagery.bands import COLOUR, BandSpec
from landslip.imagery.box import Box
from landslip.imagery.resample import resample
from landslip.parallel import ordered_map, usable_cores
from landslip.progress import Progress, tracked
from landslip.report.sheet import COLUMNS, SIDE, write_sheet

ROWS = 6


def colours_or_all(example: Example) -> BandSpec:
    """A data set need not suit the bundled model to be worth a look."""
    try:
        example.open(COLOUR).close()
    except SceneError:
        return BandSpec(example.own_bands())
    return COLOUR


def describe_dataset(
    examples: Sequence[Example],
    validation: Sequence[Example],
    band_spec: BandSpec,
    sheet: StrPath | None,
    progress: Progress,
) -> dict[str, Any]:
    path = Path(sheet or Path(tempfile.mkdtemp(prefix="landslip-"), "contact-sheet.png"))
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise OptionError(f"--sheet {path}: give a name that ends in .png or .jpg.")
    if path.exists():
        raise OutputError(f"{path} exists already. Give --sheet another name.")
    every = [*examples, *(replace(e, group=f"val/{e.group}".strip("/")) for e in validation)]
    counted = ordered_map(lambda e: Entry.of(e, band_spec), every, usable_cores())
    entries = list(tracked(counted, len(every), "Reading", progress))
    with writing_to(path.parent, path):
        write_sheet(path, [_shown(example, band_spec) for example in _spread(entries)])
    return {"kind": "dataset", **census(entries, len(validation)), "contact_sheet": str(path)}


def _spread(entries: Sequence[Entry]) -> list[Example]:
    """Some of each group, from the most landslide to the least."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for entry in sorted(entries, key=lambda e: (e.example.group, -e.landslide / max(e.known, 1))):
        groups[entry.example.group].append(entry.example)
    each = COLUMNS * (ROWS // len(groups)) or max(1, 2 * COLUMNS * ROWS // len(groups))
    return [
        own[at]
        for own in groups.values()
        for at in np.linspace(0, len(own) - 1, min(each, len(own))).round().astype(int)
    ]


def _shown(
    example: Example, band_spec: BandSpec
) -> tuple[str, NDArray[np.uint8], NDArray[np.bool_]]:
    with (
        closing(example.open(band_spec)) as scene,
        closing(open_labels(example.labels, scene.grid, example.encoding)) as labels,
    ):
        picture = scene.picture(2 * SIDE)
        shape = picture.shape[0], picture.shape[1]
        shares = resample(
            lambda box: (labels.read(box).landslide & scene.extent.read(box))[None],
            scene.grid.shape,
            shape,
            Box.of(shape),
        )
    return f"{example.group}/{example.image.name}".strip("/"), picture, shares[0] >= 0.5
