"""`landslip detect` with the papers' networks, whole process, against the same ones in PyTorch.

python benchmarks/papers.py DATASET [--device cuda --side 16384]

To hold both sides to AVX2, give `--precision fp32` and set these, which `detect` inherits:

ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2
"""

import argparse
import tempfile
from pathlib import Path

from mosaic import cells, write_mosaic
from peer import peer_rate
from timing import run_landslip

from landslip import networks
from landslip.model.card import Card
from landslip.model.convert import write_model
from landslip.training.recipe import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="whose images make the scene")
    parser.add_argument("--side", type=int, default=2048, help="a multiple of 1024")
    parser.add_argument("--peer-side", type=int, help="default: the same")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        scene = write_mosaic(Path(scratch, "scene.tif"), cells(options.dataset), options.side)
        for recipe in map(load_recipe, ("van-uperattn", "lights-transformer")):
            network, windowing = networks.build(recipe.network), recipe.windowing
            card = Card(
                name=recipe.name,
                network=recipe.network,
                bands=("red", "green", "blue"),
                mean=network.mean,
                std=network.std,
                pixel_size=None,
                windowing=windowing,
                threshold=0.99,  # the weights are random, and this keeps noise out of the polygons
                min_area_m2=0,
            )
            model = Path(scratch, f"{recipe.name}.landslip")
            write_model(model, network, card)
            how = "--device", options.device, "--precision", options.precision
            run = run_landslip("detect", scene, "--model", model, "-o", model.with_suffix(""), *how)
            ours = options.side**2 / 1e6 / run.seconds
            overlap = 1 - windowing.stride / windowing.size
            side = options.peer_side or options.side
            peer = peer_rate(network, side, windowing.size, overlap, options.device)
            print(
                f"{recipe.network}, {run.result['scenes'][0]['precision']}: {run.seconds:.1f} s, "
                f"{ours:.3f} Mpx/s; the peer {peer:.3f} Mpx/s; {ours / peer:.2f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
