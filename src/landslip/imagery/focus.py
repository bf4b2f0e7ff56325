"""The part of a large scene that is read and probed, when the area of interest is small.

The rule is the same on a disk as on a server, so that both give the same map.
"""

from collections.abc import Callable
from math import prod

from landslip.imagery.box import Box, Shape

SMALL_SCENE = 1024
"""The longest side of a scene that is always probed whole."""

LEAST_SIDES = 512, 2048
"""A quarter of the scene's side is probed at the least, but within these limits."""


def find_focus(shape: Shape, touches: Callable[[Box], bool]) -> Box | None:
    """The box around all that is wanted, unless that is half of the scene or more."""
    box = Box.of(shape)
    for side, opposite in (
        ("top", "bottom"),
        ("bottom", "top"),
        ("left", "right"),
        ("right", "left"),
    ):
        clear, reached = getattr(box, side), getattr(box, opposite)
        while abs(reached - clear) > 1:
            middle = (clear + reached) // 2
            if touches(box._replace(**{side: clear, opposite: middle})):
                reached = middle
            else:
                clear = middle
        box = box._replace(**{side: clear})
    return box if 2 * prod(box.shape) < prod(shape) else None


def probed_box(shape: Shape, focus: Box | None) -> Box:
    """The focus, with enough ground around it to judge values by."""
    if focus is None:
        return Box.of(shape)
    starts, sides = [], []
    for length, start, end in zip(shape, focus[:2], focus[2:], strict=True):
        least = min(max(length // 4, LEAST_SIDES[0]), LEAST_SIDES[1], length)
        sides.append(max(end - start, least))
        starts.append(min(max((start + end - sides[-1]) // 2, 0), length - sides[-1]))
    return Box.of((sides[0], sides[1]), *starts)
