"""The commands, each made from its operation's signature and docstring, and from the options."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from itertools import pairwise
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer, echo
from typer.core import TyperCommand

import landslip
from landslip.api.docstrings import parameter_help
from landslip.cli import text
from landslip.cli.running import run
from landslip.imagery.urls import without_tokens
from landslip.options import declared, flag

_NEEDED = Parameter.empty
_HOOKS = "progress", "serving"

app = Typer(
    help="Aerial and satellite imagery in, landslide inventory out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """After the result, `--assets` may be followed by several files, as from a shell's `*`."""
        spelt, option = args[:1], ""
        for before, word in pairwise(args):
            option = word if word.startswith("-") else option
            more = option == "--assets" and option not in (before, word) and args[0][:1] != "-"
            spelt += [option, word] if more else [word]
        return super().parse_args(ctx, spelt)


def _print_version(asked: bool) -> None:
    if asked:
        echo(f"landslip {landslip.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _add_command(operation: Callable[..., Any], as_text: Callable[[Any], str]) -> None:
    helps, own = parameter_help(operation), signature(operation).parameters
    parameters = [_parameter(p, helps.get(name)) for name, p in own.items() if name not in _HOOKS]
    as_json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
    parameters.append(Parameter("json", Parameter.KEYWORD_ONLY, default=False, annotation=as_json))

    single = {p.name for p in parameters if p.annotation.__metadata__[0].callback}

    def command(json: bool, **given: Any) -> None:
        # What was left out takes the operation's default, or None if it has none.
        keywords = {k: v for k, v in given.items() if v is not None or own[k].default is _NEEDED}
        keywords |= {k: keywords[k][0] for k in single & keywords.keys()}
        run(operation, keywords, json, as_text)

    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    about = (operation.__doc__ or "").partition("\n")[0]
    app.command(operation.__name__, cls=_Command, help=about)(command)


def _parameter(own: Parameter, about: str | None) -> Parameter:
    """An operation's parameter as Typer takes it. Values stay text, for the options to check."""
    name, needed = own.name, own.default is _NEEDED and "None" not in own.annotation
    kind: Any
    if name == "output":
        kind, form = list[str], Option("--output", "-o", metavar="PATH", help=about, callback=_once)
    elif own.kind is not Parameter.KEYWORD_ONLY and name != "n":
        kind, form = (
            list[str] if own.annotation == "Rasters" else str,
            Argument(metavar=name.upper(), help=about),
        )
    else:
        heading, field = declared()[name]
        metavar, repeats = field.json_schema_extra.values()
        kind = list[str] if metavar else bool
        opposite = f"/--no-{name}" if kind is bool and own.default is None else ""
        form = Option(
            flag(name) + opposite,
            metavar=metavar or None,
            help=about,
            rich_help_panel=heading,
            callback=None if repeats or not metavar else _once,
        )
    default = _NEEDED if needed else None
    annotation: Any = Annotated[kind if needed else kind | None, form]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _once(values: list[str] | None) -> list[str] | None:
    """Typer would keep the last, and drop the others in silence."""
    if values and len(set(values)) > 1:
        raise BadParameter(
            f"it takes one value, and was given {' and '.join(map(without_tokens, values))}"
        )
    return values


_add_command(landslip.detect, text.detections)
_add_command(landslip.review, text.updated)
_add_command(landslip.update, text.updated)
_add_command(landslip.sample, text.sampled)
_add_command(landslip.impact, text.impact)
_add_command(landslip.vectorize, text.summary)
_add_command(landslip.score, text.scores)
_add_command(landslip.evaluate, text.scores)
_add_command(landslip.train, text.trained)
_add_command(landslip.compare, text.compared)
_add_command(landslip.inspect, text.facts)
_add_command(landslip.export, text.exported)
_add_command(landslip.demo, text.detections)
