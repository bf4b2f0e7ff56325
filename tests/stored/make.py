"""Write `0.2.0.tar.xz`: a model file, a result and two unfinished runs, as that release has them.

Run it with Landslip 0.2.0 installed and an empty folder as its argument.
All but a few of the network's channels are zero, and stay so in training, so the archive is small.
"""

import os
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import rasterio
import torch
from affine import Affine

import landslip
from landslip.imagery.synthetic import draw_hillside
from landslip.model import file as model_file
from landslip.model.convert import write_model
from landslip.training import recipe

LIVE_CHANNELS = 4
SMALL = {"tile": 64, "validate_every": 4}


def raster(name, values):
    bands = values.reshape(-1, *values.shape[-2:])
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": "EPSG:32648", "transform": Affine(1, 0, 680_000, 0, -1, 3_400_000)}
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(name, "w", dtype=bands.dtype, **place, **size) as file:
        file.write(bands)


def interrupt(stage, done, total):
    if stage == "Training" and done > 0.6:
        raise KeyboardInterrupt


def main(folder, archive):
    assert landslip.__version__ == "0.2.0"
    os.chdir(folder)
    for number in range(3):
        pixels, scars = draw_hillside((96, 96), number)
        raster(f"data/images/{number}.tif", pixels & 0xF0)
        raster(f"data/masks/{number}.tif", np.uint8(scars))
    raster("scene.tif", draw_hillside((160, 400), 5)[0] & 0xF0)
    raster("earlier.tif", draw_hillside((160, 400), 6)[0] & 0xF0)
    raster("dem.tif", np.float32(500 + np.indices((160, 400))[0] / 2))

    torch.manual_seed(0)
    network = landslip.networks.build("mobilenetv4-fpn")
    with torch.no_grad():
        for weight in network.parameters():
            weight[LIVE_CHANNELS:] = 0
            if weight.ndim > 1:
                weight[:, LIVE_CHANNELS:] = 0
    card = model_file.load_model().card.model_copy(
        update={"network": "mobilenetv4-fpn", "training": {}}
    )
    write_model(Path("blank.landslip"), network, card)
    changes = {"tile": 64, "learning_rate": 0.02, "freeze": 0}
    landslip.train("data", "finished", from_model="blank.landslip", steps=150, set=changes)
    Path("blank.landslip").unlink()

    model = Path("finished/model.landslip")
    options = {"dem": "dem.tif", "before": "earlier.tif", "format": "csv", "precision": "fp32"}
    landslip.detect("scene.tif", "out", model=model, **options)
    model_file.BUNDLED = recipe.BUNDLED = model  # the real one's checkpoint takes 50 MB
    for optimiser in ("adamw", "muon"):
        with suppress(KeyboardInterrupt):
            changes = SMALL | {"optimiser": optimiser}
            landslip.train("data", optimiser, steps=8, batch=2, set=changes, progress=interrupt)
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(Path().iterdir()):
            packed.add(path)


if __name__ == "__main__":
    main(sys.argv[1], Path(__file__).resolve().with_name("0.2.0.tar.xz"))
