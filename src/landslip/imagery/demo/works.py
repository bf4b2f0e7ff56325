"""What people have made of the valley: roads, buildings and districts, in columns and rows."""

from typing import Any

import numpy as np
import shapely
import shapely.affinity

from landslip.imagery.demo.land import HEIGHT, VILLAGE, WIDTH, Land, floor_width, valley_axis

Named = dict[str, Any]
"""Each name's shape."""


def lay_roads() -> Named:
    """The main one follows the foot of the northern slope."""
    columns = np.linspace(0, WIDTH, 151)
    main = valley_axis(columns) - np.outer(26 + 0.25 * floor_width(columns), [0, 1])
    stretches = {
        "Gorge road": (0, 400),
        "Mill road": (400, 780),
        "High street": (780, 1080),
        "Coast road": (1080, WIDTH),
    }
    roads = {
        name: shapely.LineString(main[(west <= columns) & (columns <= east)])
        for name, (west, east) in stretches.items()
    }
    along = np.linspace(0, 1, 120)
    bends = np.column_stack([470 * along + 42 * np.sin(17 * along) * along, 600 * along])
    track = shapely.LineString(main[columns == VILLAGE - 40] + bends)
    return roads | {"Pass road": track & shapely.box(0, 0, WIDTH, HEIGHT)}


def build_houses(rng: np.random.Generator, land: Land, roads: Named) -> Named:
    """Along the main road: most in the village, and the rest in hamlets."""
    main = shapely.line_merge(shapely.MultiLineString(list(roads.values())[:-1]))
    in_the_way = shapely.union_all(
        [shapely.LineString(land.river).buffer(20), *shapely.buffer(list(roads.values()), 4)]
    )
    centres = rng.choice([VILLAGE + 40, 480, 1215], 330, p=[0.8, 0.1, 0.1])
    houses: list[Any] = []
    for centre in centres:
        village = centre == VILLAGE + 40
        at = centre + rng.normal(0, 70 if village else 32)
        here, on = (np.array(main.interpolate(at + step).coords[0]) for step in (0, 1))
        aside = rng.choice([-24, -11, 11, 24, 37] if village else [-10, 10])
        (across, down), (long, wide) = on - here, rng.uniform((3.2, 2.4), (5.5, 3.2))
        house = shapely.affinity.affine_transform(
            shapely.box(-long, aside - wide, long, aside + wide),
            [across, -down, down, across, *here],
        )
        if not house.intersects(in_the_way) and not shapely.dwithin(house, houses, 2).any():
            houses.append(house)
    houses.sort(key=lambda house: house.bounds)
    return {f"House {number}": house for number, house in enumerate(houses, 1)}


def divide(land: Land) -> Named:
    """By the river, and by a line across it."""
    whole = shapely.box(0, 0, WIDTH, HEIGHT)
    north = shapely.Polygon([*land.river, (WIDTH + 40, -40), (-40, -40)]) & whole
    west = shapely.Polygon([(0, 0), (790, 0), (770, 560), (600, HEIGHT), (0, HEIGHT)])
    return {
        "Upper Northbank": north & west,
        "Lower Northbank": north - west,
        "Upper Southbank": west - north,
        "Lower Southbank": whole - north - west,
    }
