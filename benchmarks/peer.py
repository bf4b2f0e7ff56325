"""The peer: a network in PyTorch, eager and in fp32, under MONAI's Gaussian sliding window."""

import time

import torch
from monai.inferers import sliding_window_inference


def peer_rate(
    network: torch.nn.Module, side: int, window: int, overlap: float, device: str = "cpu"
) -> float:
    """Megapixels of scene a second, counting the network's time alone."""
    image, batch = torch.rand(1, 3, side, side, device=device), 1 if device == "cpu" else 4
    network.to(device).eval()
    with torch.inference_mode():
        network(image[..., :window, :window].expand(batch, -1, -1, -1)).sum().item()  # warm up
        began = time.perf_counter()
        logits = sliding_window_inference(image, window, batch, network, overlap, "gaussian")
        logits[0, 0, 0, 0].item()  # wait for a GPU
    return side**2 / 1e6 / (time.perf_counter() - began)
