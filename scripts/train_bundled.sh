#!/usr/bin/env bash
# Train the bundled model again: two teachers, and then the network that learns from them.
# usage: train_bundled.sh LANDSLIDES CLOUDS FOLDER [OPTION...]
# CLOUDS is the `train` that benchmarks/cloud_chips.py makes. Run it again to go on after a kill.
set -euo pipefail
landslides=$1 clouds=$2 folder=$3
shift 3

train() {
    local run=$folder/$1
    shift
    [ -e "$run/model.landslip" ] || landslip train "$landslides" -o "$run" --resume "$@"
}

teacher=(--recipe bundled-teacher "$@")
train resnet18 "${teacher[@]}" --seed 1
train mobilenetv3 "${teacher[@]}" --network mobilenetv3-local --set freeze=8
teachers=$(printf "'$folder/%s/model.landslip'," resnet18 mobilenetv3)
train bundled --recipe bundled --set "teachers=[$teachers]" --set "clouds=$clouds" "$@"
