"""Which images show the same ground, so that a split between them would leak.

Georeferenced images are compared by footprint. Public sets have none, and are often cut with
overlap or padded with mirrored copies, so pixels are compared too: the whole image in any of its
eight orientations, and the surroundings of its strongest spots, which overlapping crops share.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import shapely
from numpy.typing import NDArray
from rasterio.warp import transform
from scipy import ndimage

from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.scene import Scene

Vectors = NDArray[np.int8]
Pairs = set[tuple[int, int]]

LONGEST, SMALL = 512, 160
"""Images are compared at no more than the first size, and spots are sought at half of that unless
the image is small."""

GIST_SIDE = 12
SPOTS, SPOTS_TO_AGREE = 24, 3
AROUND = np.arange(-9, 10, 3)
"""Where a spot's surroundings are sampled, in pixels from it."""

ALIKE_GIST, ALIKE_SPOTS, ALIKE_DETAIL = 0.995, 0.96, 0.7
"""Correlations."""

LEAST_OVERLAP = 0.02
"""Of the smaller footprint. Less is a shared edge."""

STAMPED = 5
"""This many images on one footprint were given it by a careless tiler, not by a survey."""

_UNIT = 127


class Fingerprint(NamedTuple):
    footprint: Any
    """A polygon in degrees, or None."""
    gist: Vectors
    spots: NDArray[np.int16]
    surroundings: Vectors

    @classmethod
    def of(cls, scene: Scene) -> "Fingerprint":
        picture = _grey(scene)
        gist = np.asarray(picture.resize((GIST_SIDE, GIST_SIDE), PIL.Image.Resampling.BOX))
        turned = np.array([np.rot90(side, n).ravel() for side in (gist, gist.T) for n in range(4)])
        upright = turned[(turned @ np.arange(gist.size) ** 2.0).argmax()]
        return cls(_footprint(scene.grid), _unit(upright[None]), *_spots(picture))


def same_ground(images: Sequence[Fingerprint]) -> Pairs:
    """Pairs of indices, the lower first."""
    gists = np.concatenate([image.gist for image in images])
    pairs = {(first, second) for first, second in _alike(gists, ALIKE_GIST).tolist()}
    return pairs | _sharing_spots(images) | _overlapping([image.footprint for image in images])


def overlap_on_earth(first: Fingerprint, second: Fingerprint) -> bool:
    """Whether their georeferencing says so, and so says where."""
    return bool(_overlapping([first.footprint, second.footprint]))


def share_pixels(first: Scene, second: Scene) -> bool:
    """A second look at a pair from `same_ground`, in which a few spots may agree by chance."""
    one, other = Fingerprint.of(first), Fingerprint.of(second)
    if _correlations(one.gist, other.gist).item() > ALIKE_GIST:
        return True
    here, there = np.nonzero(_correlations(one.surroundings, other.surroundings) > ALIKE_SPOTS)
    ours, theirs = (_smooth_and_detail(_grey(scene))[1] for scene in (first, second))
    for down, across in np.unique(one.spots[here] - other.spots[there], axis=0).tolist():
        frame, moved = Box.of(ours.shape), Box.of(theirs.shape, down, across)
        shared = frame.overlap(moved)
        patches = ours[shared.within(frame)], theirs[shared.within(moved)]
        if _correlations(*(patch.reshape(1, -1) for patch in patches)).item() > ALIKE_DETAIL:
            return True
    return False


