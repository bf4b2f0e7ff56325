"""The one place that imports OpenVINO, which would otherwise report its use over the network."""

import os
import threading

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino

__all__ = ["calling", "openvino"]

calling = threading.Lock()
"""OpenVINO's bindings set up tables on first use, and two threads that both do so can deadlock.
So they are entered one at a time. The work itself happens in `wait`, which needs no turn."""
