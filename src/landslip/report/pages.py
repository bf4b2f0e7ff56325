"""What every page shares: its template, and pictures that lie inside it."""

import base64
import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
import PIL.Image
from markupsafe import Markup
from numpy.typing import NDArray

from landslip.files import replacing


def write_page(path: Path, template: str, **values: object) -> None:
    with replacing(path) as partial:
        partial.write_text(rendered(template, **values), encoding="utf-8")


def rendered(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("landslip.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"area": area_text, "number": "{:,.0f}".format}
    environment.globals |= {"verbatim": _verbatim, "swatch": _swatch}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _verbatim(name: str) -> Markup:
    """One of the package's own scripts or styles."""
    return Markup((Path(__file__).with_name("templates") / name).read_text(encoding="utf-8"))


def _swatch(colour: Sequence[int], label: str) -> Markup:
    key = Markup('<span class="key"><i style="background: rgb({} {} {})"></i>{}</span>')
    return key.format(*colour, label)


def inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def encoded(image: PIL.Image.Image, kind: str = "jpeg") -> bytes:
    stored = io.BytesIO()
    image.save(stored, kind, quality=80)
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
