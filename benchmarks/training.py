"""Training's speed against a plain PyTorch loop, and its memory as the data grows.

python benchmarks/training.py DATASET
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from mosaic import cells, write_mosaic
from timing import run_landslip

import landslip
from landslip.training.data.batches import Batches
from landslip.training.recipe import load_recipe

WARM_UP, STEPS = 10, 60


def time_landslip(dataset: Path, folder: Path, **changes: object) -> tuple[float, float]:
    """Seconds for a step of `train`, and the share of them spent on reading and augmenting."""
    ticks, making, make = [], [], Batches.__getitem__

    def timed(batches: Batches, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        ticks.append(time.perf_counter())
        batch = make(batches, step)
        making.append(time.perf_counter() - ticks[-1])
        return batch

    with patch.object(Batches, "__getitem__", timed):
        landslip.train(dataset, folder, steps=WARM_UP + STEPS + 1, set=changes, device="cpu")
    seconds = ticks[-1] - ticks[WARM_UP]
    return seconds / STEPS, sum(making[WARM_UP:-1]) / seconds


def time_plain(batch: int, tile: int) -> float:
    """Seconds for a step in fp32, on one batch that is ready in memory."""
    network = landslip.networks.build(landslip.inspect()["network"])
    optimiser, loss = torch.optim.AdamW(network.parameters()), landslip.training.LceDiceLoss(0, 0)
    images, labels = torch.rand(batch, 3, tile, tile), torch.randint(2, (batch, tile, tile))
    ticks = []
    for _ in range(WARM_UP + STEPS + 1):
        ticks.append(time.perf_counter())
        optimiser.zero_grad()
        loss(network(images), labels).backward()
        optimiser.step()
    return (ticks[-1] - ticks[WARM_UP]) / STEPS


def peak_memory(images: list[np.ndarray], side: int, folder: Path) -> tuple[float, float]:
    """Seconds and MiB of a short run on a scene, with what `detect` finds there as its labels."""
    scene = folder / f"{side}.tif"
    write_mosaic(scene, images, side)
    landslip.detect(scene, folder, outputs="mask")
    labels = folder / str(side) / "mask.tif"
    run = run_landslip(
        "train", scene, "--labels", labels, "-o", folder / f"run{side}", "--steps", 20
    )
    return run.seconds, run.mebibytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--sides", type=int, nargs="*", default=[4096, 16_384])
    options = parser.parse_args()
    recipe = load_recipe("finetune")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plain = time_plain(recipe.batch, recipe.tile)
        print(f"A plain loop: {recipe.batch / plain:.1f} tiles a second")
        for name, changes in {"as shipped": {}, "with no layer frozen": {"freeze": 0}}.items():
            seconds, share = time_landslip(options.dataset, folder / name, **changes)
            print(
                f"Landslip, {name}: {recipe.batch / seconds:.1f} tiles a second, "
                f"{plain / seconds:.2f} times; reading and augmenting {share:.1%}"
            )
        for side in options.sides:
            seconds, mebibytes = peak_memory(cells(options.dataset), side, folder)
            print(f"20 steps on {side:,} px: {seconds:.0f} s in all, peak {mebibytes:.0f} MiB")


if __name__ == "__main__":
    main()
