"""Outlines for the scar at a point, from its colour and from the probability."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from landslip.detection.probability import NO_DATA
from landslip.errors import OptionError
from landslip.imagery.box import Box
from landslip.inventory.layers import REJECTED
from landslip.inventory.outlines import trace
from landslip.inventory.rasterized import ground_of
from landslip.inventory.rasters import ProbabilityFile
from landslip.inventory.runs import Runs, pitch_of
from landslip.workbench.outlines import Outlines
from landslip.workbench.tiles import Tiles

REACH = 200
"""Pixels from the point, beyond which no outline goes."""

GROWTH = 1.15
"""Each outline is at least so much larger than the one before."""

LEAST_PIXELS = 6
MOST_SHARE = 0.4
"""Of the ground within reach. A region that is larger has leaked out of its scar."""

MOST_RAGGED = 12
"""Rim over the root of area. A disc has 3, and a region that sprawls over fields has more."""

Mask = NDArray[np.bool_]


class Proposal(NamedTuple):
    shapes: list[Any]
    """The smallest first."""
    best: int


def propose(
    x: float, y: float, tiles: Tiles, probability: ProbabilityFile, outlines: Outlines
) -> Proposal:
    """Regions of ever less likeness to the point. The best has the sharpest edge."""
    grid = probability.grid
    if not (0 <= x < grid.shape[1] and 0 <= y < grid.shape[0]):
        raise OptionError("That lies outside the map. Click on a scar.")
    box = Box.of((1, 1), int(y), int(x)).grown(REACH).overlap(grid.box)
    seed = int(y) - box.top, int(x) - box.left
    likeness, free = _likeness(box, seed, tiles, probability)
    near = outlines.near(box)
    taken = ground_of(near["shape"][near["status"] != REJECTED], grid)
    pitch = pitch_of(grid.shape[1])
    free &= ~taken.within(box, pitch).mask(box, pitch)
    if not free[seed]:
        raise OptionError("That is mapped already, or has no imagery. Click on a missed scar.")

    edges = np.hypot(*(ndimage.sobel(likeness, axis) for axis in (0, 1)))
    edges[ndimage.binary_dilation(~free, iterations=3)] = 0  # those are another scar's
    regions, sharpness, size = [], [], LEAST_PIXELS / GROWTH
    for share in np.linspace(0.95, 0.2, 20):
        region = _around(seed, (likeness >= share * likeness[seed]), free)
        if region.sum() > MOST_SHARE * (2 * REACH) ** 2:
            break
        if region.sum() >= GROWTH * size:
            size = int(region.sum())
            regions.append(region)
            rim = region & ~ndimage.binary_erosion(region)
            ragged = rim.sum() > MOST_RAGGED * np.sqrt(size)
            sharpness.append(0 if ragged else edges[rim].mean())
    if not regions:
        return Proposal([shapely.Point(x, y).buffer(r, quad_segs=4) for r in (2, 3, 5, 8, 12)], 2)
    return Proposal([_outline(region, box, pitch) for region in regions], int(np.argmax(sharpness)))


def _likeness(
    box: Box, seed: tuple[int, int], tiles: Tiles, probability: ProbabilityFile
) -> tuple[NDArray[np.float32], Mask]:
    """From 0 to 1, how much each pixel is like the seed rather than its surroundings."""
    percent = probability.read(box)
    valid = percent != NO_DATA
    chance = ndimage.gaussian_filter(np.sqrt(percent * valid / np.float32(100)), 1)
    if not (image := tiles.read(box, probability.grid.shape)):
        return chance, valid
    colours = ndimage.gaussian_filter(image.pixels.astype(np.float32), (0, 1, 1))
    brightness = colours.mean(axis=0)
    # A scar keeps its hue in the shade, so hue counts for more than brightness.
    colours = np.concatenate([3 * (colours - brightness), brightness[None]])
    usual = np.median(colours[:, ::4, ::4].reshape(4, -1), axis=1)
    to_seed, to_usual = (
        np.linalg.norm(colours - colour[:, None, None], axis=0)
        for colour in (colours[:, *seed], usual)
    )
    alike = ndimage.gaussian_filter((to_usual + 1) / (to_usual + to_seed + 1), 0.7)
    return 0.7 * alike + 0.3 * chance, image.valid


def _around(seed: tuple[int, int], mask: Mask, free: Mask) -> Mask:
    """The region that holds the seed, without what hangs on by a thread, and without holes.

    Only ground that is not `free` is left as one.
    """
    solid = ndimage.binary_opening(mask & free, np.ones((2, 2)))
    labels, _ = ndimage.label(solid)
    if not solid[seed]:
        return np.zeros_like(mask)
    region = labels == labels[seed]
    (inner,) = ndimage.find_objects(region.view(np.uint8))
    region[inner] = ndimage.binary_fill_holes(region[inner]) & free[inner]
    return region


def _outline(region: Mask, box: Box, pitch: int) -> Any:
    polygons = trace(Runs.of(region, box, pitch).labelled(pitch), pitch).polygons
    return polygons[shapely.area(polygons).argmax()]
