"""Counting what a data set holds."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from landslip.datasets.fingerprint import Fingerprint, same_ground
from landslip.datasets.folders import Example
from landslip.datasets.labels import open_labels
from landslip.datasets.layout import part_of
from landslip.imagery.bands import BandSpec

LISTED = 50
"""Pairs of duplicates."""


class Entry(NamedTuple):
    example: Example
    landslide: int
    known: int
    pixel_size: float | None
    fingerprint: Fingerprint

    @classmethod
    def of(cls, example: Example, band_spec: BandSpec) -> "Entry":
        with (
            closing(example.open(band_spec)) as scene,
            closing(open_labels(example.labels, scene.grid, example.encoding)) as labels,
        ):
            counts = np.zeros(2, np.int64)
            for box in filter(scene.extent.touches, scene.grid.box.tiles()):
                counts += np.count_nonzero(labels.read(box) & scene.valid(box), axis=(1, 2))
            sides = scene.grid.pixel_size
            size = round(sqrt(sides[0] * sides[1]), 6) if sides else None
            return cls(example, int(counts[0]), int(counts[1]), size, Fingerprint.of(scene))


def census(entries: Sequence[Entry], validation: int = 0) -> dict[str, Any]:
    """Totals, those of each group, and duplicates. The last `validation` entries are for that."""
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.example.group].append(entry)
    parts = [part_of(entry.example.group) or "train" for entry in entries]
    parts[len(parts) - validation :] = ["val"] * validation
    pairs = sorted(same_ground([entry.fingerprint for entry in entries]))
    crossing = [pair for pair in pairs if parts[pair[0]] != parts[pair[1]]]

    def listed(chosen: list[tuple[int, int]]) -> dict[str, Any]:
        files = [[str(entries[index].example.image) for index in pair] for pair in chosen[:LISTED]]
        return {"count": len(chosen), "pairs": files}

    return _totals(entries) | {
        "groups": {group: _totals(own) for group, own in groups.items() if group},
        "duplicates": listed(pairs),
        "duplicates_across_split": listed(crossing),
    }


def _totals(entries: Sequence[Entry]) -> dict[str, Any]:
    _, landslide, known, sizes, _ = zip(*entries, strict=True)
    return {
        "images": len(entries),
        "images_without_landslide": landslide.count(0),
        "labelled_pixels": sum(known),
        "landslide_share": round(sum(landslide) / max(sum(known), 1), 5),
        "pixel_size_m": None if None in sizes else [min(sizes), max(sizes)],
    }
