#!/usr/bin/env bash
# Train, detect and export on the newest and the oldest releases that pyproject.toml allows.
#
#     scripts/torch_releases.sh [FOLDER]
#
# Needs uv. The two environments take several GB each. They are kept in FOLDER if one is given.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "${1:-$work}"
home=$(cd "${1:-$work}" && pwd)
unset PYTHONPATH

for resolution in highest lowest-direct; do
    python=$home/$resolution/bin/python
    uv venv --quiet --clear --python "${PYTHON:-3.11}" "$home/$resolution"
    uv pip install --quiet --python "$python" --resolution $resolution --editable "$source[train]"
    uv pip freeze --quiet --python "$python" | grep -E '^(lightning|onnx.*|openvino|timm|torch)=='

    mkdir "$work/on-$resolution"
    cd "$work/on-$resolution"
    "$python" - <<'PYTHON'
from pathlib import Path

from PIL import Image

from landslip import networks
from landslip.imagery.synthetic import draw_hillside

for name in ("convnext-local", "unet-resnet34", "lights-b0"):  # timm's, smp's and our own
    networks.multiply_adds(networks.build(name), 3, 64)
for folder in ("images", "masks"):
    Path("data", folder).mkdir(parents=True)
Path("data/dataset.toml").write_text("pixel_size = 1.0\n")
for seed in range(5):
    pixels, scars = draw_hillside((128, 128), seed)
    Image.fromarray(pixels.transpose(1, 2, 0)).save(f"data/images/{seed}.png")
    Image.fromarray(scars.astype("uint8") * 255).save(f"data/masks/{seed}.png")
PYTHON
    landslip() { "$python" -m landslip "$@"; }
    quick=(--steps 3 --batch 2 --set tile=64)
    landslip train data -o tuned "${quick[@]}"
    landslip train data -o new "${quick[@]}" --network mobilenetv3-local --no-pretrained \
        --devices 2 --device cpu
    for run in tuned new; do
        landslip detect data/images/0.png -o "$run/map" --model "$run/model.landslip" --pixel-size 1
    done
    landslip export tuned/model.landslip -o free.onnx
    landslip export new/model.landslip -o deepness.onnx --deepness
done
echo "Both work."
