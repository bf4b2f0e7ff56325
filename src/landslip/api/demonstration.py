"""`demo`: the whole way, on a scene that is drawn here."""

from pathlib import Path

from landslip.api.detection import Detections, detect
from landslip.files import StrPath, replacing, writing_to
from landslip.imagery.synthetic import write_synthetic_scene
from landslip.progress import Progress, silent


def demo(
    output: StrPath = "landslip-demo", *, overwrite: bool = False, progress: Progress = silent
) -> Detections:
    """Draw `output/synthetic.tif`, unless it is there, and detect its landslides."""
    scene = Path(output, "synthetic.tif")
    if not scene.exists():
        with writing_to(scene.parent), replacing(scene) as partial:
            write_synthetic_scene(partial)
    return detect(scene, output, overwrite=overwrite, progress=progress)
