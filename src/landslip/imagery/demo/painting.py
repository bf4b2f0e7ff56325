"""The valley as it would look from above, on a morning after the landslides."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from landslip.imagery.box import Box
from landslip.imagery.demo.land import PIXEL, SHAPE, Land, Line, Plane, noise
from landslip.imagery.demo.works import Named

Colour = tuple[int, int, int]

CONIFER, BROADLEAF, MEADOW, PASTURE = (48, 74, 54), (74, 100, 60), (90, 120, 72), (116, 128, 82)
SOIL, ROCK, GRAVEL, WATER = (160, 134, 102), (196, 186, 168), (168, 168, 160), (84, 120, 120)
ASPHALT, SHADOW, CLOUD = (150, 152, 156), (30, 42, 38), (248, 250, 253)
ROOFS = (168, 88, 66), (196, 198, 202), (104, 112, 126), (150, 74, 58)

CLOUD_AT = 1290, 965


class _Canvas:
    def __init__(self, colour: Colour) -> None:
        self.image = Image.new("RGB", SHAPE[::-1], colour)

    def coat(self, colour: Colour, cover: NDArray[Any]) -> None:
        """`cover` is clipped to between 0 and 1."""
        self.image.paste(colour, mask=Image.fromarray((255 * cover.clip(0, 1)).astype(np.uint8)))

    def light(self, brightness: NDArray[Any]) -> None:
        lit = (np.asarray(band) * brightness for band in self.image.split())
        bands = [Image.fromarray(band.clip(1, 254).astype(np.uint8)) for band in lit]
        self.image = Image.merge("RGB", bands)


def paint(
    rng: np.random.Generator, land: Land, ways: list[Line], roads: Named, houses: Named
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Pixels (3, rows, columns), and where the scars are."""
    broad, patchy, rough, grain = (noise(rng, size) for size in (110, 26, 7, 2.2))
    sun = _sunlight(land.heights)
    canvas = _Canvas(CONIFER)
    canvas.coat(BROADLEAF, 0.5 + 0.2 * broad + 0.15 * patchy - (land.heights - 850) / 600)
    floor = (-15 + 7 * patchy + 3 * rough - land.beyond_floor) / 4
    tops = (
        land.heights - 1150 + 1.3 * land.from_stream + 48 * broad + 26 * patchy + 12 * rough
    ) / 14
    copses = (1.7 - 0.75 * rough - 0.55 * patchy[::-1] - 0.25 * grain).clip(0, 0.3) / 0.3
    wooded = 1 - np.maximum(floor, tops).clip(0, 1) * copses
    canvas.coat(MEADOW, 1 - wooded)
    canvas.coat(PASTURE, (1 - wooded) * (0.35 + 0.25 * patchy + 0.1 * rough))
    canvas.light(1 + (0.035 + 0.13 * wooded) * grain + 0.05 * wooded * rough)

    bars = land.river + np.outer(6 * np.sin(land.river[:, 0] / 37 + 3), [0, 1])
    canvas.coat(
        GRAVEL, _drawn([shapely.LineString(bars).buffer(11)]) * (1.2 + 0.45 * patchy + 0.2 * rough)
    )
    canvas.coat(WATER, _drawn([shapely.LineString(land.river).buffer(5)]))
    canvas.coat(ASPHALT, _drawn(shapely.buffer(list(roads.values()), 1.5)))
    plans = np.array(list(houses.values()))
    canvas.coat(SHADOW, 0.7 * _drawn(shapely.transform(plans, lambda points: points + 1.5)))
    for number, roof in enumerate(ROOFS):
        canvas.coat(roof, _drawn(plans[number :: len(ROOFS)]))

    depth, streaks = _scars(rng, ways)
    depth += 0.13 * rough + 0.05 * grain
    bare = (0.5 + 7 * depth).clip(0, 1)
    canvas.coat(SOIL, bare)
    canvas.coat(ROCK, bare * (0.25 + 0.45 * depth + 0.2 * patchy + 0.2 * streaks))
    relief = sun + bare * (0.3 * (1 - sun) + 0.05 * streaks + 0.04 * rough + 0.055 * grain)

    billows = 0.13 * patchy + 0.04 * rough
    canvas.light(relief * (1 - 0.35 * (3 * (_oval(38, 30) + billows)).clip(0, 1)))
    canvas.coat(CLOUD, 2.2 * (_oval(0, 0) + billows))
    return np.moveaxis(np.asarray(canvas.image), 2, 0), depth > 0


def _sunlight(heights: Plane) -> Plane:
    """1 on level ground. From the north-west, as relief is best read, with light from the sky."""
    south, east = np.gradient(heights, PIXEL)
    direct = (0.74 + 0.48 * east + 0.48 * south) / np.sqrt(1 + east**2 + south**2)
    return 0.52 + 0.7 * direct.clip(0)


def _oval(across: int, down: int) -> Plane:
    """1 in the middle of the cloud, moved by so much, and 0 at its edge."""
    rows, columns = (np.arange(side, dtype=np.float32) for side in SHAPE)
    return 1 - np.hypot(
        (columns - CLOUD_AT[0] - across) / 135, (rows[:, None] - CLOUD_AT[1] - down) / 80
    )


def _drawn(polygons: Iterable[Any]) -> Plane:
    """The share of each pixel that they cover."""
    image = Image.new("L", (2 * SHAPE[1], 2 * SHAPE[0]))
    pen = ImageDraw.Draw(image)
    for polygon in polygons:
        pen.polygon((2 * shapely.get_coordinates(polygon.exterior)).ravel().tolist(), 255)
    return np.asarray(image.reduce(2)) / np.float32(255)


def _scars(rng: np.random.Generator, ways: list[Line]) -> tuple[Plane, Plane]:
    """How far inside a scar each pixel is, from 0 at its edge to 1; and streaks along it."""
    depth, streaks = np.full(SHAPE, -1, np.float32), np.zeros(SHAPE, np.float32)
    for way in ways:
        along, grooves = np.linspace(0, 1, len(way)), rng.standard_normal(15)
        # A wide source, a narrow track, and a fan where it came to rest.
        outline = np.interp(along, [0, 0.15, 0.6, 0.85, 1], [0.7, 1, 0.5, 0.55, 0.8])
        widths = outline * (5 + 0.2 * len(way) ** 0.95) * rng.uniform(0.75, 1.3)
        headings = np.gradient(way, axis=0) / 2
        for (x, y), (east, south), width in zip(way, headings, widths, strict=True):
            box = Box.of((1, 1), int(y), int(x)).grown(int(1.5 * width)).overlap(Box.of(SHAPE))
            near = box.within(Box.of(SHAPE))
            down, across = (
                np.arange(box.top, box.bottom)[:, None] - y,
                np.arange(*box.window[1]) - x,
            )
            inside = 1 - np.sqrt(across**2 + down**2) / width
            deeper, aside = inside > depth[near], (across * south - down * east) / width
            depth[near][deeper] = inside[deeper]
            streaks[near][deeper] = np.interp(7 + 6 * aside[deeper], np.arange(15), grooves)
    return depth, streaks
