"""Impact for any file of polygons, in a folder of its own."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from landslip.exposure.assessing import DENSITY, GEOPACKAGE, assess, protect_inputs
from landslip.exposure.figures import Impact
from landslip.files import read_json, sha256, working_in, write_json
from landslip.inventory.contents import make_way
from landslip.options import ImpactOptions
from landslip.progress import Progress, silent

RECORD = "impact.json"
"""The figures, and under `sha256` each file's hash, by which edits are noticed."""


def assess_into(
    inventory: Path,
    folder: Path,
    options: ImpactOptions,
    aoi: Sequence[Path] = (),
    progress: Progress = silent,
) -> Impact:
    """An earlier run's files are replaced once the new are whole. Edited ones are set aside."""
    outputs = [folder / name for name in (GEOPACKAGE, DENSITY, RECORD)]
    protect_inputs(inventory, options, aoi, outputs)
    stage = folder / ".impact.work" / "stage"
    with working_in(stage.parent, folder):
        shutil.rmtree(stage, ignore_errors=True)
        impact = assess(inventory, stage, options, aoi, progress)
        hashes = {name: sha256(stage / name) for name in impact["files"]}
        write_json(stage / RECORD, {**impact, "sha256": hashes})
        earlier = (read_json(folder / RECORD) or {}).get("sha256")
        ours = [*earlier.values(), sha256(folder / RECORD)] if isinstance(earlier, dict) else []
        for path in outputs:
            if path.exists():
                make_way([path], [*impact["files"], RECORD], ours)
        for name in (*impact["files"], RECORD):
            (stage / name).replace(folder / name)
    return impact
