"""`density.tif`: how much of the seen ground in each cell is landslide."""

from math import ceil, floor, log10
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.io import MemoryFile
from scipy.interpolate import RectBivariateSpline

from landslip.errors import OptionError
from landslip.exposure.figures import Density
from landslip.exposure.ground import Ground
from landslip.exposure.plane import Plane, clipped
from landslip.imagery.grid import Grid
from landslip.imagery.placing import Numbers
from landslip.imagery.polygons import Shapes

NO_DATA = -1
BANDS = ("Landslide share of seen ground", "Landslides per km² of seen ground", "Seen ground, m²")

CELLS_ACROSS = 100
"""By default the longer side has at most this many."""

MAX_CELLS = 16_000_000

_NOTHING = 1e-9
"""A smaller share of a cell is only rounding."""


def density_grid(plane: Plane, cell: float | None) -> Grid:
    """Cells of this many metres, on whole multiples of it."""
    unit = plane.crs.units_factor[1]
    metres = cell or _round_up(max(plane.width * unit / CELLS_ACROSS, 10))
    left, bottom, right, top = np.round(np.array(plane.bounds) * unit / metres, 9)
    shape = max(ceil(top) - floor(bottom), 1), max(ceil(right) - floor(left), 1)
    if shape[0] * shape[1] > MAX_CELLS:
        least = _round_up(metres * (shape[0] * shape[1] / MAX_CELLS) ** 0.5)
        raise OptionError(
            f"--density {metres:g} would make {shape[1]:,} × {shape[0]:,} cells, which is too "
            f"many. It is in metres: give {least:g} or more."
        )
    transform = Affine.scale(metres / unit) @ Affine(1, 0, floor(left), 0, -1, ceil(top))
    return Grid(shape, transform, plane.crs)


def write_density(ground: Ground, grid: Grid, path: Path) -> Density:
    """Where nothing says what was mapped, every cell counts as seen."""
    landslides, seen = ground.landslides, np.ones(grid.shape)
    if ground.seen is not None:
        landslides, seen = clipped(landslides, ground.seen), covered(np.array([ground.seen]), grid)
    landslides = landslides[shapely.area(landslides) > 0]
    x, y = shapely.get_coordinates(shapely.point_on_surface(landslides)).T
    columns, rows = ~grid.transform @ (x, y)
    counts = np.histogram2d(rows, columns, grid.shape, [(0, side) for side in grid.shape])[0]
    slid = covered(np.array([shapely.disjoint_subset_union_all(landslides)]), grid)
    bands, valid = np.full((3, *grid.shape), NO_DATA, np.float32), seen > 0
    seen_m2 = seen[valid] * _cell_areas(grid)[valid]
    bands[0, valid] = np.minimum(slid[valid] / seen[valid], 1)
    bands[1, valid], bands[2, valid] = counts[valid] / seen_m2 * 1e6, seen_m2
    profile = {"crs": grid.crs, "transform": grid.transform, "nodata": NO_DATA, "dtype": "float32"}
    with MemoryFile() as file:  # on a full disk Python raises an error, where GDAL may not
        with file.open(
            "GTiff", *grid.shape[::-1], 3, compress="deflate", photometric="minisblack", **profile
        ) as raster:
            raster.write(bands)
            raster.descriptions = BANDS
        path.write_bytes(file.getbuffer())
    return {
        "cell_m": round(grid.transform.a * ground.plane.crs.units_factor[1], 6),
        "crs": ground.plane.crs.to_string(),
        "highest_share": float(bands[0].max()) if valid.any() else None,
    }


def covered(shapes: Shapes, grid: Grid) -> Numbers:
    """The exact share of each cell under polygons that lie on the grid and do not overlap.

    GDAL's rasteriser gives only whole cells. Here each edge is cut at the cells' sides, and adds
    the signed area to its right, which a sum along the row carries on.
    """
    parts = shapely.get_parts(shapely.get_parts(shapes))
    rings = shapely.get_rings(shapely.orient_polygons(parts))
    points, owners = shapely.get_coordinates(rings, return_index=True)
    height, width = grid.shape
    points = np.column_stack(~grid.transform @ tuple(points.T)).clip(0, (width, height))
    joined = owners[1:] == owners[:-1]
    starts, steps = points[:-1][joined], np.diff(points, axis=0)[joined]
    for axis in (0, 1):
        starts, steps = _cut(starts, steps, axis)
    x, y = (starts + steps / 2).T
    columns, rows = x.astype(int).clip(0, width - 1), y.astype(int).clip(0, height - 1)
    changes = np.zeros((height, width + 1))
    np.add.at(changes, (rows, columns), steps[:, 1] * (columns + 1 - x))
    np.add.at(changes, (rows, columns + 1), steps[:, 1] * (x - columns))
    shares = np.cumsum(changes, axis=1, out=changes)[:, :-1]
    shares[shares < _NOTHING] = 0
    return shares


def _cut(starts: Numbers, steps: Numbers, axis: int) -> tuple[Numbers, Numbers]:
    """Edges, cut wherever one coordinate is a whole number."""
    low, high = np.sort([starts[:, axis], starts[:, axis] + steps[:, axis]], axis=0)
    counts = np.maximum(np.ceil(high) - np.floor(low), 1).astype(int)
    edges = np.repeat(np.arange(len(starts)), counts)
    cells = np.floor(low)[edges] + np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges]
    starts, steps, split = starts[edges], steps[edges], counts[edges] > 1
    sides = cells[split] + np.array([[0], [1]])
    first, last = np.sort(((sides - starts[split, axis]) / steps[split, axis]).clip(0, 1), axis=0)
    starts[split] += steps[split] * first[:, None]
    steps[split] *= (last - first)[:, None]
    return starts, steps


def _cell_areas(grid: Grid) -> Numbers:
    """Square ground metres. They change so smoothly that a few cells tell the rest."""
    rows, columns = (np.linspace(0, side, 17) for side in grid.shape)
    areas = grid.pixel_area(*(own.ravel() for own in np.meshgrid(rows, columns, indexing="ij")))
    smooth = RectBivariateSpline(rows, columns, areas.reshape(len(rows), -1))
    return smooth(*(np.arange(side) + 0.5 for side in grid.shape))


def _round_up(metres: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** floor(log10(metres))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= metres)
