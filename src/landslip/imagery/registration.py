"""The small shift between two images of the same ground, by phase correlation."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import islice

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.backdrop import Backdrop, seen_through
from landslip.imagery.box import Box
from landslip.imagery.raster import gdal_options
from landslip.imagery.scene import Image, Scene
from landslip.imagery.spec import SceneSpec
from landslip.imagery.warping import Shift, Warp, box_around, frame, rescaled
from landslip.parallel import ordered_map

PATCH, PATCHES = 256, 9
LEAST_PATCH = 48
REACH = 20
"""The greatest shift sought, in pixels of the coarser image, or in metres if that is more."""

CERTAIN = 8
"""Standard deviations by which the peak must stand out. Unrelated images reach about 5."""

NEGLIGIBLE = 0.2
"""Pixels."""

_GOLDEN = (5**0.5 - 1) / 2


def find_shifts(
    backdrop: Backdrop, wanted: Callable[[Box], bool], specs: Sequence[SceneSpec], workers: int
) -> list[Shift]:
    """What brings each scene onto a backdrop, judged where `wanted`. Zero if it cannot be told."""

    def of(spec: SceneSpec) -> Shift:
        with gdal_options(), closing(Scene(spec)) as scene:
            return _shift(backdrop, wanted, scene)

    return list(ordered_map(of, specs, workers))


def _shift(backdrop: Backdrop, wanted: Callable[[Box], bool], scene: Scene) -> Shift:
    """The patches' spectra are whitened and summed.

    Each frequency of each patch has one vote, so a change of light, a few new scars and a cloud
    count for little against the ground that stayed as it was.
    """
    grid = backdrop.grid
    warp = Warp.between(scene.grid, grid)
    step = max(1, warp.enlargement, 1 / min(grid.pixel_size or [1]))
    shape = max(1, round(grid.shape[0] / step)), max(1, round(grid.shape[1] / step))
    shared = box_around(shapely.intersection(warp.footprint, frame(grid.box)))
    shared = shared.rescaled(grid.shape, shape)
    side = min(PATCH, *shared.shape)
    if side < LEAST_PATCH:
        return 0, 0
    boxes = [box for box in shared.tiles((side, side)) if box.shape == (side, side)]
    scattered = (boxes[at] for at in np.argsort(np.arange(len(boxes)) * _GOLDEN % 1))
    likely = islice((b for b in scattered if wanted(b.rescaled(shape, grid.shape))), 4 * PATCHES)
    pairs = ((backdrop.read(box, shape), seen_through(warp, scene, box, shape)) for box in likely)
    votes = (_vote(ours, theirs) for ours, theirs in pairs if theirs)
    spectra = list(islice((vote for vote in votes if vote is not None), PATCHES))
    if not spectra:
        return 0, 0
    rows, columns = _peak(np.fft.fftshift(np.fft.irfft2(np.sum(spectra, axis=0), (side, side))))
    if np.hypot(rows, columns) < NEGLIGIBLE:
        return 0, 0
    place = rescaled(grid, shape).transform
    return place.a * columns + place.b * rows, place.d * columns + place.e * rows


def _vote(ours: Image, theirs: Image) -> NDArray[np.complex128] | None:
    both = ours.valid & theirs.valid
    if both.mean() < 0.5:
        return None
    side = len(both)
    spectra = []
    for image in (ours, theirs):
        grey = image.pixels.mean(axis=0)
        # The edge of no data is in both, and would vote for no shift if it were an edge in grey.
        level = np.where(both, grey - grey[both].mean(), 0)
        spectra.append(np.fft.rfft2(level * np.outer(np.hanning(side), np.hanning(side))))
    cross = spectra[0] * spectra[1].conj()
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    return cross / (np.abs(cross) + 1e-9) * np.exp(-((frequency / 0.3) ** 2))


def _peak(surface: NDArray[np.float64]) -> tuple[float, float]:
    """Rows and columns from the middle, to a part of a pixel; zero if no peak stands out."""
    middle, reach = len(surface) // 2, min(REACH, len(surface) // 4)
    near = surface[middle - reach : middle + reach + 1, middle - reach : middle + reach + 1]
    row, column = np.add(np.unravel_index(near.argmax(), near.shape), middle - reach).tolist()
    if not near.max() > CERTAIN * surface.std():
        return 0, 0

    def vertex(three: NDArray[np.float64]) -> float:
        before, at, after = np.log(np.maximum(three, 1e-3 * three[1]))
        return float(np.clip((before - after) / (2 * (before - 2 * at + after)), -0.5, 0.5))

    return (
        row - middle + vertex(surface[row - 1 : row + 2, column]),
        column - middle + vertex(surface[row, column - 1 : column + 2]),
    )