def _correlations(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Of each row with each row, where their means are zero."""
    first, second = first.astype(float), second.astype(float)
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    return first @ second.T / np.maximum(lengths, 1e-9)


def _grey(scene: Scene) -> PIL.Image.Image:
    if max(scene.grid.shape) > 8 * LONGEST:  # not worth decoding: no tiler cuts chips so large
        return PIL.Image.fromarray(np.zeros((2, 2), np.float32))
    return PIL.Image.fromarray(scene.thumbnail(LONGEST).pixels[:3].mean(axis=0, dtype=np.float32))


def _footprint(grid: Grid) -> Any:
    if grid.crs is None or not (grid.crs.is_projected or grid.crs.is_geographic):
        return None
    height, width = grid.shape
    corners = grid.transform @ (np.array([0, width, width, 0]), np.array([0, 0, height, height]))
    east, north = np.array(transform(grid.crs, "EPSG:4326", *corners))
    east = np.unwrap(east, period=360)
    return shapely.make_valid(shapely.polygons(np.column_stack([east, north])))


def _overlapping(footprints: list[Any]) -> Pairs:
    times = Counter(footprints)
    shapes = np.array([shape if times[shape] < STAMPED else None for shape in footprints], object)
    found = shapely.STRtree(shapes).query(shapes)
    first, second = found[:, found[0] < found[1]]
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    real = shared > LEAST_OVERLAP * np.minimum(*shapely.area([shapes[first], shapes[second]]))
    return set(zip(first[real].tolist(), second[real].tolist(), strict=True))


def _smooth_and_detail(picture: PIL.Image.Image) -> tuple[NDArray[Any], NDArray[Any]]:
    if min(picture.size) > SMALL:
        picture = picture.reduce(2)
    smooth = ndimage.gaussian_filter(np.asarray(picture), 1.5, truncate=3)
    return smooth, smooth - ndimage.uniform_filter(smooth, 9)


def _spots(picture: PIL.Image.Image) -> tuple[NDArray[np.int16], Vectors]:
    smooth, detail = _smooth_and_detail(picture)
    strength = np.abs(detail)
    peaks = (strength == ndimage.maximum_filter(strength, 7)) & (strength > 1)
    edge = AROUND[-1] + 1
    spots = np.argwhere(peaks[edge:-edge, edge:-edge]) + edge
    spots = spots[np.argsort(-strength[*spots.T], kind="stable")[:SPOTS]]
    rows, columns = spots.T[:, :, None, None]
    around = smooth[rows + AROUND[:, None], columns + AROUND].reshape(-1, len(AROUND) ** 2)
    return spots.astype(np.int16), _unit(around)


def _sharing_spots(images: Sequence[Fingerprint]) -> Pairs:
    """Images in which several spots look the same, and lie the same way to each other."""
    owners = np.repeat(np.arange(len(images)), [len(image.spots) for image in images])
    spots = np.concatenate([image.spots for image in images])
    first, second = _alike(np.concatenate([image.surroundings for image in images]), ALIKE_SPOTS).T
    votes = np.column_stack([owners[first], owners[second], spots[first] - spots[second]])
    votes = votes[votes[:, 0] != votes[:, 1]]
    pairs: Pairs = set()
    for nudge in ((0, 0), (0, 1), (1, 0), (1, 1)):  # a shift by half a pixel falls either way
        binned = np.column_stack([votes[:, :2], (votes[:, 2:] + nudge) // 2])
        kinds, counts = np.unique(binned, axis=0, return_counts=True)
        pairs |= {(a, b) for a, b in kinds[counts >= SPOTS_TO_AGREE, :2].tolist()}
    return pairs


def _unit(vectors: NDArray[np.float32]) -> Vectors:
    """Without their brightness and contrast. One that is nearly flat becomes zero."""
    centred = vectors - vectors.mean(axis=1, keepdims=True)
    reach = np.abs(centred).max(axis=1, keepdims=True)
    return np.rint(_UNIT * centred / np.where(reach > 1, reach, np.inf)).astype(np.int8)


def _alike(vectors: Vectors, correlation: float) -> NDArray[np.intp]:
    """Pairs (n, 2) of vectors that correlate, by locality-sensitive hashing: most, not all."""
    rng = np.random.default_rng(0)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
    found = [np.empty((0, 2), np.intp)]
    for _ in range(6):
        planes = rng.standard_normal((vectors.shape[1], 24), np.float32)
        parts = np.array_split(vectors, len(vectors) // 50_000 + 1)
        codes = np.concatenate([(part @ planes > 0) @ (1 << np.arange(24)) for part in parts])
        order = np.argsort(codes, kind="stable")
        for gap in (1, 2, 3):
            first, second = order[:-gap], order[gap:]
            dots = np.einsum("ij,ij->i", vectors[first], vectors[second], dtype=np.float32)
            near = dots > correlation * lengths[first] * lengths[second]
            found.append(np.sort(np.column_stack([first[near], second[near]]), axis=1))
    return np.unique(np.concatenate(found), axis=0)
