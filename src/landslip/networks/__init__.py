"""PyTorch networks that map images to two-class logits, by name."""

from landslip.errors import require_training_extra

require_training_extra("landslip.networks")

from landslip.networks.base import Network  # noqa: E402
from landslip.networks.cost import multiply_adds, parameter_count  # noqa: E402
from landslip.networks.registry import build, names  # noqa: E402

__all__ = ["Network", "build", "multiply_adds", "names", "parameter_count"]
