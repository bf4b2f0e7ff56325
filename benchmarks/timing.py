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
seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
processor = used.ru_utime + used.ru_stime
print(json.dumps([seconds, processor, used.ru_maxrss / 1024, json.loads(printed or "{}")]))
"""


class Timed(NamedTuple):
    seconds: float
    processor: float
    mebibytes: float
    result: dict[str, Any]


def run_python(*arguments: object) -> Timed:
    command = [sys.executable, "-c", _WATCH, sys.executable, *map(str, arguments)]
    return Timed(*json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def run_landslip(*arguments: object) -> Timed:
    return run_python("-m", "landslip", *arguments, "--json")
