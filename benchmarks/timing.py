"""Timing the command as a user meets it: from the start of its process to the end."""

import json
import subprocess
import sys
from typing import Any, NamedTuple

# A child's peak memory starts from its parent's, so a small process stands between them.
_WATCH = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
printed = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(json.dumps([time.perf_counter() - began, peak, json.loads(printed or "{}")]))
"""


class Timed(NamedTuple):
    seconds: float
    mebibytes: float
    result: dict[str, Any]


def run_python(*arguments: object) -> Timed:
    command = [sys.executable, "-c", _WATCH, sys.executable, *map(str, arguments)]
    return Timed(*json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def run_landslip(*arguments: object) -> Timed:
    return run_python("-m", "landslip", *arguments, "--json")
