"""Mixed precision, where the hardware gains by it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def precision(cuda: bool) -> Any:
    """Lightning's name for it. Without instructions for bf16, a processor is faster in fp32."""
    if cuda:
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    return "bf16-mixed" if torch.cpu.get_capabilities().get("avx512_bf16") else "32-true"


class FullDepthwise(TorchFunctionMode):
    """Keeps in fp32 the depthwise convolutions that a processor learns slowly in bf16.

    oneDNN has a fast gradient only for 3 × 3 kernels at stride 1. Others take up to ten times as
    long as in fp32, which would cost more than the rest of a mobile network gains.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.conv2d and torch.is_autocast_enabled("cpu") and _is_slow(*args):
            with torch.autocast("cpu", enabled=False):
                return func(args[0].float(), *args[1:], **kwargs or {}).bfloat16()
        return func(*args, **kwargs or {})


def _is_slow(features: Tensor, weight: Tensor, bias: Any = None, stride: Any = 1, *_: Any) -> bool:
    plain = weight.shape[2:] == (3, 3) and stride in (1, (1, 1))
    return weight.requires_grad and weight.shape[1] == 1 < features.shape[1] and not plain
