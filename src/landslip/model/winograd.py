"""Wide 3 × 3 convolutions with a quarter of the multiplications (Lavin and Gray, 2016).

Each 4 × 4 tile of the answer comes from 36 products of transformed pixels and kernels, not 144.
The transforms magnify rounding, so this is for fp32 alone, and is no part of a model's file.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.model.graphs import nodes_of, operand
from landslip.model.runtime import openvino

TILE, PATCH = 4, 6

LEAST_CHANNELS, LEAST_PIXELS = 256, 32 * 32
"""With fewer, moving the transformed pixels or kernels through memory costs what is saved."""

MOST_VALUES = 1 << 23
"""In a map. Its transforms take several times its own memory, in every worker."""

_PLAIN = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 1], "pads_end": [1, 1]}

# Along one axis, by interpolation at 0, ±1, ±2 and infinity.
_OF_PIXELS = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_OF_KERNEL = np.divide(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24
)
_OF_PRODUCTS = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]

ops = openvino.opset13


def use_winograd(graph: Any) -> None:
    """Replace the convolutions that gain by it. A graph of no fixed shape has none."""
    for node in filter(_gains, nodes_of(graph, "Convolution")):
        node.output(0).replace(_convolved(node.input_value(0), operand(node).data).output(0))


def _gains(node: Any) -> bool:
    if node.get_input_partial_shape(0).is_dynamic or operand(node) is None:
        return False
    outputs, inputs, *taps = node.get_input_shape(1)
    count, _, *sides = node.get_input_shape(0)
    return bool(
        (count, taps) == (1, [3, 3])
        and _PLAIN.items() <= node.get_attributes().items()
        and min(inputs, outputs) >= LEAST_CHANNELS
        and LEAST_PIXELS <= np.prod(sides) <= MOST_VALUES // max(inputs, outputs)
    )


def _convolved(features: Any, kernel: NDArray[np.floating]) -> Any:
    """Every step is a matrix product or a copy of whole pixels, which OpenVINO does well."""
    _, inputs, height, width = features.get_shape()
    outputs, (patches, places) = len(kernel), _tiling(height, width)
    kernels = np.tensordot(_in_both_axes(_OF_KERNEL), kernel.reshape(outputs, inputs, -1), (1, 2))
    # An operation would make its own constant of an array, but by way of a list.
    kernels, patches, places = map(ops.constant, (kernels, patches, places[None]))

    pixels = _reshaped(ops.transpose(features, [0, 2, 3, 1]), -1, inputs)
    spectra = _transformed(_OF_PIXELS, ops.gather(pixels, patches, 0))
    products = ops.matmul(_reshaped(spectra, PATCH**2, -1, inputs), kernels, False, True)
    tiles = _reshaped(_transformed(_OF_PRODUCTS, products), -1, outputs)
    return ops.transpose(ops.gather(tiles, places, 0), [0, 3, 1, 2])


def _tiling(height: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The pixels (6, 6, down, across) that the tiles see, and each pixel's place in their answers.

    Padding has a number past the last pixel's, for which `gather` gives zeros.
    """
    down, across = -(-height // TILE), -(-width // TILE)
    numbers = np.full((TILE * down + 2, TILE * across + 2), height * width, np.int32)
    numbers[1 : height + 1, 1 : width + 1] = np.arange(height * width).reshape(height, width)
    patches = np.lib.stride_tricks.sliding_window_view(numbers, (PATCH, PATCH))[::TILE, ::TILE]
    answers = np.arange(TILE**2 * down * across, dtype=np.int32).reshape(TILE, TILE, down, across)
    places = answers.transpose(2, 0, 3, 1).reshape(TILE * down, -1)[:height, :width]
    return patches.transpose(2, 3, 0, 1).copy(), places.copy()


def _transformed(matrix: Any, patches: Any) -> Any:
    return ops.matmul(_in_both_axes(matrix), _reshaped(patches, PATCH**2, -1), False, False)


def _in_both_axes(matrix: Any) -> NDArray[np.float32]:
    return np.kron(matrix, matrix).astype(np.float32)


def _reshaped(node: Any, *shape: int) -> Any:
    return ops.reshape(node, list(shape), special_zero=False)
