"""The `landslip` command: parse, call, print. Nothing heavy is imported until a command runs."""

import ctypes
import gc
import io
import platform
import sys

from landslip.cli.commands import app

_M_ARENA_MAX = -8


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected, it has the system's code page, and few of those hold "m²" or every name.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Combing the libraries' objects for garbage, on import and at exit, is a fifth of a small job.
    gc.set_threshold(100_000)
    if platform.libc_ver()[0] == "glibc":
        # With a heap for each thread, what one stage frees is of no use to the next.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
    try:
        app(prog_name="landslip")
    finally:
        if "torch" not in sys.modules:  # its Triton would list all that is frozen as leaked
            gc.freeze()
