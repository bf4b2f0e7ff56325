"""U-Net (Ronneberger et al., 2015) and Attention U-Net (Oktay et al., 2018).

Layers and their names are MONAI's, so weights pass between the two. MONAI itself cannot be
imported under PyTorch 2.16.
"""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from landslip.networks.base import CLASSES
from landslip.networks.layers import BatchNorm


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _rectified(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return _named(conv=conv, adn=_named(N=BatchNorm(conv.out_channels), A=nn.ReLU()))


def _plain_pair(inputs: int, width: int) -> nn.Sequential:
    first, second = (nn.Conv2d(given, width, 3, padding=1, bias=False) for given in (inputs, width))
    return _named(conv_0=_rectified(first), conv_1=_rectified(second))


class Rise(nn.Module):
    """Enlarges coarse features, narrowed to `kept` channels, and mixes them with the fine ones."""

    def __init__(self, coarse: int, kept: int, fine: int) -> None:
        super().__init__()
        narrow = nn.Conv2d(coarse, kept, 1) if kept < coarse else nn.Identity()
        self.upsample = _named(preconv=narrow, enlarge=nn.UpsamplingBilinear2d(scale_factor=2))
        self.convs = _plain_pair(fine + kept, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.convs(torch.cat([fine, self.upsample(coarse)], 1))


class UNet(nn.Module):
    """Seven eighths of the usual widths, at which it would have 18 M parameters."""

    widths = 56, 112, 224, 448, 448

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.conv_0 = _plain_pair(bands, self.widths[0])
        for level in range(1, len(self.widths)):
            pair = _plain_pair(self.widths[level - 1], self.widths[level])
            self.add_module(f"down_{level}", _named(pool=nn.MaxPool2d(2), convs=pair))
        for level in reversed(range(1, len(self.widths))):
            fine, coarse = self.widths[level - 1 : level + 1]
            kept = coarse // 2 if level > 1 else coarse
            self.add_module(f"upcat_{level}", Rise(coarse, kept, fine))
        self.final_conv = nn.Conv2d(self.widths[0], CLASSES, 1)

    def forward(self, images: Tensor) -> Tensor:
        levels = [self.conv_0(images)]
        for level in range(1, len(self.widths)):
            levels.append(self.get_submodule(f"down_{level}")(levels[-1]))
        merged = levels.pop()
        while levels:
            merged = self.get_submodule(f"upcat_{len(levels)}")(merged, levels.pop())
        return self.final_conv(merged)


def _strided_pair(inputs: int, width: int, stride: int) -> nn.Sequential:
    convs = nn.Conv2d(inputs, width, 3, stride, 1), nn.Conv2d(width, width, 3, 1, 1)
    return _named(conv=nn.Sequential(*map(_rectified, convs)))


def _projection(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(_named(conv=nn.Conv2d(inputs, width, 1)), BatchNorm(width))


class Gate(nn.Module):
    """Coarse features say where to let the fine ones through."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.W_g, self.W_x = _projection(width, width // 2), _projection(width, width // 2)
        self.psi = _projection(width // 2, 1)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return fine * self.psi((self.W_g(coarse) + self.W_x(fine)).relu()).sigmoid()


class GatedLevel(nn.Module):
    """The level of the first of `widths`, with all the coarser ones inside it."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        fine, coarse = widths[:2]
        self.attention = Gate(fine)
        self.upconv = _named(up=_rectified(nn.ConvTranspose2d(coarse, fine, 3, 2, 1, 1)))
        self.merge = _named(
            conv=nn.Conv2d(2 * fine, fine, 3, padding=1),
            adn=_named(N=nn.InstanceNorm2d(fine), A=nn.PReLU()),
        )
        down = _strided_pair(fine, coarse, 2)
        self.submodule = nn.Sequential(down, GatedLevel(widths[1:])) if widths[2:] else down

    def forward(self, fine: Tensor) -> Tensor:
        coarse = self.upconv(self.submodule(fine))
        return self.merge(torch.cat([self.attention(coarse, fine), coarse], 1))


def attention_unet(bands: int) -> nn.Module:
    widths = 64, 128, 256, 512, 1024
    head = _named(conv=nn.Conv2d(widths[0], CLASSES, 1))
    return _named(model=nn.Sequential(_strided_pair(bands, widths[0], 1), GatedLevel(widths), head))
