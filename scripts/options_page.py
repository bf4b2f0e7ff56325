"""Write docs/options.md from the options as they are declared. A test checks that it is current."""

from inspect import signature
from itertools import groupby
from pathlib import Path

import landslip
from landslip.cli.commands import app
from landslip.options import declared, flag

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
COMMANDS = [command.name for command in app.registered_commands]

OPENING = """# Options

In Python each is a keyword, as `min_area` is for `--min-area`. Those marked … may be repeated, and
any other is refused if it is given twice. `landslip COMMAND --help` says where a command reads one
in a sense of its own. Every command also takes `--json`, which prints one JSON object on standard
output. Progress and messages always go to standard error.

The exit status is 0 when done, 2 for something that you can mend, and 1 for a fault in Landslip.
"""


def row(name: str) -> str:
    field = declared()[name][1]
    metavar, repeats = field.json_schema_extra.values()
    users = [c for c in COMMANDS if name in signature(getattr(landslip, c)).parameters]
    option = f"`{flag(name)} {metavar}".strip().replace("|", "\\|") + "`" + " …" * repeats
    return f"| {option} | {field.description} | {', '.join(users)} |\n"


def page() -> str:
    headings = list(dict.fromkeys(heading for heading, _ in declared().values()))
    names = sorted(declared(), key=lambda name: headings.index(declared()[name][0]))
    return OPENING + "".join(
        f"\n## {heading.replace('Options', 'General')}\n\n"
        f"| Option | Meaning | Commands |\n|---|---|---|\n{''.join(map(row, own))}"
        for heading, own in groupby(names, lambda name: declared()[name][0])
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
