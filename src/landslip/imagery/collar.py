"""Finding the black or white fill around a scene whose file does not declare it.

Fresh scars are often pure white and deep shadow pure black, so colour alone decides nothing. A
collar is also large, flat, joined to the edge, and ends abruptly, where glare and shadow fade out.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes

from landslip.imagery.box import Box, Shape
from landslip.imagery.packing import PACKED
from landslip.imagery.raster import Dataset
from landslip.imagery.values import ValueReader, Values, shrunk

Mask = NDArray[np.bool_]

MAP_SIDE = 1536
"""Collars are mapped on a copy of the scene decimated to this many pixels."""

CELL, SAMPLED_CELLS = 48, 40
"""The side of the parts in which that copy is read, and how many stand for its middle."""

LEAST_CONTACT = 24
"""Pixels along the scene's edge."""

LARGE = {"black": (0.02, 0.005), "white": (0.2, 0.2)}
"""A collar holds this share of the scene's edge, or this share of its area. A smaller one fills
two corners, or has the straight sides that no scar has."""

NOISE = 6
RINGING = {"black": 18, "white": 60}
"""How far lossy 8-bit fill strays: anywhere, and near its edge. A white fringe would look like a
scar, so more of it is taken."""


@dataclass(frozen=True)
class Collar:
    """Fill of one value, and a coarse map of where that value means no data."""

    description: str
    value: float
    tolerance: float
    region: Annotated[Mask, PACKED]

    def covers(self, bands: NDArray[Any], box: Box, shape: Shape) -> Mask:
        rows = (np.arange(box.top, box.bottom) + 0.5) * self.region.shape[0] / shape[0]
        columns = (np.arange(box.left, box.right) + 0.5) * self.region.shape[1] / shape[1]
        near = self.region[rows.astype(int)].take(columns.astype(int), axis=1)
        return near & _is_fill(bands, self.value, self.tolerance) if near.any() else near


def find_collars(dataset: Dataset, reader: ValueReader, probed: Box) -> list[Collar]:
    """A scene's collars, if any reaches into a box. To do so it must cross the box's edge, so only
    that is read, unless there is fill or no data on it."""
    edge = _edge(dataset, reader, probed)
    noise = NOISE if reader.dtype == np.uint8 else 0
    if max(np.mean(mask) for mask in _blanks(edge, noise)) < 0.01:
        return []
    if probed.shape != dataset.shape:
        part = reader.read(dataset, probed, shrunk(probed.shape, MAP_SIDE))
        fills = (np.count_nonzero(fill & part.valid) for fill in _blanks(part, noise)[1:])
        if max(fills, default=0) < LEAST_CONTACT:  # its no data is all declared
            return []
    whole = Box.of(shrunk(dataset.shape, MAP_SIDE))
    if whole.shape == dataset.shape:
        decimated = reader.read(dataset, whole)
    else:
        decimated = _from_the_edge_in(dataset, reader, whole.shape, noise)
    collars = []
    for value in _extremes(decimated):  # black first, since it may frame a white one
        if collar := _trace(
            decimated, value, noise, dataset.shape, declared=value in reader.nodata
        ):
            collars.append(collar)
            decimated.valid[collar.covers(decimated.bands, whole, whole.shape)] = False
    return collars


def _is_fill(bands: NDArray[Any], value: float, tolerance: float) -> Mask:
    return (bands.min(axis=0) >= value - tolerance) & (bands.max(axis=0) <= value + tolerance)


