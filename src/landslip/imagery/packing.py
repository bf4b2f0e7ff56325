"""How the values in a scene's description that JSON does not know are written as JSON."""

import base64
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from affine import Affine
from pydantic import GetPydanticSchema
from pydantic_core import core_schema
from rasterio.crs import CRS


def _written_as(write: Callable[[Any], Any], read: Callable[[Any], Any]) -> GetPydanticSchema:
    writer = core_schema.plain_serializer_function_ser_schema(write)
    schema = core_schema.no_info_plain_validator_function(read, serialization=writer)
    return GetPydanticSchema(lambda kind, handler: schema)


def _pack(array: Any) -> list[Any]:
    return [array.dtype.str, array.shape, base64.b64encode(zlib.compress(array.tobytes())).decode()]


def _unpack(parts: list[Any]) -> Any:
    kind, shape, text = parts
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).reshape(shape)


PACKED = _written_as(_pack, _unpack)
AS_NAME = _written_as(str, np.dtype)
AS_WKT = _written_as(CRS.to_wkt, CRS.from_wkt)
AS_NUMBERS = _written_as(lambda transform: transform[:6], lambda numbers: Affine(*numbers))
