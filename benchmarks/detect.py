"""`landslip detect`, whole process, against U-Net under a Gaussian sliding window, network only.

python benchmarks/detect.py DATASET [--side 8192]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mosaic import cells, write_mosaic

PEER_SIDE = 2048


def time_landslip(scene: Path, output: Path) -> tuple[float, float, dict[str, object]]:
    """Seconds from starting the process to its end, its peak memory in MiB, and its summary."""
    command = [sys.executable, "-m", "landslip", "detect", scene, "-o", output, "--device", "cpu"]
    began = time.perf_counter()
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit("detect failed")
    return seconds, usage.ru_maxrss / 1024, json.loads(printed)["scenes"][0]


def time_peer(repeats: int) -> list[float]:
    import segmentation_models_pytorch as smp
    import torch
    from monai.inferers import sliding_window_inference

    network = smp.Unet("resnet34", encoder_weights=None, classes=2).eval()
    image = torch.rand(1, 3, PEER_SIDE, PEER_SIDE)
    seconds = []
    with torch.inference_mode():
        network(image[..., :512, :512])  # warm up
        for _ in range(repeats):
            began = time.perf_counter()
            sliding_window_inference(image, (512, 512), 1, network, overlap=0.5, mode="gaussian")
            seconds.append(time.perf_counter() - began)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="whose images make the scene")
    parser.add_argument("--side", type=int, default=8192, help="a multiple of 256")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scene = Path(folder, "scene.tif")
        write_mosaic(scene, cells(options.dataset), options.side)
        runs = [time_landslip(scene, Path(folder, str(n))) for n in range(options.repeats)]
    seconds, summary = median(run[0] for run in runs), runs[0][2]
    assert summary["working_width"] == summary["working_height"] == options.side
    peer_seconds = median(time_peer(options.repeats))

    ours, peer = options.side**2 / 1e6 / seconds, PEER_SIDE**2 / 1e6 / peer_seconds
    print(
        f"Landslip, {options.side} px, {summary['precision']}, {summary['count']} landslides: "
        f"{seconds:.2f} s, {ours:.2f} Mpx/s, peak {max(run[1] for run in runs):.0f} MiB"
    )
    print(f"U-Net ResNet-34 with MONAI, {PEER_SIDE} px: {peer_seconds:.2f} s, {peer:.3f} Mpx/s")
    print(f"Ratio: {ours / peer:.1f}")


if __name__ == "__main__":
    main()
