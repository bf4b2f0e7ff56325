"""The one place that imports OpenVINO, which would otherwise report its use over the network."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino

__all__ = ["openvino"]
