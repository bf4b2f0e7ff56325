"""Labelled images on a model's working grid, read by box."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from math import ceil, floor

import numpy as np
from numpy.typing import NDArray
from rasterio.warp import transform

from landslip.datasets.fingerprint import Fingerprint
from landslip.datasets.folders import Example
from landslip.datasets.labels import Labels, open_labels
from landslip.errors import DatasetError
from landslip.imagery.bands import BandSpec
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample
from landslip.imagery.scene import Scene
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked
from landslip.training.data.cache import PageCache, Ticket
from landslip.training.optim.losses import IGNORE

CELL = 64
"""The side of the squares in which labels are counted, to choose places by."""

PAGE = 256
"""The side of the squares in which pixels are cached."""

TILE = 4 * PAGE

Planes = NDArray[np.uint8]
"""An image's bands, and then its labels as one more plane: 0, 1 or `IGNORE`."""

Cells = NDArray[np.int32]
"""A row for each cell that has a label: its top, its left, its known and its landslide pixels."""


class Sample:
    """One example, decoded once. Only the pages that hold a label are kept."""

    def __init__(
        self,
        example: Example,
        band_spec: BandSpec,
        shape: Callable[[Grid], Shape],
        cache: PageCache | None,
    ) -> None:
        self.example = example
        self.band_spec, self._cache = band_spec, cache
        self._pages: dict[Box, Ticket | None] = {}
        self.withheld: list[Box] = []
        cells = [np.empty((0, 4), np.int32)]
        with self._opened() as (scene, labels):
            self.grid, self.shape = scene.grid, shape(scene.grid)
            self.fingerprint = Fingerprint.of(scene)
            for tile in Box.of(self.shape).tiles((TILE, TILE)):
                planes = _decode(scene, labels, self.shape, tile)
                if planes is None:
                    continue
                cells.append(_count_cells(planes[-1], tile))
                for page in tile.tiles((PAGE, PAGE)):
                    part = planes[:, *page.within(tile)]
                    if (part[-1] != IGNORE).any():
                        self._pages[page] = cache.put(part) if cache else None
        self.cells: Cells = np.concatenate(cells)

    @property
    def known(self) -> int:
        return int(self.cells[:, 2].sum())

    @property
    def landslide(self) -> int:
        return int(self.cells[:, 3].sum())

    def read(self, box: Box) -> Planes:
        """A box that lies within the working grid."""
        planes = np.zeros((len(self.band_spec.names) + 1, *box.shape), np.uint8)
        planes[-1] = IGNORE
        for top in range(box.top // PAGE * PAGE, box.bottom, PAGE):
            for left in range(box.left // PAGE * PAGE, box.right, PAGE):
                page = Box.of((PAGE, PAGE), top, left).overlap(Box.of(self.shape))
                if page in self._pages:
                    shared = page.overlap(box)
                    planes[:, *shared.within(box)] = self._page(page)[:, *shared.within(page)]
        for place in self.withheld:
            if not (shared := place.overlap(box)).empty:
                planes[-1, *shared.within(box)] = IGNORE
        return planes

    def labels(self, box: Box) -> NDArray[np.uint8]:
        return self.read(box)[-1]

    def padded(self, box: Box) -> Planes:
        """A box that may run past the far edges, where it is mirrored and teaches nothing."""
        inside = box.overlap(Box.of(self.shape))
        rows, columns = np.subtract(box.shape, inside.shape)
        planes = np.pad(self.read(inside), [(0, 0), (0, rows), (0, columns)], mode="symmetric")
        planes[-1, inside.shape[0] :] = planes[-1, :, inside.shape[1] :] = IGNORE
        return planes

    def labelled_boxes(self) -> list[Box]:
        """A few boxes that together cover the cells with a label."""
        rows: list[Box] = []
        for top, left in sorted(self.cells[:, :2].tolist()):
            joined = rows and (rows[-1].top, rows[-1].right) == (top, left)
            rows.append(Box(top, rows.pop().left if joined else left, top + CELL, left + CELL))
        boxes: dict[tuple[int, int, int], Box] = {}
        for row in rows:
            above = boxes.pop((row.top, row.left, row.right), row)
            boxes[row.bottom, row.left, row.right] = row._replace(top=above.top)
        return [box.overlap(Box.of(self.shape)) for box in boxes.values()]

    def place_of(self, box: Box, other: "Sample") -> Box:
        """The least box here that covers one of another sample's. Both must have a CRS."""
        theirs = box.rescaled(other.shape, other.grid.shape)
        corners = np.array(
            [[theirs.left, theirs.right] * 2, [theirs.top] * 2 + [theirs.bottom] * 2]
        )
        on_map = transform(other.grid.crs, self.grid.crs, *other.grid.transform @ tuple(corners))
        columns, rows = np.round(~self.grid.transform @ tuple(np.array(on_map)), 3)
        own = Box(floor(min(rows)), floor(min(columns)), ceil(max(rows)), ceil(max(columns)))
        return own.rescaled(self.grid.shape, self.shape).overlap(Box.of(self.shape))

    def withhold(self, places: Sequence[Box], cells: Sequence[Box]) -> None:
        """Learn nothing from `places`, and draw no tile about `cells`, which lie within them."""
        self.withheld += places
        self.cells = self.cells[~np.any([cells_within(self.cells, box) for box in cells], axis=0)]

    def _page(self, page: Box) -> Planes:
        if self._cache and (ticket := self._pages[page]):
            return self._cache.get(ticket)
        with self._opened() as (scene, labels):
            planes = _decode(scene, labels, self.shape, page)
        assert planes is not None
        return planes

    @contextmanager
    def _opened(self) -> Iterator[tuple[Scene, Labels]]:
        example = self.example
        with (
            closing(example.open(self.band_spec)) as scene,
            closing(open_labels(example.labels, scene.grid, example.encoding)) as labels,
        ):
            yield scene, labels


def _decode(scene: Scene, labels: Labels, shape: Shape, box: Box) -> Planes | None:
    """A box of the working grid, or None if it has no data."""
    pixels, valid = scene.read(box, shape)
    if not valid.any():
        return None

    def checked(part: Box) -> NDArray[np.bool_]:
        """Labels may come from another date, and say nothing of what cloud hides."""
        cloud, seen = scene.cloud(part), scene.extent.read(part)
        return np.array(labels.read(part)) & (seen if cloud is None else seen & ~cloud)

    if shape == scene.grid.shape:
        landslide, known = checked(box)
    else:
        shares = resample(checked, scene.grid.shape, shape, box)
        landslide, known = shares[0] >= shares[1] / 2, shares[1] >= 0.5
    return np.concatenate([pixels, np.where(valid & known, landslide, np.uint8(IGNORE))[None]])


def _count_cells(labels: NDArray[np.uint8], box: Box) -> Cells:
    tops, lefts = (np.arange(0, length, CELL) for length in labels.shape)
    known, landslide = (
        np.add.reduceat(np.add.reduceat(plane, lefts, 1, np.int32), tops, 0)
        for plane in (labels != IGNORE, labels == 1)
    )
    at = np.nonzero(known)
    columns = [box.top + tops[at[0]], box.left + lefts[at[1]], known[at], landslide[at]]
    return np.column_stack(columns).astype(np.int32)


def cells_within(cells: Cells, box: Box) -> NDArray[np.bool_]:
    """Which cells begin in a box."""
    tops, lefts = cells[:, 0], cells[:, 1]
    return (box.top <= tops) & (tops < box.bottom) & (box.left <= lefts) & (lefts < box.right)


def load_samples(
    examples: Sequence[Example],
    band_spec: BandSpec,
    shape: Callable[[Grid], Shape],
    cache: PageCache | None,
    workers: int,
    progress: Progress,
) -> list[Sample]:
    """Those examples that have a labelled pixel, each resampled to the `shape` of its grid."""
    loading = ordered_map(lambda e: Sample(e, band_spec, shape, cache), examples, workers)
    return [s for s in tracked(loading, len(examples), "Reading", progress) if s.known]


def require_both_classes(samples: Sequence[Sample], examples: Sequence[Example]) -> None:
    first, landslide = examples[0], sum(sample.landslide for sample in samples)
    more = f" and the other {len(examples) - 1} files" if len(examples) > 1 else ""
    within = "".join(f" within {path}" for path in first.read_options.aoi)
    labels = f"{first.labels or first.image}{more}{within}"
    if not samples:
        raise DatasetError(f"{first.image}{more}: no pixel{within} has both data and a label.")
    if not landslide:
        raise DatasetError(
            f"There is no landslide in {labels}. "
            "Check that these are the labels, and that they cover the images."
        )
    if landslide >= 0.99 * sum(sample.known for sample in samples):
        raise DatasetError(
            f"All is landslide in {labels}, so there is nothing to tell it from. "
            "The labelled ground must take in stable ground too."
        )
