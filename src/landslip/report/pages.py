"""What every page shares: its template, and pictures that lie inside it."""

import base64
import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
import PIL.Image
from markupsafe import Markup
from numpy.typing import NDArray

from landslip.files import replacing

TEMPLATES = Path(__file__).with_name("templates")


def write_page(path: Path, template: str, **values: object) -> None:
    with replacing(path) as partial:
        partial.write_text(rendered(template, **values), encoding="utf-8")


def rendered(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling its templates is most of the work of a small report.

    So they are kept as Python keeps modules: in `__pycache__`, if that can be written to.
    """

    def __init__(self) -> None:
        folder, jinja = TEMPLATES.with_name("__pycache__"), Path(jinja2.__file__).stat()
        super().__init__(str(folder), f"%s.{sys.implementation.cache_tag}.{jinja.st_mtime_ns}")

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("landslip.report"),
        bytecode_cache=_Compiled(),
        optimized=False,  # folding constants takes longer than it saves
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "area": area_text,
        "distance": distance_text,
        "number": "{:,.0f}".format,
        "percent": percent_text,
        "rounded": lambda value, figures: float(f"{value:.{figures}g}"),
    }
    environment.globals |= {"verbatim": _verbatim, "swatch": _swatch}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _verbatim(name: str) -> Markup:
    """One of the package's own scripts or styles."""
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def _swatch(colour: Sequence[int], label: str) -> Markup:
    key = Markup('<span class="key"><i style="background: rgb({} {} {})"></i>{}</span>')
    return key.format(*colour, label)


def as_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def inline(content: bytes, kind: str) -> Markup:
    """Marked safe, which spares a search of its megabytes for what to escape."""
    return Markup(f"data:image/{kind};base64,{as_base64(content)}")


def encoded(
    image: PIL.Image.Image, kind: str = "jpeg", fine: bool = False, note: bytes = b""
) -> bytes:
    stored = io.BytesIO()
    image.save(stored, kind, quality=85 if fine else 80, subsampling=0 if fine else 2, comment=note)
    return stored.getvalue()


def inline_picture(pixels: NDArray[np.uint8], kind: str = "jpeg") -> str:
    return inline(encoded(PIL.Image.fromarray(pixels), kind), kind)


def inline_palette(indexes: NDArray[np.integer], colours: Sequence[Sequence[int]]) -> str:
    """A PNG of a few colours, each red, green, blue and alpha."""
    image, stored = PIL.Image.fromarray(indexes.astype(np.uint8)), io.BytesIO()
    image.putpalette([part for colour in colours for part in colour], "RGBA")
    image.save(stored, "png", compress_level=1)
    return inline(stored.getvalue(), "png")


def area_text(square_metres: float) -> str:
    if square_metres >= 1e6:
        return f"{square_metres / 1e6:,.2f} km²"
    return f"{square_metres:,.0f} m²"


def distance_text(metres: float) -> str:
    return f"{metres / 1000:,.1f} km" if metres >= 1000 else f"{metres:,.0f} m"


def percent_text(share: float) -> str:
    """A little is never shown as none, nor nearly all as all."""
    percent = 100 * share
    figure = f"{percent:.0f}" if percent >= 10 else f"{percent:.2g}"
    if 0 < percent < 0.01:
        figure = "under 0.01"
    elif 99 < round(percent, 4) < 100:
        figure = "over 99"
    return f"{figure}\N{NO-BREAK SPACE}%"
