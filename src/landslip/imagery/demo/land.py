"""The valley's shape: its streams, its heights, and the ways that its landslides ran."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
from numpy.typing import NDArray
from PIL import Image, ImageDraw

HEIGHT, WIDTH = SHAPE = 1100, 1500
PIXEL = 1.5
"""Metres."""

COARSE = 2
"""Pixels to a side of the cells in which the relief is worked out."""

VILLAGE = 930
"""The column at which the valley's floor widens."""

LANDSLIDES = 38

Plane = NDArray[np.float32]
Line = NDArray[Any]
"""Points, each a column and a row."""


class Land(NamedTuple):
    heights: Plane
    """Metres."""
    beyond_floor: Plane
    """Pixels from the edge of the valley's floor, and negative on it."""
    from_stream: Plane
    river: Line


def noise(rng: np.random.Generator, size: float, shape: tuple[int, int] = SHAPE) -> Plane:
    """Smooth, with features of about `size` pixels and a deviation of about 1."""
    knots = rng.standard_normal([int(side / size) + 2 for side in shape], np.float32)
    return resized(1.2 * knots, shape)


def resized(plane: NDArray[Any], shape: tuple[int, int] = SHAPE) -> Plane:
    image = Image.fromarray(plane.astype(np.float32))
    return np.asarray(image.resize(shape[::-1], Image.Resampling.BICUBIC))


def valley_axis(columns: NDArray[Any]) -> Line:
    rows = 690 - 0.17 * columns + 75 * np.sin(columns / 215 + 0.4)
    return np.column_stack([columns, rows])


def floor_width(columns: NDArray[Any]) -> NDArray[Any]:
    """Pixels on each side of the axis."""
    return 30 + 68 * np.exp(-(((columns - VILLAGE) / 190) ** 2))


def shape_land(rng: np.random.Generator) -> Land:
    """Ground rises with its distance from the river, from each stream, and from each gully."""
    columns = np.arange(-40.0, WIDTH + 41, 4)
    axis, shape = valley_axis(columns), (HEIGHT // COARSE, WIDTH // COARSE)
    river = axis + np.outer(11 * np.sin(columns / 37) + 5 * np.sin(columns / 17 + 1), [0, 1])
    river[:, 1] += 0.55 * (floor_width(columns) - 30)
    streams = [
        _wander(rng, valley_axis(np.array([column]))[0], side * np.pi / 2 + lean, 800)
        for side, mouths in ((-1, (170, 560, 1010, 1370)), (1, (110, 480, 900, 1330)))
        for column, lean in zip(mouths, rng.uniform(-0.3, 0.3, 4), strict=True)
    ]
    brooks = list(_branches(rng, streams, 105, 200))
    gullies = list(_branches(rng, brooks, 42, 60))

    across = np.arange(shape[1]) * COARSE
    beyond = _distance([axis], shape) - floor_width(across) + 4 * noise(rng, 25, shape)
    near = [_distance([axis, *own], shape) for own in (streams, streams + brooks)]
    finest = _distance([axis, *streams, *brooks, *gullies], shape)
    rise = 0.34 * near[0] + 0.5 * near[1] + 0.36 * finest
    rise += 6 * noise(rng, 45, shape) + 1.7 * noise(rng, 12, shape) + 0.35 * noise(rng, 4, shape)
    outside = beyond.clip(0)
    rise = 260 * np.tanh(outside / 520) + rise * np.tanh(outside / 55)
    heights = scipy.ndimage.gaussian_filter(640 + PIXEL * (rise - 0.012 * across), 1)
    return Land(resized(heights), resized(beyond), resized(near[1]), river)


def run_outs(rng: np.random.Generator, land: Land) -> list[Line]:
    """Each landslide's way from its crown, at steps of two pixels."""
    smooth = scipy.ndimage.gaussian_filter(land.heights[::4, ::4], 2.5)
    down = -np.dstack(np.gradient(smooth, 4 * PIXEL)[::-1])
    # The first few start above the road, and reach it.
    above = valley_axis(np.array([285.0, 455, 690, 1150, 1275])) - [0, 150]
    anywhere = rng.uniform(40, (WIDTH - 40, HEIGHT - 40), (600, 2))
    ways: list[Line] = []
    taken = np.zeros((HEIGHT // 20 + 1, WIDTH // 20 + 1), bool)
    for number, start in enumerate([*above, *anywhere]):
        column, row = start.astype(int)
        high = land.from_stream[row, column] > 22 and land.beyond_floor[row, column] > 60
        if number >= len(above) and not high:
            continue
        length = 300 if number < len(above) else 22 + rng.exponential(75)
        way = _descend(start, down, land.beyond_floor, length)
        cells = tuple((way[:, ::-1] // 20).astype(int).T)
        if len(way) > 10 and not taken[cells].any():
            ways.append(way)
            own = np.zeros_like(taken)
            own[cells] = True
            taken |= scipy.ndimage.binary_dilation(own, iterations=2)
        if len(ways) == LANDSLIDES:
            break
    return ways


def _descend(point: Line, down: NDArray[Any], beyond_floor: Plane, length: float) -> Line:
    """Down the slope, with some momentum, until it is spent or well out on the floor."""
    way, heading = [], np.zeros(2)
    for _ in range(int(length / 2)):
        column, row = point.astype(int)
        if not (0 <= row < HEIGHT and 0 <= column < WIDTH) or beyond_floor[row, column] < -17:
            break
        way.append(point)
        heading = 0.88 * heading + down[row // 4, column // 4]
        point = point + 2 * heading / (np.hypot(*heading) or 1)
    return np.array(way)


def _wander(rng: np.random.Generator, start: Line, heading: float, length: float) -> Line:
    turns = rng.normal(0, 0.16, int(length / 10))
    headings = heading + np.convolve(turns, 0.85 ** np.arange(20))[: len(turns)]
    steps = 10 * np.column_stack([np.cos(headings), np.sin(headings)])
    return start + np.vstack([[0, 0], steps.cumsum(axis=0)])


def _branches(
    rng: np.random.Generator, lines: list[Line], spacing: float, length: float
) -> Iterator[Line]:
    for line in lines:
        for side in (-1, 1):
            step = int(spacing / 10)
            for at in range(rng.integers(step // 2, step + 2), len(line) - 1, step):
                across, down = line[at + 1] - line[at]
                heading = np.arctan2(down, across) + side * rng.uniform(0.7, 1.15)
                yield _wander(rng, line[at], heading, length * rng.uniform(0.55, 1.1))


def _distance(lines: Iterable[Line], shape: tuple[int, int]) -> NDArray[Any]:
    """In pixels, for each coarse cell."""
    image = Image.new("1", shape[::-1], 1)
    pen = ImageDraw.Draw(image)
    for line in lines:
        pen.line((line / COARSE).ravel().tolist(), 0)
    return COARSE * scipy.ndimage.distance_transform_edt(np.asarray(image))
