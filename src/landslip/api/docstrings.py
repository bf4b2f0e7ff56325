"""Completing an operation's docstring from the options, and reading it back for the command."""

import re
from collections.abc import Callable
from inspect import getdoc, signature
from typing import Any, TypeVar

from landslip.options import declared

F = TypeVar("F", bound=Callable[..., Any])

PROGRESS = "Called with a stage's name, the work done in it, and the work that it has in all."

_ARGS = re.compile(r"^Args:\n((?:    .*\n)+)", re.M)


def parameter_help(operation: Callable[..., Any]) -> dict[str, str]:
    """What the docstring says of each parameter."""
    section = _ARGS.search(f"{getdoc(operation)}\n")
    lines = section[1].replace("\n        ", " ") if section else ""
    return dict(re.findall(r"^    (\w+): (.*)", lines, re.M))


def documented(operation: F) -> F:
    """Describe, as their groups do, the keywords that the docstring leaves out."""
    usual = {name: field.description for name, (_, field) in declared().items()}
    texts = usual | {"progress": PROGRESS} | parameter_help(operation)
    lines = "".join(f"    {name}: {texts.get(name)}\n" for name in signature(operation).parameters)
    operation.__doc__ = _ARGS.sub(lambda _: f"Args:\n{lines}", getdoc(operation) or "")
    return operation
