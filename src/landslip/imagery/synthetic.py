"""A drawn hillside with landslides, for trying Landslip without imagery."""

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
from numpy.typing import NDArray

from landslip.imagery.box import Shape

SYNTHETIC_TAG = "LANDSLIP_SYNTHETIC"

FOREST, CLEARING, SOIL, ROCK = np.array(
    [(44, 72, 42), (82, 104, 58), (176, 146, 116), (196, 184, 168)], float
)[:, :, None, None]


def draw_hillside(shape: Shape, seed: int = 0) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Pixels (3, rows, columns) of forest as if at 1 m, and where its scars are."""
    rng = np.random.default_rng(seed)

    def noise(*sigma: float) -> NDArray[np.float64]:
        field = scipy.ndimage.gaussian_filter(
            rng.standard_normal(shape), sigma if sigma[1:] else sigma[0]
        )
        return field / (field.std() or 1)

    rows, columns = np.indices(shape) + np.array([2.5 * noise(7) + 0.7 * noise(2) for _ in "yx"])
    depth = np.full(shape, -1.0)
    for cell in np.ndindex(max(1, shape[0] // 250), max(1, shape[1] // 190)):
        centre = (np.array(cell) + rng.uniform(0.35, 0.65, 2)) * np.minimum(shape, (250, 190))
        length, width, lean = rng.uniform(30, 85), rng.uniform(12, 30), rng.uniform(-0.6, 0.6)
        along = (rows - centre[0]) / length
        across = (columns - centre[1] - lean * length * along * (1 + 0.3 * along)) / width
        taper = np.clip(1 - 0.55 * along, 0.3, None)  # a wide crown, and a narrow run-out
        depth = np.maximum(depth, 1 - np.hypot(along, across / taper))

    def blend(
        first: NDArray[np.float64], second: NDArray[np.float64], by: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        return first + (second - first) * np.clip(by, 0, 1)

    forest = blend(FOREST, CLEARING, 0.2 + 0.25 * noise(25)) * (1 + 0.2 * noise(1.3))
    scar = blend(SOIL, ROCK, 0.4 + 0.35 * noise(12, 5))
    scar *= 1 + 0.07 * noise(6, 1) + 0.05 * noise(0.8)
    pixels = blend(forest, scar, 0.5 + 8 * depth) * (1 + 0.1 * noise(50))
    return pixels.clip(1, 254).astype(np.uint8), depth > 0
