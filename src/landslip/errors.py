"""Errors that the user can mend. Each message names the file, the cause and the cure."""

from importlib.util import find_spec


class LandslipError(Exception):
    """Base of every error that is the input's fault rather than ours."""


class OptionError(LandslipError, ValueError):
    """An option or a setting has a value that cannot work."""


class NoMemoryError(OptionError):
    """The options ask for more memory than the machine or its GPU has free."""


class SceneError(LandslipError):
    """A raster cannot be read, or it is not clear how to read it."""


class DatasetError(LandslipError):
    """Labels cannot be read, or do not fit their images."""


class ModelError(LandslipError):
    """A model file or a set of pretrained weights cannot be used."""


class OutputError(LandslipError):
    """A result cannot be written, or writing it would destroy earlier work."""


class MissingExtraError(LandslipError, ImportError):
    """An optional part of Landslip is not installed."""


def require_training_extra(purpose: str, *more: str) -> None:
    """Stop with the install line unless PyTorch and its companions are there."""
    if not all(
        find_spec(module) for module in ("torch", "timm", "lightning", "safetensors", "cv2", *more)
    ):
        raise MissingExtraError(
            f"{purpose} needs PyTorch and its companions. "
            'In the Landslip source folder, run: pip install ".[train]"'
        )
