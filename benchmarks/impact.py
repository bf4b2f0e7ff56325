"""Time `impact` on drawn buildings and 20,000 landslides over 50 × 50 km, a fifth under cloud.

python benchmarks/impact.py FOLDER [BUILDINGS] [BUFFER]
"""

import sys
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely
from timing import run_python

SIDE, CORNER, UTM = 50_000, (650_000, 3_400_000), "EPSG:32648"

ASSESS = """
import json, sys
from pathlib import Path
from landslip.exposure.standalone import assess_into
from landslip.options import ImpactOptions
folder = Path(sys.argv[1])
options = ImpactOptions(assets=sys.argv[2], zones=folder / "zones.gpkg", buffer=sys.argv[3])
print(json.dumps(assess_into(folder / "landslides.gpkg", folder / "out", options)))
"""


def write(path, shapes, fields, crs=UTM, **options):
    geometry, columns = shapely.to_wkb(shapes), list(fields.values())
    pyogrio.raw.write(
        path, geometry, columns, list(fields), geometry_type="Unknown", crs=crs, **options
    )


def draw(folder, buildings, count):
    random = np.random.default_rng(0)

    def places(count):
        return random.uniform(0, SIDE, (count, 2)) + CORNER

    def discs(count, radius, segments):
        radii = random.lognormal(np.log(radius), 0.6, count)
        return shapely.buffer(shapely.points(places(count)), radii, quad_segs=segments)

    inventory, ids = folder / "landslides.gpkg", np.arange(20_000) + 1
    write(inventory, discs(len(ids), 20, 12), {"id": ids}, layer="landslides")
    scene = shapely.box(*CORNER, *np.add(CORNER, SIDE))
    cloud = shapely.union_all(discs(1000, 300, 64)) & scene
    states = {"state": np.array(["mapped", "cloud"], object)}
    write(inventory, [scene - cloud, cloud], states, layer="coverage")
    cells = shapely.voronoi_polygons(shapely.multipoints(places(100)))
    write(folder / "zones.gpkg", shapely.get_parts(cells) & scene, {})

    to_degrees = pyproj.Transformer.from_crs(UTM, 4326, always_xy=True)
    x, y = to_degrees.transform(*places(count).T)
    fields = {"name": np.char.mod("Building %d", np.arange(count)).astype(object)}
    write(buildings, shapely.box(x, y, x + 1e-4, y + 1e-4), fields, "EPSG:4326")


def main(folder, count=1_000_000, buffer=0):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    buildings = folder / f"buildings_{count}.gpkg"
    if not buildings.exists():
        draw(folder, buildings, int(count))
    seconds, processor, mebibytes, impact = run_python("-c", ASSESS, folder, buildings, buffer)
    figures = impact["assets"][buildings.stem]
    print(
        f"{figures['features']:,} buildings, {figures['hit']:,} hit, {figures['unknown']:,} "
        f"unknown: {seconds:.1f} s, {processor:.1f} s of CPU, {mebibytes:,.0f} MiB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
