"""The `landslip` command: parse, call, print. Nothing heavy is imported until a command runs."""

import gc

from landslip.cli.commands import app


def main() -> None:
    # Combing the libraries' objects for garbage, on import and at exit, is a fifth of a small job.
    gc.set_threshold(100_000)
    try:
        app(prog_name="landslip")
    finally:
        gc.freeze()
