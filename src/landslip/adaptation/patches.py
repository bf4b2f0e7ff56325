"""What the network sees of a place, beside what is known of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from landslip.adaptation.decoder import Decoder, Floats, enlarged
from landslip.adaptation.layers import LastLayers
from landslip.adaptation.lessons import Place, Upright
from landslip.detection.detector import window_offset
from landslip.detection.engine import broken_weights
from landslip.detection.fusion import mirrored_into_gaps
from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.imagery.box import Box
from landslip.imagery.warping import box_around, frame
from landslip.model.card import MULTIPLE
from landslip.model.file import Model
from landslip.model.graphs import log_odds

CONTEXT = 48
"""The least working pixels around a place that the whole network sees."""

RIM = 8
"""The least around it that the decoder sees while it is fitted."""

MIRRORS = (-1,), (-2,), (-2, -1)

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Features:
    """The frozen part of the network's answer, over a box."""

    levels: list[Floats]
    odds: Floats
    """The unchanged network's log odds, by cell."""
    rest: Floats
    """What those owe to ground outside the box. With it, a fit starts from that very answer."""
    stride: int
    """Working pixels to a cell."""

    def by_pixel(self, cells: Floats) -> Floats:
        return enlarged(cells, self.stride)


class View(NamedTuple):
    """A place and its rim, one way round. The masks are by working pixel."""

    features: Features
    landslide: Mask
    known: Mask
    """The place's own pixels that are mapped."""
    unjudged: Mask
    """The mapped pixels of which the analyst has said nothing."""


class Patch(NamedTuple):
    place: Place
    pixels: NDArray[np.uint8]
    """Of the window around it."""
    views: list[View]
    """The first is as `detect` sees it."""

    @property
    def truth(self) -> Mask:
        """Which of the known pixels are landslide."""
        return self.views[0].landslide[self.views[0].known]

    def odds(self, decoder: Decoder | None = None) -> Floats:
        """The log odds of landslide of the known pixels, by default the unchanged network's."""
        features, _, known, _ = self.views[0]
        cells = decoder(features.levels) + features.rest if decoder else features.odds
        return features.by_pixel(cells[..., 0])[known]


class Viewer:
    """Shows places to a model's network as `detect` would."""

    def __init__(self, model: Model, layers: LastLayers, workers: int) -> None:
        self._card, self._decoder = model.card, layers.decoder
        self._engine = OpenVinoEngine(model, None, workers, "auto", layers.feature_graph())

    def patch(self, place: Place, views: int) -> Patch | None:
        """None if nothing of the place is mapped. Views after the first are mirror images."""
        lesson, own = place.lesson, box_around(place.ground)
        window = self._window(lesson, own)
        pixels, valid = _read(lesson, window)
        if not valid.any():
            return None
        features, part = self.features(pixels, own.grown(RIM).relative_to(window))
        box = part.moved(window.top, window.left)
        mapped = valid[*box.within(window)]
        if "cloud" in self._card.outputs:
            mapped = mapped & (features.by_pixel(features.odds[..., 1]) < 0)
        known = _drawn([place.ground], box) & mapped
        if not known.any():
            return None
        landslide = _drawn(lesson.near(lesson.landslides, box), box)
        stable = _drawn(lesson.near(lesson.stable, box), box)
        checked = _drawn(lesson.checked.geometries[lesson.checked.query(frame(box))], box)
        masks = landslide, known, mapped & ~(landslide | stable | checked)
        seen = [View(features, *masks)]
        for axes in MIRRORS[: views - 1]:
            top = window.bottom - box.bottom if -2 in axes else part.top
            left = window.right - box.right if -1 in axes else part.left
            features, _ = self.features(np.flip(pixels, axes), Box.of(box.shape, top, left))
            seen.append(View(features, *(np.flip(mask, axes).copy() for mask in masks)))
        return Patch(place, pixels, seen)

    def features(self, pixels: NDArray[np.uint8], wanted: Box) -> tuple[Features, Box]:
        """Over the least box of whole cells in a window that holds `wanted`, and that box."""
        window = Box.of(pixels.shape[1:])
        with self._engine.outputs(pixels) as maps:
            coarsest = maps[-1].shape[1:]
            cells = wanted.overlap(window).rescaled(window.shape, coarsest)
            logits, *levels = (
                np.moveaxis(
                    one[:, *cells.rescaled(coarsest, one.shape[1:]).within(window)], 0, 2
                ).copy()
                for one in maps
            )
        odds, box = log_odds(logits), cells.rescaled(coarsest, window.shape)
        if np.isnan(odds).any():
            raise broken_weights()
        return Features(levels, odds, odds - self._decoder(levels), box.shape[0] // len(odds)), box

    def _window(self, lesson: Upright, box: Box) -> Box:
        """It lies on the lattice of `detect`'s windows, and reaches no further than they do."""
        windowing, spans = self._card.windowing, []
        ahead = window_offset(lesson.scene.grid, self._card)
        for start, stop, length, before in zip(box[:2], box[2:], lesson.shape, ahead, strict=True):
            end = -(-(length + before) // MULTIPLE) * MULTIPLE
            first = max((start + before - CONTEXT) // MULTIPLE * MULTIPLE, 0)
            last = min(-(-(stop + before + CONTEXT) // MULTIPLE) * MULTIPLE, end)
            if windowing.mode in ("fixed", "resize") and windowing.size > last - first:
                first = max(min((first + last - windowing.size) // 2, end - windowing.size), 0)
                last = first + windowing.size
            spans.append((first - before, last - before))
        (top, bottom), (left, right) = spans
        return Box(top, left, bottom, right)


def _read(lesson: Upright, window: Box) -> tuple[NDArray[np.uint8], Mask]:
    """A window's pixels, and which of them have data and are not under the product's cloud."""
    scene, box = lesson.scene, window.overlap(Box.of(lesson.shape))
    stored = box.flipped(lesson.shape[0]) if scene.grid.south_up else box
    pixels, valid = scene.read(stored, lesson.shape)
    pixels = mirrored_into_gaps(pixels, valid) if valid.any() else pixels
    under = stored.rescaled(lesson.shape, scene.grid.shape)
    if (cloud := scene.cloud(under)) is not None:
        rows, columns = (
            np.arange(own) * its // own for own, its in zip(box.shape, under.shape, strict=True)
        )
        valid = valid & ~cloud[np.ix_(rows, columns)]
    if scene.grid.south_up:
        pixels, valid = pixels[:, ::-1], valid[::-1]
    beyond = box.margins_in(window)
    return np.pad(pixels, [(0, 0), *beyond], "symmetric"), np.pad(valid, beyond)


def _drawn(shapes: Any, box: Box) -> Mask:
    parts = shapely.clip_by_rect(shapes, *shapely.bounds(frame(box.grown(1))))
    parts = parts[shapely.area(parts) > 0]
    if not len(parts):
        return np.zeros(box.shape, bool)
    corner = Affine.translation(box.left, box.top)
    return rasterize(parts, box.shape, transform=corner, dtype="uint8").view(bool)
