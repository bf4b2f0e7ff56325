"""Splits, sampling, augmentation, losses, recipes and the training loop."""

from landslip.errors import require_training_extra

require_training_extra("Training")

from landslip.training.optim.losses import LceDiceLoss  # noqa: E402

__all__ = ["LceDiceLoss"]
