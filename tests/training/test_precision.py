import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from landslip.training.optim.precision import FullDepthwise


class Convolutions(TorchDispatchMode):
    """Notes the type in which each convolution really runs."""

    def __init__(self):
        super().__init__()
        self.types = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.convolution.default:
            self.types.append(args[1].dtype)
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("size", "stride", "groups", "learning", "expected"),
    [
        (5, 1, 8, True, torch.float32),
        (3, 2, 8, True, torch.float32),
        (3, 1, 8, True, torch.bfloat16),
        (5, 1, 1, True, torch.bfloat16),
        (5, 1, 8, False, torch.bfloat16),
    ],
)
def test_only_slow_depthwise_layers_leave_mixed_precision(size, stride, groups, learning, expected):
    layer = nn.Conv2d(8, 8, size, stride, groups=groups).requires_grad_(learning)
    features = torch.rand(2, 8, 12, 12, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu"), FullDepthwise(), Convolutions() as seen:
        mixed = layer(features)
    assert seen.types == [expected]
    assert mixed.dtype == torch.bfloat16
    torch.testing.assert_close(mixed.float(), layer(features), atol=0.02, rtol=0.02)
    with FullDepthwise():
        assert layer(features).dtype == torch.float32
