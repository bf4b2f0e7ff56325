"""Between PyTorch networks and the contents of a model file."""

import copy
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from landslip import networks
from landslip.errors import OptionError
from landslip.model.card import FORMAT_VERSION, MULTIPLE, Card
from landslip.model.file import Graph, Model, damaged, save_model
from landslip.model.graphs import serialised
from landslip.model.runtime import openvino
from landslip.networks.base import Network, log_odds
from landslip.networks.layers import enlarged


class Normalise(nn.Module):
    """From pixel values of 0 to 255 to what the network takes."""

    mean: Tensor
    gain: Tensor

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(card.mean).view(1, -1, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(card.std).view(1, -1, 1, 1)))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.float() - self.mean) * self.gain


class Predictor(nn.Module):
    """What every engine runs: uint8 (N, bands, H, W) to probabilities (N, outputs, H, W)."""

    def __init__(self, network: Network, card: Card) -> None:
        super().__init__()
        self.normalise = Normalise(card)
        self.network = network
        self._outputs = len(card.outputs)

    def forward(self, pixels: Tensor) -> Tensor:
        odds = self.odds(pixels)
        maps = enlarged(odds.flatten(0, 1), int(pixels.shape[3] // odds.shape[3]))
        return maps.unflatten(0, (-1, self._outputs)).sigmoid()

    def odds(self, pixels: Tensor) -> Tensor:
        """Log odds at the decoder's own stride."""
        logits = self.network.coarse_logits(self.normalise(pixels)).float()
        return log_odds(logits)[:, : self._outputs]


def load_network(model: Model) -> Network:
    card = model.card
    try:
        network = networks.build(card.network, len(card.bands), False, **card.network_settings)
        network.load_state_dict(safetensors.torch.load(model.weights()))
    except (OptionError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise damaged(model.path, str(error).splitlines()[0]) from error
    return network.eval()


def write_model(path: Path, network: Network, card: Card) -> Model:
    """Store a network's weights in half precision, with the graph that those weights give."""
    stored = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    state = {key: _halved(value) for key, value in stored.state_dict().items()}
    stored.load_state_dict(state)
    card = card.model_copy(update={"format_version": FORMAT_VERSION})
    return save_model(path, card, safetensors.torch.save(state), _graph(stored, card))


def _halved(tensor: Tensor) -> Tensor:
    """Only matrices and kernels: BatchNorm's variances can lie outside half precision's range."""
    return (tensor.half() if tensor.ndim > 1 else tensor.clone()).contiguous()


def exported(
    module: nn.Module, bands: int, dtype: torch.dtype, side: int | None = None, batched: bool = True
) -> ExportedProgram:
    """For any number of windows if `batched`, and else for one, which takes far less algebra.

    With no `side`, theirs are any multiples of `MULTIPLE`.
    """
    free: dict[int, object] = {0: Dim.DYNAMIC} if batched else {}
    if side is None:
        free |= {2: MULTIPLE * Dim("rows"), 3: MULTIPLE * Dim("columns")}
    # A length of 1 would be taken for a constant.
    example = torch.zeros(2 if batched else 1, bands, side or 256, side or 320, dtype=dtype)
    with torch.no_grad():
        return torch.export.export(module.eval(), (example,), dynamic_shapes=(free,))


def _graph(network: Network, card: Card) -> Graph:
    """For one window, as the CPU engine runs it."""
    bands = len(card.bands)
    graph = openvino.convert_model(
        exported(Predictor(network.streamline(), card), bands, torch.uint8, batched=False),
        input=[([1, bands, -1, -1], openvino.Type.u8)],
    )
    # OpenVINO's own names count all that the process has made, so the bytes would never repeat.
    graph.set_friendly_name(card.network)
    for number, node in enumerate(graph.get_ordered_ops()):
        node.set_friendly_name(f"{node.get_type_name()}_{number}")
    return serialised(graph, halve=True)
