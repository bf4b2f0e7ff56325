"""The `landslip` command: parse, call, print. Nothing heavy is imported until a command runs."""

from landslip.cli.commands import app


def main() -> None:
    app(prog_name="landslip")
