"""What every page shares: its template, and pictures that lie inside it."""

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from landslip.files import replacing


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("landslip.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["area"] = area_text
    with replacing(path) as partial:
        partial.write_text(environment.get_template(template).render(values), encoding="utf-8")


def inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def inline_picture(pixels: NDArray[np.uint8], kind: str = "jpeg") -> str:
    stored = io.BytesIO()
    PIL.Image.fromarray(pixels).save(stored, kind, quality=85)
    return inline(stored.getvalue(), kind)


def area_text(square_metres: float) -> str:
    if square_metres >= 1e6:
        return f"{square_metres / 1e6:,.2f} km²"
    return f"{square_metres:,.0f} m²"