def _edge(dataset: Dataset, reader: ValueReader, box: Box) -> Values:
    rows, columns = (min(length, 256) for length in box.shape)
    if (rows, columns) == box.shape:  # one read costs less than four
        bands, valid = reader.read(dataset, box)
        ends = np.s_[..., 0, :], np.s_[..., 0], np.s_[..., -1, :], np.s_[..., -1]
        sides = [Values(bands[end], valid[end]) for end in ends]
    else:
        sides = [
            reader.read(dataset, box._replace(bottom=box.top + 1), (1, columns)),
            reader.read(dataset, box._replace(right=box.left + 1), (rows, 1)),
            reader.read(dataset, box._replace(top=box.bottom - 1), (1, columns)),
            reader.read(dataset, box._replace(left=box.right - 1), (rows, 1)),
        ]
    return Values(
        np.concatenate([side.bands.reshape(len(side.bands), -1) for side in sides], axis=1),
        np.concatenate([side.valid.ravel() for side in sides]),
    )


def _from_the_edge_in(dataset: Dataset, reader: ValueReader, shape: Shape, noise: float) -> Values:
    """The scene decimated to `shape`, as far in as fill or no data leads; typical ground beyond.

    Decimating a part decodes all of it, so the whole would cost as much as mapping's own reading.
    """
    decimated = Values(np.zeros((len(reader.bands), *shape), reader.dtype), np.ones(shape, bool))
    blank = np.zeros(shape, bool)
    striped = dataset.block_shapes[0][1] == dataset.width
    whole = Box.of(shape)
    unread = whole.tiles((CELL, shape[1] if striped else CELL))

    def read(box: Box) -> Values:
        return reader.read(dataset, box.rescaled(shape, dataset.shape), box.shape)

    while unread:
        outside = scipy.ndimage.label(np.pad(blank, 1, constant_values=True))[0] == 1
        reached = [b for b in unread if outside[b.top : b.bottom + 2, b.left : b.right + 2].any()]
        if not reached:
            parts = map(read, unread[:: 1 + len(unread) // SAMPLED_CELLS])
            sample = np.concatenate([part.bands[:, part.valid] for part in parts], axis=1)
            typical = np.median(sample, axis=1)[:, None, None] if sample.size else 0
            for at in (box.within(whole) for box in unread):
                decimated.bands[:, *at], decimated.valid[at] = typical, sample.size > 0
            break
        for box in reached:
            unread.remove(box)
            part, at = read(box), box.within(whole)
            decimated.bands[:, *at], decimated.valid[at] = part
            blank[at] = np.any(_blanks(part, noise), axis=0)
    return decimated


def _blanks(values: Values, noise: float) -> list[Mask]:
    """Where there is no data, and where there is each value that could be fill."""
    return [~values.valid, *(_is_fill(values.bands, value, noise) for value in _extremes(values))]


def _extremes(values: Values) -> list[float]:
    if values.bands.dtype == np.uint8:
        return [0, 255]
    data = values.bands[:, values.valid]
    return sorted({0, data.min().item(), data.max().item()}) if data.size else []


def _trace(
    decimated: Values, value: float, noise: float, shape: Shape, declared: bool
) -> Collar | None:
    """The collar of one value. Of a `declared` value, only its lossy fringe is left to find."""
    with np.errstate(invalid="ignore"):  # where there is no data
        brightness = decimated.bands.mean(axis=0, dtype=np.float64)
    # By brightness, since JPEG bleeds colour further than it rings.
    fill = np.abs(brightness - value) <= noise if noise else _is_fill(decimated.bands, value, 0)
    fill &= decimated.valid | declared
    if not (fill & decimated.valid).any():
        return None
    ground = decimated.valid & ~fill
    typical = np.median(brightness[ground]) if ground.any() else 1
    colour = "white" if value > typical else "black"
    nearly = _is_fill(decimated.bands, value, RINGING[colour]) if noise else fill

    parts, large = _large_parts(fill, _rim(~decimated.valid & ~fill), LARGE[colour], shape)
    boxes = scipy.ndimage.find_objects(parts)
    pure = _is_fill(decimated.bands, value, min(noise, 1))
    # Beside a collar, the ground is well on the way to the scene's typical brightness.
    step = max(0.3 * abs(typical - value), 0.7 * RINGING[colour] if noise else 0)
    collar = np.zeros_like(fill)
    for part in large:
        near = tuple(slice(max(side.start - 5, 0), side.stop + 5) for side in boxes[part - 1])
        own = parts[near] == part
        beside = brightness[near][_widened(own, 5) & ~_widened(own, 1) & ground[near]]
        inner = ~_widened(~own, 6 if noise else 0)  # clear of JPEG's ringing
        flat = np.mean(pure[near][inner if inner.any() else own]) > 0.6
        if flat and (not beside.size or abs(np.median(beside) - value) > step):
            collar[near] |= own
    if not collar.any():
        return None

    strayed = np.count_nonzero(brightness[collar] != value)
    lossy = bool(noise) and strayed > 0.2 * np.count_nonzero(collar & _widened(~collar, 1))
    if declared and not lossy:
        return None
    # The margin takes in JPEG's ringing, and the fill that decimating stepped over. A collar's
    # tips run on along the edge, too thin to keep their value or to be on the map.
    region = _widened(collar, 5 if lossy else 2)
    strip = np.ones_like(region)
    strip[8:-8, 8:-8] = False
    region = scipy.ndimage.binary_propagation(
        region, mask=strip & (nearly if lossy and colour == "white" else fill)
    )
    if region.shape != shape:
        region[[0, -1]] = region[:, [0, -1]] = True
    tolerance = RINGING[colour] if lossy else 0
    return Collar(f"undeclared {colour} collar", value, tolerance, region)


def _rim(invalid: Mask) -> Mask:
    """The outermost pixels with data: on the raster's edge, or beside no data that reaches it."""
    parts, _ = scipy.ndimage.label(np.pad(invalid, 1, constant_values=True))
    return _widened(parts == 1, 1)[1:-1, 1:-1] & ~invalid


def _large_parts(
    fill: Mask, rim: Mask, least: tuple[float, float], shape: Shape
) -> tuple[NDArray[np.int32], list[int]]:
    parts, count = scipy.ndimage.label(fill)
    contact = np.bincount(parts[rim], minlength=count + 1) / (2 * sum(fill.shape))
    area = np.bincount(parts.ravel(), minlength=count + 1) / parts.size
    large = (contact >= least[0]) | (area >= least[1])
    corners = parts[[0, 0, -1, -1], [0, -1, 0, -1]]
    if np.count_nonzero(corners) >= 2:  # a slightly turned scene
        large[corners] = True
    for part, near in enumerate(scipy.ndimage.find_objects(parts), 1):
        if not large[part] and contact[part] * 2 * sum(shape) >= LEAST_CONTACT:
            large[part] = _is_cut_off(parts[near] == part, rim[near])
    large &= contact * 2 * sum(shape) >= LEAST_CONTACT
    return parts, (np.flatnonzero(large[1:]) + 1).tolist()


def _is_cut_off(part: Mask, rim: Mask) -> bool:
    """Whether a part, in its bounding box, is a polygon that was cut from the scene's edge."""
    if min(part.shape) < 3:
        return False
    in_corner = bool(np.count_nonzero(part & rim) >= 0.85 * sum(part.shape))
    if part.mean() > 0.96:  # a missing tile; but on one side, as likely a scar between two roads
        return in_corner
    rows, columns = (np.indices(part.shape) + 0.5) / np.reshape(part.shape, (2, 1, 1))
    wedges = [down + across < 1 for down in (rows, 1 - rows) for across in (columns, 1 - columns)]
    if in_corner and any(np.mean(part != wedge) < 0.04 for wedge in wedges):
        return True
    # A curve needs more corners the more closely it is followed, and a polygon does not.
    outline = shapely.geometry.shape(next(shapes(part.view(np.uint8), part))[0])
    close, loose = shapely.get_num_coordinates(shapely.simplify(outline, [1.5, 6]))
    return min(part.shape) > 40 and bool(close <= loose + 1)


def _widened(mask: Mask, pixels: int) -> Mask:
    return scipy.ndimage.maximum_filter(mask, size=2 * pixels + 1)
