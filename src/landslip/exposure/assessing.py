"""From an inventory, assets and zones to `impact.gpkg`, `density.tif` and their figures."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landslip.errors import OptionError, OutputError
from landslip.exposure import zones
from landslip.exposure.assets import assess_assets
from landslip.exposure.density import density_grid, write_density
from landslip.exposure.figures import Impact
from landslip.exposure.ground import read_ground
from landslip.exposure.hits import Reach
from landslip.exposure.sources import asset_layers
from landslip.files import replacing, writing_to
from landslip.imagery.vector_paths import file_of
from landslip.inventory.contents import IMPACT
from landslip.inventory.formats import distinct
from landslip.inventory.vectors import writing_vectors
from landslip.options import ImpactOptions
from landslip.progress import Progress, silent

GEOPACKAGE, DENSITY = IMPACT

_RESERVED = re.compile(r"(?i)gpkg|sqlite_|rtree_|layer_styles$|\W")
"""A GeoPackage's layer may not begin so."""


def assess(
    inventory: Path,
    folder: Path,
    options: ImpactOptions,
    aoi: Sequence[Path] = (),
    progress: Progress = silent,
) -> Impact:
    """Write into a folder that nobody reads meanwhile. Files of the same names are replaced.

    There is no `impact.gpkg` without assets or zones: `files` says what was written.
    """
    protect_inputs(inventory, options, aoi, [folder / GEOPACKAGE, folder / DENSITY])
    if options.zone_name and not options.zones:
        raise OptionError("--zone-name names a column of --zones. Give that too.")
    layers = [(path, *own) for path in dict.fromkeys(options.assets) for own in asset_layers(path)]
    districts = zones.Zones(options.zones, options.zone_name) if options.zones else None
    ground = read_ground(inventory, aoi)
    plane = ground.plane
    grid = None if np.isnan(plane.width) else density_grid(plane, options.density)
    seen = ground.seen
    impact: Impact = {
        "inventory": file_of(inventory).name,
        "id_column": ground.id_column,
        "count": len(ground.landslides),
        "area_m2": float(ground.areas.sum()),
        "mapped_area_m2": None if seen is None else float(plane.areas(np.array([seen]))[0]),
        "buffer_m": options.buffer,
        "assets": {},
        "zones": [],
        "no_zone": None,
        "density": None,
        "files": [],
    }
    with writing_to(folder):
        if layers or districts:
            with replacing(folder / GEOPACKAGE) as path, writing_vectors(path):
                path.unlink(missing_ok=True)  # a killed run's would be added to
                reach = Reach(ground, options.buffer)
                names = _layer_names([(file, layer) for file, layer, _ in layers])
                for (*_, opened), own in zip(layers, names, strict=True):
                    figures = assess_assets(opened(), ground, reach, path, own, progress)
                    impact["assets"][own[0]] = figures
                if districts:
                    impact["zones"], impact["no_zone"] = districts.assess(ground, path)
            impact["files"].append(GEOPACKAGE)
        if grid:
            with replacing(folder / DENSITY) as path:
                impact["density"] = write_density(ground, grid, path)
            impact["files"].append(DENSITY)
    return impact


def protect_inputs(
    inventory: Path, options: ImpactOptions, aoi: Sequence[Path], outputs: Sequence[Path]
) -> None:
    inputs = [file_of(own) for own in (inventory, *options.assets, options.zones, *aoi) if own]
    for output in outputs:
        if output.exists() and any(own.exists() and own.samefile(output) for own in inputs):
            raise OutputError(
                f"{output} is an input, and would be replaced. "
                "Copy it to another name, or choose another output folder."
            )


def _layer_names(layers: Sequence[tuple[Path, str]]) -> list[tuple[str, str]]:
    """For each file and layer, the layers of its hit and of its unknown features."""
    times = Counter(file_of(path) for path, _ in layers)
    wanted = [
        file_of(path).stem + f"_{layer}" * (bool(layer) and times[file_of(path)] > 1)
        for path, layer in layers
    ]
    hit = distinct(["assets_" * bool(_RESERVED.match(own)) + own for own in wanted], [zones.LAYER])
    return list(zip(hit, distinct([f"{name}_unknown" for name in hit], hit), strict=True))
